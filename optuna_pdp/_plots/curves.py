"""One panel a parameter: the curve, its band, the trials, and the per-trial curves behind."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from optuna_pdp._analysis.background import AverageOver, background_of
from optuna_pdp._analysis.dependence import AbsentError, Dependence, dependence
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._checks import listing
from optuna_pdp._plots import numbers, style
from optuna_pdp._plots.axes import parameter_axis
from optuna_pdp._plots.caption import caption, describe_band, sentence_case
from optuna_pdp._plots.scale import TargetScale, shades_of
from optuna_pdp._plots.selection import select_columns
from optuna_pdp._plots.sheet import NARROWEST, Panel, Section
from optuna_pdp._plots.style import Json, Look, listed
from optuna_pdp._plots.text import hover, width_of
from optuna_pdp._plots.trials import Marks, hover_lines
from optuna_pdp._trials.categorical import Categorical
from optuna_pdp._trials.rules import Parameter

TITLE = "Partial Dependence"
_PANEL_WIDTH = 250
_LETTERS_PER_COLUMN = 34
_MOST_ICE_CURVES = 40
_MOST_ICE_IN_ALL = 500  # each is a trace, and a browser slows down with many


def curves_section(
    fitted: Fitted,
    names: Sequence[str] | None,
    look: Look,
    *,
    band: str | None = "auto",
    n_grid: int | None = None,
    average_over: AverageOver = "trials",
    ice: bool = False,
) -> Section:
    table = fitted.table
    columns, omitted = select_columns(fitted, names, look.most_panels)
    n_ice = min(_MOST_ICE_CURVES, _MOST_ICE_IN_ALL // max(1, len(columns)))
    curves, absent = [], []
    for column in columns:
        try:
            curves.append(_curve(fitted, column, band, n_grid, average_over, n_ice if ice else 0))
        except AbsentError:
            absent.append(table.space.names[column])
    average = sentence_case(background_of(fitted, average_over).description)
    remarks = [f"{average} {describe_band(fitted, band)}", omitted]
    if absent:
        remarks.append(f"Absent from the averaged rows, so not drawn: {listing(absent)}.")
    if not curves:
        return Section(table.target_name, caption(fitted, look, [*remarks, "No curve to draw."]))

    scale, marks = scale_of(fitted, curves), Marks(fitted, look, len(curves))
    section = Section(table.target_name, [], row_height=340 if len(curves) <= 2 else 210)
    if ice:
        remarks.append(f"Thin lines are the curves of single rows, a sample of up to {n_ice}.")
        drawn = [c.ice_table_rows for c in curves if c.ice_table_rows is not None]
        if drawn:
            section.colours = scale.colours(
                style.RAINBOW, look, table.values[np.concatenate(drawn)]
            )
    section.caption = caption(fitted, look, [*remarks, marks.remark(scale)])
    section.numbers = lambda: numbers.of_curves(fitted, curves)
    _arrange(section, fitted, curves, scale, marks, look)
    return section


def _curve(
    fitted: Fitted,
    column: int,
    band: str | None,
    n_grid: int | None,
    average_over: AverageOver,
    n_ice: int,
) -> Dependence:
    compute = partial(
        dependence, fitted, (column,), band=band, n_grid=n_grid, average_over=average_over
    )
    if n_ice:
        return compute(ice=True, most_ice_rows=n_ice)
    if n_grid is None and isinstance(average_over, str):  # few and small, so worth keeping
        return fitted.remember(("curve", column, band, average_over), compute)
    return compute()


def scale_of(fitted: Fitted, curves: Sequence[Dependence]) -> TargetScale:
    results = [curve.result for curve in curves]
    around = [array for r in results for array in (r.lower, r.upper, r.ice) if array is not None]
    return TargetScale(fitted, [result.mean for result in results], around)


def curve_traces(fitted: Fitted, curve: Dependence, scale: TargetScale, marks: Marks) -> list[Json]:
    result, [column], [positions] = curve.result, curve.columns, curve.positions
    parameter = fitted.table.space.parameters[column]
    target = hover(fitted.table.target_name)
    lines = zip(hover_lines(parameter, positions), result.mean, strict=True)
    text = [f"{line}<br>{target} = {mean:.5g}" for line, mean in lines]
    x = listed(positions)
    mean: Json = {"type": "scatter", "name": "Partial dependence", "x": x, "y": listed(result.mean)}
    if isinstance(parameter, Categorical):
        marker = {"color": style.CURVE, "size": 11, "line": {"color": "white", "width": 1.5}}
        mean |= {"mode": "markers", "marker": marker | ({"size": 5} if len(x) > 50 else {})}
    else:
        # A dashed curve cannot be mistaken for a sure one, even where the caption is cropped.
        dash = "solid" if fitted.validation.trusted else "dash"
        mean["line"] = {"color": style.CURVE, "width": 2.5, "dash": dash}
        mean["mode"] = "lines+markers" if parameter.discrete and len(x) <= 15 else "lines"
    band = []
    if result.lower is not None and result.upper is not None:
        edges = zip(text, result.lower, result.upper, strict=True)
        text = [f"{start}<br>95% band: {low:.4g} to {high:.4g}" for start, low, high in edges]
        if isinstance(parameter, Categorical):
            above, below = listed(result.upper - result.mean), listed(result.mean - result.lower)
            mean["error_y"] = {"array": above, "arrayminus": below, "color": style.CURVE}
        else:
            outline = {"x": x + x[::-1], "y": listed(np.append(result.upper, result.lower[::-1]))}
            fill = {"mode": "none", "fill": "toself", "fillcolor": style.BAND, "hoverinfo": "skip"}
            band = [{"type": "scatter", "name": "95% band", **outline, **fill, "showlegend": True}]
    mean |= {"text": text, "hoverinfo": "text", "showlegend": True}
    points = list(marks.along_curve(column, scale))
    best = [trace for trace in points if trace["name"] == "Best trial"]
    return [*band, *(trace for trace in points if trace not in best), mean, *best]


def _arrange(
    section: Section,
    fitted: Fitted,
    curves: Sequence[Dependence],
    scale: TargetScale,
    marks: Marks,
    look: Look,
) -> None:
    """Fill rows of equal length, giving a categorical with many choices several columns."""
    spans = [_span(fitted.table.space.parameters[curve.columns[0]]) for curve in curves]
    margins = 200 if section.colours else 100
    narrowest = 130 if look.height else _PANEL_WIDTH - 30
    most = max(1, (look.width - margins) // narrowest) if look.width else 4
    spans = [1 if look.height else min(span, most) for span in spans]
    section.n_columns = max(*spans, math.ceil(sum(spans) / math.ceil(sum(spans) / most)))
    section.width = max(NARROWEST, margins + _PANEL_WIDTH * section.n_columns)
    pitch = ((look.width or section.width) - margins + section.gap) / section.n_columns

    used = section.n_columns
    for curve, span in zip(curves, spans, strict=True):
        yaxis = scale.axis(look, section.row_height, marks.floor)
        if used + span > section.n_columns:
            section.rows.append([])
            used = 0
        else:
            yaxis |= {"title": None, "showticklabels": False}
        used += span
        xaxis = parameter_axis(fitted.table, curve.columns[0], look, span * pitch - section.gap)
        traces = [
            *_ice_traces(fitted, curve, section.colours),
            *curve_traces(fitted, curve, scale, marks),
        ]
        section.rows[-1].append(
            Panel(traces, xaxis.layout, yaxis, below=xaxis.depth, span=span, y_key="target")
        )


def _span(parameter: Parameter) -> int:
    if not isinstance(parameter, Categorical):
        return 1
    letters = min(max(4, *map(width_of, parameter.labels)), 9) + 1.5
    return math.ceil(len(parameter.labels) * letters / _LETTERS_PER_COLUMN)


def _ice_traces(fitted: Fitted, curve: Dependence, colours: Json | None) -> Iterator[Json]:
    if curve.result.ice is None:
        return
    from plotly.colors import sample_colorscale

    table, rows, count = fitted.table, curve.ice_table_rows, len(curve.result.ice)
    shades, texts = [style.GREY] * count, ["One averaged row"] * count
    if rows is not None and colours is not None:
        values, target = table.values[rows], hover(table.target_name)
        shares = np.interp(shades_of(fitted, values), [colours["cmin"], colours["cmax"]], [0, 1])
        shades = sample_colorscale(colours["colorscale"], shares.tolist())
        numbered = zip(table.numbers[rows], values, strict=True)
        texts = [f"Trial {number}<br>{target} = {value:.6g}" for number, value in numbered]
        # Lines have no colour bar of their own; a trace without points brings it.
        marker = {"color": [colours["cmin"]], "coloraxis": None}
        yield {"type": "scatter", "x": [None], "y": [None], "mode": "markers", "marker": marker}
    parameter = table.space.parameters[curve.columns[0]]
    x = curve.positions[0]
    lines = curve.result.ice
    if isinstance(parameter, Categorical):
        # A gap at an untried choice, which a line across it would seem to give a value.
        x, lines = (
            np.arange(len(parameter.labels), dtype=float),
            np.full((count, len(parameter.labels)), np.nan),
        )
        lines[:, curve.positions[0].astype(int)] = curve.result.ice
    for y, shade, text in zip(lines, shades, texts, strict=True):
        line = {"mode": "lines", "line": {"color": shade, "width": 1}, "opacity": 0.55}
        hovering = {"text": text, "hoverinfo": "text"}
        yield {"type": "scatter", "name": "ICE", "x": listed(x), "y": listed(y), **line, **hovering}

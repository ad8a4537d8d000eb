"""One panel a parameter: the curve, its band, the trials, and the per-trial curves behind."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from optuna_pdp._plotly import style
from optuna_pdp._plotly.axes import (
    LONGEST_ENTRY,
    colour_axis,
    gap_between,
    hover,
    markup,
    parameter_axis,
    target_layout,
    width_of,
    wrap,
)
from optuna_pdp._plotly.marks import Hatches, along_curve, floor_of, hover_lines, with_best_on_top
from optuna_pdp._plotly.sheet import Panel, Section
from optuna_pdp._plotly.style import NARROWEST, Json, Medium, listed
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.records import (
    ChoiceAxis,
    Curve,
    CurvesRecord,
    OverlayRecord,
    ParameterAxis,
    Stretch,
    TargetAxis,
)

_PANEL_WIDTH = 220
_LETTERS_PER_COLUMN = 34
UNSUPPORTED = "Too few trials to tell"
# Colours and widths, so that the grades differ in grey too.
GRADES = {"fine": (style.SERIES[2], 7.0), "unsure": ("#bdbdbd", 4.5), "worse": (style.WARNING, 1.5)}
STRIP = 0.03  # half of their room, in shares of the target's range


def curves_section(record: CurvesRecord, medium: Medium) -> Section:
    """Rows of equal length, in which a categorical with many choices gets several columns."""
    section = Section(record, row_height=320 if len(record.panels) <= 2 else 200)
    ices = [curve.ice for curve in record.curves if curve.ice]
    if values := [ice.trial_values for ice in ices if ice.trial_values is not None]:
        ends = record.scale.colour_range(np.concatenate(values))
        section.colours = colour_axis(record.scale, style.RAINBOW, medium, values, ends)

    panels, scale = record.panels, record.scale
    floor = floor_of(record.curves) - 2 * STRIP * bool(record.grades)
    section.gap = gap_between([own[0].axis for own in panels], medium)
    spans = [_span(own[0].axis) for own in panels]
    margins = 200 if section.colours else 100
    narrowest = 130 if medium.height else _PANEL_WIDTH - 10
    most = max(1, (medium.width - margins) // narrowest) if medium.width else 4
    spans = [1 if medium.height or medium.n_cols else min(span, most) for span in spans]
    balanced = max(*spans, math.ceil(sum(spans) / math.ceil(sum(spans) / most)))
    section.n_columns = min(medium.n_cols or balanced, sum(spans))
    section.width = max(NARROWEST, margins + _PANEL_WIDTH * min(section.n_columns, 4))
    pitch = ((medium.width or section.width) - margins + section.gap) / section.n_columns

    used, hatches = section.n_columns, Hatches()
    for index, (own, span) in enumerate(zip(panels, spans, strict=True)):
        curve = own[0]
        yaxis = target_layout(scale, medium, section.row_height, floor)
        if used + span > section.n_columns:
            section.rows.append([])
            used = 0
        else:
            yaxis |= {"title": None, "showticklabels": False}
        used += span
        xaxis = parameter_axis(curve.axis, medium, span * pitch - section.gap)
        traces = [trace for one in own for trace in hatches.behind_curve(one, scale, floor)]
        if isinstance(record, OverlayRecord):
            traces += [trace for one in own for trace in _in_series(record, one)]
        else:
            traces += _strip(record.grades.get(index, ()), curve.axis, scale.at(floor + STRIP))
            traces += _ice_traces(curve, scale, section.colours)
            traces += curve_traces(curve, scale, record.caption.trusted)
        section.rows[-1].append(
            Panel(traces, xaxis.layout, yaxis, below=xaxis.depth, span=span, y_key="target")
        )
    return section


def curve_traces(curve: Curve, scale: TargetAxis, trusted: bool) -> list[Json]:
    axis, target, digits = curve.axis, hover(scale.name), scale.digits
    lines = zip(hover_lines(axis, curve.positions), curve.mean, strict=True)
    text = [f"{line}<br>{target} = {mean:.{digits + 1}g}" for line, mean in lines]
    x = listed(curve.positions)
    mean: Json = {"type": "scatter", "name": "Partial dependence", "x": x, "y": listed(curve.mean)}
    if isinstance(axis, ChoiceAxis):
        marker = {"color": style.CURVE, "size": 11, "line": {"color": "white", "width": 1.5}}
        mean |= {"mode": "markers", "marker": marker | ({"size": 5} if len(x) > 50 else {})}
    else:
        # A dashed curve cannot be mistaken for a sure one, even where the caption is cropped.
        dash = "solid" if trusted else "dash"
        mean["line"] = {"color": style.CURVE, "width": 2.5, "dash": dash}
        mean["mode"] = "lines+markers" if axis.discrete and len(x) <= 15 else "lines"
    band = []
    if curve.lower is not None and curve.upper is not None:
        edges = zip(text, curve.lower, curve.upper, strict=True)
        text = [
            f"{start}<br>95% band: {low:.{digits}g} to {high:.{digits}g}"
            for start, low, high in edges
        ]
        if isinstance(axis, ChoiceAxis):
            above, below = listed(curve.upper - curve.mean), listed(curve.mean - curve.lower)
            mean["error_y"] = {"array": above, "arrayminus": below, "color": style.CURVE}
        else:
            outline = _outline(curve.positions, curve.lower, curve.upper)
            fill = {"mode": "none", "fill": "toself", "fillcolor": style.BAND, "hoverinfo": "skip"}
            band = [{"type": "scatter", "name": "95% band", **outline, **fill, "showlegend": True}]
    text = [
        t if sure else f"{t}<br>{UNSUPPORTED}"
        for t, sure in zip(text, curve.supported, strict=True)
    ]
    mean |= {"text": text, "hoverinfo": "text", "showlegend": True}
    drawn = [mean] if curve.supported.all() else _by_support(mean, curve)
    return with_best_on_top([*band, *along_curve(curve, scale), *drawn])


def _in_series(record: OverlayRecord, curve: Curve) -> Iterator[Json]:
    """The same traces in the study's colour, under its name, beside the others at a choice."""
    name, caption = list(record.studies.items())[curve.series]
    label, colour = (
        markup(wrap(name, LONGEST_ENTRY, 1)),
        style.SERIES[curve.series % len(style.SERIES)],
    )
    yield {
        "type": "scatter",
        "name": label,
        "x": [None],
        "y": [None],
        "mode": "lines",
        "line": {"color": colour, "width": 2.5},
        "showlegend": True,
    }
    for trace in curve_traces(curve, record.scale, caption.trusted):
        if trace["name"] == UNSUPPORTED:
            yield trace | {
                key: {**trace[key], "color": style.GREY}
                for key in ("line", "marker")
                if key in trace
            }
            continue
        trace |= {"legendgroup": label, "showlegend": False}
        trace |= {
            key: {**trace[key], "color": colour}
            for key in ("line", "marker", "error_y")
            if key in trace
        }
        if trace["name"].lower().endswith("trials"):
            trace["opacity"] = 0.35
        if "fillcolor" in trace:
            trace |= {"fillcolor": colour, "opacity": 0.2}
        if "text" in trace:
            trace["text"] = [f"{hover(name)}<br>{text}" for text in trace["text"]]
        if isinstance(curve.axis, ChoiceAxis):
            trace["x"] = listed(dodged(np.array(trace["x"]), curve.series, len(record.studies)))
        yield trace


def dodged(places: Floats, series: int, n_series: int) -> Floats:
    """Each study gets its own part of the room at a choice."""
    choices = np.round(places)
    return choices + (places - choices + 0.7 * (series - (n_series - 1) / 2)) / n_series


def _outline(positions: Floats, lower: Floats, upper: Floats) -> Json:
    """One closed shape for each stretch in which the curve exists."""
    present, points = np.flatnonzero(np.isfinite(lower)), []
    for run in np.split(present, np.flatnonzero(np.diff(present) > 1) + 1):
        points += [[positions[run], upper[run]], [positions[run[::-1]], lower[run[::-1]]]]
        points.append([np.full(1, np.nan)] * 2)
    x, y = np.hstack(points[:-1])
    return {"x": listed(x), "y": listed(y)}


def _by_support(mean: Json, curve: Curve) -> list[Json]:
    """The whole curve faintly, which the legend explains, and the supported part over it."""
    is_choice = isinstance(curve.axis, ChoiceAxis)
    faint: Json = {"line": {"color": style.CURVE, "width": 1.5, "dash": "dot"}, "mode": "lines"}
    if is_choice:
        marker = {**mean["marker"], "symbol": "circle-open", "line": {"width": 1.5}}
        faint = {"marker": marker, "mode": "markers"}
    sure: Json = {key: mean[key] for key in ("type", "x", "mode", "line", "marker") if key in mean}
    sure |= {"y": listed(np.where(curve.supported, curve.mean, np.nan)), "hoverinfo": "skip"}
    key = {"type": "scatter", "name": UNSUPPORTED, "x": [None], "y": [None], "showlegend": True}
    return [
        mean | faint | {"showlegend": False},
        sure | {"name": "Supported part", "legendgroup": mean["name"]},
        key | faint,
    ]


def _strip(stretches: Sequence[Stretch], axis: ParameterAxis, height: float) -> Iterator[Json]:
    """The fine stretches come last, since the shortest must still show."""
    for rank, (grade, (colour, width)) in reversed(list(enumerate(GRADES.items()))):
        if own := [stretch for stretch in stretches if stretch.grade == grade]:
            texts = [f"{one.meaning}<br>{hover(axis.name)} = {hover(one.values)}" for one in own]
            yield {
                "type": "scatter",
                "name": own[0].meaning,
                "x": [x for one in own for x in (*one.ends, None)],
                "y": [height, height, None] * len(own),
                "mode": "lines+markers",
                "line": {"color": colour, "width": width},
                "marker": {"color": colour, "symbol": "line-ns-open", "size": 0.7 * width},
                "text": [text for text in texts for _ in range(3)],
                "hoverinfo": "text",
                "showlegend": True,
                "legendrank": 2000 + rank,
            }


def _span(axis: ParameterAxis) -> int:
    if not isinstance(axis, ChoiceAxis):
        return 1
    letters = min(max(4, *map(width_of, axis.labels)), 9) + 1.5
    return math.ceil(len(axis.labels) * letters / _LETTERS_PER_COLUMN)


def _ice_traces(curve: Curve, scale: TargetAxis, colours: Json | None) -> Iterator[Json]:
    if (ice := curve.ice) is None:
        return
    from plotly.colors import sample_colorscale

    axis, count, target = curve.axis, len(ice.lines), hover(scale.name)
    shades, texts = [style.GREY] * count, ["One averaged row"] * count
    if ice.trial_numbers is not None and ice.trial_values is not None and colours is not None:
        heights = scale.heights(ice.trial_values)
        shares = np.interp(heights, [colours["cmin"], colours["cmax"]], [0, 1])
        shades = sample_colorscale(colours["colorscale"], shares.tolist())
        numbered = zip(ice.trial_numbers, ice.trial_values, strict=True)
        digits = scale.digits + 2
        texts = [f"Trial {number}<br>{target} = {value:.{digits}g}" for number, value in numbered]
        # Lines have no colour bar of their own; a trace without points brings it.
        marker = {"color": [colours["cmin"]], "coloraxis": None}
        yield {"type": "scatter", "x": [None], "y": [None], "mode": "markers", "marker": marker}
    x, lines = curve.positions, ice.lines
    if isinstance(axis, ChoiceAxis):
        # A gap at an untried choice, which a line across it would seem to give a value.
        x = np.arange(len(axis.labels), dtype=float)
        lines = np.full((count, len(x)), np.nan)
        lines[:, curve.positions.astype(int)] = ice.lines
    for y, shade, text in zip(lines, shades, texts, strict=True):
        line = {"mode": "lines", "line": {"color": shade, "width": 1}, "opacity": 0.55}
        hovering = {"text": text, "hoverinfo": "text"}
        yield {"type": "scatter", "name": "ICE", "x": listed(x), "y": listed(y), **line, **hovering}

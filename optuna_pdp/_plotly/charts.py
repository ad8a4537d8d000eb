"""The Plotly charts that show neither curves nor surfaces.

They are the bars of importance, the heat map of interactions, the waterfall of a comparison, and
the trials as points: by their objectives, and by their held-out predictions. Lengths are in pixels.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from optuna_pdp._plotly.axes import TICK_FORMAT, UNLABELLED, label_ticks, log_layout, with_margins
from optuna_pdp._plotly.marks import HOLLOW_MARKER
from optuna_pdp._plotly.sheet import Panel, Section
from optuna_pdp._plotly.style import (
    DASHED_GUIDE,
    DEFAULT_WIDTH,
    DOTTED_GUIDE,
    HEAT_MAP_PALETTE,
    INTERVAL_COLOUR,
    TRANSPARENT,
    Json,
    Medium,
    colour_scale,
    escape,
    hover_text,
    markup,
    to_json_list,
)
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import digits_across, share_label
from optuna_pdp._views.appearance import (
    BLUE,
    GREEN,
    IMPORTANCE_NAMES,
    LEAST_WRITTEN_SHARE,
    ORANGE,
    STAR_COLOUR,
    STAR_OUTLINE,
    STATUS_NAMES,
    STEP_STYLES,
    as_bound,
    shorten,
    step_label_lines,
    width_of,
    wrap,
)
from optuna_pdp._views.geometry import (
    STEP_THICKNESS,
    StepBars,
    importance_axis_end,
    importance_bars,
    number_places,
    step_bars,
    step_connectors,
    top_interaction_share,
)
from optuna_pdp._views.records import (
    ComparisonRecord,
    ComparisonStep,
    FrontRecord,
    ImportanceRecord,
    InteractionsRecord,
    QualityRecord,
)

_IMPORTANCE_COLOURS = {"space": BLUE, "best": GREEN, "ard": ORANGE}
_ROW_ON_A_CARD = 32  # the height that a parameter's bars are taken to have there
_SMALLEST_CELL = 22  # of the heat map; below this, a medium that can scroll does so
_HEAT_MAP_MARGINS = 140  # for its colour bar and the figure's edges
_LONGEST_STEP_LINE = 48  # letters; a wide figure gives the rest of its room to the bars
_LINES_BELOW = 3.5  # of text, for an axis's ticks and title
_SCATTER_HEIGHT = 320

_FRONT_NAMES = {**STATUS_NAMES, "front": "Pareto front"}
_FRONT_MARKERS = {
    "infeasible": {**HOLLOW_MARKER, "size": 6},
    "feasible": {"color": BLUE, "size": 6, "opacity": 0.8},
    "front": {"color": STAR_COLOUR, "size": 9, "line": {"width": 1, "color": STAR_OUTLINE}},
}


class _QualityStyle(NamedTuple):
    """How the finished or the pruned trials look in the chart of the fit's quality."""

    name: str
    colour: str
    symbol: str
    moved_symbol: str  # for a trial that is modelled at another value than it gave
    value_is: str  # in the hover text


_FINISHED = _QualityStyle("Finished trials", BLUE, "circle", "triangle-right", "observed")
_PRUNED = _QualityStyle(
    "Pruned trials", ORANGE, "diamond-open", "triangle-right-open", "last reported"
)


# Importances


def importance_section(record: ImportanceRecord, medium: Medium) -> Section:
    """Return a horizontal bar for each parameter and each kind of importance."""
    names = record.names[::-1]  # Plotly counts from the bottom up.
    middles, thickness = importance_bars(record)
    bars: dict[str, Json] = {}
    labels: list[Json] = []
    for rank, kind in enumerate(record.shares, start=1):
        y = len(names) - 1 - middles[kind][::-1]
        bars[kind] = _importance_bar_trace(record, kind, y, thickness) | {"legendrank": rank}
        labels += _numbers_and_intervals(record, kind, y, medium)
    ard_first = sorted(bars, key=lambda kind: kind != "ard")  # Programs read it from there.
    traces = [*(bars[kind] for kind in ard_first), *labels]

    height = max(140, (1 + 1.2 * len(bars)) * medium.font_size * len(names))
    length = _ROW_ON_A_CARD * len(names) if medium.is_card else height
    yaxis = label_ticks(names, medium, length, horizontal=False)
    title = escape(shorten(f"Importance for {record.target_name}", 50))
    xaxis = {
        "title": {"text": title, "standoff": 4},
        "range": [0, importance_axis_end(record, number_room=0.15)],
        "tickformat": ".0%",
    }
    panel = Panel(traces, xaxis, yaxis.layout, room_below=3.2 * medium.line_height)
    return Section(record, [[panel]], row_height=height, room_left=yaxis.depth + 16)


def _importance_bar_trace(record: ImportanceRecord, kind: str, y: Floats, thickness: float) -> Json:
    """Return the bars of one kind of importance. `y` has their middles, from the bottom up."""
    name = IMPORTANCE_NAMES[kind]
    shares, lowers, uppers = record.shares[kind][:, ::-1]
    texts = []
    for parameter, share, lower, upper in zip(
        record.names[::-1], shares, lowers, uppers, strict=True
    ):
        interval = "" if np.isnan(lower) else f" (95%: {lower:.1%} to {upper:.1%})"
        texts.append(f"{hover_text(parameter)}<br>{name}: {share:.1%}{interval}")
    opacity = _bar_opacity(record.caption.is_trusted)
    return {
        "type": "bar",
        "name": name,
        "orientation": "h",
        "x": to_json_list(shares),
        "y": to_json_list(y),
        "offset": -thickness / 2,
        "width": thickness,
        "hovertext": texts,
        "hoverinfo": "text",
        "marker": {"color": _IMPORTANCE_COLOURS[kind], "line": {"width": 0}, "opacity": opacity},
        "showlegend": True,
    }


def _numbers_and_intervals(
    record: ImportanceRecord, kind: str, y: Floats, medium: Medium
) -> Iterator[Json]:
    """Yield the numbers after one kind's bars, and the intervals through them if they have any."""
    triples = record.shares[kind][:, ::-1]
    shares, lowers, uppers = triples
    in_their_rows = {
        "type": "scatter",
        "y": to_json_list(y),
        "hoverinfo": "skip",
        "legendgroup": IMPORTANCE_NAMES[kind],
    }
    yield {
        **in_their_rows,
        "x": to_json_list(number_places(triples)),
        "mode": "text",
        "text": [f" {escape(share_label(share))}" for share in shares],
        "textposition": "middle right",
        "textfont": {"size": medium.font_size - 1},
    }
    if np.isfinite(uppers).all():
        intervals = _error_bars(shares, lowers, uppers, cap_width=2)
        yield {**in_their_rows, "x": to_json_list(shares), "mode": "none", "error_x": intervals}


def _bar_opacity(is_trusted: bool) -> float:
    """Return an opacity at which an interval shows on a bar; a lower one without trust."""
    return 0.75 if is_trusted else 0.35


def _error_bars(values: Floats, lower: Floats, upper: Floats, cap_width: int) -> Json:
    """Return Plotly's error bars for intervals around the values."""
    return {
        "array": to_json_list(upper - values),
        "arrayminus": to_json_list(values - lower),
        "color": INTERVAL_COLOUR,
        "thickness": 1.5,
        "width": cap_width,
    }


# Interactions


def interactions_section(record: InteractionsRecord, medium: Medium) -> Section:
    """Return a heat map of the share of the variance that each pair of parameters explains."""
    names = record.names
    least_side = _SMALLEST_CELL * len(names)
    margins = label_ticks(names, medium, least_side, horizontal=False).depth + _HEAT_MAP_MARGINS
    least_width = round(margins + least_side)
    width = medium.width or max(DEFAULT_WIDTH, least_width)
    if medium.scrolls:
        width = max(width, least_width)
    # A square, unless that would make the cells of a few parameters very tall.
    height = min(max(width - margins, least_side), 60 * len(names) + 60)

    xaxis = label_ticks(names, medium, max(width - margins, 100), horizontal=True)
    yaxis = label_ticks(names, medium, height, horizontal=False)
    downwards = yaxis.layout | {"range": [len(names) - 0.5, -0.5]}
    panel = Panel([_heat_map_trace(record)], xaxis.layout, downwards, room_below=xaxis.depth)

    letters = max(28, medium.letters_in(min(height, 320)))
    title = markup(["Share of the variance of", shorten(record.target_name, letters)])
    colour_axis = {
        "colorscale": colour_scale(HEAT_MAP_PALETTE, direction=None),
        "cmin": 0,
        "cmax": top_interaction_share(record),
        "colorbar": {"title": {"text": title, "side": "right"}},
    }
    return Section(
        record,
        [[panel]],
        row_height=height,
        room_left=yaxis.depth + 16,
        room_right=15,
        width=width,
        least_width=least_width,
        colour_axis=colour_axis,
    )


def _heat_map_trace(record: InteractionsRecord) -> Json:
    """Return the cells of the heat map, with its share written in each that has a visible one."""
    names = [hover_text(name) for name in record.names]
    cell_texts = []
    hover_texts = []
    for row_name, shares in zip(names, record.shares.tolist(), strict=True):
        cell_texts.append(
            [f"{share:.2f}" if share >= LEAST_WRITTEN_SHARE else "" for share in shares]
        )
        hover_texts.append(
            [
                f"{column_name}<br>× {row_name}<br>{share:.4f}"
                for column_name, share in zip(names, shares, strict=True)
            ]
        )
    return {
        "type": "heatmap",
        "name": "Pairwise Sobol index",
        "x": list(range(len(names))),
        "y": list(range(len(names))),
        "z": to_json_list(record.shares),
        "coloraxis": None,
        "xgap": 1,
        "ygap": 1,
        "text": cell_texts,
        "texttemplate": "%{text}",
        "hovertext": hover_texts,
        "hoverinfo": "text",
        "hoverongaps": False,
    }


# A comparison


def comparison_section(record: ComparisonRecord, medium: Medium) -> Section:
    """Return a waterfall from one setting's value to another's, with a row for each change."""
    x, y = step_connectors(record)
    connectors = {
        "type": "scatter",
        "mode": "lines",
        "x": to_json_list(x),
        "y": to_json_list(y),
        "line": DOTTED_GUIDE,
        "hoverinfo": "skip",
    }
    traces: list[Json] = [connectors]
    for bars in step_bars(record):
        traces += _step_traces(record, bars)

    letters = min(_LONGEST_STEP_LINE, medium.letters_in(0.5 * medium.assumed_width))
    labels = [step_label_lines(step, letters) for step in record.steps]
    yaxis = {
        "tickvals": list(range(len(labels))),
        "ticktext": list(map(markup, labels)),
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
        # Unseen ticks keep the labels off the panel.
        "ticklen": 6,
        "ticks": "outside",
        "tickcolor": TRANSPARENT,
    }
    xaxis = {
        "title": {"text": markup(wrap(record.target_name, 40, most_lines=2)), "standoff": 4},
        "range": list(record.extent),
        "tickformat": TICK_FORMAT,
        # A zoom lasts until other settings are compared.
        "uirevision": f"from {record.steps[0].end:.6g} to {record.steps[-1].end:.6g}",
    }
    panel = Panel(traces, xaxis, yaxis, room_below=_LINES_BELOW * medium.line_height)

    lines_per_row = max(map(len, labels)) + 0.5
    widest_line = max(width_of(line) for lines in labels for line in lines)
    return Section(
        record,
        [[panel]],
        row_height=len(labels) * lines_per_row * medium.line_height,
        room_left=0.56 * medium.font_size * widest_line + 22,
    )


def _step_traces(record: ComparisonRecord, bars: StepBars) -> list[Json]:
    """Return one kind of rows, with intervals: diamonds for the settings, and bars for changes."""
    style = STEP_STYLES[bars.kind]
    in_their_rows = {
        "y": bars.rows,
        "hovertext": [_describe_step(record.steps[row]) for row in bars.rows],
        "hoverinfo": "text",
        "legendgroup": style.name,
    }
    ends = {
        "type": "scatter",
        "mode": "markers",
        "x": to_json_list(bars.end),
        **in_their_rows,
        "error_x": _error_bars(bars.end, bars.lower, bars.upper, cap_width=3),
    }
    if bars.kind == "setting":
        diamond = {"color": style.colour, "symbol": "diamond", "size": 11}
        return [{**ends, "name": style.name, "marker": diamond, "showlegend": True}]

    changes = {
        "type": "bar",
        "orientation": "h",
        "base": to_json_list(bars.start),
        "x": to_json_list(bars.end - bars.start),
        "width": STEP_THICKNESS,
        "offset": -STEP_THICKNESS / 2,
        "marker": {"color": style.colour, "opacity": _bar_opacity(record.caption.is_trusted)},
        **in_their_rows,
        "name": style.name,
        "showlegend": True,
    }
    return [changes, {**ends, "marker": {"color": INTERVAL_COLOUR, "size": 4}}]


def _describe_step(step: ComparisonStep) -> str:
    """Return the hover text of a row in a comparison."""
    return "<br>".join(hover_text(text) for text in (step.label, step.detail, step.finding) if text)


# The Pareto front


def front_section(record: FrontRecord, medium: Medium) -> Section:
    """Return a panel of trials for each other objective, with the target on the y axis of all."""
    room_below = _LINES_BELOW * medium.line_height
    panels: list[Panel] = []
    for objective in range(1, len(record.names)):
        xaxis = _objective_layout(record, objective)
        yaxis = _objective_layout(record, 0)
        if panels:
            yaxis |= UNLABELLED
        traces = list(_front_traces(record, objective))
        panels.append(Panel(traces, xaxis, yaxis, room_below=room_below, y_group="target"))
    return Section(record, [panels], n_columns=len(panels), row_height=_SCATTER_HEIGHT, gap=40)


def _objective_layout(record: FrontRecord, objective: int) -> Json:
    """Return the layout of the axis for the objective that has this index in the record."""
    title = markup(wrap(record.names[objective], 36, most_lines=3))
    layout: Json = {
        "title": {"text": title, "standoff": 4},
        "tickformat": TICK_FORMAT,
        "uirevision": f"objective {objective}",
    }
    if record.logs[objective]:
        drawn = np.concatenate([values[:, objective] for _, values in record.groups.values()])
        powers = with_margins(np.log10([drawn.min(), drawn.max()]), 0.05)
        layout |= log_layout(10 ** powers[0], 10 ** powers[1], most_ticks=8)
        layout["range"] = powers.tolist()
    return layout


def _front_traces(record: FrontRecord, objective: int) -> Iterator[Json]:
    """Yield the trials of each status, with that objective as x and the target as y."""
    names = [hover_text(name) for name in record.names]
    for status, (numbers, values) in record.groups.items():
        if not len(numbers):
            continue
        texts = []
        for number, results in zip(numbers, values, strict=True):
            lines = [f"{name} = {result:.6g}" for name, result in zip(names, results, strict=True)]
            texts.append("<br>".join([f"Trial {number}", *lines]))
        yield {
            "type": "scatter",
            "name": _FRONT_NAMES[status],
            "x": to_json_list(values[:, objective]),
            "y": to_json_list(values[:, 0]),
            "customdata": numbers.tolist(),
            "mode": "markers",
            "marker": _FRONT_MARKERS[status],
            "text": texts,
            "hoverinfo": "text",
            "showlegend": True,
        }


# The quality of the fit


def quality_section(record: QualityRecord, medium: Medium) -> Section:
    """Return each trial's held-out prediction against its value, and the line where they agree."""
    ends = to_json_list(np.array([record.modelled.min(), record.modelled.max()]))
    diagonal = {
        "type": "scatter",
        "x": ends,
        "y": ends,
        "mode": "lines",
        "line": DASHED_GUIDE,
        "hoverinfo": "skip",
    }
    traces: list[Json] = [diagonal]
    if record.is_pruned.any():
        traces.append(_quality_trace(record, pruned=True))
    if not record.is_pruned.all():
        traces.append(_quality_trace(record, pruned=False))

    xaxis = _quality_layout(record, f"Observed {record.target_name}")
    yaxis = _quality_layout(record, "Predicted without that trial")
    panel = Panel(traces, xaxis, yaxis, room_below=_LINES_BELOW * medium.line_height)
    return Section(record, [[panel]], row_height=_SCATTER_HEIGHT)


def _quality_layout(record: QualityRecord, title: str) -> Json:
    """Return the layout of either axis. The title is plain text."""
    layout: Json = {
        "title": {"text": markup(wrap(title, 45, most_lines=2))},
        "tickformat": TICK_FORMAT,
        "uirevision": title,
    }
    if record.log:
        layout |= log_layout(record.modelled.min(), record.modelled.max())
    return layout


def _quality_trace(record: QualityRecord, *, pruned: bool) -> Json:
    """Return the pruned or the finished trials, at the values that the model has learnt."""
    style = _PRUNED if pruned else _FINISHED
    is_drawn = record.is_pruned == pruned
    numbers = record.trial_numbers[is_drawn]
    modelled = record.modelled[is_drawn]
    observed = record.observed[is_drawn]
    predicted = record.predicted[is_drawn]

    is_moved = ~np.isclose(modelled, observed, rtol=1e-9, atol=0)
    symbols = np.where(is_moved, style.moved_symbol, style.symbol).tolist()
    digits = digits_across(record.modelled.min(), record.modelled.max()) + 1
    texts = []
    for number, value, guess in zip(numbers, observed, predicted, strict=True):
        prediction = as_bound(f"{guess:.{digits}g}", guess, record.caps)
        texts.append(
            f"Trial {number}<br>{style.value_is} {value:.{digits}g}<br>predicted {prediction}"
        )
    return {
        "type": "scatter",
        "name": style.name,
        "x": to_json_list(modelled),
        "y": to_json_list(predicted),
        "mode": "markers",
        "marker": {"color": style.colour, "size": 5, "opacity": 0.7, "symbol": symbols},
        "text": texts,
        "hoverinfo": "text",
        "showlegend": bool(record.is_pruned.any()),
    }

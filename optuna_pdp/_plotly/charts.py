"""The Plotly charts that show neither curves nor surfaces.

They are the bars of importance, the heat map of interactions, the waterfall of a comparison, and
the trials as points: by their objectives, and by their held-out predictions. Lengths are in pixels.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from optuna_pdp._plotly.axes import TICK_FORMAT, UNLABELLED, label_ticks, log_layout
from optuna_pdp._plotly.marks import HOLLOW_MARKER, invisible_twin
from optuna_pdp._plotly.sheet import Panel, Section
from optuna_pdp._plotly.style import (
    DASHED_GUIDE,
    DEFAULT_WIDTH,
    DOTTED_GUIDE,
    GRID,
    HEAT_MAP_PALETTE,
    INTERVAL_COLOUR,
    TRANSPARENT,
    Json,
    Medium,
    colour_scale,
    escape,
    hover_text,
    legend_text,
    markup,
    to_json_list,
)
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.text import digits_across, share_label
from optuna_pdp._views.appearance import (
    BLUE,
    GREEN,
    IMPORTANCE_NAMES,
    LEAST_WRITTEN_SHARE,
    ORANGE,
    SETTING_COLOUR,
    STAR_COLOUR,
    STAR_OUTLINE,
    STATUS_NAMES,
    STEP_STYLES,
    WARNING,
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
    FrontMark,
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
_LEAST_WIDTH_OF_TWO = 700  # in a narrower figure, scatters stand one under the other
_FRONT_MARGIN = 0.06  # of an axis, on each side; keeps the compromise's ring inside the panel

_FRONT_NAMES = {**STATUS_NAMES, "front": "Pareto front"}
_FRONT_MARKERS = {
    "infeasible": {**HOLLOW_MARKER, "size": 6},
    "feasible": {"color": BLUE, "size": 6, "opacity": 0.8},
    "front": {"color": STAR_COLOUR, "size": 9, "line": {"width": 1, "color": STAR_OUTLINE}},
}
# Both stand out from the front's yellow, and the ring shows around a star.
_STAR_COLOURS = ("#8a4fe8", GREEN, SETTING_COLOUR, "#8c6d31")  # one for each objective of a front
_COMPROMISE_RING = {"symbol": "circle-open", "color": WARNING, "size": 22, "line": {"width": 2.5}}


class _QualityStyle(NamedTuple):
    """How the trials with one ending look in the chart of the fit's quality."""

    name: str
    colour: str
    symbol: str
    moved_symbol: str  # for a trial that is modelled at another value than it gave
    value_is: str  # in the hover text


_QUALITY_STYLES = {
    "finished": _QualityStyle("Finished trials", BLUE, "circle", "triangle-right", "observed"),
    "pruned": _QualityStyle(
        STATUS_NAMES["pruned"], ORANGE, "diamond-open", "triangle-right-open", "last reported"
    ),
    "failed": _QualityStyle(
        STATUS_NAMES["failed"], WARNING, "x-thin-open", "triangle-right-open", "last reported"
    ),
}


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
    is_in_one_row = medium.assumed_width >= _LEAST_WIDTH_OF_TWO
    panels: list[Panel] = []
    for objective in range(1, len(record.names)):
        xaxis = _objective_layout(record, objective)
        yaxis = _objective_layout(record, 0)
        if panels and is_in_one_row:
            yaxis |= UNLABELLED
        advice = list(_advice_traces(record, objective))
        traces = [*_bound_traces(record, objective), *_front_traces(record, objective), *advice]
        traces += map(invisible_twin, advice)  # They win the pointer over trials under a mark.
        panels.append(Panel(traces, xaxis, yaxis, room_below=room_below, y_group="target"))
    if not is_in_one_row:
        return Section(record, [[panel] for panel in panels], row_height=_SCATTER_HEIGHT)
    return Section(record, [panels], n_columns=len(panels), row_height=_SCATTER_HEIGHT, gap=40)


def _objective_layout(record: FrontRecord, objective: int) -> Json:
    """Return the layout of the axis for the objective that has this index in the record."""
    title = markup(wrap(record.names[objective], 36, most_lines=3))
    low, high = _objective_ends(record, objective)
    layout: Json = {
        "title": {"text": title, "standoff": 4},
        "tickformat": TICK_FORMAT,
        "uirevision": f"objective {objective}",
        "range": [low, high],
    }
    if record.logs[objective]:
        layout |= log_layout(low, high, most_ticks=8)
        layout["range"] = np.log10([low, high]).tolist()
    return layout


def _objective_ends(record: FrontRecord, objective: int) -> list[float]:
    """Return the values at the ends of an objective's axis.

    It holds every point, and a bound unless that is so far off that it would squash them.
    """
    points = [values[:, objective] for _, values in record.groups.values()]
    points += [mark.values[[objective]] for mark in record.marks]
    places = np.concatenate(points)
    levels = np.array([bound.level for bound in record.bounds if bound.objective == objective])
    if record.logs[objective]:
        places = np.log10(places)
        levels = np.log10(levels[levels > 0])

    reach = np.ptp(places) or abs(places[0]) or 1.0  # also for an objective that is constant
    is_near = (levels >= places.min() - reach) & (levels <= places.max() + reach)
    places = np.append(places, levels[is_near])
    ends = np.array([places.min(), places.max()])
    ends += _FRONT_MARGIN * (np.ptp(ends) or reach) * np.array([-1, 1])
    return (10**ends if record.logs[objective] else ends).tolist()


def _bound_traces(record: FrontRecord, objective: int) -> Iterator[Json]:
    """Yield a line at each bound on the x axis's objective, and a shade over what it rules out."""
    low, high = _objective_ends(record, objective)
    bottom, top = _objective_ends(record, 0)
    for bound in record.bounds:
        if bound.objective != objective:
            continue
        name = legend_text(bound.name)
        common = {"type": "scatter", "name": name, "legendgroup": name, "hoverinfo": "skip"}
        start = min(max(bound.level, low), high)
        end = high if bound.side > 0 else low
        yield {
            **common,
            "x": [start, start, end, end],
            "y": [bottom, top, top, bottom],
            "mode": "none",
            "fill": "toself",
            "fillcolor": GRID,
        }
        place = bound.level if low <= bound.level <= high else None  # It stays in the legend.
        yield {
            **common,
            "x": [place, place],
            "y": [bottom, top],
            "mode": "lines",
            "line": DASHED_GUIDE | {"width": 2},
            "showlegend": True,
        }


def _front_traces(record: FrontRecord, objective: int) -> Iterator[Json]:
    """Yield the trials of each status, with that objective as x and the target as y."""
    names = [hover_text(name) for name in record.names]
    for status, (numbers, values) in record.groups.items():
        if not len(numbers):
            continue
        texts = []
        for number, results in zip(numbers.tolist(), values.tolist(), strict=True):
            marks = [mark for mark in record.marks if mark.trial_number == number]
            texts.append(_describe_point(record.trial_labels[number], marks, names, results))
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


def _advice_traces(record: FrontRecord, objective: int) -> Iterator[Json]:
    """Yield a star at each recommendation, and a ring around the compromise."""
    names = [hover_text(name) for name in record.names]
    for index, mark in enumerate(record.marks):
        if mark.trial_number is None:
            predicted_names = [f"predicted {name}" for name in names]
            text = _describe_point(mark.label, [mark], predicted_names, mark.values.tolist())
        else:
            marks = [other for other in record.marks if other.trial_number == mark.trial_number]
            text = _describe_point(mark.label, marks, names, mark.values.tolist())
        yield {
            "type": "scatter",
            "name": legend_text(mark.name),
            "x": to_json_list(mark.values[[objective]]),
            "y": to_json_list(mark.values[[0]]),
            "customdata": [mark.trial_number] if mark.can_be_loaded else [],
            "mode": "markers",
            "marker": _advice_marker(mark, index),
            "text": [text],
            "hoverinfo": "text",
            "showlegend": True,
        }


def _advice_marker(mark: FrontMark, index: int) -> Json:
    """Return the marker of one of a front's marks, among which the recommendations come first."""
    if mark.kind == "compromise":
        return _COMPROMISE_RING
    star = {"color": _STAR_COLOURS[index], "size": 16}
    if mark.trial_number is None:
        return star | {"symbol": "star-open", "line": {"width": 2}}
    return star | {"symbol": "star", "line": {"width": 1, "color": "white"}}


def _describe_point(
    label: str, marks: Sequence[FrontMark], escaped_names: Sequence[str], results: Sequence[float]
) -> str:
    """Return the hover text of a point on the front: its trial, its marks, and its results."""
    lines = [hover_text(label), *(hover_text(mark.name) for mark in marks)]
    lines += [f"{name} = {result:.6g}" for name, result in zip(escaped_names, results, strict=True)]
    return "<br>".join(lines)


# The quality of the fit


def quality_section(record: QualityRecord, medium: Medium) -> Section:
    """Return each trial's held-out prediction against its value, and the line where they agree.

    Last reports get a panel of their own. They lie so far from the results that, on one scale,
    any prediction of the results would look close.
    """
    is_finished = record.endings == "finished"
    kinds = [
        (is_finished, record.finished_title, f"Observed {record.target_name}"),
        (~is_finished, record.unfinished_title, f"Last reported {record.target_name}"),
    ]
    panels = [
        _quality_panel(record, medium, is_drawn, title, values_name)
        for is_drawn, title, values_name in kinds
        if is_drawn.any()
    ]
    if medium.assumed_width >= _LEAST_WIDTH_OF_TWO:
        return Section(record, [panels], len(panels), row_height=_SCATTER_HEIGHT, gap=100)
    return Section(record, [[panel] for panel in panels], row_height=_SCATTER_HEIGHT)


def _quality_panel(
    record: QualityRecord, medium: Medium, is_drawn: Bools, title: str, values_name: str
) -> Panel:
    """Return the panel of some trials, on a scale of their own. The texts are plain."""
    modelled = record.modelled[is_drawn]
    ends = np.array([modelled.min(), modelled.max()])
    diagonal = {
        "type": "scatter",
        "x": to_json_list(ends),
        "y": to_json_list(ends),
        "mode": "lines",
        "line": DASHED_GUIDE,
        "hoverinfo": "skip",
    }
    traces: list[Json] = [diagonal]
    for ending in _QUALITY_STYLES:
        has_ending = is_drawn & (record.endings == ending)
        if has_ending.any():
            traces.append(_quality_trace(record, has_ending, ending))

    x_lines = [escape(line) for line in wrap(values_name, 45, most_lines=2)]
    if title:
        x_lines.append(f"<b>{escape(title)}</b>")
    xaxis: Json = {
        "title": {"text": "<br>".join(x_lines), "standoff": 4},
        "uirevision": values_name,
    }
    yaxis: Json = {
        "title": {"text": "Predicted without that trial", "standoff": 6},
        "uirevision": f"Prediction of {values_name}",
    }
    for axis in (xaxis, yaxis):
        axis["tickformat"] = TICK_FORMAT
        if record.log:
            axis |= log_layout(*ends)
    room_below = (_LINES_BELOW + len(x_lines)) * medium.line_height
    return Panel(traces, xaxis, yaxis, room_below=room_below)


def _quality_trace(record: QualityRecord, is_drawn: Bools, ending: str) -> Json:
    """Return some trials with the same ending, at the values that the model has learnt."""
    style = _QUALITY_STYLES[ending]
    labels = itertools.compress(record.trial_labels, is_drawn)
    modelled = record.modelled[is_drawn]
    observed = record.observed[is_drawn]
    predicted = record.predicted[is_drawn]

    is_moved = ~np.isclose(modelled, observed, rtol=1e-9, atol=0)
    symbols = np.where(is_moved, style.moved_symbol, style.symbol).tolist()
    digits = digits_across(modelled.min(), modelled.max()) + 1
    texts = []
    for label, value, guess in zip(labels, observed, predicted, strict=True):
        prediction = as_bound(f"{guess:.{digits}g}", guess, record.caps)
        lines = [hover_text(label), f"{style.value_is} {value:.{digits}g}"]
        texts.append("<br>".join([*lines, f"predicted {prediction}"]))
    return {
        "type": "scatter",
        "name": style.name,
        "x": to_json_list(modelled),
        "y": to_json_list(predicted),
        "mode": "markers",
        "marker": {"color": style.colour, "size": 5, "opacity": 0.7, "symbol": symbols},
        "text": texts,
        "hoverinfo": "text",
        "showlegend": bool(np.any(record.endings != "finished")),
    }

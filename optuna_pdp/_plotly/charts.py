"""For each parameter a bar of each kind of importance, and the heat map of pairs.

A waterfall from one setting's value to another's.

Trials as points: by their objectives, and by their held-out predictions.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optuna_pdp._plotly import style
from optuna_pdp._plotly.axes import (
    TICK_FORMAT,
    escape,
    hover,
    label_ticks,
    log_layout,
    markup,
    width_of,
    wrap,
)
from optuna_pdp._plotly.marks import HOLLOW
from optuna_pdp._plotly.sheet import Panel, Section
from optuna_pdp._plotly.style import NARROWEST, Json, Medium, colour_scale, listed
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import digits_across, share_label
from optuna_pdp._views.records import (
    ComparisonRecord,
    FrontRecord,
    ImportanceRecord,
    InteractionsRecord,
    QualityRecord,
    Step,
)

KINDS = {"space": "Anywhere", "best": "Near the best", "ard": "ARD importance"}
_COLOURS = {"space": style.CURVE, "best": style.SERIES[2], "ard": style.SECOND}
LEAST_TOP = 0.1  # of the colour scale, so that an additive function looks empty
LEAST_WRITTEN = 0.005
_SMALLEST_CELL = 22  # pixels


def bar_places(record: ImportanceRecord) -> tuple[dict[str, Floats], float]:
    """The middles of each kind's bars, counted from the top, and their thickness. An interval runs
    along its bar's lower edge, which leaves the bar's end to its number."""
    count, rows = len(record.shares), np.arange(len(record.names))
    pitch = 0.87 / count
    offsets = pitch * (np.arange(count) - (count - 1) / 2)
    return {kind: rows + at for kind, at in zip(record.shares, offsets, strict=True)}, 0.76 * pitch


def axis_end(record: ImportanceRecord, room: float) -> float:
    """It holds every interval, and this share more than the longest bar, for its number."""
    shares, _, uppers = np.hstack(list(record.shares.values()))
    return float(np.nanmax([(1 + room) * max(0.1, shares.max()), *(1.02 * uppers)]))


def importance_section(record: ImportanceRecord, medium: Medium) -> Section:
    names, (places, width) = record.names[::-1], bar_places(record)  # bottom up
    opacity = style.bar_opacity(record.caption.trusted)
    bars: dict[str, Json] = {}
    extras: list[Json] = []
    for rank, (kind, shares) in enumerate(record.shares.items()):
        (share, lower, upper), name = shares[:, ::-1], KINDS[kind]
        heights = len(names) - 1 - places[kind][::-1]
        bars[kind] = {
            "type": "bar",
            "name": name,
            "orientation": "h",
            "x": listed(share),
            "y": listed(heights),
            "offset": -width / 2,
            "width": width,
            "hovertext": [
                f"{hover(parameter)}<br>{name}: {_in_words(*triple)}"
                for parameter, *triple in zip(names, share, lower, upper, strict=True)
            ],
            "hoverinfo": "text",
            "marker": {"color": _COLOURS[kind], "line": {"width": 0}, "opacity": opacity},
            "showlegend": True,
            "legendrank": rank + 1,
        }
        at_end = {"type": "scatter", "x": listed(share), "hoverinfo": "skip", "legendgroup": name}
        numbers = [f" {escape(share_label(one))}" for one in share]
        look = {"textposition": "middle right", "textfont": {"size": medium.font_size - 1}}
        extras.append({**at_end, "y": listed(heights), "mode": "text", "text": numbers, **look})
        if np.isfinite(upper).all():
            interval = style.error_bars(share, lower, upper) | {"width": 0}
            edge = listed(heights - width / 2)
            extras.append({**at_end, "y": edge, "mode": "none", "error_x": interval})

    height = max(140, 4.6 * medium.font_size * len(names))
    yaxis = label_ticks(names, medium, 32 * len(names) if medium.height else height, False)
    title = markup(wrap(f"Importance for {record.target_name}", 50, 1))
    xaxis = {
        "title": {"text": title, "standoff": 4},
        "range": [0, axis_end(record, 0.15)],
        "tickformat": ".0%",
    }
    # Programs read the ARD importances from the first trace.
    traces = [bars.pop("ard"), *bars.values(), *extras]
    panel = Panel(traces, xaxis, yaxis.layout, below=3.2 * medium.line_height)
    return Section(record, [[panel]], row_height=height, left=yaxis.depth + 16)


def _in_words(share: float, lower: float, upper: float) -> str:
    return f"{share:.1%}" + ("" if np.isnan(lower) else f" (95%: {lower:.1%} to {upper:.1%})")


def interactions_section(record: InteractionsRecord, medium: Medium) -> Section:
    labels, shares, size = record.names, record.shares, len(record.names)
    beside = label_ticks(labels, medium, _SMALLEST_CELL * size, horizontal=False).depth + 140
    least = round(beside + _SMALLEST_CELL * size)
    width = medium.width or max(NARROWEST, least)
    width = max(width, least) if medium.scrolls else width
    height = min(max(width - beside, _SMALLEST_CELL * size), 60 * size + 60)
    xaxis = label_ticks(labels, medium, max(width - beside, 100), horizontal=True)
    yaxis = label_ticks(labels, medium, height, horizontal=False)
    hovers = list(map(hover, labels))
    rows = list(zip(hovers, shares.tolist(), strict=True))
    trace = {
        "type": "heatmap",
        "name": "Pairwise Sobol index",
        "x": list(range(size)),
        "y": list(range(size)),
        "z": listed(shares),
        "coloraxis": None,
        "xgap": 1,
        "ygap": 1,
        "text": [[f"{z:.2f}" if z >= LEAST_WRITTEN else "" for z in row] for _, row in rows],
        "texttemplate": "%{text}",
        "hovertext": [
            [f"{x}<br>× {y}<br>{z:.4f}" for x, z in zip(hovers, row, strict=True)]
            for y, row in rows
        ],
        "hoverinfo": "text",
        "hoverongaps": False,
    }
    downwards = yaxis.layout | {"range": [size - 0.5, -0.5]}
    panel = Panel([trace], xaxis.layout, downwards, below=xaxis.depth)
    colours = {
        "colorscale": colour_scale(style.BLUES, None),
        "cmin": 0,
        "cmax": max(LEAST_TOP, float(np.nan_to_num(shares).max())),
        "colorbar": {
            "title": {
                "text": markup(
                    [
                        "Share of the variance of",
                        *wrap(record.target_name, max(28, medium.letters(min(height, 320))), 1),
                    ]
                ),
                "side": "right",
            }
        },
    }
    section = Section(record, [[panel]], row_height=height, right=15, width=width, colours=colours)
    section.left, section.least_width = yaxis.depth + 16, least
    return section


STEP_KINDS = {
    "setting": ("The model's value", style.SETTING),
    "better": ("Better", style.CURVE),
    "worse": ("Worse", style.SECOND),
    "unsure": ("Could be either", "#b4b4b4"),
    "rest": ("The rest", "#cdbf9f"),
}
THICKNESS = 0.5  # in rows


def label_lines(step: Step, letters: int) -> list[str]:
    detail = wrap(step.detail, letters, 2) if step.detail and step.kind != "rest" else []
    return [*wrap(step.label, letters, 3), *detail, *wrap(step.finding, letters)]


def by_kind(record: ComparisonRecord) -> Iterator[tuple[str, list[int], Floats]]:
    """The rows of each kind, and their starts, ends and intervals."""
    for kind in STEP_KINDS:
        if rows := [row for row, step in enumerate(record.steps) if step.kind == kind]:
            steps = (record.steps[row] for row in rows)
            yield kind, rows, np.array([(s.start, s.end, s.lower, s.upper) for s in steps]).T


def connections(record: ComparisonRecord) -> tuple[Floats, Floats]:
    """The x and y of lines from the end of each step down to the next, with gaps between them."""
    pairs = [((s.end, s.end, np.nan), (i, i + 1, np.nan)) for i, s in enumerate(record.steps[:-1])]
    x, y = np.concatenate(np.array(pairs), axis=1)
    return x, y


def comparison_section(record: ComparisonRecord, medium: Medium) -> Section:
    x, y = connections(record)
    line = {"color": style.GREY, "width": 1, "dash": "dot"}
    traces: list[Json] = [
        {"type": "scatter", "mode": "lines", "x": listed(x), "y": listed(y), "line": line}
        | {"hoverinfo": "skip"}
    ]
    for kind, rows, (start, end, lower, upper) in by_kind(record):
        name, colour = STEP_KINDS[kind]
        marker = {"color": colour, "opacity": style.bar_opacity(record.caption.trusted)}
        texts = [_hover_text(record.steps[row]) for row in rows]
        shared = {"y": rows, "hovertext": texts, "hoverinfo": "text", "legendgroup": name}
        point = {"type": "scatter", "mode": "markers", "x": listed(end), **shared}
        point["error_x"] = style.error_bars(end, lower, upper)
        if kind == "setting":
            marker = {"color": colour, "symbol": "diamond", "size": 11}
            traces.append({**point, "name": name, "marker": marker, "showlegend": True})
            continue
        bar: Json = {
            "type": "bar",
            "orientation": "h",
            "base": listed(start),
            "x": listed(end - start),
        }
        bar |= {"width": THICKNESS, "offset": -THICKNESS / 2, "marker": marker}
        traces.append({**bar, **shared, "name": name, "showlegend": True})
        traces.append({**point, "marker": {"color": style.INTERVAL, "size": 4}})
    letters = min(48, medium.letters(0.5 * (medium.width or NARROWEST)))
    labels = [label_lines(step, letters) for step in record.steps]
    yaxis = {
        "tickvals": list(range(len(labels))),
        "ticktext": list(map(markup, labels)),
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
        "ticklen": 6,
        "ticks": "outside",
        "tickcolor": "rgba(0,0,0,0)",
    }
    title = {"text": markup(wrap(record.target_name, 40, 2)), "standoff": 4}
    xaxis = {"title": title, "range": list(record.extent), "tickformat": TICK_FORMAT}
    xaxis["uirevision"] = f"from {record.steps[0].end:.6g} to {record.steps[-1].end:.6g}"
    panel = Panel(traces, xaxis, yaxis, below=3.5 * medium.line_height)
    widest = max(width_of(line) for lines in labels for line in lines)
    height = len(labels) * (max(map(len, labels)) + 0.5) * medium.line_height
    return Section(record, [[panel]], row_height=height, left=0.56 * medium.font_size * widest + 22)


def _hover_text(step: Step) -> str:
    return "<br>".join(hover(text) for text in (step.label, step.detail, step.finding) if text)


_MARKS = {
    "infeasible": ("Infeasible trials", {**HOLLOW, "size": 6}),
    "feasible": ("Trials", {"color": style.CURVE, "size": 6, "opacity": 0.8}),
    "front": (
        "Pareto front",
        {"color": style.BEST, "size": 9, "line": {"width": 1, "color": "#444"}},
    ),
}
_KINDS = {
    False: ("Finished trials", style.CURVE, ("circle", "triangle-right"), "observed"),
    True: ("Pruned trials", style.SECOND, ("diamond-open", "triangle-right-open"), "last reported"),
}


def front_section(record: FrontRecord, medium: Medium) -> Section:
    everything, names = np.vstack([values for _, values in record.groups.values()]), record.names

    def axis(index: int) -> Json:
        title = {"text": markup(wrap(names[index], 36, 3)), "standoff": 4}
        layout = {"title": title, "tickformat": TICK_FORMAT, "uirevision": f"objective {index}"}
        if not record.logs[index]:
            return layout
        powers = np.log10([everything[:, index].min(), everything[:, index].max()])
        powers += np.ptp(powers) * np.array([-0.05, 0.05])
        return (
            layout
            | log_layout(10 ** powers[0], 10 ** powers[1], most=8)
            | {"range": powers.tolist()}
        )

    panels: list[Panel] = []
    for index in range(1, len(names)):
        traces = [
            {
                "type": "scatter",
                "name": _MARKS[status][0],
                "x": listed(values[:, index]),
                "y": listed(values[:, 0]),
                "customdata": numbers.tolist(),
                "mode": "markers",
                "marker": _MARKS[status][1],
                "text": [
                    "<br>".join(
                        [f"Trial {number}", *map("{} = {:.6g}".format, map(hover, names), row)]
                    )
                    for number, row in zip(numbers, values, strict=True)
                ],
                "hoverinfo": "text",
                "showlegend": True,
            }
            for status, (numbers, values) in record.groups.items()
            if len(numbers)
        ]
        up = axis(0) | ({"title": None, "showticklabels": False} if panels else {})
        panels.append(
            Panel(traces, axis(index), up, below=3.5 * medium.line_height, y_key="target")
        )
    return Section(record, [panels], n_columns=len(panels), row_height=320, gap=40)


def quality_section(record: QualityRecord, medium: Medium) -> Section:
    observed = record.modelled
    ends = listed(np.array([observed.min(), observed.max()]))
    line = {"mode": "lines", "line": {"color": style.GREY, "dash": "dash", "width": 1}}
    traces = [{"type": "scatter", "x": ends, "y": ends, **line, "hoverinfo": "skip"}]
    traces += [_points(record, kind) for kind in (True, False) if (record.is_pruned == kind).any()]
    xaxis, yaxis = (
        {
            "title": {"text": markup(wrap(title, 45, 2))},
            "tickformat": TICK_FORMAT,
            "uirevision": title,
            **(log_layout(observed.min(), observed.max()) if record.log else {}),
        }
        for title in (f"Observed {record.target_name}", "Held-out prediction")
    )
    panel = Panel(traces, xaxis, yaxis, below=3.5 * medium.line_height)
    return Section(record, [[panel]], row_height=320)


def _points(record: QualityRecord, are_pruned: bool) -> Json:
    own = record.is_pruned == are_pruned
    modelled, observed, predicted = (
        values[own] for values in (record.modelled, record.observed, record.predicted)
    )
    is_moved = ~np.isclose(modelled, observed, rtol=1e-9, atol=0)
    name, colour, symbols, word = _KINDS[are_pruned]
    digits = digits_across(record.modelled.min(), record.modelled.max()) + 1
    return {
        "type": "scatter",
        "name": name,
        "x": listed(modelled),
        "y": listed(predicted),
        "mode": "markers",
        "marker": {
            "color": colour,
            "size": 5,
            "opacity": 0.7,
            "symbol": [symbols[moved] for moved in is_moved.tolist()],
        },
        "text": [
            f"Trial {number}<br>{word} {value:.{digits}g}<br>predicted {guess:.{digits}g}"
            for number, value, guess in zip(
                record.trial_numbers[own], observed, predicted, strict=True
            )
        ],
        "hoverinfo": "text",
        "showlegend": bool(record.is_pruned.any()),
    }

"""For each parameter a bar of each kind of importance, and the heat map of pairs."""

from __future__ import annotations

import numpy as np

from optuna_pdp._plots import style
from optuna_pdp._plots.axes import label_ticks
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import NARROWEST, Json, Medium, colour_scale, listed
from optuna_pdp._plots.text import escape, hover, markup, wrap
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import share_label
from optuna_pdp._views.records import ImportanceRecord, InteractionsRecord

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

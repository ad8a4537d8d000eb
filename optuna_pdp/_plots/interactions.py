"""The heat map of pairwise Sobol indices."""

from __future__ import annotations

import numpy as np

from optuna_pdp._plots import style
from optuna_pdp._plots.axes import label_ticks
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import NARROWEST, Medium, colour_scale, listed
from optuna_pdp._plots.text import hover, markup, wrap
from optuna_pdp._views.records import InteractionsRecord

LEAST_TOP = 0.1  # of the colour scale, so that an additive function looks empty
LEAST_WRITTEN = 0.005
_SMALLEST_CELL = 22  # pixels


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

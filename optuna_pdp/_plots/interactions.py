"""The heat map of pairwise Sobol indices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.importance import MOST_PAIRED, pair_matrix
from optuna_pdp._plots import style
from optuna_pdp._plots.axes import label_ticks
from optuna_pdp._plots.caption import caption
from optuna_pdp._plots.selection import select_columns
from optuna_pdp._plots.sheet import NARROWEST, Panel, Section
from optuna_pdp._plots.style import Look, colour_scale, listed
from optuna_pdp._plots.text import hover

TITLE = "Interactions"
_LEAST_TOP = 0.1  # of the colour scale, so that an additive function looks empty
_LEAST_WRITTEN = 0.005


def interactions_section(fitted: Fitted, names: Sequence[str] | None, look: Look) -> Section:
    table = fitted.table
    columns, omitted = select_columns(fitted, names, MOST_PAIRED)
    if len(columns) < 2 or fitted.is_flat:
        remark = "Interactions need two parameters and a target that vary."
        return Section(table.target_name, caption(fitted, look, [remark]))
    shares, size = pair_matrix(fitted, columns), len(columns)
    labels = [table.space.names[column] for column in columns]
    remarks = [
        "Each cell is the share of the variance that only the two parameters together explain "
        "(the pairwise Sobol index).",
        omitted,
        "Blank pairs never occur together." if np.isnan(shares).sum() > size else "",
    ]
    width = look.width or max(NARROWEST, 280 + 24 * size)
    height = min(width - 280, 60 * size + 60)
    xaxis = label_ticks(labels, look, width - 280, horizontal=True)
    yaxis = label_ticks(labels, look, height, horizontal=False)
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
        "text": [[f"{z:.2f}" if z >= _LEAST_WRITTEN else "" for z in row] for _, row in rows],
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
        "cmax": max(_LEAST_TOP, float(np.nan_to_num(shares).max())),
        "colorbar": {
            "title": {
                "text": "Share of the variance",
                "side": "right",
                "font": {"size": look.font_size},
            }
        },
    }
    section = Section(table.target_name, caption(fitted, look, remarks), [[panel]], colours=colours)
    section.row_height, section.left, section.width = height, yaxis.depth + 16, width
    section.numbers = lambda: [
        ("parameter", "other_parameter", "pairwise_sobol_index"),
        *((labels[a], labels[b], shares[a, b]) for a in range(size) for b in range(a + 1, size)),
    ]
    return section

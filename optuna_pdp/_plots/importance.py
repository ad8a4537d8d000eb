"""Bars of ARD importance, each with the total Sobol index beside it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.importance import ard_shares, most_underrated, total_indices
from optuna_pdp._plots import style
from optuna_pdp._plots.axes import label_ticks
from optuna_pdp._plots.caption import caption
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import Look, listed
from optuna_pdp._plots.text import hover

TITLE = "ARD Importances"
_MOST_BARS = 30
_MOST_BARS_IN_A_CARD = 10


def importance_section(fitted: Fitted, names: Sequence[str] | None, look: Look) -> Section:
    table, known = fitted.table, fitted.table.space.names
    ard, sobol = ard_shares(fitted), total_indices(fitted)
    columns = [c for c, name in enumerate(known) if names is None or name in names]
    if not (ard.any() and columns):
        remark = "Nothing varies, so no importance is shown."
        return Section(table.target_name, caption(fitted, look, [remark]))
    most = _MOST_BARS_IN_A_CARD if look.height else _MOST_BARS
    shown = sorted(columns, key=lambda c: -max(ard[c], sobol[c]))[:most]
    shown.sort(key=lambda c: (ard[c], sobol[c]))  # from the bottom up
    remarks = []
    if len(shown) < len(known):
        which = "most important" if len(shown) < len(columns) else "chosen"
        remarks.append(
            f"Showing the {len(shown)} {which} of {len(known):,} parameters; the shares are of all."
        )
    if (column := most_underrated(fitted, shown)) is not None:
        remarks.append(
            "The rankings disagree: ARD measures how fast the surface bends, so it underrates "
            f"{known[column]}, whose effect is smooth but large. For size, read Sobol."
        )

    opacity = 1 if fitted.validation.trusted else 0.45

    def bars(name: str, scores: np.ndarray, colour: str, offset: float) -> dict:
        return {
            "type": "bar",
            "name": name,
            "orientation": "h",
            "x": listed(scores[shown]),
            "y": list(range(len(shown))),
            "offset": offset,
            "width": 0.4,
            "text": [f"{s:.2f}" if s >= 0.005 or s == 0 else "&lt;0.01" for s in scores[shown]],
            "textposition": "outside",
            "constraintext": "none",
            "hovertext": [f"{hover(known[c])}<br>{name} = {scores[c]:.4f}" for c in shown],
            "hoverinfo": "text",
            "marker": {"color": colour, "line": {"width": 0}, "opacity": opacity},
            "showlegend": True,
        }

    height = max(140, 38 * len(shown))
    room = 24 * len(shown) if look.height else height
    yaxis = label_ticks([known[c] for c in shown], look, room, horizontal=False)
    xaxis = {
        "title": {"text": "Importance", "font": {"size": look.font_size}, "standoff": 4},
        "range": [0, 1.12 * max(ard[shown].max(), sobol[shown].max(), 0.1)],
    }
    traces = [
        bars("ARD importance", ard, style.CURVE, 0.0),
        bars("Total Sobol index", sobol, style.SECOND, -0.4),
    ]
    panel = Panel(traces, xaxis, yaxis.layout, below=3.2 * look.line_height)
    section = Section(table.target_name, caption(fitted, look, remarks), [[panel]])
    section.row_height, section.left = height, yaxis.depth + 16
    section.numbers = lambda: [
        ("parameter", "ard_importance", "total_sobol_index"),
        *((known[c], ard[c], sobol[c]) for c in reversed(shown)),
    ]
    return section

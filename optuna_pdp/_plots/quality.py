"""Each trial's held-out prediction against its observed value."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._arrays import sample_indices
from optuna_pdp._plots import style
from optuna_pdp._plots.caption import caption
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import Look, listed
from optuna_pdp._plots.text import markup, wrap

TITLE = "Fit Quality"
_MOST_POINTS = 2000


def quality_section(fitted: Fitted, look: Look) -> Section:
    table, held_out = fitted.table, fitted.validation.held_out
    if held_out is None:
        return Section(table.target_name, caption(fitted, look, ["No trial could be held out."]))
    rows = sample_indices(len(held_out), _MOST_POINTS, fitted.settings.seed)
    observed, predicted = (fitted.in_user_units(v[rows]) for v in (fitted.response, held_out))
    remarks = ["Each trial is predicted by a model that never saw it. The line marks no error."]
    if len(rows) < len(held_out):
        remarks.append(f"Points are a sample of {len(rows):,} of the {len(held_out):,} trials.")
    ends = listed(np.array([observed.min(), observed.max()]))
    line = {"mode": "lines", "line": {"color": style.GREY, "dash": "dash", "width": 1}}
    numbered = zip(table.numbers[rows], observed, predicted, strict=True)
    traces = [
        {"type": "scatter", "x": ends, "y": ends, **line, "hoverinfo": "skip"},
        {
            "type": "scatter",
            "name": "Held-out prediction",
            "x": listed(observed),
            "y": listed(predicted),
            "mode": "markers",
            "marker": {"color": style.CURVE, "size": 5, "opacity": 0.6},
            "text": [f"Trial {n}<br>observed {o:.5g}<br>predicted {p:.5g}" for n, o, p in numbered],
            "hoverinfo": "text",
        },
    ]
    xaxis, yaxis = (
        {
            "title": {"text": markup(wrap(title, 45, 2)), "font": {"size": look.font_size}},
            "exponentformat": "e",
        }
        for title in (f"Observed {table.target_name}", "Held-out prediction")
    )
    panel = Panel(traces, xaxis, yaxis, below=3.5 * look.line_height)
    return Section(table.target_name, caption(fitted, look, remarks), [[panel]], row_height=320)

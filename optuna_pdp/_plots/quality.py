"""Each trial's held-out prediction against its observed value."""

from __future__ import annotations

import numpy as np

from optuna_pdp._plots import style
from optuna_pdp._plots.scale import TICK_FORMAT, log_layout
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import Medium, listed
from optuna_pdp._plots.text import markup, wrap
from optuna_pdp._views.records import QualityRecord


def quality_section(record: QualityRecord, medium: Medium) -> Section:
    observed, predicted = record.modelled, record.predicted
    is_moved = ~np.isclose(observed, record.observed, rtol=1e-9, atol=0)
    symbols = np.where(is_moved, "triangle-right", "circle").tolist()
    ends = listed(np.array([observed.min(), observed.max()]))
    line = {"mode": "lines", "line": {"color": style.GREY, "dash": "dash", "width": 1}}
    numbered = zip(record.trial_numbers, record.observed, predicted, strict=True)
    traces = [
        {"type": "scatter", "x": ends, "y": ends, **line, "hoverinfo": "skip"},
        {
            "type": "scatter",
            "name": "Held-out prediction",
            "x": listed(observed),
            "y": listed(predicted),
            "mode": "markers",
            "marker": {"color": style.CURVE, "size": 5, "opacity": 0.6, "symbol": symbols},
            "text": [f"Trial {n}<br>observed {o:.5g}<br>predicted {p:.5g}" for n, o, p in numbered],
            "hoverinfo": "text",
        },
    ]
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

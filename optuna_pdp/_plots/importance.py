"""Bars of ARD importance, each with the total Sobol index beside it."""

from __future__ import annotations

from optuna_pdp._arrays import Floats
from optuna_pdp._plots import style
from optuna_pdp._plots.axes import label_ticks
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import Json, Medium, listed
from optuna_pdp._plots.text import hover, markup, wrap
from optuna_pdp._views.records import ImportanceRecord


def importance_section(record: ImportanceRecord, medium: Medium) -> Section:
    names, ard, sobol = record.names[::-1], record.ard[::-1], record.sobol[::-1]  # bottom up
    opacity = 1 if record.caption.trusted else 0.45

    def bars(name: str, scores: Floats, colour: str, offset: float) -> Json:
        return {
            "type": "bar",
            "name": name,
            "orientation": "h",
            "x": listed(scores),
            "y": list(range(len(names))),
            "offset": offset,
            "width": 0.4,
            "text": [f"{s:.2f}" if s >= 0.005 or s == 0 else "&lt;0.01" for s in scores],
            "textposition": "outside",
            "constraintext": "none",
            "hovertext": [
                f"{hover(n)}<br>{name} = {s:.4f}" for n, s in zip(names, scores, strict=True)
            ],
            "hoverinfo": "text",
            "marker": {"color": colour, "line": {"width": 0}, "opacity": opacity},
            "showlegend": True,
        }

    height = max(140, 38 * len(names))
    room = 24 * len(names) if medium.height else height
    yaxis = label_ticks(names, medium, room, horizontal=False)
    xaxis = {
        "title": {
            "text": markup(wrap(f"Importance for {record.target_name}", 50, 1)),
            "standoff": 4,
        },
        "range": [0, 1.12 * max(ard.max(), sobol.max(), 0.1)],
    }
    traces = [
        bars("ARD importance", ard, style.SECOND, -0.4),
        bars("Total Sobol index", sobol, style.CURVE, 0.0),
    ]
    panel = Panel(traces, xaxis, yaxis.layout, below=3.2 * medium.line_height)
    return Section(record, [[panel]], row_height=height, left=yaxis.depth + 16)

"""What the dashboard's page and the report share in order to draw figures offline."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import numpy as np

from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import Json, Medium
from optuna_pdp._views.records import Record, SurfaceRecord
from optuna_pdp._views.registry import View

# plotly.js 4 would otherwise offer to upload the figure to a cloud service.
PLOTLY_CONFIG = {"showSendToCloud": False, "displaylogo": False, "responsive": True}
PLOTLY_CONFIG["scrollZoom"] = False  # The wheel belongs to the page.


def figure_among_others(view: View, record: Record, medium: Medium) -> Json:
    """Its page prints the remarks. The verdict is drawn into it where it is a warning, so that a
    saved picture keeps it; and with ARD, which is worth no more than the R² of its model."""
    subject = view.title
    if isinstance(record, SurfaceRecord):
        subject = " and ".join(axis.name for axis in record.surface.axes)
    needs_verdict = view.shows_a_model and (view.needs_ard or not record.caption.trusted)
    medium = replace(medium, caption="verdict" if needs_verdict else None)
    return draw(f"{subject}: {record.target_name}", [record], medium)


def to_json(value: Any) -> str:
    """Safe inside a script element."""
    text = json.dumps(value, allow_nan=False, separators=(",", ":"), default=np.ndarray.tolist)
    return text.replace("<", "\\u003c")

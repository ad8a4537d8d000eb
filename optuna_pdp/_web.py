"""Figures and JSON for a browser, as the dashboard's page and the report both need them."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import numpy as np

from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import Json, Medium
from optuna_pdp._views.records import Record, SurfaceRecord
from optuna_pdp._views.registry import View

PLOTLY_CONFIG = {
    "showSendToCloud": False,  # plotly.js 4 would offer to upload the figure to a cloud service.
    "displaylogo": False,
    "responsive": True,
    "scrollZoom": False,  # The wheel belongs to the page.
}


def figure_for_page(view: View, record: Record, medium: Medium) -> Json:
    """Draw a record without its remarks, for a web page that prints those below the figure.

    The model's verdict is still drawn into the figure in two cases: where it is a warning, so that
    a saved picture keeps it; and with ARD, which is worth no more than the R² of its model.
    """
    if isinstance(record, SurfaceRecord):
        subject = " and ".join(axis.name for axis in record.surface.axes)
    else:
        subject = view.title
    needs_verdict = view.shows_a_model and (view.needs_ard or not record.caption.is_trusted)
    medium = replace(medium, caption="verdict" if needs_verdict else None)
    return draw(f"{subject}: {record.target_name}", [record], medium)


def to_json(value: Any) -> str:
    """Return compact JSON that is safe inside a script element. Arrays become lists."""
    text = json.dumps(value, allow_nan=False, separators=(",", ":"), default=np.ndarray.tolist)
    return text.replace("<", "\\u003c")

"""What every page that we write needs in order to draw figures offline."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

# plotly.js 4 would otherwise offer to upload the figure to a cloud service.
PLOTLY_CONFIG = {"showSendToCloud": False, "displaylogo": False, "responsive": True}
PLOTLY_CONFIG["scrollZoom"] = False  # The wheel belongs to the page.


def to_json(value: Any) -> str:
    """Safe inside a script element."""
    text = json.dumps(value, allow_nan=False, separators=(",", ":"), default=np.ndarray.tolist)
    return text.replace("<", "\\u003c")

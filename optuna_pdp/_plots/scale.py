"""The target's axis and colours."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._plots.style import Json, Medium, colour_scale
from optuna_pdp._plots.text import Escape, escape, markup, wrap
from optuna_pdp._plots.ticks import round_ticks, tick_label
from optuna_pdp._plots.zoomable import zoomable_ticks
from optuna_pdp._views.elements import TargetAxis

TICK_FORMAT = ".7~g"


def target_layout(
    scale: TargetAxis, medium: Medium, length: float, floor: float = -0.06, escaped: Escape = escape
) -> Json:
    ends = [scale.height_at(floor), scale.height_at(1.06)]
    layout: Json = {"range": ends, "tickformat": TICK_FORMAT, "nticks": 7}
    layout["uirevision"] = f"target {'log' if scale.log else 'linear'}"
    if scale.log:
        layout["range"] = [end / math.log(10) for end in ends]
        layout |= log_layout(scale.at(floor), scale.at(1.06), max(3, min(7, int(length / 25))))
    return {**layout, "title": _title(scale, medium, length, escaped)}


def log_layout(low: float, high: float, most: int = 7) -> Json:
    """Without a format, Plotly would label 0.02 with a bare 2."""

    def fits(ticks: Sequence[float]) -> bool:
        return bool(np.all(np.diff(np.log(ticks)) * 1.6 * most >= np.log(high) - np.log(low)))

    return {"type": "log", "tickformat": TICK_FORMAT, **zoomable_ticks(low, high, True, fits)}


def colour_axis(
    scale: TargetAxis, palette: list[str], medium: Medium, values: Floats | None = None
) -> Json:
    """In heights, since Plotly has no logarithmic colour axis."""
    low, high = scale.colour_range(values)
    bar: Json = {"title": _title(scale, medium, 220, escape) | {"side": "right"}}
    if scale.log:
        ends = [scale.value_of(low), scale.value_of(high)]
        ticks = round_ticks(ends[0], ends[1], 7, log=True, inside=True)
        bar |= {"tickvals": np.log(ticks).tolist(), "ticktext": list(map(tick_label, ticks))}
    return {
        "colorscale": colour_scale(palette, scale.direction),
        "cmin": low,
        "cmax": high,
        "colorbar": {**bar, "tickformat": TICK_FORMAT},
    }


def _title(scale: TargetAxis, medium: Medium, length: float, escaped: Escape) -> Json:
    lines = wrap(scale.name, medium.letters(length), 2 if scale.geometric else 3)
    lines += ["(geometric mean)"] if scale.geometric else []
    return {"text": markup(lines, escaped)}

"""The target's axis and colours."""

from __future__ import annotations

import math

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._plots.axes import log_ticks
from optuna_pdp._plots.style import Json, Medium, colour_scale
from optuna_pdp._plots.text import Escape, escape, markup, wrap
from optuna_pdp._views.elements import TargetAxis


def target_layout(
    scale: TargetAxis, medium: Medium, length: float, floor: float = -0.06, escaped: Escape = escape
) -> Json:
    ends = [scale.height_at(floor), scale.height_at(1.06)]
    layout: Json = {"range": ends, "exponentformat": "e", "nticks": 7}
    if scale.log:
        layout |= {"type": "log", "range": [end / math.log(10) for end in ends]}
        if ticks := log_ticks(scale.at(floor), scale.at(1.06), 7):
            layout |= {"tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]}
    return {**layout, "title": _title(scale, medium, length, escaped)}


def colour_axis(
    scale: TargetAxis, palette: list[str], medium: Medium, values: Floats | None = None
) -> Json:
    """In heights, since Plotly has no logarithmic colour axis."""
    low, high = scale.colour_range(values)
    bar: Json = {"title": _title(scale, medium, 220, escape) | {"side": "right"}}
    if scale.log:
        ends = [scale.value_of(low), scale.value_of(high)]
        ticks = log_ticks(ends[0], ends[1], 7) or ends
        bar |= {"tickvals": np.log(ticks).tolist(), "ticktext": [f"{t:.4g}" for t in ticks]}
    return {
        "colorscale": colour_scale(palette, scale.direction),
        "cmin": low,
        "cmax": high,
        "colorbar": {**bar, "exponentformat": "e"},
    }


def _title(scale: TargetAxis, medium: Medium, length: float, escaped: Escape) -> Json:
    lines = wrap(scale.name, medium.letters(length), 2 if scale.geometric else 3)
    lines += ["(geometric mean)"] if scale.geometric else []
    return {"text": markup(lines, escaped), "font": {"size": medium.font_size}}

"""The target's axis and colours."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from optuna_pdp._plots.style import Json, Medium, colour_scale
from optuna_pdp._plots.text import Escape, escape, markup, wrap
from optuna_pdp._plots.ticks import round_ticks, tick_label, zoomable_ticks
from optuna_pdp._utils.arrays import Floats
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
    scale: TargetAxis,
    palette: list[str],
    medium: Medium,
    drawn: Sequence[Floats],
    ends: tuple[float, float],
) -> Json:
    """For the values `drawn`, between these heights, since Plotly has no logarithmic colours."""
    places, labels = colour_ticks(scale, drawn, ends)
    title = _title(scale, medium, 220, escape) | {"side": "right"}
    return {
        "colorscale": colour_scale(palette, scale.direction),
        "cmin": ends[0],
        "cmax": ends[1],
        "colorbar": {"title": title, "tickvals": places, "ticktext": labels},
    }


def colour_ticks(
    scale: TargetAxis, drawn: Sequence[Floats], ends: tuple[float, float]
) -> tuple[list[float], list[str]]:
    """Heights and labels. An end whose colour also stands for values beyond it says so."""
    heights, near = scale.heights(np.concatenate(drawn, axis=None)), 0.07 * (ends[1] - ends[0])
    values = round_ticks(
        scale.value_of(ends[0]), scale.value_of(ends[1]), 7, scale.log, inside=True
    )
    places = scale.heights(np.array(values)).tolist()
    ticks = {at: tick_label(value, scale.digits) for at, value in zip(places, values, strict=True)}
    for end, side, sign in zip(ends, (-1, 1), "≤≥", strict=True):
        if np.any(side * (heights - end) > near):
            ticks = {at: label for at, label in ticks.items() if abs(at - end) > near}
            rounded = float(f"{scale.value_of(end):.{scale.digits - 1}g}")
            ticks[end] = f"{sign} {tick_label(rounded, scale.digits)}"
    return sorted(ticks), [ticks[at] for at in sorted(ticks)]


def _title(scale: TargetAxis, medium: Medium, length: float, escaped: Escape) -> Json:
    lines = wrap(scale.name, medium.letters(length), 2 if scale.geometric else 3)
    lines += ["(geometric mean)"] if scale.geometric else []
    return {"text": markup(lines, escaped)}

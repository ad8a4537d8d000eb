"""Colours, and the room that a figure has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._utils.arrays import Floats

Json = dict[str, Any]

NARROWEST = 700  # Plotly's default width

# Mid tones, which show on light and on dark backgrounds.
CURVE = "#2f7fd1"
BAND = "rgba(47,127,209,0.22)"
TRIAL = "rgba(80,140,210,0.6)"
INFEASIBLE = "#909090"  # and hollow, so that no colour has to tell it from a feasible trial
BEST = "#f5a300"
SETTING = "#d6249f"
SECOND = "#e8833a"
WARNING = "#e5484d"
SERIES = [CURVE, SECOND, "#21a38c", "#b04fc4", "#8c6d31", WARNING]
GREY = "#808080"
INTERVAL = "#505050"
GRID = "rgba(128,128,128,0.25)"
# Its light end is no shade of Plotly's background, which shows where a surface is blank.
HEIGHTS = ["#f1f2b0", "#a5dcb7", "#4fbbc2", "#2580b8", "#20398f"]
BLUES = ["#fbfcfe", "#a9cfe5", "#5ba3d0", "#2171b5", "#0b3d80"]
RAINBOW = ["#f2c029", "#7ac74f", "#21a38c", "#3b6ea8", "#7b3fa0"]


@dataclass(frozen=True)
class Medium:
    """Where a figure is shown. By default it fills whatever holds it; a page knows its width."""

    width: int | None = None
    height: int | None = None  # a card that the figure must fit
    caption: str | None = "short"  # or "full"; or "verdict", where a page has the remarks
    n_cols: int | None = None
    scrolls: bool = False  # a figure whose cells would be too small may be wider than `width`
    font_size: int = 12

    @property
    def line_height(self) -> float:
        return 1.3 * self.font_size

    def letters(self, pixels: float) -> int:
        """How many fit in that width, in an axis's title."""
        return max(4, int(pixels / (0.62 * self.font_size)))


def colour_scale(colours: list[str], direction: str | None) -> list[list[Any]]:
    """The last colour marks the better values, as dark blue does in Optuna's contours."""
    ordered = colours[::-1] if direction == "minimize" else colours
    return [[index / (len(ordered) - 1), colour] for index, colour in enumerate(ordered)]


def listed(values: Floats) -> list[Any]:
    """Plain lists with None for a gap, which every version of plotly.js reads."""
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, None)).tolist()  # type: ignore[call-overload]


def bar_opacity(is_trusted: bool) -> float:
    """Pale enough that an interval shows on it."""
    return 0.75 if is_trusted else 0.35


def error_bars(values: Floats, lower: Floats, upper: Floats) -> Json:
    ends = {"array": listed(upper - values), "arrayminus": listed(values - lower)}
    return {**ends, "color": INTERVAL, "thickness": 1.5, "width": 3}

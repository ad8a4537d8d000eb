"""Users' text in matplotlib, and the axes of parameters and of the target.

As in matplotlib itself, `ax` is a whole panel. A `letter`, "x" or "y", names one of its axes.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from optuna_pdp._utils.text import numbered_if_equal
from optuna_pdp._views.appearance import width_of, wrap
from optuna_pdp._views.geometry import AXIS_TOP
from optuna_pdp._views.records import ChoiceAxis, ParameterAxis, TargetAxis
from optuna_pdp._views.ticks import round_ticks, tick_label, widest_tick_label

# With these properties, text from `literal` is neither TeX nor a formula.
AS_TYPED: dict[str, Any] = {"usetex": False, "parse_math": True}
POINTS_PER_INCH = 72

_LETTER = 0.6  # the width of a letter, in font sizes
_REACH = 1.2  # of a panel's side: a label may reach into the space around it
_SHORT_LABEL = 18  # letters of a tick's label, which even the narrowest figure keeps
_SHORT_TITLE = 32  # letters of an axis's title, which even the narrowest figure keeps on one line
_MOST_ROOM_FOR_LABELS = 0.35  # of the figure's width, so that the panel keeps the larger part
_MOST_TICKS = 6


def literal(text: str, letters: int = 10_000, most_lines: int | None = None) -> str:
    """Wrap and escape plain text, so that matplotlib shows it as typed if given `AS_TYPED`."""
    return "\n".join(wrap(text, letters, most_lines)).replace("$", r"\$")


def font_points(rc_key: str) -> float:
    """Return the font size of an entry in `rcParams` in points, even if it is like "small"."""
    size = matplotlib.rcParams[rc_key]  # type: ignore[index]
    return FontProperties(size=size).get_size_in_points()


def letters_in(inches: float, rc_key: str = "axes.labelsize") -> int:
    """Return how many letters of that font size fit in a length, but at least four."""
    return max(4, int(POINTS_PER_INCH * inches / (_LETTER * font_points(rc_key))))


def inches_along(ax: Any, letter: str) -> float:
    """Return the length that a label may have along one side of a panel."""
    pixels = ax.bbox.size["xy".index(letter)]
    return float(_REACH * pixels / ax.figure.dpi)


def set_parameter_axis(ax: Any, letter: str, axis: ParameterAxis) -> None:
    """Give one axis of a panel the scale, the ticks and the title of a parameter."""
    drawn_axis = getattr(ax, f"{letter}axis")
    is_flat = ax.name != "3d"
    inches = inches_along(ax, letter)
    if not is_flat:
        inches *= 0.5  # x and y share the panel's width.

    if isinstance(axis, ChoiceAxis):
        set_label_ticks(drawn_axis, axis.labels, inches, may_turn=letter == "x" and is_flat)
        ax.set(**{f"{letter}lim": (-0.5, len(axis.labels) - 0.5)})
    elif is_flat:
        _set_number_ticks(ax, letter, _RoundTicks(axis.log, axis.digits, axis.integer, axis.levels))
    else:
        ticks = round_ticks(*axis.extent, most=3, log=axis.log, whole=axis.integer)
        set_ticks_in_3d(drawn_axis, ticks, axis.log, axis.digits)

    letters = letters_in(inches)
    parts = [literal(axis.name, letters, most_lines=3)]
    if axis.presence and is_flat:
        parts.append(literal(axis.presence.condition, letters, most_lines=3))
    title = " ".join(parts)
    if width_of(title) > min(letters, _SHORT_TITLE):
        title = "\n".join(parts)
    drawn_axis.set_label_text(title, **AS_TYPED)


def set_label_ticks(
    drawn_axis: Any, labels: Sequence[str], inches: float, *, may_turn: bool
) -> None:
    """Put the labels at 0, 1, 2, ... on an axis of that length, skipping some if they crowd.

    With `may_turn`, labels that have no room side by side are turned upright.
    """
    letters_each = letters_in(inches, "xtick.labelsize") / len(labels)
    # Even a turned label needs the room of two letters.
    stride = int(2 / letters_each) + 1 if letters_each < 2 else 1

    figure = drawn_axis.figure
    most_inches = _MOST_ROOM_FOR_LABELS * figure.bbox.width / figure.dpi
    most_letters = max(_SHORT_LABEL, letters_in(most_inches, "xtick.labelsize"))
    # Shortening may make two labels equal.
    texts = numbered_if_equal([literal(label, most_letters, most_lines=1) for label in labels])

    properties = dict(AS_TYPED)
    if may_turn and max(map(width_of, labels)) + 0.5 > letters_each:
        properties["rotation"] = 90
    drawn_axis.set_ticks(range(0, len(labels), stride), texts[::stride], **properties)


def set_target_axis(ax: Any, target_axis: TargetAxis, floor: float) -> None:
    """Give a panel's y axis the target's ticks and range, starting at the fraction `floor`."""
    if target_axis.log:
        _set_number_ticks(ax, "y", _RoundTicks(log=True, digits=target_axis.digits))
    else:
        ax.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    ax.set_ylim(target_axis.value_at(floor), target_axis.value_at(AXIS_TOP))


def target_title(target_axis: TargetAxis, inches: float) -> str:
    """Return the title for the target's axis or colour bar, wrapped to that length and escaped."""
    title = f"{target_axis.name} (geometric mean)" if target_axis.geometric else target_axis.name
    return literal(title, letters_in(inches), most_lines=3)


def add_colour_bar(colours: Any, axes: Sequence[Any]) -> Any:
    """Add a colour bar beside one panel, or beside a matrix whose panels are given row by row.

    Outside a constrained layout, the bar must be one that `tight_layout` can place.
    """
    figure = axes[0].figure
    look = {"aspect": 30, "pad": 0.02}
    if isinstance(figure.figure.get_layout_engine(), ConstrainedLayoutEngine):
        return figure.colorbar(colours, ax=list(axes), **look)
    if len(axes) == 1:
        return figure.colorbar(colours, ax=axes[0], **look)
    # The bar hangs from the empty top right panel, and so follows wherever that is moved.
    side = math.isqrt(len(axes))
    length = 0.8 * (side - 1)  # in panels
    bar_ax = axes[0].inset_axes([0.1, 1 - length, 0.08, length], transform=axes[side - 1].transAxes)
    bar_ax.set_in_layout(False)
    return figure.colorbar(colours, cax=bar_ax)


def set_ticks_in_3d(drawn_axis: Any, ticks: Sequence[float], log: bool, digits: int) -> None:
    """Put fixed ticks on a 3D axis. It has no log scale, so there the logarithms are drawn."""
    places = np.log(ticks) if log else ticks
    drawn_axis.set_ticks(places, [tick_label(tick, digits) for tick in ticks])


def _set_number_ticks(ax: Any, letter: str, locator: _RoundTicks) -> None:
    """Make a flat axis place and label its ticks with `locator`, on the scale that it is for."""
    drawn_axis = getattr(ax, f"{letter}axis")
    if locator.log:
        ax.set(**{f"{letter}scale": "log"})
        drawn_axis.set_minor_locator(NullLocator())
    drawn_axis.set(major_locator=locator, major_formatter=_TickLabels(locator.digits))


@dataclass(eq=False)
class _TickLabels(Formatter):
    """Labels ticks with `tick_label`."""

    digits: int

    def __call__(self, x: float, pos: int | None = None) -> str:
        return tick_label(x, self.digits)


@dataclass(eq=False)
class _RoundTicks(Locator):
    """Places as many round ticks as can be read, at the size and range with which it is drawn."""

    log: bool
    digits: int
    whole: bool = False
    levels: Sequence[float] = ()  # every legal value, if they are few; the first choice

    def __call__(self) -> Sequence[float]:
        for ticks in self._candidates():
            if self._fit(ticks):
                return ticks
        return ticks[:: len(ticks) - 1]  # Only the outermost two.

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        """Widen a range that is a single point. On a log axis it must stay positive."""
        if self.log and v0 == v1:
            return v0 / 2, v1 * 2
        return super().nonsingular(v0, v1)

    def _candidates(self) -> Iterator[Sequence[float]]:
        """Yield sets of ticks for the range in view, the most wanted first."""
        if self.levels:
            yield self.levels
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        for most in range(_MOST_TICKS, 1, -1):
            yield round_ticks(low, high, most, self.log, self.whole, inside=True)

    def _fit(self, ticks: Sequence[float]) -> bool:
        """Return whether the labels of these ticks would stay clear of each other."""
        axis: Any = self.axis
        font_size = axis.get_major_ticks(1)[0].label1.get_fontsize()
        font_pixels = font_size * axis.figure.dpi / POINTS_PER_INCH
        # A label needs its width along x, and the height of a line along y.
        is_x = axis.axis_name == "x"
        font_sizes = 0.62 * widest_tick_label(ticks, self.digits) + 0.6 if is_x else 1.6

        points = axis.axes.transData.transform(np.transpose([ticks, ticks]))
        pixels = points[:, 0 if is_x else 1]
        return bool(np.all(np.abs(np.diff(pixels)) >= font_pixels * font_sizes))

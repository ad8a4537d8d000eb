"""Users' text, and the axes of parameters and of the target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from optuna_pdp._plotly.axes import round_ticks, tick_label, width_of, wrap
from optuna_pdp._utils.text import numbered_if_equal
from optuna_pdp._views.records import ChoiceAxis, ParameterAxis, TargetAxis

# With these, and `\$` for `$`, text is neither TeX nor a formula.
AS_TYPED: dict[str, Any] = {"usetex": False, "parse_math": True}
_SHORT_LABEL, _SHORT_TITLE = 18, 32  # letters, which even the narrowest figure keeps


def literal(text: str, letters: int = 10_000, most_lines: int | None = None) -> str:
    return "\n".join(wrap(text, letters, most_lines)).replace("$", r"\$")


def points_of(setting: str) -> float:
    return FontProperties(size=matplotlib.rcParams[setting]).get_size_in_points()  # type: ignore[index]


def letters_in(inches: float, setting: str = "axes.labelsize") -> int:
    return max(4, int(72 * inches / (0.6 * points_of(setting))))


def inches_of(ax: Any, letter: str) -> float:
    """A side's length, with its share of the space around, into which a label may reach."""
    return float(1.2 * ax.bbox.size["xy".index(letter)] / ax.figure.dpi)


def label_ticks(axis: Any, labels: Sequence[str], inches: float, is_level: bool) -> None:
    """Along x, labels that have no room are turned."""
    room = letters_in(inches, "xtick.labelsize") / len(labels)
    is_turned = is_level and max(map(width_of, labels)) + 0.5 > room
    every = int(2 / room) + 1 if room < 2 else 1
    widest = 0.35 * axis.figure.bbox.width / axis.figure.dpi
    most = max(_SHORT_LABEL, letters_in(widest, "xtick.labelsize"))
    texts = numbered_if_equal([literal(label, most, 1) for label in labels])
    turning = {"rotation": 90} if is_turned else {}
    axis.set_ticks(range(0, len(labels), every), texts[::every], **turning, **AS_TYPED)


def set_parameter_axis(ax: Any, letter: str, axis: ParameterAxis) -> None:
    own, is_flat = getattr(ax, f"{letter}axis"), ax.name != "3d"
    inches = inches_of(ax, letter) * (1 if is_flat else 0.5)
    if isinstance(axis, ChoiceAxis):
        label_ticks(own, axis.labels, inches, letter == "x" and is_flat)
        ax.set(**{f"{letter}lim": (-0.5, len(axis.labels) - 0.5)})
    elif is_flat:
        _set_numbers(ax, letter, _RoundTicks(axis.log, axis.digits, axis.integer, axis.levels))
    else:
        set_ticks_in_3d(
            own, round_ticks(*axis.extent, 3, axis.log, axis.integer), axis.log, axis.digits
        )
    lines = [literal(axis.name, letters_in(inches), 3)]
    if axis.presence and is_flat:
        lines.append(literal(axis.presence.condition, letters_in(inches), 3))
    joint = " " if width_of(" ".join(lines)) <= min(letters_in(inches), _SHORT_TITLE) else "\n"
    own.set_label_text(joint.join(lines), **AS_TYPED)


def set_target_axis(ax: Any, scale: TargetAxis, floor: float) -> None:
    if scale.log:
        _set_numbers(ax, "y", _RoundTicks(True, scale.digits))
    else:
        ax.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    ax.set_ylim(scale.at(floor), scale.at(1.06))


def target_label(scale: TargetAxis, inches: float) -> str:
    return literal(scale.name + " (geometric mean)" * scale.geometric, letters_in(inches), 3)


def set_ticks_in_3d(axis: Any, ticks: Sequence[float], log: bool, digits: int) -> None:
    """3D axes have no log scale, so there the logarithms are drawn."""
    axis.set_ticks(np.log(ticks) if log else ticks, [tick_label(tick, digits) for tick in ticks])


def _set_numbers(ax: Any, letter: str, ticks: _RoundTicks) -> None:
    own = getattr(ax, f"{letter}axis")
    if ticks.log:
        ax.set(**{f"{letter}scale": "log"})
        own.set_minor_locator(NullLocator())
    own.set(major_locator=ticks, major_formatter=_Numbers(ticks.digits))


@dataclass(eq=False)
class _Numbers(Formatter):
    digits: int

    def __call__(self, x: float, pos: int | None = None) -> str:
        return tick_label(x, self.digits)


@dataclass(eq=False)
class _RoundTicks(Locator):
    """As many as can be read, for the size and the limits that the axis has when it is drawn."""

    log: bool
    digits: int
    whole: bool = False
    levels: Sequence[float] = ()

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        rounded = (round_ticks(low, high, n, self.log, self.whole, True) for n in range(6, 1, -1))
        em = axis.get_major_ticks(1)[0].label1.get_fontsize() * axis.figure.dpi / 72
        side = "xy".index(axis.axis_name)
        for ticks in filter(None, (self.levels, *rounded)):
            widest = max(len(tick_label(tick, self.digits)) for tick in ticks)
            pixels = axis.axes.transData.transform(np.transpose([ticks, ticks]))[:, side]
            if np.all(np.abs(np.diff(pixels)) >= em * (1.6 if side else 0.62 * widest + 0.6)):
                return ticks
        return ticks[:: len(ticks) - 1]  # Only the outermost two.

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return (v0 / 2, v1 * 2) if self.log and v0 == v1 else super().nonsingular(v0, v1)

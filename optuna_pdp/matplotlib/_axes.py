"""Users' text, and the axes of parameters and of the target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator, NullLocator

from optuna_pdp._plots.text import width_of, wrap
from optuna_pdp._plots.ticks import round_ticks, tick_label
from optuna_pdp._views.elements import ChoiceAxis, ParameterAxis, TargetAxis
from optuna_pdp._words import numbered_if_equal

# With these, and `\$` for `$`, text is neither TeX nor a formula.
AS_TYPED: dict[str, Any] = {"usetex": False, "parse_math": True}
_SHORT_LABEL = 18  # letters, which even the narrowest figure keeps


def literal(text: str, letters: int = 10_000, most_lines: int | None = None) -> str:
    return "\n".join(wrap(text, letters, most_lines)).replace("$", r"\$")


def points_of(setting: str) -> float:
    return FontProperties(size=matplotlib.rcParams[setting]).get_size_in_points()  # type: ignore[index]


def letters_in(inches: float, setting: str = "axes.labelsize") -> int:
    return max(4, int(72 * inches / (0.6 * points_of(setting))))


def label_ticks(axis: Any, labels: Sequence[str], inches: float, is_level: bool) -> None:
    """Along x, labels that have no room are turned."""
    room = letters_in(inches, "xtick.labelsize") / len(labels)
    is_turned = is_level and max(map(width_of, labels)) + 0.5 > room
    every = int(2 / room) + 1 if room < 2 else 1
    most = max(_SHORT_LABEL, letters_in(0.35 * axis.figure.get_figwidth(), "xtick.labelsize"))
    texts = numbered_if_equal([literal(label, most, 1) for label in labels])
    turning = {"rotation": 90} if is_turned else {}
    axis.set_ticks(range(0, len(labels), every), texts[::every], **turning, **AS_TYPED)


def set_parameter_axis(ax: Any, letter: str, axis: ParameterAxis, inches: float) -> None:
    own, is_level = getattr(ax, f"{letter}axis"), letter == "x" and ax.name != "3d"
    if isinstance(axis, ChoiceAxis):
        label_ticks(own, axis.labels, inches, is_level)
        ax.set(**{f"{letter}lim": (-0.5, len(axis.labels) - 0.5)})
    else:
        letters = letters_in(inches, "xtick.labelsize")
        widest = max(
            len(tick_label(t, axis.digits)) for t in round_ticks(*axis.extent, 4, axis.log)
        )
        most = max(2, min(3 if ax.name == "3d" else 6, letters // (widest + 2 if is_level else 4)))
        ticks = list(axis.levels) if 0 < len(axis.levels) <= most else []
        ticks = ticks or round_ticks(*axis.extent, most, axis.log, axis.integer)
        set_numbers(ax, letter, ticks, axis.log, axis.digits)
    lines = [literal(axis.name, letters_in(inches), 3)]
    condition = axis.presence.condition if axis.presence else ""
    lines += [literal(condition, letters_in(inches), 2)] if condition and ax.name != "3d" else []
    own.set_label_text("\n".join(lines), **AS_TYPED)


def set_numbers(ax: Any, letter: str, ticks: Sequence[float], log: bool, digits: int = 4) -> None:
    """3D axes have no log scale, so there the logarithms are drawn."""
    own, is_flat = getattr(ax, f"{letter}axis"), ax.name != "3d"
    if log and is_flat:
        ax.set(**{f"{letter}scale": "log"})
        own.set_minor_locator(NullLocator())
    places = np.log(ticks) if log and not is_flat else ticks
    own.set_ticks(places, [tick_label(tick, digits) for tick in ticks])


def set_target_axis(ax: Any, scale: TargetAxis, floor: float) -> None:
    low, high = scale.at(floor), scale.at(1.06)
    if scale.log:
        set_numbers(ax, "y", round_ticks(low, high, 5, log=True), log=True)
    else:
        ax.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    ax.set_ylim(low, high)


def target_label(scale: TargetAxis, inches: float) -> str:
    return literal(scale.name + " (geometric mean)" * scale.geometric, letters_in(inches), 3)

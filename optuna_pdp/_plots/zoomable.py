"""Ticks that outlast a zoom. Plotly keeps listed ones wherever the axis goes, so it must place
its own. It is told how many to aim for, and that number is found by following its rule."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from optuna_pdp._plots.style import Json
from optuna_pdp._plots.ticks import tick_label

_AIMS = range(2, 9)
# With a higher aim, a log axis zoomed to about one decade labels every digit.
_BEST_AIM = 3
_SHORT_FORMS = {
    f"{digit * 10.0**power:.{-power}f}": tick_label(digit * 10.0**power)
    for power in (-4, -5, -6)
    for digit in range(1, 10)
}


def zoomable_ticks(
    low: float, high: float, log: bool, fits: Callable[[Sequence[float]], bool]
) -> Json:
    """For an axis that shows this range: as many ticks as fit, and two if at all possible."""

    def merit(aim: int) -> tuple[bool, bool, int, int]:
        ticks = _log_ticks(low, high, aim) if log else _multiples(low, high, aim)
        do_fit = fits(ticks)
        return len(ticks) > 1, do_fit, len(ticks) if do_fit else -len(ticks), -abs(aim - _BEST_AIM)

    aim = max(_AIMS, key=merit) if low < high else _BEST_AIM
    return {"nticks": aim} | ({"labelalias": _SHORT_FORMS} if log and low < 1e-3 else {})


def _log_ticks(low: float, high: float, aim: int) -> list[float]:
    start, end = math.log10(low), math.log10(high)
    stride, digits = (end - start) / aim, list(range(1, 10))
    if stride > 0.7:
        digits = [1]
    elif end - start < 1:
        return _multiples(low, high, 1.5 * aim)
    elif stride > 0.3:
        digits = [1, 2, 5]
    powers = (p for p in range(math.floor(start), math.ceil(end) + 1) if p % math.ceil(stride) == 0)
    ticks = (float(f"{digit}e{power}") for power in powers for digit in digits)
    return [tick for tick in ticks if low <= tick <= high]


def _multiples(low: float, high: float, aim: float) -> list[float]:
    rough = (high - low) / aim
    unit = 10.0 ** math.floor(math.log10(rough))
    step = unit * next((factor for factor in (2, 5) if factor * unit > rough), 10)
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [float(f"{count * step:.14g}") for count in counts]

"""Round values along an axis or a colour bar, and their labels."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from optuna_pdp._plots.style import Json

_AIMS = range(2, 9)
# With a higher aim, a log axis zoomed to about one decade labels every digit.
_BEST_AIM = 3
_SHORT_FORMS = {
    f"{digit * 10.0**power:.{-power}f}": f"{digit}e{power}"
    for power in (-4, -5, -6)
    for digit in range(1, 10)
}


def round_ticks(
    low: float, high: float, most: int, log: bool, whole: bool = False, inside: bool = False
) -> list[float]:
    """From two to about `most` of them. Unless `inside`, they may lie just beyond the ends."""
    if not low < high:
        return [low]
    reach, margin = (1.0, 0.0) if inside else (1.1, 0.02 * (high - low))
    if log:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for digits in ((1, 2, 5), (1, 3), (1,)):
            ticks = [float(f"{digit}e{power}") for power in powers for digit in digits]
            ticks = [tick for tick in ticks if low / reach <= tick <= high * reach]
            if len(ticks) <= most:
                break
        if len(ticks) > 1:
            return ticks[:: min(math.ceil(len(ticks) / most), len(ticks) - 1)]
    power, found = math.floor(math.log10(high - low)), [low, high]
    for step in (digit * 10.0**p for p in range(power, power - 3, -1) for digit in (5, 2, 1)):
        counts = np.arange(math.ceil((low - margin) / step), math.floor((high + margin) / step) + 1)
        if (len(counts) > most and found != [low, high]) or (whole and step < 1):
            break
        ticks = [float(f"{count * step:.14g}") for count in counts if count > 0 or not log]
        found = ticks if len(ticks) > 1 else found
    return found


def tick_label(value: float, digits: int = 4) -> str:
    if 0 < abs(value) < 1e-3:
        return re.sub(r"\.?0*e-0?", "e-", f"{value:.{digits - 1}e}")
    return re.sub(r"e\+0?", "e", f"{value:.{max(digits, 6)}g}")


def zoomable_ticks(
    low: float, high: float, log: bool, fits: Callable[[Sequence[float]], bool]
) -> Json:
    """For an axis that shows this range: as many ticks as fit, and two if at all possible.

    Plotly keeps listed ticks wherever a zoom goes, so it must place its own. It is told how many to
    aim for, and that number is found by following its rule."""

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

"""Round values along an axis or a colour bar that is never zoomed, and their labels."""

from __future__ import annotations

import math
import re

import numpy as np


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

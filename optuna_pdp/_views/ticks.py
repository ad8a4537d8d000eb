"""Round values along an axis or a colour bar, and their labels, for every way of drawing them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.records import Cap, TargetAxis

# How far a tick may lie beyond an end, so that a range that just misses a round value still has it:
_LOG_REACH = 1.1  # as a factor
_LINEAR_REACH = 0.02  # as a fraction of the range
_DIGITS_IN_A_DECADE = ((1, 2, 5), (1, 3), (1,))  # the ticks of a log axis, from dense to sparse
_MOST_COLOUR_TICKS = 7
_MOST_DETAILED_TICKS = 4  # in the short part of a colour bar that has most of the colours
_LEAST_GAP = 0.06  # of a colour bar's length; keeps an added label clear of the others


def round_ticks(
    low: float, high: float, most: int, log: bool, whole: bool = False, inside: bool = False
) -> list[float]:
    """Return from two to about `most` round values for a range, or one if it is a single point.

    Args:
        low: The lower end, as a value even on a log axis.
        high: The upper end.
        most: How many ticks there is room for.
        log: Prefer ticks such as 1, 2, 5, 10 to evenly spaced ones.
        whole: Space the ticks by whole numbers.
        inside: Allow no tick beyond the ends. Otherwise one may lie just beyond.
    """
    if not low < high:
        return [low]
    if log:
        ticks = _log_ticks(low, high, most, reach=1.0 if inside else _LOG_REACH)
        if len(ticks) > 1:
            return ticks
    margin = 0.0 if inside else _LINEAR_REACH * (high - low)
    return _even_ticks(low, high, most, margin, whole=whole, positive=log)


def _log_ticks(low: float, high: float, most: int, reach: float) -> list[float]:
    """Return the densest ticks by decades that there is room for. A narrow range may have none."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for digits in _DIGITS_IN_A_DECADE:
        ticks = decade_ticks(digits, powers, low / reach, high * reach)
        if len(ticks) <= most:
            return ticks
    if len(ticks) < 2:
        return ticks
    # Even the powers of ten are too many. Thin them, but keep two.
    stride = min(math.ceil(len(ticks) / most), len(ticks) - 1)
    return ticks[::stride]


def _even_ticks(
    low: float, high: float, most: int, margin: float, *, whole: bool, positive: bool
) -> list[float]:
    """Return the multiples of the finest round step that there is room for, or else the ends."""
    top_power = math.floor(math.log10(high - low))
    powers = range(top_power, top_power - 3, -1)
    steps = [digit * 10.0**power for power in powers for digit in (5, 2, 1)]

    ends = [low, high]
    best = ends
    for step in steps:
        if whole and step < 1:
            break
        ticks = multiples(step, low - margin, high + margin)
        # Too many round ticks are still better than none.
        if len(ticks) > most and best != ends:
            break
        if positive:
            ticks = [tick for tick in ticks if tick > 0]
        if len(ticks) > 1:
            best = ticks
    return best


def decade_ticks(
    digits: Sequence[int], powers: Iterable[int], low: float, high: float
) -> list[float]:
    """Return each digit times each power of ten, as far as they lie from `low` to `high`."""
    ticks = (float(f"{digit}e{power}") for power in powers for digit in digits)
    return [tick for tick in ticks if low <= tick <= high]


def multiples(step: float, low: float, high: float) -> list[float]:
    """Return the multiples of `step` from `low` to `high`, freed of rounding error."""
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [float(f"{count * step:.14g}") for count in counts]


def tick_label(value: float, digits: int = 4) -> str:
    """Return a tick's value as a short text, such as "5000", "3e-4" or "1e7"."""
    if 0 < abs(value) < 1e-3:
        return re.sub(r"\.?0*e-0?", "e-", f"{value:.{digits - 1}e}")
    # With six digits, no value below a million gets an exponent.
    return re.sub(r"e\+0?", "e", f"{value:.{max(digits, 6)}g}")


def widest_tick_label(ticks: Iterable[float], digits: int) -> int:
    """Return how many letters the longest label of these ticks has, or 0 if there are none."""
    return max((len(tick_label(tick, digits)) for tick in ticks), default=0)


def colour_ticks(
    target_axis: TargetAxis,
    drawn: Sequence[Floats],
    ends: tuple[float, float],
    caps: Sequence[Cap] = (),
) -> tuple[list[float], list[str]]:
    """Return the places and the labels of the ticks on a colour bar for the values `drawn`.

    The places, like the bar's `ends`, are transformed values: logarithms if the scale is
    logarithmic. An end whose colour also stands for values well beyond it is marked ≤ or ≥. So is
    one on the side of a cap that is among the `caps`, which the values reach.
    """
    low, high = ends
    values = round_ticks(
        target_axis.inverse_transform(low),
        target_axis.inverse_transform(high),
        _MOST_COLOUR_TICKS,
        target_axis.log,
        inside=True,
    )
    places = target_axis.transform(np.array(values)).tolist()
    labels = {
        place: tick_label(value, target_axis.digits)
        for place, value in zip(places, values, strict=True)
    }

    near = _LEAST_GAP * (high - low)
    if target_axis.detailed_range:  # Most colours lie there, so it gets what ticks have room.
        start, end = map(target_axis.inverse_transform, target_axis.detailed_range)
        for value in round_ticks(start, end, _MOST_DETAILED_TICKS, target_axis.log, inside=True):
            place = float(target_axis.transform(np.array(value)))
            if all(abs(place - taken) > near for taken in labels):
                labels[place] = tick_label(value, target_axis.digits)

    transformed = target_axis.transform(np.concatenate(drawn, axis=None))
    for end, side, sign in ((low, -1, "≤"), (high, 1, "≥")):
        is_clipped = np.any(side * (transformed - end) > near)
        if is_clipped or any(cap.side == side for cap in caps):
            labels = {place: label for place, label in labels.items() if abs(place - end) > near}
            rounded = float(f"{target_axis.inverse_transform(end):.{target_axis.digits - 1}g}")
            labels[end] = f"{sign} {tick_label(rounded, target_axis.digits)}"

    in_order = sorted(labels)
    return in_order, [labels[place] for place in in_order]

"""Tells whether the numbers in a column of Optuna's export were a list of choices or a range.

The export does not say, and an objective with the choices 16, 32 and 64 refuses 45.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from optuna_pdp._tables.cells import MOST_CHOICES
from optuna_pdp._utils.arrays import Floats, Ints

_ROUNDING = 1e-11  # relative; a spreadsheet keeps 15 digits of a computed number
_ROUND_DIGITS = 6  # A number with more significant digits was drawn or computed, and not typed.
_LEAST_USES = 1.5  # of a value on average; with fewer, the values are a sample of many more
_EVENNESS = 2.0  # of a sampler's visits to a range; with more, TPE's ranges are taken for lists
_LOG_ODDS_OF_A_RANGE = 1.0  # nats for a range without a step, which is commoner than a list


def were_choices(values: Sequence[float]) -> bool:
    """Tell whether a sampler took these numbers from a list, and not from a range.

    A list's values recur, and leave holes between them that the sampler of a range would fill.
    """
    levels, counts = np.unique(np.array(values, dtype=float), return_counts=True)
    if not 2 <= len(levels) <= MOST_CHOICES:
        return False
    if _are_powers(levels):
        return True
    if counts.mean() < _LEAST_USES:
        return False
    if float in map(type, values):
        return _are_round_or_even(levels)
    step = common_step(values)
    if len(levels) == 2:
        return step > 1  # Two values show no step.
    odds_of_a_range = _LOG_ODDS_OF_A_RANGE if step == 1 else 0.0
    return _evidence_of_a_list(levels, counts, step) > odds_of_a_range


def common_step(integers: Sequence[Any]) -> int:
    """Return the largest step on which all these integers lie, or 1 if they are equal."""
    levels = set(integers)
    low = min(levels)
    return math.gcd(*(level - low for level in levels)) or 1


def _are_powers(levels: Floats) -> bool:
    """Tell whether three levels or more rise by one ratio, or are all powers of two."""
    if len(levels) < 3 or levels[0] <= 0:
        return False
    exponents = np.log2(levels)
    gaps = np.diff(exponents)
    has_one_ratio = np.ptp(gaps) < _ROUNDING * gaps.min()
    return bool(has_one_ratio or (exponents % 1 == 0).all())


def _are_round_or_even(levels: Floats) -> bool:
    """Tell whether floats were typed or evenly spaced. Others were drawn, and then run again."""
    rounded = [float(f"{level:.{_ROUND_DIGITS}g}") for level in levels]
    if np.allclose(levels, rounded, rtol=_ROUNDING, atol=0):
        return True
    gaps = np.diff(levels)
    return len(gaps) > 1 and bool(np.ptp(gaps) < _ROUNDING * gaps.min())


def _evidence_of_a_list(levels: Floats, counts: Ints, step: int) -> float:
    """Return the log likelihood ratio of a list of these integers, over a range with this step.

    A sampler returns to what it has tried, as the draws from Pólya's urn do. The ratio is one over
    the chance that it then never left the levels, less the price of having picked them.
    """
    n_steps = round(np.ptp(levels) / step) + 1
    covered = len(levels) / n_steps
    if step == 1 and levels[0] > 0:  # Only then may the range be logarithmic.
        widths = np.log1p(1 / (levels - 0.5))
        covered = max(covered, widths.sum() / math.log((levels[-1] + 0.5) / (levels[0] - 0.5)))
    # Uses of a favourite say nothing of the holes, so the rarer levels set the count.
    n_uses = len(counts) ** 2 / np.sum(1 / counts)
    earlier_uses = np.arange(round(n_uses))
    weight = _EVENNESS * n_steps
    log_chance = np.log((weight * covered + earlier_uses) / (weight + earlier_uses)).sum()
    price = math.log(math.comb(n_steps - 2, len(levels) - 2) or 1)
    return float(-log_chance - price)

"""Tells which columns of numbers are lists of choices, between which no value may be proposed.

There are two kinds. A column may mix counts and fractions, as scikit-learn's `min_samples_split`
does. And Optuna's export does not say whether 16, 32 and 64 were choices or came from a range.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from optuna_pdp._tables.cells import MOST_CHOICES, has_int_and_float_one
from optuna_pdp._utils.arrays import Floats, Ints

# scikit-learn's parameters that take a count or a fraction, and its common ones that take any
# number. A grid such as C = [0.1, 1, 10] has integers only because they are shorter to type.
_COUNT_OR_FRACTION = re.compile(
    r"(.*[_./])?(min_samples_(split|leaf)|max_(features|samples)|(min|max)_df|n_components"
    r"|n_features_to_select)"
)
_ANY_NUMBER = re.compile(
    r"(?i)(.*[_./])?(c|alpha|gamma|lambda|eta|epsilon|lr|learning_rate|decay|tol|l1|l2)"
)

_ROUNDING = 1e-11  # relative; a spreadsheet keeps 15 digits of a computed number
_ROUND_DIGITS = 6  # A number with more significant digits was drawn or computed, and not typed.
_LEAST_USES = 1.5  # of a value on average; with fewer, the values are a sample of many more
_EVENNESS = 2.0  # of a sampler's visits to a range; with more, TPE's ranges are taken for lists
_LOG_ODDS_OF_A_RANGE = 1.0  # nats for a range without a step, which is commoner than a list


def as_counts_and_fractions(name: str, values: list[Any]) -> list[Any]:
    """Give the counts their type back, in a parameter that is known to take them.

    pandas makes a float of each number beside a fraction. A 1.0 may mean "all", and stays.
    """
    if not _COUNT_OR_FRACTION.fullmatch(name):
        return values
    return [
        int(value) if type(value) is float and value > 1 and value.is_integer() else value
        for value in values
    ]


def mixes_counts_and_fractions(name: str, values: list[Any]) -> bool:
    """Tell whether a parameter has integers that count, beside floats from 0 to 1."""
    if not {int, float} <= set(map(type, values)):
        return False
    if _COUNT_OR_FRACTION.fullmatch(name) or has_int_and_float_one(values):
        return True
    integers = {value for value in values if type(value) is int}
    are_ends_of_fractions = 0 in integers and integers <= {0, 1}
    if are_ends_of_fractions or min(integers) < 0 or _ANY_NUMBER.fullmatch(name):
        return False
    return all(0 <= value <= 1 for value in values if type(value) is float)


def has_a_written_count(name: str, values: list[Any]) -> bool:
    """Tell whether a program's text has counts among fractions.

    A spreadsheet and JavaScript write 1.0 as 1, so that is a count only beside a 1.0.
    """
    if not mixes_counts_and_fractions(name, values):
        return False
    has_count = any(type(value) is int and value > 1 for value in values)
    return has_count or has_int_and_float_one(values)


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

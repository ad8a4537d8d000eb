"""Shares with a constant sum, such as the parts of a recipe.

One share is the *remainder*. No model sees it: it follows the others, which get the bounds that
keep it within its tried range.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._data.conditions import Bound
from optuna_pdp._data.parameters import ABSENT, Numeric, Parameter, finite_numbers
from optuna_pdp._utils.arrays import Floats, sample_indices
from optuna_pdp._utils.messages import caution

_MOST_ROWS, _MOST_COLUMNS = 200, 60
_ROUNDING = 0.011  # of the total: three thirds may be typed as 33 each
_MOST_ROWS_AGREE = 0.9  # A few may hold a slip.

REMAINDER = caution(
    "{shares} and {remainder} sum to {total:g}. {remainder} is the remainder: a curve or an "
    "importance tells what trading it for another share does.",
    "{remainder} is the remainder to {total:g}.",
)


@dataclass(frozen=True)
class Mixture:
    shares: tuple[str, ...]  # without the remainder
    remainder: str
    total: float
    ends: tuple[float, float]  # of the remainder
    is_parameter: bool  # Else the remainder is an attribute, and no part of a setting.

    def rest(self, params: Mapping[str, Any]) -> int | float:
        shares = [params[name] for name in self.shares]
        rest = max(self.total - sum(shares), 0.0)
        is_whole = rest.is_integer() and all(isinstance(share, int) for share in shares)
        return int(rest) if is_whole else round(rest, 12)

    def admits(self, params: Mapping[str, Any]) -> bool:
        """Whether the setting has the total. It may leave the remainder out."""
        if not {self.remainder, *self.shares} <= params.keys():
            return True
        return (
            abs(sum(params[n] for n in (*self.shares, self.remainder)) - self.total)
            <= _ROUNDING * self.total
        )

    def bounds(self, parameters: Sequence[Parameter]) -> Iterator[Bound]:
        """Each share takes from what the earlier ones left, and leaves enough for the later."""
        own = {
            c: p
            for c, p in enumerate(parameters)
            if p.name in self.shares and isinstance(p, Numeric)
        }
        columns = sorted(own, key=lambda column: self.shares.index(own[column].name))
        for place, column in enumerate(columns[1:], start=1):
            later = [own[other] for other in columns[place + 1 :]]
            most = self.total - self.ends[0] - sum(share.low for share in later)
            least = self.total - self.ends[1] - sum(share.high for share in later)
            for is_upper, left in ((True, most), (False, least)):
                yield Bound(column, is_upper, tuple(columns[:place]), np.r_[left, -np.ones(place)])


def find_mixtures(
    params: Mapping[str, Floats], attributes: Mapping[str, Floats] | None = None
) -> list[Mixture]:
    """The remainder is the share that is no parameter. Else it is the last one, of those that vary
    enough to make up for the others."""

    def could_be_shares(columns: Mapping[str, Floats]) -> dict[str, Floats]:
        return {
            n: x for n, x in columns.items() if len(x) and x.min() >= 0 and 0 < np.ptp(x) < np.inf
        }

    free, found = could_be_shares(params), []
    for name, own in [*could_be_shares(attributes or {}).items(), *reversed(free.items())]:
        others = {other: values for other, values in free.items() if other != name}
        if not 0 < len(others) <= _MOST_COLUMNS or not (shares := _complement(own, others)):
            continue
        is_parameter = params.get(name) is own
        if is_parameter and 2 * np.ptp(own) < max(np.ptp(others[share]) for share in shares):
            continue
        if not is_parameter and len(shares) == 1:  # A row's number beside a falling sweep, say.
            continue
        taken = sum(others[share] for share in shares)
        total = float(f"{np.median(taken + own):.9g}")
        ends = max(total - float(np.max(taken)), 0.0), total - float(np.min(taken))
        found.append(Mixture(shares, name, total, ends, is_parameter))
        free = {other: values for other, values in others.items() if other not in shares}
    return found


def with_blank_shares(params: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """The columns of shares, with each blank as what the total leaves for it. That is mostly 0,
    since people leave out what a recipe lacks."""
    numbers = {
        name: finite_numbers([0 if value is ABSENT else value for value in values])
        for name, values in params.items()
        if not any(isinstance(value, str) for value in values)
    }
    filled = {}
    for mixture in find_mixtures(numbers):
        names = [*mixture.shares, mixture.remainder]
        left = mixture.total - np.sum([numbers[name] for name in names], axis=0)
        left[left < _ROUNDING * mixture.total] = 0
        n_blanks = np.sum([[value is ABSENT for value in params[name]] for name in names], axis=0)
        parts = np.round(left / np.maximum(n_blanks, 1), 9).tolist()
        for name in names:
            pairs = zip(params[name], parts, strict=True)
            filled[name] = [part if value is ABSENT else float(value) for value, part in pairs]
    return filled


def _complement(own: Floats, others: Mapping[str, Floats]) -> tuple[str, ...]:
    """The others with which it has a constant sum. A regression proposes them."""
    rows = sample_indices(len(own), _MOST_ROWS, seed=0)
    x, y = np.column_stack([values[rows] for values in others.values()]), own[rows]
    slopes = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean(), rcond=None)[0]
    is_share = np.round(slopes) == -1
    sums = y + x[:, is_share].sum(axis=1)
    error = np.quantile(np.abs(sums - np.median(sums)), _MOST_ROWS_AGREE)
    # Any columns have a constant sum in a few rows, and any that hardly vary nearly have one.
    is_tested = len(np.unique(x[:, is_share], axis=0)) > is_share.sum() + 1
    if not is_tested or error > min(_ROUNDING * np.median(sums), 0.1 * y.std()):
        return ()
    return tuple(name for name, is_one in zip(others, is_share, strict=True) if is_one)

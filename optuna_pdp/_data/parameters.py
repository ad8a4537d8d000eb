"""A numeric parameter: its scale, its legal values and its grid.

A *position* is where a value is drawn, here the number itself. A *code* is what a surrogate
sees, here the observed range scaled to [0, 1]. NaN stands for an absent parameter in both.

A categorical parameter: its choices, their labels and their order.

A choice's *position* is its place on the axis. Its *code* numbers the choices from that of the best
trial on, so that no surrogate can depend on the order in which they were declared or tried.

How far a declared range may be moved out, without passing what looks like a natural limit.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from optuna.distributions import IntDistribution

from optuna_pdp._data.targets import as_number
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.checks import MAX_CHOICES
from optuna_pdp._utils.messages import SELECT_FEWER, InputError
from optuna_pdp._utils.text import digits_across, digits_apart, number_label, numbered_if_equal

_QUADRATURE_NODES = 128


@dataclass(frozen=True, eq=False)
class Numeric:
    name: str
    low: float
    high: float
    declared: tuple[float, float]
    log: bool
    integer: bool
    step: float | None
    origin: float  # one legal value, from which `step` counts
    levels: Floats | None  # the values seen, on a grid or where the steps changed in the study
    distribution: Any  # the latest
    has_one_range: bool
    given_as_integers: frozenset[int] = frozenset()  # among floats, as the 2 of [0.5, 1.0, 2]

    @classmethod
    def of(cls, name: str, seen: Floats, distributions: Sequence[Any]) -> Numeric:
        """Merge the distributions that `name` had, latest last, with the values it took."""
        latest = distributions[-1]
        stepped = all(d.step is not None for d in distributions)
        one_lattice = stepped and all(
            d.step == latest.step and abs(math.remainder((d.low - latest.low) / d.step, 1)) < 1e-6
            for d in distributions
        )
        low, high = float(seen.min()), float(seen.max())
        return cls(
            name=name,
            low=low,
            high=high,
            declared=(min(d.low for d in distributions), max(d.high for d in distributions)),
            log=any(d.log for d in distributions) and low > 0,
            integer=all(isinstance(d, IntDistribution) for d in distributions),
            step=latest.step if one_lattice else None,
            origin=latest.low,
            levels=np.unique(seen) if stepped and not one_lattice else None,
            distribution=latest,
            has_one_range=len({(d.low, d.high) for d in distributions}) == 1,
        )

    def narrowed(self, seen: Floats) -> Numeric:
        """The same axis, with codes and grids that span only these positions."""
        if not len(seen):
            return replace(self, high=self.low)
        levels = None if self.levels is None else np.unique(seen)
        return replace(self, low=float(seen.min()), high=float(seen.max()), levels=levels)

    @property
    def varies(self) -> bool:
        # One stepped value can be stored as both 0.3 and 0.30000000000000004.
        return self.high - self.low > 1e-15 * max(abs(self.low), abs(self.high))

    @property
    def discrete(self) -> bool:
        return self.step is not None or self.levels is not None

    @property
    def keeps_to_levels(self) -> bool:
        """Whether the values seen are all that the objective is known to accept."""
        knows_steps = hasattr(self.distribution, "step") and self.step == self.distribution.step
        return self.levels is not None and not knows_steps

    def positions(self, values: Sequence[Any]) -> Floats:
        return finite_numbers(values)

    def codes(self, positions: Floats) -> Floats:
        """Values outside a logarithm's domain get NaN."""
        if not self.varies:
            return positions * 0.0
        start, end = self._warp(np.array([self.low, self.high]))
        return np.round((self._warp(positions) - start) / (end - start), 13)

    def position_of_code(self, codes: Floats) -> Floats:
        start, end = self._warp(np.array([self.low, self.high]))
        warped = start + codes * (end - start)
        return np.exp(warped) if self.log else warped

    def value(self, position: float) -> Any:
        whole = self.integer and float(position).is_integer()
        return int(position) if whole or position in self.given_as_integers else float(position)

    @cached_property
    def digits(self) -> int:
        """Enough to tell its values apart, and a bound such as 0.99999 from 1."""
        fewest = digits_across(self.low, self.high)
        return max(digits_apart([end, 1.0], fewest) for end in self.declared)

    def label(self, position: float) -> str:
        return number_label(self.value(position), self.digits)

    def grid(self, size: int) -> Floats:
        """At most `size` distinct legal positions, from the smallest seen to the largest."""
        if not self.varies:
            return np.array([self.low])
        if self.levels is not None and len(self.levels) <= size:
            return self.levels
        if self.step is not None and (self.high - self.low) / self.step < size:
            inner = np.arange(self.low, self.high, self.step)
        else:
            inner = self.position_of_code(np.linspace(0, 1, size))[1:-1]
        inner = self._snap(inner)
        margin = 1e-6 * (self.step or 0)
        inner = inner[(inner > self.low + margin) & (inner < self.high - margin)]
        return np.unique([self._tidy(end) for end in (self.low, self.high)] + list(inner))

    def from_uniform(self, uniform: Floats) -> Floats:
        """Codes of legal values, spread evenly over the scaled range."""
        if not self.varies:
            return uniform * 0.0
        if not self.discrete:
            return uniform
        if self.levels is not None:
            return self.codes(
                self.levels.take((uniform * len(self.levels)).astype(int), mode="clip")
            )
        # Half a step beyond each end gives the end values their full share.
        half = (self.step or 0) / 2
        start, end = self.codes(np.array([self.low - half, self.high + half]))
        positions = self._snap(self.position_of_code(start + uniform * (end - start)))
        return self.codes(np.clip(positions, self.low, self.high))

    def legal(self, positions: Floats) -> Floats:
        """The nearest positions that the objective accepts, also between the levels of a grid."""
        low, high = self.declared
        snapped = self._snap(positions, to_levels=self.keeps_to_levels)
        return np.clip(snapped, min(low, self.low), max(high, self.high))

    def quadrature(self) -> tuple[Floats, Floats]:
        """Codes and weights that integrate over the distribution of `from_uniform`."""
        few = self.discrete and len(self.grid(_QUADRATURE_NODES + 1)) <= _QUADRATURE_NODES // 2
        size = 32 * _QUADRATURE_NODES if few else _QUADRATURE_NODES
        codes = self.from_uniform((np.arange(size) + 0.5) / size)
        nodes, counts = np.unique(codes, return_counts=True)
        return nodes, counts / size

    def _warp(self, positions: Floats) -> Floats:
        return np.log(np.where(positions > 0, positions, np.nan)) if self.log else positions

    def _snap(self, positions: Floats, to_levels: bool = True) -> Floats:
        if self.levels is not None and to_levels:
            return self.levels[np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, positions)]
        if self.step is None:
            return positions
        snapped = self.origin + np.round((positions - self.origin) / self.step) * self.step
        if self.integer:
            return snapped
        return np.round(snapped, 11 - math.floor(math.log10(self.step)))

    def _tidy(self, position: float) -> float:
        """Drop a stepped value's rounding error, but keep a value enqueued between steps."""
        snapped = float(self._snap(np.array([position]))[0])
        return snapped if abs(snapped - position) <= 1e-6 * (self.step or 0) else position


def finite_numbers(values: Sequence[Any]) -> Floats:
    """The values as floats, with NaN for those that are no finite number."""
    try:
        numbers = np.array(values, dtype=float).reshape(len(values))
    except (TypeError, ValueError):
        numbers = np.array([as_number(value) for value in values])
    return np.where(np.isfinite(numbers), numbers, np.nan)


ABSENT = object()  # None is a legal choice, so it cannot mark a trial without the parameter
_MOST_UNTRIED_SHOWN = 30


class ObjectText(str):
    """A choice that a file gives only as an object's text, such as "StandardScaler()"."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Categorical:
    name: str
    choices: tuple[Any, ...]  # by position, with those that no trial took
    labels: tuple[str, ...]
    code_of_position: Floats  # NaN for a choice that was not taken
    n_unlisted: int  # untried choices that are too many for an axis
    merged: tuple[str, ...]  # choices that Optuna stores as an equal one, such as True beside 1
    distribution: Any  # the latest

    @classmethod
    def of(cls, name: str, seen: Sequence[Any], distributions: Sequence[Any]) -> Categorical:
        declared = [choice for d in distributions for choice in getattr(d, "choices", ())]
        taken = {choice_key(value): value for value in seen}
        known = {choice_key(value): value for value in declared} | taken
        numbers = {value for value in taken.values() if isinstance(value, (int, float))}
        merged = [
            key
            for key, value in known.items()
            if key not in taken and isinstance(value, (int, float)) and value in numbers
        ]
        untried = [key for key in known if key not in taken and key not in merged]
        unlisted = untried if len(untried) > _MOST_UNTRIED_SHOWN else []
        hidden = {*merged, *unlisted}
        choices = _in_axis_order([value for key, value in known.items() if key not in hidden])
        codes = {key: code for code, key in enumerate(taken)}
        return cls(
            name=name,
            choices=choices,
            labels=_distinct_labels(choices),
            code_of_position=np.array(
                [codes.get(choice_key(value), np.nan) for value in choices], float
            ),
            n_unlisted=len(unlisted),
            merged=tuple(repr(known[key]) for key in merged),
            distribution=distributions[-1],
        )

    def narrowed(self, seen: Floats) -> Categorical:
        """The same axis, with codes only for the choices at these positions."""
        taken, first_seen = np.unique(seen.astype(int), return_index=True)
        if len(taken) > MAX_CHOICES:
            raise InputError(
                f"Parameter {self.name!r} took {len(taken):,} choices, and the limit is "
                f"{MAX_CHOICES:,}.",
                SELECT_FEWER,
            )
        codes = np.full(len(self.choices), np.nan)
        codes[taken[np.argsort(first_seen)]] = np.arange(len(taken))
        return replace(self, code_of_position=codes)

    @property
    def n_codes(self) -> int:
        return max(1, int(np.isfinite(self.code_of_position).sum()))

    @property
    def varies(self) -> bool:
        return self.n_codes > 1

    @property
    def discrete(self) -> bool:
        return True

    def positions(self, values: Sequence[Any]) -> Floats:
        # A number that is not a choice itself, such as 1.0, finds an equal choice, as in Optuna.
        by_number = {c: i for i, c in enumerate(self.choices) if isinstance(c, (int, float))}
        by_key = {choice_key(choice): i for i, choice in enumerate(self.choices)}

        def position(value: Any) -> float:
            found = by_key.get(choice_key(value))
            if found is None and isinstance(value, (int, float, np.number)):
                found = by_number.get(value)  # type: ignore[arg-type]
            return math.nan if found is None else found

        return np.array([position(value) for value in values], float)

    def codes(self, positions: Floats) -> Floats:
        codes = self.code_of_position[np.nan_to_num(positions).astype(int)]
        return np.where(np.isnan(positions), np.nan, codes)

    def position_of_code(self, codes: Floats) -> Floats:
        return np.argsort(self.code_of_position)[codes.astype(int)].astype(float)

    def value(self, position: float) -> Any:
        return self.choices[int(position)]

    def label(self, position: float) -> str:
        return self.labels[int(position)]

    def grid(self, size: int) -> Floats:
        """Every choice that has a code, whatever the size."""
        return np.flatnonzero(np.isfinite(self.code_of_position)).astype(float)

    def legal(self, positions: Floats) -> Floats:
        return positions

    def from_uniform(self, uniform: Floats) -> Floats:
        return np.minimum(np.floor(uniform * self.n_codes), self.n_codes - 1)

    def quadrature(self) -> tuple[Floats, Floats]:
        return np.arange(self.n_codes, dtype=float), np.full(self.n_codes, 1 / self.n_codes)


def choice_key(value: Any) -> Hashable:
    """Tells 1 from "1" and True, matches NaN with itself, and takes unhashable choices."""
    if isinstance(value, str) or value is ABSENT:
        return value
    if isinstance(value, np.generic):
        return choice_key(value.item())
    return (type(value).__name__, repr(value))


def _in_axis_order(choices: list[Any]) -> tuple[Any, ...]:
    numeric = all(
        isinstance(c, (int, float, np.number)) and not isinstance(c, bool) and c == c
        for c in choices
    )
    return tuple(sorted(choices) if numeric else choices)


def _distinct_labels(choices: Sequence[Any]) -> tuple[str, ...]:
    """Each choice as typed. Text is quoted only where it could be mistaken or missed."""
    plain = [str(choice) for choice in choices]
    counts = Counter(plain)
    labels = [
        f'"{text}"'
        if isinstance(choice, str) and (counts[text] > 1 or not text or text != text.strip())
        else text
        for choice, text in zip(choices, plain, strict=True)
    ]
    return numbered_if_equal(labels)


_SHARE = 0.5  # of the range, on its own scale
_MOST_FACTOR = 10.0


def widened(parameter: Numeric) -> tuple[float, float]:
    """Zero is a limit, and 1 for a fraction; a float only nears them. A count stops at 2, below
    which many are invalid."""
    low, high = parameter.declared
    if not hasattr(parameter.distribution, "low"):
        return low, high
    if parameter.log and low > 0:
        factor = min((high / low) ** _SHARE, _MOST_FACTOR)
        lower, higher = low / factor, high * factor
    else:
        lower, higher = low - _SHARE * (high - low), high + _SHARE * (high - low)
    if parameter.integer:
        lower = max(math.floor(lower), min(low, 2)) if low >= 0 else math.floor(lower)
        higher = min(math.ceil(higher), max(high, -1)) if high <= 0 else math.ceil(higher)
    else:
        lower = max(lower, low / _MOST_FACTOR) if low >= 0 else lower
        higher = min(higher, high / _MOST_FACTOR) if high <= 0 else higher
        higher = min(higher, (1 + high) / 2) if low >= 0 and high <= 1 else higher
    if step := parameter.distribution.step:
        lower = low - math.floor((low - lower) / step + 1e-9) * step
        higher = high + math.floor((higher - high) / step + 1e-9) * step
    return lower, higher


Parameter = Numeric | Categorical

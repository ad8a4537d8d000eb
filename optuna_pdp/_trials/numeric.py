"""A numeric parameter: its scale, its legal values and its grid.

A *position* is where a value is drawn, here the number itself. A *code* is what a surrogate
sees, here the observed range scaled to [0, 1]. NaN stands for an absent parameter in both.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from optuna.distributions import IntDistribution

from optuna_pdp._trials.target import as_number
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import digits_across, digits_apart, number_label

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

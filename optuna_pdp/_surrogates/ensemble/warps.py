"""Monotone warps, which stretch the ends of the target's range where values crowd."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from optuna_pdp._arrays import Floats, spans_magnitudes

# The logarithm of how much each end is stretched. The set is its own mirror image, so a target
# needs no direction.
_STRETCHES = ((1, 0), (2, 0), (4, 0), (2, 2), (4, 2), (3, 3), (4, 4))
_FURTHER = 3.0  # in e-folds


@dataclass(frozen=True)
class Warp:
    """z = log(y - below) - log(above - y) from `low` to `high`, and straight beyond them.

    An infinite pole drops its term, and without either z = y. A pole at zero is a true bound.
    """

    low: float
    high: float
    below: float = -np.inf
    above: float = np.inf

    @property
    def is_straight(self) -> bool:
        return bool(np.isinf(self.below) and np.isinf(self.above))

    @property
    def is_logarithm(self) -> bool:
        return 0 in (self.below, self.above)

    def apply(self, y: Floats) -> Floats:
        if self.is_straight:
            return y
        rising = np.log(y - self.below) if np.isfinite(self.below) else 0.0
        return rising - (np.log(self.above - y) if np.isfinite(self.above) else 0 * y)

    def slope(self, y: Floats) -> Floats:
        return self.is_straight + 1 / (y - self.below) + 1 / (self.above - y)

    def restore(self, z: Floats) -> Floats:
        if self.is_straight:
            return z
        first, last = self.apply(np.array([self.low, self.high]))
        if self.is_logarithm:  # It goes on towards zero, and some way from it.
            first -= 300 if self.below == 0 else _FURTHER
            last += 300 if self.above == 0 else _FURTHER
        inside = np.clip(z, first, last)
        if np.isinf(self.above):
            y = self.below + np.exp(inside)
        elif np.isinf(self.below):
            y = self.above - np.exp(-inside)
        else:
            y = self.below + (self.above - self.below) * expit(inside)
        return y + (z - inside) / self.slope(y)


def candidates(y: Floats) -> list[Warp]:
    """The straight one comes first."""
    low, high = float(y.min()), float(y.max())
    warps = [Warp(low, high)]
    for stretches in sorted({*_STRETCHES, *(pair[::-1] for pair in _STRETCHES)}):
        under, over = ((high - low) / np.expm1(k) if k else np.inf for k in stretches)
        warps.append(Warp(low, high, low - under, high + over))
    if spans_magnitudes(y):
        warps.append(Warp(low, high, below=0.0) if low > 0 else Warp(low, high, above=0.0))
    return warps

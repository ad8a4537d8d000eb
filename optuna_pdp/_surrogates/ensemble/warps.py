"""Monotone warps, which stretch the ends of the target's range where values crowd."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from optuna_pdp._arrays import Floats, signed_log

# The logarithm of how much each end is stretched. The set is its own mirror image, so a target
# needs no direction.
_STRETCHES = ((1, 0), (2, 0), (4, 0), (2, 2), (4, 2), (3, 3), (4, 4))
# In nats a row, for each e-fold by which a warp's slope varies, since strong warps overshoot.
BEND_COST = 0.05
_FURTHER = 3.0  # e-folds beyond the largest value, after which an exponential runs straight on


@dataclass(frozen=True)
class Warp:
    """z = log(t - below) - log(above - t) for t from `low` to `high`, and straight beyond them.

    An infinite pole drops its term, and without either z = t. With `side` 0, t is the target y
    itself. With 1 or -1, y has that sign throughout and t is its signed logarithm.
    """

    low: float
    high: float
    below: float = -np.inf
    above: float = np.inf
    side: int = 0

    @property
    def has_poles(self) -> bool:
        return bool(np.isfinite(self.below) or np.isfinite(self.above))

    @property
    def reach(self) -> Floats:
        """z at the smallest and at the largest value."""
        return self._stretched(np.array([self.low, self.high]))

    def apply(self, y: Floats) -> Floats:
        return self._stretched(signed_log(y, self.side))

    def slope(self, y: Floats) -> Floats:
        return self._stretch(signed_log(y, self.side)) / (np.abs(y) if self.side else 1.0)

    def cost(self, y: Floats, bend_cost: float = BEND_COST) -> float:
        """What the warp adds to a row's negative log evidence: its Jacobian and its prior."""
        bend = np.ptp(np.log(self._stretch(signed_log(y, self.side))))
        return float(bend_cost * min(bend, 4.0) - np.log(self.slope(y)).mean())

    def restore(self, z: Floats) -> Floats:
        t = self._unstretched(z) if self.has_poles else z
        if not self.side:
            return t
        exponents, top = self.side * t, max(self.side * self.low, self.side * self.high) + _FURTHER
        beyond = np.maximum(exponents - top, 0.0)
        return self.side * np.exp(np.clip(exponents, -600, top)) * (1 + beyond)

    def _stretched(self, t: Floats) -> Floats:
        if not self.has_poles:
            return t
        rising = np.log(t - self.below) if np.isfinite(self.below) else 0.0
        return rising - (np.log(self.above - t) if np.isfinite(self.above) else 0 * t)

    def _stretch(self, t: Floats) -> Floats:
        return (not self.has_poles) + 1 / (t - self.below) + 1 / (self.above - t)

    def _unstretched(self, z: Floats) -> Floats:
        inside = np.clip(z, *self.reach)
        if np.isinf(self.above):
            t = self.below + np.exp(inside)
        elif np.isinf(self.below):
            t = self.above - np.exp(-inside)
        else:
            t = self.below + (self.above - self.below) * expit(inside)
        return t + (z - inside) / self._stretch(t)


def candidates(y: Floats, is_multiplicative: bool = False) -> list[Warp]:
    """The one without poles comes first."""
    side = int(np.sign(y[0])) * is_multiplicative
    low, high = signed_log(np.array([y.min(), y.max()]), side).tolist()
    warps = [Warp(low, high, side=side)]
    if is_multiplicative:  # Poles would bend a power law's steep end.
        return warps
    for stretches in sorted({*_STRETCHES, *(pair[::-1] for pair in _STRETCHES)}):
        under, over = ((high - low) / np.expm1(k) if k else np.inf for k in stretches)
        warps.append(Warp(low, high, low - under, high + over))
    return warps

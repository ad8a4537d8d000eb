"""The target's warp. It stretches an end of the range where values crowd, and presses together
the few that lie far out."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from optuna_pdp._utils.arrays import Floats, signed_log


@dataclass(frozen=True)
class Warp:
    """z = (log(t + a) - log(1 + b - t) - centre) / scale, where t runs from 0 at `low` to 1 at
    `high`. With `side` 1 or -1, y has that sign throughout and t follows its logarithm."""

    low: float
    high: float
    side: int = 0
    poles: tuple[float, float] = (1.0, 1.0)  # a and b
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def over(cls, y: Floats, is_multiplicative: bool = False) -> Warp:
        side = int(np.sign(y[0])) * is_multiplicative
        low, high = signed_log(np.array([y.min(), y.max()]), side).tolist()
        return cls(low, high if high > low else low + 1, side)

    def with_poles(self, poles: Floats, y: Floats) -> Warp:
        """Standardised, so that the values `y` get mean 0 and variance 1."""
        plain = Warp(self.low, self.high, self.side, (float(poles[0]), float(poles[1])))
        z = plain.apply(y)
        return replace(plain, centre=float(z.mean()), scale=float(z.std()) or 1.0)

    def places(self, y: Floats) -> Floats:
        """t."""
        return (signed_log(y, self.side) - self.low) / (self.high - self.low)

    def apply(self, y: Floats) -> Floats:
        t, (a, b) = self.places(y), self.poles
        return (np.log(t + a) - np.log(1 + b - t) - self.centre) / self.scale

    def restore(self, z: Floats) -> Floats:
        a, b = self.poles
        t = (1 + a + b) * expit(self.centre + self.scale * z) - a
        heights = self.low + (self.high - self.low) * t
        return self.side * np.exp(np.clip(self.side * heights, -600, 300)) if self.side else heights

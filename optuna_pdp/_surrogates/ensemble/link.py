"""A member's way back to the target, as a table: one look-up is far quicker than an integral."""

from __future__ import annotations

import copy
from collections.abc import Callable

import numpy as np

from optuna_pdp._arrays import Floats

_SIZE = 2048
_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(15)


class Link:
    """From a process's value to the mean of the target, with the process's noise averaged out.

    Beyond the table it runs straight on, except that it never passes `bounds`.
    """

    def __init__(
        self,
        restore: Callable[[Floats], Floats],
        reach: tuple[float, float],
        noise: float = 0.0,
        bounds: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        z = np.linspace(*reach, _SIZE + 1)
        self._start, self._pitch = reach[0], z[1] - z[0]
        means = restore(z)
        if noise:
            means = restore(z[:, None] + np.sqrt(noise) * _NODES) @ (_MASSES / _MASSES.sum())
        self.run: Link = Link(restore, reach, 0.0, bounds) if noise else self  # to one run's value
        self._values, self._rises = means[:-1], np.diff(means)
        self._bounds = bounds
        self._limits = np.where(np.isfinite(bounds), [0, _SIZE], bounds)

    def __call__(self, z: Floats) -> Floats:
        place, cell = self._locate(z)
        place -= cell
        place *= self._rises.take(cell)
        place += self._values.take(cell)
        return place

    def slope(self, z: Floats) -> Floats:
        return self._rises.take(self._locate(z)[1]) / self._pitch

    def inverse(self, values: Floats) -> Floats:
        """For values within the table."""
        return self._start + self._pitch * np.interp(values, self._values, np.arange(_SIZE))

    def within(self, low: float, high: float) -> Link:
        """The same link, but level where it would pass these values."""
        ends, link = np.append(self._values, self._values[-1] + self._rises[-1]), copy.copy(self)
        ends = np.clip(ends, low, high)
        link._values, link._rises = ends[:-1], np.diff(ends)
        link.run = link if self.run is self else self.run.within(low, high)
        return link

    def recentred(self, values: Floats, old: Floats, new: Floats) -> Floats:
        """Values of the target, moved as `old` must move to reach `new`, within the bounds."""
        if np.isfinite(self._bounds).sum() == 1:  # the bound is zero
            return values * (new / old)
        return np.clip(values + (new - old), *self._bounds)

    def _locate(self, z: Floats) -> tuple[Floats, np.ndarray]:
        place = z - self._start
        place /= self._pitch
        if np.isfinite(self._limits).any():
            place.clip(*self._limits, out=place)
        return place, place.clip(0, _SIZE - 1).astype(np.intp)

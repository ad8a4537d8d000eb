"""The way back from a process to the target, as a table: one look-up is far quicker than an
integral."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from optuna_pdp._utils.arrays import Floats

_SIZE = 4096
_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(15)


class Link:
    """From a process's value to the mean of the target, with the process's noise averaged out.

    It is level beyond `reach`.
    """

    def __init__(
        self, restore: Callable[[Floats], Floats], reach: tuple[float, float], noise: float = 0.0
    ) -> None:
        z = np.linspace(*reach, _SIZE + 1)
        self._start, self._pitch = reach[0], z[1] - z[0]
        means = restore(z)
        if noise:
            runs = restore(z[:, None] + np.sqrt(noise) * _NODES)
            means = np.clip(runs @ (_MASSES / _MASSES.sum()), runs[:, 0], runs[:, -1])
        self.run: Link = Link(restore, reach) if noise else self  # to one run's value
        self._values, self._rises = means, np.append(np.diff(means), 0.0)

    def __call__(self, z: Floats) -> Floats:
        place, cell = self._locate(z)
        place -= cell
        place *= self._rises.take(cell)
        place += self._values.take(cell)
        return place

    def slope(self, z: Floats) -> Floats:
        return self._rises.take(self._locate(z)[1]) / self._pitch

    def inverse(self, values: Floats) -> Floats:
        """The least z that leads to each value."""
        levels, firsts = np.unique(self._values, return_index=True)
        firsts[0] = firsts[min(1, len(firsts) - 1)] - 1
        return self._start + self._pitch * np.interp(values, levels, firsts)

    def _locate(self, z: Floats) -> tuple[Floats, np.ndarray]:
        place = z - self._start
        place /= self._pitch
        place.clip(0, _SIZE, out=place)
        return place, place.astype(np.intp)

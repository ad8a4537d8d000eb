"""A full grid, on which nothing needs to be guessed unless the runs are noisy."""

from __future__ import annotations

import math

import numpy as np

from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.protocol import Ability, Average, Columns, Draws, Problem, Surrogate
from optuna_pdp._surrogates.warped.link import Link
from optuna_pdp._utils.arrays import Floats, Ints, group_means

_NOISELESS = 0.02  # a share of the variance; what is left unexplained below it is fine detail


def cell_residuals(problem: Problem, process: Posterior, link: Link) -> Surrogate | None:
    """What takes the process exactly through each cell's value, if every combination was tried
    equally often and without noise."""
    if not problem.is_discrete or process.kernel.noise + process.kernel.luck > _NOISELESS:
        return None
    levels = [np.unique(codes) for codes in problem.x.T]
    if (size := math.prod(map(len, levels))) > len(problem.y):
        return None
    cells = _nearest_cells(levels, problem.x)
    if np.ptp(np.bincount(cells, minlength=size)):
        return None
    wanted = link.inverse(group_means(cells, problem.y))
    return _CellTable(levels, wanted - group_means(cells, process.predict(problem.x)))


def _nearest_cells(levels: list[Floats], x: Floats) -> Ints:
    cells = np.zeros(len(x), dtype=np.intp)
    for own, codes in zip(levels, x.T, strict=True):
        cells = cells * len(own) + np.searchsorted((own[1:] + own[:-1]) / 2, codes)
    return cells


class _CellTable(Surrogate):
    """One value for each cell."""

    offers = Ability.VARIANCE

    def __init__(self, levels: list[Floats], values: Floats) -> None:
        self._levels, self._values = levels, values

    def predict(self, x: Floats) -> Floats:
        return self._values[_nearest_cells(self._levels, x)]

    def variance(self, x: Floats) -> Floats:
        return np.zeros(len(x))

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        """Each keeps its own share of the values, since they may be a little noise after all."""
        shares = np.random.default_rng(seed).random((count, 1))
        return lambda x, base=None: shares * self.predict(x)

    def over(self, rows: Floats) -> Average:
        return _CellAverage(self, rows)


class _CellAverage(Average):
    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        return np.zeros(len(points))

"""A full grid, on which nothing needs to be guessed unless the runs are noisy.

The default fit: the warped process, with offsets where its inducing points fall short.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from optuna_pdp._surrogates.base import Average, Columns, Draws, Surrogate, TrainingData
from optuna_pdp._surrogates.classifier import fit_classifier
from optuna_pdp._surrogates.gp.fit import MAX_SEARCH_ROWS
from optuna_pdp._surrogates.gp.kernel import Kernel, most_useful
from optuna_pdp._surrogates.gp.optimize import START_ROWS
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.gp.warp_search import Found, finish, search_exactly, whole_groups
from optuna_pdp._surrogates.gp.warped import (
    Link,
    WarpedProcess,
    beside_choices,
    choice_effects,
    linear_trend,
)
from optuna_pdp._utils.arrays import Floats, Ints, group_means, point_ids, sample_indices

_NOISELESS = 0.02  # a share of the variance; what is left unexplained below it is fine detail


def cell_residuals(problem: TrainingData, process: Posterior, link: Link) -> Surrogate | None:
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

    has_variance = True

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


# A process takes its hyperparameters as known, so its variance is too small by about this factor.
_INFLATION = 2.7
_FEWEST_CROWDED = 20  # choices or columns, however few the inducing points are


def fit_auto(problem: TrainingData) -> WarpedProcess:
    if problem.is_probability:
        return fit_classifier(problem)
    if problem.runs is not None:  # A run's rows must be neighbours.
        problem = problem.subset(
            np.argsort(point_ids(problem.runs[:, None].astype(float)), kind="stable")
        )
    room, n_rows = max(_FEWEST_CROWDED, problem.n_inducing // 3), len(problem.y)
    is_sparse = n_rows > problem.n_inducing
    crowded = np.flatnonzero(problem.varying & (problem.n_choices > room) & is_sparse)
    # The same rows whatever the seed, so that the evidence does not depend on it.
    groups = problem.x[:, crowded[0]].astype(np.intp) if len(crowded) else problem.runs
    rows = whole_groups(groups, n_rows, START_ROWS, seed=0)
    found = search_exactly(problem, rows)
    warped = replace(problem, y=found.warp.apply(problem.y), is_multiplicative=False)

    evidence = -np.inf if problem.is_for_scoring else _evidence(problem, rows, found)
    offsets: Surrogate | None = None
    if len(crowded):
        process, offsets = _with_choice_effects(warped, crowded)
    else:
        if is_sparse and problem.varying.sum() > room:
            trend, error = linear_trend(warped)
            offsets = trend if error < _error_before_finishing(warped, found) else None
            if not problem.n_context:  # Among so many columns the exact search sees too few rows.
                evidence = max(evidence, n_rows / 2 * np.log(warped.y.var() / error))
        if offsets:
            process = _beside(warped, offsets.predict(problem.x))
        else:
            process = _posterior(warped, *finish(problem, found))
    link = _link(found, warped.y, process.kernel, problem.limits)
    offsets = offsets or cell_residuals(problem, process, link)
    return WarpedProcess(process, link, _INFLATION, offsets, evidence)


def _posterior(problem: TrainingData, kernel: Kernel, inducing: Floats) -> Posterior:
    noises = None if problem.extra_noise is None else kernel.noise + problem.extra_noise
    return Posterior(kernel, inducing, problem.x, problem.y, "fitc", noises, problem.runs)


def _error_before_finishing(warped: TrainingData, found: Found) -> float:
    """The mean square that a sparse process expects, without the slow search on all rows."""
    sample = warped.subset(sample_indices(len(warped.y), MAX_SEARCH_ROWS, warped.seed))
    x = sample.x[:, warped.varying]
    inducing = x[most_useful(found.kernel, x, sample.y, warped.n_inducing, warped.seed)]
    process = _posterior(replace(sample, x=x), found.kernel, inducing)
    return float(np.mean(process.run_variance(x) + process.variance(x)))


def _link(found: Found, z: Floats, kernel: Kernel, limits: tuple[float, float]) -> Link:
    noise = kernel.noise + kernel.luck
    margin = np.ptp(z) + 3 * np.sqrt(1 + noise)
    reach = (z.min() - margin, z.max() + margin)
    return Link(lambda at: np.clip(found.warp.restore(at), *limits), reach, noise)


def _evidence(problem: TrainingData, rows: Ints, found: Found) -> float:
    """Over the same model when it sees the hidden inputs, and no parameter. A run counts once."""
    if problem.runs is not None:
        firsts = np.sort(np.unique(problem.runs, return_index=True)[1])
        problem = replace(problem.subset(firsts), runs=None)
        rows = whole_groups(None, len(firsts), START_ROWS, seed=0)
        found = search_exactly(problem, rows)
    hidden = slice(problem.x.shape[1] - problem.n_context, None)
    blind = replace(problem, x=problem.x[:, hidden], n_choices=problem.n_choices[hidden])
    return search_exactly(blind, rows).misfit - found.misfit


def _beside(warped: TrainingData, offsets: Floats) -> Posterior:
    """A process, without a further warp, for what the offsets leave of the values."""
    rest = replace(warped, y=warped.y - offsets)
    rows = whole_groups(rest.runs, len(rest.y), START_ROWS, seed=0)
    kernel, inducing = finish(rest, search_exactly(rest, rows, is_warped=False))
    centre, variance = rest.y[rows].mean(), max(rest.y[rows].var(), 1e-12)
    sizes = {name: variance * getattr(kernel, name) for name in ("signal", "noise", "luck")}
    kernel = replace(kernel, mean=centre + np.sqrt(variance) * kernel.mean, **sizes)
    return _posterior(rest, kernel, inducing)


def _with_choice_effects(warped: TrainingData, columns: Ints) -> tuple[Posterior, Surrogate]:
    """The effects and the process are fitted in turn, each to what the other leaves."""
    others = warped.x.copy()
    others[:, columns] = 0.0
    effects = choice_effects(warped, columns, warped.y - beside_choices(warped, columns))
    explained = _beside(replace(warped, x=others), effects.predict(warped.x)).predict(others)
    effects = choice_effects(warped, columns, warped.y - explained)
    return _beside(warped, effects.predict(warped.x)), effects

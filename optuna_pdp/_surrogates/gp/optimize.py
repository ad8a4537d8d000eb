"""Damped Newton steps within bounds.

L-BFGS-B needs about three times as many evaluations here, because it cannot be told the curvature
that the exact objective gives almost for free.

A quick look at each column by itself, for searches among many columns.

The default hyperparameter search.

1. An exact GP on a few rows finds the region. It takes Newton steps, with the average information
   as curvature, from several starts, until two agree or little is left as noise.
2. Its length scales choose the inducing points.
3. The sparse objective finishes on all rows.

Among many columns, those with a plain effect start with a shorter length scale. Step 3 leaves out
the idle ones, unless the residuals show an effect of theirs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp.kernel import Kernel, most_useful
from optuna_pdp._surrogates.gp.likelihood import (
    MEAN_VARIANCE,
    Evaluation,
    ExactObjective,
    SparseObjective,
    add_priors,
)
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._utils.arrays import Bools, Floats, Ints, sample_indices

Objective = Callable[[Floats], Evaluation]

_LONGEST_STEP = 2.0  # in any one logarithm
_DAMPING = 0.3


def minimise(
    objective: Objective,
    point: Floats,
    bounds: Floats,
    tolerance: float,
    most_steps: int,
    curvature: Floats | None = None,
) -> tuple[Floats, Evaluation]:
    """Stop when a step gains less than `tolerance`. For an objective that has no curvature of its
    own, start from the given one and update it by BFGS."""
    here = objective(point)
    if here.curvature is None:
        here = replace(here, curvature=curvature)
    for _ in range(most_steps):
        step = _newton_step(point, here, bounds)
        if -0.5 * step @ here.gradient < tolerance:
            break
        for length in (1.0, 0.4, 0.1, 0.01):
            trial = np.clip(point + length * step, *bounds)
            there = _attempt(objective, trial)
            if there is not None and there.value < here.value:
                break
        else:
            break
        if there.curvature is None:
            there = replace(there, curvature=_bfgs(here, there, trial - point))
        point, here = trial, there
    return point, here


def _attempt(objective: Objective, point: Floats) -> Evaluation | None:
    try:
        return objective(point)
    except np.linalg.LinAlgError:
        return None


def _newton_step(point: Floats, here: Evaluation, bounds: Floats) -> Floats:
    assert here.curvature is not None
    gradient = here.gradient
    free = np.flatnonzero(np.where(gradient > 0, point > bounds[0], point < bounds[1]))
    # Damping by the gradient limits a step where the curvature is tiny, and fades at the optimum.
    damping = _DAMPING * np.abs(gradient[free]) + 1e-3
    step = np.zeros(len(point))
    matrix = here.curvature[np.ix_(free, free)] + np.diag(damping)
    step[free] = -np.linalg.solve(matrix, gradient[free])
    return step * (_LONGEST_STEP / max(_LONGEST_STEP, np.abs(step).max()))


def _bfgs(before: Evaluation, after: Evaluation, step: Floats) -> Floats:
    """With Powell's damping, which keeps the matrix positive definite."""
    assert before.curvature is not None
    expected, seen = before.curvature @ step, after.gradient - before.gradient
    along = step @ expected
    if along <= 0:
        return before.curvature
    if step @ seen < 0.2 * along:
        share = 0.8 * along / (along - step @ seen)
        seen = share * seen + (1 - share) * expected
    gained, lost = np.outer(seen, seen) / (step @ seen), np.outer(expected, expected) / along
    return before.curvature + gained - lost


_N_BINS = 5


def chance_of_effect(x: Floats, values: Floats, categorical: Bools) -> Floats:
    """By column, the probability that luck alone would make its bins differ as much.

    Their means show a bowl as well as a slope, and their spreads show a pure interaction.
    """
    level = _standardised(values)
    spread = _standardised(np.abs(level))
    chances = np.ones(x.shape[1])
    for column, codes in enumerate(x.T):
        if not categorical[column]:
            codes = np.searchsorted(np.quantile(codes, np.arange(1, _N_BINS) / _N_BINS), codes)
        bins = np.unique(codes, return_inverse=True)[1]
        if n_degrees := bins.max():
            counts = np.bincount(bins)
            between = max(np.sum(np.bincount(bins, v) ** 2 / counts) for v in (level, spread))
            chances[column] = 2 * chdtrc(n_degrees, between)  # for having looked twice
    return chances


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1.0)


# Adds their terms to an evaluation at a point, for so many rows.
Priors = Callable[[Evaluation, Floats, int], Evaluation]

START_ROWS = 200
_STARTS = ((1.0, 0.1), (3.0, 0.01), (0.3, 0.3))  # rate and noise: usual, rough, smooth
_LITTLE_NOISE = 0.01  # below it, no other start has anything left to explain
_TOLERANCE = 0.05  # in nats
_TOLERANCE_PER_ROW, _LOOSER_FOR_SCORING = 1e-3, 10
_MOST_STEPS = 30
_MANY_COLUMNS = 12
_IDLE = 0.02  # a rate; less where all rates are small
_MOST_RECALLS = 3


def search(problem: TrainingData, method: str) -> tuple[Kernel, Ints]:
    varying, categorical = problem.varying, problem.n_choices > 0
    if not varying.any():
        return Kernel(np.zeros(len(varying)), categorical, 1e-3, 1.0), np.arange(1)
    state = Search(problem)
    state.explore()
    inducing = state.finish(method)
    return state.kernel_of_all(), inducing


class Search:
    """Holds the best point so far: the logarithms of the rates, the signal and the noise."""

    def __init__(
        self, problem: TrainingData, priors: Priors = add_priors, columns: Bools | None = None
    ) -> None:
        """It searches the given `columns`, or those that vary."""
        self._columns = columns = problem.varying if columns is None else columns
        self._problem, self._x, self._y = problem, problem.x[:, columns], problem.y
        self._categorical, self._priors = problem.n_choices[columns] > 0, priors
        self._rough, self._luck_ratio = False, 0.0
        self._kept = np.ones(self._x.shape[1], dtype=bool)
        self._is_wide = len(self._kept) > _MANY_COLUMNS
        self._by_luck = 0.1 / len(self._kept)  # so rare that it seldom befalls any column

    @property
    def kernel(self) -> Kernel:
        parameters = np.exp(self._point)
        signal, noise = parameters[-2:]
        rates = parameters[:-2] * self._kept
        kernel = Kernel(rates, self._categorical, signal, noise, self._best.mean)
        return replace(kernel, rough=self._rough, luck=self._luck_ratio * noise)

    def kernel_of_all(self) -> Kernel:
        """With the columns that do not vary, switched off."""
        rates = np.zeros(len(self._columns))
        rates[self._columns] = self.kernel.rates
        return replace(self.kernel, rates=rates, categorical=self._problem.n_choices > 0)

    def first_factor(self) -> Floats:
        """The Cholesky factor of the covariance of the rows explored, at the present point."""
        return self._first_objective.factorised(self._point)[0]

    @property
    def value(self) -> float:
        """The negative log evidence of the rows explored, with the priors."""
        return self._best.value

    def explore(self, tolerance: float = _TOLERANCE, n_starts: int = len(_STARTS)) -> None:
        rows = sample_indices(len(self._y), START_ROWS, self._problem.seed)
        objective = self._first_objective = self._exact(rows)
        # Distances grow with the root of the number of columns. But at so long a length scale a
        # bowl looks like noise, so columns with a plain effect start as if they were few.
        rates = np.full(len(self._kept), min(1.0, 3 / np.sqrt(len(self._kept))))
        if self._is_wide:
            rates[chance_of_effect(self._x, self._y, self._categorical) < self._by_luck] *= 4
        starts = [np.log([*factor * rates, 1.0, noise]) for factor, noise in _STARTS]
        self._point, self._best = self._descend(objective, starts[0], tolerance)
        for start in starts[1:n_starts]:
            if self.kernel.noise < _LITTLE_NOISE:
                break
            point, found = self._descend(objective, start, tolerance)
            if abs(found.value - self._best.value) < 10 * _TOLERANCE:
                break  # Two starts agree.
            if found.value < self._best.value:
                self._point, self._best = point, found

    def start_from(self, kernel: Kernel, curvature: Floats) -> None:
        """In place of exploring, take over what another search found for the varying columns."""
        self._point = np.log([*kernel.rates, kernel.signal, kernel.noise])
        self._best = Evaluation(np.nan, 0 * self._point, curvature, kernel.mean)
        self._rough, self._luck_ratio = kernel.rough, kernel.luck / kernel.noise

    def finish(self, method: str) -> Ints:
        """Go on to all rows, and return the inducing ones."""
        if len(self._y) > self._problem.n_inducing:
            return self.finish_sparsely(method)
        if len(self._y) > START_ROWS:
            self._finish_exactly()
        return np.arange(len(self._y))

    def _finish_exactly(self) -> None:
        objective, tolerance = (
            self._exact(np.arange(len(self._y))),
            _TOLERANCE_PER_ROW * len(self._y),
        )
        self._point, self._best = self._descend(objective, self._point, tolerance)

    def finish_sparsely(self, method: str) -> Ints:
        """Among many columns, go on without the idle ones unless the residuals call them back."""
        x, y = self._x, self._y
        if self._is_wide:
            self._kept = ~self._idle()
        inducing = self._descend_sparsely(method)
        for _ in range(_MOST_RECALLS if self._is_wide else 0):
            posterior = Posterior(self.kernel, x[inducing], x, y, method, runs=self._problem.runs)
            residuals = y - posterior.predict(x)
            chances = chance_of_effect(x, residuals, self._categorical)
            idle = self._idle()
            if not (chances[idle] < self._by_luck).any():
                break
            recalled = idle & (chances < 0.05)
            self._point[:-2][recalled] = np.log(10 * _IDLE)
            self._kept |= recalled
            inducing = self._descend_sparsely(method)
        return inducing

    def _idle(self) -> Bools:
        rates = self.kernel.rates
        return rates < _IDLE * min(1.0, rates.max())

    def _exact(self, rows: Ints) -> ExactObjective:
        return ExactObjective(self._x[rows], self._y[rows], self._categorical, MEAN_VARIANCE)

    def _descend_sparsely(self, method: str) -> Ints:
        x, y, kept, problem = self._x, self._y, self._kept, self._problem
        inducing = most_useful(self.kernel, x, y, problem.n_inducing, problem.seed)
        objective = SparseObjective(
            x[:, kept],
            y - self._best.mean,
            self._categorical[kept],
            inducing,
            method,
            self._rough,
            problem.runs,
            self._luck_ratio,
            problem.extra_noise,
        )
        free = np.append(kept, [True, True])
        assert self._best.curvature is not None
        curvature, tolerance = self._best.curvature[free][:, free], _TOLERANCE_PER_ROW * len(y)
        tolerance *= _LOOSER_FOR_SCORING if problem.is_for_scoring else 1
        self._point[free] = self._descend(objective, self._point[free], tolerance, curvature)[0]
        return inducing

    def _descend(
        self, objective: Objective, start: Floats, tolerance: float, curvature: Floats | None = None
    ) -> tuple[Floats, Evaluation]:
        def with_priors(point: Floats) -> Evaluation:
            self._problem.on_step()
            return self._priors(objective(point), point, len(self._y))

        return minimise(
            with_priors, start, bounds_of(len(start) - 2), tolerance, _MOST_STEPS, curvature
        )


def bounds_of(n_columns: int) -> Floats:
    return np.log([*[(1e-4, 100)] * n_columns, (1e-3, 1e4), (1e-6, 10)]).T

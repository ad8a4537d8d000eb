"""The default hyperparameter search.

1. An exact GP on a few rows finds the region. It takes Newton steps, with the average information
   as curvature, from several starts, until two agree or little is left as noise.
2. Its length scales choose the inducing points.
3. The sparse objective finishes on all rows.

Among many columns, those with a plain effect start with a shorter length scale. Step 3 leaves out
the idle ones, unless the residuals show an effect of theirs.
"""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints, sample_indices
from optuna_pdp._surrogates.gp.inducing import most_useful
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.newton import Objective, minimise
from optuna_pdp._surrogates.gp.objective import Evaluation, ExactObjective, SparseObjective
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.gp.priors import MEAN_VARIANCE, add_priors
from optuna_pdp._surrogates.gp.screening import chance_of_effect
from optuna_pdp._surrogates.protocol import Problem

START_ROWS = 200
_STARTS = ((1.0, 0.1), (3.0, 0.01), (0.3, 0.3))  # rate and noise: usual, rough, smooth
_LITTLE_NOISE = 0.01  # below it, no other start has anything left to explain
_TOLERANCE = 0.05  # in nats
_TOLERANCE_PER_ROW, _LOOSER_FOR_SCORING = 1e-3, 10
_MOST_STEPS = 30
_MANY_COLUMNS = 12
_IDLE = 0.02  # a rate; less where all rates are small
_MOST_RECALLS = 3


def search(problem: Problem, method: str) -> tuple[Kernel, Ints]:
    varying, categorical = problem.varying, problem.n_choices > 0
    if not varying.any():
        return Kernel(np.zeros(len(varying)), categorical, 1e-3, 1.0), np.arange(1)
    state = Search(problem)
    state.explore()
    inducing = state.finish(method)
    return state.kernel_of_all(), inducing


class Search:
    """Holds the best point so far: the logarithms of the rates, the signal and the noise."""

    def __init__(self, problem: Problem) -> None:
        self._columns = columns = problem.varying
        self._problem, self._x, self._y = problem, problem.x[:, columns], problem.y
        self._categorical, self.rough = problem.n_choices[columns] > 0, False
        self.first_rows = sample_indices(len(self._y), START_ROWS, problem.seed)
        self._first_objective = self._exact(self.first_rows)
        self._kept = np.ones(self._x.shape[1], dtype=bool)
        self._is_wide = len(self._kept) > _MANY_COLUMNS
        self._by_luck = 0.1 / len(self._kept)  # so rare that it seldom befalls any column

    @property
    def kernel(self) -> Kernel:
        parameters = np.exp(self._point)
        signal, noise = parameters[-2:]
        rates = parameters[:-2] * self._kept
        return Kernel(rates, self._categorical, signal, noise, self._best.mean, rough=self.rough)

    def kernel_of_all(self) -> Kernel:
        """With the columns that do not vary, switched off."""
        rates = np.zeros(len(self._columns))
        rates[self._columns] = self.kernel.rates
        return replace(self.kernel, rates=rates, categorical=self._problem.n_choices > 0)

    def first_factor(self) -> Floats:
        """The Cholesky factor of the covariance of `first_rows`, at the present point."""
        return self._first_objective.factorised(self._point)[0]

    @property
    def value(self) -> float:
        """The negative log evidence of `first_rows`, with the priors."""
        return self._best.value

    @property
    def misfit(self) -> float:
        """The negative log evidence of `first_rows`, without the priors."""
        nothing = Evaluation(0.0, 0 * self._point)
        return self._best.value - add_priors(nothing, self._point, len(self._y), self.rough).value

    def neighbour(self, y: Floats, rough: bool, tolerance: float) -> Search:
        """A search for other values or another kernel, explored from this one's point."""
        twin, start = copy.copy(self), self._point.copy()
        twin._y, twin.rough, twin._kept = y, rough, self._kept.copy()
        twin._first_objective = self._first_objective.variant(y[self.first_rows], rough)
        if rough and not self.rough:
            start[:-1] = np.clip(start[:-1], -2.5, 1.0)  # about where its priors lead
        twin._point, twin._best = twin._descend(twin._first_objective, start, tolerance)
        return twin

    def explore(self, tolerance: float = _TOLERANCE, n_starts: int = len(_STARTS)) -> None:
        objective = self._first_objective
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

    def finish(self, method: str) -> Ints:
        """Go on to all rows, and return the inducing ones."""
        if len(self._y) > self._problem.n_inducing:
            return self._finish_sparsely(method)
        if len(self._y) > START_ROWS:
            self._finish_exactly()
        return np.arange(len(self._y))

    def _finish_exactly(self) -> None:
        objective, tolerance = (
            self._exact(np.arange(len(self._y))),
            _TOLERANCE_PER_ROW * len(self._y),
        )
        self._point, self._best = self._descend(objective, self._point, tolerance)

    def _finish_sparsely(self, method: str) -> Ints:
        """Among many columns, go on without the idle ones unless the residuals call them back."""
        x, y = self._x, self._y
        if self._is_wide:
            self._kept = ~self._idle()
        inducing = self._descend_sparsely(method)
        for _ in range(_MOST_RECALLS if self._is_wide else 0):
            residuals = y - Posterior(self.kernel, x[inducing], x, y, method).predict(x)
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
        smooth = ExactObjective(self._x[rows], self._y[rows], self._categorical, MEAN_VARIANCE)
        return smooth.variant(self._y[rows], self.rough)

    def _descend_sparsely(self, method: str) -> Ints:
        x, y, kept, problem = self._x, self._y, self._kept, self._problem
        inducing = most_useful(self.kernel, x, y, problem.n_inducing, problem.seed)
        objective = SparseObjective(
            x[:, kept], y - self._best.mean, self._categorical[kept], inducing, method, self.rough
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
            return add_priors(objective(point), point, len(self._y), self.rough)

        return minimise(
            with_priors, start, _bounds(len(start) - 2), tolerance, _MOST_STEPS, curvature
        )


def _bounds(n_columns: int) -> Floats:
    return np.log([*[(1e-4, 100)] * n_columns, (1e-3, 1e4), (1e-6, 10)]).T

"""A quick exact process on a few rows, for choosing among ways of preparing the data.

A function whose level shifts or drifts over a sequence of observations.

A *shape* is a step or a ramp over the rows. The values are a function of the inputs, plus some
chosen shapes, each times its *size*.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp.fit import coarse
from optuna_pdp._surrogates.gp.likelihood import solve, squared_norms
from optuna_pdp._surrogates.gp.optimize import Search
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._utils.arrays import Floats, moments
from optuna_pdp._utils.runtime import single_blas_thread

_TOLERANCE = 0.2  # in nats; the choices that rest on a pilot need several


class Pilot:
    """Takes up to 200 rows, whose values need not be standardised. Some column must vary."""

    def __init__(self, problem: TrainingData) -> None:
        self._x, (self._mean, spread) = problem.x, moments(problem.y)
        self._spread = spread or 1e-9
        self._y = coarse((problem.y - self._mean) / self._spread)
        search = Search(replace(problem, x=coarse(problem.x), y=self._y))
        with single_blas_thread():
            search.explore(_TOLERANCE, n_starts=1)
            self.factor = search.first_factor()  # Cholesky's, of the values' covariance
        self.kernel = search.kernel_of_all()
        # The negative log posterior, in the units of the values as given.
        self.neg_log_marginal_likelihood = float(search.value + len(self._y) * np.log(self._spread))

    def whitened_values(self) -> Floats:
        return solve(self.factor, self._y)

    def held_out_errors(self) -> Floats:
        """Each value less its prediction from all the others, in standard deviations of them."""
        inverse = solve(self.factor, np.eye(len(self._y)))
        return self.whitened_values() @ inverse / squared_norms(inverse)

    def predict(self, x: Floats) -> Floats:
        return self._mean + self._spread * self._process.predict(x)

    def deviation(self, x: Floats) -> Floats:
        """Of a new value from its prediction."""
        return self._spread * np.sqrt(self._process.variance(x) + self.kernel.noise)

    @cached_property
    def _process(self) -> Posterior:
        return Posterior(self.kernel, self._x, self._x, self._y, "fitc")


_ROUNDS = 2  # of fitting the sizes and the length scales in turn


class ShiftModel:
    def __init__(
        self, problem: TrainingData, shapes: Floats, chosen: tuple[int, ...], sizes: Floats
    ) -> None:
        """`shapes` has a row for each shape on offer, and `chosen` indexes those in use."""
        self.problem, self.shapes, self.chosen, self.sizes = problem, shapes, chosen, sizes
        self._rest = problem.y - sizes @ shapes[list(chosen)]
        self.pilot = Pilot(replace(problem, y=self._rest))

    def held_out_error(self) -> float:
        """The mean square, as a share of the variance of the values."""
        unexplained = np.mean(self.pilot.held_out_errors() ** 2)
        return float(unexplained * self._rest.var() / self.problem.y.var())

    def likely_gains(self) -> Floats:
        """The nats of evidence that each shape would gain at the present length scales."""
        whitened = solve(self.pilot.factor, np.ascontiguousarray(self.shapes.T))
        return 0.5 * (self.pilot.whitened_values() @ whitened) ** 2 / squared_norms(whitened)

    def with_shape(self, index: int) -> ShiftModel:
        """The sizes start from plain means, since the present process may have blamed the shift
        on a parameter."""
        chosen, y = (*self.chosen, index), self.problem.y
        design = np.column_stack([self.shapes[list(chosen)].T, np.ones(len(y))])
        tried: list[ShiftModel] = []
        factor = np.eye(len(y), order="F")
        for _ in range(_ROUNDS):
            sizes = np.linalg.lstsq(solve(factor, design), solve(factor, y), rcond=None)[0][:-1]
            tried.append(ShiftModel(self.problem, self.shapes, chosen, sizes.astype(float)))
            factor = tried[-1].pilot.factor
        return min(tried, key=lambda model: model.pilot.neg_log_marginal_likelihood)

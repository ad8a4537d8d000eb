"""A quick exact process on a few rows, for choosing among ways of preparing the data."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from optuna_pdp._surrogates.gp.fit import coarse
from optuna_pdp._surrogates.gp.linalg import solve, squared_norms
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.gp.search import Search
from optuna_pdp._surrogates.protocol import Problem
from optuna_pdp._utils.arrays import Floats, moments
from optuna_pdp._utils.runtime import single_blas_thread

_TOLERANCE = 0.2  # in nats; the choices that rest on a pilot need several


class Pilot:
    """Takes up to 200 rows, whose values need not be standardised. Some column must vary."""

    def __init__(self, problem: Problem) -> None:
        self._x, (self._mean, spread) = problem.x, moments(problem.y)
        self._spread = spread or 1e-9
        self._y = coarse((problem.y - self._mean) / self._spread)
        search = Search(replace(problem, x=coarse(problem.x), y=self._y))
        with single_blas_thread():
            search.explore(_TOLERANCE, n_starts=1)
            self.factor = search.first_factor()  # Cholesky's, of the values' covariance
        self.kernel = search.kernel_of_all()
        # The negative log posterior, in the units of the values as given.
        self.misfit = float(search.value + len(self._y) * np.log(self._spread))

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

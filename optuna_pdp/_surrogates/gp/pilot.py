"""Quick exact processes on a few rows, for choosing among ways of preparing the data."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp.likelihood import solve, squared_norms
from optuna_pdp._surrogates.gp.optimize import KernelSearch, drop_last_bits
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._utils.arrays import Floats, moments
from optuna_pdp._utils.runtime import single_blas_thread

_TOLERANCE = 0.2  # in nats; the choices that rest on a pilot need several
_N_ROUNDS = 2  # of fitting the shapes' sizes and the length scales in turn


class Pilot:
    """An exact process, fitted loosely and from one start.

    It takes up to 200 rows, whose values need not be standardised. Some column must vary.

    Attributes:
        kernel: The fitted kernel, for the standardised values.
        factor: The Cholesky factor of the standardised values' covariance.
        neg_log_marginal_likelihood: With the priors' terms, and in the units of the values as
            given, so that pilots on different scales can be compared.
    """

    def __init__(self, data: TrainingData) -> None:
        self._x = data.x
        self._mean, deviation = moments(data.y)
        self._scale = deviation or 1e-9
        self._y = drop_last_bits((data.y - self._mean) / self._scale)
        search = KernelSearch(replace(data, x=drop_last_bits(data.x), y=self._y))
        with single_blas_thread():
            search.explore(_TOLERANCE, n_starts=1)
            self.factor = search.explored_factor()
        self.kernel = search.full_kernel()
        log_jacobian = len(self._y) * np.log(self._scale)
        self.neg_log_marginal_likelihood = float(search.value + log_jacobian)

    def predict(self, x: Floats) -> Floats:
        """Return the predictions, in the units of the values as given."""
        return self._mean + self._scale * self._process.predict(x)

    def predict_deviation(self, x: Floats) -> Floats:
        """Return the standard deviation of a new value about its prediction."""
        return self._scale * np.sqrt(self._process.variance(x) + self.kernel.noise)

    def whitened_values(self) -> Floats:
        """Return the values with their correlations taken out: `factor`⁻¹ y."""
        return solve(self.factor, self._y)

    def held_out_errors(self) -> Floats:
        """Return each standardised value less its prediction from all the others."""
        inverse_factor = solve(self.factor, np.eye(len(self._y)))
        return self.whitened_values() @ inverse_factor / squared_norms(inverse_factor)

    @cached_property
    def _process(self) -> Posterior:
        return Posterior(self.kernel, self._x, self._x, self._y, "fitc")


class ShiftModel:
    """A function of the inputs whose level shifts or drifts over a sequence of observations.

    A *shape* is a step or a ramp over the rows. The values are modelled as a pilot process plus
    some chosen shapes, each times its *size*.

    Attributes:
        shapes: A row for each shape on offer, with a column for each observation.
        chosen: The indices of the shapes in use.
        sizes: One for each of those.
        pilot: The process of the values less the chosen shapes.
    """

    def __init__(
        self, data: TrainingData, shapes: Floats, chosen: tuple[int, ...], sizes: Floats
    ) -> None:
        self._data = data
        self.shapes = shapes
        self.chosen = chosen
        self.sizes = sizes
        self._unshifted = data.y - sizes @ shapes[list(chosen)]
        self.pilot = Pilot(replace(data, y=self._unshifted))

    def held_out_error(self) -> float:
        """Return the mean squared leave-one-out error, as a share of the values' variance."""
        unexplained = np.mean(self.pilot.held_out_errors() ** 2)
        return float(unexplained * self._unshifted.var() / self._data.y.var())

    def likely_gains(self) -> Floats:
        """Return the nats of evidence that each shape would gain at the present length scales."""
        whitened_shapes = solve(self.pilot.factor, np.ascontiguousarray(self.shapes.T))
        alignment = self.pilot.whitened_values() @ whitened_shapes
        return 0.5 * alignment**2 / squared_norms(whitened_shapes)

    def with_shape(self, index: int) -> ShiftModel:
        """Return the model with one more shape, and with all sizes and the process fitted again.

        The sizes start from ordinary least squares, since the present process may have blamed the
        shift on a parameter. Later rounds weigh the rows by the latest process's covariance.
        """
        y = self._data.y
        chosen = (*self.chosen, index)
        design = np.column_stack([self.shapes[list(chosen)].T, np.ones(len(y))])
        factor = np.eye(len(y), order="F")
        models = []
        for _ in range(_N_ROUNDS):
            solution = np.linalg.lstsq(solve(factor, design), solve(factor, y), rcond=None)[0]
            sizes = solution[:-1].astype(float)  # The last entry is the constant level.
            model = ShiftModel(self._data, self.shapes, chosen, sizes)
            models.append(model)
            factor = model.pilot.factor
        return min(models, key=lambda model: model.pilot.neg_log_marginal_likelihood)

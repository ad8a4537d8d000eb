"""The search for a kernel, and the damped Newton steps that it takes.

1. An exact process on a few rows finds the region. It takes Newton steps, with the average
   information as curvature, from several starts, until two agree or little is left as noise.
2. Its length scales choose the inducing points.
3. The sparse objective finishes on all rows.

Among many columns, those with a plain effect start with a shorter length scale. Step 3 leaves out
the idle ones, unless the residuals show an effect of theirs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp.kernel import Kernel, select_inducing_rows
from optuna_pdp._surrogates.gp.likelihood import (
    MEAN_VARIANCE,
    Evaluation,
    ExactObjective,
    Hyperparameters,
    SparseObjective,
    add_priors,
)
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._utils.arrays import Bools, Floats, Ints, sample_indices

Objective = Callable[[Floats], Evaluation]
# Adds the priors' terms to an evaluation, given its log parameters and the number of rows.
AddPriors = Callable[[Evaluation, Floats, int], Evaluation]

MAX_EXACT_ROWS = 200  # an exact objective costs the cube of this
MAX_SEARCH_ROWS = 2000  # bounds the time of the sparse search; the posterior takes all rows
TOLERANCE = 0.05  # nats; an exact search ends when a step promises less
_TOLERANCE_PER_ROW = 1e-3  # the same on all rows, where each step costs more
LOOSER_FOR_SCORING = 10  # a factor on both; a fold of a cross-validation needs only the mean

# Each start's factor on the inverse length scales, and its noise: usual, rough, smooth.
_STARTS = ((1.0, 0.1), (3.0, 0.01), (0.3, 0.3))
_LITTLE_NOISE = 0.01  # below it, no other start has anything left to explain
_AGREEMENT = 10 * TOLERANCE  # nats; two starts that end this close have found the same optimum

# The ranges in which the hyperparameters are searched, for standardised values:
_INVERSE_LENGTHSCALE_BOUNDS = (1e-4, 100)
_OUTPUTSCALE_BOUNDS = (1e-3, 1e4)
_NOISE_BOUNDS = (1e-6, 10)

_MANY_COLUMNS = 12  # up to this many, none is screened or left out
_FALSE_ALARMS = 0.1  # the chance that any idle column passes for having a plain effect
_PLAIN_EFFECT_BOOST = 4  # the factor on the first 1/ℓ of a column with a plain effect
_IDLE = 0.02  # a column with a smaller 1/ℓ is left out; the bar is lower where all are small
_RECALL_P_VALUE = 0.05  # once one idle column shows a plain effect, those below this return too
_MOST_RECALLS = 3  # each costs another sparse search
_N_BINS = 5  # of a number, when looking for its effect: enough to show a bowl

_MOST_STEPS = 30  # bounds the time of a descent that does not converge
_LONGEST_STEP = 2.0  # in any one logarithm; the curvature says little about points farther away
_DAMPING = 0.3  # times the gradient; limits a step where the curvature is tiny
_STEP_LENGTHS = (1.0, 0.4, 0.1, 0.01)  # fractions of a Newton step, tried until one descends
_OPTIMISM = 2.0  # a whole descent seldom gains more than this many times what one step promises


def search_kernel(data: TrainingData, method: str) -> tuple[Kernel, Ints]:
    """Return the most probable kernel of a plain process, and the indices of its inducing rows."""
    if not data.varying.any():
        switched_off = np.zeros(data.x.shape[1])
        return Kernel(switched_off, data.categorical, outputscale=1e-3, noise=1.0), np.arange(1)
    search = KernelSearch(data)
    search.explore()
    inducing_rows = search.finish(method)
    return search.full_kernel(), inducing_rows


class KernelSearch:
    """A search in progress, which holds the best hyperparameters so far.

    Begin with `explore` or `start_from`, and go on with `finish` or `finish_sparsely`.
    """

    def __init__(
        self, data: TrainingData, priors: AddPriors = add_priors, is_searched: Bools | None = None
    ) -> None:
        """Prepare a search over the columns `is_searched`, by default those that vary."""
        self._data = data
        self._add_priors = priors
        self._is_searched = data.varying if is_searched is None else is_searched
        self._x = data.x[:, self._is_searched]
        self._categorical = data.categorical[self._is_searched]
        self._nu = 2.5
        self._shared_noise_ratio = 0.0
        n_columns = self._x.shape[1]
        self._is_kept = np.ones(n_columns, dtype=bool)  # False for those left out as idle
        self._has_many_columns = n_columns > _MANY_COLUMNS
        self._plain_p_value = _FALSE_ALARMS / n_columns

    @property
    def kernel(self) -> Kernel:
        """The best kernel so far, of the searched columns only."""
        inverse_lengthscales, outputscale, noise = Hyperparameters.from_logs(self._log_parameters)
        return Kernel(
            np.where(self._is_kept, inverse_lengthscales, 0.0),
            self._categorical,
            outputscale,
            noise,
            mean=self._best.mean,
            nu=self._nu,
            shared_noise=self._shared_noise_ratio * noise,
        )

    @property
    def value(self) -> float:
        """The exact objective's least value, with the priors' terms."""
        return self._best.value

    def full_kernel(self) -> Kernel:
        """Return the best kernel for all columns, with those that were not searched off."""
        kernel = self.kernel
        inverse_lengthscales = np.zeros(len(self._is_searched))
        inverse_lengthscales[self._is_searched] = kernel.inverse_lengthscales
        return replace(
            kernel, inverse_lengthscales=inverse_lengthscales, categorical=self._data.categorical
        )

    def explored_factor(self) -> Floats:
        """Return the Cholesky factor of the explored rows' covariance, under the best kernel."""
        factor, _ = self._explored_objective.factorise(self._log_parameters)
        return factor

    def explore(self, tolerance: float = TOLERANCE, n_starts: int = len(_STARTS)) -> None:
        """Minimise the exact objective on a sample of the rows, from up to `n_starts` starts."""
        sample = sample_indices(len(self._x), MAX_EXACT_ROWS, self._data.seed)
        objective = self._exact_objective(sample)
        self._explored_objective = objective
        first_start, *other_starts = self._starts()[:n_starts]
        self._log_parameters, self._best = self._descend(objective, first_start, tolerance)
        for start in other_starts:
            if self.kernel.noise < _LITTLE_NOISE:
                break
            optimum = self._descend(objective, start, tolerance)
            if abs(optimum.evaluation.value - self._best.value) < _AGREEMENT:
                break
            if optimum.evaluation.value < self._best.value:
                self._log_parameters, self._best = optimum

    def start_from(self, kernel: Kernel, curvature: Floats) -> None:
        """Take over what another search found for the searched columns, in place of exploring."""
        parameters = [*kernel.inverse_lengthscales, kernel.outputscale, kernel.noise]
        self._log_parameters = np.log(parameters)
        self._best = Evaluation(np.nan, np.zeros(len(parameters)), curvature, kernel.mean)
        self._nu = kernel.nu
        self._shared_noise_ratio = kernel.shared_noise / kernel.noise

    def finish(self, method: str) -> Ints:
        """Go on to all rows, exactly if there are few, and return the inducing rows' indices."""
        n_rows = len(self._x)
        if n_rows > self._data.n_inducing:
            return self.finish_sparsely(method)
        all_rows = np.arange(n_rows)
        if n_rows > MAX_EXACT_ROWS:
            objective = self._exact_objective(all_rows)
            optimum = self._descend(objective, self._log_parameters, _TOLERANCE_PER_ROW * n_rows)
            self._log_parameters, self._best = optimum
        return all_rows

    def finish_sparsely(self, method: str) -> Ints:
        """Minimise the sparse objective on all rows, and return the inducing rows' indices.

        Among many columns it goes on without the idle ones, unless the residuals call them back.
        """
        if not self._has_many_columns:
            return self._descend_sparsely(method)

        self._is_kept = ~self._idle_columns()
        inducing_rows = self._descend_sparsely(method)
        for _ in range(_MOST_RECALLS):
            p_values = self._residual_p_values(inducing_rows, method)
            is_idle = self._idle_columns()
            if not (p_values[is_idle] < self._plain_p_value).any():
                break
            is_recalled = is_idle & (p_values < _RECALL_P_VALUE)
            self._log_parameters[np.flatnonzero(is_recalled)] = np.log(10 * _IDLE)
            self._is_kept |= is_recalled
            inducing_rows = self._descend_sparsely(method)
        return inducing_rows

    def _starts(self) -> list[Floats]:
        """Return the log parameters from which `explore` starts."""
        n_columns = self._x.shape[1]
        # Distances grow with the root of the number of columns. But at so long a length scale a
        # bowl looks like noise, so columns with a plain effect start as if they were few.
        inverse_lengthscales = np.full(n_columns, min(1.0, 3 / np.sqrt(n_columns)))
        if self._has_many_columns:
            p_values = effect_p_values(self._x, self._data.y, self._categorical)
            inverse_lengthscales[p_values < self._plain_p_value] *= _PLAIN_EFFECT_BOOST
        return [np.log([*(factor * inverse_lengthscales), 1.0, noise]) for factor, noise in _STARTS]

    def _idle_columns(self) -> Bools:
        """Return which columns have so long a length scale that they hardly act."""
        inverse_lengthscales = self.kernel.inverse_lengthscales
        return inverse_lengthscales < _IDLE * min(1.0, inverse_lengthscales.max())

    def _residual_p_values(self, inducing_rows: Ints, method: str) -> Floats:
        """Test each column for an effect on what the best kernel so far leaves unexplained."""
        x = self._x
        y = self._data.y
        posterior = Posterior(self.kernel, x[inducing_rows], x, y, method, runs=self._data.runs)
        return effect_p_values(x, y - posterior.predict(x), self._categorical)

    def _exact_objective(self, indices: Ints) -> ExactObjective:
        """Return the exact objective of these rows."""
        y = self._data.y[indices]
        return ExactObjective(self._x[indices], y, self._categorical, MEAN_VARIANCE)

    def _descend_sparsely(self, method: str) -> Ints:
        """Choose inducing rows, minimise over the kept columns, and return those rows' indices."""
        data = self._data
        inducing_rows = select_inducing_rows(
            self.kernel, self._x, data.y, data.n_inducing, data.seed
        )
        objective = SparseObjective(
            self._x[:, self._is_kept],
            data.y - self._best.mean,
            self._categorical[self._is_kept],
            inducing_rows,
            method,
            self._nu,
            data.runs,
            self._shared_noise_ratio,
            data.fixed_variances,
        )
        tolerance = _TOLERANCE_PER_ROW * len(data.y)
        if data.is_for_scoring:
            tolerance *= LOOSER_FOR_SCORING

        is_free = np.append(self._is_kept, [True, True])  # with the outputscale and the noise
        assert self._best.curvature is not None
        curvature = self._best.curvature[is_free][:, is_free]
        optimum = self._descend(objective, self._log_parameters[is_free], tolerance, curvature)
        self._log_parameters[is_free] = optimum.point
        return inducing_rows

    def _descend(
        self, objective: Objective, start: Floats, tolerance: float, curvature: Floats | None = None
    ) -> Iterate:
        """Minimise the objective plus the priors' terms, within the hyperparameters' bounds."""

        def with_priors(log_parameters: Floats) -> Evaluation:
            self._data.on_step()
            return self._add_priors(objective(log_parameters), log_parameters, len(self._x))

        bounds = log_parameter_bounds(n_columns=len(start) - 2)
        return minimise(with_priors, start, bounds, tolerance, curvature)


def log_parameter_bounds(n_columns: int) -> Floats:
    """Return the lower and the upper bounds of the log parameters, shape (2, n_columns + 2)."""
    by_column = [_INVERSE_LENGTHSCALE_BOUNDS] * n_columns
    return np.log([*by_column, _OUTPUTSCALE_BOUNDS, _NOISE_BOUNDS]).T


def drop_last_bits(values: Floats) -> Floats:
    """Round away the last bits, which depend on the user's units and which a search amplifies."""
    return np.round(values * 2**24) / 2**24


def effect_p_values(x: Floats, values: Floats, categorical: Bools) -> Floats:
    """Test each column by itself for an effect on the values; a small result means a plain one.

    The rows are binned by the column. The bins' means show a bowl as well as a slope, and their
    spreads show a pure interaction. The result is twice the smaller p-value of those two tests, or
    1 for a column with a single bin.
    """
    levels = _standardised(values)
    spreads = _standardised(np.abs(levels))
    p_values = np.ones(x.shape[1])
    for column, codes in enumerate(x.T):
        if not categorical[column]:
            edges = np.quantile(codes, np.arange(1, _N_BINS) / _N_BINS)
            codes = np.searchsorted(edges, codes)
        _, bins = np.unique(codes, return_inverse=True)
        degrees_of_freedom = bins.max()
        if degrees_of_freedom:
            chi_squared = max(_squares_between(bins, levels), _squares_between(bins, spreads))
            p_values[column] = 2 * chdtrc(degrees_of_freedom, chi_squared)
    return p_values


def _squares_between(bins: Ints, standardised: Floats) -> float:
    """Return the sum of squares that the bins' means explain."""
    return np.sum(np.bincount(bins, standardised) ** 2 / np.bincount(bins))


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1.0)


# Damped Newton steps within bounds


class Iterate(NamedTuple):
    """A point of a descent, with the objective's evaluation there."""

    point: Floats
    evaluation: Evaluation


def minimise(
    objective: Objective,
    start: Floats,
    bounds: Floats,
    tolerance: float,
    curvature: Floats | None = None,
    goal: float = np.inf,
) -> Iterate:
    """Descend from `start` until a step promises less than `tolerance`, or none descends.

    If only a value below `goal` is of use, the descent also ends once that seems out of reach.

    L-BFGS-B needs about three times as many evaluations here, because it cannot be told the
    curvature that the exact objective gives almost for free. For an objective without one, the
    descent starts from the given `curvature`, and updates it by BFGS.
    """
    evaluation = objective(start)
    if evaluation.curvature is None:
        evaluation = replace(evaluation, curvature=curvature)
    current = Iterate(start, evaluation)
    for _ in range(_MOST_STEPS):
        step = _newton_step(current, bounds)
        promised_gain = -0.5 * step @ current.evaluation.gradient
        hoped_for = current.evaluation.value - _OPTIMISM * promised_gain
        if promised_gain < tolerance or hoped_for > goal:
            break
        following = _line_search(objective, current, step, bounds)
        if following is None:
            break
        if following.evaluation.curvature is None:
            updated = replace(following.evaluation, curvature=_bfgs_update(current, following))
            following = Iterate(following.point, updated)
        current = following
    return current


def _newton_step(current: Iterate, bounds: Floats) -> Floats:
    """Return a damped Newton step in the coordinates that do not press on a bound."""
    point, evaluation = current
    assert evaluation.curvature is not None
    gradient = evaluation.gradient
    lower, upper = bounds
    free = np.flatnonzero(np.where(gradient > 0, point > lower, point < upper))
    damping = _DAMPING * np.abs(gradient[free]) + 1e-3  # fades at the optimum
    damped_curvature = evaluation.curvature[np.ix_(free, free)] + np.diag(damping)
    step = np.zeros(len(point))
    step[free] = -np.linalg.solve(damped_curvature, gradient[free])
    return step * (_LONGEST_STEP / max(_LONGEST_STEP, np.abs(step).max()))


def _line_search(
    objective: Objective, current: Iterate, step: Floats, bounds: Floats
) -> Iterate | None:
    """Return the first of ever shorter steps that lowers the objective, or None."""
    for length in _STEP_LENGTHS:
        point = np.clip(current.point + length * step, *bounds)
        try:
            evaluation = objective(point)
        except np.linalg.LinAlgError:
            continue
        if evaluation.value < current.evaluation.value:
            return Iterate(point, evaluation)
    return None


def _bfgs_update(before: Iterate, after: Iterate) -> Floats:
    """Return the curvature after a step, by BFGS. Powell's damping keeps it positive definite."""
    curvature = before.evaluation.curvature
    assert curvature is not None
    step = after.point - before.point
    expected_change = curvature @ step
    change = after.evaluation.gradient - before.evaluation.gradient
    expected_along_step = step @ expected_change
    if expected_along_step <= 0:
        return curvature
    if step @ change < 0.2 * expected_along_step:
        weight = 0.8 * expected_along_step / (expected_along_step - step @ change)
        change = weight * change + (1 - weight) * expected_change
    gained = np.outer(change, change) / (step @ change)
    lost = np.outer(expected_change, expected_change) / expected_along_step
    return curvature + gained - lost

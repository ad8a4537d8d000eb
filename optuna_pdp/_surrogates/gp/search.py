"""The default hyperparameter search.

An exact GP on a few rows, from several starts, finds the region. Its length scales choose the
inducing points, and the sparse objective on all rows finishes.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints, sample_indices
from optuna_pdp._surrogates.gp.inducing import most_useful
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.newton import Objective, minimise
from optuna_pdp._surrogates.gp.objective import Evaluation, ExactObjective, SparseObjective
from optuna_pdp._surrogates.protocol import Problem

_START_ROWS = 200
_STARTS = ((1.0, 0.1), (3.0, 0.01), (0.3, 0.3))  # rate and noise: usual, rough, smooth
_LITTLE_NOISE = 0.01  # below it, no other start has anything left to explain
_TOLERANCE = 0.05  # in nats
_TOLERANCE_PER_ROW = 1e-3
_MOST_STEPS = 30

# Weak priors, as terms of the objective.
_RATE_PENALTY = 2.5  # times Σ 1/ℓ: prefers smooth functions of few parameters
_RATE_SUPPORT = 0.3  # times -Σ log 1/ℓ: a parameter switched off on no evidence has no band
_NOISE_SUPPORT = 2.0  # times -log η²: a few trials must not be interpolated as if exact
_LOG_SIGNAL_CENTRE, _LOG_SIGNAL_VARIANCE = 2.5, 4.0
# An optimiser's trials are better than the rest of the space, so their mean is not its level.
_MEAN_VARIANCE = 100.0


def search(problem: Problem, method: str) -> tuple[Kernel, Ints]:
    varying, categorical, y = problem.varying, problem.n_choices > 0, problem.y
    if not varying.any():
        return Kernel(np.zeros(len(varying)), categorical, 1e-3, 1.0), np.arange(1)
    x, used = problem.x[:, varying], categorical[varying]

    def descend(
        objective: Objective, start: Floats, tolerance: float, curvature: Floats | None = None
    ) -> tuple[Floats, Evaluation]:
        def with_priors(point: Floats) -> Evaluation:
            problem.on_step()
            return _add_priors(objective(point), point, len(y))

        return minimise(with_priors, start, _bounds(x.shape[1]), tolerance, _MOST_STEPS, curvature)

    def exact(rows: Ints) -> Objective:
        return ExactObjective(x[rows], y[rows], used, _MEAN_VARIANCE)

    first = exact(sample_indices(len(y), _START_ROWS, problem.seed))
    point, best = descend(first, _start(x.shape[1], *_STARTS[0]), _TOLERANCE)
    for start in _STARTS[1:]:
        if point[-1] < np.log(_LITTLE_NOISE):
            break
        other_point, other = descend(first, _start(x.shape[1], *start), _TOLERANCE)
        if abs(other.value - best.value) < 10 * _TOLERANCE:
            break  # Two starts agree.
        if other.value < best.value:
            point, best = other_point, other

    inducing = np.arange(len(y))
    if len(y) > problem.n_inducing:
        kernel = _kernel(point, used, best.mean)
        inducing = most_useful(kernel, x, y, problem.n_inducing, problem.seed)
        sparse = SparseObjective(x, y - best.mean, used, inducing, method)
        point, _ = descend(sparse, point, _TOLERANCE_PER_ROW * len(y), best.curvature)
    elif len(y) > _START_ROWS:
        point, best = descend(exact(inducing), point, _TOLERANCE_PER_ROW * len(y))
    rates = np.zeros(len(varying))
    rates[varying] = np.exp(point[:-2])
    return replace(_kernel(point, categorical, best.mean), rates=rates), inducing


def _kernel(point: Floats, categorical: Bools, mean: float) -> Kernel:
    signal, noise = np.exp(point[-2:])
    return Kernel(np.exp(point[:-2]), categorical, signal, noise, mean)


def _start(n_columns: int, rate: float, noise: float) -> Floats:
    # Distances grow with the root of the number of columns.
    return np.log([*[rate * min(1.0, 3 / np.sqrt(n_columns))] * n_columns, 1.0, noise])


def _bounds(n_columns: int) -> Floats:
    return np.log([*[(1e-4, 100)] * n_columns, (1e-3, 1e4), (1e-6, 10)]).T


def _add_priors(found: Evaluation, point: Floats, n_rows: int) -> Evaluation:
    log_rates, log_noise = point[:-2], point[-1]
    penalties = _RATE_PENALTY * np.exp(log_rates)
    # Shared among many columns, so that the inert ones together stay negligible.
    support = _RATE_SUPPORT * min(1.0, 10 / len(log_rates))
    signal_pull = (point[-2] - _LOG_SIGNAL_CENTRE) / _LOG_SIGNAL_VARIANCE
    noise_support = min(_NOISE_SUPPORT, n_rows / 20)  # never more than a tenth of the data's say
    value = (
        penalties.sum()
        - support * log_rates.sum()
        + 0.5 * _LOG_SIGNAL_VARIANCE * signal_pull**2
        - noise_support * log_noise
    )
    gradient = np.append(penalties - support, [signal_pull, -noise_support])
    curvature = found.curvature
    if curvature is not None:
        # The average information misses the bend near a rate of zero, where support balances it.
        bends = np.append(penalties + 2 * support, [1 / _LOG_SIGNAL_VARIANCE, 0.0])
        curvature = curvature + np.diag(bends)
    return Evaluation(found.value + value, found.gradient + gradient, curvature, found.mean)

"""The default hyperparameter search."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from optuna_pdp._arrays import Floats, Ints, sample_indices
from optuna_pdp._surrogates.gp.inducing import choose_inducing
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.objective import ExactObjective, SparseObjective
from optuna_pdp._surrogates.protocol import Problem


def search(problem: Problem, method: str) -> tuple[Kernel, Ints]:
    varying = problem.varying
    x, y, categorical = problem.x[:, varying], problem.y, problem.n_choices[varying] > 0
    first = sample_indices(len(y), 200, problem.seed)
    start = np.log([*[min(1, 3 / np.sqrt(x.shape[1]))] * x.shape[1], 1.0, 0.1])
    best = _minimise(ExactObjective(x[first], y[first], categorical), start)
    inducing = np.arange(len(y))
    if len(y) > problem.n_inducing:
        kernel = Kernel(np.exp(best[:-2]), categorical, *np.exp(best[-2:]))
        inducing = choose_inducing(kernel, x, problem.n_inducing)
        best = _minimise(SparseObjective(x, y, categorical, inducing, method), best)
    rates = np.zeros(len(varying))
    rates[varying] = np.exp(best[:-2])
    return Kernel(rates, problem.n_choices > 0, *np.exp(best[-2:])), inducing


def _minimise(objective: Callable[[Floats], tuple[float, Floats]], start: Floats) -> Floats:
    def penalised(point: Floats) -> tuple[float, Floats]:
        value, gradient = objective(point)
        rates = np.exp(point[:-2])
        gradient[:-2] += 2 * rates
        gradient[-2] += point[-2] / 4
        return value + 2 * rates.sum() + point[-2] ** 2 / 8, gradient

    bounds = np.log([*[(1e-4, 100)] * (len(start) - 2), (1e-3, 1e4), (1e-6, 10)])
    options = {"maxiter": 50, "ftol": 1e-4}
    return minimize(penalised, start, jac=True, bounds=bounds, options=options).x

"""Chooses the new runs that would narrow the curves' bands most: a greedy I-optimal design."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._surrogates.base import Surrogate
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._utils.arrays import Floats, Ints

# A column, its grid of codes, and the inputs that its curve averages over.
CurveInputs = tuple[int, Floats, Floats]

_LEAST_VARIANCE = 1e-12  # keeps a candidate whose result is already known from dividing by zero


def select_most_informative(
    surrogate: Surrogate, curves: Sequence[CurveInputs], candidates: Floats, count: int
) -> Ints:
    """Return the indices of the candidates that, in turn, remove most of the curves' variance.

    That variance is summed over all points of all curves.
    """
    process = surrogate.gaussian_process()
    assert isinstance(process, Posterior)
    reduction = _VarianceReduction(process, curves, candidates)
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = reduction.gains()
        gains[chosen] = -1.0
        best = int(gains.argmax())
        chosen.append(best)
        reduction.observe(best)
    return np.array(chosen, dtype=np.intp)


class _VarianceReduction:
    """The covariances of the curves' points with the candidates, given those chosen so far."""

    def __init__(
        self, posterior: Posterior, curves: Sequence[CurveInputs], candidates: Floats
    ) -> None:
        kernel = posterior.kernel
        self._posterior = posterior
        self._candidates = candidates
        self._with_inducing = kernel.correlation(candidates, posterior.inducing)
        self._covariances = posterior.covariance(
            _curve_correlations(kernel, curves, candidates),
            _curve_correlations(kernel, curves, posterior.inducing),
            self._with_inducing,
        )
        self._result_variances = posterior.variance(candidates) + posterior.run_variance(candidates)
        # A Cholesky factor of the candidates' covariance, with a row for each one that is chosen:
        self._factor = np.empty((0, len(candidates)))

    def gains(self) -> Floats:
        """Return, for each candidate, the variance that a run there would remove."""
        squares = np.sum(self._covariances**2, axis=0)
        return squares / np.maximum(self._result_variances, _LEAST_VARIANCE)

    def observe(self, index: int) -> None:
        """Condition on a run at that candidate. Its result does not matter to variances."""
        posterior = self._posterior
        prior = posterior.kernel.correlation(self._candidates[[index]], self._candidates)
        [covariances] = posterior.covariance(
            prior, self._with_inducing[[index]], self._with_inducing
        )
        deviation = np.sqrt(max(self._result_variances[index], _LEAST_VARIANCE))
        factor_row = (covariances - self._factor[:, index] @ self._factor) / deviation
        self._covariances -= np.outer(self._covariances[:, index] / deviation, factor_row)
        self._result_variances -= factor_row**2
        self._factor = np.vstack([self._factor, factor_row])


def _curve_correlations(kernel: Kernel, curves: Sequence[CurveInputs], x: Floats) -> Floats:
    """Return the prior correlations of all curves' points with `x`, shape (points, len(x))."""
    by_curve = []
    for column, grid, background in curves:
        of_others = kernel.correlation(background, x, kernel.active_except((column,))).mean(axis=0)
        by_curve.append(of_others * kernel.factor(column, grid, x[:, column]))
    return np.vstack(by_curve)

"""Which new runs would narrow the curves' bands most: a greedy I-optimal design."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._surrogates.base import Surrogate
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._utils.arrays import Floats, Ints

# A column, its grid of codes, and the inputs that its curve averages over.
CurveInputs = tuple[int, Floats, Floats]


def most_informative(
    surrogate: Surrogate, curves: Sequence[CurveInputs], candidates: Floats, count: int
) -> Ints:
    """The candidates that, one after another, remove most of the curves' summed variance."""
    process = surrogate.gaussian_process()
    assert isinstance(process, Posterior)
    reduction = _VarianceReduction(process, curves, candidates)
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = reduction.gains()
        gains[chosen] = -1.0
        chosen.append(int(gains.argmax()))
        reduction.observe(chosen[-1])
    return np.array(chosen, dtype=np.intp)


class _VarianceReduction:
    """The covariances of the curves' points with the candidates, given those chosen so far."""

    def __init__(self, posterior: Posterior, curves: Sequence[CurveInputs], x: Floats) -> None:
        self._posterior, self._x = posterior, x
        self._with_inducing = posterior.kernel.correlation(x, posterior.inducing)
        parts = [_curve_correlations(posterior, curve, x) for curve in curves]
        prior, at_inducing = (np.vstack(part) for part in zip(*parts, strict=True))
        self._cross = posterior.covariance(prior, at_inducing, self._with_inducing)
        self._variances = posterior.variance(x) + posterior.run_variance(x)
        self._observed = np.empty((0, len(x)))

    def gains(self) -> Floats:
        """By candidate, the variance that a run there would remove."""
        return np.sum(self._cross**2, axis=0) / np.maximum(self._variances, 1e-12)

    def observe(self, index: int) -> None:
        """Condition on a run at that candidate, whose result does not matter to variances."""
        posterior, with_inducing = self._posterior, self._with_inducing
        prior = posterior.kernel.correlation(self._x[[index]], self._x)
        [row] = posterior.covariance(prior, with_inducing[[index]], with_inducing)
        deviation = np.sqrt(max(self._variances[index], 1e-12))
        row = (row - self._observed[:, index] @ self._observed) / deviation
        self._cross -= np.outer(self._cross[:, index] / deviation, row)
        self._variances -= row**2
        self._observed = np.vstack([self._observed, row])


def _curve_correlations(posterior: Posterior, curve: CurveInputs, x: Floats) -> list[Floats]:
    """Of a curve's points with `x`, and with the inducing points."""
    (column, grid, rows), kernel = curve, posterior.kernel
    others = [other for other in kernel.active if other != column]
    return [
        kernel.correlation(rows, b, others).mean(axis=0) * kernel.factor(column, grid, b[:, column])
        for b in (x, posterior.inducing)
    ]

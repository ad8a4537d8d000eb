"""The exact negative log evidence of a warped process, with its gradient and curvature.

A *point* holds the logarithms of the D rates, the signal and the noise, as in `gp`; then the
logarithms of the luck and the two poles; then the D bends.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from optuna_pdp._surrogates.gp.kernel import Kernel, bend
from optuna_pdp._surrogates.gp.linalg import JITTER, cholesky, invert
from optuna_pdp._surrogates.gp.objective import Evaluation
from optuna_pdp._surrogates.gp.priors import MEAN_VARIANCE
from optuna_pdp._utils.arrays import Bools, Floats, Ints

_STEP = 1e-5  # of the finite differences along a bend


def parts(point: np.ndarray) -> list[np.ndarray]:
    """Views of the rates; the signal, noise and luck; the poles; and the bends."""
    n_columns = (len(point) - 5) // 2
    ends = (0, n_columns, n_columns + 3, n_columns + 5, len(point))
    return [point[start:end] for start, end in pairwise(ends)]


class WarpedEvidence:
    def __init__(
        self,
        x: Floats,
        t: Floats,
        categorical: Bools,
        runs: Ints | None,
        extra_noise: Floats | None = None,
    ) -> None:
        self._x, self._t, self._categorical = x, t, categorical
        self._extra_noise = 0.0 if extra_noise is None else extra_noise
        self._same_run = None if runs is None else (runs[:, None] == runs).astype(float)

    def kernel(self, point: Floats, rough: bool) -> Kernel:
        log_rates, log_variances, _, bends = parts(point)
        signal, noise, luck = np.exp(log_variances).tolist()
        luck *= self._same_run is not None
        rates = np.exp(log_rates)
        return Kernel(rates, self._categorical, signal, noise, rough=rough, bends=bends, luck=luck)

    def __call__(self, point: Floats, rough: bool) -> Evaluation:
        kernel = self.kernel(point, rough)
        z, z_by_pole, jacobian, jacobian_by_pole = self._warped(parts(point)[2])
        covariances = kernel.signal * kernel.correlation(self._x, self._x)
        shared = None if self._same_run is None else kernel.luck * self._same_run
        matrix = covariances + (MEAN_VARIANCE if shared is None else MEAN_VARIANCE + shared)
        factor = cholesky(matrix, kernel.signal * JITTER + kernel.noise + self._extra_noise)
        inverse_factor = invert(factor)
        inverse = inverse_factor.T @ inverse_factor
        alpha = inverse @ z
        value = 0.5 * z @ alpha + np.log(factor.diagonal()).sum() - jacobian

        # For each parameter of the covariance K: tr(K⁻¹ ∂K), and ∂K α.
        traces, pushed = np.zeros(len(point)), np.zeros((len(point), len(z)))
        rates, (signal, noise, luck), poles, bends = parts(np.arange(len(point)))
        by_column = self._along_columns(kernel, covariances, inverse, alpha)
        for places, (trace, push) in zip(np.column_stack([rates, bends]), by_column, strict=True):
            traces[places], pushed[places] = trace, push
        traces[signal], pushed[signal] = np.vdot(inverse, covariances), covariances @ alpha
        traces[noise], pushed[noise] = kernel.noise * inverse.trace(), kernel.noise * alpha
        if shared is not None:
            traces[luck], pushed[luck] = np.vdot(inverse, shared), shared @ alpha
        # A pole moves z, which acts on the fit as a push of -2 ∂z would.
        traces[poles], pushed[poles] = -2 * jacobian_by_pole, -2 * z_by_pole
        whitened = pushed @ inverse_factor.T  # for the average information, as in `gp`
        gradient, curvature = 0.5 * (traces - pushed @ alpha), 0.5 * whitened @ whitened.T
        return Evaluation(value, gradient, curvature, MEAN_VARIANCE * alpha.sum())

    def _warped(self, log_poles: Floats) -> tuple[Floats, Floats, float, Floats]:
        """z and the logarithm of its Jacobian, each followed by its derivatives by the poles."""
        poles, n = np.exp(log_poles)[:, None], len(self._t)
        distances = poles + np.array([self._t, 1 - self._t])  # from each pole
        rows = np.vstack([np.log(distances[0] / distances[1]), [[1], [-1]] * poles / distances])
        rows -= rows.mean(axis=1, keepdims=True)
        scale = rows[0].std() or 1.0
        z, moves = rows[0] / scale, rows[1:] / scale
        growths, slopes = moves @ z / n, (1 / distances).sum(axis=0)  # of log scale; of the warp
        by_pole = -(poles / distances**2 / slopes).sum(axis=1) - n * growths
        return z, moves - np.outer(growths, z), np.log(slopes / scale).sum(), by_pole

    def _along_columns(
        self, kernel: Kernel, covariances: Floats, inverse: Floats, alpha: Floats
    ) -> Iterator[tuple[Floats, Floats]]:
        """tr(K⁻¹ ∂K) and ∂K α, for each column's rate and bend.

        Both only move the rows along the column, by some δ. With E the derivative of K by the
        signed difference of two rows, ∂K = E ∘ (δ_i - δ_j), so one E serves both.
        """
        assert kernel.bends is not None
        bent, after, before = (bend(self._x, kernel.bends + h) for h in (0, _STEP, -_STEP))
        by_bend, (slopes, work) = (after - before) / (2 * _STEP), np.empty((2, *inverse.shape))
        for column, rate in enumerate(kernel.rates * math.sqrt(3 if kernel.rough else 5)):
            codes = self._x[:, column]
            if kernel.categorical[column]:
                np.multiply(covariances, codes[:, None] != codes, out=slopes)
                factors = np.append(-(rate**2) / _damping(np.array([rate]), kernel.rough), 0.0)
                yield factors * np.vdot(inverse, slopes), np.outer(factors, slopes @ alpha)
                continue
            places = rate * bent[:, column]
            np.subtract(places[:, None], places, out=slopes)
            slopes /= _damping(np.abs(slopes, out=work), kernel.rough)
            slopes *= covariances
            moves = -np.array([places, rate * by_bend[:, column]])
            sums = np.vstack([alpha, moves * alpha]) @ slopes.T
            yield 2 * moves @ np.einsum("ij,ij->i", inverse, slopes), moves * sums[0] - sums[1:]


def _damping(u: Floats, rough: bool) -> Floats:
    """-u / (∂ log c / ∂u), in place: 1 + u if rough, and else (3 + 3u + u²) / (1 + u)."""
    u += 1.0
    if not rough:
        u += 1.0 + 1.0 / u
    return u

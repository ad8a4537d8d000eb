"""Negative log marginal likelihoods with their gradients, without the constant (N/2) ln 2π.

Each takes the logarithms of (rates..., signal, noise) and differentiates with respect to them.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.linalg import blas, lapack

from optuna_pdp._surrogates.gp.kernel import Pairs
from optuna_pdp._surrogates.gp.linalg import JITTER, cholesky, invert, squared_norms
from optuna_pdp._surrogates.gp.noise import Noise
from optuna_pdp._utils.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Evaluation:
    value: float
    gradient: Floats
    curvature: Floats | None = None  # a positive semi-definite stand-in for the Hessian
    mean: float = 0.0  # the most probable constant level


class ExactObjective:
    """Rasmussen and Williams (2006), equations 5.8 and 5.9, about an unknown constant level."""

    def __init__(self, x: Floats, y: Floats, categorical: Bools, mean_variance: float) -> None:
        self._y, self._mean_variance = y, mean_variance
        right, left = np.triu_indices(len(y))  # LAPACK's packed order of a lower triangle
        self._pairs = Pairs(x, categorical, left, right)
        self._lower = right * len(y) + left  # the pairs' places in a column-major matrix

    def factorised(self, log_parameters: Floats) -> tuple[Floats, Floats]:
        """The Cholesky factor of the values' covariance, and the function's covariances, packed."""
        parameters, n = np.exp(log_parameters), len(self._y)
        rates, (signal, noise) = parameters[:-2], parameters[-2:]
        covariances = signal * self._pairs.correlation(rates)
        matrix = np.zeros(n * n)
        matrix[self._lower] = covariances + self._mean_variance
        return cholesky(matrix.reshape(n, n).T, signal * JITTER + noise), covariances

    def __call__(self, log_parameters: Floats) -> Evaluation:
        parameters = np.exp(log_parameters)
        rates, (signal, noise) = parameters[:-2], parameters[-2:]
        y, n = self._y, len(self._y)
        factor, covariances = self.factorised(log_parameters)
        alpha = lapack.dpotrs(factor, y, lower=True)[0]
        value = 0.5 * y @ alpha + np.log(factor.diagonal()).sum()

        inverse_factor = invert(factor)
        inverse = inverse_factor.T @ inverse_factor
        trace = inverse.trace()
        packed_inverse = inverse.take(self._lower)
        traces, pushed = [], []  # tr(K⁻¹ ∂K) and ∂K α, for each parameter
        by_rate = self._pairs.derivatives(rates, covariances)
        for derivative in chain(by_rate, [covariances]):
            traces.append(2 * packed_inverse @ derivative)
            pushed.append(blas.dspmv(n, 1.0, derivative, alpha, lower=True))
        traces[-1] -= signal * (1 - JITTER) * trace  # the diagonal was counted twice
        pushed[-1] += signal * JITTER * alpha
        directions = np.array([*pushed, noise * alpha])
        gradient = 0.5 * (np.array([*traces, noise * trace]) - directions @ alpha)
        # The average information of Gilmour, Thompson and Cullis (1995).
        whitened = directions @ inverse_factor.T
        curvature = 0.5 * whitened @ whitened.T
        return Evaluation(value, gradient, curvature, self._mean_variance * alpha.sum())


class SparseObjective:
    """FITC's likelihood or VFE's bound, with the rows `inducing` as inducing points."""

    def __init__(
        self,
        x: Floats,
        y: Floats,
        categorical: Bools,
        inducing: Ints,
        method: str,
        rough: bool = False,
        runs: Ints | None = None,
        luck_ratio: float = 0.0,
        extra_noise: Floats | None = None,
    ) -> None:
        """The rows of one of the `runs` share a further noise, of `luck_ratio` times η²."""
        self._y, self._inducing, self._fitc = y, inducing, method == "fitc"
        self._rough, self._runs, self._luck_ratio = rough, runs, luck_ratio
        self._extra_noise = np.zeros(len(y)) if extra_noise is None else extra_noise
        left, right = np.repeat(inducing, len(y)), np.tile(np.arange(len(y)), len(inducing))
        self._pairs = Pairs(x, categorical, left, right)

    def __call__(self, log_parameters: Floats) -> Evaluation:
        parameters = np.exp(log_parameters)
        rates, (signal, noise) = parameters[:-2], parameters[-2:]
        y = self._y
        cross = self._pairs.correlation(rates, self._rough).reshape(len(self._inducing), len(y))
        whiten = np.sqrt(signal) * invert(cholesky(cross[:, self._inducing], JITTER))
        v = whiten @ cross
        unexplained = np.maximum(signal - squared_norms(v), 0.0)
        diagonal = noise + self._extra_noise + unexplained * self._fitc
        luck = 0.0 if self._runs is None else self._luck_ratio * noise
        covariance = Noise(diagonal, self._runs, luck)
        scaled, weighted = covariance.whiten(v), covariance.solve(v)
        b_factor = cholesky(scaled @ scaled.T, 1.0)
        b_whiten = invert(b_factor)
        solved = (b_whiten.T @ b_whiten) @ weighted  # B⁻¹ V Λ⁻¹
        beta = b_whiten.T @ (b_whiten @ (weighted @ y))
        residuals = y - beta @ v
        alpha = covariance.solve(residuals)  # (Q + Λ)⁻¹ y

        data_fit = 0.5 * (residuals @ alpha + beta @ beta)
        complexity = 0.5 * covariance.log_determinant() + np.log(b_factor.diagonal()).sum()
        trace_term = 0.0 if self._fitc else 0.5 * unexplained.sum() / noise

        leverage = np.einsum("ij,ij->j", weighted, solved)
        by_diagonal = 0.5 * (covariance.inverse_diagonal() - leverage - alpha**2)
        by_noise = noise * by_diagonal.sum() - trace_term
        if luck:
            left, right, shared = map(covariance.sums_by_run, (weighted, solved, alpha))
            trace = covariance.solve(np.ones(len(y))).sum() - np.vdot(left, right)
            by_noise += 0.5 * luck * (trace - shared @ shared)
        by_unexplained = by_diagonal if self._fitc else np.full(len(y), 0.5 / noise)
        by_v = solved  # becomes ∂/∂V, in place
        by_v -= np.outer(beta, alpha)
        by_v -= np.multiply(v, 2 * by_unexplained, out=scaled)
        projected = by_v @ v.T
        by_cross = whiten.T @ by_v
        # c(Z, Z) is part of c(Z, X), so its share of the gradient joins the same pairs.
        by_cross[:, self._inducing] -= (0.5 / signal) * (whiten.T @ projected @ whiten)
        by_cross *= cross
        by_signal = 0.5 * projected.trace() + signal * by_unexplained.sum()
        by_rates = self._pairs.gradient(rates, by_cross.ravel(), self._rough)
        gradient = np.append(by_rates, [by_signal, by_noise])
        return Evaluation(data_fit + complexity + trace_term, gradient)

"""Triangular algebra straight from LAPACK: SciPy's checks cost as much as a 100 × 100 solve.

The covariance Λ of the rows' noise: a diagonal, and the luck that a run's rows share.

Negative log marginal likelihoods with their gradients, without the constant (N/2) ln 2π.

Each takes the logarithms of (rates..., signal, noise) and differentiates with respect to them.

Weak priors, as terms of an objective. A point holds the logarithms of the rates, the signal
and the noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.linalg import blas, lapack

from optuna_pdp._surrogates.gp.kernel import Pairs
from optuna_pdp._utils.arrays import Bools, Floats, Ints

JITTER = 1e-10  # added to the diagonal of a correlation matrix


def cholesky(matrix: Floats, diagonal: Floats | float = 0.0) -> Floats:
    """The lower factor of the matrix with more on its diagonal, from its lower triangle."""
    shifted = np.array(matrix, order="F")
    shifted[np.diag_indices(len(shifted))] += diagonal
    factor, failed = lapack.dpotrf(shifted, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
    return factor


def solve(factor: Floats, right: Floats, transposed: bool = False) -> Floats:
    """L⁻¹ right, or L⁻ᵀ right."""
    if right.ndim == 1:
        return blas.dtrsv(factor, right, lower=True, trans=transposed)
    if right.flags.c_contiguous:
        return blas.dtrsm(1.0, factor, right.T, side=1, lower=True, trans_a=not transposed).T
    return blas.dtrsm(1.0, factor, right, lower=True, trans_a=transposed)


def invert(factor: Floats) -> Floats:
    """L⁻¹. The search multiplies by it, which is quicker than solving and exact enough there."""
    return lapack.dtrtri(factor, lower=True)[0]


def squared_norms(matrix: Floats) -> Floats:
    """Of the columns."""
    return np.einsum("ij,ij->j", matrix, matrix)


class Noise:
    """Λ = D + luck Σ_g 1_g 1_gᵀ, where 1_g marks the rows of run g, which must be neighbours.

    With p_g = 1_gᵀ D⁻¹ 1_g, a run's block has the determinant |D| (1 + luck p_g), and an inverse
    by Sherman and Morrison's formula. Methods act on the last axis of their argument.
    """

    def __init__(self, diagonal: Floats, runs: Ints | None = None, luck: float = 0.0) -> None:
        self._diagonal, self._luck = diagonal, 0.0 if runs is None else luck
        if runs is not None and luck:
            is_first = np.append(True, runs[1:] != runs[:-1])
            self._starts, self._run_of = np.flatnonzero(is_first), np.cumsum(is_first) - 1
            self._growths = 1 + luck * self.sums_by_run(1 / diagonal)

    def sums_by_run(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=-1)

    def log_determinant(self) -> float:
        own = np.log(self._diagonal).sum()
        return float(own + np.log(self._growths).sum() if self._luck else own)

    def inverse_diagonal(self) -> Floats:
        shared = self._luck / self._growths[self._run_of] / self._diagonal if self._luck else 0.0
        return (1 - shared) / self._diagonal

    def solve(self, values: Floats) -> Floats:
        """Λ⁻¹ values."""
        if self._luck:
            values = values - self._shared(values, self._growths)
        return values / self._diagonal

    def whiten(self, values: Floats) -> Floats:
        """W values, where Wᵀ W = Λ⁻¹."""
        if self._luck:
            values = values - self._shared(values, self._growths + np.sqrt(self._growths))
        return values / np.sqrt(self._diagonal)

    def _shared(self, values: Floats, divisors: Floats) -> Floats:
        sums = self.sums_by_run(values / self._diagonal)
        return (self._luck * sums / divisors)[..., self._run_of]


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


# An optimiser's trials are better than the rest of the space, so their mean is not its level.
MEAN_VARIANCE = 100.0

_RATE_PENALTY = 2.5  # times Σ 1/ℓ: prefers smooth functions of few parameters
_RATE_SUPPORT = 0.3  # times -Σ log 1/ℓ: a parameter switched off on no evidence has no band
_NOISE_SUPPORT = 2.0  # times -log η²: a few trials must not be interpolated as if exact
_LOG_SIGNAL_CENTRE, _LOG_SIGNAL_VARIANCE = 2.5, 4.0


def add_priors(found: Evaluation, point: Floats, n_rows: int) -> Evaluation:
    value, gradient, bends = _kernel_terms(point[:-1])
    # Never more than a tenth of the data's say.
    noise_support = min(_NOISE_SUPPORT, n_rows / 20)
    curvature = found.curvature
    return Evaluation(
        found.value + (value - noise_support * point[-1]),
        found.gradient + np.append(gradient, -noise_support),
        None if curvature is None else curvature + np.diag(np.append(bends, 0.0)),
        found.mean,
    )


def _kernel_terms(point: Floats) -> tuple[float, Floats, Floats]:
    log_rates = point[:-1]
    penalties = _RATE_PENALTY * np.exp(log_rates)
    # Shared among many columns, so that the inert ones together stay negligible.
    support = _RATE_SUPPORT * min(1.0, 10 / len(log_rates))
    signal_pull = (point[-1] - _LOG_SIGNAL_CENTRE) / _LOG_SIGNAL_VARIANCE
    value = (
        penalties.sum() - support * log_rates.sum() + 0.5 * _LOG_SIGNAL_VARIANCE * signal_pull**2
    )
    # The average information misses the bend near a rate of zero, where support balances it.
    bends = np.append(penalties + 2 * support, 1 / _LOG_SIGNAL_VARIANCE)
    return value, np.append(penalties - support, signal_pull), bends

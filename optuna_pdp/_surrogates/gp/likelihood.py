"""The objectives that a kernel search minimises, and the linear algebra beneath them.

Each is a negative log marginal likelihood, without the constant (N/2) ln 2π. It takes
`log_parameters`, the logarithms of the D inverse length scales, the outputscale and the noise, and
differentiates with respect to those. A variable `by_a` holds the derivative of the value by a.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from optuna_pdp._surrogates.gp.kernel import RowPairs
from optuna_pdp._utils.arrays import Bools, Floats, Ints

JITTER = 1e-10  # added to the diagonal of a correlation matrix, to keep it positive definite
# The prior variance of the constant level. It is wide because an optimiser's trials are better
# than the rest of the space, so their mean is not its level.
MEAN_VARIANCE = 100.0

# The weak priors of a plain process:
_ROUGHNESS_PENALTY = 2.5  # times Σ 1/ℓ: prefers smooth functions of few parameters
_EFFECT_SUPPORT = 0.3  # times -Σ log 1/ℓ: a parameter switched off on no evidence has no band
_MOST_SUPPORTED_COLUMNS = 10  # more divide that support, so the inert ones stay negligible in sum
_NOISE_SUPPORT = 2.0  # times -log η²: a few trials must not be interpolated as if exact
_LOG_OUTPUTSCALE_MEAN = 2.5  # of a normal prior, which keeps the outputscale from running away
_LOG_OUTPUTSCALE_VARIANCE = 4.0  # wide, so that the data decide


@dataclass(frozen=True, eq=False)
class Evaluation:
    """An objective's value and derivatives at one point."""

    value: float
    gradient: Floats
    curvature: Floats | None = None  # a positive semi-definite stand-in for the Hessian
    mean: float = 0.0  # the most probable constant level


class Hyperparameters(NamedTuple):
    """What a vector of `log_parameters` stands for."""

    inverse_lengthscales: Floats
    outputscale: float
    noise: float

    @classmethod
    def from_logs(cls, log_parameters: Floats) -> Hyperparameters:
        parameters = np.exp(log_parameters)
        return cls(parameters[:-2], parameters[-2], parameters[-1])


class ExactObjective:
    """The objective of an exact Matérn 5/2 process about an unknown constant level.

    See Rasmussen and Williams (2006), equations 5.8 and 5.9. K is the values' covariance, and
    α = K⁻¹ y. Symmetric matrices are *packed*: only their lower triangle is held, as a vector.
    """

    def __init__(self, x: Floats, y: Floats, categorical: Bools, mean_variance: float) -> None:
        self._y = y
        self._mean_variance = mean_variance
        right, left = np.triu_indices(len(y))  # LAPACK's packed order of a lower triangle
        self._pairs = RowPairs(x, categorical, left, right)
        self._packed_indices = right * len(y) + left  # the pairs' places in a column-major matrix

    def __call__(self, log_parameters: Floats) -> Evaluation:
        inverse_lengthscales, outputscale, noise = Hyperparameters.from_logs(log_parameters)
        y = self._y
        factor, covariances = self.factorise(log_parameters)
        alpha = lapack.dpotrs(factor, y, lower=True)[0]
        value = 0.5 * y @ alpha + np.log(factor.diagonal()).sum()

        inverse_factor = invert(factor)
        inverse = inverse_factor.T @ inverse_factor
        inverse_trace = inverse.trace()
        doubled_inverse = 2 * inverse.take(self._packed_indices)  # An entry stands for two.

        # For each parameter, tr(K⁻¹ ∂K) and ∂K α. First the length scales and the outputscale:
        traces = []
        pushes = []
        along_columns = self._pairs.derivatives(inverse_lengthscales, covariances)
        for derivative in chain(along_columns, [covariances]):
            traces.append(doubled_inverse @ derivative)
            pushes.append(blas.dspmv(len(y), 1.0, derivative, alpha, lower=True))
        traces[-1] -= outputscale * (1 - JITTER) * inverse_trace  # The diagonal was counted twice.
        pushes[-1] += outputscale * JITTER * alpha
        # Then the noise:
        traces.append(noise * inverse_trace)
        pushes.append(noise * alpha)

        gradient, curvature = gradient_and_curvature(
            np.array(traces), np.array(pushes), alpha, inverse_factor
        )
        return Evaluation(value, gradient, curvature, self._mean_variance * alpha.sum())

    def factorise(self, log_parameters: Floats) -> tuple[Floats, Floats]:
        """Return the Cholesky factor of K, and the function's own covariances, packed."""
        inverse_lengthscales, outputscale, noise = Hyperparameters.from_logs(log_parameters)
        n_rows = len(self._y)
        covariances = outputscale * self._pairs.correlation(inverse_lengthscales)
        column_major = np.zeros(n_rows * n_rows)
        column_major[self._packed_indices] = covariances + self._mean_variance
        matrix = column_major.reshape(n_rows, n_rows).T
        return cholesky(matrix, outputscale * JITTER + noise), covariances


def gradient_and_curvature(
    traces: Floats, pushes: Floats, alpha: Floats, inverse_factor: Floats
) -> tuple[Floats, Floats]:
    """Return an exact objective's gradient and curvature, from each parameter's effect on K.

    `traces` holds each tr(K⁻¹ ∂K), and the rows of `pushes` each ∂K α. The curvature is the average
    information of Gilmour, Thompson and Cullis (1995).
    """
    gradient = 0.5 * (traces - pushes @ alpha)
    whitened = pushes @ inverse_factor.T
    return gradient, 0.5 * whitened @ whitened.T


class _SparseSolution(NamedTuple):
    """What the value of a sparse objective and its gradient have in common."""

    cross: Floats  # c(Z, X)
    whiten: Floats  # s L⁻¹
    v: Floats
    covariance: NoiseCovariance  # Λ
    weighted: Floats  # V Λ⁻¹
    solved: Floats  # B⁻¹ V Λ⁻¹
    beta: Floats  # B⁻¹ V Λ⁻¹ y
    alpha: Floats  # (Q + Λ)⁻¹ y
    trace_term: float  # VFE's charge for the variance that Q misses; 0 for FITC
    scratch: Floats  # an array of V's shape that is free to be overwritten


class SparseObjective:
    """The objective of a sparse process: FITC's likelihood, or VFE's bound on the likelihood."""

    def __init__(
        self,
        x: Floats,
        y: Floats,
        categorical: Bools,
        inducing_rows: Ints,
        method: str,
        nu: float = 2.5,
        runs: Ints | None = None,
        shared_noise_ratio: float = 0.0,
        extra_noise: Floats | None = None,
    ) -> None:
        """Set up the objective for values `y` from which the constant level has been taken.

        The rows of one of the `runs` have a further noise in common, of `shared_noise_ratio` times
        η². `extra_noise` is each row's known variance.
        """
        self._y = y
        self._inducing_rows = inducing_rows
        self._is_fitc = method == "fitc"
        self._nu = nu
        self._runs = runs
        self._shared_noise_ratio = shared_noise_ratio
        self._extra_noise = np.zeros(len(y)) if extra_noise is None else extra_noise
        left = np.repeat(inducing_rows, len(y))
        right = np.tile(np.arange(len(y)), len(inducing_rows))
        self._pairs = RowPairs(x, categorical, left, right)

    def __call__(self, log_parameters: Floats) -> Evaluation:
        hyperparameters = Hyperparameters.from_logs(log_parameters)
        value, solution = self._solve(hyperparameters)
        return Evaluation(value, self._gradient(hyperparameters, solution))

    def _solve(self, hyperparameters: Hyperparameters) -> tuple[float, _SparseSolution]:
        """Return the objective's value, and the matrices that its gradient needs."""
        inverse_lengthscales, outputscale, noise = hyperparameters
        y = self._y
        cross = self._pairs.correlation(inverse_lengthscales, self._nu).reshape(-1, len(y))
        whiten = np.sqrt(outputscale) * invert(cholesky(cross[:, self._inducing_rows], JITTER))
        v = whiten @ cross

        unexplained = np.maximum(outputscale - squared_norms(v), 0.0)  # s² - Q_ii
        diagonal = noise + self._extra_noise
        trace_term = 0.0
        if self._is_fitc:
            diagonal += unexplained
        else:
            trace_term = 0.5 * unexplained.sum() / noise
        covariance = NoiseCovariance(diagonal, self._runs, self._shared_noise_ratio * noise)

        scaled = covariance.whiten(v)
        weighted = covariance.solve(v)
        b_factor = cholesky(scaled @ scaled.T, 1.0)
        b_whiten = invert(b_factor)
        solved = (b_whiten.T @ b_whiten) @ weighted
        beta = b_whiten.T @ (b_whiten @ (weighted @ y))
        residuals = y - beta @ v
        alpha = covariance.solve(residuals)

        data_fit = 0.5 * (residuals @ alpha + beta @ beta)
        complexity = 0.5 * covariance.log_determinant() + np.log(b_factor.diagonal()).sum()
        solution = _SparseSolution(
            cross, whiten, v, covariance, weighted, solved, beta, alpha, trace_term, scratch=scaled
        )
        return data_fit + complexity + trace_term, solution

    def _gradient(self, hyperparameters: Hyperparameters, solution: _SparseSolution) -> Floats:
        """Return the gradient, by the chain rule. It overwrites arrays of the solution."""
        inverse_lengthscales, outputscale, noise = hyperparameters
        covariance = solution.covariance
        alpha = solution.alpha
        whiten = solution.whiten

        leverage = np.einsum("ij,ij->j", solution.weighted, solution.solved)
        by_diagonal = 0.5 * (covariance.inverse_diagonal() - leverage - alpha**2)
        by_noise = noise * by_diagonal.sum() - solution.trace_term
        if covariance.shared_noise:  # It is a fixed multiple of the noise.
            by_noise += _by_log_shared_noise(solution)
        by_unexplained = by_diagonal if self._is_fitc else np.full(len(alpha), 0.5 / noise)

        by_v = solution.solved
        by_v -= np.outer(solution.beta, alpha)
        by_v -= np.multiply(solution.v, 2 * by_unexplained, out=solution.scratch)
        projected = by_v @ solution.v.T
        by_outputscale = 0.5 * projected.trace() + outputscale * by_unexplained.sum()

        by_cross = whiten.T @ by_v
        # c(Z, Z) is part of c(Z, X), so its part of the gradient joins the same pairs.
        by_cross[:, self._inducing_rows] -= (0.5 / outputscale) * (whiten.T @ projected @ whiten)
        by_cross *= solution.cross  # by log c, which is what the pairs differentiate
        by_lengthscales = self._pairs.gradient(inverse_lengthscales, by_cross.ravel(), self._nu)
        return np.append(by_lengthscales, [by_outputscale, by_noise])


def _by_log_shared_noise(solution: _SparseSolution) -> float:
    """Return the derivative of a sparse objective by the logarithm of the shared noise."""
    covariance = solution.covariance
    weighted = covariance.sum_by_run(solution.weighted)
    solved = covariance.sum_by_run(solution.solved)
    alpha = covariance.sum_by_run(solution.alpha)
    trace = covariance.solve(np.ones(len(solution.alpha))).sum() - np.vdot(weighted, solved)
    return 0.5 * covariance.shared_noise * (trace - alpha @ alpha)


def add_priors(evaluation: Evaluation, log_parameters: Floats, n_rows: int) -> Evaluation:
    """Return the evaluation with the terms of a plain process's weak priors added."""
    log_inverse_lengthscales = log_parameters[:-2]
    log_outputscale, log_noise = log_parameters[-2:]
    penalties = _ROUGHNESS_PENALTY * np.exp(log_inverse_lengthscales)
    support = _EFFECT_SUPPORT * min(1.0, _MOST_SUPPORTED_COLUMNS / len(penalties))
    outputscale_pull = (log_outputscale - _LOG_OUTPUTSCALE_MEAN) / _LOG_OUTPUTSCALE_VARIANCE
    noise_support = min(_NOISE_SUPPORT, n_rows / 20)  # never more than a tenth of the data's say

    value = (
        penalties.sum()
        - support * log_inverse_lengthscales.sum()
        + 0.5 * _LOG_OUTPUTSCALE_VARIANCE * outputscale_pull**2
        - noise_support * log_noise
    )
    gradient = np.append(penalties - support, [outputscale_pull, -noise_support])
    curvature = evaluation.curvature
    if curvature is not None:
        # The average information misses the curvature near 1/ℓ = 0, where the support balances it.
        diagonal = np.append(penalties + 2 * support, [1 / _LOG_OUTPUTSCALE_VARIANCE, 0.0])
        curvature = curvature + np.diag(diagonal)
    return Evaluation(
        evaluation.value + value, evaluation.gradient + gradient, curvature, evaluation.mean
    )


class NoiseCovariance:
    """The covariance Λ of the rows' noise: a diagonal, and a term that a run's rows have in common.

    Λ = D + τ² Σ_g 1_g 1_gᵀ, where 1_g marks the rows of run g, which must be neighbours. With
    p_g = 1_gᵀ D⁻¹ 1_g, a run's block has the determinant |D| (1 + τ² p_g), and an inverse by
    Sherman and Morrison's formula. Methods act on the last axis of their argument.
    """

    def __init__(self, diagonal: Floats, runs: Ints | None, shared_noise: float) -> None:
        self._diagonal = diagonal
        self.shared_noise = 0.0
        if runs is not None and shared_noise:
            self.shared_noise = shared_noise
            is_first = np.append(True, runs[1:] != runs[:-1])
            self._first_rows = np.flatnonzero(is_first)
            self._run_by_row = np.cumsum(is_first) - 1
            self._growths = 1 + shared_noise * self.sum_by_run(1 / diagonal)  # 1 + τ² p_g

    def sum_by_run(self, values: Floats) -> Floats:
        """Return the sum of each run's values. It needs a shared noise."""
        return np.add.reduceat(values, self._first_rows, axis=-1)

    def log_determinant(self) -> float:
        """Return log |Λ|."""
        total = np.log(self._diagonal).sum()
        if self.shared_noise:
            total += np.log(self._growths).sum()
        return float(total)

    def inverse_diagonal(self) -> Floats:
        """Return the diagonal of Λ⁻¹."""
        if not self.shared_noise:
            return 1 / self._diagonal
        correction = self.shared_noise / self._growths[self._run_by_row] / self._diagonal
        return (1 - correction) / self._diagonal

    def solve(self, values: Floats) -> Floats:
        """Return Λ⁻¹ values."""
        if self.shared_noise:
            values = values - self._common_part(values, self._growths)
        return values / self._diagonal

    def whiten(self, values: Floats) -> Floats:
        """Return W values, where Wᵀ W = Λ⁻¹."""
        if self.shared_noise:
            values = values - self._common_part(values, self._growths + np.sqrt(self._growths))
        return values / np.sqrt(self._diagonal)

    def _common_part(self, values: Floats, divisors: Floats) -> Floats:
        """Return, for each row, τ² 1_gᵀ D⁻¹ values of its run g, over that run's divisor."""
        sums = self.sum_by_run(values / self._diagonal)
        return (self.shared_noise * sums / divisors)[..., self._run_by_row]


# Triangular algebra straight from LAPACK: SciPy's checks cost as much as a 100 × 100 solve.


def cholesky(matrix: Floats, diagonal: Floats | float = 0.0) -> Floats:
    """Return the lower Cholesky factor of `matrix` plus `diagonal`, from its lower triangle."""
    shifted = np.array(matrix, order="F")
    shifted[np.diag_indices(len(shifted))] += diagonal
    factor, failed = lapack.dpotrf(shifted, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
    return factor


def solve(factor: Floats, right: Floats, transposed: bool = False) -> Floats:
    """Return L⁻¹ right for the lower triangular `factor` L, or with `transposed` L⁻ᵀ right."""
    if right.ndim == 1:
        return blas.dtrsv(factor, right, lower=True, trans=transposed)
    if right.flags.c_contiguous:  # Its transpose has the column-major order that BLAS wants.
        return blas.dtrsm(1.0, factor, right.T, side=1, lower=True, trans_a=not transposed).T
    return blas.dtrsm(1.0, factor, right, lower=True, trans_a=transposed)


def invert(factor: Floats) -> Floats:
    """Return L⁻¹. Multiplying by it is quicker than solving, and exact enough for a search."""
    return lapack.dtrtri(factor, lower=True)[0]


def squared_norms(matrix: Floats) -> Floats:
    """Return the squared length of each column."""
    return np.einsum("ij,ij->j", matrix, matrix)

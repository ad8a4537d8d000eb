"""The default model's search for its kernel and warps: exact on a few rows, then sparse on all.

A *point* of the exact search is one vector of all hyperparameters, laid out as `PointParts` says.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp.kernel import Kernel, warp_inputs
from optuna_pdp._surrogates.gp.likelihood import (
    JITTER,
    MEAN_VARIANCE,
    Evaluation,
    cholesky,
    gradient_and_curvature,
    invert,
)
from optuna_pdp._surrogates.gp.optimize import (
    LOOSER_FOR_SCORING,
    MAX_EXACT_ROWS,
    MAX_SEARCH_ROWS,
    TOLERANCE,
    Iterate,
    KernelSearch,
    drop_last_bits,
    log_parameter_bounds,
    minimise,
)
from optuna_pdp._utils.arrays import Bools, Floats, Ints, point_ids, signed_log

_SMOOTH_COST = 6.0  # nats by which ν = 2.5 must win; tuning landscapes are seldom smooth
_FEW_COLUMNS = 8  # among more, the prior expects longer length scales
_LEAST_LOG_OFFSET = -4.0  # equal values at an end of the range would draw its pole onto them
_LARGEST_LOG_OFFSET = 7.0  # with both offsets this large, the target's warp is straight
_LARGEST_INPUT_WARP = 2.0  # exact values would warp an axis until trials beside a cliff coincide
_DIFFERENCE_STEP = 1e-5  # of the central differences along an input warp
# A fold's sparse search takes no more rows than these ask for; more move the R² by about 0.01.
_ROWS_OF_A_FOLD = 600
_ROWS_PER_COLUMN = 50
_ROWS_PER_INDUCING_POINT = 3  # as many as are candidates for one


class _Normal(NamedTuple):
    mean: float
    variance: float


@dataclass(frozen=True)
class _Priors:
    """Independent normal priors of the hyperparameters. Both noises have the same."""

    log_inverse_lengthscale: _Normal
    log_outputscale: _Normal
    log_noise: _Normal
    log_warp_offset: _Normal
    input_warp: _Normal

    def of_kernel(self, n_columns: int) -> Floats:
        """Return a mean and a variance for each of a kernel's log parameters, shape (D + 2, 2)."""
        crowding = np.log(max(1.0, n_columns / _FEW_COLUMNS))  # Distances grow with the columns.
        mean, variance = self.log_inverse_lengthscale
        by_column = [_Normal(mean - crowding, variance + crowding)] * n_columns
        return np.array([*by_column, self.log_outputscale, self.log_noise])

    def of_point(self, n_columns: int) -> Floats:
        """Return a mean and a variance for each entry of a point, shape (2D + 5, 2)."""
        warp_offsets = [self.log_warp_offset] * 2
        input_warps = [self.input_warp] * n_columns
        return np.array([*self.of_kernel(n_columns), self.log_noise, *warp_offsets, *input_warps])


_PRIORS_BY_NU = {
    # A tuning landscape: plateaus at both ends of the target's range, and a cliff between.
    1.5: _Priors(
        log_inverse_lengthscale=_Normal(-0.7, 0.7),
        log_outputscale=_Normal(0.5, 1.0),
        log_noise=_Normal(-3.5, 3.0),
        log_warp_offset=_Normal(-1.5, 0.7),
        input_warp=_Normal(0.0, 1.0),
    ),
    # A formula, which needs little warping.
    2.5: _Priors(
        log_inverse_lengthscale=_Normal(-1.2, 1.5),
        log_outputscale=_Normal(2.5, 4.0),
        log_noise=_Normal(-5.0, 9.0),
        log_warp_offset=_Normal(1.0, 1.0),
        input_warp=_Normal(0.0, 0.1),
    ),
}


@dataclass(frozen=True, eq=False)
class ExactFit:
    """The most probable kernel and warp, given the rows of the exact search."""

    kernel: Kernel  # of the columns that vary
    warp: OutputWarp
    neg_log_marginal_likelihood: float  # with the hyperparameters integrated out
    curvature: Floats  # of the objective, along the length scales, the outputscale and the noise


def search_exactly(data: TrainingData, indices: Ints, warps_target: bool = True) -> ExactFit:
    """Fit the kernel and the warps of an exact process to the rows with these indices.

    Matérn 3/2 is fitted first. Matérn 5/2 starts from its result, and replaces it if it wins
    clearly. Without `warps_target`, the target is only standardised. A search for scoring stops
    sooner, and gives Matérn 5/2 up as soon as it seems to lose.
    """
    sample = data.subset(indices)
    varying = data.varying
    categorical = data.categorical[varying]
    n_columns = len(categorical)
    warp = OutputWarp.spanning(data.y, data.is_multiplicative)
    known_noise = warp.normalise_noise(sample)
    if known_noise is not None:
        known_noise = KnownNoise(*map(drop_last_bits, known_noise))
    objective = WarpedObjective(
        drop_last_bits(sample.x[:, varying]),
        drop_last_bits(warp.normalise(sample.y)),
        categorical,
        sample.runs,
        sample.extra_noise,
        known_noise,
    )
    # Early reports outnumber the results, and would warp the axes towards cliffs of their own.
    is_input_warped = ~categorical if data.runs is None else np.zeros(n_columns, dtype=bool)
    bounds = _point_bounds(is_input_warped, warps_target)
    priors = {nu: _PRIORS_BY_NU[nu].of_point(n_columns) for nu in _PRIORS_BY_NU}
    tolerance = TOLERANCE * LOOSER_FOR_SCORING if data.is_for_scoring else TOLERANCE

    def descend(nu: float, start: Floats, goal: float = np.inf) -> Iterate:
        def with_priors(point: Floats) -> Evaluation:
            data.on_step()
            return _add_normal_priors(objective(point, nu), point, priors[nu])

        return minimise(with_priors, np.clip(start, *bounds), bounds, tolerance, goal=goal)

    rough = descend(1.5, start=priors[1.5][:, 0])
    value_to_beat = rough.evaluation.value - _SMOOTH_COST
    smooth = descend(2.5, start=rough.point, goal=value_to_beat if data.is_for_scoring else np.inf)
    is_rough = smooth.evaluation.value >= value_to_beat
    nu = 1.5 if is_rough else 2.5
    point, evaluation = rough if is_rough else smooth

    curvature = evaluation.curvature
    assert curvature is not None
    occam_penalty = _occam_penalty(curvature, priors[nu], bounds)
    warp_offsets = np.exp(PointParts.of(point).log_warp_offsets)
    return ExactFit(
        kernel=replace(objective.kernel(point, nu), mean=evaluation.mean),
        warp=warp.with_offsets(warp_offsets, sample.y),
        neg_log_marginal_likelihood=evaluation.value + occam_penalty,
        curvature=curvature[: n_columns + 2, : n_columns + 2],
    )


def refine_kernel(data: TrainingData, exact: ExactFit) -> tuple[Kernel, Floats]:
    """Return the kernel of all columns and the inducing points, after a sparse search.

    The warps stay as the exact search found them. If that search saw all rows, and all can be
    inducing points, its kernel stays too.
    """

    def add_priors(evaluation: Evaluation, log_parameters: Floats, n_rows: int) -> Evaluation:
        priors = _PRIORS_BY_NU[exact.kernel.nu].of_kernel(n_columns=len(log_parameters) - 2)
        return _add_normal_priors(evaluation, log_parameters, priors)

    input_warp = np.zeros(data.x.shape[1])
    input_warp[data.varying] = exact.kernel.input_warp
    sample = data.subset(sample_whole_groups(data.runs, len(data.y), _most_rows(data), data.seed))
    warped = exact.warp.applied_to(sample)
    warped = replace(
        warped, x=drop_last_bits(warp_inputs(sample.x, input_warp)), y=drop_last_bits(warped.y)
    )
    search = KernelSearch(warped, add_priors, data.varying)
    search.start_from(exact.kernel, exact.curvature)
    inducing = sample.x
    if len(data.y) > min(data.n_inducing, MAX_EXACT_ROWS):
        inducing = sample.x[search.finish_sparsely("fitc")]
    return replace(search.full_kernel(), input_warp=input_warp), inducing


def _most_rows(data: TrainingData) -> int:
    """Return how many rows the sparse search may take. The posterior takes all in any case."""
    if not data.is_for_scoring:
        return MAX_SEARCH_ROWS
    for_columns = _ROWS_PER_COLUMN * data.x.shape[1]
    for_inducing_points = _ROWS_PER_INDUCING_POINT * data.n_inducing
    return min(MAX_SEARCH_ROWS, max(_ROWS_OF_A_FOLD, for_columns, for_inducing_points))


def sample_whole_groups(groups: Ints | None, n_rows: int, at_most: int, seed: int) -> Ints:
    """Return the sorted indices of a sample of the rows that takes one group after another.

    Only a sample that keeps groups together can tell what the rows of a group have in common.
    Without `groups`, each row is its own.
    """
    ids = np.arange(n_rows) if groups is None else point_ids(groups[:, None].astype(float))
    turn_by_id = np.random.default_rng(seed).permutation(ids.max() + 1)
    in_turn = np.argsort(turn_by_id[ids], kind="stable")
    return np.sort(in_turn[:at_most])


def _point_bounds(is_input_warped: Bools, warps_target: bool) -> Floats:
    """Return the lower and the upper bounds of a point. They are equal where an entry is fixed."""
    of_kernel = log_parameter_bounds(len(is_input_warped))
    of_shared_noise = of_kernel[:, -1]
    least_log_offset = _LEAST_LOG_OFFSET if warps_target else _LARGEST_LOG_OFFSET
    of_offset = [least_log_offset, _LARGEST_LOG_OFFSET]
    largest_warps = np.where(is_input_warped, _LARGEST_INPUT_WARP, 0.0)
    of_input_warp = np.array([-largest_warps, largest_warps])
    return np.column_stack([of_kernel, of_shared_noise, of_offset, of_offset, of_input_warp])


def _add_normal_priors(evaluation: Evaluation, point: Floats, priors: Floats) -> Evaluation:
    """Return the evaluation with the terms of normal priors: a mean and a variance in each row."""
    means, variances = priors.T
    pulls = (point - means) / variances
    curvature = evaluation.curvature
    if curvature is not None:
        curvature = curvature + np.diag(1 / variances)
    value = evaluation.value + 0.5 * pulls @ (point - means)
    return Evaluation(value, evaluation.gradient + pulls, curvature, evaluation.mean)


def _occam_penalty(curvature: Floats, priors: Floats, bounds: Floats) -> float:
    """Return the nats that Laplace's approximation charges for how far the data narrow priors."""
    is_free = bounds[0] < bounds[1]
    prior_variances = priors[is_free, 1]
    _, log_narrowing = np.linalg.slogdet(curvature[is_free][:, is_free] * prior_variances)
    return 0.5 * log_narrowing


class KnownNoise(NamedTuple):
    """Each row's known noise, before the target's warp."""

    centres: Floats  # the values of t about which it scatters
    deviations: Floats  # its standard deviation, in units of t


@dataclass(frozen=True)
class OutputWarp:
    """The target's warp, z = (log(t + a) - log(1 + b - t) - centre) / scale.

    It stretches an end of the range where values crowd, and presses together the few that lie far
    out. t runs from 0 at `low` to 1 at `high`.
    """

    low: float
    high: float
    log_sign: int = 0  # if 1 or -1, y has that sign throughout, and t follows its logarithm
    warp_offsets: tuple[float, float] = (1.0, 1.0)  # a and b
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def spanning(cls, y: Floats, is_multiplicative: bool = False) -> OutputWarp:
        """Return a warp whose t runs from the smallest of the values to the largest."""
        log_sign = int(np.sign(y[0])) if is_multiplicative else 0
        low, high = signed_log(np.array([y.min(), y.max()]), log_sign).tolist()
        return cls(low, high if high > low else low + 1, log_sign)

    def with_offsets(self, warp_offsets: Floats, y: Floats) -> OutputWarp:
        """Return the warp with these offsets, scaled so that `y` gets mean 0 and variance 1."""
        a, b = warp_offsets.tolist()
        unscaled = OutputWarp(self.low, self.high, self.log_sign, (a, b))
        z = unscaled.apply(y)
        return replace(unscaled, centre=float(z.mean()), scale=float(z.std()) or 1.0)

    def normalise(self, y: Floats) -> Floats:
        """Return t for values of the target."""
        return (signed_log(y, self.log_sign) - self.low) / (self.high - self.low)

    def normalise_noise(self, data: TrainingData) -> KnownNoise | None:
        """Return the data's known noise in terms of t, if it has one."""
        if data.known_noise is None:
            return None
        y = data.y if data.denoised is None else data.denoised
        on_the_scale = data.known_noise / np.abs(y) if self.log_sign else data.known_noise
        return KnownNoise(self.normalise(y), on_the_scale / (self.high - self.low))

    def applied_to(self, data: TrainingData) -> TrainingData:
        """Return the data with z for its values, and any known noise stretched likewise."""
        warped = replace(data, y=self.apply(data.y), is_multiplicative=False, denoised=None)
        known_noise = self.normalise_noise(data)
        if known_noise is None:
            return warped
        a, b = self.warp_offsets
        t, deviations = known_noise
        slopes = (1 / (t + a) + 1 / (1 + b - t)) / self.scale
        return replace(warped, known_noise=slopes * deviations)

    def apply(self, y: Floats) -> Floats:
        """Return z for values of the target."""
        a, b = self.warp_offsets
        t = self.normalise(y)
        return (np.log(t + a) - np.log(1 + b - t) - self.centre) / self.scale

    def restore(self, z: Floats) -> Floats:
        """Return the values of the target for z: the inverse of `apply`."""
        a, b = self.warp_offsets
        t = (1 + a + b) * expit(self.centre + self.scale * z) - a
        transformed = self.low + (self.high - self.low) * t
        if not self.log_sign:
            return transformed
        exponents = np.clip(self.log_sign * transformed, -600, 300)  # against overflow
        return self.log_sign * np.exp(exponents)


class PointParts(NamedTuple):
    """Views of the parts of a point, in their order."""

    log_inverse_lengthscales: np.ndarray  # D
    log_variances: np.ndarray  # the outputscale, the noise and the shared noise
    log_warp_offsets: np.ndarray  # a and b
    input_warp: np.ndarray  # D

    @classmethod
    def of(cls, point: np.ndarray) -> PointParts:
        n_columns = (len(point) - 5) // 2
        return cls(
            point[:n_columns],
            point[n_columns : n_columns + 3],
            point[n_columns + 3 : n_columns + 5],
            point[n_columns + 5 :],
        )


class _WarpedValues(NamedTuple):
    """The values after the target's warp, with derivatives by the logarithms of its offsets."""

    z: Floats
    z_by_offset: Floats  # (2, N)
    log_jacobian: float  # Σ log ∂z/∂t
    log_jacobian_by_offset: Floats  # (2,)
    known_variances: Floats  # of z
    known_variances_by_offset: Floats  # (2, N)


class WarpedObjective:
    """The negative log marginal likelihood of an exact process with both warps.

    It is that of the values t before the target's warp, so that different warps can be compared.
    As in `likelihood`, K is the covariance of the warped values z, and α = K⁻¹ z. `extra_noise`
    holds variances of z. The warp stretches `known_noise` by its slope.
    """

    def __init__(
        self,
        x: Floats,
        normalised: Floats,
        categorical: Bools,
        runs: Ints | None,
        extra_noise: Floats | None = None,
        known_noise: KnownNoise | None = None,
    ) -> None:
        self._x = x
        self._normalised = normalised
        self._categorical = categorical
        self._extra_noise = 0.0 if extra_noise is None else extra_noise
        self._known_noise = known_noise or KnownNoise(normalised, np.zeros(len(x)))
        self._same_run = None if runs is None else (runs[:, None] == runs).astype(float)

    def kernel(self, point: Floats, nu: float) -> Kernel:
        """Return the kernel that a point stands for."""
        parts = PointParts.of(point)
        outputscale, noise, shared_noise = np.exp(parts.log_variances).tolist()
        return Kernel(
            np.exp(parts.log_inverse_lengthscales),
            self._categorical,
            outputscale,
            noise,
            nu=nu,
            input_warp=parts.input_warp,
            shared_noise=0.0 if self._same_run is None else shared_noise,
        )

    def __call__(self, point: Floats, nu: float) -> Evaluation:
        kernel = self.kernel(point, nu)
        warped = self._warp_values(PointParts.of(point).log_warp_offsets)
        covariances = kernel.outputscale * kernel.correlation(self._x, self._x)
        if self._same_run is None:
            within_runs = None
            matrix = covariances + MEAN_VARIANCE
        else:
            within_runs = kernel.shared_noise * self._same_run
            matrix = covariances + (MEAN_VARIANCE + within_runs)
        fixed_variances = self._extra_noise + warped.known_variances
        factor = cholesky(matrix, kernel.outputscale * JITTER + kernel.noise + fixed_variances)
        inverse_factor = invert(factor)
        inverse = inverse_factor.T @ inverse_factor
        alpha = inverse @ warped.z
        value = 0.5 * warped.z @ alpha + np.log(factor.diagonal()).sum() - warped.log_jacobian

        # For each entry of the point, tr(K⁻¹ ∂K) and ∂K α:
        traces = np.zeros(len(point))
        pushes = np.zeros((len(point), len(alpha)))
        indices = PointParts.of(np.arange(len(point)))
        indices_by_column = np.column_stack([indices.log_inverse_lengthscales, indices.input_warp])
        along_columns = self._along_columns(kernel, covariances, inverse, alpha)
        for pair, effects in zip(indices_by_column, along_columns, strict=True):
            traces[pair], pushes[pair] = effects
        outputscale_index, noise_index, shared_noise_index = indices.log_variances
        traces[outputscale_index] = np.vdot(inverse, covariances)
        pushes[outputscale_index] = covariances @ alpha
        traces[noise_index] = kernel.noise * inverse.trace()
        pushes[noise_index] = kernel.noise * alpha
        if within_runs is not None:
            traces[shared_noise_index] = np.vdot(inverse, within_runs)
            pushes[shared_noise_index] = within_runs @ alpha
        # An offset moves z, which acts on the fit as a push of -2 ∂z would.
        traces[indices.log_warp_offsets] = -2 * warped.log_jacobian_by_offset
        pushes[indices.log_warp_offsets] = -2 * warped.z_by_offset
        # It also stretches the known noise, on K's diagonal.
        traces[indices.log_warp_offsets] += warped.known_variances_by_offset @ inverse.diagonal()
        pushes[indices.log_warp_offsets] += warped.known_variances_by_offset * alpha

        gradient, curvature = gradient_and_curvature(traces, pushes, alpha, inverse_factor)
        return Evaluation(value, gradient, curvature, MEAN_VARIANCE * alpha.sum())

    def _warp_values(self, log_offsets: Floats) -> _WarpedValues:
        """Warp and standardise the values, and differentiate that by the offsets' logarithms."""
        t = self._normalised
        offsets = np.exp(log_offsets)[:, None]
        distances = offsets + np.array([t, 1 - t])  # from each pole: t + a, and 1 + b - t
        logits = np.log(distances[0] / distances[1])
        logits_by_offset = np.array([[1], [-1]]) * offsets / distances

        centred = np.vstack([logits, logits_by_offset])
        centred -= centred.mean(axis=1, keepdims=True)
        scale = centred[0].std() or 1.0
        z = centred[0] / scale
        at_fixed_scale = centred[1:] / scale  # how z would move if the scale stayed
        log_scale_by_offset = at_fixed_scale @ z / len(t)

        slopes, log_slopes_by_offset = _slopes_of_logits(t, offsets)
        centres, deviations = self._known_noise
        stretches, log_stretches_by_offset = _slopes_of_logits(centres, offsets)
        known_variances = (deviations * stretches / scale) ** 2
        log_deviations_by_offset = log_stretches_by_offset - log_scale_by_offset[:, None]
        return _WarpedValues(
            z=z,
            z_by_offset=at_fixed_scale - np.outer(log_scale_by_offset, z),
            log_jacobian=np.log(slopes / scale).sum(),
            log_jacobian_by_offset=log_slopes_by_offset.sum(axis=1) - len(t) * log_scale_by_offset,
            known_variances=known_variances,
            known_variances_by_offset=2 * known_variances * log_deviations_by_offset,
        )

    def _along_columns(
        self, kernel: Kernel, covariances: Floats, inverse: Floats, alpha: Floats
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield tr(K⁻¹ ∂K) and ∂K α for each column's log 1/ℓ and input warp; (2,) and (2, N).

        Both only move the rows along the column, by some δ. With E the derivative of K by the
        signed difference of two rows, ∂K = E ∘ (δ_i - δ_j), so one E serves both.
        """
        assert kernel.input_warp is not None
        warped_x = warp_inputs(self._x, kernel.input_warp)
        after = warp_inputs(self._x, kernel.input_warp + _DIFFERENCE_STEP)
        before = warp_inputs(self._x, kernel.input_warp - _DIFFERENCE_STEP)
        x_by_warp = (after - before) / (2 * _DIFFERENCE_STEP)

        slopes, work = np.empty((2, *inverse.shape))  # reused for every column
        for column, scale in enumerate(kernel.inverse_lengthscales * math.sqrt(2 * kernel.nu)):
            if kernel.categorical[column]:
                # All pairs of different choices have u = scale, and choices have no warp.
                codes = self._x[:, column]
                np.multiply(covariances, codes[:, None] != codes, out=slopes)
                by_lengthscale = -(scale**2) / _slope_divisor(np.array([scale]), kernel.nu)
                factors = np.append(by_lengthscale, 0.0)
                yield factors * np.vdot(inverse, slopes), np.outer(factors, slopes @ alpha)
                continue

            scaled_x = scale * warped_x[:, column]
            np.subtract(scaled_x[:, None], scaled_x, out=slopes)
            slopes /= _slope_divisor(np.abs(slopes, out=work), kernel.nu)
            slopes *= covariances  # -E
            moves = -np.array([scaled_x, scale * x_by_warp[:, column]])  # -δ
            traces = 2 * moves @ np.einsum("ij,ij->i", inverse, slopes)
            sums = np.vstack([alpha, moves * alpha]) @ slopes.T
            yield traces, moves * sums[0] - sums[1:]


def _slopes_of_logits(t: Floats, offsets: Floats) -> tuple[Floats, Floats]:
    """Return the warp's unscaled slopes at t, and their logarithms' derivatives by log a and log b.

    `offsets` has the shape (2, 1), and the derivatives (2, N).
    """
    distances = offsets + np.array([t, 1 - t])
    slopes = (1 / distances).sum(axis=0)
    return slopes, -(offsets / distances**2 / slopes)


def _slope_divisor(u: Floats, nu: float) -> Floats:
    """Overwrite u with -u / (∂ log c / ∂u), and return it.

    That is 1 + u for ν = 1.5, and (3 + 3u + u²) / (1 + u) for ν = 2.5.
    """
    u += 1.0
    if nu == 2.5:
        u += 1.0 + 1.0 / u
    return u

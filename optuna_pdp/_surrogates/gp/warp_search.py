"""The target's warp. It stretches an end of the range where values crowd, and presses together
the few that lie far out.

The exact negative log evidence of a warped process, with its gradient and curvature.

A *point* holds the logarithms of the D rates, the signal and the noise, as in `gp`; then the
logarithms of the luck and the two poles; then the D bends.

The search for the kernel and the warps: exact on a few rows, then sparse on all.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import expit

from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp.fit import MAX_SEARCH_ROWS, coarse
from optuna_pdp._surrogates.gp.kernel import Kernel, bend
from optuna_pdp._surrogates.gp.likelihood import JITTER, MEAN_VARIANCE, Evaluation, cholesky, invert
from optuna_pdp._surrogates.gp.optimize import START_ROWS, Search, bounds_of, minimise
from optuna_pdp._utils.arrays import Bools, Floats, Ints, point_ids, signed_log


@dataclass(frozen=True)
class Warp:
    """z = (log(t + a) - log(1 + b - t) - centre) / scale, where t runs from 0 at `low` to 1 at
    `high`. With `side` 1 or -1, y has that sign throughout and t follows its logarithm."""

    low: float
    high: float
    side: int = 0
    poles: tuple[float, float] = (1.0, 1.0)  # a and b
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def over(cls, y: Floats, is_multiplicative: bool = False) -> Warp:
        side = int(np.sign(y[0])) * is_multiplicative
        low, high = signed_log(np.array([y.min(), y.max()]), side).tolist()
        return cls(low, high if high > low else low + 1, side)

    def with_poles(self, poles: Floats, y: Floats) -> Warp:
        """Standardised, so that the values `y` get mean 0 and variance 1."""
        plain = Warp(self.low, self.high, self.side, (float(poles[0]), float(poles[1])))
        z = plain.apply(y)
        return replace(plain, centre=float(z.mean()), scale=float(z.std()) or 1.0)

    def places(self, y: Floats) -> Floats:
        """t."""
        return (signed_log(y, self.side) - self.low) / (self.high - self.low)

    def apply(self, y: Floats) -> Floats:
        t, (a, b) = self.places(y), self.poles
        return (np.log(t + a) - np.log(1 + b - t) - self.centre) / self.scale

    def restore(self, z: Floats) -> Floats:
        a, b = self.poles
        t = (1 + a + b) * expit(self.centre + self.scale * z) - a
        heights = self.low + (self.high - self.low) * t
        return self.side * np.exp(np.clip(self.side * heights, -600, 300)) if self.side else heights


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


Normal = tuple[float, float]  # a mean and a variance


@dataclass(frozen=True)
class _Priors:
    """Of the logarithms, but for the bend. The luck has that of the noise."""

    rate: Normal
    signal: Normal
    noise: Normal
    pole: Normal
    bend: Normal

    def of_kernel(self, n_columns: int) -> list[Normal]:
        crowding = np.log(max(1.0, n_columns / _FEW_COLUMNS))  # distances grow with the columns
        rate = (self.rate[0] - crowding, self.rate[1] + crowding)
        return [*[rate] * n_columns, self.signal, self.noise]

    def of_all(self, n_columns: int) -> list[Normal]:
        return [*self.of_kernel(n_columns), self.noise, *[self.pole] * 2, *[self.bend] * n_columns]


# Matérn 3/2 stands for a tuning landscape: plateaus at both ends of the target's range, and a
# cliff between. Matérn 5/2 stands for a formula, which needs little warping.
_ROUGH = _Priors((-0.7, 0.7), (0.5, 1.0), (-3.5, 3.0), pole=(-1.5, 0.7), bend=(0.0, 1.0))
_SMOOTH = _Priors((-1.2, 1.5), (2.5, 4.0), (-5.0, 9.0), pole=(1.0, 1.0), bend=(0.0, 0.1))
_SMOOTH_COST = 6.0  # nats; tuning landscapes are seldom smooth
_FEW_COLUMNS = 8
# Logarithms. Equal values at an end of the range would draw its pole onto them; and with both
# poles at the farthest, the warp is straight.
_NEAREST_POLE, _FARTHEST_POLE = -4.0, 7.0
_LARGEST_BEND = 2.0  # Exact values would bend an axis until the trials beside a cliff coincide.
_TOLERANCE, _MOST_STEPS = 0.05, 30


@dataclass(frozen=True, eq=False)
class Found:
    """The most probable kernel and warp, given the rows of the exact search."""

    kernel: Kernel  # of the columns that vary
    warp: Warp
    misfit: float  # the negative log evidence, with the hyperparameters integrated out
    curvature: Floats  # of the posterior, along the rates, the signal and the noise


def whole_groups(groups: Ints | None, n_rows: int, at_most: int, seed: int) -> Ints:
    """A sorted sample of the rows that keeps each group together, since only then can it tell
    what a group shares."""
    ids = np.arange(n_rows) if groups is None else point_ids(groups[:, None].astype(float))
    turns = np.random.default_rng(seed).permutation(ids.max() + 1)[ids]
    return np.sort(np.argsort(turns, kind="stable")[:at_most])


def search_exactly(problem: TrainingData, rows: Ints, is_warped: bool = True) -> Found:
    """With both kernels, on these rows."""

    def descend(priors: _Priors, start: Floats) -> tuple[Floats, Evaluation]:
        def objective(point: Floats) -> Evaluation:
            problem.on_step()
            return _with_priors(evidence(point, priors is _ROUGH), point, priors.of_all(n_columns))

        return minimise(objective, np.clip(start, *bounds), bounds, _TOLERANCE, _MOST_STEPS)

    sample, warp = problem.subset(rows), Warp.over(problem.y, problem.is_multiplicative)
    categorical, n_columns = problem.n_choices[problem.varying] > 0, int(problem.varying.sum())
    x, t = coarse(sample.x[:, problem.varying]), coarse(warp.places(sample.y))
    evidence = WarpedEvidence(x, t, categorical, sample.runs, sample.extra_noise)
    # Early reports outnumber the results, and would bend the axes towards cliffs of their own.
    is_bent = ~categorical & (problem.runs is None)
    poles = [_NEAREST_POLE if is_warped else _FARTHEST_POLE, _FARTHEST_POLE]
    own, bends = bounds_of(n_columns), np.outer([-_LARGEST_BEND, _LARGEST_BEND], is_bent)
    bounds = np.column_stack([own, own[:, -1], poles, poles, bends])

    point, found = descend(_ROUGH, np.array(_ROUGH.of_all(n_columns))[:, 0])
    smooth_point, smooth = descend(_SMOOTH, point)
    if not (is_rough := found.value <= smooth.value + _SMOOTH_COST):
        point, found = smooth_point, smooth
    assert found.curvature is not None
    # Laplace's approximation charges a model for how far the data narrow its priors.
    is_free = bounds[0] < bounds[1]
    variances = np.array((_ROUGH if is_rough else _SMOOTH).of_all(n_columns))[is_free, 1]
    narrowing = np.linalg.slogdet(found.curvature[is_free][:, is_free] * variances)[1]
    return Found(
        kernel=replace(evidence.kernel(point, is_rough), mean=found.mean),
        warp=warp.with_poles(np.exp(parts(point)[2]), sample.y),
        misfit=found.value + 0.5 * narrowing,
        curvature=found.curvature[: n_columns + 2, : n_columns + 2],
    )


def finish(problem: TrainingData, found: Found) -> tuple[Kernel, Floats]:
    """The kernel of all columns, and the inducing points. The warps stay as they were found."""

    def priors(evaluation: Evaluation, point: Floats, n_rows: int) -> Evaluation:
        normals = (_ROUGH if found.kernel.rough else _SMOOTH).of_kernel(len(point) - 2)
        return _with_priors(evaluation, point, normals)

    bends = np.zeros(problem.x.shape[1])
    bends[problem.varying] = found.kernel.bends
    rows = whole_groups(problem.runs, len(problem.y), MAX_SEARCH_ROWS, problem.seed)
    sample = problem.subset(rows)
    x, z = coarse(bend(sample.x, bends)), coarse(found.warp.apply(sample.y))
    search = Search(replace(sample, x=x, y=z), priors, problem.varying)
    search.start_from(found.kernel, found.curvature)
    is_exact = len(problem.y) <= min(problem.n_inducing, START_ROWS)
    inducing = sample.x if is_exact else sample.x[search.finish_sparsely("fitc")]
    return replace(search.kernel_of_all(), bends=bends), inducing


def _with_priors(found: Evaluation, point: Floats, normals: list[Normal]) -> Evaluation:
    means, variances = np.transpose(normals)
    pulls = (point - means) / variances
    return Evaluation(
        found.value + 0.5 * pulls @ (point - means),
        found.gradient + pulls,
        None if found.curvature is None else found.curvature + np.diag(1 / variances),
        found.mean,
    )

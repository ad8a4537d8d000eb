"""The search for the kernel and the warps: exact on a few rows, then sparse on all."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._surrogates.gp.fit import MAX_SEARCH_ROWS, coarse
from optuna_pdp._surrogates.gp.kernel import Kernel, bend
from optuna_pdp._surrogates.gp.newton import minimise
from optuna_pdp._surrogates.gp.objective import Evaluation
from optuna_pdp._surrogates.gp.search import START_ROWS, Search, bounds_of
from optuna_pdp._surrogates.protocol import Problem
from optuna_pdp._surrogates.warped.evidence import WarpedEvidence, parts
from optuna_pdp._surrogates.warped.warp import Warp
from optuna_pdp._utils.arrays import Floats, Ints, point_ids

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


def search_exactly(problem: Problem, rows: Ints, is_warped: bool = True) -> Found:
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


def finish(problem: Problem, found: Found) -> tuple[Kernel, Floats]:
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

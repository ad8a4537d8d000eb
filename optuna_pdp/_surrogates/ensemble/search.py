"""Which members the ensemble gets, and their hyperparameters.

One factorisation scores every warp at given length scales. So only the promising warps are
searched at all, each from its neighbour's optimum.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Floats, Ints, sample_indices
from optuna_pdp._surrogates.ensemble.link import Link
from optuna_pdp._surrogates.ensemble.member import Member
from optuna_pdp._surrogates.ensemble.model import Ensemble
from optuna_pdp._surrogates.ensemble.offsets import Trend
from optuna_pdp._surrogates.ensemble.warps import BEND_COST, Warp, candidates
from optuna_pdp._surrogates.gp.fit import MAX_SEARCH_ROWS, coarse
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.linalg import solve, squared_norms
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.gp.search import Search
from optuna_pdp._surrogates.protocol import Problem

# N trials are no independent evidence on the warp. A weight counts this many times √N of them.
_EVIDENCE = 1.25
_LEAST_WEIGHT = 0.08  # as a share of the best member's
_MOST_WARPS = 4  # for each kernel
_TOLERANCE_PER_ROW = 0.003
_SMOOTH_COST = 10.0  # nats, as a prior: tuning landscapes are seldom smooth
# A process takes its hyperparameters as known, so its variance is too small. The noisier the
# trials, the less they tell of the length scales: the factor that makes up for it rises from the
# first to the second, and is halfway when this share of the variance is noise.
_INFLATION_IF_EXACT, _INFLATION_IF_NOISY, _HALFWAY_NOISE = 1.5, 3.3, 0.04
_INFLATION_IF_EARLY = 2.7  # at least, for the step from early reports to results


@dataclass(frozen=True, eq=False)
class Warped:
    """A warp, scaled so that the searched values have mean 0 and variance 1."""

    warp: Warp
    centre: float
    scale: float

    @classmethod
    def of(cls, warp: Warp, y: Floats, offsets: Floats | float = 0.0) -> Warped:
        z = warp.apply(y) - offsets
        return cls(warp, float(z.mean()), float(z.std()) or 1.0)

    def apply(self, y: Floats) -> Floats:
        return (self.warp.apply(y) - self.centre) / self.scale

    def restore(self, z: Floats) -> Floats:
        return self.warp.restore(self.centre + self.scale * z)

    def link(self, noise: float) -> Link:
        warp = self.warp
        first, last = (warp.reach - self.centre) / self.scale
        margin = last - first + 3 * np.sqrt(noise)
        bounds = (0.0 if warp.side > 0 else -np.inf, 0.0 if warp.side < 0 else np.inf)
        return Link(self.restore, (first - margin, last + margin), noise, bounds)


@dataclass(frozen=True, eq=False)
class _Found:
    warped: Warped
    search: Search
    misfit: float  # the negative log evidence of a row, in the target's own scale


def fit_warped(problem: Problem) -> Ensemble:
    """Members on whichever warps the evidence supports."""
    if not (problem.varying.any() and np.ptp(problem.y)):
        return _level(problem)
    return _fit_members(problem, candidates(problem.y, problem.is_multiplicative), None)


def fit_around(problem: Problem, warp: Warp, trend: Trend) -> Ensemble:
    """Members that model what `trend` leaves of the warped target."""
    return _fit_members(problem, [warp], trend)


def _fit_members(problem: Problem, warps: list[Warp], trend: Trend | None) -> Ensemble:
    def targets_of(warped: Warped) -> Floats:
        return warped.apply(problem.y) - offsets / warped.scale

    rows = sample_indices(len(problem.y), MAX_SEARCH_ROWS, problem.seed)
    sample = replace(problem, x=coarse(problem.x[rows]), y=problem.y[rows])
    offsets = trend.predict(problem.x) if trend else np.zeros(len(problem.y))
    scaled = [Warped.of(warp, sample.y, offsets[rows]) for warp in warps]
    sharpness = _EVIDENCE * np.sqrt(len(problem.y))
    targets = np.array([targets_of(warped)[rows] for warped in scaled])
    found = _Explorer(sample, scaled, targets, -np.log(_LEAST_WEIGHT) / sharpness).explore()
    members = []
    for rough in (False, True):
        alike = [one for one in found if one.search.rough == rough]
        kernels, inducing = _finished([one.search for one in alike]) if alike else ([], rows)
        for one, kernel in zip(alike, kernels, strict=True):
            z, warp = targets_of(one.warped), one.warped.warp
            members.append(
                Member(
                    weight=np.exp(-sharpness * (one.misfit - found[0].misfit)),
                    process=Posterior(kernel, problem.x[rows[inducing]], problem.x, z, "fitc"),
                    link=one.warped.link(kernel.noise),
                    is_straight=not (warp.has_poles or warp.side),
                    offsets=trend.scaled(1 / one.warped.scale) if trend else None,
                )
            )
    return Ensemble(
        members, max(_inflation(members), _INFLATION_IF_EARLY * problem.has_early_values)
    )


def _inflation(members: list[Member]) -> float:
    noise = np.average(
        [m.process.kernel.noise for m in members], weights=[m.weight for m in members]
    )
    noisiness = float(noise / (noise + _HALFWAY_NOISE))
    return _INFLATION_IF_EXACT + noisiness * (_INFLATION_IF_NOISY - _INFLATION_IF_EXACT)


def _level(problem: Problem) -> Ensemble:
    """Where nothing is left that could vary: the mean."""
    x, y = problem.x, problem.y
    noise = max(float(y.var()), 1e-12)
    kernel = Kernel(np.zeros(x.shape[1]), problem.n_choices > 0, noise, noise, float(y.mean()))
    process = Posterior(kernel, x[:1], x, y, "fitc")
    return Ensemble([Member(1.0, process, Link(np.asarray, (-1.0, 1.0)), is_straight=True)])


class _Explorer:
    def __init__(
        self, problem: Problem, warps: list[Warped], targets: Floats, slack: float
    ) -> None:
        """`targets` has a row for each warp. A misfit of `slack` above the best has no weight."""
        self._problem, self._warps, self._slack = problem, warps, slack
        self._targets = coarse(targets)

    def explore(self) -> list[_Found]:
        """The best first."""
        pilot = Search(replace(self._problem, y=self._targets[0]))
        pilot.explore()
        self._rows = pilot.first_rows
        y = self._problem.y[self._rows]
        # Early reports widen the range, so the results at its good end need a strong warp.
        bend_cost = 0.0 if self._problem.has_early_values else BEND_COST
        self._costs = np.array([w.warp.cost(y, bend_cost) + np.log(w.scale) for w in self._warps])
        smooth = self._climb(self._found(0, pilot))
        leader = min(smooth.values(), key=lambda one: one.misfit)
        rough = self._climb(self._search(self._warps.index(leader.warped), leader, rough=True))
        best = min((leader, *rough.values()), key=lambda one: one.misfit)
        if self._problem.is_for_scoring:
            return [best]
        found = [*self._widen(smooth, best.misfit), *self._widen(rough, best.misfit)]
        found.sort(key=lambda one: one.misfit)
        return [one for one in found if one.misfit <= found[0].misfit + self._slack]

    def _climb(self, leader: _Found) -> dict[int, _Found]:
        """Move to the most promising warp until it is one that has been searched."""
        known = {self._warps.index(leader.warped): leader}
        while True:
            if (index := int(self._promise(leader).argmin())) in known:
                return known
            leader = known[index] = self._search(index, leader, leader.search.rough)

    def _widen(self, known: dict[int, _Found], best: float) -> list[_Found]:
        leader = min(known.values(), key=lambda one: one.misfit)
        if leader.misfit > best + self._slack:
            return []
        misfits = leader.misfit + self._promise(leader)
        chosen = np.argsort(np.round(misfits, 6), kind="stable")[:_MOST_WARPS].tolist()
        for index in chosen:
            if index not in known and misfits[index] <= best + 1.2 * self._slack:
                known[index] = self._search(index, leader, leader.search.rough)
        return list(known.values())

    def _promise(self, leader: _Found) -> Floats:
        """Each warp's misfit less the leader's, at the leader's length scales."""
        whitened = solve(leader.search.first_factor(), self._targets[:, self._rows].T)
        misfits = 0.5 * np.log(squared_norms(whitened) + 1e-12) + self._costs
        return misfits - misfits[self._warps.index(leader.warped)]

    def _search(self, index: int, start: _Found, rough: bool) -> _Found:
        tolerance = _TOLERANCE_PER_ROW * len(self._rows)
        return self._found(index, start.search.neighbour(self._targets[index], rough, tolerance))

    def _found(self, index: int, search: Search) -> _Found:
        misfit = search.misfit + (0.0 if search.rough else _SMOOTH_COST)
        misfit = misfit / len(self._rows) + self._costs[index]
        return _Found(self._warps[index], search, misfit)


def _finished(searches: list[Search]) -> tuple[list[Kernel], Ints]:
    """The first goes on to all rows. The others share its inducing points, and move as it did."""
    kernels = [search.kernel_of_all() for search in searches]
    inducing = searches[0].finish("fitc")
    before, after = kernels[0], searches[0].kernel_of_all()
    stretch = after.rates / np.where(before.rates > 0, before.rates, 1.0)
    return [
        replace(
            kernel,
            rates=np.minimum(kernel.rates * stretch, np.maximum(kernel.rates, 2 * after.rates)),
            signal=kernel.signal * after.signal / before.signal,
            noise=max(1e-6, kernel.noise * after.noise / before.noise),
        )
        for kernel in kernels
    ], inducing

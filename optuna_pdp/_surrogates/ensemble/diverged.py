"""One or two diverged trials, which cannot tell by themselves what is to blame.

The ensemble then holds three explanations: an accident, a bump of the process around the trial,
and a cliff along a parameter on which the trial lies beyond all ordinary results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from optuna_pdp._arrays import Bools, Floats
from optuna_pdp._surrogates.ensemble.member import Member
from optuna_pdp._surrogates.ensemble.model import Ensemble
from optuna_pdp._surrogates.protocol import Known, Problem

# By the number of diverged trials, the weight of an accident. It leaves a lone one enough to widen
# the band, and too little to rank a parameter.
_ACCIDENTAL = {1: 0.8, 2: 0.3}
_CLIFF = 0.1  # the weight of each; any above 0.025 reaches the edge of a 95% band
_MOST_CLIFFS = 3
_OVERSHOOT = 0.1  # beyond a cap, as a share of the range; without any, no band would hold the cap


class _Cliff(Known):
    """Rises along one column from 0 at `start` to `height` at `end`, and stays there."""

    def __init__(self, column: int, start: float, end: float, height: float) -> None:
        self._column, self._start, self._end, self._height = column, start, end, height

    def predict(self, x: Floats) -> Floats:
        shares = (x[:, self._column] - self._start) / (self._end - self._start)
        return self._height * np.clip(shares, 0, 1)


def fit_with_explanations(problem: Problem, fit: Callable[[Problem], Ensemble]) -> Ensemble:
    whole = fit(problem)
    diverged = np.full(len(problem.y), -1) if problem.diverged is None else problem.diverged
    kept = diverged < 0
    if kept.all() or not kept.any():
        return whole
    members = whole.members
    if chance := _ACCIDENTAL.get(len(np.unique(diverged[~kept]))):
        rest = fit(replace(problem, x=problem.x[kept], y=problem.y[kept]))
        shares = ((whole, 1 - chance), (rest, chance))
        members = [replace(m, weight=part * m.weight) for one, part in shares for m in one.members]
        plain = max(rest.members, key=lambda member: member.weight)
        members += list(_cliffs(problem, kept, plain))[:_MOST_CLIFFS]
    # A process overshoots at a sudden rise, on a logarithmic scale many times over.
    low, high = (
        end + side * (_OVERSHOOT * np.ptp(problem.y) if end in problem.y[~kept] else np.inf)
        for side, end in ((-1, problem.y.min()), (1, problem.y.max()))
    )
    members = [replace(m, link=m.link.within(low, high), is_straight=False) for m in members]
    return Ensemble(members, whole.inflation)


def _cliffs(problem: Problem, kept: Bools, plain: Member) -> Iterator[Member]:
    is_result = np.ones(len(kept), dtype=bool) if problem.is_result is None else problem.is_result
    ordinary = problem.x[kept & is_result]
    if plain.offsets or not len(ordinary):
        return
    for x, y in zip(problem.x[~kept & is_result], problem.y[~kept & is_result], strict=True):
        edges = np.clip(x, ordinary.min(axis=0), ordinary.max(axis=0))
        height = float(plain.link.inverse(y) - plain.latent(x[None])[0])
        for column in np.flatnonzero((edges != x) & (problem.n_choices == 0)).tolist():
            cliff = _Cliff(column, edges[column], x[column], height)
            yield replace(plain, weight=_CLIFF, offsets=cliff)

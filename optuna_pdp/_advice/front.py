"""Several objectives: the Pareto front of the trials, and what trades one against another."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.ranges import Stretch
from optuna_pdp._arrays import Floats, Ints
from optuna_pdp._trials.trials import Trials


def losses_of(trials: Trials) -> Floats:
    signs = [-1 if objective.direction == "maximize" else 1 for objective in trials.objectives]
    return np.column_stack([objective.values for objective in trials.objectives]) * signs


def pareto_front(trials: Trials) -> Ints:
    """Feasible rows that no other beats in every objective, by the first one; no ties."""
    losses = losses_of(trials)
    rest = np.flatnonzero(trials.feasible & np.isfinite(losses).all(axis=1))
    rest, front = rest[np.lexsort(losses[rest].T[::-1])], []
    while len(rest):
        front.append(rest[0])
        rest = rest[(losses[rest] < losses[rest[0]]).any(axis=1)]
    return np.array(front, dtype=np.intp)


def spread_along(trials: Trials, front: Ints, count: int) -> Ints:
    """The best in each objective, then those farthest from all chosen, in ranks."""
    ranks = losses_of(trials)[front].argsort(axis=0).argsort(axis=0)
    chosen = list(dict.fromkeys(ranks.argmin(axis=0).tolist()))
    while len(chosen) < min(count, len(front)):
        distances = np.linalg.norm(ranks[:, None] - ranks[chosen], axis=2)
        chosen.append(int(distances.min(axis=1).argmax()))
    return front[np.sort(chosen)]


def conflicts(
    found: Mapping[Analysis, Mapping[int, Stretch]],
) -> Iterator[tuple[int, list[Analysis]]]:
    """Columns of which no value suits all the objectives that care, with those objectives."""
    for column in dict.fromkeys(itertools.chain(*found.values())):
        caring = [a for a, own in found.items() if column in own and own[column].good.matters]
        ranges = [found[analysis][column].good for analysis in caring]
        if len(ranges) < 2:
            continue
        if ranges[0].choices is not None:
            agree = bool(set.intersection(*({*map(repr, g.choices or ())} for g in ranges)))
        else:
            agree = max(g.low or 0 for g in ranges) <= min(g.high or 0 for g in ranges)
        if not agree:
            yield column, caring

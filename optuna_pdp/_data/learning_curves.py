"""A trial's intermediate values, and how they lead to the objective, if they do.

Why a trial stopped before the end, as far as its reports tell.

A stopped trial's *rivals* went on from the step at which it stopped. They are taken from about the
same time, since a sampler's later trials differ from its earlier ones in every way.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from optuna_pdp._data.parameters import finite_numbers
from optuna_pdp._utils.arrays import (
    Bools,
    Floats,
    Ints,
    most_frequent,
    rank_correlation,
    sample_indices,
)

Reports = Mapping[int, float]

_MOST_CHECKED = 200  # completed trials
_AGREEING = 0.8  # a share of them
_FEWEST_CORRELATED = 5
_CORRELATED = 0.9


class UnusableReportsError(Exception):
    """The reports are no learning curve of the objective. The message ends "..., since"."""


class Curve:
    """A trial's finite reports in order. With a `sign`, each stands for the best so far."""

    def __init__(self, reports: Reports, sign: int = 0) -> None:
        steps = np.fromiter(reports, float, len(reports))
        order = np.argsort(steps)
        values = np.fromiter(reports.values(), float, len(reports))[order]
        finite = np.isfinite(values)
        self.steps, self.reported = steps[order][finite], values[finite]
        self.values = sign * np.minimum.accumulate(sign * self.reported) if sign else self.reported


@dataclass(frozen=True)
class Relation:
    """A rising line from reports to the objective."""

    offset: float = 0.0
    slope: float = 1.0
    best_sign: int = 0  # the objective's sign if it is the best report, and not the last

    def __call__(self, reports: Floats) -> Floats:
        return self.offset + self.slope * reports


def ends_finite(reports: Reports) -> bool:
    return bool(reports) and math.isfinite(reports[max(reports)])


def value_at(reports: Reports, step: int) -> float:
    """The report at that step, or the latest before it if the trial went on."""
    if step in reports or not reports or max(reports) < step:
        return reports.get(step, math.nan)
    return reports.get(max((known for known in reports if known < step), default=step), math.nan)


def find_relation(results: Floats, reports: Sequence[Reports], sign: int) -> Relation:
    """From the trials that have a result; `sign` times a result is a loss."""
    completed = [row for row in np.flatnonzero(np.isfinite(results)).tolist() if reports[row]]
    rows = [completed[i] for i in sample_indices(len(completed), _MOST_CHECKED, seed=0)]
    curves = {row: curve for row in rows if len((curve := Curve(reports[row])).steps)}
    if not curves:
        raise UnusableReportsError("no completed trial shows how reports lead to the objective")
    finals = results[list(curves)]
    lasts, bests, means, medians = np.array(
        [
            (v[-1], sign * np.min(sign * v), v.mean(), np.median(v))
            for v in (curve.reported for curve in curves.values())
        ]
    ).T

    def agreement(summaries: Floats) -> float:
        return float(np.mean(np.isclose(summaries, finals, rtol=1e-4, atol=0)))

    of_last, of_best = agreement(lasts), agreement(bests)
    if max(of_last, of_best) >= _AGREEING:
        return Relation(best_sign=sign if of_best > of_last else 0)
    if max(agreement(means), agreement(medians)) >= _AGREEING:
        raise UnusableReportsError(
            "the objective averages the reports, so they are no learning curve"
        )
    if len(finals) < _FEWEST_CORRELATED:
        raise UnusableReportsError(
            "too few trials completed to show how reports lead to the objective"
        )
    if (follows := rank_correlation(lasts, finals)) < 0:
        raise UnusableReportsError("the reports move against the objective")
    # Survivors differ little, so they can correlate weakly and still lie close to their reports.
    climb = np.median([np.ptp(curve.reported) for curve in curves.values()])
    if np.quantile(np.abs(finals - lasts), 0.9) <= 0.1 * climb:
        return Relation(float(np.median(finals - lasts)))
    if follows < _CORRELATED:
        raise UnusableReportsError(
            "the last reports follow the objective too loosely (rank correlation "
            f"{np.floor(100 * follows) / 100:.2f}, where {_CORRELATED} is needed)"
        )
    # Distances from the median, since a diverged trial would set a standard deviation.
    result, report = (np.median(np.abs(v - np.median(v))) for v in map(np.unique, (finals, lasts)))
    slope = float(result / report)
    return Relation(float(np.median(finals - slope * lasts)), slope)


_RIVALS = 10
_MOST_RUNGS, _AT_RUNGS = 6, 0.9  # so many steps hold this share of a scheduler's cuts
_TRAILING = -0.5  # the rank correlation of steps and losses, if the worse runs are stopped
_IMPROVING = 0.25  # a share of the stopped trials; patience stops none at its best report
_COSTLIEST = 0.8  # the chance that a trial which a limit stops is seen to cost more than all rivals
_LEAST_EVIDENCE = 2.0  # in nats
_MOST_FACTORS = 10  # to combine, which bounds the time


def cut_by_a_scheduler(
    results: Floats, reports: Sequence[Reports], params: Sequence[Mapping[str, Any]], sign: int
) -> Bools:
    """Completed trials that ended sooner than planned, at the same few steps, while still improving
    but behind their rivals. `results` is NaN for the other trials."""
    ends = np.where(np.isfinite(results), _last_steps(reports), np.nan)
    is_short, none = ends < np.nanmax(ends, initial=-1), np.zeros(len(ends), dtype=bool)
    if is_short.any():
        ended = np.flatnonzero(~np.isnan(ends)).tolist()
        lengths = np.array([len(reports[row]) for row in ended])
        is_short[ended] &= ~_ran_their_epochs(lengths, [params[row] for row in ended])
    short = np.flatnonzero(is_short)
    at_rungs = np.sort(np.unique(ends[short], return_counts=True)[1])[-_MOST_RUNGS:].sum()
    if at_rungs < _AT_RUNGS * len(short) or not _were_improving(short, reports, sign):
        return none
    _, losses, own = _rivals(short, reports, ends, sign)
    by_chance = 0.5 + 3 * np.sqrt(1 / 12 / len(short))  # three standard errors of a mean rank
    return is_short if _ranks(own, losses).mean() > by_chance else none


def stopped_short(steps: Floats, losses: Floats, params: Mapping[str, Sequence[Any]]) -> Bools:
    """The same for a table, which has only each run's last step, or NaN, and its loss there.

    Runs that end by patience have their result. They end at any step, whether good or bad. So
    have runs that end on reaching a goal, which lead the long ones."""
    is_short, ended = steps < np.nanmax(steps, initial=-1), np.flatnonzero(~np.isnan(steps))
    if is_short.any():
        settings = [
            {name: values[row] for name, values in params.items()} for row in ended.tolist()
        ]
        is_short[ended] &= ~_ran_their_epochs(steps[ended].astype(np.intp), settings)
    counts = np.unique(steps[is_short], return_counts=True)[1]
    is_at_rungs = np.sort(counts)[-_MOST_RUNGS:].sum() >= _AT_RUNGS * counts.sum()
    trend = rank_correlation(steps[ended], losses[ended])
    return is_short & (trend < (0 if is_at_rungs else _TRAILING))


def stopped_by_a_limit(
    results: Floats, reports: Sequence[Reports], positions: Floats, is_pruned: Bools, sign: int
) -> tuple[Bools, Bools]:
    """Pruned trials whose stops their parameters explain, and their reports do not; and all trials
    that cost enough to be at risk of such a limit.

    A pruner sees only reports: it stops a trial that trails, stalls or passes a threshold, and
    others whatever their parameters. A limit stops the trial that costs more than all its rivals.
    """
    pruned, is_limited = np.flatnonzero(is_pruned), np.zeros(len(reports), dtype=bool)
    ends = _last_steps(reports)
    # A trial that completed at a step got further than one that was pruned there.
    rivals, losses, own = _rivals(pruned, reports, ends + 0.5 * np.isfinite(results), sign)
    is_ahead = _ranks(own, losses) < 0.5
    # A threshold for "good enough" lies beyond every loss from which a trial went on.
    went_on = ends[rivals] > ends[pruned, None]
    is_odd = is_ahead & (own >= np.nanmin(losses[went_on], initial=np.inf))
    if not (is_odd.any() and _were_improving(pruned[is_ahead], reports, sign)):
        return is_limited, is_limited
    if (cost := _cost(positions, pruned[is_odd], rivals[is_odd], ends)) is None:
        return is_limited, is_limited
    is_limited[pruned] = is_ahead & (_n_costlier(cost, pruned, rivals) == 0)
    completed = cost[np.isfinite(results)]
    return is_limited, cost > (np.median(completed) if len(completed) else -np.inf)


def _cost(positions: Floats, stopped: Ints, rivals: Ints, ends: Floats) -> Floats | None:
    """By trial, a sum of a few factors in which the stopped ones exceed all their rivals, if that
    happens far more often than by chance."""
    is_rival, stages = rivals >= 0, np.unique(-ends[stopped], return_inverse=True)[1]
    # Some pruners stop whoever reaches a step first, so later rivals alone prove nothing.
    n_earlier = np.sum(is_rival & (rivals < stopped[:, None]), axis=1)
    n_rivals = np.minimum(is_rival.sum(axis=1), 2 * n_earlier)
    # The parameters also predict who is ahead, which rules out half of the rivals.
    chance = np.minimum(2 / (1 + n_rivals), 1)

    def evidence(some: Sequence[Floats]) -> float:
        """The log likelihood ratio, less the price of having picked these factors."""
        is_costliest = _n_costlier(np.sum(some, axis=0), stopped, rivals) == 0
        ratios = 1 - _COSTLIEST + _COSTLIEST * is_costliest / chance
        # A limit is reached from some step on, and a pruner may be at work before it.
        gain = np.bincount(stages, np.log(ratios)).cumsum().max()
        return gain - math.log(math.comb(len(factors), len(some)))

    factors = sorted(
        _factors(positions, stopped), key=lambda f: _n_costlier(f, stopped, rivals).sum()
    )
    sums = (some for n in (1, 2, 3) for some in combinations(factors[:_MOST_FACTORS], n))
    best = max(sums, key=evidence, default=None)
    return np.sum(best, axis=0) if best and evidence(best) > _LEAST_EVIDENCE else None


def _n_costlier(cost: Floats, stopped: Ints, rivals: Ints) -> Ints:
    return np.sum((rivals >= 0) & (cost[rivals] >= cost[stopped, None]), axis=1)


def _factors(positions: Floats, stopped: Ints) -> Iterator[Floats]:
    """What may make a run slow: a large value, a small one, or one choice. Sizes multiply, so their
    logarithms add up."""
    for column in positions.T:
        known = column[~np.isnan(column)]
        if len(known) and np.ptp(known):
            usual = most_frequent(np.nan_to_num(column[stopped]))
            size = np.log(column) if known.min() > 0 else column / known.std()
            size = np.nan_to_num(size - np.nanmean(size))
            yield from (size, -size, 1.0 * (column == usual))


def _ran_their_epochs(lengths: Ints, params: Sequence[Mapping[str, Any]]) -> Bools:
    """Which trials made as many reports as a parameter allows. It is a count of epochs if trials
    of several lengths are in one proportion to it, and none is longer."""
    found = np.zeros(len(lengths), dtype=bool)
    for name in set().union(*params):
        values = [own.get(name) for own in params]
        labels = list(map(repr, values))
        # A preset may set the length without being a count. Its values must recur to show that.
        if len(set(zip(labels, lengths, strict=True))) == len(set(labels)) <= len(lengths) / 3:
            return np.ones(len(lengths), dtype=bool)
        epochs = finite_numbers(values)
        # There may be a report before the first epoch.
        for counts in (lengths, lengths - 1) if (epochs > 0).all() else ():
            due = np.round(epochs * np.max(counts / epochs), 6)
            if len(np.unique(counts[counts == due])) > 1:
                found |= counts >= np.floor(due)
    return found


def _rivals(
    rows: Ints, reports: Sequence[Reports], ends: Floats, sign: int
) -> tuple[Ints, Floats, Floats]:
    """For each row: its rivals, their losses at its last step, and its own loss there. Where rivals
    are lacking, -1 and NaN fill in."""
    rivals = np.full((len(rows), _RIVALS), -1)
    values, own = np.full(rivals.shape, np.nan), np.empty(len(rows))
    by_step: dict[int, Ints] = {}
    for index, row in enumerate(rows.tolist()):
        if (step := max(reports[row])) not in by_step:
            by_step[step] = np.flatnonzero(ends > step)
        others = by_step[step]
        start = min(int(others.searchsorted(row)) - _RIVALS // 2, len(others) - _RIVALS)
        near = others[max(start, 0) :][:_RIVALS].tolist()
        rivals[index, : len(near)], own[index] = near, reports[row][step]
        values[index, : len(near)] = [value_at(reports[other], step) for other in near]
    return rivals, sign * values, sign * own


def _ranks(own: Floats, others: Floats) -> Floats:
    """Each value's place in its row of others, from 0 to 1; 0.5 if there are none."""
    above, below = (others > own[:, None]).sum(axis=1), (others < own[:, None]).sum(axis=1)
    return 0.5 + (below - above) / (2 + 2 * np.sum(~np.isnan(others), axis=1))


def _last_steps(reports: Sequence[Reports]) -> Floats:
    return np.array([max(own, default=np.nan) for own in reports], dtype=float)


def _were_improving(rows: Ints, reports: Sequence[Reports], sign: int) -> bool:
    def ends_at_its_best(own: Reports) -> bool:
        last = max(own)
        return all(sign * own[last] < sign * own[step] for step in own if step != last)

    count = sum(ends_at_its_best(reports[row]) for row in rows.tolist())
    return count >= max(1, _IMPROVING * len(rows))

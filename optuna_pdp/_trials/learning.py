"""Intermediate values as learning curves, where they are that."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._arrays import Bools, Floats, sample_indices
from optuna_pdp._notes import caution, info
from optuna_pdp._remedies import USE_STEP
from optuna_pdp._trials.response import LearningCurves, Response

Reports = Mapping[int, float]

_MOST_CHECKED = 200  # completed trials
_FEWEST_CORRELATED = 5
_CORRELATED = 0.9
_MOST_RUNGS, _RUNG_SHARE = 2, 0.2

_SILENT = info("The pruned trials are not used, since they reported no value.")
_UNUSABLE = info("The pruned trials are not used, since {reason}.", remedy=USE_STEP)
_USED = info(
    "Learnt from the reports of {count:#pruned trial} too; results are for a run to the end."
)
_RESCALED = caution(
    _USED.template + " Reports were rescaled to the objective, which they follow.",
    "Pruned trials' reports were rescaled.",
)


class _UnusableError(Exception):
    pass


class _Curve:
    """A trial's reports. With a `sign`, each stands for the best so far."""

    def __init__(self, reports: Reports, sign: int = 0) -> None:
        steps = np.fromiter(reports, float, len(reports))
        order = np.argsort(steps)
        values = np.fromiter(reports.values(), float, len(reports))[order]
        finite = np.isfinite(values)
        self.steps, self.reported = steps[order][finite], values[finite]
        self.values = sign * np.minimum.accumulate(sign * self.reported) if sign else self.reported


def ends_finite(reports: Reports) -> bool:
    return bool(reports) and math.isfinite(reports[max(reports)])


def value_at(reports: Reports, step: int) -> float:
    """The report at that step, or the latest before it if the trial went on."""
    if step in reports or not reports or max(reports) < step:
        return reports.get(step, math.nan)
    return reports.get(max((known for known in reports if known < step), default=step), math.nan)


def with_learning_curves(final: Response, reports: Sequence[Reports], is_pruned: Bools) -> Response:
    """Gives the pruned trials their last values, or says why not."""
    pruned = [row for row in np.flatnonzero(is_pruned).tolist() if ends_finite(reports[row])]
    completed = [row for row in np.flatnonzero(np.isfinite(final.values)).tolist() if reports[row]]
    if not pruned:
        return replace(final, notes=(*final.notes, _SILENT()))
    try:
        best_sign, offset, factor = _relation(final, reports, completed)
    except _UnusableError as reason:
        return replace(final, notes=(*final.notes, _UNUSABLE(reason=str(reason))))

    stops = np.array([max(reports[row]) for row in pruned])
    ends = [max(reports[row]) for row in completed]
    first = min(min(reports[row]) for row in (*pruned, *completed))
    # Where trials differ in length, a pruned one had more to come, however far it got.
    last = max(*ends, stops.max() + (len(set(ends)) > 1))

    def progress(steps: Floats) -> Floats:
        span = math.log1p(last) - math.log1p(first)
        return (np.log1p(steps) - math.log1p(first)) / span if span else np.ones_like(steps)

    values, last_steps = final.values.copy(), np.full(len(reports), np.nan)
    rungs, early = _rungs(stops, first, last), []
    for row in sorted([*pruned, *completed]):
        curve = _Curve(reports[row], best_sign)
        if is_pruned[row]:
            values[row] = offset + factor * curve.values[-1]
            last_steps[row] = curve.steps[-1]
        for at in dict.fromkeys((np.searchsorted(curve.steps, rungs, "right") - 1).tolist()):
            if 0 <= at < len(curve.steps) - 1:
                early.append((row, curve.steps[at], offset + factor * curve.values[at]))
    rows, steps, early_values = np.reshape(early, (-1, 3)).T
    reached = np.nan_to_num(progress(last_steps), nan=1.0)
    curves = LearningCurves(reached, last_steps, rows.astype(int), progress(steps), early_values)
    note = (_USED if factor == 1 else _RESCALED)(count=len(pruned))
    return replace(final, values=values, curves=curves, notes=(*final.notes, note))


def _rungs(stops: Floats, first: int, last: int) -> Floats:
    """The steps at which many trials were stopped, so that those which went on are known there;
    and the halfway step, which ties the early ones to the end."""
    steps, counts = np.unique(stops, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_RUNGS]
    commonest = commonest[counts[commonest] >= _RUNG_SHARE * len(stops)]
    rungs = steps[commonest] if len(commonest) else np.quantile(stops, [0.25])
    return np.append(rungs, (first + last) / 2)


def _relation(
    final: Response, reports: Sequence[Reports], completed: list[int]
) -> tuple[int, float, float]:
    """How reports lead to the objective: the sign of "best so far" or 0, an offset, a factor."""
    rows = [completed[i] for i in sample_indices(len(completed), _MOST_CHECKED, seed=0)]
    curves = {row: curve for row in rows if len((curve := _Curve(reports[row])).steps)}
    if not curves:
        raise _UnusableError("no completed trial shows how reports lead to the objective")
    finals, sign = final.values[list(curves)], -1 if final.direction == "maximize" else 1
    lasts, bests, means, medians = np.array(
        [
            (v[-1], sign * np.min(sign * v), v.mean(), np.median(v))
            for v in (curve.reported for curve in curves.values())
        ]
    ).T

    def agreement(summaries: Floats) -> float:
        return float(np.mean(np.isclose(summaries, finals, rtol=1e-4, atol=0)))

    of_last, of_best = agreement(lasts), agreement(bests)
    if max(of_last, of_best) >= 0.8:
        return (sign if of_best > of_last else 0), 0.0, 1.0
    if len(finals) < _FEWEST_CORRELATED:
        raise _UnusableError("too few trials completed to show how reports lead to the objective")
    follows = _correlation(lasts, finals)
    is_average = max(abs(_correlation(v, finals)) for v in (means, medians)) > max(0.9999, follows)
    if max(agreement(means), agreement(medians)) >= 0.8 or (is_average and follows < 0.9999):
        raise _UnusableError("the objective averages the reports, so they are no learning curve")
    if follows < 0 or _looks_like_instances(list(curves.values())):
        which = "move against the objective" if follows < 0 else "are no learning curve"
        raise _UnusableError(f"the reports {which}")
    # Survivors differ little, so they can correlate weakly and still lie close to their reports.
    climb = np.median([np.ptp(curve.reported) for curve in curves.values()])
    if np.quantile(np.abs(finals - lasts), 0.9) <= 0.1 * climb and follows > 0.5:
        return 0, float(np.median(finals - lasts)), 1.0
    if follows < _CORRELATED:
        raise _UnusableError("the last report does not rise and fall with the objective")
    factor = float(finals.std() / lasts.std())
    return 0, float(finals.mean() - factor * lasts.mean()), factor


def _looks_like_instances(curves: list[_Curve]) -> bool:
    """Neighbouring steps of a learning curve are more alike than any two steps."""
    long = [curve.reported for curve in curves if len(curve.reported) >= 4]
    ratios = [np.mean(np.diff(v) ** 2) / (2 * v.var(ddof=1)) for v in long if np.ptp(v)]
    return bool(ratios) and bool(np.median(ratios) > 0.7)


def _correlation(a: Floats, b: Floats) -> float:
    """Of the values and of their ranks, whichever is nearer zero."""
    if not (np.ptp(a) and np.ptp(b)):
        return 0.0
    ranks = [np.unique(values, return_inverse=True)[1] for values in (a, b)]
    return float(min(np.corrcoef(a, b)[0, 1], np.corrcoef(ranks[0], ranks[1])[0, 1], key=abs))

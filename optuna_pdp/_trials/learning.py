"""Learning curves as observations, with the step as an input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._trials.outcomes import Outcomes
from optuna_pdp._trials.reports import (
    Curve,
    Reports,
    UnusableReportsError,
    ends_finite,
    find_relation,
)
from optuna_pdp._trials.response import LearningCurves, Response
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import USE_STEP, caution, info
from optuna_pdp._utils.text import counted

_MOST_RUNGS, _RUNG_SHARE = 2, 0.2

_SILENT = info("The pruned trials are not used, since they reported no value.")
UNUSABLE = info("The pruned trials are not used, since {reason}.", remedy=USE_STEP)
USED = info("Learnt from the reports of {trials} too; results are for a run to the end.")
RESCALED = caution(
    USED.template + " Reports were rescaled to the objective, which they follow.",
    "Pruned trials' reports were rescaled.",
)


def with_learning_curves(final: Response, reports: Sequence[Reports], trials: Outcomes) -> Response:
    """Gives the trials that did not run to the end their last values, or says why not."""
    is_pruned, is_stopped = trials.states == "pruned", trials.states != "complete"
    stopped = [row for row in np.flatnonzero(is_stopped).tolist() if ends_finite(reports[row])]
    completed = [row for row in np.flatnonzero(np.isfinite(final.values)).tolist() if reports[row]]
    if not stopped:
        return replace(final, notes=(_SILENT(),)) if (is_pruned & ~trials.failed).any() else final
    try:
        relation = find_relation(final.values, reports, final.sign)
    except UnusableReportsError as reason:
        return replace(final, notes=(UNUSABLE(reason=str(reason)),)) if is_pruned.any() else final

    stops = np.array([max(reports[row]) for row in stopped])
    ends = [max(reports[row]) for row in completed]
    first = min(min(reports[row]) for row in (*stopped, *completed))
    # Where trials differ in length, a pruned one had more to come, however far it got.
    last = max(*ends, stops.max() + (len(set(ends)) > 1))

    def progress(steps: Floats) -> Floats:
        span = math.log1p(last) - math.log1p(first)
        return (np.log1p(steps) - math.log1p(first)) / span if span else np.ones_like(steps)

    values, last_steps = final.values.copy(), np.full(len(reports), np.nan)
    rungs, early = _rungs(stops, first, last), []
    for row in sorted([*stopped, *completed]):
        curve = Curve(reports[row], relation.best_sign)
        if is_stopped[row]:
            values[row], last_steps[row] = curve.values[-1], curve.steps[-1]
        for at in dict.fromkeys((np.searchsorted(curve.steps, rungs, "right") - 1).tolist()):
            if 0 <= at < len(curve.steps) - 1:
                early.append((row, curve.steps[at], curve.values[at]))
    rows, steps, early_values = np.reshape(early, (-1, 3)).T
    reached = np.nan_to_num(progress(last_steps), nan=1.0)
    curves = LearningCurves(
        reached, last_steps, rows.astype(int), progress(steps), relation(early_values)
    )
    values[stopped] = relation(values[stopped])
    noun = "pruned trial" if is_pruned[stopped].all() else "unfinished trial"
    note = (USED if relation.slope == 1 else RESCALED)(trials=counted(len(stopped), noun))
    return replace(final, values=values, curves=curves, notes=(note,))


def _rungs(stops: Floats, first: int, last: int) -> Floats:
    """The steps at which many trials were stopped, so that those which went on are known there;
    and the halfway step, which ties the early ones to the end."""
    steps, counts = np.unique(stops, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_RUNGS]
    commonest = commonest[counts[commonest] >= _RUNG_SHARE * len(stops)]
    rungs = steps[commonest] if len(commonest) else np.quantile(stops, [0.25])
    return np.append(rungs, (first + last) / 2)

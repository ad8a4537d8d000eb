"""The one test of whether values lie apart from the rest, as penalties and diverged runs do.

How each trial really ended, which its state does not always tell.

| Outcome       | Here                                            |
|---------------|-------------------------------------------------|
| finished      | state "complete", and not `failed`              |
| stopped early | state "pruned", and not `failed`                |
| cannot finish | `failed`, whatever the state                    |
| never ran     | found by `never_ran`; such a trial gets no row  |

Learning curves as observations, with the step as an input.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._data.learning_curves import (
    Curve,
    Reports,
    UnusableReportsError,
    cut_by_a_scheduler,
    ends_finite,
    find_relation,
    stopped_by_a_limit,
)
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.targets import LearningCurves, Response
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.arrays import Bools, Floats, point_ids
from optuna_pdp._utils.messages import USE_STEP, Note, caution, info
from optuna_pdp._utils.text import counted

_GAP = 2.0  # in ranges of all better values
_FEWEST_BETTER = 4  # distinct values; with fewer, the objective may simply have few
_STEPS = 3.0  # a gap between logarithms must exceed so many of their usual steps
_LEAST_CHANCE_ERROR = 0.25  # the error rate of a classifier that learnt nothing is rarely lower


def gaps_in(losses: Floats) -> tuple[Floats, Floats]:
    """The losses just before and just after each gap, in rising order.

    A gap is twice the range of all better values, and lies in the worse half of the distinct ones.
    """
    levels = np.unique(losses[np.isfinite(losses)])
    after = np.arange(max(_FEWEST_BETTER, len(levels) // 2), len(levels))
    halves = levels / 2  # The difference of two extremes could overflow.
    after = after[(halves[after] - halves[after - 1]) / _GAP > halves[after - 1] - halves[:1]]
    if len(after) and levels[0] > 0:
        # Sizes such as 16, 64 and 256 leave such a gap at each step.
        steps = np.diff(np.log(levels))
        after = after[[steps[at - 1] > _STEPS * np.median(steps[: at - 1]) for at in after]]
    return levels[after - 1], levels[after]


def is_chance_level(before: Floats, after: Floats) -> Bools:
    """By gap, whether it leads from a positive score to one of at least -1, or to an error rate of
    at most 1. Such a run learnt nothing, but did not diverge."""
    return (after <= 1) & ((before < 0) | (after >= _LEAST_CHANCE_ERROR))


def find_penalties(losses: Floats, positions: Floats, reports: Floats | None = None) -> Bools:
    """Losses that follow a gap and that several settings returned exactly: a constant that somebody
    typed for the objective to return in place of crashing. `reports` count among the values."""
    before, after = gaps_in(losses if reports is None else np.append(losses, reports))
    found = np.zeros(len(losses), dtype=bool)
    for loss in after[~is_chance_level(before, after) | np.isin(after, (0, 1))]:
        is_returned = losses == loss
        found |= is_returned & point_ids(positions[is_returned]).any()
    return found


STATES = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.RUNNING: "running",
    TrialState.WAITING: "waiting",
}

CUT = caution(
    "{count:,} of the {total:#completed trial} were cut short, as by a scheduler: they end early, "
    "where they were behind. They count as pruned.",
    "{count:#completed trial} were cut short, and count as pruned.",
)
LIMITED = caution(
    "{count:#trial} were pruned while among the better ones, as by a time limit. They count as "
    "failed, and advice avoids such settings.",
    "{count:#trial} hit a limit, and count as failed.",
)
LEFT_RUNNING = caution(
    "Still running after a report of NaN, so counted as failed: {count:#trial}. Advice avoids such "
    "settings.",
    "{count:#running trial} at NaN count as failed.",
)
SILENT = caution(
    "Pruned without a report, so counted as failed: {count:#trial}. Advice avoids such settings.",
    "{count:#trial} pruned without a report count as failed.",
)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """By trial."""

    states: NDArray[np.str_]  # "pruned" for a completed trial that a scheduler cut
    values: Floats  # a column for each objective; NaN where a trial has no result
    penalties: Floats  # likewise; NaN where a trial returned none
    failed: Bools  # it cannot finish
    is_censored: Bools  # costly but stopped early: nobody knows whether it would hit a limit
    notes: tuple[Note, ...]


def has_ended(trial: FrozenTrial) -> bool:
    """`Study.tell` refuses to complete a trial with NaN, and leaves it running for good."""
    if trial.state == TrialState.RUNNING and (reports := trial.intermediate_values):
        return math.isnan(reports[max(reports)])
    return trial.state.is_finished()


def never_ran(snapshot: Snapshot) -> dict[int, str]:
    """By number: "duplicate" if it was pruned without a report at a setting that another trial
    ran, and "retried" if it failed and a retry has ended."""
    ended = [trial for trial in snapshot.trials if has_ended(trial)]
    found = {}
    if silent := [trial for trial in ended if _is_silent(trial)]:
        run = {_setting(trial) for trial in ended if not _is_silent(trial)}
        found = {trial.number: "duplicate" for trial in silent if _setting(trial) in run}
    failed = {trial.number for trial in ended if trial.state == TrialState.FAIL}
    for retry in ended if failed else ():
        earlier = retry.system_attrs.get("retry_history") or [
            retry.system_attrs.get("failed_trial")
        ]
        found |= dict.fromkeys(failed.intersection(earlier), "retried")
    return found


def read_outcomes(
    snapshot: Snapshot, trials: Sequence[FrozenTrial], positions: Floats, options: FitOptions
) -> Outcomes:
    """Of trials that ran and have ended."""
    states = np.array([STATES[trial.state] for trial in trials], dtype="U8")
    is_left_running = states == "running"
    states[is_left_running] = "failed"
    signs = [-1 if direction == "maximize" else 1 for direction in snapshot.directions]
    values, penalties = np.full((2, len(trials), len(signs)), np.nan)
    returned = [trial.values for trial in trials if trial.state == TrialState.COMPLETE]
    values[states == "complete"] = np.reshape(returned, (-1, len(signs)))
    failed = (states == "failed") | ((states == "complete") & ~np.isfinite(values).all(axis=1))
    reports, notes = [trial.intermediate_values for trial in trials], []
    for index, sign in enumerate([] if options.keeps_penalties else signs):
        early = _early_values(values[:, index], reports, sign)
        is_penalty = find_penalties(sign * values[:, index], positions, sign * early)
        penalties[is_penalty, index], values[is_penalty, index] = values[is_penalty, index], np.nan
        failed |= is_penalty

    has_reports, is_pruned = np.array(list(map(bool, reports)), dtype=bool), states == "pruned"
    is_silent = is_pruned & ~has_reports & (not snapshot.is_from_a_table)  # which has no reports
    is_limited = is_at_risk = np.zeros(len(trials), dtype=bool)
    if has_reports.any():
        # Optuna's pruners stop a trial that reports NaN.
        failed |= is_pruned & has_reports & ~np.array(list(map(ends_finite, reports)))
        is_cut = cut_by_a_scheduler(values[:, 0], reports, [t.params for t in trials], signs[0])
        if is_cut.any():
            notes.append(CUT(count=is_cut.sum(), total=len(returned)))
        states[is_cut], values[is_cut] = "pruned", np.nan
        is_stopped = is_pruned & has_reports & ~failed
        is_limited, is_at_risk = stopped_by_a_limit(
            values[:, 0], reports, positions, is_stopped, signs[0]
        )
    for kind, which in (
        (LEFT_RUNNING, is_left_running),
        (SILENT, is_silent),
        (LIMITED, is_limited),
    ):
        failed |= which
        notes += [kind(count=which.sum())] if which.any() else []
    is_censored = (states == "pruned") & ~failed & is_at_risk
    return Outcomes(states, values, penalties, failed, is_censored, tuple(notes))


def _early_values(results: Floats, reports: Sequence[Reports], sign: int) -> Floats:
    """The last reports of the trials without a result, if they can be put as the objective."""
    lasts = [
        own[max(own)]
        for own, result in zip(reports, results, strict=True)
        if own and np.isnan(result)
    ]
    with contextlib.suppress(UnusableReportsError):
        if lasts:
            return find_relation(results, reports, sign)(np.array(lasts))
    return np.empty(0)


def _is_silent(trial: FrozenTrial) -> bool:
    return trial.state == TrialState.PRUNED and not trial.intermediate_values


def _setting(trial: FrozenTrial) -> frozenset[tuple[str, str]]:
    return frozenset((name, repr(value)) for name, value in trial.params.items())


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

"""How each trial really ended, which its state does not always tell.

| Outcome       | Here                                            |
|---------------|-------------------------------------------------|
| finished      | state "complete", and not `failed`              |
| stopped early | state "pruned", and not `failed`                |
| cannot finish | `failed`, whatever the state                    |
| never ran     | found by `never_ran`; such a trial gets no row  |
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._trials.gaps import find_penalties
from optuna_pdp._trials.reading import Reading
from optuna_pdp._trials.reports import Reports, UnusableReportsError, ends_finite, find_relation
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.stopping import cut_by_a_scheduler, stopped_by_a_limit
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.messages import Note, caution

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
    snapshot: Snapshot, trials: Sequence[FrozenTrial], positions: Floats, reading: Reading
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
    for index, sign in enumerate([] if reading.keeps_penalties else signs):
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

"""Finds how each trial really ended, which its state does not always tell.

| Outcome       | Here                                               |
|---------------|----------------------------------------------------|
| finished      | state "complete", and not `failed`                 |
| stopped early | state "pruned", and not `failed`                   |
| cannot finish | `failed`, whatever the state                       |
| never ran     | found by `find_never_ran`; such a trial has no row |

A trial that returned a *penalty*, a constant such as 1e9 in place of crashing, cannot finish.
Penalties are found by `find_gaps`, the one test of whether values lie apart from the rest. The caps
on diverged runs use it too. With several objectives, a penalty must be apart in all of them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._data.learning_curves import (
    Reports,
    UnusableReportsError,
    cut_by_a_scheduler,
    ends_finite,
    find_relation,
    stopped_by_a_budget,
)
from optuna_pdp._data.snapshot import Snapshot, round_ids_of
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.arrays import Bools, Floats, point_ids
from optuna_pdp._utils.messages import Note, caution

_LEAST_GAP = 2.0  # in ranges of all better values; a smaller step is part of the results' tail
_FEWEST_BETTER = 4  # distinct values before a gap; with fewer, the objective may simply have few
_LEAST_LOG_GAP = 3.0  # in usual steps between logarithms, so that a geometric series has no gap
_LEAST_CHANCE_ERROR = 0.25  # the error rate of a classifier that learnt nothing is rarely lower

STATE_NAMES = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.RUNNING: "running",
    TrialState.WAITING: "waiting",
}

CUT_BY_A_SCHEDULER = caution(
    "{count:,} of the {total:#completed trial} were cut short while they were behind, as a "
    "scheduler would do. They count as pruned.",
    "{count:#completed trial} were cut short, and count as pruned.",
)
OVER_BUDGET = caution(
    "{count:#trial} were pruned while among the better ones, perhaps by a time limit. They count "
    "as failed, so the advice avoids such settings.",
    "{count:#trial} hit a limit, and count as failed.",
)
LEFT_RUNNING = caution(
    "{count:#trial} reported NaN and never ended. Such trials count as failed, so the advice "
    "avoids their settings.",
    "{count:#trial} stuck at NaN counted as failed.",
)
PRUNED_WITHOUT_REPORT = caution(
    "{count:#trial} got pruned before reporting a value. Such trials count as failed, so the "
    "advice avoids their settings.",
    "{count:#trial} pruned without a value counted as failed.",
)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """How each trial ended, and what it returned. Each array has a row for each trial."""

    states: NDArray[np.str_]  # "complete", "pruned" or "failed"; one cut by a scheduler is "pruned"
    values: Floats  # a column for each objective; NaN where a trial has no result
    penalties: Floats  # likewise; NaN where a trial returned none
    failed: Bools  # it cannot finish
    is_censored: Bools  # costly but stopped early: nobody knows whether it would exceed a budget
    notes: tuple[Note, ...]

    @property
    def any_penalty(self) -> Floats:
        """Each trial's penalty in any objective, the largest if it has several. Else NaN."""
        return np.fmax.reduce(self.penalties, axis=1)


def read_outcomes(
    snapshot: Snapshot, trials: Sequence[FrozenTrial], positions: Floats, options: FitOptions
) -> Outcomes:
    """Work out the outcomes of these trials, all of which ran and have ended."""
    states = np.array([STATE_NAMES[trial.state] for trial in trials], dtype="U8")
    is_left_running = states == "running"
    states[is_left_running] = "failed"
    is_complete = states == "complete"
    is_pruned = states == "pruned"
    reports = [trial.intermediate_values for trial in trials]
    has_reports = np.array([bool(reported) for reported in reports], dtype=bool)
    signs = [-1 if direction == "maximize" else 1 for direction in snapshot.directions]

    returned = [trial.values for trial in trials if trial.state == TrialState.COMPLETE]
    values = np.full((len(trials), len(signs)), np.nan)
    values[is_complete] = np.reshape(returned, (-1, len(signs)))
    failed = (states == "failed") | (is_complete & ~np.isfinite(values).all(axis=1))

    penalties = np.full(values.shape, np.nan)
    if not options.keeps_penalties:
        is_penalty = _penalties_by_objective(values, signs, reports, positions)
        penalties[is_penalty] = values[is_penalty]
        values[is_penalty] = np.nan
        failed |= is_penalty.any(axis=1)

    notes = []
    is_over_budget = np.zeros(len(trials), dtype=bool)
    is_at_risk = np.zeros(len(trials), dtype=bool)
    if has_reports.any():
        # Optuna's pruners stop a trial that reports NaN.
        has_finite_end = np.array([ends_finite(reported) for reported in reports])
        failed |= is_pruned & has_reports & ~has_finite_end
        # Only a study of one objective has reports.
        is_cut = _cut_in_their_own_study(snapshot, trials, values[:, 0], signs[0])
        if is_cut.any():
            notes.append(CUT_BY_A_SCHEDULER(count=is_cut.sum(), total=len(returned)))
            states[is_cut] = "pruned"
            values[is_cut] = np.nan
        is_stopped = is_pruned & has_reports & ~failed
        is_over_budget, is_at_risk = stopped_by_a_budget(
            values[:, 0], reports, positions, is_stopped, signs[0]
        )

    is_silent = is_pruned & ~has_reports
    if snapshot.is_from_a_table:  # A table need not hold the reports that its runs made.
        is_silent[:] = False
    other_failures = {
        LEFT_RUNNING: is_left_running,
        PRUNED_WITHOUT_REPORT: is_silent,
        OVER_BUDGET: is_over_budget,
    }
    for kind, has_failed in other_failures.items():
        if has_failed.any():
            failed |= has_failed
            notes.append(kind(count=has_failed.sum()))
    is_censored = (states == "pruned") & ~failed & is_at_risk
    return Outcomes(states, values, penalties, failed, is_censored, tuple(notes))


def has_ended(trial: FrozenTrial) -> bool:
    """Tell whether a trial is over: it has finished, or it is still running after a report of NaN.

    `Study.tell` refuses to complete a trial with NaN, and leaves it running for good.
    """
    if trial.state == TrialState.RUNNING and trial.intermediate_values:
        reports = trial.intermediate_values
        return math.isnan(reports[max(reports)])
    return trial.state.is_finished()


def find_never_ran(snapshot: Snapshot) -> dict[int, str]:
    """Return the trials that do not count as a run, as the reason by trial number.

    A "duplicate" was pruned without a report, at a setting that another trial ran. A "retried"
    trial failed, and a retry of it has ended.
    """
    ended = [trial for trial in snapshot.trials if has_ended(trial)]
    reasons = {}
    silent = [trial for trial in ended if _is_pruned_silently(trial)]
    if silent:
        settings_run = {_setting_key(trial) for trial in ended if not _is_pruned_silently(trial)}
        for trial in silent:
            if _setting_key(trial) in settings_run:
                reasons[trial.number] = "duplicate"

    failed_numbers = {trial.number for trial in ended if trial.state == TrialState.FAIL}
    if failed_numbers:
        for trial in ended:
            attributes = trial.system_attrs
            earlier_attempts = attributes.get("retry_history") or [attributes.get("failed_trial")]
            for number in failed_numbers.intersection(earlier_attempts):
                reasons[number] = "retried"
    return reasons


def find_penalties(
    losses: Floats, positions: Floats, reported_losses: Floats | None = None
) -> Bools:
    """Tell which losses are penalties: just after a gap, and exactly equal in several settings.

    `reported_losses` are those of stopped trials. They can fill a gap, but are never penalties.
    """
    all_losses = losses if reported_losses is None else np.append(losses, reported_losses)
    before, after = find_gaps(all_losses)
    # A fall to chance level is a result, unless it ends at a number that looks typed.
    is_suspect = ~is_chance_level(before, after) | np.isin(after, (0, 1))
    is_penalty = np.zeros(len(losses), dtype=bool)
    for loss in after[is_suspect]:
        has_this_loss = losses == loss
        n_settings = len(np.unique(point_ids(positions[has_this_loss])))
        if n_settings > 1:
            is_penalty |= has_this_loss
    return is_penalty


def find_gaps(losses: Floats) -> tuple[Floats, Floats]:
    """Return the losses just before and just after each gap, in rising order.

    A gap is twice the range of all better values, and lies in the worse half of the distinct ones.
    """
    levels = np.unique(losses[np.isfinite(losses)])
    if len(levels) <= _FEWEST_BETTER:
        return np.empty(0), np.empty(0)
    after = np.arange(max(_FEWEST_BETTER, len(levels) // 2), len(levels))
    halves = levels / 2  # The difference of two extremes could overflow.
    jumps = halves[after] - halves[after - 1]
    ranges_before = halves[after - 1] - halves[0]
    after = after[jumps / _LEAST_GAP > ranges_before]
    if len(after) and levels[0] > 0:
        # Sizes such as 16, 64 and 256 leave such a gap at each step.
        log_steps = np.diff(np.log(levels))
        usual_log_steps = np.array([np.median(log_steps[: index - 1]) for index in after])
        after = after[log_steps[after - 1] > _LEAST_LOG_GAP * usual_log_steps]
    return levels[after - 1], levels[after]


def is_chance_level(before: Floats, after: Floats) -> Bools:
    """Tell which gaps lead to runs that learnt nothing, but did not diverge.

    Such a gap leads from a positive score to one of at least -1, or to an error rate of at most 1.
    `before` and `after` are losses, so a maximised score is negative in them.
    """
    return (after <= 1) & ((before < 0) | (after >= _LEAST_CHANCE_ERROR))


def _cut_in_their_own_study(
    snapshot: Snapshot, trials: Sequence[FrozenTrial], results: Floats, sign: int
) -> Bools:
    """Tell which trials a scheduler cut short. Each pooled study may have its own full length."""
    is_cut = np.zeros(len(trials), dtype=bool)
    round_ids = round_ids_of([trial.number for trial in trials], snapshot.rounds)
    for round_id in np.unique(round_ids):
        rows = np.flatnonzero(round_ids == round_id)
        reports = [trials[row].intermediate_values for row in rows.tolist()]
        params = [trials[row].params for row in rows.tolist()]
        if any(reports):
            is_cut[rows] = cut_by_a_scheduler(results[rows], reports, params, sign)
    return is_cut


def _penalties_by_objective(
    values: Floats, signs: Sequence[int], reports: Sequence[Reports], positions: Floats
) -> Bools:
    """Tell which of the values, of shape (trials, objectives), are penalties.

    The trials that share a suspect value must be apart in every objective. The largest of some
    models has a size far from all others, but its accuracy is a result, and so is its size.
    """
    is_suspect = np.zeros(values.shape, dtype=bool)
    for index, sign in enumerate(signs):
        results = values[:, index]
        reported = _values_of_stopped_trials(results, reports, sign)
        is_suspect[:, index] = find_penalties(sign * results, positions, sign * reported)
    if len(signs) == 1:
        return is_suspect

    losses = values * signs
    is_suspect |= np.isinf(losses)
    ordinary = losses[~(is_suspect | np.isnan(losses)).any(axis=1)]
    worst = ordinary.max(axis=0, initial=-np.inf)
    # A crash may return 0 for a cost, which is then better than any run.
    is_lone_zero = (losses == 0) & (ordinary > 0).all(axis=0)
    is_apart = is_suspect | (losses >= worst) | is_lone_zero

    is_penalty = np.zeros(values.shape, dtype=bool)
    for index in range(len(signs)):
        for loss in np.unique(losses[is_suspect[:, index], index]):
            group = np.flatnonzero(losses[:, index] == loss)
            if not is_apart[group].all():
                continue
            # What else these trials all returned, in several settings, is part of the penalty.
            if len(np.unique(point_ids(positions[group]))) > 1:
                is_shared = (losses[group] == losses[group[0]]).all(axis=0)
                is_penalty[group] |= is_shared
    return is_penalty & np.isfinite(values)


def _values_of_stopped_trials(results: Floats, reports: Sequence[Reports], sign: int) -> Floats:
    """Return the last reports of the trials without a result, in the objective's units.

    Returns none if the reports are no learning curve of the objective.
    """
    last_reports = [
        reported[max(reported)]
        for reported, result in zip(reports, results, strict=True)
        if reported and np.isnan(result)
    ]
    if not last_reports:
        return np.empty(0)
    try:
        relation = find_relation(results, reports, sign)
    except UnusableReportsError:
        return np.empty(0)
    return relation(np.array(last_reports))


def _is_pruned_silently(trial: FrozenTrial) -> bool:
    """Tell whether a trial was pruned without a report."""
    return trial.state == TrialState.PRUNED and not trial.intermediate_values


def _setting_key(trial: FrozenTrial) -> frozenset[tuple[str, str]]:
    """Return a hashable key that is equal for trials with the same parameters."""
    return frozenset((name, repr(value)) for name, value in trial.params.items())

"""A study's finished trials as arrays, read once for all of its targets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._checks import check_known
from optuna_pdp._notes import Note, info
from optuna_pdp._remedies import USE_STEP
from optuna_pdp._trials.bounds import Bound
from optuna_pdp._trials.constraints import constraint_response, read_constraints
from optuna_pdp._trials.learning import ends_finite, value_at, with_learning_curves
from optuna_pdp._trials.limits import read_limits
from optuna_pdp._trials.parameters import read_parameters, read_positions
from optuna_pdp._trials.penalties import find_penalties
from optuna_pdp._trials.reading import Reading
from optuna_pdp._trials.response import Response
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._trials.scales import with_scales
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.target import (
    BUILT_IN,
    Target,
    as_number,
    objective_target,
)

TrialFilter = Callable[[FrozenTrial], bool]

_READS_REPORTS = info("The target reads only the completed trials' reports.", remedy=USE_STEP)
_STATES = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.RUNNING: "running",
    TrialState.WAITING: "waiting",
}


@dataclass(frozen=True, eq=False)
class Trials:
    """One row for each completed, pruned or failed trial. Columns and positions mean the same
    for every target."""

    study_name: str
    reading: Reading
    parameters: tuple[Parameter, ...]
    trial_numbers: Ints
    states: NDArray[np.str_]
    failed: Bools  # by its state, a value that is not finite, or a penalty
    penalties: Floats  # a column for each objective; NaN where a trial returned none
    positions: Floats
    feasible: Bools
    bounds: tuple[Bound, ...]
    moves: dict[int, list[int]]  # the columns whose range changed, by trial number
    # Of the completed trials:
    objectives: tuple[Response, ...]
    constraints: dict[str, Response]
    attributes: dict[str, Response]
    durations: Response
    notes: tuple[Note, ...]
    n_without_row: dict[str, int]  # running, waiting and filtered trials
    is_chronological: bool  # the trials' numbers tell the order in which they ran

    def indicator(self, which: str) -> Response:
        """1 where a trial "failed", or among the others was "pruned"; else 0."""
        pruned = np.where(self.failed, np.nan, self.states == "pruned")
        values = self.failed.astype(float) if which == "failed" else pruned
        return Response(
            BUILT_IN[which].name,
            "minimize",
            values,
            "probability",
            penalties=np.fmax.reduce(self.penalties, axis=1),
        )


def read_trials(
    snapshot: Snapshot, reading: Reading, trial_filter: TrialFilter | None = None
) -> Trials:
    finished = []
    n_without_row: Counter[str] = Counter()
    for trial in snapshot.trials:
        if trial_filter is not None and not _passes(trial_filter, trial):
            n_without_row["filtered"] += 1
        elif trial.state.is_finished():
            finished.append(trial)
        else:
            n_without_row[_STATES[trial.state]] += 1
    parameters = read_parameters(finished)
    positions = read_positions(parameters, finished)
    if parameters:
        named = [*reading.nuisance, *dict(reading.scales)]
        check_known(named, [parameter.name for parameter in parameters])
    parameters, positions, grid_notes = with_scales(parameters, positions, dict(reading.scales))
    limits = read_limits(parameters, positions, finished)
    states = np.array([_STATES[trial.state] for trial in finished], dtype="U8")
    values = np.full((len(finished), len(snapshot.directions)), np.nan)
    kept = [trial.values for trial in finished if trial.state == TrialState.COMPLETE]
    values[states == "complete"] = np.reshape(kept, (-1, values.shape[1]))
    failed, penalties = _find_failures(snapshot, finished, states, values, positions, reading)
    values[~np.isnan(penalties)] = np.nan
    is_sound = (states == "complete") & np.isnan(penalties).all(axis=1)
    objectives = [objective_target(snapshot, index) for index in range(values.shape[1])]
    constraints, feasible, constraint_notes = read_constraints(finished)
    seconds = np.array([BUILT_IN["duration"].read(trial) for trial in finished], dtype=float)
    return Trials(
        study_name=snapshot.name,
        reading=reading,
        parameters=tuple(limits.parameters),
        trial_numbers=np.array([trial.number for trial in finished], dtype=np.intp),
        states=states,
        failed=failed,
        penalties=penalties,
        positions=limits.positions,
        feasible=feasible,
        bounds=tuple(limits.bounds),
        moves=limits.moves,
        objectives=tuple(
            Response(target.name, target.direction, column, "objective", penalties=own)
            for target, column, own in zip(objectives, values.T, penalties.T, strict=True)
        ),
        constraints=constraints,
        attributes=_read_attributes(finished, is_sound),
        durations=Response("duration", "minimize", np.where(is_sound, seconds, np.nan)),
        notes=(*snapshot.table_notes, *grid_notes, *limits.notes, *constraint_notes),
        n_without_row=dict(n_without_row),
        is_chronological=snapshot.is_chronological,
    )


def read_response(snapshot: Snapshot, trials: Trials, target: Target) -> Response:
    if target.kind in ("failed", "pruned"):
        return replace(trials.indicator(target.kind), name=target.name)
    by_number = {trial.number: trial for trial in snapshot.trials}
    frozen = [by_number[number] for number in trials.trial_numbers.tolist()]
    if trials.reading.step is not None:
        return _reported(frozen, target, trials.reading.step)
    penalties = _penalties_of(trials, target)
    values = np.full(len(frozen), np.nan)
    complete = (trials.states == "complete") & np.isnan(penalties)
    values[complete] = [target.value(frozen[row]) for row in np.flatnonzero(complete).tolist()]
    if target.kind == "constraint":
        return replace(constraint_response(target.name, values), notes=())
    response = Response(target.name, target.direction, values, target.kind, penalties=penalties)
    is_pruned = trials.states == "pruned"
    if target.kind != "objective" or not is_pruned.any():
        return replace(response, notes=(_READS_REPORTS(),)) if target.reads_reports else response
    if trials.reading.pruned == "ignore":
        return response
    return with_learning_curves(response, [t.intermediate_values for t in frozen], is_pruned)


def _penalties_of(trials: Trials, target: Target) -> Floats:
    """By trial, the penalty that makes its value of this target worthless, or NaN."""
    if target.index is not None:
        return trials.penalties[:, target.index]
    if target.kind == "constraint":  # A penalty often comes with a true violation.
        return np.full(len(trials.states), np.nan)
    return np.fmax.reduce(trials.penalties, axis=1)


def _reported(frozen: Sequence[FrozenTrial], target: Target, step: int) -> Response:
    if target.kind != "objective":
        raise ValueError("A step applies to the objective's reports. Drop the target or the step.")
    values = np.array([value_at(trial.intermediate_values, step) for trial in frozen], dtype=float)
    if frozen and np.isnan(values).all():
        steps = [known for trial in frozen for known in trial.intermediate_values]
        remedy = f"Give one from {min(steps)} to {max(steps)}" if steps else "Drop the step"
        raise ValueError(f"No trial reported a value at step {step}. {remedy}.")
    return Response(f"{target.name} at step {step}", target.direction, values, "report")


def _find_failures(
    snapshot: Snapshot,
    trials: Sequence[FrozenTrial],
    states: NDArray[np.str_],
    values: Floats,
    positions: Floats,
    reading: Reading,
) -> tuple[Bools, Floats]:
    complete, signs = states == "complete", [1 - 2 * (d == "maximize") for d in snapshot.directions]
    penalties = np.full(values.shape, np.nan)
    for index, sign in enumerate([] if reading.keeps_penalties else signs):
        is_penalty = find_penalties(sign * values[:, index], positions)
        penalties[is_penalty, index] = values[is_penalty, index]
    failed = (states == "failed") | (complete & ~np.isfinite(values).all(axis=1))
    for row in np.flatnonzero(states == "pruned").tolist():
        # Optuna's pruners stop a trial that reports NaN.
        reports = trials[row].intermediate_values
        failed[row] = bool(reports) and not ends_finite(reports)
    return failed | ~np.isnan(penalties).all(axis=1), penalties


def _passes(trial_filter: TrialFilter, trial: FrozenTrial) -> bool:
    try:
        return bool(trial_filter(trial))
    except Exception as error:
        if trial.state != TrialState.COMPLETE:
            return False  # It lacks what the filter reads, so it cannot be shown to pass.
        raise ValueError(
            f"trial_filter raised {type(error).__name__} on trial {trial.number}: {error}. "
            "It must return True or False for every completed trial."
        ) from error


def _read_attributes(trials: Sequence[FrozenTrial], complete: Bools) -> dict[str, Response]:
    values: dict[str, Floats] = {}
    for row in np.flatnonzero(complete).tolist():
        for name, value in trials[row].user_attrs.items():
            if (number := as_number(value)) == number:
                if name not in values:
                    values[name] = np.full(len(trials), np.nan)
                values[name][row] = number
    return {name: Response(name, None, column) for name, column in values.items()}

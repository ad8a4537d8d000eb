"""A study's finished trials as arrays, read once for all of its targets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._data.conditions import Bound, ShownRanges
from optuna_pdp._data.distributions import read_limits, read_parameters, read_positions, with_scales
from optuna_pdp._data.learning_curves import value_at
from optuna_pdp._data.mixtures import REMAINDER, Mixture, find_mixtures
from optuna_pdp._data.outcomes import (
    STATES,
    Outcomes,
    has_ended,
    never_ran,
    read_outcomes,
    with_learning_curves,
)
from optuna_pdp._data.parameters import Numeric, Parameter
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.targets import (
    BUILT_IN,
    Response,
    Target,
    constraint_response,
    objective_target,
    read_constraints,
    stored_number,
)
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.checks import check_known
from optuna_pdp._utils.messages import USE_STEP, Note, caution, info

TrialFilter = Callable[[FrozenTrial], bool]

READS_REPORTS = info("The target reads only the completed trials' reports.", remedy=USE_STEP)
_AT_A_STEP = caution(
    "All values are those reported at step {step}, and not final results.", "Values at step {step}."
)
PLACEHOLDERS = caution(
    "This study ranks trials by people's preferences, so its values are placeholders and say "
    "nothing of the parameters.",
    "A preferential study: its values are placeholders.",
)


@dataclass(frozen=True, eq=False)
class Trials:
    """One row for each trial that ran and has ended. Columns and positions mean the same
    for every target."""

    study_name: str
    options: FitOptions
    parameters: tuple[Parameter, ...]
    trial_numbers: Ints
    outcomes: Outcomes
    positions: Floats
    feasible: Bools
    bounds: tuple[Bound, ...]
    mixtures: tuple[Mixture, ...]
    unexplained: dict[int, ShownRanges]  # the columns whose range varies by no known rule
    moves: dict[int, list[int]]  # the columns whose range changed, by trial number
    # Of the completed trials:
    objectives: tuple[Response, ...]
    constraints: dict[str, Response]
    attributes: dict[str, Response]
    durations: Response
    notes: tuple[Note, ...]
    n_without_row: dict[str, int]  # by the reason, such as "running" or "duplicate"
    pending: tuple[Mapping[str, Any], ...]  # the parameters of running and waiting trials
    baseline: Mapping[str, Any] | None  # those of trial 0, if somebody enqueued it
    is_chronological: bool  # the trials' numbers tell the order in which they ran
    is_from_a_table: bool  # so its distributions are inferred, and not declared
    row_names: dict[int, str]  # by trial number, where a table has its own

    def label(self, number: int) -> str:
        """What advice calls a trial: "trial 4", or "run-07" as its table does."""
        return self.row_names.get(number, f"trial {number}")

    @property
    def states(self) -> NDArray[np.str_]:
        return self.outcomes.states

    @property
    def failed(self) -> Bools:
        return self.outcomes.failed

    def indicator(self, which: str) -> Response:
        """1 where a trial "failed", or was "pruned"; 0 where it is known not to have."""
        is_pruned = self.states == "pruned"
        values = np.where(self.failed & ~is_pruned, np.nan, is_pruned)
        if which == "failed":
            values = np.where(self.outcomes.is_censored, np.nan, self.failed)
        return Response(
            BUILT_IN[which].name,
            "minimize",
            values,
            "probability",
            penalties=np.fmax.reduce(self.outcomes.penalties, axis=1),
        )


def read_trials(
    snapshot: Snapshot, options: FitOptions, trial_filter: TrialFilter | None = None
) -> Trials:
    finished, pending, void = [], [], never_ran(snapshot)
    n_without_row: Counter[str] = Counter()
    for trial in snapshot.trials:
        if not has_ended(trial):
            pending.append({**trial.system_attrs.get("fixed_params", {}), **trial.params})
        if trial.number in void:
            n_without_row[void[trial.number]] += 1
        elif trial_filter is not None and not _passes(trial_filter, trial):
            n_without_row["filtered"] += 1
        elif has_ended(trial):
            finished.append(trial)
        else:
            n_without_row[STATES[trial.state]] += 1
    parameters = read_parameters(finished)
    positions = read_positions(parameters, finished)
    is_complete = np.array([trial.state == TrialState.COMPLETE for trial in finished], dtype=bool)
    mixtures = (
        _mixtures(parameters, positions, finished, is_complete) if snapshot.is_from_a_table else []
    )
    if remainders := {mixture.remainder for mixture in mixtures if mixture.is_parameter}:
        kept = [column for column, p in enumerate(parameters) if p.name not in remainders]
        parameters, positions = [parameters[column] for column in kept], positions[:, kept]
    if parameters:
        named = [*options.nuisance, *dict(options.scales)]
        check_known(named, [parameter.name for parameter in parameters])
    parameters, positions, grid_notes = with_scales(parameters, positions, dict(options.scales))
    limits = read_limits(parameters, positions, finished)
    outcomes = read_outcomes(snapshot, finished, positions, options)
    values, penalties = outcomes.values, outcomes.penalties
    is_sound = (outcomes.states == "complete") & np.isnan(penalties).all(axis=1)
    objectives = [objective_target(snapshot, index) for index in range(values.shape[1])]
    constraints, feasible, constraint_notes = read_constraints(finished)
    seconds = np.array([BUILT_IN["duration"].read(trial) for trial in finished], dtype=float)
    return Trials(
        study_name=snapshot.name,
        options=options,
        parameters=tuple(limits.parameters),
        trial_numbers=np.array([trial.number for trial in finished], dtype=np.intp),
        outcomes=outcomes,
        positions=limits.positions,
        feasible=feasible,
        bounds=(*limits.bounds, *(b for one in mixtures for b in one.bounds(limits.parameters))),
        mixtures=tuple(mixtures),
        unexplained=limits.unexplained,
        moves=limits.moves,
        objectives=tuple(
            Response(target.name, target.direction, column, "objective", penalties=own)
            for target, column, own in zip(objectives, values.T, penalties.T, strict=True)
        ),
        constraints=constraints,
        attributes=_read_attributes(finished, is_sound),
        durations=Response("duration", "minimize", np.where(is_sound, seconds, np.nan)),
        notes=(
            *snapshot.table_notes,
            *(REMAINDER(**vars(mixture)) for mixture in mixtures),
            *outcomes.notes,
            *grid_notes,
            *limits.notes,
            *constraint_notes,
        ),
        n_without_row=dict(n_without_row),
        pending=tuple(pending),
        baseline=next((t.params for t in finished[:1] if _is_enqueued_first(t)), None),
        is_chronological=snapshot.is_chronological,
        is_from_a_table=snapshot.is_from_a_table,
        row_names=snapshot.row_names(),
    )


def read_response(snapshot: Snapshot, trials: Trials, target: Target) -> Response:
    if target.kind in ("failed", "pruned"):
        return replace(trials.indicator(target.kind), name=target.name)
    by_number = {trial.number: trial for trial in snapshot.trials}
    frozen = [by_number[number] for number in trials.trial_numbers.tolist()]
    if trials.options.step is not None:
        return _reported(frozen, target, trials.options.step)
    penalties = _penalties_of(trials, target)
    values = np.full(len(frozen), np.nan)
    complete = (trials.states == "complete") & np.isnan(penalties)
    values[complete] = [target.value(frozen[row]) for row in np.flatnonzero(complete).tolist()]
    if target.kind == "constraint":
        return replace(constraint_response(target.name, values), notes=())
    response = Response(
        target.name,
        target.direction,
        values,
        target.kind,
        penalties=penalties,
        objective_index=target.index,
    )
    if target.kind != "objective":
        return replace(response, notes=(READS_REPORTS(),)) if target.reads_reports else response
    if snapshot.is_preferential:
        return replace(response, values=0 * values, kind="placeholder", notes=(PLACEHOLDERS(),))
    if trials.options.pruned == "ignore" or (trials.states == "complete").all():
        return response
    return with_learning_curves(response, [t.intermediate_values for t in frozen], trials.outcomes)


def _mixtures(
    parameters: Sequence[Parameter], positions: Floats, trials: Sequence[FrozenTrial], rows: Bools
) -> list[Mixture]:
    """Among the numbers of these rows, in the order of the table's columns."""
    numbers = {
        p.name: x
        for p, x in zip(parameters, positions[rows].T, strict=True)
        if isinstance(p, Numeric)
    }
    names = (name for row in np.flatnonzero(rows)[:1] for name in trials[row].params)
    attributes = {name: own.values[rows] for name, own in _read_attributes(trials, rows).items()}
    return find_mixtures({name: numbers[name] for name in names if name in numbers}, attributes)


def _penalties_of(trials: Trials, target: Target) -> Floats:
    """By trial, the penalty that makes its value of this target worthless, or NaN."""
    if target.index is not None:
        return trials.outcomes.penalties[:, target.index]
    if target.kind == "constraint":  # A penalty often comes with a true violation.
        return np.full(len(trials.states), np.nan)
    return np.fmax.reduce(trials.outcomes.penalties, axis=1)


def _reported(frozen: Sequence[FrozenTrial], target: Target, step: int) -> Response:
    if target.kind != "objective":
        raise ValueError("A step applies to the objective's reports. Drop the target or the step.")
    values = np.array([value_at(trial.intermediate_values, step) for trial in frozen], dtype=float)
    if frozen and np.isnan(values).all():
        steps = [known for trial in frozen for known in trial.intermediate_values]
        remedy = f"Give one from {min(steps)} to {max(steps)}" if steps else "Drop the step"
        raise ValueError(f"No trial reported a value at step {step}. {remedy}.")
    name, notes = f"{target.name} at step {step}", (_AT_A_STEP(step=step),)
    return Response(name, target.direction, values, "report", notes=notes)


def _is_enqueued_first(trial: FrozenTrial) -> bool:
    return trial.number == 0 and "fixed_params" in trial.system_attrs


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
            if (number := stored_number(value)) == number:
                if name not in values:
                    values[name] = np.full(len(trials), np.nan)
                values[name][row] = number
    return {name: Response(name, None, column) for name, column in values.items()}

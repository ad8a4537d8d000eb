"""Reads a study's ended trials into arrays, once for all of its targets."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._data.conditions import Bound, ObservedRanges
from optuna_pdp._data.distributions import (
    explain_ranges,
    read_parameters,
    read_positions,
    with_scales,
)
from optuna_pdp._data.learning_curves import value_at, with_learning_curves
from optuna_pdp._data.mixtures import Mixture, find_mixtures
from optuna_pdp._data.noise import with_deviations
from optuna_pdp._data.outcomes import (
    STATE_NAMES,
    Outcomes,
    find_never_ran,
    has_ended,
    read_outcomes,
)
from optuna_pdp._data.parameters import Numeric, Parameter
from optuna_pdp._data.snapshot import AlteredTrial, Round, Snapshot
from optuna_pdp._data.targets import (
    BUILT_IN_TARGETS,
    Response,
    Target,
    constraint_response,
    objective_target,
    read_constraints,
    stored_number,
)
from optuna_pdp._data.untuned import Outdated, find_outdated, with_defaults
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.checks import check_known
from optuna_pdp._utils.messages import USE_STEP, Note, caution, info
from optuna_pdp._utils.text import capitalised_label, listing

TrialFilter = Callable[[FrozenTrial], bool]

READS_REPORTS = info(
    "Your target function sees the intermediate values of completed trials only.", remedy=USE_STEP
)
PLACEHOLDERS = caution(
    "This study ranks trials by people's preferences, so its values are placeholders and say "
    "nothing of the parameters.",
    "A preferential study: its values are placeholders.",
)
BEFORE_A_STEP = caution(
    "No trial reported at step {step}. All values are the last reported before it, and not final "
    "results.",
    "Values from before step {step}.",
)
_AT_A_STEP = caution(
    "All values are those reported at step {step}, and not final results.", "Values at step {step}."
)


@dataclass(frozen=True, eq=False)
class Trials:
    """A study as arrays, with one row for each trial that ran and has ended.

    Its columns and positions mean the same for every target.
    """

    study_name: str
    options: FitOptions
    parameters: tuple[Parameter, ...]  # by column; a name has several if its branches differ
    trial_numbers: Ints
    outcomes: Outcomes
    positions: Floats  # (trials, parameters), with NaN where a trial lacks one
    feasible: Bools  # it keeps all of the study's constraints
    # How the parameters' ranges vary:
    bounds: tuple[Bound, ...]
    mixtures: tuple[Mixture, ...]
    unexplained_ranges: dict[int, ObservedRanges]  # by column, those that vary by no known rule
    range_changes: dict[int, list[int]]  # by trial number, the columns whose range changed there
    is_within_declared_ranges: Bools  # it could be run as ranges and choices were last declared
    outdated: Outdated  # how the trials of earlier pooled studies differ from the last one's
    # The results. All but the constraints are those of the completed trials alone:
    objectives: tuple[Response, ...]
    constraints: dict[str, Response]
    attributes: dict[str, Response]  # the numeric user attributes
    durations: Response
    # About the study as a whole:
    notes: tuple[Note, ...]
    n_without_row: dict[str, int]  # by the reason, such as "running" or "duplicate"
    pending_params: tuple[Mapping[str, Any], ...]  # the parameters of running and waiting trials
    baseline_params: Mapping[str, Any] | None  # those of trial 0, if somebody enqueued it
    is_chronological: bool  # the trials' numbers tell the order in which they ran
    is_from_a_table: bool  # so its distributions are inferred, and not declared
    row_names: dict[int, str]  # by trial number, where a table has its own or studies are pooled
    rounds: tuple[Round, ...]  # the studies, if the trials of several are pooled

    def label(self, number: int) -> str:
        """Return what advice calls a trial: "trial 4", or "run-07" as its table does."""
        return self.row_names.get(number, f"trial {number}")

    def origin(self, number: int) -> tuple[str, int]:
        """Return the name of the study that a trial comes from, and its number there."""
        for this_round in reversed(self.rounds):
            if number >= this_round.first_number:
                return this_round.study_name, int(number - this_round.first_number)
        return self.study_name, int(number)

    def number_of(self, study_name: str | None, own_number: int) -> int:
        """Return the number here of a study's trial, or raise a `ValueError` if it has no row.

        The study's name may be None unless several are pooled.
        """
        rounds = self.rounds or (Round(self.study_name, self.study_name, 0),)
        if study_name is None and self.rounds:
            example = (rounds[-1].study_name, own_number)
            raise ValueError(
                f"Each study may have a trial {own_number}. Give the trial itself, or its study's "
                f"name too, as in {example!r}."
            )
        named = [one for one in rounds if study_name in (None, one.study_name, one.label)]
        if not named:
            offered = listing(repr(one.study_name) for one in rounds)
            raise ValueError(f"The model has no study named {study_name!r}. It has {offered}.")

        number = named[0].first_number + own_number
        if number in self.trial_numbers and self.origin(number)[1] == own_number:
            return number
        if self.rounds:
            raise ValueError(
                f"{study_name!r} has no trial {own_number} that ran and ended. Pick another number."
            )
        first = self.trial_numbers.min()
        last = self.trial_numbers.max()
        span = f"have numbers from {first} to {last}"
        if self.row_names:
            span = f"go from {self.label(first)} to {self.label(last)}"
        raise ValueError(
            f"{capitalised_label(self.label(number))} is not among the trials that ran and ended, "
            f"which {span}. Pick one of those."
        )

    def params_in_row(self, trial_row: int) -> dict[str, Any]:
        """Return the parameters of the trial in this row, with any defaults that it was given."""
        return {
            parameter.name: parameter.value(position)
            for parameter, position in zip(self.parameters, self.positions[trial_row], strict=True)
            if not math.isnan(position)
        }

    @property
    def latest_study_name(self) -> str:
        """The name of the study that new trials would join: the last of those that are pooled."""
        return self.rounds[-1].study_name if self.rounds else self.study_name

    @property
    def states(self) -> NDArray[np.str_]:
        """Each trial's state: "complete", "pruned" or "failed"."""
        return self.outcomes.states

    @property
    def failed(self) -> Bools:
        """Which trials cannot finish, whatever their state."""
        return self.outcomes.failed

    @property
    def edited_columns(self) -> set[int]:
        """The columns whose range changed during the study."""
        return set().union(*self.range_changes.values())

    @property
    def is_untuned(self) -> Bools:
        """Like `positions`: where a trial lacks a parameter that only a later study has tuned."""
        is_untuned = np.zeros(self.positions.shape, dtype=bool)
        for column, parameter in enumerate(self.parameters):
            is_untuned[:, column] = self.outdated.lacking.get(parameter.name, False)
        return is_untuned

    def indicator(self, outcome: str) -> Response:
        """Return the response that is 1 where a trial "failed", or was "pruned".

        It is 0 where a trial is known not to have that outcome, and NaN where the other outcome
        came first and hides it.
        """
        if outcome == "failed":
            values = np.where(self.outcomes.is_censored, np.nan, self.failed)
        else:
            is_pruned = self.states == "pruned"
            values = np.where(self.failed & ~is_pruned, np.nan, is_pruned)
        return Response(
            name=BUILT_IN_TARGETS[outcome].name,
            direction="minimize",
            values=values,
            kind="probability",
            penalties=self.outcomes.any_penalty,
        )


def read_trials(
    snapshot: Snapshot, options: FitOptions, trial_filter: TrialFilter | None = None
) -> Trials:
    """Read the trials that ran, have ended and pass the filter into arrays."""
    snapshot, default_notes = with_defaults(snapshot, dict(options.defaults))
    ended, pending, n_without_row = _select_trials(snapshot, trial_filter)

    parameters = read_parameters(ended)
    positions = read_positions(parameters, ended)
    mixtures = []
    if snapshot.is_from_a_table:
        mixtures = _read_mixtures(parameters, positions, ended)
        parameters, positions = _without_remainders(parameters, positions, mixtures)
    scales = dict(options.scales)
    if parameters:
        check_known([*options.nuisance, *scales], [parameter.name for parameter in parameters])
    scales = snapshot.table_scales | scales
    parameters, positions, grid_notes = with_scales(parameters, positions, scales)
    ranges = explain_ranges(parameters, positions, ended, scales)
    bounds = list(ranges.bounds)
    for mixture in mixtures:
        bounds += mixture.bounds(ranges.parameters)

    outdated = find_outdated(parameters, positions, ended, snapshot.rounds)
    is_within_declared_ranges = ranges.is_within_declared_ranges()
    for is_outdated in (*outdated.lacking.values(), *outdated.dropped.values()):
        is_within_declared_ranges &= ~is_outdated

    outcomes = read_outcomes(snapshot, ended, positions, options)
    has_results = (outcomes.states == "complete") & np.isnan(outcomes.any_penalty)
    constraints = read_constraints(ended)
    seconds = np.array([BUILT_IN_TARGETS["duration"].read(trial) for trial in ended], dtype=float)
    return Trials(
        study_name=snapshot.name,
        options=options,
        parameters=tuple(ranges.parameters),
        trial_numbers=np.array([trial.number for trial in ended], dtype=np.intp),
        outcomes=outcomes,
        positions=ranges.positions,
        feasible=constraints.feasible,
        bounds=tuple(bounds),
        mixtures=tuple(mixtures),
        unexplained_ranges=ranges.unexplained,
        range_changes=ranges.changes,
        is_within_declared_ranges=is_within_declared_ranges,
        outdated=outdated,
        objectives=_objective_responses(snapshot, outcomes),
        constraints=constraints.responses,
        attributes=_read_attributes(ended, has_results),
        durations=Response("duration", "minimize", np.where(has_results, seconds, np.nan)),
        notes=(
            *snapshot.source_notes,
            *default_notes,
            *(mixture.note() for mixture in mixtures),
            *outcomes.notes,
            *grid_notes,
            *ranges.notes(),
            *constraints.notes,
        ),
        n_without_row=dict(n_without_row),
        pending_params=tuple(pending),
        baseline_params=_enqueued_baseline(ended),
        is_chronological=snapshot.is_chronological,
        is_from_a_table=snapshot.is_from_a_table,
        row_names=snapshot.row_names(),
        rounds=snapshot.rounds,
    )


def read_response(snapshot: Snapshot, trials: Trials, target: Target) -> Response:
    """Read one target's value in each row of `trials`, with the noise that the user gave for it."""
    trial_by_number = {trial.number: trial for trial in snapshot.trials}
    frozen_trials = [trial_by_number[number] for number in trials.trial_numbers.tolist()]
    response = _read_values(snapshot, trials, frozen_trials, target)
    return with_deviations(response, trials, frozen_trials)


def _read_values(
    snapshot: Snapshot, trials: Trials, frozen_trials: Sequence[FrozenTrial], target: Target
) -> Response:
    """Read one target's value in each row of `trials`.

    The values are those of the completed trials. For an objective, stopped trials get theirs from
    their reports, unless the options say otherwise.
    """
    if target.kind in ("failed", "pruned"):
        return replace(trials.indicator(target.kind), name=target.name)
    if trials.options.step is not None:
        return _response_at_step(frozen_trials, target, trials.options.step)

    penalties = _penalties_of(trials, target)
    readable_rows = np.flatnonzero((trials.states == "complete") & np.isnan(penalties))
    values = np.full(len(frozen_trials), np.nan)
    values[readable_rows] = [target.value(frozen_trials[row]) for row in readable_rows.tolist()]
    if target.kind == "constraint":
        # `trials` has the notes on every constraint already.
        return replace(constraint_response(target.name, values), notes=())
    direction = target.direction
    if direction is None and target.is_function and not snapshot.is_preferential:
        direction = _direction_of_equal_objective(trials, values, readable_rows)
    response = Response(
        name=target.name,
        direction=direction,
        values=values,
        kind=target.kind,
        penalties=penalties,
        objective_index=target.index,
    )
    if target.kind != "objective":
        return replace(response, notes=(READS_REPORTS(),)) if target.reads_reports else response
    if snapshot.is_preferential:
        zeros = 0 * values  # NaN stays.
        return replace(response, values=zeros, kind="placeholder", notes=(PLACEHOLDERS(),))
    if trials.options.pruned == "ignore" or (trials.states == "complete").all():
        return response
    reports = [trial.intermediate_values for trial in frozen_trials]
    return with_learning_curves(response, reports, trials.states, trials.failed)


class _Selection(NamedTuple):
    """The trials that get a row, and what is known of the others."""

    ended: list[FrozenTrial]
    pending: list[Mapping[str, Any]]  # the parameters of running and waiting trials, even filtered
    n_without_row: Counter[str]  # by the reason


def _select_trials(snapshot: Snapshot, trial_filter: TrialFilter | None) -> _Selection:
    """Pick the trials that ran, have ended and pass the filter, and count the others."""
    never_ran = find_never_ran(snapshot)
    ended = []
    pending: list[Mapping[str, Any]] = []
    n_without_row: Counter[str] = Counter()
    for trial in snapshot.trials:
        is_over = has_ended(trial)
        if not is_over:
            enqueued = trial.system_attrs.get("fixed_params", {})
            pending.append({**enqueued, **trial.params})
        if trial.number in never_ran:
            n_without_row[never_ran[trial.number]] += 1
        elif trial_filter is not None and not _passes(trial_filter, trial):
            n_without_row["filtered"] += 1
        elif is_over:
            ended.append(trial)
        else:
            n_without_row[STATE_NAMES[trial.state]] += 1
    return _Selection(ended, pending, n_without_row)


def _passes(trial_filter: TrialFilter, trial: FrozenTrial) -> bool:
    """Ask the user's filter about a trial. It may raise only for one that did not complete."""
    try:
        return bool(trial_filter(AlteredTrial.original_of(trial)))
    except Exception as error:
        if trial.state != TrialState.COMPLETE:
            return False  # It lacks what the filter reads, so it cannot be shown to pass.
        raise ValueError(
            f"trial_filter raised {type(error).__name__} on {AlteredTrial.label_of(trial)}: "
            f"{error}. It must return True or False for every completed trial."
        ) from error


def _read_mixtures(
    parameters: Sequence[Parameter], positions: Floats, trials: Sequence[FrozenTrial]
) -> list[Mixture]:
    """Find the mixtures among the numeric parameters and attributes of a table's completed runs."""
    is_complete = np.array([trial.state == TrialState.COMPLETE for trial in trials], dtype=bool)
    if not is_complete.any():
        return []
    numbers = {
        parameter.name: values
        for parameter, values in zip(parameters, positions[is_complete].T, strict=True)
        if isinstance(parameter, Numeric)
    }
    # A trial has its parameters in the order of the table's columns, which decides the remainder.
    first_complete = trials[int(is_complete.argmax())]
    in_table_order = {name: numbers[name] for name in first_complete.params if name in numbers}
    attributes = {
        name: response.values[is_complete]
        for name, response in _read_attributes(trials, is_complete).items()
    }
    return find_mixtures(in_table_order, attributes)


def _without_remainders(
    parameters: list[Parameter], positions: Floats, mixtures: Sequence[Mixture]
) -> tuple[list[Parameter], Floats]:
    """Drop the columns of the mixtures' remainders, which follow the other components."""
    remainders = {mixture.remainder for mixture in mixtures if mixture.is_parameter}
    if not remainders:
        return parameters, positions
    kept = [
        column for column, parameter in enumerate(parameters) if parameter.name not in remainders
    ]
    return [parameters[column] for column in kept], positions[:, kept]


def _objective_responses(snapshot: Snapshot, outcomes: Outcomes) -> tuple[Response, ...]:
    """Return the final values of each objective."""
    responses = []
    for index in range(len(snapshot.directions)):
        target = objective_target(snapshot, index)
        response = Response(
            name=target.name,
            direction=target.direction,
            values=outcomes.values[:, index],
            kind="objective",
            penalties=outcomes.penalties[:, index],
        )
        responses.append(response)
    return tuple(responses)


def _read_attributes(trials: Sequence[FrozenTrial], is_used: Bools) -> dict[str, Response]:
    """Return the user attributes that hold a number in some used trial, with NaN in the others."""
    values_by_name: dict[str, Floats] = {}
    for row in np.flatnonzero(is_used).tolist():
        for name, value in trials[row].user_attrs.items():
            number = stored_number(value)
            if math.isnan(number):
                continue
            if name not in values_by_name:
                values_by_name[name] = np.full(len(trials), np.nan)
            values_by_name[name][row] = number
    return {name: Response(name, None, values) for name, values in values_by_name.items()}


def _enqueued_baseline(trials: Sequence[FrozenTrial]) -> Mapping[str, Any] | None:
    """Return the parameters of trial 0, if it is the first of these and somebody enqueued it."""
    if not trials:
        return None
    first = trials[0]
    if first.number == 0 and "fixed_params" in first.system_attrs:
        return first.params
    return None


def _direction_of_equal_objective(trials: Trials, values: Floats, rows: Ints) -> str | None:
    """Return the direction of the objective that has these `values` in all of these `rows`.

    Optuna's users pick an objective with `target=lambda trial: trial.values[0]`. The result is None
    if no objective is equal, or if two are and their directions differ.
    """
    directions = {
        objective.direction
        for objective in trials.objectives
        if np.array_equal(values[rows], objective.values[rows], equal_nan=True)
    }
    return directions.pop() if len(directions) == 1 else None


def _penalties_of(trials: Trials, target: Target) -> Floats:
    """Return for each trial the penalty that makes its value of this target worthless, or NaN."""
    if target.index is not None:
        return trials.outcomes.penalties[:, target.index]
    if target.kind == "constraint":  # A penalty often comes with a true violation.
        return np.full(len(trials.states), np.nan)
    return trials.outcomes.any_penalty


def _response_at_step(trials: Sequence[FrozenTrial], target: Target, step: int) -> Response:
    """Return what the trials reported at one step, however they ended."""
    if target.kind != "objective":
        raise ValueError("A step applies to the objective's reports. Drop the target or the step.")
    values = np.array([value_at(trial.intermediate_values, step) for trial in trials], dtype=float)
    if trials and np.isnan(values).all():
        steps = [reported for trial in trials for reported in trial.intermediate_values]
        remedy = f"Give one from {min(steps)} to {max(steps)}" if steps else "Drop the step"
        raise ValueError(f"No trial reported a value at step {step}. {remedy}.")
    is_reported = any(step in trial.intermediate_values for trial in trials)
    note_kind = _AT_A_STEP if is_reported else BEFORE_A_STEP
    return Response(
        name=f"{target.name} at step {step}",
        direction=target.direction,
        values=values,
        kind="report",
        notes=(note_kind(step=step),),
    )

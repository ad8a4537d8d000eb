"""Deals with the trials that ran while a parameter was not tuned, and so lack it.

Where the user gives the value that it had then, `with_defaults` writes that into those trials.
Where not, `find_outdated` finds those of earlier studies, which are then not recommended.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._data.conditions import simplest_rule
from optuna_pdp._data.distributions import read_parameters, read_positions
from optuna_pdp._data.outcomes import has_ended
from optuna_pdp._data.parameters import Categorical, Parameter
from optuna_pdp._data.snapshot import AlteredTrial, Round, Snapshot, constraints_of, round_ids_of
from optuna_pdp._data.targets import stored_number
from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.checks import check_known
from optuna_pdp._utils.messages import Note, caution, info
from optuna_pdp._utils.text import listing

FILLED_IN = info("{name} is taken to be {value} in the {count:#trial} that did not tune it.")
NO_PLACE = caution(
    "The default {name} = {value} has no place on that parameter's {kind} axis. The model takes "
    "the {count:#trial} without it for a case of their own.",
    "The default of {name} is not on its axis.",
)


def with_defaults(snapshot: Snapshot, defaults: Mapping[str, Any]) -> tuple[Snapshot, list[Note]]:
    """Give each default to the trials that ran while its parameter was not tuned.

    Returns the new snapshot, and a note for each default that some trials needed. Raises a
    `ValueError` for a name that no trial has.
    """
    trials: list[Any] = list(snapshot.trials)
    ended = [index for index, trial in enumerate(trials) if has_ended(trial)]
    if not defaults or not ended:
        return snapshot, []
    parameters = read_parameters([trials[index] for index in ended])
    check_known(defaults, [parameter.name for parameter in parameters])

    # A parent is in at least as many trials as its children, whose conditions need its default.
    counts = {name: sum(name in trial.params for trial in trials) for name in defaults}
    notes = []
    for name in sorted(defaults, key=lambda name: -counts[name]):
        ended_trials = [trials[index] for index in ended]
        parameters = read_parameters(ended_trials)
        positions = read_positions(parameters, ended_trials)
        column = [parameter.name for parameter in parameters].index(name)
        is_untuned = _ran_untuned(parameters, positions, column, ended_trials, snapshot.rounds)
        if not is_untuned.any():
            continue

        parameter = parameters[column]
        value = as_value_of(parameter, defaults[name])
        facts = {"name": name, "value": repr(value), "count": is_untuned.sum()}
        if kind := _axis_without_a_place(parameter, value):
            notes.append(NO_PLACE(kind=kind, **facts))
            continue
        notes.append(FILLED_IN(**facts))
        # Each takes the distribution of the trials around it, so that no range seems to change.
        # Once the parameter is dropped for good, the default is all that is left of its range.
        tuned_rows = np.flatnonzero(~np.isnan(positions[:, column]))
        is_dropped = _is_dropped_for_good(snapshot, ended_trials, tuned_rows, is_untuned)
        distribution = ended_trials[tuned_rows[0]].distributions[name]
        for row, index in enumerate(ended):
            trial = trials[index]
            distribution = trial.distributions.get(name, distribution)
            if is_dropped and row == tuned_rows[-1] + 1:
                distribution = _only(value, distribution)
            if is_untuned[row]:
                trials[index] = filled = AlteredTrial.of(trial)
                filled.params = {**trial.params, name: value}
                filled.distributions = {**trial.distributions, name: distribution}
    return replace(snapshot, trials=trials), notes


class Outdated(NamedTuple):
    """The trials of earlier pooled studies that are no settings of the objective as it is now."""

    lacking: dict[str, Bools]  # by a parameter or constraint of the last study, those without it
    dropped: dict[str, Bools]  # by a parameter that the last study does not tune, those with it


def find_outdated(
    parameters: Sequence[Parameter],
    positions: Floats,
    trials: Sequence[FrozenTrial],
    rounds: Sequence[Round],
) -> Outdated:
    """Find the trials whose study differs from the last in its parameters or its constraints.

    A parameter does not count where its condition fails. A trial without a constraint is not known
    to be feasible.
    """
    outdated = Outdated({}, {})
    if not rounds:
        return outdated
    is_complete = np.array([trial.state == TrialState.COMPLETE for trial in trials])
    if not is_complete.any():
        return outdated
    round_ids = round_ids_of([trial.number for trial in trials], rounds)
    is_latest = round_ids == round_ids[is_complete][-1]  # A study without results has no say yet.

    def is_in_a_study_without(has_it: Bools) -> Bools:
        return ~np.isin(round_ids, round_ids[has_it])

    for column, parameter in enumerate(parameters):
        has_it = ~np.isnan(positions[:, column])
        is_untuned = is_in_a_study_without(has_it)
        if not is_untuned.any():
            continue
        is_untuned &= _ran_untuned(parameters, positions, column, trials, rounds)
        if has_it[is_latest].any():
            outdated.lacking[parameter.name] = is_untuned
        elif is_untuned[is_latest & is_complete].any():
            outdated.dropped[parameter.name] = has_it

    constraints = [constraints_of(trial) for trial in trials]
    for name in sorted(set().union(*constraints)):
        has_it = np.array([name in values for values in constraints])
        if has_it[is_latest].any():
            outdated.lacking[f"the constraint {name}"] = is_in_a_study_without(has_it)
    return outdated


def _ran_untuned(
    parameters: Sequence[Parameter],
    positions: Floats,
    column: int,
    trials: Sequence[FrozenTrial],
    rounds: Sequence[Round],
) -> Bools:
    """Tell which trials lack a parameter only because it was not tuned when they ran.

    A study tunes it from the first trial that has it to the last. The completed trials among those
    show its condition, if it has one. Another trial among them may have crashed before it asked.
    """
    has_it = ~np.isnan(positions[:, column])
    round_ids = round_ids_of([trial.number for trial in trials], rounds)
    is_while_tuned = np.zeros(len(trials), dtype=bool)
    for round_id in np.unique(round_ids[has_it]):
        rows_with_it = np.flatnonzero(has_it & (round_ids == round_id))
        is_while_tuned[rows_with_it[0] : rows_with_it[-1] + 1] = True
    is_complete = np.array([trial.state == TrialState.COMPLETE for trial in trials])
    is_untuned = ~has_it & (is_complete | ~is_while_tuned)

    is_witness = is_while_tuned & (is_complete | has_it)
    if has_it[is_witness].all():
        return is_untuned
    codes = [
        parameter.codes(values) for parameter, values in zip(parameters, positions.T, strict=True)
    ]
    rows = np.column_stack(codes)
    parents = [
        other for other, parameter in enumerate(parameters) if parameter.varies and other != column
    ]
    rule = simplest_rule(parameters, rows[is_witness], has_it[is_witness], parents)
    return is_untuned if rule is None else is_untuned & rule.holds(rows)


def _is_dropped_for_good(
    snapshot: Snapshot, trials: Sequence[FrozenTrial], tuned_rows: Ints, is_untuned: Bools
) -> bool:
    """Tell whether the objective has stopped asking for a parameter, which the tuned rows have.

    It has if later trials completed without it, in a later study or after none had done so.
    """
    first = tuned_rows[0]
    last = tuned_rows[-1]
    is_complete = np.array([trial.state == TrialState.COMPLETE for trial in trials])
    if not (is_untuned & is_complete)[last:].any():
        return False
    round_ids = round_ids_of([trial.number for trial in trials], snapshot.rounds)
    if round_ids[last] < round_ids[-1]:
        return True
    return snapshot.is_chronological and not is_untuned[first:last].any()


def _only(value: Any, distribution: Any) -> BaseDistribution:
    """Return a distribution of the same kind that has this one value."""
    if isinstance(distribution, CategoricalDistribution):
        return CategoricalDistribution([value])
    if isinstance(distribution, IntDistribution) and isinstance(value, int):
        return IntDistribution(value, value, log=distribution.log, step=distribution.step)
    return FloatDistribution(value, value, log=distribution.log, step=distribution.step)


def as_value_of(parameter: Parameter, default: Any) -> Any:
    """Return a default as the parameter has such values: as its own choice, or as a plain number.

    A text, as the command line gives, may be a choice's label in any case, or a number.
    """
    if isinstance(parameter, Categorical):
        if isinstance(default, str) and default in parameter.labels:
            return parameter.choices[parameter.labels.index(default)]
        for label, choice in zip(parameter.labels, parameter.choices, strict=True):
            if isinstance(default, str) and default.casefold() == label.casefold():
                return choice
        [position] = parameter.positions([default])
        if not math.isnan(position):
            return parameter.choices[int(position)]
        if any(isinstance(choice, str) for choice in parameter.choices):
            return default
        if isinstance(default, str) and math.isnan(stored_number(default)):
            raise ValueError(
                f"The default {default!r} is not like the choices of {parameter.name!r}. "
                f"Give one of {listing(parameter.labels)}."
            )
    number = stored_number(default)
    if isinstance(default, bool) or not math.isfinite(number):
        return default
    is_integer = isinstance(parameter, Categorical) or parameter.integer
    return int(number) if is_integer and number.is_integer() else number


def _axis_without_a_place(parameter: Parameter, value: Any) -> str | None:
    """Return "numeric" or "log" if an axis of that kind cannot hold the value, and else None."""
    if isinstance(parameter, Categorical):
        return None
    if type(value) not in (int, float) or not math.isfinite(value):
        return "numeric"
    return "log" if parameter.log and value <= 0 else None

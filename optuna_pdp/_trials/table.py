"""The one place where a study becomes a table."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._trials.notes import left_out_notes, space_notes
from optuna_pdp._trials.snapshot import Snapshot, constraints_of
from optuna_pdp._trials.space import Space, read_parameters, read_positions
from optuna_pdp._trials.target import Target, as_number, constraint_target

TrialFilter = Callable[[FrozenTrial], bool]


class NoTrialsError(ValueError):
    """No trial is left to model."""


@dataclass(frozen=True, eq=False)
class Stopped:
    """Pruned or failed trials. They are drawn, never modelled."""

    state: str
    numbers: Ints
    positions: Floats


@dataclass(frozen=True, eq=False)
class Table:
    """The completed trials with a finite target, one row each."""

    target_name: str
    direction: str | None
    space: Space
    numbers: Ints
    positions: Floats
    rows: Floats
    values: Floats
    feasible: Bools
    constraints: dict[str, Floats]  # by label; NaN where a trial has no value
    stopped: tuple[Stopped, ...]
    notes: tuple[str, ...]

    def best_first(self) -> Ints:
        """The feasible rows from best to worst. Empty without a direction."""
        if self.direction is None:
            return np.arange(0)
        order = np.argsort(self.sign * self.values, kind="stable")
        return order[self.feasible[order]]

    @property
    def sign(self) -> int:
        """The factor that turns the target into one to be minimised."""
        return -1 if self.direction == "maximize" else 1


def read_table(
    snapshot: Snapshot, target: Target, trial_filter: TrialFilter | None = None
) -> Table:
    trials, values = [], []
    stopped: dict[str, list[FrozenTrial]] = {"pruned": [], "failed": []}
    left_out: Counter[str] = Counter()
    for trial in snapshot.trials:
        if trial_filter is not None and not _passes(trial_filter, trial):
            left_out["filtered"] += 1
        elif trial.state != TrialState.COMPLETE:
            state = "failed" if trial.state == TrialState.FAIL else trial.state.name.lower()
            left_out[state] += 1
            stopped.get(state, []).append(trial)
        elif math.isfinite(value := target.value(trial)):
            trials.append(trial)
            values.append(value)
        else:
            left_out["infinite" if math.isinf(value) else "valueless"] += 1
    notes = left_out_notes(left_out, len(trials))
    if not trials:
        problem = f"The study has no completed trial with a finite value of {target.name!r}."
        raise NoTrialsError(" ".join([problem, *notes[:1]]))

    parameters = read_parameters(trials)
    positions = read_positions(parameters, trials)
    rows = np.empty_like(positions)
    for column, parameter in enumerate(parameters):
        rows[:, column] = parameter.codes(positions[:, column])
    space = Space.of(parameters, rows)
    constraints, feasible = _read_constraints(trials)
    notes += space_notes(space, rows, [trial for group in stopped.values() for trial in group])
    if not feasible.any():
        notes.append("No trial is feasible, so none is marked best.")
    return Table(
        target_name=target.name,
        direction=target.direction,
        space=space,
        numbers=_numbers(trials),
        positions=positions,
        rows=rows,
        values=np.array(values),
        feasible=feasible,
        constraints=constraints,
        stopped=tuple(
            Stopped(state, _numbers(group), read_positions(parameters, group))
            for state, group in stopped.items()
            if group
        ),
        notes=tuple(notes),
    )


def read_tables(snapshot: Snapshot, targets: Sequence[Target]) -> tuple[list[Table], list[str]]:
    """A table for each target that has trials, and a sentence for each that has none."""
    tables, problems = [], []
    for target in targets:
        try:
            tables.append(read_table(snapshot, target))
        except NoTrialsError as error:
            problems.append(str(error))
    return tables, problems


def _passes(trial_filter: TrialFilter, trial: FrozenTrial) -> bool:
    try:
        return bool(trial_filter(trial))
    except Exception as error:
        if trial.state != TrialState.COMPLETE:
            return True  # It may lack what the filter reads, and is left out by its state anyway.
        raise ValueError(
            f"trial_filter raised {type(error).__name__} on trial {trial.number}: {error}. "
            "It must return True or False for every completed trial."
        ) from error


def _numbers(trials: Sequence[FrozenTrial]) -> Ints:
    return np.array([trial.number for trial in trials], dtype=np.intp)


def _read_constraints(trials: Sequence[FrozenTrial]) -> tuple[dict[str, Floats], Bools]:
    by_trial = [constraints_of(trial) for trial in trials]
    feasible = np.ones(len(trials), dtype=bool)
    constraints = {}
    for name in sorted(set().union(*by_trial)):
        values = np.array([as_number(known.get(name)) for known in by_trial])
        feasible &= (values <= 0) | np.array([name not in known for known in by_trial])
        constraints[constraint_target(name).name] = values
    return constraints, feasible

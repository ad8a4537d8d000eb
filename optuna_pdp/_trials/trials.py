"""A study's finished trials as arrays, read once for all of its targets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._trials.parameters import read_parameters, read_positions
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._trials.snapshot import Snapshot, constraints_of
from optuna_pdp._trials.target import Target, as_number, constraint_target

TrialFilter = Callable[[FrozenTrial], bool]

_STATES = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.RUNNING: "running",
    TrialState.WAITING: "waiting",
}


@dataclass(frozen=True, eq=False)
class Response:
    """One target over the rows of `Trials`."""

    name: str
    direction: str | None
    values: Floats  # NaN where a trial has none


@dataclass(frozen=True, eq=False)
class Trials:
    """One row for each completed, pruned or failed trial. Columns and positions mean the same
    for every target."""

    parameters: tuple[Parameter, ...]
    trial_numbers: Ints
    states: NDArray[np.str_]
    positions: Floats
    feasible: Bools
    constraints: tuple[Response, ...]
    n_without_row: dict[str, int]  # running, waiting and filtered trials


def read_trials(snapshot: Snapshot, trial_filter: TrialFilter | None = None) -> Trials:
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
    constraints, feasible = _read_constraints(finished)
    return Trials(
        parameters=tuple(parameters),
        trial_numbers=np.array([trial.number for trial in finished], dtype=np.intp),
        states=np.array([_STATES[trial.state] for trial in finished], dtype=str),
        positions=read_positions(parameters, finished),
        feasible=feasible,
        constraints=constraints,
        n_without_row=dict(n_without_row),
    )


def read_response(snapshot: Snapshot, trials: Trials, target: Target) -> Response:
    by_number = {trial.number: trial for trial in snapshot.trials}
    values, complete = np.full(len(trials.states), np.nan), trials.states == "complete"
    values[complete] = [target.value(by_number[n]) for n in trials.trial_numbers[complete].tolist()]
    return Response(target.name, target.direction, values)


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


def _read_constraints(trials: Sequence[FrozenTrial]) -> tuple[tuple[Response, ...], Bools]:
    by_trial = [constraints_of(trial) for trial in trials]
    feasible = np.ones(len(trials), dtype=bool)
    constraints = []
    for name in sorted(set().union(*by_trial)):
        values = np.array([as_number(known.get(name)) for known in by_trial])
        feasible &= (values <= 0) | np.array([name not in known for known in by_trial])
        constraints.append(Response(constraint_target(name).name, "minimize", values))
    return tuple(constraints), feasible

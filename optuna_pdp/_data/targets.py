"""What is modelled: an objective, a constraint, a user attribute or a function of the trial.

One target's values over the rows of `Trials`.

Constraint values, wherever Optuna 4 or 5 wrote them, and which trials are feasible.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._data.snapshot import Snapshot, constraints_of
from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.checks import check_option, suggestion
from optuna_pdp._utils.messages import (
    OR_A_FUNCTION,
    USE_STEP,
    InputError,
    Note,
    Remedy,
    caution,
    info,
)
from optuna_pdp._utils.text import listing

TargetLike = Callable[[FrozenTrial], Any] | int | str | None

_DROP_DIRECTION = Remedy(
    "Drop direction=, or give target as a function of the trial.",
    "Drop --direction, which is for a user attribute or a CSV file.",
)


@dataclass(frozen=True)
class Target:
    name: str
    direction: str | None
    read: Callable[[FrozenTrial], Any]
    kind: str = "value"  # or "objective", "constraint", "failed", "pruned"
    index: int | None = None  # among the objectives

    @property
    def reads_reports(self) -> bool:
        names = getattr(getattr(self.read, "__code__", None), "co_names", ())
        return "intermediate_values" in names

    def value(self, trial: FrozenTrial) -> float:
        """The trial's value, or NaN where it has no number."""
        try:
            return as_number(self.read(trial))
        except Exception as error:
            raise InputError(
                f"target raised {type(error).__name__} on trial {trial.number}: {error}. "
                "Return None for the trials that should be left out.",
                USE_STEP if self.reads_reports else None,
            ) from error


def as_number(value: Any) -> float:
    if isinstance(value, (str, bytes)) or getattr(value, "ndim", 0) > 0:
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def stored_number(value: Any) -> float:
    """An attribute's number. Rustuna stores it as text."""
    try:
        return float(value) if isinstance(value, str) else as_number(value)
    except ValueError:
        return math.nan


def objective_target(snapshot: Snapshot, index: int) -> Target:
    n_objectives = len(snapshot.directions)
    if not -n_objectives <= index < n_objectives:
        raise InputError(f"The study has no objective {index}. {_choices(snapshot)}", OR_A_FUNCTION)
    index %= n_objectives
    if snapshot.metric_names:
        name = snapshot.metric_names[index]
    else:
        name = "Objective Value" if n_objectives == 1 else f"Objective {index}"
    return Target(
        name, snapshot.directions[index], lambda trial: trial.values[index], "objective", index
    )


def constraint_target(name: str) -> Target:
    label = f"Constraint {name}" if name.isdigit() else name
    return Target(
        label, "minimize", lambda t: stored_number(constraints_of(t).get(name)), "constraint"
    )


def attribute_target(name: str) -> Target:
    return Target(name, None, lambda trial: stored_number(trial.user_attrs.get(name)))


def _seconds(trial: FrozenTrial) -> float | None:
    return None if trial.duration is None else trial.duration.total_seconds()


BUILT_IN = {
    "duration": Target("Duration (s)", "minimize", _seconds),
    "failed": Target("Probability of failure", "minimize", lambda trial: None, "failed"),
    "pruned": Target("Probability of pruning", "minimize", lambda trial: None, "pruned"),
}


def constraint_names(snapshot: Snapshot) -> list[str]:
    return sorted({name for trial in _completed(snapshot) for name in constraints_of(trial)})


def attribute_names(snapshot: Snapshot) -> list[str]:
    """The user attributes that hold a number in some completed trial."""
    return sorted(
        {
            name
            for trial in _completed(snapshot)
            for name, value in trial.user_attrs.items()
            if not math.isnan(stored_number(value))
        }
    )


def resolve_target(
    snapshot: Snapshot, target: TargetLike | Target, name: str | None = None, direction: Any = None
) -> Target:
    found = _look_up(snapshot, target)
    if direction is not None:
        direction = direction.name.lower() if hasattr(direction, "name") else direction
        check_option("direction", direction, ("minimize", "maximize", None))
        if found.direction not in (None, direction):
            problem = f"{found.name!r} brings its own direction, {found.direction!r}."
            raise InputError(problem, _DROP_DIRECTION)
        found = replace(found, direction=direction)
    return found if name is None else replace(found, name=str(name))


def resolve_targets(
    snapshot: Snapshot, target: TargetLike | Target, name: str | None, direction: Any = None
) -> list[Target]:
    """As `resolve_target`, but no target means every objective."""
    if target is not None or len(snapshot.directions) == 1:
        return [resolve_target(snapshot, target, name, direction)]
    return [
        resolve_target(snapshot, index, None if name is None else f"{name} {index}", direction)
        for index in range(len(snapshot.directions))
    ]


def _look_up(snapshot: Snapshot, target: TargetLike | Target) -> Target:
    if isinstance(target, Target):
        return target
    if target is None:
        if len(snapshot.directions) > 1:
            raise InputError(
                f"The study has several objectives. {_choices(snapshot)}", OR_A_FUNCTION
            )
        return objective_target(snapshot, 0)
    if callable(target):
        return Target("Target Value", None, target)
    if isinstance(target, numbers.Integral) and not isinstance(target, bool):
        return objective_target(snapshot, int(target))
    if not isinstance(target, str):
        raise TypeError(f"target cannot be {target!r}. {_choices(snapshot)} {OR_A_FUNCTION.script}")
    if snapshot.metric_names and target in snapshot.metric_names:
        return objective_target(snapshot, snapshot.metric_names.index(target))
    if target in constraint_names(snapshot):
        return constraint_target(target)
    if target in attribute_names(snapshot):
        return attribute_target(target)
    if target in BUILT_IN:
        return BUILT_IN[target]
    if not _completed(snapshot):  # so no name can be told from a misspelt one
        return attribute_target(target)
    raise InputError(
        f"No metric, constraint or numeric user attribute is named {target!r}."
        f"{suggestion(target, _names(snapshot))} {_choices(snapshot)}",
        OR_A_FUNCTION,
    )


def _completed(snapshot: Snapshot) -> list[FrozenTrial]:
    return [trial for trial in snapshot.trials if trial.state == TrialState.COMPLETE]


def _names(snapshot: Snapshot) -> list[str]:
    own = [*(snapshot.metric_names or ()), *constraint_names(snapshot), *attribute_names(snapshot)]
    return list(dict.fromkeys([*own, *BUILT_IN]))


def _choices(snapshot: Snapshot) -> str:
    indices = range(len(snapshot.directions)) if len(snapshot.directions) > 1 else ()
    choices = listing(map(repr, [*indices, *_names(snapshot)]), 50)
    lead = "Set target to" if indices else "Leave target out for the objective, or set it to"
    return f"{lead} one of {choices}."


@dataclass(frozen=True, eq=False)
class LearningCurves:
    """A *progress* is a step on a logarithmic scale, from 0 at the first to 1 at the end."""

    # By row of `Trials`:
    progress: Floats  # of the response's value
    last_steps: Floats  # of the trials that did not run to the end, else NaN
    # Some earlier reports:
    early_rows: Ints
    early_progress: Floats
    early_values: Floats


@dataclass(frozen=True, eq=False)
class Response:
    name: str
    direction: str | None
    values: Floats  # NaN where a trial has none
    kind: str = "value"  # or "objective", "constraint", "probability", "report", "placeholder"
    curves: LearningCurves | None = None  # where pruned trials have values
    notes: tuple[Note, ...] = ()
    penalties: Floats | None = None  # where one cost a trial its value, else NaN
    objective_index: int | None = None  # where the target was named as one of the objectives

    @property
    def is_probability(self) -> bool:
        return self.kind == "probability"

    @property
    def sign(self) -> int:
        """The factor that turns the target into one to be minimised."""
        return -1 if self.direction == "maximize" else 1


MISSING_IS_FEASIBLE = hasattr(FrozenTrial, "constraints")  # from Optuna 5 on

_LACKING = info(
    "No value of a constraint in {count:#trial}: counted as {verdict}, as the installed Optuna "
    "does."
)
_INFINITE = caution(
    "{name} is infinite in {count:#trial}, and modelled there as ±{size:.4g}, with its sign.",
    "{name} is infinite in {count:#trial}.",
)


def read_constraints(
    trials: Sequence[FrozenTrial],
) -> tuple[dict[str, Response], Bools, list[Note]]:
    """The constraints by name, which trials are feasible, and notes."""
    by_trial = [constraints_of(trial) for trial in trials]
    constraints, feasible = {}, np.ones(len(trials), dtype=bool)
    lacking = np.zeros(len(trials), dtype=bool)
    for name in sorted(set().union(*by_trial)):
        values = np.array([stored_number(known.get(name)) for known in by_trial])
        is_absent = np.array([name not in known for known in by_trial])
        feasible &= (values <= 0) | is_absent
        lacking |= is_absent
        constraints[name] = constraint_response(constraint_target(name).name, values)
    lacking &= np.array([trial.state == TrialState.COMPLETE for trial in trials], dtype=bool)
    notes = [note for response in constraints.values() for note in response.notes]
    if lacking.any():
        is_strict = not MISSING_IS_FEASIBLE and any("constraints" in t.system_attrs for t in trials)
        feasible &= ~(lacking & is_strict)
        notes.append(_LACKING(count=lacking.sum(), verdict="violated" if is_strict else "met"))
    return constraints, feasible, notes


def constraint_response(name: str, values: Floats) -> Response:
    """An infinite value becomes a finite one of its sign."""
    notes = []
    if n_infinite := int(np.isinf(values).sum()):
        finite = values[np.isfinite(values)]
        size = float(np.abs(finite).max(initial=0.0)) or 1.0
        values = np.clip(values, -size, size)
        notes.append(_INFINITE(name=name, count=n_infinite, size=size))
    return Response(name, "minimize", values, "constraint", notes=tuple(notes))

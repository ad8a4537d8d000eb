"""What is modelled: an objective, a constraint, a user attribute or a function of the trial.

A `Target` says which of these is meant, and how to read it from a trial. `resolve_target` makes one
from the user's argument. A `Response` holds its values, one for each row of `Trials`.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._data.snapshot import AlteredTrial, Snapshot, constraints_of
from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.checks import check_option, did_you_mean
from optuna_pdp._utils.messages import (
    USE_FUNCTION_AS_TARGET,
    USE_STEP,
    InputError,
    Note,
    Remedy,
    caution,
    info,
)
from optuna_pdp._utils.text import listing

TargetLike = Callable[[FrozenTrial], Any] | int | str | None

# Optuna 5 counts a trial without constraint values as feasible, and Optuna 4 does not.
MISSING_IS_FEASIBLE = hasattr(FrozenTrial, "constraints")
_MOST_TARGETS_LISTED = 50  # keeps the message on a wrong target readable

_DROP_DIRECTION = Remedy(
    "Drop direction=, or give target as a function of the trial.",
    "Drop --direction, which is for a user attribute or a CSV file.",
)
_MISSING_CONSTRAINT = info(
    "A constraint has no value in {count:#trial}. It counts as {verdict} there, as in your "
    "version of Optuna."
)
_INFINITE_CONSTRAINT = caution(
    "{name} is infinite in {count:#trial}. The model uses ±{size:.4g} instead.",
    "{name} is infinite in {count:#trial}.",
)


@dataclass(frozen=True)
class Target:
    """A quantity to model, and the way to read it from a trial."""

    name: str  # its label
    direction: str | None  # "minimize" or "maximize", if it is known
    read: Callable[[FrozenTrial], Any]
    kind: str = "value"  # or "objective", "constraint", "failed", "pruned"
    index: int | None = None  # among the objectives
    is_function: bool = False  # The user gave `read`.

    @property
    def reads_reports(self) -> bool:
        """Whether it is a function whose code mentions `intermediate_values`."""
        code = getattr(self.read, "__code__", None)
        return "intermediate_values" in getattr(code, "co_names", ())

    def value(self, trial: FrozenTrial) -> float:
        """Return the trial's value, or NaN where it has no number."""
        try:
            return as_number(self.read(AlteredTrial.original_of(trial)))
        except Exception as error:
            raise InputError(
                f"target raised {type(error).__name__} on {AlteredTrial.label_of(trial)}: "
                f"{error}. Return None for the trials that should be left out.",
                USE_STEP if self.reads_reports else None,
            ) from error


@dataclass(frozen=True, eq=False)
class LearningCurves:
    """The steps at which a response's values were reported, and some earlier reports.

    A *progress* is a step on a logarithmic scale, from 0 at the first to 1 at the end.
    """

    # By row of `Trials`:
    progress: Floats  # of the response's value
    last_steps: Floats  # of the trials that did not run to the end, else NaN
    # By earlier report, of which a trial has a few:
    early_rows: Ints  # its row of `Trials`
    early_progress: Floats
    early_values: Floats  # in the objective's units


@dataclass(frozen=True, eq=False)
class Response:
    """One target's values, with one for each row of `Trials`.

    Its `kind` is "objective", "constraint", "probability" (of failing or of being pruned), "report"
    (at one step), "placeholder" (in a preferential study), or "value" for anything else.
    """

    name: str
    direction: str | None
    values: Floats  # NaN where a trial has none
    kind: str = "value"
    curves: LearningCurves | None = None  # where stopped trials have values from their reports
    notes: tuple[Note, ...] = ()
    penalties: Floats | None = None  # the penalty that cost a trial its value, else NaN
    objective_index: int | None = None  # where the target was named as one of the objectives
    # What the user gave for this target, in its units:
    noise: Floats | None = None  # the standard deviation of each run
    tolerances: Floats | None = None  # the tolerance, should that trial be the best

    @property
    def is_probability(self) -> bool:
        return self.kind == "probability"

    @property
    def sign(self) -> int:
        """The factor that turns the target into one to be minimised."""
        return -1 if self.direction == "maximize" else 1


def _seconds(trial: FrozenTrial) -> float | None:
    """Return how long the trial took, if that is known."""
    return None if trial.duration is None else trial.duration.total_seconds()


# The targets that every study has. `Trials.indicator` gives the values of the two probabilities.
BUILT_IN_TARGETS = {
    "duration": Target("Duration (s)", "minimize", _seconds),
    "failed": Target("Probability of failure", "minimize", lambda trial: None, kind="failed"),
    "pruned": Target("Probability of pruning", "minimize", lambda trial: None, kind="pruned"),
}


def resolve_target(
    snapshot: Snapshot, target: TargetLike | Target, name: str | None = None, direction: Any = None
) -> Target:
    """Return the one target that the user's `target` means, with their name and direction for it.

    Raises an `InputError` if the study has no such target, or if it has the other direction.
    """
    resolved = _look_up(snapshot, target)
    if direction is not None:
        if hasattr(direction, "name"):  # a `StudyDirection`
            direction = direction.name.lower()
        check_option("direction", direction, ("minimize", "maximize", None))
        if resolved.direction not in (None, direction):
            problem = f"{resolved.name!r} brings its own direction, {resolved.direction!r}."
            raise InputError(problem, _DROP_DIRECTION)
        resolved = replace(resolved, direction=direction)
    if name is not None:
        resolved = replace(resolved, name=str(name))
    return resolved


def resolve_targets(
    snapshot: Snapshot, target: TargetLike | Target, name: str | None, direction: Any = None
) -> list[Target]:
    """Return the target that the user's `target` means, or every objective if it is None."""
    n_objectives = len(snapshot.directions)
    if target is not None or n_objectives == 1:
        return [resolve_target(snapshot, target, name, direction)]
    targets = []
    for index in range(n_objectives):
        numbered_name = None if name is None else f"{name} {index}"
        targets.append(resolve_target(snapshot, index, numbered_name, direction))
    return targets


def objective_target(snapshot: Snapshot, index: int) -> Target:
    """Return the objective with this index, which may count from the end."""
    n_objectives = len(snapshot.directions)
    if not -n_objectives <= index < n_objectives:
        problem = f"The study has no objective {index}. {_offer_targets(snapshot)}"
        raise InputError(problem, USE_FUNCTION_AS_TARGET)
    index %= n_objectives
    if snapshot.metric_names:
        name = snapshot.metric_names[index]
    elif n_objectives == 1:
        name = "Objective Value"
    else:
        name = f"Objective {index}"
    return Target(
        name=name,
        direction=snapshot.directions[index],
        read=lambda trial: trial.values[index],
        kind="objective",
        index=index,
    )


def constraint_target(name: str) -> Target:
    """Return the constraint with this name, which for an unnamed one is its number."""
    return Target(
        name=f"Constraint {name}" if name.isdigit() else name,
        direction="minimize",
        read=lambda trial: stored_number(constraints_of(trial).get(name)),
        kind="constraint",
    )


def attribute_target(name: str) -> Target:
    """Return the user attribute with this name, which has no direction."""
    return Target(name, None, lambda trial: stored_number(trial.user_attrs.get(name)))


def constraint_names(snapshot: Snapshot) -> list[str]:
    """Return the sorted names of the constraints that some completed trial has."""
    return sorted({name for trial in _completed(snapshot) for name in constraints_of(trial)})


def attribute_names(snapshot: Snapshot) -> list[str]:
    """Return the sorted names of the user attributes that hold a number in some completed trial."""
    names = set()
    for trial in _completed(snapshot):
        for name, value in trial.user_attrs.items():
            if not math.isnan(stored_number(value)):
                names.add(name)
    return sorted(names)


class Constraints(NamedTuple):
    """The values of a study's constraints, and which trials keep them all."""

    responses: dict[str, Response]  # by name
    feasible: Bools
    notes: list[Note]


def read_constraints(trials: Sequence[FrozenTrial]) -> Constraints:
    """Read the constraints of these trials, wherever Optuna 4 or 5 wrote them.

    A completed trial that lacks a value is feasible or not as the installed Optuna has it.
    """
    values_by_trial = [constraints_of(trial) for trial in trials]
    responses = {}
    feasible = np.ones(len(trials), dtype=bool)
    lacks_a_value = np.zeros(len(trials), dtype=bool)
    for name in sorted(set().union(*values_by_trial)):
        values = np.array([stored_number(stored.get(name)) for stored in values_by_trial])
        is_absent = np.array([name not in stored for stored in values_by_trial])
        feasible &= (values <= 0) | is_absent
        lacks_a_value |= is_absent
        responses[name] = constraint_response(constraint_target(name).name, values)
    notes = [note for response in responses.values() for note in response.notes]

    lacks_a_value &= np.array([trial.state == TrialState.COMPLETE for trial in trials], dtype=bool)
    if lacks_a_value.any():
        verdict = "met"
        if not MISSING_IS_FEASIBLE and any("constraints" in trial.system_attrs for trial in trials):
            verdict = "violated"
            feasible &= ~lacks_a_value
        notes.append(_MISSING_CONSTRAINT(count=lacks_a_value.sum(), verdict=verdict))
    return Constraints(responses, feasible, notes)


def constraint_response(name: str, values: Floats) -> Response:
    """Return a constraint's response, with infinite values clipped to the largest finite size."""
    n_infinite = int(np.isinf(values).sum())
    if not n_infinite:
        return Response(name, "minimize", values, kind="constraint")
    finite_sizes = np.abs(values[np.isfinite(values)])
    size = float(finite_sizes.max(initial=0.0)) or 1.0
    note = _INFINITE_CONSTRAINT(name=name, count=n_infinite, size=size)
    clipped = np.clip(values, -size, size)
    return Response(name, "minimize", clipped, kind="constraint", notes=(note,))


def as_number(value: Any) -> float:
    """Return a single number as a float, and NaN for text, an array or anything else."""
    if isinstance(value, (str, bytes)) or getattr(value, "ndim", 0) > 0:
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def stored_number(value: Any) -> float:
    """Return the number in a stored attribute, or NaN. Text may hold one: Rustuna stores it so."""
    try:
        return float(value) if isinstance(value, str) else as_number(value)
    except ValueError:
        return math.nan


def _look_up(snapshot: Snapshot, target: TargetLike | Target) -> Target:
    """Return the target that None, a function, an objective's index or a name stands for."""
    if isinstance(target, Target):
        return target
    if target is None:
        if len(snapshot.directions) > 1:
            problem = f"The study has several objectives. {_offer_targets(snapshot)}"
            raise InputError(problem, USE_FUNCTION_AS_TARGET)
        return objective_target(snapshot, 0)
    if callable(target):
        return Target("Target Value", None, target, is_function=True)
    if isinstance(target, numbers.Integral) and not isinstance(target, bool):
        return objective_target(snapshot, int(target))
    if isinstance(target, str):
        return _look_up_name(snapshot, target)
    raise TypeError(
        f"target cannot be {target!r}. {_offer_targets(snapshot)} {USE_FUNCTION_AS_TARGET.script}"
    )


def _look_up_name(snapshot: Snapshot, name: str) -> Target:
    """Return the metric, constraint, attribute or built-in target of this name, in that order."""
    if snapshot.metric_names and name in snapshot.metric_names:
        return objective_target(snapshot, snapshot.metric_names.index(name))
    if name in constraint_names(snapshot):
        return constraint_target(name)
    if name in attribute_names(snapshot):
        return attribute_target(name)
    if name in BUILT_IN_TARGETS:
        return BUILT_IN_TARGETS[name]
    if not _completed(snapshot):  # So no name can be told from a misspelt one.
        return attribute_target(name)
    raise InputError(
        f"No metric, constraint or numeric user attribute is named {name!r}."
        f"{did_you_mean(name, _target_names(snapshot))} {_offer_targets(snapshot)}",
        USE_FUNCTION_AS_TARGET,
    )


def _completed(snapshot: Snapshot) -> list[FrozenTrial]:
    return [trial for trial in snapshot.trials if trial.state == TrialState.COMPLETE]


def _target_names(snapshot: Snapshot) -> list[str]:
    """Return each name that `target` may take, once."""
    metric_names = snapshot.metric_names or ()
    names = [
        *metric_names,
        *constraint_names(snapshot),
        *attribute_names(snapshot),
        *BUILT_IN_TARGETS,
    ]
    return list(dict.fromkeys(names))


def _offer_targets(snapshot: Snapshot) -> str:
    """Return the sentence that tells the user which targets the study has."""
    n_objectives = len(snapshot.directions)
    targets: list[int | str] = [*_target_names(snapshot)]
    if n_objectives > 1:
        targets = [*range(n_objectives), *targets]
        opening = "Set target to"
    else:
        opening = "Leave target out for the objective, or set it to"
    return f"{opening} one of {listing(map(repr, targets), _MOST_TARGETS_LISTED)}."

"""What a study's sampler decides even for a trial whose setting it does not choose.

It may hold parameters fixed, and it may compute the constraints. Optuna's samplers have no public
way to tell either, so their attributes are read here, and nowhere else.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.samplers import BaseSampler, GridSampler, PartialFixedSampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.legal import reach
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric, is_between, is_declared
from optuna_pdp._data.snapshot import constraints_of
from optuna_pdp._data.targets import MISSING_IS_FEASIBLE
from optuna_pdp._utils.text import listing

_RESTORE_CONSTRAINTS_FUNC = (
    "A storage does not keep the sampler. Give it its constraints_func again, as in "
    "optuna.load_study(..., sampler=TPESampler(constraints_func=...))."
)


def _unwrapped(sampler: BaseSampler) -> Iterator[BaseSampler]:
    """Yield the sampler, and then each one that it wraps."""
    yield sampler
    if isinstance(sampler, PartialFixedSampler):
        yield from _unwrapped(sampler._base_sampler)


def grid_of(sampler: BaseSampler) -> Mapping[str, Sequence[Any]]:
    """Return the values of each parameter that a `GridSampler` draws. Other samplers have none."""
    *_, innermost = _unwrapped(sampler)
    if not isinstance(innermost, GridSampler):
        return {}
    fixed = fixed_params_of(sampler)
    return {name: values for name, values in innermost._search_space.items() if name not in fixed}


# Fixed parameters


def fixed_params_of(sampler: BaseSampler) -> dict[str, Any]:
    """Return the values that a `PartialFixedSampler` holds fixed, by name."""
    fixed: dict[str, Any] = {}
    for layer in _unwrapped(sampler):
        if isinstance(layer, PartialFixedSampler):
            fixed = {**layer._fixed_params, **fixed}  # The outer one is asked first.
    return fixed


def with_fixed_params(advisor: Advisor, sampler: BaseSampler) -> Advisor:
    """Return the advisor with the sampler's fixed values among its requirements.

    As in the sampler, fixing a conditional parameter does not ask for its branch. Raises a
    `ValueError` if no proposal could have a value, or the user's requirements rule it out.
    """
    space = advisor.space
    requirements = advisor.requirements
    given = dict(requirements.given)
    only_bounded = set(requirements.only_bounded)
    for name, value in fixed_params_of(sampler).items():
        if name not in space.columns_by_name:
            continue
        position = _position_of_fixed(advisor.dataset, name, value)
        if name not in given:
            only_bounded.add(name)
        elif not any(low <= position <= high for low, high in given[name]):
            raise ValueError(
                f"The study's sampler fixes {name!r} at {value!r}, which subject_to rules out. "
                "Change one of the two."
            )
        given[name] = ((position, position),)
    requirements = replace(
        requirements, given=tuple(given.items()), only_bounded=frozenset(only_bounded)
    )
    return Advisor(advisor.model, requirements)


def _position_of_fixed(dataset: Dataset, name: str, value: Any) -> float:
    """Return the position of a fixed value, or raise a `ValueError` if no proposal can have it."""
    problem = "which the model knows nothing of. Run some trials with study.optimize first."
    for column in dataset.space.columns_by_name[name]:  # Each branch may have a range of its own.
        parameter = dataset.space.parameters[column]
        positions = parameter.positions([value])
        if np.isnan(parameter.codes(positions)).any():
            continue
        if not parameter.varies:  # No proposal depends on it.
            return float(positions[0])
        if not is_declared(parameter, positions).all():
            problem = (
                "which is not among the values that the objective declares. Fix it at one of "
                "those, or declare this one and run some trials with study.optimize first."
            )
        elif not isinstance(parameter, Numeric) or is_between(positions, *reach(dataset, column)):
            return float(positions[0])
    raise ValueError(f"The study's sampler fixes {name!r} at {value!r}, {problem}")


# Constraints


class StudyConstraints:
    """The constraints that every new trial of a study must have a value of.

    They are those of the last completed trial that has any. One that the objective sets by name
    counts only if no trial since its first has lacked it, since it may belong to a branch.
    """

    def __init__(self, trials: Sequence[FrozenTrial]) -> None:
        completed = [trial for trial in trials if trial.state == TrialState.COMPLETE]
        values_by_trial = [constraints_of(trial) for trial in completed]
        self._of_the_sampler: list[str] = []
        self._of_the_objective: list[str] = []
        constrained = [trial for trial in completed if constraints_of(trial)]
        if not constrained:
            return
        last = constrained[-1]
        for name in constraints_of(last):
            has_it = [name in values for values in values_by_trial]
            if f"constraints:{name}" not in last.system_attrs:
                self._of_the_sampler.append(name)
            elif all(has_it[has_it.index(True) :]):
                self._of_the_objective.append(name)

    def check_sampler(self, sampler: BaseSampler) -> None:
        """Raise a `ValueError` if the sampler should compute constraints, and surely does not."""
        *_, innermost = _unwrapped(sampler)
        has_lost_them = getattr(innermost, "_constraints_func", "unknown") is None
        if self._of_the_sampler and has_lost_them:
            raise ValueError(
                "The study has constraints, but its sampler has no constraints_func. "
                f"New trials would have no values of them. {_RESTORE_CONSTRAINTS_FUNC} "
                "If the objective now calls trial.set_constraint, run one trial with "
                "study.optimize first."
            )

    def check_trial(self, study: Study, trial: FrozenTrial) -> None:
        """Raise a `ValueError` if the trial has completed without a constraint. A callback."""
        if trial.state != TrialState.COMPLETE:
            return
        values = constraints_of(trial)
        unset = [repr(name) for name in self._of_the_objective if name not in values]
        if self._of_the_sampler and not values:
            lacking = "the study's constraints"
            remedy = _RESTORE_CONSTRAINTS_FUNC
        elif unset:
            lacking = f"the constraint {listing(unset)}"
            remedy = "Pass the objective that calls trial.set_constraint."
        else:
            return
        verdict = "feasible" if MISSING_IS_FEASIBLE else "infeasible"
        raise ValueError(
            f"Trial {trial.number} has no value of {lacking}, so no more trials were run. "
            f"Optuna counts it as {verdict}, which may be wrong. {remedy}"
        )

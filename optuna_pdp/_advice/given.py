"""One whole setting as a user names it: a trial, a trial's number or a dict."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial

from optuna_pdp._advice.legal import params_at
from optuna_pdp._analysis.background import Slice
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._utils.text import opening, short

SettingLike = FrozenTrial | Slice | int | Mapping[str, Any]

_OUTSIDE = caution(
    "In {label}, {name} = {value} lies outside the tried range, {low} to {high}, so the model "
    "can only guess there."
)
_DID_NOT_FINISH = caution(
    "{label} could not finish. The numbers are those of the runs near it that did."
)
_INFEASIBLE = caution("{label} is infeasible, which the gain does not count.")


@dataclass(frozen=True, eq=False)
class Given:
    params: dict[str, Any]  # without nuisances
    row: Floats
    label: str
    notes: tuple[Note, ...]


def read_setting(dataset: Dataset, setting: SettingLike, role: str) -> Given:
    """`role` names it in messages, as in "the baseline"."""
    space, number, params = dataset.space, *_number_and_params(dataset, setting, role)
    label = role if number is None else dataset.trials.label(number)
    params = {name: value for name, value in params.items() if name not in space.nuisance}
    try:
        row = space.encode([params])[0]
        for problem in _problems(space, params, row):
            raise ValueError(problem)
    except ValueError as error:
        raise ValueError(f"Cannot compare {label}. {error}") from None
    notes, is_it = list(_outside(space, params, row, label)), dataset.trials.trial_numbers == number
    if dataset.trials.failed[is_it].any() and not dataset.response.is_probability:
        notes.append(_DID_NOT_FINISH(label=opening(label)))
    elif (~dataset.trials.feasible & (dataset.trials.states == "complete"))[is_it].any():
        notes.append(_INFEASIBLE(label=opening(label)))
    return Given(params, row, label, tuple(notes))


def _number_and_params(
    dataset: Dataset, setting: SettingLike, role: str
) -> tuple[int | None, Mapping[str, Any]]:
    if isinstance(setting, (FrozenTrial, Slice)):
        return setting.number if setting.number >= 0 else None, setting.params
    if isinstance(setting, Mapping):
        return None, setting
    if not isinstance(setting, numbers.Integral) or isinstance(setting, bool):
        raise TypeError(
            f"Give {role} as a trial, a trial's number or a dict of parameters, not {setting!r}."
        )
    known = dataset.trials.trial_numbers
    if setting not in known:
        raise ValueError(
            f"Trial {setting} is not among the trials that ran and ended, which have numbers "
            f"from {known.min()} to {known.max()}. Pick one of those."
        )
    [row] = np.flatnonzero(known == setting)
    return int(setting), params_at(dataset.space, dataset.trials.positions[row])


def _problems(space: Space, params: Mapping[str, Any], row: Floats) -> Iterator[str]:
    for column, rule in space.rules.items():
        name, is_needed = space.names[column], rule.holds(row[None])[0]
        if is_needed and np.isnan(row[column]):
            yield f"It lacks {name!r}, which exists when {space.condition(column)}. Add it."
        if not is_needed and not np.isnan(row[column]):
            yield f"{name!r} exists only when {space.condition(column)}. Drop it."
    positions = space.positions(row[None])
    for bound in space.bounds:
        if bound.is_broken(positions)[0]:
            yield f"It breaks {bound.describe(space.names)}. Change one of those values."
    for parameter in space.parameters:
        value = params.get(parameter.name, 0)
        if isinstance(parameter, Numeric) and parameter.integer and float(value) % 1:
            yield f"{parameter.name!r} is an integer, so it cannot be {value!r}. Round it."


def _outside(space: Space, params: Mapping[str, Any], row: Floats, label: str) -> Iterator[Note]:
    for column in np.flatnonzero(np.abs(row - 0.5) > 0.5 + 1e-9).tolist():
        if isinstance(parameter := space.parameters[column], Numeric):
            yield _OUTSIDE(
                label=label,
                name=parameter.name,
                value=short(float(params[parameter.name]), parameter.digits),
                low=parameter.label(parameter.low),
                high=parameter.label(parameter.high),
            )

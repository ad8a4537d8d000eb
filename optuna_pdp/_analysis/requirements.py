"""What a user requires of a setting, beside a good value of the target."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric, Parameter
from optuna_pdp._data.targets import Response, as_number
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.checks import suggestion
from optuna_pdp._utils.text import listing

SubjectTo = Mapping[Any, Any]
Tolerances = Mapping[str, float]
Interval = tuple[float, float]

_SAME_CODE = 1e-7


@dataclass(frozen=True)
class Requirements:
    """Bounds on other results, given parameters, and how inexactly parameters come out.

    The study's constraints, and that a run finishes, are required whatever it holds."""

    bounds: tuple[tuple[str | int, Interval], ...] = ()  # by a result's name or objective's index
    given: tuple[tuple[str, tuple[Interval, ...]], ...] = ()  # the positions open to a parameter
    tolerances: tuple[tuple[str, float], ...] = ()  # half-widths, by a parameter's name

    @classmethod
    def of(
        cls, dataset: Dataset, subject_to: SubjectTo | None, tolerances: Tolerances | None = None
    ) -> Requirements:
        """From a user's arguments, checked. A result goes before a parameter of the same name."""
        if not isinstance(subject_to, (Mapping, type(None))):
            raise TypeError(
                f"subject_to is a dict, as in {{'time': (None, 10)}}, not {subject_to!r}."
            )
        if not isinstance(tolerances, (Mapping, type(None))):
            raise TypeError(f"tolerances is a dict, as in {{'width': 0.1}}, not {tolerances!r}.")
        results, space, bounds, given = results_by_key(dataset), dataset.space, [], []
        for key, wanted in (subject_to or {}).items():
            if key in results:
                if not np.isfinite(results[key].values[dataset.trial_rows]).any():
                    raise ValueError(f"No modelled trial has a value of {key!r}. Drop that bound.")
                bounds.append((key, _interval(key, wanted)))
            elif key in (*space.names, *space.remainders):
                space.check_known([key])
                given.append((key, _open_positions(dataset, key, wanted)))
            else:
                known = [*results, *space.columns_by_name]
                raise ValueError(
                    f"No objective, constraint, numeric user attribute or parameter is named "
                    f"{key!r}.{suggestion(key, known)} Use {listing(map(repr, known), 50)}."
                )
        space.check_known(tolerances or {})
        widths = [(name, _half_width(dataset, name, w)) for name, w in (tolerances or {}).items()]
        return cls(tuple(bounds), tuple(given), tuple(pair for pair in widths if pair[1]))

    def imposed_on(self, dataset: Dataset, rows: Floats) -> Floats:
        """The rows, with each given parameter at the nearest value that is open to it."""
        rows = rows.copy()
        for name, intervals in self.given:
            for column in dataset.space.columns_by_name[name]:
                ends = _codes(dataset.space.parameters[column], intervals)
                nearest = np.clip(rows[:, [column]], *ends.T)
                places = np.nan_to_num(np.abs(nearest - rows[:, [column]]), nan=np.inf).argmin(
                    axis=1
                )
                rows[:, column] = nearest[np.arange(len(rows)), places]
        return rows

    def exactly(self, dataset: Dataset, positions: Floats) -> Floats:
        """One setting's positions, without the rounding errors by which they miss a given value."""
        positions = positions.copy()
        for name, intervals in self.given:
            for column, end in itertools.product(
                dataset.space.columns_by_name[name], np.ravel(intervals)
            ):
                if math.isclose(positions[column], end, rel_tol=_SAME_CODE, abs_tol=1e-15):
                    positions[column] = end
        return positions

    def admits(self, dataset: Dataset, rows: Floats) -> Bools:
        """Which rows have every given parameter, at a value that is open to it."""
        if not self.given:
            return np.ones(len(rows), dtype=bool)
        rows, columns = dataset.space.mask_inactive(rows), dataset.space.columns_by_name
        is_kept = np.abs(self.imposed_on(dataset, rows) - rows) < _SAME_CODE
        return np.all([is_kept[:, columns[name]].any(axis=1) for name, _ in self.given], axis=0)

    def keeps_within_trials(self, dataset: Dataset, rows: Floats) -> Bools:
        """Which rows stay within the tried ranges however they come out. Beyond those, no model
        knows whether a limit holds."""
        is_within = np.ones(len(rows), dtype=bool)
        for name, width in self.tolerances:
            for column in dataset.space.columns_by_name[name]:
                parameter = cast(Numeric, dataset.space.parameters[column])
                at, slack = parameter.position_of_code(rows[:, column]), width * (1 - _SAME_CODE)
                is_within &= ~((at - slack < parameter.low) | (at + slack > parameter.high))
        return is_within


def results_by_key(dataset: Dataset) -> dict[Any, Response]:
    trials = dataset.trials
    known: dict[Any, Response] = {"duration": trials.durations}
    known |= {**trials.attributes, **trials.constraints}
    known |= {objective.name: objective for objective in trials.objectives}
    return known | dict(enumerate(trials.objectives))


def _codes(parameter: Parameter, intervals: tuple[Interval, ...]) -> Floats:
    """Shape (intervals, 2). An end that has no code, such as 0 on a log scale, is open."""
    codes = parameter.codes(np.ravel(intervals)).reshape(-1, 2)
    return np.where(np.isnan(codes), [-np.inf, np.inf], codes)


def _interval(key: object, ends: Any) -> Interval:
    if isinstance(ends, (tuple, list, np.ndarray)) and len(ends) == 2:
        low, high = (
            side * math.inf if end is None else as_number(end)
            for side, end in zip((-1, 1), ends, strict=True)
        )
        if low <= high:
            return low, high
    raise ValueError(
        f"subject_to gives {key!r} the bounds {ends!r}. Write (lowest, highest), with None for "
        "no bound, as in (None, 10)."
    )


def _open_positions(dataset: Dataset, name: str, wanted: Any) -> tuple[Interval, ...]:
    space = dataset.space
    parameters = [space.parameters[column] for column in space.columns_by_name[name]]
    first = parameters[0]
    is_a_choice = not isinstance(first, Numeric) and not np.isnan(first.positions([wanted])[0])
    if isinstance(wanted, tuple) and not is_a_choice:
        if isinstance(first, Numeric):
            return _within_range(parameters, name, [_interval(name, wanted)])
        sizes = {at: as_number(first.value(at)) for at in first.grid(0).tolist()}
        if not np.isnan(list(sizes.values())).any():  # Numbers that were declared as choices.
            low, high = _interval(name, wanted)
            wanted = [first.value(at) for at, size in sizes.items() if low <= size <= high]
    is_many = isinstance(wanted, (list, tuple, set, range, np.ndarray)) and not is_a_choice
    if not (values := list(wanted) if is_many else [wanted]):
        raise ValueError(f"subject_to leaves {name!r} no value that was tried. Allow one.")
    points = [
        (at, at) for at in space.checked_positions(space.parameters.index(first), values).tolist()
    ]
    return _within_range(parameters, name, points) if isinstance(first, Numeric) else tuple(points)


def _within_range(parameters: list, name: str, intervals: list[Interval]) -> tuple[Interval, ...]:
    """Cut to the range of a number, and to its steps."""
    least = min(min(p.declared[0], p.low) for p in parameters)
    most = max(max(p.declared[1], p.high) for p in parameters)
    found, step = [], parameters[0].step if len(parameters) == 1 else None
    for low, high in intervals:
        low, high = max(low, least), min(high, most)
        if step and low <= high:
            origin = parameters[0].origin
            low = origin + step * math.ceil((low - origin) / step - _SAME_CODE)
            high = origin + step * math.floor((high - origin) / step + _SAME_CODE)
        if low > high:
            steps = f" in steps of {step:g}" if step else ""
            raise ValueError(
                f"{name!r} runs from {least:g} to {most:g}{steps}, so it cannot be as required. "
                "Give it a value in that range."
            )
        found.append((low, high))
    return tuple(found)


def _half_width(dataset: Dataset, name: str, width: Any) -> float:
    is_number = isinstance(width, numbers.Real) and not isinstance(width, bool)
    if not (is_number and 0 <= width < math.inf):
        raise ValueError(
            f"tolerances gives {name!r} the half-width {width!r}. Give a number of 0 or more, in "
            "the parameter's units."
        )
    if not isinstance(dataset.space.parameters[dataset.space.columns_by_name[name][0]], Numeric):
        raise ValueError(f"{name!r} is a choice. Drop it from tolerances.")
    return float(width)


NO_REQUIREMENTS = Requirements()

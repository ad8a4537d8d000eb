"""What a user requires of a setting, beside a good value of the target.

It is read from two arguments. `subject_to` bounds other results, such as the duration, and
restricts parameters to given values. `tolerances` says how inexactly parameters come out when a
setting is made, as the width of a machined part does.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Categorical, Numeric, Parameter
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import Response, as_number
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.checks import did_you_mean
from optuna_pdp._utils.text import listing

SubjectTo = Mapping[Any, Any]
Tolerances = Mapping[str, float]
Interval = tuple[float, float]  # the lowest and the highest value; either may be infinite

_ROUNDING_ERROR = 1e-7  # relative; keeps a value from missing a requirement by its last digits
_ROUNDING_ERROR_AT_ZERO = 1e-15  # absolute, where a relative one would allow nothing
_MOST_NAMES_LISTED = 50  # keeps the error for an unknown name readable


@dataclass(frozen=True)
class Requirements:
    """Bounds on other results, the values open to parameters, and how inexactly those come out.

    Whatever it holds, a run must also keep the study's constraints, and finish. It is hashable, so
    that advice can be looked up by it.
    """

    bounds: tuple[tuple[str | int, Interval], ...] = ()  # by a result's name or objective's index
    # By a parameter's name, the positions that are open to it. One value is an interval too.
    given: tuple[tuple[str, tuple[Interval, ...]], ...] = ()
    tolerances: tuple[tuple[str, float], ...] = ()  # half-widths, by a parameter's name
    # The given parameters that were only bounded, so that a setting may also do without them.
    # Giving one a value, or a list of values, asks for its branch.
    only_bounded: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, dataset: Dataset, subject_to: SubjectTo | None, tolerances: Tolerances | None = None
    ) -> Requirements:
        """Check a user's arguments, and return what they require.

        If a result and a parameter have the same name, `subject_to` means the result.
        """
        if not (subject_to is None or isinstance(subject_to, Mapping)):
            raise TypeError(
                f"subject_to is a dict, as in {{'time': (None, 10)}}, not {subject_to!r}."
            )
        if not (tolerances is None or isinstance(tolerances, Mapping)):
            raise TypeError(f"tolerances is a dict, as in {{'width': 0.1}}, not {tolerances!r}.")

        space = dataset.space
        results = results_by_key(dataset)
        bounds = []
        given = []
        only_bounded = set()
        for key, wanted in (subject_to or {}).items():
            if key in results:
                if not np.isfinite(results[key].values[dataset.trial_rows]).any():
                    raise ValueError(f"No modelled trial has a value of {key!r}. Drop that bound.")
                bounds.append((key, _read_interval(key, wanted)))
            elif key in space.names or key in space.remainders:
                space.check_known([key])  # It explains why a nuisance or a remainder will not do.
                given.append((key, _read_open_positions(space, key, wanted)))
                if _is_range(space.parameters[space.columns_by_name[key][0]], wanted):
                    only_bounded.add(key)
            else:
                known = [*results, *space.columns_by_name]
                raise ValueError(
                    f"No objective, constraint, numeric user attribute or parameter is named "
                    f"{key!r}.{did_you_mean(key, known)} "
                    f"Use {listing(map(repr, known), _MOST_NAMES_LISTED)}."
                )
        half_widths = _read_tolerances(space, tolerances or {})
        return cls(tuple(bounds), tuple(given), half_widths, frozenset(only_bounded))

    def move_to_given(self, dataset: Dataset, rows: Floats) -> Floats:
        """Return the rows, with each given parameter at the nearest value that is open to it."""
        space = dataset.space
        rows = rows.copy()
        for name, intervals in self.given:
            for column in space.columns_by_name[name]:
                lows, highs = _codes_of_ends(space.parameters[column], intervals).T
                codes = rows[:, [column]]
                nearest_by_interval = np.clip(codes, lows, highs)  # (rows, intervals)
                distances = np.nan_to_num(np.abs(nearest_by_interval - codes), nan=np.inf)
                nearest_interval = distances.argmin(axis=1)
                rows[:, column] = nearest_by_interval[np.arange(len(rows)), nearest_interval]
        return rows

    def snap_to_given(self, dataset: Dataset, positions: Floats) -> Floats:
        """Return one setting's positions, without the rounding by which they miss a given value."""
        positions = positions.copy()
        for name, intervals in self.given:
            for column in dataset.space.columns_by_name[name]:
                for end in np.ravel(intervals):
                    if _is_same_position(positions[column], end):
                        positions[column] = end
        return positions

    def admits(self, dataset: Dataset, rows: Floats) -> Bools:
        """Return which rows have every given parameter, at a value that is open to it.

        A row may lack one that was only bounded, unless that was added during the study: nobody
        knows the value with which the earlier trials ran.
        """
        is_admitted = np.ones(len(rows), dtype=bool)
        if not self.given:
            return is_admitted
        rows = dataset.space.mask_inactive(rows)
        is_open = np.abs(self.move_to_given(dataset, rows) - rows) < _ROUNDING_ERROR
        columns_by_name = dataset.space.columns_by_name
        for name, _ in self.given:
            # A name may have a column for each branch, of which a row has one.
            columns = columns_by_name[name]
            passes = is_open[:, columns].any(axis=1)
            was_added = any(
                edit.is_added for column, edit in dataset.edits.items() if column in columns
            )
            if name in self.only_bounded and not was_added:
                passes |= np.isnan(rows[:, columns]).all(axis=1)
            is_admitted &= passes
        return is_admitted

    def stays_within_tried_ranges(self, dataset: Dataset, rows: Floats) -> Bools:
        """Return which rows stay within the tried ranges, however inexactly they come out.

        Beyond those ranges, no model knows whether a constraint holds. A parameter that the user
        has fixed at one value is spared, since no setting could move it back within them.
        """
        fixed_names = {name for name, intervals in self.given if np.ptp(intervals) == 0}
        is_within = np.ones(len(rows), dtype=bool)
        for name, half_width in self.tolerances:
            if name not in fixed_names:
                is_within &= ~_may_leave_tried_range(dataset.space, rows, name, half_width)
        return is_within

    def names_beyond_tried_ranges(self, dataset: Dataset, row: Floats) -> list[str]:
        """Return the parameters of one row that may come out beyond their tried ranges."""
        return [
            name
            for name, half_width in self.tolerances
            if _may_leave_tried_range(dataset.space, row[None], name, half_width)[0]
        ]


NO_REQUIREMENTS = Requirements()


def results_by_key(dataset: Dataset) -> dict[Any, Response]:
    """Return every result that a user may bound: by its name, and an objective by its index too.

    Of equal names, an objective goes first, then a constraint, and then a user attribute.
    """
    trials = dataset.trials
    results: dict[Any, Response] = {"duration": trials.durations}
    results.update(trials.attributes)
    results.update(trials.constraints)
    results.update({objective.name: objective for objective in trials.objectives})
    results.update(enumerate(trials.objectives))
    return results


def _may_leave_tried_range(space: Space, rows: Floats, name: str, half_width: float) -> Bools:
    """Return in which rows a parameter is nearer than `half_width` to an end of its tried range."""
    reach = half_width * (1 - _ROUNDING_ERROR)
    may_leave = np.zeros(len(rows), dtype=bool)
    for column in space.columns_by_name[name]:
        parameter = cast(Numeric, space.parameters[column])
        positions = parameter.position_of_code(rows[:, column])
        # Both are false for a row that lacks the parameter.
        may_leave |= positions - reach < parameter.low
        may_leave |= positions + reach > parameter.high
    return may_leave


def _codes_of_ends(parameter: Parameter, intervals: tuple[Interval, ...]) -> Floats:
    """Return the intervals in codes; shape (intervals, 2).

    An end that has no code, such as 0 on a logarithmic scale, becomes infinite.
    """
    codes = parameter.codes(np.ravel(intervals)).reshape(-1, 2)
    return np.where(np.isnan(codes), [-np.inf, np.inf], codes)


def _is_same_position(position: float, other: float) -> bool:
    return math.isclose(position, other, rel_tol=_ROUNDING_ERROR, abs_tol=_ROUNDING_ERROR_AT_ZERO)


# Reading the user's arguments


def _read_interval(key: object, ends: Any) -> Interval:
    """Check a user's (lowest, highest), and return it with infinity in place of None."""
    if isinstance(ends, (tuple, list, np.ndarray)) and len(ends) == 2:
        low = -math.inf if ends[0] is None else as_number(ends[0])
        high = math.inf if ends[1] is None else as_number(ends[1])
        if low <= high:  # False as well if either is no number.
            return low, high
    raise ValueError(
        f"subject_to gives {key!r} the bounds {ends!r}. Write (lowest, highest), with None for "
        "no bound, as in (None, 10)."
    )


def _read_open_positions(space: Space, name: str, wanted: Any) -> tuple[Interval, ...]:
    """Return the positions open to a parameter, from a value, a list, or (lowest, highest)."""
    columns = space.columns_by_name[name]
    parameter = space.parameters[columns[0]]
    if isinstance(parameter, Categorical):
        return _single_values(space, columns[0], _wanted_choices(parameter, wanted))

    if _is_range(parameter, wanted):
        intervals: tuple[Interval, ...] = (_read_interval(name, wanted),)
    else:
        intervals = _single_values(space, columns[0], _as_list(wanted))
    branches = [cast(Numeric, space.parameters[column]) for column in columns]
    return tuple(_cut_to_legal_values(branches, interval) for interval in intervals)


def _is_range(parameter: Parameter, wanted: Any) -> bool:
    """Tell whether a user means (lowest, highest), and not one value or several.

    For a number, any tuple is a range. For choices of which some are numbers, it is a pair of
    numbers or None, unless that very pair is a choice.
    """
    if not isinstance(wanted, tuple):
        return False
    if isinstance(parameter, Numeric):
        return True
    is_pair_of_ends = len(wanted) == 2 and all(end is None or _is_number(end) for end in wanted)
    has_numbers = any(not math.isnan(as_number(choice)) for choice in parameter.choices)
    return is_pair_of_ends and has_numbers and not _is_choice(parameter, wanted)


def _is_choice(parameter: Categorical, value: Any) -> bool:
    return not np.isnan(parameter.positions([value])[0])


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _wanted_choices(parameter: Categorical, wanted: Any) -> list[Any]:
    """Return the choices that a user means. A range holds only those that are numbers."""
    if _is_choice(parameter, wanted):  # It may be a tuple or a list itself.
        return [wanted]
    if _is_range(parameter, wanted):
        low, high = _read_interval(parameter.name, wanted)
        choices = [parameter.value(position) for position in parameter.grid(0).tolist()]
        return [choice for choice in choices if low <= as_number(choice) <= high]
    return _as_list(wanted)


def _as_list(wanted: Any) -> list[Any]:
    """Return a collection of values as a list, and one value as a list of one."""
    if isinstance(wanted, (list, tuple, set, range, np.ndarray)):
        return list(wanted)
    return [wanted]


def _single_values(space: Space, column: int, values: list[Any]) -> tuple[Interval, ...]:
    """Check a user's values, and return for each the interval that holds only its position."""
    if not values:
        name = space.parameters[column].name
        raise ValueError(f"subject_to leaves {name!r} no value that was tried. Allow one.")
    positions = space.checked_positions(column, values).tolist()
    return tuple((position, position) for position in positions)


def _cut_to_legal_values(branches: list[Numeric], interval: Interval) -> Interval:
    """Return the part of an interval that lies within a number's range, and ends on its steps.

    `branches` has the number as each branch declares it. Their range is all that any holds now.
    Steps count only if there is one branch.
    """
    least = min(branch.current_range[0] for branch in branches)
    most = max(branch.current_range[1] for branch in branches)
    low = max(interval[0], least)
    high = min(interval[1], most)

    parameter = branches[0]
    step = parameter.step if len(branches) == 1 else None
    if step and low <= high:
        origin = parameter.step_origin
        low = origin + step * math.ceil((low - origin) / step - _ROUNDING_ERROR)
        high = origin + step * math.floor((high - origin) / step + _ROUNDING_ERROR)
    if low > high:
        steps = f" in steps of {step:g}" if step else ""
        raise ValueError(
            f"{parameter.name!r} runs from {least:g} to {most:g}{steps}, so it cannot be as "
            "required. Give it a value in that range."
        )
    return low, high


def _read_tolerances(space: Space, tolerances: Tolerances) -> tuple[tuple[str, float], ...]:
    """Check a user's half-widths, and return those above zero, each with its parameter's name."""
    space.check_known(tolerances)
    half_widths = []
    for name, half_width in tolerances.items():
        _check_half_width(space, name, half_width)
        if float(half_width) > 0:
            half_widths.append((name, float(half_width)))
    return tuple(half_widths)


def _check_half_width(space: Space, name: str, half_width: Any) -> None:
    if not (_is_number(half_width) and 0 <= half_width < math.inf):
        raise ValueError(
            f"tolerances gives {name!r} the half-width {half_width!r}. Give a number of 0 or more, "
            "in the parameter's units."
        )
    first_column = space.columns_by_name[name][0]
    if not isinstance(space.parameters[first_column], Numeric):
        raise ValueError(f"{name!r} is a choice. Drop it from tolerances.")

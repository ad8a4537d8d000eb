"""What every layout is read into, and the steps that the layouts share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from optuna.trial import TrialState

from optuna_pdp._checks import MAX_PARAMETERS
from optuna_pdp._remedies import InputError
from optuna_pdp._tables.cells import read_settings, read_values
from optuna_pdp._tables.names import after_prefix, look_up
from optuna_pdp._tables.remedies import CORRECT_PARAMS, GIVE_PARAMS, give_directions
from optuna_pdp._tables.sheet import Column, Sheet
from optuna_pdp._tables.times import read_dates
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._words import counted, listing


@dataclass(frozen=True)
class Wishes:
    """The user's arguments. Each list is empty if its argument was not given."""

    targets: list[str]
    directions: list[str]
    params: list[str]


@dataclass
class Results:
    """Columns of values in the table's order, with `ABSENT` where a row has none."""

    objectives: dict[str, list[float]]
    directions: list[str]
    params: dict[str, list[Any]] = field(default_factory=dict)
    user_attrs: dict[str, list[Any]] = field(default_factory=dict)
    system_attrs: dict[str, list[Any]] = field(default_factory=dict)
    reports: dict[int, list[Any]] = field(default_factory=dict)  # by step
    states: list[TrialState] | None = None  # Without them, a row with values is complete.
    numbers: Column | None = None  # the table's own for its rows
    numbers_follow_time: bool = False  # although the clocks of several workers may disagree
    starts: list[datetime | None] | None = None
    seconds: list[float] | None = None
    is_named: bool = True  # false where the objectives have only Optuna's default names
    notes: list[str] = field(default_factory=list)

    def add_params(self, columns: Mapping[str, Column], is_typed: bool) -> None:
        if not columns:
            raise InputError("No column of the table varies beside the target.", GIVE_PARAMS)
        if len(columns) > MAX_PARAMETERS:  # A whole configuration, of which a part was tuned.
            columns = {name: c for name, c in columns.items() if len(set(c.cells)) > 1}
        slips = []
        for name, column in columns.items():
            self.params[name], own_slips = read_settings(column, is_typed)
            slips += own_slips
        if slips:
            self.notes.append(f"Read {listing(slips, 3)}.")

    def add_user_attrs(self, columns: Mapping[str, Column]) -> None:
        for name, column in columns.items():
            try:
                self.user_attrs[name] = read_values(column)
            except InputError:  # Nobody asked for this column, so it must not stop the reading.
                self.user_attrs[name] = [cell or ABSENT for cell in column.cells]

    def add_starts(self, column: Column) -> None:
        dates = read_dates(column.cells)
        if dates is not None and any(dates):
            self.starts = dates
        else:
            self.notes.append(
                f"The times in {column.name} are not used: write them as in 2025-01-31 14:30."
            )

    def lacks_value(self) -> list[bool]:
        return [any(map(math.isnan, row)) for row in zip(*self.objectives.values(), strict=True)]


def with_prefix(sheet: Sheet, prefix: str) -> dict[str, Column]:
    """The columns such as "params_lr", by the rest of their names."""
    found: dict[str, Column] = {}
    for name, column in sheet.columns.items():
        if (rest := after_prefix(name, prefix)) is not None:
            found[name if rest in found else rest] = column
    return found


def by_short_name(columns: Iterable[Column], short: Mapping[str, Column]) -> dict[str, Column]:
    names = {column: name for name, column in short.items()}
    return {names.get(column, column.name): column for column in columns}


def chosen_params(
    sheet: Sheet, wishes: Wishes, own: Mapping[str, Column], targets: Iterable[Column]
) -> dict[str, Column]:
    """Those that the user named, or else the layout's `own`."""
    targets = list(targets)
    if not wishes.params:
        return {name: column for name, column in own.items() if column not in targets}
    columns = look_up(wishes.params, {**sheet.columns, **own}, CORRECT_PARAMS)
    for column in columns:
        if column in targets:
            raise InputError(f"{column.name!r} is both a target and a parameter.", GIVE_PARAMS)
    return by_short_name(columns, own)


def checked_directions(directions: list[str], targets: Sequence[Column]) -> list[str]:
    if len(directions) == len(targets):
        return directions
    names = listing((repr(column.name) for column in targets), 20)
    if directions:
        given = counted(len(directions), "direction")
        problem = f"Got {given} for {counted(len(targets), 'target')}: {names}."
    else:
        problem = f"The table does not say whether low or high is better for {names}."
    raise InputError(problem, give_directions(len(targets)))

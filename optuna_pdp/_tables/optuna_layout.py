"""The layout of Optuna's `trials_dataframe()`."""

from __future__ import annotations

import ast
import math
import re
from typing import Any

from optuna.trial import TrialState

from optuna_pdp._remedies import InputError
from optuna_pdp._tables.blanks import restore_none_in_export
from optuna_pdp._tables.cells import read_results
from optuna_pdp._tables.names import find, key_of, look_up
from optuna_pdp._tables.remedies import CORRECT_CELL, CORRECT_TARGET, GIVE_TARGET, for_all
from optuna_pdp._tables.results import (
    Results,
    Wishes,
    by_short_name,
    checked_directions,
    chosen_params,
    with_prefix,
)
from optuna_pdp._tables.sheet import Column, Sheet
from optuna_pdp._tables.times import read_dates, read_durations
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._words import listing

_STATES = {state.name: state for state in TrialState} | {
    "COMPLETED": TrialState.COMPLETE,
    "FAILED": TrialState.FAIL,
}


def matches(sheet: Sheet) -> bool:
    return bool(with_prefix(sheet, "params"))


def read(sheet: Sheet, wishes: Wishes) -> Results:
    own = with_prefix(sheet, "values") or with_prefix(sheet, "value")
    if (value := find("value", sheet.columns)) is not None:
        own = {"value": value}
    attributes = with_prefix(sheet, "user_attrs")
    indices = {str(index): column for index, column in enumerate(own.values())}
    known = {**sheet.columns, **attributes, **indices, **own}
    targets = look_up(wishes.targets, known, CORRECT_TARGET) or list(own.values())
    if not targets:
        raise InputError("The table has no column value or values_*, with the result.", GIVE_TARGET)
    named = by_short_name(targets, {**attributes, **own})
    is_named = not (list(named) == ["value"] or list(named) == list(indices))
    directions = checked_directions(wishes.directions, targets)
    objectives = {
        column.name if name.isdigit() else name: read_results(column)
        for name, column in named.items()
    }
    results = Results(objectives, directions, is_named=is_named)
    results.add_params(chosen_params(sheet, wishes, with_prefix(sheet, "params"), targets), False)
    restore_none_in_export(results)
    others = {column.name: column for column in own.values()} | attributes
    results.add_user_attrs({name: c for name, c in others.items() if c not in targets})
    results.system_attrs = _system_attrs(sheet)
    results.numbers = sheet.get("number") or sheet.index
    results.numbers_follow_time = sheet.get("number") is not None
    if (state := sheet.get("state")) is not None:
        results.states = _states(state)
    if len(own) == 1 and targets == list(own.values()):
        steps = with_prefix(sheet, "intermediate_values")
        results.reports = {int(step): _numbers(c) for step, c in steps.items() if step.isdecimal()}
    _add_times(sheet, results)
    return results


def _states(column: Column) -> list[TrialState]:
    states = {}
    for cell in dict.fromkeys(column.cells):
        word = "".join(re.findall(r"\w", key_of(cell).upper())).removeprefix("TRIALSTATE")
        if word not in _STATES:
            known = listing(state.name for state in TrialState)
            raise InputError(f"{column.place_of(cell)}.", for_all(f"Write one of {known}."))
        states[cell] = _STATES[word]
    return [states[cell] for cell in column.cells]


def _add_times(sheet: Sheet, results: Results) -> None:
    start, end = sheet.get("datetime_start"), sheet.get("datetime_complete")
    if (first := start or end) is not None:
        results.add_starts(first)
    if (duration := sheet.get("duration")) is not None:
        results.seconds = read_durations(duration.cells)
    if results.seconds is None and start and end and results.starts:
        pairs = zip(results.starts, read_dates(end.cells) or (), strict=False)
        seconds = [(b - a).total_seconds() if a and b else math.nan for a, b in pairs]
        results.seconds = seconds or None


def _system_attrs(sheet: Sheet) -> dict[str, list[Any]]:
    """Those that bear on the analysis: constraints, retries, and which trials were enqueued."""
    found = {f"constraints:{n}": _numbers(c) for n, c in with_prefix(sheet, "constraints").items()}
    for name, column in with_prefix(sheet, "system_attrs").items():
        if name.startswith("constraints:"):
            found[name] = _numbers(column)
        elif name == "constraints":
            found[name] = [_number_list(column, cell) if cell else ABSENT for cell in column.cells]
        elif name == "failed_trial":
            found[name] = [int(n) if math.isfinite(n) else ABSENT for n in read_results(column)]
        elif name == "retry_history":
            found[name] = [list(map(int, re.findall(r"\d+", c))) or ABSENT for c in column.cells]
        elif name == "fixed_params":
            found[name] = [_dictionary(cell) if cell else ABSENT for cell in column.cells]
    return found


def _numbers(column: Column) -> list[Any]:
    pairs = zip(column.cells, read_results(column), strict=True)
    return [number if cell else ABSENT for cell, number in pairs]


def _number_list(column: Column, cell: str) -> list[float]:
    """Not a literal, since it may hold inf, nan or np.float64(0.5)."""
    bare = re.sub(r"np\.\w+|array|[\[\]()']", "", cell)
    try:
        return [float(part) for part in bare.replace(",", " ").split()]
    except ValueError:
        problem = f"{column.place_of(cell)}, which must hold lists of numbers."
        raise InputError(problem, CORRECT_CELL) from None


def _dictionary(cell: str) -> dict[str, Any]:
    """An empty one still tells that the trial was enqueued."""
    try:
        value = ast.literal_eval(cell)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}

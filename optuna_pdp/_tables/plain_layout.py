"""Any other table: the user names the target, and the other columns are parameters."""

from __future__ import annotations

import re
from datetime import datetime, timedelta

from optuna_pdp._remedies import InputError
from optuna_pdp._tables.cells import read_results
from optuna_pdp._tables.names import look_up
from optuna_pdp._tables.numerals import is_numeral, read_numeral
from optuna_pdp._tables.remedies import CORRECT_TARGET, GIVE_TARGET
from optuna_pdp._tables.results import Results, Wishes, checked_directions, chosen_params
from optuna_pdp._tables.sheet import Column, Sheet
from optuna_pdp._tables.times import holds_dates, read_durations
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._words import listing

_COUNTER_NAME = re.compile(
    r"((run|trial|row|exp|experiment|sample|test)_?)?(#|no\.?|nr\.?|number|idx|index)"
    r"|run|trial|row|exp|experiment"
)
_LABEL_NAME = re.compile(r"(.*_)?(id|uuid)|notes?|comments?|remarks?")
_STARTS_WITH_NUMBER = re.compile(r"\W?[+-]?[.,]?\d[\d.,eE+-]*($|\W)")
_FEWEST_TO_TELL = 8  # With fewer rows, any parameter may have a new value in each.


def read(sheet: Sheet, wishes: Wishes) -> Results:
    if not wishes.targets:
        names = listing(map(repr, sheet.columns), 30)
        raise InputError(
            f"The table does not say which column is the result: {names}.", GIVE_TARGET
        )
    targets = look_up(wishes.targets, sheet.columns, CORRECT_TARGET)
    directions = checked_directions(wishes.directions, targets)
    results = Results({column.name: read_results(column) for column in targets}, directions)
    varying = [c for c in sheet.columns.values() if c not in targets and len(set(c.cells)) > 1]
    params = chosen_params(sheet, wishes, _likely_params(varying), targets)
    others = [column for column in varying if column.name not in params]
    if not wishes.params:
        left_out = f", and not {listing((c.name for c in others), 5)}" if others else ""
        results.notes.append(
            f"Taken as parameters: {listing(params, 50)}{left_out}; a result among them would "
            "explain everything."
        )
    results.add_params(params, True)
    if gappy := [name for name, values in results.params.items() if ABSENT in values]:
        results.notes.append(f"Taken as absent where it has no value: {listing(gappy, 4)}.")
    results.add_user_attrs({column.name: column for column in others})
    results.numbers = next(filter(_counts_rows, others), sheet.index)
    results.seconds = next(filter(None, (read_durations(c.cells) for c in others)), None)
    if dates := next((column for column in others if holds_dates(column.cells)), None):
        results.add_starts(dates)
    else:
        results.starts = next(filter(None, map(_unix_times, others)), None)
    return results


def _likely_params(varying: list[Column]) -> dict[str, Column]:
    kept = [column for column in varying if not (_is_time(column) or _is_label(column))]
    # A sweep over 1, 2, 3 ... looks like a running number, but leaves no other parameter.
    unnamed_counters = [c for c in kept if _counts_rows(c) and len(c.cells) >= _FEWEST_TO_TELL]
    kept = [column for column in kept if column not in unnamed_counters] or kept
    return {column.name: column for column in kept}


def _is_time(column: Column) -> bool:
    cells = column.cells
    return holds_dates(cells) or bool(read_durations(cells) or _unix_times(column))


def _is_label(column: Column) -> bool:
    cells = [cell for cell in column.cells if cell]
    if _LABEL_NAME.fullmatch(column.key):
        return True
    if _COUNTER_NAME.fullmatch(column.key):  # "NO" with decimals is a gas.
        return not any(is_numeral(cell) and _whole(cell) is None for cell in cells)
    if len(cells) < _FEWEST_TO_TELL or len(set(cells)) < len(cells):
        return False
    # Text that never recurs, unless it is numbers with a unit.
    return 2 * sum(bool(_STARTS_WITH_NUMBER.match(cell)) for cell in cells) < len(cells)


def _counts_rows(column: Column) -> bool:
    """Whether it holds each number from 0 or 1 on, once."""
    n_rows = len(column.cells)
    if _whole(column.cells[0]) is None or len(set(column.cells)) < n_rows:
        return False
    numbers = set(map(_whole, column.cells))
    return numbers in (set(range(n_rows)), set(range(1, n_rows + 1)))


def _whole(cell: str) -> int | None:
    number = read_numeral(cell, "," if "," in cell else ".")
    return int(number) if number is not None and float(number).is_integer() else None


def _unix_times(column: Column) -> list[datetime | None] | None:
    """For a column that is named as a time and holds seconds or milliseconds since 1970."""
    if not re.search("time|date|created|start", column.key):
        return None
    found = [re.fullmatch(r"(1\d{9})(\d{3})?([.,]\d*)?", cell) for cell in column.cells]
    if not all(found):
        return None
    seconds = (float(f"{f[1]}.{f[2] or (f[3] or '')[1:]}") for f in found if f)
    return [datetime(1970, 1, 1) + timedelta(seconds=since) for since in seconds]

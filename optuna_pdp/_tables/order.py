"""The order of a table's rows as trials, which also gives them their numbers."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from optuna_pdp._tables.numerals import read_numeral
from optuna_pdp._tables.results import Results
from optuna_pdp._tables.sheet import Column


@dataclass(frozen=True)
class Order:
    rows: list[int]  # by trial number
    has_times: bool
    note: str  # empty if the trials have the table's own numbers


def order_of(results: Results, n_rows: int) -> Order:
    """Optuna numbers trials from 0 without a gap, so only such numbers can stay as they are."""
    own, starts = _own_numbers(results.numbers), results.starts or []
    name = results.numbers.name if results.numbers else ""
    is_kept = sorted(own) == list(range(n_rows))
    rows = list(range(n_rows))
    if is_kept or (own and name):
        rows.sort(key=own.__getitem__)
    has_times = len(set(filter(None, starts))) > 1
    if has_times and not (is_kept and results.numbers_follow_time):
        by_time = sorted(rows, key=lambda row: starts[row] or datetime.max)
        if by_time != rows:
            return Order(by_time, True, "trials are numbered from 0 in the order of their times")
    if is_kept:
        return Order(rows, has_times, "")
    if not (own and name):
        return Order(rows, has_times, "trial 0 is the first row")
    if max(own) - min(own) == n_rows - 1:
        return Order(rows, has_times, f"trial 0 is {name} {min(own):.0f}")
    return Order(rows, has_times, f"trials are numbered from 0 in the order of {name!r}")


def _own_numbers(column: Column | None) -> list[float]:
    """Empty unless each row has a number of its own."""
    if column is None:
        return []
    numbers = {read_numeral(cell, "," if "," in cell else "."): None for cell in column.cells}
    found = [number for number in numbers if number is not None]
    return found if len(found) == len(column.cells) else []

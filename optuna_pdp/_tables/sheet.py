"""Finds the table in a grid: its header, and the rows that hold results."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from optuna_pdp._remedies import InputError
from optuna_pdp._tables.names import find, key_of
from optuna_pdp._tables.numerals import decimal_mark_of_table, is_numeral
from optuna_pdp._tables.remedies import for_all
from optuna_pdp._tables.source import Grid
from optuna_pdp._words import listing

_MOST_ROWS_ABOVE = 100
_TOTAL = re.compile(r"(?i)(grand )?(total|sum|mean|average|median|min|max|std|stdev|sd|count):?")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: list[str]
    row_labels: list[Any]
    decimal_mark: str | None  # the whole table's, where it shows one

    @cached_property
    def key(self) -> str:
        return key_of(self.name)

    def place_of(self, cell: str) -> str:
        """Where a cell first occurs, for a message."""
        shown = cell if len(cell) <= 40 else f"{cell[:40]}…"
        return f"Row {self.row_labels[self.cells.index(cell)]} has {shown!r} in {self.name!r}"


@dataclass(frozen=True)
class Sheet:
    name: str
    columns: dict[str, Column]  # those with a name
    index: Column | None  # without a name, as pandas saves it
    row_labels: list[Any]
    notes: list[str]

    def get(self, name: str) -> Column | None:
        """The column of this name, unless it is missing or empty."""
        column = find(name, self.columns)
        return column if column and any(column.cells) else None


def find_sheet(grid: Grid, targets: Sequence[str]) -> Sheet:
    """The names of the `targets` help to tell the header from a title."""
    rows = [row for row, cells in enumerate(zip(*grid.columns, strict=True)) if any(cells)]
    header = grid.header
    notes: list[str] = []
    if header is None and rows:
        header, rows = _split_off_header(grid, rows, targets)
        rows, notes = _without_margins(grid, header, rows)
    if not (header and rows):
        raise InputError("The table has no rows of results.", for_all("Export them again."))
    labels = [grid.row_labels[row] for row in rows]
    cells = [[column[row] for row in rows] for column in grid.columns]
    mark = decimal_mark_of_table(cells, grid.separator)
    columns = [
        Column(_tidy_name(name), column, labels, mark)
        for name, column in zip(header, cells, strict=True)
        if name or any(column)
    ]
    if grid.header is None:
        _check_nothing_spills(columns)
    named = [column for column in columns if column.name]
    for name, count in Counter(column.name for column in named).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}.", for_all("Rename all but one."))
    # A frame that was read from a saved frame has two indices, and the saved one comes last.
    index = next((c for c in reversed(columns) if not c.name and _is_index(c)), None)
    return Sheet(grid.name, {column.name: column for column in named}, index, labels, notes)


def _cells(grid: Grid, row: int) -> list[str]:
    return [column[row] for column in grid.columns]


def _split_off_header(
    grid: Grid, rows: list[int], targets: Sequence[str]
) -> tuple[list[str], list[int]]:
    top = [_cells(grid, row) for row in rows[:_MOST_ROWS_ABOVE]]
    n_filled = [sum(map(bool, cells)) for cells in top]
    wanted = {key_of(part) for name in targets for part in [name, *name.split(",")]}

    def likeness(place: int) -> tuple[bool, bool, bool]:
        is_wide = 3 * n_filled[place] > 2 * max(n_filled)
        keys = map(key_of, filter(None, top[place]))
        names_one = any(key in wanted or re.match("params?_", key) for key in keys)
        return is_wide and names_one, n_filled[place] > 1 and names_one, is_wide

    place = max(range(len(top)), key=likeness)
    header = top[place]
    # trials_dataframe(multi_index=True) has "params" in one row, and the names in the next.
    for first, second in pairwise(top[: place + 2]):
        if {"params", "state"} <= set(first) and not second[first.index("state")]:
            header = ["_".join(filter(None, pair)) for pair in zip(first, second, strict=True)]
            return header, rows[top.index(second) + 1 :]
    return header, rows[place + 1 :]


def _without_margins(grid: Grid, header: list[str], rows: list[int]) -> tuple[list[int], list[str]]:
    """Drops repeats of the header, a row of units below it, remarks, and totals at the end."""
    last_name = max(place for place, name in enumerate(header) if name)
    names = grid.columns[last_name]
    rows = [r for r in rows if names[r] != header[last_name] or _cells(grid, r) != header]
    dropped = []
    if sum(map(bool, header)) > 2:  # A run has a setting, and so more than one cell.
        lone = [cells.count("") == len(cells) - 1 for cells in zip(*grid.columns, strict=True)]
        dropped, rows = [r for r in rows if lone[r]], [r for r in rows if not lone[r]]
    if len(rows) > 2 and _holds_units(grid, rows[0], rows[1]):
        dropped.append(rows.pop(0))
    while len(rows) > 2 and _holds_totals(grid, rows[-1]):
        dropped.append(rows.pop())
    shown = listing((str(grid.row_labels[row]) for row in sorted(dropped)), 5)
    return rows, [f"Left out as units, totals or remarks: row {shown}."] if dropped else []


def _holds_units(grid: Grid, row: int, next_row: int) -> bool:
    filled = [column for column in grid.columns if column[row]]
    return (
        not any(is_numeral(column[row]) for column in filled)
        and any(is_numeral(column[next_row]) for column in filled)
        and all(column.count(column[row]) == 1 for column in filled)
    )


def _holds_totals(grid: Grid, row: int) -> bool:
    first = next(column for column in grid.columns if column[row])
    return bool(_TOTAL.fullmatch(first[row])) and first.count(first[row]) == 1


def _tidy_name(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split())
    return "" if re.fullmatch(r"(?i)unnamed: \d+(\.\d+)?", name) else name


def _is_index(column: Column) -> bool:
    return all(re.fullmatch(r"\d+([.,]0+)?", cell) for cell in column.cells)


def _check_nothing_spills(columns: list[Column]) -> None:
    """A value to the right of the last name shows that the cells of its row have slipped."""
    for column in reversed(columns):
        if column.name:
            return
        is_index = _is_index(column) and len(set(column.cells)) == len(column.cells)
        if any(column.cells) and not is_index:
            row, cell = next(p for p in zip(column.row_labels, column.cells, strict=True) if p[1])
            raise InputError(
                f"Row {row} has {cell[:40]!r} to the right of the last column's name.",
                for_all("Name that column, or put quotes around cells that hold the separator."),
            )

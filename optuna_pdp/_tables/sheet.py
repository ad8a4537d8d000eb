"""Finds the table among a file's rows, and its columns by their names as people retype them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from optuna_pdp._tables.numerals import is_numeral
from optuna_pdp._tables.source import Column, joined_name, key_of
from optuna_pdp._utils.checks import suggestion
from optuna_pdp._utils.messages import InputError, Remedy, for_all
from optuna_pdp._utils.text import listing

_MOST_ROWS_ABOVE = 100
_TOTAL = re.compile(r"(?i)(grand )?(total|sum|mean|average|median|min|max|std|stdev|sd|count):?")


@dataclass(frozen=True)
class Sheet:
    columns: list[Column]  # those with a name
    index: list[Column]  # at most one, without a name, as pandas saves it
    notes: list[str]  # Each step of the reading adds its own.

    def matching(self, pattern: str) -> list[Column]:
        return [column for column in self.columns if re.fullmatch(pattern, column.key)]

    def without(self, rows: set[int], reason: str) -> Sheet:
        labels = self.columns[0].row_labels
        kept = [row for row in range(len(labels)) if row not in rows]
        note = f"Left out as {reason}: row {listing((str(labels[r]) for r in sorted(rows)), 5)}."
        return Sheet(_only(self.columns, kept), _only(self.index, kept), [*self.notes, note])


def with_prefix(columns: Iterable[Column], *prefixes: str) -> dict[str, Column]:
    """The columns such as "params_lr", by the rest of their names."""
    found: dict[str, Column] = {}
    for column, prefix in ((column, prefix) for column in columns for prefix in prefixes):
        written, rest = column.name[: len(prefix)], column.name[len(prefix) :].strip()
        if rest and key_of(f"{written}x") == key_of(f"{prefix}x"):
            # What was done to the prefix was done to the rest too, so it is undone there.
            if written[:-1] != prefix[:-1] and (column.name.isupper() or column.name.istitle()):
                rest = rest.lower()
            rest = rest.replace(" ", "_") if written[-1] != prefix[-1] else rest
            found[column.name if rest in found else rest] = column
    return found


def by_short_name(columns: Sequence[Column], *prefixes: str) -> dict[str, Column]:
    names = {column: name for name, column in with_prefix(columns, *prefixes).items()}
    return {names.get(column, column.name): column for column in columns}


def look_up(
    names: Iterable[str], columns: Sequence[Column], aliases: Mapping[str, Column], argument: str
) -> list[Column]:
    """What the user's names stand for. One that is unknown may be a list, as in "lr,depth"."""
    known = {**aliases, **{column.name: column for column in columns}}
    known = {key_of(name): column for name, column in known.items()} | known
    found = []
    for given in names:
        is_one = given in known or key_of(given) in known
        for name in [given] if is_one else filter(None, map(str.strip, given.split(","))):
            if not (column := known.get(name) or known.get(key_of(name))):
                problem = f"The table has no column {name!r}.{suggestion(name, known)}"
                shown = listing((repr(column.name) for column in columns), 30)
                remedy = Remedy(f"Use those in {argument}=.", f"Use those in --{argument}.")
                raise InputError(f"{problem} It has {shown}.", remedy)
            found.append(column)
    return list(dict.fromkeys(found))


def find_sheet(columns: list[Column], targets: Sequence[str]) -> Sheet:
    """The names of the `targets` help to tell the header from a title."""
    grid, margins = [column.cells for column in columns], set[int]()
    rows = [row for row, cells in enumerate(zip(*grid, strict=True)) if any(cells)]
    if is_file := bool(rows) and columns[0].values is None:
        header, rows = _split_off_header(grid, rows, targets)
        columns = [replace(c, name=name) for c, name in zip(columns, header, strict=True)]
    columns = [column for column in _only(columns, rows) if column.name or any(column.cells)]
    if is_file and rows:
        _check_nothing_spills(columns)
        margins = _margins(columns)
    named = [column for column in columns if column.name]
    if len(margins) == len(rows) or not named:
        raise InputError("The table has no rows of results.", for_all("Export them again."))
    for name, count in Counter(column.name for column in named).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}.", for_all("Rename all but one."))
    # A frame that was read from a saved frame has two indices, and the saved one comes last.
    sheet = Sheet(named, [column for column in columns if not column.name][-1:], [])
    return sheet.without(margins, "units, totals or remarks") if margins else sheet


def _only(columns: list[Column], rows: Sequence[int]) -> list[Column]:
    labels = [column.row_labels[row] for column in columns[:1] for row in rows]
    return [column.only(rows, labels) for column in columns]


def _split_off_header(
    grid: list[list[str]], rows: list[int], targets: Sequence[str]
) -> tuple[list[str], list[int]]:
    """The names, and the rows below them. A file that was appended to repeats its header."""
    top = [tuple(column[row] for column in grid) for row in rows[:_MOST_ROWS_ABOVE]]
    n_filled = [sum(map(bool, cells)) for cells in top]
    wanted = {key_of(part) for name in targets for part in [name, *name.split(",")]}

    def likeness(place: int) -> tuple[bool, bool, bool]:
        is_wide = 3 * n_filled[place] > 2 * max(n_filled)
        keys = map(key_of, filter(None, top[place]))
        names_one = any(key in wanted or re.match("params?[_.]|config/|in:", key) for key in keys)
        return is_wide and names_one, n_filled[place] > 1 and names_one, is_wide

    header = [top[place := max(range(len(top)), key=likeness)]]
    # trials_dataframe(multi_index=True) has "params" in one row, and the names in the next.
    for first, second in pairwise(top[: place + 2]):
        if {"params", "state"} <= set(first) and not joined_name(second[first.index("state")]):
            header, place = [first, second], top.index(second)
    repeats = {row for row, cells in enumerate(zip(*grid, strict=True)) if cells in header}
    return list(map(joined_name, *header)), [r for r in rows[place + 1 :] if r not in repeats]


def _margins(columns: list[Column]) -> set[int]:
    """Remarks, a row of units below the header, and totals at the end."""
    grid = [column.cells for column in columns]
    most_blanks = len(grid) - 2 if sum(bool(column.name) for column in columns) > 2 else len(grid)
    rows = [r for r, cells in enumerate(zip(*grid, strict=True)) if cells.count("") <= most_blanks]
    if len(rows) > 2 and _holds_units(grid, rows[0], rows[1]):
        rows.pop(0)
    while len(rows) > 2 and _holds_totals(grid, rows[-1]):
        rows.pop()
    return set(range(len(grid[0]))).difference(rows)


def _holds_units(grid: list[list[str]], row: int, next_row: int) -> bool:
    filled = [cells for cells in grid if cells[row]]
    is_odd = all(not is_numeral(cells[row]) and cells.count(cells[row]) == 1 for cells in filled)
    return is_odd and any(is_numeral(cells[next_row]) for cells in filled)


def _holds_totals(grid: list[list[str]], row: int) -> bool:
    first = next(cells for cells in grid if cells[row])
    return bool(_TOTAL.fullmatch(first[row])) and first.count(first[row]) == 1


def _check_nothing_spills(columns: list[Column]) -> None:
    """A value to the right of the last name shows that the cells of its row have slipped."""
    last = columns[-1]
    if not last.name and last.n_distinct - ("" in last.cells) < len(last.cells):  # and no index
        row, cell = next(pair for pair in zip(last.row_labels, last.cells, strict=True) if pair[1])
        problem = f"Row {row} has {cell[:40]!r} to the right of the last column's name."
        raise InputError(problem, for_all("Name that column, or quote cells with a separator."))

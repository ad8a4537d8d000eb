"""Numbers as people write them: with a decimal point or comma, and with thousands set off.

A CSV file or a DataFrame as columns of text. A DataFrame keeps its values beside them.

Finds the table among a file's rows, and its columns by their names as people retype them.
"""

from __future__ import annotations

import contextlib
import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from optuna_pdp._data.parameters import ABSENT
from optuna_pdp._utils.checks import suggestion
from optuna_pdp._utils.messages import InputError, Remedy, for_all
from optuna_pdp._utils.runtime import import_extra
from optuna_pdp._utils.text import listing

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WHOLE = re.compile(r"[+-]?\d{1,300}")
_INFINITY = re.compile(r"(?i)[+-]?inf(inity)?")
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(?:\d+[{mark}]?\d*|[{mark}]\d+){_EXPONENT}"
        rf"|[+-]?[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_SAMPLE_CELLS = 500


def read_numeral(text: str, mark: str) -> int | float | None:
    """The number that the text is if `mark` is its decimal mark, or None."""
    if _WHOLE.fullmatch(text):
        return int(text)
    if _INFINITY.fullmatch(text):
        return float(text)
    if not _WITH_MARK[mark].fullmatch(text):
        return None
    return float(re.sub(r"[,' ]" if mark == "." else r"[.' ]", "", text).replace(",", "."))


def whole_number(text: str) -> int | None:
    number = read_numeral(text, "," if "," in text else ".")
    return int(number) if number is not None and float(number).is_integer() else None


def is_numeral(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _WITH_MARK.values())


def decimal_marks_in(texts: Iterable[str]) -> set[str]:
    """The marks that some text needs in order to be a number. "1,234" is one with either."""
    marks: set[str] = set()
    for text in texts:
        possible = [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
        if len(possible) == 1:
            marks.update(possible)
    return marks


def decimal_mark_of_table(columns: Sequence[list[str]], separator: str) -> str | None:
    """The mark that the table's numbers use, or None if they leave it open."""
    by_column = [decimal_marks_in(set(cells[:_SAMPLE_CELLS])) for cells in columns]
    n_points, n_commas = (sum(mark in marks for marks in by_column) for mark in ".,")
    if n_commas and (n_commas > n_points if separator != "," else not n_points):
        return ","
    return "." if n_points or separator != ";" else None


MAX_BYTES, MAX_CELLS = 250_000_000, 50_000_000
MAX_ROWS = 2_000_000  # A spreadsheet may save all of its 1,048,576 rows, empty or not.
_SEPARATORS = "\t;|,"  # The comma loses a tie, since it may be a decimal mark.
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 2_000_000
_KEEP_FEWER = for_all("Keep a sample of the rows, or fewer columns.")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: list[str]  # without the spaces around them; empty for a missing value
    values: list[Any] | None  # a DataFrame's own
    row_labels: Sequence[Any]  # as the user sees them: a spreadsheet's numbers, or a frame's index
    decimal_mark: str | None  # the whole table's, where it shows one

    @cached_property
    def key(self) -> str:
        return key_of(self.name)

    @cached_property
    def n_distinct(self) -> int:
        return len(set(self.cells))

    def only(self, rows: Sequence[int], row_labels: Sequence[Any]) -> Column:
        cells, values = (own and [own[row] for row in rows] for own in (self.cells, self.values))
        return replace(self, cells=cells or [], values=values, row_labels=row_labels)

    def place_of(self, cell: str) -> str:
        """Where a cell first occurs, for a message."""
        shown = cell if len(cell) <= 40 else f"{cell[:40]}…"
        return f"Row {self.row_labels[self.cells.index(cell)]} has {shown!r} in {self.name!r}"


def key_of(name: str) -> str:
    """The same for "mean_test_score" and "Mean Test Score"."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold().strip())


def joined_name(*parts: object) -> str:
    """From a column's cells in the header rows, without the names that pandas makes up."""
    texts = (" ".join(unicodedata.normalize("NFC", str(part)).split()) for part in parts)
    return "_".join(text for text in texts if text and not re.match(r"(?i)unnamed: \d", text))


def read_columns(table: Any) -> list[Column]:
    """Those of a file have no names yet, since its header is still among its rows."""
    pandas = import_extra("pandas", "Reading a table")
    if isinstance(table, pandas.DataFrame):
        return _of_frame(table)
    if isinstance(table, (str, os.PathLike)):
        return _of_file(pandas, Path(table).expanduser())
    raise TypeError(
        f"table must be a DataFrame or the path of a CSV file, not {type(table).__name__}. "
        "For a search's cv_results_, pass pandas.DataFrame(search.cv_results_)."
    )


def _of_frame(frame: Any) -> list[Column]:
    _check_shape(*frame.shape)
    labels = frame.index.tolist()
    # A named index holds data, as after groupby. Another may number the rows, as in a saved file.
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    elif frame.index.nlevels == 1:
        frame = frame.reset_index(names="", allow_duplicates=True)
    names = [joined_name(*name) if isinstance(name, tuple) else joined_name(name) for name in frame]
    values = [_values(column) for _, column in frame.items()]
    texts = [["" if v is ABSENT or v is None else str(v).strip() for v in own] for own in values]
    if {"params", "state"} <= set(names) and texts[names.index("state")][:1] == [""]:
        # pandas took the second of two header rows for data, and numbered the repeated names.
        texts = [[name.partition(".")[0], *own] for name, own in zip(names, texts, strict=True)]
        return [Column("", cells, None, ["", *labels], ".") for cells in texts]
    mark = decimal_mark_of_table(texts, ",")
    return [Column(*own, labels, mark) for own in zip(names, texts, values, strict=True)]


def _values(column: Any) -> list[Any]:
    # NumPy prints a float32 as it was typed.
    own = map(float, map(str, column.to_numpy())) if column.dtype == "float32" else column.tolist()
    if column.dtype == float and column.hasnans and (column.dropna() % 1 == 0).all():
        own = [int(v) if abs(v) < 2**53 else v for v in own]  # The blanks made floats of them.
    own = (v.tolist() if isinstance(v, (np.generic, np.ndarray)) else v for v in own)
    pairs = zip(own, column.isna().tolist(), strict=True)
    return [ABSENT if is_blank and value is not None else value for value, is_blank in pairs]


def _of_file(pandas: Any, path: Path) -> list[Column]:
    text = _read_text(path).replace("\0", "")  # pandas would end the cell there.
    separator, width = _separator_and_width(text[:_SAMPLE_CHARACTERS])
    _check_shape(text.count("\n"), width)
    as_it_is = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "header": None}
    try:
        data = io.BytesIO(text.encode())  # A StringIO would take four bytes a character.
        frame = pandas.read_csv(
            data, sep=separator, names=range(width), skipinitialspace=True, **as_it_is
        )
    except pandas.errors.ParserError as error:
        cause = str(error).strip().rpartition("error: ")[2]
        problem = f"{str(path)!r} is not a well-formed CSV file ({cause})."
        raise InputError(problem, for_all("Look there for a stray quote or separator.")) from None
    texts = [[cell.strip() for cell in column.tolist()] for _, column in frame.items()]
    mark = decimal_mark_of_table(texts, separator)
    return [Column("", cells, None, range(1, len(frame) + 1), mark) for cells in texts]


def _read_text(path: Path) -> str:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            sizes = f"{size / 1e6:,.0f} MB, and the limit is {MAX_BYTES / 1e6:,.0f} MB"
            raise InputError(f"{str(path)!r} has {sizes}.", _KEEP_FEWER)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        problem = f"Cannot read {str(path)!r} ({error.strerror})."
        raise InputError(problem, for_all("Give the path of a CSV file.")) from None
    except UnicodeDecodeError:
        problem = f"{str(path)!r} is not text in UTF-8."
        raise InputError(problem, for_all('Save it as "CSV UTF-8".')) from None
    if not re.search(r"\w", text):
        raise InputError(f"{str(path)!r} is empty.", for_all("Export the results again."))
    return text


def _separator_and_width(sample: str) -> tuple[str, int]:
    """The separator that cuts most rows into the same number of cells, and the longest row."""
    found = []
    for separator in _SEPARATORS:
        rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
        lengths = Counter([1])
        with contextlib.suppress(csv.Error):  # A wrong separator can open a quote for good.
            lengths.update(len(row) for row in islice(rows, _SAMPLE_ROWS))
        n_alike = max(count * (length > 1) for length, count in lengths.items())
        found.append((n_alike, separator, max(lengths)))
    return max(found, key=lambda one: one[0])[1:]


def _check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_rows * n_columns > MAX_CELLS:
        size = f"The table has {n_rows:,} rows of {n_columns:,} columns"
        limits = f"the limits are {MAX_ROWS:,} rows and {MAX_CELLS:,} cells"
        raise InputError(f"{size}, and {limits}.", _KEEP_FEWER)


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

"""Reads a CSV file or a DataFrame into a `Sheet`: named columns of text, with a run in each row.

A file may come from a spreadsheet, with a title above its header, units below it, totals at its
end, and decimal commas. People also retype names, so columns are found by a key that ignores case
and spacing. A DataFrame's columns keep their values beside the text.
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
from optuna_pdp._utils.checks import did_you_mean
from optuna_pdp._utils.messages import InputError, Remedy, file_remedy
from optuna_pdp._utils.runtime import import_extra
from optuna_pdp._utils.text import listing

MAX_BYTES = 250_000_000  # a file is held in memory whole, so a larger one is refused unread
MAX_CELLS = 50_000_000  # each becomes a Python object, so more are refused before parsing
MAX_ROWS = 2_000_000  # A spreadsheet may save all of its 1,048,576 rows, empty or not.
EXACT_INTEGERS_BELOW = 2**53  # from here on, a float does not hold every integer

_SEPARATORS = "\t;|,"  # The comma loses a tie, since it may be a decimal mark.
_SAMPLE_ROWS = 200  # bounds the time that trying each separator takes
_SAMPLE_CHARACTERS = 2_000_000  # bounds it also where rows are very long
_SAMPLE_CELLS = 500  # of each column; bounds the time that finding the decimal mark takes
_MOST_ROWS_ABOVE = 100  # the header is looked for among so many filled rows
_MOST_CHARACTERS_SHOWN = 40  # of a cell in a message
_MOST_COLUMNS_SHOWN = 30  # in a message

_PARAMETER_PREFIX = re.compile("params?[_.]|config/|in:")
_GUARDED_TEXT = re.compile(r"'[-+=@](.*[^'])?")  # which a spreadsheet would take for a formula
_MADE_UP_NAME = re.compile(r"(?i)unnamed: \d")  # by pandas, for a blank in a header
_TOTAL = re.compile(r"(?i)(grand )?(total|sum|mean|average|median|min|max|std|stdev|sd|count):?")

_INTEGER = re.compile(r"[+-]?\d{1,300}")  # A much longer one would not fit a float.
_INFINITY = re.compile(r"(?i)[+-]?inf(inity)?")
# Each is a number with an optional exponent, or one whose thousands are set off.
_NUMERAL_BY_DECIMAL_MARK = {
    ".": re.compile(
        r"[+-]?(?:\d+[.]?\d*|[.]\d+)(?:[eE][+-]?\d+)?"
        r"|[+-]?[1-9]\d{0,2}(?:[,' ]\d{3})+(?:[.]\d*)?"
    ),
    ",": re.compile(
        r"[+-]?(?:\d+[,]?\d*|[,]\d+)(?:[eE][+-]?\d+)?"
        r"|[+-]?[1-9]\d{0,2}(?:[.' ]\d{3})+(?:[,]\d*)?"
    ),
}
_THOUSANDS_MARKS_BY_DECIMAL_MARK = {".": re.compile(r"[,' ]"), ",": re.compile(r"[.' ]")}

_KEEP_FEWER = file_remedy("Keep a sample of the rows, or fewer columns.")


def read_sheet(table: Any, target_names: Sequence[str]) -> Sheet:
    """Read a DataFrame or a CSV file. The targets' names help to tell a header from a title."""
    pandas = import_extra("pandas", "Reading a table")
    if isinstance(table, pandas.DataFrame):
        return _find_sheet(_columns_of_frame(table), target_names)
    if isinstance(table, (str, os.PathLike)):
        return _find_sheet(_columns_of_file(pandas, Path(table).expanduser()), target_names)
    raise TypeError(
        f"table must be a DataFrame or the path of a CSV file, not {type(table).__name__}. "
        "For a search's cv_results_, pass pandas.DataFrame(search.cv_results_)."
    )


@dataclass(frozen=True)
class Sheet:
    """The part of a table that holds runs, by column."""

    columns: list[Column]  # those with a name
    index: Column | None  # one without a name, as pandas saves its index
    notes: tuple[str, ...] = ()  # on the rows that were left out

    @property
    def row_labels(self) -> Sequence[Any]:
        """What the user calls each row."""
        return self.columns[0].row_labels

    def matching(self, pattern: str) -> list[Column]:
        """Return the columns whose whole key matches a regular expression."""
        return [column for column in self.columns if re.fullmatch(pattern, column.key)]

    def without(self, rows: set[int], reason: str) -> Sheet:
        """Return the sheet without these rows, and with a note that gives the reason."""
        labels = self.row_labels
        kept_rows = [row for row in range(len(labels)) if row not in rows]
        columns = _select_rows(self.columns, kept_rows)
        index = None
        if self.index is not None:
            index = self.index.select(kept_rows, columns[0].row_labels)
        left_out = listing((str(labels[row]) for row in sorted(rows)), 5)
        return Sheet(columns, index, (*self.notes, f"Left out as {reason}: row {left_out}."))

    def unguarded(self) -> Sheet:
        """Return the sheet without the apostrophes that guard cells, as in '-1.5."""
        return replace(self, columns=[column.unguarded() for column in self.columns])


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table. It equals only itself, and so can be a key of a dict."""

    name: str
    cells: list[str]  # without the spaces around them; empty for a missing value
    values: list[Any] | None  # a DataFrame's own; None for a file
    row_labels: Sequence[Any]  # as the user sees them: a spreadsheet's numbers, or a frame's index
    decimal_mark: str | None  # the whole table's, where it shows one

    @cached_property
    def key(self) -> str:
        """The name in the form that patterns are matched against."""
        return key_of(self.name)

    @cached_property
    def n_distinct(self) -> int:
        """The number of distinct cells, among which a blank counts."""
        return len(set(self.cells))

    def select(self, rows: Sequence[int], row_labels: Sequence[Any]) -> Column:
        """Return the column with only these rows, whose labels all columns have in common."""
        cells = [self.cells[row] for row in rows]
        values = None if self.values is None else [self.values[row] for row in rows]
        return replace(self, cells=cells, values=values, row_labels=row_labels)

    def unguarded(self) -> Column:
        """Return the column without the apostrophes that guard cells, as in '-1.5."""
        if "'" not in "".join(self.cells):
            return self
        cells = [cell[1:] if _GUARDED_TEXT.fullmatch(cell) else cell for cell in self.cells]
        values = None
        if self.values is not None:
            values = [
                value if cell == old_cell else cell
                for value, cell, old_cell in zip(self.values, cells, self.cells, strict=True)
            ]
        return replace(self, cells=cells, values=values)

    def place_of(self, cell: str) -> str:
        """Say where a cell first occurs, to open a message: "Row 3 has 'ca. 40' in 'Yield'"."""
        label = self.row_labels[self.cells.index(cell)]
        shown = cell
        if len(cell) > _MOST_CHARACTERS_SHOWN:
            shown = f"{cell[:_MOST_CHARACTERS_SHOWN]}…"
        return f"Row {label} has {shown!r} in {self.name!r}"


# Columns by their names


def key_of(name: str) -> str:
    """Return a name in lower case with "_" for spaces: "Mean Test Score" is "mean_test_score"."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"[\s_]+", "_", folded)


def tidy(text: str) -> str:
    """Return the text with single spaces between its words, and with its accents composed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def quoted_names(columns: Iterable[Column], at_most: int = _MOST_COLUMNS_SHOWN) -> str:
    """List the columns' names for a message."""
    return listing((repr(column.name) for column in columns), at_most)


def with_prefix(columns: Iterable[Column], *prefixes: str) -> dict[str, Column]:
    """Return the columns that have one of the prefixes, by the rest of their names.

    So "params_lr" is found under "lr", or under its whole name if "lr" is taken already.
    """
    column_by_name: dict[str, Column] = {}
    for column in columns:
        for prefix in prefixes:
            short_name = _without_prefix(column.name, prefix)
            if not short_name:
                continue
            name = column.name if short_name in column_by_name else short_name
            column_by_name[name] = column
    return column_by_name


def by_short_name(columns: Sequence[Column], *prefixes: str) -> dict[str, Column]:
    """Return all the columns by name, which is without the prefix where it has one of these."""
    short_names = {column: name for name, column in with_prefix(columns, *prefixes).items()}
    return {short_names.get(column, column.name): column for column in columns}


def look_up(
    names: Iterable[str], columns: Sequence[Column], aliases: Mapping[str, Column], argument: str
) -> list[Column]:
    """Return the columns that the user's names stand for, each once.

    A name may be a column's own, an alias, or either one retyped. One that is unknown may be a
    list, as in "lr,depth". Otherwise it raises an `InputError` that refers to the `argument`.
    """
    by_exact_name = {**aliases, **{column.name: column for column in columns}}
    by_key = {key_of(name): column for name, column in by_exact_name.items()}
    known = by_key | by_exact_name

    single_names = []
    for name in names:
        if name in known or key_of(name) in known:
            single_names.append(name)
        else:
            single_names.extend(part.strip() for part in name.split(",") if part.strip())

    named_columns = []
    for name in single_names:
        column = known.get(name) or known.get(key_of(name))
        if column is None:
            raise InputError(
                f"The table has no column {name!r}.{did_you_mean(name, known)} "
                f"It has {quoted_names(columns)}.",
                Remedy(script=f"Use those in {argument}=.", command=f"Use those in --{argument}."),
            )
        named_columns.append(column)
    return list(dict.fromkeys(named_columns))


def _without_prefix(name: str, prefix: str) -> str:
    """Return the rest of a name after a prefix, which may be retyped, or "" if it lacks that."""
    written_prefix = name[: len(prefix)]
    rest = name[len(prefix) :].strip()
    # The "x" keeps a space at the end of a prefix from being stripped.
    if not rest or key_of(f"{written_prefix}x") != key_of(f"{prefix}x"):
        return ""
    # What was done to the prefix was done to the rest too, so it is undone there.
    is_case_changed = written_prefix[:-1] != prefix[:-1]
    if is_case_changed and (name.isupper() or name.istitle()):
        rest = rest.lower()
    is_separator_changed = written_prefix[-1] != prefix[-1]
    if is_separator_changed:
        rest = rest.replace(" ", "_")
    return rest


def _joined_name(*header_cells: object) -> str:
    """Join a column's cells in the header rows with "_", without blanks and made-up names."""
    parts = [tidy(str(cell)) for cell in header_cells]
    return "_".join(part for part in parts if part and not _MADE_UP_NAME.match(part))


# Numbers as people write them


def read_numeral(text: str, decimal_mark: str) -> int | float | None:
    """Return the number that the text stands for with this decimal mark, or None if it is none."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _INFINITY.fullmatch(text):
        return float(text)
    if not _NUMERAL_BY_DECIMAL_MARK[decimal_mark].fullmatch(text):
        return None
    without_thousands_marks = _THOUSANDS_MARKS_BY_DECIMAL_MARK[decimal_mark].sub("", text)
    return float(without_thousands_marks.replace(",", "."))


def whole_number(text: str) -> int | None:
    """Return the integer that a text such as "3", "3.0" or "3,0" stands for, or else None."""
    decimal_mark = "," if "," in text else "."
    number = read_numeral(text, decimal_mark)
    if number is None or not float(number).is_integer():
        return None
    return int(number)


def is_numeral(text: str) -> bool:
    """Tell whether the text is a number in digits, with a decimal point or a decimal comma."""
    return any(pattern.fullmatch(text) for pattern in _NUMERAL_BY_DECIMAL_MARK.values())


def decimal_marks_in(texts: Iterable[str]) -> set[str]:
    """Return each decimal mark that some text needs to be a number. "1,234" is one with either."""
    patterns = _NUMERAL_BY_DECIMAL_MARK.items()
    needed_marks: set[str] = set()
    for text in texts:
        possible_marks = [mark for mark, pattern in patterns if pattern.fullmatch(text)]
        if len(possible_marks) == 1:
            needed_marks.update(possible_marks)
    return needed_marks


def _decimal_mark_of_table(cells_by_column: Sequence[list[str]], separator: str) -> str | None:
    """Return the decimal mark that a table's numbers use, or None if they leave it open.

    Each column votes for the marks that it needs. If none needs one, the mark is the point, except
    where semicolons separate the cells.
    """
    votes: Counter[str] = Counter()
    for cells in cells_by_column:
        votes.update(decimal_marks_in(set(cells[:_SAMPLE_CELLS])))
    is_vetoed = separator == "," and votes["."] > 0  # A separator is an unlikely decimal mark.
    if votes[","] > votes["."] and not is_vetoed:
        return ","
    if votes["."] or separator != ";":
        return "."
    return None


# From a DataFrame or a file to columns


def _columns_of_frame(frame: Any) -> list[Column]:
    """Return a DataFrame's columns, with its index among them."""
    _check_shape(*frame.shape)
    row_labels = frame.index.tolist()
    frame = _with_index_as_columns(frame)
    names = [
        _joined_name(*name) if isinstance(name, tuple) else _joined_name(name) for name in frame
    ]
    values_by_column = [_python_values(series) for _, series in frame.items()]
    cells_by_column = [_as_cells(values) for values in values_by_column]

    if _first_row_is_a_header(names, cells_by_column):
        # Both header rows go back among the cells, as in a file, without the numbers that pandas
        # added to repeated names, as in "params.1".
        return [
            Column("", [name.partition(".")[0], *cells], None, ["", *row_labels], ".")
            for name, cells in zip(names, cells_by_column, strict=True)
        ]
    decimal_mark = _decimal_mark_of_table(cells_by_column, ",")
    return [
        Column(name, cells, values, row_labels, decimal_mark)
        for name, cells, values in zip(names, cells_by_column, values_by_column, strict=True)
    ]


def _with_index_as_columns(frame: Any) -> Any:
    """Return the frame with named index levels as columns, or a plain index as a nameless one.

    A named index holds data, as after groupby. Another may number the rows, as in a saved file.
    """
    named_levels = [name for name in frame.index.names if name is not None and name not in frame]
    if named_levels:
        return frame.reset_index(named_levels)
    if frame.index.nlevels == 1:
        return frame.reset_index(names="", allow_duplicates=True)
    return frame


def _python_values(series: Any) -> list[Any]:
    """Return a pandas column as Python's own values, with `ABSENT` for a blank. None stays None."""
    if series.dtype == "float32":
        # NumPy prints a float32 as it was typed.
        values = [float(str(value)) for value in series.to_numpy()]
    else:
        values = series.tolist()
    # pandas makes floats of the integers beside a blank.
    if series.dtype == float and series.hasnans and (series.dropna() % 1 == 0).all():
        values = [int(value) if abs(value) < EXACT_INTEGERS_BELOW else value for value in values]
    values = [
        value.tolist() if isinstance(value, (np.generic, np.ndarray)) else value for value in values
    ]
    return [
        ABSENT if is_blank and value is not None else value
        for value, is_blank in zip(values, series.isna().tolist(), strict=True)
    ]


def _as_cells(values: list[Any]) -> list[str]:
    """Return a DataFrame's values as the text that a file would have."""
    return ["" if value is ABSENT or value is None else str(value).strip() for value in values]


def _first_row_is_a_header(names: list[str], cells_by_column: list[list[str]]) -> bool:
    """Tell whether pandas took the second of the two header rows of Optuna's export for data."""
    if "params" not in names or "state" not in names:
        return False
    states = cells_by_column[names.index("state")]
    return bool(states) and not states[0]


def _columns_of_file(pandas: Any, path: Path) -> list[Column]:
    """Return a CSV file's columns. They have no names, since the header is among their cells."""
    text = _read_text(path).replace("\0", "")  # pandas would end the cell there.
    separator, n_columns = _separator_and_width(text[:_SAMPLE_CHARACTERS])
    _check_shape(text.count("\n"), n_columns)
    try:
        frame = pandas.read_csv(
            io.BytesIO(text.encode()),  # A StringIO would take four bytes a character.
            sep=separator,
            names=range(n_columns),
            skipinitialspace=True,
            # Every row and every cell stays as it is.
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
        )
    except pandas.errors.ParserError as error:
        cause = str(error).strip().rpartition("error: ")[2]
        problem = f"{str(path)!r} is not a well-formed CSV file ({cause})."
        raise InputError(
            problem, file_remedy("Look there for a stray quote or separator.")
        ) from None
    cells_by_column = [[cell.strip() for cell in series.tolist()] for _, series in frame.items()]
    decimal_mark = _decimal_mark_of_table(cells_by_column, separator)
    row_labels = range(1, len(frame) + 1)
    return [Column("", cells, None, row_labels, decimal_mark) for cells in cells_by_column]


def _read_text(path: Path) -> str:
    """Return a file's text. Raise an `InputError` if it is unreadable, too large or empty."""
    shown_path = repr(str(path))
    try:
        n_bytes = path.stat().st_size
        if n_bytes > MAX_BYTES:
            sizes = f"{n_bytes / 1e6:,.0f} MB, and the limit is {MAX_BYTES / 1e6:,.0f} MB"
            raise InputError(f"{shown_path} has {sizes}.", _KEEP_FEWER)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        problem = f"Cannot read {shown_path} ({error.strerror})."
        raise InputError(problem, file_remedy("Give the path of a CSV file.")) from None
    except UnicodeDecodeError:
        problem = f"{shown_path} is not text in UTF-8."
        raise InputError(problem, file_remedy('Save it as "CSV UTF-8".')) from None
    if not re.search(r"\w", text):
        raise InputError(f"{shown_path} is empty.", file_remedy("Export the results again."))
    return text


def _separator_and_width(sample: str) -> tuple[str, int]:
    """Return the separator that cuts most rows into equally many cells, and the most in a row."""
    widths_by_separator = {separator: _row_widths(sample, separator) for separator in _SEPARATORS}

    def n_rows_alike(separator: str) -> int:
        widths = widths_by_separator[separator]
        return max((n_rows for width, n_rows in widths.items() if width > 1), default=0)

    best_separator = max(_SEPARATORS, key=n_rows_alike)
    return best_separator, max([1, *widths_by_separator[best_separator]])


def _row_widths(sample: str, separator: str) -> Counter[int]:
    """Count the first rows of a file by their number of cells, if this were its separator."""
    rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    widths: Counter[int] = Counter()
    with contextlib.suppress(csv.Error):  # A wrong separator can open a quote for good.
        for row in islice(rows, _SAMPLE_ROWS):
            widths[len(row)] += 1
    return widths


def _check_shape(n_rows: int, n_columns: int) -> None:
    """Raise an `InputError` if a table has too many rows or cells."""
    if n_rows > MAX_ROWS or n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"The table has {n_rows:,} rows of {n_columns:,} columns, "
            f"and the limits are {MAX_ROWS:,} rows and {MAX_CELLS:,} cells.",
            _KEEP_FEWER,
        )


# From columns to the rows that hold runs


def _find_sheet(columns: list[Column], target_names: Sequence[str]) -> Sheet:
    """Drop empty rows and columns. Of a file, also take the names, and drop what is no run."""
    grid = [column.cells for column in columns]
    rows = [row for row, cells in enumerate(zip(*grid, strict=True)) if any(cells)]
    has_header_among_rows = bool(rows) and columns[0].values is None
    if has_header_among_rows:
        names, rows = _split_off_header(grid, rows, target_names)
        columns = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
    columns = [column for column in _select_rows(columns, rows) if column.name or any(column.cells)]

    margin_rows: set[int] = set()
    if has_header_among_rows and rows:
        _check_nothing_spills(columns)
        margin_rows = _margin_rows(columns)
    named = [column for column in columns if column.name]
    if len(margin_rows) == len(rows) or not named:
        raise InputError("The table has no rows of results.", file_remedy("Export them again."))
    _check_names_differ(named)

    nameless = [column for column in columns if not column.name]
    # A frame that was read from a saved frame has two indices, and the saved one comes last.
    sheet = Sheet(named, index=nameless[-1] if nameless else None)
    if margin_rows:
        return sheet.without(margin_rows, "units, totals or remarks")
    return sheet


def _select_rows(columns: list[Column], rows: Sequence[int]) -> list[Column]:
    """Return the columns with only these rows, and with one list of labels for all of them."""
    if not columns:
        return []
    all_labels = columns[0].row_labels
    row_labels = [all_labels[row] for row in rows]
    return [column.select(rows, row_labels) for column in columns]


def _split_off_header(
    grid: list[list[str]], filled_rows: list[int], target_names: Sequence[str]
) -> tuple[list[str], list[int]]:
    """Return the columns' names, and the filled rows below the header.

    `grid` has the cells by column. A file that was appended to repeats its header, and those rows
    are dropped too.
    """
    top_rows = [tuple(cells[row] for cells in grid) for row in filled_rows[:_MOST_ROWS_ABOVE]]
    header_end = _likeliest_header(top_rows, target_names)
    header_rows = [top_rows[header_end]]
    # trials_dataframe(multi_index=True) has "params" in one row, and the names in the next.
    for upper, lower in pairwise(top_rows[: header_end + 2]):
        is_optuna_header = "params" in upper and "state" in upper
        if is_optuna_header and not _joined_name(lower[upper.index("state")]):
            header_rows = [upper, lower]
            header_end = top_rows.index(lower)

    names = [_joined_name(*header_cells) for header_cells in zip(*header_rows, strict=True)]
    repeats = {row for row, cells in enumerate(zip(*grid, strict=True)) if cells in header_rows}
    return names, [row for row in filled_rows[header_end + 1 :] if row not in repeats]


def _likeliest_header(top_rows: list[tuple[str, ...]], target_names: Sequence[str]) -> int:
    """Return the index of the first row that looks most like a header.

    A header names a target or a marked parameter, and is *wide*: it has over two thirds as many
    filled cells as the fullest row. Both signs are best, then a name in a row of several cells.
    """
    target_keys = set()
    for name in target_names:
        target_keys.add(key_of(name))
        target_keys.update(map(key_of, name.split(",")))
    filled_cells_by_row = [[cell for cell in cells if cell] for cells in top_rows]
    most_filled = max(map(len, filled_cells_by_row))

    def likeness(row: int) -> tuple[bool, bool, bool]:
        cells = filled_cells_by_row[row]
        is_wide = 3 * len(cells) > 2 * most_filled
        keys = map(key_of, cells)
        has_known_name = any(key in target_keys or _PARAMETER_PREFIX.match(key) for key in keys)
        return has_known_name and is_wide, has_known_name and len(cells) > 1, is_wide

    return max(range(len(top_rows)), key=likeness)


def _margin_rows(columns: list[Column]) -> set[int]:
    """Return the rows that hold no run: remarks, units below the header, and totals at the end."""
    grid = [column.cells for column in columns]
    # A remark is a single cell in its row. Under only two names, that may be a run.
    n_named = sum(1 for column in columns if column.name)
    most_blanks = len(grid) - 2 if n_named > 2 else len(grid)
    run_rows = [
        row for row, cells in enumerate(zip(*grid, strict=True)) if cells.count("") <= most_blanks
    ]
    if len(run_rows) > 2 and _holds_units(grid, run_rows[0], next_row=run_rows[1]):
        run_rows.pop(0)
    while len(run_rows) > 2 and _holds_totals(grid, run_rows[-1]):
        run_rows.pop()
    return set(range(len(grid[0]))).difference(run_rows)


def _holds_units(grid: list[list[str]], row: int, next_row: int) -> bool:
    """Tell whether a row has only words that never recur in their columns, one above a number."""
    filled_columns = [cells for cells in grid if cells[row]]
    for cells in filled_columns:
        if is_numeral(cells[row]) or cells.count(cells[row]) > 1:
            return False
    return any(is_numeral(cells[next_row]) for cells in filled_columns)


def _holds_totals(grid: list[list[str]], row: int) -> bool:
    """Tell whether a row starts with a word such as "Total" that never recurs in its column."""
    first_filled_column = next(cells for cells in grid if cells[row])
    word = first_filled_column[row]
    return bool(_TOTAL.fullmatch(word)) and first_filled_column.count(word) == 1


def _check_nothing_spills(columns: list[Column]) -> None:
    """Raise an `InputError` at a value to the right of the last name: its row has slipped."""
    last = columns[-1]
    if last.name:
        return
    is_an_index = all(last.cells) and last.n_distinct == len(last.cells)
    if is_an_index:
        return
    row = next(row for row, cell in enumerate(last.cells) if cell)
    shown = last.cells[row][:_MOST_CHARACTERS_SHOWN]
    problem = f"Row {last.row_labels[row]} has {shown!r} to the right of the last column's name."
    raise InputError(problem, file_remedy("Name that column, or quote cells with a separator."))


def _check_names_differ(columns: list[Column]) -> None:
    """Raise an `InputError` if several columns have one name."""
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise InputError(
                f"{count} columns are named {name!r}.", file_remedy("Rename all but one.")
            )

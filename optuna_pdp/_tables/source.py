"""A CSV file or a DataFrame as columns of text. A DataFrame keeps its values beside them."""

from __future__ import annotations

import contextlib
import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from optuna_pdp._tables.numerals import decimal_mark_of_table
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._utils.messages import InputError, for_all
from optuna_pdp._utils.runtime import import_extra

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

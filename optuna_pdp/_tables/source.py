"""A CSV file or a DataFrame as columns of text, so that both are understood by the same rules."""

from __future__ import annotations

import csv
import io
import os
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from optuna_pdp._extras import import_extra
from optuna_pdp._remedies import InputError
from optuna_pdp._tables.remedies import KEEP_FEWER, SAVE_AS_CSV, for_all

MAX_BYTES = 250_000_000
MAX_ROWS = 2_000_000  # A spreadsheet may save all of its 1,048,576 rows, empty or not.
MAX_CELLS = 50_000_000
_SEPARATORS = "\t;|,"  # The comma loses a tie, since it may be a decimal mark.
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 2_000_000


@dataclass(frozen=True)
class Grid:
    """Cells without the spaces around them. A missing value is an empty cell."""

    name: str
    columns: list[list[str]]
    row_labels: list[Any]  # as the user sees them: a spreadsheet's numbers, or a frame's index
    header: list[str] | None = None  # A file's is still among its rows.
    separator: str = ","


def read_grid(table: Any) -> Grid:
    pandas = import_extra("pandas", "Reading a table")
    if isinstance(table, pandas.DataFrame):
        return _grid_of_frame(table)
    if isinstance(table, (str, os.PathLike)):
        return _grid_of_file(pandas, Path(table).expanduser())
    raise TypeError(
        f"table must be a DataFrame or the path of a CSV file, not {type(table).__name__}. "
        "For a search's cv_results_, pass pandas.DataFrame(search.cv_results_)."
    )


def _grid_of_frame(frame: Any) -> Grid:
    _check_shape(*frame.shape)
    labels = frame.index.tolist()
    # A named index holds data, as after groupby. Another may number the rows, as in a saved file.
    if any(name is not None for name in frame.index.names):
        levels = [level for level, name in enumerate(frame.index.names) if name not in frame]
        frame = frame.reset_index(levels) if levels else frame
    elif frame.index.nlevels == 1:
        frame = frame.reset_index(names="", allow_duplicates=True)
    header = [
        "_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]
    columns = [_texts(column) for _, column in frame.items()]
    return Grid("table", columns, labels, [name.strip() for name in header])


def _texts(column: Any) -> list[str]:
    # NumPy prints a float32 as it was typed, and pandas a time as it would save it.
    values = column.to_numpy() if column.dtype == "float32" else column.tolist()
    blanks = column.isna().tolist()
    return ["" if blank else str(v).strip() for v, blank in zip(values, blanks, strict=True)]


def _grid_of_file(pandas: Any, path: Path) -> Grid:
    text = _read_text(path).replace("\0", "")  # pandas would end the cell there.
    try:
        separator, width = _separator_and_width(text[:_SAMPLE_CHARACTERS])
        _check_shape(text.count("\n"), width)
        frame = pandas.read_csv(
            io.BytesIO(text.encode()),  # A StringIO would take four bytes a character.
            sep=separator,
            header=None,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pandas.errors.ParserError, csv.Error) as error:
        cause = str(error).strip().rpartition("error: ")[2]
        raise InputError(
            f"{str(path)!r} is not a well-formed CSV file ({cause}).",
            for_all("Look there for a stray quote or separator."),
        ) from None
    columns = [[cell.strip() for cell in column.tolist()] for _, column in frame.items()]
    return Grid(path.stem, columns, list(range(1, len(frame) + 1)), separator=separator)


def _read_text(path: Path) -> str:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(
                f"{str(path)!r} has {size / 1e6:,.0f} MB, and the limit is "
                f"{MAX_BYTES / 1e6:,.0f} MB.",
                KEEP_FEWER,
            )
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        problem = f"Cannot read {str(path)!r} ({error.strerror})."
        raise InputError(problem, for_all("Give the path of a CSV file.")) from None
    except UnicodeDecodeError:
        raise InputError(f"{str(path)!r} is not text in UTF-8.", SAVE_AS_CSV) from None
    if not re.search(r"\w", text):
        raise InputError(f"{str(path)!r} is empty.", for_all("Export the results again."))
    return text


def _separator_and_width(sample: str) -> tuple[str, int]:
    """The separator that cuts most rows into the same number of cells, and the longest row."""
    scores, widths = {}, {}
    for separator in _SEPARATORS:
        rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
        try:
            lengths = Counter(len(row) for row in islice(rows, _SAMPLE_ROWS))
        except csv.Error:  # A wrong separator can open a quote that never closes.
            continue
        widths[separator] = max(lengths)
        scores[separator] = max((count for n, count in lengths.items() if n > 1), default=0)
    if not scores:
        raise csv.Error(f"one of the first cells is over {csv.field_size_limit():,} characters")
    best = max(scores, key=scores.__getitem__)
    return best, widths[best]


def _check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_rows * n_columns > MAX_CELLS:
        raise InputError(
            f"The table has {n_rows:,} rows of {n_columns:,} columns, and the limits are "
            f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells.",
            KEEP_FEWER,
        )

"""CSV in which text stays text when a spreadsheet opens it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# A formula, a number, a date or a truth value: what starts with no letter, and a few words.
_REINTERPRETED = re.compile(rf"[\W\d]|(true|false)\s*$|({_MONTHS})[a-z]*\W*\d", re.IGNORECASE)


def to_csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    # Quoted throughout, since some spreadsheets would split an unquoted cell at a semicolon.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return ("'" if _REINTERPRETED.match(value) else "") + value.replace("\0", "\\x00")
    if value is None or value != value:
        return ""
    return value if isinstance(value, int) else float(value)

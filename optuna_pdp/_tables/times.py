"""Dates and durations in a column of text."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from datetime import datetime

from optuna_pdp._extras import import_extra

_CLOCK = r"(?:[T ,]+\d{1,2}:\d\d.*)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([./-])(\d\d?)\2(\d{{4}}|\d\d(?= |$))({_CLOCK})")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLEAR_DATE = re.compile(
    rf"(?:\d{{4}}([./-])\d\d?\1\d\d?|\d\d?[ -]{_MONTH}[ -]\d{{4}}|{_MONTH} \d\d?,? \d{{4}}){_CLOCK}"
)
_DURATION = re.compile(r"(?:(\d+) days?,? )?(\d+):(\d\d):(\d\d(?:[.,]\d+)?)")
_SAMPLE_CELLS = 100


def holds_dates(cells: Sequence[str]) -> bool:
    sample = [cell for cell in cells if cell][:_SAMPLE_CELLS]
    n_dates = sum(bool(_CLEAR_DATE.fullmatch(c) or _YEAR_LAST.fullmatch(c)) for c in sample)
    return 2 * n_dates > len(sample)


def read_dates(cells: Sequence[str]) -> list[datetime | None] | None:
    """None for a cell that is no date, and for the column if its order depends on whether the
    day or the month comes first. Times with a zone are given in UTC."""
    parts = [_YEAR_LAST.fullmatch(cell) for cell in cells]
    if not any(parts):
        return _parse([cell if _CLEAR_DATE.fullmatch(cell) else "" for cell in cells])
    readings = [
        _parse([_year_first(p[4], p[month], p[day]) + p[5] if p else "" for p in parts])
        for day, month in ((1, 3), (3, 1))
        if all(int(p[month]) <= 12 for p in parts if p)
    ]
    orders = [sorted((date, row) for row, date in enumerate(dates) if date) for dates in readings]
    if len({tuple(row for _, row in order) for order in orders}) != 1 or not orders[0]:
        return None
    spans = [order[-1][0] - order[0][0] for order in orders]
    return readings[spans.index(min(spans))]


def read_durations(cells: Sequence[str]) -> list[float] | None:
    """Seconds, for a column of cells such as "0 days 00:01:44"; NaN where a cell is none."""
    if not any(_DURATION.fullmatch(cell) for cell in cells[:: len(cells) // _SAMPLE_CELLS + 1]):
        return None
    seconds = [_seconds(cell) for cell in cells]
    return seconds if 2 * sum(s == s for s in seconds) > sum(map(bool, cells)) else None


def _year_first(year: str, month: str, day: str) -> str:
    return f"{year if len(year) == 4 else '20' + year}-{month:0>2}-{day:0>2}"


def _seconds(cell: str) -> float:
    if (found := _DURATION.fullmatch(cell)) is None:
        return math.nan
    days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _parse(texts: list[str]) -> list[datetime | None]:
    pandas = import_extra("pandas", "Reading a table")
    stamps = pandas.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    return stamps.tz_localize(None).to_numpy().astype("datetime64[us]").tolist()

"""Dates and durations in a column of text."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from optuna_pdp._tables.source import Column

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(?:[T _,]+\d\d?[:-]\d\d.*)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([./-])(\d\d?)\2(\d{{4}}|\d\d(?= |$)){_CLOCK}")
_CLEAR_DATE = re.compile(
    rf"(?:\d{{4}}([./-])\d\d?\1\d\d?|\d\d?[ -]{_MONTH}[ -]\d{{4}}|{_MONTH} \d\d?,? \d{{4}}){_CLOCK}"
)
_UNIX_TIME = re.compile(r"(1\d{9})(?:(\d{3})|[.,](\d*))?")
_DURATION = re.compile(r"(\d+ days?,? )?\d+:\d\d:\d\d([.,]\d+)?")
_SAMPLE_CELLS = 100


def holds_dates(column: Column) -> bool:
    is_named = re.search("time|date|created|start", column.key)
    return _mostly(column, _CLEAR_DATE, _YEAR_LAST, *([_UNIX_TIME] if is_named else []))


def holds_durations(column: Column) -> bool:
    return _mostly(column, _DURATION)


def read_dates(cells: Sequence[str]) -> list[datetime | None] | None:
    """None for a cell that is no date, and for the column if its order depends on whether the
    day or the month comes first. Times with a zone are given in UTC."""
    import pandas

    def parsed(values: list[Any], **how: Any) -> list[datetime | None]:
        stamps = pandas.to_datetime(values, errors="coerce", utc=True, **how)
        return stamps.tz_localize(None).to_numpy().astype("datetime64[us]").tolist()

    if any(unix := list(map(_UNIX_TIME.fullmatch, cells))):
        return parsed([u and float(f"{u[1]}.{u[2] or u[3] or 0}") for u in unix], unit="s")
    parts = [part for part in map(_YEAR_LAST.fullmatch, cells) if part]
    texts = [c if (_YEAR_LAST if parts else _CLEAR_DATE).fullmatch(c) else "" for c in cells]
    months = [m for m in ((3, 1) if parts else (1,)) if all(int(part[m]) <= 12 for part in parts)]
    readings = [parsed(texts, format="mixed", dayfirst=month == 3) for month in months]
    orders = [sorted((date, row) for row, date in enumerate(dates) if date) for dates in readings]
    if len({tuple(row for _, row in order) for order in orders}) != 1 or not orders[0]:
        return None
    spans = [order[-1][0] - order[0][0] for order in orders]
    return readings[spans.index(min(spans))]


def read_seconds(cells: Sequence[str]) -> list[float]:
    """Of cells such as "0 days 00:01:44", "1.5min" or "90"; NaN where a cell is none."""
    import pandas

    texts = [re.sub(r"(?<=\d),(?=\d)", ".", cell) for cell in cells]
    texts = [re.sub("d$", "D", text) for text in texts]  # pandas has deprecated "d" for days.
    plain = pandas.to_numeric(texts, errors="coerce").tolist()
    spans = pandas.to_timedelta(texts, errors="coerce").total_seconds().tolist()
    return [float(a) if math.isfinite(a) else b for a, b in zip(plain, spans, strict=True)]


def _mostly(column: Column, *patterns: re.Pattern[str]) -> bool:
    sample = list(islice(filter(None, column.cells), _SAMPLE_CELLS))
    return 2 * sum(any(p.fullmatch(cell) for p in patterns) for cell in sample) > len(sample)

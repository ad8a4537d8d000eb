"""Numbers as people write them: with a decimal point or comma, and with thousands set off."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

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

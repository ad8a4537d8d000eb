"""Tells what a column's cells stand for: numbers, choices, Python's literals, dates or durations.

Nothing in a cell is ever run.
"""

from __future__ import annotations

import ast
import contextlib
import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from optuna_pdp._data.parameters import ABSENT, ObjectText
from optuna_pdp._tables.source import Column, decimal_marks_in, is_numeral, read_numeral, tidy
from optuna_pdp._utils.messages import InputError, Remedy, file_remedy

MOST_CHOICES = 20  # With more distinct values, a column of numbers is no list of choices.
_MOST_NUMBERS_AMONG_WORDS = 10  # distinct ones; among more, a word that occurs once is a slip
_SAMPLE_CELLS = 100  # bounds the time that telling a column of dates or durations takes

# What people and programs write for a missing number, such as "", "n/a", "-" or "#DIV/0!".
_NO_NUMBER = re.compile(r"(?i)|nan|n\.?/?a\.?|<na>|[-–—?]+|#[a-z/0]+[!?]|#n/a")
_NO_RESULT = re.compile(r"(?i)none|null|fail(ed|ure)?|error|crash(ed)?|timeout|oom|diverged")
_NO_PART_OF_A_PLAIN_NUMBER = re.compile(r"[^0-9.eE+-]")
_NUMBER_WITH_UNIT = re.compile(
    r"(?P<currency>[$€£]?) ?(?P<number>[+-]?\d[\d.,]*)(?P<unit> ?[%$€£]| ?°[CF]?| [^\d\s]+|)"
)
_NUMBER_AMID_TEXT = re.compile(r"[^\d(\[{]*(?<![\w-])\d[\d.,]*(?![\w-])[^\d]*")  # as in "ca. 40"
_ACCOUNTANTS_NEGATIVE = re.compile(r"\(\d+(\.\d+)?\)|\d+([.,]\d+)?-")
_INTEGER_LIST = re.compile(r"\d+(, ?\d+)+")
# The text of a call, a tuple, a list, a dict, or an object such as <function f at 0x1f>.
_OBJECT = re.compile(r"[A-Za-z_][\w.]*\((\w+=.*)?\)|\(.*,.*\)|\[.*\]|\{.*\}|<\w.*>")
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int|uint|str_)\d*\(([^()]*)\)|np\.(True|False)_")
_VALUE_BY_WORD = {"true": True, "false": False, "": ABSENT}

# Full-width digits and typographic signs. NFKC would also turn 10² into 102.
_FULL_WIDTH_OFFSET = 0xFEE0
_TO_ASCII = {
    **{code + _FULL_WIDTH_OFFSET: chr(code) for code in range(ord("!"), ord("~") + 1)},
    ord("\N{MINUS SIGN}"): "-",
    ord("\N{RIGHT SINGLE QUOTATION MARK}"): "'",
}

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(?:[T _,]+\d\d?[:-]\d\d.*)?"
# As in 01/02/2025, where the day or the month may come first.
_DATE_WITH_YEAR_LAST = re.compile(
    rf"(?P<first>\d\d?)([./-])(?P<second>\d\d?)\2(\d{{4}}|\d\d(?= |$)){_CLOCK}"
)
# As in 2025-01-31, 31 Jan 2025 or Jan 31, 2025.
_CLEAR_DATE = re.compile(
    rf"(?:\d{{4}}([./-])\d\d?\1\d\d?|\d\d?[ -]{_MONTH}[ -]\d{{4}}|{_MONTH} \d\d?,? \d{{4}}){_CLOCK}"
)
_UNIX_TIME = re.compile(r"(?P<seconds>1\d{9})(?:(?P<milliseconds>\d{3})|[.,](?P<decimals>\d*))?")
_DURATION = re.compile(r"(\d+ days?,? )?\d+:\d\d:\d\d([.,]\d+)?")


def parse_cells(column: Column, is_by_hand: bool) -> list[Any]:
    """Return each cell as a number, a truth value, None or text, and `ABSENT` where it is blank.

    If the table `is_by_hand`, people may have typed it. A unit that all its numbers have in common
    is then dropped, and a comma may set thousands off.
    """
    if column.decimal_mark == ".":
        plain_numbers = _plain_numbers(column.cells)
        if plain_numbers is not None:
            return plain_numbers

    distinct_cells = list(dict.fromkeys(column.cells))
    text_by_cell = {cell: tidy(cell).translate(_TO_ASCII) for cell in distinct_cells}
    if is_by_hand:
        text_by_cell |= _without_common_unit(text_by_cell)
    numbers = _read_numbers(column, text_by_cell, is_by_hand)
    words = {cell: _read_word(tidy(cell)) for cell in distinct_cells if cell not in numbers}

    # Among numbers "NA" is a blank, but among other words it may be a choice.
    text_cells = [cell for cell, word in words.items() if isinstance(word, str)]
    if numbers and all(_NO_NUMBER.fullmatch(words[cell]) for cell in text_cells):
        words |= dict.fromkeys(text_cells, ABSENT)
    value_by_cell = words | numbers
    return [value_by_cell[cell] for cell in column.cells]


def read_results(column: Column) -> list[float]:
    """Return a column of results as floats, with NaN for a run that gave none.

    Durations become seconds. Raises an `InputError` at a cell that is no number, unless it is a
    usual word for a missing one.
    """
    if holds_durations(column) or column.key == "duration":
        return read_seconds(column.cells)
    results = []
    for cell, value in zip(column.cells, parse_cells(column, is_by_hand=True), strict=True):
        # Beside a list such as "1,2,3", "0,5" was left as text. The error is to name the list.
        number = value if isinstance(value, (int, float)) else read_numeral(cell, ",")
        if number is not None:
            results.append(float(number))
        elif _NO_NUMBER.fullmatch(cell) or _NO_RESULT.fullmatch(cell):
            results.append(math.nan)
        else:
            problem = f"{column.place_of(cell)}, which must hold numbers."
            raise InputError(problem, file_remedy("Correct or empty that cell."))
    return results


def read_attribute(column: Column) -> list[Any]:
    """Return a column as the values of a user attribute, with `ABSENT` where it is blank.

    They are numbers, truth values or text, since the dashboard sends an attribute as JSON.
    """
    try:
        values = column.values or read_identifiers(column) or parse_cells(column, is_by_hand=True)
    except InputError:  # Nobody asked for this column, so it must not stop the reading.
        values = column.cells
    attributes = []
    for value, cell in zip(values, column.cells, strict=True):
        if isinstance(value, (int, float)) or value is ABSENT:
            attributes.append(value)
        else:
            attributes.append(cell or ABSENT)
    return attributes


def read_identifiers(column: Column) -> list[Any] | None:
    """Return the cells as text if they only look like numbers, and otherwise None.

    Such cells are codes like 007, versions like 3.10, or the sizes of layers like 128,64.
    """
    if column.n_distinct > MOST_CHOICES:
        return None
    filled_cells = set(column.cells) - {"", "None"}
    texts = {cell.replace(column.decimal_mark or ".", ".") for cell in filled_cells}
    are_lists = column.decimal_mark == "." and _are_integer_lists(texts)
    if _are_padded_codes(texts) or _are_versions(texts) or are_lists:
        return [_read_word(cell) for cell in column.cells]
    return None


def read_literals(column: Column) -> list[Any]:
    """Return the Python values that the cells spell out, such as dicts, or else `ABSENT`.

    What is no literal, such as an estimator, stays text. A DataFrame's own objects are kept.
    """
    values = column.values or column.cells
    return [
        _read_literal(cell) if isinstance(value, str) or not cell else value
        for value, cell in zip(values, column.cells, strict=True)
    ]


def check_no_stray_word(column: Column, values: list[Any]) -> None:
    """Raise an `InputError` at a word that seems to be a slip in a column of mostly numbers.

    One "ca. 40" would turn the column into unordered choices. A word such as "auto" may do so,
    unless it occurs only once among many distinct numbers. Infinity counts as a word. Negative
    numbers written as (1.5) or 1.5- are refused however many they are.
    """
    if are_finite_numbers(values):
        return
    infinities = (math.inf, -math.inf)
    word_counts = Counter(
        value for value in values if isinstance(value, str) or value in infinities
    )
    if not word_counts:
        return
    numbers = [value for value in values if is_number(value)]
    if not numbers:
        return
    is_mostly_numbers = len(numbers) >= 2 * word_counts.total()
    has_many_numbers = len(set(numbers)) > _MOST_NUMBERS_AMONG_WORDS
    for word, count in word_counts.items():
        is_spoilt_number = _NUMBER_AMID_TEXT.fullmatch(str(word)) and not is_numeral(word)
        is_slip = is_mostly_numbers and (is_spoilt_number or (has_many_numbers and count == 1))
        if is_slip or _ACCOUNTANTS_NEGATIVE.fullmatch(str(word)):
            place = column.place_of(column.cells[values.index(word)])
            advice = "Correct or empty that cell, or leave the column out of"
            remedy = Remedy(script=f"{advice} params=[...].", command=f"{advice} --params.")
            raise InputError(f"{place}, where other rows have numbers.", remedy)


def is_number(value: Any) -> bool:
    """Tell whether a value is an `int` or a `float`. A truth value is neither."""
    return type(value) in (int, float)


def are_finite_numbers(values: list[Any]) -> bool:
    """Tell whether all values are finite, and numbers in the sense of `is_number`."""
    return set(map(type, values)) <= {int, float} and all(map(math.isfinite, values))


def _plain_numbers(cells: list[str]) -> list[Any] | None:
    """Return each cell's number or `ABSENT`, or None unless all are as a program writes them.

    This is the quick way, which spares a large file a regular expression for each cell.
    """
    if _NO_PART_OF_A_PLAIN_NUMBER.search("".join(cells)):
        return None
    numbers: list[Any] = []
    try:
        for cell in cells:
            if "." in cell or "e" in cell or "E" in cell:
                numbers.append(float(cell))
            else:
                numbers.append(int(cell) if cell else ABSENT)
    except ValueError:
        return None
    return numbers


def _without_common_unit(text_by_cell: dict[str, str]) -> dict[str, str]:
    """Return each numeric cell's bare number, if all have the same unit, and otherwise nothing."""
    units = set()
    number_by_cell = {}
    for cell, text in text_by_cell.items():
        match = _NUMBER_WITH_UNIT.fullmatch(text)
        if match:
            units.add((match["currency"], match["unit"].strip()))
            number_by_cell[cell] = match["number"]
    return number_by_cell if len(units) == 1 else {}


def _read_numbers(
    column: Column, text_by_cell: dict[str, str], is_by_hand: bool
) -> dict[str, int | float]:
    """Return the number of each cell that is one.

    The decimal mark is the one that the column's cells need, or else the table's. Raises an
    `InputError` at a cell such as "1.200" if that leaves its value open.
    """
    needed_marks = decimal_marks_in(text_by_cell.values())
    decimal_mark = column.decimal_mark
    if len(needed_marks) == 1:
        [decimal_mark] = needed_marks
    is_mark_open = decimal_mark is None or len(needed_marks) == 2

    # A program sets no thousands off, and "128,64,32" shows what "512,256" is.
    is_by_a_program = not is_by_hand and column.decimal_mark == "." and "." not in needed_marks
    commas_make_lists = is_by_a_program or any(
        _INTEGER_LIST.fullmatch(text) and not is_numeral(text) for text in text_by_cell.values()
    )

    numbers = {}
    for cell, text in text_by_cell.items():
        if commas_make_lists and "," in text:
            continue
        with_point = read_numeral(text, ".")
        with_comma = read_numeral(text, ",")
        if with_point is not None and with_comma is not None:
            if with_point != with_comma and is_mark_open:
                raise InputError(
                    f"{column.place_of(cell)}, which may be {with_point:g} or {with_comma:g}.",
                    file_remedy(
                        "Write it with a fourth decimal, or without a mark between thousands."
                    ),
                )
            numbers[cell] = with_comma if decimal_mark == "," else with_point
        elif with_point is not None:
            numbers[cell] = with_point
        elif with_comma is not None:
            numbers[cell] = with_comma
    return numbers


def _read_word(text: str) -> Any:
    """Return text that is no number as an object's text, None, a truth value, a blank or itself."""
    if _OBJECT.fullmatch(text):
        return ObjectText(text)
    if text == "None":
        return None
    return _VALUE_BY_WORD.get(text.lower(), text)


def _are_padded_codes(texts: set[str]) -> bool:
    """Tell whether all texts are digits, and one has a leading zero, as 007 has."""
    return all(text.isdigit() for text in texts) and any(re.match(r"0\d", text) for text in texts)


def _are_versions(texts: set[str]) -> bool:
    """Tell whether the texts are versions, as shown by a 1.2.3, or by a 3.10 beside a 3.9."""
    if not all(re.fullmatch(r"\d+(\.\d+)+", text) for text in texts):
        return False
    if not all(map(is_numeral, texts)):
        return True
    has_telling_zero = any(
        re.fullmatch(r"[1-9]\d*\.10", text) or f"{text}0" in texts for text in texts
    )
    # The 0 of 3.10 is no padding if other cells lack it.
    decimal_counts = {len(text.partition(".")[2]) for text in texts}
    return has_telling_zero and len(decimal_counts) > 1


def _are_integer_lists(texts: set[str]) -> bool:
    """Tell whether the texts are lists of integers, and none is rather a number, as 1,024 is."""
    if not all(re.fullmatch(r"\d+(, ?\d+)*", text) for text in texts):
        return False
    with_commas = [text for text in texts if "," in text]
    shows_a_number = any(re.search(r"^0|,0|^\d,\d{3}$", text) for text in with_commas)
    return bool(with_commas) and not shows_a_number


def _read_literal(cell: str) -> Any:
    """Return the Python value that a cell spells out, or `ABSENT` if it cannot be parsed."""
    text = _NUMPY_SCALAR.sub(r"\1\2", tidy(cell))
    # A function prints as <function f at 0x1f>, which does not even parse.
    text = re.sub(r"<\w[^<>]*>", "unknown", text)
    try:
        return _value_of_node(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return ABSENT


def _value_of_node(node: ast.AST | None) -> Any:
    """Return the value of a parsed expression, in which each part that is no literal stays text."""
    if node is None:
        raise ValueError("A dict that unpacks another has no literal value.")
    if isinstance(node, ast.Dict):
        keys = map(_value_of_node, node.keys)
        values = map(_value_of_node, node.values)
        return dict(zip(keys, values, strict=True))
    if isinstance(node, ast.List):
        return list(map(_value_of_node, node.elts))
    if isinstance(node, ast.Tuple):
        return tuple(map(_value_of_node, node.elts))
    text = ast.unparse(node)
    if text in ("nan", "inf", "-inf"):
        return float(text)
    with contextlib.suppress(ValueError):
        return ast.literal_eval(text)
    return ObjectText(text)


# Dates and durations


def holds_dates(column: Column) -> bool:
    """Tell whether a column mostly holds dates. Unix times count only under a fitting name."""
    patterns = [_CLEAR_DATE, _DATE_WITH_YEAR_LAST]
    if re.search("time|date|created|start", column.key):
        patterns.append(_UNIX_TIME)
    return _mostly_matches(column, patterns)


def holds_durations(column: Column) -> bool:
    """Tell whether a column mostly holds durations such as "0:01:44"."""
    return _mostly_matches(column, [_DURATION])


def read_dates(cells: Sequence[str]) -> list[datetime | None] | None:
    """Return each cell's date and time, or None for a cell without one. A zone becomes UTC.

    The whole result is None if no cell is a date, or if the order of the cells depends on whether
    the day or the month comes first. If it does not, the dates are those that span less time.
    """
    unix_times = [_unix_time(cell) for cell in cells]
    if any(unix_times):
        return _to_datetimes(unix_times, unit="s")

    candidates = _possible_dates(cells)
    orders = {_rows_in_time(dates) for dates in candidates}
    if len(orders) != 1 or orders == {()}:
        return None
    return min(candidates, key=_time_spanned)


def read_seconds(cells: Sequence[str]) -> list[float]:
    """Return cells such as "0 days 00:01:44", "1.5min" or "90" in seconds, and others as NaN."""
    import pandas

    texts = [re.sub(r"(?<=\d),(?=\d)", ".", cell) for cell in cells]
    texts = [re.sub("d$", "D", text) for text in texts]  # pandas has deprecated "d" for days.
    as_numbers = pandas.to_numeric(texts, errors="coerce").tolist()
    as_durations = pandas.to_timedelta(texts, errors="coerce").total_seconds().tolist()
    return [
        float(number) if math.isfinite(number) else seconds
        for number, seconds in zip(as_numbers, as_durations, strict=True)
    ]


def _mostly_matches(column: Column, patterns: Sequence[re.Pattern[str]]) -> bool:
    """Tell whether over half of the column's first filled cells match one of the patterns."""
    sample = list(islice(filter(None, column.cells), _SAMPLE_CELLS))
    matching = [cell for cell in sample if any(pattern.fullmatch(cell) for pattern in patterns)]
    return 2 * len(matching) > len(sample)


def _unix_time(cell: str) -> float | None:
    """Return the seconds since 1970 that a cell gives in seconds or milliseconds, or else None."""
    match = _UNIX_TIME.fullmatch(cell)
    if match is None:
        return None
    decimals = match["milliseconds"] or match["decimals"] or "0"
    return float(f"{match['seconds']}.{decimals}")


def _possible_dates(cells: Sequence[str]) -> list[list[datetime | None]]:
    """Return the cells' dates once for each order of day and month that all of them allow."""
    year_last = [match for match in map(_DATE_WITH_YEAR_LAST.fullmatch, cells) if match]
    pattern = _DATE_WITH_YEAR_LAST if year_last else _CLEAR_DATE
    texts = [cell if pattern.fullmatch(cell) else "" for cell in cells]
    candidates = []
    if year_last and all(int(match["second"]) <= 12 for match in year_last):
        candidates.append(_to_datetimes(texts, format="mixed", dayfirst=True))
    if all(int(match["first"]) <= 12 for match in year_last):
        candidates.append(_to_datetimes(texts, format="mixed", dayfirst=False))
    return candidates


def _to_datetimes(values: list[Any], **options: Any) -> list[datetime | None]:
    """Parse values with these options of `pandas.to_datetime`, into UTC without a zone."""
    import pandas

    stamps = pandas.to_datetime(values, errors="coerce", utc=True, **options)
    return stamps.tz_localize(None).to_numpy().astype("datetime64[us]").tolist()


def _rows_in_time(dates: list[datetime | None]) -> tuple[int, ...]:
    """Return the rows that have a date, from the earliest to the latest."""
    dated_rows = sorted((date, row) for row, date in enumerate(dates) if date)
    return tuple(row for _, row in dated_rows)


def _time_spanned(dates: list[datetime | None]) -> timedelta:
    known_dates = [date for date in dates if date]
    return max(known_dates) - min(known_dates)

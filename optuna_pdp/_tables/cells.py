"""What the cells of a column stand for. Nothing in a cell is ever run."""

from __future__ import annotations

import contextlib
import math
import re
import unicodedata
from collections import Counter
from typing import Any

from optuna_pdp._remedies import InputError
from optuna_pdp._tables.numerals import decimal_marks_in, is_numeral, read_numeral
from optuna_pdp._tables.remedies import CORRECT_CELL, CORRECT_PARAMETER_CELL, for_all
from optuna_pdp._tables.sheet import Column
from optuna_pdp._tables.times import read_durations
from optuna_pdp._trials.categorical import ABSENT

_NO_NUMBER = re.compile(r"(?i)|nan|n\.?/?a\.?|<na>|[-–—?]+|#[a-z/0]+[!?]|#n/a")
_NO_RESULT = re.compile(r"(?i)none|null|fail(ed|ure)?|error|crash(ed)?|timeout|oom|diverged")
_NOT_PLAIN_DIGITS = re.compile(r"[^0-9.eE+-]")
_WITH_UNIT = re.compile(r"([$€£]?) ?([+-]?\d[\d.,]*)( ?[%$€£]| ?°[CF]?| [^\d\s]+|)")
_HOLDS_NUMBER = re.compile(r"[^\d(\[{]*(?<![\w-])\d[\d.,]*(?![\w-])[^\d]*")
_MOST_NUMBERS_AMONG_WORDS = 10


def read_values(column: Column, is_typed: bool = True) -> list[Any]:
    """Each cell as a number, a truth value, None or text, and `ABSENT` where it is blank.

    Only a column that may have been typed by hand has units, or commas between thousands.
    """
    if (numbers := _plain_numbers(column)) is not None:
        return numbers
    texts = {cell: _tidy(cell) for cell in dict.fromkeys(column.cells)}
    numerals = {cell: _in_ascii(text) for cell, text in texts.items()}
    numerals = _without_unit(numerals) if is_typed else numerals
    numbers_by_cell = _numbers(column, numerals, is_typed)
    meanings = {cell: _word(text) for cell, text in texts.items()} | numbers_by_cell
    if numbers_by_cell:  # Among words, "NA" may be a choice.
        meanings |= {cell: ABSENT for cell, text in texts.items() if _NO_NUMBER.fullmatch(text)}
    return [meanings[cell] for cell in column.cells]


def read_results(column: Column) -> list[float]:
    """Numbers, with NaN for a run that gave none. Durations become seconds."""
    if (seconds := read_durations(column.cells)) is not None:
        return seconds
    results = []
    for cell, value in zip(column.cells, read_values(column), strict=True):
        if isinstance(value, (int, float)):
            results.append(float(value))
        elif (number := read_numeral(cell, ",")) is not None:  # A result is never a list.
            results.append(float(number))
        elif value is ABSENT or _NO_NUMBER.fullmatch(cell) or _NO_RESULT.fullmatch(cell):
            results.append(math.nan)
        else:
            raise InputError(f"{column.place_of(cell)}, which must hold numbers.", CORRECT_CELL)
    return results


def read_settings(column: Column, is_typed: bool) -> tuple[list[Any], list[str]]:
    """A parameter's values, and for each slip in the spelling of a choice what was made of it."""
    if is_typed and (seconds := read_durations(column.cells)) is not None:
        return [ABSENT if math.isnan(value) else value for value in seconds], []
    values = read_values(column, is_typed)
    words = Counter(value for value in values if isinstance(value, str))
    _check_no_stray_word(column, values, is_typed)
    if not words:
        return values, []
    spellings = _usual_spellings(words, is_typed)
    values = [spellings.get(value, value) if isinstance(value, str) else value for value in values]
    return values, [f"{slip!r} as {usual!r}" for slip, usual in spellings.items()]


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _plain_numbers(column: Column) -> list[Any] | None:
    """The quick way, for numbers as a program writes them."""
    if column.decimal_mark == "." and not _NOT_PLAIN_DIGITS.search("".join(column.cells)):
        with contextlib.suppress(ValueError):
            return [
                ABSENT if not cell else int(cell) if cell.isdigit() else float(cell)
                for cell in column.cells
            ]
    return None


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _in_ascii(text: str) -> str:
    """Full-width digits and typographic signs. NFKC would also turn 10² into 102."""
    if text.isascii():
        return text
    narrow = (chr(ord(c) - 0xFEE0) if "！" <= c <= "～" else c for c in text)
    return "".join(narrow).replace("−", "-").replace("’", "'")


def _word(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return ABSENT if not text else None if text == "None" else text


def _without_unit(texts: dict[str, str]) -> dict[str, str]:
    """Strips a unit such as "%", if every cell that holds a number has the same one."""
    found = {cell: match for cell, text in texts.items() if (match := _WITH_UNIT.fullmatch(text))}
    if len({(match[1], match[3].strip()) for match in found.values()}) != 1:
        return texts
    return texts | {cell: match[2] for cell, match in found.items()}


def _numbers(column: Column, texts: dict[str, str], is_typed: bool) -> dict[str, int | float]:
    own_marks = decimal_marks_in(texts.values())
    mark = next(iter(own_marks)) if len(own_marks) == 1 else column.decimal_mark
    # Where the other numbers have points, a recurring "64,32" is a choice such as two layers.
    recurs = 2 * len(texts) <= len(column.cells)
    has_lists = column.decimal_mark == "." and "." not in own_marks and recurs
    numbers = {}
    for cell, text in texts.items():
        if "," in text and has_lists and (own_marks or not is_typed):
            continue
        with_point, with_comma = read_numeral(text, "."), read_numeral(text, ",")
        if with_point is None or with_comma is None or with_point == with_comma:
            number = with_comma if with_point is None else with_point
        elif mark is None or len(own_marks) == 2:
            raise InputError(
                f"{column.place_of(cell)}, which may be {with_point:g} or {with_comma:g}.",
                for_all("Write it with a fourth decimal, or without a mark between thousands."),
            )
        else:
            number = with_point if mark == "." else with_comma
        if number is not None:
            numbers[cell] = number
    return numbers


def _check_no_stray_word(column: Column, values: list[Any], is_typed: bool) -> None:
    """One "ca. 40" would turn a column of numbers into unordered choices. "auto" may do so."""
    strays = Counter(v for v in values if isinstance(v, str) or v in (math.inf, -math.inf))
    if not strays or len(numbers := list(filter(is_number, values))) < 2 * strays.total():
        return
    is_measured = is_typed and len(set(numbers)) > _MOST_NUMBERS_AMONG_WORDS
    for stray, count in strays.items():
        is_spoilt_number = _HOLDS_NUMBER.fullmatch(str(stray)) and not is_numeral(stray)
        if is_spoilt_number or (is_measured and count == 1):
            place = column.place_of(column.cells[values.index(stray)])
            raise InputError(f"{place}, where other rows have numbers.", CORRECT_PARAMETER_CELL)


def _usual_spellings(words: Counter[str], is_typed: bool) -> dict[str, str]:
    """Maps "Water." to "water". Short words that recur, such as "Co" and "CO", stay apart."""
    usual: dict[str, str] = {}
    spellings = {}
    for word, count in words.most_common():
        first = usual.setdefault(_in_ascii(word).casefold().rstrip("."), word)
        if first != word and (count == 1 < words[first] or (is_typed and len(word) > 3)):
            spellings[word] = first
    return spellings

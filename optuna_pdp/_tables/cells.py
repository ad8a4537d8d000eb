"""What the cells of a column stand for. Nothing in a cell is ever run."""

from __future__ import annotations

import ast
import contextlib
import math
import re
import unicodedata
from collections import Counter
from typing import Any

from optuna_pdp._tables.numerals import decimal_marks_in, is_numeral, read_numeral
from optuna_pdp._tables.source import Column
from optuna_pdp._tables.times import holds_durations, read_seconds
from optuna_pdp._trials.categorical import ABSENT, ObjectText
from optuna_pdp._utils.messages import InputError, Remedy, for_all

FEW = 20  # With more distinct values, a column of numbers is no list of choices.
_NO_NUMBER = re.compile(r"(?i)|nan|n\.?/?a\.?|<na>|[-–—?]+|#[a-z/0]+[!?]|#n/a")
_NO_RESULT = re.compile(r"(?i)none|null|fail(ed|ure)?|error|crash(ed)?|timeout|oom|diverged")
_WITH_UNIT = re.compile(r"([$€£]?) ?([+-]?\d[\d.,]*)( ?[%$€£]| ?°[CF]?| [^\d\s]+|)")
_HOLDS_NUMBER = re.compile(r"[^\d(\[{]*(?<![\w-])\d[\d.,]*(?![\w-])[^\d]*")
_OBJECT = re.compile(r"[A-Za-z_][\w.]*\((\w+=.*)?\)|\(.*,.*\)|\[.*\]|\{.*\}|<\w.*>")
_NUMPY_SCALAR = re.compile(r"np\.(?:float|int|uint|str_)\d*\(([^()]*)\)|np\.(True|False)_")
# Full-width digits and typographic signs. NFKC would also turn 10² into 102.
_IN_ASCII = {code + 0xFEE0: chr(code) for code in range(33, 127)} | {0x2212: "-", 0x2019: "'"}
_WORDS = {"true": True, "false": False, "": ABSENT}
_MOST_NUMBERS_AMONG_WORDS = 10


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def read_results(column: Column) -> list[float]:
    """Numbers, with NaN for a run that gave none. Durations become seconds."""
    if holds_durations(column) or column.key == "duration":
        return read_seconds(column.cells)
    results = []
    for cell, value in zip(column.cells, parsed(column, True), strict=True):
        number = value if isinstance(value, (int, float)) else read_numeral(cell, ",")
        if number is None and not (_NO_NUMBER.fullmatch(cell) or _NO_RESULT.fullmatch(cell)):
            problem = f"{column.place_of(cell)}, which must hold numbers."
            raise InputError(problem, for_all("Correct or empty that cell."))
        results.append(math.nan if number is None else float(number))
    return results


def read_attribute(column: Column) -> list[Any]:
    """Numbers or text, since the dashboard sends an attribute as JSON."""
    values = column.values or column.cells
    with contextlib.suppress(InputError):  # Nobody asked for it, so it must not stop the reading.
        values = column.values or codes(column) or parsed(column, True)
    pairs = zip(values, column.cells, strict=True)
    return [v if isinstance(v, (int, float)) or v is ABSENT else c or ABSENT for v, c in pairs]


def read_literals(column: Column) -> list[Any]:
    """Python's values, from their text. What is no literal, such as an estimator, stays text."""

    def value_of(node: ast.AST | None) -> Any:
        if isinstance(node, ast.Dict):
            return dict(zip(map(value_of, node.keys), map(value_of, node.values), strict=True))
        if isinstance(node, (ast.List, ast.Tuple)):
            return (list if isinstance(node, ast.List) else tuple)(map(value_of, node.elts))
        text = ast.unparse(node) if node else ""
        with contextlib.suppress(ValueError):
            return float(text) if text in ("nan", "inf", "-inf") else ast.literal_eval(text or "?")
        return ObjectText(text)

    def read(cell: str) -> Any:
        # A function prints as <function f at 0x1f>, which does not even parse.
        text = re.sub(r"<\w[^<>]*>", "unknown", _NUMPY_SCALAR.sub(r"\1\2", tidy(cell)))
        with contextlib.suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            return value_of(ast.parse(text, mode="eval").body)
        return ABSENT

    pairs = zip(column.values or column.cells, column.cells, strict=True)
    return [read(cell) if isinstance(value, str) or not cell else value for value, cell in pairs]


def codes(column: Column) -> list[Any] | None:
    """The cells as text, if they only look like numbers: 007, a version, or the sizes of layers."""
    cells = set(column.cells) - {"", "None"} if column.n_distinct <= FEW else {"many"}
    cells = {cell.replace(column.decimal_mark or ".", ".") for cell in cells}
    is_code = all(map(str.isdigit, cells)) and any(re.match(r"0\d", cell) for cell in cells)
    if all(re.fullmatch(r"\d+(\.\d+)+", cell) for cell in cells):
        # The 0 of 3.10 is no padding if other cells lack it.
        tenths = (c for c in cells if re.fullmatch(r"[1-9]\d*\.10", c) or f"{c}0" in cells)
        is_padded = len({len(cell.partition(".")[2]) for cell in cells}) < 2
        is_code |= (any(tenths) and not is_padded) or not all(map(is_numeral, cells))
    elif all(re.fullmatch(r"\d+(, ?\d+)*", cell) for cell in cells):
        lists = [cell for cell in cells if "," in cell]
        shows_number = any(re.search(r"^0|,0|^\d,\d{3}$", cell) for cell in lists)
        is_code |= bool(lists) and column.decimal_mark == "." and not shows_number
    return list(map(_word, column.cells)) if is_code else None


def parsed(column: Column, is_by_hand: bool) -> list[Any]:
    """Each cell as a number, a truth value, None or text, and `ABSENT` where it is blank."""
    cells = dict.fromkeys(column.cells)
    if column.decimal_mark == "." and not re.search(r"[^0-9.eE+-]", "".join(cells)):
        with contextlib.suppress(ValueError):  # the quick way, for numbers as a program writes them
            numbers = {c: int(c) if c.lstrip("+-").isdigit() else float(c) for c in cells if c}
            return [numbers.get(cell, ABSENT) for cell in column.cells]
    texts = {cell: tidy(cell).translate(_IN_ASCII) for cell in cells}
    units = {cell: found for cell, text in texts.items() if (found := _WITH_UNIT.fullmatch(text))}
    if is_by_hand and len({(found[1], found[3].strip()) for found in units.values()}) == 1:
        texts |= {cell: found[2] for cell, found in units.items()}
    numbers = _numbers(column, texts, is_by_hand)
    words = {cell: _word(tidy(cell)) for cell in cells if cell not in numbers}
    # Among other words, "NA" may be a choice.
    if numbers and all(_NO_NUMBER.fullmatch(w) for w in words.values() if isinstance(w, str)):
        words = {cell: ABSENT if isinstance(word, str) else word for cell, word in words.items()}
    return list(map((words | numbers).get, column.cells))


def tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def check_no_stray_word(column: Column, values: list[Any]) -> None:
    """One "ca. 40" would turn a column of numbers into unordered choices. "auto" may do so."""
    strays = Counter(v for v in values if isinstance(v, str) or v in (math.inf, -math.inf))
    if not strays or len(numbers := list(filter(is_number, values))) < 2 * strays.total():
        return
    is_measured = len(set(numbers)) > _MOST_NUMBERS_AMONG_WORDS
    for stray, count in strays.items():
        is_spoilt_number = _HOLDS_NUMBER.fullmatch(str(stray)) and not is_numeral(stray)
        if is_spoilt_number or (is_measured and count == 1):
            place = column.place_of(column.cells[values.index(stray)])
            advice = "Correct or empty that cell, or leave the column out of"
            remedy = Remedy(f"{advice} params=[...].", f"{advice} --params.")
            raise InputError(f"{place}, where other rows have numbers.", remedy)


def _word(text: str) -> Any:
    if _OBJECT.fullmatch(text):
        return ObjectText(text)
    return None if text == "None" else _WORDS.get(text.lower(), text)


def _numbers(column: Column, texts: dict[str, str], is_by_hand: bool) -> dict[str, int | float]:
    own_marks = decimal_marks_in(texts.values())
    mark = next(iter(own_marks)) if len(own_marks) == 1 else column.decimal_mark
    # A program sets no thousands off, and "128,64,32" shows what "512,256" is.
    has_lists = column.decimal_mark == "." and "." not in own_marks and not is_by_hand
    has_lists |= any(re.fullmatch(r"\d+(, ?\d+)+", t) and not is_numeral(t) for t in texts.values())
    numbers = {}
    for cell, text in texts.items():
        readings = {m: n for m in ".," if (n := read_numeral(text, m)) is not None}
        if not readings or (has_lists and "," in text):
            continue
        if len(set(readings.values())) > 1 and (mark is None or len(own_marks) == 2):
            raise InputError(
                f"{column.place_of(cell)}, which may be {readings['.']:g} or {readings[',']:g}.",
                for_all("Write it with a fourth decimal, or without a mark between thousands."),
            )
        numbers[cell] = readings.get(mark or ".", next(iter(readings.values())))
    return numbers

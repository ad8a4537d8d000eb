"""Dates and durations in a column of text.

What the cells of a column stand for. Nothing in a cell is ever run.

A parameter's type, bounds and scale, inferred from its values.
"""

from __future__ import annotations

import ast
import contextlib
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from optuna_pdp._data.parameters import ABSENT, ObjectText, choice_key
from optuna_pdp._tables.source import Column, decimal_marks_in, is_numeral, read_numeral
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import InputError, Remedy, for_all
from optuna_pdp._utils.text import listing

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


_FEWEST_FOR_A_STEP = 5  # Fewer values often share a divisor by chance.
_LEAST_RATIO = 7.5  # the largest value over the smallest; below it the two axes hardly differ
_MOST_GRID_LEVELS = 12
_RANDOM_TRIALS = 10  # Most of Optuna's samplers start with at least as many.
_KOLMOGOROV_99 = 1.63
_LOG_ODDS_OF_LINEAR, _DECISIVE = 1.0, 4.0


def has_twins(values: list[Any]) -> bool:
    """Whether they hold both 1 and 1.0. To scikit-learn, that is one feature and all of them."""
    return {type(value) for value in values if is_number(value) and value == 1} == {int, float}


def infer(values: list[Any], is_sampler_order: bool = False) -> BaseDistribution:
    """From the values that are present, in the order in which a sampler chose them, if one did."""
    is_numeric = all(is_number(value) and math.isfinite(value) for value in values)
    if not is_numeric or (has_twins(values) and len(set(values)) <= FEW):
        choices = {choice_key(value): value for value in values}
        # Numbers come first. The order of the rows must not show in the order of the choices.
        ordered = sorted(choices.values(), key=lambda c: (c if is_number(c) else math.inf, str(c)))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a database could not store a tuple
            return CategoricalDistribution(ordered)
    log = _is_logarithmic(np.array(values, dtype=float), is_sampler_order)
    low, high = min(values), max(values)
    if float in map(type, values):
        return FloatDistribution(low, high, log=log)
    has_step = not log and len(levels := set(values)) >= _FEWEST_FOR_A_STEP
    step = math.gcd(*(level - low for level in levels)) if has_step else 1
    return IntDistribution(low, high, log=log, step=step)


def describe(distributions: Mapping[str, BaseDistribution]) -> str:
    varying = {name: one for name, one in distributions.items() if not one.single()}
    kinds = {
        "logarithmic": [name for name, one in varying.items() if getattr(one, "log", False)],
        "integers": [name for name, one in varying.items() if isinstance(one, IntDistribution)],
        "choices": [name for name, one in varying.items() if hasattr(one, "choices")],
    }
    parts = [f"{kind} ({listing(names, 4)})" for kind, names in kinds.items() if names]
    return f"Inferred from the values: {', '.join(parts) or 'linear scales'}."


def _is_logarithmic(values: Floats, is_sampler_order: bool) -> bool:
    """A grid is logarithmic if its gaps are more even on that axis, and a sample if it is more
    likely there. A sampler's later trials crowd where results are good, which says nothing of the
    axis. So its first trials decide, unless they leave doubt and all the values are even on one.
    """
    levels = np.unique(values)
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < _LEAST_RATIO * levels[0]:
        return False
    if len(levels) <= _MOST_GRID_LEVELS:
        # Greenwood's statistic, the sum of the squared gaps
        log, linear = (np.sum((np.diff(x) / np.ptp(x)) ** 2) for x in (np.log(levels), levels))
        return bool(log < linear)
    # The densities are 1 / (x × the span of log x), and 1 / the span of x.
    log_ratios = np.log(np.ptp(levels) / np.ptp(np.log(levels))) - np.log(values)
    evidence, early = log_ratios.sum(), log_ratios[:_RANDOM_TRIALS].sum()
    if is_sampler_order and (early > _DECISIVE or not any(map(_is_even, (values, np.log(values))))):
        evidence = early
    return bool(evidence > _LOG_ODDS_OF_LINEAR)


def _is_even(values: Floats) -> bool:
    """Kolmogorov's test of a uniform distribution between the smallest and the largest."""
    places = (np.sort(values) - values.min()) / np.ptp(values)
    distance = np.abs(places - np.linspace(0, 1, len(values))).max()
    return bool(distance * np.sqrt(len(values)) < _KOLMOGOROV_99)

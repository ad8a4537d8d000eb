"""Writes numbers, lists and small tables as text for people to read.

`Displayed` lets a public result show such text, where that rests on more than its fields.
"""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from html import escape
from typing import NamedTuple, TypeVar

# Keeps a notebook from reading a user's `$` as the start of a formula.
NO_FORMULAS = 'class="tex2jax_ignore mathjax_ignore"'

MOST_ITEMS_LISTED = 8  # by default; keeps a sentence with a list readable
_USUAL_DIGITS = 4  # significant ones, where nothing calls for more
_MOST_DIGITS = 17  # significant ones; they tell any two floats apart
_DIGITS_OF_EQUALS = 12  # values that agree in so many differ only by rounding error
_LEAST_WITH_EXPONENT = 1e6  # a smaller number is written out, as 1200 and not as 1.2e+03
_LEAST_ROUNDED_SHARE = 0.005  # a smaller one would read "0%"


def listing(words: Iterable[str], at_most: int = MOST_ITEMS_LISTED) -> str:
    """Join words with commas, and only count those beyond `at_most`: "a, b and 3 more"."""
    words = list(words)
    shown = ", ".join(words[:at_most])
    if len(words) <= at_most:
        return shown
    return f"{shown} and {len(words) - at_most:,} more"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: "1 trial" or "1,200 trials"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def capitalised_label(label: str) -> str:
    """Capitalise a setting's label, such as "trial 5", to start a sentence.

    A name that the user gave to a row keeps its letters.
    """
    if label.startswith(("trial ", "row ", "the ")):
        return label[0].upper() + label[1:]
    return label


def numbered_if_equal(labels: Sequence[str]) -> tuple[str, ...]:
    """Tell equal labels apart by adding their places: "a #1", "b", "a #3"."""
    counts = Counter(labels)
    return tuple(
        label if counts[label] == 1 else f"{label} #{place}"
        for place, label in enumerate(labels, start=1)
    )


def number_label(value: float, digits: int) -> str:
    """Write a float with so many significant digits, and an integer in full."""
    if isinstance(value, int):
        return str(value)
    return f"{value:.{digits}g}"


def plain_number(value: float, digits: int) -> str:
    """Write a number as `number_label` does, but in full where that avoids a needless exponent."""
    text = number_label(value, digits)
    if "e+" in text and abs(value) < _LEAST_WITH_EXPONENT:
        return f"{value:.0f}"
    return text


def share_label(share: float) -> str:
    """Write a share as a whole percentage, or as "<1%" if it is tiny but not zero."""
    if 0 < share < _LEAST_ROUNDED_SHARE:
        return "<1%"
    return f"{share:.0%}"


def value_text(value: object, digits: int | None = None) -> str:
    """Write a parameter's value as in Python code, with a float rounded to `digits`, or to four.

    The float 1.0 keeps its point: to scikit-learn, 1 is another setting.
    """
    if not isinstance(value, float):
        return repr(value)
    if value == 1:
        return "1.0"
    return f"{value:.{digits or _USUAL_DIGITS}g}"


def labels_told_apart(values: Sequence[float], fewest: int = _USUAL_DIGITS) -> list[str]:
    """Write numbers with as many significant digits as tell them apart, and at least `fewest`."""
    digits = digits_apart(values, fewest)
    return [plain_number(value, digits) for value in values]


def digits_apart(values: Iterable[float], fewest: int = _USUAL_DIGITS) -> int:
    """Return how many significant digits tell these values apart, such as accuracies near 1."""
    fewest = min(fewest, _MOST_DIGITS)
    digits_of_equals = max(fewest, _DIGITS_OF_EQUALS)
    distinct = {f"{value:.{digits_of_equals}g}": value for value in values}.values()

    def is_enough(digits: int) -> bool:
        texts = {f"{value:.{digits}g}" for value in distinct}
        return len(texts) == len(distinct)

    return next(filter(is_enough, range(fewest, _MOST_DIGITS + 1)))


def digits_across(low: float, high: float) -> int:
    """Return how many significant digits suit the values of a range.

    That is four, and more for a narrow range far from zero.
    """
    widths_from_zero = abs(low) / (high - low) if high > low else 0.0
    extra_digits = int(math.log10(max(1.0, widths_from_zero)))
    return min(_USUAL_DIGITS + extra_digits, _MOST_DIGITS)


def range_text(low: float, high: float, digits: int, value: float | None = None) -> str:
    """Write a range as "0.1 to 0.25", one digit coarser than a value with so many `digits`.

    If the range holds `value`, then it also does as both are written: an end that rounding would
    carry past the value is written as the value. An end just short of 1 is not rounded to it. Ends
    that look equal are written once.
    """
    if low == high:
        return number_label(low, digits)
    low_text, high_text, _ = labels_told_apart([low, high, 1.0], digits - 1)
    if value is not None and low <= value <= high:
        value_label = number_label(value, digits)
        low_text = min(low_text, value_label, key=Decimal)
        high_text = max(high_text, value_label, key=Decimal)
    if Decimal(low_text) == Decimal(high_text):
        return low_text
    return f"{low_text} to {high_text}"


def html_table(rows: Sequence[Sequence[str]], caption: str = "") -> str:
    """Write rows of plain text as an HTML table, with the first row as its header."""
    header, *body = rows
    lines = [_html_row(header, "th")]
    lines.extend(_html_row(row, "td") for row in body)
    title = f"<caption>{escape(caption)}</caption>" if caption else ""
    return f"<table {NO_FORMULAS}>{title}{''.join(lines)}</table>"


def _html_row(cells: Sequence[str], tag: str) -> str:
    content = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
    return f"<tr>{content}</tr>"


class Display(NamedTuple):
    """The finished text of a result."""

    text: str  # for `repr`
    html: str  # for a notebook


class Displayed:
    """The base of a frozen dataclass whose `repr` and HTML are written by `with_display`.

    The text is an attribute but no field. So it survives copying and pickling, and stays out of
    `dataclasses.fields`, `asdict` and comparisons. A result without it, such as one from
    `dataclasses.replace`, shows its fields.
    """

    _display: Display | None = None

    def __repr__(self) -> str:
        if self._display is not None:
            return self._display.text
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def _repr_html_(self) -> str | None:
        # Given None, a notebook shows the `repr`.
        return None if self._display is None else self._display.html


_Result = TypeVar("_Result", bound=Displayed)


def with_display(result: _Result, text: str, html: str) -> _Result:
    """Return a copy of the result that shows this text and this HTML."""
    result = copy.copy(result)
    object.__setattr__(result, "_display", Display(text, html))
    return result

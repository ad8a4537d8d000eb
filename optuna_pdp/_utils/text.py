"""Numbers and lists as words."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape

# Keeps a notebook from reading a user's `$` as the start of a formula.
NO_FORMULAS = 'class="tex2jax_ignore mathjax_ignore"'


def listing(words: Iterable[str], at_most: int = 8) -> str:
    words = list(words)
    rest = f" and {len(words) - at_most:,} more" if len(words) > at_most else ""
    return ", ".join(words[:at_most]) + rest


def opening(label: str) -> str:
    """A setting's label at the start of a sentence. A row's own name keeps its letters."""
    return label[0].upper() + label[1:] if label.startswith(("trial ", "row ", "the ")) else label


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number_label(value: float, digits: int) -> str:
    return str(value) if isinstance(value, int) else f"{value:.{digits}g}"


def share_label(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def numbered_if_equal(labels: Sequence[str]) -> tuple[str, ...]:
    counts = Counter(labels)
    return tuple(text if counts[text] == 1 else f"{text} #{i + 1}" for i, text in enumerate(labels))


def short(value: object, digits: int | None = None) -> str:
    """The float 1.0 keeps its point: to scikit-learn, 1 is another setting."""
    if not isinstance(value, float):
        return repr(value)
    return "1.0" if value == 1 else f"{value:.{digits or 4}g}"


def html_table(rows: Sequence[Sequence[str]], caption: str = "") -> str:
    """A header first."""
    lines = [
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * (len(rows) - 1)], rows, strict=True)
    ]
    title = f"<caption>{escape(caption)}</caption>" if caption else ""
    return f"<table {NO_FORMULAS}>{title}<tr>{'</tr><tr>'.join(lines)}</tr></table>"


def digits_across(low: float, high: float) -> int:
    """Significant digits for the values of a range. A narrow one far from zero needs more."""
    offset = abs(low) / (high - low) if high > low else 0.0
    return 4 + int(math.log10(max(1.0, offset)))


def digits_apart(values: Iterable[float], fewest: int = 4) -> int:
    """As many significant digits as tell these values apart, such as accuracies near 1."""
    distinct = {f"{value:.12g}": value for value in values}.values()
    return next(
        d for d in range(fewest, 18) if len({f"{v:.{d}g}" for v in distinct}) == len(distinct)
    )


def told_apart(values: Sequence[float], fewest: int = 4) -> list[str]:
    return [plain_number(value, digits_apart(values, fewest)) for value in values]


def plain_number(value: float, digits: int) -> str:
    """Rounded, but without an exponent for a mere thousand."""
    text = number_label(value, digits)
    return f"{value:.0f}" if "e+" in text and abs(value) < 1e6 else text

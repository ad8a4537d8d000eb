"""Users' text as Plotly text. Plotly reads tags, entities, `%{...}` and `$...$` as markup."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "%{": "&#37;{"}
_MARKUP = re.compile(r"[&<>$]|%\{")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_SEAM = re.compile(r"(?<=[_./-])|(?<=[a-z])(?=[A-Z])")
_LONGEST_HOVER_LINE = 70
LONGEST_ENTRY = 56  # letters, which fit in the legend of a narrow figure

Escape = Callable[[str], str]


def escape(text: str) -> str:
    return _MARKUP.sub(lambda found: _ENTITIES[found[0]], _visible(text))


def escape_3d(text: str) -> str:
    """3D axes read tags but not entities. A zero-width space breaks up what they would read."""
    return re.sub(r"[<&]|%(?=\{)", "\\g<0>\u200b", _visible(text))


def width_of(text: str) -> int:
    """In Latin characters."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def wrap(text: str, width: int, most_lines: int | None = None) -> list[str]:
    """Lines that break after a space or a separator where they can. Too long a text loses its
    middle, since names tend to differ at their ends."""
    text = _visible(text)
    if width_of(text) <= width:
        return [text]
    lines = [""]
    for word in re.findall(r"[^ ]* |[^ ]+", text):
        for piece in [word] if width_of(word) <= width else _SEAM.split(word):
            for part in [piece] if width_of(piece) <= width else piece:
                if lines[-1] and width_of(lines[-1] + part.rstrip()) > width:
                    lines.append("")
                lines[-1] += part
    if most_lines is not None and len(lines) > most_lines:
        half = max(1, (width - 1) * len(text) // (2 * width_of(text)))
        rest = "".join(lines[most_lines - 1 :])
        lines = [*lines[: most_lines - 1], f"{rest[:half]}…{rest[-half:]}"]
    return [line.removesuffix(" ") for line in lines]


def markup(lines: Iterable[str], escaped: Escape = escape) -> str:
    return "<br>".join(map(escaped, lines))


def hover(text: str) -> str:
    return markup(wrap(text, _LONGEST_HOVER_LINE))


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)

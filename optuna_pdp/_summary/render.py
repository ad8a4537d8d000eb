"""The summary as plain text and as HTML."""

from __future__ import annotations

import copy
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

from optuna_pdp._utils.text import NO_FORMULAS, html_table

WIDTH = 100

Rows = tuple[tuple[str, ...], ...]  # a header first


@dataclass(frozen=True)
class Part:
    """Lines of text, and below them a table."""

    lines: tuple[str, ...] = ()
    table: Rows = ()
    is_warning: bool = False  # its first line


@dataclass(frozen=True)
class Chapter:
    title: str
    parts: tuple[Part, ...]


@dataclass(frozen=True, repr=False)
class Summary:
    """What to use, what matters, how far to trust that, and what to run next.

    ``str()`` gives plain text that fits one screen. A notebook shows it as HTML, with every
    parameter.
    """

    _chapters: tuple[Chapter, ...]
    _unabridged: tuple[Chapter, ...]
    _data: dict[str, Any] = field(compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The same as plain data, which ``json.dumps`` takes. The reference lists the keys."""
        return copy.deepcopy(self._data) | {"text": str(self)}

    def __repr__(self) -> str:
        return "\n\n".join("\n".join(text_lines(chapter)) for chapter in self._chapters)

    def _repr_html_(self) -> str:
        return "".join(
            f"<div {NO_FORMULAS}><h3>{escape(chapter.title)}</h3>{_parts_html(chapter)}</div>"
            for chapter in self._unabridged
        )


def body_html(summary: Summary) -> str:
    """Without titles, for a page that has its own."""
    return "".join(map(_parts_html, summary._unabridged))


def _parts_html(chapter: Chapter) -> str:
    html = []
    for part in chapter.parts:
        texts = list(map(escape, part.lines))
        if part.is_warning:
            texts[0] = f'<strong class="warning">{texts[0]}</strong>'
        html += ["<section>", *(f"<p>{text}</p>" for text in texts)]
        html += [html_table(part.table) if part.table else "", "</section>"]
    return "".join(html)


def text_lines(chapter: Chapter) -> Iterator[str]:
    yield _printable(chapter.title)
    for part in chapter.parts:
        yield ""
        for line in map(_printable, part.lines):
            width = len(line) if line.startswith("Next:") else WIDTH  # Scripts read the last line.
            yield from textwrap.wrap(line, width, subsequent_indent="  ", break_on_hyphens=False)
        yield from (f"  {line}" for line in table_lines(part.table))


def table_lines(rows: Rows) -> Iterator[str]:
    table = [list(map(_printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _printable(text: str) -> str:
    """A user's line break or escape code must not act on the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

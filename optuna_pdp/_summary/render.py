"""The finished summary, and its layout as plain text and as HTML."""

from __future__ import annotations

import copy
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

from optuna_pdp._utils.text import NO_FORMULAS, html_table

_LINE_WIDTH = 100  # characters; longer sentences are wrapped

Rows = tuple[tuple[str, ...], ...]  # a table's cells, the header first


@dataclass(frozen=True, repr=False)
class Summary:
    """What to use, what matters, how far to trust that, and what to run next.

    :meth:`StudyModel.summary` returns one. ``str()`` gives plain text that fits one screen. A
    notebook shows it as HTML, with every parameter.
    """

    _chapters: tuple[Chapter, ...]  # abridged to fit a screen
    _unabridged: tuple[Chapter, ...]
    _data: dict[str, Any] = field(compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what the summary says as plain data, for programs.

        Returns:
            A new dict that ``json.dumps`` takes, with keys such as ``"trust"``,
            ``"recommendation"`` and ``"outlook"``. ``"text"`` has the summary as it is printed.
            The reference lists all the keys.
        """
        return copy.deepcopy(self._data) | {"text": str(self)}

    def __repr__(self) -> str:
        texts = ["\n".join(text_lines(chapter)) for chapter in self._chapters]
        return "\n\n".join(texts)

    def _repr_html_(self) -> str:
        return "".join(
            f"<div {NO_FORMULAS}><h3>{escape(chapter.title)}</h3>{_parts_html(chapter)}</div>"
            for chapter in self._unabridged
        )


@dataclass(frozen=True)
class Chapter:
    """All that a summary says of one target, or of several objectives together."""

    title: str
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Part:
    """Lines of text, below them a table, and below that the lines that explain it."""

    lines: tuple[str, ...] = ()
    table: Rows = ()
    legend: tuple[str, ...] = ()
    is_warning: bool = False  # The first line is stressed in HTML.


def text_lines(chapter: Chapter) -> Iterator[str]:
    """Yield a chapter's lines for a terminal."""
    yield _printable(chapter.title)
    for part in chapter.parts:
        yield ""
        for line in part.lines:
            yield from _wrapped(_printable(line))
        for line in table_lines(part.table):
            yield f"  {line}"
        for line in part.legend:
            yield from _wrapped(_printable(line))


def table_lines(rows: Rows) -> Iterator[str]:
    """Yield a table's lines for a terminal, with its columns aligned on the left."""
    printable_rows = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*printable_rows, strict=True)]
    for row in printable_rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        yield "  ".join(cells).rstrip()


def _wrapped(line: str) -> list[str]:
    """Return a line in pieces that fit the screen. The action stays whole: scripts read it."""
    width = len(line) if line.startswith("Next:") else _LINE_WIDTH
    return textwrap.wrap(line, width, subsequent_indent="  ", break_on_hyphens=False)


def _printable(text: str) -> str:
    """Return the text with line breaks and escape codes spelt out, so no terminal acts on them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def body_html(summary: Summary) -> str:
    """Return the summary as HTML without titles, for a page that has its own."""
    return "".join(_parts_html(chapter) for chapter in summary._unabridged)


def _parts_html(chapter: Chapter) -> str:
    """Return a chapter's parts as HTML, a section for each."""
    sections = []
    for part in chapter.parts:
        texts = [escape(line) for line in part.lines]
        if part.is_warning:
            texts[0] = f'<strong class="warning">{texts[0]}</strong>'
        paragraphs = "".join(f"<p>{text}</p>" for text in texts)
        table = html_table(part.table) if part.table else ""
        legend = f"<p>{escape(' '.join(part.legend))}</p>" if part.legend else ""
        sections.append(f"<section>{paragraphs}{table}{legend}</section>")
    return "".join(sections)

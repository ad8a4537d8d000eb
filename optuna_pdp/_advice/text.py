"""The summary as plain text and as HTML."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from optuna_pdp._words import NO_FORMULAS, html_table

_WIDTH = 100


@dataclass(frozen=True)
class Part:
    heading: str
    sentences: tuple[str, ...] = ()
    table: tuple[tuple[str, ...], ...] = ()  # a header first
    code: str = ""
    is_warning: bool = False  # its first sentence


@dataclass(frozen=True)
class Chapter:
    title: str
    parts: tuple[Part, ...]


@dataclass(frozen=True, repr=False)
class Summary:
    """What matters, what to use, how far to trust it, and what to do next.

    ``str()`` gives plain text, and a notebook shows it as HTML.
    """

    _chapters: tuple[Chapter, ...]

    def __repr__(self) -> str:
        return "\n\n".join("\n".join(_lines(chapter)) for chapter in self._chapters)

    def _repr_html_(self) -> str:
        return "".join(
            f"<div {NO_FORMULAS}><h3>{escape(chapter.title)}</h3>{parts_as_html(chapter)}</div>"
            for chapter in self._chapters
        )


def parts_as_html(chapter: Chapter) -> str:
    html = []
    for part in chapter.parts:
        texts = list(map(escape, part.sentences))
        if part.is_warning:
            texts[0] = f'<strong class="warning">{texts[0]}</strong>'
        html += [f"<section><h4>{escape(part.heading)}</h4>", *(f"<p>{t}</p>" for t in texts)]
        html += [html_table(part.table)] if part.table else []
        html += [f"<pre>{escape(part.code)}</pre>" if part.code else "", "</section>"]
    return "".join(html)


def _lines(chapter: Chapter) -> Iterator[str]:
    title = _printable(chapter.title)
    yield from (title, "=" * min(len(title), _WIDTH))
    for index, part in enumerate(chapter.parts):
        yield f"\n{part.heading}" if index else part.heading
        for sentence in map(_printable, part.sentences):
            yield textwrap.fill(
                sentence,
                _WIDTH,
                initial_indent="  ",
                subsequent_indent="    ",
                break_on_hyphens=False,
            )
        table = [list(map(_printable, row)) for row in part.table]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for row in table:
            yield "    " + "  ".join(map(str.ljust, row, widths)).rstrip()
        yield from (f"    {line}" for line in part.code.splitlines())


def _printable(text: str) -> str:
    """A user's line break or escape code must not act on the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

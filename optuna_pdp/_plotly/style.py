"""What all Plotly figures share: their room, their colours, and how text and numbers enter them.

Plotly reads tags, entities, `%{...}` and `$...$` in any text as markup. So a user's text, such as a
parameter's name, enters a figure only through `escape`, `escape_3d`, `markup` or `hover_text`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.appearance import (
    BLUE,
    GREEN,
    GREY,
    LONGEST_NAME,
    ORANGE,
    WARNING,
    printable,
    shorten,
    wrap,
)

Json = dict[str, Any]
Escape = Callable[[str], str]

DEFAULT_WIDTH = 700  # Plotly's own, in pixels

# Mid tones, which show on light and on dark backgrounds.
BAND_COLOUR = "rgba(47,127,209,0.22)"
TRIAL_COLOUR = "rgba(80,140,210,0.6)"
INTERVAL_COLOUR = "#505050"
GRID = "rgba(128,128,128,0.25)"
TRANSPARENT = "rgba(0,0,0,0)"
STUDY_COLOURS = [BLUE, ORANGE, GREEN, "#b04fc4", "#8c6d31", WARNING]
# Its light end is no shade of Plotly's background, which shows where a surface is blank.
SURFACE_PALETTE = ["#f1f2b0", "#a5dcb7", "#4fbbc2", "#2580b8", "#20398f"]
HEAT_MAP_PALETTE = ["#fbfcfe", "#a9cfe5", "#5ba3d0", "#2171b5", "#0b3d80"]
ICE_PALETTE = ["#f2c029", "#7ac74f", "#21a38c", "#3b6ea8", "#7b3fa0"]
# Lines that only guide the eye.
DOTTED_GUIDE = {"color": GREY, "width": 1, "dash": "dot"}
DASHED_GUIDE = {"color": GREY, "dash": "dash", "width": 1}

LINE_SPACING = 1.3  # in font sizes
_TITLE_LETTER = 0.62  # the width of a letter in an axis's title, in font sizes
_LONGEST_HOVER_LINE = 70  # letters; keeps a long name from making a label wider than the figure

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "%{": "&#37;{"}
_MARKUP = re.compile(r"[&<>$]|%\{")
_MARKUP_IN_3D = re.compile(r"[<&]|%(?=\{)")


@dataclass(frozen=True)
class Medium:
    """Where a figure is shown. By default it fills whatever holds it; a page knows its width."""

    width: int | None = None  # in pixels
    height: int | None = None  # of a card that the figure must fit
    caption: str | None = "short"  # or "full"; or "verdict", where a page has the remarks
    n_cols: int | None = None  # the panels in a row of curves, if the user has chosen
    scrolls: bool = False  # a figure whose cells would be too small may be wider than `width`
    font_size: int = 12

    @property
    def is_card(self) -> bool:
        """Whether the height is fixed, as on the cards of Optuna's own dashboard."""
        return bool(self.height)

    @property
    def assumed_width(self) -> int:
        """The width to plan for: the known one, or else Plotly's default."""
        return self.width or DEFAULT_WIDTH

    @property
    def line_height(self) -> float:
        """The pixels from one line of text to the next."""
        return LINE_SPACING * self.font_size

    def letters_in(self, pixels: float) -> int:
        """Return how many letters of an axis's title fit in that width, but at least four."""
        return max(4, int(pixels / (_TITLE_LETTER * self.font_size)))


# Users' text


def escape(text: str) -> str:
    """Return plain text as markup that Plotly shows as typed."""
    return _MARKUP.sub(lambda match: _ENTITIES[match[0]], printable(text))


def escape_3d(text: str) -> str:
    """Return plain text as markup that a 3D axis shows as typed.

    3D axes read tags but not entities. A zero-width space breaks up what they would read.
    """
    return _MARKUP_IN_3D.sub("\\g<0>\u200b", printable(text))


def markup(lines: Iterable[str], escape_line: Escape = escape) -> str:
    """Escape lines of plain text, and join them with line breaks."""
    return "<br>".join(map(escape_line, lines))


def hover_text(text: str) -> str:
    """Wrap and escape plain text for the label that appears under the pointer."""
    return markup(wrap(text, _LONGEST_HOVER_LINE))


def legend_text(text: str) -> str:
    """Shorten and escape plain text for an entry of the legend."""
    return escape(shorten(text, LONGEST_NAME))


def as_warning(escaped_text: str) -> str:
    """Make text that is already escaped bold and red."""
    return f'<span style="color:{WARNING}"><b>{escaped_text}</b></span>'


# Numbers and colours


def to_json_list(values: Floats) -> list[Any]:
    """Return an array as plain lists with None for a gap, which every plotly.js reads."""
    is_finite = np.isfinite(values)
    if is_finite.all():
        return values.tolist()
    return np.where(is_finite, values, None).tolist()  # type: ignore[call-overload]


def colour_scale(palette: list[str], direction: str | None) -> list[list[Any]]:
    """Return a palette as a Plotly colour scale, with its last colour for the better values.

    Dark blue marks the better values in Optuna's contours too.
    """
    colours = palette[::-1] if direction == "minimize" else palette
    return [[index / (len(colours) - 1), colour] for index, colour in enumerate(colours)]

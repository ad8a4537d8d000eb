"""Lays out a title, a caption, panels and a legend as one Plotly figure.

A `Panel` is one pair of axes with its traces, and a `Section` the rows of panels of one target. The
caption stands in the top margin and the legend below the bottom one, so that a figure can take
another size or font. Only the panels stretch. Lengths are in pixels.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from optuna_pdp._plotly.style import (
    DEFAULT_WIDTH,
    LINE_SPACING,
    TRANSPARENT,
    Json,
    Medium,
    as_warning,
    markup,
)
from optuna_pdp._views.appearance import caption_paragraphs, wrap
from optuna_pdp._views.records import Record

_EDGE = 16  # between the figure's border and its text
_LETTER = 0.55  # the width of a letter in the title or the caption, in font sizes
_CAPTION_FONT_SIZE = 11
_CAPTION_LETTERS = 100  # in a line, if the width is unknown; they fit in 650 pixels
_BOLD_LETTERS = 0.92  # bold letters that fit in the room of one plain letter
_LEGEND_SYMBOL = 8  # the room of an entry's symbol and padding, in letters
_COLOUR_BAR_WIDTH = 95  # with its ticks and title
_LONGEST_COLOUR_BAR = 320  # so that it does not run down every row of a tall section
_LEAST_HEIGHT = 40  # keeps the panels' height positive, whatever else takes room


@dataclass
class Panel:
    """One pair of axes, or one 3D scene, with the traces that are drawn in it."""

    traces: list[Json]
    xaxis: Json = field(default_factory=dict)
    yaxis: Json = field(default_factory=dict)
    scene: Json | None = None  # for 3D, in place of the axes
    room_below: float = 0  # for ticks and title
    span: int = 1  # in columns
    # Within a section, axes of the same group zoom together.
    x_group: object = None
    y_group: object = None


@dataclass
class Section:
    """All that a figure shows of one target."""

    record: Record
    rows: list[list[Panel]] = field(default_factory=list)
    n_columns: int = 1
    row_height: float = 230
    room_left: float = 80
    room_right: float = 0
    room_above: float = 0  # for a title over the first row
    gap: float = 20  # between columns
    width: int = DEFAULT_WIDTH  # what it takes if it may choose
    least_width: int = 0  # below this, a medium that can scroll does so
    colour_axis: Json | None = None  # for the traces and markers that have the key "coloraxis"


def compose(title: str, sections: Sequence[Section], medium: Medium) -> Json:
    """Return a figure with the sections one under the other. The title is plain text."""
    width = medium.width or max(section.width for section in sections)
    if medium.scrolls:
        width = max(width, *(section.least_width for section in sections))
    left = max(section.room_left for section in sections)
    right = _EDGE + max(map(_room_on_the_right, sections))
    panels_width = width - left - right

    title_layout, title_height = _title(title, width, medium)
    caption_lines = _caption_lines([section.record for section in sections], medium)
    top = title_height + _caption_height(caption_lines, medium) + sections[0].room_above
    annotations = []
    if caption_lines:
        annotations.append(_caption_annotation(caption_lines, medium, left, top - title_height))
    legend_height = _legend_height(sections, medium, panels_width)

    rows = [row for section in sections for row in section.rows]
    card_row_height = None
    if medium.height and rows:  # On a card, the rows share what is left.
        spare = medium.height - top - legend_height - sum(map(_room_below, rows))
        card_row_height = max(_LEAST_HEIGHT, spare / len(rows))
    sheet = _Sheet(panels_width)
    for section in sections:
        sheet.add_section(section, card_row_height or section.row_height)

    # The last row's ticks and titles stand in the bottom margin.
    below_last_row = _room_below(rows[-1]) if rows else 0.0
    panels_height = max(sheet.height - below_last_row, _LEAST_HEIGHT)
    bottom = below_last_row + legend_height if medium.is_card else 8

    layout = {
        "title": title_layout,
        "annotations": annotations,
        "font": {"size": medium.font_size},
        "height": round(top + panels_height + below_last_row + legend_height),
        "margin": {"l": left, "r": right, "t": top, "b": bottom},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 0,
            "yanchor": "bottom",
            "yref": "container",
            "tracegroupgap": 0,
        },
        "showlegend": True,
        "hovermode": "closest",
        # The first panel's axes replace these, if there is one.
        "xaxis": {"visible": False},
        "yaxis": {"visible": False},
        **sheet.finish(panels_height),
    }
    if medium.scrolls:
        layout["width"] = width
    if not sheet.traces:
        layout["plot_bgcolor"] = TRANSPARENT
    return {"data": sheet.traces, "layout": layout}


def _room_on_the_right(section: Section) -> float:
    """Return the room that a section needs on its right, with that of its colour bar."""
    return section.room_right + (_COLOUR_BAR_WIDTH if section.colour_axis else 0)


def _room_below(row: Sequence[Panel]) -> float:
    return max(panel.room_below for panel in row)


def _title(title: str, width: int, medium: Medium) -> tuple[Json, float]:
    """Return the layout of the figure's title, and the height that it takes."""
    font_size = medium.font_size + 5
    letters = int((width - 2 * _EDGE) / (_LETTER * font_size))
    lines = wrap(title, letters, most_lines=1 if medium.is_card else 3)
    pad_above = medium.font_size
    if len(lines) > 1:
        pad_above += font_size
    layout = {
        "text": markup(lines),
        "x": 0,
        "y": 1,
        "yanchor": "top",
        "pad": {"l": _EDGE, "t": pad_above},
        "font": {"size": font_size},
    }
    height = 2.9 * medium.font_size + LINE_SPACING * font_size * (len(lines) - 1)
    return layout, height


def _caption_font_size(medium: Medium) -> int:
    """Return the caption's font size. A card's text is grey, and needs a larger one."""
    return _CAPTION_FONT_SIZE + 1 if medium.is_card else _CAPTION_FONT_SIZE


def _caption_lines(records: Sequence[Record], medium: Medium) -> list[str]:
    """Return the caption as lines of markup."""
    letters = _CAPTION_LETTERS
    if medium.width:
        letters = int((medium.width - 2 * _EDGE) / (_LETTER * _caption_font_size(medium)))
    lines = []
    for paragraph in caption_paragraphs(records, medium.caption, letters):
        if paragraph.is_warning:
            text = as_warning(markup(wrap(paragraph.text, int(letters * _BOLD_LETTERS))))
        else:
            text = markup(wrap(paragraph.text, letters))
        lines += text.split("<br>")
    return lines


def _caption_height(lines: Sequence[str], medium: Medium) -> float:
    """Return the height of the caption, with half a line of space after it."""
    if not lines:
        return 0.0
    return LINE_SPACING * _caption_font_size(medium) * (len(lines) + 0.5)


def _caption_annotation(lines: Sequence[str], medium: Medium, left: float, above: float) -> Json:
    """Return the caption, pinned to the panels' top left corner and shifted into the margins."""
    return {
        "xref": "paper",
        "yref": "paper",
        "x": 0,
        "y": 1,
        "showarrow": False,
        "xanchor": "left",
        "yanchor": "top",
        "align": "left",
        "font": {"size": _caption_font_size(medium)},
        "text": "<br>".join(lines),
        "xshift": _EDGE - 2 - left,
        "yshift": above + 2,
    }


def _legend_height(sections: Sequence[Section], medium: Medium, width: float) -> float:
    """Return the height that Plotly will give the legend, when it has this width."""
    panels = [panel for section in sections for row in section.rows for panel in row]
    names = {trace["name"] for panel in panels for trace in panel.traces if trace.get("showlegend")}
    entry_widths = [len(name) + _LEGEND_SYMBOL for name in names]
    letters = medium.letters_in(width)
    if not names:
        n_lines = 0
    elif sum(entry_widths) <= letters:
        n_lines = 1
    else:  # Plotly then gives every entry the widest one's room.
        entries_per_line = max(1, letters // max(entry_widths))
        n_lines = math.ceil(len(names) / entries_per_line)
    return 8 + n_lines * (medium.line_height + 6)


class _Cell(NamedTuple):
    """Where a panel stands on the sheet."""

    x_domain: list[float]  # its left and right, as fractions of the panels' width
    y_domain: list[float]  # its bottom and top, in pixels from the top of the first row
    is_in_last_row: bool
    is_in_first_column: bool


class _Sheet:
    """Collects the traces and axes of a figure, section by section, from the top down.

    Plotly wants vertical places as fractions of the whole height, which is known only at the end.
    So they are kept in pixels until `finish`.
    """

    def __init__(self, width: float) -> None:
        self.height = 0.0  # of all rows so far
        self.traces: list[Json] = []
        self._width = width
        self._layout: Json = {}
        self._counts = {"axis": 0, "scene": 0, "coloraxis": 0}
        self._names_in_legend: set[str] = set()
        # In the current section, the suffix of each group's first axis, by its letter and group.
        self._group_leaders: dict[tuple[str, object], str] = {}

    def add_section(self, section: Section, row_height: float) -> None:
        """Add a section's panels under those so far."""
        if self.height:  # The first section has this room in the top margin.
            self.height += section.room_above
        self._group_leaders = {}
        colour_axis_name = None
        if section.colour_axis is not None:
            bar_length = min(row_height * len(section.rows), _LONGEST_COLOUR_BAR)
            colour_axis_name = self._add_colour_axis(section.colour_axis, bar_length)

        gap = section.gap / self._width
        pitch = (1 + gap) / section.n_columns
        for row in section.rows:
            column = 0
            for panel in row:
                cell = _Cell(
                    x_domain=[column * pitch, min(1.0, (column + panel.span) * pitch - gap)],
                    y_domain=[self.height + row_height, self.height],
                    is_in_last_row=row is section.rows[-1],
                    is_in_first_column=column == 0,
                )
                axis_names = self._add_axes(panel, cell)
                for trace in panel.traces:
                    self._add_trace(trace, axis_names, colour_axis_name)
                column += panel.span
            self.height += row_height + _room_below(row)

    def finish(self, height: float) -> Json:
        """Return the layout of all axes, with vertical places as fractions of `height`."""

        def from_the_bottom(pixels: float) -> float:
            return max(0.0, 1 - pixels / height)

        for name, part in self._layout.items():
            if name.startswith("yaxis"):
                part["domain"] = list(map(from_the_bottom, part["domain"]))
            elif name.startswith("scene"):
                part["domain"]["y"] = list(map(from_the_bottom, part["domain"]["y"]))
            elif name.startswith("coloraxis"):
                part["colorbar"]["y"] = from_the_bottom(part["colorbar"]["y"])
                part["colorbar"]["len"] /= height
        return self._layout

    def _next_suffix(self, kind: str) -> str:
        """Return "", "2", "3", ... in turn, as Plotly numbers the axes of one kind."""
        self._counts[kind] += 1
        return str(self._counts[kind]) if self._counts[kind] > 1 else ""

    def _add_colour_axis(self, colour_axis: Json, bar_length: float) -> str:
        """Add a colour axis whose bar hangs from the current height, and return its name."""
        name = "coloraxis" + self._next_suffix("coloraxis")
        bar = {
            "x": 1,
            "y": self.height,
            "yanchor": "top",
            "len": bar_length,
            "thickness": 12,
            "outlinewidth": 0,
            "ypad": 0,
            **colour_axis["colorbar"],
        }
        self._layout[name] = {**colour_axis, "colorbar": bar}
        return name

    def _add_axes(self, panel: Panel, cell: _Cell) -> Json:
        """Add a panel's axes or its scene, and return the keys that tie a trace to them."""
        if panel.scene is not None:
            name = "scene" + self._next_suffix("scene")
            self._layout[name] = {**panel.scene, "domain": {"x": cell.x_domain, "y": cell.y_domain}}
            return {"scene": name}

        # Only outer axes can need a wider margin, and Plotly is slow to measure each axis.
        y_is_outer = cell.is_in_first_column or "side" in panel.yaxis
        xaxis = {"zeroline": False, "automargin": cell.is_in_last_row, **panel.xaxis}
        yaxis = {"zeroline": False, "automargin": y_is_outer, **panel.yaxis}
        suffix = self._next_suffix("axis")
        self._add_axis("x", suffix, xaxis, cell.x_domain, panel.x_group)
        self._add_axis("y", suffix, yaxis, cell.y_domain, panel.y_group)
        return {"xaxis": "x" + suffix, "yaxis": "y" + suffix}

    def _add_axis(
        self, letter: str, suffix: str, axis: Json, domain: list[float], group: object
    ) -> None:
        """Add the "x" or the "y" axis of a panel, and make it follow the first of its group."""
        axis["domain"] = domain
        axis.setdefault("uirevision", _zoom_key(letter, axis))
        if group is not None:
            leader = self._group_leaders.setdefault((letter, group), suffix)
            if leader != suffix:
                axis["matches"] = letter + leader
        other_letter = "y" if letter == "x" else "x"
        axis["anchor"] = other_letter + suffix
        self._layout[f"{letter}axis{suffix}"] = axis

    def _add_trace(self, trace: Json, axis_names: Json, colour_axis_name: str | None) -> None:
        """Add a trace. Those of one name that ask for an entry in the legend share one."""
        trace = {"showlegend": False, **trace, **axis_names}
        if trace["showlegend"]:
            trace.setdefault("legendgroup", trace["name"])
            trace["showlegend"] = trace["name"] not in self._names_in_legend
            self._names_in_legend.add(trace["name"])
        for part in (trace, trace.get("marker", {})):
            if "coloraxis" in part:
                part["coloraxis"] = colour_axis_name
        self.traces.append(trace)


def _zoom_key(letter: str, axis: Json) -> str:
    """Return the key under which the page keeps a zoom, for as long as the axis shows the same."""
    shown = ascii([axis.get("title"), axis.get("type"), axis.get("ticktext")])
    return f"{letter} {zlib.crc32(shown.encode()):x}"

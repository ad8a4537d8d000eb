"""The lines of a figure's caption.

Lays out captions and panels as one Plotly figure.

The caption stands in the top margin and the legend below the bottom one, so that a figure can
take another size or font. Only the panels stretch.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from optuna_pdp._plotly.axes import LONGEST_ENTRY, markup, wrap
from optuna_pdp._plotly.style import NARROWEST, WARNING, Json, Medium
from optuna_pdp._views.records import ImportanceRecord, OverlayRecord, Record

_IMPORTANCES = {
    "space": "Anywhere: effect over all ranges.",
    "best": "Near the best: what is left to tune.",
    "ard": "ARD: bending, not size.",
}


def caption_lines(
    records: Sequence[Record], kind: str | None, letters: int
) -> Iterator[tuple[str, bool]]:
    """Paragraphs of plain text, each with whether it says not to trust the figure."""
    for record in records:
        own, is_compared = "full" if record.is_empty else kind, isinstance(record, OverlayRecord)
        for subject, caption in record.captions.items() if own else ():
            subjects = [record.target_name] * (len(records) > 1) + [subject] * is_compared
            heading = "".join(f"{wrap(name, LONGEST_ENTRY, 1)[0]}: " for name in subjects if name)
            verdict = heading + caption.verdict
            if own == "verdict":
                yield verdict, not caption.trusted
            elif own == "full":
                yield verdict, not caption.trusted
                yield from ((str(item), False) for item in (*caption.remarks, *caption.notes))
            else:
                if len(verdict) > letters and caption.brief_verdict:
                    verdict = heading + caption.brief_verdict
                yield verdict, not caption.trusted
                line = caption.brief(0 if subjects else letters)
                yield from [(line, False)] if line else ()
    drawn = {key for one in records if isinstance(one, ImportanceRecord) for key in one.shares}
    if drawn and kind in ("short", "full"):
        yield " ".join(text for key, text in _IMPORTANCES.items() if key in drawn), False


_EDGE = 16
_CAPTION_SIZE, _CAPTION_LETTERS = 11, 100  # which fit in 650 pixels
_COLOUR_BAR = 95


@dataclass
class Panel:
    traces: list[Json]
    xaxis: Json = field(default_factory=dict)
    yaxis: Json = field(default_factory=dict)
    scene: Json | None = None  # for 3D, in place of the axes
    below: float = 0  # pixels for ticks and title
    span: int = 1  # in columns
    # Axes with the same key zoom together.
    x_key: object = None
    y_key: object = None


@dataclass
class Section:
    """All that a figure shows of one target."""

    record: Record
    rows: list[list[Panel]] = field(default_factory=list)
    n_columns: int = 1
    row_height: float = 230
    left: float = 80
    right: float = 0
    above: float = 0  # for a title over the first row
    gap: float = 20  # between columns
    width: int = NARROWEST  # what it takes if it may choose
    least_width: int = 0  # below this, a medium that can scroll does so
    colours: Json | None = None  # the colour axis of the traces that say "coloraxis"


def compose(title: str, sections: Sequence[Section], medium: Medium) -> Json:
    """The title is plain text."""
    width = medium.width or max(section.width for section in sections)
    if medium.scrolls:
        width = max(width, *(section.least_width for section in sections))
    left = max(section.left for section in sections)
    right = _EDGE + max(s.right + (_COLOUR_BAR if s.colours else 0) for s in sections)
    lines = _caption([section.record for section in sections], medium)
    legend, title_size = (
        _legend_height(sections, medium, width - left - right),
        medium.font_size + 5,
    )
    titles = wrap(title, int((width - 2 * _EDGE) / (0.55 * title_size)), 1 if medium.height else 3)
    heading = 2.9 * medium.font_size + 1.3 * title_size * (len(titles) - 1)
    top = (
        heading + 1.3 * _caption_size(medium) * (len(lines) + 0.5 * bool(lines)) + sections[0].above
    )
    rows = [row for section in sections for row in section.rows]
    belows = [max(panel.below for panel in row) for row in rows] or [0.0]
    sheet = _Sheet(width - left - right)
    for section in sections:
        sheet.y += section.above * bool(sheet.y)
        row_height = section.row_height
        if medium.height and rows:
            row_height = max(40, (medium.height - top - legend - sum(belows)) / len(rows))
        sheet.add_rows(section, row_height)
    sheet.y = max(sheet.y - belows[-1], 40)
    caption = {"xref": "paper", "yref": "paper", "x": 0, "y": 1, "showarrow": False}
    caption |= {
        "xanchor": "left",
        "yanchor": "top",
        "align": "left",
        "font": {"size": _caption_size(medium)},
    }
    caption |= {"text": "<br>".join(lines), "xshift": _EDGE - 2 - left, "yshift": top - heading + 2}
    layout = {
        "title": {
            "text": markup(titles),
            "x": 0,
            "y": 1,
            "yanchor": "top",
            "pad": {"l": _EDGE, "t": medium.font_size + title_size * bool(titles[1:])},
            "font": {"size": title_size},
        },
        "annotations": [caption] if lines else [],
        "font": {"size": medium.font_size},
        "height": round(top + sheet.y + belows[-1] + legend),
        "margin": {
            "l": left,
            "r": right,
            "t": top,
            "b": belows[-1] + legend if medium.height else 8,
        },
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
        "xaxis": {"visible": False},
        "yaxis": {"visible": False},
        **sheet.in_shares(),
    }
    if medium.scrolls:
        layout["width"] = width
    if not sheet.traces:
        layout["plot_bgcolor"] = "rgba(0,0,0,0)"
    return {"data": sheet.traces, "layout": layout}


def _zoom_key(letter: str, axis: Json) -> str:
    """The page keeps a zoom under this key, so it lasts while the axis shows the same things."""
    shown = ascii([axis.get("title"), axis.get("type"), axis.get("ticktext")])
    return f"{letter} {zlib.crc32(shown.encode()):x}"


def _caption_size(medium: Medium) -> int:
    """A card's text is grey, and needs more."""
    return _CAPTION_SIZE + bool(medium.height)


def _caption(records: Sequence[Record], medium: Medium) -> list[str]:
    letters, lines = _CAPTION_LETTERS, []
    if medium.width:
        letters = int((medium.width - 2 * _EDGE) / (0.55 * _caption_size(medium)))
    for text, is_warning in caption_lines(records, medium.caption, letters):
        wrapped = wrap(text, int(letters * (0.92 if is_warning else 1)))
        form = f'<span style="color:{WARNING}"><b>{{}}</b></span>' if is_warning else "{}"
        lines += form.format(markup(wrapped)).split("<br>")
    return lines


def _legend_height(sections: Sequence[Section], medium: Medium, room: float) -> float:
    traces = (t for s in sections for row in s.rows for panel in row for t in panel.traces)
    widths = {t["name"]: len(t["name"]) + 8 for t in traces if t.get("showlegend")}.values()
    n_lines = int(bool(widths))
    if sum(widths) > medium.letters(room):  # Plotly then gives every entry the widest one's room.
        n_lines = -(-len(widths) // max(1, medium.letters(room) // max(widths)))
    return 8 + n_lines * (medium.line_height + 6)


class _Sheet:
    """Collects traces and axes. Heights are pixels until the whole height is known."""

    def __init__(self, width: float) -> None:
        self._width = width
        self.y = 0.0
        self.traces: list[Json] = []
        self._layout: Json = {}
        self._counts = {"axis": 0, "scene": 0, "coloraxis": 0}
        self._in_legend: set[str] = set()

    def add_rows(self, section: Section, row_height: float) -> None:
        colours = self._add_colours(section.colours, min(row_height * len(section.rows), 320))
        leaders: dict[tuple[str, object], str] = {}
        gap = section.gap / self._width
        pitch = (1 + gap) / section.n_columns
        for row in section.rows:
            column = 0
            for panel in row:
                # Only these can need a wider margin, and Plotly is slow to measure each axis.
                is_outer = {"x": row is section.rows[-1], "y": not column or "side" in panel.yaxis}
                across = [column * pitch, min(1.0, (column + panel.span) * pitch - gap)]
                down = [self.y + row_height, self.y]
                place = self._add_axes(panel, across, down, leaders, is_outer)
                self.traces += [self._placed(trace, place, colours) for trace in panel.traces]
                column += panel.span
            self.y += row_height + max(panel.below for panel in row)

    def in_shares(self) -> Json:
        def shares(pixels: list[float]) -> list[float]:
            return [max(0.0, 1 - value / self.y) for value in pixels]

        for key, part in self._layout.items():
            if key.startswith("yaxis"):
                part["domain"] = shares(part["domain"])
            elif key.startswith("scene"):
                part["domain"]["y"] = shares(part["domain"]["y"])
            elif key.startswith("coloraxis"):
                [part["colorbar"]["y"]] = shares([part["colorbar"]["y"]])
                part["colorbar"]["len"] /= self.y
        return self._layout

    def _next_suffix(self, kind: str) -> str:
        self._counts[kind] += 1
        return str(self._counts[kind]) if self._counts[kind] > 1 else ""

    def _add_colours(self, colours: Json | None, length: float) -> str | None:
        if colours is None:
            return None
        name = "coloraxis" + self._next_suffix("coloraxis")
        bar = {"x": 1, "y": self.y, "yanchor": "top", "len": length}
        bar |= {"thickness": 12, "outlinewidth": 0, "ypad": 0, **colours["colorbar"]}
        self._layout[name] = {**colours, "colorbar": bar}
        return name

    def _add_axes(
        self, panel: Panel, across: list[float], down: list[float], leaders: dict, is_outer: dict
    ) -> Json:
        if panel.scene is not None:
            name = "scene" + self._next_suffix("scene")
            self._layout[name] = {**panel.scene, "domain": {"x": across, "y": down}}
            return {"scene": name}
        suffix = self._next_suffix("axis")
        for letter, other, axis, domain, key in (
            ("x", "y", panel.xaxis, across, panel.x_key),
            ("y", "x", panel.yaxis, down, panel.y_key),
        ):
            axis = {"zeroline": False, "automargin": is_outer[letter], **axis, "domain": domain}
            axis.setdefault("uirevision", _zoom_key(letter, axis))
            if key is not None and leaders.setdefault((letter, key), suffix) != suffix:
                axis["matches"] = letter + leaders[letter, key]
            self._layout[f"{letter}axis{suffix}"] = {**axis, "anchor": other + suffix}
        return {"xaxis": "x" + suffix, "yaxis": "y" + suffix}

    def _placed(self, trace: Json, place: Json, colours: str | None) -> Json:
        trace = {"showlegend": False, **trace, **place}
        if trace["showlegend"]:
            trace.setdefault("legendgroup", trace["name"])
            trace["showlegend"] = trace["name"] not in self._in_legend
            self._in_legend.add(trace["name"])
        for part in (trace, trace.get("marker", {})):
            if "coloraxis" in part:
                part["coloraxis"] = colours
        return trace

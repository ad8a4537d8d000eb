"""Lays out captions and panels, in pixels from the top, as one Plotly figure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from optuna_pdp._plots.style import WARNING, Json, Medium
from optuna_pdp._plots.text import escape, markup, wrap
from optuna_pdp._views.records import Record

NARROWEST = 700  # Plotly's default width
_EDGE = 16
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
    gap: float = 20  # between columns
    width: int = NARROWEST  # what it needs
    colours: Json | None = None  # the colour axis of the traces that say "coloraxis"


def compose(title: str, sections: Sequence[Section], medium: Medium) -> Json:
    width = medium.width or max(section.width for section in sections)
    left = max(section.left for section in sections)
    right = _EDGE + max(s.right + (_COLOUR_BAR if s.colours else 0) for s in sections)
    top = 3.6 * medium.font_size
    sheet = _Sheet(medium, width - left - right)
    legend = _legend_height(sections, medium, width - left - right)
    for section in sections:
        lines = _caption_lines(section.record, medium, width - 2 * _EDGE, len(sections) > 1)
        sheet.add_caption(lines, indent=_EDGE - left)
        row_height = section.row_height
        if medium.height and section.rows:
            below = sum(max(panel.below for panel in row) for row in section.rows)
            row_height = max(
                40, (medium.height - top - legend - sheet.y - below) / len(section.rows)
            )
        sheet.add_rows(section, row_height)
    sheet.y = max(sheet.y, 120)
    layout = {
        "title": {
            "text": title,
            "x": 0,
            "y": 1,
            "yanchor": "top",
            "pad": {"l": _EDGE, "t": medium.font_size + 2},
            "font": {"size": medium.font_size + 5},
        },
        "font": {"size": medium.font_size},
        "height": round(top + sheet.y + legend),
        "margin": {"l": left, "r": right, "t": top, "b": legend, "autoexpand": False},
        "legend": {"orientation": "h", "x": 0, "y": 0, "yanchor": "top"},
        "showlegend": True,
        "hovermode": "closest",
        "xaxis": {"visible": False},
        "yaxis": {"visible": False},
        **sheet.in_shares(),
    }
    if not sheet.traces:
        layout["plot_bgcolor"] = "rgba(0,0,0,0)"
    if medium.width is None and width > NARROWEST:
        layout["width"] = width
    return {"data": sheet.traces, "layout": layout}


def _caption_lines(record: Record, medium: Medium, width: float, with_heading: bool) -> list[str]:
    caption, letters = record.caption, medium.letters(width)
    heading = wrap(record.target_name, letters - 10, 2) if with_heading else []
    lines = [f"<b>{escape(line)}</b>" for line in heading if line]
    texts = [*caption.remarks, *(caption.notes if medium.with_notes else ())]
    if medium.height and texts:  # a card has no room for a line each
        texts = [" ".join(texts)]
    for text, warning in [(caption.verdict, not caption.trusted), *((t, False) for t in texts)]:
        wrapped = wrap(text, int(letters * (0.88 if warning else 1)))
        form = f'<span style="color:{WARNING}"><b>{{}}</b></span>' if warning else "{}"
        lines += form.format(markup(wrapped)).split("<br>")
    return lines


def _legend_height(sections: Sequence[Section], medium: Medium, room: float) -> float:
    traces = (t for s in sections for row in s.rows for panel in row for t in panel.traces)
    widths = {t["name"]: len(t["name"]) + 8 for t in traces if t.get("showlegend")}.values()
    n_lines = 1
    if sum(widths) > medium.letters(room):  # Plotly then gives every entry the widest one's room.
        n_lines = -(-len(widths) // max(1, medium.letters(room) // max(widths)))
    return 12 + n_lines * (medium.line_height + 6)


class _Sheet:
    """Collects traces and axes. Heights are pixels until the whole height is known."""

    def __init__(self, medium: Medium, width: float) -> None:
        self._medium, self._width = medium, width
        self.y = 0.0
        self.traces: list[Json] = []
        self._layout: Json = {"annotations": []}
        self._counts = {"axis": 0, "scene": 0, "coloraxis": 0}
        self._in_legend: set[str] = set()

    def add_caption(self, lines: list[str], indent: float) -> None:
        place = {"xref": "paper", "yref": "paper", "x": 0, "y": self.y, "xshift": indent}
        anchor = {"xanchor": "left", "yanchor": "top", "align": "left", "showarrow": False}
        self._layout["annotations"].append({"text": "<br>".join(lines), **place, **anchor})
        self.y += (len(lines) + 1) * self._medium.line_height

    def add_rows(self, section: Section, row_height: float) -> None:
        colours = self._add_colours(section.colours, min(row_height * len(section.rows), 320))
        leaders: dict[tuple[str, object], str] = {}
        gap = section.gap / self._width
        pitch = (1 + gap) / section.n_columns
        for row in section.rows:
            column = 0
            for panel in row:
                across = [column * pitch, min(1.0, (column + panel.span) * pitch - gap)]
                place = self._add_axes(panel, across, [self.y + row_height, self.y], leaders)
                self.traces += [self._placed(trace, place, colours) for trace in panel.traces]
                column += panel.span
            self.y += row_height + max(panel.below for panel in row)

    def in_shares(self) -> Json:
        def shares(pixels: list[float]) -> list[float]:
            return [max(0.0, 1 - value / self.y) for value in pixels]

        for annotation in self._layout["annotations"]:
            [annotation["y"]] = shares([annotation["y"]])
        for key, part in self._layout.items():
            if key.startswith("yaxis"):
                part["domain"] = shares(part["domain"])
            elif key.startswith("scene"):
                part["domain"]["y"] = shares(part["domain"]["y"])
            elif key.startswith("coloraxis"):
                [part["colorbar"]["y"]] = shares([part["colorbar"]["y"]])
        return self._layout

    def _next_suffix(self, kind: str) -> str:
        self._counts[kind] += 1
        return str(self._counts[kind]) if self._counts[kind] > 1 else ""

    def _add_colours(self, colours: Json | None, length: float) -> str | None:
        if colours is None:
            return None
        name = "coloraxis" + self._next_suffix("coloraxis")
        bar = {"x": 1, "y": self.y, "yanchor": "top", "lenmode": "pixels", "len": length}
        bar |= {"thickness": 12, "outlinewidth": 0, "ypad": 0, **colours["colorbar"]}
        self._layout[name] = {**colours, "colorbar": bar}
        return name

    def _add_axes(
        self, panel: Panel, across: list[float], down: list[float], leaders: dict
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
            axis = {"zeroline": False, "automargin": False, **axis, "domain": domain}
            if key is not None and leaders.setdefault((letter, key), suffix) != suffix:
                axis["matches"] = letter + leaders[letter, key]
            self._layout[f"{letter}axis{suffix}"] = {**axis, "anchor": other + suffix}
        return {"xaxis": "x" + suffix, "yaxis": "y" + suffix}

    def _placed(self, trace: Json, place: Json, colours: str | None) -> Json:
        trace = {"showlegend": False, **trace, **place}
        if trace["showlegend"]:
            trace["legendgroup"] = trace["name"]
            trace["showlegend"] = trace["name"] not in self._in_legend
            self._in_legend.add(trace["name"])
        for part in (trace, trace.get("marker", {})):
            if "coloraxis" in part:
                part["coloraxis"] = colours
        return trace

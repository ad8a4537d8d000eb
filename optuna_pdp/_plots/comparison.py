"""A waterfall from one setting's value to another's."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optuna_pdp._plots import style
from optuna_pdp._plots.scale import TICK_FORMAT
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import NARROWEST, Json, Medium, listed
from optuna_pdp._plots.text import hover, markup, width_of, wrap
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.elements import Step
from optuna_pdp._views.records import ComparisonRecord

KINDS = {
    "setting": ("The model's value", style.SETTING),
    "better": ("Better", style.CURVE),
    "worse": ("Worse", style.SECOND),
    "unsure": ("Could be either", "#b4b4b4"),
    "rest": ("The rest", "#cdbf9f"),
}
THICKNESS = 0.5  # in rows


def label_lines(step: Step, letters: int) -> list[str]:
    detail = wrap(step.detail, letters, 2) if step.detail and step.kind != "rest" else []
    return [*wrap(step.label, letters, 3), *detail, *wrap(step.finding, letters)]


def by_kind(record: ComparisonRecord) -> Iterator[tuple[str, list[int], Floats]]:
    """The rows of each kind, and their starts, ends and intervals."""
    for kind in KINDS:
        if rows := [row for row, step in enumerate(record.steps) if step.kind == kind]:
            steps = (record.steps[row] for row in rows)
            yield kind, rows, np.array([(s.start, s.end, s.lower, s.upper) for s in steps]).T


def connections(record: ComparisonRecord) -> tuple[Floats, Floats]:
    """The x and y of lines from the end of each step down to the next, with gaps between them."""
    pairs = [((s.end, s.end, np.nan), (i, i + 1, np.nan)) for i, s in enumerate(record.steps[:-1])]
    x, y = np.concatenate(np.array(pairs), axis=1)
    return x, y


def comparison_section(record: ComparisonRecord, medium: Medium) -> Section:
    x, y = connections(record)
    line = {"color": style.GREY, "width": 1, "dash": "dot"}
    traces: list[Json] = [
        {"type": "scatter", "mode": "lines", "x": listed(x), "y": listed(y), "line": line}
        | {"hoverinfo": "skip"}
    ]
    for kind, rows, (start, end, lower, upper) in by_kind(record):
        name, colour = KINDS[kind]
        marker = {"color": colour, "opacity": style.bar_opacity(record.caption.trusted)}
        texts = [_hover_text(record.steps[row]) for row in rows]
        shared = {"y": rows, "hovertext": texts, "hoverinfo": "text", "legendgroup": name}
        point = {"type": "scatter", "mode": "markers", "x": listed(end), **shared}
        point["error_x"] = style.error_bars(end, lower, upper)
        if kind == "setting":
            marker = {"color": colour, "symbol": "diamond", "size": 11}
            traces.append({**point, "name": name, "marker": marker, "showlegend": True})
            continue
        bar: Json = {
            "type": "bar",
            "orientation": "h",
            "base": listed(start),
            "x": listed(end - start),
        }
        bar |= {"width": THICKNESS, "offset": -THICKNESS / 2, "marker": marker}
        traces.append({**bar, **shared, "name": name, "showlegend": True})
        traces.append({**point, "marker": {"color": style.INTERVAL, "size": 4}})
    letters = min(48, medium.letters(0.5 * (medium.width or NARROWEST)))
    labels = [label_lines(step, letters) for step in record.steps]
    yaxis = {
        "tickvals": list(range(len(labels))),
        "ticktext": list(map(markup, labels)),
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
        "ticklen": 6,
        "ticks": "outside",
        "tickcolor": "rgba(0,0,0,0)",
    }
    title = {"text": markup(wrap(record.target_name, 40, 2)), "standoff": 4}
    xaxis = {"title": title, "range": list(record.extent), "tickformat": TICK_FORMAT}
    xaxis["uirevision"] = f"from {record.steps[0].end:.6g} to {record.steps[-1].end:.6g}"
    panel = Panel(traces, xaxis, yaxis, below=3.5 * medium.line_height)
    widest = max(width_of(line) for lines in labels for line in lines)
    height = len(labels) * (max(map(len, labels)) + 0.5) * medium.line_height
    return Section(record, [[panel]], row_height=height, left=0.56 * medium.font_size * widest + 22)


def _hover_text(step: Step) -> str:
    return "<br>".join(hover(text) for text in (step.label, step.detail, step.finding) if text)

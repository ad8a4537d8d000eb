"""The axis of a parameter, and axes of labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._plots.style import Json, Medium
from optuna_pdp._plots.text import Escape, escape, markup, width_of, wrap
from optuna_pdp._views.elements import ChoiceAxis, NumberAxis, ParameterAxis
from optuna_pdp._words import numbered_if_equal

_TURNED_LETTERS = 24


@dataclass(frozen=True)
class Axis:
    layout: Json
    depth: float  # the pixels that its ticks and title take


def parameter_axis(
    axis: ParameterAxis,
    medium: Medium,
    length: float,
    *,
    horizontal: bool = True,
    escaped: Escape = escape,
) -> Axis:
    title = wrap(axis.name, medium.letters(length), 4)
    if axis.presence:
        title += wrap(axis.presence, medium.letters(length), 3)
    if isinstance(axis, NumberAxis):
        ticks = Axis(_numeric_ticks(axis, length), (1.5 if horizontal else 3) * medium.line_height)
    else:
        remarks = [f"n={count:,}" for count in axis.counts]
        ticks = label_ticks(axis.labels, medium, length, horizontal, escaped, remarks)
    text = {"text": markup(title, escaped), "font": {"size": medium.font_size}}
    depth = ticks.depth + (len(title) + 1.2) * medium.line_height
    return Axis({**ticks.layout, "title": text | {"standoff": 4}}, depth)


def label_ticks(
    labels: Sequence[str],
    medium: Medium,
    length: float,
    horizontal: bool,
    escaped: Escape = escape,
    remarks: Sequence[str] = (),
) -> Axis:
    """Ticks at 0, 1, 2, ... Plotly would take labels such as "10" or None for data."""
    room = length / len(labels)
    letters = int((room - 6) / (0.57 * medium.font_size))
    longest = max(map(width_of, labels))
    remark_fits = room >= 0.57 * medium.font_size * max(map(len, remarks), default=3)
    level = horizontal and remark_fits and (longest <= letters or letters >= 9)
    if level:
        lines = [wrap(label, letters + 1, 4) for label in labels]
    else:
        most_lines = min(3, max(1, int(room / medium.line_height) - bool(remarks)))
        lines = [wrap(label, _TURNED_LETTERS, most_lines) for label in labels]
    texts = numbered_if_equal([markup(wrapped, escaped) for wrapped in lines])
    stacked = level or room >= 2.2 * medium.line_height
    if remarks:
        joint = "<br>" if stacked else ", "
        texts = tuple(f"{text}{joint}{remark}" for text, remark in zip(texts, remarks, strict=True))
    if level:
        depth = (max(map(len, lines)) + bool(remarks) + 0.5) * medium.line_height
    else:
        widest = max(5, min(longest, _TURNED_LETTERS)) + (0 if stacked or not remarks else 7)
        depth = 0.6 * medium.font_size * (widest + 1)
    every = math.ceil(medium.font_size / room)  # the hover text names the others
    layout = {
        "type": "linear",
        "tickvals": list(range(0, len(labels), every)),
        "ticktext": list(texts[::every]),
        "tickangle": -90 if horizontal and not level else 0,
        "range": [-0.5, len(labels) - 0.5],
        "showgrid": False,
    }
    return Axis(layout, depth)


def _numeric_ticks(axis: NumberAxis, length: float) -> Json:
    most = max(3, min(8, int(length / 42)))
    layout: Json = {"type": "log" if axis.log else "linear", "exponentformat": "e"}
    layout |= {"nticks": most, "tickangle": 0}
    ticks: list[float] = []
    if 0 < len(axis.levels) <= most + 1:
        ticks = list(axis.levels)
    elif axis.log:
        ticks = log_ticks(*axis.extent, most)
    if ticks:
        layout |= {"tickvals": ticks, "ticktext": [axis.label(tick) for tick in ticks]}
    return layout


def log_ticks(low: float, high: float, most: int) -> list[float]:
    """Round values, written in full. Plotly's own would label 0.02 with a bare 2."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for digits in ((1, 2, 5), (1, 3), (1,)):
        ticks = [float(f"{digit}e{power}") for power in powers for digit in digits]
        ticks = [tick for tick in ticks if low / 1.1 <= tick <= high * 1.1]
        if len(ticks) <= most:
            break
    return ticks[:: math.ceil(len(ticks) / most)] if len(ticks) > 1 else []


def bounded(axis: ParameterAxis, layout: Json) -> Json:
    """The layout with a range that holds all that is drawn, and a small margin."""
    if isinstance(axis, ChoiceAxis):
        return layout
    ends = np.log10(axis.extent) if axis.log else np.array(axis.extent)
    span = ends + np.ptp(ends) * np.array([-0.03, 0.03])
    return {**layout, "range": span.tolist(), "showgrid": False}

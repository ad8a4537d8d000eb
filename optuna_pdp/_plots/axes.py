"""The axis of a parameter, and axes of labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._plots.style import Json, Medium
from optuna_pdp._plots.text import Escape, escape, markup, width_of, wrap
from optuna_pdp._plots.ticks import round_ticks, tick_label
from optuna_pdp._views.elements import ChoiceAxis, NumberAxis, ParameterAxis
from optuna_pdp._words import numbered_if_equal

_TURNED_LETTERS, _TURNED_ON_A_CARD = 24, 15
_NARROW = 110  # pixels, along which level ticks would touch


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
        title += wrap(str(axis.presence), medium.letters(length), 3)
    if isinstance(axis, NumberAxis):
        ticks = _numeric_ticks(axis, medium, length, horizontal)
    else:
        remarks = [f"n={count:,}" for count in axis.counts]
        ticks = label_ticks(axis.labels, medium, length, horizontal, escaped, remarks)
    text = {"text": markup(title, escaped)}
    depth = ticks.depth + (len(title) + 1.2) * medium.line_height
    # The page keeps a zoom under this key, wherever the panel moves. Links hold it, so it
    # must never change.
    condition = f"{axis.presence.condition} " if axis.presence else ""
    key = f"{axis.name} {condition}{ticks.layout['type']}"
    return Axis({**ticks.layout, "title": text | {"standoff": 4}, "uirevision": key}, depth)


def label_ticks(
    labels: Sequence[str],
    medium: Medium,
    length: float,
    horizontal: bool,
    escaped: Escape = escape,
    remarks: Sequence[str] = (),
) -> Axis:
    """Ticks at 0, 1, 2, ... Plotly would take labels such as "10" or None for data."""
    room, turned = length / len(labels), _TURNED_ON_A_CARD if medium.height else _TURNED_LETTERS
    letters = int((room - 6) / (0.57 * medium.font_size))
    longest = max(map(width_of, labels))
    remark_fits = room >= 0.57 * medium.font_size * max(map(len, remarks), default=3)
    level = horizontal and remark_fits and (longest <= letters or letters >= 9)
    if level:
        lines = [wrap(label, letters + 1, 4) for label in labels]
    else:
        most_lines = min(3, max(1, int(room / medium.line_height) - bool(remarks)))
        lines = [wrap(label, turned, most_lines) for label in labels]
    texts = numbered_if_equal([markup(wrapped, escaped) for wrapped in lines])
    stacked = level or room >= 2.2 * medium.line_height
    if remarks:
        joint = "<br>" if stacked else ", "
        texts = tuple(f"{text}{joint}{remark}" for text, remark in zip(texts, remarks, strict=True))
    if level:
        depth = (max(map(len, lines)) + bool(remarks) + 0.5) * medium.line_height
    else:
        widest = max(5, min(longest, turned)) + (0 if stacked or not remarks else 7)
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


def _numeric_ticks(axis: NumberAxis, medium: Medium, length: float, horizontal: bool) -> Axis:
    is_turned = horizontal and length < _NARROW
    is_level = horizontal and not is_turned
    layout: Json = {"type": "log" if axis.log else "linear", "tickformat": f".{axis.digits + 2}~g"}
    layout |= {"tickangle": -90} if is_turned else {"autotickangles": [0, 45]}

    def fits(ticks: Sequence[float]) -> bool:
        widest = max(len(tick_label(tick, axis.digits)) for tick in ticks)
        room = (0.6 * widest + 1.2 if is_level else 1.6) * medium.font_size
        places = np.log(ticks) if axis.log else np.array(ticks)
        span = np.ptp(np.log(axis.extent) if axis.log else axis.extent)
        return len(ticks) < 2 or bool(np.diff(places).min() * 0.9 * length >= room * span)

    ticks: Sequence[float] = ()
    if axis.levels and fits(axis.levels):
        ticks = axis.levels
    elif axis.log or medium.height or length < 1.5 * _NARROW:  # Plotly's own might be one.
        choices = [
            round_ticks(*axis.extent, most, axis.log, axis.integer) for most in range(8, 1, -1)
        ]
        ticks = next(filter(fits, choices), choices[-1])
    if ticks:
        layout |= {"tickvals": list(ticks), "ticktext": [tick_label(t, axis.digits) for t in ticks]}
    return Axis(layout, (1.5 if is_level else 3) * medium.line_height)


def bounded(axis: ParameterAxis, layout: Json) -> Json:
    """The layout with a range that holds all that is drawn, and a small margin."""
    if isinstance(axis, ChoiceAxis):
        return layout
    ends = np.log10(axis.extent) if axis.log else np.array(axis.extent)
    span = ends + np.ptp(ends) * np.array([-0.03, 0.03])
    return {**layout, "range": span.tolist(), "showgrid": False}

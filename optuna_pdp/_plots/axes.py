"""The axis of a parameter, and axes of labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._plots.style import NARROWEST, Json, Medium
from optuna_pdp._plots.text import Escape, escape, markup, width_of, wrap
from optuna_pdp._plots.ticks import round_ticks, tick_label, zoomable_ticks
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import numbered_if_equal
from optuna_pdp._views.elements import NumberAxis, ParameterAxis

_TURNED_LETTERS, _TURNED_ON_A_CARD = 24, 15
_MOST_LEVEL_LINES = 4
_LABELS_SHARE = 0.45  # of the figure's width
NARROW = 110  # pixels, along which level ticks would touch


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


def gap_between(axes: Sequence[ParameterAxis], medium: Medium) -> float:
    """Wide enough for half a label from each side, since ticks may stand at both panels' edges."""
    widths = [
        len(tick_label(tick, axis.digits))
        for axis in axes
        if isinstance(axis, NumberAxis)
        for tick in round_ticks(*axis.extent, 8, axis.log)
    ]
    return max(20, 0.56 * medium.font_size * max(widths, default=0))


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
    level = level and all(len(wrap(label, letters + 1)) <= _MOST_LEVEL_LINES for label in labels)
    if level:
        lines = [wrap(label, letters + 1) for label in labels]
    else:
        most_lines = min(3, max(1, int(room / medium.line_height) - bool(remarks)))
        # A label is shortened only once it has its full share of the figure.
        most = (
            turned if medium.height else medium.letters(_LABELS_SHARE * (medium.width or NARROWEST))
        )
        while turned < most and any(len(wrap(label, turned)) > most_lines for label in labels):
            turned += 2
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
    is_turned = horizontal and length < NARROW
    is_level = horizontal and not is_turned
    layout: Json = {"type": "log" if axis.log else "linear", "tickformat": f".{axis.digits + 2}~g"}
    layout |= {"tickangle": -90} if is_turned else {"autotickangles": [0, 45]}

    ends = _shown_range(axis)

    def fits(ticks: Sequence[float]) -> bool:
        if axis.integer and any(tick % 1 for tick in ticks):
            return False
        widest = max((len(tick_label(tick, axis.digits)) for tick in ticks), default=0)
        room = (0.6 * widest + 0.7 if is_level else 1.4) * medium.font_size
        gaps = np.diff(np.log10(ticks) if axis.log else ticks)
        return bool(np.all(gaps * length >= room * np.ptp(ends)))

    if axis.levels and fits(axis.levels):
        labels = [tick_label(level, axis.digits) for level in axis.levels]
        layout |= {"tickvals": list(axis.levels), "ticktext": labels}
    elif axis.log or medium.height or length < 1.5 * NARROW:  # Plotly's own might be one.
        low, high = (10**ends if axis.log else ends).tolist()
        layout |= zoomable_ticks(low, high, axis.log, fits)
    if np.ptp(ends):
        layout["range"] = ends.tolist()
    return Axis(layout, (1.5 if is_level else 3) * medium.line_height)


def _shown_range(axis: NumberAxis) -> Floats:
    """All that is drawn, and a small margin; on a log axis, as powers of ten."""
    ends = np.log10(axis.extent) if axis.log else np.array(axis.extent)
    return ends + np.ptp(ends) * np.array([-0.04, 0.04])

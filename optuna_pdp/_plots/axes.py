"""The axis of a parameter, and axes of labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._plots.style import Json, Look
from optuna_pdp._plots.text import Escape, escape, markup, width_of, wrap
from optuna_pdp._trials.categorical import Categorical, numbered_if_equal
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.table import Table

_TURNED_LETTERS = 24


@dataclass(frozen=True)
class Axis:
    layout: Json
    depth: float  # the pixels that its ticks and title take


def parameter_axis(
    table: Table,
    column: int,
    look: Look,
    length: float,
    *,
    horizontal: bool = True,
    escaped: Escape = escape,
) -> Axis:
    parameter = table.space.parameters[column]
    positions = table.positions[:, column]
    title = wrap(parameter.name, look.letters(length), 4)
    if (n_present := np.isfinite(positions).sum()) < len(positions):
        condition = table.space.condition(column)
        when = f"if {condition}" if condition else "not in every trial"
        title += wrap(f"{when} (n={n_present:,})", look.letters(length), 3)
    if isinstance(parameter, Numeric):
        ticks = Axis(
            _numeric_ticks(parameter, _extent(table, column, parameter), length),
            (1.5 if horizontal else 3) * look.line_height,
        )
    else:
        counts = np.bincount(
            positions[~np.isnan(positions)].astype(int), None, len(parameter.labels)
        )
        remarks = [f"n={count:,}" for count in counts]
        ticks = label_ticks(parameter.labels, look, length, horizontal, escaped, remarks)
    text = {"text": markup(title, escaped), "font": {"size": look.font_size}}
    depth = ticks.depth + (len(title) + 1.2) * look.line_height
    return Axis({**ticks.layout, "title": text | {"standoff": 4}}, depth)


def label_ticks(
    labels: Sequence[str],
    look: Look,
    length: float,
    horizontal: bool,
    escaped: Escape = escape,
    remarks: Sequence[str] = (),
) -> Axis:
    """Ticks at 0, 1, 2, ... Plotly would take labels such as "10" or None for data."""
    room = length / len(labels)
    letters = int((room - 6) / (0.57 * look.font_size))
    longest = max(map(width_of, labels))
    remark_fits = room >= 0.57 * look.font_size * max(map(len, remarks), default=3)
    level = horizontal and remark_fits and (longest <= letters or letters >= 9)
    if level:
        lines = [wrap(label, letters + 1, 4) for label in labels]
    else:
        most_lines = min(3, max(1, int(room / look.line_height) - bool(remarks)))
        lines = [wrap(label, _TURNED_LETTERS, most_lines) for label in labels]
    texts = numbered_if_equal([markup(wrapped, escaped) for wrapped in lines])
    stacked = level or room >= 2.2 * look.line_height
    if remarks:
        joint = "<br>" if stacked else ", "
        texts = tuple(f"{text}{joint}{remark}" for text, remark in zip(texts, remarks, strict=True))
    if level:
        depth = (max(map(len, lines)) + bool(remarks) + 0.5) * look.line_height
    else:
        widest = max(5, min(longest, _TURNED_LETTERS)) + (0 if stacked or not remarks else 7)
        depth = 0.6 * look.font_size * (widest + 1)
    every = math.ceil(look.font_size / room)  # the hover text names the others
    layout = {
        "type": "linear",
        "tickvals": list(range(0, len(labels), every)),
        "ticktext": list(texts[::every]),
        "tickangle": -90 if horizontal and not level else 0,
        "range": [-0.5, len(labels) - 0.5],
        "showgrid": False,
    }
    return Axis(layout, depth)


def _numeric_ticks(parameter: Numeric, extent: Floats, length: float) -> Json:
    most = max(3, min(8, int(length / 42)))
    layout: Json = {"type": "log" if parameter.log else "linear", "exponentformat": "e"}
    layout |= {"nticks": most, "tickangle": 0}
    ticks: Sequence[float] = ()
    covered = extent.tolist() == [parameter.low, parameter.high]
    if parameter.discrete and covered and len(legal := parameter.grid(4 * most)) <= most + 1:
        ticks = legal.tolist()
    elif parameter.log:
        ticks = log_ticks(extent[0], extent[1], most)
    if ticks:
        layout |= {"tickvals": ticks, "ticktext": [parameter.label(tick) for tick in ticks]}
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


def position_range(table: Table, column: int) -> list[float]:
    """All that is drawn, with a small margin, in the units of Plotly's `range`."""
    parameter = table.space.parameters[column]
    if isinstance(parameter, Categorical):
        return [-0.5, len(parameter.labels) - 0.5]
    ends = _extent(table, column, parameter)
    ends = np.log10(ends) if parameter.log else ends
    return (ends + np.ptp(ends) * np.array([-0.03, 0.03])).tolist()


def _extent(table: Table, column: int, parameter: Numeric) -> Floats:
    """Pruned and failed trials often lie beyond all completed ones."""
    stopped = [group.positions[:, column] for group in table.stopped]
    positions = np.concatenate([[parameter.low, parameter.high], *stopped])
    positions = positions[positions > (0 if parameter.log else -np.inf)]
    return np.array([positions.min(), positions.max()])

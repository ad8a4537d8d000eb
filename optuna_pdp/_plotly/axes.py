"""The Plotly layouts of axes: for a parameter, for labels, for the target and for its colours.

Plotly measures text only when it draws, so the room that ticks and titles need is estimated here,
from the number of their letters. Lengths are in pixels.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._plotly.style import Escape, Json, Medium, colour_scale, escape, markup
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import numbered_if_equal
from optuna_pdp._views.appearance import width_of, wrap
from optuna_pdp._views.geometry import AXIS_BOTTOM, AXIS_TOP, colour_places
from optuna_pdp._views.records import Cap, NumberAxis, ParameterAxis, TargetAxis
from optuna_pdp._views.ticks import (
    colour_ticks,
    decade_ticks,
    multiples,
    round_ticks,
    tick_label,
    widest_tick_label,
)

TICK_FORMAT = ".7~g"  # up to seven significant digits, without trailing zeros
UNLABELLED = {"title": None, "showticklabels": False}  # for an axis that repeats its neighbour's
NARROW_AXIS = 110  # pixels, along which level ticks would touch
_LEAST_GAP = 20  # pixels between two panels
_END_MARGIN = 0.04  # of a number's range, so that marks at its ends are drawn whole
_COLOUR_BAR_LENGTH = 220  # pixels, to which its title is wrapped
_N_COLOUR_STOPS = 21  # of an uneven colour scale; enough for its steps not to show

_LABEL_LETTER = 0.57  # the width of a letter in a label, in font sizes
_MOST_LEVEL_LINES = 4  # labels that need more are turned
_FEWEST_LEVEL_LETTERS = 9  # in a line; with less room, labels are turned rather than wrapped
_CROSSWISE_LETTERS = 24  # in a line of a label that runs away from its axis
_CROSSWISE_LETTERS_ON_A_CARD = 15  # where such labels take their room from the panel
_MOST_ROOM_FOR_LABELS = 0.45  # of the figure's width, so that the panel keeps the larger part

_MOST_ALIASED_DECADES = 20  # keeps the layout small on an absurdly long axis
_TICK_AIMS = range(2, 9)
_BEST_TICK_AIM = 3  # of aims that give the same ticks; it leaves room for longer labels in a zoom
# Plotly writes out ticks down to 0.000001. This gives them the form of `tick_label`.
_SHORT_FORMS = {
    f"{digit * 10.0**power:.{-power}f}": f"{digit}e{power}"
    for power in (-4, -5, -6)
    for digit in range(1, 10)
}


@dataclass(frozen=True)
class Axis:
    """An axis's Plotly layout, and the room that it needs beside its panel."""

    layout: Json
    depth: float  # the pixels that its ticks and title take


# A parameter's axis


def parameter_axis(
    axis: ParameterAxis,
    medium: Medium,
    length: float,
    *,
    horizontal: bool = True,
    escape_line: Escape = escape,
) -> Axis:
    """Return a parameter's axis, titled with its name and any condition under which it exists."""
    letters = medium.letters_in(length)
    title_lines = wrap(axis.name, letters, most_lines=4)
    if axis.presence:
        title_lines += wrap(str(axis.presence), letters, most_lines=3)

    if isinstance(axis, NumberAxis):
        ticks = _number_ticks(axis, medium, length, horizontal)
    else:
        counts = [f"n={count:,}" for count in axis.counts]
        ticks = label_ticks(axis.labels, medium, length, horizontal, escape_line, counts)

    # The page keeps a zoom under this key, wherever the panel moves. Links hold it, so it
    # must never change.
    condition = f"{axis.presence.condition} " if axis.presence else ""
    zoom_key = f"{axis.name} {condition}{ticks.layout['type']}"

    title = {"text": markup(title_lines, escape_line), "standoff": 4}
    depth = ticks.depth + (len(title_lines) + 1.2) * medium.line_height
    return Axis({**ticks.layout, "title": title, "uirevision": zoom_key}, depth)


def gap_between(axes: Sequence[ParameterAxis], medium: Medium) -> float:
    """Return a gap for panels side by side that holds half a tick's label from each.

    Ticks may stand at the edges of both panels.
    """
    widest = 0
    for axis in axes:
        if isinstance(axis, NumberAxis):
            ticks = round_ticks(*axis.extent, most=max(_TICK_AIMS), log=axis.log)
            widest = max(widest, widest_tick_label(ticks, axis.digits))
    return max(_LEAST_GAP, 0.56 * medium.font_size * widest)


def _number_ticks(axis: NumberAxis, medium: Medium, length: float, horizontal: bool) -> Axis:
    """Return a number's axis without a title: with a tick at each legal value, if those fit."""
    is_turned = horizontal and length < NARROW_AXIS
    is_side_by_side = horizontal and not is_turned
    layout: Json = {"type": "log" if axis.log else "linear", "tickformat": f".{axis.digits + 2}~g"}
    if is_turned:
        layout["tickangle"] = -90
    else:
        layout["autotickangles"] = [0, 45]

    # Plotly takes the range of a log axis as powers of ten.
    ends = np.log10(axis.extent) if axis.log else np.array(axis.extent)
    ends = with_margins(ends, _END_MARGIN)

    def fits(ticks: Sequence[float]) -> bool:
        if axis.integer and any(tick % 1 for tick in ticks):
            return False
        # A label needs its width along the axis, or else the height of a line.
        font_sizes = 0.6 * widest_tick_label(ticks, axis.digits) + 0.7 if is_side_by_side else 1.4
        room = font_sizes * medium.font_size
        gaps = np.diff(np.log10(ticks) if axis.log else ticks)
        return bool(np.all(gaps * length >= room * np.ptp(ends)))

    if axis.levels and fits(axis.levels):
        layout["tickvals"] = list(axis.levels)
        layout["ticktext"] = [tick_label(level, axis.digits) for level in axis.levels]
    elif axis.log or medium.is_card or length < 1.5 * NARROW_AXIS:
        # Left to itself, Plotly might place only one tick.
        low, high = (10**ends if axis.log else ends).tolist()
        layout |= _zoomable_ticks(low, high, axis.log, fits)
    if np.ptp(ends):
        layout["range"] = ends.tolist()

    n_lines = 1.5 if is_side_by_side else 3
    return Axis(layout, n_lines * medium.line_height)


def with_margins(ends: Floats, fraction: float) -> Floats:
    """Return the two ends of a range, each moved outwards by a fraction of its length."""
    return ends + np.ptp(ends) * np.array([-fraction, fraction])


# An axis of labels


def label_ticks(
    labels: Sequence[str],
    medium: Medium,
    length: float,
    horizontal: bool,
    escape_line: Escape = escape,
    remarks: Sequence[str] = (),
) -> Axis:
    """Return an axis without a title that has the labels at 0, 1, 2, ..., each with its remark.

    Given the labels themselves, Plotly would take "10" or None for data. Labels are *level* if they
    stand side by side under the axis. Otherwise they are *crosswise*, and run away from it.
    """
    room = length / len(labels)
    wrapped = _wrap_level(labels, remarks, medium, room) if horizontal else None
    n_remark_lines = 1 if remarks else 0
    is_level = wrapped is not None
    has_room_for_two_lines = is_level or room >= 2.2 * medium.line_height

    if wrapped is not None:
        depth = (max(map(len, wrapped)) + n_remark_lines + 0.5) * medium.line_height
    else:
        most_lines = min(3, max(1, int(room / medium.line_height) - n_remark_lines))
        letters = _crosswise_letters(labels, medium, most_lines)
        wrapped = [wrap(label, letters, most_lines) for label in labels]
        widest = max(5, min(max(map(width_of, labels)), letters))
        if remarks and not has_room_for_two_lines:
            widest += len(", n=100")
        depth = 0.6 * medium.font_size * (widest + 1)

    # Shortening may have made two labels equal.
    texts = numbered_if_equal([markup(lines, escape_line) for lines in wrapped])
    if remarks:
        joint = "<br>" if has_room_for_two_lines else ", "
        texts = tuple(f"{text}{joint}{remark}" for text, remark in zip(texts, remarks, strict=True))

    stride = math.ceil(medium.font_size / room)  # The hover text names those that are skipped.
    layout = {
        "type": "linear",
        "tickvals": list(range(0, len(labels), stride)),
        "ticktext": list(texts[::stride]),
        "tickangle": -90 if horizontal and not is_level else 0,
        "range": [-0.5, len(labels) - 0.5],
        "showgrid": False,
    }
    return Axis(layout, depth)


def _wrap_level(
    labels: Sequence[str], remarks: Sequence[str], medium: Medium, room: float
) -> list[list[str]] | None:
    """Return each label's lines if all can stand side by side in `room` pixels each, else None."""
    letter_width = _LABEL_LETTER * medium.font_size
    if room < letter_width * max(map(len, remarks), default=3):
        return None
    letters = int((room - 6) / letter_width)
    needs_wrapping = max(map(width_of, labels)) > letters
    if needs_wrapping and letters < _FEWEST_LEVEL_LETTERS:
        return None
    wrapped = [wrap(label, letters + 1) for label in labels]
    return wrapped if max(map(len, wrapped)) <= _MOST_LEVEL_LINES else None


def _crosswise_letters(labels: Sequence[str], medium: Medium, most_lines: int) -> int:
    """Return the width to which crosswise labels are wrapped.

    A label is shortened only once it has all the room that the figure can spare.
    """
    if medium.is_card:
        return _CROSSWISE_LETTERS_ON_A_CARD
    letters = _CROSSWISE_LETTERS
    most_letters = medium.letters_in(_MOST_ROOM_FOR_LABELS * medium.assumed_width)
    while letters < most_letters and any(len(wrap(text, letters)) > most_lines for text in labels):
        letters += 2
    return letters


# The target's axis and colours


def target_layout(
    target_axis: TargetAxis,
    medium: Medium,
    length: float,
    floor: float = AXIS_BOTTOM,
    escape_line: Escape = escape,
) -> Json:
    """Return the layout of the target's axis, which starts at the fraction `floor` of its range."""
    ends = [target_axis.transformed_at(floor), target_axis.transformed_at(AXIS_TOP)]
    layout: Json = {
        "range": ends,
        "tickformat": TICK_FORMAT,
        "nticks": 7,
        "uirevision": f"target {'log' if target_axis.log else 'linear'}",
    }
    if target_axis.log:
        layout["range"] = [end / math.log(10) for end in ends]  # as powers of ten
        most_ticks = max(3, min(7, int(length / 25)))
        layout |= log_layout(
            target_axis.value_at(floor), target_axis.value_at(AXIS_TOP), most_ticks
        )
    layout["title"] = {"text": markup(_target_title(target_axis, medium, length), escape_line)}
    return layout


def log_layout(low: float, high: float, most_ticks: int = 7) -> Json:
    """Return the layout of a log axis that shows the values from `low` to `high`."""

    def fits(ticks: Sequence[float]) -> bool:
        # Log ticks are uneven, so the closest two may be 1.6 times nearer than even ones.
        gaps = np.diff(np.log(ticks))
        return bool(np.all(gaps * 1.6 * most_ticks >= np.log(high) - np.log(low)))

    # Without a format, Plotly would label 0.02 with a bare 2.
    return {"type": "log", "tickformat": TICK_FORMAT, **_zoomable_ticks(low, high, True, fits)}


def colour_axis(
    target_axis: TargetAxis,
    palette: list[str],
    medium: Medium,
    drawn: Sequence[Floats],
    ends: tuple[float, float],
    caps: Sequence[Cap] = (),
) -> Json:
    """Return the layout of a colour scale and its bar, for the target's values `drawn`.

    Plotly has no logarithmic colours. So on a log scale, `ends` and the numbers that traces are
    coloured by are logarithms, and only the bar's labels are in the target's units.
    """
    places, labels = colour_ticks(target_axis, drawn, ends, caps)
    title = {
        "text": markup(_target_title(target_axis, medium, _COLOUR_BAR_LENGTH)),
        "side": "right",
    }
    return {
        "colorscale": _colour_stops(palette, target_axis),
        "cmin": ends[0],
        "cmax": ends[1],
        "colorbar": {"title": title, "tickvals": places, "ticktext": labels},
    }


def _colour_stops(palette: list[str], target_axis: TargetAxis) -> list[list[Any]]:
    """Return a palette as a colour scale that gives the axis's detailed range its share."""
    from plotly.colors import sample_colorscale  # here, so that our own import loads no Plotly

    even_scale = colour_scale(palette, target_axis.direction)
    if target_axis.detailed_range is None:
        return even_scale
    fractions = np.linspace(0, 1, _N_COLOUR_STOPS)
    colours = sample_colorscale([colour for _, colour in even_scale], fractions.tolist())
    places = colour_places(target_axis, fractions).tolist()
    return [list(stop) for stop in zip(places, colours, strict=True)]


def _target_title(target_axis: TargetAxis, medium: Medium, length: float) -> list[str]:
    """Return the target's title, as up to three lines of plain text."""
    letters = medium.letters_in(length)
    if target_axis.geometric:
        return [*wrap(target_axis.name, letters, most_lines=2), "(geometric mean)"]
    return wrap(target_axis.name, letters, most_lines=3)


# Ticks that follow a zoom


def _zoomable_ticks(
    low: float, high: float, log: bool, fits: Callable[[Sequence[float]], bool]
) -> Json:
    """Return the layout that makes Plotly place as many ticks as fit, and two if at all possible.

    Plotly keeps listed ticks wherever a zoom goes, so it must place its own. It is told how many to
    aim for, and that number is found by following its rule.
    """

    def merit(aim: int) -> tuple[bool, bool, int, int]:
        ticks = _plotly_log_ticks(low, high, aim) if log else _plotly_even_ticks(low, high, aim)
        do_fit = fits(ticks)
        # Of ticks that fit, more are better. Of those that do not, fewer are.
        merit_of_count = len(ticks) if do_fit else -len(ticks)
        return len(ticks) > 1, do_fit, merit_of_count, -abs(aim - _BEST_TICK_AIM)

    layout: Json = {"nticks": max(_TICK_AIMS, key=merit) if low < high else _BEST_TICK_AIM}
    return layout | _log_labels(low, high) if log else layout


def _log_labels(low: float, high: float) -> Json:
    """Return the layout that keeps the labels of a log axis short and apart, in any zoom.

    On about one decade, Plotly ticks every digit, and the labels of 7, 8 and 9 run together. So at
    that spacing, which it calls "D1", labels get a format of their own. Aliases then turn those of
    1, 2 and 5 back, and blank the others.
    """
    aliases = dict(_SHORT_FORMS) if low < 1e-3 else {}
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for power in powers[:_MOST_ALIASED_DECADES]:
        exponent = f"{power:+d}".replace("-", "−")  # Plotly writes a true minus sign.
        for digit in range(1, 10):
            label = tick_label(float(f"{digit}e{power}")) if digit in (1, 2, 5) else ""
            aliases[f"{digit}e{exponent}"] = label
    every_digit = {"dtickrange": ["D1", "D1"], "value": ".0e"}
    return {"labelalias": aliases, "tickformatstops": [every_digit]}


def _plotly_log_ticks(low: float, high: float, aim: int) -> list[float]:
    """Return the ticks that plotly.js labels on a log axis whose "nticks" is `aim`."""
    start = math.log10(low)
    end = math.log10(high)
    decades_per_tick = (end - start) / aim
    if decades_per_tick > 0.7:
        digits = [1]
    elif end - start < 1:
        return _plotly_even_ticks(low, high, 1.5 * aim)
    else:
        digits = [1, 2, 5]  # Where it ticks every digit, `_log_labels` leaves only these a label.
    stride = math.ceil(decades_per_tick)
    powers = range(math.floor(start), math.ceil(end) + 1)
    return decade_ticks(digits, [power for power in powers if power % stride == 0], low, high)


def _plotly_even_ticks(low: float, high: float, aim: float) -> list[float]:
    """Return the ticks that plotly.js places on a linear axis whose "nticks" is `aim`."""
    rough_step = (high - low) / aim
    unit = 10.0 ** math.floor(math.log10(rough_step))
    factor = next((factor for factor in (2, 5) if factor * unit > rough_step), 10)
    return multiples(unit * factor, low, high)

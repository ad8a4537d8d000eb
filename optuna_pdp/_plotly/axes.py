"""Users' text as Plotly text. Plotly reads tags, entities, `%{...}` and `$...$` as markup.

Round values along an axis or a colour bar, and their labels.

The axis of a parameter, and axes of labels.

The target's axis and colours.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._plotly.style import NARROWEST, Json, Medium, colour_scale
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import numbered_if_equal
from optuna_pdp._views.records import NumberAxis, ParameterAxis, TargetAxis

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "%{": "&#37;{"}
_MARKUP = re.compile(r"[&<>$]|%\{")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_SEAM = re.compile(r"(?<=[_./-])|(?<=[a-z])(?=[A-Z])")
_LONGEST_HOVER_LINE = 70
LONGEST_ENTRY = 56  # letters, which fit in the legend of a narrow figure

Escape = Callable[[str], str]


def escape(text: str) -> str:
    return _MARKUP.sub(lambda found: _ENTITIES[found[0]], _visible(text))


def escape_3d(text: str) -> str:
    """3D axes read tags but not entities. A zero-width space breaks up what they would read."""
    return re.sub(r"[<&]|%(?=\{)", "\\g<0>\u200b", _visible(text))


def width_of(text: str) -> int:
    """In Latin characters."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def wrap(text: str, width: int, most_lines: int | None = None) -> list[str]:
    """Lines that break after a space or a separator where they can. Too long a text loses its
    middle, since names tend to differ at their ends."""
    text = _visible(text)
    if width_of(text) <= width:
        return [text]
    lines = [""]
    for word in re.findall(r"[^ ]* |[^ ]+", text):
        for piece in [word] if width_of(word) <= width else _SEAM.split(word):
            for part in [piece] if width_of(piece) <= width else piece:
                if lines[-1] and width_of(lines[-1] + part.rstrip()) > width:
                    lines.append("")
                lines[-1] += part
    if most_lines is not None and len(lines) > most_lines:
        half = max(1, (width - 1) * len(text) // (2 * width_of(text)))
        rest = "".join(lines[most_lines - 1 :])
        lines = [*lines[: most_lines - 1], f"{rest[:half]}…{rest[-half:]}"]
    return [line.removesuffix(" ") for line in lines]


def markup(lines: Iterable[str], escaped: Escape = escape) -> str:
    return "<br>".join(map(escaped, lines))


def hover(text: str) -> str:
    return markup(wrap(text, _LONGEST_HOVER_LINE))


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


_AIMS = range(2, 9)
# With a higher aim, a log axis zoomed to about one decade labels every digit.
_BEST_AIM = 3
_SHORT_FORMS = {
    f"{digit * 10.0**power:.{-power}f}": f"{digit}e{power}"
    for power in (-4, -5, -6)
    for digit in range(1, 10)
}


def round_ticks(
    low: float, high: float, most: int, log: bool, whole: bool = False, inside: bool = False
) -> list[float]:
    """From two to about `most` of them. Unless `inside`, they may lie just beyond the ends."""
    if not low < high:
        return [low]
    reach, margin = (1.0, 0.0) if inside else (1.1, 0.02 * (high - low))
    if log:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for digits in ((1, 2, 5), (1, 3), (1,)):
            ticks = [float(f"{digit}e{power}") for power in powers for digit in digits]
            ticks = [tick for tick in ticks if low / reach <= tick <= high * reach]
            if len(ticks) <= most:
                break
        if len(ticks) > 1:
            return ticks[:: min(math.ceil(len(ticks) / most), len(ticks) - 1)]
    power, found = math.floor(math.log10(high - low)), [low, high]
    for step in (digit * 10.0**p for p in range(power, power - 3, -1) for digit in (5, 2, 1)):
        counts = np.arange(math.ceil((low - margin) / step), math.floor((high + margin) / step) + 1)
        if (len(counts) > most and found != [low, high]) or (whole and step < 1):
            break
        ticks = [float(f"{count * step:.14g}") for count in counts if count > 0 or not log]
        found = ticks if len(ticks) > 1 else found
    return found


def tick_label(value: float, digits: int = 4) -> str:
    if 0 < abs(value) < 1e-3:
        return re.sub(r"\.?0*e-0?", "e-", f"{value:.{digits - 1}e}")
    return re.sub(r"e\+0?", "e", f"{value:.{max(digits, 6)}g}")


def zoomable_ticks(
    low: float, high: float, log: bool, fits: Callable[[Sequence[float]], bool]
) -> Json:
    """For an axis that shows this range: as many ticks as fit, and two if at all possible.

    Plotly keeps listed ticks wherever a zoom goes, so it must place its own. It is told how many to
    aim for, and that number is found by following its rule."""

    def merit(aim: int) -> tuple[bool, bool, int, int]:
        ticks = _log_ticks(low, high, aim) if log else _multiples(low, high, aim)
        do_fit = fits(ticks)
        return len(ticks) > 1, do_fit, len(ticks) if do_fit else -len(ticks), -abs(aim - _BEST_AIM)

    aim = max(_AIMS, key=merit) if low < high else _BEST_AIM
    return {"nticks": aim} | ({"labelalias": _SHORT_FORMS} if log and low < 1e-3 else {})


def _log_ticks(low: float, high: float, aim: int) -> list[float]:
    start, end = math.log10(low), math.log10(high)
    stride, digits = (end - start) / aim, list(range(1, 10))
    if stride > 0.7:
        digits = [1]
    elif end - start < 1:
        return _multiples(low, high, 1.5 * aim)
    elif stride > 0.3:
        digits = [1, 2, 5]
    powers = (p for p in range(math.floor(start), math.ceil(end) + 1) if p % math.ceil(stride) == 0)
    ticks = (float(f"{digit}e{power}") for power in powers for digit in digits)
    return [tick for tick in ticks if low <= tick <= high]


def _multiples(low: float, high: float, aim: float) -> list[float]:
    rough = (high - low) / aim
    unit = 10.0 ** math.floor(math.log10(rough))
    step = unit * next((factor for factor in (2, 5) if factor * unit > rough), 10)
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [float(f"{count * step:.14g}") for count in counts]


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


TICK_FORMAT = ".7~g"


def target_layout(
    scale: TargetAxis, medium: Medium, length: float, floor: float = -0.06, escaped: Escape = escape
) -> Json:
    ends = [scale.height_at(floor), scale.height_at(1.06)]
    layout: Json = {"range": ends, "tickformat": TICK_FORMAT, "nticks": 7}
    layout["uirevision"] = f"target {'log' if scale.log else 'linear'}"
    if scale.log:
        layout["range"] = [end / math.log(10) for end in ends]
        layout |= log_layout(scale.at(floor), scale.at(1.06), max(3, min(7, int(length / 25))))
    return {**layout, "title": _title(scale, medium, length, escaped)}


def log_layout(low: float, high: float, most: int = 7) -> Json:
    """Without a format, Plotly would label 0.02 with a bare 2."""

    def fits(ticks: Sequence[float]) -> bool:
        return bool(np.all(np.diff(np.log(ticks)) * 1.6 * most >= np.log(high) - np.log(low)))

    return {"type": "log", "tickformat": TICK_FORMAT, **zoomable_ticks(low, high, True, fits)}


def colour_axis(
    scale: TargetAxis,
    palette: list[str],
    medium: Medium,
    drawn: Sequence[Floats],
    ends: tuple[float, float],
) -> Json:
    """For the values `drawn`, between these heights, since Plotly has no logarithmic colours."""
    places, labels = colour_ticks(scale, drawn, ends)
    title = _title(scale, medium, 220, escape) | {"side": "right"}
    return {
        "colorscale": colour_scale(palette, scale.direction),
        "cmin": ends[0],
        "cmax": ends[1],
        "colorbar": {"title": title, "tickvals": places, "ticktext": labels},
    }


def colour_ticks(
    scale: TargetAxis, drawn: Sequence[Floats], ends: tuple[float, float]
) -> tuple[list[float], list[str]]:
    """Heights and labels. An end whose colour also stands for values beyond it says so."""
    heights, near = scale.heights(np.concatenate(drawn, axis=None)), 0.07 * (ends[1] - ends[0])
    values = round_ticks(
        scale.value_of(ends[0]), scale.value_of(ends[1]), 7, scale.log, inside=True
    )
    places = scale.heights(np.array(values)).tolist()
    ticks = {at: tick_label(value, scale.digits) for at, value in zip(places, values, strict=True)}
    for end, side, sign in zip(ends, (-1, 1), "≤≥", strict=True):
        if np.any(side * (heights - end) > near):
            ticks = {at: label for at, label in ticks.items() if abs(at - end) > near}
            rounded = float(f"{scale.value_of(end):.{scale.digits - 1}g}")
            ticks[end] = f"{sign} {tick_label(rounded, scale.digits)}"
    return sorted(ticks), [ticks[at] for at in sorted(ticks)]


def _title(scale: TargetAxis, medium: Medium, length: float, escaped: Escape) -> Json:
    lines = wrap(scale.name, medium.letters(length), 2 if scale.geometric else 3)
    lines += ["(geometric mean)"] if scale.geometric else []
    return {"text": markup(lines, escaped)}

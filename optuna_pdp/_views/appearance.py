"""The colours and the words of a figure, as Plotly and matplotlib both show them.

All text here is plain. Each back end escapes it in its own way, after it has been wrapped. Widths
are counted in *letters*: a Latin character is one, and a wide East Asian one is two.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from optuna_pdp._views.records import (
    Cap,
    Caption,
    ComparisonStep,
    Curve,
    ImportanceRecord,
    OverlayRecord,
    Record,
    Surface,
)

# Mid tones, which show on light and on dark backgrounds.
BLUE = "#2f7fd1"
ORANGE = "#e8833a"
GREEN = "#21a38c"
GREY = "#808080"
WARNING = "#e5484d"
STAR_COLOUR = "#f5a300"
STAR_OUTLINE = "#444"
SETTING_COLOUR = "#d6249f"
INFEASIBLE_COLOUR = "#909090"  # and hollow, so that no colour has to tell it from a feasible trial

# Entries of the legend.
CURVE_NAME = "Partial dependence"
BAND_NAME = "95% band"
UNSUPPORTED_NAME = "Too few trials to tell"
SETTING_NAME = "This setting"
STATUS_NAMES = {
    "feasible": "Trials",
    "infeasible": "Infeasible trials",
    "recommended": "Recommended",
    "best": "Best trial",
    "pruned": "Pruned trials",
    "failed": "Failed trials",
}
IMPORTANCE_NAMES = {"space": "Anywhere", "best": "Near the best", "ard": "ARD importance"}

STARRED = ("recommended", "best")  # the statuses that are drawn as a star
LONGEST_NAME = 56  # letters, which fit in the legend of a narrow figure
N_CONTOURS = 16
LEAST_WRITTEN_SHARE = 0.005  # in a cell of the heat map; a smaller one would read 0.00

_IMPORTANCE_MEANINGS = {
    "space": "Anywhere: over the whole search space.",
    "best": "Near the best: around the best trials.",
    "ard": "ARD: how quickly the result changes along each parameter.",
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_WORD_WITH_ITS_SPACE = re.compile(r"[^ ]* |[^ ]+")
# After a separator, or before a capital in camelCase.
_BREAK_IN_A_NAME = re.compile(r"(?<=[_./-])|(?<=[a-z])(?=[A-Z])")


class LineStyle(NamedTuple):
    """A line's colour, and its width in pixels."""

    colour: str
    width: float


# The strip under a retuned curve. The widths tell the grades apart in grey too.
GRADE_STYLES = {
    "fine": LineStyle(GREEN, 7.0),
    "unsure": LineStyle("#bdbdbd", 4.5),
    "worse": LineStyle(WARNING, 1.5),
}


class StepStyle(NamedTuple):
    """The entry in the legend and the colour of one kind of row in a comparison."""

    name: str
    colour: str


STEP_STYLES = {
    "setting": StepStyle("Result", SETTING_COLOUR),
    "better": StepStyle("Better", BLUE),
    "worse": StepStyle("Worse", ORANGE),
    "unsure": StepStyle("Could be either", "#b4b4b4"),
    "rest": StepStyle("The rest", "#cdbf9f"),
}


# Captions and labels


class Paragraph(NamedTuple):
    """A part of a caption that starts on a line of its own."""

    text: str
    is_warning: bool = False  # it says not to trust the figure


def caption_paragraphs(
    records: Sequence[Record], kind: str | None, letters: int
) -> Iterator[Paragraph]:
    """Yield the caption of a figure, not yet wrapped.

    Args:
        records: All that the figure shows, one for each target.
        kind: "verdict" for the verdict alone, "short" for that and a line of remarks, "full" for
            every remark and note, or None for no caption.
        letters: The width of a line, which decides what a short caption has room for.
    """
    for record in records:
        # A figure with nothing to draw always says why.
        record_kind = "full" if record.is_empty else kind
        if not record_kind:
            continue
        for subject, caption in record.captions.items():
            subjects = []
            if len(records) > 1:
                subjects.append(record.target_name)
            if isinstance(record, OverlayRecord):
                subjects.append(subject)  # a study's name
            yield from _paragraphs_of(caption, subjects, record_kind, letters)

    if kind in ("short", "full"):
        yield from _explain_importances(records)


def _paragraphs_of(
    caption: Caption, subjects: Sequence[str], kind: str, letters: int
) -> Iterator[Paragraph]:
    """Yield one model's verdict, headed by the names in `subjects`, and then its remarks."""
    heading = "".join(f"{shorten(name, LONGEST_NAME)}: " for name in subjects if name)
    verdict = heading + caption.verdict
    if kind == "short" and len(verdict) > letters and caption.brief_verdict:
        verdict = heading + caption.brief_verdict
    yield Paragraph(verdict, is_warning=not caption.is_trusted)

    if kind == "full":
        for remark in (*caption.remarks, *caption.notes):
            yield Paragraph(str(remark))
    elif kind == "short":
        # Where several models share the caption, each gets only its cautions.
        remarks = caption.brief(0 if subjects else letters)
        if remarks:
            yield Paragraph(remarks)


def _explain_importances(records: Sequence[Record]) -> Iterator[Paragraph]:
    """Yield what each kind of importance in the figure means, if it has any."""
    kinds: set[str] = set()
    for record in records:
        if isinstance(record, ImportanceRecord):
            kinds.update(record.shares)
    if kinds:
        meanings = [meaning for kind, meaning in _IMPORTANCE_MEANINGS.items() if kind in kinds]
        yield Paragraph(" ".join(meanings))


def step_label_lines(step: ComparisonStep, letters: int) -> list[str]:
    """Return the lines beside a row of a comparison: its label, its detail and its finding."""
    lines = wrap(step.label, letters, most_lines=3)
    if step.detail and step.kind != "rest":
        lines += wrap(step.detail, letters, most_lines=2)
    return lines + wrap(step.finding, letters)


# Values at a cap, which are only bounds


def cap_at(value: float, caps: Iterable[Cap]) -> Cap | None:
    """Return the cap at which a value of the model stands, if any."""
    return next((cap for cap in caps if cap.holds(value)), None)


def as_bound(text: str, value: float, caps: Iterable[Cap]) -> str:
    """Return a value's text, led by "at least" or "at most" if the value stands at a cap."""
    cap = cap_at(value, caps)
    return f"{cap.words} {text}" if cap else text


def stated(name: str, value: float, digits: int, caps: Iterable[Cap]) -> str:
    """Return "name = value" for a value of the model, or at a cap "name: at least value"."""
    cap = cap_at(value, caps)
    relation = f": {cap.words}" if cap else " ="
    return f"{name}{relation} {value:.{digits}g}"


def interval_in_words(lower: float, upper: float, digits: int, caps: Sequence[Cap]) -> str:
    """Write an interval of the model, which is open at an end that stands at a cap."""
    return open_interval(f"{lower:.{digits}g}", f"{upper:.{digits}g}", lower, upper, caps)


def open_interval(
    lower_text: str, upper_text: str, lower: float, upper: float, caps: Sequence[Cap]
) -> str:
    """Join the texts of an interval's ends. At a cap it reads "0.5 or more", or "2 or less"."""
    if any(cap.side > 0 and upper >= cap.start for cap in caps):
        return f"{lower_text} or more"
    if any(cap.side < 0 and lower <= cap.start for cap in caps):
        return f"{upper_text} or less"
    return f"{lower_text} to {upper_text}"


def reached_caps(panels: Iterable[Curve | Surface]) -> list[Cap]:
    """Return the caps at which some of these curves or surfaces stand."""
    reached = [cap for panel in panels for cap in panel.caps if np.any(cap.holds(panel.mean))]
    return list(dict.fromkeys(reached))


# Fitting text into a width


def width_of(text: str) -> int:
    """Return the width of a text in letters."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def printable(text: str) -> str:
    """Spell out control characters and lone surrogates, as Python's string literals do."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def wrap(text: str, width: int, most_lines: int | None = None) -> list[str]:
    """Break a text into lines of `width` letters, after a space or a separator where possible.

    If that takes more than `most_lines`, the last line loses its middle, since names tend to differ
    at their ends.
    """
    text = printable(text)
    if width_of(text) <= width:
        return [text]

    lines = [""]
    for piece in _unbroken_pieces(text, width):
        if lines[-1] and width_of(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece

    if most_lines is not None and len(lines) > most_lines:
        rest = "".join(lines[most_lines - 1 :])
        # Characters on each side of the ellipsis; fewer if the text has wide ones.
        n_kept = max(1, (width - 1) * len(text) // (2 * width_of(text)))
        lines[most_lines - 1 :] = [f"{rest[:n_kept]}…{rest[-n_kept:]}"]
    return [line.removesuffix(" ") for line in lines]


def shorten(text: str, width: int) -> str:
    """Return a text as one line of `width` letters, without its middle if it is too long."""
    [line] = wrap(text, width, most_lines=1)
    return line


def _unbroken_pieces(text: str, width: int) -> Iterator[str]:
    """Yield the largest pieces that fit on a line: words, else their parts, else characters."""
    for word in _WORD_WITH_ITS_SPACE.findall(text):
        if width_of(word) <= width:
            yield word
            continue
        for part in _BREAK_IN_A_NAME.split(word):
            if width_of(part) <= width:
                yield part
            else:
                yield from part

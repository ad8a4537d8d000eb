"""The JSON that the page is sent: a study's choices, and each record as a figure, a table or text.

The scripts in `static` read these keys. Most figures are Plotly's. The profiler is a grid of cells
that the page draws itself, so it is sent as words and as *places*: fractions of a cell's width or
height, from 0 to 1. A figure or a table also comes with its numbers as CSV, for download.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from optuna_pdp._analysis.feasibility import LEAST_CHANCE_TO_RECOMMEND
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._plotly.style import Json, Medium, to_json_list
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import Reader
from optuna_pdp._utils.text import capitalised_label, digits_across
from optuna_pdp._views.advice import numeric_names, other_objectives
from optuna_pdp._views.appearance import as_bound, open_interval
from optuna_pdp._views.captions import BAND_MEANINGS, chance_in_percent, gain_in_words
from optuna_pdp._views.records import (
    ChoiceAxis,
    CsvRow,
    CurvesRecord,
    InteractionsRecord,
    ModelRecord,
    NumberAxis,
    ParameterAxis,
    ProfileColumn,
    ProfileRecord,
    ProfileRow,
    Record,
    Ruler,
    SurfaceRecord,
    TableRecord,
    TextRecord,
)
from optuna_pdp._views.registry import VIEWS, View
from optuna_pdp._views.ticks import round_ticks, tick_label
from optuna_pdp._web import figure_for_page
from optuna_pdp.dashboard._query import FIT_KEYS, KEYS_OF_OPTION
from optuna_pdp.dashboard._studies import StudyVersion

# The profiler's cells:
_MARGIN = 0.05  # of the width, on each side, so that the ends of a range are clear of the edge
_CHOICE_REACH = 0.4  # of the gap between choices, so that neighbours' leeway marks stay apart
_MOST_TICKS = 4  # on one axis of a small cell
_LEAST_TICK_GAP = 0.15  # of the height, so that labels do not overlap
_FARTHEST_PLACE = 20  # far enough outside the cell that a line leaves it at the right slope
_PLACE_DECIMALS = 4  # finer than a pixel, and short as JSON

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# What a spreadsheet takes for a formula, a number, a date or a truth value: a text that starts with
# no letter, and a few words.
_REINTERPRETED = re.compile(rf"[\W\d]|(true|false)\s*$|({_MONTHS})[a-z]*\W*\d", re.IGNORECASE)


def describe_study(version: StudyVersion) -> Json:
    """Return what the page needs to fill its controls, and to notice that the study has changed."""
    surrogates = {
        name: {"label": family.label, "bands": family.bands} for name, family in SURROGATES.items()
    }
    return {
        "name": version.snapshot.name,
        "revision": version.revision,
        "finished": version.n_finished,
        "last_trial": len(version.snapshot.trials) - 1,
        "params": version.params,
        "targets": [[key, target.name] for key, target in version.targets.items()],
        "surrogates": surrogates,
        "bands": BAND_MEANINGS,
        "fit_keys": FIT_KEYS,
        "occasions": {name: view.occasion for name, view in VIEWS.items() if view.occasion},
        "views": {name: _query_keys_of(view) for name, view in VIEWS.items()},
    }


def _query_keys_of(view: View) -> list[str]:
    """Return the keys of a query, besides those of the fit, on which the view depends."""
    return [key for option in view.page_options for key in KEYS_OF_OPTION[option]]


def describe_bounds(model: TargetModel) -> Json:
    """Return the objectives that the reader can bound, and the parameters that take a tolerance.

    A tolerance matters only where there is a bound or a constraint to meet.
    """
    boundable = other_objectives(model)
    has_something_to_meet = bool(boundable or model.dataset.trials.constraints)
    return {
        "boundable": list(boundable.items()),
        "tolerable": numeric_names(model) if has_something_to_meet else [],
        "least_chance": f"{LEAST_CHANCE_TO_RECOMMEND:.0%}",
    }


def describe_record(view: View, record: Record, width: int) -> Json:
    """Return a view's record in the form that the page shows. A figure is `width` pixels wide."""
    if isinstance(record, ModelRecord):
        return _describe_model(record)
    if record.is_empty:
        return {"message": f"{view.title}: {record.caption.all_remarks}"}
    if isinstance(record, TextRecord):
        return {"html": record.html}

    answer: Json = {"csv": to_csv(_csv_rows(view, record)), "reading": view.how_to_read}
    if isinstance(record, TableRecord):
        answer["table"] = {
            "explanation": record.explanation,
            "warning": record.warning,
            "rows": record.rows,
        }
        answer["code"] = record.code
        return answer

    answer["remarks"] = record.caption.all_remarks
    if isinstance(record, ProfileRecord):
        answer["profile"] = describe_profile(record)
        answer["code"] = record.code
        return answer

    answer["figure"] = figure_for_page(view, record, Medium(width=width, scrolls=True))
    # What the figure's controls need:
    if isinstance(record, CurvesRecord):
        answer["bands"] = record.bands
    elif isinstance(record, SurfaceRecord):
        answer["pair"] = [axis.name for axis in record.surface.axes]
    elif isinstance(record, InteractionsRecord):
        answer["names"] = record.params
    return answer


def _describe_model(record: ModelRecord) -> Json:
    """Return a model's verdict and notes, and what the controls need to know of its parameters."""
    return {
        "fit": record.caption.verdict,
        "trusted": record.caption.is_trusted,
        "notes": [note.text(Reader.PAGE) for note in record.caption.notes],
        "params": record.params,
        "apart": record.never_together,
        "why_no_best": record.why_no_best,
        "trial": record.notable_trial,
    }


# The profiler


def describe_profile(record: ProfileRecord) -> Json:
    """Return the profiler's grid: a column for each parameter, and a row for each result."""
    leeway_legend = (
        f"Safe range: {record.target_name} probably worsens by under {record.tolerance:.2g}, "
        "if only that parameter changes"
    )
    nearest_label = capitalised_label(record.nearest_label)
    return {
        "n_parameters": record.n_parameters,
        "findings": record.findings,
        "warnings": record.warnings,
        "nearest": record.nearest,
        "is_tried": record.is_tried,
        "is_recommended": record.is_recommended,
        "start": record.start,
        "values": record.values,
        "leeway": leeway_legend,
        "columns": [_describe_column(column) for column in record.columns],
        "rows": [_describe_row(row, nearest_label) for row in record.rows],
    }


def _describe_column(column: ProfileColumn) -> Json:
    """Return one parameter of the profiler: its value, its axis, and the marks along that axis."""
    axis = column.axis
    if isinstance(axis, NumberAxis):
        stop_texts = [repr(axis.value(stop)) for stop in column.stops]
        low, high = axis.extent
        ticks = round_ticks(low, high, _MOST_TICKS, axis.log, axis.integer, inside=True)
        tick_positions = np.array(ticks)
        tick_labels = [tick_label(tick, axis.digits) for tick in ticks]
    else:
        stop_texts = [axis.label(stop) for stop in column.stops]
        tick_positions = np.arange(len(axis.labels), dtype=float)
        tick_labels = list(axis.labels)

    grid_places = _places_across(axis, column.grid)
    excluded = []
    for cause, margin in column.margins_by_cause.items():
        for start, end in _excluded_stretches(axis, grid_places, margin):
            excluded.append((cause, start, end))

    [setting_place] = _rounded(_places_across(axis, np.array([column.position])))
    return {
        "name": axis.name,
        "title": column.title,
        "value": axis.label(column.position),
        "allowed": column.allowed_range,
        "at": setting_place,
        "grid": _rounded(grid_places),
        "stops": _labelled(_places_across(axis, column.stops), stop_texts),
        "ticks": _labelled(_places_across(axis, tick_positions), tick_labels),
        "leeway": [_leeway_places(axis, ends) for ends in column.leeway],
        "excluded": excluded,
    }


def _places_across(axis: ParameterAxis, positions: Floats) -> Floats:
    """Return where positions lie across a cell. Each choice is in the middle of an equal slot."""
    if isinstance(axis, ChoiceAxis):
        return (positions + 0.5) / len(axis.labels)
    transform = np.log if axis.log else np.asarray
    low, high = transform(axis.extent)
    return _MARGIN + (1 - 2 * _MARGIN) * (transform(positions) - low) / (high - low)


def _leeway_places(axis: ParameterAxis, ends: tuple[float, float]) -> list:
    """Return the two places between which a stretch of leeway is marked."""
    reach = _CHOICE_REACH if isinstance(axis, ChoiceAxis) else 0.0
    positions = np.add(ends, [-reach, reach])
    return _rounded(_places_across(axis, positions).clip(0, 1))


def _excluded_stretches(
    axis: ParameterAxis, places: Floats, margin: Floats
) -> Iterator[tuple[float, float]]:
    """Yield the first and last place of each stretch in which the margin is above zero.

    `margin` has a value for each of `places`. Between two numbers it is taken to be straight.
    """
    is_excluded = margin > 0
    if isinstance(axis, ChoiceAxis):
        half_slot = 0.5 / len(axis.labels)
        for place in places[is_excluded].tolist():
            yield place - half_slot, place + half_slot
        return

    def zero_crossing(inside: int, outside: int) -> float:
        fraction = np.nan_to_num(margin[inside] / (margin[inside] - margin[outside]))
        place = places[inside] + fraction * (places[outside] - places[inside])
        return round(float(place), _PLACE_DECIMALS)

    # In turn, the first index of a stretch and the first index after it.
    changes = np.flatnonzero(np.diff(is_excluded, prepend=False, append=False)).tolist()
    for first, after in zip(changes[::2], changes[1::2], strict=True):
        start = 0.0 if first == 0 else zero_crossing(first, first - 1)
        end = 1.0 if after == len(places) else zero_crossing(after - 1, after)
        yield start, end


def _describe_row(row: ProfileRow, nearest_label: str) -> Json:
    """Return one result of the profiler: its values in words, its axis, and its curves."""
    ruler = row.ruler
    if row.is_probability:
        ticks = [0.0, 0.5, 1.0]
        tick_labels = [f"{tick:.0%}" for tick in ticks]
    else:
        ticks = _ticks_of(ruler)
        tick_labels = [tick_label(tick) for tick in ticks]

    means = np.concatenate([triples[0] for triples in row.slices])
    caps = [cap for cap in row.caps if cap.holds(means).any()]
    cap_levels = np.array([cap.level for cap in caps])

    _, lower, _ = row.expected
    [mean_place] = _rounded(ruler.fractions(row.expected[:1]).clip(0, 1))
    return {
        "name": row.name,
        "aim": row.aim,
        "warning": row.warning,
        "expected": _expected_text(row),
        "interval": _interval_text(row),
        "observed": _observed_text(row, nearest_label),
        "gains": [f"{gain_in_words(*gain)} than {rival}" for rival, gain in row.gains.items()],
        "at": mean_place,
        "ticks": _labelled(ruler.fractions(np.array(ticks)), tick_labels),
        "has_band": not np.isnan(lower),
        "limits": _rounded(ruler.fractions(np.array(row.bounds))),
        "caps": _labelled(ruler.fractions(cap_levels), [cap.label for cap in caps]),
        "slices": [_rounded(ruler.fractions(mean_and_band)) for mean_and_band in row.slices],
    }


def _expected_text(row: ProfileRow) -> str:
    """Return the result's prediction at the setting."""
    mean, _, _ = row.expected
    return "unknown" if np.isnan(mean) else as_bound(_value_text(row, mean), mean, row.caps)


def _interval_text(row: ProfileRow) -> str:
    """Return the prediction's 95% interval, or nothing if it has none or its ends read alike."""
    _, lower, upper = row.expected
    if np.isnan(lower):
        return ""
    lower_text = _value_text(row, lower)
    upper_text = _value_text(row, upper)
    if lower_text == upper_text:
        return ""
    coverage = "95%" if row.is_probability else "95% of runs"
    return f"{coverage}: {open_interval(lower_text, upper_text, lower, upper, row.caps)}"


def _observed_text(row: ProfileRow, nearest_label: str) -> str:
    """Return what the nearest trial gave, or nothing if it has no such value."""
    if np.isnan(row.observed):
        return ""
    if row.is_probability:
        observed = "yes" if row.observed > 0 else "no"
    else:
        observed = _value_text(row, row.observed)
    return f"{nearest_label}: {observed}"


def _value_text(row: ProfileRow, value: float) -> str:
    """Return a value of the row's result, with the digits that the range of its axis calls for."""
    if row.is_probability:
        return chance_in_percent(value)
    low, high = row.ruler.inverse_transform(np.array(row.ruler.ends))
    return f"{value:.{digits_across(low, high)}g}"


def _ticks_of(ruler: Ruler) -> list[float]:
    """Return a few round values to label on a result's axis."""
    if ruler.unit is None:
        low, high = ruler.inverse_transform(np.array(ruler.ends)).tolist()
        return round_ticks(low, high, _MOST_TICKS, ruler.log, inside=True)

    # This axis is linear near zero and logarithmic beyond, so each tick is taken if it has room.
    ticks: list[float] = []
    for candidate in _tick_candidates(ruler.unit):
        place, *taken_places = ruler.fractions(np.array([candidate, *ticks]))
        has_room = all(abs(place - taken) > _LEAST_TICK_GAP for taken in taken_places)
        if 0 <= place <= 1 and has_room:
            ticks.append(candidate)
    return ticks


def _tick_candidates(unit: float) -> Iterator[float]:
    """Yield round values of both signs, from about a hundredth of `unit` up, the roundest first."""
    yield 0.0  # where a constraint binds
    unit_power = int(np.floor(np.log10(unit)))
    for digit in (1, 5, 2):
        for power in range(unit_power - 2, unit_power + 12):
            size = float(f"{digit}e{power}")
            yield -size
            yield size


def _labelled(places: Floats, texts: Sequence[str]) -> list[tuple[float | None, str]]:
    """Return each place, rounded, in a pair with its text."""
    return list(zip(_rounded(places), texts, strict=True))


def _rounded(places: Floats) -> list:
    """Return places as lists of short numbers, with None for NaN."""
    return to_json_list(np.clip(places, -_FARTHEST_PLACE, _FARTHEST_PLACE).round(_PLACE_DECIMALS))


# CSV


def _csv_rows(view: View, record: Record) -> list[CsvRow]:
    """Return a record's rows for download, a header first, with a column for any warning.

    A file travels without its page, so each row of an untrusted model says so.
    """
    rows = list(record.csv_rows())
    if isinstance(
        record, ProfileRecord
    ):  # Its rows are of several models, and have a warning each.
        return rows
    if view.shows_a_model and not record.caption.is_trusted:
        warning = record.caption.verdict
    elif isinstance(record, TableRecord):
        warning = record.warning
    else:
        warning = ""
    if not (warning and rows):
        return rows

    header, *body = rows
    warned_body = [(*row, warning) for row in body]
    return [(*header, "warning"), *warned_body]


def to_csv(rows: Iterable[Sequence[Any]]) -> str:
    """Return rows as CSV in which text stays text when a spreadsheet opens it."""
    buffer = io.StringIO()
    # All text is quoted, since some spreadsheets would split an unquoted cell at a semicolon.
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow([_csv_cell(value) for value in row])
    return buffer.getvalue()


def _csv_cell(value: Any) -> str | int | float:
    """Return a value as a plain number, or as a text that no spreadsheet takes for another thing.

    None and NaN become an empty text.
    """
    if isinstance(value, str):
        text = value.replace("\0", "\\x00")
        return f"'{text}" if _REINTERPRETED.match(value) else text
    is_nan = value != value
    if value is None or is_nan:
        return ""
    return value if isinstance(value, int) else float(value)

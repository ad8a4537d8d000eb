"""CSV in which text stays text when a spreadsheet opens it.

The profiler as the page draws it: words, and places as shares of a cell's width and height.

What the page is sent: its choices, and each record as a figure, a table or text.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._plotly.axes import round_ticks, tick_label
from optuna_pdp._plotly.style import Json, Medium, listed
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import Reader
from optuna_pdp._utils.text import digits_across, opening
from optuna_pdp._views import records
from optuna_pdp._views.advice import numeric_names, other_objectives
from optuna_pdp._views.captions import BAND_MEANINGS, gain_in_words, percent
from optuna_pdp._views.records import (
    ChoiceAxis,
    NumberAxis,
    ParameterAxis,
    ProfileColumn,
    ProfileRecord,
    ProfileRow,
    Ruler,
)
from optuna_pdp._views.registry import VIEWS, View
from optuna_pdp._web import figure_among_others
from optuna_pdp.dashboard._query import FIT_KEYS, KEYS_OF_OPTION
from optuna_pdp.dashboard._studies import StudyVersion

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# A formula, a number, a date or a truth value: what starts with no letter, and a few words.
_REINTERPRETED = re.compile(rf"[\W\d]|(true|false)\s*$|({_MONTHS})[a-z]*\W*\d", re.IGNORECASE)


def to_csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    # Quoted throughout, since some spreadsheets would split an unquoted cell at a semicolon.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return ("'" if _REINTERPRETED.match(value) else "") + value.replace("\0", "\\x00")
    if value is None or value != value:
        return ""
    return value if isinstance(value, int) else float(value)


_MARGIN = 0.05
_MOST_TICKS = 4
_LEAST_GAP = 0.15  # between ticks, in heights of a cell


def describe_profile(record: ProfileRecord) -> Json:
    plain = ("n_parameters", "findings", "warnings", "nearest", "is_tried", "is_recommended")
    return {
        **{key: getattr(record, key) for key in (*plain, "start", "values")},
        "leeway": f"Leeway: {record.target_name} worsens by under {record.tolerance:.2g}, "
        "and nothing is put at risk",
        "columns": list(map(_column, record.columns)),
        "rows": [_row(row, opening(record.nearest_label)) for row in record.rows],
    }


def _across(axis: ParameterAxis, positions: Floats) -> Floats:
    if isinstance(axis, ChoiceAxis):
        return (positions + 0.5) / len(axis.labels)
    scaled = np.log if axis.log else np.asarray
    low, high = scaled(axis.extent)
    return _MARGIN + (1 - 2 * _MARGIN) * (scaled(positions) - low) / (high - low)


def _rounded(shares: Floats) -> list:
    """Far enough outside the cell that a line leaves it at the right slope."""
    return listed(np.clip(shares, -20, 20).round(4))


def _column(column: ProfileColumn) -> Json:
    axis = column.axis

    def placed(positions: Floats, texts: list[str]) -> list:
        return list(zip(_rounded(_across(axis, positions)), texts, strict=True))

    if isinstance(axis, NumberAxis):
        stops = [repr(axis.value(stop)) for stop in column.stops]
        ticks = round_ticks(*axis.extent, _MOST_TICKS, axis.log, axis.integer, inside=True)
        labels = placed(np.array(ticks), [tick_label(tick, axis.digits) for tick in ticks])
    else:
        stops = list(map(axis.label, column.stops))
        labels = placed(np.arange(len(axis.labels), dtype=float), list(axis.labels))
    return {
        "name": axis.name,
        "title": column.title,
        "value": axis.label(column.position),
        "allowed": column.allowed,
        "at": _rounded(_across(axis, np.array([column.position])))[0],
        "grid": _rounded(_across(axis, column.grid)),
        "stops": placed(column.stops, stops),
        "ticks": labels,
        "leeway": [_covered(axis, ends) for ends in column.leeway],
        "excluded": [
            (cause, *ends)
            for cause, margin in column.excluded.items()
            for ends in _stretches(axis, _across(axis, column.grid), margin)
        ],
    }


def _covered(axis: ParameterAxis, ends: tuple[float, float]) -> list:
    reach = 0.4 if isinstance(axis, ChoiceAxis) else 0.0
    return _rounded(_across(axis, np.add(ends, [-reach, reach])).clip(0, 1))


def _stretches(axis: ParameterAxis, at: Floats, margin: Floats) -> Iterator[tuple[float, float]]:
    """Where the margin is above zero. Between two numbers it is taken to be straight."""
    inside = margin > 0
    if isinstance(axis, ChoiceAxis):
        half = 0.5 / len(axis.labels)
        yield from ((place - half, place + half) for place in at[inside].tolist())
        return

    def edge(inner: int, outer: int) -> float:
        if not 0 <= outer < len(at):
            return float(outer > 0)
        share = np.nan_to_num(margin[inner] / (margin[inner] - margin[outer]))
        return round(float(at[inner] + share * (at[outer] - at[inner])), 4)

    changes = np.flatnonzero(np.diff(inside, prepend=False, append=False)).tolist()
    for first, after in zip(changes[::2], changes[1::2], strict=True):
        yield edge(first, first - 1), edge(after - 1, after)


def _row(row: ProfileRow, nearest: str) -> Json:
    def words(value: float) -> str:
        return percent(value) if row.is_probability else f"{value:.{digits}g}"

    (mean, lower, upper), ruler = row.expected, row.ruler
    digits = digits_across(*ruler.values_at(np.array(ruler.ends)))
    interval = f"95%{'' if row.is_probability else ' of runs'}: {words(lower)} to {words(upper)}"
    observed = ("no", "yes")[row.observed > 0] if row.is_probability else words(row.observed)
    ticks = [0.0, 0.5, 1.0] if row.is_probability else _ticks(ruler)
    labels = [f"{tick:.0%}" if row.is_probability else tick_label(tick) for tick in ticks]
    return {
        "name": row.name,
        "aim": row.aim,
        "warning": row.warning,
        "expected": "unknown" if np.isnan(mean) else words(mean),
        "interval": "" if np.isnan(lower) or words(lower) == words(upper) else interval,
        "observed": "" if np.isnan(row.observed) else f"{nearest}: {observed}",
        "gains": [f"{gain_in_words(*gain)} than {rival}" for rival, gain in row.gains.items()],
        "at": _rounded(ruler.shares(row.expected[:1]))[0],
        "ticks": list(zip(_rounded(ruler.shares(np.array(ticks))), labels, strict=True)),
        "has_band": not np.isnan(lower),
        "limits": _rounded(ruler.shares(np.array(row.limits))),
        "slices": [_rounded(ruler.shares(triples)) for triples in row.slices],
    }


def _ticks(ruler: Ruler) -> list[float]:
    low, high = ruler.values_at(np.array(ruler.ends)).tolist()
    if ruler.unit is None:
        return round_ticks(low, high, _MOST_TICKS, ruler.log, inside=True)
    # Zero first, since that is where a constraint binds; then whatever has room.
    powers = int(np.floor(np.log10(ruler.unit))) + np.arange(-2, 12)
    sizes = [float(f"{digit}e{power}") for digit in (1, 5, 2) for power in powers]
    ticks: list[float] = []
    for tick in (0.0, *(sign * size for size in sizes for sign in (-1, 1))):
        place, *others = ruler.shares(np.array([tick, *ticks]))
        if 0 <= place <= 1 and all(abs(place - other) > _LEAST_GAP for other in others):
            ticks.append(tick)
    return ticks


def describe_study(reading: StudyVersion) -> Json:
    return {
        "name": reading.snapshot.name,
        "revision": reading.revision,
        "finished": reading.n_finished,
        "last_trial": len(reading.snapshot.trials) - 1,
        "params": reading.params,
        "targets": [[key, target.name] for key, target in reading.targets.items()],
        "surrogates": {key: {"label": f.label, "bands": f.bands} for key, f in SURROGATES.items()},
        "bands": BAND_MEANINGS,
        "fit_keys": FIT_KEYS,
        "occasions": {name: view.occasion for name, view in VIEWS.items() if view.occasion},
        "views": {
            name: [key for option in view.follows for key in KEYS_OF_OPTION[option]]
            for name, view in VIEWS.items()
        },
    }


def describe_bounds(model: TargetModel) -> Json:
    """What the reader can require. A tolerance matters only where there is a limit to meet."""
    others = other_objectives(model)
    has_limits = others or model.dataset.trials.constraints
    return {
        "boundable": list(others.items()),
        "tolerable": numeric_names(model) if has_limits else [],
    }


def describe_record(view: View, record: records.Record, width: int) -> Json:
    if isinstance(record, records.ModelRecord):
        return {
            "fit": record.caption.verdict,
            "trusted": record.caption.trusted,
            "notes": [note.text(Reader.PAGE) for note in record.caption.notes],
            "params": record.params,
            "apart": record.apart,
            "why_no_best": record.why_no_best,
            "trial": record.notable_trial,
        }
    if record.is_empty:
        return {"message": f"{view.title}: {record.caption.all_remarks}"}
    if isinstance(record, records.TextRecord):
        return {"html": record.html}
    answer: Json = {"csv": to_csv(_rows_with_warning(view, record)), "reading": view.how_to_read}
    if isinstance(record, records.TableRecord):
        table = {key: getattr(record, key) for key in ("explanation", "warning", "rows")}
        return {**answer, "table": table, "code": record.code}
    answer["remarks"] = record.caption.all_remarks
    if isinstance(record, ProfileRecord):
        return {**answer, "profile": describe_profile(record), "code": record.code}
    answer["figure"] = figure_among_others(view, record, Medium(width=width, scrolls=True))
    if isinstance(record, records.CurvesRecord):
        answer["bands"] = record.bands
    if isinstance(record, records.SurfaceRecord):
        answer["pair"] = [axis.name for axis in record.surface.axes]
    if isinstance(record, records.InteractionsRecord):
        answer["names"] = record.params
    return answer


def _rows_with_warning(view: View, record: records.Record) -> list[records.Row]:
    """A file travels without its page, so each row of an untrusted model says so."""
    rows, caption = list(record.csv_rows()), record.caption
    warning = record.warning if isinstance(record, records.TableRecord) else ""
    if view.shows_a_model and not caption.trusted:
        warning = caption.verdict
    # The profiler's rows are of several models, and have a warning each.
    if not (warning and rows) or isinstance(record, ProfileRecord):
        return rows
    return [(*rows[0], "warning"), *((*row, warning) for row in rows[1:])]

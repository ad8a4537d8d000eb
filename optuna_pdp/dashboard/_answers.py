"""What the page is sent: its choices, and each record as a figure, a table or text."""

from __future__ import annotations

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._plots.style import Json, Medium
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._utils.messages import Reader
from optuna_pdp._views import records
from optuna_pdp._views.caption import BAND_MEANINGS
from optuna_pdp._views.profiler.record import ProfileRecord
from optuna_pdp._views.recommended import numeric_names, other_objectives
from optuna_pdp._views.registry import VIEWS, View
from optuna_pdp._web import figure_among_others
from optuna_pdp.dashboard._csv import to_csv
from optuna_pdp.dashboard._profile import describe_profile
from optuna_pdp.dashboard._query import FIT_KEYS, KEYS_OF_OPTION
from optuna_pdp.dashboard._studies import StudyReading


def describe_study(reading: StudyReading) -> Json:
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


def describe_bounds(analysis: Analysis) -> Json:
    """What the reader can require. A tolerance matters only where there is a limit to meet."""
    others = other_objectives(analysis)
    has_limits = others or analysis.table.trials.constraints
    return {
        "boundable": list(others.items()),
        "tolerable": numeric_names(analysis) if has_limits else [],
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
    answer: Json = {"csv": to_csv(_rows_with_warning(view, record)), "reading": view.reading}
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

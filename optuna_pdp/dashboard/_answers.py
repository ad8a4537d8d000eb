"""What the page is sent: its choices, and each record as a figure, a table or text."""

from __future__ import annotations

from optuna_pdp._plots.style import Json, Medium
from optuna_pdp._remedies import Reader
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._views import records
from optuna_pdp._views.caption import BAND_MEANINGS
from optuna_pdp._views.profiler.record import ProfileRecord
from optuna_pdp._views.registry import VIEWS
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


def describe_record(
    view: str, record: records.Record, width: int, is_of_another_model: bool
) -> Json:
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
        return {"message": f"{VIEWS[view].title}: {record.caption.all_remarks}"}
    if isinstance(record, records.TextRecord):
        return {"html": record.html}
    answer: Json = {"csv": to_csv(record.csv_rows())}
    if isinstance(record, ProfileRecord):
        return {
            **answer,
            "profile": describe_profile(record),
            "remarks": record.caption.all_remarks,
        }
    if isinstance(record, records.TableRecord):
        table = {key: getattr(record, key) for key in ("explanation", "warning", "rows", "code")}
        return {**answer, "table": table}
    medium = Medium(width=width, scrolls=True)
    answer["figure"] = figure_among_others(VIEWS[view], record, medium, is_of_another_model)
    answer["remarks"] = record.caption.all_remarks
    if isinstance(record, records.CurvesRecord):
        answer["bands"] = record.bands
    if isinstance(record, records.SurfaceRecord):
        answer["pair"] = [axis.name for axis in record.surface.axes]
    if isinstance(record, records.InteractionsRecord):
        answer["names"] = record.params
    return answer

"""What the page is sent: its choices, and each record as a figure or a table."""

from __future__ import annotations

from optuna_pdp._plots.draw import draw
from optuna_pdp._plots.style import Json, Medium
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._views import records
from optuna_pdp._views.caption import BAND_MEANINGS
from optuna_pdp._views.registry import VIEWS
from optuna_pdp.dashboard._csv import to_csv
from optuna_pdp.dashboard._query import KEYS_OF_OPTION, offered_targets
from optuna_pdp.dashboard._studies import StudyReading


def describe_study(reading: StudyReading) -> Json:
    return {
        "name": reading.name,
        "revision": reading.revision,
        "finished": reading.n_finished,
        "targets": [[key, t.name] for key, t in offered_targets(reading.snapshot).items()],
        "surrogates": {
            key: {"label": f.label, "bands": f.bands, "ard": not f.why_no_ard}
            for key, f in SURROGATES.items()
        },
        "bands": BAND_MEANINGS,
        "views": {
            name: [key for option in view.follows for key in KEYS_OF_OPTION[option]]
            for name, view in VIEWS.items()
        },
    }


def describe_record(view: str, record: records.Record, width: int) -> Json:
    if isinstance(record, records.ModelRecord):
        return {
            "fit": record.caption.verdict,
            "trusted": record.caption.trusted,
            "notes": record.caption.notes,
            "params": record.params,
            "apart": record.apart,
            "why_no_best": record.why_no_best,
            "trial": record.notable_trial,
        }
    if view == "surface" and record.is_empty:
        return {"message": " ".join(record.caption.remarks)}
    answer: Json = {"csv": to_csv(record.csv_rows())}
    if isinstance(record, records.TableRecord):
        table = {"explanation": record.explanation, "warning": record.warning, "rows": record.rows}
        return {**answer, "table": table}
    answer["figure"] = draw(VIEWS[view].title, [record], Medium(width=width, with_notes=False))
    if isinstance(record, records.SurfaceRecord):
        answer["pair"] = [axis.name for axis in record.surface.axes]
    if isinstance(record, records.InteractionsRecord):
        answer["names"] = record.names
    return answer

"""The JSON routes behind the page. They only read, and are private to it."""

from __future__ import annotations

import logging
import pickle
import re
from dataclasses import replace

from optuna.storages import BaseStorage

from optuna_pdp._analysis.diagnostics import is_checked, notes_of
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel, fit_study
from optuna_pdp._analysis.partial_dependence import AbsentError
from optuna_pdp._data.dataset import NoTrialsError
from optuna_pdp._plotly.style import Json
from optuna_pdp._storage import LOCKED, cause_of, is_locked, is_storage_fault
from optuna_pdp._utils.messages import Reader, explain
from optuna_pdp._views.records import Record
from optuna_pdp._views.registry import VIEWS
from optuna_pdp.dashboard._answers import describe_bounds, describe_record, describe_study
from optuna_pdp.dashboard._jobs import Job, Jobs, NotReadyError
from optuna_pdp.dashboard._query import Query
from optuna_pdp.dashboard._studies import SilentStorageError, Studies, UnknownStudyError

MOST_FITS, MOST_RECORDS = 32, 128
MOST_FIT_BYTES, MOST_RECORD_BYTES = 256 << 20, 32 << 20
_EARLY_VIEWS = ("model", "curves")
_logger = logging.getLogger("optuna_pdp")
_ROUTE = re.compile(r"api/studies/([0-9]{1,9})(?:/([a-z]+))?")
_RETRYING = "This page will keep trying."


class Api:
    def __init__(self, storage: BaseStorage) -> None:
        self._studies = Studies(storage)
        # Apart, so that a view of a finished fit never waits behind other people's fits.
        self._fits: Jobs[TargetModel] = Jobs(MOST_FITS, MOST_FIT_BYTES)
        self._checks: Jobs[None] = Jobs(MOST_RECORDS, 0)
        self._records: Jobs[Record | None] = Jobs(MOST_RECORDS, MOST_RECORD_BYTES)
        # A drag makes many, which must neither wait for other views nor push them out.
        self._profiles: Jobs[Record | None] = Jobs(MOST_RECORDS, MOST_RECORD_BYTES // 8)

    def answer(self, path: str, query: str) -> tuple[int, Json]:
        route = _ROUTE.fullmatch(path)
        if route is None or route[2] not in (None, *VIEWS):
            return 404, {"error": "There is no such study or page."}
        try:
            return 200, self._view(int(route[1]), route[2], Query.parse(query))
        except NotReadyError as stage:
            return 202, {"progress": str(stage)}
        except NoTrialsError as reason:
            problem = explain(reason, Reader.PAGE)
            return 200, {"message": f"{problem} This page fills by itself as they finish."}
        except AbsentError as reason:
            return 200, {"message": explain(reason, Reader.PAGE)}
        except UnknownStudyError:
            return 404, {"error": "This study does not exist. It may have been deleted."}
        except SilentStorageError:
            return 503, {"error": f"The storage has not answered for ten seconds. {_RETRYING}"}
        except Exception as error:
            return _failure(path, error)

    def _view(self, study_id: int, name: str | None, query: Query) -> Json:
        reading = self._studies.read(study_id, query.config.step is not None)
        if name is None:
            return describe_study(reading)
        view = VIEWS[name]
        if view.needs_ard and query.config.family.why_no_ard:
            query = replace(query, config=replace(query.config, surrogate="auto"))
        options, target = (
            query.options(view, reading.snapshot),
            query.resolve_target(reading.targets),
        )

        def fit(job: Job[TargetModel]) -> TargetModel:
            job.stage = "Fitting"
            model = fit_study(reading.snapshot, query.config, target).only_model()
            job.stage, job.n_bytes = "Ranking the parameters", _bytes_of(model)
            _ = sobol_of(model)
            return model

        def check(job: Job[None]) -> None:
            job.stage = "Cross-validating"
            notes_of(model)

        def build(job: Job[Record | None]) -> Record | None:
            job.stage = f"Computing the {name}"
            other_model = replace(model, is_unchecked=True) if is_early else model
            record = view.build(other_model, options) if view.applies(other_model) else None
            job.n_bytes = len(pickle.dumps(record))
            return record

        key = (study_id, reading.lineage, query.target, query.config)
        at_least = min(query.seen, reading.n_finished)
        model, n_fitted = self._fits.get(key, fit, reading.n_finished, at_least)
        model.space.check_known([*(query.names or ()), *(query.pair or ())])
        is_early = query.early and name in _EARLY_VIEWS and not is_checked(model)
        if not (is_early or is_checked(model)):
            self._checks.get((*key, id(model)), check, n_fitted, at_least=n_fitted)
        # A record is never older than the fit that this request was given.
        record_key = (*key, name, is_early, *query.followed_by(view).values())
        records = self._profiles if name == "profiler" else self._records
        record, _ = records.get(record_key, build, n_fitted, at_least=n_fitted)
        if record is None:
            return {"hidden": True}
        answer = describe_record(view, record, query.width)
        if name == "model":
            answer |= describe_bounds(model)
        return {**answer, "unchecked": is_early}


def _bytes_of(model: TargetModel) -> int:
    """Roughly: its arrays, and the correlations that its averages keep."""
    n_rows, n_columns = model.dataset.trials.positions.shape
    return 50 * n_rows * (n_columns + 4) + 8000 * min(n_rows + 500, 5000)


def _failure(path: str, error: Exception) -> tuple[int, Json]:
    if is_storage_fault(error):
        # Only the kind of error: a driver's text can hold parts of the URL.
        _logger.warning("The storage cannot be read (%s).", type(error).__name__)
        problem = LOCKED if is_locked(error) else "The database cannot be reached."
        return 503, {"error": f"{problem} {_RETRYING}"}
    if isinstance(error, ValueError):
        return 400, {"error": explain(error, Reader.PAGE)}
    _logger.error("%s failed: %s: %s", path, type(error).__name__, cause_of(error))
    return 500, {"error": "This view failed. The server's log names the cause."}

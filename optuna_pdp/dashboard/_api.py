"""The JSON routes behind the page. They only read, and are private to it.

`api/studies/ID` describes a study, and `api/studies/ID/VIEW` gives one of `VIEWS`. A request for a
view takes these steps:

1. `_query` checks its choices.
2. `_studies` brings the study's trials up to date.
3. `_jobs` fits the model, cross-validates it and builds the view's record, or has kept them.
4. `_answers` turns the record into JSON.

No step holds a request for long. While one is under way the status is 202, and the page asks again.
"""

from __future__ import annotations

import logging
import pickle
import re
from dataclasses import replace
from typing import NamedTuple

from optuna.storages import BaseStorage

from optuna_pdp._analysis.diagnostics import is_checked, notes_of, verdict_of
from optuna_pdp._analysis.importance import ranked_columns
from optuna_pdp._analysis.model import MOST_ADVICE_CACHES, TargetModel, fit_study
from optuna_pdp._analysis.partial_dependence import AbsentError
from optuna_pdp._data.dataset import NoTrialsError
from optuna_pdp._plotly.style import Json
from optuna_pdp._storage import LOCKED, cause_of, is_locked, is_storage_fault
from optuna_pdp._utils.messages import Reader, explain
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import Record
from optuna_pdp._views.registry import VIEWS
from optuna_pdp.dashboard._answers import describe_bounds, describe_record, describe_study
from optuna_pdp.dashboard._jobs import Job, Jobs, NotReadyError
from optuna_pdp.dashboard._query import Query
from optuna_pdp.dashboard._studies import (
    SilentStorageError,
    Studies,
    StudyVersion,
    UnknownStudyError,
)

# These bound the memory of one server process.
MOST_FITS = 32  # models that are kept
MOST_FIT_BYTES = 256 << 20  # for all of them, by `_estimated_bytes`
MOST_RECORDS = 128  # views' records that are kept, and as many of the profiler's
MOST_RECORD_BYTES = 32 << 20  # for the views' records, as pickled
_MOST_PROFILE_BYTES = MOST_RECORD_BYTES // 8  # for the profiler's
# The advice for one set of requirements, measured with 5 to 30 parameters and 40 to 5,000 trials.
# The view of the next search space doubles it, but that is folded away until a reader asks.
ADVICE_BYTES_PER_PARAMETER = 75_000

_EARLY_VIEWS = ("model", "curves")  # these may be shown before the cross-validation has run
_ROUTE = re.compile(r"api/studies/(?P<study_id>[0-9]{1,9})(?:/(?P<view>[a-z]+))?")
_RETRYING = "This page will keep trying."

_logger = logging.getLogger("optuna_pdp")


class _KeptFit(NamedTuple):
    """A model from the cache of fits."""

    model: TargetModel
    key: tuple  # its study, target and options; the keys of its records start with these
    n_finished: int  # the finished trials that it has seen


class Api:
    """Answers the page's requests on one storage, and keeps the results that were slow to get."""

    def __init__(self, storage: BaseStorage) -> None:
        self._studies = Studies(storage)
        # Separate queues, so that a view of a finished fit never waits behind other people's fits.
        self._fits: Jobs[TargetModel] = Jobs(MOST_FITS, MOST_FIT_BYTES)
        self._validations: Jobs[None] = Jobs(MOST_RECORDS, 0)  # The model keeps the result.
        self._records: Jobs[Record | None] = Jobs(MOST_RECORDS, MOST_RECORD_BYTES)
        # A drag makes many profiles, which must neither wait for other views nor push them out.
        self._profiles: Jobs[Record | None] = Jobs(MOST_RECORDS, _MOST_PROFILE_BYTES)

    def answer(self, path: str, query_string: str) -> tuple[int, Json]:
        """Return the HTTP status and the JSON for a path below /pdp/. Errors are answers too."""
        route = _ROUTE.fullmatch(path)
        if route is None or route["view"] not in (None, *VIEWS):
            return 404, {"error": "There is no such study or page."}
        try:
            query = Query.parse(query_string)
            with_reports = query.fit_options.step is not None
            version = self._studies.read(int(route["study_id"]), with_reports)
            if route["view"] is None:
                return 200, describe_study(version)
            return 200, self._describe_view(version, route["view"], query)
        except Exception as error:
            return _answer_to_error(error, path)

    def _describe_view(self, version: StudyVersion, view_name: str, query: Query) -> Json:
        """Return the JSON of one view, or raise a `NotReadyError` while a step is under way."""
        view = VIEWS[view_name]
        if view.needs_ard and query.fit_options.family.why_no_ard:
            query = query.with_default_surrogate()
        view_options = query.options_for(view, version.snapshot)

        fit = self._fit(version, query)
        chosen_names = query.view_options.names or ()
        chosen_pair = query.view_options.pair or ()
        fit.model.space.check_known([*chosen_names, *chosen_pair])

        is_unchecked = not is_checked(fit.model)
        if is_unchecked and not (query.is_early and view_name in _EARLY_VIEWS):
            self._cross_validate(fit)
            is_unchecked = False

        choices = tuple(query.choices_for(view).values())
        record = self._record(fit, view_name, view_options, choices, is_unchecked)
        if record is None:
            return {"hidden": True}
        answer = describe_record(view, record, query.width)
        if view_name == "model":
            answer |= describe_bounds(fit.model)
            answer["row_names"] = list(fit.model.dataset.trials.row_names.items())
        answer["unchecked"] = is_unchecked
        return answer

    def _fit(self, version: StudyVersion, query: Query) -> _KeptFit:
        """Return the query's model, from at least as many trials as the page knows of."""
        target = query.resolve_target(version.targets)

        def fit_model(job: Job[TargetModel]) -> TargetModel:
            job.stage = "Fitting"
            query.check_step(version.snapshot)
            model = fit_study(version.snapshot, query.fit_options, target).only_model()
            job.n_bytes = _estimated_bytes(model)
            job.stage = "Ranking the parameters"
            ranked_columns(model)  # The model keeps the ranking.
            return model

        key = (version.study_id, version.lineage, query.target_key, query.fit_options)
        at_least = min(query.n_seen, version.n_finished)
        model, n_finished = self._fits.get(key, fit_model, version.n_finished, at_least)
        return _KeptFit(model, key, n_finished)

    def _cross_validate(self, fit: _KeptFit) -> None:
        """Return once the model has its cross-validation, and the notes that need it."""

        def validate(job: Job[None]) -> None:
            job.stage = "Cross-validating"
            verdict_of(fit.model)
            notes_of(fit.model)  # Last, since the model counts as checked once it has them.

        # A model that was dropped and fitted again has the same key, but needs its own check.
        key = (*fit.key, id(fit.model))
        self._validations.get(key, validate, fit.n_finished, at_least=fit.n_finished)

    def _record(
        self,
        fit: _KeptFit,
        view_name: str,
        view_options: ViewOptions,
        choices: tuple,
        is_unchecked: bool,
    ) -> Record | None:
        """Return a view's record, or None if the view does not apply to the model.

        `choices` are the values of the options that the view follows. Requests with equal ones
        share the record, but it is never older than the fit that this request was given.
        """
        view = VIEWS[view_name]

        def build_record(job: Job[Record | None]) -> Record | None:
            job.stage = f"Computing the {view_name}"
            model = replace(fit.model, is_unchecked=True) if is_unchecked else fit.model
            record = view.build(model, view_options) if view.applies(model) else None
            job.n_bytes = len(pickle.dumps(record))
            return record

        jobs = self._profiles if view_name == "profiler" else self._records
        key = (*fit.key, view_name, is_unchecked, *choices)
        record, _ = jobs.get(key, build_record, fit.n_finished, at_least=fit.n_finished)
        return record


def _estimated_bytes(model: TargetModel) -> int:
    """Return roughly how much memory a model takes, with its views built and its caches full."""
    n_trials, n_columns = model.dataset.trials.positions.shape
    arrays = 50 * n_trials * (n_columns + 4)
    correlations_kept_by_averages = 8000 * min(n_trials + 500, 5000)
    # Each new pin, bound or tolerance on the page fills another of these caches.
    advice = MOST_ADVICE_CACHES * ADVICE_BYTES_PER_PARAMETER * n_columns
    return arrays + correlations_kept_by_averages + advice


def _answer_to_error(error: Exception, path: str) -> tuple[int, Json]:
    """Return the status and the JSON for whatever kept a request from its result.

    The page shows a "message" in place of a view, and an "error" as a fault.
    """
    if isinstance(error, NotReadyError):
        return 202, {"progress": str(error)}
    if isinstance(error, NoTrialsError):
        problem = explain(error, Reader.PAGE)
        return 200, {"message": f"{problem} This page fills by itself as they finish."}
    if isinstance(error, AbsentError):
        return 200, {"message": explain(error, Reader.PAGE)}
    if isinstance(error, UnknownStudyError):
        return 404, {"error": "This study does not exist. It may have been deleted."}
    if isinstance(error, SilentStorageError):
        return 503, {"error": f"The storage has not answered for ten seconds. {_RETRYING}"}
    if is_storage_fault(error):
        # Only the kind of error: a driver's text can hold parts of the URL.
        _logger.warning("The storage cannot be read (%s).", type(error).__name__)
        problem = LOCKED if is_locked(error) else "The database cannot be reached."
        return 503, {"error": f"{problem} {_RETRYING}"}
    if isinstance(error, ValueError):
        return 400, {"error": explain(error, Reader.PAGE)}
    _logger.error("%s failed: %s: %s", path, type(error).__name__, cause_of(error))
    return 500, {"error": "This view failed. The server's log names the cause."}

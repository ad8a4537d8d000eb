"""The JSON routes behind the page. They only read, and are private to it."""

from __future__ import annotations

import logging
import re
from dataclasses import replace

from optuna.storages import BaseStorage

from optuna_pdp._analysis.analysis import Analysis, analyse
from optuna_pdp._analysis.dependence import AbsentError
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._checks import check_known
from optuna_pdp._plots.style import Json
from optuna_pdp._storage import cause_of
from optuna_pdp._trials.table import NoTrialsError, read_table
from optuna_pdp._views.records import Record
from optuna_pdp._views.registry import VIEWS
from optuna_pdp.dashboard._answers import describe_record, describe_study
from optuna_pdp.dashboard._jobs import Job, Jobs, NotReadyError
from optuna_pdp.dashboard._query import Query
from optuna_pdp.dashboard._studies import StorageDownError, Studies, UnknownStudyError

MOST_FITS, MOST_RECORDS = 32, 128
_logger = logging.getLogger("optuna_pdp")
_ROUTE = re.compile(r"api/studies/([0-9]{1,9})(?:/([a-z]+))?")


class Api:
    def __init__(self, storage: BaseStorage) -> None:
        self._studies = Studies(storage)
        # Apart, so that a view of a finished fit never waits behind other people's fits.
        self._fits: Jobs[Analysis] = Jobs(MOST_FITS)
        self._records: Jobs[Record] = Jobs(MOST_RECORDS)

    def answer(self, path: str, query: str) -> tuple[int, Json]:
        route = _ROUTE.fullmatch(path)
        if route is None or route[2] not in (None, *VIEWS):
            return 404, {"error": "There is no such study or page."}
        try:
            return 200, self._view(int(route[1]), route[2], Query.parse(query))
        except NotReadyError as stage:
            return 202, {"progress": str(stage)}
        except (NoTrialsError, AbsentError) as reason:
            return 200, {"message": str(reason)}
        except UnknownStudyError:
            return 404, {"error": "This study does not exist. It may have been deleted."}
        except StorageDownError as error:
            # Only the kind of error: a driver's text can hold parts of the URL.
            _logger.warning("The storage cannot be read (%s).", type(error.__cause__).__name__)
            return 503, {"error": "The database cannot be reached. This page will keep trying."}
        except ValueError as error:
            return 400, {"error": str(error)}
        except Exception as error:
            _logger.error("%s failed: %s: %s", path, type(error).__name__, cause_of(error))
            return 500, {"error": "This view failed. The server's log names the cause."}

    def _view(self, study_id: int, name: str | None, query: Query) -> Json:
        reading = self._studies.read(study_id)
        if name is None:
            return describe_study(reading)
        view = VIEWS[name]
        if view.needs_ard and query.settings.family.why_no_ard:
            query = replace(query, settings=Settings())
        options, target = (
            query.options(view, reading.snapshot),
            query.resolve_target(reading.snapshot),
        )

        def fit(job: Job[Analysis]) -> Analysis:
            job.stage = "Fitting"
            analysis = analyse(
                read_table(reading.snapshot, target, query.settings.reading), query.settings
            )
            job.stage = "Cross-validating"
            _ = analysis.validation
            job.stage = "Ranking the parameters"
            _ = analysis.sobol, analysis.verdict, analysis.notes
            return analysis

        def build(job: Job[Record]) -> Record:
            job.stage = f"Computing the {name}"
            return view.build(analysis, options)

        key = (study_id, reading.lineage, query.target, query.settings)
        at_least = min(query.seen, reading.n_finished)
        analysis, n_fitted = self._fits.get(key, fit, reading.n_finished, at_least)
        check_known([*(query.names or ()), *(query.pair or ())], analysis.table.space.seen)
        # A record is never older than the fit that this request was given.
        record_key = (*key, name, *query.followed_by(view).values())
        record, _ = self._records.get(record_key, build, n_fitted, at_least=n_fitted)
        return describe_record(name, record, query.width)

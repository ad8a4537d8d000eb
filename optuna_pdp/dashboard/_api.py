"""The JSON routes behind the page. They only read, and are private to it."""

from __future__ import annotations

import logging
import re
from dataclasses import replace

from optuna.storages import BaseStorage

from optuna_pdp._analysis.dependence import AbsentError
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._checks import check_known
from optuna_pdp._plots.style import Json
from optuna_pdp._storage import cause_of
from optuna_pdp._trials.table import NoTrialsError, read_table
from optuna_pdp.dashboard._fits import Fits, NotReadyError, prepare, prepare_constraints
from optuna_pdp.dashboard._query import Query
from optuna_pdp.dashboard._studies import StorageDownError, Studies, UnknownStudyError, Version
from optuna_pdp.dashboard._views import VIEWS, describe_study

_logger = logging.getLogger("optuna_pdp")
_ROUTE = re.compile(r"api/studies/([0-9]{1,9})(?:/([a-z]+))?")


class Api:
    def __init__(self, storage: BaseStorage) -> None:
        self._studies, self._fits = Studies(storage), Fits()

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

    def _view(self, study_id: int, view: str | None, query: Query) -> Json:
        version = self._studies.read(study_id)
        if view is None:
            return describe_study(version)
        if view == "importance" and query.settings.kind.why_no_ard:
            query = replace(query, settings=Settings())
        average_over = query.average_over(version.snapshot)
        needs_constraints = view == "matrix" or (view == "surface" and query.kind == "contour")
        fitted = self._fitted(study_id, version, query, needs_constraints)
        check_known([*(query.names or ()), *(query.pair or ())], fitted.table.space.names)
        return VIEWS[view](fitted, query, average_over)

    def _fitted(self, study_id: int, version: Version, query: Query, constraints: bool) -> Fitted:
        target = query.resolve_target(version.snapshot)
        key, at_least = (
            (study_id, query.target, query.settings),
            min(query.seen, version.n_finished),
        )

        def fit() -> Fitted:
            return Fitted(read_table(version.snapshot, target), query.settings)

        fitted = self._fits.get(key, version, at_least, lambda job: prepare(job, fit))
        if constraints and fitted.table.constraints:
            return self._fits.get(
                (*key, "constraints"),
                version,
                at_least,
                lambda job: prepare_constraints(job, fitted),
            )
        return fitted

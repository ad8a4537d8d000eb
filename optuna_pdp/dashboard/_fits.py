"""Fits in the background: few at a time, shared by equal requests, and kept in a bounded cache."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait

from optuna_pdp._analysis.feasibility import constraint_models
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.importance import total_indices
from optuna_pdp.dashboard._cache import Recent
from optuna_pdp.dashboard._studies import Version

MOST_KEPT = 32
MOST_AT_ONCE = 2
MOST_PENDING = 16
# Longer, and waiting requests could occupy all of a server's threads. The page asks again.
_PATIENCE_SECONDS = 0.5

Work = Callable[["Job"], Fitted]


class NotReadyError(Exception):
    """Its text says what is being done."""


class Job:
    def __init__(self, version: Version) -> None:
        self.lineage, self.n_finished = version.lineage, version.n_finished
        self.stage = "Waiting for other fits"
        self.future: Future[Fitted] = Future()


class Fits:
    def __init__(self) -> None:
        self._lock, self._slots = threading.Lock(), threading.Semaphore(MOST_AT_ONCE)
        self._jobs: Recent[Job] = Recent(MOST_KEPT)
        self._n_pending = 0

    def get(self, key: Hashable, version: Version, at_least: int, work: Work) -> Fitted:
        """A fit of this study that has seen `at_least` finished trials. Asking for no more than
        that lets a page finish drawing while new trials keep arriving."""

        def serves(job: Job) -> bool:
            return job.lineage == version.lineage and job.n_finished >= at_least

        with self._lock:
            job = self._jobs.get(key)
            if job is None or (job.future.done() and not serves(job)):
                if self._n_pending >= MOST_PENDING:
                    raise NotReadyError("Waiting for other fits")
                self._n_pending += 1
                job = self._jobs.put(key, Job(version))
                # A daemon, so that Ctrl-C need not wait for a fit.
                threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        if not (wait([job.future], _PATIENCE_SECONDS).done and serves(job)):
            raise NotReadyError(job.stage)
        if (error := job.future.exception()) is not None:
            raise error.with_traceback(None)  # or it would gather frames with each request
        return job.future.result()

    def _run(self, job: Job, work: Work) -> None:
        try:
            with self._slots:
                job.future.set_result(work(job))
        except Exception as error:
            job.future.set_exception(error)
        finally:
            with self._lock:
                self._n_pending -= 1


def prepare(job: Job, fit: Callable[[], Fitted]) -> Fitted:
    """All that is slow, so that requests only draw."""
    job.stage = "Fitting"
    fitted = fit()
    job.stage = "Cross-validating"
    _ = fitted.validation
    job.stage = "Ranking the parameters"
    total_indices(fitted)
    return fitted


def prepare_constraints(job: Job, fitted: Fitted) -> Fitted:
    job.stage = "Fitting the constraints"
    for model in constraint_models(fitted).values():
        _ = model.validation
    return fitted

"""Work in the background: little at a time, shared by equal requests, kept in a bounded cache."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from optuna_pdp.dashboard._cache import LruCache

MOST_AT_ONCE = 2
MOST_PENDING = 16
# Longer, and waiting requests could occupy all of a server's threads. The page asks again.
_PATIENCE_SECONDS = 0.5
_WAITING = "Waiting for other work"

T = TypeVar("T")


class NotReadyError(Exception):
    """Its text says what is being done."""


class Job(Generic[T]):
    def __init__(self, n_finished: int) -> None:
        self.n_finished = n_finished  # the trials that it sees
        self.stage = _WAITING
        self.future: Future[T] = Future()


class Jobs(Generic[T]):
    def __init__(self, most_kept: int) -> None:
        self._lock, self._slots = threading.Lock(), threading.Semaphore(MOST_AT_ONCE)
        self._jobs: LruCache[Job[T]] = LruCache(most_kept)
        self._n_pending = 0

    def get(
        self, key: Hashable, work: Callable[[Job[T]], T], n_finished: int, at_least: int
    ) -> tuple[T, int]:
        """A result that has seen `at_least` finished trials, and how many it saw. Asking for no
        more than that lets a page finish drawing while new trials keep arriving."""
        with self._lock:
            job = self._jobs.get(key)
            if job is None or (job.future.done() and job.n_finished < at_least):
                if self._n_pending >= MOST_PENDING:
                    raise NotReadyError(_WAITING)
                self._n_pending += 1
                job = self._jobs.put(key, Job(n_finished))
                # A daemon, so that Ctrl-C need not wait for a fit.
                threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        if not (wait([job.future], _PATIENCE_SECONDS).done and job.n_finished >= at_least):
            raise NotReadyError(job.stage)
        if (error := job.future.exception()) is not None:
            raise error.with_traceback(None)  # or it would gather frames with each request
        return job.future.result(), job.n_finished

    def _run(self, job: Job[T], work: Callable[[Job[T]], T]) -> None:
        try:
            with self._slots:
                job.future.set_result(work(job))
        except Exception as error:
            job.future.set_exception(error)
        finally:
            with self._lock:
                self._n_pending -= 1

"""Runs the server's slow work in the background, and keeps the results in a bounded cache.

Equal requests share one job. Each job has a thread, but only a few compute at once: the others
wait wherever their work calls `pause`. There a job that has had its first second makes way for
those that have not, so small work passes large; and a job that nobody asks for any more ends.
"""

from __future__ import annotations

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from optuna_pdp._utils.runtime import on_pause

T = TypeVar("T")

MOST_AT_ONCE = 2  # jobs of one `Jobs` that compute, so that the server can answer meanwhile
MOST_PENDING = 16  # unfinished jobs of one `Jobs`, each of which holds a thread
# A request waits this long. Longer, and waiting requests could occupy all of a server's threads.
PATIENCE_SECONDS = 0.5
ABANDONED_SECONDS = 3.0  # a page asks again at once, so after this silence nobody is waiting
FIRST_SECONDS = 1.0  # a job that has run for longer counts as large, and makes way for new ones
_RECHECK_SECONDS = 0.2  # priorities change with time alone, so a waiting job looks again

_WAITING = "Waiting for other work"


class NotReadyError(Exception):
    """The result is not there yet, so ask again. The text says what is being done."""


class _AbandonedError(Exception):
    """Ends the work of a job that nobody asks for any more."""


class Job(Generic[T]):
    """One piece of work and, in time, its result. The work sets `stage` and `n_bytes` itself."""

    def __init__(self, n_finished: int) -> None:
        self.n_finished = n_finished  # the finished trials that it sees
        self.stage = _WAITING  # what it is doing, in words for the page
        self.n_bytes = 0  # the estimated size of its result
        self.future: Future[T] = Future()
        self.last_asked = time.monotonic()
        self.started: float | None = None

    def priority(self) -> tuple[bool, float]:
        """Return a key by which jobs are sorted, so that the lowest run.

        First come the jobs that are in their first second. Then those that have not started, and
        may be small, the one last asked for first. Last come the large ones, the oldest first.
        """
        if self.started is None:
            return False, -self.last_asked
        is_large = time.monotonic() - self.started > FIRST_SECONDS
        if is_large:
            return True, self.started
        return False, -math.inf

    def must_be_redone(self, at_least: int) -> bool:
        """Whether it was abandoned, or has ended with fewer than `at_least` finished trials."""
        if self.future.cancelled():
            return True
        return self.future.done() and self.n_finished < at_least


class Jobs(Generic[T]):
    """A queue of jobs, and a cache of at most `most_kept` of them, or `most_bytes` in all."""

    def __init__(self, most_kept: int, most_bytes: int) -> None:
        self._changed = threading.Condition()  # guards the three collections
        self._jobs: LruCache[Job[T]] = LruCache(most_kept, most_bytes, lambda job: job.n_bytes)
        self._pending: list[Job[T]] = []  # all that have not ended
        self._running: set[Job[T]] = set()  # those of them whose turn it is

    def get(
        self, key: Hashable, work: Callable[[Job[T]], T], n_finished: int, at_least: int
    ) -> tuple[T, int]:
        """Return the result for a key and how many finished trials it saw; start `work` if needed.

        Args:
            key: Equal for requests that may share a result.
            work: Computes the result. It is given its job.
            n_finished: How many finished trials `work` sees.
            at_least: How many a kept result must have seen. Asking for no more than the page
                knows of lets it finish drawing while new trials keep arriving.

        Raises:
            NotReadyError: If there is no such result within `PATIENCE_SECONDS`.
            Exception: Whatever `work` raised. It is kept like a result.
        """
        with self._changed:
            job = self._jobs.get(key)
            if job is None or job.must_be_redone(at_least):
                job = self._start(key, work, n_finished)
            job.last_asked = time.monotonic()

        wait([job.future], PATIENCE_SECONDS)
        if not job.future.done() or job.must_be_redone(at_least):
            raise NotReadyError(job.stage)
        error = job.future.exception()
        if error is not None:
            raise error.with_traceback(None)  # or it would gather frames with each request
        return job.future.result(), job.n_finished

    def _start(self, key: Hashable, work: Callable[[Job[T]], T], n_finished: int) -> Job[T]:
        """Make a job and start its thread, unless the queue is full. The caller holds the lock."""
        if len(self._pending) >= MOST_PENDING:
            raise NotReadyError(_WAITING)
        job: Job[T] = Job(n_finished)
        self._jobs.put(key, job)
        self._pending.append(job)
        # A daemon, so that Ctrl-C need not wait for a fit.
        threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        return job

    def _run(self, job: Job[T], work: Callable[[Job[T]], T]) -> None:
        """Do a job's work in this thread, whenever it is its turn, and settle its future."""
        on_pause.set(lambda: self._await_turn(job))
        try:
            self._await_turn(job)
            job.future.set_result(work(job))
        except _AbandonedError:
            job.future.cancel()
        except Exception as error:
            job.future.set_exception(error)
        finally:
            with self._changed:
                self._pending.remove(job)
                self._running.discard(job)
                self._changed.notify_all()

    def _await_turn(self, job: Job[T]) -> None:
        """Return when the job may compute, or raise an `_AbandonedError` once nobody wants it."""
        with self._changed:
            while time.monotonic() - job.last_asked < ABANDONED_SECONDS:
                if self._may_run(job):
                    if job.started is None:
                        job.started = time.monotonic()
                    self._running.add(job)
                    return
                if job in self._running:
                    self._running.remove(job)
                    self._changed.notify_all()
                self._changed.wait(_RECHECK_SECONDS)
        raise _AbandonedError

    def _may_run(self, job: Job[T]) -> bool:
        """Whether the job is among the first by priority, and the running ones leave it room."""
        first_in_line = sorted(self._pending, key=Job.priority)[:MOST_AT_ONCE]
        n_others_running = len(self._running - {job})
        return job in first_in_line and n_others_running < MOST_AT_ONCE


class LruCache(Generic[T]):
    """A mapping that forgets what was used longest ago, to stay within a count and a size.

    It keeps the latest item however large that is. Its owner does the locking.
    """

    def __init__(self, most_items: int, most_bytes: int, bytes_of: Callable[[T], int]) -> None:
        self._most_items = most_items
        self._most_bytes = most_bytes
        self._bytes_of = bytes_of
        self._items: OrderedDict[Hashable, T] = OrderedDict()  # the latest last

    def get(self, key: Hashable) -> T | None:
        """Return the item of that key, if it is kept, and count it as the latest."""
        if key not in self._items:
            return None
        self._items.move_to_end(key)
        self._trim()  # Items grow after they were put in.
        return self._items[key]

    def put(self, key: Hashable, item: T) -> None:
        """Keep an item as the latest, in place of any other of that key."""
        self._items[key] = item
        self._items.move_to_end(key)
        self._trim()

    def _trim(self) -> None:
        """Drop the oldest items, until the rest are within both bounds or one is left."""
        n_bytes = sum(self._bytes_of(item) for item in self._items.values())
        while len(self._items) > 1:
            if len(self._items) <= self._most_items and n_bytes <= self._most_bytes:
                return
            _, oldest = self._items.popitem(last=False)
            n_bytes -= self._bytes_of(oldest)

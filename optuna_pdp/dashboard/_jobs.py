"""A mapping that forgets what was used longest ago.

Work in the background: little at a time, shared by equal requests, kept in a bounded cache.

A job that nobody asks for any more ends at its next pause. One that has had its first second
makes way there for those that have not, so small work passes large.
"""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from optuna_pdp._utils.runtime import on_pause

T = TypeVar("T")


class LruCache(Generic[T]):
    """Bounded by count and by size, but it keeps the latest item. Its owner does the locking."""

    def __init__(self, most_items: int, most_bytes: int, bytes_of: Callable[[T], int]) -> None:
        self._most_items, self._most_bytes, self._bytes_of = most_items, most_bytes, bytes_of
        self._items: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        if key in self._items:
            self._items.move_to_end(key)
            self._trim()  # Items grow.
        return self._items.get(key)

    def put(self, key: Hashable, item: T) -> T:
        self._items[key] = item
        self._items.move_to_end(key)
        self._trim()
        return item

    def _trim(self) -> None:
        size = sum(map(self._bytes_of, self._items.values()))
        while len(self._items) > (self._most_items if size <= self._most_bytes else 1):
            size -= self._bytes_of(self._items.popitem(last=False)[1])


MOST_AT_ONCE = 2
MOST_PENDING = 16
# Longer, and waiting requests could occupy all of a server's threads. The page asks again.
PATIENCE_SECONDS = 0.5
ABANDONED_SECONDS = 3.0
FIRST_SECONDS = 1.0
_WAITING = "Waiting for other work"


class NotReadyError(Exception):
    """Its text says what is being done."""


class _AbandonedError(Exception):
    pass


class Job(Generic[T]):
    def __init__(self, n_finished: int) -> None:
        self.n_finished = n_finished  # the trials that it sees
        self.stage, self.n_bytes = _WAITING, 0
        self.future: Future[T] = Future()
        self.asked = time.monotonic()
        self.started: float | None = None

    @property
    def rank(self) -> tuple[bool, float]:
        """The lowest runs: first the newest of those that may be small, then the oldest."""
        if self.started is None:
            return False, -self.asked
        is_large = time.monotonic() - self.started > FIRST_SECONDS
        return is_large, self.started if is_large else -float("inf")


class Jobs(Generic[T]):
    def __init__(self, most_kept: int, most_bytes: int) -> None:
        self._changed = threading.Condition()
        self._jobs: LruCache[Job[T]] = LruCache(most_kept, most_bytes, lambda job: job.n_bytes)
        self._pending: list[Job[T]] = []
        self._running: set[Job[T]] = set()

    def get(
        self, key: Hashable, work: Callable[[Job[T]], T], n_finished: int, at_least: int
    ) -> tuple[T, int]:
        """A result that has seen `at_least` finished trials, and how many it saw. Asking for no
        more than that lets a page finish drawing while new trials keep arriving."""
        with self._changed:
            job = self._jobs.get(key)
            if (
                job is None
                or job.future.cancelled()
                or (job.future.done() and job.n_finished < at_least)
            ):
                if len(self._pending) >= MOST_PENDING:
                    raise NotReadyError(_WAITING)
                self._pending.append(job := self._jobs.put(key, Job(n_finished)))
                # A daemon, so that Ctrl-C need not wait for a fit.
                threading.Thread(target=self._run, args=(job, work), daemon=True).start()
            job.asked = time.monotonic()
        wait([job.future], PATIENCE_SECONDS)
        if not job.future.done() or job.future.cancelled() or job.n_finished < at_least:
            raise NotReadyError(job.stage)
        if (error := job.future.exception()) is not None:
            raise error.with_traceback(None)  # or it would gather frames with each request
        return job.future.result(), job.n_finished

    def _run(self, job: Job[T], work: Callable[[Job[T]], T]) -> None:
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
        with self._changed:
            while time.monotonic() - job.asked < ABANDONED_SECONDS:
                is_first = job in sorted(self._pending, key=lambda one: one.rank)[:MOST_AT_ONCE]
                if is_first and len(self._running - {job}) < MOST_AT_ONCE:
                    job.started = job.started or time.monotonic()
                    self._running.add(job)
                    return
                if job in self._running:
                    self._running.remove(job)
                    self._changed.notify_all()
                self._changed.wait(0.2)
        raise _AbandonedError

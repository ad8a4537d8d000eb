"""Storages that cache trials themselves, and do not notice when a study is made again.

Follows studies in a storage, in the background, reading only the trials that are new.
"""

from __future__ import annotations

import hashlib
import os
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.storages import BaseStorage, JournalStorage, journal
from optuna.trial import FrozenTrial

from optuna_pdp._data.outcomes import has_ended
from optuna_pdp._data.snapshot import Snapshot, column_reader
from optuna_pdp._data.targets import Target
from optuna_pdp._storage import StorageError, cause_of, is_storage_fault
from optuna_pdp.dashboard._jobs import PATIENCE_SECONDS, LruCache, NotReadyError
from optuna_pdp.dashboard._query import offered_targets


def forget_trials(storage: BaseStorage, study_id: int) -> None:
    """The client of a gRPC proxy would keep a deleted study's trials under its reused id."""
    if forget := getattr(getattr(storage, "_cache", None), "delete_study_cache", None):
        forget(study_id)


class JournalWatch:
    """Has a journal replayed from its start once that was replaced. It does so in place, for the
    dashboard's own pages too."""

    def __init__(self, storage: BaseStorage) -> None:
        self._storage, self._lock = storage, threading.Lock()
        self._backend: Any = storage._backend if isinstance(storage, JournalStorage) else None
        self._first = self._state()[0]

    def refresh(self) -> None:
        with self._lock:
            first, is_shorter = self._state()
            if first == self._first and not is_shorter:
                return
            storage = self._storage
            assert isinstance(storage, JournalStorage)
            with storage._thread_lock:
                if isinstance(self._backend, journal.JournalFileBackend):
                    self._backend._log_number_offset = {0: 0}
                storage._replay_result = type(storage._replay_result)(storage._worker_id_prefix)
            self._first = first

    def _state(self) -> tuple[bytes | None, bool]:
        """The first entry, which names its writer uniquely, and whether entries were lost."""
        backend = self._backend
        if isinstance(backend, journal.JournalFileBackend):
            with open(backend._file_path, "rb") as file:
                n_read = self._storage._replay_result.log_number_read  # type: ignore[attr-defined]
                offset = backend._log_number_offset.get(n_read, 0)
                return file.readline(), os.fstat(file.fileno()).st_size < offset
        if hasattr(backend, "_redis"):
            return backend._redis.get(backend._key_log_id(0)), False
        return None, False


MOST_STUDIES, MOST_BYTES = 16, 300 << 20
SILENT_SECONDS = 10.0
_FRESH_SECONDS = 2.0
_BYTES_PER_TRIAL, _BYTES_PER_VALUE = 700, 90


class UnknownStudyError(Exception):
    pass


class SilentStorageError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class StudyVersion:
    """A study as it was read at one moment."""

    snapshot: Snapshot
    lineage: object  # equal while the study has only gained trials
    n_finished: int
    revision: str  # the same in every server process
    targets: dict[str, Target]
    params: list[str]


class Studies:
    def __init__(self, storage: BaseStorage) -> None:
        self._storage, self._watch, self._lock = storage, JournalWatch(storage), threading.Lock()
        self._followers: LruCache[_Follower] = LruCache(
            MOST_STUDIES, MOST_BYTES, lambda f: f.n_bytes
        )

    def read(self, study_id: int, with_reports: bool) -> StudyVersion:
        with self._lock:
            follower = self._followers.get(study_id) or self._followers.put(
                study_id, _Follower(self._storage, self._watch, study_id)
            )
        return follower.latest(with_reports)


@dataclass
class _Attempt:
    future: Future[StudyVersion]
    with_reports: bool
    heard: float  # when the storage last answered
    stage: str = "Reading the trials"
    is_collected: bool = False


class _Follower:
    """Holds a `Study`, and with it the finished trials. SQLite gives a deleted study's ids to the
    next one, so a few of them are compared with the storage before they are trusted."""

    def __init__(self, storage: BaseStorage, watch: JournalWatch, study_id: int) -> None:
        self._storage, self._watch, self._study_id = storage, watch, study_id
        self._lock, self.n_bytes = threading.Lock(), 0
        self._study: optuna.Study | None = None
        self._attempt: _Attempt | None = None
        self._reading: StudyVersion | None = None
        self._generation = object()
        self._witnesses: list[FrozenTrial] = []
        self._left_running: set[int] = set()

    def latest(self, with_reports: bool) -> StudyVersion:
        """No request waits long. If a reading takes longer, the next request collects it."""
        with self._lock:
            attempt, now = self._attempt, time.monotonic()
            if attempt is None or (
                attempt.future.done()
                and (attempt.is_collected or now - attempt.heard > _FRESH_SECONDS)
            ):
                attempt = self._attempt = _Attempt(Future(), with_reports, now)
                threading.Thread(target=self._run, args=(attempt,), daemon=True).start()
        if not wait([attempt.future], PATIENCE_SECONDS).done:
            if time.monotonic() - attempt.heard > SILENT_SECONDS:
                raise SilentStorageError
            raise NotReadyError(attempt.stage)
        attempt.is_collected = True
        if with_reports and not attempt.with_reports:
            raise NotReadyError(attempt.stage)
        return attempt.future.result()

    def _run(self, attempt: _Attempt) -> None:
        try:
            reading = self._read(attempt)
        except Exception as error:
            attempt.heard = time.monotonic()
            attempt.future.set_exception(error)
        else:
            attempt.heard = time.monotonic()
            attempt.future.set_result(reading)

    def _read(self, attempt: _Attempt) -> StudyVersion:
        def report(done: int, total: int) -> None:
            attempt.heard, attempt.stage = time.monotonic(), f"Reading trial {done:,} of {total:,}"

        self._watch.refresh()
        try:
            name = self._storage.get_study_name_from_id(self._study_id)
        except KeyError:
            raise UnknownStudyError from None
        try:
            if self._study is None or not self._is_same(self._study, name):
                forget_trials(self._storage, self._study_id)
                self._study = optuna.load_study(study_name=name, storage=self._storage)
                self._generation, self._witnesses = object(), []
            snapshot = Snapshot.of(self._study, False, attempt.with_reports, report)
        except (ValueError, LookupError, TypeError) as error:  # from what Optuna finds stored
            if is_storage_fault(error):
                raise
            raise StorageError(
                f"Optuna cannot read the study {name!r} ({cause_of(error)}). Open it with the "
                "version that made it, or restore it from a backup."
            ) from None
        trials, reader = snapshot.trials, column_reader(self._study)
        finished = [trial for trial in trials if has_ended(trial)]
        left_running = {trial.number for trial in finished if not trial.state.is_finished()}
        if not self._left_running <= left_running:  # One went on, and the fits took it for failed.
            self._generation = object()
        self._left_running = left_running
        ends = [*finished[:1], *finished[1:][-1:]]
        if reader is None:  # One checks for itself.
            self._witnesses = ends + [t for t in trials[-1:] if not t.state.is_finished()]
        setup = (name, snapshot.directions, snapshot.metric_names)
        marks = ascii((setup, len(finished), len(left_running), list(map(_mark, ends))))
        revision = hashlib.sha256(marks.encode()).hexdigest()[:16]
        if self._reading and self._reading.revision == revision:
            targets, params = self._reading.targets, self._reading.params
        else:
            targets, params = (
                offered_targets(snapshot),
                sorted({n for t in finished for n in t.params}),
            )
        sample = finished[:: len(finished) // 100 + 1]
        n_values = sum(
            len(t.params) + len(t.intermediate_values) + len(t.user_attrs) for t in sample
        )
        self.n_bytes = len(trials) * (
            _BYTES_PER_TRIAL + _BYTES_PER_VALUE * n_values // max(1, len(sample))
        )
        lineage = (self._generation, reader and reader.generation, setup)
        self._reading = StudyVersion(snapshot, lineage, len(finished), revision, targets, params)
        return self._reading

    def _is_same(self, study: optuna.Study, name: str) -> bool:
        storage = self._storage
        if (study.study_name, study.directions) != (
            name,
            storage.get_study_directions(self._study_id),
        ):
            return False
        try:
            for known in self._witnesses:
                trial_id = storage.get_trial_id_from_study_id_trial_number(
                    self._study_id, known.number
                )
                if trial_id != known._trial_id or (
                    known.state.is_finished() and _mark(storage.get_trial(trial_id)) != _mark(known)
                ):
                    return False
        except KeyError:
            return False
        return True


def _mark(trial: FrozenTrial) -> str:
    return repr((trial.number, trial.duration, trial.values, sorted(trial.params.items())))

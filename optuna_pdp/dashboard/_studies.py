"""Follows the studies of a storage for the server, reading only the trials that are new.

Each study has a `_Follower`, which reads in the background so that no request waits long. Keeping
trials has one danger: a study may be deleted and made again under the same id, and a journal may be
replaced. Much of this module is there to notice that.
"""

from __future__ import annotations

import hashlib
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.storages import BaseStorage, JournalStorage, journal
from optuna.trial import FrozenTrial

from optuna_pdp._data.outcomes import has_ended
from optuna_pdp._data.snapshot import Snapshot, column_reader
from optuna_pdp._data.targets import (
    BUILT_IN_TARGETS,
    Target,
    attribute_names,
    attribute_target,
    constraint_names,
    constraint_target,
    objective_target,
)
from optuna_pdp._storage import UNREADABLE_STUDY_ERRORS, is_storage_fault, unreadable_study_error
from optuna_pdp.dashboard._jobs import PATIENCE_SECONDS, LruCache, NotReadyError

MOST_STUDIES = 16  # whose trials one server process keeps
MOST_BYTES = 300 << 20  # for all their trials, by `_estimated_bytes`
SILENT_SECONDS = 10.0  # then the page is told that the storage is silent; its message says "ten"
_FRESH_SECONDS = 2.0  # a read that nobody has collected for this long is too old to be served
_BYTES_PER_TRIAL = 700  # the estimate for a trial without its values
_BYTES_PER_VALUE = 90  # and for each of its parameters, reports and attributes
_TRIALS_SAMPLED = 100  # to count those values, so that the estimate is quick for a large study
_REVISION_LENGTH = 16  # hexadecimal digits


class UnknownStudyError(Exception):
    """The storage has no study of that id."""


class SilentStorageError(Exception):
    """The storage has given neither an answer nor an error for `SILENT_SECONDS`."""


@dataclass(frozen=True, eq=False)
class StudyVersion:
    """A study as it was read at one moment."""

    study_id: int
    snapshot: Snapshot
    lineage: object  # equal between versions while the study has only gained trials
    n_finished: int
    revision: str  # changes when the page should draw anew; the same in every server process
    targets: dict[str, Target]  # those that the page offers, by keys such as "objective:0"
    params: list[str]  # the names of the finished trials' parameters, sorted


class Studies:
    """The studies of one storage. The trials of those that were asked for last are kept."""

    def __init__(self, storage: BaseStorage) -> None:
        self._storage = storage
        self._journal_watch = _JournalWatch(storage)
        self._lock = threading.Lock()
        self._followers: LruCache[_Follower] = LruCache(
            MOST_STUDIES, MOST_BYTES, lambda follower: follower.n_bytes
        )

    def read(self, study_id: int, with_reports: bool) -> StudyVersion:
        """Return a study as it is now. `with_reports` asks for every intermediate value.

        Raises:
            NotReadyError: If reading takes longer than a request should wait.
            SilentStorageError: If the storage has stopped answering.
            UnknownStudyError: If there is no such study.
            StorageError: If Optuna cannot read it.
        """
        with self._lock:
            follower = self._followers.get(study_id)
            if follower is None:
                follower = _Follower(self._storage, self._journal_watch, study_id)
                self._followers.put(study_id, follower)
        return follower.latest(with_reports)


def offered_targets(snapshot: Snapshot) -> dict[str, Target]:
    """Return every target that the page can show for a study.

    The keys tell a metric from a constraint or an attribute of the same name.
    """
    targets = {}
    for index in range(len(snapshot.directions)):
        targets[f"objective:{index}"] = objective_target(snapshot, index)
    for name in constraint_names(snapshot):
        targets[f"constraint:{name}"] = constraint_target(name)
    for name in attribute_names(snapshot):
        targets[f"attribute:{name}"] = attribute_target(name)
    for name, target in BUILT_IN_TARGETS.items():
        targets[f"trial:{name}"] = target

    finished = [trial for trial in snapshot.trials if trial.state.is_finished()]
    if finished and not any(trial.duration for trial in finished):
        del targets["trial:duration"]  # The rows of a table without times all take zero seconds.
    return targets


@dataclass
class _Attempt:
    """One read of a study, in a thread of its own."""

    future: Future[StudyVersion]
    with_reports: bool
    last_heard: float  # when the storage last answered
    stage: str = "Reading the trials"  # in words for the page
    is_collected: bool = False  # a request has had its result

    @property
    def seconds_of_silence(self) -> float:
        return time.monotonic() - self.last_heard

    @property
    def is_spent(self) -> bool:
        """Whether it has ended, and its result is no longer news."""
        if not self.future.done():
            return False
        return self.is_collected or self.seconds_of_silence > _FRESH_SECONDS

    def on_progress(self, n_read: int, n_trials: int) -> None:
        """Note that the storage has answered with some more trials."""
        self.last_heard = time.monotonic()
        self.stage = f"Reading trial {n_read:,} of {n_trials:,}"


class _Follower:
    """Reads one study again and again. It holds a `Study`, and with it the finished trials.

    SQLite gives a deleted study's ids to the next one. So a few of the held trials, the
    *witnesses*, are compared with the storage before the others are trusted.
    """

    def __init__(self, storage: BaseStorage, journal_watch: _JournalWatch, study_id: int) -> None:
        self.n_bytes = 0  # the estimated size of its trials
        self._storage = storage
        self._journal_watch = journal_watch
        self._study_id = study_id
        self._lock = threading.Lock()
        self._attempt: _Attempt | None = None
        # Only an attempt's thread touches the rest, and one runs at a time.
        self._study: optuna.Study | None = None
        self._version: StudyVersion | None = None
        self._generation = object()  # replaced whenever the earlier fits no longer hold
        self._witnesses: list[FrozenTrial] = []
        self._left_running: set[int] = set()  # numbers of RUNNING trials that count as ended

    def latest(self, with_reports: bool) -> StudyVersion:
        """Read the study, or join a read that is under way. See `Studies.read`.

        If the read takes longer than a request should wait, a later request collects it.
        """
        with self._lock:
            if self._attempt is None or self._attempt.is_spent:
                self._attempt = _Attempt(Future(), with_reports, last_heard=time.monotonic())
                threading.Thread(target=self._run, args=(self._attempt,), daemon=True).start()
            attempt = self._attempt

        wait([attempt.future], PATIENCE_SECONDS)
        if not attempt.future.done():
            if attempt.seconds_of_silence > SILENT_SECONDS:
                raise SilentStorageError
            raise NotReadyError(attempt.stage)
        attempt.is_collected = True
        if with_reports and not attempt.with_reports:  # It joined a read that has too little.
            raise NotReadyError(attempt.stage)
        return attempt.future.result()

    def _run(self, attempt: _Attempt) -> None:
        """Read the study in this thread, and settle the attempt's future."""
        try:
            study, snapshot = self._take_snapshot(attempt)
            self._version = self._next_version(study, snapshot)
        except Exception as error:
            attempt.last_heard = time.monotonic()
            attempt.future.set_exception(error)
        else:
            attempt.last_heard = time.monotonic()
            attempt.future.set_result(self._version)

    def _take_snapshot(self, attempt: _Attempt) -> tuple[optuna.Study, Snapshot]:
        """Return the study and its trials. All are read again if the study was replaced."""
        self._journal_watch.rewind_if_replaced()
        try:
            name = self._storage.get_study_name_from_id(self._study_id)
        except KeyError:
            raise UnknownStudyError from None
        try:
            if self._study is None or not self._is_still_stored(self._study, name):
                _forget_cached_trials(self._storage, self._study_id)
                self._study = optuna.load_study(study_name=name, storage=self._storage)
                self._generation = object()
                self._witnesses = []
            snapshot = Snapshot.of(
                self._study, with_reports=attempt.with_reports, on_progress=attempt.on_progress
            )
        except UNREADABLE_STUDY_ERRORS as error:
            if is_storage_fault(error):
                raise
            raise unreadable_study_error(name, error) from None
        return self._study, snapshot

    def _is_still_stored(self, study: optuna.Study, stored_name: str) -> bool:
        """Whether the storage's study of our id has the held one's name, directions and trials."""
        stored_directions = self._storage.get_study_directions(self._study_id)
        if study.study_name != stored_name or study.directions != stored_directions:
            return False
        try:
            return all(self._has_trial(witness) for witness in self._witnesses)
        except KeyError:
            return False

    def _has_trial(self, witness: FrozenTrial) -> bool:
        """Whether the stored trial of that number is this one. Raises a `KeyError` if none is."""
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(
            self._study_id, witness.number
        )
        if trial_id != witness._trial_id:
            return False
        if not witness.state.is_finished():  # It may have changed since.
            return True
        return _fingerprint(self._storage.get_trial(trial_id)) == _fingerprint(witness)

    def _next_version(self, study: optuna.Study, snapshot: Snapshot) -> StudyVersion:
        """Make a version of a new snapshot, and note what the next read is compared with."""
        trials = snapshot.trials
        ended = [trial for trial in trials if has_ended(trial)]

        left_running = {trial.number for trial in ended if not trial.state.is_finished()}
        if not self._left_running <= left_running:  # One went on, and the fits took it for failed.
            self._generation = object()
        self._left_running = left_running

        first_and_last = ended if len(ended) <= 2 else [ended[0], ended[-1]]
        reader = column_reader(study)
        if reader is None:  # A column reader notices a replaced study by itself.
            self._witnesses = list(first_and_last)
            if trials and not trials[-1].state.is_finished():
                self._witnesses.append(trials[-1])

        setup = (snapshot.name, snapshot.directions, snapshot.metric_names)
        fingerprints = [_fingerprint(trial) for trial in first_and_last]
        revision = _digest((setup, len(ended), len(left_running), fingerprints))
        if self._version is not None and self._version.revision == revision:
            targets = self._version.targets
            params = self._version.params
        else:
            targets = offered_targets(snapshot)
            params = sorted({name for trial in ended for name in trial.params})

        self.n_bytes = _estimated_bytes(len(trials), ended)
        reader_generation = None if reader is None else reader.generation
        return StudyVersion(
            study_id=self._study_id,
            snapshot=snapshot,
            lineage=(self._generation, reader_generation, setup),
            n_finished=len(ended),
            revision=revision,
            targets=targets,
            params=params,
        )


def _fingerprint(trial: FrozenTrial) -> str:
    """Return a text that tells a trial from another study's trial of the same number."""
    return repr((trial.number, trial.duration, trial.values, sorted(trial.params.items())))


def _digest(value: object) -> str:
    """Return a short hash of a value's `repr`. Unlike `hash`, it is the same in every process."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:_REVISION_LENGTH]


def _estimated_bytes(n_trials: int, ended: Sequence[FrozenTrial]) -> int:
    """Return roughly how much memory a study's trials take, from a sample of the ended ones."""
    stride = len(ended) // _TRIALS_SAMPLED + 1
    sample = ended[::stride]
    n_values = sum(
        len(trial.params) + len(trial.intermediate_values) + len(trial.user_attrs)
        for trial in sample
    )
    value_bytes_per_trial = _BYTES_PER_VALUE * n_values // max(1, len(sample))
    return n_trials * (_BYTES_PER_TRIAL + value_bytes_per_trial)


# Some storages cache trials themselves, and do not notice when a study is made again.


def _forget_cached_trials(storage: BaseStorage, study_id: int) -> None:
    """Make a gRPC proxy's client drop a study's trials, which it would keep under a reused id."""
    cache = getattr(storage, "_cache", None)
    delete_study_cache = getattr(cache, "delete_study_cache", None)
    if delete_study_cache is not None:
        delete_study_cache(study_id)


class _JournalWatch:
    """Notices that a journal was replaced, and has the storage replay it from its start.

    It changes the storage in place, so the dashboard's own pages gain by it too. For a storage
    that is no journal it does nothing.
    """

    def __init__(self, storage: BaseStorage) -> None:
        self._storage: Any = storage  # Its private attributes are not in its type.
        self._backend: Any = storage._backend if isinstance(storage, JournalStorage) else None
        self._lock = threading.Lock()
        self._first_entry, _ = self._inspect()

    def rewind_if_replaced(self) -> None:
        """Make the storage forget all that it has replayed, if the journal is another one."""
        with self._lock:
            first_entry, has_lost_entries = self._inspect()
            if first_entry == self._first_entry and not has_lost_entries:
                return
            storage = self._storage
            with storage._thread_lock:
                if isinstance(self._backend, journal.JournalFileBackend):
                    self._backend._log_number_offset = {0: 0}
                replay_result_class = type(storage._replay_result)
                storage._replay_result = replay_result_class(storage._worker_id_prefix)
            self._first_entry = first_entry

    def _inspect(self) -> tuple[bytes | None, bool]:
        """Return the journal's first entry, and whether it has lost entries that were replayed.

        The first entry names its writer uniquely, so it differs in a journal that is written anew.
        """
        backend = self._backend
        if isinstance(backend, journal.JournalFileBackend):
            with open(backend._file_path, "rb") as file:
                n_entries_read = self._storage._replay_result.log_number_read
                n_bytes_read = backend._log_number_offset.get(n_entries_read, 0)
                first_entry = file.readline()
                file_size = os.fstat(file.fileno()).st_size
            return first_entry, file_size < n_bytes_read
        if hasattr(backend, "_redis"):
            return backend._redis.get(backend._key_log_id(0)), False
        return None, False

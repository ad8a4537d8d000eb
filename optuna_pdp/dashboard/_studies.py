"""Follows studies in a storage, reading only the trials that are new."""

from __future__ import annotations

import hashlib
import threading
from dataclasses import dataclass

import optuna
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial

from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp.dashboard._cache import LruCache

MOST_STUDIES = 16


class UnknownStudyError(Exception):
    pass


class StorageDownError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class StudyReading:
    """A study as it was read at one moment."""

    name: str
    snapshot: Snapshot
    lineage: object  # equal while the study has only gained trials
    n_finished: int
    revision: str  # the same in every server process


class Studies:
    def __init__(self, storage: BaseStorage) -> None:
        self._storage, self._lock = storage, threading.Lock()
        self._followers: LruCache[_Follower] = LruCache(MOST_STUDIES)

    def read(self, study_id: int) -> StudyReading:
        try:
            name = self._storage.get_study_name_from_id(study_id)
            with self._lock:
                follower = self._followers.get(study_id) or self._followers.put(
                    study_id, _Follower(self._storage, study_id)
                )
            return follower.read(name)
        except KeyError:
            raise UnknownStudyError from None
        except Exception as error:  # Each storage and driver has errors of its own.
            raise StorageDownError from error


class _Follower:
    """Holds a `Study`, which caches finished trials. SQLite gives a deleted study's ids to the
    next one, so a few cached trials are compared with the storage before the cache is trusted."""

    def __init__(self, storage: BaseStorage, study_id: int) -> None:
        self._storage, self._study_id = storage, study_id
        self._lock = threading.Lock()
        self._study: optuna.Study | None = None
        self._generation = object()
        self._witnesses: list[FrozenTrial] = []

    def read(self, name: str) -> StudyReading:
        with self._lock:
            if self._study is None or not self._is_same(self._study, name):
                self._study = optuna.load_study(study_name=name, storage=self._storage)
                self._generation, self._witnesses = object(), []
            snapshot = Snapshot.of(self._study)
            finished = [trial for trial in snapshot.trials if trial.state.is_finished()]
            self._witnesses = [*finished[:1], *finished[1:][-1:]]
            if snapshot.trials and not snapshot.trials[-1].state.is_finished():
                self._witnesses.append(snapshot.trials[-1])
            setup = (name, snapshot.directions, snapshot.metric_names)
            marks = [_mark(trial) for trial in (*finished[:1], *finished[-1:])]
            revision = hashlib.sha256(ascii((setup, len(finished), marks)).encode()).hexdigest()
            return StudyReading(
                name, snapshot, (self._generation, setup), len(finished), revision[:16]
            )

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
    times = (trial.datetime_start, trial.datetime_complete)
    return repr((trial.number, times, trial.values, sorted(trial.params.items())))

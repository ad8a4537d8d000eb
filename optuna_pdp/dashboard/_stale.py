"""Storages that cache trials themselves, and do not notice when a study is made again."""

from __future__ import annotations

import os
import threading
from typing import Any

from optuna.storages import BaseStorage, JournalStorage, journal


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

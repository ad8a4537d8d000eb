"""Optuna lists all studies of a database or none, and each stock page needs that list."""

from __future__ import annotations

import contextlib

import sqlalchemy
from optuna.storages import BaseStorage, RDBStorage
from optuna.study._frozen import FrozenStudy  # what a storage lists, under no public name


def listing_the_readable(storage: BaseStorage) -> BaseStorage:
    """Makes the list skip what Optuna cannot read. Only for a storage that we have opened."""
    if not isinstance(storage, RDBStorage):
        return storage
    list_all = storage.get_all_studies

    def list_readable() -> list[FrozenStudy]:
        with contextlib.suppress(LookupError, ValueError):
            return list_all()
        with storage.engine.connect() as connection:
            query = sqlalchemy.text("SELECT study_id, study_name FROM studies")
            rows = list(connection.execute(query))
        found = []
        for number, name in rows:
            with contextlib.suppress(LookupError, ValueError):
                attrs = storage.get_study_user_attrs(number), storage.get_study_system_attrs(number)
                directions = storage.get_study_directions(number)
                found.append(FrozenStudy(name, None, *attrs, number, directions=directions))
        return found

    # A subclass would not be read by columns.
    storage.get_all_studies = list_readable  # type: ignore[method-assign]
    return storage

"""Writes figures into a study so that nobody reads half of one.

`save_plotly_graph_object` writes a figure as many rows, one commit each. A dashboard that reads
in between, or a second writer, would get a mix of two figures.
"""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import sqlalchemy
import sqlalchemy.orm
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage
from optuna.study import Study

from optuna_pdp._data.snapshot import database_behind

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_MOST_ATTEMPTS = 5


def store_figures(study: Study, figures: Mapping[str, Figure]) -> int:
    """Returns how many figures differed from those stored."""
    from optuna_dashboard import save_plotly_graph_object

    storage, study_id = study._storage, study._study_id
    texts = {key: figure.to_json() for key, figure in figures.items()}
    changed = outdated = _outdated(storage, study_id, texts)
    for attempt in range(_MOST_ATTEMPTS):
        if not outdated:
            break
        if attempt:
            time.sleep(attempt * os.urandom(1)[0] / 1000)  # so that two writers fall out of step
        with _writer(storage, study_id) as writer:
            for key in outdated:
                save_plotly_graph_object(writer, figures[key], graph_object_id=key)
        # A journal or a gRPC proxy has no transactions, so writers check their work and repeat it.
        outdated = [] if database_behind(storage) else _outdated(storage, study_id, texts)
    return len(changed)


def _outdated(storage: BaseStorage, study_id: int, texts: Mapping[str, str]) -> list[str]:
    attributes = storage.get_study_system_attrs(study_id)

    def stored(key: str) -> str:
        rows = (f"dashboard:plot_data:{key}:{index}" for index in itertools.count())
        return "".join(
            attributes[row] for row in itertools.takewhile(attributes.__contains__, rows)
        )

    return [key for key, text in texts.items() if stored(key) != text]


@contextmanager
def _writer(storage: BaseStorage, study_id: int) -> Iterator[Any]:
    """Stands in for the study. In a database, all its writes are one transaction."""
    if (backend := database_behind(storage)) is None:
        yield SimpleNamespace(_storage=storage, _study_id=study_id)
        return
    lock = sqlalchemy.text("UPDATE studies SET study_name = study_name WHERE study_id = :id")
    try:
        with backend.engine.begin() as connection:
            connection.execute(lock, {"id": study_id})
            # A session on a connection that is in a transaction leaves the commit to it.
            sessions = sqlalchemy.orm.scoped_session(sqlalchemy.orm.sessionmaker(connection))
            twin = object.__new__(type(backend))
            vars(twin).update(vars(backend), scoped_session=sessions)
            yield SimpleNamespace(_storage=twin, _study_id=study_id)
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise StorageInternalError("The figures could not be written to the storage.") from error

"""A study's trials at one moment, so that every objective sees the same ones."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from optuna.storages import BaseStorage, RDBStorage
from optuna.study import Study
from optuna.trial import FrozenTrial

from optuna_pdp._utils.messages import Note, caution

if TYPE_CHECKING:
    from optuna_pdp._data.rdb import ColumnReader


TABLE_KEY = "optuna_pdp:table"
_FROM_A_TABLE = caution("{sentence}")
_readers: weakref.WeakKeyDictionary[Study, ColumnReader] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Snapshot:
    name: str
    trials: Sequence[FrozenTrial]  # or the rows of a `ColumnReader`, which have what we read
    directions: tuple[str, ...]
    metric_names: tuple[str, ...] | None
    system_attrs: dict[str, Any]  # the study's

    @property
    def is_from_a_table(self) -> bool:
        return TABLE_KEY in self.system_attrs

    @property
    def is_preferential(self) -> bool:
        """Whether optuna-dashboard made it, for people to compare its trials."""
        return bool(self.system_attrs.get("preference:is_preferential"))

    @property
    def is_chronological(self) -> bool:
        """The rows of a table may be in any order, unless it has times."""
        return bool(self.system_attrs.get(TABLE_KEY, {}).get("has_times", True))

    @property
    def table_notes(self) -> list[Note]:
        """What was inferred from the table that the study was made of."""
        sentences = self.system_attrs.get(TABLE_KEY, {}).get("notes", ())
        return [_FROM_A_TABLE(sentence=sentence) for sentence in sentences]

    def row_names(self) -> dict[int, str]:
        """By trial number, what the table calls a row, unless that is its number."""
        word, key = self.system_attrs.get(TABLE_KEY, {}).get("naming") or ("", None)
        named = ((trial.number, trial.user_attrs.get(key)) for trial in self.trials if key)
        return {number: f"{word}{name}" for number, name in named if name is not None}

    @classmethod
    def of(
        cls,
        study: Study,
        whole: bool = False,
        with_reports: bool = False,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Snapshot:
        """A user's function may read anything, and needs `whole` trials."""
        if not isinstance(study, Study):
            problem = f"Expected an optuna.Study, not {type(study).__name__}."
            raise TypeError(f"{problem} {_how_to_convert(study)}")
        reader, names = None if whole else column_reader(study), study.metric_names
        rows: Any = reader and reader.read(with_reports, on_progress)
        return cls(
            name=study.study_name,
            trials=study.get_trials(deepcopy=False) if rows is None else rows,
            directions=tuple(direction.name.lower() for direction in study.directions),
            metric_names=tuple(names) if names else None,
            system_attrs=study._storage.get_study_system_attrs(study._study_id),
        )


def _how_to_convert(source: object) -> str:
    opening = "Open one with optuna.load_study(study_name=..., storage=...)."
    if type(source).__module__.startswith("rustuna"):
        return "This one is Rustuna's. Pass rustuna.converter.ToOptunaStudy(study)."
    if hasattr(source, "columns") or isinstance(source, (str, os.PathLike)):
        return f"{opening} Make one of a DataFrame or a CSV file with optuna_pdp.study_from_table."
    return opening


def database_behind(storage: BaseStorage) -> RDBStorage | None:
    """A `Study` wraps its database in a cache."""
    inner = getattr(storage, "_backend", storage)
    return inner if isinstance(inner, RDBStorage) else None


def column_reader(study: Study) -> ColumnReader | None:
    """For a study in a database, unless Optuna already holds its trials."""
    database = database_behind(study._storage)
    if type(database) is not RDBStorage:  # A subclass may store them otherwise.
        return None
    if getattr(getattr(study._storage, "_studies", {}).get(study._study_id), "trials", None):
        return None
    from optuna_pdp._data.rdb import ColumnReader

    return _readers.setdefault(study, ColumnReader(database.engine, study._study_id))


def constraints_of(trial: FrozenTrial) -> dict[str, float]:
    """By name. Optuna 4 writes a list, which we number as Optuna 5 does; 5 also writes names."""
    attributes = trial.system_attrs
    if not attributes:
        return {}
    found = {str(i): value for i, value in enumerate(attributes.get("constraints") or ())}
    named = (key for key in attributes if key.startswith("constraints:"))
    return found | {key.removeprefix("constraints:"): attributes[key] for key in named}

"""Fixes a study's trials at one moment, so that every target sees the same ones."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.storages import BaseStorage, RDBStorage
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._utils.arrays import Ints
from optuna_pdp._utils.messages import Note, caution

if TYPE_CHECKING:
    from optuna_pdp._data.rdb import ColumnReader

# The study's system attribute in which `study_from_table` describes the table that it read.
TABLE_KEY = "optuna_pdp:table"

_FROM_A_TABLE = caution("{sentence}")

# A study keeps its reader, so that the next snapshot reads only the new trials.
_readers: weakref.WeakKeyDictionary[Study, ColumnReader] = weakref.WeakKeyDictionary()


class Round(NamedTuple):
    """One of several studies whose trials are pooled."""

    study_name: str
    label: str  # what texts call it: its name, or "study #2" if Optuna made that up
    first_number: int  # the pool's number of its trial 0


def round_ids_of(trial_numbers: Sequence[int] | Ints, rounds: Sequence[Round]) -> Ints:
    """Return the index of each trial's round. It is 0 for all where no studies are pooled."""
    later_starts = [this_round.first_number for this_round in rounds[1:]]
    return np.searchsorted(later_starts, trial_numbers, side="right")


@dataclass(slots=True)
class AlteredTrial:
    """A stand-in for a trial, which may have another number or more parameters than its `original`.

    A user's function is given the original.
    """

    original: FrozenTrial
    label: str  # what texts call it
    number: int
    state: TrialState
    duration: timedelta | None
    values: list[float] | None
    params: dict[str, Any]
    distributions: dict[str, BaseDistribution]
    intermediate_values: dict[int, float]
    user_attrs: dict[str, Any]
    system_attrs: dict[str, Any]

    @classmethod
    def of(cls, trial: Any) -> AlteredTrial:
        """Return a stand-in that shares the trial's dicts. Replace those, and never change them."""
        return cls(
            original=cls.original_of(trial),
            label=cls.label_of(trial),
            number=trial.number,
            state=trial.state,
            duration=trial.duration,
            values=trial.values,
            params=trial.params,
            distributions=trial.distributions,
            intermediate_values=trial.intermediate_values,
            user_attrs=trial.user_attrs,
            system_attrs=trial.system_attrs,
        )

    @staticmethod
    def original_of(trial: FrozenTrial | AlteredTrial) -> FrozenTrial:
        """Return any trial of a snapshot as its own study has it."""
        return trial.original if isinstance(trial, AlteredTrial) else trial

    @staticmethod
    def label_of(trial: FrozenTrial | AlteredTrial) -> str:
        """Return what to call any trial of a snapshot: "trial 4", or "round2, trial 4"."""
        return trial.label if isinstance(trial, AlteredTrial) else f"trial {trial.number}"


@dataclass(frozen=True)
class Snapshot:
    """A study as it was at one moment: its trials in every state, and what it says of itself."""

    name: str
    trials: Sequence[FrozenTrial]  # or a `ColumnReader`'s stand-ins, which have all that we read
    directions: tuple[str, ...]  # "minimize" or "maximize", for each objective
    metric_names: tuple[str, ...] | None
    system_attrs: dict[str, Any]  # the study's
    rounds: tuple[Round, ...] = ()  # the studies, if the trials of several are pooled

    @classmethod
    def of(
        cls,
        study: Study,
        needs_frozen_trials: bool = False,
        with_reports: bool = False,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Snapshot:
        """Read the study's trials, with the faster column reader where that is possible.

        Args:
            study: The study to read.
            needs_frozen_trials: Take Optuna's own `FrozenTrial`s, as for a user's function, which
                may read anything.
            with_reports: Read the intermediate values even if no trial stopped early.
            on_progress: Called by the column reader with the trials read and their total.
        """
        if not isinstance(study, Study):
            problem = f"Expected an optuna.Study, not {type(study).__name__}."
            raise TypeError(f"{problem} {_how_to_convert(study)}")
        reader = None if needs_frozen_trials else column_reader(study)
        metric_names = study.metric_names
        trials: Any = None
        if reader is not None:
            trials = reader.read(with_reports, on_progress)
        if trials is None:
            trials = study.get_trials(deepcopy=False)
        return cls(
            name=study.study_name,
            trials=trials,
            directions=tuple(direction.name.lower() for direction in study.directions),
            metric_names=tuple(metric_names) if metric_names else None,
            system_attrs=study._storage.get_study_system_attrs(study._study_id),
        )

    @property
    def is_from_a_table(self) -> bool:
        """Whether `study_from_table` made the study."""
        return TABLE_KEY in self.system_attrs

    @property
    def is_preferential(self) -> bool:
        """Whether optuna-dashboard made the study, for people to compare its trials."""
        return bool(self.system_attrs.get("preference:is_preferential"))

    @property
    def is_chronological(self) -> bool:
        """Whether the trials are numbered as they ran. A table without times may have any order."""
        return bool(self._table_attrs.get("has_times", True))

    @property
    def table_scales(self) -> dict[str, str]:
        """The scale of each of a table's parameters whose choices are numbers on one axis."""
        return self._table_attrs.get("scales", {})

    @property
    def source_notes(self) -> list[Note]:
        """The notes on where the trials come from, such as what was inferred from a table."""
        sentences = self._table_attrs.get("notes", ())
        return [_FROM_A_TABLE(sentence=sentence) for sentence in sentences]

    def row_names(self) -> dict[int, str]:
        """Return what the table calls each row, by trial number, unless it goes by that number."""
        naming = self._table_attrs.get("naming")
        if not naming:
            return {}
        prefix, attribute = naming
        if not attribute:
            return {}
        names = {}
        for trial in self.trials:
            name = trial.user_attrs.get(attribute)
            if name is not None:
                names[trial.number] = f"{prefix}{name}"
        return names

    @property
    def _table_attrs(self) -> dict[str, Any]:
        """What `study_from_table` stored about its table. It is empty for any other study."""
        return self.system_attrs.get(TABLE_KEY, {})


def column_reader(study: Study) -> ColumnReader | None:
    """Return the reader of a study in a database, unless Optuna already holds its trials."""
    database = database_behind(study._storage)
    if type(database) is not RDBStorage:  # A subclass may store trials otherwise.
        return None
    cached_study = getattr(study._storage, "_studies", {}).get(study._study_id)
    if getattr(cached_study, "trials", None):
        return None
    from optuna_pdp._data.rdb import ColumnReader

    return _readers.setdefault(study, ColumnReader(database.engine, study._study_id))


def database_behind(storage: BaseStorage) -> RDBStorage | None:
    """Return the relational storage that this is or wraps, as a `Study`'s cache does, or None."""
    inner = getattr(storage, "_backend", storage)
    return inner if isinstance(inner, RDBStorage) else None


def constraints_of(trial: FrozenTrial) -> dict[str, float]:
    """Return a trial's constraint values by name.

    Optuna 4 writes a list, which is numbered here as Optuna 5 does. Optuna 5 also writes names.
    """
    attributes = trial.system_attrs
    if not attributes:
        return {}
    listed = attributes.get("constraints") or ()
    constraints = {str(index): value for index, value in enumerate(listed)}
    for key, value in attributes.items():
        if key.startswith("constraints:"):
            constraints[key.removeprefix("constraints:")] = value
    return constraints


def _how_to_convert(source: object) -> str:
    """Tell the user how to get a study from what was passed in place of one."""
    if type(source).__name__ == "CrossStudyModel":
        return "Pick one of its studies, or one study's model, as in across.models[name]."
    if type(source).__module__.startswith("rustuna"):
        return "This one is Rustuna's. Pass rustuna.converter.ToOptunaStudy(study)."
    advice = "Open one with optuna.load_study(study_name=..., storage=...)."
    if hasattr(source, "columns") or isinstance(source, (str, os.PathLike)):
        return f"{advice} Make one of a DataFrame or a CSV file with optuna_pdp.study_from_table."
    return advice

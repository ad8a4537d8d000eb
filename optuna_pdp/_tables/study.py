"""Builds the study from the runs.

A table as a study, for a script and for the command.
"""

from __future__ import annotations

import copy
import math
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._data.parameters import ABSENT
from optuna_pdp._data.snapshot import TABLE_KEY
from optuna_pdp._tables.cells import describe, infer
from optuna_pdp._tables.roles import names_in
from optuna_pdp._tables.runs import Runs, read_runs
from optuna_pdp._tables.source import find_sheet, read_columns

if TYPE_CHECKING:
    from pandas import DataFrame


_METRIC_NAMES = "study:metric_names"  # `set_metric_names` would warn that it is experimental.
_UNNAMED = re.compile(r"(?i)value|(values|objective)[_ ]\d+")
_NO_TIME = datetime(2000, 1, 1)  # Optuna wants a start for every trial.
_FIELDS = """number state values datetime_start datetime_complete params distributions user_attrs
    system_attrs intermediate_values"""


class _Row(FrozenTrial):
    """A finished trial that looks its values up in the columns. Dicts of its own would take most
    of the memory of a large table. A copy of it is an ordinary trial."""

    __slots__ = ("runs",)
    runs: Runs

    @property  # type: ignore[misc]
    def params(self) -> dict[str, Any]:
        return _cells(self.runs.params, self.runs.order[self.number])

    @property  # type: ignore[misc]
    def user_attrs(self) -> dict[str, Any]:
        return _cells(self.runs.user_attrs, self.runs.order[self.number])

    def __repr__(self) -> str:
        return repr(copy.deepcopy(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> FrozenTrial:
        fields = copy.deepcopy({name: getattr(self, name) for name in _FIELDS.split()})
        return FrozenTrial(value=None, trial_id=self._trial_id, **fields)


class _Handover(NamedTuple):
    """The storage keeps a deep copy of what it is given, and so gets the trial itself."""

    trial: FrozenTrial

    def __deepcopy__(self, memo: dict[int, Any]) -> FrozenTrial:
        return self.trial


def build_study(study_name: str, runs: Runs) -> optuna.Study:
    distributions = {}
    for name, values in runs.params.items():
        if present := [values[row] for row in runs.order if values[row] is not ABSENT]:
            distributions[name] = infer(present, runs.is_sampler_order)
    storage: Any = optuna.storages.InMemoryStorage()
    directions = [StudyDirection[direction.upper()] for direction in runs.directions]
    study = optuna.create_study(storage=storage, study_name=study_name, directions=directions)
    study_id = storage.get_study_id_from_name(study_name)
    for trial in _trials(runs, distributions):
        storage.create_new_trial(study_id, _Handover(trial) if trial.state.is_finished() else trial)
    if not all(map(_UNNAMED.fullmatch, runs.objectives)):
        storage.set_study_system_attr(study_id, _METRIC_NAMES, list(runs.objectives))
    table = {
        "has_times": len(set(filter(None, runs.starts or ()))) > 1,
        "naming": runs.naming,
        "notes": [*runs.notes, describe(distributions)],
    }
    storage.set_study_system_attr(study_id, TABLE_KEY, table)
    return study


def _trials(runs: Runs, distributions: Mapping[str, BaseDistribution]) -> Iterator[_Row]:
    shared: dict[tuple[str, ...], dict[str, BaseDistribution]] = {}
    earliest, nothing = min(filter(None, runs.starts or ()), default=_NO_TIME), dict[Any, Any]()
    for number, row in enumerate(runs.order):
        state, start = runs.states[row], (runs.starts[row] if runs.starts else None) or earliest
        if (names := tuple(_cells(runs.params, row))) not in shared:
            shared[names] = {name: distributions[name] for name in names}
        seconds = runs.seconds[row] if runs.seconds else 0.0
        has_end = state.is_finished() and math.isfinite(seconds)
        # Rows without a duration share one time, which saves memory.
        end = start + timedelta(seconds=seconds) if has_end and seconds else start
        # The value of a pruned row is an early report, and no result.
        is_complete = state == TrialState.COMPLETE
        trial = _Row(
            number=number,
            trial_id=number,
            state=state,
            value=None,
            values=[values[row] for values in runs.objectives.values()] if is_complete else None,
            datetime_start=None if state == TrialState.WAITING else start,
            datetime_complete=end if has_end else None,
            params=nothing,
            distributions=shared[names],
            user_attrs=nothing,
            system_attrs=_cells(runs.system_attrs, row) or nothing,
            intermediate_values=_cells(runs.reports, row) or nothing,
        )
        trial.runs = runs
        yield trial


def _cells(columns: Mapping[Any, list[Any]], row: int) -> dict[Any, Any]:
    return {key: value for key, values in columns.items() if (value := values[row]) is not ABSENT}


Direction = str | StudyDirection


def study_from_table(
    table: DataFrame | str | os.PathLike[str],
    *,
    target: str | Sequence[str] | None = None,
    direction: Direction | Sequence[Direction] | Mapping[str, Direction] | None = None,
    params: str | Sequence[str] | None = None,
) -> Study:
    """Make a study in memory from a table with one run in each row.

    The tables of Optuna, optuna-dashboard, scikit-learn, MLflow, Weights & Biases, Ray Tune, Keras
    Tuner and Design Explorer are recognised. A DataFrame's cells keep their types. Bounds and
    logarithmic scales are inferred from the values; the notes of a model say how, and
    ``fit(study, scales=...)`` overrides them. Needs pandas.

    Args:
        table: A DataFrame, or the path of a CSV file in UTF-8, which is only read.
        target: The column of the result, or a list for several objectives. By default, those that
            the table marks as results.
        direction: ``"minimize"`` or ``"maximize"``; for several targets, a dict by target or a
            list. Only scikit-learn's scores need none, since they are always maximised.
        params: The columns of the parameters. By default those that the table marks, or else each
            that varies and is no target, state, label or time. If one of those may be a result,
            the error gives a list to paste.

    Raises:
        ValueError: If the table is unreadable, ambiguous or too large, or no run in it finished.

    Example:
        >>> study = study_from_table("runs.csv", target="Yield", direction="maximize")
        >>> print(optuna_pdp.fit(study).summary())
    """
    return read_study(table, names_in(target), direction, names_in(params))[0]


def read_study(
    table: Any, targets: list[str], direction: Any, params: list[str], built_in: Container[str] = ()
) -> tuple[Study, list[str]]:
    """The study, and the targets that are no columns but `built_in`, such as "failed"."""
    sheet = find_sheet(read_columns(table), targets)
    left = [name for name in targets if name in built_in and not sheet.matching(name)]
    runs = read_runs(sheet, [name for name in targets if name not in left], direction, params)
    del sheet  # Its text is as large as the study.
    return build_study("table" if hasattr(table, "columns") else Path(table).stem, runs), left

"""Builds the study from the runs."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._tables.distributions import describe, infer
from optuna_pdp._tables.runs import Runs
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._trials.snapshot import TABLE_KEY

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

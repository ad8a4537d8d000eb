"""Builds the study from the columns that a layout has read."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._remedies import InputError
from optuna_pdp._tables.distributions import describe, infer
from optuna_pdp._tables.order import Order, order_of
from optuna_pdp._tables.remedies import for_all
from optuna_pdp._tables.results import Results
from optuna_pdp._tables.sheet import Sheet
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._trials.snapshot import TABLE_KEY
from optuna_pdp._words import counted, listing

_METRIC_NAMES = "study:metric_names"  # `set_metric_names` would warn that it is experimental.
_NO_TIME = datetime(2000, 1, 1)  # Optuna wants a start for every trial.


class _Handover(FrozenTrial):
    """A trial that the storage may keep. It would else copy every distribution of every trial,
    which takes most of the time and the memory of a large table."""

    def __deepcopy__(self, memo: dict[int, Any]) -> FrozenTrial:
        self.__class__ = FrozenTrial  # type: ignore[assignment]
        return self


def build_study(sheet: Sheet, results: Results) -> optuna.Study:
    states = _states(results)
    order = order_of(results, len(states))
    sampler_order = order.rows if results.numbers_follow_time else None
    distributions, params = {}, {}
    for name, values in results.params.items():
        if any(value is not ABSENT for value in values):
            distributions[name], params[name] = infer(values, sampler_order)
    if order.note:  # The trials have other numbers than in the table.
        results.user_attrs.setdefault("row", [str(label) for label in sheet.row_labels])
        for key in ("failed_trial", "retry_history"):
            results.system_attrs.pop(key, None)
    storage = optuna.storages.InMemoryStorage()
    directions = [StudyDirection[direction.upper()] for direction in results.directions]
    study = optuna.create_study(storage=storage, study_name=sheet.name, directions=directions)
    study_id = storage.get_study_id_from_name(sheet.name)
    for trial in _trials(results, order, states, params, distributions):
        storage.create_new_trial(study_id, trial)
    if results.is_named:
        storage.set_study_system_attr(study_id, _METRIC_NAMES, list(results.objectives))
    inferred = "; ".join(filter(None, [describe(distributions), order.note]))
    notes = [*results.notes, f"{inferred}.", *sheet.notes]
    table: dict[str, Any] = {"has_times": order.has_times, "notes": notes}
    storage.set_study_system_attr(study_id, TABLE_KEY, table)
    return study


def _states(results: Results) -> list[TrialState]:
    lacking = results.lacks_value()
    given = results.states or [TrialState.COMPLETE] * len(lacking)
    states = [
        TrialState.FAIL if lacks and state == TrialState.COMPLETE else state
        for state, lacks in zip(given, lacking, strict=True)
    ]
    if TrialState.COMPLETE not in states:
        raise InputError(
            f"No row finished with a value of {listing(map(repr, results.objectives))}, so there "
            "is nothing to explain.",
            for_all("Find out why the runs failed, and run some again."),
        )
    if n_failed := states.count(TrialState.FAIL) - given.count(TrialState.FAIL):
        results.notes.append(f"Counted as failed: {counted(n_failed, 'row')} without a result.")
    return states


def _trials(
    results: Results,
    order: Order,
    states: list[TrialState],
    params: Mapping[str, list[Any]],
    distributions: Mapping[str, BaseDistribution],
) -> Iterator[FrozenTrial]:
    shared: dict[tuple[str, ...], dict[str, BaseDistribution]] = {}
    earliest = min(filter(None, results.starts or ()), default=_NO_TIME)
    for number, row in enumerate(order.rows):
        state, setting = states[row], _row(params, row)
        if (names := tuple(setting)) not in shared:
            shared[names] = {name: distributions[name] for name in names}
        start = (results.starts[row] if results.starts else None) or earliest
        seconds = results.seconds[row] if results.seconds else 0.0
        has_end = state.is_finished() and math.isfinite(seconds)
        # The value of a pruned row is an early report, and no result.
        is_complete = state == TrialState.COMPLETE
        yield _Handover(
            number=number,
            trial_id=number,
            state=state,
            value=None,
            values=[c[row] for c in results.objectives.values()] if is_complete else None,
            datetime_start=None if state == TrialState.WAITING else start,
            datetime_complete=start + timedelta(seconds=seconds) if has_end else None,
            params=setting,
            distributions=shared[names],
            user_attrs=_row(results.user_attrs, row),
            system_attrs=_row(results.system_attrs, row),
            intermediate_values=_row(results.reports, row),
        )


def _row(columns: Mapping[Any, list[Any]], row: int) -> dict[Any, Any]:
    return {key: value for key, values in columns.items() if (value := values[row]) is not ABSENT}

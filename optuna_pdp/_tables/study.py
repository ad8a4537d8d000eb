"""Makes a study in memory from a table, for a script and for the command."""

from __future__ import annotations

import copy
import math
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._data.counts import mixes_counts_and_fractions
from optuna_pdp._data.parameters import ABSENT
from optuna_pdp._data.snapshot import TABLE_KEY
from optuna_pdp._tables.cells import MOST_CHOICES, are_finite_numbers
from optuna_pdp._tables.choices import were_choices
from optuna_pdp._tables.parameters import (
    categorical_distribution,
    describe_distributions,
    infer_distribution,
    is_logarithmic,
)
from optuna_pdp._tables.roles import names_in
from optuna_pdp._tables.runs import Runs, read_runs
from optuna_pdp._tables.source import read_sheet

if TYPE_CHECKING:
    from pandas import DataFrame

_METRIC_NAMES_KEY = "study:metric_names"  # `set_metric_names` would warn that it is experimental.
_UNNAMED_OBJECTIVE = re.compile(r"(?i)value|(values|objective)[_ ]\d+")
_DEFAULT_START = datetime(2000, 1, 1)  # Optuna wants a start for every trial.
_TRIAL_FIELDS = (
    "number",
    "state",
    "values",
    "datetime_start",
    "datetime_complete",
    "params",
    "distributions",
    "user_attrs",
    "system_attrs",
    "intermediate_values",
)


def study_from_table(
    table: DataFrame | str | os.PathLike[str],
    *,
    target: str | Sequence[str] | None = None,
    direction: (
        Literal["minimize", "maximize"]
        | StudyDirection
        | Sequence[Literal["minimize", "maximize"] | StudyDirection]
        | Mapping[str, Literal["minimize", "maximize"] | StudyDirection]
        | None
    ) = None,
    params: str | Sequence[str] | None = None,
) -> Study:
    """Make a study in memory from a table with one run in each row.

    The tables of Optuna, optuna-dashboard, scikit-learn, MLflow, Weights & Biases, Ray Tune, Keras
    Tuner, Ax and Design Explorer are recognised. A DataFrame's cells keep their types. Bounds,
    choices and logarithmic scales are inferred from the values; the notes of a model say how, and
    ``fit(study, scales=...)`` overrides the scales. Needs pandas.

    Args:
        table: A DataFrame, or the path of a CSV file in UTF-8, which is only read.
        target: The column of the result, or a list for several objectives. By default, those that
            the table marks as results.
        direction: ``"minimize"`` or ``"maximize"``; for several targets, a dict by target or a
            list. Only scikit-learn's scores need none, since they are always maximised.
        params: The columns of the parameters. By default those that the table marks, or else each
            that varies and is no target, state, label or time. If one of those may be a result,
            the error gives a list to paste.

    Returns:
        An ordinary Optuna study with a trial for each run, which `fit` and the plots take like any
        other. A finished row without a result is a failed trial. Other columns that vary become
        user attributes.

    Raises:
        ValueError: If the table is unreadable, ambiguous or too large, if it lacks a column that
            was named, or if no run in it finished.
        TypeError: If ``table`` is neither a DataFrame nor a path.
        ImportError: If pandas is not installed.

    Example:
        >>> import pandas as pd
        >>> import optuna_pdp
        >>> runs = pd.DataFrame(
        ...     {
        ...         "Temperature": [40, 55, 70, 40, 55, 70],
        ...         "Solvent": ["water", "water", "water", "ethanol", "ethanol", "ethanol"],
        ...         "Yield": [51.0, 63.5, 58.2, 60.4, 74.9, 66.1],
        ...     }
        ... )
        >>> study = optuna_pdp.study_from_table(runs, target="Yield", direction="maximize")
        >>> len(study.trials)
        6
        >>> study.best_params
        {'Temperature': 55, 'Solvent': 'ethanol'}
    """
    study, _ = read_study(table, names_in(target), direction, names_in(params))
    return study


def read_study(
    table: Any,
    target_names: list[str],
    direction: Any,
    param_names: list[str],
    built_in: Container[str] = (),
    attribute_names: Container[Any] = (),
) -> tuple[Study, list[str]]:
    """Make a study from a table, as `study_from_table` does from lists of names.

    The command's targets may also be `built_in` ones, such as "failed". Those that are no columns
    are returned beside the study, and do not become its objectives. The columns in
    `attribute_names` become user attributes, even if they look like parameters.
    """
    sheet = read_sheet(table, target_names)
    built_in_names = [
        name for name in target_names if name in built_in and not sheet.matching(name)
    ]
    objective_names = [name for name in target_names if name not in built_in_names]
    runs = read_runs(sheet, objective_names, direction, param_names, attribute_names)
    del sheet  # Its text is as large as the study.
    is_frame = hasattr(table, "columns")
    study_name = "table" if is_frame else Path(table).stem
    return _build_study(study_name, runs), built_in_names


class _RowTrial(FrozenTrial):
    """A trial that looks its parameters and user attributes up in the columns of `Runs`.

    Dicts of its own would take most of the memory of a large table. A deep copy of it is an
    ordinary trial.
    """

    __slots__ = ("runs",)
    runs: Runs

    @property  # type: ignore[misc]
    def params(self) -> dict[str, Any]:
        return _values_in_row(self.runs.params, self.runs.order[self.number])

    @property  # type: ignore[misc]
    def user_attrs(self) -> dict[str, Any]:
        return _values_in_row(self.runs.user_attrs, self.runs.order[self.number])

    def __repr__(self) -> str:
        return repr(copy.deepcopy(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> FrozenTrial:
        fields = copy.deepcopy({name: getattr(self, name) for name in _TRIAL_FIELDS})
        return FrozenTrial(value=None, trial_id=self._trial_id, **fields)


class _Uncopied(NamedTuple):
    """Hands a trial to a storage uncopied: the deep copy that a storage keeps is the trial."""

    trial: FrozenTrial

    def __deepcopy__(self, memo: dict[int, Any]) -> FrozenTrial:
        return self.trial


def _build_study(study_name: str, runs: Runs) -> Study:
    """Store the runs as trials in memory, and what else the table told as system attributes."""
    distributions = _infer_distributions(runs)
    storage: Any = optuna.storages.InMemoryStorage()
    directions = [StudyDirection[direction.upper()] for direction in runs.directions]
    study = optuna.create_study(storage=storage, study_name=study_name, directions=directions)
    study_id = storage.get_study_id_from_name(study_name)
    for trial in _make_trials(runs, distributions):
        # An unfinished trial may still be written to, so it becomes an ordinary one.
        template = _Uncopied(trial) if trial.state.is_finished() else trial
        storage.create_new_trial(study_id, template)

    if not all(_UNNAMED_OBJECTIVE.fullmatch(name) for name in runs.objectives):
        storage.set_study_system_attr(study_id, _METRIC_NAMES_KEY, list(runs.objectives))
    distinct_starts = {start for start in runs.starts or () if start}
    about_the_table = {
        "has_times": len(distinct_starts) > 1,
        "naming": runs.naming,
        "scales": _scales_of_choices(distributions),
        "notes": [*runs.notes, describe_distributions(distributions)],
    }
    storage.set_study_system_attr(study_id, TABLE_KEY, about_the_table)
    return study


def _infer_distributions(runs: Runs) -> dict[str, BaseDistribution]:
    """Return a distribution for each parameter that some run has."""
    distributions: dict[str, BaseDistribution] = {}
    for name, values in runs.params.items():
        present = [values[row] for row in runs.order if values[row] is not ABSENT]
        if not present:
            continue
        if are_finite_numbers(present) and _keeps_to_tried_values(runs, name, present):
            distributions[name] = categorical_distribution(present)
        else:
            distributions[name] = infer_distribution(
                present, runs.is_sampler_order, runs.is_from_optuna
            )
    return distributions


def _keeps_to_tried_values(runs: Runs, name: str, numbers: list[Any]) -> bool:
    """Tell whether the objective may refuse a number that lies between a parameter's own."""
    if name in runs.has_choices:
        return runs.has_choices[name]
    if mixes_counts_and_fractions(name, numbers):
        return True
    return runs.is_from_optuna and were_choices(numbers)


def _scales_of_choices(distributions: Mapping[str, BaseDistribution]) -> dict[str, str]:
    """Return the scale of each parameter whose choices are modelled as numbers on one axis.

    Counts and fractions have no common order. They share an axis only if they are too many to
    learn one by one.
    """
    scales = {}
    for name, distribution in distributions.items():
        if not isinstance(distribution, CategoricalDistribution) or distribution.single():
            continue
        choices = list(distribution.choices)
        if not are_finite_numbers(choices):
            continue
        if len(choices) > MOST_CHOICES or not mixes_counts_and_fractions(name, choices):
            is_log = is_logarithmic(np.array(choices, dtype=float), is_sampler_order=False)
            scales[name] = "log" if is_log else "linear"
    return scales


def _make_trials(runs: Runs, distributions: Mapping[str, BaseDistribution]) -> Iterator[_RowTrial]:
    """Yield a trial for each run, in the order of their numbers.

    To save memory, trials use the same objects wherever they can: one empty dict, one dict of
    distributions for each set of parameters, and one time where the table gives none.
    """
    empty: dict[Any, Any] = {}
    distributions_by_names: dict[tuple[str, ...], dict[str, BaseDistribution]] = {}
    earliest_start = min(filter(None, runs.starts or ()), default=_DEFAULT_START)
    with_blanks = {name: values for name, values in runs.params.items() if ABSENT in values}
    for number, row in enumerate(runs.order):
        state = runs.states[row]
        names = tuple(_values_in_row(with_blanks, row))  # All rows have the other parameters.
        if names not in distributions_by_names:
            params = _values_in_row(runs.params, row)
            distributions_by_names[names] = {name: distributions[name] for name in params}

        start = earliest_start
        if runs.starts:
            start = runs.starts[row] or earliest_start
        seconds = runs.seconds[row] if runs.seconds else 0.0
        end = None
        if state.is_finished() and math.isfinite(seconds):
            end = start + timedelta(seconds=seconds) if seconds else start

        results = None  # The value of a pruned row is an early report, and no result.
        if state == TrialState.COMPLETE:
            results = [values[row] for values in runs.objectives.values()]

        trial = _RowTrial(
            number=number,
            trial_id=number,
            state=state,
            value=None,
            values=results,
            datetime_start=None if state == TrialState.WAITING else start,
            datetime_complete=end,
            params=empty,
            distributions=distributions_by_names[names],
            user_attrs=empty,
            system_attrs=_values_in_row(runs.system_attrs, row) or empty,
            intermediate_values=_values_in_row(runs.reports, row) or empty,
        )
        trial.runs = runs
        yield trial


def _values_in_row(columns: Mapping[Any, list[Any]], row: int) -> dict[Any, Any]:
    """Return one row's values by the key of their column, without the absent ones."""
    values_by_key = {}
    for key, values in columns.items():
        value = values[row]
        if value is not ABSENT:
            values_by_key[key] = value
    return values_by_key

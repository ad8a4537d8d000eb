"""The rows that an average runs over. No impossible configuration is among them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from optuna.trial import FrozenTrial

from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.space import Space
from optuna_pdp._preprocessing.transform import PreparedTarget
from optuna_pdp._utils.arrays import Floats, Ints, resampled, row_hashes, sample_indices
from optuna_pdp._utils.checks import suggestion
from optuna_pdp._utils.messages import GIVE_DIRECTION, InputError
from optuna_pdp._utils.text import counted


class Slice(NamedTuple):
    """As much of a trial as a slice through it needs."""

    number: int
    params: Mapping[str, Any]


AverageOver = str | FrozenTrial | Slice | Mapping[str, Any]

_NAMED = ("trials", "space", "best", "retuned")
_SPACE_ROWS = 2048
_BEST_TRIED, _OTHERS_TRIED, _FOR_EACH_CHOICE = 100, 100, 3


@dataclass(frozen=True, eq=False)
class Background:
    description: str
    rows: Floats  # filled: a conditional parameter has a value even where its rule fails
    dataset_rows: Ints | None  # where the rows are trials of the table
    is_slice: bool = False
    is_all_trials: bool = False


def check_average_over(average_over: object) -> None:
    is_named = isinstance(average_over, str) and average_over in _NAMED
    if not (is_named or isinstance(average_over, (FrozenTrial, Mapping, Slice))):
        raise ValueError(
            "average_over must be 'trials', 'space', 'best', 'retuned', one trial or a dict such "
            f"as study.best_params, not {average_over!r}.{suggestion(average_over, _NAMED)}"
        )


def impute_inactive(dataset: Dataset, rows: Floats, seed: int) -> Floats:
    """The rows, with seeded draws from the trials for each absent parameter that has a rule."""
    given, rows = rows, rows.copy() if dataset.space.rules else rows
    for column in dataset.space.rules:
        is_absent, tried = np.isnan(given[:, column]), dataset.rows[:, column]
        uniform = row_hashes(given[is_absent], 1000 * int(seed) + int(dataset.space.ranks[column]))
        rows[is_absent, column] = resampled(tried[~np.isnan(tried)], uniform)
    return rows


def uniform_points(n_points: int, n_columns: int, seed: int) -> Floats:
    from scipy.stats import qmc

    return qmc.Sobol(n_columns, seed=seed).random(n_points)


def uniform_codes(space: Space, uniform: Floats) -> Floats:
    """Codes for uniform numbers. One further column passes through, for `with_presence`."""
    codes = [
        p.from_uniform(uniform[:, rank])
        for p, rank in zip(space.parameters, space.ranks, strict=True)
    ]
    return np.column_stack([*codes, uniform[:, -1]])


def with_presence(dataset: Dataset, codes: Floats) -> Floats:
    """Possible rows, from `uniform_codes`."""
    return dataset.space.from_fractions(without_irregular(dataset, codes))


def without_irregular(dataset: Dataset, codes: Floats) -> Floats:
    """Each row lacks the irregular parameters that one trial lacks. The last column picks it."""
    rows, irregular = codes[:, :-1].copy(), list(dataset.space.irregular)
    if irregular:
        trials = dataset.order[(codes[:, -1] * len(dataset.rows)).astype(int)]
        absent = np.isnan(dataset.rows[:, irregular][trials])
        rows[:, irregular] = np.where(absent, np.nan, rows[:, irregular])
    return rows


def background_of(target: PreparedTarget, average_over: AverageOver, seed: int) -> Background:
    dataset, space, table_rows = target.dataset, target.dataset.space, None
    if not isinstance(average_over, str):
        if isinstance(average_over, (FrozenTrial, Slice)):
            params, description = average_over.params, f"slice through trial {average_over.number}"
        else:
            params, description = dict(average_over), "slice through the given setting"
        try:
            rows = impute_inactive(dataset, space.encode([params]), seed)
        except ValueError as error:
            raise ValueError(f"Cannot take a {description}. {error}") from None
    elif average_over == "space":
        description = "averaged over the whole search space, uniformly"
        uniform = uniform_points(_SPACE_ROWS, len(space.parameters) + 1, seed)
        rows = with_presence(dataset, uniform_codes(space, uniform))
    else:
        rows, table_rows = (
            impute_inactive(dataset, dataset.rows[dataset.order], seed),
            dataset.order,
        )
        description = f"averaged over all {counted(len(rows), 'trial')}"
        if average_over == "best":
            table_rows = best_tenth(target)
            rows = impute_inactive(dataset, dataset.rows[table_rows], seed)
            description = f"averaged over the best {counted(len(rows), 'trial')}"
    return Background(
        description, rows, table_rows, not isinstance(average_over, str), average_over == "trials"
    )


def why_no_best(target: PreparedTarget) -> str | None:
    dataset = target.dataset
    if dataset.direction is None:
        return "the target has no direction"
    if dataset.response.is_probability:
        return "the target is a probability"
    return None if len(target.best_first()) else "no trial is feasible"


def representative_rows(target: PreparedTarget, seed: int) -> Ints:
    """A few hundred that stand for all: the best, the best of each choice, and a sample."""
    dataset, order = target.dataset, target.dataset.order
    best, feasible = target.best_first(), order[dataset.feasible[order]]
    parts = [best[:_BEST_TRIED], order[sample_indices(len(order), _OTHERS_TRIED, seed)]]
    parts.append(feasible[sample_indices(len(feasible), _OTHERS_TRIED, seed)])
    for column in np.flatnonzero(dataset.space.n_choices[: dataset.rows.shape[1]]):
        rest = best
        for _ in range(_FOR_EACH_CHOICE):
            leaders = np.unique(dataset.rows[rest, column], return_index=True)[1]
            parts.append(rest[np.sort(leaders)[:_BEST_TRIED]])
            rest = np.delete(rest, leaders)
    return order[np.isin(order, np.concatenate(parts))]


def check_has_best(target: PreparedTarget, problem: str) -> None:
    if reason := why_no_best(target):
        if target.dataset.direction:
            raise ValueError(f"{problem}: {reason}. Average over all trials.")
        raise InputError(f"{problem}: {reason}.", GIVE_DIRECTION)


def best_tenth(target: PreparedTarget) -> Ints:
    check_has_best(target, "There is no best tenth to average over")
    return target.best_first()[: -(-len(target.values) // 10)]

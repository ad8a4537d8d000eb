"""The settings that an average runs over: the trials, the best of them, the space, or one setting.

They are kept as *imputed rows*, in which a conditional parameter has a code even where its
condition fails. Whoever changes a parent then finds a value ready for its child, and masks what
the rules exclude afterwards. So no impossible setting is averaged.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from optuna.trial import FrozenTrial

from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import choice_key
from optuna_pdp._data.space import Space
from optuna_pdp._preprocessing.transform import PreparedTarget
from optuna_pdp._utils.arrays import Floats, Ints, draws_from_values, row_hashes, sample_indices
from optuna_pdp._utils.checks import did_you_mean
from optuna_pdp._utils.messages import GIVE_DIRECTION, InputError
from optuna_pdp._utils.text import counted

_NAMED_BACKGROUNDS = ("trials", "space", "best", "retuned")
_N_SPACE_ROWS = 2048  # stand for the whole space; a Sobol sequence is even at a power of two
# These keep the cost of `representative_rows` from growing with the study:
_N_BEST_TRIALS = 100  # so that the region of the optimum is there
_N_SAMPLED_TRIALS = 100  # so that the rest of the space is there
_N_BEST_OF_EACH_CHOICE = 3  # so that a choice that the sampler gave up on is there


class Slice(NamedTuple):
    """As much of a trial as a slice through it needs."""

    number: int
    params: Mapping[str, Any]


AverageOver = str | FrozenTrial | Slice | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Background:
    """The settings that a curve is averaged over."""

    description: str  # for captions, as in "averaged over all 50 trials"
    rows: Floats  # imputed
    dataset_rows: Ints | None  # the trial of each row, or None if they are no trials
    is_slice: bool = False  # It is a single setting.
    is_all_trials: bool = False


def check_average_over(average_over: object) -> None:
    """Raise a `ValueError` unless this names a background, or is a trial or a setting."""
    is_named = isinstance(average_over, str) and average_over in _NAMED_BACKGROUNDS
    if not (is_named or isinstance(average_over, (FrozenTrial, Mapping, Slice))):
        hint = did_you_mean(average_over, _NAMED_BACKGROUNDS)
        raise ValueError(
            "average_over must be 'trials', 'space', 'best', 'retuned', one trial or a dict such "
            f"as study.best_params, not {average_over!r}.{hint}"
        )


def background_of(target: PreparedTarget, average_over: AverageOver, seed: int) -> Background:
    """Return the background for "trials", "space", "best", a trial or a setting.

    "retuned" is no average, and the advice makes its rows.
    """
    dataset = target.dataset
    if not isinstance(average_over, str):
        return _slice_through(dataset, average_over, seed)

    if average_over == "space":
        uniform = uniform_points(_N_SPACE_ROWS, len(dataset.space.parameters) + 1, seed)
        imputed_rows = possible_rows(dataset, uniform_codes(dataset.space, uniform))
        return Background("averaged over the whole search space, uniformly", imputed_rows, None)

    if average_over == "best":
        dataset_rows = best_tenth(target)
        description = f"averaged over the best {counted(len(dataset_rows), 'trial')}"
    else:
        dataset_rows = dataset.best_to_worst
        description = f"averaged over all {counted(len(dataset_rows), 'trial')}"
    imputed_rows = impute_inactive(dataset, dataset.rows[dataset_rows], seed)
    is_all_trials = average_over == "trials"
    return Background(description, imputed_rows, dataset_rows, is_all_trials=is_all_trials)


def _slice_through(
    dataset: Dataset, setting: FrozenTrial | Slice | Mapping[str, Any], seed: int
) -> Background:
    """Return the background that holds this one setting."""
    if isinstance(setting, (FrozenTrial, Slice)):
        number, params = find_trial(dataset, setting)
    else:
        number, params = None, setting
    label = "the given setting" if number is None else dataset.trials.label(number)
    description = f"slice through {label}"
    try:
        imputed_rows = impute_inactive(dataset, dataset.space.encode([params]), seed)
    except ValueError as error:
        raise ValueError(f"Cannot take a {description}. {error}") from None
    return Background(description, imputed_rows, None, is_slice=True)


def find_trial(
    dataset: Dataset, trial: FrozenTrial | Slice
) -> tuple[int | None, Mapping[str, Any]]:
    """Return the number by which the dataset knows a user's trial, and its parameters.

    Those include any defaults that it was given. The number is None for a trial of no study, and
    for one of none of the pooled studies.
    """
    trials = dataset.trials
    offsets = [this_round.first_number for this_round in trials.rounds] or [0]
    for offset in reversed(offsets):
        number = offset + trial.number
        _, own_number = trials.origin(number)
        trial_rows = np.flatnonzero(trials.trial_numbers == number)
        if own_number != trial.number or not len(trial_rows):
            continue
        params = trials.params_in_row(trial_rows[0])
        if all(_is_equal(params.get(name), value) for name, value in trial.params.items()):
            return number, {**params, **trial.params}
    is_unknown = bool(trials.rounds) or trial.number < 0
    return None if is_unknown else trial.number, trial.params


def _is_equal(stored: Any, given: Any) -> bool:
    """Tell whether two values of a parameter are the same, but for rounding."""
    if isinstance(stored, (int, float)) and isinstance(given, (int, float)):
        return math.isclose(stored, given)
    return choice_key(stored) == choice_key(given)


def impute_inactive(dataset: Dataset, rows: Floats, seed: int) -> Floats:
    """Return the rows with a seeded draw from the trials for each absent parameter with a rule.

    A draw depends on the row's own codes, and not on its place among the rows.
    """
    space = dataset.space
    if not space.rules:
        return rows
    imputed_rows = rows.copy()
    for column in space.rules:
        is_absent = np.isnan(rows[:, column])
        # The salt differs by seed and by parameter.
        salt = 1000 * int(seed) + int(space.name_free_ranks[column])
        uniform = row_hashes(rows[is_absent], salt)
        tried_codes = dataset.rows[:, column]
        imputed_rows[is_absent, column] = draws_from_values(
            tried_codes[~np.isnan(tried_codes)], uniform
        )
    return imputed_rows


# The best trials


def why_no_best(target: PreparedTarget) -> str | None:
    """Say why no trial counts as the best, or return None if one does."""
    dataset = target.dataset
    if dataset.direction is None:
        return "the target has no direction"
    if dataset.response.is_probability:
        return "the target is a probability"
    if not len(target.best_first()):
        return "no trial is feasible"
    return None


def check_has_best(target: PreparedTarget, problem: str) -> None:
    """Raise an error that starts with `problem`, unless some trial counts as the best."""
    reason = why_no_best(target)
    if reason is None:
        return
    if target.dataset.direction:
        raise ValueError(f"{problem}: {reason}. Average over all trials.")
    raise InputError(f"{problem}: {reason}.", GIVE_DIRECTION)


def best_tenth(target: PreparedTarget) -> Ints:
    """Return the dataset rows of the best feasible trials: a tenth of all trials, rounded up."""
    check_has_best(target, "There is no best tenth to average over")
    return target.best_first()[: math.ceil(len(target.values) / 10)]


def representative_rows(target: PreparedTarget, seed: int) -> Ints:
    """Return the dataset rows of a few hundred trials that stand for all, from best to worst.

    They are the best trials, the best with each choice, a sample of all, and one of the feasible.
    """
    dataset = target.dataset
    by_value = dataset.best_to_worst
    feasible = by_value[dataset.feasible[by_value]]
    best_first = target.best_first()
    groups = [
        best_first[:_N_BEST_TRIALS],
        by_value[sample_indices(len(by_value), _N_SAMPLED_TRIALS, seed)],
        feasible[sample_indices(len(feasible), _N_SAMPLED_TRIALS, seed)],
        *_best_with_each_choice(dataset, best_first),
    ]
    return by_value[np.isin(by_value, np.concatenate(groups))]


def _best_with_each_choice(dataset: Dataset, best_first: Ints) -> Iterator[Ints]:
    """Yield the dataset rows of the best trial with each choice, then of the second best, ..."""
    n_parameters = dataset.rows.shape[1]
    for column in np.flatnonzero(dataset.space.n_choices[:n_parameters]):
        remaining = best_first
        for _ in range(_N_BEST_OF_EACH_CHOICE):
            _, first_with_choice = np.unique(dataset.rows[remaining, column], return_index=True)
            yield remaining[np.sort(first_with_choice)[:_N_BEST_TRIALS]]
            remaining = np.delete(remaining, first_with_choice)


# Rows that cover the space evenly. They take three steps: `uniform_points`, `uniform_codes` and
# `possible_rows`. The first two have one more column than the space has parameters. It decides on
# the *irregular* parameters, which some trials lack without a rule.


def uniform_points(n_points: int, n_columns: int, seed: int) -> Floats:
    """Return quasi-random points in the unit cube, from a scrambled Sobol sequence."""
    from scipy.stats import qmc

    return qmc.Sobol(n_columns, seed=seed).random(n_points)


def uniform_codes(space: Space, uniform: Floats) -> Floats:
    """Turn uniform numbers into the codes of legal values. The extra column passes through."""
    codes = [
        parameter.from_uniform(uniform[:, rank])
        for parameter, rank in zip(space.parameters, space.name_free_ranks, strict=True)
    ]
    return np.column_stack([*codes, uniform[:, -1]])


def possible_rows(dataset: Dataset, codes: Floats) -> Floats:
    """Turn the result of `uniform_codes` into imputed rows that keep every bound."""
    fractions = mask_irregular(dataset, codes)
    return dataset.space.from_fractions(fractions)


def mask_irregular(dataset: Dataset, codes: Floats) -> Floats:
    """Turn the result of `uniform_codes` into fractions, which may lack irregular parameters.

    The extra column picks a trial for each row, and the row lacks those that the trial lacks.
    """
    fractions = codes[:, :-1].copy()
    irregular = list(dataset.space.irregular)
    if irregular:
        picks = (codes[:, -1] * len(dataset.rows)).astype(int)
        dataset_rows = dataset.best_to_worst[picks]
        is_absent = np.isnan(dataset.rows[:, irregular][dataset_rows])
        fractions[:, irregular] = np.where(is_absent, np.nan, fractions[:, irregular])
    return fractions

"""What one setting gains over another, and which of the changes between them earn it.

The gain is split among the changes by their Shapley values: what each adds, averaged over the
orders in which the changes could be made. A *coalition* is a set of changes that have been made.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from optuna.trial import FrozenTrial

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import check_has_goal
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.recommendation import recommend
from optuna_pdp._analysis.background import Slice, find_trial
from optuna_pdp._analysis.model import N_DRAWS, Estimate, TargetModel, estimate_from_samples
from optuna_pdp._analysis.related import divergence_model, uncapped_model
from optuna_pdp._analysis.reruns import (
    denoised_means,
    finished_runs_at,
    noisy_runs,
    persistence,
    scatter_of_repeats,
)
from optuna_pdp._data.conditions import Bound
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._utils.runtime import import_extra
from optuna_pdp._utils.text import Displayed, capitalised_label, value_text

if TYPE_CHECKING:
    from pandas import DataFrame

SettingLike = FrozenTrial | Slice | int | tuple[str, int] | Mapping[str, Any]

_MOST_EXACT_CHANGES = 12  # Up to so many, all 4,096 or fewer coalitions are evaluated.
_SAME_CODE = 1e-12  # a parameter whose code differs by less has not changed
_RANGE_MARGIN = 1e-9  # keeps a rounding error from putting a value outside the tried range

_OUTSIDE = caution(
    "In {label}, {name} = {value} lies outside the tried range, {low} to {high}, so the model "
    "can only guess there."
)
_DID_NOT_FINISH = caution(
    "{label} could not finish. The numbers come from similar trials that did."
)
_INFEASIBLE = caution("{label} is infeasible. The gain ignores that.")
_DIVERGES = caution("{label} probably diverges. Its true value is at least as bad as shown.")


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """What ``other`` gains over ``baseline`` on average, in the target's units.

    A setting that has been run counts with what it gave, and any other with its prediction.
    :meth:`StudyModel.compare` returns one.

    Attributes:
        baseline: The setting that is compared against.
        other: The setting that is compared with it.
        gain: Positive if ``other`` is better.
        p_better: The probability that ``other`` is better.
        contributions: Each changed parameter's part of the gain (its Shapley value), largest
            first. The values sum to the gain. A changed parameter and those that depend on it
            count as one change, under its name.
    """

    baseline: dict[str, Any]
    other: dict[str, Any]
    gain: Estimate
    p_better: float
    contributions: dict[str, Estimate]

    def to_frame(self) -> DataFrame:
        """Return the contributions as a table.

        Returns:
            A DataFrame with a row for each contribution. Its columns are ``param``, that
            parameter's ``baseline`` and ``other`` values, and the contribution's ``value``,
            ``lower`` and ``upper``.

        Raises:
            ImportError: If pandas is not installed.
        """
        pandas = import_extra("pandas", "to_frame")
        names = list(self.contributions)
        estimates = self.contributions.values()
        columns = {
            "param": names,
            "baseline": pandas.Series([self.baseline.get(name) for name in names], dtype=object),
            "other": pandas.Series([self.other.get(name) for name in names], dtype=object),
            "value": [estimate.value for estimate in estimates],
            "lower": [estimate.lower for estimate in estimates],
            "upper": [estimate.upper for estimate in estimates],
        }
        return pandas.DataFrame(columns)


@dataclass(frozen=True, eq=False)
class NamedSetting:
    """One whole setting that a user has named, checked and encoded."""

    params: dict[str, Any]  # without nuisances
    row: Floats
    label: str  # such as "trial 3" or "the baseline"
    notes: tuple[Note, ...] = ()  # on why its numbers may mislead


@dataclass(frozen=True, eq=False)
class ComparisonDetails:
    """A `Comparison`, with what is needed to put it in words or to draw it."""

    comparison: Comparison
    baseline: NamedSetting
    other: NamedSetting
    expected_of_baseline: Estimate
    expected_of_other: Estimate
    members: dict[str, tuple[str, ...]]  # the parameters that change in each contribution

    @property
    def notes(self) -> tuple[Note, ...]:
        """The notes on both settings."""
        return (*self.baseline.notes, *self.other.notes)


class _Coalitions(NamedTuple):
    """Sets of changes. Both arrays have the shape (coalitions, changes)."""

    has_change: Bools
    weights: Floats  # turn the coalitions' gains into the changes' Shapley values


def compare(
    model: TargetModel, baseline: SettingLike, other: SettingLike | None = None
) -> ComparisonDetails:
    """Return what `other`, or else the recommendation, gains over `baseline`, change by change."""
    dataset = model.dataset
    space = model.space
    check_has_goal(dataset, "comparison", of_probabilities=True)
    model.require_covariance("comparison")
    start = _read_setting(dataset, baseline, "the baseline")
    if other is None:
        params = recommend(Advisor(model)).params
        end = NamedSetting(params, space.encode([params])[0], "the recommendation")
    else:
        end = _read_setting(dataset, other, "the other setting")

    changes = _changes_between(space, start.row, end.row)
    coalitions = _coalitions(len(changes), model.options.seed)
    is_changed = np.zeros((len(coalitions.has_change), len(start.row)), dtype=bool)
    for columns, has_change in zip(changes, coalitions.has_change.T, strict=True):
        is_changed[:, columns] = has_change[:, None]

    coalition_rows = np.where(is_changed, end.row, start.row)
    start_values = _values_of(model, start)
    end_values = _values_of(model, end)
    total_gains = dataset.sign * (start_values - end_values) + 0.0  # Adding 0 turns -0.0 into 0.0.
    if not changes:
        total_gains = total_gains * 0.0  # Only rounding errors tell equal settings apart.

    # A model of capped values cannot tell which change leads out of a divergence.
    is_capped = _has_capped_run(model, start) or _has_capped_run(model, end)
    explainer = uncapped_model(model) if is_capped else model
    coalition_values = _mean_then_draws(explainer, coalition_rows)
    modelled_parts = -dataset.sign * coalition_values @ coalitions.weights + 0.0
    parts = _summing_to(total_gains[0], modelled_parts)

    contributions = []
    members = {}
    for columns, part in zip(changes, parts.T, strict=True):
        names = tuple(dict.fromkeys(space.names[column] for column in columns))
        contributions.append((names[0], _estimate(part)))
        members[names[0]] = names
    contributions.sort(key=lambda named: -named[1].value)

    comparison = Comparison(
        baseline=start.params,
        other=end.params,
        gain=_estimate(total_gains),
        p_better=float(np.mean(np.sign(total_gains[1:]) + 1) / 2),  # A tie counts half.
        contributions=dict(contributions),
    )
    return ComparisonDetails(
        comparison,
        baseline=_with_note_on_cap(model, start),
        other=_with_note_on_cap(model, end),
        expected_of_baseline=_estimate(start_values),
        expected_of_other=_estimate(end_values),
        members=members,
    )


# In the arrays below, the first entry or row is the best estimate, and the draws follow it.


def _mean_then_draws(model: TargetModel, rows: Floats) -> Floats:
    return np.vstack([model.predict(rows), model.sample_posterior(rows)])


def _values_of(model: TargetModel, setting: NamedSetting) -> Floats:
    """Return a setting's mean result. A tried one is described by its own runs, uncapped.

    The estimate is their mean, unless repeats or a known noise show that a part of it is luck.
    Where nothing tells that, the draws stay the model's, so that the interval holds both.
    """
    values = _mean_then_draws(model, setting.row[None])[:, 0]
    runs = finished_runs_at(model, setting.row[None]).get(0)
    if runs is None or model.dataset.response.is_probability:
        return values
    results = model.target.uncapped_values[runs]
    if model.dataset.is_noise_free:
        return np.full(len(values), results.mean())
    if model.target.is_known_to_be_noisy:
        noisy = noisy_runs(model)
        mean = denoised_means(model)[runs[0]]
        draws = mean + (1 - noisy.persistences[runs[0]]) * (values[1:] - values[0])
        return np.append(mean, draws + noisy.errors[runs[0]] * _luck_of(model, runs))
    if _has_capped_run(model, setting):
        # The model knows only a bound, so the doubt comes from runs too: from the setting's own
        # repeats, or else from what other diverged trials gave.
        rng = np.random.default_rng(model.options.seed)
        if len(results) > 1:
            draws = rng.choice(results, (N_DRAWS, len(results))).mean(axis=1)
        else:
            diverged = model.target.uncapped_values[model.target.is_capped]
            draws = rng.choice(diverged, N_DRAWS)
        return np.append(results.mean(), draws)
    persisting = persistence(model)
    if persisting is None:
        return np.append(results.mean(), values[1:])
    mean = persisting * results.mean() + (1 - persisting) * values[0]
    # Runs that get a share of the weight remove that share of the variance, not of the width.
    draws = mean + math.sqrt(1 - persisting) * (values[1:] - values[0])
    error_of_mean = scatter_of_repeats(model) / math.sqrt(len(results))
    draws += persisting * error_of_mean * _luck_of(model, runs)
    return np.append(mean, draws)


def _luck_of(model: TargetModel, runs: Ints) -> Floats:
    """Return a standard normal number for each draw, for the noise in the mean of these runs."""
    # The seed differs by setting, or a gain would cancel the noise.
    return np.random.default_rng([model.options.seed, runs[0]]).standard_normal(N_DRAWS)


def _has_capped_run(model: TargetModel, setting: NamedSetting) -> bool:
    runs = finished_runs_at(model, setting.row[None]).get(0)
    return runs is not None and bool(model.target.is_capped[runs].any())


def _with_note_on_cap(model: TargetModel, setting: NamedSetting) -> NamedSetting:
    """Add a note to an untried setting that probably diverges, as the capped trials near it did."""
    rows = setting.row[None]
    if not model.target.is_capped.any() or finished_runs_at(model, rows):
        return setting
    [chance_of_diverging] = divergence_model(model).predict(rows)
    if chance_of_diverging < 0.5:
        return setting
    note = _DIVERGES(label=capitalised_label(setting.label))
    return replace(setting, notes=(*setting.notes, note))


def _summing_to(gain: float, modelled_parts: Floats) -> Floats:
    """Move the changes' parts so that they sum to `gain`, each in proportion to its size.

    Half of the draws stay where they were, since the model does not know which change earns what
    it has missed.
    """
    sizes = np.abs(modelled_parts[0])
    fractions = sizes / sizes.sum() if sizes.any() else np.ones(len(sizes)) / max(len(sizes), 1)
    missed = gain - modelled_parts[0].sum()
    parts = modelled_parts.copy()
    parts[::2] += missed * fractions
    return parts


def _estimate(mean_then_draws: Floats) -> Estimate:
    """Return the first number, with an interval from the others."""
    return estimate_from_samples(mean_then_draws[1:], mean_then_draws[0])


# The changes, and their coalitions


def _changes_between(space: Space, start: Floats, end: Floats) -> list[list[int]]:
    """Return the columns in which two rows differ, in groups that can be changed alone.

    Each group starts with its parent.
    """
    is_same = np.isclose(start, end, rtol=0, atol=_SAME_CODE, equal_nan=True)
    changed = sorted(
        np.flatnonzero(~is_same).tolist(), key=lambda column: space.name_free_ranks[column]
    )
    group_of = {column: [column] for column in changed}
    for parent, child in _tied_columns(space, start, end, changed):
        if parent in group_of and child in group_of and group_of[parent] is not group_of[child]:
            joined = group_of[parent] + group_of[child]
            group_of.update(dict.fromkeys(joined, joined))
    return [group for column, group in group_of.items() if group[0] == column]


def _tied_columns(
    space: Space, start: Floats, end: Floats, changed: list[int]
) -> Iterator[tuple[int, int]]:
    """Yield the pairs of a parent's and a child's column that must change together."""
    for child, rule in space.rules.items():
        for clause in rule.clauses:
            yield clause.column, child

    for bound in space.bounds:
        if _is_broken_halfway(space, bound, start, end):
            columns = [column for column in (*bound.parents, bound.column) if column in changed]
            for column in columns[1:]:
                yield columns[0], column

    # One name may have a column for each branch.
    for columns in space.columns_by_name.values():
        for column in columns[1:]:
            yield columns[0], column


def _is_broken_halfway(space: Space, bound: Bound, start: Floats, end: Floats) -> bool:
    """Return whether a bound breaks if one of its columns changes before or after all others."""
    is_the_one = np.eye(len(start), dtype=bool)[[*bound.parents, bound.column]]
    changed_first = np.where(is_the_one, end, start)
    changed_last = np.where(is_the_one, start, end)
    positions = space.positions(np.vstack([changed_first, changed_last]))
    return bool(bound.is_broken(positions).any())


def _coalitions(n_changes: int, seed: int) -> _Coalitions:
    """Return every coalition of a few changes, or a sample of those of many."""
    if n_changes <= _MOST_EXACT_CHANGES:
        return _all_coalitions(n_changes)
    return _sampled_coalitions(n_changes, seed)


def _all_coalitions(n_changes: int) -> _Coalitions:
    """Return every coalition, with the exact Shapley weights."""
    # The bits of a coalition's number tell which changes it has.
    bits = (np.arange(2**n_changes)[:, None] >> np.arange(n_changes)) % 2
    has_change = bits == 1
    n_other_changes = bits.sum(axis=1, keepdims=True) - bits
    weight_by_n_others = np.array(
        [1 / n_changes / math.comb(n_changes - 1, n_others) for n_others in range(n_changes)]
    )
    signs = np.where(has_change, 1, -1)
    return _Coalitions(has_change, signs * weight_by_n_others[n_other_changes])


def _sampled_coalitions(n_changes: int, seed: int) -> _Coalitions:
    """Return the coalitions along random orders of making the changes, each also backwards."""
    rng = np.random.default_rng(seed)
    # That makes about half as many coalitions as the largest exact case has.
    n_orders = max(2, 2**_MOST_EXACT_CHANGES // n_changes // 4)
    forwards = np.array([rng.permutation(n_changes) for _ in range(n_orders)])
    backwards = n_changes - 1 - forwards

    # The axes are (orders, coalitions along an order, changes).
    turns = np.vstack([forwards, backwards])[:, None, :]  # at which each change is made
    n_made = np.arange(n_changes + 1)[:, None]
    has_change = turns < n_made
    # A change earns the gain just after its turn, less the gain just before it.
    signs = np.select([turns == n_made - 1, turns == n_made], [1.0, -1.0], 0.0)
    weights = signs / len(turns)
    return _Coalitions(has_change.reshape(-1, n_changes), weights.reshape(-1, n_changes))


# Settings as a user names them


def _read_setting(dataset: Dataset, setting: SettingLike, role: str) -> NamedSetting:
    """Check and encode a trial, a trial's number or a dict.

    `role`, such as "the baseline", is its label unless it is a trial of the study.
    """
    space = dataset.space
    trials = dataset.trials
    number, all_params = _number_and_params(dataset, setting, role)
    label = role if number is None else trials.label(number)
    params = {name: value for name, value in all_params.items() if name not in space.nuisance}
    try:
        [row] = space.encode([params])
        _check_can_occur(space, params, row)
    except ValueError as error:
        raise ValueError(f"Cannot compare {label}. {error}") from None

    notes = list(_notes_on_extrapolation(space, params, row, label))
    is_this_trial = trials.trial_numbers == number
    is_infeasible = ~trials.feasible & (trials.states == "complete")
    if trials.failed[is_this_trial].any() and not dataset.response.is_probability:
        notes.append(_DID_NOT_FINISH(label=capitalised_label(label)))
    elif is_infeasible[is_this_trial].any():
        notes.append(_INFEASIBLE(label=capitalised_label(label)))
    return NamedSetting(params, row, label, tuple(notes))


def _number_and_params(
    dataset: Dataset, setting: SettingLike, role: str
) -> tuple[int | None, Mapping[str, Any]]:
    """Return a setting's trial number, or None if it has none, and its parameters."""
    if isinstance(setting, (FrozenTrial, Slice)):
        return find_trial(dataset, setting)
    if isinstance(setting, Mapping):
        return None, setting

    trials = dataset.trials
    is_pair = isinstance(setting, (tuple, list)) and len(setting) == 2
    study_name, own_number = cast(Any, setting) if is_pair else (None, setting)
    if not isinstance(own_number, numbers.Integral) or isinstance(own_number, bool):
        raise TypeError(
            f"Give {role} as a trial, a trial's number or a dict of parameters, not {setting!r}."
        )
    number = trials.number_of(study_name, int(own_number))
    [trial_row] = np.flatnonzero(trials.trial_numbers == number)
    return number, params_at(dataset.space, trials.positions[trial_row])


def _check_can_occur(space: Space, params: Mapping[str, Any], row: Floats) -> None:
    """Raise a `ValueError` if a setting breaks a condition or a bound, or has a broken integer."""
    for column, rule in space.rules.items():
        name = space.names[column]
        [is_active] = rule.holds(row[None])
        is_present = not np.isnan(row[column])
        if is_active and not is_present:
            condition = space.condition(column)
            raise ValueError(f"It lacks {name!r}, which exists when {condition}. Add it.")
        if is_present and not is_active:
            raise ValueError(f"{name!r} exists only when {space.condition(column)}. Drop it.")

    positions = space.positions(row[None])
    for bound in space.bounds:
        if bound.is_broken(positions)[0]:
            formula = bound.describe(space.names)
            raise ValueError(f"It breaks {formula}. Change one of those values.")

    for parameter in space.parameters:
        name = parameter.name
        value = params.get(name, 0)
        if isinstance(parameter, Numeric) and parameter.integer and float(value) % 1:
            raise ValueError(f"{name!r} is an integer, so it cannot be {value!r}. Round it.")


def _notes_on_extrapolation(
    space: Space, params: Mapping[str, Any], row: Floats, label: str
) -> Iterator[Note]:
    """Yield a note for each number of a setting that lies outside its tried range."""
    is_outside = np.abs(row - 0.5) > 0.5 + _RANGE_MARGIN  # The tried codes run from 0 to 1.
    for column in np.flatnonzero(is_outside).tolist():
        parameter = space.parameters[column]
        if isinstance(parameter, Numeric):
            yield _OUTSIDE(
                label=label,
                name=parameter.name,
                value=value_text(float(params[parameter.name]), parameter.digits),
                low=parameter.label(parameter.low),
                high=parameter.label(parameter.high),
            )

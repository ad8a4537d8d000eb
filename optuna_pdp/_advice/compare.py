"""One whole setting as a user names it: a trial, a trial's number or a dict.

What one setting gains over another, and which of the changes between them earn it.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from optuna.trial import FrozenTrial

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import check_has_goal
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.ranges import recommend
from optuna_pdp._analysis.background import Slice
from optuna_pdp._analysis.model import Estimate, TargetModel, estimate_from_samples
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._utils.runtime import import_extra
from optuna_pdp._utils.text import html_table, listing, opening, short

if TYPE_CHECKING:
    from pandas import DataFrame


SettingLike = FrozenTrial | Slice | int | Mapping[str, Any]

_OUTSIDE = caution(
    "In {label}, {name} = {value} lies outside the tried range, {low} to {high}, so the model "
    "can only guess there."
)
_DID_NOT_FINISH = caution(
    "{label} could not finish. The numbers are those of the runs near it that did."
)
_INFEASIBLE = caution("{label} is infeasible, which the gain does not count.")


@dataclass(frozen=True, eq=False)
class Given:
    params: dict[str, Any]  # without nuisances
    row: Floats
    label: str
    notes: tuple[Note, ...]


def read_setting(dataset: Dataset, setting: SettingLike, role: str) -> Given:
    """`role` names it in messages, as in "the baseline"."""
    space, number, params = dataset.space, *_number_and_params(dataset, setting, role)
    label = role if number is None else dataset.trials.label(number)
    params = {name: value for name, value in params.items() if name not in space.nuisance}
    try:
        row = space.encode([params])[0]
        for problem in _problems(space, params, row):
            raise ValueError(problem)
    except ValueError as error:
        raise ValueError(f"Cannot compare {label}. {error}") from None
    notes, is_it = list(_outside(space, params, row, label)), dataset.trials.trial_numbers == number
    if dataset.trials.failed[is_it].any() and not dataset.response.is_probability:
        notes.append(_DID_NOT_FINISH(label=opening(label)))
    elif (~dataset.trials.feasible & (dataset.trials.states == "complete"))[is_it].any():
        notes.append(_INFEASIBLE(label=opening(label)))
    return Given(params, row, label, tuple(notes))


def _number_and_params(
    dataset: Dataset, setting: SettingLike, role: str
) -> tuple[int | None, Mapping[str, Any]]:
    if isinstance(setting, (FrozenTrial, Slice)):
        return setting.number if setting.number >= 0 else None, setting.params
    if isinstance(setting, Mapping):
        return None, setting
    if not isinstance(setting, numbers.Integral) or isinstance(setting, bool):
        raise TypeError(
            f"Give {role} as a trial, a trial's number or a dict of parameters, not {setting!r}."
        )
    known = dataset.trials.trial_numbers
    if setting not in known:
        raise ValueError(
            f"Trial {setting} is not among the trials that ran and ended, which have numbers "
            f"from {known.min()} to {known.max()}. Pick one of those."
        )
    [row] = np.flatnonzero(known == setting)
    return int(setting), params_at(dataset.space, dataset.trials.positions[row])


def _problems(space: Space, params: Mapping[str, Any], row: Floats) -> Iterator[str]:
    for column, rule in space.rules.items():
        name, is_needed = space.names[column], rule.holds(row[None])[0]
        if is_needed and np.isnan(row[column]):
            yield f"It lacks {name!r}, which exists when {space.condition(column)}. Add it."
        if not is_needed and not np.isnan(row[column]):
            yield f"{name!r} exists only when {space.condition(column)}. Drop it."
    positions = space.positions(row[None])
    for bound in space.bounds:
        if bound.is_broken(positions)[0]:
            yield f"It breaks {bound.describe(space.names)}. Change one of those values."
    for parameter in space.parameters:
        value = params.get(parameter.name, 0)
        if isinstance(parameter, Numeric) and parameter.integer and float(value) % 1:
            yield f"{parameter.name!r} is an integer, so it cannot be {value!r}. Round it."


def _outside(space: Space, params: Mapping[str, Any], row: Floats, label: str) -> Iterator[Note]:
    for column in np.flatnonzero(np.abs(row - 0.5) > 0.5 + 1e-9).tolist():
        if isinstance(parameter := space.parameters[column], Numeric):
            yield _OUTSIDE(
                label=label,
                name=parameter.name,
                value=short(float(params[parameter.name]), parameter.digits),
                low=parameter.label(parameter.low),
                high=parameter.label(parameter.high),
            )


_MOST_EXACT = 12  # changes; every subset of them is evaluated


@dataclass(frozen=True, repr=False)
class Comparison:
    """What ``other`` gains over ``baseline`` on average, by the model, in the target's units.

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
    _expected: tuple[Estimate, Estimate] = field(compare=False)
    _members: dict[str, tuple[str, ...]] = field(compare=False)  # of each contribution
    _labels: tuple[str, str] = field(compare=False)
    _sign: int = field(compare=False)
    _notes: tuple[Note, ...] = field(compare=False)
    _digits: dict[str, int] = field(compare=False)

    def __repr__(self) -> str:
        parts = listing((f"{name} {one.value:+.3g}" for name, one in self.contributions.items()), 5)
        return f"<Comparison: {self._finding()}{f'; {parts}' if parts else ''}>"

    def _repr_html_(self) -> str:
        rows = [
            (
                name,
                *self._old_and_new(name),
                f"{one.value:+.3g}",
                f"{one.lower:.3g} to {one.upper:.3g}",
            )
            for name, one in self.contributions.items()
        ]
        return html_table([("Change", "From", "To", "Gain", "95%"), *rows], self._finding())

    def _old_and_new(self, name: str) -> list[str]:
        """Blank where a setting lacks it. Values that would look equal keep all their digits."""
        settings, digits = (self.baseline, self.other), self._digits.get(name)
        texts = [short(params[name], digits) if name in params else "" for params in settings]
        return [repr(params[name]) for params in settings] if texts[0] == texts[1] != "" else texts

    def _finding(self) -> str:
        gain, (baseline, other) = self.gain, self._labels
        return (
            f"{other} gains {gain.value:.4g} over {baseline} (95%: {gain.lower:.4g} to "
            f"{gain.upper:.4g})"
        )

    def to_frame(self) -> DataFrame:
        """A row for each contribution: ``param``, its ``baseline`` and ``other`` values, and the
        contribution's ``value``, ``lower`` and ``upper``."""
        pandas, parts = import_extra("pandas", "to_frame"), self.contributions
        columns: dict[str, Any] = {"param": list(parts)}
        for side, params in (("baseline", self.baseline), ("other", self.other)):
            columns[side] = pandas.Series([params.get(name) for name in parts], dtype=object)
        for end in ("value", "lower", "upper"):
            columns[end] = [getattr(one, end) for one in parts.values()]
        return pandas.DataFrame(columns)


def compare(
    model: TargetModel, baseline: SettingLike, other: SettingLike | None = None
) -> Comparison:
    dataset, space = model.dataset, model.space
    check_has_goal(dataset, "comparison", of_probabilities=True)
    model.require_covariance("comparison")
    start = read_setting(dataset, baseline, "the baseline")
    if other is None:
        params = recommend(Advisor(model)).params
        end = Given(params, space.encode([params])[0], "the recommendation", ())
    else:
        end = read_setting(dataset, other, "the other setting")
    changes = _changes(space, start.row, end.row)
    taken, weights = _coalitions(len(changes), model.options.seed)
    from_end = np.zeros((len(taken), len(start.row)), dtype=bool)
    for columns, is_taken in zip(changes, taken.T, strict=True):
        from_end[:, columns] = is_taken[:, None]
    rows = np.vstack([start.row, end.row, np.where(from_end, end.row, start.row)])
    values = np.vstack([model.predict(rows), model.sample_posterior(rows)])  # the model's first
    gains = dataset.sign * (values[:, :1] - values) + 0.0
    parts = gains[:, 2:] @ weights
    names = [space.names[columns[0]] for columns in changes]
    named = zip(names, (estimate_from_samples(part[1:], part[0]) for part in parts.T), strict=True)
    gain = gains[:, 1] * bool(changes)
    return Comparison(
        baseline=start.params,
        other=end.params,
        gain=estimate_from_samples(gain[1:], gain[0]),
        p_better=float(np.mean(np.sign(gain[1:]) + 1) / 2),
        contributions=dict(sorted(named, key=lambda item: -item[1].value)),
        _expected=(
            estimate_from_samples(values[1:, 0], values[0, 0]),
            estimate_from_samples(values[1:, 1], values[0, 1]),
        ),
        _members={
            name: tuple(dict.fromkeys(space.names[column] for column in columns))
            for name, columns in zip(names, changes, strict=True)
        },
        _labels=(start.label, end.label),
        _sign=dataset.sign,
        _digits=space.digits,
        _notes=(*start.notes, *end.notes),
    )


def _changes(space: Space, start: Floats, end: Floats) -> list[list[int]]:
    """The changed columns, in groups that can be changed alone. Each starts with its parent."""
    changed = np.flatnonzero(~np.isclose(start, end, rtol=0, atol=1e-12, equal_nan=True))
    groups = {column: [column] for column in sorted(changed.tolist(), key=lambda c: space.ranks[c])}
    ties = [(c.column, child) for child, rule in space.rules.items() for c in rule.clauses]
    for bound in space.bounds:
        own = [*bound.parents, bound.column]
        singles = np.eye(len(start), dtype=bool)[own]
        mixed = np.vstack([np.where(singles, end, start), np.where(singles, start, end)])
        if bound.is_broken(space.positions(mixed)).any():
            own = [column for column in own if column in groups]
            ties += [(own[0], column) for column in own[1:]]
    ties += [(own[0], column) for own in space.columns_by_name.values() for column in own[1:]]
    for parent, child in ties:
        if parent in groups and child in groups and groups[parent] is not groups[child]:
            joined = groups[parent] + groups[child]
            groups.update(dict.fromkeys(joined, joined))
    return [group for column, group in groups.items() if group[0] == column]


def _coalitions(n_changes: int, seed: int) -> tuple[Bools, Floats]:
    """Sets of changes, and the weights that turn the sets' gains into Shapley values. Both have
    the shape (sets, changes)."""
    if n_changes <= _MOST_EXACT:
        taken = (np.arange(2**n_changes)[:, None] >> np.arange(n_changes)) % 2 == 1
        shares = np.array([1 / n_changes / math.comb(n_changes - 1, k) for k in range(n_changes)])
        return taken, np.where(taken, 1, -1) * shares[taken.sum(axis=1, keepdims=True) - taken]
    # Random orders of making the changes, each also backwards.
    rng, n_orders = np.random.default_rng(seed), max(2, 2**_MOST_EXACT // n_changes // 4)
    turns = np.array([rng.permutation(n_changes) for _ in range(n_orders)])
    turns, steps = np.vstack([turns, n_changes - 1 - turns])[:, None], np.arange(n_changes + 1)
    steps = steps[:, None]
    weights = ((turns == steps - 1) * 1.0 - (turns == steps)) / len(turns)
    return (turns < steps).reshape(-1, n_changes), weights.reshape(-1, n_changes)

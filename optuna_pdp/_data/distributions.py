"""Reads the parameters from the trials' distributions, and explains the ranges that vary.

`read_trials` takes these steps in order:

1. `read_parameters` and `read_positions` give each name one axis, and place each trial on it.
2. `with_scales` applies the user's scales, and recognises the numbers that were tried on a grid.
3. `explain_ranges` finds why a number's range differs between trials: it has one for each branch,
   it has a bound that follows other parameters, or it was changed mid-study.

`find_edits` finds the parameters that were added to the objective mid-study, or dropped from it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial

from optuna_pdp._data.conditions import Bound, ObservedRanges, infer_bound, simplest_rule
from optuna_pdp._data.parameters import (
    ABSENT,
    Categorical,
    Numeric,
    Parameter,
    finite_numbers,
    is_between,
    is_declared,
)
from optuna_pdp._utils.arrays import Bools, Floats, Ints, point_ids
from optuna_pdp._utils.messages import Note, caution, info

_MOST_LEVELS = 20  # a number with more distinct values is not taken for a grid
_MOST_BRANCHES = 12  # each branch gets a column and a panel of its own
_MOST_SWITCHES_PER_CHANGE = 12  # between the old range and the new, while workers restart
_SWITCHES_RATIO = 3  # a choice explains the ranges if it leaves under a third of their switches

GRID = info("Only a few values of {names} were tried, as on a grid. Curves show just those.")
BRANCHED = info("The range of {names} depends on another parameter. Each range gets its own curve.")
BOUNDED = info(
    "Only combinations with {bounds} are used. Those parameters' curves add up the average "
    "change from each value to the next."
)
UNEXPLAINED = caution(
    "The range of {names} differs between trials, and we found no rule for it. Averages may "
    "include combinations that cannot occur.",
    "Averages may include impossible values of {names:3}.",
)


def read_parameters(trials: Sequence[FrozenTrial]) -> list[Parameter]:
    """Return every parameter that some trial has, sorted by name.

    They are sorted since storages differ in the order that they return.
    """
    all_params = [trial.params for trial in trials]
    all_distributions = [trial.distributions for trial in trials]
    parameters = []
    for name in sorted(set().union(*all_params)):
        values = [params[name] for params in all_params if name in params]
        distributions = [declared[name] for declared in all_distributions if name in declared]
        parameter = read_parameter(name, values, _without_consecutive_repeats(distributions))
        if parameter is not None:
            parameters.append(parameter)
    return parameters


def read_parameter(
    name: str, values: list[Any], distributions: list[BaseDistribution]
) -> Parameter | None:
    """Make one parameter of the values and distributions that a name had, latest last.

    A name that had both ranges and choices is numeric if all of its values are numbers. Returns
    None for a number that never had a finite value.
    """
    with_choices = []
    with_ranges = []
    for distribution in distributions:
        if isinstance(distribution, CategoricalDistribution):
            with_choices.append(distribution)
        else:
            with_ranges.append(_modernised(distribution))
    if not with_ranges:
        return Categorical.of(name, values, with_choices)

    numbers = finite_numbers(values)
    seen = numbers[~np.isnan(numbers)]
    if with_choices and len(seen) < len(values):
        return Categorical.of(name, values, with_choices)
    if not len(seen):
        return None
    parameter = Numeric.of(name, seen, with_ranges)
    if parameter.integer:
        return parameter
    integers = frozenset(value for value in values if type(value) is int)
    return replace(parameter, given_as_integers=integers)


def read_positions(parameters: Sequence[Parameter], trials: Sequence[FrozenTrial]) -> Floats:
    """Return each trial's position on each parameter's axis, with NaN where it lacks one."""
    all_params = [trial.params for trial in trials]
    positions = np.empty((len(trials), len(parameters)))
    for column, parameter in enumerate(parameters):
        name = parameter.name
        values = [params.get(name, ABSENT) for params in all_params]
        positions[:, column] = parameter.positions(values)
    return positions


def _modernised(distribution: Any) -> BaseDistribution:
    """Return a range as an `IntDistribution` or a `FloatDistribution` proper.

    Optuna's deprecated classes derive from these two, but take other arguments.
    """
    base: Any = IntDistribution if isinstance(distribution, IntDistribution) else FloatDistribution
    if type(distribution) is base:
        return distribution
    return base(distribution.low, distribution.high, log=distribution.log, step=distribution.step)


def _without_consecutive_repeats(distributions: list[BaseDistribution]) -> list[BaseDistribution]:
    """Return the distributions that differ from the one before."""
    kept = []
    previous_attributes = None
    for distribution in distributions:
        # Comparing attributes is several times quicker than Optuna's own equality.
        attributes = vars(distribution)
        if attributes != previous_attributes:
            kept.append(distribution)
            previous_attributes = attributes
    return kept


def with_scales(
    parameters: Sequence[Parameter], positions: Floats, scales: Mapping[str, str]
) -> tuple[list[Parameter], Floats, list[Note]]:
    """Put each parameter on the user's scale, and give a number tried on a grid its levels.

    A grid that rises geometrically gets a log axis, unless the user names a scale. Returns the new
    parameters, the trials' positions on them, and a note on the grids if there are any.
    """
    positions = positions.copy()
    scaled_parameters = []
    grid_names = []
    for column, parameter in enumerate(parameters):
        scale = scales.get(parameter.name)
        if isinstance(parameter, Numeric) and scale != "categorical":
            levels = _grid_levels(parameter, positions, column)
            if levels is not None:
                becomes_log = not scale and not parameter.log and _is_geometric(levels)
                parameter = replace(parameter, levels=levels, log=parameter.log or becomes_log)
                remark = " (on a log axis)" if becomes_log else ""
                grid_names.append(f"{parameter.name}{remark}")
        if scale:
            values = [
                ABSENT if math.isnan(position) else parameter.value(position)
                for position in positions[:, column].tolist()
            ]
            seen = [value for value in values if value is not ABSENT]
            parameter = _on_users_scale(parameter, seen, scale)
            positions[:, column] = parameter.positions(values)
        scaled_parameters.append(parameter)
    notes = [GRID(names=grid_names)] if grid_names else []
    return scaled_parameters, positions, notes


def _grid_levels(parameter: Numeric, positions: Floats, column: int) -> Floats | None:
    """Return the few values at which a number was tried as on a grid, or None if it was not.

    They are a grid if each occurs in several distinct settings, or if they have one exact ratio.
    """
    is_present = ~np.isnan(positions[:, column])
    levels = np.unique(positions[is_present, column])
    if parameter.levels is not None or not 2 <= len(levels) <= _MOST_LEVELS:
        return None
    if parameter.step and np.ptp(levels) / parameter.step + 1.5 < 2 * len(levels):
        return None  # Most of its steps were tried.
    settings = np.nan_to_num(positions[is_present], nan=np.inf)
    _, distinct_rows = np.unique(point_ids(settings), return_index=True)
    _, settings_per_level = np.unique(settings[distinct_rows, column], return_counts=True)
    is_repeated = settings_per_level.min() >= 2
    has_one_ratio = _is_geometric(levels) and np.ptp(np.diff(np.log(levels))) < 1e-9
    return levels if is_repeated or has_one_ratio else None


def _is_geometric(levels: Floats) -> bool:
    """Tell whether the steps of the logarithms are over twice as even as those of the values."""
    if len(levels) < 3 or levels[0] <= 0:
        return False
    steps = np.diff(levels)
    log_steps = np.diff(np.log(levels))
    return bool(2 * log_steps.max() * steps.min() < steps.max() * log_steps.min())


def _on_users_scale(parameter: Parameter, values: list[Any], scale: str) -> Parameter:
    """Return the parameter on a "log", "linear" or "categorical" scale, if its values allow it."""
    name = parameter.name
    distribution = parameter.distribution
    if scale == "categorical":
        if isinstance(parameter, Categorical):
            return parameter
        return Categorical.of(name, values, [distribution])

    numbers = finite_numbers([None if isinstance(value, str) else value for value in values])
    if np.isnan(numbers).any() or (scale == "log" and numbers.min() <= 0):
        needed = "positive numbers" if scale == "log" else "numbers"
        raise ValueError(
            f"A {scale} scale needs {needed}, and {name!r} took other values. "
            "Give it 'categorical' in scales, or leave it out."
        )
    if isinstance(parameter, Categorical):
        is_integer = all(isinstance(value, int) for value in values)
        range_class = IntDistribution if is_integer else FloatDistribution
        parameter = Numeric.of(name, numbers, [range_class(min(values), max(values))])
        # The objective still accepts only its choices.
        parameter = replace(parameter, levels=np.unique(numbers), distribution=distribution)
    return replace(parameter, log=scale == "log")


@dataclass
class ExplainedRanges:
    """The parameters and the trials' positions, with the reason for each range that varies.

    A name with a range for each branch has a column for each. The further ones come last.
    """

    parameters: list[Parameter]
    positions: Floats
    is_within_own_ranges: Bools  # by trial, for the ranges that follow other parameters
    branched_names: list[str] = field(default_factory=list)
    bounds: list[Bound] = field(default_factory=list)
    changes: dict[int, list[int]] = field(default_factory=dict)  # columns, by trial number
    unexplained: dict[int, ObservedRanges] = field(default_factory=dict)  # by column

    def is_within_declared_ranges(self) -> Bools:
        """Tell which trials could be run as the ranges and the choices were last declared."""
        is_within = self.is_within_own_ranges.copy()
        for parameter, positions in zip(self.parameters, self.positions.T, strict=True):
            is_within &= is_declared(parameter, positions)
        return is_within

    def notes(self) -> list[Note]:
        """Return the notes on the branches, the bounds and the unexplained ranges."""
        names = [parameter.name for parameter in self.parameters]
        notes = []
        if self.branched_names:
            notes.append(BRANCHED(names=self.branched_names))
        if self.bounds:
            notes.append(BOUNDED(bounds=[bound.describe(names) for bound in self.bounds]))
        if self.unexplained:
            notes.append(UNEXPLAINED(names=[names[column] for column in self.unexplained]))
        return notes


@dataclass(frozen=True, eq=False)
class _RangeHistory:
    """The range of one number, in each of the trials that have it."""

    column: int
    trial_rows: Ints
    positions: Floats  # of all parameters
    distributions: list[Any]
    ends: Floats  # (trials, 2): the low and the high end
    range_ids: Ints  # numbers the distinct ranges from 0


def explain_ranges(
    parameters: Sequence[Parameter],
    positions: Floats,
    trials: Sequence[FrozenTrial],
    scales: Mapping[str, str],
) -> ExplainedRanges:
    """Find why each number's range differs between the trials, if it does.

    The reasons are tried in this order: a bound, a branch of one categorical, a change mid-study,
    and branches by any other rule. A choice among numbers that bounds another parameter becomes a
    number with levels, unless the user's `scales` name it.
    """
    explained = ExplainedRanges(
        list(parameters), positions.copy(), np.ones(len(trials), dtype=bool)
    )
    numbers = _numbers_by_column(parameters, positions, scales)
    is_number = [isinstance(parameter, Numeric) for parameter in parameters]
    for column, parameter in enumerate(parameters):
        history = _range_history(parameter, column, positions, trials)
        if history is None:
            if _has_alternating_distributions(parameter, positions[:, column], trials):
                explained.parameters[column] = replace(parameter, is_dependent=True)
            continue
        branches = _branches_by_choice(parameters, history)
        parent_numbers = numbers[history.trial_rows]
        if branches is not None:  # Another number may only seem to decide, having branches too.
            parent_numbers[:, is_number] = np.nan
        if bounds := _find_bounds(history, parent_numbers):
            explained.bounds += bounds
            _mark_as_dependent(explained, history)
            for bound in bounds:
                for parent in bound.parents:
                    _make_numeric(explained, parent, numbers[:, parent])
        elif branches is not None:
            _split_into_branches(explained, history, branches)
        elif _follows_time(history.range_ids):
            for row in _rows_with_a_new_range(history):
                explained.changes.setdefault(trials[row].number, []).append(column)
        elif _has_a_rule_for_each_range(parameters, history):
            _split_into_branches(explained, history, history.range_ids)
        else:
            observed = ObservedRanges.of(column, history.ends, history.positions)
            explained.unexplained[column] = observed
            _mark_as_dependent(explained, history)
    return explained


def _numbers_by_column(
    parameters: Sequence[Parameter], positions: Floats, scales: Mapping[str, str]
) -> Floats:
    """Return the trials' values of the numbers and of the choices among numbers. Others are NaN."""
    numbers = positions.copy()
    for column, parameter in enumerate(parameters):
        if isinstance(parameter, Numeric):
            continue
        is_present = ~np.isnan(positions[:, column])
        choices = np.full(len(parameter.choices), np.nan)
        are_numbers = all(type(choice) in (int, float) for choice in parameter.choices)
        if are_numbers and parameter.name not in scales:
            choices = finite_numbers(parameter.choices)
        numbers[is_present, column] = choices[positions[is_present, column].astype(int)]
    return numbers


def _make_numeric(explained: ExplainedRanges, column: int, numbers: Floats) -> None:
    """Turn a choice among numbers into a number with those levels. A number stays as it is."""
    parameter = explained.parameters[column]
    if isinstance(parameter, Numeric):
        return
    taken = [parameter.value(position) for position in parameter.grid(0)]
    scale = "log" if _is_geometric(np.array(taken, dtype=float)) else "linear"
    explained.parameters[column] = _on_users_scale(parameter, taken, scale)
    explained.positions[:, column] = numbers


def _mark_as_dependent(explained: ExplainedRanges, history: _RangeHistory) -> None:
    """Record that a range follows other parameters, so that each trial is held to its own."""
    column = history.column
    explained.parameters[column] = replace(explained.parameters[column], is_dependent=True)
    is_within = is_between(history.positions[:, column], *history.ends.T)
    explained.is_within_own_ranges[history.trial_rows] &= is_within


def _has_alternating_distributions(
    parameter: Parameter, positions: Floats, trials: Sequence[FrozenTrial]
) -> bool:
    """Tell whether the latest distribution lacks some values only since several take turns."""
    if is_declared(parameter, positions).all():
        return False
    declared = [
        repr(trial.distributions[parameter.name])
        for trial in trials
        if parameter.name in trial.distributions
    ]
    return not _follows_time(np.unique(declared, return_inverse=True)[1])


def _range_history(
    parameter: Parameter, column: int, positions: Floats, trials: Sequence[FrozenTrial]
) -> _RangeHistory | None:
    """Return a number's range in each trial, or None if it has only one, or ever had choices."""
    if not isinstance(parameter, Numeric) or parameter.has_one_range:
        return None
    trial_rows = np.flatnonzero(~np.isnan(positions[:, column]))
    distributions: list[Any] = [
        trials[row].distributions[parameter.name] for row in trial_rows.tolist()
    ]
    if not all(hasattr(distribution, "low") for distribution in distributions):
        return None
    ranges = [(distribution.low, distribution.high) for distribution in distributions]
    ends = np.array(ranges, np.float64)
    range_ids = np.unique(ends, axis=0, return_inverse=True)[1].ravel()
    return _RangeHistory(column, trial_rows, positions[trial_rows], distributions, ends, range_ids)


def _branches_by_choice(parameters: Sequence[Parameter], history: _RangeHistory) -> Ints | None:
    """Return each trial's branch if one categorical decides the range, and else None.

    Within a choice the range may still change over time. Choices that end with the same range are
    one branch.
    """
    for parameter, choices in zip(parameters, history.positions.T, strict=True):
        if not isinstance(parameter, Categorical):
            continue
        _, choice_ids = np.unique(choices, return_inverse=True)
        ranges_by_choice = [
            history.range_ids[choice_ids == choice_id] for choice_id in range(choice_ids.max() + 1)
        ]
        if not all(map(_follows_time, ranges_by_choice)):
            continue
        n_switches_left = sum(map(_count_switches, ranges_by_choice))
        if _SWITCHES_RATIO * n_switches_left >= _count_switches(history.range_ids):
            continue
        latest_ranges = [range_ids[-1] for range_ids in ranges_by_choice]
        _, branch_of_choice = np.unique(latest_ranges, return_inverse=True)
        branches = branch_of_choice[choice_ids]
        # A parent that was added or dropped with an edit would explain that edit by its absence.
        has_parent = ~np.isnan(choices)
        telling_branches = branches[has_parent] if _is_added_or_dropped(has_parent) else branches
        if branch_of_choice.max() < _MOST_BRANCHES and _alternates(telling_branches):
            return branches
    return None


def _find_bounds(history: _RangeHistory, numbers: Floats) -> list[Bound]:
    """Return a bound for each end of the range that varies, or none if one of them has none.

    `numbers` has the possible parents' values in the history's trials, and NaN in other columns.
    """
    if _follows_time(history.range_ids) and not _alternates(history.range_ids):
        return []  # Any parameter that was edited at the same times would seem to be a parent.
    has_two_ranges = history.range_ids.max() <= 1
    lows, highs = history.ends.T
    bounds = []
    for is_upper, ends in ((False, lows), (True, highs)):
        if not np.ptp(ends):
            continue
        bound = infer_bound(history.column, is_upper, ends, numbers)
        if bound is None:
            return []
        # Two ranges fit any parent with two values. They are branches, unless it is their end.
        if has_two_ranges and not (ends == numbers[:, bound.parents[0]]).all():
            return []
        bounds.append(bound)
    return bounds


def _rows_with_a_new_range(history: _RangeHistory) -> Ints:
    """Return the trial row in which each range but the first was first used, in order."""
    _, first_uses = np.unique(history.range_ids, return_index=True)
    return history.trial_rows[np.sort(first_uses)[1:]]


def _has_a_rule_for_each_range(parameters: Sequence[Parameter], history: _RangeHistory) -> bool:
    """Tell whether rules on the other parameters say which range each trial had."""
    n_ranges = history.range_ids.max() + 1
    if n_ranges > _MOST_BRANCHES:
        return False
    parents = [
        column
        for column, parameter in enumerate(parameters)
        if parameter.varies and column != history.column
    ]
    codes = [
        parameter.codes(positions)
        for parameter, positions in zip(parameters, history.positions.T, strict=True)
    ]
    rows = np.column_stack(codes)
    return all(
        simplest_rule(parameters, rows, history.range_ids == range_id, parents) is not None
        for range_id in range(n_ranges)
    )


def _split_into_branches(
    explained: ExplainedRanges, history: _RangeHistory, branches: Ints
) -> None:
    """Give a number a column for each branch. The first branch keeps the number's own column."""
    column = history.column
    parameter = explained.parameters[column]
    assert isinstance(parameter, Numeric)
    values = history.positions[:, column]
    n_branches = branches.max() + 1
    branch_parameters = []
    branch_positions = np.full((len(explained.positions), n_branches), np.nan)
    for branch in range(n_branches):
        members = np.flatnonzero(branches == branch)
        branch_positions[history.trial_rows[members], branch] = values[members]
        distributions = [history.distributions[member] for member in members]
        in_branch = Numeric.of(parameter.name, values[members], distributions)
        levels = in_branch.levels if parameter.levels is None else np.unique(values[members])
        branch_parameters.append(replace(in_branch, log=parameter.log, levels=levels))

    explained.parameters[column] = branch_parameters[0]
    explained.parameters += branch_parameters[1:]
    explained.positions = np.hstack([explained.positions, branch_positions[:, 1:]])
    explained.positions[:, column] = branch_positions[:, 0]
    explained.branched_names.append(parameter.name)


@dataclass(frozen=True)
class Edit:
    """The addition of a parameter to the objective during the study, or its removal."""

    is_added: bool
    trial_number: int  # of the first trial that has an added one, or the last with a dropped one


def find_edits(
    rows: Floats, columns: Sequence[int], trial_numbers: Ints, round_ids: Ints
) -> dict[int, Edit]:
    """Return the edit of each of these columns that only the earlier or the later trials have.

    Among pooled studies, which `round_ids` tells apart, it may also come and go with the study.
    """
    edits = {}
    for column in columns:
        is_present = ~np.isnan(rows[:, column])
        goes_by_study = set(round_ids[is_present]).isdisjoint(round_ids[~is_present])
        if not (goes_by_study or _is_added_or_dropped(is_present)):
            continue
        is_added = bool(is_present[-1])
        numbers_with_it = trial_numbers[is_present]
        trial_number = numbers_with_it[0] if is_added else numbers_with_it[-1]
        edits[column] = Edit(is_added, int(trial_number))
    return edits


def _is_added_or_dropped(is_present: Bools) -> bool:
    """Tell whether only the later trials have a parameter, or only the earlier ones."""
    return is_present[0] != is_present[-1] and _follows_time(is_present.astype(np.intp))


def _alternates(labels: Ints) -> bool:
    """Tell whether some label comes back after another."""
    return _count_switches(labels) >= max(1, len(np.unique(labels)))


def _follows_time(labels: Ints) -> bool:
    """Tell whether the trials' labels come one after another, and do not alternate throughout.

    Workers that restart one by one make the old and the new label alternate for a while, so some
    further switches are allowed: at most one for every eight trials.
    """
    n_changes = len(np.unique(labels)) - 1
    if n_changes > max(2, len(labels) / 5):
        return False
    n_further_switches = min(_MOST_SWITCHES_PER_CHANGE * n_changes, len(labels) / 8)
    return _count_switches(labels) <= n_changes + n_further_switches


def _count_switches(labels: Ints) -> int:
    """Count the labels that differ from the one before."""
    return int(np.count_nonzero(np.diff(labels)))

"""The parameters that some trials have, and each trial's position on their axes.

The scale of each parameter: the user's, or that of a grid whose values show it.

Why a parameter's range differs between trials: a branch, a bound, or a change mid-study.
"""

from __future__ import annotations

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

from optuna_pdp._data.conditions import Bound, ShownRanges, infer_bound, simplest_rule
from optuna_pdp._data.parameters import ABSENT, Categorical, Numeric, Parameter, finite_numbers
from optuna_pdp._utils.arrays import Floats, Ints, point_ids
from optuna_pdp._utils.messages import Note, caution, info


def read_parameters(trials: Sequence[FrozenTrial]) -> list[Parameter]:
    """Sorted by name, since storages differ in the order that they return."""
    names = sorted(set().union(*(trial.params for trial in trials)))
    all_params = [trial.params for trial in trials]
    all_distributions = [trial.distributions for trial in trials]
    parameters = [
        read_parameter(
            name,
            [params[name] for params in all_params if name in params],
            _without_runs([known[name] for known in all_distributions if name in known]),
        )
        for name in names
    ]
    return [parameter for parameter in parameters if parameter is not None]


def read_positions(parameters: Sequence[Parameter], trials: Sequence[FrozenTrial]) -> Floats:
    all_params = [trial.params for trial in trials]
    positions = np.empty((len(trials), len(parameters)))
    for column, parameter in enumerate(parameters):
        name = parameter.name
        positions[:, column] = parameter.positions([p.get(name, ABSENT) for p in all_params])
    return positions


def read_parameter(
    name: str, values: list[Any], distributions: list[BaseDistribution]
) -> Parameter | None:
    categorical = [d for d in distributions if isinstance(d, CategoricalDistribution)]
    ranges = [_modern(d) for d in distributions if not isinstance(d, CategoricalDistribution)]
    if ranges:
        numbers = finite_numbers(values)
        seen = numbers[~np.isnan(numbers)]
        if not categorical or len(seen) == len(values):
            return _numeric(name, values, seen, ranges) if len(seen) else None
    return Categorical.of(name, values, categorical)


def _numeric(name: str, values: list[Any], seen: Floats, ranges: list[Any]) -> Numeric:
    found = Numeric.of(name, seen, ranges)
    integers = () if found.integer else (value for value in values if type(value) is int)
    return replace(found, given_as_integers=frozenset(integers))


def _modern(distribution: Any) -> BaseDistribution:
    """Optuna's deprecated classes derive from these two, but take other arguments."""
    kind: Any = IntDistribution if isinstance(distribution, IntDistribution) else FloatDistribution
    if type(distribution) is kind:
        return distribution
    return kind(distribution.low, distribution.high, log=distribution.log, step=distribution.step)


def _without_runs(distributions: list[BaseDistribution]) -> list[BaseDistribution]:
    kept = distributions[:1]
    last = vars(kept[0])
    for distribution in distributions:
        # Comparing attributes is several times quicker than Optuna's own equality.
        if vars(distribution) != last:
            kept.append(distribution)
            last = vars(distribution)
    return kept


_MOST_LEVELS = 20

GRID = info("Tried at only a few values, as on a grid, and drawn at those: {names}.")


def with_scales(
    parameters: Sequence[Parameter], positions: Floats, scales: Mapping[str, str]
) -> tuple[list[Parameter], Floats, list[Note]]:
    """The parameters, their positions, and a note on the grids."""
    scaled, positions, grids = list(parameters), positions.copy(), []
    for column, parameter in enumerate(parameters):
        scale = scales.get(parameter.name)
        if isinstance(parameter, Numeric) and scale != "categorical":
            levels = _levels(parameter, positions, column)
            if levels is not None:
                becomes_log = not (scale or parameter.log) and _is_geometric(levels)
                scaled[column] = replace(parameter, levels=levels, log=parameter.log or becomes_log)
                grids.append(f"{parameter.name}{' (on a log axis)' if becomes_log else ''}")
        if scale:
            at = positions[:, column].tolist()
            values = [ABSENT if place != place else parameter.value(place) for place in at]
            scaled[column] = _rescaled(
                scaled[column], [v for v in values if v is not ABSENT], scale
            )
            positions[:, column] = scaled[column].positions(values)
    return scaled, positions, [GRID(names=grids)] if grids else []


def _levels(parameter: Numeric, positions: Floats, column: int) -> Floats | None:
    present = ~np.isnan(positions[:, column])
    levels = np.unique(positions[present, column])
    if parameter.levels is not None or not 2 <= len(levels) <= _MOST_LEVELS:
        return None
    if parameter.step and np.ptp(levels) / parameter.step + 1.5 < 2 * len(levels):
        return None  # Most of its steps were tried.
    points = np.nan_to_num(positions[present], nan=np.inf)
    distinct = points[np.unique(point_ids(points), return_index=True)[1], column]
    is_repeated = np.unique(distinct, return_counts=True)[1].min() >= 2
    is_exact = _is_geometric(levels) and np.ptp(np.diff(np.log(levels))) < 1e-9
    return levels if is_repeated or is_exact else None


def _is_geometric(levels: Floats) -> bool:
    """Whether the steps are over twice as even between the logarithms as between the values."""
    if len(levels) < 3 or levels[0] <= 0:
        return False
    plain, logarithmic = np.diff(levels), np.diff(np.log(levels))
    return bool(2 * logarithmic.max() * plain.min() < plain.max() * logarithmic.min())


def _rescaled(parameter: Parameter, values: list, scale: str) -> Parameter:
    name, distribution = parameter.name, parameter.distribution
    if scale == "categorical":
        is_already = isinstance(parameter, Categorical)
        return parameter if is_already else Categorical.of(name, values, [distribution])
    numbers = finite_numbers([None if isinstance(value, str) else value for value in values])
    if np.isnan(numbers).any() or (scale == "log" and numbers.min() <= 0):
        needed = "positive numbers" if scale == "log" else "numbers"
        raise ValueError(
            f"A {scale} scale needs {needed}, and {name!r} took other values. "
            "Give it 'categorical' in scales, or leave it out."
        )
    if isinstance(parameter, Categorical):
        is_whole = all(isinstance(value, int) for value in values)
        span = (IntDistribution if is_whole else FloatDistribution)(min(values), max(values))
        parameter = Numeric.of(name, numbers, [span])
        parameter = replace(parameter, levels=np.unique(numbers), distribution=distribution)
    return replace(parameter, log=scale == "log")


_MOST_BRANCHES = 12

BRANCHED = info("A range for each branch, so a curve for each: {names}.")
BOUNDED = info(
    "Only combinations with {bounds} are used; those parameters' curves add up the mean steps "
    "between neighbouring values."
)
UNEXPLAINED = caution(
    "The range of {names} varies by no rule that was found, so averages may include combinations "
    "that cannot occur.",
    "Impossible values of {names:3} may be averaged.",
)


@dataclass(frozen=True)
class Edit:
    """A parameter was added to the objective during the study, or dropped from it."""

    is_added: bool
    number: int  # of the first trial that has it, or the last


@dataclass
class Limits:
    """A name with a range for each branch has a column for each; the further ones come last."""

    parameters: list[Parameter]
    positions: Floats
    bounds: list[Bound] = field(default_factory=list)
    unexplained: dict[int, ShownRanges] = field(default_factory=dict)  # by column
    moves: dict[int, list[int]] = field(default_factory=dict)  # columns, by trial number
    notes: list[Note] = field(default_factory=list)


def read_limits(
    parameters: Sequence[Parameter], positions: Floats, trials: Sequence[FrozenTrial]
) -> Limits:
    found, branched = Limits(list(parameters), positions), []
    numeric = [c for c, p in enumerate(parameters) if isinstance(p, Numeric)]
    for column, parameter in enumerate(parameters):
        if not isinstance(parameter, Numeric) or parameter.has_one_range:
            continue
        rows = np.flatnonzero(~np.isnan(positions[:, column]))
        declared: list[Any] = [trials[row].distributions[parameter.name] for row in rows.tolist()]
        if not all(hasattr(d, "low") for d in declared):
            continue
        ends, known = np.array([(d.low, d.high) for d in declared], np.float64), positions[rows]
        kinds = np.unique(ends, axis=0, return_inverse=True)[1].ravel()
        branches = _by_choice(parameters, known, kinds)
        may_be_bound = branches is None and kinds.max() >= 2  # Two ranges are branches.
        bounds = _bounds(column, ends, known, numeric) if may_be_bound else []
        if branches is None and not bounds and not _follows_time(kinds):
            branches = _by_rule(parameters, known, kinds, column)
        if branches is not None:
            _split(found, column, rows, declared, branches)
            branched.append(parameter.name)
        elif bounds:
            found.bounds += bounds
        elif _follows_time(kinds):
            for row in rows[np.sort(np.unique(kinds, return_index=True)[1])[1:]]:
                found.moves.setdefault(trials[row].number, []).append(column)
        else:
            found.unexplained[column] = ShownRanges.of(column, ends, known)
    names = [parameter.name for parameter in found.parameters]
    if branched:
        found.notes.append(BRANCHED(names=branched))
    if found.bounds:
        found.notes.append(BOUNDED(bounds=[bound.describe(names) for bound in found.bounds]))
    if found.unexplained:
        found.notes.append(UNEXPLAINED(names=[names[column] for column in found.unexplained]))
    return found


def find_edits(rows: Floats, columns: Sequence[int], numbers: Ints) -> dict[int, Edit]:
    """Among these columns, those that only the earlier trials have, or only the later ones."""
    edits = {}
    for column in columns:
        has = ~np.isnan(rows[:, column])
        if has[0] != has[-1] and _follows_time(has.astype(np.intp)):
            edits[column] = Edit(bool(has[-1]), int(numbers[has][0 if has[-1] else -1]))
    return edits


def _n_switches(kinds: Ints) -> int:
    return int(np.count_nonzero(np.diff(kinds)))


def _follows_time(kinds: Ints) -> bool:
    """Workers that restart one by one make the old and the new range alternate for a while."""
    n_changes = len(np.unique(kinds)) - 1
    is_seldom = n_changes <= max(2, len(kinds) / 5)
    return is_seldom and _n_switches(kinds) <= n_changes + min(12 * n_changes, len(kinds) / 8)


def _by_choice(parameters: Sequence[Parameter], positions: Floats, kinds: Ints) -> Ints | None:
    """Branches of one categorical, within each of which the range changes with time at most."""
    for parameter, choices in zip(parameters, positions.T, strict=True):
        if not isinstance(parameter, Categorical):
            continue
        places = np.unique(choices, return_inverse=True)[1]
        each = [kinds[places == place] for place in range(places.max() + 1)]
        if all(map(_follows_time, each)) and 3 * sum(map(_n_switches, each)) < _n_switches(kinds):
            branches = np.unique([own[-1] for own in each], return_inverse=True)[1]
            if 0 < branches.max() < _MOST_BRANCHES:
                return branches[places]
    return None


def _by_rule(
    parameters: Sequence[Parameter], positions: Floats, kinds: Ints, column: int
) -> Ints | None:
    if kinds.max() >= _MOST_BRANCHES:
        return None
    parents = [c for c, parameter in enumerate(parameters) if parameter.varies and c != column]
    rows = np.column_stack([p.codes(at) for p, at in zip(parameters, positions.T, strict=True)])
    rules = (simplest_rule(parameters, rows, kinds == k, parents) for k in range(kinds.max() + 1))
    return kinds if all(rules) else None


def _bounds(column: int, ends: Floats, positions: Floats, numeric: list[int]) -> list[Bound]:
    """Empty unless each end that varies has one."""
    sides = [side for side in (0, 1) if np.ptp(ends[:, side])]
    found = [infer_bound(column, bool(s), ends[:, s], positions, numeric) for s in sides]
    bounds = [bound for bound in found if bound is not None]
    return bounds if len(bounds) == len(sides) else []


def _split(found: Limits, column: int, rows: Ints, declared: list, branches: Ints) -> None:
    whole, values = found.parameters[column], found.positions[rows, column]
    assert isinstance(whole, Numeric)
    parts, positions = [], np.full((len(found.positions), branches.max() + 1), np.nan)
    for branch in range(branches.max() + 1):
        own = np.flatnonzero(branches == branch)
        positions[rows[own], branch] = values[own]
        part = Numeric.of(whole.name, values[own], [declared[index] for index in own])
        levels = part.levels if whole.levels is None else np.unique(values[own])
        parts.append(replace(part, log=whole.log, levels=levels))
    found.parameters[column] = parts[0]
    found.parameters += parts[1:]
    found.positions = np.hstack([found.positions, positions[:, 1:]])
    found.positions[:, column] = positions[:, 0]

"""Why a parameter's range differs between trials: a branch, a bound, or a change mid-study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial

from optuna_pdp._trials.bounds import Bound, ShownRanges, infer_bound
from optuna_pdp._trials.categorical import Categorical
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.rules import Parameter, simplest_rule
from optuna_pdp._utils.arrays import Floats, Ints
from optuna_pdp._utils.messages import Note, caution, info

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

"""Which settings the study's objective accepts, and the way from a row to its parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Bools, Floats

_FARTHEST = 0.5  # beyond the modelled trials, in their range
_MARGIN = 1e-9  # inside a bound, which the objective may compute with another rounding error


def reach(dataset: Dataset, column: int, farthest: float = _FARTHEST) -> Floats:
    """The lowest and highest position to propose for a number. That is its declared range, or
    the latest if it was moved; but not past the modelled trials where others came to nothing."""
    parameter, trials = dataset.space.parameters[column], dataset.trials
    assert isinstance(parameter, Numeric)
    seen, declared = np.array([parameter.low, parameter.high]), parameter.declared
    if parameter.keeps_to_levels or not parameter.varies:
        return seen
    if any(column in columns for columns in trials.moves.values()):
        declared = (parameter.distribution.low, parameter.distribution.high)
    others = trials.positions[:, column]
    is_closed = [(others < seen[0]).any(), (others > seen[1]).any()]
    ends = parameter.position_of_code(np.array([-farthest, 1 + farthest]))
    return parameter.legal(np.clip(np.where(is_closed, seen, ends), *declared))


def reach_in_codes(dataset: Dataset, column: int) -> Floats:
    return np.nan_to_num(dataset.space.parameters[column].codes(reach(dataset, column)), nan=0.0)


def is_entangled(dataset: Dataset, column: int) -> bool:
    """Whether its range depends on other parameters, or decides on theirs or on their existence.
    Nobody knows then what lies beyond that range."""
    space, unexplained = dataset.space, dataset.trials.unexplained
    parents = {clause.column for rule in space.rules.values() for clause in rule.clauses}
    parents.update(*(shown.parents for shown in unexplained.values()))
    return column in {*parents, *space.bounded, *unexplained}


def legal(dataset: Dataset, rows: Floats) -> Floats:
    """Filled rows, moved to the nearest legal settings. A row that has none is dropped."""
    positions, is_found = _nearest_legal(dataset, rows)
    return dataset.space.codes(positions[is_found])


def is_legal(dataset: Dataset, rows: Floats, origin: Floats) -> Bools:
    """Whether the rows, which are changes of `origin`, are legal as they stand. What `origin`
    itself breaks is not held against them."""
    positions, is_found = _nearest_legal(dataset, np.vstack([origin, rows]))
    found, asked = (
        dataset.space.codes(positions),
        dataset.space.mask_inactive(np.vstack([origin, rows])),
    )
    is_kept = np.isclose(found, asked, rtol=0, atol=1e-6, equal_nan=True)
    is_kept |= ~is_kept[0] & np.isclose(asked, asked[0], rtol=0, atol=0, equal_nan=True)
    return (is_kept.all(axis=1) & is_found)[1:]


def params_of(dataset: Dataset, rows: Floats) -> list[dict[str, Any]]:
    return [params_at(dataset.space, positions) for positions in positions_of(dataset, rows)]


def positions_of(dataset: Dataset, rows: Floats) -> Floats:
    """Of rows that are legal, without the rounding errors of their codes."""
    return _nearest_legal(dataset, rows)[0]


def params_at(space: Space, positions: Floats) -> dict[str, Any]:
    params = {
        name: space.parameters[column].value(positions[column])
        for name, columns in space.columns_by_name.items()
        for column in columns
        if not np.isnan(positions[column])
    }
    whole = (mixture for mixture in space.mixtures if set(mixture.shares) <= params.keys())
    return params | {mixture.remainder: mixture.rest(params) for mixture in whole}


def _nearest_legal(dataset: Dataset, rows: Floats) -> tuple[Floats, Bools]:
    space, unexplained = dataset.space, dataset.trials.unexplained
    positions = space.positions(rows)
    for column, parameter in enumerate(space.parameters):
        at, edit = positions[:, column], dataset.edits.get(column)
        if edit and not edit.is_added:
            at[:] = np.nan
        elif edit:
            at[np.isnan(at)] = np.nanquantile(dataset.positions[:, column], 0.5, method="lower")
        has = ~np.isnan(at)
        at[has] = parameter.legal(at[has])
        if isinstance(parameter, Numeric) and column not in space.unmodelled:
            ends = reach(dataset, column)
            at[has] = np.clip(at[has], *ends)
            for end, code in zip(ends, parameter.codes(ends), strict=True):
                at[np.abs(rows[:, column] - code) < _MARGIN] = end  # Codes are rounded.
    _follow_limits(dataset, positions)
    codes = space.mask_inactive(space.codes(positions))
    positions[np.isnan(codes)] = np.nan
    is_found = np.isinf(positions).sum(axis=1) == 0
    for column, rule in space.rules.items():
        is_found &= ~(rule.holds(codes) & np.isnan(codes[:, column]))
    if unexplained or space.bounds:  # Meeting one limit may have broken another.
        again = np.where(is_found[:, None], positions, np.nan)
        _follow_limits(dataset, again)
        is_found &= np.isclose(again, positions, rtol=1e-12, atol=0, equal_nan=True).all(axis=1)
    return positions, is_found


def _follow_limits(dataset: Dataset, positions: Floats) -> None:
    """Moves each parameter whose range depends on others into it, or to infinity if it is empty."""
    space = dataset.space
    for column in dict.fromkeys(bound.column for bound in space.bounds):
        ends = np.tile(reach(dataset, column)[:, None], len(positions))
        for bound in (bound for bound in space.bounds if bound.column == column):
            with np.errstate(invalid="ignore"):
                at, side = bound.surely_at(positions), int(bound.is_upper)
            ends[side] = (np.fmin if side else np.fmax)(ends[side], at)
        positions[:, column] = _inside(dataset, column, positions[:, column], *ends)
    for column, shown in dataset.trials.unexplained.items():
        has = np.flatnonzero(np.isfinite(positions[:, column]) & ~np.isinf(positions).any(axis=1))
        keys, ends = shown.nearest(positions[has])
        positions[has[:, None], shown.parents] = keys
        positions[has, column] = _inside(dataset, column, positions[has, column], *ends.T)


def _inside(dataset: Dataset, column: int, at: Floats, low: Floats, high: Floats) -> Floats:
    parameter = dataset.space.parameters[column]
    assert isinstance(parameter, Numeric)
    is_empty = np.isinf(low) | np.isinf(high) | ((low > high) & ~np.isclose(low, high, _MARGIN, 0))
    low, high = np.where(is_empty, parameter.low, [low, high])
    is_empty, slack = is_empty & ~np.isnan(at), _MARGIN * np.abs([low, high])
    if not parameter.discrete:
        slack = np.clip(slack + _MARGIN * (high - low) * (not parameter.log), 0, (high - low) / 2)
        slack[np.array([low, high]) == reach(dataset, column)[:, None]] = 0
        return np.where(is_empty, np.inf, np.clip(at, low + slack[0], high - slack[1]))
    at, step = parameter.legal(np.clip(at, low, high)), parameter.step or 0.0
    at = parameter.legal(at + step * (at < low - slack[0]) - step * (at > high + slack[1]))
    return np.where(is_empty | (at < low - slack[0]) | (at > high + slack[1]), np.inf, at)

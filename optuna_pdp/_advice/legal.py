"""Which settings the study's objective accepts, and the way from a row to its parameters.

A setting is *legal* if each number lies on its steps and within its reach, each choice is still
offered, each conditional parameter is present just where its condition holds, and each range that
depends on other parameters is kept.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric, Parameter, is_declared
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Bools, Floats

_MOST_EXTRAPOLATION = 0.5  # how far beyond the modelled trials a proposal may lie, in their range
_MARGIN = 1e-9  # keeps inside a bound that the objective computes with another rounding error
_SAME_CODE = 1e-6  # a row that must move less than this counts as legal as it stands


def legal(dataset: Dataset, imputed_rows: Floats) -> Floats:
    """Return the rows of the nearest legal settings. A row that has none is dropped."""
    positions, has_legal = _nearest_legal(dataset, imputed_rows)
    return dataset.space.codes(positions[has_legal])


def is_legal(dataset: Dataset, rows: Floats, origin: Floats) -> Bools:
    """Return whether each row, which is a change of the row `origin`, is legal as it stands.

    What `origin` itself breaks is not held against a row that has left that value alone.
    """
    all_rows = np.vstack([origin, rows])
    positions, has_legal = _nearest_legal(dataset, all_rows)
    nearest = dataset.space.codes(positions)
    asked = dataset.space.mask_inactive(all_rows)

    is_accepted = np.isclose(nearest, asked, rtol=0, atol=_SAME_CODE, equal_nan=True)
    is_as_in_origin = np.isclose(asked, asked[0], rtol=0, atol=0, equal_nan=True)
    is_accepted |= ~is_accepted[0] & is_as_in_origin
    return (is_accepted.all(axis=1) & has_legal)[1:]


def params_of(dataset: Dataset, rows: Floats) -> list[dict[str, Any]]:
    """Return the parameter dict of each legal row."""
    return [params_at(dataset.space, positions) for positions in positions_of(dataset, rows)]


def positions_of(dataset: Dataset, rows: Floats) -> Floats:
    """Return the positions of legal rows, without the rounding errors of their codes."""
    positions, _ = _nearest_legal(dataset, rows)
    return positions


def params_at(space: Space, positions: Floats) -> dict[str, Any]:
    """Return the parameter dict of one setting's positions, with the remainders of mixtures."""
    params = {}
    for name, columns in space.columns_by_name.items():
        for column in columns:
            if not np.isnan(positions[column]):
                params[name] = space.parameters[column].value(positions[column])

    remainders = {
        mixture.remainder: mixture.remainder_of(params)
        for mixture in space.mixtures
        if set(mixture.components) <= params.keys()
    }
    return params | remainders


def reach(dataset: Dataset, column: int, most_extrapolation: float = _MOST_EXTRAPOLATION) -> Floats:
    """Return the lowest and the highest position to propose for a number.

    That is its range as last declared, up to `most_extrapolation` ranges beyond the modelled
    trials. It ends at those on a side where others came to nothing.
    """
    parameter = dataset.space.parameters[column]
    assert isinstance(parameter, Numeric)
    modelled_ends = np.array([parameter.low, parameter.high])
    if parameter.keeps_to_levels or not parameter.varies:
        still_declared = _tried_and_still_declared(parameter)
        if len(still_declared):
            return still_declared[[0, -1]]
        return np.clip(modelled_ends, *parameter.current_range)

    tried = dataset.trials.positions[:, column]
    came_to_nothing = [(tried < parameter.low).any(), (tried > parameter.high).any()]
    far_ends = parameter.position_of_code(np.array([-most_extrapolation, 1 + most_extrapolation]))
    ends = np.where(came_to_nothing, modelled_ends, far_ends)
    return parameter.nearest_legal(np.clip(ends, *parameter.current_range))


def reach_in_codes(dataset: Dataset, column: int) -> Floats:
    """Return the codes of the two ends of a number's `reach`."""
    codes = dataset.space.parameters[column].codes(reach(dataset, column))
    return np.nan_to_num(codes, nan=0.0)


def is_entangled(dataset: Dataset, column: int) -> bool:
    """Return whether a parameter's range depends on others, or decides on their range or presence.

    Nobody knows then what lies beyond that range.
    """
    space = dataset.space
    unexplained = dataset.trials.unexplained_ranges
    entangled = {*space.columns_in_bounds, *unexplained}
    for rule in space.rules.values():
        entangled.update(clause.column for clause in rule.clauses)
    for shown_ranges in unexplained.values():
        entangled.update(shown_ranges.parents)
    return column in entangled


def _nearest_legal(dataset: Dataset, imputed_rows: Floats) -> tuple[Floats, Bools]:
    """Return the positions of each row's nearest legal setting, and whether it has one."""
    space = dataset.space
    positions = _within_own_ranges(dataset, imputed_rows)
    _move_into_dependent_ranges(dataset, positions)
    rows = space.mask_inactive(space.codes(positions))
    positions[np.isnan(rows)] = np.nan

    has_legal = np.isinf(positions).sum(axis=1) == 0
    for column, parameter in enumerate(space.parameters):
        has_legal[has_legal] = is_declared(parameter, positions[has_legal, column])
    for column, rule in space.rules.items():
        lacks_active_parameter = rule.holds(rows) & np.isnan(rows[:, column])
        has_legal &= ~lacks_active_parameter

    if dataset.trials.unexplained_ranges or space.bounds:
        # Meeting one bound may have broken another. A second pass would then move the setting.
        moved_again = np.where(has_legal[:, None], positions, np.nan)
        _move_into_dependent_ranges(dataset, moved_again)
        has_stayed = np.isclose(moved_again, positions, rtol=1e-12, atol=0, equal_nan=True)
        has_legal &= has_stayed.all(axis=1)
    return positions, has_legal


def _within_own_ranges(dataset: Dataset, imputed_rows: Floats) -> Floats:
    """Return the rows' positions, with each parameter on its steps and within its reach.

    A parameter that was dropped from the objective during the study is left out. One that was
    added gets the median of the trials wherever it is absent.
    """
    space = dataset.space
    all_positions = space.positions(imputed_rows)
    for column, parameter in enumerate(space.parameters):
        positions = all_positions[:, column]  # a view
        edit = dataset.edits.get(column)
        if edit and edit.is_added:
            median = np.nanquantile(dataset.positions[:, column], 0.5, method="lower")
            positions[np.isnan(positions)] = median
        elif edit:
            positions[:] = np.nan

        is_present = ~np.isnan(positions)
        positions[is_present] = parameter.nearest_legal(positions[is_present])
        if isinstance(parameter, Numeric) and column not in space.unmodelled:
            ends = reach(dataset, column)
            positions[is_present] = np.clip(positions[is_present], *ends)
            # Codes are rounded, so the code of an end must be led back to that very end.
            for end, end_code in zip(ends, parameter.codes(ends), strict=True):
                positions[np.abs(imputed_rows[:, column] - end_code) < _MARGIN] = end
        if not isinstance(parameter, Numeric) or parameter.keeps_to_levels:
            _move_to_declared_values(parameter, positions)
    return all_positions


def _move_to_declared_values(parameter: Parameter, positions: Floats) -> None:
    """Move each choice or level that is no longer declared to the nearest that is, in place."""
    is_given_up = ~is_declared(parameter, positions)
    if not is_given_up.any():
        return
    still_declared = _tried_and_still_declared(parameter)
    if len(still_declared):
        distances = np.abs(positions[is_given_up, None] - still_declared)
        positions[is_given_up] = still_declared[distances.argmin(axis=1)]


def _tried_and_still_declared(parameter: Parameter) -> Floats:
    """Return the positions of the tried choices or levels that the latest distribution holds."""
    tried = parameter.grid(sys.maxsize)
    return tried[is_declared(parameter, tried)]


def _move_into_dependent_ranges(dataset: Dataset, positions: Floats) -> None:
    """Move each parameter whose range depends on others into that range, in place.

    Where the range is empty, the position becomes infinite.
    """
    for column in dict.fromkeys(bound.column for bound in dataset.space.bounds):
        low, high = _range_left_by_bounds(dataset, column, positions)
        positions[:, column] = _clip_inside(dataset, column, positions[:, column], low, high)

    # A range that follows no known rule is known only where a trial has shown it. So the parents
    # move to the values of the trial that is most alike.
    for column, shown_ranges in dataset.trials.unexplained_ranges.items():
        is_still_possible = ~np.isinf(positions).any(axis=1)
        concerned = np.flatnonzero(np.isfinite(positions[:, column]) & is_still_possible)
        parent_positions, ends = shown_ranges.nearest(positions[concerned])
        positions[concerned[:, None], shown_ranges.parents] = parent_positions
        low, high = ends.T
        inside = _clip_inside(dataset, column, positions[concerned, column], low, high)
        positions[concerned, column] = inside


def _range_left_by_bounds(
    dataset: Dataset, column: int, positions: Floats
) -> tuple[Floats, Floats]:
    """Return, for each setting, the lowest and highest position that a column's bounds allow."""
    low, high = np.tile(reach(dataset, column)[:, None], len(positions))
    for bound in dataset.space.bounds:
        if bound.column != column:
            continue
        with np.errstate(invalid="ignore"):
            bound_positions = bound.strictest_value_at(positions)
        if bound.is_upper:
            high = np.fmin(high, bound_positions)
        else:
            low = np.fmax(low, bound_positions)
    return low, high


def _clip_inside(
    dataset: Dataset, column: int, positions: Floats, low: Floats, high: Floats
) -> Floats:
    """Return the nearest legal positions from `low` to `high`, or infinity where there is none."""
    parameter = dataset.space.parameters[column]
    assert isinstance(parameter, Numeric)
    is_reversed = (low > high) & ~np.isclose(low, high, rtol=_MARGIN, atol=0)
    is_empty = np.isinf(low) | np.isinf(high) | is_reversed
    ends = np.where(is_empty, parameter.low, [low, high])  # Any finite value serves an empty range.
    low, high = ends
    is_impossible = is_empty & ~np.isnan(positions)
    margins = _MARGIN * np.abs(ends)

    if not parameter.discrete:
        if not parameter.log:
            margins = margins + _MARGIN * (high - low)
        margins = np.clip(margins, 0, (high - low) / 2)
        # An end of the parameter's own range is not computed, and so needs no margin.
        margins[ends == reach(dataset, column)[:, None]] = 0
        inside = np.clip(positions, low + margins[0], high - margins[1])
        return np.where(is_impossible, np.inf, inside)

    # Rounding to a step may leave the range again, and one step back then mends that.
    lowest = low - margins[0]
    highest = high + margins[1]
    step = parameter.step or 0.0
    rounded = parameter.nearest_legal(np.clip(positions, low, high))
    correction = np.select([rounded < lowest, rounded > highest], [step, -step], 0.0)
    inside = parameter.nearest_legal(rounded + correction)
    is_impossible |= (inside < lowest) | (inside > highest)
    return np.where(is_impossible, np.inf, inside)

"""Partial dependence by name. A name with a range for each branch joins their curves."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.dependence import AbsentError, PartialDependence, partial_dependence
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.checks import MAX_GRID


def named_dependence(
    averager: Averager,
    names: Sequence[str],
    n_grid: int | None,
    values: Iterable[Any] | None,
    band: str | None,
    ice: bool,
) -> PartialDependence:
    space = averager.model.space
    space.check_known(names)
    each = list(itertools.product(*(space.columns_by_name[name] for name in names)))
    if values is None:
        grids = [Grid.of(averager.model, columns, n_grid).positions for columns in each]
        axes = tuple(np.unique(np.concatenate(axis)) for axis in zip(*grids, strict=True))
    elif n_grid is not None:
        raise ValueError("grid and n_grid both set the points. Drop one of them.")
    else:
        axes = _given_axes(space, each[0], values)
    if len(each) == 1:
        return partial_dependence(averager, Grid(each[0], axes), band=band, ice=ice).result
    parts = []
    for grid in (Grid(columns, axes) for columns in each):
        with contextlib.suppress(AbsentError):
            found = partial_dependence(averager, grid, band=band, ice=ice).result
            parts.append((found, _within_branch(space, grid) & ~np.isnan(found.mean)))
    return _joined(parts) if parts else partial_dependence(averager, grid).result


def _given_axes(space: Space, columns: Sequence[int], values: Any) -> tuple[Floats, ...]:
    def is_sequence(value: Any) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, (str, bytes))

    given = list(values) if is_sequence(values) else []
    if len(columns) == 1 and not (len(given) == 1 and is_sequence(given[0])):
        given = [given]
    axes = [list(axis) if is_sequence(axis) else [] for axis in given]
    if len(axes) != len(columns) or not all(0 < len(a) <= MAX_GRID[len(axes)] for a in axes):
        raise ValueError(
            f"grid takes one sequence of 1 to {MAX_GRID[len(columns)]:,} values for each "
            "parameter, as in grid=[[0.001, 0.01, 0.1]]."
        )
    return tuple(
        space.checked_positions(column, axis) for column, axis in zip(columns, axes, strict=True)
    )


def _within_branch(space: Space, grid: Grid) -> Bools:
    inside = np.ones(grid.shape, dtype=bool)
    for column, at in zip(grid.columns, np.ix_(*grid.positions), strict=True):
        parameter = space.parameters[column]
        if isinstance(parameter, Numeric) and len(space.columns_by_name[parameter.name]) > 1:
            low, high = parameter.declared
            inside &= (at >= min(low, parameter.low)) & (at <= max(high, parameter.high))
    return inside


def _joined(parts: list[tuple[PartialDependence, Bools]]) -> PartialDependence:
    """Each value is averaged over the branches that allow it."""
    first, weights = parts[0][0], np.array([part.n_trials * inside for part, inside in parts])
    weights = weights / np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)

    def mixed(name: str) -> Any:
        arrays = [getattr(part, name) for part, _ in parts]
        return None if arrays[0] is None else np.sum(weights * np.nan_to_num(arrays), axis=0)

    curves = [np.where(inside, part.ice, np.nan) for part, inside in parts if part.ice is not None]
    return PartialDependence(
        first.params,
        first.grid,
        mixed("mean"),
        mixed("lower"),
        mixed("upper"),
        np.concatenate(curves) if curves else None,
        sum(part.n_trials for part, _ in parts),
    )

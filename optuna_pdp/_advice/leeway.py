"""How far each parameter of a setting may move, alone, before that costs anything."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._advice.chances import chances_of
from optuna_pdp._advice.demands import SubjectTo, demands_of
from optuna_pdp._advice.goal import default_tolerance
from optuna_pdp._advice.good_range import GoodRange, stretch_around
from optuna_pdp._advice.legal import is_legal, reach
from optuna_pdp._advice.tolerances import Making
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import can_draw, drawn_losses, predicted
from optuna_pdp._analysis.related import risks_of
from optuna_pdp._arrays import Bools, Floats
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.table import Table

# The shares of the draws that must find a value to cost at most the tolerance, and twice that.
_FINE, _HARMLESS = 0.68, 0.85
_GRID_SIZE = 33
_NEAR = np.array([0.002, 0.005, 0.01, 0.02, 0.045])  # further steps from the value, in ranges
_FEASIBLE, _FINISHING, _SLACK = 0.95, 0.8, 0.02  # chances


@dataclass(frozen=True, eq=False)
class Moves:
    """One parameter of a setting at other values."""

    column: int
    positions: Floats  # in order, with the setting's own among them
    own: int
    costs: Floats  # (draws, positions): the loss beyond the setting's, in heights
    is_open: Bools  # possible, and about as surely feasible and finishing as the setting


def leeway_at(
    analysis: Analysis, params: Mapping[str, Any], subject_to: SubjectTo | None = None
) -> dict[str, GoodRange]:
    table = analysis.table
    making = Making.of(table, demands_of(analysis, subject_to), None)
    return leeway_of(analysis, table.space.blanked(table.space.encode([params]))[0], params, making)


def leeway_of(
    analysis: Analysis, row: Floats, params: Mapping[str, Any], making: Making
) -> dict[str, GoodRange]:
    """`row` and `params` are the same setting."""
    found, tolerance = {}, default_tolerance(analysis.fitted)
    for moves in moves_from(analysis, row, making):
        parameter, own = analysis.table.space.parameters[moves.column], moves.own
        usual, high = np.quantile(moves.costs, [_FINE, _HARMLESS], axis=0)
        excess = np.where(moves.is_open, np.maximum(usual, high / 2) - tolerance, np.inf)
        excess[own], value = -tolerance, params[parameter.name]
        is_fine = excess <= 0
        if isinstance(parameter, Numeric):
            low, high = (
                value if end == moves.positions[own] else parameter.value(end)
                for end in stretch_around(own, parameter, moves.positions, excess)
            )
            good = GoodRange(value, low, high, None, None, not is_fine.all())
        else:
            choices = tuple(map(parameter.value, moves.positions[is_fine]))
            chances = chances_of(analysis, moves.column)
            good = GoodRange(value, None, None, choices, None, not is_fine.all(), chances)
        found[parameter.name] = good
    return {name: found[name] for name in params if name in found}


def moves_from(analysis: Analysis, row: Floats, making: Making) -> Iterator[Moves]:
    """For each parameter that the row has. A move that needs a further parameter is impossible."""
    fitted, table, space = analysis.fitted, analysis.table, analysis.table.space
    columns = [c for c in np.flatnonzero(~np.isnan(row)).tolist() if c not in space.unmodelled]
    grids = [_grid(table, column, row[column]) for column in columns]
    starts = np.cumsum([1, *(len(positions) for positions, _ in grids)])
    rows = np.repeat(row[None], starts[-1], axis=0)
    for column, start, (positions, _) in zip(columns, starts, grids, strict=False):
        rows[start : start + len(positions), column] = space.parameters[column].codes(positions)
    if can_draw(fitted):
        losses = drawn_losses(fitted, rows)
    else:
        losses = fitted.scale.losses(predicted(fitted, rows))[None]
    costs, is_open = losses - losses[:, :1], is_legal(table, rows, row)
    is_open[0] = True
    levels = [(demand.obstacle, _FEASIBLE) for demand in making.demands]
    for obstacle, level in levels + [(risk, _FINISHING) for risk in risks_of(analysis)]:
        chances = obstacle.chance_of_passing(space, rows[is_open])
        is_open[is_open] = chances >= min(level, chances[0] - _SLACK)
    if not making.is_exact:
        yields = making.high_yields(rows[is_open], n_stages=2)
        is_open[is_open] = yields >= min(_FEASIBLE, yields[0])
    for column, start, (positions, own) in zip(columns, starts, grids, strict=False):
        part = slice(start, start + len(positions))
        yield Moves(column, positions, own, costs[:, part], is_open[part])


def _grid(table: Table, column: int, code: float) -> tuple[Floats, int]:
    parameter = table.space.parameters[column]
    if isinstance(parameter, Numeric):
        ends = reach(table, column)
        low, high = parameter.codes(ends)
        codes = np.r_[np.linspace(low, high, _GRID_SIZE), code - _NEAR, code + _NEAR]
        inner = np.clip(parameter.legal(parameter.position_of_code(codes)), *ends)
        inner = inner[~np.isclose(inner[:, None], ends, rtol=1e-12, atol=0).any(axis=1)]
        positions = np.r_[ends, inner, parameter.grid(_GRID_SIZE) if parameter.discrete else []]
    else:
        positions = parameter.grid(0)
    others = positions[np.abs(parameter.codes(positions) - code) > 1e-9]
    [own] = parameter.position_of_code(np.array([code]))
    positions = np.union1d(others, [own])
    return positions, int(np.searchsorted(positions, own))

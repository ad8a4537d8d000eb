"""The regions of a slice or a surface that are infeasible, or where runs probably fail."""

from __future__ import annotations

import itertools

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import Background, filled, telling_rows
from optuna_pdp._analysis.feasibility import Limit, limits_of
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.related import outcome_model
from optuna_pdp._arrays import Floats, having, sample_indices
from optuna_pdp._trials.table import Table

_AVERAGED_ROWS = 200


def excluded_regions(
    analysis: Analysis, background: Background, grid: Grid
) -> list[tuple[list[Limit], Floats]]:
    """The limits that rule out each region, and a margin on the grid that is above zero in it."""
    limits = limits_of(analysis)
    found = _infeasible(
        analysis, [one for one in limits if one.kind == "constraint"], background, grid
    )
    for failure in [one for one in limits if one.model is outcome_model(analysis, "failed")]:
        rows = background.rows[sample_indices(len(background.rows), _AVERAGED_ROWS, seed=0)]
        excess = failure.excess(analysis.table.space, rows, grid)
        counts = np.isfinite(excess).sum(axis=0)
        mean = np.nansum(excess, axis=0) / np.where(counts, counts, np.nan)
        found.append(([failure], mean.reshape(grid.shape)))
    return [(causes, margin) for causes, margin in found if (margin > 0).any()]


def _infeasible(
    analysis: Analysis, limits: list[Limit], background: Background, grid: Grid
) -> list[tuple[list[Limit], Floats]]:
    """Where no tried setting of the other parameters is feasible; for a slice, where it is not."""
    table, seed, rows = analysis.table, analysis.config.seed, background.rows
    if not limits:
        return []
    if not background.is_slice:
        rows = filled(table, table.rows[telling_rows(analysis.target, seed)], seed)

    def margin_of(excess: Floats) -> Floats:
        margin = np.fmin.reduce(excess, axis=0).reshape(grid.shape)
        return margin if background.is_slice else _sparing_feasible_trials(table, grid, margin)

    excesses = [limit.excess(table.space, rows, grid) for limit in limits]
    found = [([limit], margin_of(excess)) for limit, excess in zip(limits, excesses, strict=True)]
    alone = np.fmax.reduce([margin for _, margin in found])
    return [*found, (limits, np.minimum(margin_of(np.fmax.reduce(excesses)), -alone))]


def _sparing_feasible_trials(table: Table, grid: Grid, margin: Floats) -> Floats:
    """A feasible trial proves its point feasible, whatever a model on a coarse grid says."""
    rows = table.rows[table.feasible & table.is_final & having(table.rows, grid.columns)]
    sides = []
    for column, positions in zip(grid.columns, grid.positions, strict=True):
        codes = table.space.parameters[column].codes(positions)
        order = np.argsort(codes)
        place = np.round(np.interp(rows[:, column], codes[order], order), 9)
        below, share = np.floor(place).astype(int), place % 1
        sides.append([(below, 1 - share), (np.ceil(place).astype(int), share)])
    corners = [((i, j), u * v) for (i, u), (j, v) in itertools.product(*sides)]
    excess = np.nansum([weight * margin[corner] for corner, weight in corners], axis=0)
    cuts = np.zeros(margin.shape)
    for corner, _ in corners:
        np.maximum.at(cuts, corner, 1.05 * excess)
    return margin - cuts

"""The regions of a slice or a surface that are infeasible, or where runs probably fail."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import Background, filled, telling_rows
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.obstacles import Obstacle
from optuna_pdp._analysis.related import constraint_models, trusted_outcome_model
from optuna_pdp._arrays import Floats, having, sample_indices
from optuna_pdp._trials.table import Table

_AVERAGED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Excluded:
    cause: str | None  # a constraint's name; None for failures
    margin: Floats  # on the grid, above zero inside
    trusted: bool


def excluded_regions(analysis: Analysis, background: Background, grid: Grid) -> list[Excluded]:
    found = _infeasible(analysis, background, grid)
    if failure := trusted_outcome_model(analysis, "failed"):
        rows = background.rows[sample_indices(len(background.rows), _AVERAGED_ROWS, seed=0)]
        excess = Obstacle.of(failure.fitted).excess(analysis.table.space, rows, grid)
        counts = np.isfinite(excess).sum(axis=0)
        mean = np.nansum(excess, axis=0) / np.where(counts, counts, np.nan)
        found.append(Excluded(None, mean.reshape(grid.shape), trusted=True))
    return [region for region in found if (region.margin > 0).any()]


def _infeasible(analysis: Analysis, background: Background, grid: Grid) -> list[Excluded]:
    """Where no tried setting of the other parameters is feasible; for a slice, where it is not."""
    table, models, seed = analysis.table, constraint_models(analysis), analysis.config.seed
    if not models:
        return []
    rows = background.rows
    if not background.is_slice:
        rows = filled(table, table.rows[telling_rows(analysis.target, seed)], seed)

    def margin_of(excess: Floats) -> Floats:
        margin = np.fmin.reduce(excess, axis=0).reshape(grid.shape)
        return margin if background.is_slice else _sparing_feasible_trials(table, grid, margin)

    excesses = [Obstacle.of(model.fitted).excess(table.space, rows, grid) for model in models]
    found = [
        Excluded(model.table.target_name, margin_of(excess), model.is_trusted)
        for model, excess in zip(models, excesses, strict=True)
    ]
    alone = np.fmax.reduce([region.margin for region in found])
    together = np.minimum(margin_of(np.fmax.reduce(excesses)), -alone)
    return [*found, Excluded("constraints together", together, all(r.trusted for r in found))]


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

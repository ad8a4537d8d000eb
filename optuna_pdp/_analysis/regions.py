"""The regions of a slice or a surface that are infeasible, or where runs probably fail."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from optuna_pdp._analysis.background import Background, impute_inactive, representative_rows
from optuna_pdp._analysis.feasibility import OutcomeConstraint, outcome_constraints
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.related import outcome_model
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._utils.arrays import Floats, has_columns, sample_indices

_AVERAGED_ROWS = 200
_FRINGE = 0.05  # Doubt about a smaller share of a panel only blurs a region's edge.


class Cause(NamedTuple):
    kind: str  # "infeasible"; "unsure", if the limits' 95% bands admit both; or "failing"
    limits: list[OutcomeConstraint]


def excluded_regions(
    model: TargetModel, background: Background, grid: Grid
) -> list[tuple[Cause, Floats]]:
    """What rules out each region, and a margin on the grid that is above zero in it."""
    limits = outcome_constraints(model)
    constraints = [one for one in limits if one.kind == "constraint"]
    found = list(_infeasible(model, constraints, background, grid)) if constraints else []
    for failure in [one for one in limits if one.model is outcome_model(model, "failed")]:
        rows = background.rows[sample_indices(len(background.rows), _AVERAGED_ROWS, seed=0)]
        excess = failure.excess(model.space, rows, grid)
        counts = np.isfinite(excess).sum(axis=0)
        mean = np.nansum(excess, axis=0) / np.where(counts, counts, np.nan)
        found.append((Cause("failing", [failure]), mean.reshape(grid.shape)))
    return [(cause, margin) for cause, margin in found if (margin > 0).any()]


def _infeasible(
    model: TargetModel, limits: list[OutcomeConstraint], background: Background, grid: Grid
) -> Iterator[tuple[Cause, Floats]]:
    """Where no tried setting of the other parameters is feasible; for a slice, where it is not."""
    dataset, seed, rows = model.dataset, model.options.seed, background.rows
    if not background.is_slice:
        rows = impute_inactive(dataset, dataset.rows[representative_rows(model.target, seed)], seed)

    def margin_of(excess: Floats) -> Floats:
        margin = np.fmin.reduce(excess, axis=0).reshape(grid.shape)
        return margin if background.is_slice else _sparing_feasible_trials(dataset, grid, margin)

    def doubt_of(limit: OutcomeConstraint, excess: Floats) -> Floats:
        """By cell, how far the band reaches below the mean of the most nearly feasible row."""
        model = limit.model
        settings = rows[np.nan_to_num(excess, nan=np.inf).argmin(axis=0)]
        settings[:, list(grid.columns)] = grid.points(dataset.space)
        found = model.predict_interval(model.space.codes_from(dataset.space, settings))
        return found.mean - found.lower

    excesses = [limit.excess(dataset.space, rows, grid) for limit in limits]
    lowest = [e - doubt_of(limit, e) for limit, e in zip(limits, excesses, strict=True)]
    margins = list(map(margin_of, excesses))
    for limit, margin, least in zip(limits, margins, lowest, strict=True):
        yield from _by_doubt([limit], margin, margin_of(least))
    together = np.minimum(margin_of(np.fmax.reduce(excesses)), -np.fmax.reduce(margins))
    yield from _by_doubt(limits, together, np.minimum(together, margin_of(np.fmax.reduce(lowest))))


def _by_doubt(
    limits: list[OutcomeConstraint], margin: Floats, least: Floats
) -> list[tuple[Cause, Floats]]:
    """A region's sure and unsure parts. `least` is its margin at the hopeful edge of the band."""
    sure, unsure = Cause("infeasible", limits), Cause("unsure", limits)
    is_sure = (least > 0) & (margin > 0) & all(limit.model.is_trusted for limit in limits)
    if not is_sure.any():
        return [(unsure, margin)]
    if np.mean((margin > 0) & ~is_sure) < _FRINGE:
        return [(sure, margin)]
    return [(sure, np.minimum(least, margin)), (unsure, np.where(is_sure, 0.0, margin))]


def _sparing_feasible_trials(dataset: Dataset, grid: Grid, margin: Floats) -> Floats:
    """A feasible trial proves its point feasible, whatever a model on a coarse grid says."""
    rows = dataset.rows[
        dataset.feasible & dataset.is_final & has_columns(dataset.rows, grid.columns)
    ]
    sides = []
    for column, positions in zip(grid.columns, grid.positions, strict=True):
        codes = dataset.space.parameters[column].codes(positions)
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

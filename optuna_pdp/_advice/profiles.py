"""What each draw loses when one parameter moves. Every range is read from such a profile."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from optuna_pdp._advice.legal import is_legal, legal, reach
from optuna_pdp._advice.pick import NO_REQUIREMENTS, incumbent_or_none, untried_optima
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.background import (
    AverageOver,
    background_of,
    check_average_over,
    check_has_best,
)
from optuna_pdp._analysis.dependence import partial_dependence
from optuna_pdp._analysis.feasibility import TO_RECOMMEND, chance_of_passing, outcome_constraints
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.model import QUANTILE_OF_SCORE, TargetModel
from optuna_pdp._analysis.regions import excluded_regions
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._surrogates.base import Z_95
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.runtime import cached

SURE = 0.8  # the share of the draws that makes a value fine, or worse
_Z_SURE = 0.84  # the same in standard deviations
_GRID_SIZE, _CURVE_SIZE = 33, 201
_NEAR = np.array([0.002, 0.005, 0.01, 0.02, 0.045])  # further steps from the value, in ranges


@dataclass(frozen=True, eq=False)
class Profile:
    """One parameter at other values. A cost is infinite where a value is impossible or unsafe."""

    column: int
    positions: Floats  # in order
    own: int  # the place of the value against which costs are counted
    least: Floats  # the cost that most draws exceed
    most: Floats  # the cost that most draws stay within
    losses: Floats  # (draws, positions)

    def is_fine(self, tolerance: float) -> Bools:
        return self.most <= tolerance

    def is_worse(self, tolerance: float) -> Bools:
        return self.least > tolerance


def held_profiles(model: TargetModel, required: Requirements, row: Floats) -> Iterator[Profile]:
    """For each parameter that the row has, while the others stay."""
    dataset, space = model.dataset, model.space
    columns = [c for c in np.flatnonzero(~np.isnan(row)).tolist() if c not in space.unmodelled]
    grids = [_grid(dataset, column, row[column]) for column in columns]
    starts = np.cumsum([0, *(len(positions) for positions, _ in grids)])
    rows = np.repeat(row[None], starts[-1], axis=0)
    for column, start, (positions, _) in zip(columns, starts, grids, strict=False):
        rows[start : start + len(positions), column] = space.parameters[column].codes(positions)
    is_open = is_legal(dataset, rows, row)
    chances = chance_of_passing(model, required, rows[is_open])
    is_open[is_open] = chances >= _least_chance(model, required, row)
    for column, start, (positions, own) in zip(columns, starts, grids, strict=False):
        part = slice(start, start + len(positions))
        losses = model.sample_losses(rows[part], row[None])
        costs = np.quantile(losses - losses[:, [own]], [1 - SURE, SURE], axis=0)
        is_open[start + own] = True
        least, most = np.where(is_open[part], costs, np.inf)
        yield Profile(column, positions, own, least, most, losses)


@cached
def leeway_profiles(model: TargetModel, required: Requirements) -> dict[int, Profile]:
    """The held profiles of the recommendation, by column; none without one."""
    pick = incumbent_or_none(model, required)
    return {one.column: one for one in held_profiles(model, required, pick.row)} if pick else {}


@cached
def retuned_profile(
    model: TargetModel, column: int, required: Requirements = NO_REQUIREMENTS
) -> Profile | None:
    """With the other parameters tuned for each value. None if no value is safe.

    A value is fine if one setting with it is, and worse if all are.
    Costs count from the recommendation, or from the best value where that lacks the parameter."""
    retuner, held = _retuner(model, required), leeway_profiles(model, required).get(column)
    positions = held.positions if held else _grid(model.dataset, column, None)[0]
    losses = retuner.drawn(*retuner.shortlist(Grid((column,), (positions,))))
    if held:
        losses = np.hstack([losses, np.where(np.isinf(held.most), np.inf, held.losses)[:, None]])
    scores = np.quantile(losses, QUANTILE_OF_SCORE, axis=0, method="lower")
    if np.isinf(scores).all():
        return None
    row, own = (-1, held.own) if held else divmod(int(scores.argmin()), len(positions))
    costs = losses - losses[:, row, own][:, None, None]
    least, most = np.quantile(costs, [1 - SURE, SURE], axis=0, method="lower").min(axis=1)
    picked = losses[:, scores.argmin(axis=0), np.arange(len(positions))]
    return Profile(column, positions, own, least, most, picked)


def curve_profile(model: TargetModel, averager: Averager, column: int) -> Profile:
    """Along a partial dependence curve, whose band stands in for draws."""
    grid = Grid.of(model, (column,), _CURVE_SIZE)
    curve = partial_dependence(averager, grid, band="auto").result
    losses = np.nan_to_num(model.dataset.sign * curve.mean, nan=np.inf, posinf=np.inf)
    is_open = np.isfinite(losses)
    for _, margin in excluded_regions(model, averager.background, grid):
        is_open &= ~(margin > 0) | (margin > 0)[is_open].all()
    own = int(np.where(is_open, losses, np.inf).argmin())
    costs = np.where(is_open, losses - losses[own], np.inf)
    widths = (
        0.0
        if curve.lower is None or curve.upper is None
        else np.nan_to_num(curve.upper - curve.lower)
    )
    return Profile(
        column, grid.positions[0], own, costs - _Z_SURE / Z_95 * widths / 2, costs, losses[None]
    )


def averager_of(model: TargetModel, average_over: AverageOver) -> Averager:
    check_average_over(average_over)
    if average_over == "retuned":
        check_has_best(model.target, "There is nothing to retune for")
        return _retuner(model, NO_REQUIREMENTS)
    return (_named_averager if isinstance(average_over, str) else _averager)(model, average_over)


def _averager(model: TargetModel, average_over: AverageOver) -> Averager:
    return Averager(model, background_of(model.target, average_over, model.options.seed))


_named_averager = cached(_averager)


@cached
def _retuner(model: TargetModel, required: Requirements) -> Retuner:
    """All panels share the searched settings, so that each reaches the same optimum."""
    searched, space = untried_optima(model, required), model.space
    if len(searched) and outcome_constraints(model, required.bounds):
        # On the edge of a limit, one parameter can move only if another makes up for it.
        is_number = space.n_choices[: searched.shape[1]] == 0
        moved = searched[0] + np.kron(
            np.r_[-_NEAR, _NEAR][:, None], np.eye(len(is_number))[is_number]
        )
        moved[:, is_number] = moved[:, is_number].clip(0, 1)
        searched = np.vstack([searched, legal(model.dataset, moved)])
    pick = incumbent_or_none(model, required)
    least = _least_chance(model, required, pick.row) if pick else TO_RECOMMEND
    return Retuner(model, searched, required, least)


def _least_chance(model: TargetModel, required: Requirements, row: Floats) -> float:
    """What the settings that are compared with `row` need: to be safe, or as safe as it is."""
    return min(TO_RECOMMEND, float(chance_of_passing(model, required, row[None])[0]) - 1e-9)


def _grid(dataset: Dataset, column: int, code: float | None) -> tuple[Floats, int]:
    """Legal positions, which lie closer around the value with this code; and its place."""
    parameter = dataset.space.parameters[column]
    positions = parameter.grid(_GRID_SIZE)
    if isinstance(parameter, Numeric):
        ends = reach(dataset, column)
        near = [] if code is None else np.r_[code - _NEAR, code, code + _NEAR]
        low, high = parameter.codes(ends)
        codes = np.r_[np.linspace(low, high, _GRID_SIZE), near]
        inner = np.clip(parameter.legal(parameter.position_of_code(codes)), *ends)
        inner = inner[~np.isclose(inner[:, None], ends, rtol=1e-12, atol=0).any(axis=1)]
        positions = np.unique(np.r_[ends, inner, positions if parameter.discrete else []])
    if code is None:
        return positions, 0
    # A code has lost the value's last digits, so a legal position that has this code is the value.
    if not np.any(np.abs(parameter.codes(positions) - code) < 1e-9):
        positions = np.union1d(positions, parameter.position_of_code(np.array([code])))
    return positions, int(np.abs(parameter.codes(positions) - code).argmin())

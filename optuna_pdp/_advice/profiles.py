"""How good each value can be, with the other parameters tuned for it.

What each draw loses when one parameter moves. Every range is read from such a profile.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import incumbent_or_none, untried_optima
from optuna_pdp._advice.legal import is_legal, legal, reach
from optuna_pdp._analysis.background import (
    AverageOver,
    Background,
    background_of,
    check_average_over,
    check_has_best,
    impute_inactive,
    representative_rows,
    uniform_codes,
    uniform_points,
    with_presence,
)
from optuna_pdp._analysis.feasibility import TO_RECOMMEND, excluded_regions
from optuna_pdp._analysis.model import N_DRAWS, QUANTILE_OF_SCORE, TargetModel
from optuna_pdp._analysis.partial_dependence import Averager, Grid, partial_dependence
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._surrogates.base import Z_95
from optuna_pdp._utils.arrays import Bools, Floats, blocks, has_columns, point_ids
from optuna_pdp._utils.runtime import cached

_SHORTLIST = 4  # rows at each cell: as many by their promise, and again of those tried near it
_RIVALS = 12  # further rows, the same at each cell: as many good trials, and again from anywhere
_CELLS_AT_ONCE = 256
_RANKS_CHECKED = (4, 12, 36, 108)


class Retuner(Averager):
    """Picks one setting at each cell, where an `Averager` takes the mean of all."""

    def __init__(
        self, model: TargetModel, searched: Floats, required: Requirements, least_chance: float
    ) -> None:
        """It picks among the feasible trials and the good settings that were `searched` for, where
        a run is fine with at least `least_chance`."""
        dataset, seed = model.dataset, model.options.seed
        tried = representative_rows(model.target, seed)
        tried = tried[dataset.feasible[tried] | ~dataset.feasible.any()]
        tried = tried[np.unique(point_ids(dataset.rows[tried]), return_index=True)[1]]
        rows = impute_inactive(dataset, dataset.rows[tried], seed)
        super().__init__(model, Background("with the other parameters retuned", rows, tried))
        self._target_model, self._required, self._n_searched = model, required, len(searched)
        self._least_chance = least_chance
        pool = np.vstack([impute_inactive(dataset, searched, seed), rows])
        self._pool = Averager(self.model, Background("", pool, None))
        self._lacks = np.isnan(np.vstack([searched, dataset.rows[tried]]))

    def best(self, grid: Grid, with_band: bool = True) -> Floats:
        """The mean, the lower and the upper edge, by cell. NaN where no setting is feasible.

        The mean and the bad edge are those of the setting that is picked. The good edge allows for
        another being better still."""
        model, (settings, is_open) = self.model, self.shortlist(grid)
        cells, n_listed = np.arange(is_open.shape[1]), len(settings)
        is_reached, picks, edges = (
            is_open.any(axis=0),
            np.zeros_like(cells),
            np.zeros((2, len(cells))),
        )
        if with_band and model.surrogate.has_covariance:
            rivals, are_open = self._rivals(grid)
            settings, is_open = np.vstack([settings, rivals]), np.vstack([is_open, are_open])
        for part in blocks(int(is_reached.sum()), 1, _CELLS_AT_ONCE):
            own = cells[is_reached][part]
            draws = self.drawn(settings[:, own], is_open[:, own])
            scores = np.quantile(draws[:, :n_listed], QUANTILE_OF_SCORE, axis=0, method="lower")
            picks[own] = scores.argmin(axis=0)
            edges[0, own] = np.quantile(draws.min(axis=1), 0.025, axis=0)
            edges[1, own] = np.quantile(draws[:, picks[own], np.arange(len(own))], 0.975, axis=0)
        mean, edges = (
            model.predict_interval(settings[picks, cells]).mean,
            model.dataset.sign * edges,
        )
        found = [mean, np.minimum(edges.min(axis=0), mean), np.maximum(edges.max(axis=0), mean)]
        return np.where(is_reached, found, np.nan)

    def drawn(self, settings: Floats, is_open: Bools) -> Floats:
        """Each draw's loss, shape (draws, rows, cells). Infinite where a setting is not open."""
        draws = np.full((N_DRAWS, *is_open.shape), np.inf)
        draws[:, is_open] = self.model.sample_losses(settings[is_open])
        return draws

    def shortlist(self, grid: Grid) -> tuple[Floats, Bools]:
        """Settings, shape (rows, cells, parameters), and which of them could be recommended."""
        space, sign, rows = (
            self.model.space,
            self.model.dataset.sign,
            self._pool.background.rows,
        )
        columns, points = list(grid.columns), grid.points(space)
        losses = np.nan_to_num(sign * self._pool.each(grid), nan=np.inf, posinf=np.inf)
        for limit in Advisor(self.model, self._required).outcome_constraints():
            losses[limit.excess(space, rows, grid) > 0] = np.inf
        is_made_up = self._needs_more(columns, points)
        losses[is_made_up & (np.isfinite(losses) & ~is_made_up).any(axis=0)] = np.inf
        own = np.nan_to_num(space.mask_inactive(rows)[:, None, columns], nan=np.inf)
        is_choice = space.n_choices[columns] > 0
        distances = np.where(is_choice, own != points, np.abs(own - points)).sum(axis=2)
        distances[: self._n_searched] = np.inf
        is_near = distances <= np.sort(distances, axis=0)[len(self.background.rows) // 10]
        is_near &= distances <= distances.min(axis=0) + 0.25
        lists = [
            self._best_safe(one, columns, points)
            for one in (losses, np.where(is_near, losses, np.inf))
        ]
        if any(set(bound.parents) & set(columns) for bound in space.bounds):
            lists.append(self._following_their_bounds(columns, points))
        return np.vstack([pair[0] for pair in lists]), np.vstack([pair[1] for pair in lists])

    def _best_safe(
        self, losses: Floats, columns: list[int], points: Floats
    ) -> tuple[Floats, Bools]:
        """By cell, the best few rows that are safe. The test is slow, so it goes down the ranks
        only until each cell has one."""
        rows, order = self._pool.background.rows, np.argsort(losses, axis=0, kind="stable")
        is_finite = np.isfinite(np.take_along_axis(losses, order, axis=0))
        is_safe = np.zeros_like(is_finite)
        for start, end in zip((0, *_RANKS_CHECKED), _RANKS_CHECKED, strict=False):
            ranks, cells = np.nonzero(is_finite[start:end] & ~is_safe.any(axis=0))
            settings = rows[order[start + ranks, cells]]
            settings[:, columns] = points[cells]
            is_safe[start + ranks, cells] = self._is_safe(settings)
        firsts = np.argsort(~is_safe, axis=0, kind="stable")[:_SHORTLIST]
        settings = rows[np.take_along_axis(order, firsts, axis=0)]
        settings[:, :, columns] = points
        return settings, np.take_along_axis(is_safe, firsts, axis=0)

    def _is_safe(self, settings: Floats) -> Bools:
        return (
            Advisor(self._target_model, self._required).chance_of_passing(settings)
            >= self._least_chance
        )

    def _needs_more(self, columns: list[int], points: Floats) -> Bools:
        """Where a row enters a branch whose parameters its trial lacked; shape (rows, cells). Those
        are filled in at random, and among so many guesses one would flatter the branch."""
        space, rows = self.model.space, self._pool.background.rows.copy()
        found = np.zeros((len(rows), len(points)), dtype=bool)
        if any(
            clause.column in columns for rule in space.rules.values() for clause in rule.clauses
        ):
            for cell, point in enumerate(points):
                rows[:, columns] = point
                found[:, cell] = (self._lacks & ~np.isnan(space.mask_inactive(rows))).any(axis=1)
        return found

    def _rivals(self, grid: Grid) -> tuple[Floats, Bools]:
        """As `shortlist`, for rows that the model does not favour, but may be wrong about."""
        dataset, space = self.model.dataset, self.model.space
        uniform = uniform_points(16, len(space.parameters) + 1, self.model.options.seed)
        anywhere = with_presence(dataset, uniform_codes(space, uniform[:_RIVALS]))
        rows = np.vstack([self.background.rows[: 3 * _RIVALS : 3], anywhere])  # the best come first
        is_open = ~np.isnan(Averager(self.model, Background("", rows, None)).each(grid))
        for limit in Advisor(self.model, self._required).outcome_constraints():
            is_open &= ~(limit.excess(space, rows, grid) > 0)
        settings = np.repeat(rows[:, None], is_open.shape[1], axis=1)
        settings[:, :, list(grid.columns)] = grid.points(space)
        return settings, is_open

    def _following_their_bounds(self, columns: list[int], points: Floats) -> tuple[Floats, Bools]:
        """The best trials, each with the share of its bounded ranges that it had."""
        space = self.model.space
        shares = space.to_fractions(self.background.rows[: 2 * _SHORTLIST])
        settings = np.repeat(shares[:, None], len(points), axis=1)
        settings[:, :, columns] = points
        settings = space.from_fractions(np.vstack(list(settings)), True).reshape(settings.shape)
        settings[:, :, columns] = points
        rows = np.vstack(list(settings))
        is_open = (
            space.is_possible(rows)
            & has_columns(space.mask_inactive(rows), columns)
            & self._is_safe(rows)
        )
        return settings, is_open.reshape(settings.shape[:2])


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


def held_profiles(advisor: Advisor, row: Floats) -> Iterator[Profile]:
    """For each parameter that the row has, while the others stay."""
    model = advisor.model
    dataset, space = model.dataset, model.space
    columns = [c for c in np.flatnonzero(~np.isnan(row)).tolist() if c not in space.unmodelled]
    grids = [_grid(dataset, column, row[column]) for column in columns]
    starts = np.cumsum([0, *(len(positions) for positions, _ in grids)])
    rows = np.repeat(row[None], starts[-1], axis=0)
    for column, start, (positions, _) in zip(columns, starts, grids, strict=False):
        rows[start : start + len(positions), column] = space.parameters[column].codes(positions)
    is_open = is_legal(dataset, rows, row)
    chances = advisor.chance_of_passing(rows[is_open])
    is_open[is_open] = chances >= _least_chance(advisor, row)
    for column, start, (positions, own) in zip(columns, starts, grids, strict=False):
        part = slice(start, start + len(positions))
        losses = model.sample_losses(rows[part], row[None])
        costs = np.quantile(losses - losses[:, [own]], [1 - SURE, SURE], axis=0)
        is_open[start + own] = True
        least, most = np.where(is_open[part], costs, np.inf)
        yield Profile(column, positions, own, least, most, losses)


@cached
def leeway_profiles(advisor: Advisor) -> dict[int, Profile]:
    """The held profiles of the recommendation, by column; none without one."""
    pick = incumbent_or_none(advisor)
    return {one.column: one for one in held_profiles(advisor, pick.row)} if pick else {}


@cached
def retuned_profile(advisor: Advisor, column: int) -> Profile | None:
    """With the other parameters tuned for each value. None if no value is safe.

    A value is fine if one setting with it is, and worse if all are.
    Costs count from the recommendation, or from the best value where that lacks the parameter."""
    model = advisor.model
    retuner, held = _retuner(advisor), leeway_profiles(advisor).get(column)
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
        return _retuner(Advisor(model))
    if isinstance(average_over, str):
        return _named_averager(Advisor(model), average_over)
    return _averager(model, average_over)


def _averager(model: TargetModel, average_over: AverageOver) -> Averager:
    return Averager(model, background_of(model.target, average_over, model.options.seed))


@cached
def _named_averager(advisor: Advisor, name: str) -> Averager:
    return _averager(advisor.model, name)


@cached
def _retuner(advisor: Advisor) -> Retuner:
    """All panels share the searched settings, so that each reaches the same optimum."""
    model = advisor.model
    searched, space = untried_optima(advisor), model.space
    if len(searched) and advisor.outcome_constraints():
        # On the edge of a limit, one parameter can move only if another makes up for it.
        is_number = space.n_choices[: searched.shape[1]] == 0
        moved = searched[0] + np.kron(
            np.r_[-_NEAR, _NEAR][:, None], np.eye(len(is_number))[is_number]
        )
        moved[:, is_number] = moved[:, is_number].clip(0, 1)
        searched = np.vstack([searched, legal(model.dataset, moved)])
    pick = incumbent_or_none(advisor)
    least = _least_chance(advisor, pick.row) if pick else TO_RECOMMEND
    return Retuner(model, searched, advisor.requirements, least)


def _least_chance(advisor: Advisor, row: Floats) -> float:
    """What the settings that are compared with `row` need: to be safe, or as safe as it is."""
    return min(TO_RECOMMEND, float(advisor.chance_of_passing(row[None])[0]) - 1e-9)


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

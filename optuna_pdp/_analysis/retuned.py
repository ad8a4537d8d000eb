"""How good each value can be, with the other parameters tuned for it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.background import (
    Background,
    uniform_codes,
    uniform_points,
    with_presence,
)
from optuna_pdp._analysis.doubt import N_DRAWS, can_draw, drawn, predicted
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.obstacles import Obstacle
from optuna_pdp._arrays import Bools, Floats, Ints, blocks, having

_SHORTLIST = 4  # rows at each cell: as many by their promise, and again of those tried near it
_RIVALS = 12  # further rows, the same at each cell: as many good trials, and again from anywhere
_FEW, _CELLS_AT_ONCE = 4, 256


class Retuner(Averager):
    """Picks one row of the background at each cell, where an `Averager` takes the mean."""

    def __init__(
        self, fitted: Fitted, background: Background, obstacles: Sequence[Obstacle]
    ) -> None:
        super().__init__(fitted, background)
        self._obstacles = obstacles

    def best(self, grid: Grid, with_band: bool = True) -> Floats:
        """The mean, the lower and the upper edge, by cell. NaN where no row is feasible.

        The mean and the bad edge are those of the row that is picked. The good edge allows for
        another row being better still."""
        fitted, (settings, is_open) = self.fitted, self._shortlist(grid)
        cells, width = np.arange(is_open.shape[1]), settings.shape[2]
        if not can_draw(fitted):
            found = estimate(fitted, settings.reshape(-1, width))
            cautious = found.cautious(fitted.table.sign).reshape(is_open.shape)
            results = np.reshape([found.mean, found.lower, found.upper], (3, *is_open.shape))
            picked = results[:, np.where(is_open, cautious, np.inf).argmin(axis=0), cells]
            return np.where(is_open.any(axis=0), picked, np.nan)
        n_listed, picks, edges = len(settings), np.zeros_like(cells), np.zeros((3, len(cells)))
        if with_band:
            rivals, are_open = self._rivals(np.vstack([self._good_rows(), self._any_rows()]), grid)
            settings, is_open = np.vstack([settings, rivals]), np.vstack([is_open, are_open])
        is_reached = is_open[:n_listed].any(axis=0)
        for part in blocks(int(is_reached.sum()), 1, _CELLS_AT_ONCE):
            own = cells[is_reached][part]
            draws = self._drawn(settings[:, own], is_open[:, own])
            picks[own] = _picks(draws[:, :n_listed], is_open[:n_listed, own])
            edges[1, own] = np.quantile(draws.min(axis=1), 0.025, axis=0)
            edges[2, own] = np.quantile(draws[:, picks[own], np.arange(len(own))], 0.975, axis=0)
        mean, (_, lower, upper) = (
            predicted(fitted, settings[picks, cells]),
            fitted.units.restore_band(edges),
        )
        return np.where(
            is_reached, [mean, np.minimum(lower, mean), np.maximum(upper, mean)], np.nan
        )

    def shown_by_draw(self, grid: Grid) -> Floats:
        """Each draw's mean over the best few rows, in the surrogate's units; shape (draws, cells).
        Infinite where no row is feasible. One row alone might owe its place to a lucky run."""
        settings, is_open = self._shortlist(grid)
        draws, cells = self._drawn(settings, is_open), np.arange(is_open.shape[1])
        is_left, sums, counts = (
            is_open.copy(),
            np.zeros((N_DRAWS, len(cells))),
            np.zeros(len(cells)),
        )
        for _ in range(_FEW):
            picks, is_found = _picks(draws, is_left), is_left.any(axis=0)
            sums += np.where(is_found, draws[:, picks, cells], 0.0)
            counts += is_found
            is_left &= (np.nan_to_num(settings - settings[picks, cells]) != 0).any(axis=2)
        return np.where(counts > 0, sums / np.maximum(counts, 1), np.inf)

    def hoped_by_draw(self, grid: Grid) -> Floats:
        """As `shown_by_draw`, but each draw takes its own best row, among many more."""
        rows, points = self._good_rows(), grid.points(self.fitted.table.space)
        settings, is_open = self._rivals(rows, grid)
        is_open &= ~self._needs_more(rows, list(grid.columns), points)
        listed, are_open = self._shortlist(grid)
        draws = self._drawn(np.vstack([listed, settings]), np.vstack([are_open, is_open]))
        return draws.min(axis=1)

    def _drawn(self, settings: Floats, is_open: Bools) -> Floats:
        draws = np.full((N_DRAWS, *is_open.shape), np.inf)
        draws[:, is_open] = drawn(self.fitted, settings[is_open])
        return draws

    def _shortlist(self, grid: Grid) -> tuple[Floats, Bools]:
        """Settings, shape (rows, cells, parameters), and which are possible and feasible."""
        space, sign, rows = self.fitted.table.space, self.fitted.table.sign, self.background.rows
        columns, points = list(grid.columns), grid.points(space)
        losses = np.nan_to_num(sign * self.each(grid), nan=np.inf, posinf=np.inf)
        for obstacle in self._obstacles:
            losses[obstacle.excess(space, rows, grid) > 0] = np.inf
        is_made_up = self._needs_more(rows, columns, points)
        losses[is_made_up & (np.isfinite(losses) & ~is_made_up).any(axis=0)] = np.inf
        own = np.nan_to_num(space.blanked(rows)[:, None, columns], nan=np.inf)
        is_choice = space.n_choices[columns] > 0
        distances = np.where(is_choice, own != points, np.abs(own - points)).sum(axis=2)
        is_near = distances <= np.sort(distances, axis=0)[len(rows) // 10]
        is_near &= distances <= distances.min(axis=0) + 0.25
        lists = (losses, np.where(is_near, losses, np.inf))
        shortlist = np.vstack(
            [np.argsort(one, axis=0, kind="stable")[:_SHORTLIST] for one in lists]
        )
        settings = rows[shortlist]
        settings[:, :, columns] = points
        is_open = np.isfinite(losses[shortlist, np.arange(len(points))])
        if any(set(bound.parents) & set(columns) for bound in space.bounds):
            followers, are_open = self._following_their_bounds(columns, points)
            settings, is_open = np.vstack([settings, followers]), np.vstack([is_open, are_open])
        return settings, is_open

    def _needs_more(self, rows: Floats, columns: list[int], points: Floats) -> Bools:
        """Where a row enters a branch whose parameters its trial lacked; shape (rows, cells). Those
        are filled in at random, and among so many guesses one would flatter the branch."""
        space, rows = self.fitted.table.space, rows.copy()
        found, lacks = np.zeros((len(rows), len(points)), dtype=bool), np.isnan(space.blanked(rows))
        if any(
            clause.column in columns for rule in space.rules.values() for clause in rule.clauses
        ):
            for cell, point in enumerate(points):
                rows[:, columns] = point
                found[:, cell] = (lacks & ~np.isnan(space.blanked(rows))).any(axis=1)
        return found

    def _good_rows(self) -> Floats:
        """A sample of the best settings; the background is in the order of their values."""
        return self.background.rows[: 3 * _RIVALS : 3]

    def _any_rows(self) -> Floats:
        table = self.fitted.table
        uniform = uniform_points(16, len(table.space.parameters) + 1, self.fitted.config.seed)
        return with_presence(table, uniform_codes(table.space, uniform[:_RIVALS]))

    def _rivals(self, rows: Floats, grid: Grid) -> tuple[Floats, Bools]:
        """As `_shortlist`, for rows that the model does not favour, but may be wrong about."""
        space = self.fitted.table.space
        is_open = ~np.isnan(Averager(self.fitted, Background("", rows, None)).each(grid))
        for obstacle in self._obstacles:
            is_open &= ~(obstacle.excess(space, rows, grid) > 0)
        settings = np.repeat(rows[:, None], is_open.shape[1], axis=1)
        settings[:, :, list(grid.columns)] = grid.points(space)
        return settings, is_open

    def _following_their_bounds(self, columns: list[int], points: Floats) -> tuple[Floats, Bools]:
        """The best trials, each with the share of its bounded ranges that it had."""
        table, space = self.fitted.table, self.fitted.table.space
        order = np.argsort(table.sign * table.values[self.background.table_rows], kind="stable")
        shares = space.as_shares(self.background.rows[order[: 2 * _SHORTLIST]])
        settings = np.repeat(shares[:, None], len(points), axis=1)
        settings[:, :, columns] = points
        settings = space.within_bounds(np.vstack(list(settings)), True).reshape(settings.shape)
        settings[:, :, columns] = points
        rows = np.vstack(list(settings))
        is_open = space.is_possible(rows) & having(space.blanked(rows), columns)
        for obstacle in self._obstacles:
            is_open &= obstacle.chance_of_passing(space, rows) > 0.5
        return settings, is_open.reshape(settings.shape[:2])


def _picks(draws: Floats, is_open: Bools) -> Ints:
    """By cell, the row that is best once each is taken a standard deviation to the bad side."""
    draws = np.where(is_open, draws, 0.0)
    return np.where(is_open, draws.mean(axis=0) + draws.std(axis=0), np.inf).argmin(axis=0)

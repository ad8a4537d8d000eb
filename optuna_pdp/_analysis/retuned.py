"""How good each value can be, with the other parameters tuned for it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.background import Background
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.obstacles import Obstacle
from optuna_pdp._arrays import Bools, Floats, having

_SHORTLIST = 4  # rows at each cell: as many by their promise, and again of those tried near it


class Retuner(Averager):
    """Picks one row of the background at each cell, where an `Averager` takes the mean."""

    def __init__(
        self, fitted: Fitted, background: Background, obstacles: Sequence[Obstacle]
    ) -> None:
        super().__init__(fitted, background)
        self._obstacles = obstacles

    def best(self, grid: Grid) -> Floats:
        """The mean, the lower and the upper edge, by cell. NaN where no row is feasible."""
        space, sign, rows = self.fitted.table.space, self.fitted.table.sign, self.background.rows
        columns, points = list(grid.columns), grid.points(space)
        losses = np.nan_to_num(sign * self.each(grid), nan=np.inf, posinf=np.inf)
        for obstacle in self._obstacles:
            losses[obstacle.excess(space, rows, grid) > 0] = np.inf
        # An interval costs far more than a mean, so only some rows get one.
        own = np.nan_to_num(space.blanked(rows)[:, None, columns], nan=np.inf)
        is_choice = space.n_choices[columns] > 0
        distances = np.where(is_choice, own != points, np.abs(own - points)).sum(axis=2)
        is_near = distances <= np.sort(distances, axis=0)[len(rows) // 10]
        is_near &= distances <= distances.min(axis=0) + 0.25
        lists = (losses, np.where(is_near, losses, np.inf))
        shortlist = np.vstack(
            [np.argsort(one, axis=0, kind="stable")[:_SHORTLIST] for one in lists]
        )
        settings, cells = rows[shortlist], np.arange(len(points))
        settings[:, :, columns] = points
        is_open = np.isfinite(losses[shortlist, cells])
        if any(set(bound.parents) & set(columns) for bound in space.bounds):
            followers, are_open = self._following_their_bounds(columns, points)
            settings, is_open = np.vstack([settings, followers]), np.vstack([is_open, are_open])
        found = estimate(self.fitted, settings.reshape(-1, rows.shape[1]))
        winners = np.where(is_open, found.cautious(sign).reshape(is_open.shape), np.inf).argmin(0)
        results = np.reshape([found.mean, found.lower, found.upper], (3, *is_open.shape))
        return np.where(is_open.any(axis=0), results[:, winners, cells], np.nan)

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

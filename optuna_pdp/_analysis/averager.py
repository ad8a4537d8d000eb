"""A surrogate's averages over a background, split by the conditions that a grid switches."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optuna_pdp._analysis.background import Background
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._data.space import Space
from optuna_pdp._surrogates.base import Average, Columns
from optuna_pdp._utils.arrays import Bools, Floats, Ints, has_columns, most_frequent
from optuna_pdp._utils.runtime import single_blas_thread


class Branch:
    """Rows in which the same parameters exist at every grid point that the branch serves."""

    def __init__(self, model: TargetModel, rows: Floats, kept: Bools) -> None:
        self._space = space = model.space
        self.kept = kept
        rows = rows if kept.all() else rows[kept]
        self.average: Average = model.surrogate.over(space.unmasked_inputs(rows))
        self._centroid = _centroid(space, rows)

    def centroid_inputs(self, columns: Columns, points: Floats) -> Floats:
        rows = np.tile(self._centroid, (len(points), 1))
        rows[:, list(columns)] = points
        rows = self._space.mask_inactive(rows)
        rows[:, list(columns)] = points
        return self._space.unmasked_inputs(rows)


class Averager:
    def __init__(self, model: TargetModel, background: Background) -> None:
        self.model, self.background = model, background
        rows = model.space.mask_inactive(background.rows)
        self._whole = Branch(model, rows, np.ones(len(rows), dtype=bool))

    def best(self, grid: Grid, with_band: bool = True) -> Floats | None:
        """The curve and its band, for a subclass that picks a row at each cell; None to average."""
        return None

    def each(self, grid: Grid, chosen: Ints | None = None) -> Floats:
        """The curves of the rows, or of the chosen ones, in the user's units; shape (rows, cells).
        NaN where a row lacks the parameter, or the combination cannot occur."""
        space, surrogate = self.model.space, self.model.surrogate
        chosen = np.arange(len(self.background.rows)) if chosen is None else chosen
        columns, points = grid.columns, grid.points(space)
        curves = np.full((len(chosen), len(points)), np.nan)
        with single_blas_thread():
            for members, branch in self.branches(columns, points):
                if (present := branch.kept[chosen]).any():
                    rows = branch.average.rows[np.cumsum(branch.kept)[chosen[present]] - 1]
                    own = surrogate.over(rows).individual(columns, points[members])
                    curves[np.ix_(present, members)] = own
        if space.bounded.intersection(columns):
            rows = self.background.rows[chosen]
            for cell, point in enumerate(points):
                rows[:, list(columns)] = point
                curves[~space.is_possible(space.mask_inactive(rows)), cell] = np.nan
        return self.model.units.restore(curves)

    def branches(self, columns: Columns, points: Floats) -> Iterator[tuple[Bools, Branch]]:
        """Grid points grouped by which rules they switch on. Impossible points are skipped."""
        space = self.model.space
        switches = [
            clause.holds(points[:, columns.index(clause.column)])
            for rule in dict.fromkeys(space.rules.values())
            for clause in rule.clauses
            if clause.column in columns
        ]
        if not switches and not any(c in space.rules or c in space.irregular for c in columns):
            yield np.ones(len(points), dtype=bool), self._whole
            return
        signatures = np.column_stack([np.zeros(len(points), dtype=bool), *switches])
        groups = np.unique(signatures, axis=0, return_inverse=True)[1].ravel()
        for group in range(groups.max() + 1):
            members = groups == group
            rows = self.background.rows.copy()
            absent = np.isnan(rows[:, list(columns)])
            rows[:, list(columns)] = np.where(absent, np.nan, points[members.argmax()])
            rows = space.mask_inactive(rows)
            kept = has_columns(rows, columns)
            if kept.any():
                yield members, Branch(self.model, rows, kept)


def _centroid(space: Space, rows: Floats) -> Floats:
    centroid = np.full(len(space.parameters), np.nan)
    for column, parameter in enumerate(space.parameters):
        codes = rows[:, column]
        codes = codes[~np.isnan(codes)]
        if len(codes) > (len(rows) / 2 if column in space.irregular else 0):
            is_choice = isinstance(parameter, Categorical)
            centroid[column] = most_frequent(codes) if is_choice else codes.mean()
    return centroid

"""The points of a curve or a surface."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._data.space import Space
from optuna_pdp._surrogates.base import Columns
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.checks import check_grid_size


@dataclass(frozen=True, eq=False)
class Grid:
    """In positions, so that it serves every model of a study."""

    columns: Columns
    positions: tuple[Floats, ...]

    @classmethod
    def of(cls, model: TargetModel, columns: Columns, n_grid: int | None = None) -> Grid:
        check_grid_size(n_grid, len(columns))
        size = n_grid or model.options.family.grid_sizes[len(columns) - 1]
        return cls(columns, tuple(model.space.parameters[c].grid(size) for c in columns))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.positions))

    def points(self, space: Space) -> Floats:
        """Codes, shape (cells, columns)."""
        pairs = zip(self.columns, self.positions, strict=True)
        codes = [np.nan_to_num(space.parameters[column].codes(at)) for column, at in pairs]
        return np.column_stack([mesh.ravel() for mesh in np.meshgrid(*codes, indexing="ij")])

"""A full grid, on which nothing needs to be guessed unless the runs are noisy."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from optuna_pdp._arrays import Floats, Ints
from optuna_pdp._surrogates.protocol import Known, Problem


@dataclass(frozen=True, eq=False)
class Cells:
    levels: list[Floats]  # by column

    @classmethod
    def of(cls, problem: Problem) -> Cells | None:
        """If every combination was tried equally often."""
        if not problem.is_discrete:
            return None
        cells = cls([np.unique(codes) for codes in problem.x.T])
        if (size := math.prod(map(len, cells.levels))) > len(problem.y):
            return None
        return None if np.ptp(np.bincount(cells.index(problem.x), minlength=size)) else cells

    def index(self, x: Floats) -> Ints:
        """Of the nearest cell."""
        index = np.zeros(len(x), dtype=np.intp)
        for levels, codes in zip(self.levels, x.T, strict=True):
            index = index * len(levels) + np.searchsorted((levels[1:] + levels[:-1]) / 2, codes)
        return index


class CellTable(Known):
    """One known value for each cell."""

    def __init__(self, cells: Cells, values: Floats) -> None:
        self._cells, self._values = cells, values

    def predict(self, x: Floats) -> Floats:
        return self._values[self._cells.index(x)]

"""A change of the objective during the study."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Change:
    """By row of a table."""

    periods: Ints  # how many shifts came after the trial
    offsets: Floats  # from its level to that of the latest trials
    in_logarithms: bool
    age: Floats | None = None  # from 1 down to 0, where the objective drifts
    confounded: tuple[int, ...] = ()  # columns whose range moved just then

    def levelled(self, values: Floats, rows: Ints) -> Floats:
        offsets = self.offsets[rows]
        return values * np.exp(offsets) if self.in_logarithms else values + offsets

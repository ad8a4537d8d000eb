"""What a surrogate learns from: usually one observation for each trial."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints, group_means, point_ids


@dataclass(frozen=True, eq=False)
class Observations:
    x: Floats  # inputs
    n_choices: Ints  # by column; 0 for a number
    values: Floats
    owners: Ints  # the row of the table that each comes from
    n_trials: int  # with the repeats

    def subset(self, kept: Bools | Ints) -> Observations:
        return replace(self, x=self.x[kept], values=self.values[kept], owners=self.owners[kept])

    def without_echoes(self) -> Observations:
        """Repeats that agree exactly count once, or they would prove that there is no noise
        between other points too. Those that differ measure the noise, and all stay."""
        points = point_ids(self.x)
        if points.max() + 1 == len(points):
            return self
        first = np.unique(points, return_index=True)[1]
        kept = (group_means(points, 1.0 * (self.values != self.values[first][points])) > 0)[points]
        kept[first] = True
        return self.subset(kept)

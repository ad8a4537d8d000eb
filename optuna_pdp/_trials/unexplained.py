"""A range that varies by no known rule. It is known only where a trial has shown it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._arrays import Floats, point_ids

_FEWEST_REPEATS = 10  # of the other parameters' values, to show that one makes no difference


@dataclass(frozen=True, eq=False)
class ShownRanges:
    parents: list[int]  # the columns that the range may depend on
    keys: Floats  # their positions, in each trial that has the parameter
    ends: Floats  # (trials, 2)

    @classmethod
    def of(cls, column: int, ends: Floats, positions: Floats) -> ShownRanges:
        """A column is ruled out as a parent if trials that agree in the remaining ones always
        had the same range."""

        def suffice(columns: list[int]) -> bool:
            ids = point_ids(positions[:, columns])
            firsts, places = np.unique(ids, return_index=True, return_inverse=True)[1:]
            is_tested = len(ids) - len(firsts) >= _FEWEST_REPEATS
            return is_tested and bool((ends == ends[firsts][places]).all())

        counts = [len(np.unique(values)) for values in positions.T]
        parents = sorted(set(range(len(counts))) - {column}, key=lambda c: -counts[c])
        # Those with many values hide all repeats, so they can only be ruled out together.
        parents = next(
            (parents[start:] for start in range(len(parents))[::-1] if suffice(parents[start:])),
            parents,
        )
        for parent in list(parents):
            if (rest := [c for c in parents if c != parent]) and suffice(rest):
                parents = rest
        return cls(parents, positions[:, parents], ends)

    def nearest(self, positions: Floats) -> tuple[Floats, Floats]:
        """For each row, the parents' positions and the range in the trial most like it."""
        from scipy.spatial import cKDTree

        sizes = np.maximum(np.ptp(np.nan_to_num(self.keys), axis=0), 1e-300)
        known, asked = (
            np.nan_to_num(keys / sizes, nan=-1e6)
            for keys in (self.keys, positions[:, self.parents])
        )
        trials = cKDTree(known).query(asked)[1]
        return self.keys[trials], self.ends[trials]

"""A range of one parameter that depends on others, as in `suggest_float("b", 0, 1 - a)`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._utils.arrays import Bools, Floats, point_ids

_EXACT = 1e-9  # a share of the bound's size
_FEWEST_REPEATS = 10  # of the other parameters' values, to show that one makes no difference


@dataclass(frozen=True, eq=False)
class Bound:
    """In positions: linear in its parents, or with `knots` monotone in one."""

    column: int
    is_upper: bool
    parents: tuple[int, ...]
    terms: Floats  # the intercept and the slopes; or the bound at each knot
    knots: Floats | None = None

    def at(self, positions: Floats) -> Floats:
        parents = positions[:, list(self.parents)]
        if self.knots is not None:
            return np.interp(parents[:, 0], self.knots, self.terms)
        return self.terms[0] + parents @ self.terms[1:]

    def surely_at(self, positions: Floats) -> Floats:
        """As `at`, but the stricter of the two knots around. Beyond the knots nothing is open."""
        if self.knots is None:
            return self.at(positions)
        parent, closed = positions[:, self.parents[0]], -np.inf if self.is_upper else np.inf
        terms, slack = np.r_[closed, self.terms, closed], _EXACT * np.abs(parent)
        below = terms[np.searchsorted(self.knots, parent + slack, "right")]
        above = terms[np.searchsorted(self.knots, parent - slack) + 1]
        return np.minimum(below, above) if self.is_upper else np.maximum(below, above)

    def is_broken(self, positions: Floats) -> Bools:
        own, bound = positions[:, self.column], self.at(positions)
        excess = own - bound if self.is_upper else bound - own
        return excess > _EXACT * (np.abs(own) + np.abs(bound))

    def formula(self, names: Sequence[str], times: str = "×") -> str | None:
        if self.knots is not None:
            return None
        text = f"{self.terms[0]:.9g}" if self.terms[0] else ""
        for parent, slope in zip(self.parents, self.terms[1:], strict=True):
            factor = "" if abs(slope) == 1 else f"{abs(slope):.9g} {times} "
            text += f" {'+' if slope > 0 else '-'} {factor}{names[parent]}"
        return text.removeprefix(" + ").strip()

    def describe(self, names: Sequence[str]) -> str:
        formula = self.formula(names) or f"a function of {names[self.parents[0]]}"
        return f"{names[self.column]} {'≤' if self.is_upper else '≥'} {formula}"


@dataclass(frozen=True, eq=False)
class ShownRanges:
    """A range that varies by no known rule. It is known only where a trial has shown it."""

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
        others = sorted(set(range(len(counts))) - {column}, key=counts.__getitem__)
        # Those with many values hide all repeats, so they are the first to be left out.
        parents = next((others[:n] for n in range(1, len(others)) if suffice(others[:n])), others)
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


def infer_bound(
    column: int, is_upper: bool, bounds: Floats, positions: Floats, numeric: Sequence[int]
) -> Bound | None:
    """From the trials that have the parameter; `numeric` lists its possible parents."""
    parents = [c for c in numeric if c != column and np.ptp(positions[:, c]) > 0]  # and no NaN
    if (terms := _linear(bounds, positions[:, parents])) is not None:
        used = np.flatnonzero(terms[1:])
        return Bound(column, is_upper, tuple(parents[i] for i in used), terms[[0, *(used + 1)]])
    for parent in parents:
        knots, first, places = np.unique(positions[:, parent], True, True)
        rises = np.diff(bounds[first])
        if (bounds == bounds[first][places]).all() and rises.min() * rises.max() >= 0:
            return Bound(column, is_upper, (parent,), bounds[first], knots)
    return None


def _linear(bounds: Floats, parents: Floats) -> Floats | None:
    if not 0 < parents.shape[1] < len(bounds) - 2:
        return None
    design = np.column_stack([np.ones(len(bounds)), parents])
    sizes, size = np.abs(design).max(axis=0), np.abs(bounds).max()
    scaled = np.linalg.lstsq(design / sizes, bounds / size, rcond=None)[0]
    if np.abs(design / sizes @ scaled - bounds / size).max() > _EXACT:
        return None
    terms = np.where(np.abs(scaled) > _EXACT, scaled * size / sizes, 0.0)
    return np.array([float(f"{term:.11g}") for term in terms])

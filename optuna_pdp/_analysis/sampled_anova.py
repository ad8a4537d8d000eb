"""The variance of any surrogate by source, from quasi-random samples.

Two samples A and B exchange some columns. Each estimate is a product of differences, one taken
in A and one in B, so it is exactly zero for an inert parameter or an additive pair.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from optuna_pdp._analysis.background import uniform_codes, uniform_points, with_presence
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._surrogates.base import Columns
from optuna_pdp._utils.arrays import Floats

_NEGLIGIBLE = 1e-5  # a share of the variance


class SampledAnova:
    def __init__(self, model: TargetModel) -> None:
        self._table, self._surrogate = model.dataset, model.surrogate
        space = self._table.space
        width = len(space.parameters) + 1
        size = 2048 if width <= 32 else 1024 if width <= 128 else 256
        uniform = uniform_points(size, 2 * width, model.options.seed)
        a, b = uniform_codes(space, uniform[:, :width]), uniform_codes(space, uniform[:, width:])
        self._samples, self._partners = np.vstack([a, b]), np.vstack([b, a])
        self._inputs = self._inputs_exchanging([])
        self._parents = {clause.column for rule in space.rules.values() for clause in rule.clauses}
        self._parents |= space.bounded
        # Exchanging any other column changes only its own input.
        self._exchanged = self._inputs_exchanging(set(range(width - 1)) - self._parents)
        columns = [
            column
            for column, parameter in enumerate(space.parameters)
            if parameter.varies and (column in self._parents or not self._surrogate.ignores(column))
        ]
        self._plain, *others = self._predict_exchanging([(), *((c,) for c in columns)])
        self._changes = {c: other - self._plain for c, other in zip(columns, others, strict=True)}

    def effects(self) -> tuple[float, Floats, Floats]:
        first, total = np.zeros((2, len(self._table.space.parameters)))
        for column, change in self._changes.items():
            first[column] = -np.mean(change[0] * change[1]) / 2
            total[column] = np.mean(change**2) / 2
        # How often a parameter came and went without a rule says nothing of its effect.
        presence, irregular = np.ones(len(first)), list(self._table.space.irregular)
        presence[irregular] = np.isfinite(self._table.rows[:, irregular]).mean(axis=0)
        missed = np.maximum(first, 0) @ (1 / presence - 1)
        return float(self._plain.var() + missed), first / presence, total / presence

    def pairs(self, pairs: Sequence[tuple[int, int]]) -> Floats:
        changes, least = self._changes, _NEGLIGIBLE * self._plain.var()
        active = {column for column, change in changes.items() if np.mean(change**2) > least}
        wanted, parts = [pair for pair in pairs if active.issuperset(pair)], {}
        for (a, b), both in zip(wanted, self._predict_exchanging(wanted), strict=True):
            mixed = both - self._plain - changes[a] - changes[b]
            parts[a, b] = np.mean(mixed[0] * mixed[1]) / 4
        return np.array([parts.get(pair, 0.0) for pair in pairs])

    def _predict_exchanging(self, sets: Sequence[Columns]) -> list[Floats]:
        """For each set of columns, predictions for A and B, one row each."""
        surrogate = self._surrogate
        simple = [columns for columns in sets if self._parents.isdisjoint(columns)]
        found = surrogate.predict_mixed(self._inputs, self._exchanged, simple) if simple else ()
        known = dict(zip(simple, found, strict=True))
        for columns in set(sets).difference(simple):
            known[columns] = surrogate.predict(self._inputs_exchanging(columns))
        return [known[columns].reshape(2, -1) for columns in sets]

    def _inputs_exchanging(self, columns: Collection[int]) -> Floats:
        """Every parameter is sampled, then blanked."""
        codes, space = self._samples.copy(), self._table.space
        codes[:, list(columns)] = self._partners[:, list(columns)]
        return space.inputs(with_presence(self._table, codes))

"""The variance of any surrogate by source, from quasi-random samples.

Two samples A and B exchange some columns. Each estimate is a product of differences, one taken
in A and one in B, so it is exactly zero for an inert parameter or an additive pair.
"""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.background import uniform_codes, uniform_points, with_presence
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._arrays import Floats

_NEGLIGIBLE = 1e-5  # a share of the variance


class SampledAnova:
    def __init__(self, fitted: Fitted) -> None:
        self._table, self._surrogate = fitted.table, fitted.regression.surrogate
        space = self._table.space
        width = len(space.parameters) + 1
        size = 2048 if width <= 32 else 1024 if width <= 128 else 256
        uniform = uniform_points(size, 2 * width, fitted.settings.seed)
        a, b = uniform_codes(space, uniform[:, :width]), uniform_codes(space, uniform[:, width:])
        self._samples, self._partners = np.vstack([a, b]), np.vstack([b, a])
        self._plain = self._predict_exchanging([])
        parents = {clause.column for rule in space.rules.values() for clause in rule.clauses}
        self._changes = {
            column: self._predict_exchanging([column]) - self._plain
            for column, parameter in enumerate(space.parameters)
            if parameter.varies and (column in parents or not self._surrogate.ignores(column))
        }

    def effects(self) -> tuple[float, Floats, Floats]:
        first, total = np.zeros((2, len(self._table.space.parameters)))
        for column, change in self._changes.items():
            first[column] = -np.mean(change[0] * change[1]) / 2
            total[column] = np.mean(change**2) / 2
        return float(self._plain.var()), first, total

    def pair(self, a: int, b: int) -> float:
        changes = [self._changes.get(column, np.zeros(1)) for column in (a, b)]
        if min(np.mean(change**2) for change in changes) <= _NEGLIGIBLE * self._plain.var():
            return 0.0
        mixed = self._predict_exchanging([a, b]) - self._plain - changes[0] - changes[1]
        return float(np.mean(mixed[0] * mixed[1]) / 4)

    def _predict_exchanging(self, columns: list[int]) -> Floats:
        """Predictions for A and B, one row each. Every parameter is sampled, then blanked."""
        codes = self._samples.copy()
        codes[:, columns] = self._partners[:, columns]
        space = self._table.space
        rows = space.blanked(with_presence(self._table, codes))
        return self._surrogate.predict(space.inputs(rows)).reshape(2, -1)

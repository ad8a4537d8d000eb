"""Functions that are a sum of one term per column: ridge's line and the mixture's gate.

Ridge regression on z-scored columns. Its partial dependence is a line or a plane.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._surrogates.base import Average, Columns, Surrogate, TrainingData
from optuna_pdp._utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Additive:
    """intercept + Σ_d term_d(x_d), with K outputs."""

    intercept: Floats
    coefficients: Floats  # (degree, D, K), of the powers of a number
    tables: dict[int, Floats]  # (choices, K), by categorical column

    def terms(self, columns: Columns, values: Floats) -> Floats:
        """The sum of these columns' terms at `values` (n, S), shape (n, K)."""
        by_power = enumerate(self.coefficients[:, list(columns)], start=1)
        total = np.sum([(values - 0.5) ** power @ weights for power, weights in by_power], axis=0)
        for index, column in enumerate(columns):
            if column in self.tables:
                total += self.tables[column][values[:, index].astype(int)]
        return total

    def __call__(self, x: Floats) -> Floats:
        return self.intercept + self.terms(tuple(range(x.shape[1])), x)


class Features:
    """Z-scored features of the chosen columns: powers of a number, an indicator for a choice."""

    def __init__(self, x: Floats, n_choices: Ints, columns: Ints, degree: int) -> None:
        self._shape, self._columns, self._n_choices = (degree, x.shape[1]), columns, n_choices
        parts = [
            x[:, [c]] == np.arange(n_choices[c])
            if n_choices[c]
            else (x[:, [c]] - 0.5) ** np.arange(1, degree + 1)
            for c in columns
        ]
        self._ends = np.cumsum([part.shape[1] for part in parts])
        self.matrix = np.hstack(parts, dtype=float)
        self._means = self.matrix.mean(axis=0)
        self._scales = np.where(np.ptp(self.matrix, axis=0) > 1e-9, self.matrix.std(axis=0), np.inf)
        self.matrix -= self._means
        self.matrix /= self._scales

    def function(self, weights: Floats, intercept: Floats) -> Additive:
        """The function `intercept + matrix @ weights`, of the original columns."""
        weights = weights / self._scales[:, None]
        coefficients, tables = np.zeros((*self._shape, len(intercept))), {}
        for column, part in zip(self._columns, np.split(weights, self._ends[:-1]), strict=True):
            if self._n_choices[column]:
                tables[int(column)] = part
            else:
                coefficients[:, column] = part
        return Additive(intercept - self._means @ weights, coefficients, tables)


class Line(Surrogate):
    """An additive function as a surrogate."""

    def __init__(self, function: Additive) -> None:
        self.function = function

    def predict(self, x: Floats) -> Floats:
        return self.function(x)[:, 0]

    def over(self, rows: Floats) -> Average:
        return LineAverage(self, rows)


class LineAverage(Average):
    def __init__(self, line: Line, rows: Floats) -> None:
        super().__init__(line, rows)
        self._line = line.function
        self._predictions = line.function(rows)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return self._other_terms(columns) + self._line.terms(columns, points).T

    def mean(self, columns: Columns, points: Floats) -> Floats:
        return self._other_terms(columns).mean() + self._line.terms(columns, points)[:, 0]

    def _other_terms(self, columns: Columns) -> Floats:
        return self._predictions - self._line.terms(columns, self.rows[:, list(columns)])


class Ridge(Line):
    def __init__(self, problem: TrainingData) -> None:
        columns = np.flatnonzero(problem.varying)
        features = Features(problem.x, problem.n_choices, columns, degree=1)
        from sklearn import linear_model

        fitted = linear_model.Ridge(alpha=1.0).fit(features.matrix, problem.y)
        super().__init__(features.function(fitted.coef_[:, None], np.array([fitted.intercept_])))

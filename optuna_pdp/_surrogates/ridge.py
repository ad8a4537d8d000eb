"""Ridge regression on z-scored columns. Its partial dependence is a line or a plane."""

from __future__ import annotations

import numpy as np
from sklearn import linear_model

from optuna_pdp._arrays import Floats
from optuna_pdp._surrogates.additive import Features
from optuna_pdp._surrogates.protocol import Average, Columns, Problem, Surrogate


class Ridge(Surrogate):
    def __init__(self, problem: Problem) -> None:
        columns = np.flatnonzero(problem.varying)
        features = Features(problem.x, problem.n_choices, columns, degree=1)
        fitted = linear_model.Ridge(alpha=1.0).fit(features.matrix, problem.y)
        self.line = features.function(fitted.coef_[:, None], np.array([fitted.intercept_]))

    def predict(self, x: Floats) -> Floats:
        return self.line(x)[:, 0]

    def over(self, rows: Floats) -> Average:
        return _LineAverage(self, rows)


class _LineAverage(Average):
    def __init__(self, ridge: Ridge, rows: Floats) -> None:
        super().__init__(ridge, rows)
        self._line = ridge.line
        self._predictions = ridge.line(rows)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return self._other_terms(columns) + self._line.terms(columns, points).T

    def mean(self, columns: Columns, points: Floats) -> Floats:
        return self._other_terms(columns).mean() + self._line.terms(columns, points)[:, 0]

    def _other_terms(self, columns: Columns) -> Floats:
        return self._predictions - self._line.terms(columns, self.rows[:, list(columns)])

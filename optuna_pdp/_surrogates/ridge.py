"""Ridge regression on z-scored columns. Its partial dependence is a line or a plane."""

from __future__ import annotations

import numpy as np
from sklearn import linear_model

from optuna_pdp._surrogates.additive import Features, Line
from optuna_pdp._surrogates.protocol import Problem


class Ridge(Line):
    def __init__(self, problem: Problem) -> None:
        columns = np.flatnonzero(problem.varying)
        features = Features(problem.x, problem.n_choices, columns, degree=1)
        fitted = linear_model.Ridge(alpha=1.0).fit(features.matrix, problem.y)
        super().__init__(features.function(fitted.coef_[:, None], np.array([fitted.intercept_])))

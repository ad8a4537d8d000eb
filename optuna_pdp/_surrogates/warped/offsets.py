"""Terms beside the process, for what a hundred inducing points cannot hold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._surrogates.additive import Additive, Features, Line, LineAverage
from optuna_pdp._surrogates.gp.fit import MAX_SEARCH_ROWS
from optuna_pdp._surrogates.protocol import Ability, Average, Columns, Draws, Problem
from optuna_pdp._utils.arrays import Floats, Ints, group_means, sample_indices

_PENALTIES = np.logspace(-3, 4, 29)
_OVERFIT_GUARD = 1.4  # on generalised cross-validation's degrees of freedom


class Trend(Line):
    """A slope for each number and an effect for each choice, with independent errors."""

    offers = Ability.VARIANCE

    def __init__(self, function: Additive, errors: Additive, x: Floats) -> None:
        """`errors` holds the standard deviation of each slope and effect, and `x` the rows."""
        super().__init__(function)
        self.errors = errors
        self.spreads = np.array([function.terms((c,), x[:, [c]]).var() for c in range(x.shape[1])])
        squares = np.concatenate([0 * errors.coefficients, errors.coefficients**2])
        self.variances = Additive(np.zeros(1), squares, {c: t**2 for c, t in errors.tables.items()})

    def variance(self, x: Floats) -> Floats:
        return self.variances(x)[:, 0]

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        def drawn(deviations: Floats) -> Floats:
            half = deviations * rng.standard_normal((*deviations.shape[:-1], count // 2))
            return np.concatenate([half, -half], axis=-1)

        rng = np.random.default_rng([seed, 2])
        tables = {column: drawn(table) for column, table in self.errors.tables.items()}
        errors = Additive(np.zeros(count), drawn(self.errors.coefficients), tables)
        return lambda x, base=None: (self.function(x) + errors(x)).T

    def over(self, rows: Floats) -> Average:
        return _TrendAverage(self, rows)


class _TrendAverage(LineAverage):
    def __init__(self, trend: Trend, rows: Floats) -> None:
        super().__init__(trend, rows)
        self._variances = trend.variances

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        variances, rows = self._variances, self.rows
        others = variances(rows) - variances.terms(columns, rows[:, list(columns)])
        return variances.terms(columns, points)[:, 0] + max(0.0, others.mean()) / len(rows)


def choice_effects(problem: Problem, columns: Ints, residuals: Floats) -> Trend:
    """An effect for each choice of these columns, shrunk as far as noise explains their spread."""
    codes = {int(column): problem.x[:, column].astype(np.intp) for column in columns}
    effects = {column: np.zeros(problem.n_choices[column]) for column in codes}
    errors, left = dict(effects), residuals - residuals.mean()
    for column, at in 3 * list(codes.items()):  # Backfitting settles within a few rounds.
        left = left + effects[column][at]
        effects[column], errors[column] = _shrunk_means(at, left, len(effects[column]))
        left = left - effects[column][at]
    nothing = Additive(np.zeros(1), np.zeros((1, problem.x.shape[1], 1)), {})
    function, deviations = (
        replace(nothing, tables={column: table[:, None] for column, table in tables.items()})
        for tables in (effects, errors)
    )
    return Trend(function, deviations, problem.x)


def _shrunk_means(groups: Ints, values: Floats, n_groups: int) -> tuple[Floats, Floats]:
    """Posterior means and standard deviations in a one-way model of random effects."""
    counts, means = np.bincount(groups, minlength=n_groups), group_means(groups, values, n_groups)
    spare = len(values) - np.count_nonzero(counts)
    within = np.sum((values - means[groups]) ** 2) / spare if spare else values.var()
    within = max(float(within), 1e-12)
    excess = float(np.mean(means[counts > 0] ** 2 - within / counts[counts > 0]))
    between = max(excess, 1e-3 * within)
    variances = 1 / (1 / between + counts / within)
    return variances * counts / within * means, np.sqrt(variances)


def beside_choices(problem: Problem, columns: Ints) -> Floats:
    """The part of the values that a cubic in each other column explains, by least squares with a
    mean for each choice of these columns."""
    others = np.setdiff1d(np.flatnonzero(problem.varying), columns)
    if not len(others):
        return np.zeros(len(problem.y))
    features = Features(problem.x, problem.n_choices, others, degree=3).matrix
    within = np.vstack([problem.y, features.T])
    for codes in 3 * list(problem.x[:, columns].T.astype(np.intp)):
        within -= np.array([group_means(codes, row)[codes] for row in within])
    own, design = within[0], within[1:]
    return features @ np.linalg.solve(design @ design.T + 1e-6 * np.eye(len(design)), design @ own)


def linear_trend(problem: Problem) -> tuple[Trend, float]:
    """Ridge regression at the penalty that generalised cross-validation picks, and its error."""
    rows = sample_indices(len(problem.y), 2 * MAX_SEARCH_ROWS, problem.seed)
    x, y, columns = problem.x[rows], problem.y[rows], np.flatnonzero(problem.varying)
    features = Features(x, problem.n_choices, columns, degree=1)
    left, singular, right = np.linalg.svd(features.matrix, full_matrices=False)
    projected = left.T @ (y - y.mean())
    kept = singular**2 / (singular**2 + _PENALTIES[:, None])
    squares = np.sum((y[:, None] - y.mean() - left @ (kept * projected).T) ** 2, axis=0)
    spare = np.maximum(len(y) - 1 - _OVERFIT_GUARD * kept.sum(axis=1), 1e-3)
    errors = squares * len(y) / spare**2
    best = errors.argmin()
    inverse = 1 / (singular**2 + _PENALTIES[best])
    weights = right.T @ (inverse * singular * projected)
    deviations = np.sqrt(errors[best] * (right.T**2 @ inverse))
    function = features.function(weights[:, None], y.mean()[None])
    spread = features.function(deviations[:, None], np.zeros(1))
    # A choice's indicator lies at most half a unit from its middle.
    halves = {column: table / 2 for column, table in spread.tables.items()}
    return Trend(function, replace(spread, tables=halves), x), float(errors[best])

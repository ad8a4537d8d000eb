"""The default fit: the ensemble, and offsets on a full grid or for too few inducing points."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._arrays import Floats, Ints, group_means, sample_indices
from optuna_pdp._surrogates.additive import Additive, Features
from optuna_pdp._surrogates.ensemble.cells import Cells, CellTable
from optuna_pdp._surrogates.ensemble.classifier import fit_classifier
from optuna_pdp._surrogates.ensemble.offsets import Trend, WithOffsets
from optuna_pdp._surrogates.ensemble.search import fit_warped
from optuna_pdp._surrogates.gp.fit import MAX_SEARCH_ROWS
from optuna_pdp._surrogates.protocol import Problem, Surrogate

_FEWEST_CROWDED = 20  # choices or columns, however few the inducing points are
_BACKFITS = 2
_PENALTIES = np.logspace(-3, 4, 29)


def fit_auto(problem: Problem) -> Surrogate:
    if problem.is_probability:
        return fit_classifier(problem)
    smooth, cells = _fit_regression(problem), Cells.of(problem)
    if cells is None:
        return smooth
    residuals = group_means(cells.index(problem.x), problem.y - smooth.predict(problem.x))
    exact = WithOffsets(smooth, CellTable(cells, residuals), np.zeros(problem.x.shape[1]))
    exact.is_logarithmic = smooth.is_logarithmic
    return exact


def _fit_regression(problem: Problem) -> Surrogate:
    room = max(_FEWEST_CROWDED, problem.n_inducing // 3)
    crowded = np.flatnonzero(problem.varying & (problem.n_choices > room))
    if len(crowded) and len(problem.y) > problem.n_inducing:
        return _with_choice_effects(problem, crowded)
    ensemble = fit_warped(problem)
    if problem.varying.sum() > room:
        trend, error = _linear_trend(problem)
        rows = sample_indices(len(problem.y), 200, problem.seed)
        if error < ensemble.noise + ensemble.variance(problem.x[rows]).mean():
            rest = fit_warped(replace(problem, y=problem.y - trend.predict(problem.x)))
            return _joined(rest, trend, problem.x[rows])
    return ensemble


def _with_choice_effects(problem: Problem, columns: Ints) -> Surrogate:
    """Each choice gets an effect of its own, shrunk as far as the noise explains their spread."""
    others = problem.x.copy()
    others[:, columns] = 0.0
    codes = {int(column): problem.x[:, column].astype(np.intp) for column in columns}
    effects = {column: np.zeros(problem.n_choices[column]) for column in codes}
    doubts = dict(effects)

    def explained() -> Floats:
        return np.sum([effects[column][at] for column, at in codes.items()], axis=0)

    for _ in range(_BACKFITS):
        inner = fit_warped(replace(problem, x=others, y=problem.y - explained()))
        residuals = problem.y - inner.predict(others)
        for column, at in codes.items():
            own = residuals - explained() + effects[column][at]
            effects[column], doubts[column] = _shrunk_means(at, own, len(effects[column]))
    trend = Trend(*(_tabulated(tables, others.shape[1]) for tables in (effects, doubts)))
    return _joined(inner, trend, problem.x)


def _shrunk_means(groups: Ints, values: Floats, n_groups: int) -> tuple[Floats, Floats]:
    """Posterior means and variances in a one-way model of random effects."""
    counts, means = np.bincount(groups, minlength=n_groups), group_means(groups, values, n_groups)
    spare = len(values) - np.count_nonzero(counts)
    within = np.sum((values - means[groups]) ** 2) / spare if spare else values.var()
    within = max(float(within), 1e-12)
    excess = float(np.mean(means[counts > 0] ** 2 - within / counts[counts > 0]))
    between = max(excess, 1e-3 * within)
    variances = 1 / (1 / between + counts / within)
    return variances * counts / within * means, variances


def _tabulated(tables: dict[int, Floats], n_columns: int) -> Additive:
    by_column = {column: table[:, None] for column, table in tables.items()}
    return Additive(np.zeros(1), np.zeros((1, n_columns, 1)), by_column)


def _linear_trend(problem: Problem) -> tuple[Trend, float]:
    """Ridge regression at the penalty that generalised cross-validation picks, and its error."""
    rows = sample_indices(len(problem.y), 2 * MAX_SEARCH_ROWS, problem.seed)
    x, y, columns = problem.x[rows], problem.y[rows], np.flatnonzero(problem.varying)
    features = Features(x, problem.n_choices, columns, degree=1)
    left, singular, right = np.linalg.svd(features.matrix, full_matrices=False)
    projected = left.T @ (y - y.mean())
    kept = singular**2 / (singular**2 + _PENALTIES[:, None])
    squares = np.sum((y[:, None] - y.mean() - left @ (kept * projected).T) ** 2, axis=0)
    spare = np.maximum(len(y) - 1 - 1.4 * kept.sum(axis=1), 1e-3)  # 1.4 guards against overfitting
    errors = squares * len(y) / spare**2
    best = errors.argmin()
    inverse = 1 / (singular**2 + _PENALTIES[best])
    function = features.function(
        (right.T @ (inverse * singular * projected))[:, None], y.mean()[None]
    )
    # A slope's doubt counts with the square of the distance from the middle.
    slopes = features.function(np.sqrt(errors[best] * (right.T**2 @ inverse))[:, None], np.zeros(1))
    squared = np.concatenate([0 * slopes.coefficients, slopes.coefficients**2])
    doubts = Additive(np.zeros(1), squared, {c: t**2 / 4 for c, t in slopes.tables.items()})
    return Trend(function, doubts), float(errors[best])


def _joined(inner: Surrogate, trend: Trend, x: Floats) -> WithOffsets:
    parts = np.array([trend.function.terms((c,), x[:, [c]]).var() for c in range(x.shape[1])])
    return WithOffsets(inner, trend, parts / max(parts.sum() + inner.predict(x).var(), 1e-300))

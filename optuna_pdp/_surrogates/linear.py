"""Additive models: functions that are a sum of one term for each column.

They serve as the surrogate "ridge", as the gate of the mixture, and as a trend beside the default
model's process, for what its inducing points cannot hold.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._surrogates.base import Average, Columns, Draws, Surrogate, TrainingData
from optuna_pdp._utils.arrays import Floats, Ints, group_means, sample_indices

_MOST_TREND_ROWS = 4000  # bounds the time of the singular value decomposition
_PENALTIES = np.logspace(-3, 4, 29)  # that a trend chooses among: four to a power of ten
_OVERFIT_GUARD = 1.4  # a factor on the degrees of freedom that cross-validation charges for
_BACKFITTING_ROUNDS = 3  # the effects of several columns settle within a few


@dataclass(frozen=True, eq=False)
class Additive:
    """The function intercept + Σ_d term_d(x_d), with K outputs.

    A number's term is a polynomial in x_d - 1/2, and each choice has an effect of its own.
    """

    intercept: Floats  # (K,)
    coefficients: Floats  # (degree, D, K), from the first power on
    choice_effects: dict[int, Floats]  # (choices, K), by categorical column

    def __call__(self, x: Floats) -> Floats:
        """Return the function's values, shape (n, K)."""
        all_columns = tuple(range(x.shape[1]))
        return self.intercept + self.terms(all_columns, x)

    def terms(self, columns: Columns, values: Floats) -> Floats:
        """Return the sum of these columns' terms at `values` (n, S), shape (n, K)."""
        by_power = [
            (values - 0.5) ** power @ coefficients
            for power, coefficients in enumerate(self.coefficients[:, list(columns)], start=1)
        ]
        total = np.sum(by_power, axis=0)
        for index, column in enumerate(columns):
            if column in self.choice_effects:
                codes = values[:, index].astype(int)
                total += self.choice_effects[column][codes]
        return total


class Features:
    """A design matrix of z-scores: the powers of each number, and an indicator for each choice."""

    def __init__(self, data: TrainingData, columns: Ints, degree: int) -> None:
        self._n_choices = data.n_choices
        self._columns = columns
        self._degree = degree
        by_column = [self._expand(data.x, column) for column in columns]
        self._ends = np.cumsum([features.shape[1] for features in by_column])
        self.matrix = np.hstack(by_column, dtype=float)
        self._means = self.matrix.mean(axis=0)
        # An infinite scale turns a constant feature into zeros, and its weight too.
        varies = np.ptp(self.matrix, axis=0) > 1e-9
        self._scales = np.where(varies, self.matrix.std(axis=0), np.inf)
        self.matrix -= self._means
        self.matrix /= self._scales

    def to_function(self, weights: Floats, intercept: Floats) -> Additive:
        """Return `intercept + matrix @ weights` as a function of the original columns."""
        weights = weights / self._scales[:, None]
        weights_by_column = np.split(weights, self._ends[:-1])
        coefficients = np.zeros((self._degree, len(self._n_choices), len(intercept)))
        choice_effects = {}
        for column, column_weights in zip(self._columns, weights_by_column, strict=True):
            if self._n_choices[column]:
                choice_effects[int(column)] = column_weights
            else:
                coefficients[:, column] = column_weights
        return Additive(intercept - self._means @ weights, coefficients, choice_effects)

    def _expand(self, x: Floats, column: int) -> np.ndarray:
        """Return one column's features, before they are z-scored."""
        values = x[:, [column]]
        if self._n_choices[column]:
            return values == np.arange(self._n_choices[column])
        return (values - 0.5) ** np.arange(1, self._degree + 1)


class AdditiveSurrogate(Surrogate):
    """An additive function with one output, as a surrogate."""

    def __init__(self, function: Additive) -> None:
        self.function = function

    def predict(self, x: Floats) -> Floats:
        return self.function(x)[:, 0]

    def average_over(self, background: Floats) -> Average:
        return _AdditiveAverage(self, background)


class _AdditiveAverage(Average):
    """Every row's curve is the set columns' terms, shifted by that row's other terms."""

    def __init__(self, surrogate: AdditiveSurrogate, background: Floats) -> None:
        super().__init__(surrogate, background)
        self._function = surrogate.function
        self._predictions = surrogate.function(background)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return self._other_terms(columns) + self._function.terms(columns, points).T

    def mean(self, columns: Columns, points: Floats) -> Floats:
        return self._other_terms(columns).mean() + self._function.terms(columns, points)[:, 0]

    def _other_terms(self, columns: Columns) -> Floats:
        """Return each background row's prediction without these columns' terms, shape (n, 1)."""
        set_terms = self._function.terms(columns, self.background[:, list(columns)])
        return self._predictions - set_terms


class Ridge(AdditiveSurrogate):
    """scikit-learn's ridge regression on z-scores. Its partial dependence is a line or a plane."""

    def __init__(self, data: TrainingData) -> None:
        from sklearn import linear_model

        features = Features(data, np.flatnonzero(data.varying), degree=1)
        ridge = linear_model.Ridge(alpha=1.0).fit(features.matrix, data.y)
        super().__init__(features.to_function(ridge.coef_[:, None], np.array([ridge.intercept_])))


class Trend(AdditiveSurrogate):
    """A slope for each number and an effect for each choice, with independent normal errors."""

    has_variance = True

    def __init__(self, function: Additive, deviations: Additive, x: Floats) -> None:
        """Take the function, each slope's and effect's standard deviation, and the inputs."""
        super().__init__(function)
        self._deviations = deviations
        # By column, how much its term varies over the inputs:
        self.term_variances = np.array(
            [function.terms((column,), x[:, [column]]).var() for column in range(x.shape[1])]
        )
        # An error in a slope gives a variance that grows with the square of x_d - 1/2.
        linear = np.zeros_like(deviations.coefficients)
        quadratic = deviations.coefficients**2
        self.variance_function = Additive(
            np.zeros(1),
            np.concatenate([linear, quadratic]),
            {column: effects**2 for column, effects in deviations.choice_effects.items()},
        )

    def variance(self, x: Floats) -> Floats:
        return self.variance_function(x)[:, 0]

    def draws(self, count: int, seed: int) -> Draws:
        """Return functions with random errors. The second half mirrors the first."""
        rng = np.random.default_rng([seed, 2])

        def sample_errors(deviations: Floats) -> Floats:
            half = deviations * rng.standard_normal((*deviations.shape[:-1], count // 2))
            return np.concatenate([half, -half], axis=-1)

        choice_errors = {
            column: sample_errors(deviations)
            for column, deviations in self._deviations.choice_effects.items()
        }
        slope_errors = sample_errors(self._deviations.coefficients)
        errors = Additive(np.zeros(count), slope_errors, choice_errors)
        return lambda x, base=None: (self.function(x) + errors(x)).T

    def average_over(self, background: Floats) -> Average:
        return _TrendAverage(self, background)


class _TrendAverage(_AdditiveAverage):
    """An additive average that also has a variance."""

    def __init__(self, trend: Trend, background: Floats) -> None:
        super().__init__(trend, background)
        self._variance_function = trend.variance_function

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        """Return the set columns' variance, plus the others' as if each row erred on its own."""
        variance = self._variance_function
        background = self.background
        of_others = variance(background) - variance.terms(columns, background[:, list(columns)])
        of_set = variance.terms(columns, points)[:, 0]
        return of_set + max(0.0, of_others.mean()) / len(background)


def fit_linear_trend(data: TrainingData) -> tuple[Trend, float]:
    """Fit a ridge regression, and return it with its expected squared error on a new row.

    Generalised cross-validation picks the penalty and estimates that error.
    """
    sample = data.subset(sample_indices(len(data.y), _MOST_TREND_ROWS, data.seed))
    y = sample.y
    features = Features(sample, np.flatnonzero(data.varying), degree=1)
    left, singular, right = np.linalg.svd(features.matrix, full_matrices=False)
    projected = left.T @ (y - y.mean())

    # One decomposition gives the fit at every penalty.
    shrinkage = singular**2 / (singular**2 + _PENALTIES[:, None])
    residuals = y[:, None] - y.mean() - left @ (shrinkage * projected).T
    spare_degrees = np.maximum(len(y) - 1 - _OVERFIT_GUARD * shrinkage.sum(axis=1), 1e-3)
    errors = np.sum(residuals**2, axis=0) * len(y) / spare_degrees**2
    best = errors.argmin()

    inverse_eigenvalues = 1 / (singular**2 + _PENALTIES[best])
    weights = right.T @ (inverse_eigenvalues * singular * projected)
    function = features.to_function(weights[:, None], np.array([y.mean()]))
    weight_deviations = np.sqrt(errors[best] * (right.T**2 @ inverse_eigenvalues))
    deviations = features.to_function(weight_deviations[:, None], np.zeros(1))
    # A choice's indicator lies at most half a unit from its middle.
    halved = {column: effects / 2 for column, effects in deviations.choice_effects.items()}
    trend = Trend(function, replace(deviations, choice_effects=halved), sample.x)
    return trend, float(errors[best])


def fit_choice_effects(data: TrainingData, columns: Ints, residuals: Floats) -> Trend:
    """Fit an effect for each choice of these columns, shrunk as far as noise explains them."""
    codes_by_column = {int(column): data.x[:, column].astype(np.intp) for column in columns}
    effects = {column: np.zeros(data.n_choices[column]) for column in codes_by_column}
    deviations = {}
    unexplained = residuals - residuals.mean()
    for _ in range(_BACKFITTING_ROUNDS):
        for column, codes in codes_by_column.items():
            with_column = unexplained + effects[column][codes]
            n_choices = data.n_choices[column]
            effects[column], deviations[column] = _shrunk_means(codes, with_column, n_choices)
            unexplained = with_column - effects[column][codes]

    def as_function(by_column: dict[int, Floats]) -> Additive:
        no_slopes = np.zeros((1, data.x.shape[1], 1))
        with_one_output = {column: values[:, None] for column, values in by_column.items()}
        return Additive(np.zeros(1), no_slopes, with_one_output)

    return Trend(as_function(effects), as_function(deviations), data.x)


def explained_by_other_columns(data: TrainingData, categorical_columns: Ints) -> Floats:
    """Return the part of `data.y` that a cubic in each of the other columns explains.

    The fit is by least squares, with a mean of its own for each choice of the given columns.
    """
    other_columns = np.setdiff1d(np.flatnonzero(data.varying), categorical_columns)
    if not len(other_columns):
        return np.zeros(len(data.y))
    features = Features(data, other_columns, degree=3).matrix

    # Taking each choice's mean out of the values and the features stands for fitting those means.
    centred = np.vstack([data.y, features.T])
    codes_by_column = data.x[:, categorical_columns].T.astype(np.intp)
    for _ in range(_BACKFITTING_ROUNDS):
        for codes in codes_by_column:
            centred -= np.array([group_means(codes, values)[codes] for values in centred])
    y = centred[0]
    design = centred[1:]
    gram = design @ design.T + 1e-6 * np.eye(len(design))
    return features @ np.linalg.solve(gram, design @ y)


def _shrunk_means(groups: Ints, values: Floats, n_groups: int) -> tuple[Floats, Floats]:
    """Return each group's posterior mean and standard deviation, as one-way random effects."""
    counts = np.bincount(groups, minlength=n_groups)
    means = group_means(groups, values, n_groups)
    is_seen = counts > 0

    spare_degrees = len(values) - np.count_nonzero(counts)
    if spare_degrees:
        mean_square = np.sum((values - means[groups]) ** 2) / spare_degrees
    else:
        mean_square = values.var()
    variance_within = max(float(mean_square), 1e-12)
    excess = float(np.mean(means[is_seen] ** 2 - variance_within / counts[is_seen]))
    variance_between = max(excess, 1e-3 * variance_within)

    variances = 1 / (1 / variance_between + counts / variance_within)
    return variances * counts / variance_within * means, np.sqrt(variances)

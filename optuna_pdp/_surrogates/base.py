"""What a surrogate must do, and the brute-force averages that follow from it.

Inputs `x` are (n, D): numbers scaled to [0, 1], and for a categorical its code 0, 1, 2, ...
Targets are standardised, except that a multiplicative one keeps its zero.
`columns` names the S inputs that are set, and `points` (G, S) holds the values that they are
set to.

Cross-validation folds that keep repeats of a point together.

Surrogates made of another: one kept within [0, 1], and one without its hidden inputs.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from optuna_pdp._utils.arrays import Bools, Floats, Ints, blocks, point_ids

Columns = tuple[int, ...]
Band = tuple[Floats, Floats]  # the lower and the upper edge

Z_95 = 1.96


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Training data, and the options that a surrogate may read."""

    x: Floats
    y: Floats
    n_choices: Ints  # by column; 0 for a number
    backend: str = "numpy"
    n_inducing: int = 100
    seed: int = 0
    on_step: Callable[[], object] = lambda: None  # called as work advances
    is_probability: bool = False  # y is 0 or 1, and is not standardised
    is_discrete: bool = False  # no parameter has values between those that were tried
    is_multiplicative: bool = False  # y has one sign, and is modelled through its logarithm
    limits: tuple[float, float] = (-np.inf, np.inf)  # which y cannot pass, by its nature
    runs: Ints | None = None  # by row, its run's number, where runs gave several rows
    extra_noise: Floats | None = None  # by row, a known variance beside the noise that is fitted
    n_context: int = 0  # the last columns, which are no parameters
    is_for_scoring: bool = False  # only the mean is read, so refinements may be skipped

    @property
    def varying(self) -> Bools:
        return np.ptp(self.x, axis=0) > 0

    def subset(self, rows: Ints) -> TrainingData:
        runs = None if self.runs is None else self.runs[rows]
        extra_noise = None if self.extra_noise is None else self.extra_noise[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], runs=runs, extra_noise=extra_noise)


class Draws(Protocol):
    """Whole functions drawn from a model, which can be evaluated anywhere."""

    def __call__(self, x: Floats, base: Floats | None = None) -> Floats:
        """The functions at `x`, shape (count, n).

        If `x` is several copies of `base`, one after another, with few columns changed, then
        passing `base` makes the cost independent of the number of columns.
        """


class Anova(Protocol):
    """A function's variance by source, in any one unit."""

    def effects(self) -> tuple[float, Floats, Floats]:
        """The whole variance, and each column's first-order and total part of it."""

    def pairs(self, pairs: Sequence[tuple[int, int]]) -> Floats:
        """The parts that only two columns together explain."""


@dataclass(frozen=True, eq=False)
class BandSpec:
    """Which variance a band shows."""

    kind: str  # one of the catalog's bands
    centroids: Floats | None = None  # for "centroid": the inputs at each point
    sample: Ints | None = None  # for "monte_carlo": which rows

    def at(self, part: slice) -> BandSpec:
        """For some of the points."""
        return self if self.centroids is None else replace(self, centroids=self.centroids[part])


class Surrogate(abc.ABC):
    has_variance = False
    has_covariance = False
    has_exact_anova = False
    # The nats by which the model beats one that knows no parameter, where it can tell.
    evidence: float | None = None

    @abc.abstractmethod
    def predict(self, x: Floats) -> Floats:
        """The mean f(x), shape (n,)."""

    def variance(self, x: Floats) -> Floats:
        """The latent variance σ²(x), without observation noise."""
        raise NotImplementedError

    def run_variance(self, x: Floats) -> Floats:
        """That of one run about f(x). It comes with `variance`."""
        return np.zeros(len(x))

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        """95%, for f(x) or for one new run. It comes with `variance`."""
        half_width = Z_95 * np.sqrt(self.variance(x) + of_a_run * self.run_variance(x))
        mean = self.predict(x)
        return mean - half_width, mean + half_width

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        """An even `count` of functions that agree with the data; with `of_runs`, each with the
        noise of one run. Without covariances, each follows one quantile of the predictions; and
        without a variance, all are the mean."""
        from scipy.special import ndtri

        quantiles = ndtri((np.arange(count)[:, None] + 0.5) / count)

        def at_quantiles(x: Floats, base: Floats | None = None) -> Floats:
            variance = np.zeros(len(x))
            if self.has_variance:
                variance = self.variance(x) + of_runs * self.run_variance(x)
            return self.predict(x) + quantiles * np.sqrt(variance)

        return at_quantiles

    def uncalibrated(self) -> Surrogate:
        """The same model, without the factor that widens its variance for intervals."""
        return self

    def gaussian_process(self) -> Surrogate:
        """The process that holds its covariances."""
        raise NotImplementedError

    def relevance(self) -> Floats:
        """ARD's θ = 1/ℓ² by column, with ℓ in units of the column's range."""
        raise NotImplementedError

    def anova(self, quadratures: Sequence[tuple[Floats, Floats]]) -> Anova:
        """Exact, for independent columns with these nodes and weights."""
        raise NotImplementedError

    def predict_mixed(self, a: Floats, b: Floats, taken: Sequence[Columns]) -> Floats:
        """For each set of columns, the mean at `a` with those columns from `b`; (sets, n)."""
        masks = (np.isin(np.arange(a.shape[1]), columns) for columns in taken)
        return np.array([self.predict(np.where(mask, b, a)) for mask in masks])

    def over(self, rows: Floats) -> Average:
        """Averages over these background rows. Override it with something quicker."""
        return Average(self, rows)

    def ignores(self, column: int) -> bool:
        """True if predictions are known not to depend on the column."""
        return False


class Average:
    """Averages by their definitions: the fallback of every surrogate, and the tests' oracle."""

    def __init__(self, surrogate: Surrogate, rows: Floats) -> None:
        self._surrogate = surrogate
        self.rows = rows

    def individual(self, columns: Columns, points: Floats) -> Floats:
        """f(v, x_C,i), shape (n, G)."""
        return np.hstack(list(self._evaluate(self._surrogate.predict, columns, points)))

    def mean(self, columns: Columns, points: Floats) -> Floats:
        """(1/n) Σ_i f(v, x_C,i), shape (G,)."""
        parts = blocks(len(points), len(self.rows), 1 << 22)
        return np.concatenate([self.individual(columns, points[p]).mean(axis=0) for p in parts])

    def mean_variance(self, columns: Columns, points: Floats) -> Floats:
        """(1/n) Σ_i σ²(v, x_C,i), shape (G,)."""
        parts = self._evaluate(self._surrogate.variance, columns, points)
        return np.concatenate([part.mean(axis=0) for part in parts])

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        """Var[(1/n) Σ_i f(v, x_C,i)], shape (G,), where the model has covariances."""
        raise NotImplementedError

    def variance(self, spec: BandSpec, columns: Columns, points: Floats) -> Floats:
        if spec.centroids is not None:
            return self._surrogate.variance(spec.centroids)
        if spec.sample is not None:
            return self._surrogate.over(self.rows[spec.sample]).mean_variance(columns, points)
        compute = self.variance_of_mean if spec.kind == "posterior" else self.mean_variance
        return compute(columns, points)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        """95%, around the result of `mean`."""
        half_width = Z_95 * np.sqrt(self.variance(spec, columns, points))
        return mean - half_width, mean + half_width

    def _evaluate(
        self, function: Callable[[Floats], Floats], columns: Columns, points: Floats
    ) -> Iterator[Floats]:
        for part in blocks(len(points), self.rows.size, 1 << 21):
            x = np.repeat(self.rows[:, None, :], len(points[part]), axis=1)
            x[:, :, list(columns)] = points[part]
            yield function(x.reshape(-1, x.shape[2])).reshape(len(self.rows), -1)


class Flat(Surrogate):
    """The model where nothing varies, in the target or in the inputs: the mean, everywhere."""

    def __init__(self, n_columns: int) -> None:
        self._n_columns = n_columns

    def relevance(self) -> Floats:
        return np.zeros(self._n_columns)

    def predict(self, x: Floats) -> Floats:
        return np.zeros(len(x))

    def ignores(self, column: int) -> bool:
        return True


def assign_folds(x: Floats, n_folds: int, seed: int) -> Ints:
    ids = point_ids(x)
    return (np.random.default_rng(seed).permutation(ids.max() + 1) % n_folds)[ids]


class Clipped(Surrogate):
    """A probability, from a regression on the standardised outcomes."""

    def __init__(self, inner: Surrogate, offset: float, scale: float) -> None:
        self.inner, self.offset, self.scale = inner, offset, scale
        self.has_variance = inner.has_variance

    def restore(self, standardised: Floats) -> Floats:
        return np.clip(self.offset + self.scale * standardised, 0.0, 1.0)

    def predict(self, x: Floats) -> Floats:
        return self.restore(self.inner.predict(x))

    def variance(self, x: Floats) -> Floats:
        return self.scale**2 * self.inner.variance(x)

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        lower, upper = map(self.restore, self.inner.interval(x, of_a_run))
        return lower, upper

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        inner = self.inner.draws(count, seed, of_runs)
        return lambda x, base=None: self.restore(inner(x, base))

    def relevance(self) -> Floats:
        return self.inner.relevance()

    def over(self, rows: Floats) -> Average:
        return _ClippedAverage(self, rows)

    def ignores(self, column: int) -> bool:
        return self.inner.ignores(column)


class _ClippedAverage(Average):
    def __init__(self, clipped: Clipped, rows: Floats) -> None:
        super().__init__(clipped, rows)
        self._clipped, self._inner = clipped, clipped.inner.over(rows)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return self._clipped.restore(self._inner.individual(columns, points))

    def variance(self, spec: BandSpec, columns: Columns, points: Floats) -> Floats:
        return self._clipped.scale**2 * self._inner.variance(spec, columns, points)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        lower, upper = np.clip(super().band(spec, columns, points, mean), 0.0, 1.0)
        return lower, upper


class Marginal(Surrogate):
    """The mean over some values of the inner surrogate's last columns."""

    def __init__(self, inner: Surrogate, hidden_values: Floats) -> None:
        self.inner, self.fixed_features = inner, hidden_values
        self.evidence = inner.evidence
        self.has_variance = inner.has_variance
        self.has_covariance = inner.has_covariance
        self.has_exact_anova = inner.has_exact_anova and len(hidden_values) == 1

    def extended(self, x: Floats) -> Floats:
        """All rows with the first hidden values, then all with the second, and so on."""
        return np.hstack(
            [np.tile(x, (len(self.fixed_features), 1)), self.fixed_features.repeat(len(x), axis=0)]
        )

    def folded(self, values: Floats) -> Floats:
        return values.reshape(len(self.fixed_features), -1, *values.shape[1:]).mean(axis=0)

    def predict(self, x: Floats) -> Floats:
        return self.folded(self.inner.predict(self.extended(x)))

    def predict_mixed(self, a: Floats, b: Floats, taken: Sequence[Columns]) -> Floats:
        return self.folded(self.inner.predict_mixed(self.extended(a), self.extended(b), taken).T).T

    def variance(self, x: Floats) -> Floats:
        return self.folded(self.inner.variance(self.extended(x)))

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        """A run has one of the hidden values, so their spread is part of its noise."""
        extended = self.extended(x)
        lower, upper = map(self.folded, self.inner.interval(extended, of_a_run))
        if not of_a_run or len(self.fixed_features) == 1:
            return lower, upper
        means = self.inner.predict(extended).reshape(len(self.fixed_features), -1)
        mean = means.mean(axis=0)
        below = np.hypot(mean - lower, mean - means.min(axis=0))
        return mean - below, mean + np.hypot(upper - mean, means.max(axis=0) - mean)

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        inner = self.inner.draws(count, seed, of_runs)

        def averaged(x: Floats, base: Floats | None = None) -> Floats:
            if base is None and len(self.fixed_features) > 1:
                base = x
            first = None if base is None else self.extended(base)[: len(base)]
            return self.folded(inner(self.extended(x), first).T).T

        return averaged

    def run_variance(self, x: Floats) -> Floats:
        return self.folded(self.inner.run_variance(self.extended(x)))

    def uncalibrated(self) -> Surrogate:
        return Marginal(self.inner.uncalibrated(), self.fixed_features)

    def gaussian_process(self) -> Surrogate:
        """It takes the hidden inputs too."""
        return self.inner.gaussian_process()

    def relevance(self) -> Floats:
        return self.inner.relevance()[: -self.fixed_features.shape[1]]

    def anova(self, quadratures: Sequence[tuple[Floats, Floats]]) -> Anova:
        return self.inner.anova([*quadratures, *((at, np.ones(1)) for at in self.fixed_features.T)])

    def over(self, rows: Floats) -> Average:
        return _MarginalAverage(self, rows)

    def ignores(self, column: int) -> bool:
        return self.inner.ignores(column)


class _MarginalAverage(Average):
    def __init__(self, marginal: Marginal, rows: Floats) -> None:
        super().__init__(marginal, rows)
        self._marginal, self._inner = marginal, marginal.inner.over(marginal.extended(rows))

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return self._marginal.folded(self._inner.individual(columns, points))

    def mean(self, columns: Columns, points: Floats) -> Floats:
        return self._inner.mean(columns, points)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        if spec.centroids is not None:
            spec = replace(spec, centroids=self._marginal.extended(spec.centroids)[: len(points)])
        return self._inner.band(spec, columns, points, mean)

"""What a surrogate must do, the brute-force averages that follow from it, and two wrappers.

Every module of this package uses these names:

x            the inputs, shape (n, D): a number scaled to [0, 1], a choice as its code 0, 1, 2, ...
             A *row* is one row of `x`, and a *column* is one input.
y            the target, standardised, except that a multiplicative one keeps its zero
columns      the S inputs that a partial dependence sets; C stands for all the others
points       the values v that those inputs are set to, shape (G, S)
background   the inputs x_i that a partial dependence averages over, shape (n, D)
context      the last columns of `x` where they are no parameters, such as the step of a report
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

Z_95 = 1.96  # standard deviations from the mean to either end of a 95% interval
_INPUTS_AT_ONCE = 1 << 21  # numbers; keeps the inputs of a brute-force average to 16 MB
_PREDICTIONS_AT_ONCE = 1 << 22  # keeps the predictions that wait to be averaged to 32 MB


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The inputs and values that a surrogate learns from, and the options that it may read."""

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
    known_noise: Floats | None = None  # by row, a further standard deviation, in the units of y
    denoised: Floats | None = None  # by row, an estimate of y without that noise; by default y
    n_context: int = 0  # how many of the last columns are no parameters
    is_for_scoring: bool = False  # only the mean is read, so refinements may be skipped

    @property
    def varying(self) -> Bools:
        """Which columns have more than one value."""
        return np.ptp(self.x, axis=0) > 0

    @property
    def categorical(self) -> Bools:
        """Which columns hold choices."""
        return self.n_choices > 0

    @property
    def fixed_variances(self) -> Floats | None:
        """Each row's variance that is not fitted, for a process that learns `y` as it is."""
        if self.known_noise is None:
            return self.extra_noise
        return self.known_noise**2 + (0.0 if self.extra_noise is None else self.extra_noise)

    def subset(self, selected: Ints | Bools) -> TrainingData:
        """Return the data of the rows that these indices, or this mask, select."""
        return replace(
            self,
            x=self.x[selected],
            y=self.y[selected],
            runs=None if self.runs is None else self.runs[selected],
            extra_noise=None if self.extra_noise is None else self.extra_noise[selected],
            known_noise=None if self.known_noise is None else self.known_noise[selected],
            denoised=None if self.denoised is None else self.denoised[selected],
        )


class Surrogate(abc.ABC):
    """A fitted regression model. Only `predict` is required; the attributes say what else works."""

    has_variance = False  # `variance`, `run_variance` and `interval` work
    has_covariance = False  # `gaussian_process` works, and the draws can compare two settings
    # The nats by which the model beats one that knows no parameter, where it can tell.
    evidence: float | None = None

    @abc.abstractmethod
    def predict(self, x: Floats) -> Floats:
        """Return the mean f(x), shape (n,)."""

    def variance(self, x: Floats) -> Floats:
        """Return the variance σ²(x) of the function's value, without the noise of a run."""
        raise NotImplementedError

    def run_variance(self, x: Floats) -> Floats:
        """Return the variance of one run's result about f(x), or zeros if it is not modelled."""
        return np.zeros(len(x))

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        """Return the 95% interval of f(x), or with `of_a_run` that of one new run's result."""
        variance = self.variance(x)
        if of_a_run:
            variance = variance + self.run_variance(x)
        half_width = Z_95 * np.sqrt(variance)
        mean = self.predict(x)
        return mean - half_width, mean + half_width

    def draws(self, count: int, seed: int) -> Draws:
        """Return `count` functions that agree with the data. The count must be even.

        This fallback needs no covariances: each function follows one quantile of the predictions.
        Without a variance, all are the mean.
        """
        from scipy.special import ndtri

        z_scores = ndtri((np.arange(count)[:, None] + 0.5) / count)

        def at_quantiles(x: Floats, base: Floats | None = None) -> Floats:
            variance = self.variance(x) if self.has_variance else np.zeros(len(x))
            return self.predict(x) + z_scores * np.sqrt(variance)

        return at_quantiles

    def uncalibrated(self) -> Surrogate:
        """Return the same model, without the factor that widens its variance for intervals."""
        return self

    def gaussian_process(self) -> Surrogate:
        """Return the Gaussian process that holds the model's covariances."""
        raise NotImplementedError

    def relevance(self) -> Floats:
        """Return ARD's θ = 1/ℓ² for each column, with ℓ in units of the column's range."""
        raise NotImplementedError

    def predict_mixed(self, a: Floats, b: Floats, column_sets: Sequence[Columns]) -> Floats:
        """Predict at `a` with some columns taken from `b`, once for each set; shape (sets, n)."""
        predictions = []
        for columns in column_sets:
            is_from_b = np.isin(np.arange(a.shape[1]), columns)
            predictions.append(self.predict(np.where(is_from_b, b, a)))
        return np.array(predictions)

    def average_over(self, background: Floats) -> Average:
        """Return the model's averages over these inputs. Override it with something quicker."""
        return Average(self, background)

    def ignores(self, column: int) -> bool:
        """Return whether predictions are known not to depend on the column."""
        return False


class Draws(Protocol):
    """Whole functions drawn from a model, which can be evaluated anywhere."""

    def __call__(self, x: Floats, base: Floats | None = None) -> Floats:
        """Return each function's values at `x`, shape (count, n).

        If `x` is several copies of `base`, one after another, with few columns changed, then
        passing `base` makes the cost independent of the number of columns.
        """


@dataclass(frozen=True, eq=False)
class BandSpec:
    """Which variance a curve's band shows, and what is needed to compute it."""

    kind: str  # one of `catalog.BANDS`
    centroids: Floats | None = None  # for "centroid": the inputs at each point
    sample: Ints | None = None  # for "monte_carlo": indices into the background

    def for_points(self, part: slice) -> BandSpec:
        """Return the same specification for a slice of the points."""
        if self.centroids is None:
            return self
        return replace(self, centroids=self.centroids[part])


class Average:
    """A surrogate's partial dependence, computed from its definition.

    It is the fallback of every surrogate, and the oracle against which quicker ones are tested.
    """

    def __init__(self, surrogate: Surrogate, background: Floats) -> None:
        self._surrogate = surrogate
        self.background = background

    def individual(self, columns: Columns, points: Floats) -> Floats:
        """Return each background row's own curve f(v, x_C,i), shape (n, G)."""
        return np.hstack(list(self._evaluate(self._surrogate.predict, columns, points)))

    def mean(self, columns: Columns, points: Floats) -> Floats:
        """Return the partial dependence (1/n) Σ_i f(v, x_C,i), shape (G,)."""
        parts = blocks(len(points), len(self.background), _PREDICTIONS_AT_ONCE)
        means = [self.individual(columns, points[part]).mean(axis=0) for part in parts]
        return np.concatenate(means)

    def mean_variance(self, columns: Columns, points: Floats) -> Floats:
        """Return the mean of the rows' variances, (1/n) Σ_i σ²(v, x_C,i), shape (G,)."""
        parts = self._evaluate(self._surrogate.variance, columns, points)
        return np.concatenate([variances.mean(axis=0) for variances in parts])

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        """Return the variance of the partial dependence, shape (G,). It needs covariances."""
        raise NotImplementedError

    def variance(self, spec: BandSpec, columns: Columns, points: Floats) -> Floats:
        """Return the variance that `spec` asks for at each point, shape (G,)."""
        if spec.centroids is not None:
            return self._surrogate.variance(spec.centroids)
        if spec.sample is not None:
            over_sample = self._surrogate.average_over(self.background[spec.sample])
            return over_sample.mean_variance(columns, points)
        if spec.kind == "posterior":
            return self.variance_of_mean(columns, points)
        return self.mean_variance(columns, points)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        """Return the 95% band around `mean`, which is the partial dependence at these points."""
        half_width = Z_95 * np.sqrt(self.variance(spec, columns, points))
        return mean - half_width, mean + half_width

    def _evaluate(
        self, function: Callable[[Floats], Floats], columns: Columns, points: Floats
    ) -> Iterator[Floats]:
        """Yield the function at every background row and point, in blocks of points."""
        background = self.background
        for part in blocks(len(points), background.size, _INPUTS_AT_ONCE):
            x = np.repeat(background[:, None, :], len(points[part]), axis=1)
            x[:, :, list(columns)] = points[part]
            values = function(x.reshape(-1, x.shape[2]))
            yield values.reshape(len(background), -1)


class Flat(Surrogate):
    """The model where nothing varies, in the target or in the inputs: the mean, everywhere."""

    def __init__(self, n_columns: int) -> None:
        self._n_columns = n_columns

    def predict(self, x: Floats) -> Floats:
        return np.zeros(len(x))

    def relevance(self) -> Floats:
        return np.zeros(self._n_columns)

    def ignores(self, column: int) -> bool:
        return True


class Clipped(Surrogate):
    """A probability from a regression on standardised outcomes, clipped to [0, 1]."""

    def __init__(self, inner: Surrogate, offset: float, scale: float) -> None:
        """Wrap a surrogate that has learnt (y - offset) / scale."""
        self.inner = inner
        self.offset = offset
        self.scale = scale
        self.has_variance = inner.has_variance

    def to_probability(self, standardised: Floats) -> Floats:
        """Turn values of the inner surrogate into probabilities."""
        return np.clip(self.offset + self.scale * standardised, 0.0, 1.0)

    def predict(self, x: Floats) -> Floats:
        return self.to_probability(self.inner.predict(x))

    def variance(self, x: Floats) -> Floats:
        return self.scale**2 * self.inner.variance(x)

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        lower, upper = self.inner.interval(x, of_a_run)
        return self.to_probability(lower), self.to_probability(upper)

    def draws(self, count: int, seed: int) -> Draws:
        inner_draws = self.inner.draws(count, seed)
        return lambda x, base=None: self.to_probability(inner_draws(x, base))

    def relevance(self) -> Floats:
        return self.inner.relevance()

    def average_over(self, background: Floats) -> Average:
        return _ClippedAverage(self, background)

    def ignores(self, column: int) -> bool:
        return self.inner.ignores(column)


class _ClippedAverage(Average):
    """Clips each row's curve before the mean is taken, and the band's edges after."""

    def __init__(self, clipped: Clipped, background: Floats) -> None:
        super().__init__(clipped, background)
        self._clipped = clipped
        self._inner = clipped.inner.average_over(background)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return self._clipped.to_probability(self._inner.individual(columns, points))

    def variance(self, spec: BandSpec, columns: Columns, points: Floats) -> Floats:
        return self._clipped.scale**2 * self._inner.variance(spec, columns, points)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        lower, upper = super().band(spec, columns, points, mean)
        return np.clip(lower, 0.0, 1.0), np.clip(upper, 0.0, 1.0)


class Marginal(Surrogate):
    """A surrogate of the parameters alone: another one, averaged over values of its context."""

    def __init__(self, inner: Surrogate, fixed_features: Floats) -> None:
        """Wrap `inner`. Each row of `fixed_features` is one context: values of its last columns."""
        self.inner = inner
        self.fixed_features = fixed_features
        self.evidence = inner.evidence
        self.has_variance = inner.has_variance
        self.has_covariance = inner.has_covariance

    @property
    def _n_contexts(self) -> int:
        return len(self.fixed_features)

    def in_every_context(self, x: Floats) -> Floats:
        """Return the inner surrogate's inputs: all of `x` in the first context, then the next."""
        copies = np.tile(x, (self._n_contexts, 1))
        contexts = self.fixed_features.repeat(len(x), axis=0)
        return np.hstack([copies, contexts])

    def in_first_context(self, x: Floats) -> Floats:
        """Return the inner surrogate's inputs for `x` in the first context only."""
        return self.in_every_context(x)[: len(x)]

    def mean_over_contexts(self, values: Floats) -> Floats:
        """Average values whose first axis is laid out like the rows of `in_every_context`."""
        by_context = values.reshape(self._n_contexts, -1, *values.shape[1:])
        return by_context.mean(axis=0)

    def predict(self, x: Floats) -> Floats:
        return self.mean_over_contexts(self.inner.predict(self.in_every_context(x)))

    def predict_mixed(self, a: Floats, b: Floats, column_sets: Sequence[Columns]) -> Floats:
        predictions = self.inner.predict_mixed(
            self.in_every_context(a), self.in_every_context(b), column_sets
        )
        return self.mean_over_contexts(predictions.T).T

    def variance(self, x: Floats) -> Floats:
        return self.mean_over_contexts(self.inner.variance(self.in_every_context(x)))

    def run_variance(self, x: Floats) -> Floats:
        return self.mean_over_contexts(self.inner.run_variance(self.in_every_context(x)))

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        """Return the mean of the contexts' intervals, widened for a run by the contexts' spread.

        A run happens in just one of the contexts, so their spread is part of its noise.
        """
        inputs = self.in_every_context(x)
        lower, upper = map(self.mean_over_contexts, self.inner.interval(inputs, of_a_run))
        if not of_a_run or self._n_contexts == 1:
            return lower, upper
        by_context = self.inner.predict(inputs).reshape(self._n_contexts, -1)
        mean = by_context.mean(axis=0)
        below = np.hypot(mean - lower, mean - by_context.min(axis=0))
        above = np.hypot(upper - mean, by_context.max(axis=0) - mean)
        return mean - below, mean + above

    def draws(self, count: int, seed: int) -> Draws:
        inner_draws = self.inner.draws(count, seed)

        def averaged(x: Floats, base: Floats | None = None) -> Floats:
            if base is None and self._n_contexts > 1:
                base = x  # The inner inputs are copies of `x` that differ only in their context.
            inner_base = None if base is None else self.in_first_context(base)
            values = inner_draws(self.in_every_context(x), inner_base)
            return self.mean_over_contexts(values.T).T

        return averaged

    def uncalibrated(self) -> Surrogate:
        return Marginal(self.inner.uncalibrated(), self.fixed_features)

    def gaussian_process(self) -> Surrogate:
        """Return the inner surrogate's process, whose inputs include the context."""
        return self.inner.gaussian_process()

    def relevance(self) -> Floats:
        n_context_columns = self.fixed_features.shape[1]
        return self.inner.relevance()[:-n_context_columns]

    def average_over(self, background: Floats) -> Average:
        return _MarginalAverage(self, background)

    def ignores(self, column: int) -> bool:
        return self.inner.ignores(column)


class _MarginalAverage(Average):
    """The inner surrogate's average over every background row in every context."""

    def __init__(self, marginal: Marginal, background: Floats) -> None:
        super().__init__(marginal, background)
        self._marginal = marginal
        self._inner = marginal.inner.average_over(marginal.in_every_context(background))

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return self._marginal.mean_over_contexts(self._inner.individual(columns, points))

    def mean(self, columns: Columns, points: Floats) -> Floats:
        return self._inner.mean(columns, points)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        if spec.centroids is not None:
            spec = replace(spec, centroids=self._marginal.in_first_context(spec.centroids))
        return self._inner.band(spec, columns, points, mean)


def assign_folds(x: Floats, n_folds: int, seed: int) -> Ints:
    """Return each row's cross-validation fold. Repeats of one point stay in one fold."""
    ids = point_ids(x)
    fold_by_id = np.random.default_rng(seed).permutation(ids.max() + 1) % n_folds
    return fold_by_id[ids]

"""Surrogates made of another: one kept within [0, 1], and one without its hidden inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._surrogates.protocol import (
    Ability,
    Anova,
    Average,
    Band,
    BandSpec,
    Columns,
    Draws,
    Surrogate,
)
from optuna_pdp._utils.arrays import Floats


class Clipped(Surrogate):
    """A probability, from a regression on the standardised outcomes."""

    def __init__(self, inner: Surrogate, offset: float, scale: float) -> None:
        self.inner, self.offset, self.scale = inner, offset, scale
        self.offers = inner.offers & (Ability.VARIANCE | Ability.RELEVANCE)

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
        self.inner, self.hidden_values = inner, hidden_values
        self.offers, self.evidence = inner.offers, inner.evidence
        if len(hidden_values) > 1:
            self.offers &= ~Ability.ANOVA

    def extended(self, x: Floats) -> Floats:
        """All rows with the first hidden values, then all with the second, and so on."""
        return np.hstack(
            [np.tile(x, (len(self.hidden_values), 1)), self.hidden_values.repeat(len(x), axis=0)]
        )

    def folded(self, values: Floats) -> Floats:
        return values.reshape(len(self.hidden_values), -1, *values.shape[1:]).mean(axis=0)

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
        if not of_a_run or len(self.hidden_values) == 1:
            return lower, upper
        means = self.inner.predict(extended).reshape(len(self.hidden_values), -1)
        mean = means.mean(axis=0)
        below = np.hypot(mean - lower, mean - means.min(axis=0))
        return mean - below, mean + np.hypot(upper - mean, means.max(axis=0) - mean)

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        inner = self.inner.draws(count, seed, of_runs)

        def averaged(x: Floats, base: Floats | None = None) -> Floats:
            if base is None and len(self.hidden_values) > 1:
                base = x
            first = None if base is None else self.extended(base)[: len(base)]
            return self.folded(inner(self.extended(x), first).T).T

        return averaged

    def run_variance(self, x: Floats) -> Floats:
        return self.folded(self.inner.run_variance(self.extended(x)))

    def uncalibrated(self) -> Surrogate:
        return Marginal(self.inner.uncalibrated(), self.hidden_values)

    def gaussian_process(self) -> Surrogate:
        """It takes the hidden inputs too."""
        return self.inner.gaussian_process()

    def relevance(self) -> Floats:
        return self.inner.relevance()[: -self.hidden_values.shape[1]]

    def anova(self, quadratures: Sequence[tuple[Floats, Floats]]) -> Anova:
        return self.inner.anova([*quadratures, *((at, np.ones(1)) for at in self.hidden_values.T)])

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

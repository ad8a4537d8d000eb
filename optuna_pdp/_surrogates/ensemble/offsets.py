"""Terms beside the ensemble, for what a hundred inducing points cannot hold."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._surrogates.additive import Additive, Line, LineAverage
from optuna_pdp._surrogates.joint import Process
from optuna_pdp._surrogates.protocol import (
    Z_95,
    Ability,
    Average,
    Band,
    BandSpec,
    Columns,
    Surrogate,
)


class Trend(Line):
    """One term for each column, with independent doubts."""

    offers = Ability.VARIANCE

    def __init__(self, function: Additive, doubts: Additive) -> None:
        """`doubts` gives the variance of each term."""
        super().__init__(function)
        self.doubts = doubts

    def variance(self, x: Floats) -> Floats:
        return self.doubts(x)[:, 0]

    def over(self, rows: Floats) -> Average:
        return _TrendAverage(self, rows)


class _TrendAverage(LineAverage):
    def __init__(self, trend: Trend, rows: Floats) -> None:
        super().__init__(trend, rows)
        self._doubts = trend.doubts

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        doubts, rows = self._doubts, self.rows
        others = doubts(rows) - doubts.terms(columns, rows[:, list(columns)])
        return doubts.terms(columns, points)[:, 0] + max(0.0, others.mean()) / len(rows)


class WithOffsets(Surrogate):
    offers = Ability.VARIANCE | Ability.RELEVANCE | Ability.COVARIANCE

    def __init__(self, inner: Surrogate, offsets: Surrogate, shares: Floats) -> None:
        """`shares` holds, by column, the share of the variance that the offsets explain."""
        self.inner, self.offsets, self._shares = inner, offsets, shares

    def predict(self, x: Floats) -> Floats:
        return self.inner.predict(x) + self.offsets.predict(x)

    def predict_mixed(self, a: Floats, b: Floats, taken: Sequence[Columns]) -> Floats:
        return self.inner.predict_mixed(a, b, taken) + self.offsets.predict_mixed(a, b, taken)

    def variance(self, x: Floats) -> Floats:
        return self.inner.variance(x) + self.offsets.variance(x)

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        inner, band = self.inner.predict(x), self.inner.interval(x, of_a_run)
        return _widened(band, inner, inner + self.offsets.predict(x), self.offsets.variance(x))

    def processes(self) -> list[Process]:
        return self.inner.processes()

    def relevance(self) -> Floats:
        return (1 - self._shares.sum()) * self.inner.relevance() + self._shares

    def over(self, rows: Floats) -> Average:
        return _SumAverage(self, rows)


class _SumAverage(Average):
    def __init__(self, whole: WithOffsets, rows: Floats) -> None:
        super().__init__(whole, rows)
        self._inner, self._offsets = whole.inner.over(rows), whole.offsets.over(rows)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return self._inner.individual(columns, points) + self._offsets.individual(columns, points)

    def mean(self, columns: Columns, points: Floats) -> Floats:
        return self._inner.mean(columns, points) + self._offsets.mean(columns, points)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        inner = mean - self._offsets.mean(columns, points)
        band = self._inner.band(spec, columns, points, inner)
        return _widened(band, inner, mean, self._offsets.variance(spec, columns, points))


def _widened(band: Band, centre: Floats, new_centre: Floats, variance: Floats) -> Band:
    below, above = (np.hypot(edge - centre, Z_95 * np.sqrt(variance)) for edge in band)
    return new_centre - below, new_centre + above

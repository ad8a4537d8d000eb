"""A process behind a link, and its averages over rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.protocol import (
    Z_95,
    Ability,
    Average,
    Band,
    BandSpec,
    Columns,
    Draws,
    Surrogate,
)
from optuna_pdp._surrogates.warped.link import Link
from optuna_pdp._surrogates.warped.offsets import Trend
from optuna_pdp._utils.arrays import Floats, blocks, sample_indices

_BAND_ROWS = 200  # the variance of an average costs the square of this
_BLOCK = 1 << 16
_MOST_KEPT_CORRELATIONS = 1 << 20


@dataclass(frozen=True, eq=False)
class WarpedProcess(Surrogate):
    """f = link(z), where the *latent* value z is that of the process plus the offsets."""

    process: Posterior
    link: Link
    inflation: float = 1.0  # of the process's variance, in every band, interval and draw
    offsets: Surrogate | None = None
    evidence: float | None = None

    offers = Ability.VARIANCE | Ability.RELEVANCE | Ability.COVARIANCE

    def latent(self, x: Floats) -> Floats:
        return self.process.predict(x) + (self.offsets.predict(x) if self.offsets else 0.0)

    def latent_variance(self, x: Floats) -> Floats:
        own = self.inflation * self.process.variance(x)
        return own + (self.offsets.variance(x) if self.offsets else 0.0)

    def predict(self, x: Floats) -> Floats:
        return self.link(self.latent(x))

    def variance(self, x: Floats) -> Floats:
        return self.link.slope(self.latent(x)) ** 2 * self.latent_variance(x)

    def run_variance(self, x: Floats) -> Floats:
        z, deviation = self.latent(x), np.sqrt(self.process.run_variance(x))
        return ((self.link.run(z + deviation) - self.link.run(z - deviation)) / 2) ** 2

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        z, link = self.latent(x), self.link.run if of_a_run else self.link
        reach = Z_95 * np.sqrt(self.latent_variance(x) + of_a_run * self.process.run_variance(x))
        mean = self.link(z)  # Under skewed noise it may lie beyond nearly all runs.
        return np.minimum(link(z - reach), mean), np.maximum(link(z + reach), mean)

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        paths = self.process.draws(count, seed, of_runs, self.inflation)
        offsets = self.offsets.draws(count, seed) if self.offsets else lambda x: 0.0
        link = self.link.run if of_runs else self.link
        return lambda x, base=None: link(paths(x, base) + offsets(x))

    def uncalibrated(self) -> Surrogate:
        return replace(self, inflation=1.0)

    def gaussian_process(self) -> Surrogate:
        return self.process

    def relevance(self) -> Floats:
        """A trend has no length scale, so beside one each column counts by its variance."""
        own = self.process.relevance()
        if not isinstance(self.offsets, Trend):
            return own
        variance = self.process.predict(self.process.inducing).var()
        return self.offsets.spreads + own / max(own.sum(), 1e-300) * variance

    def predict_mixed(self, a: Floats, b: Floats, taken: Sequence[Columns]) -> Floats:
        offsets = self.offsets.predict_mixed(a, b, taken) if self.offsets else 0.0
        return self.link(self.process.predict_mixed(a, b, taken) + offsets)

    def over(self, rows: Floats) -> Average:
        return _WarpedAverage(self, rows)

    def ignores(self, column: int) -> bool:
        return self.process.ignores(column) and not self.offsets


class _Correlations:
    """c_C(rows, others). The whole product is kept, and the set columns are divided out of it."""

    def __init__(self, kernel: Kernel, rows: Floats, others: Floats) -> None:
        self._kernel, self._rows, self._others = kernel, rows, others
        self._whole: Floats | None = None

    def without(self, columns: Columns, part: slice = slice(None)) -> Floats:
        kernel, rows, others = self._kernel, self._rows[part], self._others
        if len(self._rows) * len(others) > _MOST_KEPT_CORRELATIONS:
            return kernel.correlation(rows, others, set(kernel.active).difference(columns))
        if self._whole is None:
            self._whole = kernel.correlation(self._rows, others)
        factors = (kernel.factor(c, rows[:, c], others[:, c]) for c in columns)
        return self._whole[part] / math.prod(factors)


class _WarpedAverage(Average):
    def __init__(self, model: WarpedProcess, rows: Floats) -> None:
        super().__init__(model, rows)
        self._model, self._process = model, model.process
        self._sample = sample = rows[sample_indices(len(rows), _BAND_ROWS, seed=0)]
        kernel, inducing = model.process.kernel, model.process.inducing
        self._with_inducing = self._sample_with_inducing = _Correlations(kernel, rows, inducing)
        if len(sample) < len(rows):
            self._sample_with_inducing = _Correlations(kernel, sample, inducing)
        self._sample_with_itself = _Correlations(kernel, sample, sample)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return np.vstack(list(self._in_blocks(columns, points)))

    def mean(self, columns: Columns, points: Floats) -> Floats:
        sums = [
            np.sum([block.sum(axis=0) for block in self._in_blocks(columns, points[part])], axis=0)
            for part in blocks(len(points), 1, 1024)
        ]
        return np.hstack(sums) / len(self.rows)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        parts = blocks(len(points), _BAND_ROWS, 4 * _BLOCK)
        lower, upper = np.hstack(
            [self._edges(spec.at(p), columns, points[p], mean[p]) for p in parts]
        )
        return np.minimum(lower, mean), np.maximum(upper, mean)

    def _in_blocks(self, columns: Columns, points: Floats) -> Iterator[Floats]:
        process = self._process
        weighted = (process.kernel.partial(columns, points, process.inducing) * process.weights).T
        for part in blocks(len(self.rows), max(weighted.shape), _BLOCK):
            z = self._with_inducing.without(columns, part) @ weighted
            yield self._model.link(z + self._level(self.rows[part], columns, points))

    def _edges(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Floats:
        """The curve when every row's latent value moves by 1.96 of the curve's deviations."""
        model, process, link = self._model, self._process, self._model.link
        at_rows = self._sample_with_inducing.without(columns)
        at_points = process.kernel.partial(columns, points, process.inducing)
        z = at_rows @ (at_points * process.weights).T + self._level(self._sample, columns, points)
        if spec.kind == "posterior":
            # A row counts in the curve's variance as steeply as the link rises there.
            shares = link.slope(z) + 1e-300
            shares /= shares.sum(axis=0)
            prior = ((self._sample_with_itself.without(columns) @ shares) * shares).sum(axis=0)
            explained, uncertain = process.split(at_points * (shares.T @ at_rows))
            variance = process.kernel.signal * (np.maximum(prior - explained, 0.0) + uncertain)
        else:
            variance = process.over(self.rows).variance(spec, columns, points)
        variance = model.inflation * variance
        if model.offsets:
            variance += model.offsets.over(self.rows).variance(spec, columns, points)
        reach = Z_95 * np.sqrt(variance)
        moved = np.array([link(z + side * reach).mean(axis=0) for side in (-1, 0, 1)])
        # From the sample's level to that of all rows: each edge keeps its share of the way to
        # its end of the link, and so never passes a limit.
        ends = link(np.array([[-np.inf], [np.inf]]))
        room = ends - moved[1]
        shares = np.divide(moved[::2] - moved[1], room, out=np.zeros_like(room), where=room != 0)
        return np.clip(mean + shares * (ends - mean), *ends)

    def _level(self, rows: Floats, columns: Columns, points: Floats) -> Floats | float:
        """The latent value without the kernel's part."""
        offsets, mean = self._model.offsets, self._process.kernel.mean
        return mean + offsets.over(rows).individual(columns, points) if offsets else mean

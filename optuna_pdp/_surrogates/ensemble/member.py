"""One member of the ensemble, and its averages over rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._arrays import Floats, blocks, sample_indices
from optuna_pdp._surrogates.ensemble.link import Link
from optuna_pdp._surrogates.ensemble.offsets import Trend
from optuna_pdp._surrogates.ensemble.quantiles import NODES
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.protocol import BandSpec, Columns, Draws, Surrogate

MAX_BAND_ROWS = 200  # the variance of an average costs the square of this
BLOCK = 1 << 16
_MOST_KEPT_CORRELATIONS = 1 << 19  # for one member


@dataclass(frozen=True, eq=False)
class Member:
    """link(z), where the *latent* value z is that of the process plus the offsets."""

    weight: float
    process: Posterior
    link: Link
    is_straight: bool = False  # its link
    offsets: Surrogate | None = None

    def latent(self, x: Floats) -> Floats:
        return self.process.predict(x) + (self.offsets.predict(x) if self.offsets else 0.0)

    def latent_variance(self, x: Floats, inflation: float = 1.0) -> Floats:
        own = inflation * self.process.variance(x)
        return own + (self.offsets.variance(x) if self.offsets else 0.0)

    def predict_mixed(self, a: Floats, b: Floats, taken: Sequence[Columns]) -> Floats:
        offsets = self.offsets.predict_mixed(a, b, taken) if self.offsets else 0.0
        return self.link(self.process.predict_mixed(a, b, taken) + offsets)

    def draws(self, count: int, seed: int, of_runs: bool, inflation: float) -> Draws:
        paths = self.process.draws(count, seed, of_runs, inflation)
        offsets = self.offsets.draws(count, seed) if self.offsets else lambda x: 0.0
        link = self.link.run if of_runs else self.link
        return lambda x, base=None: link(paths(x, base) + offsets(x))

    def relevance(self) -> Floats:
        """Shares by column. A trend has no length scale, so its terms count by their variance."""
        own = self.process.relevance()
        own = own / max(own.sum(), 1e-300)
        if not isinstance(self.offsets, Trend):
            return own
        x, function = self.process.inducing, self.offsets.function
        parts = np.array([function.terms((c,), x[:, [c]]).var() for c in range(x.shape[1])])
        parts += own * self.process.predict(x).var()
        return parts / max(parts.sum(), 1e-300)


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


class MemberAverage:
    def __init__(self, member: Member, rows: Floats, inflation: float) -> None:
        self._member, self._rows, self._inflation = member, rows, inflation
        self._sample = sample_indices(len(rows), MAX_BAND_ROWS, seed=0)
        self._closed_form = member.process.over(rows)
        self._offsets = member.offsets.over(rows) if member.offsets else None
        kernel, inducing, sample = (
            member.process.kernel,
            member.process.inducing,
            rows[self._sample],
        )
        self._with_inducing = self._sample_with_inducing = _Correlations(kernel, rows, inducing)
        if len(sample) < len(rows):
            self._sample_with_inducing = _Correlations(kernel, sample, inducing)
        self._sample_with_itself = _Correlations(kernel, sample, sample)

    def individual(self, columns: Columns, points: Floats) -> Iterator[Floats]:
        """In blocks of rows."""
        process = self._member.process
        weighted = (process.kernel.partial(columns, points, process.inducing) * process.weights).T
        for part in blocks(len(self._rows), max(weighted.shape), BLOCK):
            z = self._with_inducing.without(columns, part) @ weighted
            yield self._member.link(z + self._level(self._rows[part], columns, points))

    def mean(self, columns: Columns, points: Floats) -> Floats:
        if self._member.is_straight and len(self._rows) > 10 * MAX_BAND_ROWS:
            offsets = self._offsets.mean(columns, points) if self._offsets else 0.0
            return self._member.link(self._closed_form.mean(columns, points) + offsets)
        sums = [part.sum(axis=0) for part in self.individual(columns, points)]
        return np.sum(sums, axis=0) / len(self._rows)

    def quantiles(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Floats:
        """Of the curve, at `NODES`: every row's latent value moves by the same amount."""
        process, link = self._member.process, self._member.link
        at_rows = self._sample_with_inducing.without(columns)
        at_points = process.kernel.partial(columns, points, process.inducing)
        z = at_rows @ (at_points * process.weights).T
        z += self._level(self._rows[self._sample], columns, points)
        if spec.kind == "posterior":
            # A row counts in the curve's variance as steeply as the link rises there.
            shares = link.slope(z) + 1e-300
            shares /= shares.sum(axis=0)
            prior = ((self._sample_with_itself.without(columns) @ shares) * shares).sum(axis=0)
            explained, uncertain = process.split(at_points * (shares.T @ at_rows))
            variance = process.kernel.signal * (np.maximum(prior - explained, 0.0) + uncertain)
        else:
            variance = self._closed_form.variance(spec, columns, points)
        variance = self._inflation * variance
        if self._offsets:
            variance += self._offsets.variance(spec, columns, points)
        moved = np.array([link(z + node * np.sqrt(variance)).mean(axis=0) for node in NODES])
        # From the sample's level to that of all rows.
        return link.recentred(moved, moved[len(NODES) // 2], mean)

    def _level(self, rows: Floats, columns: Columns, points: Floats) -> Floats | float:
        """The latent value without the kernel's part."""
        offsets, mean = self._member.offsets, self._member.process.kernel.mean
        return mean + offsets.over(rows).individual(columns, points) if offsets else mean

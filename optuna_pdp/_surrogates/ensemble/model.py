"""The weighted members, and their averages over rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Floats, blocks, sample_indices
from optuna_pdp._surrogates.ensemble.link import Link
from optuna_pdp._surrogates.ensemble.quantiles import NODES, mixed_band
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.joint import Process
from optuna_pdp._surrogates.protocol import (
    Ability,
    Anova,
    Average,
    Band,
    BandSpec,
    Columns,
    Surrogate,
)

MAX_BAND_ROWS = 200  # the variance of an average costs the square of this
_MOST_KEPT_CORRELATIONS = 1 << 19  # for one member
_BLOCK = 1 << 16
_NOISY = 0.15  # a share of the warped values' variance


@dataclass(frozen=True, eq=False)
class Member:
    weight: float
    process: Posterior
    link: Link
    is_straight: bool = False
    is_logarithmic: bool = False


class Ensemble(Surrogate):
    """f = Σ_k w_k link_k(μ_k)."""

    offers = Ability.VARIANCE | Ability.RELEVANCE | Ability.COVARIANCE

    def __init__(self, members: Sequence[Member], inflation: float = 1.0) -> None:
        """`inflation` multiplies the variances behind every band."""
        self.inflation = inflation
        logarithmic = [member for member in members if member.is_logarithmic]
        # Where the logarithm wins clearly and fits, the others would only lead across zero.
        fitting = sum(m.weight for m in logarithmic if m.process.kernel.noise < _NOISY)
        self.is_logarithmic = bool(fitting > 0.8 * sum(member.weight for member in members))
        members = logarithmic if self.is_logarithmic else members
        total = sum(member.weight for member in members)
        self.members = [replace(member, weight=member.weight / total) for member in members]
        self.weights = np.array([member.weight for member in self.members])
        if len(members) == 1 and members[0].is_straight:
            self.offers |= Ability.ANOVA

    @property
    def noise(self) -> float:
        """The variance of a run about the function, at a typical value."""
        slopes = [float(member.link.slope(np.zeros(1))[0]) for member in self.members]
        return float(
            self.weights @ (np.square(slopes) * [m.process.kernel.noise for m in self.members])
        )

    def predict(self, x: Floats) -> Floats:
        return self.weights @ [member.link(member.process.predict(x)) for member in self.members]

    def variance(self, x: Floats) -> Floats:
        """Each member's own, through the slope of its link, and their disagreement."""
        means, within = [], []
        for member in self.members:
            z = member.process.predict(x)
            means.append(member.link(z))
            within.append(member.link.slope(z) ** 2 * member.process.variance(x))
        return self.weights @ (np.array(within) + (means - self.weights @ means) ** 2)

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        quantiles = []
        for member in self.members:
            process = member.process
            variance = self.inflation * process.variance(x) + of_a_run * process.run_variance(x)
            quantiles.append(member.link(process.predict(x) + np.outer(NODES, np.sqrt(variance))))
        lower, upper = mixed_band(self.weights, np.array(quantiles))
        mean = self.weights @ np.array(quantiles)[:, len(NODES) // 2]
        return np.minimum(lower, mean), np.maximum(upper, mean)

    def processes(self) -> list[Process]:
        return [Process(m.weight, m.process, m.link, self.inflation) for m in self.members]

    def relevance(self) -> Floats:
        each = np.array([member.process.relevance() for member in self.members])
        return self.weights @ (each / np.maximum(each.sum(axis=1, keepdims=True), 1e-300))

    def anova(self, quadratures: Sequence[tuple[Floats, Floats]]) -> Anova:
        return self.members[0].process.anova(quadratures)

    def predict_mixed(self, a: Floats, b: Floats, taken: Sequence[Columns]) -> Floats:
        means = np.zeros((len(taken), len(a)))
        for member in self.members:
            means += member.weight * member.link(member.process.predict_mixed(a, b, taken))
        return means

    def over(self, rows: Floats) -> Average:
        return _EnsembleAverage(self, rows)

    def ignores(self, column: int) -> bool:
        return all(member.process.ignores(column) for member in self.members)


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


class _MemberAverage:
    def __init__(self, member: Member, rows: Floats, inflation: float) -> None:
        self._inflation = inflation
        self._link, self._process, self._rows = member.link, member.process, rows
        self._is_straight = member.is_straight
        self.latent = member.process.over(rows)
        kernel, inducing = member.process.kernel, member.process.inducing
        self._with_inducing = _Correlations(kernel, rows, inducing)
        sample = rows[sample_indices(len(rows), MAX_BAND_ROWS, seed=0)]
        self._sample_with_inducing = _Correlations(kernel, sample, inducing)
        self._sample_with_itself = _Correlations(kernel, sample, sample)

    def individual(self, columns: Columns, points: Floats) -> Iterator[Floats]:
        """In blocks of rows."""
        process = self._process
        weighted = (process.kernel.partial(columns, points, process.inducing) * process.weights).T
        for part in blocks(len(self._rows), max(weighted.shape), _BLOCK):
            z = self._with_inducing.without(columns, part) @ weighted
            yield self._link(z + process.kernel.mean)

    def mean(self, columns: Columns, points: Floats) -> Floats:
        if self._is_straight and len(self._rows) > 10 * MAX_BAND_ROWS:
            return self._link(self.latent.mean(columns, points))
        return np.sum([p.sum(axis=0) for p in self.individual(columns, points)], 0) / len(
            self._rows
        )

    def quantiles(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Floats:
        """Of the curve, at `NODES`: every row's latent value moves by the same amount."""
        process = self._process
        at_rows = self._sample_with_inducing.without(columns)
        at_points = process.kernel.partial(columns, points, process.inducing)
        z = process.kernel.mean + at_rows @ (at_points * process.weights).T
        if spec.kind == "posterior":
            # A row counts in the curve's doubt as steeply as the link rises there.
            shares = self._link.slope(z) + 1e-300
            shares /= shares.sum(axis=0)
            prior = ((self._sample_with_itself.without(columns) @ shares) * shares).sum(axis=0)
            explained, uncertain = process.split(at_points * (shares.T @ at_rows))
            variance = process.kernel.signal * (np.maximum(prior - explained, 0.0) + uncertain)
        else:
            variance = self.latent.variance(spec, columns, points)
        moved = np.array(
            [self._link(z + n * np.sqrt(self._inflation * variance)).mean(axis=0) for n in NODES]
        )
        # From the sample's level to that of all rows.
        middle = moved[len(NODES) // 2]
        return self._link.recentred(moved, middle, mean)


class _EnsembleAverage(Average):
    def __init__(self, ensemble: Ensemble, rows: Floats) -> None:
        super().__init__(ensemble, rows)
        self._weights = ensemble.weights
        self._members = [_MemberAverage(m, rows, ensemble.inflation) for m in ensemble.members]
        self._latest: tuple[object, Floats] = (None, np.empty(0))

    def individual(self, columns: Columns, points: Floats) -> Floats:
        total = np.zeros((len(self.rows), len(points)))
        for weight, member in zip(self._weights, self._members, strict=True):
            total += weight * np.vstack(list(member.individual(columns, points)))
        return total

    def mean(self, columns: Columns, points: Floats) -> Floats:
        return self._weights @ self._means(columns, points)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        quantiles = []
        for member, own in zip(self._members, self._means(columns, points), strict=True):
            parts = blocks(len(points), MAX_BAND_ROWS, 4 * _BLOCK)
            each = [member.quantiles(spec.at(p), columns, points[p], own[p]) for p in parts]
            quantiles.append(np.hstack(each))
        lower, upper = mixed_band(self._weights, np.array(quantiles))
        return np.minimum(lower, mean), np.maximum(upper, mean)

    def _means(self, columns: Columns, points: Floats) -> Floats:
        """By member. The latest are kept, since a band follows its curve."""
        key, (known, means) = (columns, points.tobytes()), self._latest
        if key != known:
            parts = list(blocks(len(points), 1, 1024))
            means = np.array(
                [np.hstack([m.mean(columns, points[p]) for p in parts]) for m in self._members]
            )
            self._latest = (key, means)
        return means

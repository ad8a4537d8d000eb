"""The weighted members, and their averages over rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._arrays import Floats, blocks
from optuna_pdp._surrogates.ensemble.member import BLOCK, MAX_BAND_ROWS, Member, MemberAverage
from optuna_pdp._surrogates.ensemble.quantiles import NODES, mixed_band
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


class Ensemble(Surrogate):
    """f = Σ_k w_k link_k(z_k)."""

    offers = Ability.VARIANCE | Ability.RELEVANCE | Ability.COVARIANCE

    def __init__(self, members: Sequence[Member], inflation: float = 1.0) -> None:
        """`inflation` multiplies the processes' variances, in every band and draw."""
        self.inflation = inflation
        total = sum(member.weight for member in members)
        self.members = [replace(member, weight=member.weight / total) for member in members]
        self.weights = np.array([member.weight for member in self.members])
        if len(members) == 1 and members[0].is_straight and not members[0].offsets:
            self.offers |= Ability.ANOVA

    def predict(self, x: Floats) -> Floats:
        return self.weights @ [member.link(member.latent(x)) for member in self.members]

    def variance(self, x: Floats) -> Floats:
        """Each member's own, through the slope of its link, and their disagreement."""
        means, within = [], []
        for member in self.members:
            z = member.latent(x)
            means.append(member.link(z))
            within.append(member.link.slope(z) ** 2 * member.latent_variance(x))
        return self.weights @ (np.array(within) + (means - self.weights @ means) ** 2)

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        quantiles, mean = [], np.zeros(len(x))
        for member in self.members:
            z, link = member.latent(x), member.link.run if of_a_run else member.link
            variance = member.latent_variance(x, self.inflation)
            variance += of_a_run * member.process.run_variance(x)
            quantiles.append(link(z + np.outer(NODES, np.sqrt(variance))))
            mean += member.weight * member.link(z)
        lower, upper = mixed_band(self.weights, np.array(quantiles))
        return np.minimum(lower, mean), np.maximum(upper, mean)

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        """Each member gives a share by its weight."""
        sizes = 2 * np.diff(np.round(np.cumsum([0, *self.weights]) * count / 2)).astype(int)
        parts = [
            member.draws(size, seed + index, of_runs, self.inflation)
            for index, (member, size) in enumerate(zip(self.members, sizes, strict=True))
            if size
        ]
        return lambda x, base=None: np.vstack([part(x, base) for part in parts])

    def processes(self) -> list[tuple[float, Surrogate]]:
        return [(member.weight, member.process) for member in self.members]

    def relevance(self) -> Floats:
        return self.weights @ [member.relevance() for member in self.members]

    def anova(self, quadratures: Sequence[tuple[Floats, Floats]]) -> Anova:
        return self.members[0].process.anova(quadratures)

    def predict_mixed(self, a: Floats, b: Floats, taken: Sequence[Columns]) -> Floats:
        means = np.zeros((len(taken), len(a)))
        for member in self.members:
            means += member.weight * member.predict_mixed(a, b, taken)
        return means

    def over(self, rows: Floats) -> Average:
        return _EnsembleAverage(self, rows)

    def ignores(self, column: int) -> bool:
        return all(m.process.ignores(column) and not m.offsets for m in self.members)


class _EnsembleAverage(Average):
    def __init__(self, ensemble: Ensemble, rows: Floats) -> None:
        super().__init__(ensemble, rows)
        self._weights = ensemble.weights
        self._members = [MemberAverage(m, rows, ensemble.inflation) for m in ensemble.members]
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
            parts = blocks(len(points), MAX_BAND_ROWS, 4 * BLOCK)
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

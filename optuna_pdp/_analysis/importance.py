"""Which parameters matter: ARD shares and Sobol indices."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.sampled_anova import SampledAnova
from optuna_pdp._data.space import Space
from optuna_pdp._surrogates.base import Anova
from optuna_pdp._utils.arrays import Floats, has_columns
from optuna_pdp._utils.runtime import cached, import_extra, single_blas_thread
from optuna_pdp._utils.text import listing

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_PAIRED = 30  # parameters; the number of pairs grows with the square


class _ByPair(dict):
    """A pair is listed once, and found in either order."""

    def __missing__(self, pair: tuple[str, str]) -> float:
        if pair[::-1] not in self:
            raise KeyError(pair)
        return self[pair[::-1]]


@dataclass(frozen=True, repr=False)
class SobolIndices:
    """Shares of the surrogate's variance, uniform over the scaled ranges; largest first.

    Attributes:
        first: What each parameter explains alone.
        total: What it explains with all its interactions. These need not sum to one.
        pairs: What only two parameters together explain, by a pair of names in either order.
            Beyond 30 parameters it covers the 30 with the largest total.
    """

    first: dict[str, float]
    total: dict[str, float]
    pairs: dict[tuple[str, str], float]

    def __repr__(self) -> str:
        totals = listing((f"{name} {share:.2f}" for name, share in self.total.items()), 10)
        pairs = [f"; strongest pair: {a} × {b} {share:.2f}" for (a, b), share in self.pairs.items()]
        return f"<SobolIndices, total: {totals}{''.join(pairs[:1])}>"

    def to_frame(self) -> DataFrame:
        """A row for each index: ``kind`` (``"total"``, ``"first"`` or ``"pair"``), ``param``,
        ``other`` (for a pair) and ``share``."""
        rows: list[tuple] = [("total", name, None, share) for name, share in self.total.items()]
        rows += [("first", name, None, share) for name, share in self.first.items()]
        rows += [("pair", *pair, share) for pair, share in self.pairs.items()]
        pandas = import_extra("pandas", "to_frame")
        return pandas.DataFrame(rows, columns=["kind", "param", "other", "share"])


def largest_first(names: Iterable, scores: Iterable[float]) -> dict:
    scored = zip(names, map(float, scores), strict=True)
    return dict(sorted(scored, key=lambda item: -item[1]))


def by_name(space: Space, scores: Floats) -> dict[str, float]:
    named = space.columns_by_name
    return largest_first(named, (scores[columns].sum() for columns in named.values()))


def ard_shares(model: TargetModel) -> Floats:
    """By column. All zero where there is no ranking to give."""
    model.options.check_has_ard()
    relevance = model.surrogate.relevance()[: len(model.space.parameters)]
    total = relevance.sum()
    return relevance / total if 0 < total < np.inf else np.zeros(len(relevance))


class Sobol:
    """Sobol indices by column. Those of a pair are computed when first asked for."""

    def __init__(self, model: TargetModel) -> None:
        self._table = model.dataset
        self._pairs: dict[tuple[int, int], float] = {}
        with single_blas_thread():
            self._anova = _anova(model)
            self._variance, first, total = self._anova.effects()
        n_columns = len(model.space.parameters)  # hidden inputs follow them
        self.total = self._shares(total[:n_columns])
        self.first = np.minimum(self._shares(first[:n_columns]), self.total)

    def pairs(self, pairs: Iterable[Sequence[int]]) -> list[float]:
        keys = [(min(pair), max(pair)) for pair in pairs]
        if new := [key for key in keys if key not in self._pairs]:
            with single_blas_thread():
                shares = self._shares(self._anova.pairs(new))
            self._pairs.update(zip(new, shares.tolist(), strict=True))
        return [self._pairs[key] for key in keys]

    def ranked_columns(self) -> list[int]:
        """The varying parameters, by total index: ARD would put a straight line last."""
        order = np.argsort(-self.total, kind="stable").tolist()
        return [column for column in order if self._table.space.parameters[column].varies]

    def ranked_pairs(self) -> Iterator[tuple[int, int]]:
        """The pairs that occur together, those with the largest total indices first."""
        total = self.total.tolist()
        pairs = itertools.combinations(self.ranked_columns(), 2)
        ranked = sorted(pairs, key=lambda pair: -total[pair[0]] - total[pair[1]])
        return (pair for pair in ranked if has_columns(self._table.rows, pair).any())

    def pair_matrix(self, columns: Sequence[int]) -> Floats:
        """NaN on the diagonal and for pairs that never occur together."""
        shares = np.full((len(columns), len(columns)), np.nan)
        pairs = {
            (i, j): (a, b)
            for (i, a), (j, b) in itertools.combinations(enumerate(columns), 2)
            if has_columns(self._table.rows, (a, b)).any()
        }
        for (i, j), share in zip(pairs, self.pairs(pairs.values()), strict=True):
            shares[i, j] = shares[j, i] = share
        return shares

    def indices(self) -> SobolIndices:
        space = self._table.space
        total, named = by_name(space, self.total), space.columns_by_name
        pairs = list(itertools.combinations(sorted(list(total)[:MOST_PAIRED]), 2))
        parts = [list(itertools.product(named[a], named[b])) for a, b in pairs]
        self.pairs(itertools.chain(*parts))  # at once, which is quicker
        by_pair = largest_first(pairs, (sum(self.pairs(part)) for part in parts))
        return SobolIndices(by_name(space, self.first), total, _ByPair(by_pair))

    def _shares(self, parts: Floats) -> Floats:
        return np.clip(parts / self._variance, 0, 1) if self._variance > 0 else np.zeros_like(parts)


@cached
def sobol_of(model: TargetModel) -> Sobol:
    """Return the model's Sobol indices."""
    return Sobol(model)


def _anova(model: TargetModel) -> Anova:
    space, surrogate = model.space, model.surrogate
    # The closed form needs independent inputs, which a parent and its children are not.
    if surrogate.has_exact_anova and not (space.is_conditional or space.bounds):
        return surrogate.anova([parameter.quadrature() for parameter in space.parameters])
    return SampledAnova(model)

"""Which parameters matter: ARD shares and Sobol indices."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.sampled_anova import SampledAnova
from optuna_pdp._arrays import Floats, having
from optuna_pdp._surrogates.threads import single_blas_thread

MOST_PAIRED = 30  # parameters; the number of pairs grows with the square


class _Anova(Protocol):
    def effects(self) -> tuple[float, Floats, Floats]: ...

    def pair(self, a: int, b: int) -> float: ...


class _ByPair(dict):
    """A pair is listed once, and found in either order."""

    def __missing__(self, pair: tuple[str, str]) -> float:
        if pair[::-1] not in self:
            raise KeyError(pair)
        return self[pair[::-1]]


@dataclass(frozen=True)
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


def largest_first(names: Iterable, scores: Iterable[float]) -> dict:
    scored = zip(names, map(float, scores), strict=True)
    return dict(sorted(scored, key=lambda item: -item[1]))


def ard_shares(fitted: Fitted) -> Floats:
    """By column. All zero where there is no ranking to give."""
    fitted.settings.check_has_ard()
    n_parameters = len(fitted.table.space.parameters)
    kernel = getattr(fitted.regression.surrogate, "kernel", None)
    relevance = np.zeros(n_parameters) if kernel is None else kernel.relevance[:n_parameters]
    total = relevance.sum()
    return relevance / total if 0 < total < np.inf else np.zeros(n_parameters)


def total_indices(fitted: Fitted) -> Floats:
    variance, _, total = _effects(fitted)
    return _shares(total, variance)


def pair_index(fitted: Fitted, a: int, b: int) -> float:
    a, b = sorted((a, b))
    with single_blas_thread():
        part = fitted.remember(("pair", a, b), lambda: _anova(fitted).pair(a, b))
    return float(_shares(np.array(part), _effects(fitted)[0]))


def ranked_columns(fitted: Fitted) -> list[int]:
    """The varying parameters, by total Sobol index: ARD would put a straight line last."""
    parameters = fitted.table.space.parameters
    order = np.argsort(-total_indices(fitted), kind="stable")
    return [int(column) for column in order if parameters[column].varies]


def occur_together(fitted: Fitted, columns: Sequence[int]) -> bool:
    return bool(having(fitted.table.rows, columns).any())


def ranked_pairs(fitted: Fitted) -> Iterator[tuple[int, int]]:
    """The pairs that occur together, those with the largest total indices first."""
    total = total_indices(fitted).tolist()
    pairs = itertools.combinations(ranked_columns(fitted), 2)
    ranked = sorted(pairs, key=lambda pair: -total[pair[0]] - total[pair[1]])
    return (pair for pair in ranked if occur_together(fitted, pair))


def pair_matrix(fitted: Fitted, columns: Sequence[int]) -> Floats:
    """Pairwise indices; NaN on the diagonal and for pairs that never occur together."""
    shares = np.full((len(columns), len(columns)), np.nan)
    for (i, a), (j, b) in itertools.combinations(enumerate(columns), 2):
        if occur_together(fitted, (a, b)):
            shares[i, j] = shares[j, i] = pair_index(fitted, a, b)
    return shares


def most_underrated(fitted: Fitted, columns: Sequence[int]) -> int | None:
    """The column with a large Sobol index that ARD all but ignores, or ranks far too low."""
    ard, total = ard_shares(fitted), total_indices(fitted)

    def is_underrated(a: int) -> bool:
        outranked = any(total[a] > total[b] + 0.05 and ard[b] > 2 * ard[a] for b in columns)
        return total[a] > 0.15 and (outranked or total[a] > 10 * ard[a])

    return max(filter(is_underrated, columns), key=lambda a: total[a] - ard[a], default=None)


def sobol_indices(fitted: Fitted) -> SobolIndices:
    names = fitted.table.space.names
    variance, first, _ = _effects(fitted)
    total = total_indices(fitted)
    paired = np.sort(np.argsort(-total, kind="stable")[:MOST_PAIRED]).tolist()
    pairs = list(itertools.combinations(paired, 2))
    by_pair = largest_first(
        ((names[a], names[b]) for a, b in pairs), (pair_index(fitted, *pair) for pair in pairs)
    )
    return SobolIndices(
        first=largest_first(names, np.minimum(_shares(first, variance), total)),
        total=largest_first(names, total),
        pairs=_ByPair(by_pair),
    )


def _shares(parts: Floats, variance: float) -> Floats:
    return np.clip(parts / variance, 0, 1) if variance > 0 else np.zeros_like(parts)


def _effects(fitted: Fitted) -> tuple[float, Floats, Floats]:
    with single_blas_thread():
        return fitted.remember("effects", lambda: _anova(fitted).effects())


def _anova(fitted: Fitted) -> _Anova:
    def build() -> _Anova:
        from optuna_pdp._surrogates.gp.anova import Anova
        from optuna_pdp._surrogates.gp.posterior import Posterior

        space, surrogate = fitted.table.space, fitted.regression.surrogate
        # The closed form needs independent inputs, which a parent and its children are not.
        if isinstance(surrogate, Posterior) and not space.is_conditional:
            return Anova(surrogate, [parameter.quadrature() for parameter in space.parameters])
        return SampledAnova(fitted)

    return fitted.remember("anova", build)

"""The variance of any surrogate by source, from quasi-random samples.

Two samples A and B exchange some columns. Each estimate is a product of differences, one taken
in A and one in B, so it is exactly zero for an inert parameter or an additive pair.

Which parameters matter: ARD shares and Sobol indices.

Importance with its doubt: the variance along each parameter's range, averaged over some rows,
as a share of the sum over all parameters.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from optuna_pdp._analysis.background import (
    impute_inactive,
    uniform_codes,
    uniform_points,
    why_no_best,
    with_presence,
    without_irregular,
)
from optuna_pdp._analysis.model import (
    N_DRAWS,
    Estimate,
    NoAnswerError,
    TargetModel,
    estimate_from_samples,
)
from optuna_pdp._data.parameters import Categorical, Parameter
from optuna_pdp._data.space import Space
from optuna_pdp._surrogates.base import Anova, Columns
from optuna_pdp._utils.arrays import Floats, has_columns, sample_indices
from optuna_pdp._utils.checks import check_option
from optuna_pdp._utils.messages import GIVE_DIRECTION
from optuna_pdp._utils.runtime import cached, import_extra, single_blas_thread
from optuna_pdp._utils.text import listing

if TYPE_CHECKING:
    from pandas import DataFrame


_NEGLIGIBLE = 1e-5  # a share of the variance


class SampledAnova:
    def __init__(self, model: TargetModel) -> None:
        self._table, self._surrogate = model.dataset, model.surrogate
        space = self._table.space
        width = len(space.parameters) + 1
        size = 2048 if width <= 32 else 1024 if width <= 128 else 256
        uniform = uniform_points(size, 2 * width, model.options.seed)
        a, b = uniform_codes(space, uniform[:, :width]), uniform_codes(space, uniform[:, width:])
        self._samples, self._partners = np.vstack([a, b]), np.vstack([b, a])
        self._inputs = self._inputs_exchanging([])
        self._parents = {clause.column for rule in space.rules.values() for clause in rule.clauses}
        self._parents |= space.bounded
        # Exchanging any other column changes only its own input.
        self._exchanged = self._inputs_exchanging(set(range(width - 1)) - self._parents)
        columns = [
            column
            for column, parameter in enumerate(space.parameters)
            if parameter.varies and (column in self._parents or not self._surrogate.ignores(column))
        ]
        self._plain, *others = self._predict_exchanging([(), *((c,) for c in columns)])
        self._changes = {c: other - self._plain for c, other in zip(columns, others, strict=True)}

    def effects(self) -> tuple[float, Floats, Floats]:
        first, total = np.zeros((2, len(self._table.space.parameters)))
        for column, change in self._changes.items():
            first[column] = -np.mean(change[0] * change[1]) / 2
            total[column] = np.mean(change**2) / 2
        # How often a parameter came and went without a rule says nothing of its effect.
        presence, irregular = np.ones(len(first)), list(self._table.space.irregular)
        presence[irregular] = np.isfinite(self._table.rows[:, irregular]).mean(axis=0)
        missed = np.maximum(first, 0) @ (1 / presence - 1)
        return float(self._plain.var() + missed), first / presence, total / presence

    def pairs(self, pairs: Sequence[tuple[int, int]]) -> Floats:
        changes, least = self._changes, _NEGLIGIBLE * self._plain.var()
        active = {column for column, change in changes.items() if np.mean(change**2) > least}
        wanted, parts = [pair for pair in pairs if active.issuperset(pair)], {}
        for (a, b), both in zip(wanted, self._predict_exchanging(wanted), strict=True):
            mixed = both - self._plain - changes[a] - changes[b]
            parts[a, b] = np.mean(mixed[0] * mixed[1]) / 4
        return np.array([parts.get(pair, 0.0) for pair in pairs])

    def _predict_exchanging(self, sets: Sequence[Columns]) -> list[Floats]:
        """For each set of columns, predictions for A and B, one row each."""
        surrogate = self._surrogate
        simple = [columns for columns in sets if self._parents.isdisjoint(columns)]
        found = surrogate.predict_mixed(self._inputs, self._exchanged, simple) if simple else ()
        known = dict(zip(simple, found, strict=True))
        for columns in set(sets).difference(simple):
            known[columns] = surrogate.predict(self._inputs_exchanging(columns))
        return [known[columns].reshape(2, -1) for columns in sets]

    def _inputs_exchanging(self, columns: Collection[int]) -> Floats:
        """Every parameter is sampled, then blanked."""
        codes, space = self._samples.copy(), self._table.space
        codes[:, list(columns)] = self._partners[:, list(columns)]
        return space.inputs(with_presence(self._table, codes))


MOST_PAIRED = 30  # parameters; the number of pairs grows with the square


class _ByPair(dict):
    """A dict that lists each pair of names once, and finds it in either order."""

    def __getitem__(self, pair: object) -> float:
        return super().__getitem__(self._as_listed(pair))

    def __contains__(self, pair: object) -> bool:
        return super().__contains__(self._as_listed(pair))

    def get(self, pair: object, default: Any = None) -> Any:
        return super().get(self._as_listed(pair), default)

    def _as_listed(self, pair: object) -> object:
        """Return the pair reversed if only that order is listed, and else as it is."""
        if super().__contains__(pair) or not isinstance(pair, tuple):
            return pair
        reversed_pair = pair[::-1]
        return reversed_pair if super().__contains__(reversed_pair) else pair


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


AMONG = ("space", "best")
_SPACE_ROWS, _MOST_BEST_ROWS = 128, 32
_POINTS = {"space": 512, "best": 256}  # for each parameter
_MOST_NODES = 32  # for each row
_EVENNESS = 2.0  # quasi-random rows have about this much less variance than random ones
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, however many are taken


@dataclass(frozen=True, eq=False)
class Shares:
    by_draw: Floats  # (draws, columns); each row sums to 1

    @property
    def values(self) -> Floats:
        return self.by_draw.mean(axis=0)

    def of(self, columns: Sequence[int]) -> Estimate:
        """Of these columns together."""
        answers = np.minimum(self.by_draw[:, list(columns)].sum(axis=1), 1.0)
        return estimate_from_samples(answers, answers.mean())

    def by_name(self, space: Space) -> dict[str, Estimate]:
        """Largest first."""
        named = ((name, self.of(columns)) for name, columns in space.columns_by_name.items())
        return dict(sorted(named, key=lambda item: -item[1].value))


def shares_of(model: TargetModel, among: str) -> Shares:
    """Over the whole "space", uniformly; or around the "best" tenth of the trials."""
    check_option("among", among, AMONG)
    model.require_covariance("importances with intervals")
    if among == "best" and (reason := why_no_best(model.target)):
        remedy = None if model.dataset.direction else GIVE_DIRECTION
        raise NoAnswerError(f"No importances among the best trials: {reason}.", remedy)
    return _shares(model, among)


@cached
def _shares(model: TargetModel, among: str) -> Shares:
    space = model.space
    rows = _uniform_rows(model) if among == "space" else _best_rows(model)
    n_nodes = min(_POINTS[among] // len(rows), _MOST_NODES)
    base, variances = space.from_fractions(rows), np.zeros((N_DRAWS, rows.shape[1]))
    # Uniform rows are only a sample of the space. Each draw weighs them anew, to carry that doubt.
    masses = np.random.default_rng(model.options.seed).gamma(_EVENNESS, size=(N_DRAWS, len(rows)))
    masses = masses if among == "space" else np.ones_like(masses)
    for column in space.varying:
        if model.surrogate.ignores(column) and not (space.is_conditional or space.bounds):
            continue
        is_bounded = any(bound.column == column for bound in space.bounds)
        nodes, weights = _nodes(space.parameters[column], len(rows), n_nodes, is_bounded)
        moved = np.repeat(rows[None], len(nodes), axis=0)
        moved[:, :, column] = np.where(np.isnan(rows[:, column]), np.nan, nodes)
        found = model.sample_standardised(
            space.from_fractions(moved.reshape(-1, rows.shape[1])), base
        )
        found = found.reshape(N_DRAWS, len(nodes), len(rows))
        found -= (weights / weights.sum() @ found)[:, None]
        variances[:, column] = (masses * (weights @ np.square(found, out=found))).sum(axis=1)
    # A draw that is flat, as at the limit of a probability, has no shares to give.
    sums = variances.sum(axis=1, keepdims=True)
    if not (is_varied := sums[:, 0] > 1e-22).any():
        raise NoAnswerError("No importances with intervals: no parameter has any effect.")
    return Shares(variances[is_varied] / sums[is_varied])


def _uniform_rows(model: TargetModel) -> Floats:
    """In both kinds of rows, a bounded column holds its share of the stretch that is open."""
    dataset = model.dataset
    uniform = uniform_points(_SPACE_ROWS, len(dataset.space.parameters) + 1, model.options.seed)
    return without_irregular(dataset, uniform_codes(dataset.space, uniform))


def _best_rows(model: TargetModel) -> Floats:
    dataset, seed = model.dataset, model.options.seed
    best = model.target.best_first()[: max(len(dataset.rows) // 10, 1)]
    rows = dataset.rows[best[sample_indices(len(best), _MOST_BEST_ROWS, seed)]]
    return dataset.space.to_fractions(impute_inactive(dataset, rows, seed))


def _nodes(
    parameter: Parameter, n_rows: int, count: int, is_bounded: bool
) -> tuple[Floats, Floats]:
    """Codes, shape (nodes, rows), and weights that turn their squared deviations into a variance.
    Where the parameter has more than `count` values, each row gets its own evenly spaced ones."""
    codes, weights = parameter.quadrature()
    if len(codes) <= 2 * count and not is_bounded:
        return codes[:, None].repeat(n_rows, axis=1), weights
    uniform = (np.arange(count)[:, None] + (0.5 + _GOLDEN * np.arange(n_rows)) % 1) / count
    # The share of the variance that so few values miss: exact for choices and for a straight line.
    missed = 1 / count - 1 / len(codes) if isinstance(parameter, Categorical) else 1 / count**2
    nodes = uniform if is_bounded else parameter.from_uniform(uniform)
    return nodes, np.full(count, 1 / count / (1 - missed))

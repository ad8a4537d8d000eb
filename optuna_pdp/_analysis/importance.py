"""Which parameters matter, by three measures.

- `shares_of` gives the importances that users see first, each with an interval. An importance is
  the variance along a parameter's range, averaged over some settings, as a share of the sum over
  all parameters. The interval comes from asking each draw of the posterior.
- `sobol_of` gives the Sobol indices of the mean prediction, for parameters and for pairs. Every
  surrogate has them. They leave out what the model is unsure of, so they are other numbers.
- `ard_shares` reads a Gaussian process's length scales. That tells how quickly the prediction
  bends along a parameter, and not how far it moves.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from optuna_pdp._analysis.background import (
    best_tenth,
    impute_inactive,
    mask_irregular,
    possible_rows,
    uniform_codes,
    uniform_points,
    why_no_best,
)
from optuna_pdp._analysis.model import (
    N_DRAWS,
    Estimate,
    NoAnswerError,
    TargetModel,
    estimate_from_samples,
)
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._data.space import Space
from optuna_pdp._surrogates.base import Columns
from optuna_pdp._utils.arrays import Floats, has_columns, sample_indices
from optuna_pdp._utils.checks import check_option
from optuna_pdp._utils.messages import GIVE_DIRECTION
from optuna_pdp._utils.runtime import cached, import_extra, single_blas_thread
from optuna_pdp._utils.text import listing

if TYPE_CHECKING:
    from pandas import DataFrame

AMONG_OPTIONS = (
    "space",
    "best",
)  # where an importance is measured: anywhere, or at the best trials
MOST_PAIRED_PARAMETERS = 30  # parameters; the number of pairs grows with the square

_POINTS_PER_PARAMETER = {"space": 512, "best": 256}  # rows times nodes; sets an importance's cost
_N_SPACE_ROWS = 128  # stand for the whole space, and leave four nodes to each row
_MOST_BEST_ROWS = 32  # leaves at least eight nodes to each row
_MOST_NODES = 32  # for each row, so that a few rows do not use up all the points
# Added to each side of an interval, on the scale arcsin √share. The draws alone hold the true share
# in only about four studies of five, since they take the model's own form for granted.
_WIDENING = 0.08
_EVENNESS = 2.0  # quasi-random rows have about this much less variance than random ones
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples spread evenly, however many are taken
_FLAT_VARIANCE = 1e-22  # in standardised units; keeps rounding error from being shared out
_NEGLIGIBLE_SHARE = 1e-5  # of the variance; saves predicting the pairs of an idle parameter
_MOST_NAMES_IN_REPR = 10  # keeps the repr of a wide study short


# Importances with intervals


@dataclass(frozen=True, eq=False)
class Shares:
    """Each column's importance, according to each draw of the posterior."""

    by_draw: Floats  # (draws, columns); each row sums to 1
    fixed_columns: frozenset[int] = frozenset()  # have one value, so their 0 is certain

    @property
    def values(self) -> Floats:
        """Each column's mean importance."""
        return self.by_draw.mean(axis=0)

    @property
    def has_intervals(self) -> bool:
        """False where Sobol indices stand in for the draws."""
        return len(self.by_draw) > 1

    def estimate_of(self, columns: Sequence[int]) -> Estimate:
        """Return the importance of these columns together, with its interval."""
        sums = np.minimum(self.by_draw[:, list(columns)].sum(axis=1), 1.0)
        estimate = estimate_from_samples(sums, sums.mean())
        if not self.has_intervals or self.fixed_columns.issuperset(columns):
            return estimate
        # The arcsine keeps the ends within 0 and 1, and moves them least where they are near those.
        angles = np.arcsin(np.sqrt([estimate.lower, estimate.upper]))
        angles += [-_WIDENING, _WIDENING]
        lower, upper = (np.sin(np.clip(angles, 0, np.pi / 2)) ** 2).tolist()
        return Estimate(estimate.value, lower, upper)

    def by_name(self, space: Space) -> dict[str, Estimate]:
        """Return each parameter's importance with its interval, largest first."""
        estimates = {
            name: self.estimate_of(columns) for name, columns in space.columns_by_name.items()
        }
        return dict(sorted(estimates.items(), key=lambda item: -item[1].value))


def shares_of(model: TargetModel, among: str) -> Shares:
    """Return the importances over the whole "space", or around the "best" tenth of the trials.

    Raises a `NoAnswerError` if the model or the study cannot give them.
    """
    check_option("among", among, AMONG_OPTIONS)
    model.require_covariance("importances with intervals")
    if among == "best":
        reason = why_no_best(model.target)
        if reason:
            remedy = None if model.dataset.direction else GIVE_DIRECTION
            raise NoAnswerError(f"No importances among the best trials: {reason}.", remedy)
    return _compute_shares(model, among)


def shares_in_space(model: TargetModel) -> Shares:
    """Return the importances over the whole space, for any model. Every ranking goes by them.

    Where the draws cannot tell, the normalised total Sobol indices stand in, with no interval.
    """
    try:
        return shares_of(model, "space")
    except NoAnswerError:
        total_indices = sobol_of(model).total
        return Shares(total_indices[None] / (total_indices.sum() or 1.0))


def ranked_columns(model: TargetModel) -> list[int]:
    """Return the columns that vary, the most important first."""
    order = np.argsort(-shares_in_space(model).values, kind="stable").tolist()
    return [column for column in order if model.space.parameters[column].varies]


def ranked_pairs(model: TargetModel) -> Iterator[tuple[int, int]]:
    """Return the pairs of columns that some trial has, the most important first."""
    shares = shares_in_space(model).values.tolist()
    pairs = itertools.combinations(ranked_columns(model), 2)
    ranked = sorted(pairs, key=lambda pair: -shares[pair[0]] - shares[pair[1]])
    return (pair for pair in ranked if has_columns(model.dataset.rows, pair).any())


@cached
def _compute_shares(model: TargetModel, among: str) -> Shares:
    """Move each parameter in turn through its range, and compare the variances that this causes."""
    space = model.space
    if among == "space":
        fractions = _uniform_fractions(model)
        # These rows are only a sample of the space. Each draw weighs them anew, so that the
        # intervals include the error of that sample.
        rng = np.random.default_rng(model.options.seed)
        row_weights = rng.gamma(_EVENNESS, size=(N_DRAWS, len(fractions)))
    else:
        fractions = _best_fractions(model)
        row_weights = np.ones((N_DRAWS, len(fractions)))
    n_nodes = min(_POINTS_PER_PARAMETER[among] // len(fractions), _MOST_NODES)
    imputed_rows = space.from_fractions(fractions)

    variances = np.zeros((N_DRAWS, len(space.parameters)))
    for column in space.varying:
        # Otherwise, even a parameter that the surrogate ignores may act through another.
        if model.surrogate.ignores(column) and _has_independent_parameters(space):
            continue
        by_row = _variance_along(model, column, n_nodes, fractions, imputed_rows)
        variances[:, column] = (row_weights * by_row).sum(axis=1)

    # A draw that is flat, as at the limit of a probability, has no shares to give.
    sums = variances.sum(axis=1, keepdims=True)
    is_varied = sums[:, 0] > _FLAT_VARIANCE
    if not is_varied.any():
        raise NoAnswerError("No importances with intervals: no parameter has any effect.")
    fixed_columns = frozenset(range(len(space.parameters))).difference(space.varying)
    return Shares(variances[is_varied] / sums[is_varied], fixed_columns)


def _uniform_fractions(model: TargetModel) -> Floats:
    """Return settings that cover the space evenly, as fractions."""
    uniform = uniform_points(_N_SPACE_ROWS, len(model.space.parameters) + 1, model.options.seed)
    return mask_irregular(model.dataset, uniform_codes(model.space, uniform))


def _best_fractions(model: TargetModel) -> Floats:
    """Return the best tenth of the trials, or a sample of it, as fractions."""
    dataset = model.dataset
    seed = model.options.seed
    best = best_tenth(model.target)
    dataset_rows = best[sample_indices(len(best), _MOST_BEST_ROWS, seed)]
    imputed_rows = impute_inactive(dataset, dataset.rows[dataset_rows], seed)
    return dataset.space.to_fractions(imputed_rows)


def _variance_along(
    model: TargetModel, column: int, n_nodes: int, fractions: Floats, imputed_rows: Floats
) -> Floats:
    """Return the variance that moving one column causes at each setting; shape (draws, settings).

    `fractions` and `imputed_rows` are the same settings. The move is made in fractions, where a
    bounded column holds its part of the stretch that is open to it, so no bound is broken.
    """
    n_rows, n_columns = fractions.shape
    nodes, weights = _nodes_and_weights(model.space, column, n_rows, n_nodes)
    moved = np.repeat(fractions[None], len(nodes), axis=0)
    moved[:, :, column] = np.where(np.isnan(fractions[:, column]), np.nan, nodes)
    moved_rows = model.space.from_fractions(moved.reshape(-1, n_columns))

    samples = model.sample_standardised(moved_rows, imputed_rows)
    samples = samples.reshape(N_DRAWS, len(nodes), n_rows)
    means = (weights / weights.sum()) @ samples
    samples -= means[:, None]
    return weights @ np.square(samples, out=samples)


def _nodes_and_weights(
    space: Space, column: int, n_rows: int, n_nodes: int
) -> tuple[Floats, Floats]:
    """Return the *nodes*, the codes that a column is moved to, and a weight for each.

    The nodes have the shape (nodes, rows). The weights turn their squared deviations into a
    variance. A parameter with up to twice `n_nodes` values takes them all. Otherwise each row gets
    `n_nodes` evenly spaced ones of its own.
    """
    parameter = space.parameters[column]
    is_bounded = any(bound.column == column for bound in space.bounds)
    codes, weights = parameter.quadrature()
    if len(codes) <= 2 * n_nodes and not is_bounded:
        return codes[:, None].repeat(n_rows, axis=1), weights

    offset_by_row = (0.5 + _GOLDEN_RATIO * np.arange(n_rows)) % 1
    uniform = (np.arange(n_nodes)[:, None] + offset_by_row) / n_nodes
    nodes = uniform if is_bounded else parameter.from_uniform(uniform)
    # So few nodes miss a share of the variance. These are exact for choices and for a line.
    if isinstance(parameter, Categorical):
        missed_share = 1 / n_nodes - 1 / len(codes)
    else:
        missed_share = 1 / n_nodes**2
    return nodes, np.full(n_nodes, 1 / n_nodes / (1 - missed_share))


def _has_independent_parameters(space: Space) -> bool:
    """Whether every parameter always exists, with a range that depends on no other."""
    return not (space.is_conditional or space.bounds)


# Sobol indices


@dataclass(frozen=True, repr=False)
class SobolIndices:
    """Shares of the surrogate's variance, uniform over the scaled ranges; largest first.

    :meth:`StudyModel.sobol_indices` returns them.

    Attributes:
        first: What each parameter explains alone.
        total: What it explains with all its interactions. These need not sum to one.
        pairs: What only two parameters together explain. Each pair of names is listed once;
            ``[]``, ``in`` and ``get`` find it in either order. Beyond 30 parameters it covers the
            30 with the largest total.
    """

    first: dict[str, float]
    total: dict[str, float]
    pairs: dict[tuple[str, str], float]

    def __repr__(self) -> str:
        totals = (f"{name} {share:.2f}" for name, share in self.total.items())
        text = f"total: {listing(totals, _MOST_NAMES_IN_REPR)}"
        if self.pairs:
            (name, other_name), share = next(iter(self.pairs.items()))
            text += f"; strongest pair: {name} × {other_name} {share:.2f}"
        return f"<SobolIndices, {text}>"

    def to_frame(self) -> DataFrame:
        """Return the indices as a pandas DataFrame.

        Returns:
            A row for each index, with the columns ``kind`` (``"total"``, ``"first"`` or
            ``"pair"``), ``param``, ``other`` (for a pair) and ``share``.

        Raises:
            ImportError: If pandas is not installed.
        """
        pandas = import_extra("pandas", "to_frame")
        rows: list[tuple] = [("total", name, None, share) for name, share in self.total.items()]
        rows += [("first", name, None, share) for name, share in self.first.items()]
        rows += [("pair", *pair, share) for pair, share in self.pairs.items()]
        return pandas.DataFrame(rows, columns=["kind", "param", "other", "share"])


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


@cached
def sobol_of(model: TargetModel) -> Sobol:
    """Return the model's Sobol indices."""
    return Sobol(model)


class Sobol:
    """A model's Sobol indices by column. Those of a pair are computed when first asked for.

    Attributes:
        first: The share of the variance that each column explains alone.
        total: The share that it explains with all its interactions.
    """

    def __init__(self, model: TargetModel) -> None:
        self._dataset = model.dataset
        self._share_by_pair: dict[tuple[int, int], float] = {}
        with single_blas_thread():
            self._anova = SampledAnova(model)
            self._variance, first, total = self._anova.effects()
        n_parameters = len(model.space.parameters)  # Other inputs may follow them.
        self.total = self._as_shares(total[:n_parameters])
        self.first = np.minimum(self._as_shares(first[:n_parameters]), self.total)

    def pairs(self, pairs: Iterable[Sequence[int]]) -> list[float]:
        """Return for each pair of columns the share that only the two together explain."""
        sorted_pairs = [(min(pair), max(pair)) for pair in pairs]
        new_pairs = [pair for pair in sorted_pairs if pair not in self._share_by_pair]
        if new_pairs:
            with single_blas_thread():
                shares = self._as_shares(self._anova.pairs(new_pairs))
            self._share_by_pair.update(zip(new_pairs, shares.tolist(), strict=True))
        return [self._share_by_pair[pair] for pair in sorted_pairs]

    def pair_matrix(self, columns: Sequence[int]) -> Floats:
        """Return the shares of all pairs of these columns, as a symmetric matrix.

        It is NaN on the diagonal, and for a pair that no trial has.
        """
        pair_by_cell = {}
        for i, j in itertools.combinations(range(len(columns)), 2):
            pair = (columns[i], columns[j])
            if has_columns(self._dataset.rows, pair).any():
                pair_by_cell[i, j] = pair
        matrix = np.full((len(columns), len(columns)), np.nan)
        for (i, j), share in zip(pair_by_cell, self.pairs(pair_by_cell.values()), strict=True):
            matrix[i, j] = share
            matrix[j, i] = share
        return matrix

    def indices(self) -> SobolIndices:
        """Return the indices by name, as users get them. A name's columns are added up."""
        space = self._dataset.space
        columns_by_name = space.columns_by_name
        total = scores_by_name(space, self.total)
        paired_names = sorted(list(total)[:MOST_PAIRED_PARAMETERS])
        column_pairs = {
            (name, other): list(itertools.product(columns_by_name[name], columns_by_name[other]))
            for name, other in itertools.combinations(paired_names, 2)
        }
        self.pairs(itertools.chain(*column_pairs.values()))  # all at once, which is quicker
        shares = [sum(self.pairs(pairs)) for pairs in column_pairs.values()]
        return SobolIndices(
            first=scores_by_name(space, self.first),
            total=total,
            pairs=_ByPair(largest_first(column_pairs, shares)),
        )

    def _as_shares(self, variances: Floats) -> Floats:
        """Return these parts of the variance as shares of it, or zeros if nothing varies."""
        if self._variance > 0:
            return np.clip(variances / self._variance, 0, 1)
        return np.zeros_like(variances)


class SampledAnova:
    """Splits the variance of any surrogate by its sources, from quasi-random samples.

    Two samples A and B exchange some columns. Each estimate is a product of differences, one taken
    in A and one in B, so it is exactly zero for an inert parameter or an additive pair. Every
    parameter is sampled and then masked by the rules, which gives a parent its due.

    Predictions have the shape (2, samples): those for A, and those for B.
    """

    def __init__(self, model: TargetModel) -> None:
        self._dataset = model.dataset
        self._surrogate = model.surrogate
        space = model.space

        width = len(space.parameters) + 1  # with the extra column of `uniform_codes`
        uniform = uniform_points(_anova_sample_size(width), 2 * width, model.options.seed)
        sample_a = uniform_codes(space, uniform[:, :width])
        sample_b = uniform_codes(space, uniform[:, width:])
        self._codes = np.vstack([sample_a, sample_b])
        self._partner_codes = np.vstack([sample_b, sample_a])

        # Exchanging a column changes only its own input, unless a rule or a bound links it to
        # others. So two arrays of inputs serve all exchanges of unlinked columns.
        parents = {clause.column for rule in space.rules.values() for clause in rule.clauses}
        self._linked = parents | space.columns_in_bounds
        unlinked = set(range(len(space.parameters))) - self._linked
        self._inputs = self._inputs_exchanging([])
        self._partner_inputs = self._inputs_exchanging(unlinked)

        columns = [
            column
            for column in space.varying
            if column in self._linked or not self._surrogate.ignores(column)
        ]
        one_at_a_time = [(column,) for column in columns]
        self._unchanged, *exchanged = self._predict_exchanging([(), *one_at_a_time])
        self._change_by_column = {
            column: predictions - self._unchanged
            for column, predictions in zip(columns, exchanged, strict=True)
        }

    def effects(self) -> tuple[float, Floats, Floats]:
        """Return the whole variance, and each column's first-order and total part of it."""
        space = self._dataset.space
        first = np.zeros(len(space.parameters))
        total = np.zeros(len(space.parameters))
        for column, change in self._change_by_column.items():
            change_in_a, change_in_b = change
            first[column] = -np.mean(change_in_a * change_in_b) / 2
            total[column] = np.mean(change**2) / 2

        # How often a parameter came and went without a rule says nothing of its effect. So it
        # counts as if it were always there.
        irregular = list(space.irregular)
        fraction_present = np.ones(len(space.parameters))
        fraction_present[irregular] = np.isfinite(self._dataset.rows[:, irregular]).mean(axis=0)
        missed_variance = np.maximum(first, 0) @ (1 / fraction_present - 1)
        variance = float(self._unchanged.var() + missed_variance)
        return variance, first / fraction_present, total / fraction_present

    def pairs(self, pairs: Sequence[tuple[int, int]]) -> Floats:
        """Return for each pair of columns the variance that only the two together explain."""
        changes = self._change_by_column
        negligible = _NEGLIGIBLE_SHARE * self._unchanged.var()
        active = {column for column, change in changes.items() if np.mean(change**2) > negligible}
        active_pairs = [pair for pair in pairs if active.issuperset(pair)]

        variance_by_pair = {}
        exchanged = self._predict_exchanging(active_pairs)
        for (column, other), predictions in zip(active_pairs, exchanged, strict=True):
            # What is left of the change once each column's own is taken out:
            in_a, in_b = predictions - self._unchanged - changes[column] - changes[other]
            variance_by_pair[column, other] = np.mean(in_a * in_b) / 4
        return np.array([variance_by_pair.get(pair, 0.0) for pair in pairs])

    def _predict_exchanging(self, column_sets: Sequence[Columns]) -> list[Floats]:
        """Return for each set of columns the predictions after A and B have exchanged them."""
        predictions: dict[Columns, Floats] = {}
        unlinked_sets = [columns for columns in column_sets if self._linked.isdisjoint(columns)]
        if unlinked_sets:
            mixed = self._surrogate.predict_mixed(self._inputs, self._partner_inputs, unlinked_sets)
            predictions.update(zip(unlinked_sets, mixed, strict=True))
        for columns in column_sets:
            if columns not in predictions:
                predictions[columns] = self._surrogate.predict(self._inputs_exchanging(columns))
        return [predictions[columns].reshape(2, -1) for columns in column_sets]

    def _inputs_exchanging(self, columns: Collection[int]) -> Floats:
        """Return the inputs of A and then of B, after they have exchanged these columns."""
        codes = self._codes.copy()
        codes[:, list(columns)] = self._partner_codes[:, list(columns)]
        return self._dataset.space.inputs(possible_rows(self._dataset, codes))


def _anova_sample_size(n_columns: int) -> int:
    """Return the size of A and of B: smaller in a wide space, since each column costs a pass."""
    if n_columns <= 32:
        return 2048
    if n_columns <= 128:
        return 1024
    return 256


# ARD, for automatic relevance determination


def ard_shares(model: TargetModel) -> Floats:
    """Return each column's 1/lengthscale², normalised to sum to one, or zeros if nothing varies."""
    model.options.check_has_ard()
    relevance = model.surrogate.relevance()[: len(model.space.parameters)]
    total = relevance.sum()
    if 0 < total < np.inf:
        return relevance / total
    return np.zeros(len(relevance))


# From columns to names


def scores_by_name(space: Space, scores: Floats) -> dict[str, float]:
    """Return the scores by name, largest first. A name with several columns gets their sum."""
    columns_by_name = space.columns_by_name
    sums = [scores[columns].sum() for columns in columns_by_name.values()]
    return largest_first(columns_by_name, sums)


def largest_first(keys: Iterable, scores: Iterable[float]) -> dict:
    """Return a dict of the keys and their scores, largest first. Ties keep their order."""
    scored = zip(keys, map(float, scores), strict=True)
    return dict(sorted(scored, key=lambda item: -item[1]))

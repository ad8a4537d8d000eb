"""Importance with its doubt: the variance along each parameter's range, averaged over some rows,
as a share of the sum over all parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.background import (
    impute_inactive,
    uniform_codes,
    uniform_points,
    why_no_best,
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
from optuna_pdp._utils.arrays import Floats, sample_indices
from optuna_pdp._utils.checks import check_option
from optuna_pdp._utils.messages import GIVE_DIRECTION
from optuna_pdp._utils.runtime import cached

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

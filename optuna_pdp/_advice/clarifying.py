"""The runs that would sharpen the curves most."""

from __future__ import annotations

from typing import Any

import numpy as np

from optuna_pdp._advice.legal import legal, params_of
from optuna_pdp._advice.search import anywhere, taken_rows, unseen
from optuna_pdp._analysis.background import impute_inactive
from optuna_pdp._analysis.feasibility import TO_RECOMMEND, outcome_constraints
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.related import outcome_model
from optuna_pdp._utils.arrays import Floats, sample_indices
from optuna_pdp._utils.checks import check_integer
from optuna_pdp._utils.runtime import single_blas_thread

_MOST_TRIALS, _MOST_CURVES = 1000, 30
_GRID, _ROWS, _CANDIDATES, _ANYWHERE = 12, 100, 1500, 200


def clarifying_trials(model: TargetModel, count: int) -> list[dict[str, Any]]:
    from optuna_pdp._surrogates.gp.design import most_informative

    def with_hidden(rows: Floats) -> Floats:
        hidden = np.tile(model.target.observations.fixed_features[0], (len(rows), 1))
        return np.hstack([space.unmasked_inputs(rows), hidden])

    check_integer("n", count, 1, _MOST_TRIALS)
    model.require_covariance("clarifying trials")
    dataset, space, seed = model.dataset, model.space, model.options.seed
    columns = space.varying
    if len(columns) > _MOST_CURVES:
        columns = sobol_of(model).ranked_columns()[:_MOST_CURVES]
    grids = {c: space.parameters[c].codes(space.parameters[c].grid(_GRID)) for c in columns}
    rows = _candidates(model, grids)
    if not len(rows):
        return []
    curves = []
    for column, grid in grids.items():
        having = dataset.rows[dataset.order[~np.isnan(dataset.rows[dataset.order, column])]]
        averaged = with_hidden(having[sample_indices(len(having), _ROWS, seed)])
        curves.append((column, grid[sample_indices(len(grid), 5 * _GRID, seed)], averaged))
    with single_blas_thread():
        chosen = most_informative(model.surrogate, curves, with_hidden(rows), count)
    return params_of(dataset, rows[chosen])


def _candidates(model: TargetModel, grids: dict[int, Floats]) -> Floats:
    """Trials with one parameter moved to a value of its grid, which is what a curve averages."""
    dataset, space, seed = model.dataset, model.space, model.options.seed
    rng = np.random.default_rng(seed)
    pool = [anywhere(dataset, _ANYWHERE, rng)]
    for column, grid in sorted(grids.items(), key=lambda item: space.ranks[item[0]]):
        having = dataset.order[~np.isnan(dataset.rows[dataset.order, column])]
        moved = impute_inactive(
            dataset, dataset.rows[rng.choice(having, _CANDIDATES // len(grids))], seed
        )
        moved[:, column] = rng.choice(grid, len(moved))
        pool.append(legal(dataset, moved))
    rows = unseen(taken_rows(dataset), np.vstack(pool))
    for limit in outcome_constraints(model):
        if limit.model is outcome_model(model, "failed"):
            rows = rows[limit.chance(space, rows) >= TO_RECOMMEND]
    return rows

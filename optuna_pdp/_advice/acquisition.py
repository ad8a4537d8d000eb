"""The runs that are most likely to beat the best so far, or to improve the Pareto front.

The runs that would sharpen the curves most.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import Reason, check_has_goal, incumbent_or_none, tolerance_of
from optuna_pdp._advice.legal import legal, params_at, params_of, positions_of
from optuna_pdp._advice.pareto import Front, spread_along
from optuna_pdp._advice.search import (
    Acquisition,
    anywhere,
    pending_rows,
    search,
    start_points_of,
    taken_rows,
    unseen,
)
from optuna_pdp._analysis.background import impute_inactive
from optuna_pdp._analysis.feasibility import TO_RECOMMEND, TO_TRY, outcome_constraints
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import N_DRAWS, TargetModel
from optuna_pdp._analysis.related import is_objective, objective_model, outcome_model
from optuna_pdp._analysis.requirements import results_by_key
from optuna_pdp._analysis.reruns import persistence, setting_ids
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._utils.arrays import Bools, Floats, Ints, point_ids, sample_indices
from optuna_pdp._utils.checks import check_integer
from optuna_pdp._utils.runtime import cached, single_blas_thread

_MOST_TRIALS, _SEARCHED, _MOST_TRIED, _MOST_ORIGINS, _MOST_UNFINISHED = 1000, 3000, 100, 40, 300
_APART, _LEAST_SHARE = 0.01, 0.001  # in ranges, of a parameter with at least that importance


def check_count(count: int, name: str = "n") -> None:
    check_integer(name, count, 1, _MOST_TRIALS)


def promising_trials(advisor: Advisor, count: int) -> list[dict[str, Any]]:
    model = advisor.model
    check_count(count)
    dataset, rows = model.dataset, promising_rows(advisor, count)
    return [
        params_at(dataset.space, advisor.requirements.exactly(dataset, at))
        for at in _positions(dataset, rows)
    ]


@cached
def promising_rows(advisor: Advisor, count: int) -> Floats:
    """By greedy expected improvement."""
    model = advisor.model

    def judge(rows: Floats) -> Floats:
        chances = advisor.chance_of_passing(rows)
        losses = np.full((N_DRAWS, len(rows)), np.inf)
        losses[:, chances >= TO_TRY] = losses_at(rows[chances >= TO_TRY])
        return np.where(passing_draws(chances), losses, np.inf)

    dataset, pending = model.dataset, pending_rows(model.dataset)
    check_has_goal(dataset, "promising trials")
    model.require_covariance("promising trials")
    losses_at, origins, tried = _goal(advisor)
    size, seed = _SEARCHED + 3 * count, model.options.seed
    rows, losses = search(dataset, judge, origins, size, seed, advisor.requirements)
    losses = np.broadcast_to(losses, (N_DRAWS, len(rows)))
    again = dataset.rows[unfinished(model)]
    if len(tried) and persistence(model) not in (None, 1):
        again = np.vstack([again, origins])  # Noise decides between them.
    if len(again := unseen(np.vstack([pending, rows]), legal(dataset, again))):
        rows, losses = np.vstack([rows, again]), np.hstack([losses, judge(again)])
    is_open = np.isfinite(losses).any(axis=0)
    rows, losses = rows[is_open], losses[:, is_open]
    if len(rows):
        finite = losses[np.isfinite(losses)]
        # Without a trial to beat, any feasible run would be a gain.
        to_beat = (
            losses_at(np.vstack([tried, pending])).min(axis=1)
            if len(tried)
            else np.full(N_DRAWS, finite.max() + np.ptp(finite))
        )
        total = sobol_of(model).total
        telling = [c for c in dataset.space.varying if total[c] >= _LEAST_SHARE * total.sum()]
        rows = rows[_most_improving(losses, to_beat, rows[:, telling], count)]
    rerun = unseen(np.vstack([pending, rows]), _doubted_best(advisor))
    if len(rerun) and (count > 1 or not len(rows)):
        return np.vstack([rows[: count - 1], rerun])
    return rows


def passing_draws(chances: Floats) -> Bools:
    """Shape (draws, rows). The less likely a row is to be fine to run, the fewer draws have it."""
    return chances >= (np.arange(N_DRAWS)[:, None] + 0.5) / N_DRAWS


@cached
def unfinished(model: TargetModel) -> Ints:
    """The table's rows that were stopped early, as far as the model has hope for them. A setting
    that was stopped twice is left out, since its objective may insist."""
    dataset, ids = model.dataset, setting_ids(model)
    rows = dataset.order[(~dataset.is_final & (np.bincount(ids)[ids] == 1))[dataset.order]]
    losses = dataset.sign * model.predict(dataset.rows[rows])
    return rows[np.argsort(losses, kind="stable")[:_MOST_UNFINISHED]]


def long_shots(advisor: Advisor, count: int) -> list[bool]:
    """For each promising trial, whether the model expects some tried setting to beat it by more
    than the tolerance, in every objective. Such a trial is proposed for what it might give."""
    model = advisor.model
    dataset, rows = model.dataset, promising_rows(advisor, count)
    tried = dataset.rows[advisor.best_meeting()[:_MOST_UNFINISHED]]
    is_beaten = np.ones((len(tried), len(rows)), dtype=bool)
    for other_model in aims_of(advisor):
        own = other_model.space.codes_from(dataset.space, np.vstack([tried, rows]))
        losses = other_model.dataset.sign * other_model.predict(own)
        is_beaten &= losses[len(tried) :] - losses[: len(tried), None] > tolerance_of(
            advisor.for_model(other_model)
        )
    return [bool(column.any()) for column in is_beaten.T]


def aims_of(advisor: Advisor) -> list[TargetModel]:
    """The models of what is to be improved: the free objectives, or else the target alone."""
    model = advisor.model
    free = free_objectives(advisor)
    models = [objective_model(model, index) for index in free] if len(free) > 1 else []
    able = [m for m in models if m and m.surrogate.has_covariance and not m.is_flat]
    return able if models and len(able) == len(models) else [model]


def _positions(dataset: Dataset, rows: Floats) -> Floats:
    """A rerun gets its trial's own, to the last digit."""
    ids = point_ids(np.vstack([dataset.rows, rows]).round(7))
    trials = np.unique(ids, return_index=True)[1][ids[len(dataset.rows) :]]
    is_rerun = trials < len(dataset.rows)
    return np.where(
        is_rerun[:, None], dataset.positions[trials * is_rerun], positions_of(dataset, rows)
    )


def _doubted_best(advisor: Advisor) -> Floats:
    """The best trial's setting, if it was passed over as lucky and has been run only once."""
    model = advisor.model
    pick, ids = incumbent_or_none(advisor), setting_ids(model)
    if pick and pick.reason is Reason.BEST_WAS_LUCKY and np.sum(ids == ids[pick.best_row]) == 1:
        return legal(model.dataset, model.dataset.rows[pick.best_row][None])
    return model.dataset.rows[:0]


def free_objectives(advisor: Advisor) -> list[int]:
    """Those to improve: the target, and the others unless the user has bounded them."""
    model = advisor.model
    dataset, results = model.dataset, results_by_key(model.dataset)
    bounded = [results[key] for key, _ in advisor.requirements.bounds]
    objectives = enumerate(dataset.trials.objectives) if dataset.is_one_of_several else ()
    return [
        index for index, one in objectives if one not in bounded or is_objective(dataset, index)
    ]


def first_free_objective(count: int, names: Sequence[str] | None, bounded: Container[Any]) -> int:
    """The index of the target to model where a user bounds some of `count` objectives."""
    names = names or [f"Objective {index}" for index in range(count)]
    free = (i for i, name in enumerate(names) if i not in bounded and name not in bounded)
    return next(free, 0)


def front_of(advisor: Advisor) -> Front | None:
    """Of the trials that met the requirements, if several objectives are to be improved."""
    model = advisor.model
    dataset, models = model.dataset, aims_of(advisor)
    if len(models) < 2:
        return None
    met = dataset.trial_rows[advisor.best_meeting()]
    for other_model in models:
        met = np.intersect1d(met, other_model.dataset.trial_rows)
    return Front(model, models, met) if len(met) else None


def _goal(advisor: Advisor) -> tuple[Acquisition, Floats, Floats]:
    """Each draw's losses at any rows; the rows to search near; and the tried ones to beat."""
    model = advisor.model

    def own_losses(rows: Floats) -> Floats:
        return model.scale.losses(model.sample_posterior(rows, is_calibrated=False))

    dataset, trials, best = (
        model.dataset,
        model.dataset.trials,
        advisor.best_meeting(),
    )
    if front := front_of(advisor):
        rows = dataset.space.codes(trials.positions)
        return (
            front.losses_at,
            rows[spread_along(trials, front.rows, _MOST_ORIGINS)],
            rows[front.rows],
        )
    origins = start_points_of(advisor)
    tried = np.vstack([origins, dataset.rows[best[:_MOST_TRIED]]]) if len(best) else origins[:0]
    return own_losses, origins, tried


def _most_improving(losses: Floats, to_beat: Floats, places: Floats, count: int) -> list[int]:
    """Each adds most to the improvement that the draws expect of all those before it. Once no
    draw expects any more, each names its favourite in turn. Rows at all but the same of the
    `places` as a chosen one come last, since they would teach the same."""
    chosen: list[int] = []
    places, is_apart = np.nan_to_num(places, nan=-9.0), np.ones(len(places), dtype=bool)
    is_left, hopeful = is_apart.copy(), np.arange(len(places))
    while len(chosen) < min(count, len(places)):
        hopeful = hopeful[is_apart[hopeful]]
        gains = np.maximum(to_beat[:, None] - losses[:, hopeful], 0).mean(axis=0)
        hopeful, gains = hopeful[gains > 0], gains[gains > 0]
        if len(hopeful):
            pick = hopeful[gains.argmax()]
        else:
            rest = np.flatnonzero(is_apart if is_apart.any() else is_left)
            draws = np.flatnonzero(np.isfinite(losses[:, rest]).any(axis=1))[::-1]
            pick = rest[losses[draws[len(chosen) % len(draws)], rest].argmin()]
        chosen.append(int(pick))
        to_beat, is_left[pick] = np.minimum(to_beat, losses[:, pick]), False
        is_apart &= (np.abs(places - places[pick]) > _APART).any(axis=1)
    return chosen


_MOST_CLARIFYING, _MOST_CURVES = 1000, 30
_GRID, _ROWS, _CANDIDATES, _ANYWHERE = 12, 100, 1500, 200


def clarifying_trials(model: TargetModel, count: int) -> list[dict[str, Any]]:
    from optuna_pdp._surrogates.gp.design import most_informative

    def with_hidden(rows: Floats) -> Floats:
        hidden = np.tile(model.target.observations.fixed_features[0], (len(rows), 1))
        return np.hstack([space.unmasked_inputs(rows), hidden])

    check_integer("n", count, 1, _MOST_CLARIFYING)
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

"""Which trials to run next.

*Promising* trials are the runs that together are most likely to beat the best so far, or to
improve the Pareto front. *Clarifying* trials are the runs that would sharpen the curves most.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import (
    Reason,
    check_has_goal,
    clearly_better_untried,
    incumbent_or_none,
    tolerance_of,
)
from optuna_pdp._advice.legal import legal, params_at, params_of, positions_of
from optuna_pdp._advice.pareto import Front, spread_along
from optuna_pdp._advice.search import (
    Acquisition,
    first_occurrences,
    pending_rows,
    propose_anywhere,
    search,
    start_points_of,
    taken_rows,
    unseen,
)
from optuna_pdp._analysis.background import impute_inactive
from optuna_pdp._analysis.feasibility import (
    LEAST_CHANCE_TO_RECOMMEND,
    LEAST_CHANCE_TO_TRY,
    outcome_constraints,
)
from optuna_pdp._analysis.importance import ranked_columns, shares_in_space
from optuna_pdp._analysis.model import N_DRAWS, TargetModel
from optuna_pdp._analysis.related import (
    is_objective,
    objective_model,
    outcome_model,
    unsupported_hope,
)
from optuna_pdp._analysis.requirements import results_by_key
from optuna_pdp._analysis.reruns import persistence, setting_ids
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._utils.arrays import Bools, Floats, Ints, sample_indices
from optuna_pdp._utils.checks import check_integer
from optuna_pdp._utils.runtime import cached, single_blas_thread

_MOST_TRIALS = 1000  # that a user may ask for at once

# Promising trials:
_SEARCH_SIZE = 3000  # about how many settings are scored, besides three for each trial asked for
_MOST_TO_BEAT = 100  # bounds the best trials at which the posterior is sampled
_MOST_STARTS_ON_FRONT = 40  # keeps the search of a long front from spreading too thin
_MOST_UNFINISHED = 300  # bounds the pruned trials that compete for a rerun
_MOST_COMPARED = 300  # bounds the best trials with which a long shot is compared
_LEAST_DISTANCE = 0.01  # of a range; two runs that are nearer in every parameter teach the same
_LEAST_SHARE = 0.001  # a parameter with less of the importance does not set two runs apart
_FAR_FROM_ANY_CODE = -9.0  # stands for an absent parameter in distances

# Clarifying trials:
_MOST_CURVES = 30  # bounds the cost with many parameters; the most important ones count
_GRID_SIZE = 12  # points on the curve of a number
_MOST_CURVE_POINTS = 60  # bounds the cost of a parameter with many choices
_MOST_AVERAGED_ROWS = 100  # bounds the trials that each curve averages over
_N_MOVED_CANDIDATES = 1500  # trials with one parameter moved, for all curves together
_N_UNIFORM_CANDIDATES = 200  # offer the regions that are far from all trials


def check_count(count: int, name: str = "n") -> None:
    """Raise unless `count`, which the user knows as `name`, is a number of trials to propose."""
    check_integer(name, count, 1, _MOST_TRIALS)


# Promising trials


class _Goal(NamedTuple):
    """What promising trials are to improve on."""

    sample_losses: Acquisition  # each draw's losses at any rows, whether they pass or not
    start_points: Floats  # the rows to search near
    rows_to_beat: Floats  # of qualifying trials; empty if there are none


def promising_trials(advisor: Advisor, count: int) -> list[dict[str, Any]]:
    """Return the parameters of up to `count` runs that together are likeliest to beat the best."""
    check_count(count)
    dataset = advisor.dataset
    rows = promising_rows(advisor, count)
    return [
        params_at(dataset.space, advisor.requirements.snap_to_given(dataset, positions))
        for positions in _exact_positions(dataset, rows)
    ]


@cached
def promising_rows(advisor: Advisor, count: int) -> Floats:
    """Return the rows of up to `count` promising trials, chosen by greedy expected improvement."""
    model = advisor.model
    check_has_goal(model.dataset, "promising trials")
    model.require_covariance("promising trials")
    goal = _goal_of(advisor)
    pending = pending_rows(model.dataset)

    first = first_to_try(advisor)
    rows, losses = _promising_candidates(advisor, goal, np.vstack([pending, first]), count)
    if len(first):
        rows = np.vstack([first, rows])
        losses = np.hstack([goal.sample_losses(first), losses])
    if len(rows):
        if len(goal.rows_to_beat):
            loss_to_beat = goal.sample_losses(np.vstack([goal.rows_to_beat, pending])).min(axis=1)
        else:
            # Without a trial to beat, any run that passes would be a gain.
            finite_losses = losses[np.isfinite(losses)]
            loss_to_beat = np.full(N_DRAWS, finite_losses.max() + np.ptp(finite_losses))
        important_codes = rows[:, _important_columns(model)]
        rows = rows[_greedy_batch(losses, loss_to_beat, important_codes, count, len(first))]

    # A best trial that seems lucky gets the last place, unless that is the only one.
    rerun = unseen(np.vstack([pending, rows]), _doubted_best(advisor))
    if len(rerun) and (count > 1 or not len(rows)):
        return np.vstack([rows[: count - 1], rerun])
    return rows


def long_shots(advisor: Advisor, count: int) -> list[bool]:
    """Return whether each promising trial is a long shot, proposed only for what it might give.

    It is one if the model expects some tried setting to beat it by more than the tolerance, in
    every objective. A hope that rests on early reports alone does not count.
    """
    dataset = advisor.dataset
    rows = promising_rows(advisor, count)
    tried = dataset.rows[advisor.trials_to_beat()[:_MOST_COMPARED]]
    is_beaten = np.ones((len(tried), len(rows)), dtype=bool)
    for model in models_to_improve(advisor):
        all_rows = model.space.rows_from(dataset.space, np.vstack([tried, rows]))
        losses = model.dataset.sign * model.predict(all_rows)
        tried_losses, new_losses = np.split(losses, [len(tried)])
        new_losses += unsupported_hope(model, all_rows[len(tried) :])
        tolerance = tolerance_of(advisor.for_model(model))
        is_beaten &= new_losses - tried_losses[:, None] > tolerance
    return [bool(by_each_trial.any()) for by_each_trial in is_beaten.T]


def passing_draws(chances: Floats) -> Bools:
    """Return in which draws each row passes, in proportion to its chance; shape (draws, rows)."""
    thresholds = (np.arange(N_DRAWS)[:, None] + 0.5) / N_DRAWS
    return chances >= thresholds


@cached
def unfinished_trials(model: TargetModel) -> Ints:
    """Return the dataset rows of the trials that were stopped early, the best prediction first.

    A setting that was run more than once is left out: it has finished, or its objective may insist
    on stopping it.
    """
    dataset = model.dataset
    ids = setting_ids(model)
    is_only_run = np.bincount(ids)[ids] == 1
    is_unfinished = ~dataset.is_final & is_only_run
    dataset_rows = dataset.best_to_worst[is_unfinished[dataset.best_to_worst]]
    losses = dataset.sign * model.predict(dataset.rows[dataset_rows])
    return dataset_rows[np.argsort(losses, kind="stable")[:_MOST_UNFINISHED]]


def first_to_try(advisor: Advisor) -> Floats:
    """Return the row that the model expects to beat every trial clearly, or no rows."""
    has_one_aim = len(models_to_improve(advisor)) == 1
    row = clearly_better_untried(advisor) if has_one_aim else None
    return advisor.dataset.rows[:0] if row is None else row[None]


def _goal_of(advisor: Advisor) -> _Goal:
    """Return the goal of improving the Pareto front if there is one, or else the target."""
    model = advisor.model
    dataset = advisor.dataset
    front = front_of(advisor)
    if front is not None:
        all_rows = dataset.space.codes(dataset.trials.positions)
        spread = spread_along(dataset.trials, front.trial_rows, _MOST_STARTS_ON_FRONT)
        return _Goal(front.scalarised_losses, all_rows[spread], all_rows[front.trial_rows])

    def sample_losses(rows: Floats) -> Floats:
        return model.scale.losses(model.sample_posterior(rows, is_calibrated=False))

    start_points = start_points_of(advisor)
    best_rows = dataset.rows[advisor.trials_to_beat()[:_MOST_TO_BEAT]]
    if not len(best_rows):
        return _Goal(sample_losses, start_points, best_rows)
    return _Goal(sample_losses, start_points, np.vstack([start_points, best_rows]))


def _promising_candidates(
    advisor: Advisor, goal: _Goal, pending: Floats, count: int
) -> tuple[Floats, Floats]:
    """Return the rows that are worth trying, and their losses of the shape (draws, rows).

    They are the search's untried settings, and the tried ones that may deserve a rerun. A loss is
    infinite in the draws in which its row does not pass.
    """
    model = advisor.model
    dataset = advisor.dataset

    def acquisition(rows: Floats) -> Floats:
        chances = advisor.chance_of_passing(rows)
        is_worth_trying = chances >= LEAST_CHANCE_TO_TRY
        losses = np.full((N_DRAWS, len(rows)), np.inf)
        losses[:, is_worth_trying] = goal.sample_losses(rows[is_worth_trying])
        return np.where(passing_draws(chances), losses, np.inf)

    rows, losses = search(advisor, acquisition, goal.start_points, _SEARCH_SIZE + 3 * count)
    losses = np.broadcast_to(losses, (N_DRAWS, len(rows)))  # An empty search has only one goal.

    reruns = dataset.rows[unfinished_trials(model)]
    if len(goal.rows_to_beat) and persistence(model) not in (None, 1):
        # Repeats have shown noise, which may have decided between the best trials.
        reruns = np.vstack([reruns, goal.start_points])
    reruns = unseen(np.vstack([pending, rows]), legal(dataset, reruns))
    if len(reruns):
        rows = np.vstack([rows, reruns])
        losses = np.hstack([losses, acquisition(reruns)])

    may_pass = np.isfinite(losses).any(axis=0)
    return rows[may_pass], losses[:, may_pass]


def _important_columns(model: TargetModel) -> list[int]:
    """Return the columns that vary, and whose importance is not negligible."""
    shares = shares_in_space(model).values
    return [column for column in model.space.varying if shares[column] >= _LEAST_SHARE]


def _greedy_batch(
    losses: Floats, loss_to_beat: Floats, codes: Floats, count: int, n_fixed: int
) -> list[int]:
    """Return the indices of up to `count` candidates, each of which adds most to those before it.

    Once no draw expects any more improvement, each draw names its favourite in turn. Candidates
    with all but the same `codes` as a chosen one come last, since they would teach the same.

    Args:
        losses: Shape (draws, candidates).
        loss_to_beat: One for each draw.
        codes: The candidates' important columns.
        count: The size of the batch.
        n_fixed: So many of the first candidates open the batch, whatever they add.
    """
    codes = np.nan_to_num(codes, nan=_FAR_FROM_ANY_CODE)
    n_candidates = len(codes)
    is_unchosen = np.ones(n_candidates, dtype=bool)
    is_apart = np.ones(n_candidates, dtype=bool)  # from all that are chosen
    hopeful = np.arange(n_candidates)  # Gains only shrink, so one without any is never asked again.

    batch: list[int] = []
    while len(batch) < min(count, n_candidates):
        hopeful = hopeful[is_apart[hopeful]]
        improvements = np.maximum(loss_to_beat[:, None] - losses[:, hopeful], 0).mean(axis=0)
        improves = improvements > 0
        hopeful = hopeful[improves]
        if len(batch) < n_fixed:
            chosen = len(batch)
        elif len(hopeful):
            chosen = hopeful[improvements[improves].argmax()]
        else:
            remaining = np.flatnonzero(is_apart if is_apart.any() else is_unchosen)
            chosen = remaining[_favourite_of_a_draw(losses[:, remaining], turn=len(batch))]

        batch.append(int(chosen))
        loss_to_beat = np.minimum(loss_to_beat, losses[:, chosen])
        is_unchosen[chosen] = False
        is_apart &= (np.abs(codes - codes[chosen]) > _LEAST_DISTANCE).any(axis=1)
    return batch


def _favourite_of_a_draw(losses: Floats, turn: int) -> int:
    """Return the index of the best candidate in the draw whose turn it is."""
    # The last draws go first, since only the safest candidates pass in them.
    draws = np.flatnonzero(np.isfinite(losses).any(axis=1))[::-1]
    return int(losses[draws[turn % len(draws)]].argmin())


def _doubted_best(advisor: Advisor) -> Floats:
    """Return the best trial's row if it was passed over as lucky and ran once, or else no rows."""
    dataset = advisor.dataset
    incumbent = incumbent_or_none(advisor)
    if incumbent and incumbent.reason is Reason.BEST_WAS_LUCKY:
        ids = setting_ids(advisor.model)
        n_runs = np.sum(ids == ids[incumbent.best_dataset_row])
        if n_runs == 1:
            return legal(dataset, dataset.rows[incumbent.best_dataset_row][None])
    return dataset.rows[:0]


def _exact_positions(dataset: Dataset, rows: Floats) -> Floats:
    """Return the positions of legal rows. A rerun gets its trial's own, to the last digit."""
    positions = positions_of(dataset, rows)
    first_indices = first_occurrences(dataset.rows, rows)
    is_rerun = first_indices < len(dataset.rows)
    positions[is_rerun] = dataset.positions[first_indices[is_rerun]]
    return positions


# Several objectives


def models_to_improve(advisor: Advisor) -> list[TargetModel]:
    """Return the models of what is to be improved: the free objectives, or else the target alone.

    The target is alone, too, if one of the objectives has no model that can compare settings.
    """
    indices = free_objectives(advisor)
    if len(indices) < 2:
        return [advisor.model]
    models = [objective_model(advisor.model, index) for index in indices]
    able_models = [
        model for model in models if model and model.surrogate.has_covariance and not model.is_flat
    ]
    return able_models if len(able_models) == len(models) else [advisor.model]


def free_objectives(advisor: Advisor) -> list[int]:
    """Return the indices of the objectives to improve: the target, and those without a bound.

    The list is empty unless the target is one of several objectives, which all count.
    """
    dataset = advisor.dataset
    if advisor.ignores_other_objectives or not dataset.is_one_of_several_objectives:
        return []
    results = results_by_key(dataset)
    bounded_results = [results[key] for key, _ in advisor.requirements.bounds]
    return [
        index
        for index, objective in enumerate(dataset.trials.objectives)
        if objective not in bounded_results or is_objective(dataset, index)
    ]


def first_free_objective(count: int, names: Sequence[str] | None, bounded: Container[Any]) -> int:
    """Return the index of the first of `count` objectives that has no bound, or 0 if all have.

    `bounded` holds the names or the indices of those that have one.
    """
    names = names or [f"Objective {index}" for index in range(count)]
    for index, name in enumerate(names):
        if index not in bounded and name not in bounded:
            return index
    return 0


def front_of(advisor: Advisor) -> Front | None:
    """Return the front of the qualifying trials, or None without any or with only one aim."""
    models = models_to_improve(advisor)
    if len(models) < 2:
        return None
    trial_rows = advisor.dataset.trial_rows[advisor.trials_to_beat()]
    for model in models:
        trial_rows = np.intersect1d(trial_rows, model.dataset.trial_rows)
    if not len(trial_rows):
        return None
    return Front(advisor.space, models, trial_rows, advisor.model.options.seed)


# Clarifying trials


def clarifying_trials(model: TargetModel, count: int) -> list[dict[str, Any]]:
    """Return the parameters of up to `count` untried runs that would narrow the bands most."""
    from optuna_pdp._surrogates.gp.design import select_most_informative

    check_count(count)
    model.require_covariance("clarifying trials")
    dataset = model.dataset
    seed = model.options.seed
    grids = _curve_grids(model)
    candidates = _clarifying_candidates(model, grids)
    if not len(candidates):
        return []

    curves = []
    for column, grid in grids.items():
        points = grid[sample_indices(len(grid), _MOST_CURVE_POINTS, seed)]
        rows = dataset.rows[_trials_with(dataset, column)]
        averaged_rows = rows[sample_indices(len(rows), _MOST_AVERAGED_ROWS, seed)]
        curves.append((column, points, _inputs_with_context(model, averaged_rows)))
    candidate_inputs = _inputs_with_context(model, candidates)
    with single_blas_thread():
        chosen = select_most_informative(model.surrogate, curves, candidate_inputs, count)
    return params_of(dataset, candidates[chosen])


def _curve_grids(model: TargetModel) -> dict[int, Floats]:
    """Return the codes along each curve that is to be sharpened, by column."""
    columns = model.space.varying
    if len(columns) > _MOST_CURVES:
        columns = ranked_columns(model)[:_MOST_CURVES]
    grids = {}
    for column in columns:
        parameter = model.space.parameters[column]
        grids[column] = parameter.codes(parameter.grid(_GRID_SIZE))
    return grids


def _clarifying_candidates(model: TargetModel, grids: dict[int, Floats]) -> Floats:
    """Return the rows to choose from, which are untried and unlikely to fail.

    Most are trials with one parameter moved to a value of its grid, which is what a curve averages.
    """
    dataset = model.dataset
    space = model.space
    seed = model.options.seed
    rng = np.random.default_rng(seed)
    proposals = [propose_anywhere(dataset, _N_UNIFORM_CANDIDATES, rng)]
    for column in sorted(grids, key=lambda column: space.name_free_ranks[column]):
        dataset_rows = rng.choice(_trials_with(dataset, column), _N_MOVED_CANDIDATES // len(grids))
        imputed_rows = impute_inactive(dataset, dataset.rows[dataset_rows], seed)
        imputed_rows[:, column] = rng.choice(grids[column], len(imputed_rows))
        proposals.append(legal(dataset, imputed_rows))

    rows = unseen(taken_rows(dataset), np.vstack(proposals))
    for constraint in outcome_constraints(model):
        if constraint.model is outcome_model(model, "failed"):
            rows = rows[constraint.chance_of_keeping(space, rows) >= LEAST_CHANCE_TO_RECOMMEND]
    return rows


def _trials_with(dataset: Dataset, column: int) -> Ints:
    """Return the dataset rows of the trials that have a parameter, in the dataset's `order`."""
    return dataset.best_to_worst[~np.isnan(dataset.rows[dataset.best_to_worst, column])]


def _inputs_with_context(model: TargetModel, rows: Floats) -> Floats:
    """Return the rows' inputs, followed by the first context at which results are taken."""
    context = np.tile(model.target.observations.fixed_features[0], (len(rows), 1))
    return np.hstack([model.space.unmasked_inputs(rows), context])

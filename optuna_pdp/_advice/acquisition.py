"""The runs that are most likely to beat the best so far, or to improve the Pareto front."""

from __future__ import annotations

from typing import Any

import numpy as np

from optuna_pdp._advice.front import hypervolume_losses, pareto_front, spread_along
from optuna_pdp._advice.legal import legal, params_at, positions_of
from optuna_pdp._advice.pick import NOTHING_MORE, Reason, check_has_goal, pick_or_none
from optuna_pdp._advice.search import Judge, origins_of, pending_rows, search, unseen
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import N_DRAWS, check_able, drawn_values
from optuna_pdp._analysis.feasibility import TO_TRY, best_meeting, chance_of_passing
from optuna_pdp._analysis.related import is_objective
from optuna_pdp._analysis.requirements import Requirements, results_by_key
from optuna_pdp._analysis.reruns import persistence, setting_ids
from optuna_pdp._arrays import Floats, point_ids
from optuna_pdp._checks import check_integer
from optuna_pdp._surrogates.protocol import Ability
from optuna_pdp._trials.table import Table

_MOST_TRIALS, _SEARCHED, _MOST_TRIED, _MOST_ORIGINS = 1000, 3000, 100, 40
_APART, _LEAST_SHARE = 0.01, 0.001  # in ranges, of a parameter with at least that importance


def promising_trials(
    analysis: Analysis, count: int, required: Requirements = NOTHING_MORE
) -> list[dict[str, Any]]:
    """By greedy expected improvement. The less likely a setting is to be fine to run, the more
    draws rule it out."""

    def judge(rows: Floats) -> Floats:
        chances, losses = (
            chance_of_passing(analysis, required, rows),
            np.full((N_DRAWS, len(rows)), np.inf),
        )
        losses[:, chances >= TO_TRY] = losses_at(rows[chances >= TO_TRY])
        return np.where(chances >= (np.arange(N_DRAWS)[:, None] + 0.5) / N_DRAWS, losses, np.inf)

    check_integer("n", count, 1, _MOST_TRIALS)
    table, pending = analysis.table, pending_rows(analysis.table)
    check_has_goal(table, "promising trials")
    check_able(analysis.fitted, Ability.COVARIANCE, "promising trials")
    losses_at, origins, tried = _goal(analysis, required)
    rows, losses = search(
        table, judge, origins, _SEARCHED + 3 * count, analysis.config.seed, required
    )
    losses = np.broadcast_to(losses, (N_DRAWS, len(rows)))
    if len(tried) and persistence(analysis.fitted) not in (None, 1):
        reruns = unseen(np.vstack([pending, rows]), legal(table, origins))  # Noise decides here.
        rows, losses = np.vstack([rows, reruns]), np.hstack([losses, judge(reruns)])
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
        total = analysis.sobol.total
        telling = [c for c in table.space.varying if total[c] >= _LEAST_SHARE * total.sum()]
        rows = rows[_most_improving(losses, to_beat, rows[:, telling], count)]
    if len(rerun := unseen(np.vstack([pending, rows]), _doubted_best(analysis, required))) and (
        count > 1 or not len(rows)
    ):
        rows = np.vstack([rows[: count - 1], rerun])
    return [params_at(table.space, required.exactly(table, at)) for at in _positions(table, rows)]


def _positions(table: Table, rows: Floats) -> Floats:
    """A rerun gets its trial's own, to the last digit."""
    ids = point_ids(np.vstack([table.rows, rows]).round(7))
    trials = np.unique(ids, return_index=True)[1][ids[len(table.rows) :]]
    is_rerun = trials < len(table.rows)
    return np.where(
        is_rerun[:, None], table.positions[trials * is_rerun], positions_of(table, rows)
    )


def _doubted_best(analysis: Analysis, required: Requirements) -> Floats:
    """The best trial's setting, if it was passed over as lucky and has been run only once."""
    pick, ids = pick_or_none(analysis, required), setting_ids(analysis.fitted)
    if pick and pick.reason is Reason.BEST_WAS_LUCKY and np.sum(ids == ids[pick.best_row]) == 1:
        return legal(analysis.table, analysis.table.rows[pick.best_row][None])
    return analysis.table.rows[:0]


def free_objectives(analysis: Analysis, required: Requirements) -> list[int]:
    """Those to improve: the target, and the others unless the user has bounded them."""
    table, results = analysis.table, results_by_key(analysis.table)
    bounded = [results[key] for key, _ in required.bounds]
    objectives = enumerate(table.trials.objectives) if table.is_one_of_several else ()
    return [index for index, one in objectives if one not in bounded or is_objective(table, index)]


def _goal(analysis: Analysis, required: Requirements) -> tuple[Judge, Floats, Floats]:
    """Each draw's losses at any rows; the rows to search near; and the tried ones to beat."""

    def own_losses(rows: Floats) -> Floats:
        return analysis.fitted.scale.losses(
            drawn_values(analysis.fitted, rows, is_calibrated=False)
        )

    table, trials, best = analysis.table, analysis.table.trials, best_meeting(analysis, required)
    if len(free := free_objectives(analysis, required)) > 1:
        front = pareto_front(trials, free, among=table.indices[best])
        if len(front) and (losses_at := hypervolume_losses(analysis, free, front)):
            rows = table.space.codes(trials.positions)
            return losses_at, rows[spread_along(trials, front, _MOST_ORIGINS)], rows[front]
    origins = origins_of(analysis, required)
    tried = np.vstack([origins, table.rows[best[:_MOST_TRIED]]]) if len(best) else origins[:0]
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

"""The runs that are most likely to beat the best so far, or to improve the Pareto front."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from optuna_pdp._advice.demands import Demand, SubjectTo, best_meeting, demands_of, origins_of
from optuna_pdp._advice.front import hypervolume_losses, pareto_front, spread_along
from optuna_pdp._advice.goal import check_has_goal, is_one_of_several
from optuna_pdp._advice.hopes import hopeful_settings, tempered
from optuna_pdp._advice.legal import legal, params_of
from optuna_pdp._advice.reruns import lasting_share
from optuna_pdp._advice.search import Judge, pending_rows, unseen
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import check_able, drawn_losses
from optuna_pdp._analysis.related import constraint_models
from optuna_pdp._arrays import Floats
from optuna_pdp._checks import check_integer
from optuna_pdp._surrogates.protocol import Ability

_MOST_TRIALS, _SEARCHED, _MOST_TRIED, _MOST_ORIGINS = 1000, 3000, 100, 40
_HOPE = 0.7  # see `tempered`
_APART, _LEAST_SHARE = 0.01, 0.001  # in ranges, of a parameter with at least that importance
_LEAST_CHANCE = 0.6  # of being feasible and finishing


def promising_trials(
    analysis: Analysis, count: int, subject_to: SubjectTo | None = None
) -> list[dict[str, Any]]:
    check_integer("n", count, 1, _MOST_TRIALS)
    table = analysis.table
    check_has_goal(table, "promising trials")
    check_able(analysis.fitted, Ability.COVARIANCE, "promising trials")
    demands, pending = demands_of(analysis, subject_to), pending_rows(table)
    losses_at, origins, tried = _goal(analysis, demands)
    size = _SEARCHED + 3 * count
    rows, losses = hopeful_settings(analysis, demands, losses_at, origins, size, _LEAST_CHANCE)
    if len(tried) and lasting_share(analysis) == 0:  # Noise decides between these.
        reruns = unseen(np.vstack([pending, rows]), legal(table, origins))
        rows, losses = np.vstack([rows, reruns]), np.hstack([losses, losses_at(reruns)])
    if not (is_open := np.isfinite(losses).any(axis=0)).any():
        return []
    if len(tried):
        to_beat = losses_at(np.vstack([tried, pending])).min(axis=1)
    else:  # Any feasible run would be a gain.
        finite = losses[np.isfinite(losses)]
        to_beat = np.full(len(losses), finite.max() + np.ptp(finite))
    rows, losses = rows[is_open], losses[:, is_open]
    telling = rows[:, [c for c in table.space.varying if not _is_idle(analysis, c)]]
    return params_of(table, rows[_most_improving(losses, to_beat, telling, count)])


def _is_idle(analysis: Analysis, column: int) -> bool:
    total = analysis.sobol.total
    return bool(total[column] < _LEAST_SHARE * total.sum())


def _goal(analysis: Analysis, demands: Sequence[Demand]) -> tuple[Judge, Floats, Floats]:
    """Each draw's losses at any rows; the rows to search near; and the tried ones to beat."""
    table, trials = analysis.table, analysis.table.trials
    best = best_meeting(analysis, demands)
    # An objective that the user has bounded is no longer to be improved.
    bounded = [demand.response.name for demand in demands[len(constraint_models(analysis)) :]]
    free = [
        index
        for index, one in enumerate(trials.objectives)
        if one.name == table.target_name or one.name not in bounded
    ]
    if is_one_of_several(analysis) and len(free) > 1:
        front = pareto_front(trials, free, among=table.indices[best])
        if len(front) and (losses_at := hypervolume_losses(analysis, free, front)):
            rows = table.space.codes(trials.positions)
            return losses_at, rows[spread_along(trials, front, _MOST_ORIGINS)], rows[front]
    origins = origins_of(analysis, demands)
    tried = np.vstack([origins, table.rows[best[:_MOST_TRIED]]]) if len(best) else origins[:0]
    return lambda rows: tempered(drawn_losses(analysis.fitted, rows), _HOPE), origins, tried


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

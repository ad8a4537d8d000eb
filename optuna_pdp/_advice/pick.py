"""Picks one whole setting: the best by a cautious prediction, among those that are safe."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optuna_pdp._advice.demands import (
    best_meeting,
    chance_of_passing,
    demands_of,
    nearest_first,
    origins_of,
)
from optuna_pdp._advice.goal import check_has_goal, default_tolerance
from optuna_pdp._advice.legal import positions_of
from optuna_pdp._advice.reruns import lasting_share, tied_for_best
from optuna_pdp._advice.search import search
from optuna_pdp._advice.tolerances import Making
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError, check_able, predicted
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._analysis.memo import remembered
from optuna_pdp._analysis.related import risks_of, trusted_outcome_model
from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._surrogates.protocol import Ability
from optuna_pdp._trials.table import Table
from optuna_pdp._words import listing

_MOST_TRIED, _SEARCHED, _ENOUGH_SAFE = 1000, 1200, 4
_VERY_PROBABLY, _SAFE_IF_UNTRIED = 0.9, 0.98
# In standard deviations towards the bad side. The best of many guesses is flattered by chance.
_CAUTION, _CAUTION_IF_UNTRIED = 0.5, 2.0
_AS_GOOD = 0.2  # a share of the good ranges' tolerance


class NothingQualifiesError(NoAnswerError):
    nearest: int | None = None  # the number of the trial that comes closest


@dataclass(frozen=True, eq=False)
class Pick:
    row: Floats
    loss: float  # cautious, in the target's units
    p_feasible: float
    table_row: int | None = None


def plain_making(analysis: Analysis) -> Making:
    return Making.of(analysis.table, demands_of(analysis, None), None)


@remembered
def plain_pick(analysis: Analysis) -> Pick:
    """The recommendation when nothing but the study's own constraints is asked."""
    return safest_best(analysis, plain_making(analysis))


def held_positions(analysis: Analysis) -> Floats:
    """The settings that all other advice must hold: the recommendation, and the best trials."""
    table, within = analysis.table, _AS_GOOD * default_tolerance(analysis.fitted)
    held = table.positions[tied_for_best(analysis, within)]
    try:
        check_has_goal(table, "")
        check_able(analysis.fitted, Ability.VARIANCE, "")
        pick = plain_pick(analysis)
    except NoAnswerError:
        return held
    return np.vstack([positions_of_pick(table, pick), held])


def positions_of_pick(table: Table, pick: Pick) -> Floats:
    if pick.table_row is None:
        return positions_of(table, pick.row[None])[0]
    return table.positions[pick.table_row]


def safest_best(analysis: Analysis, making: Making) -> Pick:
    tried = _best_tried(analysis, making)
    if tried and making.is_exact and analysis.table.trials.is_from_a_table:
        return tried  # A table does not say which other settings are possible.
    pick = _best_untried(analysis, making, tried.loss if tried else np.inf) or tried
    if pick is None:
        raise _nothing_qualifies(analysis.table, making)
    return pick


def is_safe_to_rerun(analysis: Analysis, making: Making, ranked: Ints) -> tuple[Bools, Floats]:
    """Of trials that met the demands; and the chance that a rerun meets them too."""
    table, rows, chances = analysis.table, analysis.table.rows[ranked], np.ones(len(ranked))
    for demand in making.demands:
        is_unsure = ~demand.is_shown_by(table)[ranked]
        chances[is_unsure] *= demand.obstacle.chance_of_passing(table.space, rows[is_unsure])
    is_safe = chances >= min(_VERY_PROBABLY, chances.max())
    # It ran once, but its neighbours may know better.
    if failure := trusted_outcome_model(analysis, "failed"):
        risks = predicted(failure.fitted, failure.table.space.translated(table.space, rows))
        is_safe &= risks <= max(0.5, risks[is_safe].min())
    return is_safe, chances


def _best_tried(analysis: Analysis, making: Making) -> Pick | None:
    table = analysis.table
    if not len(ranked := best_meeting(analysis, making.demands)[:_MOST_TRIED]):
        return None
    rows, (is_safe, chances) = table.rows[ranked], is_safe_to_rerun(analysis, making, ranked)
    cautious, lasting = (
        estimate(analysis.fitted, rows).cautious(table.sign, _CAUTION),
        lasting_share(analysis),
    )
    losses = (1 - lasting) * cautious + lasting * table.sign * analysis.target.values[ranked]
    losses[~is_safe] = np.inf
    if not making.is_exact:
        losses = _only_safe(losses, lambda at: making.high_yields(rows[at]) >= _SAFE_IF_UNTRIED)
    # Among ties the model decides, and among the runs of one setting the first that is listed.
    best = int(np.lexsort((np.round(cautious / (np.ptp(cautious) or 1), 9), losses))[0])
    if np.isinf(losses[best]):
        return None
    chance = chances[best] if making.is_exact else making.yields(rows[[best]])[0]
    return Pick(rows[best], losses[best], float(chance), int(ranked[best]))


def _best_untried(analysis: Analysis, making: Making, to_beat: float) -> Pick | None:
    """Only the default model is sure enough of places where no trial has been."""

    def is_safe(rows: Floats) -> Bools:
        running = chance_of_passing(table, risks_of(analysis), rows)
        return making.high_yields(rows) * running >= _SAFE_IF_UNTRIED

    def judge(rows: Floats) -> Floats:
        losses = estimate(analysis.fitted, rows, lasting_share(analysis) > 0).cautious(
            table.sign, _CAUTION_IF_UNTRIED
        )
        rivals = np.flatnonzero(losses < to_beat)
        losses[rivals] = _only_safe(losses[rivals], lambda at: is_safe(rows[rivals[at]]))
        return losses[None]

    table = analysis.table
    is_lawless = set(table.space.irregular).difference(table.edits)
    if not analysis.config.family.warps or table.is_blind_to_pruned or is_lawless:
        return None
    origins = origins_of(analysis, making.demands)
    rows, [losses] = search(table, judge, origins, _SEARCHED, analysis.config.seed)
    if not len(rows) or losses.min() >= to_beat:
        return None
    best = rows[[losses.argmin()]]
    return Pick(best[0], losses.min(), float(making.yields(best)[0]))


def _only_safe(losses: Floats, is_safe: Callable[[Ints], Bools]) -> Floats:
    """The losses of the best few that are safe, and infinity for the rest. The test is slow, so
    it is put to no more of them than needed."""
    order, found = (
        np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()],
        np.full(len(losses), np.inf),
    )
    start, size = 0, 2 * _ENOUGH_SAFE
    while start < len(order) and np.isfinite(found).sum() < _ENOUGH_SAFE:
        safe = order[start : start + size][is_safe(order[start : start + size])]
        found[safe], start, size = losses[safe], start + size, min(2 * size, 128)
    return found


def _nothing_qualifies(table: Table, making: Making) -> NothingQualifiesError:
    problem = "No recommendation: no setting very probably meets every bound and constraint"
    problem += "." if making.is_exact else " when it is made within the tolerances."
    if not len(nearest := nearest_first(table, making.demands)):
        return NothingQualifiesError(f"{problem} Run trials until one completes.")
    missed = [
        f"{demand.response.name} = {demand.response.values[table.indices[nearest[0]]]:.4g}"
        for demand in making.demands
        if demand.misses(table)[nearest[0]] != 0
    ]
    number = int(table.trial_numbers[nearest[0]])
    tighten = "" if making.is_exact else "tighten a tolerance, "
    error = NothingQualifiesError(
        f"{problem} Nearest is trial {number}{f', with {listing(missed)}' if missed else ''}. "
        f"Loosen a bound, {tighten}or search further there."
    )
    error.nearest = number
    return error

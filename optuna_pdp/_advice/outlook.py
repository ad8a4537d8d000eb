"""What to do next, and what more trials may gain."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from optuna_pdp._advice.acquisition import (
    front_of,
    models_to_improve,
    passing_draws,
    promising_rows,
    unfinished_trials,
)
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import check_has_goal, tolerance_of
from optuna_pdp._advice.pareto import Front
from optuna_pdp._advice.ranges import pressed_bounds
from optuna_pdp._advice.search import first_occurrences
from optuna_pdp._analysis.model import N_DRAWS, Estimate, estimate_from_samples
from optuna_pdp._analysis.reruns import first_run_losses, rerun_losses, setting_ids
from optuna_pdp._preprocessing.transform import natural_limits
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.runtime import cached

BATCH_SIZE = (
    10  # the promising trials that a summary looks ahead, and that `refine` runs between fits
)
FRONT_TOLERANCE = 0.01  # a smaller fraction of the hypervolume counts as no gain
_WORTH_A_TRY = 0.2  # the fraction of the draws that must gain for more runs to be advised
_MOST_PRUNED_NAMED = 5  # keeps the list of trials to finish short enough to read
_MOST_TO_BEAT = 100  # bounds the best trials at which the posterior is sampled

_NO_GAIN = Estimate(0.0, 0.0, 0.0)
_UNKNOWN_GAIN = Estimate(0.0, 0.0, math.inf)


@dataclass(frozen=True)
class Outlook:
    """What to do next, and what more trials may gain. :meth:`StudyModel.outlook` returns one.

    Attributes:
        action: ``"continue"``: run the promising trials, since they may gain more than the
            tolerance. ``"widen"``: they would not, but the optimum presses on a bound.
            ``"stop"``: neither, or the best value stands at a natural limit. ``"explore"``: the
            model cannot tell yet, so run more trials with the study's own sampler.
        gain: By how much the best of the next promising trials would beat the best tried setting,
            in the target's units; with several objectives, as a fraction of the front's
            hypervolume. Read its upper end, which is infinite while there is nothing to beat.
        widen: ``"low"`` or ``"high"``, by the name of each parameter whose bound is pressed.
        pruned: The numbers of up to five pruned trials that may beat the best if they are run to
            their end, the likeliest first.
    """

    action: Literal["continue", "widen", "stop", "explore"]
    gain: Estimate
    widen: dict[str, Literal["low", "high"]]
    pruned: tuple[int, ...]


class Grounds(enum.Enum):
    """Why an action is the one to take."""

    AT_THE_LIMIT = enum.auto()  # A trial stands at a natural limit of the target.
    NO_TRUST = enum.auto()
    NONE_QUALIFIES = enum.auto()  # No trial has met the requirements.
    ALL_TRIED = enum.auto()  # No setting worth a run is left.
    FORECAST = enum.auto()  # The action follows from the gain.


@dataclass(frozen=True, eq=False)
class OutlookDetails:
    """An `Outlook`, with what a summary needs to explain it."""

    outlook: Outlook
    grounds: Grounds
    is_of_a_front: bool = False  # so the gain is a fraction of the hypervolume


def outlook_of(advisor: Advisor, count: int) -> Outlook:
    """Return what to do next, and what the next `count` promising trials may gain."""
    return outlook_details(advisor, count).outlook


@cached
def outlook_details(advisor: Advisor, count: int) -> OutlookDetails:
    """Return the outlook on the next `count` promising trials, with its grounds."""
    model = advisor.model
    check_has_goal(model.dataset, "outlook")
    advisor = advisor.without_tolerances()  # A trial is run exactly as it is set.
    aims = models_to_improve(advisor)
    some_trial_qualifies = len(advisor.qualifying_trials()) > 0
    if some_trial_qualifies and _is_at_natural_limit(advisor):
        return OutlookDetails(Outlook("stop", _NO_GAIN, {}, ()), Grounds.AT_THE_LIMIT)
    if model.is_flat:
        return OutlookDetails(Outlook("explore", _UNKNOWN_GAIN, {}, ()), Grounds.NO_TRUST)

    model.require_covariance("outlook")
    rows = promising_rows(advisor, count)
    is_trusted = all(aim.is_trusted for aim in aims)
    if some_trial_qualifies:
        return _forecast(advisor, rows, is_trusted)
    if not is_trusted:
        return OutlookDetails(Outlook("explore", _UNKNOWN_GAIN, {}, ()), Grounds.NO_TRUST)
    outlook = Outlook("continue" if len(rows) else "explore", _UNKNOWN_GAIN, {}, ())
    return OutlookDetails(outlook, Grounds.NONE_QUALIFIES)


def _forecast(advisor: Advisor, rows: Floats, is_trusted: bool) -> OutlookDetails:
    """Return the outlook from what runs of the promising `rows` gain over the qualifying trials."""
    front = front_of(advisor)
    is_of_a_front = front is not None
    passes = passing_draws(advisor.chance_of_passing(rows))
    # The calibrated draws give only the interval. The best of ten of them is so often a gain that
    # no study would ever be told to stop.
    gains = _gains_by_draw(advisor, front, rows, passes, is_calibrated=False)
    calibrated_gains = _gains_by_draw(advisor, front, rows, passes, is_calibrated=True)
    gain = estimate_from_samples(calibrated_gains, gains.mean())
    if not is_trusted:
        return OutlookDetails(Outlook("explore", gain, {}, ()), Grounds.NO_TRUST, is_of_a_front)

    tolerance = FRONT_TOLERANCE if is_of_a_front else tolerance_of(advisor)
    widen = _bounds_to_widen(advisor)
    pruned = () if is_of_a_front else _worth_finishing(advisor)
    if np.mean(gains > tolerance) > _WORTH_A_TRY:
        outlook = Outlook("continue", gain, widen, pruned)
    elif widen:
        outlook = Outlook("widen", gain, widen, pruned)
    else:
        outlook = Outlook("stop", gain, widen, pruned)
    grounds = Grounds.FORECAST if len(rows) else Grounds.ALL_TRIED
    return OutlookDetails(outlook, grounds, is_of_a_front)


def _gains_by_draw(
    advisor: Advisor, front: Front | None, rows: Floats, passes: Bools, is_calibrated: bool
) -> Floats:
    """Return what each draw gains from runs of those of the rows that pass in it."""
    if not len(rows):
        return np.zeros(N_DRAWS)
    if front is not None:
        return front.hypervolume_gains(rows, passes, is_calibrated)
    leads = passes * _leads_over_best(advisor, rows, is_calibrated)
    return leads.max(axis=1, initial=0)


def _leads_over_best(advisor: Advisor, rows: Floats, is_calibrated: bool = True) -> Floats:
    """Return by how much a run of each row beats the best tried setting; shape (draws, rows)."""
    model = advisor.model
    best_trials = advisor.qualifying_trials()[:_MOST_TO_BEAT]
    _, first_runs = np.unique(setting_ids(model)[best_trials], return_index=True)
    best_trials = best_trials[first_runs]
    loss_to_beat = rerun_losses(model, best_trials, is_calibrated).min(axis=1, keepdims=True)
    leads = loss_to_beat - first_run_losses(model, rows, is_calibrated)

    # A rerun finds no better setting, so its lead is zero.
    is_new = first_occurrences(model.dataset.rows[best_trials], rows) >= len(best_trials)
    return is_new * leads


def _is_at_natural_limit(advisor: Advisor) -> bool:
    """Return whether one qualifying trial has the best possible value of every aim."""
    trial_rows = advisor.dataset.trial_rows[advisor.qualifying_trials()]
    for model in models_to_improve(advisor):
        dataset = model.dataset
        lowest, highest = natural_limits(dataset.values, dataset.response)
        best_possible = highest if dataset.sign < 0 else lowest
        trial_rows = trial_rows[dataset.response.values[trial_rows] == best_possible]
    return len(trial_rows) > 0


def _worth_finishing(advisor: Advisor) -> tuple[int, ...]:
    """Return the numbers of the pruned trials that may beat the best, the likeliest first.

    There are none unless at least one has a fair chance.
    """
    dataset = advisor.dataset
    dataset_rows = unfinished_trials(advisor.model)
    if not len(dataset_rows):
        return ()
    rows = dataset.rows[dataset_rows]
    chances = np.mean(_leads_over_best(advisor, rows) > 0, axis=0)
    chances *= advisor.chance_of_passing(rows)
    if chances.max() >= _WORTH_A_TRY:
        n_named = min(_MOST_PRUNED_NAMED, np.count_nonzero(chances))
        likeliest = np.argsort(-chances, kind="stable")[:n_named]
        return tuple(dataset.trial_numbers[dataset_rows[likeliest]].tolist())
    return ()


def _bounds_to_widen(advisor: Advisor) -> dict[str, Literal["low", "high"]]:
    """Return the side of each bound on which the optimum of some aim presses, by name.

    Where objectives pull a parameter both ways, its range spans their trade-off already.
    """
    sides_by_name: dict[str, set[Literal["low", "high"]]] = {}
    for model in models_to_improve(advisor):
        for name, side in pressed_bounds(advisor.for_model(model)).items():
            sides_by_name.setdefault(name, set()).add(side)
    return {name: sides.pop() for name, sides in sides_by_name.items() if len(sides) == 1}

"""What to do next, and what more trials may gain."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass, field, replace

import numpy as np

from optuna_pdp._advice.acquisition import (
    aims_of,
    front_of,
    passing_draws,
    promising_rows,
    unfinished,
)
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import check_has_goal, tolerance_of
from optuna_pdp._advice.ranges import pressed_bounds
from optuna_pdp._analysis.model import (
    N_DRAWS,
    Estimate,
    TargetModel,
    estimate_from_samples,
)
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._analysis.reruns import first_run_losses, rerun_losses, setting_ids
from optuna_pdp._preprocessing.transform import natural_limits
from optuna_pdp._utils.arrays import Floats, point_ids
from optuna_pdp._utils.runtime import cached

BATCH = 10  # trials
FRONT_TOLERANCE = 0.01  # a share of the hypervolume
_WORTH_A_TRY = 0.2  # a share of the draws
_MOST_NAMED, _MOST_TRIED = 5, 100
_NOTHING, _UNKNOWN = Estimate(0.0, 0.0, 0.0), Estimate(0.0, 0.0, math.inf)


class Grounds(enum.Enum):
    """Why an action is the one to take."""

    AT_THE_LIMIT = enum.auto()
    NO_TRUST = enum.auto()
    NONE_QUALIFIES = enum.auto()  # No trial has met the requirements.
    ALL_TRIED = enum.auto()
    FORECAST = enum.auto()


@dataclass(frozen=True)
class Outlook:
    """What to do next.

    Attributes:
        action: ``"continue"``: run the promising trials, since they may gain more than the
            tolerance. ``"widen"``: they would not, but the optimum presses on a bound.
            ``"stop"``: neither, or the best value stands at a natural limit. ``"explore"``: the
            model cannot tell yet, so run more trials with the study's own sampler.
        gain: By how much the best of the next promising trials would beat the best tried setting,
            in the target's units; with several objectives, as a share of the front's hypervolume.
            Read its upper end, which is infinite while there is nothing to beat.
        widen: ``"low"`` or ``"high"``, by the name of each parameter whose bound is pressed.
        pruned: The numbers of up to five pruned trials that may beat the best if they are run to
            their end, the likeliest first.
    """

    action: str
    gain: Estimate
    widen: dict[str, str]
    pruned: tuple[int, ...]
    _grounds: Grounds = field(default=Grounds.FORECAST, compare=False, repr=False)
    _is_of_a_front: bool = field(default=False, compare=False, repr=False)


@cached
def outlook_of(advisor: Advisor, count: int) -> Outlook:
    model = advisor.model
    check_has_goal(model.dataset, "outlook")
    # A trial is run exactly as it is set.
    advisor = Advisor(model, replace(advisor.requirements, tolerances=()))
    aims, best = aims_of(advisor), advisor.best_meeting()
    if len(best) and _is_at_the_limit(advisor):
        return Outlook("stop", _NOTHING, {}, (), Grounds.AT_THE_LIMIT)
    if model.is_flat:
        return Outlook("explore", _UNKNOWN, {}, (), Grounds.NO_TRUST)
    model.require_covariance("outlook")
    rows, is_trusted = promising_rows(advisor, count), all(m.is_trusted for m in aims)
    if not len(best):
        action = "continue" if is_trusted and len(rows) else "explore"
        grounds = Grounds.NONE_QUALIFIES if is_trusted else Grounds.NO_TRUST
        return Outlook(action, _UNKNOWN, {}, (), grounds)

    front = front_of(advisor)
    is_run = passing_draws(advisor.chance_of_passing(rows))

    def gains_by_draw(is_calibrated: bool) -> Floats:
        if not len(rows):
            return np.zeros(N_DRAWS)
        if front:
            return front.gains(rows, is_run, is_calibrated)
        return (is_run * _leads(advisor, rows, is_calibrated)).max(axis=1, initial=0)

    # The best of ten calibrated draws is so often a gain that no study would ever be told to stop.
    gains = gains_by_draw(is_calibrated=False)
    gain = estimate_from_samples(gains_by_draw(is_calibrated=True), gains.mean())
    if not is_trusted:
        return Outlook("explore", gain, {}, (), Grounds.NO_TRUST, bool(front))
    tolerance = FRONT_TOLERANCE if front else tolerance_of(advisor)
    widen = _to_widen(aims, advisor.requirements)
    action = (
        "continue" if np.mean(gains > tolerance) > _WORTH_A_TRY else "widen" if widen else "stop"
    )
    pruned = () if front else _worth_finishing(advisor)
    grounds = Grounds.FORECAST if len(rows) else Grounds.ALL_TRIED
    return Outlook(action, gain, widen, pruned, grounds, bool(front))


def _is_at_the_limit(advisor: Advisor) -> bool:
    """With several objectives, one trial must stand at the limits of all."""
    model = advisor.model
    trials = model.dataset.trial_rows[advisor.best_meeting()]
    for other_model in aims_of(advisor):
        dataset = other_model.dataset
        limit = natural_limits(dataset.values, dataset.response)[dataset.sign < 0]
        trials = trials[dataset.response.values[trials] == limit]
    return bool(len(trials))


def _leads(advisor: Advisor, rows: Floats, is_calibrated: bool = True) -> Floats:
    """By how much each row beats the best tried setting; shape (draws, rows)."""
    model = advisor.model
    dataset, best = model.dataset, advisor.best_meeting()[:_MOST_TRIED]
    best = best[np.unique(setting_ids(model)[best], return_index=True)[1]]
    to_beat = rerun_losses(model, best, is_calibrated).min(axis=1, keepdims=True)
    ids = point_ids(np.vstack([dataset.rows[best], rows]).round(7))
    is_new = ~np.isin(ids[len(best) :], ids[: len(best)])  # A rerun finds no better setting.
    return is_new * (to_beat - first_run_losses(model, rows, is_calibrated))


def _worth_finishing(advisor: Advisor) -> tuple[int, ...]:
    model = advisor.model
    dataset, stopped = model.dataset, unfinished(model)
    if not len(stopped):
        return ()
    chances = np.mean(_leads(advisor, dataset.rows[stopped]) > 0, axis=0)
    chances *= advisor.chance_of_passing(dataset.rows[stopped])
    named = np.argsort(-chances, kind="stable")[: min(_MOST_NAMED, np.count_nonzero(chances))]
    is_worth_it = chances.max() >= _WORTH_A_TRY
    return tuple(dataset.trial_numbers[stopped[named]].tolist()) if is_worth_it else ()


def _to_widen(aims: list[TargetModel], required: Requirements) -> dict[str, str]:
    """Where objectives pull a parameter both ways, its range spans their trade-off already."""
    pressed = [pair for model in aims for pair in pressed_bounds(Advisor(model, required)).items()]
    return {name: side for name, side in pressed if {s for n, s in pressed if n == name} == {side}}

"""What to do next, and what more trials may gain.

What the trials gave outranks what the model hopes. So a gain is measured from the best value seen,
and is bounded by how far that lies ahead of the other trials.
"""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from optuna_pdp._advice.acquisition import (
    front_of,
    models_to_improve,
    passing_draws,
    promising_rows,
    unfinished_trials,
)
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import check_has_goal, lead_of_study, tolerance_of
from optuna_pdp._advice.pareto import Front
from optuna_pdp._advice.ranges import pressed_bounds
from optuna_pdp._analysis.detail import detailed_losses
from optuna_pdp._analysis.model import N_DRAWS, Estimate
from optuna_pdp._analysis.reruns import seen_losses, setting_ids
from optuna_pdp._preprocessing.transform import lead_of, natural_limits
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.runtime import cached

# the promising trials that a summary looks ahead, and that `refine` runs between fits
BATCH_SIZE = 10
FRONT_TOLERANCE = 0.01  # a smaller fraction of the hypervolume counts as no gain
_WORTH_FINISHING = 0.2  # the chance of beating the best that makes a pruned trial worth naming
_MOST_PRUNED_NAMED = 5  # keeps the list of trials to finish short enough to read
# On a plateau the best few settings are nearly equal, and the next ones will be too. Without this
# yardstick the model's doubt alone promises gains, and no real study is told to stop.
_RUNNER_UP = 5  # The expected gain is at most the best setting's lead over this one, by rank.

_NO_GAIN = Estimate(0.0, 0.0, 0.0)
_UNKNOWN_GAIN = Estimate(0.0, 0.0, math.inf)


@dataclass(frozen=True)
class Outlook:
    """What to do next, and what more trials may gain. :meth:`StudyModel.outlook` returns one.

    Attributes:
        action: ``"continue"``: run the promising trials, since they are expected to gain
            more than the tolerance. ``"widen"``: they are not, but the best value is at the edge of
            its range. ``"stop"``: neither, or a score has reached 1 or 100. ``"explore"``: the
            model cannot tell yet, so run more trials with the study's own sampler.
        gain: By how much the best of the next promising trials would beat the best value so far,
            in the target's units. With several objectives it is a fraction of the region that the
            trials dominate, their hypervolume. The upper end is infinite while there is nothing to
            beat. With a known ``noise``, the best value is taken without its luck.
        widen: ``"low"`` or ``"high"``, by the name of each parameter whose bound is pressed.
        pruned: The numbers of up to five pruned trials that may beat the best if they are run to
            their end, the likeliest first. Among pooled studies, each is a pair of its study's name
            and its number there.
    """

    action: Literal["continue", "widen", "stop", "explore"]
    gain: Estimate
    widen: dict[str, Literal["low", "high"]]
    pruned: tuple[Any, ...]


class Grounds(enum.Enum):
    """Why an action is the one to take."""

    AT_THE_LIMIT = enum.auto()  # A trial has a perfect score.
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
    if some_trial_qualifies and _has_perfect_score(advisor):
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
    gain = _gain_of_batch(advisor, front, rows) if len(rows) else _NO_GAIN
    if not is_trusted:
        return OutlookDetails(Outlook("explore", gain, {}, ()), Grounds.NO_TRUST, is_of_a_front)

    tolerance = FRONT_TOLERANCE if is_of_a_front else tolerance_of(advisor)
    widen = _bounds_to_widen(advisor)
    pruned = () if is_of_a_front else _worth_finishing(advisor)
    if gain.value > tolerance:
        outlook = Outlook("continue", gain, widen, pruned)
    elif widen:
        outlook = Outlook("widen", gain, widen, pruned)
    else:
        outlook = Outlook("stop", gain, widen, pruned)
    grounds = Grounds.FORECAST if len(rows) else Grounds.ALL_TRIED
    return OutlookDetails(outlook, grounds, is_of_a_front)


def _gain_of_batch(advisor: Advisor, front: Front | None, rows: Floats) -> Estimate:
    """Return what runs of these rows would gain over the best value seen.

    No draw gains more than the lead. The expected gain is the draws' median, but at most the best
    setting's lead over a runner-up, unless nearly all draws gain more.
    """
    passes = passing_draws(advisor.chance_of_passing(rows))
    if front is None:
        gains, runner_up_gap = _gains_in_the_target(advisor, rows, passes)
    else:
        gains, runner_up_gap = _gains_of_the_front(front, rows, passes)
    lower, median, upper = np.quantile(gains, [0.025, 0.5, 0.975]).tolist()
    return Estimate(max(lower, min(median, runner_up_gap)), lower, upper)


def _gains_in_the_target(advisor: Advisor, rows: Floats, passes: Bools) -> tuple[Floats, float]:
    """Return each draw's gain, and the best setting's lead over the runner-up; in users' units."""
    model = advisor.model
    scale = model.scale
    tried_losses = _losses_of_settings(advisor)
    best_value = scale.sign * tried_losses[:1]
    # The lead is on the target's scale, which may be logarithmic.
    best_to_hope_for = scale.inverse_transform(
        scale.transform(best_value) - scale.sign * lead_of_study(model)
    )
    most_gain = np.abs(best_value - best_to_hope_for)
    gains = (passes * _gains_by_row(advisor, rows)).max(axis=1)
    return np.clip(gains, 0, most_gain), float(_gap_to_runner_up(tried_losses))


def _gains_of_the_front(front: Front, rows: Floats, passes: Bools) -> tuple[Floats, float]:
    """Return each draw's gain, and the lead over the runners-up; as fractions of the hypervolume.

    Along each direction the objectives become one number, which is bounded like a single target.
    """
    volume = 0.0
    gains = np.zeros(N_DRAWS)
    runner_up_gap = 0.0
    for tried_losses, new_losses in front.losses_by_direction(rows, passes):
        volume -= tried_losses[0]
        gains += np.clip(tried_losses[0] - new_losses, 0, lead_of(tried_losses))
        runner_up_gap += _gap_to_runner_up(tried_losses)
    return gains / volume, runner_up_gap / volume


def _gap_to_runner_up(sorted_losses: Floats) -> float:
    """Return the best setting's lead over the runner-up, or infinity if there are too few."""
    if len(sorted_losses) < _RUNNER_UP:
        return math.inf
    return sorted_losses[_RUNNER_UP - 1] - sorted_losses[0]


def _losses_of_settings(advisor: Advisor) -> Floats:
    """Return the mean loss of each distinct setting that qualifies, the least first."""
    model = advisor.model
    dataset_rows = advisor.trials_to_beat()
    _, first_runs = np.unique(setting_ids(model)[dataset_rows], return_index=True)
    return np.sort(seen_losses(model, dataset_rows[first_runs]))


def _gains_by_row(advisor: Advisor, rows: Floats) -> Floats:
    """Return by how much each draw at each row beats the best value seen; shape (draws, rows)."""
    return _losses_of_settings(advisor)[0] - detailed_losses(advisor.model, rows)


def _has_perfect_score(advisor: Advisor) -> bool:
    """Return whether one qualifying trial has a score of exactly 1 or 100 in every aim.

    A value of 0 is no such sign: a study whose runs all score 0 has not started to learn.
    """
    trial_rows = advisor.dataset.trial_rows[advisor.trials_to_beat()]
    for model in models_to_improve(advisor):
        dataset = model.dataset
        lowest, highest = natural_limits(dataset.values, dataset.response)
        best_possible = highest if dataset.sign < 0 else lowest
        if best_possible == 0:
            return False
        trial_rows = trial_rows[dataset.response.values[trial_rows] == best_possible]
    return len(trial_rows) > 0


def _worth_finishing(advisor: Advisor) -> tuple[int, ...]:
    """Return the numbers of the pruned trials that may beat the best, the likeliest first.

    There are none unless at least one has a fair chance.
    """
    dataset = advisor.dataset
    dataset_rows = unfinished_trials(advisor.model)
    dataset_rows = dataset_rows[dataset.trials.states[dataset.trial_rows[dataset_rows]] != "failed"]
    if not len(dataset_rows):
        return ()
    rows = dataset.rows[dataset_rows]
    chances = np.mean(_gains_by_row(advisor, rows) > 0, axis=0)
    chances *= advisor.chance_of_passing(rows)
    if chances.max() >= _WORTH_FINISHING:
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

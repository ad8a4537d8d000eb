"""The ranges that are read from profiles, and the declared bounds on which the optimum presses.

A parameter's *leeway* holds the values that cost at most the tolerance while the other parameters
stay. Its *good range* holds those that do once the others are tuned for them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import (
    check_has_goal,
    incumbent_or_none,
    tolerance_of,
)
from optuna_pdp._advice.legal import is_entangled
from optuna_pdp._advice.profiles import (
    FRACTION_TO_BE_SURE,
    Profile,
    averager_of,
    curve_profile,
    leeway_profiles,
    retuned_profile,
)
from optuna_pdp._analysis.background import AverageOver, why_no_best
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import AbsentError, Averager, Grid, partial_dependence
from optuna_pdp._data.parameters import (
    Numeric,
    Parameter,
    finite_numbers,
    is_declared,
    widest_range,
)
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.checks import check_tolerance

_EDGE = 0.1  # the fraction of a range that counts as its end
_FEWEST_ORDERED_CHOICES = 3  # Two numbers may as well be names.


@dataclass(frozen=True)
class GoodRange:
    """The values of one parameter that very probably cost at most a tolerance, and are feasible.

    A value outside it may be worse, or the model may be unsure of it.
    :meth:`StudyModel.good_ranges` returns these, and a :class:`Recommendation` has them as its
    ``leeway``.

    Attributes:
        best: The value at the optimum of the curve; the best trial's, if every value is fine. In a
            leeway, the recommended value.
        low: The start of the stretch around ``best``; None for a categorical.
        high: Its end; None for a categorical.
        choices: The good choices of a categorical; None for a number.
        widen: ``"low"`` or ``"high"`` if the optimum lies at that declared bound while the curve
            is still clearly improving towards it, and the bound is no natural limit; else None.
        matters: Whether some value very probably costs more than the tolerance, or is infeasible.
        chances: For a categorical, each choice's probability of being the best once the other
            parameters are tuned for it. None for a number, and where the model gives no draws.
    """

    best: Any
    low: float | None
    high: float | None
    choices: tuple[Any, ...] | None
    widen: Literal["low", "high"] | None
    matters: bool = True
    chances: dict[Any, float] | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class RangeDetails:
    """A `GoodRange`, with what is needed to put it in words."""

    good_range: GoodRange
    parameter: Parameter
    is_unsure: bool  # Some value outside the range is not known to be worse.

    @property
    def is_any_value_fine(self) -> bool:
        """Whether no value is worse, and the model is unsure of none."""
        return not (self.good_range.matters or self.is_unsure)


class _BranchRange(NamedTuple):
    """The good range of one column, and how good its curve gets."""

    details: RangeDetails
    least_loss: float


# Good ranges


def good_ranges(
    model: TargetModel, tolerance: float | None, average_over: AverageOver | None
) -> dict[str, GoodRange]:
    """Return each parameter's good range, by name. One with several branches gets its best one's.

    By default the tolerance is the model's, and the curves are retuned if there is a best to
    retune for.
    """
    check_tolerance(tolerance)
    if model.dataset.direction is None:
        check_has_goal(model.dataset, "good ranges")
    if average_over is None:
        average_over = "trials" if why_no_best(model.target) else "retuned"
    advisor = Advisor(model)
    averager = averager_of(model, average_over)
    range_of = _retuned_range if average_over == "retuned" else _averaged_range

    ranges = {}
    for name, columns in model.space.columns_by_name.items():
        branches = []
        for column in columns:
            try:
                branch = range_of(advisor, averager, column, tolerance)
            except AbsentError:
                continue
            if branch is not None:
                branches.append(branch)
        if branches:
            best_branch = min(branches, key=lambda branch: branch.least_loss)
            ranges[name] = best_branch.details.good_range
    return ranges


def _retuned_range(
    advisor: Advisor, retuner: Averager, column: int, tolerance: float | None
) -> _BranchRange | None:
    """Return a column's good range with the others retuned, or None if no value is safe."""
    model = advisor.model
    if tolerance is None:
        tolerance = tolerance_of(advisor)
    profile = retuned_profile(advisor, column)
    if profile is None:
        return None

    # The range holds the best of the fine values, the optimum of the curve as it is plotted, and
    # the incumbent's leeway.
    grid = Grid.of(model, (column,))
    curve_losses = model.dataset.sign * partial_dependence(retuner, grid).result.mean
    curve_losses[~is_declared(model.space.parameters[column], grid.positions[0])] = np.inf
    is_fine = profile.is_fine(tolerance)
    best = int(np.lexsort((profile.losses.mean(axis=0), ~is_fine))[0])
    must_hold = [profile.positions[best]]
    if np.isfinite(curve_losses).any():
        must_hold.append(grid.positions[0][np.nanargmin(curve_losses)])
    incumbent = incumbent_or_none(advisor)
    if incumbent and not np.isnan(incumbent.positions[column]):
        must_hold.append(incumbent.positions[column])
    held = leeway_profiles(advisor).get(column)
    if held:
        must_hold += fine_positions(model.space.parameters[column], held, tolerance)

    if not is_fine[profile.reference]:
        profile = replace(profile, reference=best)
    details = _good_range_from(advisor, profile, tolerance, must_hold)
    return _BranchRange(details, float(np.nanmin(curve_losses)))


def _averaged_range(
    advisor: Advisor, averager: Averager, column: int, tolerance: float | None
) -> _BranchRange | None:
    """Return a column's good range along its partial dependence curve."""
    model = advisor.model
    profile = curve_profile(averager, column)
    least_loss = profile.losses[0, profile.reference]
    if tolerance is None:
        tolerance = tolerance_of(advisor)
        incumbent = incumbent_or_none(advisor)
        if model.scale.is_log and incumbent:
            # It is a ratio on this scale, and the curve lies at another level than the incumbent.
            tolerance *= abs(least_loss / model.predict(incumbent.row[None])[0])
    details = _good_range_from(advisor, profile, tolerance, must_hold=[])
    return _BranchRange(details, float(least_loss))


def _good_range_from(
    advisor: Advisor, profile: Profile, tolerance: float, must_hold: list[float]
) -> RangeDetails:
    """Return a profile's fine values as a good range, which also tells of a pressed bound."""
    model = advisor.model
    details = _fine_values(model, profile, tolerance, must_hold)
    best = details.good_range.best
    ranked = model.target.best_first()
    if details.is_any_value_fine and len(ranked):
        best_trials_position = model.dataset.positions[ranked[0], profile.column]
        if not np.isnan(best_trials_position):
            best = details.parameter.value(best_trials_position)
    widen = pressed_bound(advisor, profile.column, tolerance)
    return replace(details, good_range=replace(details.good_range, best=best, widen=widen))


# The leeway


def leeway_ranges(
    model: TargetModel, profiles: Iterable[Profile], params: Mapping[str, Any], tolerance: float
) -> dict[str, GoodRange]:
    """Return each parameter's leeway by name, from the held profiles of the setting `params`."""
    details_by_name = leeway_details(model, profiles, params, tolerance)
    return {name: details.good_range for name, details in details_by_name.items()}


def leeway_details(
    model: TargetModel, profiles: Iterable[Profile], params: Mapping[str, Any], tolerance: float
) -> dict[str, RangeDetails]:
    """Return the ranges of `leeway_ranges` with their details, in the order of `params`."""
    details_by_name = {}
    for profile in profiles:
        details = _fine_values(model, profile, tolerance, must_hold=[])
        name = details.parameter.name
        exact_range = _with_exact_best(details.good_range, params[name])
        details_by_name[name] = replace(details, good_range=exact_range)
    return {name: details_by_name[name] for name in params if name in details_by_name}


def _with_exact_best(good_range: GoodRange, value: Any) -> GoodRange:
    """Return the range with `value` in place of its `best`, which has lost its last digits."""
    if good_range.low is None:  # a categorical
        return replace(good_range, best=value)
    low = value if good_range.low == good_range.best else good_range.low
    high = value if good_range.high == good_range.best else good_range.high
    return replace(good_range, best=value, low=low, high=high)


# From a profile to a range


def _fine_values(
    model: TargetModel, profile: Profile, tolerance: float, must_hold: list[float]
) -> RangeDetails:
    """Return the fine values around the profile's reference, with the positions `must_hold`.

    The first of those is the range's `best`. Without any, the reference is.
    """
    parameter = model.space.parameters[profile.column]
    positions = profile.positions
    must_hold = [*must_hold, positions[profile.reference]]
    best = parameter.value(must_hold[0])
    is_worse = profile.is_worse(tolerance)
    matters = bool(is_worse.any())

    if isinstance(parameter, Numeric):
        ends = fine_positions(parameter, profile, tolerance)
        low = min(*must_hold, *ends)
        high = max(*must_hold, *ends)
        is_outside = (positions < low) | (positions > high)
        good_range = GoodRange(
            best,
            low=parameter.value(low),
            high=parameter.value(high),
            choices=None,
            widen=None,
            matters=matters,
        )
    else:
        is_inside = profile.is_fine(tolerance) | np.isin(positions, must_hold)
        is_outside = ~is_inside
        good_range = GoodRange(
            best,
            low=None,
            high=None,
            choices=tuple(parameter.value(position) for position in positions[is_inside]),
            widen=None,
            matters=matters,
            chances=_chances_of_being_best(model, profile.column),
        )
    return RangeDetails(good_range, parameter, is_unsure=bool((is_outside & ~is_worse).any()))


def fine_positions(parameter: Parameter, profile: Profile, tolerance: float) -> list[float]:
    """Return the two ends of a number's fine stretch, or the positions of the fine choices."""
    if isinstance(parameter, Numeric):
        return [_end_of_stretch(profile, parameter, tolerance, step) for step in (-1, 1)]
    return profile.positions[profile.is_fine(tolerance)].tolist()


def _end_of_stretch(profile: Profile, parameter: Numeric, tolerance: float, step: int) -> float:
    """Return where the fine stretch around the reference ends, downwards or upwards by `step`.

    That is where the cost crosses the tolerance, or else the last fine position.
    """
    positions = profile.positions
    excess = profile.high_costs - tolerance
    excess[profile.reference] += 0 if parameter.discrete else profile.jump
    indices = range(len(positions))
    last_fine = profile.reference
    if excess[last_fine] > 0:  # Not even the least move is surely fine.
        return float(positions[last_fine])
    while last_fine + step in indices and excess[last_fine + step] <= 0:
        last_fine += step

    beyond = last_fine + step
    if parameter.discrete or beyond not in indices or not np.isfinite(excess[beyond]):
        return float(positions[last_fine])
    pair = [last_fine, beyond]
    crossing_code = np.interp(0, excess[pair], parameter.codes(positions[pair]))
    crossing = parameter.position_of_code(np.array(crossing_code))
    return float(np.clip(crossing, *np.sort(positions[pair])))


def _chances_of_being_best(model: TargetModel, column: int) -> dict[Any, float] | None:
    """Return the fraction of the draws in which each choice is best, retuned; likeliest first.

    A choice that cannot be a key, such as a list, stands as its `repr`.
    """
    if not model.surrogate.has_covariance or why_no_best(model.target):
        return None
    profile = retuned_profile(Advisor(model), column)
    if profile is None:
        return None
    wins = profile.losses <= profile.losses.min(axis=1, keepdims=True)
    chances = (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0)

    parameter = model.space.parameters[column]
    chance_by_choice: dict[Any, float] = {}
    for index in np.argsort(-chances, kind="stable"):
        choice = parameter.value(profile.positions[index])
        # An equal choice may have the key already, as 1 has that of True.
        is_free_key = isinstance(choice, Hashable) and choice not in chance_by_choice
        key = choice if is_free_key else repr(choice)
        chance_by_choice[key] = float(chances[index])
    return chance_by_choice


# Pressed bounds


def pressed_bounds(advisor: Advisor) -> dict[str, Literal["low", "high"]]:
    """Return the side of each pressed bound by name, for the parameters that are not given."""
    names = advisor.space.names
    given_names = {name for name, _ in advisor.requirements.given}
    tolerance = tolerance_of(advisor)
    sides = {}
    for column in leeway_profiles(advisor):
        if names[column] in given_names:
            continue
        side = pressed_bound(advisor, column, tolerance)
        if side is not None:
            sides[names[column]] = side
    return sides


def pressed_bound(advisor: Advisor, column: int, tolerance: float) -> Literal["low", "high"] | None:
    """Return the side of the declared bound on which the incumbent presses, if there is one.

    That bound has room to move, and the incumbent's profile is best there. It still improves
    towards it, at a rate of more than `tolerance` over the whole range.
    """
    profile = leeway_profiles(advisor).get(column)
    if profile is None or not advisor.model.is_trusted or is_entangled(advisor.dataset, column):
        return None
    if not profile.is_worse(tolerance_of(advisor)).any():
        return None

    parameter = advisor.space.parameters[column]
    if isinstance(parameter, Numeric) and hasattr(parameter.distribution, "low"):
        places = parameter.codes(profile.positions)
        low_can_move, high_can_move = _movable_ends_of_range(parameter, profile)
    else:
        places = np.linspace(0, 1, len(profile.positions))
        low_can_move, high_can_move = _movable_ends_of_choices(parameter, profile)

    if low_can_move and _improves_towards(profile, places, 0, tolerance):
        return "low"
    if high_can_move and _improves_towards(profile, places, -1, tolerance):
        return "high"
    return None


def _improves_towards(profile: Profile, places: Floats, end: int, tolerance: float) -> bool:
    """Return whether a profile is best at the index `end`, 0 or -1, and very probably still falls.

    `places` has the profile's positions as fractions of the range.
    """
    is_open = np.isfinite(profile.high_costs)
    mean_losses = profile.losses.mean(axis=0)
    is_best = is_open[end] and mean_losses[end] <= mean_losses[is_open].min()
    inner = np.flatnonzero(np.abs(places - places[end]) >= _EDGE)
    if not (is_best and len(inner)):
        return False
    nearest_inner = inner[end]
    gains = profile.losses[:, nearest_inner] - profile.losses[:, end]
    return bool(np.mean(gains > 0) >= FRACTION_TO_BE_SURE and gains.mean() > _EDGE * tolerance)


def _movable_ends_of_range(parameter: Numeric, profile: Profile) -> Bools:
    """Return whether each of the profile's two ends is a declared bound that could move out."""
    is_declared_bound = np.isclose(profile.positions[[0, -1]], parameter.declared_range, atol=0)
    has_room = np.not_equal(widest_range(parameter), parameter.declared_range)
    return is_declared_bound & has_room


def _movable_ends_of_choices(parameter: Parameter, profile: Profile) -> Bools:
    """Return whether a choice could be added beyond each of the profile's two ends.

    That needs choices that are all numbers, and an end that is the least or the greatest of them.
    """
    values = [parameter.value(position) for position in profile.positions]
    choices = getattr(parameter.distribution, "choices", values)
    numbers = np.sort(finite_numbers(choices))
    has_names = np.isnan(numbers).any() or any(isinstance(c, (bool, str)) for c in choices)
    if has_names or len(numbers) < _FEWEST_ORDERED_CHOICES:
        return np.zeros(2, dtype=bool)

    ends = finite_numbers(values)[[0, -1]]
    is_outermost = ends == numbers[[0, -1]]
    # As in `widest_range`, zero is a natural limit. So is 1: below for a count, above for a
    # fraction.
    is_count = all(isinstance(choice, int) for choice in choices)
    may_be_fraction = numbers[0] >= 0
    stops_at_one = np.array([is_count, may_be_fraction])
    is_natural_limit = (ends == 0) | ((ends == 1) & stops_at_one)
    return is_outermost & ~is_natural_limit

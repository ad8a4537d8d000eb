"""The profiler's setting: how it is put together, and how it stands to trials and requirements.

A setting starts from a trial or the recommendation, and takes the reader's changes. Those come as
texts from the page's link.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import NothingQualifiesError, check_has_goal, tolerance_of
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.profiles import held_profiles
from optuna_pdp._advice.ranges import GoodRange, leeway_ranges
from optuna_pdp._advice.recommendation import Recommendation
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._data.parameters import Categorical, Numeric, Parameter
from optuna_pdp._data.space import Space
from optuna_pdp._data.trials import Trials
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.text import listing
from optuna_pdp._views.advice import applicable, recommendation_or_reason
from optuna_pdp._views.appearance import cap_at
from optuna_pdp._views.caps import caps_of
from optuna_pdp._views.captions import chance_in_percent

_DISTANCE_DECIMALS = 11  # beyond them, two distances differ only by rounding error


@dataclass(frozen=True, eq=False)
class Setting:
    """One value for each parameter, with warnings on what could not be set as it was asked for."""

    space: Space
    imputed_positions: Floats  # a conditional parameter has one even where its condition fails
    warnings: tuple[str, ...]

    @property
    def positions(self) -> Floats:
        """The positions, with NaN for the parameters that the setting lacks."""
        return mask_inactive_positions(self.space, self.imputed_positions[None])[0]

    @property
    def row(self) -> Floats:
        """The setting in codes."""
        return self.space.codes(self.positions[None])[0]

    @property
    def params(self) -> dict[str, Any]:
        """The setting as the objective would receive it."""
        return params_at(self.space, self.positions)

    @property
    def is_possible(self) -> bool:
        """Whether it keeps the bounds that parameters set on each other."""
        return bool(self.space.is_possible(self.row[None])[0])


# Putting a setting together


def setting_from(model: TargetModel, start: Floats, changes: Mapping[str, str]) -> Setting:
    """Return the setting with the positions `start`, apart from the changes, given by name.

    A change that does not fit is left out with a warning, since a link outlives a model.
    """
    space = model.space
    imputed_positions, is_stand_in = _impute_from_good_trials(model, start)
    warnings = []
    for name, text in changes.items():
        is_applied = False
        for column in space.columns_by_name.get(name, []):
            if np.isnan(imputed_positions[column]):
                continue
            position = _parse_position(space.parameters[column], text)
            if position is not None:
                imputed_positions[column] = position
                is_stand_in[column] = False
                is_applied = True
        if not is_applied:
            warnings.append(f"{name} = {text} is left out: that value cannot be chosen here.")

    is_stand_in &= _is_active(space, imputed_positions)
    stand_ins = [
        column for column in np.flatnonzero(is_stand_in) if space.parameters[column].varies
    ]
    if stand_ins:
        names = listing(space.names[column] for column in stand_ins)
        warnings.append(
            f"The loaded trial has no value of {names} that the model knows. "
            "A good trial's value is used instead."
        )
    return Setting(space, imputed_positions, tuple(warnings))


def _impute_from_good_trials(model: TargetModel, start: Floats) -> tuple[Floats, Bools]:
    """Take each value that `start` lacks from the best trial that has one.

    So a branch that the reader switches to shows at its best. Returns the imputed positions, and
    which of them stand in for a value that `start` should have had.
    """
    dataset = model.dataset
    space = model.space
    needs_value = np.isnan(space.codes(start[None])[0])
    # A parameter that comes and goes by no rule stays absent if the start has no value at all.
    irregular = list(space.irregular)
    needs_value[irregular] &= ~np.isnan(start[irregular])

    best_first = np.concatenate([model.target.best_first(), dataset.best_to_worst])
    tried_positions = dataset.positions[best_first]
    imputed_positions = start.copy()
    for column in np.flatnonzero(needs_value):
        tried = tried_positions[:, column]
        imputed_positions[column] = tried[~np.isnan(tried)][0]
    imputed_positions[list(space.unmodelled)] = np.nan
    return imputed_positions, needs_value & _is_active(space, imputed_positions)


class Retuned(NamedTuple):
    """The best setting that keeps the reader's pinned values."""

    setting: Setting
    start_number: int | None  # of the trial that a link builds the setting on
    findings: list[str]


def best_of_the_rest(
    advisor: Advisor, setting: Setting, pinned: Sequence[str], start_number: int | None
) -> Retuned:
    """Keep the setting's values of the `pinned` parameters, and recommend the others.

    Raises a `NoAnswerError` if there is no such recommendation.
    """
    model = advisor.model
    space = setting.space
    positions = setting.positions
    pins = {}
    for name in pinned:
        for column in space.columns_by_name.get(name, ()):
            if not np.isnan(positions[column]):
                pins[name] = float(positions[column])

    # Each pinned parameter is open to one interval, of no width.
    given = tuple((name, ((position, position),)) for name, position in sorted(pins.items()))
    best = recommendation_or_reason(Advisor(model, replace(advisor.requirements, given=given)))
    if isinstance(best, NothingQualifiesError) and pins:
        raise NoAnswerError(
            f"With {listing(pins)} pinned there, the model knows no setting that is likely to "
            "finish and to meet every limit. Move a pinned value towards the trials, or unpin it."
        )
    if not isinstance(best, Recommendation):
        raise NoAnswerError("“Best of the rest” needs a recommendation, and there is none.")

    best_positions = positions_of_params(space, best.params)
    if start_number is not None:
        # A link cannot add or drop a parameter that comes and goes by no rule.
        start_positions = positions_of_trial(model.dataset.trials, start_number)
        differs_in_presence = np.isnan(start_positions) != np.isnan(best_positions)
        if differs_in_presence[list(space.irregular)].any():
            start_number = best.trial_number
    findings = [f"With {listing(pins)} pinned, this is the setting to use."] if pins else []
    return Retuned(setting_from(model, best_positions, {}), start_number, findings)


# Positions, from and to other forms


def positions_of_trial(trials: Trials, number: int) -> Floats:
    """Return the positions of the finished trial with this number."""
    return trials.positions[trials.trial_numbers == number][0]


def positions_of_params(space: Space, params: Mapping[str, Any]) -> Floats:
    """Return the positions of a dict of parameters, with NaN for those that it lacks."""
    [row] = space.encode([params])
    positions = np.full(len(space.parameters), np.nan)
    for column in np.flatnonzero(~np.isnan(row)):
        parameter = space.parameters[column]
        if parameter.name in params:
            [positions[column]] = parameter.positions([params[parameter.name]])
    return positions


def mask_inactive_positions(space: Space, imputed_positions: Floats) -> Floats:
    """Return these settings' positions, with NaN wherever a parameter's condition fails."""
    rows = space.mask_inactive(space.codes(imputed_positions))
    return np.where(np.isnan(rows), np.nan, imputed_positions)


def _is_active(space: Space, imputed_positions: Floats) -> Bools:
    """Tell which parameters one setting really has."""
    return ~np.isnan(mask_inactive_positions(space, imputed_positions[None])[0])


def link_texts(space: Space, positions: Floats) -> dict[str, str]:
    """Return the values that are not NaN, by name, as a link holds them."""
    texts = {}
    for name, columns in space.columns_by_name.items():
        for column in columns:
            parameter = space.parameters[column]
            position = positions[column]
            if np.isnan(position):
                continue
            if isinstance(parameter, Categorical):
                texts[name] = parameter.label(position)
            else:
                texts[name] = repr(parameter.value(position))
    return texts


def _parse_position(parameter: Parameter, text: str) -> float | None:
    """Return the legal position that a link's text stands for, or None if there is none."""
    if isinstance(parameter, Categorical):
        for position in parameter.grid(0):  # every modelled choice, whatever the size
            if parameter.label(position) == text:
                return position
        return None
    try:
        number = float(text)
    except ValueError:
        return None
    [position] = parameter.positions([number])
    low, high = allowed_range(parameter)
    if not low <= position <= high or (parameter.log and position <= 0):
        return None
    return float(parameter.nearest_legal(np.array([position]))[0])


def allowed_range(parameter: Numeric) -> tuple[float, float]:
    """Return what a reader may type for a number: its range as last declared.

    At an end that was never cut off, it also holds the values that were enqueued beyond it.
    """
    low, high = parameter.current_range
    lowest_ever, highest_ever = parameter.declared_range
    if low == lowest_ever:
        low = min(low, parameter.low)
    if high == highest_ever:
        high = max(high, parameter.high)
    return low, high


# How a setting stands to the trials and to the requirements


class NearestTrial(NamedTuple):
    """The finished trial that is most like a setting."""

    trial_row: int
    has_the_setting: bool


def nearest_trial(trials: Trials, setting: Setting, preferred_number: int | None) -> NearestTrial:
    """Find the finished trial that is nearest to the setting, in codes.

    Another choice is as far as a whole range, and so is a parameter that only one of the two has.
    Of equally near trials it is the preferred one, or else a complete one.
    """
    row = setting.row
    tried_rows = setting.space.codes(trials.positions)
    is_choice = setting.space.n_choices[: len(row)] > 0
    gaps = np.where(is_choice, tried_rows != row, np.abs(tried_rows - row))
    trial_lacks = np.isnan(tried_rows)
    setting_lacks = np.isnan(row)
    gaps = np.where(trial_lacks | setting_lacks, trial_lacks != setting_lacks, gaps)
    distances = np.round(np.linalg.norm(gaps, axis=1), _DISTANCE_DECIMALS)

    # The last key counts first.
    keys = (trials.states != "complete", trials.trial_numbers != preferred_number, distances)
    trial_row = int(np.lexsort(keys)[0])
    return NearestTrial(trial_row, bool(distances[trial_row] == 0))


def leeway_by_name(advisor: Advisor, setting: Setting) -> dict[str, GoodRange]:
    """Return how far each parameter may move alone. Empty where the summary would not say."""
    model = advisor.model
    try:
        check_has_goal(model.dataset, "leeway")
    except NoAnswerError:
        return {}
    if not (verdict_of(model).is_trusted and setting.is_possible):
        return {}
    if cap_at(model.predict(setting.row[None])[0], caps_of(model)):
        return {}  # The model cannot see how much worse a diverging run gets.
    advisor = applicable(advisor)
    profiles = held_profiles(advisor, setting.row)
    return leeway_ranges(model, profiles, setting.params, tolerance_of(advisor))


def findings_on_constraints(advisor: Advisor, setting: Setting) -> list[str]:
    """Say how likely a run of the setting is to meet every constraint and bound, if any."""
    recommendation = recommendation_or_reason(advisor)
    advisor = applicable(advisor)
    has_tolerances = bool(advisor.requirements.tolerances)
    constraints = [
        constraint for constraint in advisor.outcome_constraints() if constraint.kind != "failure"
    ]
    if not constraints:
        return ["Tolerances matter only once there is a bound to meet."] if has_tolerances else []
    if not setting.is_possible:
        return []

    if isinstance(recommendation, Recommendation) and recommendation.params == setting.params:
        chance = recommendation.p_feasible
    else:
        chance = advisor.exact_chance_of_passing(setting.row, constraints)
    subject = "With your tolerances, its chance" if has_tolerances else "Its chance"
    return [f"{subject} of meeting every limit is {chance_in_percent(chance)}."]

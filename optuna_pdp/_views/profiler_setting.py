"""From a trial or the recommendation, and the reader's changes, to one whole setting.

The best of the rest, where the reader has pinned some parameters of the setting.

How the tried setting stands to the reader's requirements: its leeway, and its yield.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import NothingQualifiesError, check_has_goal, tolerance_of
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.profiles import held_profiles
from optuna_pdp._advice.ranges import GoodRange, Recommendation, leeway_from
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.parameters import Categorical, Numeric, Parameter
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.text import listing
from optuna_pdp._views.advice import applicable, recommended
from optuna_pdp._views.captions import percent
from optuna_pdp._views.options import ViewOptions


@dataclass(frozen=True, eq=False)
class Setting:
    space: Space
    filled: Floats  # positions; a conditional parameter has one even where its rule fails
    warnings: tuple[str, ...]

    @property
    def positions(self) -> Floats:
        return blanked_positions(self.space, self.filled[None])[0]

    @property
    def row(self) -> Floats:
        return self.space.codes(self.positions[None])[0]

    @property
    def params(self) -> dict[str, Any]:
        return params_at(self.space, self.positions)

    @property
    def is_possible(self) -> bool:
        return bool(self.space.is_possible(self.row[None])[0])


def texts_of(space: Space, positions: Floats) -> dict[str, str]:
    """By name, the values that are there, as a link holds them."""
    texts = {}
    for name, columns in space.columns_by_name.items():
        for column in (column for column in columns if not np.isnan(positions[column])):
            parameter, at = space.parameters[column], positions[column]
            is_choice = isinstance(parameter, Categorical)
            texts[name] = parameter.label(at) if is_choice else repr(parameter.value(at))
    return texts


def blanked_positions(space: Space, filled: Floats) -> Floats:
    return np.where(np.isnan(space.mask_inactive(space.codes(filled))), np.nan, filled)


def positions_of(space: Space, params: Mapping[str, Any]) -> Floats:
    """NaN for what the setting lacks."""
    positions = np.full(len(space.parameters), np.nan)
    for column in np.flatnonzero(~np.isnan(space.encode([params])[0])):
        if (name := space.parameters[column].name) in params:
            [positions[column]] = space.parameters[column].positions([params[name]])
    return positions


def setting_from(model: TargetModel, start: Floats, changes: Mapping[str, str]) -> Setting:
    """A change that does not fit is left out with a warning, since a link outlives a model."""
    space, warnings = model.space, []
    filled, lacking = _filled(model, start)
    for name, text in changes.items():
        columns = [c for c in space.columns_by_name.get(name, []) if not np.isnan(filled[c])]
        found = {c: p for c in columns if (p := _position(space.parameters[c], text)) is not None}
        for column, position in found.items():
            filled[column], lacking[column] = position, False
        if not found:
            warnings.append(f"{name} = {text} is left out: this model has no such value.")
    lacking &= ~np.isnan(blanked_positions(space, filled[None])[0])
    if names := [space.names[c] for c in np.flatnonzero(lacking) if space.parameters[c].varies]:
        warnings.append(
            f"The loaded trial has no value of {listing(names)} that the model knows, so that of "
            "a good trial stands in."
        )
    return Setting(space, filled, tuple(warnings))


def _filled(model: TargetModel, start: Floats) -> tuple[Floats, Bools]:
    """What is lacking comes from the best trial that has it, so that a branch shows at its best.
    Also tells which of those values the start should have had."""
    dataset, space = model.dataset, model.space
    tried = dataset.positions[np.concatenate([model.target.best_first(), dataset.order])]
    filled, unknown = start.copy(), np.isnan(space.codes(start[None])[0])
    unknown[list(space.irregular)] &= ~np.isnan(start[list(space.irregular)])
    for column in np.flatnonzero(unknown):
        filled[column] = tried[~np.isnan(tried[:, column]), column][0]
    filled[list(space.unmodelled)] = np.nan
    return filled, unknown & ~np.isnan(blanked_positions(space, filled[None])[0])


def allowed_range(parameter: Numeric) -> tuple[float, float]:
    return min(parameter.declared[0], parameter.low), max(parameter.declared[1], parameter.high)


def _position(parameter: Parameter, text: str) -> float | None:
    if isinstance(parameter, Categorical):
        return next((at for at in parameter.grid(0) if parameter.label(at) == text), None)
    low, high = allowed_range(parameter)
    [number] = parameter.positions([_number(text)])
    if not low <= number <= high or (parameter.log and number <= 0):
        return None
    return float(parameter.legal(np.array([number]))[0])


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def nearest_trial(model: TargetModel, setting: Setting, preferred: int | None) -> tuple[int, bool]:
    """Its row among all finished trials, and whether it has this very setting. Another choice is
    as far as a whole range. Of equally near trials it is the `preferred`, or a complete one."""
    space, trials = setting.space, model.dataset.trials
    own, tried = setting.row, space.codes(trials.positions)
    is_choice = space.n_choices[: len(own)] > 0
    gaps = np.where(is_choice, tried != own, np.abs(tried - own))
    gaps = np.where(np.isnan(tried) | np.isnan(own), np.isnan(tried) != np.isnan(own), gaps)
    distances = np.round(np.linalg.norm(gaps, axis=1), 11)
    keys = (trials.states != "complete", trials.trial_numbers != preferred, distances)
    row = int(np.lexsort(keys)[0])
    return row, bool(distances[row] == 0)


def best_of_the_rest(
    model: TargetModel, options: ViewOptions, start: int | None, setting: Setting
) -> tuple[int | None, Setting, list[str]]:
    """The recommendation with those values given; the trial that a link builds it on; and words."""
    space, trials, positions = setting.space, model.dataset.trials, setting.positions
    pins = {
        name: float(positions[column])
        for name in options.pinned or ()
        for column in space.columns_by_name.get(name, ())
        if not np.isnan(positions[column])
    }
    given = tuple((name, ((at, at),)) for name, at in sorted(pins.items()))
    best = recommended(Advisor(model, replace(options.required, given=given)))
    if isinstance(best, NothingQualifiesError) and pins:
        raise NoAnswerError(
            f"With {listing(pins)} pinned there, the model knows no setting that is likely to "
            "finish and to meet every limit. Move a pinned value towards the trials, or unpin it."
        )
    if not isinstance(best, Recommendation):
        raise NoAnswerError("Without a recommendation, there is no best of the rest either.")
    found = positions_of(space, best.params)
    # A link cannot add or drop a parameter that comes and goes by no rule.
    for loaded in trials.positions[trials.trial_numbers == start][:, list(space.irregular)]:
        if (np.isnan(loaded) != np.isnan(found[list(space.irregular)])).any():
            start = best.trial_number
    words = [f"With {listing(pins)} pinned, this is the setting to use."] if pins else []
    return start, setting_from(model, found, {}), words


def leeway_by_name(
    model: TargetModel, required: Requirements, setting: Setting
) -> dict[str, GoodRange]:
    """Empty where the summary would give none either."""
    try:
        check_has_goal(model.dataset, "leeway")
    except NoAnswerError:
        return {}
    if not (verdict_of(model).trusted and setting.is_possible):
        return {}
    required = applicable(model, required)
    profiles = held_profiles(Advisor(model, required), setting.row)
    return leeway_from(model, profiles, setting.params, tolerance_of(Advisor(model, required)))


def stretches_of(parameter: Parameter, good: GoodRange | None) -> tuple[tuple[float, float], ...]:
    if good is None:
        return ()
    if good.choices is not None:
        return tuple((place, place) for place in parameter.positions(good.choices).tolist())
    low, high = parameter.positions([good.low, good.high]).tolist()
    return ((low, high),)


def yield_in_words(model: TargetModel, required: Requirements, setting: Setting) -> Iterator[str]:
    advice, required = recommended(Advisor(model, required)), applicable(model, required)
    limits = [
        limit for limit in Advisor(model, required).outcome_constraints() if limit.kind != "failure"
    ]
    if not limits:
        if required.tolerances:
            yield "Tolerances matter only once there is a bound to meet."
    elif setting.is_possible:
        subject = "Made within the tolerances, its chance" if required.tolerances else "Its chance"
        if isinstance(advice, Recommendation) and advice.params == setting.params:
            chance = advice.p_feasible
        else:
            chance = Advisor(model, required).chance_to_state(setting.row, limits)
        yield f"{subject} of meeting every limit is {percent(chance)}."

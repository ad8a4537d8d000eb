"""The declared bounds on which the optimum presses."""

from __future__ import annotations

import numpy as np

from optuna_pdp._advice.legal import is_entangled
from optuna_pdp._advice.pick import tolerance_of
from optuna_pdp._advice.profiles import SURE, Profile, leeway_profiles
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.parameters import Numeric, Parameter, finite_numbers, widened
from optuna_pdp._utils.arrays import Bools, Floats

_EDGE = 0.1  # the share of a range that counts as its end
_FEWEST_CHOICES = 3  # Two numbers may as well be names.


def pressed_bounds(model: TargetModel, required: Requirements) -> dict[str, str]:
    """By name, of the parameters that are not given."""
    names, tolerance = model.space.names, tolerance_of(model, required)
    return {
        names[column]: side
        for column in leeway_profiles(model, required)
        if names[column] not in dict(required.given)
        and (side := pressed_bound(model, required, column, tolerance))
    }


def pressed_bound(
    model: TargetModel, required: Requirements, column: int, tolerance: float
) -> str | None:
    """ "low" or "high", if that bound has room to move, and the recommendation still improves
    towards it, at a rate of more than `tolerance` over the whole range."""
    dataset, profile = model.dataset, leeway_profiles(model, required).get(column)
    if not (profile and model.is_trusted) or is_entangled(dataset, column):
        return None
    if not profile.is_worse(tolerance_of(model, required)).any():
        return None
    codes, has_room = _axis(dataset.space.parameters[column], profile)
    usual, is_open = profile.losses.mean(axis=0), np.isfinite(profile.most)
    for side, end in (("low", 0), ("high", -1)):
        inner = np.flatnonzero(np.abs(codes - codes[end]) >= _EDGE)
        if has_room[end] and is_open[end] and len(inner) and usual[end] <= usual[is_open].min():
            gains = profile.losses[:, inner[end]] - profile.losses[:, end]
            if np.mean(gains > 0) >= SURE and gains.mean() > _EDGE * tolerance:
                return side
    return None


def _axis(parameter: Parameter, profile: Profile) -> tuple[Floats, Bools]:
    """The profile's places in the range; and which of its ends are bounds that could move."""
    if isinstance(parameter, Numeric) and hasattr(parameter.distribution, "low"):
        is_reached = np.isclose(profile.positions[[0, -1]], parameter.declared, atol=0)
        has_room = np.not_equal(widened(parameter), parameter.declared)
        return parameter.codes(profile.positions), is_reached & has_room
    values = [parameter.value(position) for position in profile.positions]
    declared = getattr(parameter.distribution, "choices", values)
    numbers, ends = np.sort(finite_numbers(declared)), finite_numbers(values)[[0, -1]]
    if len(numbers) < _FEWEST_CHOICES or any(isinstance(one, (bool, str)) for one in declared):
        return np.zeros(len(values)), np.zeros(2, dtype=bool)
    # As in `widened`: zero is a limit, and 1 for a fraction or a count.
    is_count = all(isinstance(one, int) for one in declared)
    is_limit = (ends == 0) | (ends == 1) & [is_count, numbers[0] >= 0]
    is_reached = (ends == numbers[[0, -1]]) & ~np.isnan(numbers).any()
    return np.linspace(0, 1, len(values)), is_reached & ~is_limit

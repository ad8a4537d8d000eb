"""Ranges, read from profiles: the leeway with the rest held, the good range with it retuned."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from optuna_pdp._advice.pick import NO_REQUIREMENTS, check_has_goal, incumbent_or_none, tolerance_of
from optuna_pdp._advice.pressed import pressed_bound
from optuna_pdp._advice.profiles import (
    Profile,
    averager_of,
    curve_profile,
    retuned_profile,
)
from optuna_pdp._analysis.background import AverageOver, why_no_best
from optuna_pdp._analysis.dependence import AbsentError, partial_dependence
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._data.parameters import Numeric, Parameter
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.checks import check_tolerance
from optuna_pdp._utils.text import listing, told_apart

ANY_VALUE = "any"


@dataclass(frozen=True)
class GoodRange:
    """The values of one parameter that very probably cost at most a tolerance, and are feasible.

    A value outside it may be worse, or the model may be unsure of it.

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
    widen: str | None
    matters: bool = True
    chances: dict[Any, float] | None = field(default=None, compare=False)
    _is_unsure: bool = field(default=False, compare=False, repr=False)  # of a value outside it


def leeway_from(
    model: TargetModel, profiles: Iterable[Profile], params: Mapping[str, Any], tolerance: float
) -> dict[str, GoodRange]:
    """By name, from the held profiles of the setting `params`."""
    found = {}
    for profile in profiles:
        parameter = model.space.parameters[profile.column]
        value, good = params[parameter.name], _read(model, profile, tolerance, [])
        # A code has lost the value's last digits.
        ends = {
            end: value for end in ("low", "high") if getattr(good, end) == good.best is not None
        }
        found[parameter.name] = replace(good, best=value, **ends)
    return {name: found[name] for name in params if name in found}


def good_ranges(
    model: TargetModel, tolerance: float | None, average_over: AverageOver | None
) -> dict[str, GoodRange]:
    """A name with a range for each branch gets that of its best branch."""
    found, ranges = ranges_by_column(model, tolerance, average_over), {}
    for name, columns in model.space.columns_by_name.items():
        if own := [found[column] for column in columns if column in found]:
            ranges[name] = min(own, key=lambda pair: pair[1])[0]
    return ranges


def ranges_by_column(
    model: TargetModel, tolerance: float | None, average_over: AverageOver | None
) -> dict[int, tuple[GoodRange, float]]:
    """Each with the least loss of its curve. That is the retuned one by default, if there is a best
    to retune for."""
    dataset, found = model.dataset, {}
    check_tolerance(tolerance)
    if dataset.direction is None:
        check_has_goal(dataset, "good ranges")
    if average_over is None:
        average_over = "trials" if why_no_best(model.target) else "retuned"
    averager, pick = averager_of(model, average_over), incumbent_or_none(model)
    for column in (column for own in dataset.space.columns_by_name.values() for column in own):
        allowed = tolerance_of(model, NO_REQUIREMENTS) if tolerance is None else tolerance
        with contextlib.suppress(AbsentError):
            if average_over != "retuned":
                profile, held = curve_profile(model, averager, column), []
                least = profile.losses[0, profile.own]
                if tolerance is None and model.scale.is_log and pick:  # It is a ratio there.
                    allowed *= abs(least / model.predict(pick.row[None])[0])
            elif retuned := retuned_profile(model, column):
                grid, profile = Grid.of(model, (column,)), retuned
                losses = dataset.sign * partial_dependence(averager, grid).result.mean
                usual = np.where(profile.is_fine(allowed), profile.losses.mean(axis=0), np.inf)
                least = np.nanmin(losses)
                held = [profile.positions[usual.argmin()], grid.positions[0][np.nanargmin(losses)]]
                if pick and not np.isnan(pick.positions[column]):
                    held.append(pick.positions[column])
            else:
                continue
            good = _read(model, profile, allowed, held)
            tried = dataset.positions[model.target.best_first()[:1], column]
            if not (good.matters or good._is_unsure or np.isnan(tried).all()):
                good = replace(good, best=dataset.space.parameters[column].value(tried[0]))
            side = pressed_bound(model, NO_REQUIREMENTS, column, allowed)
            found[column] = (replace(good, widen=side), float(least))
    return found


def _read(model: TargetModel, profile: Profile, tolerance: float, held: list[float]) -> GoodRange:
    """The fine values around the profile's own, together with the positions `held`."""
    parameter, positions = model.space.parameters[profile.column], profile.positions
    is_fine, is_worse = profile.is_fine(tolerance), profile.is_worse(tolerance)
    held = [*held, positions[profile.own]]
    best, matters = parameter.value(held[0]), bool(is_worse.any())
    if isinstance(parameter, Numeric):
        ends = [*held, *_stretch_around(profile, parameter, tolerance)]
        low, high = parameter.value(min(ends)), parameter.value(max(ends))
        is_unsure = ((positions < min(ends)) | (positions > max(ends)))[~is_worse].any()
        return GoodRange(best, low, high, None, None, matters, None, bool(is_unsure))
    is_fine |= np.isin(positions, held)
    choices, chances = (
        tuple(map(parameter.value, positions[is_fine])),
        _chances(model, profile.column),
    )
    return GoodRange(
        best, None, None, choices, None, matters, chances, bool((~is_fine & ~is_worse).any())
    )


def _stretch_around(profile: Profile, parameter: Numeric, tolerance: float) -> list[float]:
    """An end lies where the cost crosses the tolerance, or else at the last fine position."""
    positions, excess, ends = profile.positions, profile.most - tolerance, []
    for step in (-1, 1):
        last = profile.own
        while 0 <= last + step < len(excess) and excess[last + step] <= 0:
            last += step
        end, pair = positions[last], [last, last + step]
        if 0 <= pair[1] < len(excess) and np.isfinite(excess[pair[1]]) and not parameter.discrete:
            code = np.interp(0, excess[pair], parameter.codes(positions[pair]))
            end = np.clip(parameter.position_of_code(np.array(code)), *np.sort(positions[pair]))
        ends.append(float(end))
    return ends


def _chances(model: TargetModel, column: int) -> dict[Any, float] | None:
    """Each choice's share of the draws in which it is best, retuned; likeliest first. A choice
    that cannot be a key, such as a list, stands as its `repr`."""
    if not model.surrogate.has_covariance or why_no_best(model.target):
        return None
    if (profile := retuned_profile(model, column)) is None:
        return None
    wins = profile.losses <= profile.losses.min(axis=1, keepdims=True)
    chances, found = (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0), {}
    for place in np.argsort(-chances, kind="stable"):
        choice = model.space.parameters[column].value(profile.positions[place])
        is_key = isinstance(choice, Hashable) and choice not in found  # 1 and True are one key
        found[choice if is_key else repr(choice)] = float(chances[place])
    return found


def describe(parameter: Parameter, good: GoodRange, most_choices: int = 12) -> str:
    """What is unsure is never called "any", nor "only"."""
    if not parameter.varies:
        return "no other was tried"
    if not (good.matters or good._is_unsure):
        return ANY_VALUE
    if isinstance(parameter, Numeric):
        values = describe_ends(
            [parameter.value(end) for end in np.array([good.low, good.high], float)],
            parameter.digits,
        )
    else:
        labels = map(parameter.label, parameter.positions(good.choices or ()))
        values = listing(dict.fromkeys(labels), most_choices)
    is_alone = good.low == good.high and len(good.choices or ()) < 2
    if good._is_unsure and (is_alone or not good.matters):
        return f"{values}; else unsure"
    return f"only {values}" if is_alone else values


def describe_ends(ends: Sequence[float] | Floats, digits: int) -> str:
    """One digit coarser than a single value, but an end just short of 1 is not rounded to it."""
    *texts, _ = told_apart([*ends, 1.0], digits - 1)
    return " to ".join(dict.fromkeys(texts))

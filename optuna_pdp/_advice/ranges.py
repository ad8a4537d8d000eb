"""The declared bounds on which the optimum presses.

Ranges, read from profiles: the leeway with the rest held, the good range with it retuned.

One whole setting to use, and what to expect of it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import (
    Incumbent,
    check_has_goal,
    incumbent_of,
    incumbent_or_none,
    tolerance_of,
)
from optuna_pdp._advice.legal import is_entangled, params_at
from optuna_pdp._advice.profiles import (
    SURE,
    Profile,
    averager_of,
    curve_profile,
    leeway_profiles,
    retuned_profile,
)
from optuna_pdp._analysis.background import AverageOver, why_no_best
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import AbsentError, Grid, partial_dependence
from optuna_pdp._analysis.reruns import new_run
from optuna_pdp._data.parameters import Numeric, Parameter, finite_numbers, widened
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.checks import check_tolerance
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import html_table, listing, short, told_apart

_EDGE = 0.1  # the share of a range that counts as its end
_FEWEST_CHOICES = 3  # Two numbers may as well be names.


def pressed_bounds(advisor: Advisor) -> dict[str, str]:
    """By name, of the parameters that are not given."""
    model = advisor.model
    names, tolerance = model.space.names, tolerance_of(advisor)
    return {
        names[column]: side
        for column in leeway_profiles(advisor)
        if names[column] not in dict(advisor.requirements.given)
        and (side := pressed_bound(advisor, column, tolerance))
    }


def pressed_bound(advisor: Advisor, column: int, tolerance: float) -> str | None:
    """ "low" or "high", if that bound has room to move, and the recommendation still improves
    towards it, at a rate of more than `tolerance` over the whole range."""
    model = advisor.model
    dataset, profile = model.dataset, leeway_profiles(advisor).get(column)
    if not (profile and model.is_trusted) or is_entangled(dataset, column):
        return None
    if not profile.is_worse(tolerance_of(advisor)).any():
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
    averager, pick = averager_of(model, average_over), incumbent_or_none(Advisor(model))
    for column in (column for own in dataset.space.columns_by_name.values() for column in own):
        allowed = tolerance_of(Advisor(model)) if tolerance is None else tolerance
        with contextlib.suppress(AbsentError):
            if average_over != "retuned":
                profile, held = curve_profile(model, averager, column), []
                least = profile.losses[0, profile.own]
                if tolerance is None and model.scale.is_log and pick:  # It is a ratio there.
                    allowed *= abs(least / model.predict(pick.row[None])[0])
            elif retuned := retuned_profile(Advisor(model), column):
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
            side = pressed_bound(Advisor(model), column, allowed)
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
    if (profile := retuned_profile(Advisor(model), column)) is None:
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


@dataclass(frozen=True, repr=False)
class Recommendation:
    """One whole setting, and what to expect of it.

    Attributes:
        params: The setting, as ``study.enqueue_trial`` takes it.
        mean: The predicted value.
        lower: The lower end of the 95% interval for one new run.
        upper: Its upper end.
        p_feasible: The probability that a run meets the constraints and ``subject_to``; with
            ``tolerances``, when it is made within them.
        trial_number: The trial that has this setting, or None for an untried one.
        leeway: By name, how far each parameter may move while the others stay: very probably at a
            cost of at most the tolerance, still feasible and still finishing.
    """

    params: dict[str, Any]
    mean: float
    lower: float
    upper: float
    p_feasible: float
    trial_number: int | None
    leeway: dict[str, GoodRange] = field(default_factory=dict, compare=False)
    _origin: str = field(default="untried", compare=False)  # what its trial is called
    _report: str = field(default="", compare=False)  # its name, if that is no final result
    _digits: dict[str, int] = field(default_factory=dict, compare=False)
    _leeway_words: dict[str, str] = field(default_factory=dict, compare=False)
    _tolerance: float = field(default=0.0, compare=False)

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={self._value(name)}" for name in self.params)
        return f"<Recommendation: {params}; {self._expectation()}>"

    def _repr_html_(self) -> str:
        rows = [(name, self._value(name), self._leeway_words.get(name, "")) for name in self.params]
        header = ("Parameter", "Value", f"Costs under {self._tolerance:.2g}")
        return html_table([header, *rows], f"Recommended: {self._expectation()}")

    def _value(self, name: str) -> str:
        return short(self.params[name], self._digits.get(name))

    def _expectation(self) -> str:
        chance = f", {self.p_feasible:.0%} feasible" if self.p_feasible < 1 else ""
        step = self._report and f" as {self._report}"
        mean, lower, upper = told_apart([self.mean, self.lower, self.upper])
        return f"{self._origin}, expect {mean}{step} ({lower} to {upper}){chance}"


def recommend(advisor: Advisor) -> Recommendation:
    model = advisor.model
    check_has_goal(model.dataset, "recommendation")
    model.require_variance("recommendation")
    found = _described(advisor)
    return replace(found, params=dict(found.params), leeway=dict(found.leeway))


@cached
def _described(advisor: Advisor) -> Recommendation:
    model = advisor.model
    dataset, space, pick = (
        model.dataset,
        model.space,
        incumbent_of(advisor),
    )
    params, tolerance = (
        params_at(space, advisor.requirements.exactly(dataset, pick.positions)),
        tolerance_of(advisor),
    )
    run = new_run(model, pick.row[None])
    profiles = leeway_profiles(advisor).values()
    leeway = leeway_from(model, profiles, params, tolerance)
    parameters = (space.parameters[profile.column] for profile in profiles)
    number = None if pick.dataset_row is None else int(dataset.trial_numbers[pick.dataset_row])
    return Recommendation(
        params=params,
        mean=float(run.mean[0]),
        lower=float(run.lower[0]),
        upper=float(run.upper[0]),
        p_feasible=_chance_of_meeting(advisor, pick),
        trial_number=number,
        leeway=leeway,
        _origin="untried" if number is None else dataset.trials.label(number),
        _report=dataset.target_name if dataset.response.kind == "report" else "",
        _digits=space.digits,
        _leeway_words={
            one.name: describe(one, leeway[one.name], most_choices=4) for one in parameters
        },
        _tolerance=tolerance,
    )


def _chance_of_meeting(advisor: Advisor, pick: Incumbent) -> float:
    limits = [limit for limit in advisor.outcome_constraints() if limit.kind != "failure"]
    if pick.dataset_row is None:
        return advisor.chance_to_state(pick.row, limits)
    return float(advisor.chance_of_rerun(np.array([pick.dataset_row]), limits)[0])

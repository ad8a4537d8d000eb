"""The space to search next: all that is not surely worse than the recommendation."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution

from optuna_pdp._advice.code import suggest_lines
from optuna_pdp._advice.legal import reach
from optuna_pdp._advice.pick import NO_REQUIREMENTS, check_has_goal, incumbent_or_none, tolerance_of
from optuna_pdp._advice.pressed import pressed_bound
from optuna_pdp._advice.profiles import retuned_profile
from optuna_pdp._analysis.feasibility import best_meeting
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.conditions import Clause
from optuna_pdp._data.parameters import Numeric, Parameter, widened
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import as_number
from optuna_pdp._utils.arrays import Floats


def next_search_space(model: TargetModel, widen: bool) -> dict[str, BaseDistribution]:
    space, boxes = model.space, _next_box(model, widen, NO_REQUIREMENTS)
    found = {}
    for name, columns in space.columns_by_name.items():
        if own := [boxes[column] for column in columns if column in boxes]:
            found[name] = _covering(own) if len(own) > 1 else own[0]
    return found


def next_space_code(model: TargetModel, required: Requirements = NO_REQUIREMENTS) -> str:
    """Lines for the objective of a new study, with the nuisances as they were declared."""
    dataset, boxes = model.dataset, _next_box(model, True, required)
    space, trials = dataset.space, dataset.trials
    if space.nuisance:
        space = Space.of(trials.parameters, dataset.positions, dataset.order, bounds=trials.bounds)
        nuisances = set(dataset.space.unmodelled).difference(space.unmodelled)
        boxes |= {column: space.parameters[column].distribution for column in nuisances}
    return suggest_lines(space, dict(sorted(boxes.items())), trials.unexplained)


def _next_box(
    model: TargetModel, widen: bool, required: Requirements
) -> dict[int, BaseDistribution]:
    """By column. It always holds the recommendation and the best trials."""
    dataset, space = model.dataset, model.space
    check_has_goal(dataset, "next search space")
    model.require_covariance("next search space")
    pick, ranked = incumbent_or_none(model, required), best_meeting(model, required)
    if not (pick or len(ranked)):
        raise NoAnswerError(
            "No next search space: no trial is feasible, and no setting seems to be. "
            "Widen the ranges, or loosen a constraint or a bound."
        )
    values = model.target.values[ranked]
    held = dataset.positions[ranked[np.isclose(values, values[:1], rtol=1e-9, atol=0)]]
    held = np.vstack([held, pick.positions]) if pick else held
    columns = [column for own in space.columns_by_name.values() for column in own]
    boxes: dict[int, BaseDistribution] = {}
    for column in [
        *(c for c in columns if c not in space.rules),
        *(c for c in space.rules if c in columns),
    ]:
        parameter, edit = space.parameters[column], dataset.edits.get(column)
        is_hopeless = column in space.rules and not (widen or _is_reached(space, column, boxes))
        if is_hopeless or (edit and not edit.is_added):
            continue
        positions = _not_worse(model, required, column, held[~np.isnan(held[:, column]), column])
        boxes[column] = (
            _distribution(parameter, positions, widen) if positions else parameter.distribution
        )
        if (
            widen
            and isinstance(parameter, Numeric)
            and not isinstance(parameter.distribution, CategoricalDistribution)
            and (side := pressed_bound(model, required, column, 0.0))
        ):
            ends = {**vars(boxes[column]), side: widened(parameter)[side == "high"]}
            boxes[column] = _rounded_outwards(
                parameter, ends["low"], ends["high"], widened(parameter)
            )
    return dict(sorted(boxes.items()))


def _not_worse(
    model: TargetModel, required: Requirements, column: int, held: Floats
) -> list[float]:
    """The choices, or the ends of the stretch, that hold `held` and all that is not surely worse.
    A stretch goes on to the first worse values, since the optimum may lie just before them."""
    parameter = model.space.parameters[column]
    profile = retuned_profile(model, column, required)
    if profile is None:
        return []
    kept = np.flatnonzero(~profile.is_worse(tolerance_of(model, required)))
    if not isinstance(parameter, Numeric):
        return np.union1d(profile.positions[kept], held).tolist()
    margin = int(not parameter.step or len(kept) == 1)
    ends = profile.positions.take([kept[0] - margin, kept[-1] + margin], mode="clip")
    # From the profile's end it goes on to the declared bound, unless trials there came to nothing.
    ends = np.where(ends == profile.positions[[0, -1]], reach(model.dataset, column, np.inf), ends)
    # To Optuna, its own 0.6000000000000001 lies outside a range that ends at 0.6.
    steps = parameter.legal(held)
    ends = np.r_[ends, held, parameter.legal(steps + np.sign(held - steps) * (parameter.step or 0))]
    return [ends.min(), ends.max()]


def _is_reached(space: Space, column: int, boxes: Mapping[int, Any]) -> bool:
    """Whether the boxes of its parents leave a way into its branch."""

    def may_hold(clause: Clause) -> bool:
        parent, box = space.parameters[clause.column], boxes.get(clause.column)
        if box is None:
            return False
        if isinstance(box, CategoricalDistribution):
            positions = parent.positions(box.choices)
        else:
            positions = parent.grid(1000)
            positions = np.r_[
                box.low, box.high, positions[(box.low <= positions) & (positions <= box.high)]
            ]
        rows = np.zeros((len(positions), len(space.parameters)))
        rows[:, clause.column] = parent.codes(positions)
        return bool(clause.holds(rows).any())

    rule = space.rules[column]
    return (all if rule.needs_all else any)(map(may_hold, rule.clauses))


def _distribution(
    parameter: Parameter, positions: Sequence[float], keeps_choices: bool
) -> BaseDistribution:
    """Of the declared type."""
    declared: Any = parameter.distribution
    if isinstance(parameter, Numeric):
        low, high = positions
        if not isinstance(declared, CategoricalDistribution):
            limits = (
                min(parameter.declared[0], parameter.low),
                max(parameter.declared[1], parameter.high),
            )
            return _rounded_outwards(parameter, low, high, limits)
        inside = parameter.legal(np.array([low, high]))
        values: list[Any] = [
            choice for choice in declared.choices if inside[0] <= as_number(choice) <= inside[1]
        ]
    else:
        values = [parameter.value(position) for position in positions]
        if not isinstance(declared, CategoricalDistribution):
            return _rounded_outwards(
                parameter, min(values), max(values), (min(values), max(values))
            )
        # A choice that no trial took is not known to be bad.
        tried = map(parameter.value, parameter.grid(0))
        known = [*map(repr, tried), *parameter.merged]
        values += [choice for choice in declared.choices if repr(choice) not in known]
    return declared if keeps_choices else CategoricalDistribution(values)


def _rounded_outwards(
    parameter: Parameter, low: float, high: float, limits: tuple[float, float]
) -> BaseDistribution:
    declared, ends = parameter.distribution, []
    # A logarithmic scale that the objective lacks is worth declaring, where Optuna allows it.
    is_log = declared.log or (
        isinstance(parameter, Numeric) and parameter.log and limits[0] > 0 and not declared.step
    )
    for end, outwards, slack in ((low, math.floor, 1e-9), (high, math.ceil, -1e-9)):
        unit, origin = declared.step, declared.low
        if not unit:
            size = min(high - low, abs(end)) if is_log else high - low
            unit, origin = 10.0 ** (math.floor(math.log10(size or abs(end) or 1)) - 1), 0.0
        rounded = origin + unit * outwards((end - origin) / unit + slack)
        rounded = rounded if isinstance(rounded, int) else float(f"{rounded:.14g}")
        # A limit keeps all its digits, since the best trial may lie on it.
        ends.append(rounded if declared.step else float(min(max(rounded, limits[0]), limits[1])))
    return type(declared)(*ends, log=is_log, step=declared.step)


def _covering(boxes: Sequence[Any]) -> BaseDistribution:
    """One name has one distribution, which must serve all its branches."""
    first, low, high = boxes[0], min(box.low for box in boxes), max(box.high for box in boxes)
    return type(first)(low, high, log=first.log, step=1 if isinstance(first.low, int) else None)

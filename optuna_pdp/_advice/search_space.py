"""The space to search next: all that is not surely worse than the recommendation.

Lines to paste: a search space for an objective, and trials to enqueue.
"""

from __future__ import annotations

import ast
import keyword
import math
import unicodedata
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import check_has_goal, incumbent_or_none, tolerance_of
from optuna_pdp._advice.legal import reach
from optuna_pdp._advice.profiles import retuned_profile
from optuna_pdp._advice.ranges import pressed_bound
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._data.conditions import Clause
from optuna_pdp._data.parameters import Numeric, ObjectText, Parameter, widened
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import as_number
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import listing


def next_search_space(model: TargetModel, widen: bool) -> dict[str, BaseDistribution]:
    space, boxes = model.space, _next_box(Advisor(model), widen)
    found = {}
    for name, columns in space.columns_by_name.items():
        if own := [boxes[column] for column in columns if column in boxes]:
            found[name] = _covering(own) if len(own) > 1 else own[0]
    return found


def next_space_code(advisor: Advisor) -> str:
    """Lines for the objective of a new study, with the nuisances as they were declared."""
    model = advisor.model
    dataset, boxes = model.dataset, _next_box(advisor, True)
    space, trials = dataset.space, dataset.trials
    if space.nuisance:
        space = Space.of(trials.parameters, dataset.positions, dataset.order, bounds=trials.bounds)
        nuisances = set(dataset.space.unmodelled).difference(space.unmodelled)
        boxes |= {column: space.parameters[column].distribution for column in nuisances}
    return suggest_lines(space, dict(sorted(boxes.items())), trials.unexplained)


def _next_box(advisor: Advisor, widen: bool) -> dict[int, BaseDistribution]:
    """By column. It always holds the recommendation and the best trials."""
    model = advisor.model
    dataset, space = model.dataset, model.space
    check_has_goal(dataset, "next search space")
    model.require_covariance("next search space")
    pick, ranked = incumbent_or_none(advisor), advisor.best_meeting()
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
        positions = _not_worse(advisor, column, held[~np.isnan(held[:, column]), column])
        boxes[column] = (
            _distribution(parameter, positions, widen) if positions else parameter.distribution
        )
        if (
            widen
            and isinstance(parameter, Numeric)
            and not isinstance(parameter.distribution, CategoricalDistribution)
            and (side := pressed_bound(advisor, column, 0.0))
        ):
            ends = {**vars(boxes[column]), side: widened(parameter)[side == "high"]}
            boxes[column] = _rounded_outwards(
                parameter, ends["low"], ends["high"], widened(parameter)
            )
    return dict(sorted(boxes.items()))


def _not_worse(advisor: Advisor, column: int, held: Floats) -> list[float]:
    """The choices, or the ends of the stretch, that hold `held` and all that is not surely worse.
    A stretch goes on to the first worse values, since the optimum may lie just before them."""
    model = advisor.model
    parameter = model.space.parameters[column]
    profile = retuned_profile(advisor, column)
    if profile is None:
        return []
    kept = np.flatnonzero(~profile.is_worse(tolerance_of(advisor)))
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
        elif not isinstance(parent, Numeric):  # Its positions are not its values.
            positions = np.array(
                [at for at in parent.grid(0) if box.low <= parent.value(at) <= box.high]
            )
        else:
            positions = parent.grid(1000)
            positions = np.r_[
                box.low, box.high, positions[(box.low <= positions) & (positions <= box.high)]
            ]
        return bool(clause.holds(parent.codes(positions)).any())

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


_TAKEN = ("trial", "min", "max", "float", "int", "round", "str")


def suggest_lines(space: Space, boxes: Mapping[int, Any], unexplained: Container[int]) -> str:
    """Parents come first, and a conditional parameter under its condition. The `unexplained`
    columns have a range that follows no known rule."""
    lines, written, condition = [], set(), None

    def write(column: int) -> None:
        nonlocal condition
        if column in written or column not in boxes:
            return
        written.add(column)
        rule, name = space.rules.get(column), space.names[column]
        for clause in rule.clauses if rule else ():
            write(clause.column)
        for parent in (p for b in space.bounds if b.column == column for p in b.parents):
            write(parent)
        if rule and rule != condition:
            joint = " and " if rule.needs_all else " or "
            lines.append(f"if {joint.join(_test(space, clause) for clause in rule.clauses)}:")
        condition, indent = rule, "    " * bool(rule)
        if not all(map(_has_literal, getattr(boxes[column], "choices", ()))):
            choices = ascii(listing(map(str, boxes[column].choices)))
            lines.append(
                f"{indent}{'pass  ' * bool(rule)}# Keep your line for {name!r}, with {choices}."
            )
            return
        call = _call(space, column, boxes[column])
        call += "  # keep your own bounds, which vary" if column in unexplained else ""
        is_plain = name.isidentifier() and name == unicodedata.normalize("NFKC", name)
        is_free = is_plain and not (keyword.iskeyword(name) or name in _TAKEN or name[:2] == "__")
        lines.append(indent + (f"{name} = {call}" if is_free else call))

    for column in sorted(boxes, key=lambda column: column in space.rules):
        write(column)
    return "\n".join(lines)


def enqueue_lines(points: Sequence[Mapping[str, Any]]) -> str:
    """A value that cannot be written is named in a comment."""
    lines = []
    for point in points:
        items = [f"{name!r}: {_literal(v)}" for name, v in point.items() if _has_literal(v)]
        others = [f"{name!r}: {str(v)!r}" for name, v in point.items() if not _has_literal(v)]
        remark = f"  # add {', '.join(others)}" if others else ""
        lines.append(f"study.enqueue_trial({{{', '.join(items)}}}){remark}")
    return "\n".join(lines)


def _has_literal(value: Any) -> bool:
    if isinstance(value, ObjectText):  # As a string, it would not be the object that was meant.
        return False
    if type(value) is float or isinstance(value, np.number):
        return True
    try:
        return bool(ast.literal_eval(_literal(value)) == value)
    except (ValueError, SyntaxError):
        return False


def _literal(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    is_odd = isinstance(value, float) and not math.isfinite(value)
    return f"float({str(value)!r})" if is_odd else repr(value)


def _call(space: Space, column: int, box: Any) -> str:
    name, is_int = space.names[column], isinstance(box, IntDistribution)
    if isinstance(box, CategoricalDistribution):
        return f"trial.suggest_categorical({name!r}, [{', '.join(map(_literal, box.choices))}])"
    ends, remark = [_literal(box.low), _literal(box.high)], ""
    for bound in (bound for bound in space.bounds if bound.column == column):
        formula = bound.formula([f"trial.params[{other!r}]" for other in space.names], "*")
        if formula is None:
            remark = f"  # keep your own bound, which follows {space.names[bound.parents[0]]!r}"
        else:
            formula = f"round({formula})" if is_int and (bound.terms % 1).any() else formula
            ends = [f"{'min' if bound.is_upper else 'max'}({end}, {formula})" for end in ends]
    options = [", log=True"] if box.log else []
    options += [f", step={box.step!r}"] if box.step not in (None, 1 if is_int else None) else []
    kind = "int" if is_int else "float"
    return f"trial.suggest_{kind}({name!r}, {', '.join(ends)}{''.join(options)}){remark}"


def _test(space: Space, clause: Clause) -> str:
    parent = space.parameters[clause.column]
    positions = parent.position_of_code(np.array(clause.codes))
    positions = parent.legal(positions) if parent.discrete else positions
    chosen = [parent.value(position) for position in np.sort(positions)]
    values, subject = list(map(_literal, chosen)), f"trial.params[{parent.name!r}]"
    is_optional = clause.column in {*space.rules, *space.irregular}
    if not all(map(_has_literal, getattr(parent.distribution, "choices", ()))):
        # The user's own line suggests it, with choices that only their text can tell apart.
        values, subject, is_optional = [repr(str(v)) for v in chosen], f"str({subject})", True
    if clause.relation != "in" and isinstance(parent, Numeric):
        test = f"{subject} {'>=' if clause.relation == '≥' else '<='} {values[0]}"
    else:
        test = f"{subject} in [{', '.join(values)}]" if values[1:] else f"{subject} == {values[0]}"
    return f"{parent.name!r} in trial.params and {test}" if is_optional else test

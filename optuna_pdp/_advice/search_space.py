"""The space to search next, and lines of Python to paste: for that space, and to enqueue trials.

The next space keeps all that is not very probably worse than the incumbent, with the other
parameters retuned.
"""

from __future__ import annotations

import ast
import keyword
import math
import unicodedata
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import (
    check_has_goal,
    incumbent_or_none,
    tied_for_best,
    tolerance_of,
    untried_optima,
)
from optuna_pdp._advice.legal import positions_of, reach
from optuna_pdp._advice.profiles import leeway_profiles, retuned_profile
from optuna_pdp._advice.ranges import fine_positions, pressed_bound
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._data.conditions import Clause, Rule
from optuna_pdp._data.parameters import (
    Numeric,
    ObjectText,
    Parameter,
    distribution_of_choices,
    is_declared,
    widest_range,
)
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import as_number
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import listing

_PARENT_GRID_SIZE = 1000  # values of a numeric parent on which a child's condition is tested
_ROUNDING_SLACK = 1e-9  # in steps; keeps a rounding error from moving an end out by a whole step
# Names that the pasted lines need, and so must not assign to:
_NAMES_IN_USE = ("trial", "min", "max", "float", "int", "round", "str")


def next_search_space(model: TargetModel, widen: bool) -> dict[str, BaseDistribution]:
    """Return the distributions for a new study, by name.

    With `widen`, a pressed bound moves out, and every choice and every branch stays.
    """
    by_column = _next_distributions(Advisor(model), widen)
    by_name = {}
    for name, columns in model.space.columns_by_name.items():
        branches = [by_column[column] for column in columns if column in by_column]
        if len(branches) == 1:
            by_name[name] = branches[0]
        elif branches:
            by_name[name] = _covering(branches)
    return by_name


def _next_distributions(advisor: Advisor, widen: bool) -> dict[int, BaseDistribution]:
    """Return the next space's distributions, in the order of their columns."""
    space = advisor.space
    check_has_goal(advisor.dataset, "next search space")
    advisor.model.require_covariance("next search space")
    settings_to_hold = _positions_to_hold(advisor)

    # Parents come first, since their new ranges may rule a child out.
    columns = [column for branches in space.columns_by_name.values() for column in branches]
    unconditional = [column for column in columns if column not in space.rules]
    conditional = [column for column in space.rules if column in columns]

    distributions: dict[int, BaseDistribution] = {}
    for column in unconditional + conditional:
        edit = advisor.dataset.edits.get(column)
        if edit and not edit.is_added:  # The objective no longer has it.
            continue
        rule = space.rules.get(column)
        if rule and not widen and not _can_hold(space, rule, distributions):
            continue
        positions = settings_to_hold[:, column]
        # The recommendation's leeway stays open, even where tuned settings are far better.
        if held := leeway_profiles(advisor).get(column):
            leeway = fine_positions(space.parameters[column], held, tolerance_of(advisor))
            positions = np.append(positions, leeway)
        must_hold = positions[
            ~np.isnan(positions) & is_declared(space.parameters[column], positions)
        ]
        distributions[column] = _next_distribution(advisor, column, must_hold, widen)
    return dict(sorted(distributions.items()))


def _positions_to_hold(advisor: Advisor) -> Floats:
    """Return the settings that the next space always holds: the best trials and the incumbent.

    While no trial qualifies, that is the best setting that seems to.
    """
    incumbent = incumbent_or_none(advisor)
    ranked = advisor.qualifying_trials()
    if not len(ranked):
        seems_feasible = untried_optima(advisor)[:1]
        if len(seems_feasible):
            return positions_of(advisor.dataset, seems_feasible)
        raise NoAnswerError(
            "No next search space: no trial is feasible, and no setting seems to be. "
            "Widen the ranges, or loosen a constraint or a bound."
        )
    positions = advisor.dataset.positions[tied_for_best(advisor.model, ranked)]
    return np.vstack([positions, incumbent.positions]) if incumbent else positions


def _next_distribution(
    advisor: Advisor, column: int, must_hold: Floats, widen: bool
) -> BaseDistribution:
    """Return one column's next distribution, which has the declared type."""
    parameter = advisor.space.parameters[column]
    declared = parameter.distribution
    is_declared_as_choices = isinstance(declared, CategoricalDistribution)
    if widen and is_declared_as_choices:
        return declared

    positions = _not_worse(advisor, column, must_hold)
    if not positions:
        narrowed = declared
    elif is_declared_as_choices:
        narrowed = distribution_of_choices(_choices_to_keep(parameter, positions))
    else:
        narrowed = _range_to_keep(parameter, positions)
    if not (widen and isinstance(parameter, Numeric)):
        return narrowed

    side = pressed_bound(advisor, column, tolerance=0.0)
    if side is None:
        return narrowed
    widest = widest_range(parameter)
    low = widest[0] if side == "low" else narrowed.low
    high = widest[1] if side == "high" else narrowed.high
    return _rounded_outwards(parameter, low, high, widest)


def _not_worse(advisor: Advisor, column: int, must_hold: Floats) -> list[float]:
    """Return the positions that cover `must_hold` and all that is not very probably worse.

    They are the choices of a categorical, and the two ends of a number's stretch. There are none
    if no value is safe. They keep to the range or the choices as last declared.
    """
    parameter = advisor.space.parameters[column]
    profile = retuned_profile(advisor, column)
    if profile is None:
        return []
    is_worse = profile.is_worse(tolerance_of(advisor))
    kept = np.flatnonzero(~is_worse & is_declared(parameter, profile.positions))
    if not len(kept):
        return []
    if not isinstance(parameter, Numeric):
        return np.union1d(profile.positions[kept], must_hold).tolist()

    # The stretch goes on to the first worse values, since the optimum may lie just before them.
    # Between two steps it cannot, but a stepped parameter still keeps more than one value.
    margin = 0 if parameter.step and len(kept) > 1 else 1
    ends = profile.positions.take([kept[0] - margin, kept[-1] + margin], mode="clip")
    # From the profile's end it goes on to the declared bound, unless trials there came to nothing.
    is_profiles_end = ends == profile.positions[[0, -1]]
    ends = np.where(is_profiles_end, reach(advisor.dataset, column, np.inf), ends)

    # To Optuna, its own 0.6000000000000001 lies outside a range that ends at 0.6. So a value that
    # is off its step needs the step beyond it.
    nearest_steps = parameter.nearest_legal(must_hold)
    directions = np.sign(must_hold - nearest_steps)
    steps_beyond = parameter.nearest_legal(nearest_steps + directions * (parameter.step or 0))
    covered = np.r_[ends, must_hold, steps_beyond].clip(*parameter.current_range)
    return [covered.min(), covered.max()]


def _choices_to_keep(parameter: Parameter, positions: Sequence[float]) -> list[Any]:
    """Return the declared choices that the positions from `_not_worse` cover."""
    declared_choices = parameter.distribution.choices
    if isinstance(parameter, Numeric):
        low, high = parameter.nearest_legal(np.array(positions))
        return [choice for choice in declared_choices if low <= as_number(choice) <= high]

    # A choice that no trial took is not known to be bad.
    tried = [repr(parameter.value(position)) for position in parameter.grid(0)]
    judged = [*tried, *parameter.merged_choices]
    untried = [choice for choice in declared_choices if repr(choice) not in judged]
    return [parameter.value(position) for position in positions] + untried


def _range_to_keep(parameter: Parameter, positions: Sequence[float]) -> BaseDistribution:
    """Return the range that covers the positions from `_not_worse`."""
    if isinstance(parameter, Numeric):
        low, high = positions
        return _rounded_outwards(parameter, low, high, parameter.current_range)

    # It is declared as a number, but modelled as a choice.
    values = [parameter.value(position) for position in positions]
    low = min(values)
    high = max(values)
    return _rounded_outwards(parameter, low, high, (low, high))


def _rounded_outwards(
    parameter: Parameter, low: float, high: float, widest: tuple[float, float]
) -> BaseDistribution:
    """Return a distribution of the declared type, whose round ends hold `low` and `high`.

    The ends lie on the declared steps. Without steps they have about two digits, but do not pass
    the range `widest`.
    """
    declared = parameter.distribution
    # A logarithmic scale that the objective lacks is worth declaring, where Optuna allows it.
    is_modelled_as_log = isinstance(parameter, Numeric) and parameter.log
    is_log = declared.log or (is_modelled_as_log and widest[0] > 0 and not declared.step)

    def rounded(end: float, outwards: Callable[[float], int], slack: float) -> float:
        if declared.step:
            n_steps = outwards((end - declared.low) / declared.step + slack)
            return _without_rounding_error(declared.low + declared.step * n_steps)
        size = min(high - low, abs(end)) if is_log else high - low
        unit = 10.0 ** (math.floor(math.log10(size or abs(end) or 1)) - 1)
        round_end = _without_rounding_error(unit * outwards(end / unit + slack))
        # An end of the widest range keeps all its digits, since the best trial may lie on it.
        return float(min(max(round_end, widest[0]), widest[1]))

    new_low = rounded(low, math.floor, _ROUNDING_SLACK)
    new_high = rounded(high, math.ceil, -_ROUNDING_SLACK)
    return type(declared)(new_low, new_high, log=is_log, step=declared.step)


def _without_rounding_error(number: float) -> float:
    """Return 0.3 for 0.30000000000000004, and an integer as it is."""
    return number if isinstance(number, int) else float(f"{number:.14g}")


def _can_hold(space: Space, rule: Rule, distributions: Mapping[int, BaseDistribution]) -> bool:
    """Return whether the parents' new distributions leave a way to meet a child's rule."""

    def can_meet(clause: Clause) -> bool:
        if clause.column not in distributions:
            return False
        parent = space.parameters[clause.column]
        positions = _positions_within(parent, distributions[clause.column])
        return bool(clause.holds(parent.codes(positions)).any())

    combine = all if rule.needs_all else any
    return combine(can_meet(clause) for clause in rule.clauses)


def _positions_within(parameter: Parameter, distribution: Any) -> Floats:
    """Return positions that stand for all the values which a distribution allows."""
    if isinstance(distribution, CategoricalDistribution):
        return parameter.positions(distribution.choices)
    grid = parameter.grid(_PARENT_GRID_SIZE)
    # The positions of a number that is modelled as a choice are not its values.
    values = np.array([parameter.value(position) for position in grid])
    inside = grid[(distribution.low <= values) & (values <= distribution.high)]
    if isinstance(parameter, Numeric):
        return np.r_[distribution.low, distribution.high, inside]
    return inside


def _covering(branches: Sequence[Any]) -> BaseDistribution:
    """Return one distribution that covers the ranges which a name has in its branches."""
    first = branches[0]
    low = min(branch.low for branch in branches)
    high = max(branch.high for branch in branches)
    step = 1 if isinstance(first.low, int) else None
    return type(first)(low, high, log=first.log, step=step)


# Lines to paste


def next_space_code(advisor: Advisor) -> str:
    """Return lines for the objective of a new study, with the nuisances as they were declared."""
    dataset = advisor.dataset
    trials = dataset.trials
    space = dataset.space
    distributions = _next_distributions(advisor, widen=True)
    if space.nuisance:
        # The model's space leaves the nuisances out, and so lacks their conditions.
        space = Space.of(
            trials.parameters,
            dataset.positions,
            dataset.best_to_worst,
            bounds=trials.bounds,
            edited_columns=trials.edited_columns,
        )
        for column in set(dataset.space.unmodelled).difference(space.unmodelled):
            distributions[column] = space.parameters[column].distribution
    return _suggest_lines(space, distributions, trials.unexplained_ranges)


def enqueue_lines(points: Sequence[Mapping[str, Any]]) -> str:
    """Return a line that enqueues each setting. A value without a literal is named in a comment."""
    lines = []
    for params in points:
        written = []
        left_to_user = []
        for name, value in params.items():
            if _has_literal(value):
                written.append(f"{name!r}: {_literal(value)}")
            else:
                left_to_user.append(f"{name!r}: {str(value)!r}")
        line = "study.enqueue_trial({" + ", ".join(written) + "})"
        if left_to_user:
            line += f"  # add {', '.join(left_to_user)}"
        lines.append(line)
    return "\n".join(lines)


def _suggest_lines(
    space: Space, distributions: Mapping[int, Any], unexplained: Container[int]
) -> str:
    """Return the lines that suggest each parameter, a conditional one under its condition.

    The `unexplained` columns have a range that follows no known rule.
    """
    lines = []
    open_rule = None  # that of the `if` in which the last line stands
    for column in _parents_first(space, distributions):
        rule = space.rules.get(column)
        if rule and rule != open_rule:
            joint = " and " if rule.needs_all else " or "
            condition = joint.join(_condition_code(space, clause) for clause in rule.clauses)
            lines.append(f"if {condition}:")
        open_rule = rule

        statement = _statement(space, column, distributions[column], column in unexplained)
        lines.append(f"    {statement}" if rule else statement)
    return "\n".join(lines)


def _parents_first(space: Space, columns: Mapping[int, Any]) -> list[int]:
    """Return the columns with each after its parents, and otherwise the conditional ones last."""
    ordered = []
    visited = set()

    def visit(column: int) -> None:
        if column in visited or column not in columns:
            return
        visited.add(column)
        if column in space.rules:
            for clause in space.rules[column].clauses:
                visit(clause.column)
        for bound in space.bounds:
            if bound.column == column:
                for parent in bound.parents:
                    visit(parent)
        ordered.append(column)

    for column in sorted(columns, key=lambda column: (column in space.rules, column)):
        visit(column)
    return ordered


def _statement(space: Space, column: int, distribution: Any, has_unknown_range: bool) -> str:
    """Return the line for one parameter, without its indentation."""
    name = space.names[column]
    if not _has_literal_choices(distribution):
        choices = ascii(listing(map(str, distribution.choices)))
        comment = f"# Keep your line for {name!r}, with {choices}."
        return f"pass  {comment}" if column in space.rules else comment

    call = _suggest_call(space, column, distribution)
    if has_unknown_range:
        call += "  # keep your own bounds, which vary"
    return f"{name} = {call}" if _can_be_variable(name) else call


def _can_be_variable(name: str) -> bool:
    """Return whether assigning to a parameter's name is valid Python, and does no harm."""
    # Python normalises identifiers, so another name could become one that is in use.
    is_plain = name.isidentifier() and name == unicodedata.normalize("NFKC", name)
    is_reserved = keyword.iskeyword(name) or name in _NAMES_IN_USE or name.startswith("__")
    return is_plain and not is_reserved


def _suggest_call(space: Space, column: int, distribution: Any) -> str:
    """Return the call that suggests a parameter, within the bounds that other parameters set."""
    name = space.names[column]
    if isinstance(distribution, CategoricalDistribution):
        choices = ", ".join(map(_literal, distribution.choices))
        return f"trial.suggest_categorical({name!r}, [{choices}])"

    is_int = isinstance(distribution, IntDistribution)
    ends = [_literal(distribution.low), _literal(distribution.high)]
    comment = ""
    for bound in space.bounds:
        if bound.column != column:
            continue
        formula = bound.formula([f"trial.params[{other!r}]" for other in space.names], "*")
        if formula is None:
            parent = space.names[bound.parents[0]]
            comment = f"  # keep your own bound, which follows {parent!r}"
            continue
        if is_int and (bound.terms % 1).any():
            formula = f"round({formula})"
        # Both ends follow the bound, so that the range is never empty.
        function = "min" if bound.is_upper else "max"
        ends = [f"{function}({end}, {formula})" for end in ends]

    arguments = [repr(name), *ends]
    if distribution.log:
        arguments.append("log=True")
    default_step = 1 if is_int else None
    if distribution.step not in (None, default_step):
        arguments.append(f"step={distribution.step!r}")
    method = "suggest_int" if is_int else "suggest_float"
    return f"trial.{method}({', '.join(arguments)}){comment}"


def _condition_code(space: Space, clause: Clause) -> str:
    """Return the expression that tests one clause of a rule."""
    parent = space.parameters[clause.column]
    positions = parent.position_of_code(np.array(clause.codes))
    if parent.discrete:
        positions = parent.nearest_legal(positions)
    values = [parent.value(position) for position in np.sort(positions)]

    subject = f"trial.params[{parent.name!r}]"
    if _has_literal_choices(parent.distribution):
        literals = [_literal(value) for value in values]
        may_be_absent = clause.column in space.rules or clause.column in space.irregular
    else:
        # The user's own line suggests it, with choices that only their text can tell apart.
        subject = f"str({subject})"
        literals = [repr(str(value)) for value in values]
        may_be_absent = True

    if clause.relation != "in" and isinstance(parent, Numeric):
        operator = ">=" if clause.relation == "≥" else "<="
        test = f"{subject} {operator} {literals[0]}"
    elif len(literals) > 1:
        test = f"{subject} in [{', '.join(literals)}]"
    else:
        test = f"{subject} == {literals[0]}"
    return f"{parent.name!r} in trial.params and {test}" if may_be_absent else test


def _has_literal_choices(distribution: Any) -> bool:
    """Return whether all of a distribution's choices, if it has any, can be written as code."""
    return all(_has_literal(choice) for choice in getattr(distribution, "choices", ()))


def _has_literal(value: Any) -> bool:
    """Return whether `_literal` gives code that evaluates to this value."""
    if isinstance(value, ObjectText):  # As a string, it would not be the object that was meant.
        return False
    if type(value) is float or isinstance(value, np.number):
        return True
    try:
        return bool(ast.literal_eval(_literal(value)) == value)
    except (ValueError, SyntaxError):
        return False


def _literal(value: Any) -> str:
    """Return a value as code that needs no import."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    return repr(value)

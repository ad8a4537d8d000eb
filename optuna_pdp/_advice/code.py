"""Lines to paste: a search space for an objective, and trials to enqueue."""

from __future__ import annotations

import ast
import keyword
import math
import unicodedata
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, IntDistribution

from optuna_pdp._data.conditions import Clause
from optuna_pdp._data.parameters import Numeric, ObjectText
from optuna_pdp._data.space import Space
from optuna_pdp._utils.text import listing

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

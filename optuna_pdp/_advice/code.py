"""A search space as lines to paste into an objective."""

from __future__ import annotations

import keyword
import math
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, IntDistribution

from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.rules import Clause
from optuna_pdp._trials.space import Space

_TAKEN = ("trial", "min", "max", "float", "int", "round")


def suggest_lines(space: Space, boxes: Mapping[int, Any]) -> str:
    """Parents come first, and a conditional parameter under its condition."""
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
        condition, call = rule, _call(space, column, boxes[column])
        is_plain = name.isidentifier() and name == unicodedata.normalize("NFKC", name)
        is_free = is_plain and not (keyword.iskeyword(name) or name in _TAKEN or name[:2] == "__")
        lines.append("    " * bool(rule) + (f"{name} = {call}" if is_free else call))

    for column in sorted(boxes, key=lambda column: column in space.rules):
        write(column)
    return "\n".join(lines)


def enqueue_lines(points: Sequence[Mapping[str, Any]]) -> str:
    dicts = (", ".join(f"{name!r}: {_literal(v)}" for name, v in point.items()) for point in points)
    return "\n".join(f"study.enqueue_trial({{{items}}})" for items in dicts)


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
    values = [_literal(parent.value(position)) for position in np.sort(positions)]
    subject, is_optional = (
        f"trial.params[{parent.name!r}]",
        clause.column in {*space.rules, *space.irregular},
    )
    if clause.relation != "in" and isinstance(parent, Numeric):
        test = f"{subject} {'>=' if clause.relation == '≥' else '<='} {values[0]}"
    else:
        test = f"{subject} in [{', '.join(values)}]" if values[1:] else f"{subject} == {values[0]}"
    return f"{parent.name!r} in trial.params and {test}" if is_optional else test

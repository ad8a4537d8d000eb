"""Reads the conditions of the command's `--subject-to`, such as depth<=6, into `Requirements`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from optuna_pdp._analysis.requirements import Requirements, results_by_key
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric, Parameter
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import stored_number

_STRICT_BOUND_DIVISOR = 1000  # a strict bound moves by step/1000: off one level, short of the next

_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|==|=|<|>|≤|≥)\s*(.*?)\s*")
_EQUALITIES = ("=", "==")
_UPPER_BOUNDS = ("<", "<=", "≤")
_STRICT_BOUNDS = ("<", ">")
_EXAMPLES = "Write it as in --subject-to 'depth<=6', 'score>=0.9' or 'kernel=rbf,linear'."


def read_conditions(dataset: Dataset, texts: Sequence[str]) -> Requirements:
    """Turn the texts of `--subject-to` into checked requirements.

    Two bounds on one name both hold. An equality must be the only condition on its name.
    """
    space = dataset.space
    results = results_by_key(dataset)
    # As the argument of `recommend`: a list of allowed values, or a tuple of two bounds.
    subject_to: dict[str | int, Any] = {}
    for text in texts:
        condition = _Condition.parse(text)
        name = condition.name
        is_objective_index = name.isdecimal() and name not in results and name not in space.names
        key = int(name) if is_objective_index else name
        is_result = key in results
        parameter = None if is_result else _parameter_named(space, name)

        is_equality = condition.relation in _EQUALITIES
        if key in subject_to and (is_equality or isinstance(subject_to[key], list)):
            raise ValueError(f"--subject-to names {name!r} twice. {_EXAMPLES}")
        if is_equality and is_result:
            raise ValueError(f"{name!r} is a result, and takes <= or >=. {_EXAMPLES}")
        if is_equality:
            subject_to[key] = _allowed_values(parameter, condition.value)
        else:
            low, high = subject_to.get(key, (-math.inf, math.inf))
            subject_to[key] = _narrowed(low, high, condition, parameter)
    try:
        return Requirements.of(dataset, subject_to)
    except ValueError as error:
        raise ValueError(str(error).replace("subject_to", "--subject-to")) from None


class _Condition(NamedTuple):
    """One `--subject-to`, such as depth<=6 or kernel=rbf, in its three parts."""

    name: str
    relation: str
    value: str

    @classmethod
    def parse(cls, text: str) -> _Condition:
        """Split a text at its first relation, or raise a `ValueError` if a part is missing."""
        match = _CONDITION.fullmatch(text)
        if match is None or not match[3]:
            raise ValueError(f"{text!r} is no condition. {_EXAMPLES}")
        return cls(*match.groups())


def _parameter_named(space: Space, name: str) -> Parameter | None:
    """Return the first of the space's parameters that has this name, if any has."""
    columns = space.columns_by_name.get(name)
    return space.parameters[columns[0]] if columns else None


def _allowed_values(parameter: Parameter | None, text: str) -> list[Any]:
    """Return the values that an equality lists: choices by their labels, else numbers or texts."""
    choice_by_label = {}
    if parameter is not None and not isinstance(parameter, Numeric):
        choice_by_label = dict(zip(parameter.labels, parameter.choices, strict=True))
    if text in choice_by_label:  # A label may hold a comma.
        return [choice_by_label[text]]

    values = []
    for part in split_at_commas(text):
        number = stored_number(part)
        if part in choice_by_label:
            values.append(choice_by_label[part])
        elif math.isnan(number):
            values.append(part)
        else:
            values.append(number)
    return values


def _narrowed(
    low: float, high: float, condition: _Condition, parameter: Parameter | None
) -> tuple[float, float]:
    """Return the part of a closed interval that meets an inequality."""
    name = condition.name
    bound = stored_number(condition.value)
    if math.isnan(bound):
        raise ValueError(
            f"The bound on {name!r} is {condition.value!r}, and no number. {_EXAMPLES}"
        )
    is_upper = condition.relation in _UPPER_BOUNDS
    if condition.relation in _STRICT_BOUNDS:
        bound = _just_inside(bound, is_upper, parameter)

    if is_upper:
        high = min(high, bound)
    else:
        low = max(low, bound)
    if low > high:
        raise ValueError(f"The bounds on {name!r} leave it no value. Loosen one.")
    return low, high


def _just_inside(bound: float, is_upper: bool, parameter: Parameter | None) -> float:
    """Return the closed bound that stands for a strict one."""
    inwards = -1 if is_upper else 1
    step = parameter.step if isinstance(parameter, Numeric) else None
    if step:
        return bound + inwards * step / _STRICT_BOUND_DIVISOR
    return math.nextafter(bound, inwards * math.inf)


def split_at_commas(text: str) -> list[str]:
    """Return the parts of a flag's text between its commas, without spaces around them."""
    return [part.strip() for part in text.split(",")]

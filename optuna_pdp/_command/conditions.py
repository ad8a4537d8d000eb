"""The conditions of `--subject-to`, such as depth<=6 or kernel=rbf."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from optuna_pdp._analysis.requirements import Requirements, results_by_key
from optuna_pdp._data.dataset import Table
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.targets import stored_number

_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|==|=|<|>|≤|≥)\s*(.*?)\s*")
_EXAMPLES = "Write it as in --subject-to 'depth<=6', 'score>=0.9' or 'kernel=rbf,linear'."


def split(condition: str) -> tuple[str, str, str]:
    """The name, the relation and the value."""
    found = _CONDITION.fullmatch(condition)
    if not (found and found[3]):
        raise ValueError(f"{condition!r} is no condition. {_EXAMPLES}")
    return found[1], found[2], found[3]


def read_conditions(table: Table, conditions: Sequence[str]) -> Requirements:
    """Two bounds on one name both hold."""
    results, wanted = results_by_key(table), dict[Any, Any]()
    for name, relation, text in map(split, conditions):
        is_index = name.isdecimal() and name not in results and name not in table.space.names
        key = int(name) if is_index else name
        columns = [] if key in results else table.space.columns_by_name.get(name, [])
        parameter = table.space.parameters[columns[0]] if columns else None
        if key in wanted and (relation[0] == "=" or isinstance(wanted[key], list)):
            raise ValueError(f"--subject-to names {name!r} twice. {_EXAMPLES}")
        if relation[0] == "=":
            if key in results:
                raise ValueError(f"{name!r} is a result, and takes <= or >=. {_EXAMPLES}")
            wanted[key] = _values(parameter, text)
            continue
        if math.isnan(bound := stored_number(text)):
            raise ValueError(f"The bound on {name!r} is {text!r}, and no number. {_EXAMPLES}")
        side = 1 if relation[0] in "<≤" else -1
        if relation in "<>":
            step = getattr(parameter, "step", None)
            bound = bound - side * step / 1000 if step else math.nextafter(bound, -side * math.inf)
        low, high = wanted.get(key, (-math.inf, math.inf))
        wanted[key] = (low, min(high, bound)) if side > 0 else (max(low, bound), high)
        if wanted[key][0] > wanted[key][1]:
            raise ValueError(f"The bounds on {name!r} leave it no value. Loosen one.")
    try:
        return Requirements.of(table, wanted)
    except ValueError as error:
        raise ValueError(str(error).replace("subject_to", "--subject-to")) from None


def _values(parameter: Any, text: str) -> list[Any]:
    """A choice is found by its label, which may hold a comma."""
    by_label = {}
    if parameter is not None and not isinstance(parameter, Numeric):
        by_label = dict(zip(parameter.labels, parameter.choices, strict=True))
    texts = [text] if text in by_label else [part.strip() for part in text.split(",")]
    numbers = map(stored_number, texts)
    return [
        by_label.get(one, one if math.isnan(number) else number)
        for one, number in zip(texts, numbers, strict=True)
    ]

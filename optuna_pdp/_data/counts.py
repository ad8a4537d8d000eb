"""Recognises a parameter that takes either a count or a fraction, and no number in between.

To scikit-learn, `min_samples_split=10` is a count, 0.1 is a fraction, and 6.04 is an error.
"""

from __future__ import annotations

import re
from typing import Any

# scikit-learn's parameters that take a count or a fraction, and its common ones that take any
# number. A grid such as C = [0.1, 1, 10] has integers only because they are shorter to type.
_COUNT_OR_FRACTION = re.compile(
    r"(.*[_./])?(min_samples_(split|leaf)|max_(features|samples)|(min|max)_df|n_components"
    r"|n_features_to_select)"
)
_ANY_NUMBER = re.compile(
    r"(?i)(.*[_./])?(c|alpha|gamma|lambda|eta|epsilon|lr|learning_rate|decay|tol|l1|l2)"
)


def as_counts_and_fractions(name: str, values: list[Any]) -> list[Any]:
    """Give the counts their type back, in a parameter that is known to take them.

    pandas makes a float of each number beside a fraction. A 1.0 may mean "all", and stays.
    """
    if not _COUNT_OR_FRACTION.fullmatch(name):
        return values
    return [
        int(value) if type(value) is float and value > 1 and value.is_integer() else value
        for value in values
    ]


def mixes_counts_and_fractions(name: str, values: list[Any]) -> bool:
    """Tell whether a parameter has integers that count, beside floats from 0 to 1."""
    if not {int, float} <= set(map(type, values)):
        return False
    if _COUNT_OR_FRACTION.fullmatch(name) or _has_int_and_float_one(values):
        return True
    integers = {value for value in values if type(value) is int}
    are_ends_of_fractions = 0 in integers and integers <= {0, 1}
    if are_ends_of_fractions or min(integers) < 0 or _ANY_NUMBER.fullmatch(name):
        return False
    return all(0 <= value <= 1 for value in values if type(value) is float)


def has_a_written_count(name: str, values: list[Any]) -> bool:
    """Tell whether a program's text has counts among fractions.

    A spreadsheet and JavaScript write 1.0 as 1, so that is a count only beside a 1.0.
    """
    if not mixes_counts_and_fractions(name, values):
        return False
    has_count = any(type(value) is int and value > 1 for value in values)
    return has_count or _has_int_and_float_one(values)


def _has_int_and_float_one(values: list[Any]) -> bool:
    """Tell whether both 1 and 1.0 occur. To scikit-learn, that is one feature and all of them."""
    types_of_one = {type(value) for value in values if type(value) in (int, float) and value == 1}
    return types_of_one == {int, float}

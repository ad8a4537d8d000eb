"""Slow results, each computed once for the object that they belong to."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class Memo(dict[tuple, Any]):
    """Results by function and arguments. It is pickled empty, since all can be computed again."""

    def __reduce__(self) -> tuple:
        return Memo, ()


def remembered(function: Function) -> Function:
    """Keeps the function's results in the `memo` of its first argument.

    Other arguments must be positional and hashable. Two threads may both compute a result; with
    `cached_property` before Python 3.12, all objects would wait on one lock instead.
    """

    @functools.wraps(function)
    def look_up(owner: Any, *arguments: Any) -> Any:
        key = (look_up, *arguments)
        if key not in owner.memo:
            owner.memo[key] = function(owner, *arguments)
        return owner.memo[key]

    return cast(Function, look_up)


def is_remembered(function: Callable[..., Any], owner: Any) -> bool:
    """Whether a `remembered` function without further arguments would answer at once."""
    return (function,) in owner.memo

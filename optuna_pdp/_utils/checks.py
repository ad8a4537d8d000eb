"""The largest sizes that a call accepts, and checks of arguments whose errors say what to write."""

from __future__ import annotations

import difflib
import math
import numbers
from collections.abc import Collection, Iterable

from optuna_pdp._utils.text import listing

# A call beyond these sizes is refused at once, before it takes the time or the memory.
MAX_PARAMETERS = 1000  # with hundreds of trials, so many take minutes
MAX_CHOICES = 1000  # the tried choices of one parameter
MAX_GRID = {1: 1000, 2: 200}  # points a side, by the number of axes
MAX_INDUCING = 2000  # inducing points; the algebra on them grows with the cube of their number
MAX_ICE_VALUES = 100_000_000  # of the per-trial curves; they take 800 MB

_MAX_SEED = 2**32 - 1  # the largest that scikit-learn accepts
_MOST_NAMES_SHOWN = 100  # keeps the error about an unknown parameter readable


def check_option(name: str, value: object, options: Collection[str | None]) -> None:
    """Raise a `ValueError` unless the argument `name` has one of these values."""
    is_text_or_none = value is None or isinstance(value, str)
    if is_text_or_none and value in options:
        return
    allowed = ", ".join(map(repr, options))
    raise ValueError(
        f"{name} must be one of {allowed}, not {value!r}.{did_you_mean(value, options)}"
    )


def check_flag(name: str, value: object) -> None:
    """Raise a `ValueError` unless the argument `name` equals True or False."""
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def check_integer(name: str, value: object, low: int, high: int) -> None:
    """Raise a `ValueError` unless the argument `name` is an integer from `low` to `high`."""
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (is_integer and low <= value <= high):  # type: ignore[operator]
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def check_seed(seed: object) -> None:
    """Raise a `ValueError` unless the seed is an integer that fits 32 bits without a sign."""
    check_integer("seed", seed, 0, _MAX_SEED)


def check_grid_size(n_grid: int | None, n_axes: int) -> None:
    """Raise a `ValueError` unless `n_grid` is None, or suits a curve (1 axis) or a surface (2)."""
    if n_grid is None:
        return
    name = "n_grid" if n_axes == 1 else "n_grid of a pair"
    check_integer(name, n_grid, 2, MAX_GRID[n_axes])


def check_tolerance(tolerance: object) -> None:
    """Raise a `ValueError` unless the tolerance is None, or a finite number of 0 or more."""
    if not (tolerance is None or _is_size(tolerance)):
        raise ValueError(
            f"tolerance must be a number of 0 or more, in the target's units, not {tolerance!r}."
        )


def check_size_or_attribute(name: str, value: object) -> None:
    """Raise a `ValueError` unless the argument is None, a finite number of 0 or more, or a name."""
    is_name = isinstance(value, str) and value != ""
    if not (value is None or is_name or _is_size(value)):
        raise ValueError(
            f"{name} must be a number of 0 or more, in the target's units, or the name of a user "
            f"attribute, not {value!r}."
        )


def _is_size(value: object) -> bool:
    """Tell whether the value is a finite number of 0 or more."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and 0 <= float(value) < math.inf  # type: ignore[arg-type]


def check_known(names: Iterable[str], known: Collection[str]) -> None:
    """Raise a `ValueError` at the first name that is not among the known parameters."""
    for name in names:
        if name not in known:
            known_names = listing(map(repr, known), _MOST_NAMES_SHOWN) or "none"
            raise ValueError(
                f"Parameter {name!r} does not exist in the completed trials."
                f"{did_you_mean(name, known)} Known parameters: {known_names}."
            )


def as_names(params: str | Iterable[str]) -> list[str]:
    """Return one parameter's name, or several, as a list.

    Raises a `TypeError` for anything but text, and a `ValueError` for a name that is given twice.
    """
    is_collection = isinstance(params, Iterable) and not isinstance(params, str)
    given = list(params) if is_collection else [params]
    names: list[str] = []
    seen: set[str] = set()
    for name in given:
        if not isinstance(name, str):
            raise TypeError(f"Parameters are given by name, as in ['lr', 'depth'], not {name!r}.")
        if name in seen:
            raise ValueError(f"Parameter {name!r} is given twice. Name each parameter once.")
        seen.add(name)
        names.append(name)
    return names


def did_you_mean(value: object, known: Iterable[object]) -> str:
    """Return " Did you mean 'x'?" for the known text closest to a typo, or "" if none is close."""
    candidates = [candidate for candidate in known if isinstance(candidate, str)]
    matches = difflib.get_close_matches(str(value).lower(), candidates)
    if not matches:
        return ""
    return f" Did you mean {matches[0]!r}?"

"""Limits, and checks of arguments whose errors say what to write instead."""

from __future__ import annotations

import difflib
import numbers
from collections.abc import Collection, Iterable

from optuna_pdp._utils.text import listing

MAX_PARAMETERS = 1000
MAX_CHOICES = 1000
MAX_GRID = {1: 1000, 2: 200}  # points a side, by the number of axes
MAX_INDUCING = 2000
MAX_ICE_VALUES = 100_000_000


def suggestion(value: object, known: Iterable[object]) -> str:
    close = difflib.get_close_matches(str(value).lower(), [k for k in known if isinstance(k, str)])
    return f" Did you mean {close[0]!r}?" if close else ""


def check_option(name: str, value: object, options: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in options:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}."
            + suggestion(value, options)
        )


def check_flag(name: str, value: object) -> None:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def check_integer(name: str, value: object, low: int, high: int) -> None:
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (whole and low <= value <= high):  # type: ignore[operator]
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def check_seed(seed: object) -> None:
    check_integer("seed", seed, 0, 2**32 - 1)


def check_grid_size(n_grid: int | None, n_axes: int) -> None:
    if n_grid is not None:
        check_integer("n_grid" if n_axes == 1 else "n_grid of a pair", n_grid, 2, MAX_GRID[n_axes])


def as_names(params: str | Iterable[str]) -> list[str]:
    """One name, or several, as a list without repeats."""
    names = (
        list(params) if isinstance(params, Iterable) and not isinstance(params, str) else [params]
    )
    seen: set[str] = set()
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"Parameters are given by name, as in ['lr', 'depth'], not {name!r}.")
        if name in seen:
            raise ValueError(f"Parameter {name!r} is given twice. Name each parameter once.")
        seen.add(name)
    return names


def check_known(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(
                f"Parameter {name!r} does not exist in the completed trials."
                f"{suggestion(name, known)} Known parameters: "
                f"{listing(map(repr, known), 100) or 'none'}."
            )


def check_tolerance(tolerance: object) -> None:
    is_number = isinstance(tolerance, numbers.Real) and not isinstance(tolerance, bool)
    if tolerance is not None and not (is_number and 0 <= float(tolerance) < float("inf")):  # type: ignore[arg-type]
        raise ValueError(
            f"tolerance must be a number of 0 or more, in the target's units, not {tolerance!r}."
        )

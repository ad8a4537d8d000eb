"""The values of one parameter that are nearly as good as the best, and how they are written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._words import listing, told_apart


@dataclass(frozen=True)
class GoodRange:
    """The values of one parameter that cost at most a tolerance, and are feasible.

    Attributes:
        best: The value at the optimum of the curve; the best trial's, if it does not matter. In
            a leeway, the recommended value.
        low: The start of the stretch around ``best``; None for a categorical.
        high: Its end; None for a categorical.
        choices: The good choices of a categorical; None for a number.
        widen: ``"low"`` or ``"high"`` if the optimum lies at that declared bound while the curve
            is still clearly improving towards it, and the bound is no natural limit; else None.
        matters: False if the curve's whole swing is within the tolerance or the model's doubt.
            In a leeway, False if every value is fine.
        chances: For a categorical, each choice's probability of being the best once the other
            parameters are tuned for it. None for a number, and where the model gives no draws.
    """

    best: Any
    low: float | None
    high: float | None
    choices: tuple[Any, ...] | None
    widen: str | None
    matters: bool = True
    chances: dict[Any, float] | None = field(default=None, compare=False)


def stretch_around(
    start: int, parameter: Numeric, positions: Floats, excess: Floats
) -> list[float]:
    """The ends of the stretch around `positions[start]` in which `excess` is at most zero. An end
    lies where it crosses zero; or at the last such position, if it is infinite at the next."""
    ends = []
    for step in (-1, 1):
        last = start
        while 0 <= last + step < len(excess) and excess[last + step] <= 0:
            last += step
        end, pair = positions[last], [last, last + step]
        if 0 <= pair[1] < len(excess) and np.isfinite(excess[pair[1]]) and not parameter.discrete:
            code = np.interp(0, excess[pair], parameter.codes(positions[pair]))
            end = np.clip(parameter.position_of_code(np.array(code)), *np.sort(positions[pair]))
        ends.append(float(end))
    return ends


def describe_values(parameter: Parameter, good: GoodRange, most_choices: int = 12) -> str:
    if not isinstance(parameter, Numeric):
        labels = map(parameter.label, parameter.positions(good.choices or ()))
        return listing(dict.fromkeys(labels), most_choices)
    ends = [parameter.value(end) for end in np.array([good.low, good.high], dtype=float)]
    return describe_ends(ends, parameter.digits)


def describe_ends(ends: Sequence[float], digits: int) -> str:
    """One digit coarser than a single value, but an end just short of 1 is not rounded to it."""
    *texts, _ = told_apart([*ends, 1.0], digits - 1)
    return " to ".join(dict.fromkeys(texts))

"""A parameter's type, bounds and scale, inferred from its values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from optuna_pdp._tables.cells import is_number
from optuna_pdp._tables.spacing import is_logarithmic
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._words import listing

_FEWEST_FOR_A_STEP = 5  # Fewer values often share a divisor by chance.


def infer(
    values: list[Any], sampler_order: Sequence[int] | None
) -> tuple[BaseDistribution, list[Any]]:
    """The distribution, and the values in its type: 99.0 is 99 among whole numbers.

    `sampler_order` has the rows in the order in which a sampler chose them, if that is known.
    """
    ordered = values if sampler_order is None else [values[row] for row in sampler_order]
    present = [value for value in ordered if value is not ABSENT]
    if not all(is_number(value) and math.isfinite(value) for value in present):
        values = [int(v) if type(v) is float and v.is_integer() else v for v in values]
        choices = {value: None for value in values if value is not ABSENT}
        return CategoricalDistribution(sorted(choices, key=_choice_order)), values
    numbers = np.array(present, dtype=float)
    levels, log = np.unique(numbers), is_logarithmic(numbers, sampler_order is not None)
    is_exact = np.abs(levels).max() < 2**53 or all(type(value) is int for value in present)
    if is_exact and (levels == np.round(levels)).all():
        whole = sorted(set(map(int, present)))
        has_step = not log and len(whole) >= _FEWEST_FOR_A_STEP
        step = math.gcd(*(number - whole[0] for number in whole)) if has_step else 1
        distribution = IntDistribution(whole[0], whole[-1], log=log, step=step)
        return distribution, [value if value is ABSENT else int(value) for value in values]
    floats = [value if value is ABSENT else float(value) for value in values]
    return FloatDistribution(float(levels[0]), float(levels[-1]), log=log), floats


def describe(distributions: Mapping[str, BaseDistribution]) -> str:
    """What was inferred, as the start of a sentence."""
    kinds: dict[str, list[str]] = {"logarithmic": [], "integers": [], "choices": []}
    for name, distribution in distributions.items():
        if distribution.single():
            continue
        if getattr(distribution, "log", False):
            kinds["logarithmic"].append(name)
        if isinstance(distribution, IntDistribution):
            kinds["integers"].append(name)
        if isinstance(distribution, CategoricalDistribution):
            kinds["choices"].append(name)
    parts = [f"{kind} ({listing(names, 4)})" for kind, names in kinds.items() if names]
    return f"Inferred from the values: {', '.join(parts) or 'linear scales'}"


def _choice_order(choice: Any) -> tuple[bool, float, str]:
    """Numbers first. The order of the rows must not show in the order of the choices."""
    return (False, choice, "") if is_number(choice) else (True, 0, str(choice))

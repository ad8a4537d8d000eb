"""A parameter's type, bounds and scale, inferred from its values."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from optuna_pdp._tables.cells import FEW, is_number
from optuna_pdp._trials.categorical import choice_key
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import listing

_FEWEST_FOR_A_STEP = 5  # Fewer values often share a divisor by chance.
_LEAST_RATIO = 7.5  # the largest value over the smallest; below it the two axes hardly differ
_MOST_GRID_LEVELS = 12
_RANDOM_TRIALS = 10  # Most of Optuna's samplers start with at least as many.
_KOLMOGOROV_99 = 1.63
_LOG_ODDS_OF_LINEAR, _DECISIVE = 1.0, 4.0


def has_twins(values: list[Any]) -> bool:
    """Whether they hold both 1 and 1.0. To scikit-learn, that is one feature and all of them."""
    return {type(value) for value in values if is_number(value) and value == 1} == {int, float}


def infer(values: list[Any], is_sampler_order: bool = False) -> BaseDistribution:
    """From the values that are present, in the order in which a sampler chose them, if one did."""
    is_numeric = all(is_number(value) and math.isfinite(value) for value in values)
    if not is_numeric or (has_twins(values) and len(set(values)) <= FEW):
        choices = {choice_key(value): value for value in values}
        # Numbers come first. The order of the rows must not show in the order of the choices.
        ordered = sorted(choices.values(), key=lambda c: (c if is_number(c) else math.inf, str(c)))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a database could not store a tuple
            return CategoricalDistribution(ordered)
    log = _is_logarithmic(np.array(values, dtype=float), is_sampler_order)
    low, high = min(values), max(values)
    if float in map(type, values):
        return FloatDistribution(low, high, log=log)
    has_step = not log and len(levels := set(values)) >= _FEWEST_FOR_A_STEP
    step = math.gcd(*(level - low for level in levels)) if has_step else 1
    return IntDistribution(low, high, log=log, step=step)


def describe(distributions: Mapping[str, BaseDistribution]) -> str:
    varying = {name: one for name, one in distributions.items() if not one.single()}
    kinds = {
        "logarithmic": [name for name, one in varying.items() if getattr(one, "log", False)],
        "integers": [name for name, one in varying.items() if isinstance(one, IntDistribution)],
        "choices": [name for name, one in varying.items() if hasattr(one, "choices")],
    }
    parts = [f"{kind} ({listing(names, 4)})" for kind, names in kinds.items() if names]
    return f"Inferred from the values: {', '.join(parts) or 'linear scales'}."


def _is_logarithmic(values: Floats, is_sampler_order: bool) -> bool:
    """A grid is logarithmic if its gaps are more even on that axis, and a sample if it is more
    likely there. A sampler's later trials crowd where results are good, which says nothing of the
    axis. So its first trials decide, unless they leave doubt and all the values are even on one.
    """
    levels = np.unique(values)
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < _LEAST_RATIO * levels[0]:
        return False
    if len(levels) <= _MOST_GRID_LEVELS:
        # Greenwood's statistic, the sum of the squared gaps
        log, linear = (np.sum((np.diff(x) / np.ptp(x)) ** 2) for x in (np.log(levels), levels))
        return bool(log < linear)
    # The densities are 1 / (x × the span of log x), and 1 / the span of x.
    log_ratios = np.log(np.ptp(levels) / np.ptp(np.log(levels))) - np.log(values)
    evidence, early = log_ratios.sum(), log_ratios[:_RANDOM_TRIALS].sum()
    if is_sampler_order and (early > _DECISIVE or not any(map(_is_even, (values, np.log(values))))):
        evidence = early
    return bool(evidence > _LOG_ODDS_OF_LINEAR)


def _is_even(values: Floats) -> bool:
    """Kolmogorov's test of a uniform distribution between the smallest and the largest."""
    places = (np.sort(values) - values.min()) / np.ptp(values)
    distance = np.abs(places - np.linspace(0, 1, len(values))).max()
    return bool(distance * np.sqrt(len(values)) < _KOLMOGOROV_99)

"""Whether a parameter's values were spread over a linear or a logarithmic axis."""

from __future__ import annotations

import numpy as np

from optuna_pdp._arrays import Floats

_LEAST_RATIO = 7.5  # the largest value over the smallest; below it the two axes hardly differ
_MOST_GRID_LEVELS = 12
_RANDOM_TRIALS = 10  # Most of Optuna's samplers start with at least as many.
_KOLMOGOROV_99 = 1.63
_LOG_ODDS_OF_LINEAR, _DECISIVE = 1.0, 4.0


def is_logarithmic(values: Floats, is_sampler_order: bool) -> bool:
    """A grid is logarithmic if its gaps are more even on that axis, and a sample if it is more
    likely there. A sampler's later trials crowd where results are good, which says nothing of the
    axis. So its first trials decide, unless they leave doubt and all the values are even on one.
    """
    levels = np.unique(values)
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < _LEAST_RATIO * levels[0]:
        return False
    if len(levels) <= _MOST_GRID_LEVELS:
        return _unevenness(np.log(levels)) < _unevenness(levels)
    # The densities are 1 / (x × the span of log x), and 1 / the span of x.
    log_ratios = np.log(np.ptp(levels) / np.ptp(np.log(levels))) - np.log(values)
    evidence, early = log_ratios.sum(), log_ratios[:_RANDOM_TRIALS].sum()
    if is_sampler_order and (early > _DECISIVE or not any(map(_is_even, (values, np.log(values))))):
        evidence = early
    return bool(evidence > _LOG_ODDS_OF_LINEAR)


def _unevenness(levels: Floats) -> float:
    """The sum of the squared gaps (Greenwood's statistic)."""
    return float(np.sum((np.diff(levels) / np.ptp(levels)) ** 2))


def _is_even(values: Floats) -> bool:
    """Kolmogorov's test of a uniform distribution between the smallest and the largest."""
    places = (np.sort(values) - values.min()) / np.ptp(values)
    distance = np.abs(places - np.linspace(0, 1, len(values))).max()
    return bool(distance * np.sqrt(len(values)) < _KOLMOGOROV_99)

"""A quick look at each column by itself, for searches among many columns."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from optuna_pdp._utils.arrays import Bools, Floats

_N_BINS = 5


def chance_of_effect(x: Floats, values: Floats, categorical: Bools) -> Floats:
    """By column, the probability that luck alone would make its bins differ as much.

    Their means show a bowl as well as a slope, and their spreads show a pure interaction.
    """
    level = _standardised(values)
    spread = _standardised(np.abs(level))
    chances = np.ones(x.shape[1])
    for column, codes in enumerate(x.T):
        if not categorical[column]:
            codes = np.searchsorted(np.quantile(codes, np.arange(1, _N_BINS) / _N_BINS), codes)
        bins = np.unique(codes, return_inverse=True)[1]
        if n_degrees := bins.max():
            counts = np.bincount(bins)
            between = max(np.sum(np.bincount(bins, v) ** 2 / counts) for v in (level, spread))
            chances[column] = 2 * chdtrc(n_degrees, between)  # for having looked twice
    return chances


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1.0)

"""The 95% interval of a weighted mixture, from each member's quantiles."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from optuna_pdp._arrays import Floats
from optuna_pdp._surrogates.protocol import Z_95, Band

NODES = np.array([-3.5, -Z_95, -0.9, 0.0, 0.9, Z_95, 3.5])  # in standard deviations
_HALVINGS = 16


def mixed_band(weights: Floats, quantiles: Floats) -> Band:
    """`quantiles` is (members, nodes, points); between nodes they are taken as straight."""
    own = quantiles[:, [1, -2]]
    # The mixture's edge lies among the members' own.
    low, high, wanted = own.min(axis=0), own.max(axis=0), ndtr(NODES[[1, -2]])[:, None]
    starts = quantiles[:, :-1, None]
    rises = np.maximum(np.diff(quantiles, axis=1), 1e-300)[:, :, None]
    for _ in range(_HALVINGS if len(weights) > 1 else 0):
        middle = (low + high) / 2
        passed = np.clip(middle - starts, 0, rises) / rises
        deviations = NODES[0] + np.einsum("n,knep->kep", np.diff(NODES), passed)
        is_short = np.einsum("k,kep->ep", weights, ndtr(deviations)) < wanted
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    lower, upper = (low + high) / 2
    return lower, upper

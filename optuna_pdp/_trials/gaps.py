"""The one test of whether the worst values lie apart from the rest."""

from __future__ import annotations

import numpy as np

from optuna_pdp._arrays import Floats

# Gaps, in spreads of all the better values:
APART = 1.0
OVERWHELMING = 1000.0  # the rest would fill less than a pixel of a figure
_FEWEST_BETTER = 4  # distinct values; with fewer, the objective may simply have few


def gaps_below(losses: Floats) -> tuple[Floats, Floats]:
    """The distinct losses in rising order, and the gap below each, in spreads of all before it."""
    levels = np.unique(losses[np.isfinite(losses)])
    halves, gaps = levels / 2, np.zeros(len(levels))  # The difference of extremes could overflow.
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        before = halves[_FEWEST_BETTER - 1 : -1]
        gaps[_FEWEST_BETTER:] = (halves[_FEWEST_BETTER:] - before) / (before - halves[:1])
    return levels, gaps

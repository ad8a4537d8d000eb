"""Penalties: the constant that an objective returns in place of crashing."""

from __future__ import annotations

import numpy as np

from optuna_pdp._arrays import Bools, Floats, point_ids

_FEWEST_OTHER_LEVELS = 4  # with fewer, the objective may simply have few values
_MOST_PENALTIES = 3


def find_penalties(losses: Floats, positions: Floats) -> Bools:
    """The worst value, if several settings return it exactly and it lies farther from the rest
    than the rest are spread. A floor that other values approach is none. NaN is ignored."""
    levels = np.unique(losses[np.isfinite(losses)])
    least = np.inf
    for index in range(
        len(levels) - 1, max(_FEWEST_OTHER_LEVELS, len(levels) - _MOST_PENALTIES) - 1, -1
    ):
        returning = np.nan_to_num(positions[losses == levels[index]], nan=np.inf)
        if point_ids(returning).max() == 0:
            break
        # Halves, since the difference of two extremes could overflow.
        best, runner_up, worst = levels[[0, index - 1, index]] / 2
        if worst - runner_up > runner_up - best:
            least = levels[index]
    return np.isfinite(losses) & (losses >= least)

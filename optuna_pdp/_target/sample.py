"""The few observations on which a pilot process tries out a way of preparing the values."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from optuna_pdp._surrogates.protocol import Problem
from optuna_pdp._trials.observations import Observations
from optuna_pdp._utils.arrays import Floats, Ints

if TYPE_CHECKING:
    from optuna_pdp._surrogates.gp.pilot import Pilot

PILOT_ROWS = 100  # enough to tell a good fit from a bad one, in about a hundredth of a second


def evenly(rows: Ints, count: int = PILOT_ROWS) -> Ints:
    """Up to `count` of the rows at even steps, with the first and the last."""
    return rows[np.unique(np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int))]


def pilot_on(sample: Observations, values: Floats) -> Pilot:
    from optuna_pdp._surrogates.gp.pilot import Pilot

    return Pilot(Problem(sample.x, values, sample.n_choices))


def usual_range(values: Floats, levels: ArrayLike = ()) -> tuple[float, float]:
    """Twice as wide as the values' middle 90%, with these `levels`. The few diverged trials beyond
    it would hide all else."""
    ends = np.append(np.percentile(values, [5, 95]), levels)
    low, high = ends.min(), ends.max()
    return (1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low) if low < high else (-np.inf, np.inf)

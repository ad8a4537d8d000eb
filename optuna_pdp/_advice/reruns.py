"""What a rerun of a trial would show: its value again, or what the model expects."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.memo import remembered
from optuna_pdp._arrays import Floats, Ints, group_means, point_ids


@remembered
def setting_ids(analysis: Analysis) -> Ints:
    """By row of the table. Runs of one setting share a number, whatever their nuisances."""
    return point_ids(analysis.table.rows)


@remembered
def seen_means(analysis: Analysis) -> Floats:
    """By row of the table, the mean result of the finished runs of its setting."""
    ids, is_final, values = setting_ids(analysis), analysis.table.is_final, analysis.target.values
    means = group_means(ids[is_final], values[is_final], int(ids.max()) + 1)
    return np.where(is_final, means[ids], values)


@remembered
def lasting_share(analysis: Analysis) -> float:
    """How much of a trial's distance from the model a rerun would show again.

    None of it if repeated settings gave other values, and all if they gave the same. Without
    repeats it is a half, since what the model takes for noise may be fine detail."""
    table, is_final = analysis.table, analysis.table.is_final
    values, means = analysis.target.values[is_final], seen_means(analysis)[is_final]
    if table.space.nuisance or not np.allclose(values, means, rtol=1e-9, atol=0):
        return 0.0
    counts = np.unique(setting_ids(analysis)[is_final], return_counts=True)[1]
    # A study in which every trial stands twice was copied, and not rerun.
    n_repeats = np.sum(counts // np.gcd.reduce(counts) - 1) if len(counts) else 0
    return 1.0 if n_repeats >= 2 else 0.5


def tied_for_best(analysis: Analysis, within: float = 0.0) -> Ints:
    """The rows of the best trials, and of those `within` that many heights of them.

    With a nuisance one run says little, and there are none."""
    ranked, values = analysis.target.best_first(), analysis.target.values
    if analysis.table.space.nuisance:
        return ranked[:0]
    heights = analysis.target.scale.heights(values[ranked])
    is_tied = np.isclose(values[ranked], values[ranked[:1]], rtol=1e-9, atol=0)
    return ranked[is_tied | (np.abs(heights - heights[:1]) <= within)]

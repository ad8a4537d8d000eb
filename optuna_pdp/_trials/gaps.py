"""The one test of whether values lie apart from the rest, as penalties and diverged runs do."""

from __future__ import annotations

import numpy as np

from optuna_pdp._utils.arrays import Bools, Floats, point_ids

_GAP = 2.0  # in ranges of all better values
_FEWEST_BETTER = 4  # distinct values; with fewer, the objective may simply have few
_STEPS = 3.0  # a gap between logarithms must exceed so many of their usual steps
_LEAST_CHANCE_ERROR = 0.25  # the error rate of a classifier that learnt nothing is rarely lower


def gaps_in(losses: Floats) -> tuple[Floats, Floats]:
    """The losses just before and just after each gap, in rising order.

    A gap is twice the range of all better values, and lies in the worse half of the distinct ones.
    """
    levels = np.unique(losses[np.isfinite(losses)])
    after = np.arange(max(_FEWEST_BETTER, len(levels) // 2), len(levels))
    halves = levels / 2  # The difference of two extremes could overflow.
    after = after[(halves[after] - halves[after - 1]) / _GAP > halves[after - 1] - halves[:1]]
    if len(after) and levels[0] > 0:
        # Sizes such as 16, 64 and 256 leave such a gap at each step.
        steps = np.diff(np.log(levels))
        after = after[[steps[at - 1] > _STEPS * np.median(steps[: at - 1]) for at in after]]
    return levels[after - 1], levels[after]


def is_chance_level(before: Floats, after: Floats) -> Bools:
    """By gap, whether it leads from a positive score to one of at least -1, or to an error rate of
    at most 1. Such a run learnt nothing, but did not diverge."""
    return (after <= 1) & ((before < 0) | (after >= _LEAST_CHANCE_ERROR))


def find_penalties(losses: Floats, positions: Floats, reports: Floats | None = None) -> Bools:
    """Losses that follow a gap and that several settings returned exactly: a constant that somebody
    typed for the objective to return in place of crashing. `reports` count among the values."""
    before, after = gaps_in(losses if reports is None else np.append(losses, reports))
    found = np.zeros(len(losses), dtype=bool)
    for loss in after[~is_chance_level(before, after) | np.isin(after, (0, 1))]:
        is_returned = losses == loss
        found |= is_returned & point_ids(positions[is_returned]).any()
    return found

"""Penalties: the constant that somebody typed for an objective to return in place of crashing."""

from __future__ import annotations

import re

import numpy as np

from optuna_pdp._arrays import Bools, Floats, point_ids
from optuna_pdp._trials.gaps import APART, OVERWHELMING, gaps_below

_MOST_PENALTIES = 3  # different ones, in one objective
_POWER_OR_NINES = re.compile(r"1\.0*e\+\d+|9\.9+0*e\+(?!00)\d+")  # 1, 10, ...; 99, 99.9, ...
_LIMITS = (65504, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, 2**63, np.finfo(np.float32).max)
_NEARLY_ZERO = 1e-6  # as in `return 1e-10`


def find_penalties(losses: Floats, positions: Floats) -> Bools:
    """The worst loss, if several settings return it exactly, it lies apart from the rest, and it
    looks typed or lies absurdly far. A computed one, such as chance level, is a result."""
    levels, gaps = gaps_below(losses)
    least = np.inf
    for index in range(len(levels))[: -_MOST_PENALTIES - 1 : -1]:
        returning = np.nan_to_num(positions[losses == levels[index]], nan=np.inf)
        if point_ids(returning).max() == 0 or not gaps[index]:
            break
        if not (gaps[index] > OVERWHELMING or _looks_typed(levels[index])):
            break
        # One diverged trial on the way to a penalty makes no series.
        is_series = gaps[index - 1] <= OVERWHELMING
        if gaps[index] > APART and not (
            is_series and _continues_a_series(levels[index - 2 : index + 1])
        ):
            least = levels[index]
    return np.isfinite(losses) & (losses >= least)


def _looks_typed(loss: float) -> bool:
    """Nobody types a large number that points the good way, so 10% accuracy is none."""
    is_round = abs(loss) <= _NEARLY_ZERO or loss == -1 or _POWER_OR_NINES.fullmatch(f"{loss:.12e}")
    return bool(is_round) or loss in _LIMITS or loss == np.finfo(float).max


def _continues_a_series(levels: Floats) -> bool:
    """As the sizes 100, 1,000 and 10,000 do."""
    if levels.min() <= 0:
        return False
    before, last = np.diff(np.log(levels))
    return bool(last < 1.5 * before)

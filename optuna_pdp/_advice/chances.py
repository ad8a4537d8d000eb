"""Each choice's probability of being the best, once the other parameters are tuned for it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._analysis.doubt import can_draw
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.memo import remembered
from optuna_pdp._analysis.related import averager_of
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._arrays import Floats
from optuna_pdp._trials.categorical import Categorical

# Going by what the trials show is too sure of a choice that they hardly explored, and going by
# what each draw hopes for favours it. The chances mix the two, with this weight on the hopes.
_HOPED = 0.4


@remembered
def chances_of(analysis: Analysis, column: int) -> dict[Any, float] | None:
    """Likeliest first. A choice that cannot be a key, such as a list, stands as its `repr`."""
    fitted, parameter = analysis.fitted, analysis.table.space.parameters[column]
    if not isinstance(parameter, Categorical) or not can_draw(fitted):
        return None
    if why_no_best(analysis.target):
        return None
    retuner, grid = averager_of(analysis, "retuned"), Grid.of(fitted, (column,))
    assert isinstance(retuner, Retuner)
    shown, hoped = retuner.shown_by_draw(grid), retuner.hoped_by_draw(grid)
    if np.isinf(shown).all():
        return None
    chances = (1 - _HOPED) * _wins(shown) + _HOPED * _wins(hoped)
    found: dict[Any, float] = {}
    for place in np.argsort(-chances, kind="stable"):
        choice = parameter.value(grid.positions[0][place])
        is_key = isinstance(choice, Hashable) and choice not in found  # 1 and True are one key
        found[choice if is_key else repr(choice)] = float(chances[place])
    return found


def _wins(losses: Floats) -> Floats:
    """The share of the draws in which each choice is best. Ties are split."""
    wins = losses <= losses.min(axis=1, keepdims=True) + 1e-6
    return (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0)

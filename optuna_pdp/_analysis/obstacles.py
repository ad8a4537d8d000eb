"""What rules a setting out: a constraint, a likely crash, or a bound on another result."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.background import Background
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._arrays import Floats
from optuna_pdp._trials.response import Response
from optuna_pdp._trials.space import Space

_FEWEST_LEVELS = 4
_MOST_AT_THE_WORST = 0.1  # a share of the violations


@dataclass(frozen=True, eq=False)
class Obstacle:
    """Stands in the way where its model is outside `low` to `high`."""

    fitted: Fitted
    low: float = -np.inf
    high: float = 0.0

    @classmethod
    def of(cls, fitted: Fitted) -> Obstacle:
        """From the model of a constraint, or of a probability."""
        return cls(fitted, high=0.5 if fitted.table.response.is_probability else 0.0)

    def excess(self, space: Space, rows: Floats, grid: Grid) -> Floats:
        """Above zero where it is expected to stand in the way; shape (rows, cells)."""
        background = Background("", self.fitted.table.space.translated(space, rows), None)
        values = Averager(self.fitted, background).each(grid)
        return np.maximum(values - self.high, self.low - values)

    def chance_of_passing(self, space: Space, rows: Floats) -> Floats:
        own = self.fitted.table.space.translated(space, rows)
        found = estimate(self.fitted, own, of_a_run=not self.fitted.table.response.is_probability)
        if self.fitted.table.response.is_probability:
            return 1 - found.cautious(1)  # Whoever searches finds where the model is too hopeful.
        return found.chance_below(self.high) - found.chance_below(self.low)


def for_feasibility(constraint: Response) -> Response:
    """Only its sign matters. Large violations are tamed; and where the values tell little more
    than yes or no, it becomes the probability of a violation."""
    values = constraint.values
    met, violated = values[values <= 0], values[values > 0]
    # A value that was typed for "violated" is far more frequent than the computed ones.
    *others, n_at_the_worst = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    usual_count = np.mean(others) if others else 0
    is_flag = n_at_the_worst > max(2 * usual_count, _MOST_AT_THE_WORST * len(violated))
    if is_flag or len(np.unique(met)) < min(_FEWEST_LEVELS, len(met)):
        outcomes = np.where(np.isnan(values), np.nan, values > 0)
        return replace(constraint, values=outcomes, kind="probability")
    return replace(constraint, values=np.arcsinh(values / usual_size(constraint)))


def usual_size(constraint: Response) -> float:
    """Up to about this, `for_feasibility` only divides the values by it."""
    met, violated = (constraint.values[side * constraint.values > 0] for side in (-1, 1))
    return float(np.median(np.abs(met if len(met) else violated)))

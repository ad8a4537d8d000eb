"""What a fit expects at single settings, and how surely."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._surrogates.base import Z_95
from optuna_pdp._utils.arrays import Floats, blocks
from optuna_pdp._utils.runtime import single_blas_thread


@dataclass(frozen=True, eq=False)
class Prediction:
    """In the user's units, with a 95% interval. Without a variance that has no width."""

    mean: Floats
    lower: Floats
    upper: Floats

    def cautious(self, sign: int) -> Floats:
        """As a loss, moved one standard deviation towards the bad side."""
        worst = self.upper if sign > 0 else self.lower
        return sign * (self.mean + (worst - self.mean) / Z_95)

    def chance_below(self, level: Floats) -> Floats:
        """Each side of the mean is taken as half a normal distribution."""
        from scipy.special import ndtr

        gap = level - self.mean
        reach = np.where(gap > 0, self.upper - self.mean, self.mean - self.lower)
        return np.where(reach > 0, ndtr(Z_95 * gap / np.where(reach > 0, reach, 1.0)), gap >= 0)


def estimate(fitted: Fitted, rows: Floats, of_a_run: bool = False) -> Prediction:
    """At each row, which may be filled: of the objective's mean, or of one new run."""
    space, surrogate = fitted.dataset.space, fitted.surrogate
    x, found = space.inputs(rows), np.empty((3, len(rows)))
    with single_blas_thread():
        for part in blocks(len(x), 1, 4096):
            found[:, part] = surrogate.predict(x[part])
            if surrogate.has_variance:
                found[1:, part] = surrogate.interval(x[part], of_a_run)
    return Prediction(*fitted.units.restore_band(found))

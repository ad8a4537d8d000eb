"""A surrogate together with the standardisation of its target."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.settings import Settings
from optuna_pdp._arrays import Floats, spans_magnitudes
from optuna_pdp._surrogates.protocol import Flat, Problem, Surrogate
from optuna_pdp._surrogates.threads import single_blas_thread
from optuna_pdp._trials.observations import Observations


@dataclass(frozen=True, eq=False)
class Regression:
    surrogate: Surrogate
    offset: float
    scale: float
    is_flat: bool  # nothing varies, in the target or in the inputs

    def restore(self, standardised: Floats) -> Floats:
        return self.offset + self.scale * standardised

    def predict(self, x: Floats) -> Floats:
        with single_blas_thread():
            return self.restore(self.surrogate.predict(x))


def moments(values: Floats) -> tuple[float, float]:
    """Mean and standard deviation, without overflow. Mere rounding error counts as no spread."""
    size = float(np.abs(values).max())
    if size == 0 or np.ptp(values / size) < 1e-15:
        return float(values[0]), 0.0
    return size * float(np.mean(values / size)), size * float(np.std(values / size))


def regress(
    seen: Observations, settings: Settings, on_step: Callable[[], object] = lambda: None
) -> Regression:
    x, values, n_choices = seen.x, seen.values, seen.n_choices
    offset, scale = moments(values)
    if settings.family.warps and spans_magnitudes(values):
        offset = 0.0  # The logarithm needs the zero.
    y = (values - offset) / scale if scale else np.zeros(len(values))
    problem = Problem(
        x, y, n_choices, settings.backend, int(settings.n_inducing), int(settings.seed), on_step
    )
    if not (scale and problem.varying.any()):
        return Regression(Flat(x.shape[1]), offset, scale, is_flat=True)
    with single_blas_thread():
        return Regression(settings.family.fit(problem), offset, scale, is_flat=False)

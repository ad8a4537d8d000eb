"""A surrogate together with the standardisation of its target."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.config import FitConfig
from optuna_pdp._arrays import Floats, spans_magnitudes
from optuna_pdp._pause import pause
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
    observations: Observations, config: FitConfig, on_step: Callable[[], object] = lambda: None
) -> Regression:
    """The surrogate takes the hidden inputs too."""

    def step() -> None:
        pause()
        on_step()

    pause()
    offset, scale = moments(observations.values)
    if not (scale and np.ptp(observations.x, axis=0).any()):
        return Regression(Flat(observations.x.shape[1]), offset, scale, is_flat=True)
    if observations.is_probability:
        offset, scale = 0.0, 1.0
    elif config.family.warps and spans_magnitudes(observations.values):
        offset = 0.0  # The logarithm needs the zero.
    problem = Problem(
        x=observations.x,
        y=(observations.values - offset) / scale,
        n_choices=observations.n_choices,
        backend=config.backend,
        n_inducing=int(config.n_inducing),
        seed=int(config.seed),
        on_step=step,
        is_probability=observations.is_probability,
        has_early_values=not observations.is_last.all(),
        is_discrete=observations.is_discrete,
        is_multiplicative=config.family.warps and spans_magnitudes(observations.values),
    )
    with single_blas_thread():
        return Regression(config.family.fit(problem), offset, scale, is_flat=False)

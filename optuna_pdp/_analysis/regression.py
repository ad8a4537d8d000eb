"""A surrogate together with the units in which it was fitted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from optuna_pdp._data.dataset import Observations
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.transform import Scale, Units
from optuna_pdp._surrogates.base import Flat, Surrogate, TrainingData
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.runtime import pause, single_blas_thread


@dataclass(frozen=True, eq=False)
class Regression:
    surrogate: Surrogate
    units: Units

    def predict(self, x: Floats) -> Floats:
        """In the user's units."""
        with single_blas_thread():
            return self.units.restore(self.surrogate.predict(x))


def regress(
    observations: Observations,
    scale: Scale,
    config: FitOptions,
    on_step: Callable[[], object] = lambda: None,
    is_for_scoring: bool = False,
) -> Regression:
    """The surrogate takes the hidden inputs too."""

    def step() -> None:
        pause()
        on_step()

    pause()
    units = Units.of(scale, observations)
    if not units.factor:
        return Regression(Flat(observations.x.shape[1]), units)
    problem = TrainingData(
        x=observations.x,
        y=units.standardised(observations.values),
        n_choices=observations.n_choices,
        backend=config.backend,
        n_inducing=int(config.n_inducing),
        seed=int(config.seed),
        on_step=step,
        is_probability=observations.is_probability,
        is_discrete=observations.is_discrete,
        is_multiplicative=scale.is_log and not scale.is_geometric,
        limits=units.limits,
        runs=None if observations.is_last.all() else observations.dataset_rows,
        extra_noise=observations.extra_noise if config.family.warps else None,
        n_context=observations.fixed_features.shape[1],
        is_for_scoring=is_for_scoring,
    )
    with single_blas_thread():
        return Regression(config.family.fit(problem), units)

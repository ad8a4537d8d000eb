"""A table with its fitted surrogate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from optuna_pdp._analysis.regression import Regression, regress
from optuna_pdp._analysis.validation import FEWEST_TRIALS, Validation, cross_validate
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.transform import PreparedTarget, Scale, Units, prepare_target
from optuna_pdp._surrogates.base import Marginal, Surrogate
from optuna_pdp._utils.arrays import moments, point_ids
from optuna_pdp._utils.messages import Note, caution, info
from optuna_pdp._utils.runtime import Cache, progress

_CONSTANT = info(
    "The target is constant at {value:.6g}: every curve is flat, and no parameter matters more "
    "than another."
)
_FEW_TRIALS = info("{count:#trial}: too few to tell effects from chance.")
_FEW_POINTS = caution(
    "{count:#distinct point} for {n_parameters:,} parameters: too few to tell their effects "
    "apart. Do not trust the ranking.",
    "Too few points: do not trust the ranking.",
)
_REPEATS = info(
    "{count:#trial} repeated an earlier point. Repeats with equal values count once, and the R² "
    "is for points that the model has not seen.",
    "{count:#trial} repeated an earlier setting.",
)


@dataclass(frozen=True, eq=False)
class Fitted:
    """Models the response of its table, and never changes."""

    target: PreparedTarget
    config: FitOptions
    regression: Regression  # without the hidden inputs
    notes: tuple[Note, ...]
    cache: Cache = field(default_factory=Cache)

    @property
    def dataset(self) -> Dataset:
        return self.target.dataset

    @property
    def scale(self) -> Scale:
        return self.target.scale

    @property
    def surrogate(self) -> Surrogate:
        return self.regression.surrogate

    @property
    def units(self) -> Units:
        return self.regression.units

    @property
    def is_flat(self) -> bool:
        """Whether nothing varies, in the target or in the parameters."""
        return not self.units.factor

    def validate(self) -> Validation:
        return cross_validate(self.target, self.config)


def fit_table(dataset: Dataset, config: FitOptions) -> Fitted:
    target = prepare_target(dataset, config)
    with progress(config.show_progress_bar, f"Fitting {config.family.label}") as step:
        regression = regress(target.observations, target.scale, config, step)
    if (hidden_values := target.observations.fixed_features).size:
        regression = replace(regression, surrogate=Marginal(regression.surrogate, hidden_values))
    return Fitted(target, config, regression, (*target.notes, *_weak_data_notes(target)))


def _weak_data_notes(target: PreparedTarget) -> Iterator[Note]:
    dataset, n_trials = target.dataset, len(target.values)
    n_varying = sum(parameter.varies for parameter in dataset.space.parameters)
    n_points = point_ids(dataset.space.unmasked_inputs(dataset.rows)).max() + 1
    if n_trials > 1 and moments(target.values)[1] == 0:
        yield _CONSTANT(value=target.values[0])
    if n_trials < FEWEST_TRIALS:
        yield _FEW_TRIALS(count=n_trials)
    elif n_points <= n_varying:
        yield _FEW_POINTS(count=n_points, n_parameters=n_varying)
    if n_points < n_trials and n_varying and not dataset.response.is_probability:
        yield _REPEATS(count=n_trials - n_points)

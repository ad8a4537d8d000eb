"""A table with its fitted surrogate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._analysis.capping import cap_notes, with_caps
from optuna_pdp._analysis.config import FitConfig
from optuna_pdp._analysis.progress import progress
from optuna_pdp._analysis.regression import Regression, moments, regress
from optuna_pdp._analysis.transform import Transform
from optuna_pdp._analysis.validation import FEWEST_TRIALS, Validation, cross_validate
from optuna_pdp._arrays import Floats, point_ids
from optuna_pdp._notes import Note, caution, info
from optuna_pdp._surrogates.wrappers import Marginal
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.table import Table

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

    table: Table
    config: FitConfig
    transform: Transform
    observations: Observations  # transformed
    regression: Regression
    notes: tuple[Note, ...]
    early_validation: Validation | None  # where the choice of the transform needed one

    @property
    def is_flat(self) -> bool:
        return self.regression.is_flat

    @property
    def is_logarithmic(self) -> bool:
        """Whether results are best compared by their ratios."""
        by_itself = (
            self.config.family.warps
            and self.regression.offset == 0
            and not self.observations.is_probability
            and self.observations.values[0] > 0
        )
        return self.transform.log or bool(by_itself)

    def heights(self, values: Floats) -> Floats:
        """The user's values on the scale on which they are compared."""
        return np.log(np.maximum(values, 1e-300)) if self.is_logarithmic else values

    @property
    def seen_heights(self) -> Floats:
        return (
            self.observations.values
            if self.transform.log
            else self.heights(self.observations.values)
        )

    def restore(self, standardised: Floats) -> Floats:
        """From the surrogate's units to the user's."""
        return self.transform.restore(self.regression.restore(standardised))

    def validate(self) -> Validation:
        return self.early_validation or cross_validate(self.observations, self.config)


def fit_table(table: Table, config: FitConfig) -> Fitted:
    observations = table.observations()
    transform, validation = Transform.for_table(table, observations, config.log_target), None
    if config.outliers == "auto" and not observations.is_probability:
        transform, validation = with_caps(table, observations, transform, config)
    capped, observations = (
        list(cap_notes(table, observations, transform, config)),
        transform.applied_to(observations),
    )
    with progress(config.show_progress_bar, f"Fitting {config.family.label}") as step:
        regression = regress(observations, config, step)
    if observations.taken_at.size:
        regression = replace(
            regression, surrogate=Marginal(regression.surrogate, observations.taken_at)
        )
    notes = (*table.notes, *capped, *_weak_data_notes(table, transform))
    return Fitted(table, config, transform, observations, regression, notes, validation)


def _weak_data_notes(table: Table, transform: Transform) -> Iterator[Note]:
    modelled, n_trials = transform.apply(table.present_values), len(table.rows)
    n_varying = sum(parameter.varies for parameter in table.space.parameters)
    n_points = point_ids(table.space.inputs(table.rows)).max() + 1
    if n_trials > 1 and moments(modelled)[1] == 0:
        yield _CONSTANT(value=transform.restore(modelled)[0])
    if n_trials < FEWEST_TRIALS:
        yield _FEW_TRIALS(count=n_trials)
    elif n_points <= n_varying:
        yield _FEW_POINTS(count=n_points, n_parameters=n_varying)
    if n_points < n_trials and n_varying and not table.response.is_probability:
        yield _REPEATS(count=n_trials - n_points)

"""A table with its fitted surrogate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._analysis.outliers import find_fence
from optuna_pdp._analysis.progress import progress
from optuna_pdp._analysis.regression import Regression, moments, regress
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._analysis.transform import Transform
from optuna_pdp._analysis.validation import FEWEST_TRIALS, POOR_R2, Validation, cross_validate
from optuna_pdp._arrays import Floats
from optuna_pdp._surrogates.folds import point_ids
from optuna_pdp._trials.table import Table
from optuna_pdp._words import Caution, counted


@dataclass(frozen=True, eq=False)
class Fitted:
    """Models the response of its table, and never changes."""

    table: Table
    settings: Settings
    transform: Transform
    regression: Regression
    notes: tuple[str, ...]
    early_validation: Validation | None  # where the choice of the transform needed one

    @property
    def modelled(self) -> Floats:
        return self.transform.apply(self.table.values)

    @property
    def is_flat(self) -> bool:
        return self.regression.is_flat

    def validate(self) -> Validation:
        return self.early_validation or _validate(self.table, self.transform, self.settings)


def fit_table(table: Table, settings: Settings, keep_sign: bool = False) -> Fitted:
    """With `keep_sign`, no cap turns a value above zero into one below."""
    transform, validation = Transform.for_table(table, settings.log_target), None
    if settings.outliers == "auto":
        transform, validation = _with_caps(table, transform, settings, keep_sign)
    x, modelled = table.space.inputs(table.rows), transform.apply(table.values)
    with progress(settings.show_progress_bar, f"Fitting {settings.family.label}") as step:
        regression = regress(x, modelled, table.space.n_choices, settings, step)
    notes = (*table.notes, *_cap_notes(table, transform), *_weak_data_notes(table, transform))
    return Fitted(table, settings, transform, regression, notes, validation)


def _validate(
    table: Table, transform: Transform, settings: Settings, give_up_below: float = -np.inf
) -> Validation:
    x, modelled = table.space.inputs(table.rows), transform.apply(table.values)
    return cross_validate(x, modelled, table.space.n_choices, settings, give_up_below)


def _with_caps(
    table: Table, transform: Transform, settings: Settings, keep_sign: bool
) -> tuple[Transform, Validation | None]:
    values = transform.apply(table.values)
    fence = find_fence(values, table.direction)
    if (fence.low <= values.min() and values.max() <= fence.high) or (
        keep_sign and fence.high <= 0
    ):
        return transform, None
    if not fence.overwhelming:
        uncapped = _validate(table, transform, settings, POOR_R2)
        if uncapped.trusted:
            return transform, uncapped
    return replace(transform, low=fence.low, high=fence.high), None


def _cap_notes(table: Table, transform: Transform) -> Iterator[str]:
    values = transform.uncapped(table.values)
    beyond = {transform.low: values < transform.low, transform.high: values > transform.high}
    if capped := " and ".join(
        f"{counted(side.sum(), 'diverged trial')} at {transform.restore(np.array(at)):.4g}"
        for at, side in beyond.items()
        if side.any()
    ):
        yield Caution(
            f"Capped {capped}; curves and R² describe the capped values. "
            'To keep them, use fit(study, outliers="keep").'
        )


def _weak_data_notes(table: Table, transform: Transform) -> Iterator[str]:
    modelled, n_trials = transform.apply(table.values), len(table.rows)
    n_varying = sum(parameter.varies for parameter in table.space.parameters)
    n_points = point_ids(table.space.inputs(table.rows)).max() + 1
    if n_trials > 1 and moments(modelled)[1] == 0:
        yield (
            f"The target is constant at {transform.restore(modelled)[0]:.6g}: every curve is flat, "
            "and no parameter matters more than another."
        )
    if n_trials < FEWEST_TRIALS:
        yield f"{counted(n_trials, 'trial')}: too few to tell effects from chance."
    elif n_points <= n_varying:
        yield Caution(
            f"{counted(n_points, 'distinct point')} for {n_varying:,} parameters: too few to "
            "tell their effects apart. Do not trust the ranking."
        )
    if n_points < n_trials and n_varying:
        yield (
            f"{counted(n_trials - n_points, 'trial')} repeated an earlier point. Repeats are "
            "held out together, so the R² is for points that the model has not seen."
        )

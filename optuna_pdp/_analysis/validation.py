"""Five-fold cross-validation, with everything refitted in each fold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.progress import progress
from optuna_pdp._analysis.regression import moments, regress
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._arrays import Floats, Ints
from optuna_pdp._surrogates.folds import assign_folds, point_ids
from optuna_pdp._words import counted

GOOD_R2 = 0.8
POOR_R2 = 0.5
FEWEST_TRIALS = 10
_N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Validation:
    r2: float | None
    held_out: Floats | None = None  # each trial's prediction by the model that never saw it
    why_undefined: str = ""

    @property
    def trusted(self) -> bool:
        return self.r2 is not None and self.r2 >= POOR_R2

    def describe(self) -> str:
        if self.r2 is None:
            return f"no cross-validated R²: {self.why_undefined}"
        # Rounded down, so that the number never contradicts the verdict.
        score = f"cross-validated R² {np.floor(self.r2 * 100) / 100:.2f}"
        if self.r2 < POOR_R2:
            return f"{score}: poor fit, do not trust this"
        return f"{score}: {'good fit' if self.r2 >= GOOD_R2 else 'fair fit, read only the trends'}"


def cross_validate(
    x: Floats, values: Floats, n_choices: Ints, settings: Settings, give_up_below: float = -np.inf
) -> Validation:
    """With `give_up_below`, stop and leave R² undefined as soon as it cannot reach that."""
    mean, deviation = moments(values)
    if len(values) < FEWEST_TRIALS:
        reason = f"only {counted(len(values), 'trial')}, too few to check; do not trust this"
        return Validation(None, why_undefined=reason)
    if deviation == 0:
        return Validation(None, why_undefined="the target is constant")
    if (n_points := point_ids(x).max() + 1) < _N_FOLDS:
        reason = f"only {counted(n_points, 'distinct point')}, too few to hold any out"
        return Validation(None, why_undefined=reason)

    folds = assign_folds(x, _N_FOLDS, settings.seed)
    held_out, r2 = np.empty(len(values)), 1.0
    # The folds with the most to explain come first, as they are the likeliest to end it early.
    order = np.argsort(-np.bincount(folds, ((values - mean) / deviation) ** 2), kind="stable")
    with progress(settings.show_progress_bar, "Cross-validating", _N_FOLDS) as step:
        for fold in order:
            test = folds == fold
            held_out[test] = regress(x[~test], values[~test], n_choices, settings).predict(x[test])
            r2 -= float(np.sum(((held_out[test] - values[test]) / deviation) ** 2)) / len(values)
            step()
            if r2 < give_up_below:
                return Validation(None)
    return Validation(r2, held_out)

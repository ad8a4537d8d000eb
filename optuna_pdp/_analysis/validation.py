"""Five-fold cross-validation, with everything refitted in each fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.progress import progress
from optuna_pdp._analysis.regression import moments, regress
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._arrays import Floats, Ints, point_ids
from optuna_pdp._surrogates.folds import assign_folds
from optuna_pdp._trials.observations import Observations
from optuna_pdp._words import counted

GOOD_R2 = 0.8
POOR_R2 = 0.5
FEWEST_TRIALS = 10
_N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Validation:
    r2: float | None
    held_out: Floats | None = None  # each trial's prediction by the model that never saw it
    rows: Ints | None = None  # the table's rows that `held_out` is for
    why_undefined: str = ""


def r2_of(values: Floats, predicted: Floats) -> float:
    """A prediction of NaN counts as exact, which gives the most that R² can still become."""
    return 1 - float(np.nansum(((predicted - values) / moments(values)[1]) ** 2)) / len(values)


def cross_validate(
    seen: Observations,
    settings: Settings,
    is_hopeless: Callable[[Floats, Floats], bool] = lambda values, held_out: False,
) -> Validation:
    """Stops, and leaves R² undefined, as soon as the predictions so far are hopeless."""
    values = seen.values
    mean, deviation = moments(values)
    if reason := _why_undefined(seen, deviation):
        return Validation(None, why_undefined=reason)
    folds = assign_folds(seen.x, _N_FOLDS, settings.seed)
    held_out = np.full(len(values), np.nan)
    # The folds with the most to explain come first, as they are the likeliest to end it early.
    order = np.argsort(-np.bincount(folds, ((values - mean) / deviation) ** 2), kind="stable")
    with progress(settings.show_progress_bar, "Cross-validating", _N_FOLDS) as step:
        for fold in order:
            test = folds == fold
            held_out[test] = regress(seen.subset(~test), settings).predict(seen.x[test])
            step()
            if is_hopeless(values, held_out):
                return Validation(None)
    return Validation(r2_of(values, held_out), held_out, seen.owners)


def _why_undefined(seen: Observations, deviation: float) -> str:
    if (n_trials := seen.n_trials) < FEWEST_TRIALS:
        return f"only {counted(n_trials, 'trial')}, too few to check; do not trust this"
    if deviation == 0:
        return "the target is constant"
    if (n_points := point_ids(seen.x).max() + 1) < _N_FOLDS:
        return f"only {counted(n_points, 'distinct point')}, too few to hold any out"
    return ""

"""Five-fold cross-validation, with everything refitted in each fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.config import FitConfig
from optuna_pdp._analysis.progress import progress
from optuna_pdp._analysis.regression import moments, regress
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


def r2_of(values: Floats, predicted: Floats, baseline: Floats | None = None) -> float:
    """A prediction of NaN counts as exact, which gives the most that R² can still become."""
    mean, deviation = moments(values)
    errors, spread = (
        np.nansum(((guess - values) / deviation) ** 2)
        for guess in (predicted, mean if baseline is None else baseline)
    )
    return 1 - float(errors / max(spread, 1e-9))


def cross_validate(
    observations: Observations,
    config: FitConfig,
    is_hopeless: Callable[[Validation, Floats], bool] = lambda so_far, values: False,
) -> Validation:
    """Holds out whole trials, with their repeats, and scores the last value of each. Stops, and
    leaves R² undefined, as soon as the predictions so far are hopeless."""
    values, last = observations.values[observations.is_last], observations.is_last
    mean, deviation = moments(values)
    if reason := _why_undefined(observations, deviation):
        return Validation(None, why_undefined=reason)
    folds, baseline = (
        assign_folds(observations.visible, _N_FOLDS, config.seed),
        observations.baseline()[last],
    )
    held_out = np.full(len(values), np.nan)
    # The folds with the most to explain come first, as they are the likeliest to end it early.
    weights = np.bincount(folds[last], ((values - mean) / deviation) ** 2)
    with progress(config.show_progress_bar, "Cross-validating", _N_FOLDS) as step:
        for fold in np.argsort(-weights, kind="stable"):
            regression = regress(observations.subset(folds != fold), config)
            held_out[folds[last] == fold] = regression.predict(
                observations.x[last & (folds == fold)]
            )
            step()
            found = Validation(
                r2_of(values, held_out, baseline), held_out, observations.owners[last]
            )
            if is_hopeless(found, values):
                return Validation(None)
    return found


def _why_undefined(observations: Observations, deviation: float) -> str:
    if (n_trials := observations.n_trials) < FEWEST_TRIALS:
        return f"only {counted(n_trials, 'trial')}, too few to check"
    if deviation == 0:
        return "the target is constant"
    if (n_points := point_ids(observations.visible).max() + 1) < _N_FOLDS:
        return f"only {counted(n_points, 'distinct point')}, too few to hold any out"
    return ""

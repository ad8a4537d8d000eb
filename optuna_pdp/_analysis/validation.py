"""Five-fold cross-validation, with everything refitted in each fold."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._analysis.regression import regress
from optuna_pdp._data.dataset import Observations
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.transform import PreparedTarget
from optuna_pdp._surrogates.base import assign_folds
from optuna_pdp._utils.arrays import Bools, Floats, Ints, moments, point_ids
from optuna_pdp._utils.runtime import progress
from optuna_pdp._utils.text import counted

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
    r2_of_finished: float | None = None  # these two where some trials were stopped early
    r2_of_stopped: float | None = None


def r2_of(values: Floats, predicted: Floats, baseline: Floats | None = None) -> float:
    mean, deviation = moments(values)
    errors, spread = (
        np.sum(((guess - values) / deviation) ** 2)
        for guess in (predicted, mean if baseline is None else baseline)
    )
    return 1 - float(errors / max(spread, 1e-9))


def cross_validate(target: PreparedTarget, config: FitOptions) -> Validation:
    """Holds out whole trials, with their repeats, and scores the last value of each, on the
    target's scale."""
    observations, scale, last = target.observations, target.scale, target.observations.is_last
    heights = scale.transform(observations.values)
    if reason := _why_undefined(observations, moments(heights[last])[1]):
        return Validation(None, why_undefined=reason)
    folds = assign_folds(observations.parameter_inputs, _N_FOLDS, config.seed)
    held_out = np.empty(last.sum())
    with progress(config.show_progress_bar, "Cross-validating", _N_FOLDS) as step:
        for fold in range(_N_FOLDS):
            regression = regress(
                observations.subset(folds != fold), scale, config, is_for_scoring=True
            )
            x = observations.x[last & (folds == fold)]
            held_out[folds[last] == fold] = regression.predict(x)
            step()
    baseline = replace(observations, values=heights).baseline()[last]
    heights, predicted, owners = (
        heights[last],
        scale.transform(held_out),
        observations.dataset_rows[last],
    )
    is_final = target.dataset.is_final[owners]

    def r2_among(kept: Bools) -> float | None:
        if is_final.all() or kept.sum() < _N_FOLDS or not moments(heights[kept])[1]:
            return None
        return r2_of(heights[kept], predicted[kept], None if kept is is_final else baseline[kept])

    return Validation(
        r2=r2_of(heights, predicted, baseline),
        held_out=held_out,
        rows=owners,
        r2_of_finished=r2_among(is_final),
        r2_of_stopped=r2_among(~is_final),
    )


def _why_undefined(observations: Observations, deviation: float) -> str:
    if (n_trials := observations.n_trials) < FEWEST_TRIALS:
        return f"only {counted(n_trials, 'trial')}, too few to check"
    if deviation == 0:
        return "the target is constant"
    if (n_points := point_ids(observations.parameter_inputs).max() + 1) < _N_FOLDS:
        return f"only {counted(n_points, 'distinct point')}, too few to hold any out"
    return ""

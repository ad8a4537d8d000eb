"""Trains a surrogate on a target's observations, and tests it by cross-validation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._data.dataset import Observations
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.transform import LARGEST_NOISE, PreparedTarget, Scale, Units
from optuna_pdp._surrogates.base import Flat, Surrogate, TrainingData, assign_folds
from optuna_pdp._utils.arrays import Bools, Floats, Ints, moments, point_ids
from optuna_pdp._utils.runtime import pause, progress, single_blas_thread
from optuna_pdp._utils.text import counted

GOOD_R2 = 0.8  # from here on, a curve's details can be read
POOR_R2 = 0.5  # below this, most of what the trials show is unexplained
FEWEST_TRIALS = 10  # with fewer, a fold holds one trial, and any R² is chance
_N_FOLDS = 5
_OTHER_VARIANCES = np.geomspace(1, 1e-8, 81)  # shares of the values' variance, tried in turn


def train_surrogate(
    observations: Observations,
    scale: Scale,
    options: FitOptions,
    on_step: Callable[[], object] = lambda: None,
    is_for_scoring: bool = False,
) -> tuple[Surrogate, Units]:
    """Fit the surrogate that the options name to the standardised observations.

    Returns the surrogate, whose inputs include the context columns, and the units that turn its
    predictions back into the user's. `on_step` is called as the work advances. With
    `is_for_scoring` only the mean will be read, so the fit may skip its refinements.
    """

    def step() -> None:
        pause()
        on_step()

    pause()
    units = Units.of(scale, observations)
    if not units.factor:
        return Flat(observations.x.shape[1]), units
    has_several_rows_a_run = not observations.is_last.all()
    data = TrainingData(
        x=observations.x,
        y=units.standardise(observations.values),
        n_choices=observations.n_choices,
        backend=options.backend,
        n_inducing=int(options.n_inducing),
        seed=int(options.seed),
        on_step=step,
        is_probability=observations.is_probability,
        is_discrete=observations.is_discrete,
        is_multiplicative=scale.is_log and not scale.is_geometric,
        limits=units.limits,
        runs=observations.dataset_rows if has_several_rows_a_run else None,
        extra_noise=observations.extra_noise if options.family.fits_warp else None,
        known_noise=units.standardise_noise(observations),
        n_context=observations.fixed_features.shape[1],
        is_for_scoring=is_for_scoring,
    )
    with single_blas_thread():
        return options.family.fit(data), units


@dataclass(frozen=True, eq=False)
class Validation:
    """How well a model predicts trials that it has not seen."""

    r2: float | None
    held_out: Floats | None = None  # each trial's prediction by the model that never saw it
    rows: Ints | None = None  # the dataset's rows that `held_out` is for
    why_undefined: str = ""  # where `r2` is None
    # Only where some trials were stopped early:
    r2_of_finished: float | None = None
    r2_of_stopped: float | None = None


def cross_validate(target: PreparedTarget, options: FitOptions) -> Validation:
    """Score the surrogate by five-fold cross-validation, with everything refitted in each fold.

    A fold holds out whole trials, with their reports and their repeats. Each trial is scored by
    its last value, on the target's scale. One that is known to be noisy counts less.
    """
    observations = target.observations
    is_last = observations.is_last
    transformed = target.scale.transform(observations.values)
    actual = transformed[is_last]
    if reason := _why_undefined(observations, actual):
        return Validation(None, why_undefined=reason)

    held_out = _predict_held_out(target, options)
    predicted = target.scale.transform(held_out)
    # Knowing the step at which a trial stopped is no skill, so the baseline knows it too.
    baseline = replace(observations, values=transformed).baseline()[is_last]
    weights = np.ones(len(actual))
    if observations.known_noise is not None:
        noise = observations.known_noise[is_last]
        weights = _weights_of(actual, target.scale.transform_deviations(held_out, noise))
        baseline += np.average(actual - baseline, weights=weights)
    rows = observations.dataset_rows[is_last]
    is_finished = target.dataset.is_final[rows]
    is_stopped = ~is_finished

    def can_score(kept: Bools) -> bool:
        return bool(kept.sum() >= _N_FOLDS and moments(actual[kept])[1])

    r2_of_finished = None
    r2_of_stopped = None
    if is_stopped.any() and can_score(is_finished):
        r2_of_finished = r2_of(
            actual[is_finished], predicted[is_finished], weights=weights[is_finished]
        )
    if can_score(is_stopped):
        r2_of_stopped = r2_of(
            actual[is_stopped], predicted[is_stopped], baseline[is_stopped], weights[is_stopped]
        )
    return Validation(
        r2=r2_of(actual, predicted, baseline, weights),
        held_out=held_out,
        rows=rows,
        r2_of_finished=r2_of_finished,
        r2_of_stopped=r2_of_stopped,
    )


def r2_of(
    values: Floats, predicted: Floats, baseline: Floats | None = None, weights: Floats | None = None
) -> float:
    """Return 1 less the predictions' squared error over the baseline's, by default the mean's."""
    mean, deviation = moments(values)
    if weights is None:
        weights = np.ones(len(values))
    if np.ptp(weights):
        mean += deviation * np.average((values - mean) / deviation, weights=weights)

    def squared_error(guess: Floats | float) -> float:
        # In deviations, so that huge values do not overflow.
        return float(np.sum(weights * ((guess - values) / deviation) ** 2))

    baseline_error = squared_error(mean if baseline is None else baseline)
    return 1 - squared_error(predicted) / max(baseline_error, 1e-9)


def _weights_of(values: Floats, noise: Floats) -> Floats:
    """Return each value's weight in an R²: the inverse of its variance, with a mean of 1.

    That variance is its known noise, plus what the values vary by beyond theirs, as Paule and
    Mandel (1982) estimate it. So the weights are about equal unless the noise is large.
    """
    mean, deviation = moments(values)
    standardised = (values - mean) / deviation
    known_variances = np.minimum(noise / deviation, LARGEST_NOISE) ** 2
    for other_variance in _OTHER_VARIANCES:
        weights = 1 / (known_variances + other_variance)
        residuals = standardised - np.average(standardised, weights=weights)
        if np.mean(weights * residuals**2) >= 1:
            break
    return weights / weights.mean()


def _predict_held_out(target: PreparedTarget, options: FitOptions) -> Floats:
    """Predict each trial's last value by a surrogate that was fitted without its fold."""
    observations = target.observations
    is_last = observations.is_last
    folds = assign_folds(observations.parameter_inputs, _N_FOLDS, options.seed)
    held_out = np.empty(is_last.sum())
    with progress(options.show_progress_bar, "Cross-validating", _N_FOLDS) as step:
        for fold in range(_N_FOLDS):
            is_held_out = folds == fold
            training = observations.subset(~is_held_out)
            surrogate, units = train_surrogate(training, target.scale, options, is_for_scoring=True)
            with single_blas_thread():
                standardised = surrogate.predict(observations.x[is_last & is_held_out])
            held_out[is_held_out[is_last]] = units.restore(standardised)
            step()
    return held_out


def _why_undefined(observations: Observations, scored_values: Floats) -> str:
    """Say why these observations give no R², or return an empty text if they give one."""
    if observations.n_trials < FEWEST_TRIALS:
        return f"only {counted(observations.n_trials, 'trial')}, too few to check"
    if moments(scored_values)[1] == 0:
        return "the target is constant"
    n_points = point_ids(observations.parameter_inputs).max() + 1
    if n_points < _N_FOLDS:
        return f"only {counted(n_points, 'distinct setting')}, too few to hold any out"
    return ""

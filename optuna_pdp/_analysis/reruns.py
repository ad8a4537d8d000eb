"""What a rerun of a trial would show: its value again, or what the model expects.

A trial's *residual* is its value less the model's prediction. It may be noise, which a rerun draws
anew, or detail too fine for the model, which a rerun shows again. The *persistence* is the fraction
of a residual that a rerun shows again. A *loss* is a value with the sign that makes lower better.

Without a word from the user, only repeats tell the persistence. A noise that the user gave tells it
for each setting: what the model leaves unexplained beyond that noise is detail, and persists.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from optuna_pdp._analysis.model import N_DRAWS, Prediction, TargetModel
from optuna_pdp._analysis.related import predict_noise
from optuna_pdp._preprocessing.transform import natural_limits
from optuna_pdp._surrogates.base import Z_95
from optuna_pdp._utils.arrays import Bools, Floats, Ints, group_means, point_ids
from optuna_pdp._utils.runtime import cached

_SAME_VALUE = 1e-9  # relative; keeps rounding error between repeats from counting as noise
_FEWEST_EQUAL_REPEATS = 2  # so that a single tie does not pass for an objective without noise


@cached
def persistence(model: TargetModel) -> float | None:
    """Return the fraction of a residual that a rerun shows again, or None if no repeats tell.

    It is 1 where repeated settings gave equal values, and 0 where they scatter as widely as the
    residuals. With a nuisance parameter it is 0 too. It is 1 if the user says that there is no
    noise.
    """
    dataset = model.dataset
    if dataset.space.nuisance:
        return 0.0
    if dataset.is_noise_free:
        return 1.0

    dataset_rows, settings = _uncapped_runs(model)
    n_runs_by_setting = np.bincount(settings)
    scatter = scatter_of_repeats(model)
    if not scatter:
        return 1.0 if _count_reruns(n_runs_by_setting) >= _FEWEST_EQUAL_REPEATS else None

    repeated = dataset_rows[n_runs_by_setting[settings] > 1]
    residuals = model.target.values[repeated] - model.predict(dataset.rows[repeated])
    return max(0.0, 1 - 1 / float(np.mean((residuals / scatter) ** 2)))


@cached
def scatter_of_repeats(model: TargetModel) -> float:
    """Return the standard deviation among the runs of one setting, or 0 if no repeats differ."""
    dataset_rows, settings = _uncapped_runs(model)
    values = model.target.values[dataset_rows]
    means = group_means(settings, values)[settings]
    if np.allclose(values, means, rtol=_SAME_VALUE, atol=0):
        return 0.0
    size = np.abs(values).max()  # Dividing by it keeps the squares from overflowing.
    variance = np.sum(((values - means) / size) ** 2) / np.sum(np.bincount(settings) - 1)
    return float(size * np.sqrt(variance))


def _uncapped_runs(model: TargetModel) -> tuple[Ints, Ints]:
    """Return the dataset rows of finished runs that were not capped, and their settings' numbers.

    Capped values are equal whatever the runs gave, so they tell nothing of the noise.
    """
    dataset_rows = np.flatnonzero(model.dataset.is_final & ~model.target.is_capped)
    _, settings = np.unique(setting_ids(model)[dataset_rows], return_inverse=True)
    return dataset_rows, settings


def _count_reruns(n_runs_by_setting: Ints) -> int:
    """Return how many runs repeated a setting, apart from copies of the whole study."""
    if not len(n_runs_by_setting):
        return 0
    # A study in which every trial stands twice was copied, and not rerun.
    n_copies = np.gcd.reduce(n_runs_by_setting)
    return int(np.sum(n_runs_by_setting // n_copies - 1))


def persistence_by_draw(model: TargetModel, n_draws: int = N_DRAWS) -> Floats:
    """Return a persistence for each draw; shape (draws, 1).

    Where it is unknown they spread evenly from 0 to 1, since what the model takes for noise may be
    fine detail.
    """
    measured = persistence(model)
    if measured is None:
        return (np.arange(n_draws)[:, None] + 0.5) / n_draws
    return np.full((n_draws, 1), measured)


def _shuffled_persistences(model: TargetModel) -> Floats:
    """Return `persistence_by_draw` in a fixed random order, unrelated to that of the draws."""
    return np.random.default_rng(0).permutation(persistence_by_draw(model))


@cached
def setting_ids(model: TargetModel) -> Ints:
    """Return a number for each dataset row, which the runs of one setting have in common.

    Runs that differ only in a nuisance parameter are of one setting. Runs on either side of a jump
    of the objective are not.
    """
    change = model.target.change
    if change is None:
        return point_ids(model.dataset.rows)
    return point_ids(np.column_stack([model.dataset.rows, change.periods]))


@cached
def observed_means(model: TargetModel) -> Floats:
    """Return for each dataset row the mean of its setting's finished runs, uncapped.

    A trial that was stopped early keeps its own value.
    """
    ids = setting_ids(model)
    is_final = model.dataset.is_final
    values = model.target.uncapped_values
    mean_by_setting = group_means(ids[is_final], values[is_final], int(ids.max()) + 1)
    return np.where(is_final, mean_by_setting[ids], values)


def unexplained_scatter(model: TargetModel, rows: Floats) -> Floats:
    """Return the standard deviation about each row's prediction, apart from any known noise."""
    inputs = model.space.unmasked_inputs(rows)
    mean = model.surrogate.predict(inputs)
    deviation = np.sqrt(model.surrogate.run_variance(inputs))
    return np.abs(model.units.restore(mean + deviation) - model.units.restore(mean - deviation)) / 2


class NoisyRuns(NamedTuple):
    """What the runs of each dataset row's setting tell, given the noise that the user knows."""

    means: Floats  # with the less noisy runs counting more
    persistences: Floats  # of those means' residuals
    errors: Floats  # the standard deviation of what persists
    noise: Floats  # of one more run


@cached
def noisy_runs(model: TargetModel) -> NoisyRuns:
    """Weigh each setting's runs by their known noise, against each other and against the model."""
    target = model.target
    assert target.noise is not None
    is_final = model.dataset.is_final
    values = target.uncapped_values
    # A stopped run stands alone. Equal runs of a setting share their luck, and count as one.
    stopped_ids = np.where(is_final, -1, np.arange(len(values)))
    groups = point_ids(np.column_stack([setting_ids(model), stopped_ids]).astype(float))
    _, value_ids = np.unique(values, return_inverse=True)
    copies = point_ids(np.column_stack([groups, value_ids]).astype(float))

    unit = np.abs(target.values).max() or 1.0  # Dividing by it keeps squares from overflowing.
    deviations = np.clip(target.noise / unit, _SAME_VALUE**2, _SAME_VALUE**-2)
    weights = deviations**-2 / np.bincount(copies)[copies]
    precisions = np.bincount(groups, weights)[groups]
    means = np.bincount(groups, values * (weights / precisions))[groups].astype(float)

    details = (unexplained_scatter(model, model.dataset.rows) / unit) ** 2
    persistences = details / (details + 1 / precisions)
    if model.space.nuisance:
        persistences[:] = 0.0
    persistences[_has_capped_run(model)] = 1.0
    errors = unit * np.sqrt(persistences / precisions)
    noise = unit * np.sqrt(group_means(groups, deviations**2))[groups]
    return NoisyRuns(means, persistences, errors, noise)


@cached
def _has_capped_run(model: TargetModel) -> Bools:
    """Return for each dataset row whether some run of its setting was capped."""
    ids = setting_ids(model)
    return np.isin(ids, ids[model.target.is_capped])


@cached
def denoised_means(model: TargetModel) -> Floats:
    """Return `observed_means`, less the luck that a noise which the user gave accounts for."""
    if not model.target.is_known_to_be_noisy:
        return observed_means(model)
    every_row = np.arange(len(model.dataset.rows))
    return model.dataset.sign * expected_rerun_losses(model, every_row)


def seen_losses(model: TargetModel, dataset_rows: Ints) -> Floats:
    """Return what the settings of these trials have given, as losses.

    With a nuisance parameter that is the model's average over it, since a run's own value also
    tells whether its nuisance was kind. Luck by a known noise is taken out too.
    """
    if model.space.nuisance:
        return model.dataset.sign * model.predict(model.dataset.rows[dataset_rows])
    return model.dataset.sign * denoised_means(model)[dataset_rows]


def rerun_losses(model: TargetModel, dataset_rows: Ints) -> Floats:
    """Return each draw's loss at tried settings, with what persists of their residuals.

    The shape is (draws, settings).
    """
    draws = model.sample_posterior(model.dataset.rows[dataset_rows])
    return _blended_losses(model, dataset_rows, draws, _shuffled_persistences(model))


def expected_rerun_losses(model: TargetModel, dataset_rows: Ints) -> Floats:
    """Return the middle of `rerun_losses`, without the cost of drawing; shape (settings,)."""
    mean_persistence = persistence_by_draw(model).mean()
    predicted = model.predict(model.dataset.rows[dataset_rows])
    return _blended_losses(model, dataset_rows, predicted, mean_persistence)


def _blended_losses(
    model: TargetModel, dataset_rows: Ints, predicted: Floats, persistences: Floats | float
) -> Floats:
    """Return losses that lie between the predictions and, as far as it persists, what was seen.

    A setting with a capped run keeps all that was seen, since the model knows only a bound of it.
    A known noise gives each setting a persistence of its own, in place of `persistences`.
    """
    if model.target.is_known_to_be_noisy:
        observed = noisy_runs(model).means[dataset_rows]
        persistences = noisy_runs(model).persistences[dataset_rows]
    else:
        observed = observed_means(model)[dataset_rows]
        persistences = np.where(_has_capped_run(model)[dataset_rows], 1.0, persistences)
    return model.dataset.sign * (persistences * observed + (1 - persistences) * predicted)


def predict_new_run(model: TargetModel, rows: Floats) -> Prediction:
    """Predict one new run of each setting, with its 95% interval.

    A tried setting is described by its own runs too, uncapped. The interval holds those that a
    rerun may give again. Their mean is the prediction if a rerun surely gives the same, or if one
    of them was capped, since the model then knows only a bound. Without noise, they are the whole
    interval.
    """
    prediction = predict_any_run(model, rows)
    if model.dataset.response.is_probability:
        return prediction
    if model.target.is_known_to_be_noisy:
        return _with_noisy_runs(model, rows, prediction)
    mean = prediction.mean.copy()
    lower = prediction.lower.copy()
    upper = prediction.upper.copy()
    for index, runs in finished_runs_at(model, rows).items():
        values = model.target.uncapped_values[runs]
        if model.dataset.is_noise_free:
            lower[index] = values.min()
            upper[index] = values.max()
            mean[index] = np.clip(values.mean(), lower[index], upper[index])  # against rounding
            continue
        is_capped = model.target.is_capped[runs].any()
        if persistence(model) == 0 and len(runs) == 1 and not is_capped:
            continue  # Its residual is noise, and tells nothing of a rerun.
        if persistence(model) == 1 or is_capped:
            mean[index] = values.mean()
        lower[index] = min(lower[index], np.quantile(values, 0.025, method="lower"), mean[index])
        upper[index] = max(upper[index], np.quantile(values, 0.975, method="higher"), mean[index])
    return Prediction(mean, lower, upper)


def predict_any_run(model: TargetModel, rows: Floats) -> Prediction:
    """Predict one run of each row by the model and any known noise, as if none had been tried."""
    prediction = model.predict_interval(rows, of_a_run=True)
    if not model.target.is_known_to_be_noisy:
        return prediction
    mean = prediction.mean
    half_widths = Z_95 * predict_noise(model, rows)
    lower = mean - np.hypot(mean - prediction.lower, half_widths)
    upper = mean + np.hypot(prediction.upper - mean, half_widths)
    return Prediction(mean, lower.clip(*model.scale.limits), upper.clip(*model.scale.limits))


def _with_noisy_runs(model: TargetModel, rows: Floats, prediction: Prediction) -> Prediction:
    """Return the prediction with each tried setting described by its own runs and their noise."""
    runs_by_index = finished_runs_at(model, rows)
    if not runs_by_index:
        return prediction
    tried = list(runs_by_index)
    dataset_rows = np.array([runs[0] for runs in runs_by_index.values()])
    runs = noisy_runs(model)
    # With a nuisance parameter nothing persists, so a run scatters as widely as the trials do.
    modelled = model.predict_interval(rows[tried], of_a_run=bool(model.space.nuisance))
    models_shares = 1 - runs.persistences[dataset_rows]
    half_widths = Z_95 * np.hypot(runs.errors, runs.noise)[dataset_rows]
    below = np.hypot(models_shares * (modelled.mean - modelled.lower), half_widths)
    above = np.hypot(models_shares * (modelled.upper - modelled.mean), half_widths)

    limits = natural_limits(model.target.uncapped_values, model.dataset.response)
    mean = prediction.mean.copy()
    lower = prediction.lower.copy()
    upper = prediction.upper.copy()
    mean[tried] = denoised_means(model)[dataset_rows]
    lower[tried] = np.clip(mean[tried] - below, *limits)
    upper[tried] = np.clip(mean[tried] + above, *limits)
    return Prediction(mean, lower, upper)


def finished_runs_at(model: TargetModel, rows: Floats) -> dict[int, Ints]:
    """Return the dataset rows of each tried setting's finished runs, by its index in `rows`.

    Without noise, a run that was stopped for being good enough counts too: a rerun is like it.
    """
    dataset = model.dataset
    is_finished = model.target.has_result if dataset.is_noise_free else dataset.is_final
    if model.target.change is not None:  # Earlier runs were of another objective.
        is_finished = is_finished & (model.target.change.periods == 0)
    finished = np.flatnonzero(is_finished)
    ids = point_ids(np.vstack([dataset.rows[finished], dataset.space.mask_inactive(rows)]))
    finished_ids = ids[: len(finished)]
    asked_ids = ids[len(finished) :]
    tried = np.flatnonzero(np.isin(asked_ids, finished_ids)).tolist()
    return {index: finished[finished_ids == asked_ids[index]] for index in tried}

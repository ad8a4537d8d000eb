"""Models of a study's other results: its objectives, its constraints and how its trials end.

Each is fitted when it is first needed.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._analysis.model import StudyFit, TargetModel
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.targets import Response
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.runtime import cached

_FEWEST_OF_EACH = 3  # trials with and without an outcome, to model its probability


def outcome_model(model: TargetModel, outcome: str) -> TargetModel | None:
    """Return the model of the probability that a trial is "failed", or that it is "pruned".

    There is none if too few trials ended that way or the other, or if `model` is itself of a
    probability.
    """
    if model.dataset.response.is_probability:
        return None
    return _fit_outcome_model(model.study_fit, outcome)


def trusted_outcome_model(model: TargetModel, outcome: str) -> TargetModel | None:
    """Return the result of `outcome_model`, but only if the parameters predict that outcome."""
    probability_model = outcome_model(model, outcome)
    if probability_model is not None and probability_model.beats_noise:
        return probability_model
    return None


@cached
def _fit_outcome_model(study_fit: StudyFit, outcome: str) -> TargetModel | None:
    response = study_fit.trials.indicator(outcome)
    n_with_outcome = np.sum(response.values == 1)
    n_without_outcome = np.sum(response.values == 0)
    if min(n_with_outcome, n_without_outcome) < _FEWEST_OF_EACH:
        return None
    dataset = Dataset.of(study_fit.trials, response)
    return study_fit.add_model(dataset, _default_options(study_fit))


def objective_model(model: TargetModel, index: int) -> TargetModel | None:
    """Return the model of one of the study's objectives, or None if that has no values."""
    study_fit = model.study_fit
    response = study_fit.trials.objectives[index]
    for fitted_model in (model, *study_fit.all_models):
        if is_objective(fitted_model.dataset, index):
            return fitted_model
    if not np.isfinite(response.values).any():
        return None
    # The user gave these for the target, and they need not suit another objective.
    options = replace(study_fit.options, log_target=False, tolerance=None, noise=None)
    return study_fit.add_model(Dataset.of(study_fit.trials, response), options)


def is_objective(dataset: Dataset, index: int) -> bool:
    """Whether the dataset's target is that objective, by whatever name or function it was given."""
    return is_target(dataset, dataset.trials.objectives[index])


def is_target(dataset: Dataset, result: Response) -> bool:
    """Whether one of the study's results has the same values as the dataset's target."""
    is_complete = dataset.trials.states == "complete"
    target_values = dataset.response.values[is_complete]
    return np.array_equal(target_values, result.values[is_complete], equal_nan=True)


@cached
def companion_model(model: TargetModel, response: Response) -> TargetModel:
    """Return the result of `fit_companion`, fitted once for each of the study's own results."""
    return fit_companion(model, response)


@cached
def uncapped_model(model: TargetModel) -> TargetModel:
    """Return a model of the same target, with the values of diverged trials as they are."""
    options = replace(model.options, outliers="keep", show_progress_bar=False)
    return TargetModel.fit(model.dataset, options, model.study_fit)


@cached
def divergence_model(model: TargetModel) -> TargetModel:
    """Return a model of the probability that a run's value lies beyond a cap."""
    dataset = model.dataset
    is_capped = np.full(len(dataset.response.values), np.nan)
    is_capped[dataset.trial_rows] = model.target.is_capped
    return fit_companion(model, Response("diverged", "minimize", is_capped, "probability"))


def predict_noise(model: TargetModel, rows: Floats) -> Floats:
    """Return the standard deviation of a run at each row, from those that the user gave.

    Where they differ from trial to trial, a model of their squares tells how they vary.
    """
    noise = model.target.noise
    assert noise is not None
    # A diverged run's noise is as huge as its value, and says nothing of the others'.
    ordinary = noise[~model.target.is_capped]
    largest = ordinary.max()
    if ordinary.min() == largest:
        return np.full(len(rows), largest)
    relative_variances = _variance_model(model).predict(rows)
    return np.clip(largest * np.sqrt(relative_variances), ordinary.min(), largest)


@cached
def _variance_model(model: TargetModel) -> TargetModel:
    """Return a model of the uncapped runs' known variances, as fractions of the largest."""
    dataset = model.dataset
    assert model.target.noise is not None
    is_ordinary = ~model.target.is_capped
    noise = model.target.noise[is_ordinary]
    variances = np.full(len(dataset.response.values), np.nan)
    variances[dataset.trial_rows[is_ordinary]] = (noise / noise.max()) ** 2
    return fit_companion(model, Response("variance", None, variances))


def unsupported_hope(model: TargetModel, rows: Floats) -> Floats:
    """Return by how much the model is more hopeful at each row than the trials' ends support.

    A model of early reports predicts well how the pruned trials themselves would have ended. Away
    from them it may extend their steep descent far past any result. A second model, of the ends
    alone, has no descent to extend. Without pruned trials' reports the result is zero.
    """
    if model.dataset.is_final.all():
        return np.zeros(len(rows))
    of_ends = _model_of_ends(model)
    supported = of_ends.predict(of_ends.space.rows_from(model.space, rows))
    return np.maximum(model.dataset.sign * (supported - model.predict(rows)), 0.0)


@cached
def _model_of_ends(model: TargetModel) -> TargetModel:
    """Return a model of the finished trials' results, and the pruned ones' predicted results."""
    dataset = model.dataset
    ends = np.full(len(dataset.response.values), np.nan)
    predicted = model.predict(dataset.rows)
    ends[dataset.trial_rows] = np.where(dataset.is_final, model.target.values, predicted)
    response = Response("end", dataset.direction, ends, noise=dataset.response.noise)
    return fit_companion(model, response)


def fit_companion(model: TargetModel, response: Response) -> TargetModel:
    """Fit the default surrogate to another result of the model's trials, in the model's space.

    It takes every value as it is: nothing is capped, and no change over time is looked for.
    """
    options = replace(_default_options(model.study_fit), outliers="keep", changes="ignore")
    return TargetModel.fit(model.dataset.with_response(response), options, model.study_fit)


def _default_options(study_fit: StudyFit) -> FitOptions:
    """Return the default options, with the user's seed."""
    return FitOptions(seed=study_fit.options.seed)

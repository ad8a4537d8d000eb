"""Models of a study's other results: its objectives, its constraints and how its trials end."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._analysis.model import StudyFit, TargetModel
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.targets import Response
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.runtime import cached

_FEWEST_OF_EACH = 3  # trials with and without an outcome, to model its probability


def outcome_model(model: TargetModel, which: str) -> TargetModel | None:
    """Of the probability that a trial is "failed" or "pruned", if some were and some not."""
    return None if model.dataset.response.is_probability else _outcome(model.study_fit, which)


def trusted_outcome_model(model: TargetModel, which: str) -> TargetModel | None:
    """As `outcome_model`, but only if the parameters predict that outcome."""
    other_model = outcome_model(model, which)
    return other_model if other_model and other_model.is_trusted else None


@cached
def _outcome(study_fit: StudyFit, which: str) -> TargetModel | None:
    response = study_fit.trials.indicator(which)
    if min(np.sum(response.values == 0), np.sum(response.values == 1)) < _FEWEST_OF_EACH:
        return None
    return study_fit.add_model(Dataset.of(study_fit.trials, response), _default_config(study_fit))


def is_objective(dataset: Dataset, index: int) -> bool:
    """Whether the table's target is that objective, by whichever name or function it was given."""
    values, is_complete = (
        dataset.trials.objectives[index].values,
        dataset.trials.states == "complete",
    )
    return np.array_equal(dataset.response.values[is_complete], values[is_complete], equal_nan=True)


def objective_model(model: TargetModel, index: int) -> TargetModel | None:
    """Of one of the study's objectives, if it has values."""
    study_fit = model.study_fit
    response = study_fit.trials.objectives[index]
    for other_model in (model, *study_fit.all_models):
        if is_objective(other_model.dataset, index):
            return other_model
    if not np.isfinite(response.values).any():
        return None
    config = replace(study_fit.options, log_target=False, tolerance=None)  # Both are of the target.
    return study_fit.add_model(Dataset.of(study_fit.trials, response), config)


@cached
def companion_model(model: TargetModel, response: Response) -> TargetModel:
    """Return the result of `fit_companion`, fitted once for each of the study's own results."""
    return fit_companion(model, response)


def fit_companion(model: TargetModel, response: Response) -> TargetModel:
    """The default model of another result of the same trials, with every value as it is."""
    config = replace(_default_config(model.study_fit), outliers="keep", changes="ignore")
    return TargetModel.fit(model.dataset.with_response(response), config, model.study_fit)


def _default_config(study_fit: StudyFit) -> FitOptions:
    return FitOptions(seed=study_fit.options.seed)

"""Models of a study's other results: its objectives, its constraints and how its trials end."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._analysis.analysis import Analysis, ModelGroup
from optuna_pdp._analysis.fitted import fit_table
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.targets import Response
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.runtime import cached

_FEWEST_OF_EACH = 3  # trials with and without an outcome, to model its probability


def outcome_model(analysis: Analysis, which: str) -> Analysis | None:
    """Of the probability that a trial is "failed" or "pruned", if some were and some not."""
    return None if analysis.dataset.response.is_probability else _outcome(analysis.group, which)


def trusted_outcome_model(analysis: Analysis, which: str) -> Analysis | None:
    """As `outcome_model`, but only if the parameters predict that outcome."""
    model = outcome_model(analysis, which)
    return model if model and model.is_trusted else None


@cached
def _outcome(group: ModelGroup, which: str) -> Analysis | None:
    response = group.trials.indicator(which)
    if min(np.sum(response.values == 0), np.sum(response.values == 1)) < _FEWEST_OF_EACH:
        return None
    return group.analyse(Dataset.of(group.trials, response), _default_config(group))


def is_objective(dataset: Dataset, index: int) -> bool:
    """Whether the table's target is that objective, by whichever name or function it was given."""
    values, is_complete = (
        dataset.trials.objectives[index].values,
        dataset.trials.states == "complete",
    )
    return np.array_equal(dataset.response.values[is_complete], values[is_complete], equal_nan=True)


def objective_model(analysis: Analysis, index: int) -> Analysis | None:
    """Of one of the study's objectives, if it has values."""
    group = analysis.group
    response = group.trials.objectives[index]
    for model in (analysis, *group.members):
        if is_objective(model.dataset, index):
            return model
    if not np.isfinite(response.values).any():
        return None
    config = replace(group.config, log_target=False, tolerance=None)  # Both are of the target.
    return group.analyse(Dataset.of(group.trials, response), config)


@cached
def companion_model(analysis: Analysis, response: Response) -> Analysis:
    """The default model of another result of the same trials, with every value as it is."""
    config = replace(_default_config(analysis.group), outliers="keep", changes="ignore")
    return Analysis(fit_table(analysis.dataset.with_response(response), config), analysis.group)


def _default_config(group: ModelGroup) -> FitOptions:
    return FitOptions(seed=group.config.seed)

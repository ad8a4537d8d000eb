"""Models of a study's other results: its objectives, its constraints and how its trials end."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._analysis.analysis import Analysis, ModelGroup
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.background import AverageOver, background_of, check_average_over
from optuna_pdp._analysis.fitted import fit_table
from optuna_pdp._analysis.memo import remembered
from optuna_pdp._analysis.obstacles import Obstacle, for_feasibility
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._target.config import FitConfig
from optuna_pdp._trials.response import Response
from optuna_pdp._trials.table import Table

_FEWEST_OF_EACH = 3  # trials with and without an outcome, to model its probability


def outcome_model(analysis: Analysis, which: str) -> Analysis | None:
    """Of the probability that a trial is "failed" or "pruned", if some were and some not."""
    return None if analysis.table.response.is_probability else _outcome(analysis.group, which)


def trusted_outcome_model(analysis: Analysis, which: str) -> Analysis | None:
    """As `outcome_model`, but only if the parameters predict that outcome."""
    model = outcome_model(analysis, which)
    return model if model and model.is_trusted else None


@remembered
def _outcome(group: ModelGroup, which: str) -> Analysis | None:
    response = group.trials.indicator(which)
    if min(np.sum(response.values == 0), np.sum(response.values == 1)) < _FEWEST_OF_EACH:
        return None
    return group.analyse(Table.of(group.trials, response), _default_config(group))


def objective_model(analysis: Analysis, index: int) -> Analysis | None:
    """Of one of the study's objectives, if it has values."""
    group = analysis.group
    response = group.trials.objectives[index]
    for model in (analysis, *group.members):
        if np.array_equal(model.table.response.values, response.values, equal_nan=True):
            return model
    if not np.isfinite(response.values).any():
        return None
    return group.analyse(Table.of(group.trials, response), replace(group.config, log_target=False))


@remembered
def companion_model(analysis: Analysis, response: Response) -> Analysis:
    """The default model of another result of the same trials, with every value as it is."""
    config = replace(_default_config(analysis.group), outliers="keep", changes="ignore")
    return Analysis(fit_table(analysis.table.with_response(response), config), analysis.group)


@remembered
def constraint_models(analysis: Analysis) -> list[Analysis]:
    """One for each constraint that a modelled trial violates."""
    return [
        companion_model(analysis, for_feasibility(constraint))
        for constraint in analysis.table.trials.constraints.values()
        if np.any(constraint.values[analysis.table.indices] > 0)
    ]


def risks_of(analysis: Analysis) -> list[Obstacle]:
    """Where runs fail; and where they are pruned, if the model knows nothing of those."""
    trials, values = analysis.table.trials, analysis.table.response.values
    is_blind = np.isnan(values[(trials.states == "pruned") & ~trials.failed]).all()
    outcomes = ("failed", "pruned") if is_blind else ("failed",)
    models = (trusted_outcome_model(analysis, which) for which in outcomes)
    return [Obstacle.of(model.fitted) for model in models if model]


def obstacles_of(analysis: Analysis) -> list[Obstacle]:
    constraints = [Obstacle.of(model.fitted) for model in constraint_models(analysis)]
    return constraints + risks_of(analysis)


def averager_of(analysis: Analysis, average_over: AverageOver) -> Averager:
    """Retuning avoids the obstacles, so it needs their models."""
    check_average_over(average_over)
    build = _named_averager if isinstance(average_over, str) else _averager
    return build(analysis, average_over)


def _averager(analysis: Analysis, average_over: AverageOver) -> Averager:
    background = background_of(analysis.target, average_over, analysis.config.seed)
    if average_over == "retuned":
        return Retuner(analysis.fitted, background, obstacles_of(analysis))
    return Averager(analysis.fitted, background)


_named_averager = remembered(_averager)


def _default_config(group: ModelGroup) -> FitConfig:
    return FitConfig(seed=group.config.seed, reading=group.config.reading)

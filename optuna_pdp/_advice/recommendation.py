"""The recommendation: the incumbent as a user gets it, with what to expect and its leeway."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import (
    Incumbent,
    chance_of_passing_again,
    check_has_goal,
    incumbent_of,
    tolerance_of,
)
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.profiles import (
    leeway_profiles,
)
from optuna_pdp._advice.ranges import (
    GoodRange,
    RangeDetails,
    leeway_details,
)
from optuna_pdp._analysis.reruns import predict_new_run
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import Displayed


@dataclass(frozen=True, repr=False)
class Recommendation(Displayed):
    """One whole setting, and what to expect of it. :meth:`StudyModel.recommend` returns one.

    Attributes:
        params: The setting, as ``study.enqueue_trial`` takes it.
        mean: The predicted value.
        lower: The lower end of the 95% interval for one new run.
        upper: Its upper end.
        p_feasible: The probability that a run meets the constraints and ``subject_to``; with
            ``tolerances``, when it is made within them.
        trial_number: The trial that has this setting, or None for an untried one. Among pooled
            studies, it is the trial's number in its own.
        leeway: By name, how far each parameter may move while the others stay: very probably at a
            cost of at most the tolerance, still feasible and still finishing.
        study_name: Among pooled studies, the name of that trial's. Otherwise None.
    """

    params: dict[str, Any]
    mean: float
    lower: float
    upper: float
    p_feasible: float
    trial_number: int | None
    leeway: dict[str, GoodRange] = field(default_factory=dict, compare=False)
    study_name: str | None = None


@dataclass(frozen=True, eq=False)
class RecommendationDetails:
    """A `Recommendation`, with what a summary needs to explain it."""

    recommendation: Recommendation
    incumbent: Incumbent
    leeway: dict[str, RangeDetails]
    tolerance: float  # by which the leeway was read


def recommend(advisor: Advisor) -> Recommendation:
    """Return the setting to use, with dicts that the caller may change.

    Raises a `NoAnswerError` if the model cannot advise, or if no setting is safe.
    """
    recommendation = recommendation_details(advisor).recommendation
    params = dict(recommendation.params)
    return replace(recommendation, params=params, leeway=dict(recommendation.leeway))


@cached
def recommendation_details(advisor: Advisor) -> RecommendationDetails:
    """Return the incumbent as a recommendation, with its details. It raises like `recommend`."""
    model = advisor.model
    dataset = advisor.dataset
    check_has_goal(dataset, "recommendation")
    model.require_variance("recommendation")

    incumbent = incumbent_of(advisor)
    params = params_at(
        dataset.space, advisor.requirements.snap_to_given(dataset, incumbent.positions)
    )
    tolerance = tolerance_of(advisor)
    prediction = predict_new_run(model, incumbent.row[None])
    leeway = leeway_details(model, leeway_profiles(advisor).values(), params, tolerance)

    constraints = advisor.feasibility_constraints()
    if incumbent.dataset_row is None:
        trial_number = None
        p_feasible = advisor.exact_chance_of_passing(incumbent.row, constraints)
    else:
        trial_number = int(dataset.trial_numbers[incumbent.dataset_row])
        dataset_rows = np.array([incumbent.dataset_row])
        [p_feasible] = chance_of_passing_again(advisor, dataset_rows, constraints)

    recommendation = Recommendation(
        params=params,
        mean=float(prediction.mean[0]),
        lower=float(prediction.lower[0]),
        upper=float(prediction.upper[0]),
        p_feasible=float(p_feasible),
        trial_number=trial_number,
        leeway={name: details.good_range for name, details in leeway.items()},
    )
    return RecommendationDetails(recommendation, incumbent, leeway, tolerance)

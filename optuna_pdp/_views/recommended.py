"""The recommendation under a reader's requirements, which several views speak of."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._advice.recommend import Recommendation, recommend
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError
from optuna_pdp._analysis.related import is_objective
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._utils.runtime import remembered


def applicable(analysis: Analysis, required: Requirements) -> Requirements:
    """A link outlives a model. So a bound on the target itself rests until another target is
    picked, and so does whatever names an objective or a parameter that this model lacks."""
    others, names = other_objectives(analysis), numeric_names(analysis)
    return replace(
        required,
        bounds=tuple((index, ends) for index, ends in required.bounds if index in others),
        tolerances=tuple((name, w) for name, w in required.tolerances if w and name in names),
    )


def other_objectives(analysis: Analysis) -> dict[int, str]:
    """The names of those that can have a bound, by index."""
    return {
        index: objective.name
        for index, objective in enumerate(analysis.table.trials.objectives)
        if np.isfinite(objective.values).any() and not is_objective(analysis.table, index)
    }


def numeric_names(analysis: Analysis) -> list[str]:
    """The parameters that can have a tolerance."""
    space = analysis.table.space
    return [
        name
        for name, columns in space.columns_by_name.items()
        if all(isinstance(space.parameters[column], Numeric) for column in columns)
    ]


@remembered
def recommended(analysis: Analysis, required: Requirements) -> Recommendation | NoAnswerError:
    """Or why there is none. Both are kept, since every move of a setting asks again."""
    try:
        return recommend(analysis, applicable(analysis, required))
    except NoAnswerError as reason:
        return reason.with_traceback(None)

"""The recommendation under a reader's demands, which several views speak of."""

from __future__ import annotations

import numpy as np

from optuna_pdp._advice.demands import SubjectTo, demands_of
from optuna_pdp._advice.recommendation import Recommendation, recommend
from optuna_pdp._advice.tolerances import Making
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError
from optuna_pdp._analysis.memo import remembered
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._views.options import Demands


def subject_to(analysis: Analysis, demands: Demands) -> SubjectTo:
    """A bound on the target itself rests until another target is picked."""
    own = analysis.table.response.values
    return {
        index: demands.ends_of(index)
        for index, objective in enumerate(analysis.table.trials.objectives)
        if np.isfinite(demands.ends_of(index)).any()
        and np.isfinite(objective.values).any()
        and not np.array_equal(objective.values, own, equal_nan=True)
    }


def numeric_names(analysis: Analysis) -> list[str]:
    """The parameters that can have a tolerance."""
    space = analysis.table.space
    return [
        name
        for name, columns in space.columns_by_name.items()
        if all(isinstance(space.parameters[column], Numeric) for column in columns)
    ]


def tolerances_of(analysis: Analysis, demands: Demands) -> dict[str, float]:
    """That of a parameter which this model lacks rests too."""
    known = numeric_names(analysis)
    return {name: width for name, width in demands.tolerances if width and name in known}


@remembered
def making_of(analysis: Analysis, demands: Demands) -> Making:
    to_meet = demands_of(analysis, subject_to(analysis, demands))
    return Making.of(analysis.table, to_meet, tolerances_of(analysis, demands))


@remembered
def recommended(analysis: Analysis, demands: Demands) -> Recommendation | NoAnswerError:
    """Or why there is none. Both are kept, since every move of a setting asks again."""
    try:
        return recommend(analysis, subject_to(analysis, demands), tolerances_of(analysis, demands))
    except NoAnswerError as reason:
        return reason.with_traceback(None)

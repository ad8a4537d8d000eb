"""The recommendation under a reader's demands, which several views speak of."""

from __future__ import annotations

import numpy as np

from optuna_pdp._advice.candidates import NoAdviceError
from optuna_pdp._advice.demands import SubjectTo
from optuna_pdp._advice.recommendation import Recommendation, recommend
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.memo import remembered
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


@remembered
def recommended(analysis: Analysis, demands: Demands) -> Recommendation | NoAdviceError:
    """Or why there is none. Both are kept, since every move of a setting asks again."""
    try:
        return recommend(analysis, subject_to(analysis, demands))
    except NoAdviceError as reason:
        return reason.with_traceback(None)

"""Whether a target has a best setting to give advice about, and what counts as nearly as good."""

from __future__ import annotations

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._remedies import GIVE_DIRECTION
from optuna_pdp._trials.table import Table


def check_has_goal(table: Table, advice: str, of_probabilities: bool = False) -> None:
    if table.direction is None:
        raise NoAnswerError(f"No {advice}: {table.target_name!r} has no direction.", GIVE_DIRECTION)
    if table.response.kind == "placeholder":
        raise NoAnswerError(f"No {advice}: a preferential study's values are placeholders.")
    if table.response.is_probability and not of_probabilities:
        raise NoAnswerError(
            f"No {advice} for a probability. Ask that of an objective, which avoids failures too."
        )


def is_one_of_several(analysis: Analysis) -> bool:
    table = analysis.table
    return table.response.kind == "objective" and len(table.trials.objectives) > 1


def default_tolerance(fitted: Fitted) -> float:
    """In heights: among orders of magnitude, "nearly as good" is a ratio."""
    return fitted.target.spread / 10

"""Every view, for the functions, the report, publishing and the page."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._analysis.related import trusted_outcome_model
from optuna_pdp._views.advice import (
    failures_record,
    front_record,
    retuned_record,
    summary_record,
)
from optuna_pdp._views.comparison import comparison_record
from optuna_pdp._views.curves import curves_record
from optuna_pdp._views.good_values import ranges_record
from optuna_pdp._views.importance import importance_record, interactions_record
from optuna_pdp._views.model import model_record, quality_record
from optuna_pdp._views.next_runs import clarifying_record, next_space_record, promising_record
from optuna_pdp._views.options import Options
from optuna_pdp._views.profiler.view import profile_record
from optuna_pdp._views.records import Record
from optuna_pdp._views.surfaces import matrix_record, surface_record


@dataclass(frozen=True)
class View:
    title: str
    build: Callable[[Analysis, Options], Record]
    follows: tuple[str, ...] = ()  # the options that a page's controls set for it
    needs_ard: bool = False
    shows_a_model: bool = True  # and not only trials
    occasion: str = ""  # when to use it; such a view is folded away
    applies: Callable[[Analysis], bool] = lambda analysis: True


def _can_retune(analysis: Analysis) -> bool:
    return not (why_no_best(analysis.target) or analysis.fitted.is_flat)


def _has_a_front(analysis: Analysis) -> bool:
    return analysis.table.is_one_of_several


def _has_failures(analysis: Analysis) -> bool:
    return trusted_outcome_model(analysis, "failed") is not None


# In the order in which the page draws them. The names are in its routes and in published ids.
VIEWS = {
    "model": View("Model", model_record),
    "curves": View("Partial Dependence", curves_record, ("names", "band", "average_over", "ice")),
    "summary": View("Summary", summary_record),
    "profiler": View("Try a setting", profile_record, ("required", "start", "moves")),
    "importance": View("Importances", importance_record, needs_ard=True),
    "comparison": View("Comparison", comparison_record, ("baseline", "other", "required")),
    "surface": View("Partial Dependence Surface", surface_record, ("pair", "kind", "average_over")),
    "matrix": View("Partial Dependence Matrix", matrix_record, ("names", "band", "average_over")),
    "front": View("Pareto Front", front_record, shows_a_model=False, applies=_has_a_front),
    "retuned": View("With the Rest Retuned", retuned_record, ("names",), applies=_can_retune),
    "failures": View("Where Runs Fail", failures_record, applies=_has_failures),
    "interactions": View("Interactions", interactions_record, ("names",)),
    "quality": View("Fit Quality", quality_record),
    "ranges": View("Good Ranges", ranges_record),
    "promising": View("Promising Trials", promising_record, ("required",)),
    "space": View(
        "Next Search Space",
        next_space_record,
        occasion="For a new study. Changing the ranges of this one would cripple its sampler.",
    ),
    "clarifying": View(
        "Clarifying Trials",
        clarifying_record,
        occasion="For when the curves are too unsure to read. They are not meant to be good.",
    ),
}

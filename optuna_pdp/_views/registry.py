"""Every view, for the functions, the report, publishing and the page."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.related import trusted_outcome_model
from optuna_pdp._views.advice import (
    clarifying_record,
    failures_record,
    front_record,
    next_space_record,
    outlook_record,
    promising_record,
    pruned_record,
    summary_record,
)
from optuna_pdp._views.comparison import comparison_record
from optuna_pdp._views.curves import curves_record
from optuna_pdp._views.importance import (
    importance_record,
    interactions_record,
    model_record,
    quality_record,
)
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.profiler import profile_record
from optuna_pdp._views.records import Record
from optuna_pdp._views.surfaces import matrix_record, surface_record


@dataclass(frozen=True)
class View:
    title: str
    build: Callable[[TargetModel, ViewOptions], Record]
    follows: tuple[str, ...] = ()  # the options that a page's controls set for it
    how_to_read: str = ""  # one plain line on how to read it
    needs_ard: bool = False
    shows_a_model: bool = True  # and not only trials
    occasion: str = ""  # when to use it; such a view is folded away
    applies: Callable[[TargetModel], bool] = lambda analysis: True


def _has_a_front(model: TargetModel) -> bool:
    return model.dataset.is_one_of_several


def _has_pruned(model: TargetModel) -> bool:
    return not model.dataset.is_final.all()


def _has_failures(model: TargetModel) -> bool:
    return trusted_outcome_model(model, "failed") is not None


# In the order in which the page draws them. The names are in its routes and in published ids.
VIEWS = {
    "model": View("Model", model_record),
    "curves": View(
        "Partial Dependence",
        curves_record,
        ("names", "band", "average_over", "ice"),
        "Each curve is the result to expect as one parameter moves. The more it rises or falls, "
        "the more that parameter matters.",
    ),
    "summary": View("Summary", summary_record, ("required",)),
    "front": View(
        "Pareto Front",
        front_record,
        how_to_read="Each point is a trial. On the front, one objective gains only if "
        "another loses.",
        shows_a_model=False,
        applies=_has_a_front,
    ),
    "matrix": View(
        "Partial Dependence Matrix",
        matrix_record,
        ("names", "band", "average_over"),
        "Each square shows the result to expect for one pair of parameters, as a colour.",
    ),
    "surface": View(
        "Partial Dependence Surface",
        surface_record,
        ("pair", "kind", "average_over"),
        "The colour is the result to expect as two parameters move together.",
    ),
    "profiler": View(
        "Try a setting",
        profile_record,
        ("required", "start", "moves", "pinned"),
        "Each cell moves one parameter and holds the others. Click in one, or type a value. "
        "Pin what must stay, and Best of the rest tunes the others.",
    ),
    "importance": View(
        "Importances",
        importance_record,
        how_to_read="“Anywhere” is a parameter's share of the change in the result over "
        "all ranges. "
        "“Near the best” is that share around the best trials: what is left to tune. "
        "ARD tells how fast the result bends along a parameter, not how far it moves.",
        needs_ard=True,
    ),
    "interactions": View(
        "Interactions",
        interactions_record,
        how_to_read="A large share means that the effect of one parameter depends on the other, so "
        "tune those two together.",
    ),
    "comparison": View(
        "Comparison",
        comparison_record,
        ("baseline", "other", "required"),
        "From the top down, each bar is what one changed parameter gains or loses.",
    ),
    "quality": View(
        "Fit Quality",
        quality_record,
        how_to_read="The closer the points lie to the line, the more you can trust the "
        "other figures.",
    ),
    "failures": View(
        "Where Runs Fail",
        failures_record,
        how_to_read="Each curve is the chance that a run fails, as one parameter moves.",
        applies=_has_failures,
    ),
    "outlook": View("Outlook", outlook_record, ("required",)),
    "unfinished": View(
        "Pruned Trials Worth Finishing", pruned_record, ("required",), applies=_has_pruned
    ),
    "promising": View("Promising Trials", promising_record, ("required",)),
    "space": View(
        "Next Search Space",
        next_space_record,
        ("required",),
        occasion="For a new study. Changing the ranges of this one would cripple its sampler.",
    ),
    "clarifying": View(
        "Clarifying Trials",
        clarifying_record,
        occasion="For when the curves are too unsure to read. They are not meant to be good.",
    ),
}

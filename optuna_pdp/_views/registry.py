"""The list of all views, which the plot functions, the report, publishing and the page share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.related import trusted_outcome_model
from optuna_pdp._views.advice import (
    clarifying_record,
    failures_record,
    next_space_record,
    outlook_record,
    promising_record,
    pruned_record,
    summary_record,
)
from optuna_pdp._views.comparison import comparison_record
from optuna_pdp._views.curves import curves_record
from optuna_pdp._views.front import front_record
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
    """One figure, table or text: how to build its record, and how to present it."""

    title: str
    build: Callable[[TargetModel, ViewOptions], Record]
    page_options: tuple[
        str, ...
    ] = ()  # the fields of `ViewOptions` that the page's controls set for it
    how_to_read: str = ""  # one plain line for the reader
    needs_ard: bool = False  # so only a surrogate with a length scale for each parameter will do
    shows_a_model: bool = True  # False if it shows only trials, and so needs no verdict
    occasion: str = ""  # when to use it; a view that has one is folded away
    applies: Callable[[TargetModel], bool] = lambda model: True  # or else it is left out


def _has_a_front(model: TargetModel) -> bool:
    return model.dataset.is_one_of_several_objectives


def _has_pruned_trials(model: TargetModel) -> bool:
    dataset = model.dataset
    return "pruned" in dataset.trials.states[dataset.trial_rows[~dataset.is_final]]


def _has_predictable_failures(model: TargetModel) -> bool:
    return trusted_outcome_model(model, "failed") is not None


# In the order in which the page draws them. The names are in its routes and in published ids.
VIEWS = {
    "model": View("Model", model_record),
    "curves": View(
        "Partial Dependence",
        curves_record,
        page_options=("names", "band", "average_over", "ice"),
        how_to_read="Each curve shows the result to expect as one parameter changes. "
        "The more it rises or falls, the more that parameter matters.",
    ),
    "summary": View("Summary", summary_record, page_options=("requirements",)),
    "front": View(
        "Pareto Front",
        front_record,
        page_options=("requirements",),
        how_to_read="Each point is a trial. The Pareto front holds the best trade-offs between "
        "the objectives.",
        shows_a_model=False,
        applies=_has_a_front,
    ),
    "matrix": View(
        "Partial Dependence Matrix",
        matrix_record,
        page_options=("names", "band", "average_over"),
        how_to_read="Each square is one pair of parameters. Its colour is the result to expect.",
    ),
    "surface": View(
        "Partial Dependence Surface",
        surface_record,
        page_options=("pair", "kind", "average_over"),
        how_to_read="The colour is the result to expect for each pair of values.",
    ),
    "profiler": View(
        "Try a setting",
        profile_record,
        page_options=("requirements", "start_trial", "changes", "pinned"),
        how_to_read="Each curve changes one parameter and keeps the others fixed. "
        "Click on a curve, or type a value. "
        "“Best of the rest” tunes every parameter that you have not pinned.",
    ),
    "importance": View(
        "Importances",
        importance_record,
        how_to_read="“Anywhere” is how much a parameter matters over the whole search space. "
        "“Near the best” is how much it matters around the best trials. "
        "“ARD importance” is how quickly the result changes along it, even if only by a little.",
        needs_ard=True,
    ),
    "interactions": View(
        "Interactions",
        interactions_record,
        how_to_read="A large number means that the effect of one parameter depends on the other. "
        "Tune those two together.",
    ),
    "comparison": View(
        "Comparison",
        comparison_record,
        page_options=("baseline", "other", "requirements"),
        how_to_read="Read from the top down. Each bar is the gain or loss from one parameter.",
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
        how_to_read="Each curve is the chance that a run fails, as one parameter changes.",
        applies=_has_predictable_failures,
    ),
    "outlook": View("Outlook", outlook_record, page_options=("requirements",)),
    "unfinished": View(
        "Pruned Trials Worth Finishing",
        pruned_record,
        page_options=("requirements",),
        applies=_has_pruned_trials,
    ),
    "promising": View("Promising Trials", promising_record, page_options=("requirements",)),
    "space": View(
        "Next Search Space",
        next_space_record,
        page_options=("requirements",),
        occasion="For a new study. Changing the ranges of this one would hinder its sampler.",
    ),
    "clarifying": View(
        "Clarifying Trials",
        clarifying_record,
        occasion="For when the curves are too uncertain. These trials do not aim at good results.",
    ),
}

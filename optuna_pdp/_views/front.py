"""Builds the record of the Pareto front, with the summary's advice and the reader's bounds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from optuna_pdp._advice.acquisition import free_objectives
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import incumbent_or_none
from optuna_pdp._advice.pareto import pareto_front
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.related import is_objective, objective_model
from optuna_pdp._analysis.reruns import predict_new_run
from optuna_pdp._summary.tables import compromise_row
from optuna_pdp._utils.arrays import Floats, sample_indices, spans_magnitudes
from optuna_pdp._utils.text import listing
from optuna_pdp._views.advice import applicable
from optuna_pdp._views.captions import make_caption, nothing_to_draw
from optuna_pdp._views.marks import labels_of_trials
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import FrontBound, FrontMark, FrontRecord, Record

_MOST_OTHER_OBJECTIVES = 3  # each takes a panel of the Pareto front


def front_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the record of the trials' objectives, with those on the Pareto front set apart.

    It marks the settings that the summary gives under the same requirements, and their bounds.
    """
    trials = model.dataset.trials
    advisor = applicable(Advisor(model, options.requirements))
    shown = _objectives_to_show(advisor)
    values = np.column_stack([trials.objectives[index].values for index in shown])
    has_values = np.isfinite(values).all(axis=1)
    if not has_values.any():
        return nothing_to_draw(model, "No trial has a value of every objective.")

    is_on_front = np.isin(np.arange(len(values)), pareto_front(trials))
    members_by_status = {
        "infeasible": has_values & ~trials.feasible,
        "feasible": has_values & trials.feasible & ~is_on_front,
        "front": is_on_front,
    }
    most_in_a_group = options.most_points // len(shown)
    groups = {}
    trial_labels: dict[int, str] = {}
    for status, is_member in members_by_status.items():
        trial_rows = np.flatnonzero(is_member)
        trial_rows = trial_rows[sample_indices(len(trial_rows), most_in_a_group, seed=0)]
        numbers = trials.trial_numbers[trial_rows]
        groups[status] = (numbers, values[trial_rows])
        trial_labels.update(zip(numbers.tolist(), labels_of_trials(trials, numbers), strict=True))

    marks = list(_recommendations(advisor, shown))
    if len(free_objectives(advisor)) > 1:
        marks.extend(_compromise(advisor, shown))
    bounds = tuple(_bounds(advisor, shown))

    remarks = ["A trial is on the Pareto front if no feasible one beats it in every objective."]
    if any(mark.kind == "compromise" for mark in marks):
        remarks.append("The compromise is the most balanced trial that we can recommend.")
    if any(mark.trial_number is None for mark in marks):
        remarks.append("A hollow star is an untried setting, drawn at its predicted values.")
    if bounds:
        remarks.append("Shaded: outside your bounds.")
    if any(is_member.sum() > most_in_a_group for is_member in members_by_status.values()):
        remarks.append("Points are a sample.")

    drawn = np.vstack([values[has_values], *(mark.values for mark in marks)])
    logs = [spans_magnitudes(column) and bool(column[0] > 0) for column in drawn.T]
    return FrontRecord(
        target_name=model.dataset.target_name,
        caption=make_caption(model, *remarks),
        names=tuple(trials.objectives[index].name for index in shown),
        logs=tuple(logs),
        groups=groups,
        trial_labels=trial_labels,
        marks=tuple(marks),
        bounds=bounds,
    )


def _objectives_to_show(advisor: Advisor) -> list[int]:
    """Return the indices of the target and of some others. Those with a bound get room first."""
    dataset = advisor.dataset
    indices = range(len(dataset.trials.objectives))
    target = next(index for index in indices if is_objective(dataset, index))
    bounded = dict(advisor.requirements.bounds)
    others = [index for index in indices if index != target]
    others.sort(key=lambda index: index not in bounded)
    return [target, *sorted(others[:_MOST_OTHER_OBJECTIVES])]


def _recommendations(advisor: Advisor, shown: Sequence[int]) -> Iterator[FrontMark]:
    """Yield a mark for each setting that the summary recommends.

    While several objectives are free, it recommends one for each. Those may be the same trial.
    """
    has_several_aims = len(free_objectives(advisor)) > 1
    aims = sorted(shown) if has_several_aims else shown[:1]
    names_by_trial: dict[int, list[str]] = {}
    for index in aims:
        model = objective_model(advisor.model, index)
        if model is None or not model.is_trusted:
            continue
        incumbent = incumbent_or_none(advisor.for_model(model))
        if incumbent is None:
            continue
        name = model.dataset.target_name
        if incumbent.dataset_row is None:
            predicted = _predicted_values(model, incumbent.row, shown)
            yield FrontMark(
                kind="recommended",
                name=f"Recommended for {name}",
                trial_number=None,
                label="Untried",
                values=predicted,
                can_be_loaded=index == shown[0],
            )
        else:
            number = int(model.dataset.trial_numbers[incumbent.dataset_row])
            names_by_trial.setdefault(number, []).append(name)

    for number, names in names_by_trial.items():
        name = f"Recommended for {listing(names)}"
        yield from _mark_of_trial(advisor, shown, number, "recommended", name)


def _compromise(advisor: Advisor, shown: Sequence[int]) -> Iterator[FrontMark]:
    """Yield the mark of the summary's compromise, if the qualifying trials leave one to make."""
    dataset = advisor.dataset
    front = pareto_front(dataset.trials, among=dataset.trial_rows[advisor.qualifying_trials()])
    trial_row = compromise_row(advisor) if len(front) > 1 else None
    if trial_row is not None:
        number = int(dataset.trials.trial_numbers[trial_row])
        yield from _mark_of_trial(advisor, shown, number, "compromise", "Compromise")


def _mark_of_trial(
    advisor: Advisor, shown: Sequence[int], number: int, kind: str, name: str
) -> Iterator[FrontMark]:
    """Yield a mark at what a trial gave, unless it lacks a value of some objective."""
    trials = advisor.dataset.trials
    [trial_row] = np.flatnonzero(trials.trial_numbers == number)
    values = np.array([trials.objectives[index].values[trial_row] for index in shown])
    if np.isfinite(values).all():
        [label] = labels_of_trials(trials, np.array([number]))
        yield FrontMark(kind, name, number, label, values)


def _predicted_values(model: TargetModel, row: Floats, shown: Sequence[int]) -> Floats:
    """Return what a run of a row in the model's space is expected to give in each objective."""
    values = []
    for index in shown:
        predictor = objective_model(model, index)
        assert predictor is not None  # Some trial has a value of each.
        rows = predictor.space.rows_from(model.space, row[None])
        values.append(predict_new_run(predictor, rows).mean[0])
    return np.array(values)


def _bounds(advisor: Advisor, shown: Sequence[int]) -> Iterator[FrontBound]:
    """Yield each finite end of the reader's bounds on the objectives that are shown."""
    ends_by_index = dict(advisor.requirements.bounds)
    for place, index in enumerate(shown):
        name = advisor.dataset.trials.objectives[index].name
        lowest, highest = ends_by_index.get(index, (-math.inf, math.inf))
        if math.isfinite(lowest):
            yield FrontBound(place, lowest, -1, f"Your bound: {name} ≥ {lowest:.12g}")
        if math.isfinite(highest):
            yield FrontBound(place, highest, 1, f"Your bound: {name} ≤ {highest:.12g}")

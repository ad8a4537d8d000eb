"""Builds the record of the Pareto front."""

from __future__ import annotations

import numpy as np

from optuna_pdp._advice.pareto import pareto_front
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._utils.arrays import sample_indices, spans_magnitudes
from optuna_pdp._views.captions import make_caption, nothing_to_draw
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import FrontRecord, Record

_MOST_OTHER_OBJECTIVES = 3  # each takes a panel of the Pareto front


def front_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the record of the trials' objectives, with those on the Pareto front set apart."""
    target_name = model.dataset.target_name
    trials = model.dataset.trials
    target_first = sorted(trials.objectives, key=lambda objective: objective.name != target_name)
    objectives = target_first[: 1 + _MOST_OTHER_OBJECTIVES]
    values = np.column_stack([objective.values for objective in objectives])
    has_values = np.isfinite(values).all(axis=1)
    if not has_values.any():
        return nothing_to_draw(model, "No trial has a value of every objective.")

    is_on_front = np.isin(np.arange(len(values)), pareto_front(trials))
    members_by_status = {
        "infeasible": has_values & ~trials.feasible,
        "feasible": has_values & trials.feasible & ~is_on_front,
        "front": is_on_front,
    }
    most_in_a_group = options.most_points // len(objectives)
    groups = {}
    for status, is_member in members_by_status.items():
        trial_rows = np.flatnonzero(is_member)
        trial_rows = trial_rows[sample_indices(len(trial_rows), most_in_a_group, seed=0)]
        groups[status] = (trials.trial_numbers[trial_rows], values[trial_rows])

    remarks = ["A trial is on the Pareto front if no feasible one beats it in every objective."]
    if any(is_member.sum() > most_in_a_group for is_member in members_by_status.values()):
        remarks.append("Points are a sample.")
    logs = [spans_magnitudes(column) and bool(column[0] > 0) for column in values[has_values].T]
    return FrontRecord(
        target_name=target_name,
        caption=make_caption(model, *remarks),
        names=tuple(objective.name for objective in objectives),
        logs=tuple(logs),
        groups=groups,
    )

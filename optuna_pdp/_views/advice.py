"""The views that answer: the summary, the Pareto front and failures."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._advice.front import pareto_front
from optuna_pdp._advice.render import body_html
from optuna_pdp._advice.summary import summarise
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.related import outcome_model
from optuna_pdp._utils.arrays import sample_indices, spans_magnitudes
from optuna_pdp._views.caption import caption, nothing_to_draw
from optuna_pdp._views.curves import curves_record
from optuna_pdp._views.options import Options
from optuna_pdp._views.recommended import applicable
from optuna_pdp._views.records import FrontRecord, Record, TextRecord

_MOST_OTHER_OBJECTIVES, _MOST_FAILURE_PANELS = 3, 4


def summary_record(analysis: Analysis, options: Options) -> TextRecord:
    summary = summarise([analysis], options.reader, applicable(analysis, options.required))
    return TextRecord(analysis.table.target_name, caption(analysis), body_html(summary))


def failures_record(analysis: Analysis, options: Options) -> Record:
    """Its model is not the page's, so its verdict is a remark."""
    failure = outcome_model(analysis, "failed")
    assert failure is not None
    found = curves_record(failure, replace(options, most_panels=_MOST_FAILURE_PANELS))
    words = found.caption
    return replace(found, caption=replace(words, remarks=(words.verdict, *words.remarks)))


def front_record(analysis: Analysis, options: Options) -> Record:
    table, trials = analysis.table, analysis.table.trials
    objectives = sorted(trials.objectives, key=lambda one: one.name != table.target_name)
    objectives = objectives[: 1 + _MOST_OTHER_OBJECTIVES]
    values = np.column_stack([objective.values for objective in objectives])
    known = np.isfinite(values).all(axis=1)
    if not known.any():
        return nothing_to_draw(analysis, "No trial has a value of every objective.")
    on_front = np.isin(np.arange(len(values)), pareto_front(trials))
    members = {
        "infeasible": known & ~trials.feasible,
        "feasible": known & trials.feasible & ~on_front,
        "front": on_front,
    }
    groups, is_sampled = {}, False
    for status, kept in members.items():
        rows = np.flatnonzero(kept)
        rows = rows[sample_indices(len(rows), options.most_points // len(objectives), seed=0)]
        groups[status], is_sampled = (
            (trials.trial_numbers[rows], values[rows]),
            is_sampled or len(rows) < kept.sum(),
        )
    words = caption(
        analysis,
        "No feasible trial beats one on the front in every objective.",
        "Points are a sample." if is_sampled else "",
    )
    logs = tuple(spans_magnitudes(column) and bool(column[0] > 0) for column in values[known].T)
    return FrontRecord(table.target_name, words, tuple(o.name for o in objectives), logs, groups)

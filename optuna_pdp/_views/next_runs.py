"""What to run next: promising trials, clarifying trials, and the space of a new study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from optuna_pdp._advice.acquisition import free_objectives, long_shots, promising_trials
from optuna_pdp._advice.clarifying import clarifying_trials
from optuna_pdp._advice.code import enqueue_lines
from optuna_pdp._advice.next_step import LONG_SHOTS, has_pruner
from optuna_pdp._advice.search_space import next_space_code
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._remedies import explain
from optuna_pdp._views.caption import caption
from optuna_pdp._views.options import Options
from optuna_pdp._views.recommended import applicable
from optuna_pdp._views.records import TableRecord
from optuna_pdp._words import short

_N_TRIALS = 10


def promising_record(analysis: Analysis, options: Options) -> TableRecord:
    required = Requirements(applicable(analysis, options.required).bounds)
    try:
        points = promising_trials(analysis, _N_TRIALS, required)
    except NoAnswerError as reason:
        return _sentence(analysis, explain(reason, options.reader))
    if not points:
        return _sentence(analysis, "No untried setting is likely to meet every limit and finish.")
    is_front = len(free_objectives(analysis, required)) > 1
    aim = "improve the Pareto front" if is_front else "beat the best so far"
    within = ", and each is likely to keep your bounds" if required.bounds else ""
    explanation = f"Together, these runs are the most likely to {aim}{within}."
    explanation += " They take no account of tolerances." * bool(options.required.tolerances)
    explanation += " Run them without the pruner." * has_pruner(analysis)
    is_long = long_shots(analysis, _N_TRIALS, required)
    record = _trials(analysis, points, explanation, _doubt(analysis))
    if not any(is_long):
        return record
    marks = ["Note", *("long shot" * one for one in is_long)]
    rows = tuple((*row, mark) for row, mark in zip(record.rows, marks, strict=True))
    return replace(record, rows=rows, explanation=f"{explanation} {LONG_SHOTS}")


def clarifying_record(analysis: Analysis, options: Options) -> TableRecord:
    try:
        points = clarifying_trials(analysis, _N_TRIALS)
    except NoAnswerError as reason:
        return _sentence(analysis, explain(reason, options.reader))
    if not points:
        return _sentence(analysis, "Every setting has been tried.")
    return _trials(analysis, points, "These runs would sharpen the curves most.", "")


def next_space_record(analysis: Analysis, options: Options) -> TableRecord:
    try:
        code = next_space_code(analysis)
    except NoAnswerError as reason:
        return _sentence(analysis, explain(reason, options.reader))
    name = analysis.table.target_name
    explanation = f"Ranges that probably hold the best {name}"
    explanation += ", whatever the other objectives." if analysis.table.is_one_of_several else "."
    return TableRecord(name, caption(analysis), explanation, _doubt(analysis), (), code=code)


def _doubt(analysis: Analysis) -> str:
    verdict = analysis.verdict
    return "" if verdict.trusted else f"This may be no better than a guess ({verdict.describe()})."


def _sentence(analysis: Analysis, text: str) -> TableRecord:
    return TableRecord(analysis.table.target_name, caption(analysis), text, "", ())


def _trials(
    analysis: Analysis, points: Sequence[Mapping[str, Any]], explanation: str, warning: str
) -> TableRecord:
    names, digits = tuple(analysis.table.space.columns_by_name), analysis.table.space.digits
    rows = [
        tuple(short(point[n], digits.get(n)) if n in point else "" for n in names)
        for point in points
    ]
    values = [
        tuple(v if isinstance(v := point.get(n, ""), (int, float, str)) else str(v) for n in names)
        for point in points
    ]
    return TableRecord(
        analysis.table.target_name,
        caption(analysis),
        explanation,
        warning,
        (names, *rows),
        (names, *values),
        enqueue_lines(points, has_pruner(analysis)),
    )

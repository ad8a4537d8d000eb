"""The recommendation under a reader's requirements, which several views speak of.

The views that answer: the summary, the Pareto front and failures.

What to run next: the outlook, promising and clarifying trials, and the space of a new study.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optuna_pdp._advice.acquisition import (
    aims_of,
    clarifying_trials,
    free_objectives,
    long_shots,
    promising_trials,
)
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.outlook import BATCH, outlook_of
from optuna_pdp._advice.pareto import pareto_front
from optuna_pdp._advice.ranges import Recommendation, recommend
from optuna_pdp._advice.search_space import enqueue_lines, next_space_code
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._analysis.related import is_objective, outcome_model
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._summary.answer import LONG_SHOTS, has_pruner, next_lines
from optuna_pdp._summary.render import body_html
from optuna_pdp._summary.summary import summarise
from optuna_pdp._utils.arrays import sample_indices, spans_magnitudes
from optuna_pdp._utils.messages import explain
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import short
from optuna_pdp._views.captions import caption, nothing_to_draw
from optuna_pdp._views.curves import curves_record
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import FrontRecord, Record, TableRecord, TextRecord


def applicable(model: TargetModel, required: Requirements) -> Requirements:
    """A link outlives a model. So a bound on the target itself rests until another target is
    picked, and so does whatever names an objective or a parameter that this model lacks."""
    others, names = other_objectives(model), numeric_names(model)
    return replace(
        required,
        bounds=tuple((index, ends) for index, ends in required.bounds if index in others),
        tolerances=tuple((name, w) for name, w in required.tolerances if w and name in names),
    )


def other_objectives(model: TargetModel) -> dict[int, str]:
    """The names of those that can have a bound, by index."""
    return {
        index: objective.name
        for index, objective in enumerate(model.dataset.trials.objectives)
        if np.isfinite(objective.values).any() and not is_objective(model.dataset, index)
    }


def numeric_names(model: TargetModel) -> list[str]:
    """The parameters that can have a tolerance."""
    space = model.space
    return [
        name
        for name, columns in space.columns_by_name.items()
        if all(isinstance(space.parameters[column], Numeric) for column in columns)
    ]


@cached
def recommended(advisor: Advisor) -> Recommendation | NoAnswerError:
    """Or why there is none. Both are kept, since every move of a setting asks again."""
    model = advisor.model
    try:
        return recommend(Advisor(model, applicable(model, advisor.requirements)))
    except NoAnswerError as reason:
        return reason.with_traceback(None)


_MOST_OTHER_OBJECTIVES, _MOST_FAILURE_PANELS = 3, 4


def summary_record(model: TargetModel, options: ViewOptions) -> TextRecord:
    summary = summarise([model], options.reader, applicable(model, options.required))
    return TextRecord(model.dataset.target_name, caption(model), body_html(summary))


def failures_record(model: TargetModel, options: ViewOptions) -> Record:
    """Its model is not the page's, so its verdict is a remark."""
    failure = outcome_model(model, "failed")
    assert failure is not None
    found = curves_record(failure, replace(options, most_panels=_MOST_FAILURE_PANELS))
    words = found.caption
    return replace(found, caption=replace(words, remarks=(words.verdict, *words.remarks)))


def front_record(model: TargetModel, options: ViewOptions) -> Record:
    dataset, trials = model.dataset, model.dataset.trials
    objectives = sorted(trials.objectives, key=lambda one: one.name != dataset.target_name)
    objectives = objectives[: 1 + _MOST_OTHER_OBJECTIVES]
    values = np.column_stack([objective.values for objective in objectives])
    known = np.isfinite(values).all(axis=1)
    if not known.any():
        return nothing_to_draw(model, "No trial has a value of every objective.")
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
        model,
        "No feasible trial beats one on the front in every objective.",
        "Points are a sample." if is_sampled else "",
    )
    logs = tuple(spans_magnitudes(column) and bool(column[0] > 0) for column in values[known].T)
    return FrontRecord(dataset.target_name, words, tuple(o.name for o in objectives), logs, groups)


_PRUNER_OFF = (
    "import optuna",
    "",
    "# The pruner would stop these early. After they have run, set study.pruner = pruner.",
    "if not isinstance(study.pruner, optuna.pruners.NopPruner):",  # or a second paste would lose it
    "    pruner, study.pruner = study.pruner, optuna.pruners.NopPruner()",
)


def outlook_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    """The action, as the summary words it."""
    required = applicable(model, options.required)
    try:
        outlook = outlook_of(Advisor(model, required), BATCH)
    except NoAnswerError as reason:
        return _sentence(model, explain(reason, options.reader))
    return _sentence(
        model, next_lines(Advisor(model, required), outlook, BATCH, options.reader)[-1]
    )


def pruned_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    dataset = model.dataset
    try:
        numbers = outlook_of(Advisor(model, applicable(model, options.required)), BATCH).pruned
    except NoAnswerError as reason:
        return _sentence(model, explain(reason, options.reader))
    if not numbers:
        return _sentence(model, "The model can name none that is likely to beat the best.")
    rows = [dataset.trial_numbers.tolist().index(number) for number in numbers]
    points = [params_at(dataset.space, positions) for positions in dataset.positions[rows]]
    explanation = "These may beat the best if they are run to the end. The likeliest is first."
    return _with_column(_trials(model, points, explanation, ""), "Trial", numbers)


def promising_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    required = _bounds(model, options)
    try:
        points = promising_trials(Advisor(model, required), BATCH)
    except NoAnswerError as reason:
        return _sentence(model, explain(reason, options.reader))
    if not points:
        return _sentence(model, "No untried setting is likely to meet every limit and finish.")
    is_front = len(free_objectives(Advisor(model, required))) > 1
    aim = "improve the Pareto front" if is_front else "beat the best so far"
    within = ", and each is likely to keep your bounds" if required.bounds else ""
    explanation = f"Together, these runs are the most likely to {aim}{within}."
    explanation += " They take no account of tolerances." * bool(options.required.tolerances)
    explanation += " Run them without the pruner." * has_pruner(model)
    is_long = long_shots(Advisor(model, required), BATCH)
    explanation += f" {LONG_SHOTS}" * any(is_long)
    record = _trials(model, points, explanation, _doubt(aims_of(Advisor(model, required))))
    marks = ["long shot" * one for one in is_long]
    return _with_column(record, "Note", marks) if any(marks) else record


def clarifying_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    try:
        points = clarifying_trials(model, BATCH)
    except NoAnswerError as reason:
        return _sentence(model, explain(reason, options.reader))
    if not points:
        return _sentence(model, "Every setting has been tried.")
    return _trials(model, points, "These runs would sharpen the curves most.", "")


def next_space_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    dataset, required = model.dataset, _bounds(model, options)
    try:
        lines = next_space_code(Advisor(model, required))
    except NoAnswerError as reason:
        return _sentence(model, explain(reason, options.reader))
    within = " within your bounds" * bool(required.bounds)
    is_one_sided = len(free_objectives(Advisor(model, required))) > 1
    alone = f", whatever the {'unbounded' if within else 'other'} objectives" * is_one_sided
    explanation = f"Ranges that probably hold the best {dataset.target_name}{within}{alone}."
    code = (
        f"# For the objective of a new study, not for {dataset.trials.study_name!r}.\n"
        f"# Trials that were proposed for that one may lie outside these ranges.\n{lines}"
    )
    warning = _doubt([model])
    return TableRecord(dataset.target_name, caption(model), explanation, warning, (), code=code)


def runs_code(model: TargetModel, points: Sequence[Mapping[str, Any]]) -> str:
    """It names its study, since these values need not fit the ranges of another."""
    name = model.dataset.trials.study_name
    owner = f"# For the study {name!r}, with the ranges that its objective has now."
    return "\n".join([owner, *_PRUNER_OFF * has_pruner(model), enqueue_lines(points)])


def _bounds(model: TargetModel, options: ViewOptions) -> Requirements:
    """Without tolerances, since a trial is run exactly as it is set."""
    return Requirements(applicable(model, options.required).bounds)


def _doubt(models: Sequence[TargetModel]) -> str:
    poor = [verdict_of(model).describe() for model in models if not verdict_of(model).trusted]
    return f"This may be no better than a guess ({poor[0]})." if poor else ""


def _sentence(model: TargetModel, text: str) -> TableRecord:
    return TableRecord(model.dataset.target_name, caption(model), text, "", ())


def _trials(
    model: TargetModel, points: Sequence[Mapping[str, Any]], explanation: str, warning: str
) -> TableRecord:
    names, digits = tuple(model.space.columns_by_name), model.space.digits
    rows = [
        tuple(short(point[n], digits.get(n)) if n in point else "" for n in names)
        for point in points
    ]
    values = [
        tuple(v if isinstance(v := point.get(n, ""), (int, float, str)) else str(v) for n in names)
        for point in points
    ]
    return TableRecord(
        model.dataset.target_name,
        caption(model),
        explanation,
        warning,
        (names, *rows),
        (names, *values),
        runs_code(model, points),
    )


def _with_column(record: TableRecord, heading: str, cells: Sequence[str | int]) -> TableRecord:
    """It comes first, so that no wide table pushes it out of sight."""
    column = (heading, *cells)
    return replace(
        record,
        rows=tuple((str(cell), *row) for cell, row in zip(column, record.rows, strict=True)),
        values=tuple((cell, *row) for cell, row in zip(column, record.values, strict=True)),
    )

"""Builds the records of the views that advise: what to use, where runs fail, what to run next.

Also here is what other views share with them: which of a reader's requirements apply to a model,
and the recommendation under those.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optuna_pdp._advice.acquisition import (
    clarifying_trials,
    free_objectives,
    long_shots,
    models_to_improve,
    promising_trials,
)
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.outlook import BATCH_SIZE, outlook_of
from optuna_pdp._advice.recommendation import Recommendation, recommend
from optuna_pdp._advice.search_space import next_space_code
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._analysis.related import is_objective, outcome_model
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._summary.answer import LONG_SHOTS_EXPLAINED, has_pruner, next_lines
from optuna_pdp._summary.render import body_html
from optuna_pdp._summary.summary import summarise
from optuna_pdp._utils.messages import explain
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import value_text
from optuna_pdp._views.captions import make_caption
from optuna_pdp._views.curves import curves_record
from optuna_pdp._views.enqueue import enqueue_code
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import Record, TableRecord, TextRecord

_MOST_FAILURE_PANELS = 4  # keeps the curves of failing to a side note


# What to use, and where runs fail


def summary_record(model: TargetModel, options: ViewOptions) -> TextRecord:
    """Return the model's summary as HTML."""
    advisor = applicable(Advisor(model, options.requirements))
    summary = summarise([advisor], options.reader)
    return TextRecord(model.dataset.target_name, make_caption(model), body_html(summary))


def failures_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the curves of the chance that a run fails."""
    failure_model = outcome_model(model, "failed")
    assert failure_model is not None
    record = curves_record(failure_model, replace(options, most_panels=_MOST_FAILURE_PANELS))
    # The page states the verdict of the target's model only, so this one's becomes a remark.
    remarks = (record.caption.verdict, *record.caption.remarks)
    return replace(record, caption=replace(record.caption, remarks=remarks))


# What to run next


def outlook_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    """Return the next action, as the summary words it."""
    advisor = applicable(Advisor(model, options.requirements))
    try:
        outlook = outlook_of(advisor, BATCH_SIZE)
    except NoAnswerError as reason:
        return _sentence_record(model, explain(reason, options.reader))
    action = next_lines(advisor, outlook, BATCH_SIZE, options.reader)[-1]
    return _sentence_record(model, action)


def pruned_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    """Return the table of the pruned trials that may be worth running to the end."""
    advisor = applicable(Advisor(model, options.requirements))
    try:
        trial_numbers = outlook_of(advisor, BATCH_SIZE).pruned
    except NoAnswerError as reason:
        return _sentence_record(model, explain(reason, options.reader))
    if not trial_numbers:
        return _sentence_record(model, "No pruned trial is likely to beat the best.")

    dataset = model.dataset
    all_numbers = dataset.trial_numbers.tolist()
    dataset_rows = [all_numbers.index(number) for number in trial_numbers]
    settings = [
        params_at(dataset.space, positions) for positions in dataset.positions[dataset_rows]
    ]
    explanation = "These may beat the best if they are run to the end. The likeliest is first."
    record = _settings_record(model, settings, explanation)
    # A trial that goes by its number stays a number in the CSV file.
    names = [dataset.trials.row_names.get(number, number) for number in trial_numbers]
    return _with_first_column(record, "Trial", names)


def promising_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    """Return the table of the batch of trials that is most likely to beat the best."""
    advisor = _with_bounds_only(Advisor(model, options.requirements))
    try:
        settings = promising_trials(advisor, BATCH_SIZE)
    except NoAnswerError as reason:
        return _sentence_record(model, explain(reason, options.reader))
    if not settings:
        return _sentence_record(
            model, "No untried setting is likely to meet every limit and finish."
        )

    has_several_aims = len(free_objectives(advisor)) > 1
    aim = "improve the Pareto front" if has_several_aims else "beat the best so far"
    sentences = [f"Together, these runs are the most likely to {aim}."]
    if advisor.requirements.bounds:
        sentences.append("Each is likely to stay within your bounds.")
    if options.requirements.tolerances:
        sentences.append("They ignore your tolerances.")
    if has_pruner(model):
        sentences.append("Run them without the pruner.")
    are_long_shots = long_shots(advisor, BATCH_SIZE)
    if any(are_long_shots):
        sentences.append(LONG_SHOTS_EXPLAINED)

    warning = _warning_if_untrusted(models_to_improve(advisor))
    record = _settings_record(model, settings, " ".join(sentences), warning)
    if not any(are_long_shots):
        return record
    notes = ["long shot" if is_long_shot else "" for is_long_shot in are_long_shots]
    return _with_first_column(record, "Note", notes)


def clarifying_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    """Return the table of the batch of trials that would narrow the bands most."""
    try:
        settings = clarifying_trials(model, BATCH_SIZE)
    except NoAnswerError as reason:
        return _sentence_record(model, explain(reason, options.reader))
    if not settings:
        return _sentence_record(model, "Every setting has been tried.")
    return _settings_record(
        model, settings, "These runs would reduce the curves' uncertainty most."
    )


def next_space_record(model: TargetModel, options: ViewOptions) -> TableRecord:
    """Return the code of a search space for a new study."""
    advisor = _with_bounds_only(Advisor(model, options.requirements))
    try:
        suggest_lines = next_space_code(advisor)
    except NoAnswerError as reason:
        return _sentence_record(model, explain(reason, options.reader))

    dataset = model.dataset
    has_bounds = bool(advisor.requirements.bounds)
    aim = f"the best {dataset.target_name}"
    if has_bounds:
        aim += " within your bounds"
    if len(free_objectives(advisor)) > 1:
        ignored = "unbounded" if has_bounds else "other"
        aim += f", whatever the {ignored} objectives"
    code = (
        f"# For the objective of a new study, not for {dataset.trials.latest_study_name!r}.\n"
        f"# Trials that were proposed for that one may lie outside these ranges.\n{suggest_lines}"
    )
    return TableRecord(
        target_name=dataset.target_name,
        caption=make_caption(model),
        explanation=f"Ranges that probably hold {aim}.",
        warning=_warning_if_untrusted([model]),
        rows=(),
        code=code,
    )


# The reader's requirements


def applicable(advisor: Advisor) -> Advisor:
    """Return the advisor with only those bounds and tolerances that apply to its model.

    A link outlives a model. So a bound on the target itself rests until another target is picked,
    and so does whatever names an objective or a parameter that this model lacks.
    """
    requirements = advisor.requirements
    boundable = other_objectives(advisor.model)
    bounds = tuple((index, ends) for index, ends in requirements.bounds if index in boundable)
    names = numeric_names(advisor.model)
    tolerances = tuple(
        (name, half_width)
        for name, half_width in requirements.tolerances
        if half_width and name in names
    )
    return Advisor(advisor.model, replace(requirements, bounds=bounds, tolerances=tolerances))


def _with_bounds_only(advisor: Advisor) -> Advisor:
    """Return the advisor with just its applicable bounds, since a trial runs exactly as set."""
    bounds = applicable(advisor).requirements.bounds
    return Advisor(advisor.model, Requirements(bounds))


def other_objectives(model: TargetModel) -> dict[int, str]:
    """Return the names of the objectives that can have a bound, by index."""
    return {
        index: objective.name
        for index, objective in enumerate(model.dataset.trials.objectives)
        if np.isfinite(objective.values).any() and not is_objective(model.dataset, index)
    }


def numeric_names(model: TargetModel) -> list[str]:
    """Return the names of the parameters that can have a tolerance."""
    space = model.space
    return [
        name
        for name, columns in space.columns_by_name.items()
        if all(isinstance(space.parameters[column], Numeric) for column in columns)
    ]


@cached
def recommendation_or_reason(advisor: Advisor) -> Recommendation | NoAnswerError:
    """Return the recommendation under the requirements that apply, or the reason for none.

    Either is kept, since the profiler asks again at every move of its setting.
    """
    try:
        return recommend(applicable(advisor))
    except NoAnswerError as reason:
        return reason.with_traceback(None)  # A traceback would keep its frames' arrays alive.


# Tables


def _warning_if_untrusted(models: Sequence[TargetModel]) -> str:
    """Warn of the first of these models that is not trusted, or return an empty text."""
    for model in models:
        verdict = verdict_of(model)
        if not verdict.is_trusted:
            return f"This may be no better than a guess ({verdict.describe()})."
    return ""


def _sentence_record(model: TargetModel, text: str) -> TableRecord:
    """Return a record that has a text and no table."""
    return TableRecord(model.dataset.target_name, make_caption(model), text, warning="", rows=())


def _settings_record(
    model: TargetModel, settings: Sequence[Mapping[str, Any]], explanation: str, warning: str = ""
) -> TableRecord:
    """Return a table with a row for each setting, and the code that enqueues them."""
    names = tuple(model.space.columns_by_name)
    digits = model.space.digits
    text_rows = [names]
    value_rows: list[tuple[Any, ...]] = [names]
    for params in settings:
        texts = [
            value_text(params[name], digits.get(name)) if name in params else "" for name in names
        ]
        text_rows.append(tuple(texts))
        value_rows.append(tuple(_csv_value(params.get(name, "")) for name in names))
    return TableRecord(
        target_name=model.dataset.target_name,
        caption=make_caption(model),
        explanation=explanation,
        warning=warning,
        rows=tuple(text_rows),
        values=tuple(value_rows),
        code=enqueue_code(model, settings),
    )


def _csv_value(value: object) -> int | float | str:
    """Return a number or a text as it is, and any other choice as a text."""
    return value if isinstance(value, (int, float, str)) else str(value)


def _with_first_column(
    record: TableRecord, heading: str, cells: Sequence[str | int]
) -> TableRecord:
    """Return the table with another column. It comes first, so no wide table can hide it."""
    column = (heading, *cells)
    return replace(
        record,
        rows=tuple((str(cell), *row) for cell, row in zip(column, record.rows, strict=True)),
        values=tuple((cell, *row) for cell, row in zip(column, record.values, strict=True)),
    )

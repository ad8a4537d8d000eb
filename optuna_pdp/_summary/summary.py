"""What a colleague reads first: one screen, with the answer on top."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from optuna_pdp._advice.acquisition import free_objectives
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import check_has_goal
from optuna_pdp._advice.outlook import BATCH, Outlook, outlook_of
from optuna_pdp._advice.ranges import Recommendation, recommend
from optuna_pdp._analysis.diagnostics import notes_of, verdict_of
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._analysis.related import objective_model
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS, Requirements
from optuna_pdp._data.targets import Response
from optuna_pdp._summary.answer import answer_lines, best_so_far, next_lines
from optuna_pdp._summary.render import Chapter, Part, Summary, text_lines
from optuna_pdp._summary.tables import (
    Data,
    ParameterTable,
    compromise_data,
    outlook_data,
    target_data,
    trade_off_parts,
    without_trials,
)
from optuna_pdp._utils.messages import Reader, explain
from optuna_pdp._utils.text import counted, listing

_MOST_LINES, _FEWEST_ROWS = 25, 3
_AIMS = {"minimize": " (lower is better)", "maximize": " (higher is better)", None: ""}
_MEANINGS = {"good": "good", "fair": "fair, so read trends and not details", "none": "none"}


class _Told(NamedTuple):
    abridged: Chapter  # to fit a screen
    whole: Chapter
    data: Data


def summarise(
    models: Sequence[TargetModel],
    reader: Reader = Reader.SCRIPT,
    required: Requirements = NO_REQUIREMENTS,
    is_joint: bool = True,
) -> Summary:
    """If `is_joint`, the objectives of one study share a chapter, unless only one is free."""
    several = [
        one for one in models if is_joint and len(free_objectives(Advisor(one, required))) > 1
    ]
    told = [_trade_offs(Advisor(several[0], required), reader)] if several else []
    told += [_one_target(Advisor(one, required), reader) for one in models if one not in several]
    return Summary(tuple(t.abridged for t in told), tuple(t.whole for t in told), told[0].data)


def _one_target(advisor: Advisor, reader: Reader) -> _Told:
    model = advisor.model

    def chapter(n_rows: int, notes: Sequence[str]) -> Chapter:
        parts = [Part(answer, is_warning=not is_trusted)] if answer else []
        parts += [table.part(n_rows, reader)] if table else []
        last = Part((trust, *notes, *closing), is_warning=not (is_trusted or answer))
        return Chapter(_title(model, [model.dataset.response]), (*parts, last))

    is_trusted, (answer, chosen) = model.is_trusted, _answer(advisor, reader)
    table = ParameterTable.of(model, chosen) if is_trusted else None
    trust = f"Trust: {_MEANINGS[verdict_of(model).level]}. {_grounds(model)}"
    outlook = _outlook(advisor)
    closing = next_lines(advisor, outlook, BATCH, reader) if answer else []
    data = target_data(advisor, chosen, reader) | {"outlook": outlook_data(outlook)}
    wordings, n_all = list(_wordings(model, reader)), len(model.space.parameters)
    # A note's full text is worth more than a minor parameter's row, but less than a major one's.
    for fewest, notes in [(6, wordings[0]), *((_FEWEST_ROWS, notes) for notes in wordings)]:
        for n_rows in range(min(n_all, _MOST_LINES), min(n_all, fewest) - 1, -1):
            if len(list(text_lines(abridged := chapter(n_rows, notes)))) <= _MOST_LINES:
                return _Told(abridged, chapter(n_all, wordings[0]), data)
    return _Told(abridged, chapter(n_all, wordings[0]), data)


def _trade_offs(advisor: Advisor, reader: Reader) -> _Told:
    model = advisor.model
    objectives = model.dataset.trials.objectives
    found = (objective_model(model, index) for index in range(len(objectives)))
    models, title = [other_model for other_model in found if other_model], _title(model, objectives)
    levels = listing(
        f"{verdict_of(m).level} for {m.dataset.target_name} ({verdict_of(m).score(briefly=True)})"
        for m in models
    )
    is_fair = any(verdict_of(other_model).level == "fair" for other_model in models)
    lines = [f"Trust: {levels}.{' Where it is fair, read trends and not details.' * is_fair}"]
    concerned: dict[str, list[str]] = {}
    for other_model in models:
        for note in notes_of(other_model):
            concerned.setdefault(note.text(reader), []).append(other_model.dataset.target_name)
    for text, names in concerned.items():
        lines.append(f"Note{'' if len(names) == len(models) else f' on {listing(names)}'}: {text}")
    outlook = _outlook(advisor)
    last = Part((*lines, *next_lines(advisor, outlook, BATCH, reader)))
    abridged, whole = trade_off_parts(advisor, models, reader)
    each = [
        target_data(
            advisor.for_model(m), _answer(advisor.for_model(m), reader)[1], reader, ["space"]
        )
        for m in models
    ]
    data = without_trials(list(concerned)) | {
        "n_trials": len(model.dataset.rows),
        "trust": min((one["trust"] for one in each), key=["none", "fair", "good"].index),
        "outlook": outlook_data(outlook),
        "objectives": each,
        "compromise": compromise_data(advisor),
    }
    return _Told(Chapter(title, (*abridged, last)), Chapter(title, (*whole, last)), data)


def _title(model: TargetModel, targets: Sequence[Response]) -> str:
    dataset = model.dataset
    names = (
        f"{one.name}{_AIMS[None if one.kind == 'placeholder' else one.direction]}"
        for one in targets
    )
    n_infeasible = int(np.sum(~dataset.feasible & dataset.is_final))
    infeasible = f", {n_infeasible:,} of them infeasible" if n_infeasible else ""
    return f"{listing(names)}, from {counted(len(dataset.rows), 'trial')}{infeasible}"


def _grounds(model: TargetModel) -> str:
    verdict = verdict_of(model)
    if verdict.r2 is None:
        return f"There is no R²: {verdict.why_undefined}."
    score, but = verdict.score(), f"; {verdict.caveat}" if verdict.caveat else ""
    return f"{score[0].upper()}{score[1:]}, where 1 is perfect and 0 a blind guess{but}."


def _wordings(model: TargetModel, reader: Reader) -> Iterator[list[str]]:
    """The notes, ever shorter. No caution is ever dropped."""
    notes = notes_of(model)
    yield [f"Note: {note.text(reader)}" for note in notes]
    for texts in (
        [note.text(reader) if note.is_caution else note.brief for note in notes],
        [note.brief for note in notes],
        [note.brief for note in notes if note.is_caution],
    ):
        yield [f"Notes: {' '.join(texts)}"] if texts else []


def _answer(advisor: Advisor, reader: Reader) -> tuple[tuple[str, ...], Recommendation | None]:
    model = advisor.model
    try:
        check_has_goal(model.dataset, "advice")
    except NoAnswerError:
        return (), None
    if not model.is_trusted:
        return ("No advice yet.", best_so_far(advisor)), None
    try:
        chosen = recommend(advisor)
    except NoAnswerError as reason:
        return (explain(reason, reader), best_so_far(advisor)), None
    return tuple(answer_lines(advisor, chosen)), chosen


def _outlook(advisor: Advisor) -> Outlook | None:
    try:
        return outlook_of(advisor, BATCH)
    except NoAnswerError:
        return None

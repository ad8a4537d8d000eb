"""Puts a summary together: what a colleague reads first, on one screen and with the answer on top.

A chapter has the answer, a table of the parameters, the trust with the notes, and the next action.
`answer` has the sentences, `tables` the tables and the data, and `render` the layout.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from optuna_pdp._advice.acquisition import free_objectives
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import check_has_goal
from optuna_pdp._advice.outlook import BATCH_SIZE, Outlook, outlook_of
from optuna_pdp._advice.profiles import averager_of
from optuna_pdp._advice.recommendation import RecommendationDetails, recommendation_details
from optuna_pdp._analysis.diagnostics import notes_of, verdict_of
from optuna_pdp._analysis.importance import ranked_columns
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._analysis.partial_dependence import (
    AbsentError,
    DependenceOnGrid,
    Grid,
    partial_dependence,
)
from optuna_pdp._analysis.related import objective_model
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.targets import Response
from optuna_pdp._summary.answer import answer_lines, best_so_far, next_lines
from optuna_pdp._summary.disagreement import why_flat_curves_matter, why_not_the_curves_best
from optuna_pdp._summary.render import Chapter, Part, Summary, text_lines
from optuna_pdp._summary.tables import (
    Data,
    ParameterTable,
    compromise_data,
    empty_summary_data,
    outlook_data,
    target_data,
    trade_off_table,
)
from optuna_pdp._utils.messages import Note, Reader, explain
from optuna_pdp._utils.text import counted, listing

_MOST_LINES = 25  # one screen of a terminal
_MAJOR_PARAMETERS = 6  # their rows are worth more than the full text of the notes
_FEWEST_PARAMETERS = 3  # their rows stay, even if the summary then overflows the screen

_DIRECTION_HINTS = {"minimize": " (lower is better)", "maximize": " (higher is better)", None: ""}
_TRUST_LEVELS = ["none", "fair", "good"]  # from the least


class _ChapterForms(NamedTuple):
    """One chapter in the three forms that a summary offers."""

    abridged: Chapter  # to fit a screen
    unabridged: Chapter
    data: Data


class _Answer(NamedTuple):
    """The first lines of a chapter, and the recommendation if they give one."""

    lines: tuple[str, ...]  # none for a target that cannot be improved
    details: RecommendationDetails | None = None


def summarise(
    advisors: Sequence[Advisor],
    reader: Reader = Reader.SCRIPT,
) -> Summary:
    """Return the summary of some models of one study, with a chapter for each.

    The objectives share one chapter, unless an advisor has only one of them to improve.
    The summary's data is that of the first chapter.
    """
    together = []
    alone = []
    for advisor in advisors:
        if len(free_objectives(advisor)) > 1:
            together.append(advisor)
        else:
            alone.append(advisor)

    chapters = [_chapter_of_objectives(together[0], reader)] if together else []
    chapters += [_chapter_of_target(advisor, reader) for advisor in alone]
    abridged = tuple(chapter.abridged for chapter in chapters)
    unabridged = tuple(chapter.unabridged for chapter in chapters)
    return Summary(abridged, unabridged, chapters[0].data)


# One target


def _chapter_of_target(advisor: Advisor, reader: Reader) -> _ChapterForms:
    """Return the chapter on one target. Its abridged form is the longest that fits a screen."""
    model = advisor.model
    is_trusted = model.is_trusted
    title = _title(model.dataset, [model.dataset.response])
    answer = _answer(advisor, reader)
    table = ParameterTable.of(model, answer.details) if is_trusted else None
    trust = _trust_line(model)
    outlook = _outlook_or_none(advisor)
    closing = next_lines(advisor, outlook, BATCH_SIZE, reader) if answer.lines else []

    def chapter_with(n_rows: int, notes: Sequence[str]) -> Chapter:
        parts = []
        if answer.lines:
            parts.append(Part(answer.lines, is_warning=not is_trusted))
        if table:
            parts.append(table.part(n_rows, reader))
        # A lack of trust is stressed once: in the answer, if there is one.
        is_warning = not is_trusted and not answer.lines
        parts.append(Part((trust, *notes, *closing), is_warning=is_warning))
        return Chapter(title, tuple(parts))

    n_parameters = len(model.space.parameters)
    notes = _notes_to_show(advisor, has_recommendation=answer.details is not None)
    wordings = _wordings_of_notes([("", note) for note in notes], reader)
    abridged = _longest_that_fits(chapter_with, n_parameters, wordings)

    data = target_data(model, answer.details, reader)
    data["outlook"] = outlook_data(advisor.dataset.trials, outlook)
    return _ChapterForms(abridged, chapter_with(n_parameters, wordings[0]), data)


def _trust_line(model: TargetModel) -> str:
    """Return the sentences on how far to trust one model, with its R²."""
    verdict = verdict_of(model)
    sentences = [f"Trust: {verdict.level}.", verdict.score_sentence()]
    if verdict.caveat:
        sentences.append(f"{verdict.caveat[0].upper()}{verdict.caveat[1:]}.")
    if verdict.level == "fair":
        sentences.append("Read trends, not details.")
    return " ".join(sentences)


# Several objectives


def _chapter_of_objectives(advisor: Advisor, reader: Reader) -> _ChapterForms:
    """Return the chapter on the trade-off between all objectives of the advisor's study."""
    objectives = advisor.dataset.trials.objectives
    models_or_none = [objective_model(advisor.model, index) for index in range(len(objectives))]
    models = [model for model in models_or_none if model is not None]

    title = _title(advisor.dataset, objectives)
    table = trade_off_table(advisor, models, reader)
    trust = _joint_trust_line(models)
    outlook = _outlook_or_none(advisor)
    closing = next_lines(advisor, outlook, BATCH_SIZE, reader)

    def chapter_with(n_rows: int, notes: Sequence[str]) -> Chapter:
        return Chapter(title, (table.part(n_rows), Part((trust, *notes, *closing))))

    n_parameters = len(table.parameter_rows)
    notes_by_target = {
        model.dataset.target_name: _notes_to_show(advisor.for_model(model), has_recommendation=True)
        for model in models
    }
    wordings = _wordings_of_notes(_with_their_targets(notes_by_target), reader)
    abridged = _longest_that_fits(chapter_with, n_parameters, wordings)

    objectives_data = []
    for model in models:
        details = _answer(advisor.for_model(model), reader).details
        objectives_data.append(target_data(model, details, reader, kinds=["space"]))
    trust_levels = [objective["trust"] for objective in objectives_data]
    note_texts = [text for objective in objectives_data for text in objective["notes"]]
    data = empty_summary_data(list(dict.fromkeys(note_texts)))
    data["n_trials"] = len(advisor.dataset.rows)
    data["trust"] = min(trust_levels, key=_TRUST_LEVELS.index)
    data["outlook"] = outlook_data(advisor.dataset.trials, outlook)
    data["objectives"] = objectives_data
    data["compromise"] = compromise_data(advisor)
    return _ChapterForms(abridged, chapter_with(n_parameters, wordings[0]), data)


def _joint_trust_line(models: Sequence[TargetModel]) -> str:
    """Return the sentences on how far to trust each objective's model."""
    verdicts = [verdict_of(model) for model in models]
    levels = listing(
        f"{verdict.level} for {model.dataset.target_name} ({verdict.describe_score(briefly=True)})"
        for model, verdict in zip(models, verdicts, strict=True)
    )
    line = f"Trust: {levels}. R² says how well the model predicts unseen trials (1 is perfect)."
    if any(verdict.level == "fair" for verdict in verdicts):
        line += " Where trust is fair, read trends only."
    return line


def _with_their_targets(notes_by_target: dict[str, list[Note]]) -> list[tuple[str, Note]]:
    """Return each note once, with the names of its objectives unless it concerns them all."""
    note_by_text: dict[str, Note] = {}
    names_by_text: dict[str, list[str]] = {}
    for target_name, notes in notes_by_target.items():
        for note in notes:
            note_by_text.setdefault(note.finding, note)
            names_by_text.setdefault(note.finding, []).append(target_name)

    named_notes = []
    for text, names in names_by_text.items():
        concerns_all = len(names) == len(notes_by_target)
        named_notes.append(("" if concerns_all else listing(names), note_by_text[text]))
    return named_notes


# What both kinds of chapter need


def _notes_to_show(advisor: Advisor, has_recommendation: bool) -> list[Note]:
    """Return the model's notes, after those on why its curves seem to disagree with the summary."""
    model = advisor.model
    remarks = []
    if model.is_trusted:
        curves = _major_curves(model)
        # The curves ignore a user's conditions, so under those a difference needs no reason.
        if has_recommendation and advisor.requirements == NO_REQUIREMENTS:
            remarks.append(why_not_the_curves_best(advisor, curves))
        remarks.append(why_flat_curves_matter(model, curves))
    return [note for note in (*remarks, *notes_of(model)) if note is not None]


def _major_curves(model: TargetModel) -> list[DependenceOnGrid]:
    """Return the curves of the most important parameters, as `plot_pdp` draws them by default."""
    averager = averager_of(model, "trials")
    curves = []
    for column in ranked_columns(model)[:_MAJOR_PARAMETERS]:
        with contextlib.suppress(AbsentError):
            curves.append(partial_dependence(averager, Grid.of(model, (column,)), band="auto"))
    return curves


def _longest_that_fits(
    chapter_with: Callable[[int, Sequence[str]], Chapter],
    n_parameters: int,
    wordings: list[list[str]],
) -> Chapter:
    """Return the fullest layout of a chapter that fits a screen, or else the shortest."""
    for n_rows, notes in _ever_shorter_layouts(n_parameters, wordings):
        chapter = chapter_with(n_rows, notes)
        if len(list(text_lines(chapter))) <= _MOST_LINES:
            break
    return chapter


def _ever_shorter_layouts(
    n_parameters: int, wordings: list[list[str]]
) -> Iterator[tuple[int, list[str]]]:
    """Yield pairs of a number of parameters' rows and a wording of the notes, the best first."""
    most_rows = min(n_parameters, _MOST_LINES)
    # A note's full text is worth more than a minor parameter's row, but less than a major one's.
    for n_kept in (_MAJOR_PARAMETERS, _FEWEST_PARAMETERS):
        fewest_rows = min(n_parameters, n_kept)
        # No note is dropped to keep a row.
        for notes in wordings if n_kept == _FEWEST_PARAMETERS else wordings[:-1]:
            for n_rows in reversed(range(fewest_rows, most_rows + 1)):
                yield n_rows, notes


def _wordings_of_notes(notes: Sequence[tuple[str, Note]], reader: Reader) -> list[list[str]]:
    """Return the notes' lines in four wordings, ever shorter. No caution is ever dropped.

    Each note comes with the names of the objectives that it concerns, or with "" for all.
    """
    a_line_each = []
    cautions_in_full = []
    all_brief = []
    cautions_only = []
    for names, note in notes:
        heading = f"Note on {names}" if names else "Note"
        a_line_each.append(f"{heading}: {note.text(reader)}")
        prefix = f"For {names}: " if names else ""
        cautions_in_full.append(prefix + (note.text(reader) if note.is_caution else note.brief))
        all_brief.append(prefix + note.brief)
        if note.is_caution:
            cautions_only.append(prefix + note.brief)

    wordings = [a_line_each]
    for texts in (cautions_in_full, all_brief, cautions_only):
        wordings.append([f"Notes: {' '.join(texts)}"] if texts else [])
    return wordings


def _title(dataset: Dataset, responses: Sequence[Response]) -> str:
    """Return a chapter's title: its targets with their directions, and the number of trials."""
    names = []
    for response in responses:
        direction = None if response.kind == "placeholder" else response.direction
        names.append(f"{response.name}{_DIRECTION_HINTS[direction]}")
    title = f"{listing(names)}, {counted(len(dataset.rows), 'trial')}"
    n_infeasible = int(np.sum(~dataset.feasible & dataset.is_final))
    if n_infeasible:
        title += f", {n_infeasible:,} of them infeasible"
    return title


def _answer(advisor: Advisor, reader: Reader) -> _Answer:
    """Return the recommendation with its sentences, or the sentences on why there is none."""
    try:
        check_has_goal(advisor.dataset, "advice")
    except NoAnswerError:
        return _Answer(())
    if not advisor.model.is_trusted:
        return _Answer(("No advice yet.", best_so_far(advisor)))
    try:
        details = recommendation_details(advisor)
    except NoAnswerError as reason:
        return _Answer((explain(reason, reader), best_so_far(advisor)))
    return _Answer(tuple(answer_lines(advisor, details, reader)), details)


def _outlook_or_none(advisor: Advisor) -> Outlook | None:
    try:
        return outlook_of(advisor, BATCH_SIZE)
    except NoAnswerError:
        return None

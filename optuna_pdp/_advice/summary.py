"""What a colleague reads first: one screen, with the answer on top."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from optuna_pdp._advice.answer import answer_lines, best_so_far
from optuna_pdp._advice.goal import check_has_goal, is_one_of_several
from optuna_pdp._advice.parameter_table import ParameterTable
from optuna_pdp._advice.recommendation import Recommendation, recommend
from optuna_pdp._advice.reruns import tied_for_best
from optuna_pdp._advice.text import Chapter, Part, Summary, parts_as_html, text_lines
from optuna_pdp._advice.trade_offs import trade_offs
from optuna_pdp._advice.trust import remedy_for_poor_fit, title_of, trust_line
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError, can_draw
from optuna_pdp._analysis.notes import notes_of, spoiling_option
from optuna_pdp._remedies import RUN_PROMISING, Reader, explain

_MOST_LINES, _FEWEST_ROWS = 25, 3
_LONG_WAIT = 20  # trials since the best


def summarise(analyses: Sequence[Analysis], reader: Reader = Reader.SCRIPT) -> Summary:
    """The objectives of one study share a chapter."""
    several = [analysis for analysis in analyses if is_one_of_several(analysis)]
    pairs = [trade_offs(several[0], reader)] if several else []
    pairs += [_chapters(analysis, reader) for analysis in analyses if analysis not in several]
    return Summary(tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs))


def summary_html(analysis: Analysis, reader: Reader) -> str:
    """Without its title."""
    [chapter] = summarise([analysis], reader)._unabridged
    return parts_as_html(chapter)


def _chapters(analysis: Analysis, reader: Reader) -> tuple[Chapter, Chapter]:
    """One that is abridged to fit a screen, and the whole."""

    def chapter(n_rows: int, notes: Sequence[str]) -> Chapter:
        parts = [Part(answer, is_warning=not is_trusted)] if answer else []
        parts += [table.part(n_rows, reader)] if table else []
        lines = (trust_line(analysis), *notes, *closing)
        return Chapter(
            title_of(analysis), (*parts, Part(lines, is_warning=not (is_trusted or answer)))
        )

    is_trusted, (answer, chosen) = analysis.verdict.trusted, _answer(analysis, reader)
    table = ParameterTable.of(analysis, chosen) if is_trusted else None
    closing = [_what_next(analysis, reader)] if answer else []
    wordings, n_all = list(_wordings(analysis, reader)), len(analysis.table.space.parameters)
    # A note's full text is worth more than a minor parameter's row, but less than a major one's.
    for fewest, notes in [(6, wordings[0]), *((_FEWEST_ROWS, notes) for notes in wordings)]:
        for n_rows in range(min(n_all, _MOST_LINES), min(n_all, fewest) - 1, -1):
            if len(list(text_lines(abridged := chapter(n_rows, notes)))) <= _MOST_LINES:
                return abridged, chapter(n_all, wordings[0])
    return abridged, chapter(n_all, wordings[0])


def _wordings(analysis: Analysis, reader: Reader) -> Iterator[list[str]]:
    """The notes, ever shorter. No caution is ever dropped."""
    notes = notes_of(analysis)
    yield [f"Note: {note.text(reader)}" for note in notes]
    for texts in (
        [note.text(reader) if note.is_caution else note.brief for note in notes],
        [note.brief for note in notes],
        [note.brief for note in notes if note.is_caution],
    ):
        yield [f"Notes: {' '.join(texts)}"] if texts else []


def _answer(analysis: Analysis, reader: Reader) -> tuple[tuple[str, ...], Recommendation | None]:
    try:
        check_has_goal(analysis.table, "advice")
    except NoAnswerError:
        return (), None
    if not analysis.verdict.trusted:
        return ("No advice yet.", best_so_far(analysis)), None
    try:
        chosen = recommend(analysis)
    except NoAnswerError as reason:
        return (explain(reason, reader), best_so_far(analysis)), None
    return tuple(answer_lines(analysis, chosen)), chosen


def _what_next(analysis: Analysis, reader: Reader) -> str:
    table, trials = analysis.table, analysis.table.trials
    if not analysis.verdict.trusted or spoiling_option(analysis):
        return remedy_for_poor_fit(analysis)
    line = (
        RUN_PROMISING.after("Next:", reader)
        if can_draw(analysis.fitted)
        else "Next: run more trials."
    )
    if trials.is_chronological and len(best := tied_for_best(analysis)):
        n_later = np.sum(trials.trial_numbers > table.trial_numbers[best].min())
        line += f" The last {n_later:,} trials found nothing better." * bool(n_later >= _LONG_WAIT)
    return line

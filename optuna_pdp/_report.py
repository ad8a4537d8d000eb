"""Writes the report: one HTML file on a study, which opens offline and prints on paper.

It has the views of the dashboard's page, under the same five questions. A file cannot compute, so
it holds the choices that a reader is likely to make.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import re
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from html import escape
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from optuna.study import Study
from plotly.offline import get_plotlyjs

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.importance import ranked_pairs, shares_in_space
from optuna_pdp._analysis.model import TargetModel, fit_study
from optuna_pdp._data.dataset import NoTrialsError
from optuna_pdp._data.trials import Trials
from optuna_pdp._options import FitOptions
from optuna_pdp._plotly.style import GRID, Medium
from optuna_pdp._request import study_fit_of
from optuna_pdp._study_model import StudyModel
from optuna_pdp._summary.summary import summarise
from optuna_pdp._utils.messages import Reader, explain
from optuna_pdp._utils.runtime import progress
from optuna_pdp._utils.text import counted, html_table
from optuna_pdp._views.captions import make_caption
from optuna_pdp._views.comparison import other_baselines
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import CurvesRecord, Record, TableRecord
from optuna_pdp._views.registry import VIEWS, View
from optuna_pdp._web import PLOTLY_CONFIG, figure_for_page, to_json

# The headings, by the anchor of their section. The dashboard's page has the same.
QUESTIONS = {
    "use": "What should I use?",
    "effects": "What does each parameter do?",
    "matters": "What matters?",
    "trust": "Can I trust it?",
    "next": "What next?",
}

_MOST_SURFACES = 4  # for each objective; the pairs grow with the square of the parameters
_LEAST_SHARE = 0.02  # total Sobol index; a surface would be flat along a parameter with less
_PANELS_IN_A_ROW = 4  # curves are divided between sheets of paper in whole rows
_PANELS_ON_A_SHEET = 12  # more curves than this do not fit on one sheet
_COLUMNS_ON_A_SHEET = 8  # a table with more may be turned on its side
_FONT_SIZE = 14  # paper takes a figure at 70%, where this font has 7 points
_WIDE = Medium(width=960, font_size=_FONT_SIZE)
_HALF = Medium(width=480, font_size=_FONT_SIZE)

_OTHER_FORMATS = (".pdf", ".png", ".svg", ".jpg", ".docx", ".pptx", ".xlsx", ".csv", ".json", ".md")
_BETWEEN_WORDS = re.compile(r"(?<=[_./])(?=[^\W\d])|(?<=[a-z])(?=[A-Z])")
_AXIS = {"gridcolor": GRID}
_TEMPLATE = {"layout": {"plot_bgcolor": "#f3f5f9", "xaxis": _AXIS, "yaxis": _AXIS}}
# Contours, because a browser allows a page only a few 3D scenes.
_VIEW_OPTIONS = ViewOptions(kind="contour", reader=Reader.REPORT)
# On the page these curves are a choice of "Average over". A file has no controls.
_RETUNED_CURVES = replace(
    VIEWS["curves"],
    title="With the Rest Retuned",
    how_to_read="Each curve is the best result that can be reached at each value of one parameter.",
    occasion="Shows where a parameter is good if you tune the others again to suit it.",
)


class _Chapter(NamedTuple):
    """The views of one section that concern one target, or all of them."""

    key: str  # ends its anchor
    subject: str
    views: Sequence[str]  # as HTML, which is empty where a view does not apply


def write_report(study: Study | Sequence[Study] | StudyModel, path: str | os.PathLike[str]) -> None:
    """Write the summary, the figures and the advice on a study to one HTML file.

    The file opens offline and prints on A4. It holds the trials' parameters and values.

    Args:
        study: A study, to report on each of its objectives with the default options of
            :func:`fit`. A list of studies of one objective is pooled, as by :func:`fit`. Or a
            :class:`StudyModel`, to report on that model.
        path: The file to write. An existing one is replaced only when the new one is whole, and
            keeps its permissions.

    Raises:
        ValueError: If the file cannot be written, if its suffix is that of another format, such
            as ``.pdf``, or if the study has no trials to model.
        TypeError: If ``study`` is no study, no list of studies and no model.

    Example:
        >>> from pathlib import Path
        >>> import optuna
        >>> import optuna_pdp
        >>> def objective(trial):
        ...     return (trial.suggest_float("x", 0, 1) - 0.3) ** 2
        >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        >>> study.optimize(objective, n_trials=20)
        >>> optuna_pdp.write_report(study, "report.html")
        >>> "What should I use?" in Path("report.html").read_text(encoding="utf-8")
        True
    """
    destination = checked_destination(Path(path))
    study_fit = (
        study_fit_of(study) if isinstance(study, StudyModel) else fit_study(study, FitOptions())
    )
    write_report_of_models(study_fit.models(), study_fit.problems, destination, show_progress=False)


def write_report_of_models(
    models: Sequence[TargetModel],
    problems: Sequence[NoTrialsError],
    destination: Path,
    show_progress: bool,
) -> None:
    """Write the report on some models of one study. `problems` say why other targets have none."""
    if not models:
        first = problems[0]
        raise NoTrialsError(f"{first.problem} Run some trials first.", first.remedy)
    with progress(show_progress, "Report", len(models)) as step:
        html = "".join(_document(models, problems, step))
    _write_atomically(destination, html.encode(errors="replace"))


# The file


def checked_destination(path: Path) -> Path:
    """Return the absolute path for a report, or raise a `ValueError` if none can be written there.

    Callers check this before they fit, so that a mistyped path costs no time.
    """
    if path.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(
            f"A report is HTML, so name it {path.with_suffix('.html').name!r}. For a PDF, open "
            "that in a browser and print it."
        )
    try:
        path = path.expanduser().resolve()
        is_file_or_new = path.is_file() or not path.exists()
        is_writable = is_file_or_new and os.access(path.parent, os.W_OK)
    except OSError as error:
        raise _cannot_write(path, error.strerror) from None
    if not is_writable:
        raise _cannot_write(path, "it is no file in a folder that you may write to")
    return path


def _write_atomically(path: Path, content: bytes) -> None:
    """Write a temporary file beside `path` and rename it, so that `path` is never half written."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary.open("xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, temporary)  # first, since the old file may be private
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise _cannot_write(path, error.strerror) from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _cannot_write(path: Path, cause: str | None) -> ValueError:
    return ValueError(f"Cannot write {str(path)!r} ({cause}). Pick another name or folder.")


# What the report holds


def _document(
    models: Sequence[TargetModel],
    problems: Sequence[NoTrialsError],
    on_model_done: Callable[[], object],
) -> Iterator[str]:
    """Yield the whole HTML document, piece by piece."""
    trials = models[0].dataset.trials
    title = escape(trials.study_name)
    yield (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width"><title>{title}</title>'
        f'<link rel="icon" href="data:,"><style>{_static_text("report.css")}</style>'
        f"</head><body><h1>{_breakable(trials.study_name)}</h1>"
    )
    yield _paragraph(_dateline(trials))
    for problem in problems:
        yield _warning(explain(problem, Reader.REPORT))

    links = [_link(anchor, question) for anchor, question in QUESTIONS.items()]
    yield f"<nav>{''.join(links)}</nav>"
    if len(models) > 1:
        yield _contents(models)
    for anchor, chapters in _chapters_by_section(models, on_model_done).items():
        yield f'<h2 id="{anchor}">{QUESTIONS[anchor]}</h2>'
        if len(models) > 1 and anchor != "use":
            yield from _headed_chapters(anchor, chapters)
        else:
            yield _views_html(view for chapter in chapters for view in chapter.views)

    # Last, so that the summary shows before a browser has read these megabytes.
    yield f"<script>{get_plotlyjs()}</script>"
    yield f"<script>{_static_text('report.js')}</script></body></html>\n"


def _static_text(file_name: str) -> str:
    """Return the text of a file in the package's folder `static`."""
    folder = resources.files(__package__).joinpath("static")
    return folder.joinpath(file_name).read_text("utf-8")


def _dateline(trials: Trials) -> str:
    """Return the sentence that gives today's date, and how many trials are in each state."""
    counts = Counter(trials.states.tolist())
    if trials.constraints:
        is_infeasible = ~trials.feasible & (trials.states == "complete")
        counts["of the complete ones infeasible"] = int(np.sum(is_infeasible))
    total = counted(len(trials.states), "trial")
    by_state = ", ".join(f"{count:,} {state}" for state, count in counts.items())
    return f"Written on {date.today()} from {total}: {by_state}."


def _contents(models: Sequence[TargetModel]) -> str:
    """Return a line for each of several targets, with a link to its part of each section."""
    lines = []
    for index, model in enumerate(models):
        anchors = [anchor for anchor in QUESTIONS if anchor != "use"]
        name = _link(f"{anchors[0]}-{index}", model.dataset.target_name)
        links = [_link(f"{anchor}-{index}", QUESTIONS[anchor]) for anchor in anchors]
        lines.append(f"<li><b>{name}</b> {' '.join(links)}</li>")
    return f'<nav class="contents" aria-label="By objective"><ul>{"".join(lines)}</ul></nav>'


def _chapters_by_section(
    models: Sequence[TargetModel], on_model_done: Callable[[], object]
) -> dict[str, list[_Chapter]]:
    """Return the summary and every model's views, by the keys of `QUESTIONS`."""
    summary = summarise([Advisor(model) for model in models], Reader.REPORT)._repr_html_()
    level = 4 if len(models) > 1 else 3  # of a view's heading, which stands under a target's
    sections: dict[str, list[_Chapter]] = {anchor: [] for anchor in QUESTIONS}
    for index, model in enumerate(models):
        for anchor, views in _views_of_model(model, level).items():
            sections[anchor].append(_Chapter(str(index), model.dataset.target_name, views))
        on_model_done()

    def shared(*views: str) -> _Chapter:
        return _Chapter("all", "all objectives", views)

    def shared_view(name: str) -> str:
        return _view_html(VIEWS[name], models[0], level)

    sections["use"].append(shared(f'<div class="summary">{summary}</div>', shared_view("front")))
    sections["trust"].append(shared(shared_view("failures")))
    sections["next"].insert(0, shared(*map(shared_view, ("outlook", "unfinished", "promising"))))
    return sections


def _headed_chapters(anchor: str, chapters: Sequence[_Chapter]) -> Iterator[str]:
    """Yield links to those of a section's chapters that hold a view, then each under a heading."""
    by_id = {f"{anchor}-{chapter.key}": chapter for chapter in chapters if any(chapter.views)}
    links = [_link(chapter_id, chapter.subject) for chapter_id, chapter in by_id.items()]
    yield f'<p class="jumps">Go to: {" ".join(links)}</p>'
    for chapter_id, chapter in by_id.items():
        heading = f"<h3>For {_breakable(chapter.subject)}</h3>"
        yield f'<div class="chapter" id="{chapter_id}">{heading}{_views_html(chapter.views)}</div>'


def _views_of_model(model: TargetModel, level: int) -> dict[str, list[str]]:
    """Return the HTML of the views of one model's own target, by the keys of `QUESTIONS`."""

    def html(view: View, medium: Medium = _WIDE, **choices: Any) -> str:
        return _view_html(view, model, level, medium, **choices)

    effects = [html(VIEWS["curves"])]
    if not (why_no_best(model.target) or model.is_flat):
        effects.append(html(_RETUNED_CURVES, average_over="retuned"))
    effects += [html(VIEWS["surface"], _HALF, pair=pair) for pair in _pairs_to_draw(model)]

    matters = [] if model.options.family.why_no_ard else [html(VIEWS["importance"])]
    matters += [html(VIEWS["interactions"]), html(VIEWS["comparison"])]
    for trial_number, role in other_baselines(model).items():
        label = escape(model.dataset.trials.label(trial_number))
        handle = f"<summary>Compare with {label}, {role}</summary>"
        comparison = html(VIEWS["comparison"], baseline=model.dataset.trials.origin(trial_number))
        matters.append(f"<details>{handle}{comparison}</details>")

    has_one_panel = model.dataset.is_final.all()
    trust = [_verdict_html(model), html(VIEWS["quality"], _HALF if has_one_panel else _WIDE)]
    next_steps = [html(VIEWS["space"]), html(VIEWS["clarifying"])]
    return {"effects": effects, "matters": matters, "trust": trust, "next": next_steps}


def _verdict_html(model: TargetModel) -> str:
    """Return how far to trust a model, and every note on it."""
    caption = make_caption(model)
    style = "" if caption.is_trusted else ' class="warning"'
    level = f"<strong{style}>Trust: {verdict_of(model).level}.</strong>"
    notes = "".join(f"<li>{escape(note.text(Reader.REPORT))}</li>" for note in caption.notes)
    listed_notes = f"<ul>{notes}</ul>" if notes else ""
    return f'<div class="verdict"><p>{level} {escape(caption.verdict)}</p>{listed_notes}</div>'


def _pairs_to_draw(model: TargetModel) -> list[tuple[str, str]]:
    """Return the names of the most important pairs of parameters, of which both matter."""
    shares = shares_in_space(model).values
    names = model.space.names
    important_pairs = (
        pair for pair in ranked_pairs(model) if shares[list(pair)].min() >= _LEAST_SHARE
    )
    column_pairs = itertools.islice(important_pairs, _MOST_SURFACES)
    name_pairs = [(names[first], names[second]) for first, second in column_pairs]
    # A parameter has a column for each branch, so two pairs of columns may have the same names.
    return list(dict.fromkeys(name_pairs))


# One view as HTML


def _view_html(
    view: View, model: TargetModel, level: int, medium: Medium = _WIDE, **choices: Any
) -> str:
    """Return the HTML of one view, or nothing if it does not apply to the model.

    `level` is that of its heading, and `choices` are fields of `ViewOptions`. A view for a special
    occasion is folded away.
    """
    if not view.applies(model):
        return ""
    record = view.build(model, replace(_VIEW_OPTIONS, **choices))

    is_joint_advice = view in (VIEWS["outlook"], VIEWS["promising"])
    if is_joint_advice and model.dataset.is_one_of_several_objectives:
        title = view.title
    else:
        title = f"{view.title}: {record.target_name}"
    heading = f"<h{level}>{_breakable(title)}</h{level}>"

    is_figure = False
    if isinstance(record, TableRecord):
        body = "".join(_table_html(record))
    elif record.is_empty:
        body = _paragraph(record.caption.all_remarks)
    else:
        is_figure = True
        body = "".join(_figure_html(view, sheet, medium) for sheet in _split_into_sheets(record))

    if view.occasion:
        handle = f"<summary>{heading} {escape(view.occasion)}</summary>"
        return f'<details class="fold">{handle}{body}</details>'
    if is_figure:  # It has its own title.
        return body
    return f"<section>{heading}{body}</section>"


def _split_into_sheets(record: Record) -> Iterator[Record]:
    """Yield a record in parts that each fit a sheet of paper. Only curves are ever divided.

    The parts share one scale.
    """
    if not isinstance(record, CurvesRecord):
        yield record
        return
    n_curves = len(record.curves)
    n_sheets = math.ceil(n_curves / _PANELS_ON_A_SHEET)
    rows_on_a_sheet = math.ceil(n_curves / n_sheets / _PANELS_IN_A_ROW)
    curves_on_a_sheet = _PANELS_IN_A_ROW * rows_on_a_sheet
    for start in range(0, n_curves, curves_on_a_sheet):
        stop = start + curves_on_a_sheet
        # The remarks speak of all the curves, so they stand below the last.
        is_last = stop >= n_curves
        caption = record.caption if is_last else replace(record.caption, remarks=())
        yield replace(record, curves=record.curves[start:stop], caption=caption)


def _figure_html(view: View, record: Record, medium: Medium) -> str:
    """Return an empty box of the figure's height, with the data that report.js draws into it."""
    figure = figure_for_page(view, record, medium)
    figure["layout"]["template"] = _TEMPLATE
    height = figure["layout"]["height"]
    data = to_json({**figure, "config": PLOTLY_CONFIG})
    css_class = "wide" if medium is _WIDE else "half"
    return (
        f'<figure class="{css_class}">'
        f'<div class="scrolls"><div class="plot" style="height:{height}px"></div>'
        f'<script type="application/json">{data}</script></div>'
        f"<figcaption>{_paragraph(view.how_to_read)}{escape(record.caption.all_remarks)}"
        "</figcaption></figure>"
    )


def _table_html(record: TableRecord) -> Iterator[str]:
    """Yield a table's explanation, its warning, its rows and its code, as far as it has them."""
    yield _paragraph(record.explanation)
    if record.warning:
        yield _warning(record.warning)
    if record.rows:
        yield f'<div class="scrolls">{html_table(_turned_if_wide(record.rows))}</div>'
    if record.code:
        code = f"<pre>{escape(record.code)}</pre>"
        if record.rows:
            yield f"<details><summary>As code</summary>{code}</details>"
        else:
            yield code


def _turned_if_wide(rows: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
    """Transpose a table that is too wide for paper, if that narrows it, and number its columns."""
    n_columns = len(rows[0])
    if n_columns <= max(_COLUMNS_ON_A_SHEET, len(rows)):
        return rows
    row_numbers = [str(number) for number in range(1, len(rows))]
    header = ("", *row_numbers)
    return (header, *zip(*rows, strict=True))


def _views_html(views: Iterable[str]) -> str:
    return f'<div class="views">{"".join(views)}</div>'


def _link(anchor: str, text: str) -> str:
    return f'<a href="#{anchor}">{_breakable(text)}</a>'


def _breakable(text: str) -> str:
    """Escape a text, and let a line end between the words of a name, as in "val_" and "loss"."""
    return "<wbr>".join(map(escape, _BETWEEN_WORDS.split(text)))


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _warning(text: str) -> str:
    return f'<p class="warning">{escape(text)}</p>'

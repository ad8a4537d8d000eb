"""One HTML file on a study, which opens offline."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from html import escape
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from optuna.study import Study
from plotly.offline import get_plotlyjs

from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._data.dataset import NoTrialsError
from optuna_pdp._plotly.style import GRID, Medium
from optuna_pdp._request import Request
from optuna_pdp._study_model import StudyModel
from optuna_pdp._summary.summary import summarise
from optuna_pdp._utils.messages import Reader, explain
from optuna_pdp._utils.runtime import progress
from optuna_pdp._utils.text import counted, html_table
from optuna_pdp._views.comparison import other_baselines
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import CurvesRecord, Record, TableRecord
from optuna_pdp._views.registry import VIEWS, View
from optuna_pdp._web import PLOTLY_CONFIG, figure_among_others, to_json

_N_SURFACES, _LEAST_SHARE = 4, 0.02
# Paper takes a figure at 70%, where this font has 7 points.
_WIDE, _HALF = Medium(width=960, font_size=14), Medium(width=480, font_size=14)
_PANELS_ON_A_SHEET, _COLUMNS_ON_A_SHEET = 12, 8
_OTHER_FORMATS = (".pdf", ".png", ".svg", ".jpg", ".docx", ".pptx", ".xlsx", ".csv", ".json", ".md")
_AXIS = {"gridcolor": GRID}
_TEMPLATE = {"layout": {"plot_bgcolor": "#f3f5f9", "xaxis": _AXIS, "yaxis": _AXIS}}

# The page has the same sections.
QUESTIONS = {
    "use": "What should I use?",
    "effects": "What does each parameter do?",
    "matters": "What matters?",
    "trust": "Can I trust it?",
    "next": "What next?",
}
# A file has no Average over.
_RETUNED = replace(
    VIEWS["curves"],
    title="With the Rest Retuned",
    how_to_read="Each curve is the best result that can be reached at each value of one parameter.",
    occasion="For the range in which a parameter is good, if the others are tuned to suit it.",
)


def write_report(study: Study | StudyModel, path: str | os.PathLike[str]) -> None:
    """Write one HTML file that opens offline: on every objective of a study, or on one model.

    An existing file is replaced only when the new one is whole.
    """
    destination = checked_destination(Path(path))
    _, problems = (request := Request(study)).read()
    models = request.fit()
    write_page(models, problems, destination, show_progress=False)


def checked_destination(path: Path) -> Path:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(
            f"A report is HTML, so name it {path.with_suffix('.html').name!r}. For a PDF, open "
            "that in a browser and print it."
        )
    try:
        path = path.expanduser().resolve()
        is_writable = (path.is_file() or not path.exists()) and os.access(path.parent, os.W_OK)
    except OSError as error:
        raise _cannot_write(path, error.strerror) from None
    if not is_writable:
        raise _cannot_write(path, "it is no file in a folder that you may write to")
    return path


def write_page(
    models: Sequence[TargetModel],
    problems: Sequence[NoTrialsError],
    path: Path,
    show_progress: bool,
) -> None:
    if not models:
        raise NoTrialsError(f"{problems[0].problem} Run some trials first.", problems[0].remedy)
    with progress(show_progress, "Report", len(models)) as step:
        page = "".join(
            _page(models, problems, ViewOptions(kind="contour", reader=Reader.REPORT), step)
        )
    _write_whole(path, page.encode(errors="replace"))


def _write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, partial)  # first, since the old file may be private
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise _cannot_write(path, error.strerror) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _cannot_write(path: Path, cause: str | None) -> ValueError:
    return ValueError(f"Cannot write {str(path)!r} ({cause}). Pick another name or folder.")


def _page(
    models: Sequence[TargetModel],
    problems: Sequence[NoTrialsError],
    options: ViewOptions,
    step: Callable[[], object],
) -> Iterator[str]:
    first, files = models[0], resources.files(__package__).joinpath("static")
    trials, name = first.dataset.trials, escape(first.dataset.trials.study_name)
    style, script = (files.joinpath(f"report.{kind}").read_text("utf-8") for kind in ("css", "js"))
    counts = Counter(trials.states.tolist())
    if trials.constraints:
        counts["of the complete ones infeasible"] = int(
            np.sum(~trials.feasible & (trials.states == "complete"))
        )
    yield (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width"><title>{name}</title>'
        f'<link rel="icon" href="data:,"><style>{style}</style>'
        f"</head><body><h1>{name}</h1>"
    )
    yield _paragraph(
        f"Written on {date.today()} from {counted(len(trials.states), 'trial')}: "
        f"{', '.join(f'{count:,} {state}' for state, count in counts.items())}."
    )
    yield from (_paragraph(explain(problem, options.reader), warning=True) for problem in problems)
    links = (f'<a href="#{key}">{question}</a>' for key, question in QUESTIONS.items())
    yield f"<nav>{''.join(links)}</nav>"
    answers: dict[str, list[str]] = {key: [] for key in QUESTIONS}
    summary = summarise(models, options.reader)._repr_html_()
    answers["use"].append(f'<div class="summary">{summary}</div>')
    for model in models:
        for key, html in _contents(model, options, model is first):
            answers[key].append(html)
        step()
    for key, question in QUESTIONS.items():
        yield f'<h2 id="{key}">{question}</h2><div class="views">{"".join(answers[key])}</div>'
    # Last, so that the summary shows before a browser has read these megabytes.
    yield f"<script>{get_plotlyjs()}</script><script>{script}</script></body></html>\n"


def _contents(
    model: TargetModel, options: ViewOptions, is_first: bool
) -> Iterator[tuple[str, str]]:
    """One objective's views, each with the key of its question."""

    def view(name: str, medium: Medium = _WIDE, **choices: Any) -> str:
        return _html(VIEWS[name], model, replace(options, **choices), medium)

    yield "effects", view("curves")
    if not (why_no_best(model.target) or model.is_flat):
        yield "effects", _html(_RETUNED, model, replace(options, average_over="retuned"), _WIDE)
    # Contours, because a browser allows a page only a few 3D scenes.
    total, names = sobol_of(model).total, model.space.names
    pairs = (p for p in sobol_of(model).ranked_pairs() if total[list(p)].min() >= _LEAST_SHARE)
    for pair in dict.fromkeys(
        (names[a], names[b]) for a, b in itertools.islice(pairs, _N_SURFACES)
    ):
        yield "effects", view("surface", _HALF, pair=pair)
    if not model.options.family.why_no_ard:
        yield "matters", view("importance")
    yield "matters", view("interactions") + view("comparison")
    # A file cannot compute, so it holds the baselines that a reader is likely to pick.
    for number, role in other_baselines(model).items():
        label = escape(model.dataset.trials.label(number))
        line = f"<summary>Compare with {label}, {role}</summary>"
        yield "matters", f"<details>{line}{view('comparison', baseline=number)}</details>"
    yield "trust", view("quality", _HALF)
    if is_first:  # These are the same for every objective.
        yield "use", view("front")
        yield "trust", view("failures")
        yield "next", view("outlook") + view("unfinished") + view("promising")
    yield "next", view("space") + view("clarifying")


def _html(view: View, model: TargetModel, options: ViewOptions, medium: Medium) -> str:
    if not view.applies(model):
        return ""
    record = view.build(model, options)
    is_shared = model.dataset.is_one_of_several and view in (
        VIEWS["outlook"],
        VIEWS["promising"],
    )
    title = view.title if is_shared else f"{view.title}: {record.target_name}"
    heading = f"<h3>{escape(title)}</h3>"
    if record.is_empty or isinstance(record, TableRecord):
        body = "".join(_text(record))
        html = f"<section>{heading}{body}</section>"
    else:
        html = body = "".join(_figure(view, sheet, medium) for sheet in _on_sheets(record))
    line = f"<summary>{heading} {escape(view.occasion)}</summary>"
    return f'<details class="fold">{line}{body}</details>' if view.occasion else html


def _on_sheets(record: Record) -> Iterator[Record]:
    """Curves that are too many for one sheet of paper, as several figures on one scale."""
    if not isinstance(record, CurvesRecord):
        yield record
        return
    n_sheets = math.ceil(len(record.curves) / _PANELS_ON_A_SHEET)
    size = 4 * math.ceil(len(record.curves) / n_sheets / 4)  # whole rows
    for start in range(0, len(record.curves), size):
        # The remarks speak of all the curves, so they stand below the last.
        is_last = start + size >= len(record.curves)
        caption = record.caption if is_last else replace(record.caption, remarks=())
        yield replace(record, curves=record.curves[start : start + size], caption=caption)


def _text(record: Record) -> Iterator[str]:
    if not isinstance(record, TableRecord):
        yield _paragraph(record.caption.all_remarks)
        return
    yield _paragraph(record.explanation)
    if record.warning:
        yield _paragraph(record.warning, warning=True)
    if rows := record.rows:
        if len(rows[0]) > max(_COLUMNS_ON_A_SHEET, len(rows)):
            rows = (("", *map(str, range(1, len(rows)))), *zip(*rows, strict=True))
        yield f'<div class="scrolls">{html_table(rows)}</div>'
    if record.code:
        code = f"<pre>{escape(record.code)}</pre>"
        yield f"<details><summary>As code</summary>{code}</details>" if rows else code


def _paragraph(text: str, warning: bool = False) -> str:
    start = '<p class="warning">' if warning else "<p>"
    return f"{start}{escape(text)}</p>"


def _figure(view: View, record: Record, medium: Medium) -> str:
    """Room of the figure's height, and the data from which report.js draws it when it is needed."""
    figure = figure_among_others(view, record, medium)
    figure["layout"]["template"] = _TEMPLATE
    data = to_json({**figure, "config": PLOTLY_CONFIG})
    return (
        f'<figure class="{"wide" if medium is _WIDE else "half"}">'
        f'<div class="scrolls"><div class="plot" style="height:{figure["layout"]["height"]}px">'
        f'</div><script type="application/json">{data}</script></div>'
        f"<figcaption><p>{escape(view.how_to_read)}</p>{escape(record.caption.all_remarks)}"
        "</figcaption></figure>"
    )

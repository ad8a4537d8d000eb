"""One HTML file on a study, which opens offline."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from html import escape
from importlib import resources
from pathlib import Path

import numpy as np
from optuna.study import Study
from plotly.offline import get_plotlyjs

from optuna_pdp._advice.summary import summarise
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.progress import progress
from optuna_pdp._model import StudyModel
from optuna_pdp._plots.style import GRID, Medium
from optuna_pdp._remedies import Reader, explain
from optuna_pdp._request import Request
from optuna_pdp._trials.table import NoTrialsError
from optuna_pdp._views.comparison import other_baselines
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import ComparisonRecord, CurvesRecord, Record, TableRecord
from optuna_pdp._views.registry import VIEWS, View
from optuna_pdp._web import PLOTLY_CONFIG, figure_among_others, to_json
from optuna_pdp._words import counted, html_table

_N_SURFACES, _LEAST_SHARE = 4, 0.02
# Paper takes a figure at 70%, where this font has 7 points.
_WIDE, _HALF = Medium(width=960, font_size=14), Medium(width=480, font_size=14)
_PANELS_ON_A_SHEET, _COLUMNS_ON_A_SHEET = 12, 8
_OTHER_FORMATS = (".pdf", ".png", ".svg", ".jpg", ".docx", ".pptx", ".xlsx", ".csv", ".json", ".md")
_AXIS = {"gridcolor": GRID}
_TEMPLATE = {"layout": {"plot_bgcolor": "#f3f5f9", "xaxis": _AXIS, "yaxis": _AXIS}}


@dataclass(frozen=True)
class _Section:
    """One view in the report, which the contents link to."""

    anchor: str
    title: str
    html: str


def write_report(study: Study | StudyModel, path: str | os.PathLike[str]) -> None:
    """Write one HTML file that opens offline: on every objective of a study, or on one model.

    An existing file is replaced only when the new one is whole.
    """
    destination = checked_destination(Path(path))
    analyses, problems = Request(study, None, None, None, None).fit()
    write_page(analyses, problems, destination, show_progress=False)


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
    analyses: Sequence[Analysis],
    problems: Sequence[NoTrialsError],
    path: Path,
    show_progress: bool,
) -> None:
    if not analyses:
        raise NoTrialsError(f"{problems[0].problem} Run some trials first.", problems[0].remedy)
    with progress(show_progress, "Report", len(analyses)) as step:
        page = "".join(
            _page(analyses, problems, Options(kind="contour", reader=Reader.REPORT), step)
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
    analyses: Sequence[Analysis],
    problems: Sequence[NoTrialsError],
    options: Options,
    step: Callable[[], object],
) -> Iterator[str]:
    first, files = analyses[0], resources.files(__package__).joinpath("static")
    trials, name = first.table.trials, escape(first.table.trials.study_name)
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
        f"Written on {date.today()} from {counted(len(trials.states), 'finished trial')}: "
        f"{', '.join(f'{count:,} {state}' for state, count in counts.items())}."
    )
    yield from (_paragraph(explain(problem, options.reader), warning=True) for problem in problems)
    titles = [
        f"{one.table.target_name} ({one.table.direction or 'no direction'})" for one in analyses
    ]
    if len(titles) > 1:
        links = (f'<a href="#part-{i}">{escape(t)}</a>' for i, t in enumerate(["Summary", *titles]))
        yield f"<nav>{''.join(links)}</nav>"
    yield f'<h2 id="part-0">Summary</h2>{summarise(analyses, options.reader)._repr_html_()}'
    front, parts = list(_sections(first, 0, [("front", options, _WIDE)])), []
    for index, analysis in enumerate(analyses, start=1):
        parts.append(list(_sections(analysis, index, _contents(analysis, options, index == 1))))
        step()
    yield '<div class="contents">'
    yield from (_links("Trade-offs", front) for _ in front)
    yield from map(_links, titles, parts)
    yield "</div>"
    yield from (section.html for section in front)
    for index, (title, sections) in enumerate(zip(titles, parts, strict=True), start=1):
        yield f'<h2 id="part-{index}">{escape(title)}</h2><div class="views">'
        yield from (section.html for section in sections)
        yield "</div>"
    # Last, so that the summary shows before a browser has read these megabytes.
    yield f"<script>{get_plotlyjs()}</script><script>{script}</script></body></html>\n"


def _links(title: str, sections: Sequence[_Section]) -> str:
    anchors = {section.title: section.anchor for section in sections}
    links = (f'<a href="#{anchor}">{text}</a>' for text, anchor in anchors.items())
    return f"<p><b>{escape(title)}:</b> {' · '.join(links)}</p>"


def _contents(
    analysis: Analysis, options: Options, is_first: bool
) -> Iterator[tuple[str, Options, Medium]]:
    yield "curves", options, _WIDE
    yield from (("importance", options, _HALF), ("quality", options, _HALF))
    yield "comparison", options, _WIDE
    # Contours, because a browser allows a page only a few 3D scenes.
    total, names = analysis.sobol.total, analysis.table.space.names
    pairs = (p for p in analysis.sobol.ranked_pairs() if total[list(p)].min() >= _LEAST_SHARE)
    for pair in dict.fromkeys(
        (names[a], names[b]) for a, b in itertools.islice(pairs, _N_SURFACES)
    ):
        yield "surface", replace(options, pair=pair), _HALF
    # Failures and promising trials are the same for every objective.
    rest = ["retuned", *["failures"] * is_first, "interactions", "ranges"]
    rest += [*["promising"] * is_first, "space", "clarifying"]
    yield from ((name, options, _WIDE) for name in rest)


def _sections(
    analysis: Analysis, part: int, contents: Iterable[tuple[str, Options, Medium]]
) -> Iterator[_Section]:
    marked = set()
    for name, options, medium in contents:
        if not (view := VIEWS[name]).applies(analysis):
            continue
        if view.needs_ard and analysis.config.family.why_no_ard:
            continue
        anchor = f"{name}-{part}"
        for record in _on_sheets(view.build(analysis, options)):
            mark = "" if anchor in marked else f' id="{anchor}"'
            marked.add(anchor)
            html = _html(view, record, medium, mark)
            if isinstance(record, ComparisonRecord):
                html += "".join(_other_comparisons(analysis, options))
            yield _Section(anchor, view.title, html)


def _html(view: View, record: Record, medium: Medium, mark: str = "") -> str:
    if not (record.is_empty or isinstance(record, TableRecord)):
        size = "wide" if medium is _WIDE else "half"
        return f'<figure{mark} class="{size}">{_figure(view, record, medium)}</figure>'
    heading = f"<h3>{escape(f'{view.title}: {record.target_name}')}</h3>"
    text = "".join(_text(record))
    if not view.occasion:
        return f"<section{mark}>{heading}{text}</section>"
    line = f"<summary>{heading} {escape(view.occasion)}</summary>"
    return f'<details{mark} class="fold">{line}{text}</details>'


def _other_comparisons(analysis: Analysis, options: Options) -> Iterator[str]:
    """A file cannot compute, so it holds the baselines that a reader is likely to pick."""
    view = VIEWS["comparison"]
    for number, role in other_baselines(analysis).items():
        html = _html(view, view.build(analysis, replace(options, baseline=number)), _WIDE)
        yield f"<details><summary>Compare with trial {number}, {role}</summary>{html}</details>"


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
        f'<div class="scrolls"><div class="plot" style="height:{figure["layout"]["height"]}px">'
        f'</div><script type="application/json">{data}</script></div>'
        f"<figcaption>{escape(record.caption.all_remarks)}</figcaption>"
    )

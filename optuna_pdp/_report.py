"""One HTML file on a study, which opens offline."""

from __future__ import annotations

import contextlib
import itertools
import os
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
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
from optuna_pdp._plots.draw import draw, title_of
from optuna_pdp._plots.style import GRID, Medium
from optuna_pdp._remedies import Reader, explain
from optuna_pdp._request import Request
from optuna_pdp._trials.table import NoTrialsError
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import Record, TableRecord
from optuna_pdp._views.registry import VIEWS
from optuna_pdp._web import PLOTLY_CONFIG, to_json
from optuna_pdp._words import counted, html_table

_N_SURFACES, _LEAST_SHARE = 4, 0.02
_WIDE, _HALF = Medium(width=960, caption=None), Medium(width=480, caption=None)
_OTHER_FORMATS = (".pdf", ".png", ".svg", ".jpg", ".docx", ".pptx", ".xlsx", ".csv", ".json", ".md")
_AXIS = {"gridcolor": GRID}
_TEMPLATE = {"layout": {"plot_bgcolor": "#f3f5f9", "xaxis": _AXIS, "yaxis": _AXIS}}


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
        f"<script>{get_plotlyjs()}</script><script>{script}</script></head><body><h1>{name}</h1>"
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
    yield from _views(first, [("front", options, _WIDE)])
    for index, (title, analysis) in enumerate(zip(titles, analyses, strict=True), start=1):
        yield f'<h2 id="part-{index}">{escape(title)}</h2><div class="views">'
        yield from _views(analysis, _contents(analysis, options, is_first=index == 1))
        yield "</div>"
        step()
    yield "</body></html>\n"


def _contents(
    analysis: Analysis, options: Options, is_first: bool
) -> Iterator[tuple[str, Options, Medium]]:
    yield "curves", options, _WIDE
    yield from (("importance", options, _HALF), ("quality", options, _HALF))
    # Contours, because a browser allows a page only a few 3D scenes.
    total, names = analysis.sobol.total, analysis.table.space.names
    pairs = (p for p in analysis.sobol.ranked_pairs() if total[list(p)].min() >= _LEAST_SHARE)
    for pair in dict.fromkeys(
        (names[a], names[b]) for a, b in itertools.islice(pairs, _N_SURFACES)
    ):
        yield "surface", replace(options, pair=pair), _HALF
    rest = ("retuned", *["failures"] * is_first, "interactions", "ranges", "clarifying")
    yield from ((name, options, _WIDE) for name in rest)


def _views(analysis: Analysis, contents: Iterable[tuple[str, Options, Medium]]) -> Iterator[str]:
    for name, options, medium in contents:
        if not (view := VIEWS[name]).applies(analysis):
            continue
        if view.needs_ard and analysis.config.family.why_no_ard:
            continue
        record = view.build(analysis, options)
        if isinstance(record, TableRecord):
            yield from _table(f"{view.title}: {record.target_name}", record)
        else:
            yield _figure(view.title, record, medium)


def _table(title: str, table: TableRecord) -> Iterator[str]:
    yield f"<section><h3>{escape(title)}</h3>{_paragraph(table.explanation)}"
    if table.warning:
        yield _paragraph(table.warning, warning=True)
    yield f'<div class="scrolls">{html_table(table.rows)}</div>' if table.rows else ""
    if table.code:
        yield f"<details><summary>As code</summary><pre>{escape(table.code)}</pre></details>"
    yield "</section>"


def _paragraph(text: str, warning: bool = False) -> str:
    start = '<p class="warning">' if warning else "<p>"
    return f"{start}{escape(text)}</p>"


def _figure(title: str, record: Record, medium: Medium) -> str:
    remarks = escape(record.caption.all_remarks)
    if record.is_empty:
        return f"<section><h3>{title}</h3><p>{remarks}</p></section>"
    figure = draw(title_of(title, record, medium.width or 0), [record], medium)
    figure["layout"]["template"] = _TEMPLATE
    return (
        f'<figure class="{"wide" if medium is _WIDE else "half"}"><div class="scrolls">'
        f'<div style="height:{figure["layout"]["height"]}px"></div>'
        f"<script>show({to_json({**figure, 'config': PLOTLY_CONFIG})})</script></div>"
        f"<figcaption>{remarks}</figcaption></figure>"
    )

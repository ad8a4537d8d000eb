"""One HTML file on a study, which opens offline."""

from __future__ import annotations

import contextlib
import itertools
import os
import uuid
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path

from optuna.study import Study
from plotly.offline import get_plotlyjs

from optuna_pdp._analysis.analysis import Analysis, analyse
from optuna_pdp._analysis.progress import progress
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._plots.draw import draw
from optuna_pdp._plots.style import GRID, Medium
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.table import NoTrialsError, Table, read_tables
from optuna_pdp._trials.target import resolve_targets
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import Record, TableRecord
from optuna_pdp._views.registry import VIEWS
from optuna_pdp._web import PLOTLY_CONFIG, to_json

_N_SURFACES = 4
_STEPS_PER_TARGET = 3
_WIDE, _HALF = Medium(width=1200, with_notes=False), Medium(width=600, with_notes=False)
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; width: 1200px; margin: 2em auto;
       overflow-wrap: anywhere }
h2 { border-top: 1px solid #ccc; padding-top: 1em; margin-top: 1.5em }
.figures { display: flex; flex-wrap: wrap; align-items: start }
.warning { color: #c62828; font-weight: bold }
section { width: 100% }
table { border-collapse: collapse }
th, td { text-align: left; padding: .25em 2em .25em 0; border-bottom: 1px solid #ddd }
"""
_AXIS = {"gridcolor": GRID}
_TEMPLATE = {"layout": {"plot_bgcolor": "#f3f5f9", "xaxis": _AXIS, "yaxis": _AXIS}}


def write_report(study: Study, path: Path, show_progress: bool) -> None:
    snapshot = Snapshot.of(study)
    tables, problems = read_tables(
        snapshot, resolve_targets(snapshot, None, None), Settings().reading
    )
    if not tables:
        raise NoTrialsError(f"{problems[0]} Run some trials first.")
    path = path.resolve()
    if (path.exists() and not path.is_file()) or not os.access(path.parent, os.W_OK):
        raise _cannot_write(path, "it is no file in a folder that you may write to")
    with progress(show_progress, "Report", _STEPS_PER_TARGET * len(tables)) as step:
        page = "".join(_page(study.study_name, tables, problems, step))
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
    return ValueError(f"Cannot write {str(path)!r} ({cause}). Give -o another place.")


def _page(
    name: str, tables: list[Table], problems: list[str], step: Callable[[], object]
) -> Iterator[str]:
    yield (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f"<title>{escape(name)}</title>"
        f'<link rel="icon" href="data:,"><style>{_STYLE}</style>'
        f"<script>{get_plotlyjs()}</script></head><body><h1>{escape(name)}</h1>"
        "<p>What each parameter does, according to a model of the study's trials.</p>"
    )
    yield from (_paragraph(problem, warning=True) for problem in problems)
    for table in tables:
        yield from _target(table, step)
    yield "</body></html>\n"


def _target(table: Table, step: Callable[[], object]) -> Iterator[str]:
    analysis = analyse(table, Settings())
    step()
    caption = VIEWS["model"].build(analysis, Options()).caption
    yield f"<h2>{escape(table.target_name)} ({table.direction})</h2>"
    yield _paragraph(caption.verdict, warning=not caption.trusted)
    yield from map(_paragraph, caption.notes)
    step()
    yield '<div class="figures">'
    for name, options, medium in _contents(analysis):
        view = VIEWS[name]
        record = view.build(analysis, options)
        if isinstance(record, TableRecord):
            yield from _table(view.title, record)
        else:
            yield _figure(view.title, record, medium)
    yield "</div>"
    step()


def _contents(analysis: Analysis) -> Iterator[tuple[str, Options, Medium]]:
    yield "importance", Options(), _HALF
    yield "quality", Options(), _HALF
    yield "curves", Options(), _WIDE
    # Contours, because a browser allows a page only a few 3D scenes.
    for pair in itertools.islice(analysis.sobol.ranked_pairs(), _N_SURFACES):
        names = [analysis.table.space.names[column] for column in pair]
        yield "surface", Options(pair=names, kind="contour"), _HALF
    yield "interactions", Options(), _WIDE
    yield "ranges", Options(), _WIDE


def _table(title: str, table: TableRecord) -> Iterator[str]:
    yield f"<section><h3>{title}</h3>{_paragraph(table.explanation)}"
    if table.warning:
        yield _paragraph(table.warning, warning=True)
    yield "<table>"
    for index, row in enumerate(table.rows):
        tag = "td" if index else "th"
        yield f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
    yield "</table></section>"


def _paragraph(text: str, warning: bool = False) -> str:
    start = '<p class="warning">' if warning else "<p>"
    return f"{start}{escape(text)}</p>"


def _figure(title: str, record: Record, medium: Medium) -> str:
    figure = draw(title, [record], medium)
    figure["layout"]["template"] = _TEMPLATE
    return (
        f'<div style="width:{medium.width}px;height:{figure["layout"]["height"]}px"></div>'
        "<script>Plotly.newPlot(document.currentScript.previousElementSibling,"
        f"{to_json({**figure, 'config': PLOTLY_CONFIG})})</script>"
    )

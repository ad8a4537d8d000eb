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

from optuna_pdp._analysis.dependence import strongest_surfaces
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.progress import progress
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._plots import curves, importance, interactions, quality, surface
from optuna_pdp._plots.caption import describe_fit
from optuna_pdp._plots.range_table import range_table
from optuna_pdp._plots.sheet import Section, compose
from optuna_pdp._plots.style import GRID, Look
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.table import NoTrialsError, Table, read_tables
from optuna_pdp._trials.target import resolve_targets
from optuna_pdp._web import PLOTLY_CONFIG, plotly_js, to_json

_N_SURFACES = 4
_STEPS_PER_TARGET = 3
_WIDE, _HALF = Look(width=1200, with_notes=False), Look(width=600, with_notes=False)
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; width: 1200px; margin: 2em auto;
       overflow-wrap: anywhere }
h2 { border-top: 1px solid #ccc; padding-top: 1em; margin-top: 1.5em }
.figures { display: flex; flex-wrap: wrap; align-items: start }
.warning { color: #c62828; font-weight: bold }
table { border-collapse: collapse }
th, td { text-align: left; padding: .25em 2em .25em 0; border-bottom: 1px solid #ddd }
"""
_AXIS = {"gridcolor": GRID}
_TEMPLATE = {"layout": {"plot_bgcolor": "#f3f5f9", "xaxis": _AXIS, "yaxis": _AXIS}}


def write_report(study: Study, path: Path, show_progress: bool) -> None:
    snapshot = Snapshot.of(study)
    tables, problems = read_tables(snapshot, resolve_targets(snapshot, None, None))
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
        f"<script>{plotly_js().decode()}</script></head><body><h1>{escape(name)}</h1>"
        "<p>What each parameter does, according to a model of the study's trials.</p>"
    )
    yield from (_paragraph(problem, warning=True) for problem in problems)
    for table in tables:
        yield from _target(table, step)
    yield "</body></html>\n"


def _target(table: Table, step: Callable[[], object]) -> Iterator[str]:
    fitted = Fitted(table, Settings())
    step()
    yield f"<h2>{escape(table.target_name)} ({table.direction})</h2>"
    yield _paragraph(describe_fit(fitted), warning=not fitted.validation.trusted)
    yield from map(_paragraph, fitted.notes)
    step()
    yield '<div class="figures">'
    yield _figure(importance.TITLE, importance.importance_section(fitted, None, _HALF), _HALF)
    yield _figure(quality.TITLE, quality.quality_section(fitted, _HALF), _HALF)
    yield _figure(curves.TITLE, curves.curves_section(fitted, None, _WIDE), _WIDE)
    # Contours, because a browser allows a page only a few 3D scenes.
    for found in itertools.islice(strongest_surfaces(fitted), _N_SURFACES):
        section = surface.draw_surface(fitted, found, _HALF, "contour")
        yield _figure(surface.TITLE, section, _HALF)
    yield _figure(interactions.TITLE, interactions.interactions_section(fitted, None, _WIDE), _WIDE)
    yield "</div>"
    yield from _good_ranges(fitted)
    step()


def _good_ranges(fitted: Fitted) -> Iterator[str]:
    ranges = range_table(fitted)
    yield f"<h3>Good ranges</h3>{_paragraph(ranges.explanation)}"
    if ranges.warning:
        yield _paragraph(ranges.warning, warning=True)
    yield "<table>"
    for index, row in enumerate(ranges.rows):
        tag = "td" if index else "th"
        yield f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
    yield "</table>"


def _paragraph(text: str, warning: bool = False) -> str:
    start = '<p class="warning">' if warning else "<p>"
    return f"{start}{escape(text)}</p>"


def _figure(title: str, section: Section, look: Look) -> str:
    figure = compose(title, [section], look)
    figure["layout"]["template"] = _TEMPLATE
    return (
        f'<div style="width:{look.width}px;height:{figure["layout"]["height"]}px"></div>'
        "<script>Plotly.newPlot(document.currentScript.previousElementSibling,"
        f"{to_json({**figure, 'config': PLOTLY_CONFIG})})</script>"
    )

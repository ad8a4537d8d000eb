"""What the page is sent: its choices, its figures and their numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from optuna_pdp._analysis.background import AverageOver, why_no_best
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.importance import MOST_PAIRED, ranked_columns
from optuna_pdp._plots import curves, importance, interactions, matrix, quality, surface
from optuna_pdp._plots.caption import BAND_MEANINGS, describe_fit
from optuna_pdp._plots.range_table import range_table
from optuna_pdp._plots.selection import select_columns
from optuna_pdp._plots.sheet import Section, compose
from optuna_pdp._plots.style import Json, Look
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp.dashboard._csv import to_csv
from optuna_pdp.dashboard._query import Query, offered_targets
from optuna_pdp.dashboard._studies import Version


def describe_study(version: Version) -> Json:
    return {
        "name": version.name,
        "revision": version.revision,
        "finished": version.n_finished,
        "targets": [[key, t.name] for key, t in offered_targets(version.snapshot).items()],
        "surrogates": {key: {"label": k.label, "bands": k.bands} for key, k in SURROGATES.items()},
        "bands": BAND_MEANINGS,
    }


def _model(fitted: Fitted, query: Query, average_over: AverageOver) -> Json:
    table, ranked = fitted.table, ranked_columns(fitted)
    present = np.isfinite(table.rows[:, ranked]).astype(np.float32)
    best = table.best_first()[:1]
    return {
        "fit": describe_fit(fitted),
        "trusted": fitted.validation.trusted,
        "notes": fitted.notes,
        "params": [table.space.names[column] for column in ranked],
        # For each parameter, the places in `params` of those that it never occurs with.
        "apart": [np.flatnonzero(row == 0).tolist() for row in present.T @ present],
        "why_no_best": why_no_best(table),
        "trial": int(table.numbers[best[0] if len(best) else 0]),
    }


def _curves(fitted: Fitted, query: Query, average_over: AverageOver) -> Json:
    section = curves.curves_section(
        fitted, query.names, _look(query), band=query.band, average_over=average_over, ice=query.ice
    )
    return _figure(curves.TITLE, section, query)


def _surface(fitted: Fitted, query: Query, average_over: AverageOver) -> Json:
    found = surface.surface_of(fitted, query.pair, None, average_over)
    if found is None:
        return {"message": surface.NO_PAIR}
    section = surface.draw_surface(fitted, found, _look(query), query.kind, None, average_over)
    return {**_figure(surface.TITLE, section, query), "pair": found.result.params}


def _matrix(fitted: Fitted, query: Query, average_over: AverageOver) -> Json:
    section = matrix.matrix_section(
        fitted, query.names, _look(query), band=query.band, average_over=average_over
    )
    return _figure(matrix.TITLE, section, query)


def _importance(fitted: Fitted, query: Query, average_over: AverageOver) -> Json:
    section = importance.importance_section(fitted, None, _look(query))
    return _figure(importance.TITLE, section, query)


def _interactions(fitted: Fitted, query: Query, average_over: AverageOver) -> Json:
    section = interactions.interactions_section(fitted, query.names, _look(query))
    columns = select_columns(fitted, query.names, MOST_PAIRED)[0]
    names = [fitted.table.space.names[column] for column in columns]
    return {**_figure(interactions.TITLE, section, query), "names": names}


def _quality(fitted: Fitted, query: Query, average_over: AverageOver) -> Json:
    return _figure(quality.TITLE, quality.quality_section(fitted, _look(query)), query)


def _ranges(fitted: Fitted, query: Query, average_over: AverageOver) -> Json:
    table = range_table(fitted, average_over)
    return {"table": asdict(table), "csv": to_csv(table.rows)}


def _look(query: Query) -> Look:
    return Look(width=query.width, with_notes=False, most_points=1500)


def _figure(title: str, section: Section, query: Query) -> Json:
    return {"figure": compose(title, [section], _look(query)), "csv": to_csv(section.numbers())}


VIEWS: dict[str, Callable[[Fitted, Query, AverageOver], Json]] = {
    "model": _model,
    "curves": _curves,
    "surface": _surface,
    "matrix": _matrix,
    "importance": _importance,
    "interactions": _interactions,
    "quality": _quality,
    "ranges": _ranges,
}

"""The way into the Plotly back end: any records as one figure."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from optuna_pdp._plotly.across import cross_curves_section, cross_importance_section
from optuna_pdp._plotly.charts import (
    comparison_section,
    front_section,
    importance_section,
    interactions_section,
    quality_section,
)
from optuna_pdp._plotly.curves import curves_section
from optuna_pdp._plotly.sheet import Section, compose
from optuna_pdp._plotly.style import Json, Medium
from optuna_pdp._plotly.surfaces import matrix_section, surface_section
from optuna_pdp._views.across_records import CrossCurvesRecord, CrossImportanceRecord
from optuna_pdp._views.records import (
    ComparisonRecord,
    CurvesRecord,
    FrontRecord,
    ImportanceRecord,
    InteractionsRecord,
    MatrixRecord,
    OverlayRecord,
    QualityRecord,
    Record,
    SurfaceRecord,
)

_SECTION_BUILDERS: dict[type[Record], Callable[[Any, Medium], Section]] = {
    Record: lambda record, medium: Section(record),  # only a caption, which says why
    CurvesRecord: curves_section,
    OverlayRecord: curves_section,
    CrossCurvesRecord: cross_curves_section,
    CrossImportanceRecord: cross_importance_section,
    FrontRecord: front_section,
    SurfaceRecord: surface_section,
    MatrixRecord: matrix_section,
    ImportanceRecord: importance_section,
    ComparisonRecord: comparison_section,
    InteractionsRecord: interactions_section,
    QualityRecord: quality_section,
}


def draw(title: str, records: Iterable[Record], medium: Medium) -> Json:
    """Return a figure's "data" and "layout", with the records one under the other.

    The title is plain text.
    """
    sections = [_SECTION_BUILDERS[type(record)](record, medium) for record in records]
    return compose(title, sections, medium)

"""Any records as one figure."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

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
from optuna_pdp._views import records

_SECTIONS: dict[type[records.Record], Callable[[Any, Medium], Section]] = {
    records.Record: lambda record, medium: Section(record),
    records.CurvesRecord: curves_section,
    records.OverlayRecord: curves_section,
    records.FrontRecord: front_section,
    records.SurfaceRecord: surface_section,
    records.MatrixRecord: matrix_section,
    records.ImportanceRecord: importance_section,
    records.ComparisonRecord: comparison_section,
    records.InteractionsRecord: interactions_section,
    records.QualityRecord: quality_section,
}


def draw(title: str, drawn: Iterable[records.Record], medium: Medium) -> Json:
    return compose(title, [_SECTIONS[type(record)](record, medium) for record in drawn], medium)

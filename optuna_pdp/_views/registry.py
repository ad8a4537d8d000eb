"""Every view, for the functions, the report, publishing and the page."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._views.curves import curves_record
from optuna_pdp._views.importance import importance_record, interactions_record
from optuna_pdp._views.model import model_record, quality_record
from optuna_pdp._views.options import Options
from optuna_pdp._views.ranges import ranges_record
from optuna_pdp._views.records import Record
from optuna_pdp._views.surfaces import matrix_record, surface_record


@dataclass(frozen=True)
class View:
    title: str
    build: Callable[[Analysis, Options], Record]
    follows: tuple[str, ...] = ()  # the options that a page's controls set for it
    needs_ard: bool = False


# In the order in which the page draws them. The names are in its routes and in published ids.
VIEWS = {
    "model": View("Model", model_record),
    "curves": View("Partial Dependence", curves_record, ("names", "band", "average_over", "ice")),
    "importance": View("ARD Importances", importance_record, needs_ard=True),
    "surface": View("Partial Dependence Surface", surface_record, ("pair", "kind", "average_over")),
    "matrix": View("Partial Dependence Matrix", matrix_record, ("names", "band", "average_over")),
    "interactions": View("Interactions", interactions_record, ("names",)),
    "quality": View("Fit Quality", quality_record),
    "ranges": View("Good Ranges", ranges_record, ("average_over",)),
}

"""Partial dependence, confidence bands and ARD importance for Optuna studies."""

import importlib as _importlib
import typing as _typing

from optuna_pdp._advice.compare import Comparison
from optuna_pdp._advice.outlook import Outlook
from optuna_pdp._advice.ranges import GoodRange, Recommendation
from optuna_pdp._analysis.importance import SobolIndices
from optuna_pdp._analysis.model import Estimate
from optuna_pdp._analysis.partial_dependence import PartialDependence
from optuna_pdp._figures import (
    plot_ard_importances,
    plot_comparison,
    plot_interactions,
    plot_pdp,
    plot_pdp_2d,
    plot_pdp_matrix,
)
from optuna_pdp._refine import refine
from optuna_pdp._study_model import StudyModel, fit
from optuna_pdp._summary.render import Summary
from optuna_pdp._tables.study import study_from_table

if _typing.TYPE_CHECKING:
    from optuna_pdp._evaluators import ArdImportanceEvaluator, SobolImportanceEvaluator
    from optuna_pdp._report import write_report

__version__ = "0.4.0"

__all__ = [
    "ArdImportanceEvaluator",
    "Comparison",
    "Estimate",
    "GoodRange",
    "Outlook",
    "PartialDependence",
    "Recommendation",
    "SobolImportanceEvaluator",
    "SobolIndices",
    "StudyModel",
    "Summary",
    "fit",
    "plot_ard_importances",
    "plot_comparison",
    "plot_interactions",
    "plot_pdp",
    "plot_pdp_2d",
    "plot_pdp_matrix",
    "refine",
    "study_from_table",
    "write_report",
]


def __getattr__(name: str) -> object:
    """Loads what is slow to import when it is first used. `optuna.importance` takes a second."""
    if name in ("dashboard", "matplotlib"):
        return _importlib.import_module(f"optuna_pdp.{name}")
    if name == "write_report":
        return _importlib.import_module("optuna_pdp._report").write_report
    if name in __all__:
        return getattr(_importlib.import_module("optuna_pdp._evaluators"), name)
    raise AttributeError(f"module 'optuna_pdp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "dashboard"})

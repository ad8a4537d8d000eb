"""Partial dependence, confidence bands and ARD importance for Optuna studies."""

import importlib as _importlib

from optuna_pdp._analysis.dependence import PartialDependence
from optuna_pdp._analysis.importance import SobolIndices
from optuna_pdp._analysis.ranges import GoodRange
from optuna_pdp._evaluators import ArdImportanceEvaluator, SobolImportanceEvaluator
from optuna_pdp._model import StudyModel, fit
from optuna_pdp._plots.api import (
    plot_ard_importances,
    plot_interactions,
    plot_pdp,
    plot_pdp_2d,
    plot_pdp_matrix,
)

__version__ = "0.1.0"

__all__ = [
    "ArdImportanceEvaluator",
    "GoodRange",
    "PartialDependence",
    "SobolImportanceEvaluator",
    "SobolIndices",
    "StudyModel",
    "fit",
    "plot_ard_importances",
    "plot_interactions",
    "plot_pdp",
    "plot_pdp_2d",
    "plot_pdp_matrix",
]


def __getattr__(name: str) -> object:
    if name == "dashboard":  # loaded when first used
        return _importlib.import_module("optuna_pdp.dashboard")
    raise AttributeError(f"module 'optuna_pdp' has no attribute {name!r}")

"""Partial dependence, confidence bands and ARD importance for Optuna studies."""

from optuna_pdp._analysis.dependence import PartialDependence
from optuna_pdp._analysis.importance import SobolIndices
from optuna_pdp._analysis.ranges import GoodRange
from optuna_pdp._evaluators import ArdImportanceEvaluator, SobolImportanceEvaluator
from optuna_pdp._model import StudyModel, fit

__version__ = "0.1.0"

__all__ = [
    "ArdImportanceEvaluator",
    "GoodRange",
    "PartialDependence",
    "SobolImportanceEvaluator",
    "SobolIndices",
    "StudyModel",
    "fit",
]

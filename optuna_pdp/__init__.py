"""Partial dependence, importances and advice for Optuna studies.

Example:
    >>> import optuna
    >>> import optuna_pdp
    >>> def objective(trial):
    ...     x = trial.suggest_float("x", -5, 5)
    ...     y = trial.suggest_float("y", -5, 5)
    ...     return (x - 1) ** 2 + 0.5 * y
    >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    >>> study.optimize(objective, n_trials=40)
    >>> model = optuna_pdp.fit(study)
    >>> figure = optuna_pdp.plot_pdp(model)  # A curve for each parameter; call figure.show().
    >>> summary = model.summary()  # Print it: what to use, what matters, and what to do next.
    >>> model.trust
    'good'

`fit` returns a `StudyModel`, which has every number and all the advice. The `plot_*` functions draw
a study or a model with Plotly, and `optuna_pdp.matplotlib` draws with matplotlib. `refine` runs the
most promising trials, and `write_report` writes one HTML file. `study_from_table` makes a study of
a CSV file or a DataFrame. `optuna_pdp.dashboard` adds the figures to optuna-dashboard.
`fit_across` finds one setting for several studies, such as those of several data sets.
"""

import importlib as _importlib
import typing as _typing

from optuna_pdp._advice.common import CommonSetting
from optuna_pdp._advice.compare import Comparison
from optuna_pdp._advice.outlook import Outlook
from optuna_pdp._advice.ranges import GoodRange
from optuna_pdp._advice.recommendation import Recommendation
from optuna_pdp._analysis.importance import SobolIndices
from optuna_pdp._analysis.model import Estimate
from optuna_pdp._analysis.partial_dependence import PartialDependence
from optuna_pdp._cross_study_model import CrossStudyModel, fit_across
from optuna_pdp._figures import (
    plot_ard_importances,
    plot_comparison,
    plot_importances,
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

__version__ = "0.5.0"

__all__ = [
    "ArdImportanceEvaluator",
    "CommonSetting",
    "Comparison",
    "CrossStudyModel",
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
    "fit_across",
    "plot_ard_importances",
    "plot_comparison",
    "plot_importances",
    "plot_interactions",
    "plot_pdp",
    "plot_pdp_2d",
    "plot_pdp_matrix",
    "refine",
    "study_from_table",
    "write_report",
]


# These are imported when they are first used, since they are slow to import or need an optional
# package. `optuna.importance` alone takes a second.
_LAZY_SUBPACKAGES = ("dashboard", "matplotlib")
_MODULE_BY_LAZY_NAME = {
    "ArdImportanceEvaluator": "optuna_pdp._evaluators",
    "SobolImportanceEvaluator": "optuna_pdp._evaluators",
    "write_report": "optuna_pdp._report",
}


def __getattr__(name: str) -> object:
    """Import one of the lazy subpackages or names, and return it."""
    if name in _LAZY_SUBPACKAGES:
        return _importlib.import_module(f"optuna_pdp.{name}")
    if name in _MODULE_BY_LAZY_NAME:
        module = _importlib.import_module(_MODULE_BY_LAZY_NAME[name])
        return getattr(module, name)
    raise AttributeError(f"module 'optuna_pdp' has no attribute {name!r}")


def __dir__() -> list[str]:
    """List the lazy names too; but not `matplotlib`, which `help` would then try to import."""
    return sorted({*globals(), *__all__, "dashboard"})

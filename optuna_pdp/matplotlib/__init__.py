"""The plots, drawn with matplotlib.

Each returns an ``Axes`` or an array of them, and either has the whole figure as ``.figure``.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from optuna.study import Study

from optuna_pdp._advice.given import SettingLike
from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._extras import import_extra
from optuna_pdp._model import StudyModel
from optuna_pdp._request import explains_fitting_options, prepare
from optuna_pdp._trials.target import TargetLike

import_extra("matplotlib", "optuna_pdp.matplotlib")

from optuna_pdp.matplotlib._sheet import draw as _draw  # noqa: E402

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "plot_ard_importances",
    "plot_comparison",
    "plot_interactions",
    "plot_pdp",
    "plot_pdp_2d",
    "plot_pdp_matrix",
]


@explains_fitting_options
def plot_pdp(
    study: Study | StudyModel | Sequence[Study | StudyModel],
    params: str | Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
    band: str | None = "auto",
    n_grid: int | None = None,
    average_over: AverageOver = "trials",
    ice: bool = False,
    n_cols: int | None = None,
    caption: str | None = "short",
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_pdp`."""
    return _draw(prepare("curves", locals()))


@explains_fitting_options
def plot_pdp_2d(
    study: Study | StudyModel,
    params: Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
    n_grid: int | None = None,
    average_over: AverageOver = "trials",
    kind: str = "surface",
    caption: str | None = "short",
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_pdp_2d`."""
    return _draw(prepare("surface", locals()))


@explains_fitting_options
def plot_pdp_matrix(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
    band: str | None = "auto",
    n_grid: int | None = None,
    average_over: AverageOver = "trials",
    caption: str | None = "short",
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_pdp_matrix`."""
    return _draw(prepare("matrix", locals()))


@explains_fitting_options
def plot_ard_importances(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
    caption: str | None = "short",
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_ard_importances`."""
    return _draw(prepare("importance", locals()))


@explains_fitting_options
def plot_interactions(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
    caption: str | None = "short",
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_interactions`."""
    return _draw(prepare("interactions", locals()))


@explains_fitting_options
def plot_comparison(
    study: Study | StudyModel,
    baseline: SettingLike,
    other: SettingLike | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
    caption: str | None = "short",
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_comparison`."""
    return _draw(prepare("comparison", locals()))

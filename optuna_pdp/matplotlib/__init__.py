"""The plots, drawn with matplotlib.

Each returns an ``Axes`` or an array of them, and either has the whole figure as ``.figure``.

Each takes ``ax``, as scikit-learn's displays do. One ``Axes`` is the room for all panels, and a
sequence has one for each. The rest of the figure is then left alone: the caption is the first
panel's left title, and ``ax.legend()`` or ``figure.legend()`` adds the legend where you want it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from optuna.study import Study

from optuna_pdp._advice.compare import SettingLike
from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._data.targets import TargetLike
from optuna_pdp._request import explains_fitting_options
from optuna_pdp._study_model import StudyModel
from optuna_pdp._utils.runtime import import_extra

import_extra("matplotlib", "optuna_pdp.matplotlib")

from optuna_pdp.matplotlib._sheet import draw as _draw  # noqa: E402

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    AxesLike = Axes | Sequence[Axes] | np.ndarray | None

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
    labels: Mapping[str, str] | None = None,
    ax: AxesLike = None,
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_pdp`, drawn in ``ax`` if that is given."""
    return _draw("curves", locals())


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
    labels: Mapping[str, str] | None = None,
    ax: AxesLike = None,
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_pdp_2d`, drawn in ``ax`` if that is given."""
    return _draw("surface", locals())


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
    labels: Mapping[str, str] | None = None,
    ax: AxesLike = None,
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_pdp_matrix`, drawn in ``ax`` if that is given."""
    return _draw("matrix", locals())


@explains_fitting_options
def plot_ard_importances(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
    caption: str | None = "short",
    labels: Mapping[str, str] | None = None,
    ax: AxesLike = None,
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_ard_importances`, drawn in ``ax`` if that is given."""
    return _draw("importance", locals())


@explains_fitting_options
def plot_interactions(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
    caption: str | None = "short",
    labels: Mapping[str, str] | None = None,
    ax: AxesLike = None,
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_interactions`, drawn in ``ax`` if that is given."""
    return _draw("interactions", locals())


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
    labels: Mapping[str, str] | None = None,
    ax: AxesLike = None,
) -> Axes | np.ndarray:
    """As :func:`optuna_pdp.plot_comparison`, drawn in ``ax`` if that is given."""
    return _draw("comparison", locals())

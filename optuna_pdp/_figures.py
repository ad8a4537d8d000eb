"""The public plots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from optuna.study import Study

from optuna_pdp._advice.compare import SettingLike
from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._data.targets import TargetLike
from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import Medium
from optuna_pdp._request import Plot, explains_fitting_options, prepare
from optuna_pdp._study_model import StudyModel

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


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
) -> Figure:
    """Plot what each parameter does to the target, on average over the others.

    Args:
        study: A study, or a model from :func:`fit`; or a list of them, to compare.
        params: The parameters to show, in order. By default all, the most important first; with
            several objectives, by name. The model always uses every parameter.
        target: A function of a trial, an objective's index, or the name of a metric, a constraint
            or a numeric user attribute; or ``"duration"``, ``"failed"`` or ``"pruned"``. By
            default every objective.
        target_name: The target's label.
        surrogate: ``"auto"`` (the default), ``"ridge"``, ``"random_forest"``, ``"gp_fitc"``,
            ``"gp_vfe"`` or ``"gp_moe"``.
        band: ``"auto"``, ``"centroid"``, ``"full"``, ``"monte_carlo"``, ``"posterior"`` or None.
        n_grid: The number of points on a curve.
        average_over: ``"trials"``, ``"space"`` (uniformly), ``"best"`` (the best tenth of the
            trials), ``"retuned"`` (the others tuned for each value, with a strip that marks
            values as fine, unsure or worse), or a trial or a dict of parameters, for a slice.
        ice: Draw a sample of the per-trial curves behind their mean.
        n_cols: The number of panels in a row.
        caption: ``"short"`` for the verdict and the warnings, ``"full"``, or None.
        labels: What to call parameters, by their names, as in ``{"lr": "Learning rate"}``. A label
            is shown as typed, never as a formula. Other arguments still take the names.
    """
    return _figure(prepare("curves", locals()))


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
) -> Figure:
    """Plot what two parameters do together. Other arguments are those of :func:`plot_pdp`.

    Args:
        params: Two names; the first is x. By default the two most important that occur together.
        n_grid: The number of points on each side.
        kind: ``"surface"`` for 3D, or ``"contour"``, which hatches what is ruled out.
    """
    return _figure(prepare("surface", locals()))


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
) -> Figure:
    """Plot curves on the diagonal and contours below, by default for the six most important
    parameters. Arguments are those of :func:`plot_pdp`."""
    return _figure(prepare("matrix", locals()))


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
) -> Figure:
    """Plot each parameter's importance anywhere and among the best trials, with the intervals of
    :meth:`StudyModel.importances`, beside its ARD importance.

    Arguments are those of :func:`plot_pdp`; the surrogate is ``"auto"``, ``"gp_fitc"`` or
    ``"gp_vfe"``.
    """
    return _figure(prepare("importance", locals()))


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
) -> Figure:
    """Plot the pairwise Sobol indices as a heat map. Arguments are those of :func:`plot_pdp`."""
    return _figure(prepare("interactions", locals()))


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
) -> Figure:
    """Plot the way from one setting's value to another's, a change at a time.

    The numbers are those of :meth:`StudyModel.compare`. Other arguments are those of
    :func:`plot_pdp`.

    Args:
        baseline: A trial, a trial's number, or a dict with every parameter.
        other: Likewise. The default is the recommendation, which is each objective's own.
    """
    return _figure(prepare("comparison", locals()))


def _figure(plot: Plot) -> Figure:
    from plotly.graph_objects import Figure

    return Figure(draw(plot.title, plot.records, Medium(caption=plot.caption, n_cols=plot.n_cols)))

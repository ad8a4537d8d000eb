"""The public plots."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from optuna.study import Study

from optuna_pdp._analysis.background import AverageOver, check_average_over
from optuna_pdp._checks import check_flag, check_grid_size, check_option
from optuna_pdp._model import StudyModel
from optuna_pdp._plots.draw import draw
from optuna_pdp._plots.style import Medium
from optuna_pdp._request import Request
from optuna_pdp._trials.target import TargetLike
from optuna_pdp._views.options import SURFACE_KINDS, Options
from optuna_pdp._views.registry import VIEWS

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def plot_pdp(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
    band: str | None = "auto",
    n_grid: int | None = None,
    average_over: AverageOver = "trials",
    ice: bool = False,
) -> Figure:
    """Plot what each parameter does to the target, on average over the others.

    Args:
        study: A study, or a model from :func:`fit`.
        params: The parameters to show, in order. By default all, the most important first. The
            model always uses every parameter.
        target: A function of a trial, an objective's index, or the name of a metric, a constraint
            or a numeric user attribute. By default every objective.
        target_name: The target's label.
        surrogate: ``"auto"`` (the default), ``"ridge"``, ``"random_forest"``, ``"gp_fitc"``,
            ``"gp_vfe"`` or ``"gp_moe"``.
        band: ``"auto"``, ``"centroid"``, ``"full"``, ``"monte_carlo"``, ``"posterior"`` or None.
        n_grid: The number of points on a curve.
        average_over: ``"trials"``, ``"space"`` (uniformly), ``"best"`` (the best tenth of the
            trials), or one trial, for a slice through it.
        ice: Draw a sample of the per-trial curves behind their mean.
    """
    request = Request(study, params, target, target_name, surrogate)
    request.settings.resolve_band(band)
    check_grid_size(n_grid, 1)
    check_average_over(average_over)
    check_flag("ice", ice)
    options = Options(request.names, band=band, n_grid=n_grid, average_over=average_over, ice=ice)
    return _figure(request, "curves", options)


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
) -> Figure:
    """Plot what two parameters do together. Other arguments are those of :func:`plot_pdp`.

    Args:
        params: Two names; the first is x. By default the two most important that occur together.
        n_grid: The number of points on each side.
        kind: ``"surface"`` for 3D, or ``"contour"``, which also shades violated constraints.
    """
    request = Request(study, params, target, target_name, surrogate)
    if request.names is not None and len(request.names) != 2:
        raise ValueError(
            f"A surface needs two parameters, as in ['lr', 'depth'], not {request.names}. "
            "plot_pdp draws one, and plot_pdp_matrix several."
        )
    check_grid_size(n_grid, 2)
    check_average_over(average_over)
    check_option("kind", kind, SURFACE_KINDS)
    options = Options(pair=request.names, n_grid=n_grid, average_over=average_over, kind=kind)
    return _figure(request, "surface", options)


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
) -> Figure:
    """Plot curves on the diagonal and contours below, by default for the six most important
    parameters. Arguments are those of :func:`plot_pdp`."""
    request = Request(study, params, target, target_name, surrogate)
    request.settings.resolve_band(band)
    check_grid_size(n_grid, 2)
    check_average_over(average_over)
    options = Options(request.names, band=band, n_grid=n_grid, average_over=average_over)
    return _figure(request, "matrix", options)


def plot_ard_importances(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
) -> Figure:
    """Plot each parameter's ARD importance beside its total Sobol index.

    Arguments are those of :func:`plot_pdp`; the surrogate is ``"auto"``, ``"gp_fitc"`` or
    ``"gp_vfe"``.
    """
    request = Request(study, params, target, target_name, surrogate)
    return _figure(request, "importance", Options(request.names))


def plot_interactions(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
) -> Figure:
    """Plot the pairwise Sobol indices as a heat map. Arguments are those of :func:`plot_pdp`."""
    request = Request(study, params, target, target_name, surrogate)
    return _figure(request, "interactions", Options(request.names))


def _figure(request: Request, name: str, options: Options) -> Figure:
    from plotly.graph_objects import Figure

    view = VIEWS[name]
    return Figure(draw(view.title, request.records(view, options), Medium()))

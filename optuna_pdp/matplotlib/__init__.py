"""The plots, drawn with matplotlib.

Each returns an ``Axes`` or an array of them, and either has the whole figure as ``.figure``.

Each takes ``ax``, as scikit-learn's displays do. One ``Axes`` is the room for all panels, and a
sequence has one for each. The rest of the figure is then left alone: the caption is the first
panel's left title, and ``ax.legend()`` or ``figure.legend()`` adds the legend where you want it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from optuna.study import Study
from optuna.trial import FrozenTrial

from optuna_pdp._analysis.importance import AMONG_OPTIONS
from optuna_pdp._cross_study_model import CrossStudyModel
from optuna_pdp._request import PlotRequest, explains_fitting_options
from optuna_pdp._study_model import StudyModel
from optuna_pdp._utils.checks import check_option
from optuna_pdp._utils.runtime import import_extra

# Before any import of matplotlib, so that the error says how to install it.
import_extra("matplotlib", "optuna_pdp.matplotlib")

from optuna_pdp.matplotlib._sheet import draw as _draw  # noqa: E402

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "plot_ard_importances",
    "plot_comparison",
    "plot_importances",
    "plot_interactions",
    "plot_pdp",
    "plot_pdp_2d",
    "plot_pdp_matrix",
]


@explains_fitting_options
def plot_pdp(
    study: Study | StudyModel | CrossStudyModel | Sequence[Study | StudyModel],
    params: str | Sequence[str] | None = None,
    *,
    target: Callable[[FrozenTrial], Any] | int | str | None = None,
    target_name: str | None = None,
    surrogate: (
        Literal["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"] | None
    ) = None,
    band: Literal["auto", "centroid", "full", "monte_carlo", "posterior"] | None = "auto",
    n_grid: int | None = None,
    average_over: (
        Literal["trials", "space", "best", "retuned"] | FrozenTrial | Mapping[str, Any]
    ) = "trials",
    ice: bool = False,
    n_cols: int | None = None,
    show_trials: bool = True,
    caption: Literal["short", "full"] | None = "short",
    labels: Mapping[str, str] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes | np.ndarray:
    """Plot what each parameter does to the target, on average over the others.

    Args:
        study: A study, or a model from :func:`~optuna_pdp.fit`; or a list of them, to compare.
            For a model from :func:`~optuna_pdp.fit_across`, each study's curve is drawn as its
            cost above its best point, relative to that study's largest curve.
        params: The parameters to show, in order. By default all, the most important first; with
            several objectives, by name. The model always uses every parameter.
        target: What to model: a function of a trial, an objective's index, or the name of a metric,
            a constraint or a numeric user attribute; or ``"duration"``, ``"failed"`` or
            ``"pruned"``. By default every objective. Not with a fitted model.
        target_name: The target's label.
        surrogate: The kind of model, as for :func:`~optuna_pdp.fit`. By default ``"auto"``. Not
            with a fitted model.
        band: The kind of 95% band, or None for none. ``"posterior"`` is the uncertainty of the
            average curve itself. ``"centroid"`` is that of a prediction with the other parameters
            at their centre. ``"full"`` is that of a prediction at one trial, averaged over all of
            them, and ``"monte_carlo"`` over a sample. ``"auto"`` is the surrogate's own kind, if it
            has any; for a model of over three studies, none.
        n_grid: The number of points on a curve.
        average_over: Where the other parameters stand: ``"trials"``, ``"space"`` (uniformly),
            ``"best"`` (the best tenth of the trials), ``"retuned"`` (tuned for each value, with a
            strip that marks values as fine, unsure or worse), or a trial or a dict of parameters,
            for a slice.
        ice: Draw a sample of the per-trial curves behind their mean.
        n_cols: The number of panels in a row.
        show_trials: False leaves out the points of the trials, and the star. For a model
            of several studies, it leaves out the line at their common setting.
        caption: ``"short"`` for the verdict and the warnings, ``"full"``, or None.
        labels: What to call parameters, by their names, as in ``{"lr": "Learning rate"}``. A label
            is shown as typed, never as a formula. Other arguments still take the names.
        ax: One ``Axes`` as the room for all panels, or one for each. By default a new figure.

    Returns:
        The ``Axes``, or an array of them if there are several: a panel for each parameter and
        target.

    Raises:
        ValueError: If an argument is wrong, or the studies in a list cannot be compared.
        TypeError: If an argument has a wrong type, or is an option that only ``fit`` takes.

    Example:
        >>> import optuna
        >>> import optuna_pdp.matplotlib
        >>> def objective(trial):
        ...     x = trial.suggest_float("x", -1, 1)
        ...     y = trial.suggest_float("y", -1, 1)
        ...     return x**2 + y / 10
        >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        >>> study.optimize(objective, n_trials=30)
        >>> from matplotlib import pyplot
        >>> figure, axes = pyplot.subplots(1, 2)
        >>> panels = optuna_pdp.matplotlib.plot_pdp(study, ax=axes)
        >>> [panel.get_xlabel() for panel in panels]
        ['x', 'y']
        >>> pyplot.close(figure)
    """
    request = PlotRequest(
        "curves",
        study,
        params=params,
        target=target,
        target_name=target_name,
        surrogate=surrogate,
        band=band,
        n_grid=n_grid,
        average_over=average_over,
        ice=ice,
        n_cols=n_cols,
        show_trials=show_trials,
        caption=caption,
        labels=labels,
    )
    return _draw(request, ax)


@explains_fitting_options
def plot_pdp_2d(
    study: Study | StudyModel,
    params: Sequence[str] | None = None,
    *,
    target: Callable[[FrozenTrial], Any] | int | str | None = None,
    target_name: str | None = None,
    surrogate: (
        Literal["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"] | None
    ) = None,
    n_grid: int | None = None,
    average_over: (
        Literal["trials", "space", "best", "retuned"] | FrozenTrial | Mapping[str, Any]
    ) = "trials",
    kind: Literal["surface", "contour"] = "surface",
    show_trials: bool = True,
    caption: Literal["short", "full"] | None = "short",
    labels: Mapping[str, str] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes | np.ndarray:
    """Plot what two parameters do to the target together, on average over the others.

    Args:
        study: A study, or a model from :func:`~optuna_pdp.fit`.
        params: Two names; the first is x. By default the two most important that occur together.
        target: What to model, as for :func:`plot_pdp`. By default every objective.
        target_name: The target's label.
        surrogate: The kind of model, as for :func:`plot_pdp`.
        n_grid: The number of points on each side.
        average_over: Where the other parameters stand, as for :func:`plot_pdp`.
        kind: ``"surface"`` for 3D, or ``"contour"``, which hatches what is ruled out.
        show_trials: False leaves out the points of the trials, and the star.
        caption: ``"short"`` for the verdict and the warnings, ``"full"``, or None.
        labels: What to call parameters, by their names, as for :func:`plot_pdp`.
        ax: One ``Axes`` as the room for all panels, or one for each. By default a new figure.

    Returns:
        The ``Axes``, or an array of them if there are several: a surface or a contour for each
        target.

    Raises:
        ValueError: If an argument is wrong, or the two parameters have no surface.
        TypeError: If an argument has a wrong type, or is an option that only ``fit`` takes.

    Example:
        >>> import optuna
        >>> import optuna_pdp.matplotlib
        >>> def objective(trial):
        ...     x = trial.suggest_float("x", -1, 1)
        ...     y = trial.suggest_float("y", -1, 1)
        ...     return x**2 + y / 10
        >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        >>> study.optimize(objective, n_trials=30)
        >>> from matplotlib import pyplot
        >>> panel = optuna_pdp.matplotlib.plot_pdp_2d(study, ["y", "x"], kind="contour")
        >>> panel.get_xlabel()
        'y'
        >>> pyplot.close(panel.figure)
    """
    request = PlotRequest(
        "surface",
        study,
        params=params,
        target=target,
        target_name=target_name,
        surrogate=surrogate,
        n_grid=n_grid,
        average_over=average_over,
        kind=kind,
        show_trials=show_trials,
        caption=caption,
        labels=labels,
    )
    return _draw(request, ax)


@explains_fitting_options
def plot_pdp_matrix(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: Callable[[FrozenTrial], Any] | int | str | None = None,
    target_name: str | None = None,
    surrogate: (
        Literal["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"] | None
    ) = None,
    band: Literal["auto", "centroid", "full", "monte_carlo", "posterior"] | None = "auto",
    n_grid: int | None = None,
    average_over: (
        Literal["trials", "space", "best", "retuned"] | FrozenTrial | Mapping[str, Any]
    ) = "trials",
    show_trials: bool = True,
    caption: Literal["short", "full"] | None = "short",
    labels: Mapping[str, str] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes | np.ndarray:
    """Plot a matrix with each parameter's curve on the diagonal, and each pair's contour below it.

    Args:
        study: A study, or a model from :func:`~optuna_pdp.fit`.
        params: The parameters to show, in order; at most ten. By default the six most important.
        target: What to model, as for :func:`plot_pdp`. By default every objective.
        target_name: The target's label.
        surrogate: The kind of model, as for :func:`plot_pdp`.
        band: The kind of 95% band around a curve, as for :func:`plot_pdp`.
        n_grid: The number of points on a curve, and on each side of a contour.
        average_over: Where the other parameters stand, as for :func:`plot_pdp`.
        show_trials: False leaves out the points of the trials, and the star.
        caption: ``"short"`` for the verdict and the warnings, ``"full"``, or None.
        labels: What to call parameters, by their names, as for :func:`plot_pdp`.
        ax: One ``Axes`` as the room for all panels, or one for each. By default a new figure.

    Returns:
        A 2D array of ``Axes``, with the matrices of several targets one below the other.

    Raises:
        ValueError: If an argument is wrong, such as an unknown parameter's name.
        TypeError: If an argument has a wrong type, or is an option that only ``fit`` takes.
    """
    request = PlotRequest(
        "matrix",
        study,
        params=params,
        target=target,
        target_name=target_name,
        surrogate=surrogate,
        band=band,
        n_grid=n_grid,
        average_over=average_over,
        show_trials=show_trials,
        caption=caption,
        labels=labels,
    )
    return _draw(request, ax)


@explains_fitting_options
def plot_importances(
    study: Study | StudyModel | CrossStudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: Callable[[FrozenTrial], Any] | int | str | None = None,
    target_name: str | None = None,
    surrogate: (
        Literal["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"] | None
    ) = None,
    among: Literal["space", "best"] = "space",
    caption: Literal["short", "full"] | None = "short",
    labels: Mapping[str, str] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes | np.ndarray:
    """Plot each parameter's share of the change in the target, with its 95% interval.

    The numbers are those of :meth:`~optuna_pdp.StudyModel.importances`.

    Args:
        study: A study, or a model from :func:`~optuna_pdp.fit`. For a model from
            :func:`~optuna_pdp.fit_across`, a bar is the mean, and each study is a dot.
        params: The parameters to show. By default all. The shares are always of all.
        target: What to model, as for :func:`plot_pdp`. By default every objective.
        target_name: The target's label.
        surrogate: The kind of model, as for :func:`plot_pdp`. One without covariances gives its
            total Sobol indices as shares, with no intervals.
        among: Where to measure: over the whole ``"space"``, or around the ``"best"`` tenth of the
            trials, which tells what is left to tune.
        caption: ``"short"`` for the verdict and the warnings, ``"full"``, or None.
        labels: What to call parameters, by their names, as for :func:`plot_pdp`.
        ax: One ``Axes`` as the room for all panels, or one for each. By default a new figure.

    Returns:
        The ``Axes``, or an array of them if there are several: a bar chart for each target.

    Raises:
        ValueError: If an argument is wrong, or there are no importances among the best trials.
        TypeError: If an argument has a wrong type, or is an option that only ``fit`` takes.
    """
    check_option("among", among, AMONG_OPTIONS)
    request = PlotRequest(
        "importance",
        study,
        importance_kinds=(among,),
        params=params,
        target=target,
        target_name=target_name,
        surrogate=surrogate,
        caption=caption,
        labels=labels,
    )
    return _draw(request, ax)


@explains_fitting_options
def plot_ard_importances(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: Callable[[FrozenTrial], Any] | int | str | None = None,
    target_name: str | None = None,
    surrogate: Literal["auto", "gp_fitc", "gp_vfe"] | None = None,
    caption: Literal["short", "full"] | None = "short",
    labels: Mapping[str, str] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes | np.ndarray:
    """Plot each parameter's ARD importance, under the model's cross-validated R².

    ARD tells how quickly the target changes along a parameter, not how far it moves. For that, use
    :func:`plot_importances`.

    Args:
        study: A study, or a model from :func:`~optuna_pdp.fit`.
        params: The parameters to show. By default all. The shares are always of all.
        target: What to model, as for :func:`plot_pdp`. By default every objective.
        target_name: The target's label.
        surrogate: The kind of model. Only these have one length scale for each parameter.
        caption: ``"short"`` for the verdict and the warnings, ``"full"``, or None.
        labels: What to call parameters, by their names, as for :func:`plot_pdp`.
        ax: One ``Axes`` as the room for all panels, or one for each. By default a new figure.

    Returns:
        The ``Axes``, or an array of them if there are several: a bar chart for each target.

    Raises:
        ValueError: If an argument is wrong, or the surrogate has no ARD importance.
        TypeError: If an argument has a wrong type, or is an option that only ``fit`` takes.
    """
    request = PlotRequest(
        "importance",
        study,
        importance_kinds=("ard",),
        params=params,
        target=target,
        target_name=target_name,
        surrogate=surrogate,
        caption=caption,
        labels=labels,
    )
    return _draw(request, ax)


@explains_fitting_options
def plot_interactions(
    study: Study | StudyModel,
    params: str | Sequence[str] | None = None,
    *,
    target: Callable[[FrozenTrial], Any] | int | str | None = None,
    target_name: str | None = None,
    surrogate: (
        Literal["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"] | None
    ) = None,
    caption: Literal["short", "full"] | None = "short",
    labels: Mapping[str, str] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes | np.ndarray:
    """Plot the pairwise Sobol indices as a heat map.

    A cell is the share of the target's variance that only its two parameters together explain.

    Args:
        study: A study, or a model from :func:`~optuna_pdp.fit`.
        params: The parameters to show, in order. By default as for :func:`plot_pdp`.
        target: What to model, as for :func:`plot_pdp`. By default every objective.
        target_name: The target's label.
        surrogate: The kind of model, as for :func:`plot_pdp`.
        caption: ``"short"`` for the verdict and the warnings, ``"full"``, or None.
        labels: What to call parameters, by their names, as for :func:`plot_pdp`.
        ax: One ``Axes`` as the room for all panels, or one for each. By default a new figure.

    Returns:
        The ``Axes``, or an array of them if there are several: a heat map for each target.

    Raises:
        ValueError: If an argument is wrong, such as an unknown parameter's name.
        TypeError: If an argument has a wrong type, or is an option that only ``fit`` takes.
    """
    request = PlotRequest(
        "interactions",
        study,
        params=params,
        target=target,
        target_name=target_name,
        surrogate=surrogate,
        caption=caption,
        labels=labels,
    )
    return _draw(request, ax)


@explains_fitting_options
def plot_comparison(
    study: Study | StudyModel,
    baseline: FrozenTrial | int | Mapping[str, Any],
    other: FrozenTrial | int | Mapping[str, Any] | None = None,
    *,
    target: Callable[[FrozenTrial], Any] | int | str | None = None,
    target_name: str | None = None,
    surrogate: (
        Literal["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"] | None
    ) = None,
    caption: Literal["short", "full"] | None = "short",
    labels: Mapping[str, str] | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes | np.ndarray:
    """Plot the way from one setting's value to another's, a change at a time.

    The numbers are those of :meth:`~optuna_pdp.StudyModel.compare`.

    Args:
        study: A study, or a model from :func:`~optuna_pdp.fit`.
        baseline: The first setting: a trial, a trial's number, or a dict with every parameter.
        other: The second setting, likewise. By default each objective's own recommendation.
        target: What to model, as for :func:`plot_pdp`. By default every objective.
        target_name: The target's label.
        surrogate: The kind of model, as for :func:`plot_pdp`.
        caption: ``"short"`` for the verdict and the warnings, ``"full"``, or None.
        labels: What to call parameters, by their names, as for :func:`plot_pdp`.
        ax: One ``Axes`` as the room for all panels, or one for each. By default a new figure.

    Returns:
        The ``Axes``, or an array of them if there are several: a waterfall chart for each target.

    Raises:
        ValueError: If an argument is wrong, or the two settings cannot be compared.
        TypeError: If an argument has a wrong type, or is an option that only ``fit`` takes.
    """
    request = PlotRequest(
        "comparison",
        study,
        baseline=baseline,
        other=other,
        target=target,
        target_name=target_name,
        surrogate=surrogate,
        caption=caption,
        labels=labels,
    )
    return _draw(request, ax)

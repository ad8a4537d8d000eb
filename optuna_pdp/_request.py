"""The steps that a plot takes before it is drawn, whichever back end draws it.

`prepare_plot` takes them in order: it checks the arguments, fits what is needed, and turns the
models into records.
"""

from __future__ import annotations

import functools
import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, TypeVar

from optuna.study import Study

from optuna_pdp._advice.compare import SettingLike
from optuna_pdp._analysis.across import CrossFit
from optuna_pdp._analysis.background import AverageOver, check_average_over
from optuna_pdp._analysis.model import StudyFit, TargetModel, fit_study
from optuna_pdp._cross_study_model import CrossStudyModel
from optuna_pdp._data.dataset import Dataset, NoTrialsError
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import TargetLike
from optuna_pdp._options import FitOptions
from optuna_pdp._study_model import StudyModel, fit
from optuna_pdp._utils.checks import (
    as_names,
    check_flag,
    check_grid_size,
    check_integer,
    check_known,
    check_option,
)
from optuna_pdp._utils.text import numbered_if_equal
from optuna_pdp._views.across import cross_curves_record, cross_importance_record
from optuna_pdp._views.curves import overlay_studies
from optuna_pdp._views.options import SURFACE_KINDS, ViewOptions
from optuna_pdp._views.records import Caption, Record
from optuna_pdp._views.registry import VIEWS

_logger = logging.getLogger("optuna_pdp")

Arguments = ParamSpec("Arguments")
Drawing = TypeVar("Drawing")

_NO_ICE = "Per-trial curves of several studies would hide each other. Drop ice."
_ONLY_TWO_PLOTS = (
    "A CrossStudyModel can only be given, by itself, to plot_pdp and plot_importances. "
    "For anything else pick one study's model, as in model.models[name]."
)


@dataclass(frozen=True, eq=False)
class PlotRequest:
    """The arguments of a public plot function, unchecked. Those that it lacks keep a default."""

    view_name: str  # a key of `VIEWS`
    study: Any  # a study or a `StudyModel`; for some views a list, or a `CrossStudyModel`
    params: str | Sequence[str] | None = None
    target: TargetLike = None
    target_name: str | None = None
    surrogate: str | None = None
    band: str | None = "auto"
    n_grid: int | None = None
    average_over: AverageOver = "trials"
    ice: bool = False
    kind: str = "surface"
    show_trials: bool = True
    importance_kinds: tuple[str, ...] = ()
    baseline: SettingLike | None = None
    other: SettingLike | None = None
    n_cols: int | None = None
    caption: str | None = "short"
    labels: Mapping[str, str] | None = None

    @property
    def studies(self) -> list[Study | StudyModel]:
        """The studies or models to plot, as a list even if there is one."""
        if self.view_name == "curves" and isinstance(self.study, (list, tuple)):
            return list(self.study)
        return [self.study]


@dataclass(frozen=True)
class Plot:
    """All that a back end needs to draw a figure."""

    title: str
    records: list[Record]  # one for each target
    caption: str | None  # "short", "full" or None
    n_cols: int | None


@dataclass(frozen=True, eq=False)
class GivenModel:
    """A model that the user has fitted, with as much of a `StudyFit`'s interface as plots use."""

    model: TargetModel

    @property
    def datasets(self) -> list[Dataset]:
        return [self.model.dataset]

    @property
    def problems(self) -> list[NoTrialsError]:
        return []

    def models(self) -> list[TargetModel]:
        return [self.model]


def explains_fitting_options(plot: Callable[Arguments, Drawing]) -> Callable[Arguments, Drawing]:
    """Make a plot function answer an option that only `fit` takes with the call to make instead."""
    fit_only = inspect.signature(fit).parameters.keys() - inspect.signature(plot).parameters.keys()

    @functools.wraps(plot)
    def checked_plot(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawing:
        misplaced = [f"{name}={value!r:.60}" for name, value in kwargs.items() if name in fit_only]
        if misplaced:
            raise TypeError(
                f"{plot.__name__} takes no option of the fit. Fit first, as in "
                f"{plot.__name__}(optuna_pdp.fit(study, {', '.join(misplaced)}))."
            )
        return plot(*args, **kwargs)

    return checked_plot


# Step 1: check the arguments


def prepare_plot(request: PlotRequest) -> Plot:
    """Check a plot's arguments, fit a model if given a study, and return the data to draw."""
    if isinstance(request.study, CrossStudyModel):
        return _prepare_plot_across(request, request.study._cross_fit)
    options = _check_request(request)
    study_fits = _fit_models(request, options)
    return _build_plot(request, options, study_fits)


def _check_request(request: PlotRequest) -> ViewOptions:
    """Check all that can be checked without reading a study, and return the view's options."""
    options = _checked_view_options(request)
    _check_layout(request, options)

    if isinstance(request.study, (list, tuple)) and request.view_name != "curves":
        raise TypeError(
            "This plot takes one study or one model. For studies of one objective, pass "
            "optuna_pdp.fit(studies). For those of several data sets, see optuna_pdp.fit_across."
        )
    if not request.studies:
        raise ValueError("The list of studies is empty. Give at least one.")
    all_fit_options = [
        _fit_options(study, request.target, request.surrogate) for study in request.studies
    ]
    for fit_options in all_fit_options:
        fit_options.resolve_band(request.band)  # raises if the surrogate has no such band
        if "ard" in request.importance_kinds:
            fit_options.check_has_ard()
    if request.ice and len(request.studies) > 1:
        raise ValueError(_NO_ICE)
    return options


def _check_layout(request: PlotRequest, options: ViewOptions) -> None:
    """Check the arguments that only the back ends read."""
    check_option("caption", request.caption, ("short", "full", None))
    if request.n_cols is not None:
        check_integer("n_cols", request.n_cols, 1, options.most_panels)


def _checked_view_options(request: PlotRequest) -> ViewOptions:
    """Check the arguments that decide what a record holds, and return them as `ViewOptions`."""
    names = None if request.params is None else as_names(request.params)
    labels = {} if request.labels is None else request.labels
    if not (isinstance(labels, Mapping) and all(isinstance(text, str) for text in labels.values())):
        raise TypeError(
            f"labels must be a dict of texts, as in {{'lr': 'Learning rate'}}, not {labels!r:.60}."
        )
    if request.view_name == "comparison" and request.baseline is None:
        raise TypeError("Give the baseline as a trial, a trial's number or a dict, not None.")
    if names == []:
        raise ValueError("params is empty. Name at least one parameter, or leave params out.")
    is_surface = request.view_name == "surface"
    if is_surface and names is not None and len(names) != 2:
        raise ValueError(
            f"A surface needs two parameters, as in ['lr', 'depth'], not {names}. "
            "plot_pdp draws one, and plot_pdp_matrix several."
        )
    n_axes = 1 if request.view_name == "curves" else 2
    check_grid_size(request.n_grid, n_axes)
    check_average_over(request.average_over)
    check_flag("ice", request.ice)
    check_flag("show_trials", request.show_trials)
    check_option("kind", request.kind, SURFACE_KINDS)
    return ViewOptions(
        names=None if is_surface else names,
        pair=names if is_surface else None,
        band=request.band,
        n_grid=request.n_grid,
        average_over=request.average_over,
        ice=request.ice,
        kind=request.kind,
        show_trials=request.show_trials,
        importance_kinds=request.importance_kinds,
        labels=tuple(labels.items()),
        baseline=request.baseline,
        other=request.other,
    )


def _fit_options(
    study: Study | StudyModel, target: TargetLike, surrogate: str | None
) -> FitOptions:
    """Return the options with which a study is to be fitted, or with which a model was."""
    if isinstance(study, CrossStudyModel):
        raise TypeError(_ONLY_TWO_PLOTS)
    if not isinstance(study, StudyModel):
        return FitOptions(surrogate="auto" if surrogate is None else surrogate)
    for name, value in (("target", target), ("surrogate", surrogate)):
        if value is not None:
            raise ValueError(
                f"A StudyModel already has its {name}. Pass the study itself, or fit another "
                f"model with fit(study, {name}=...)."
            )
    return study._target_model.options


# Step 2: fit a model if given a study


def _fit_models(request: PlotRequest, options: ViewOptions) -> list[StudyFit | GivenModel]:
    """Return the fitted models of each study. All are read first, so a bad name needs no fit."""
    is_overlay = len(request.studies) > 1
    study_fits = []
    for number, study in enumerate(request.studies, start=1):
        study_fit = study_fit_of(study, request.target, request.target_name, request.surrogate)
        if is_overlay and study_fit.problems:
            problem = study_fit.problems[0]
            raise ValueError(f"Study {number} cannot be compared. {problem} Leave it out.")
        study_fits.append(study_fit)

    if is_overlay:
        _check_equal_directions(study_fits)
        datasets = [study_fit.datasets[0] for study_fit in study_fits]
    else:
        datasets = study_fits[0].datasets
    if datasets:
        _check_names(options, [dataset.space for dataset in datasets])

    for study_fit in study_fits:
        study_fit.models()  # The first call fits them.
    return study_fits


def study_fit_of(
    study: Study | StudyModel,
    target: TargetLike = None,
    target_name: str | None = None,
    surrogate: str | None = None,
) -> StudyFit | GivenModel:
    """Read a study, leaving the fit to the first call of `models()`; or wrap a fitted model."""
    if isinstance(study, StudyModel):
        model = study._target_model
        return GivenModel(model if target_name is None else model.renamed(target_name))
    fit_options = _fit_options(study, target, surrogate)
    return fit_study(study, fit_options, target, target_name=target_name)


def _check_equal_directions(study_fits: Sequence[StudyFit | GivenModel]) -> None:
    """Raise a `ValueError` unless the studies have as many targets, with the same directions."""
    distinct = {
        tuple(dataset.direction for dataset in study_fit.datasets) for study_fit in study_fits
    }
    if len(distinct) > 1:
        listed = " and ".join(sorted(str(list(directions)) for directions in distinct))
        raise ValueError(
            f"The studies have different directions, {listed}, so better would be up for one and "
            "down for another. Plot them apart, or pick one target."
        )


def _check_names(options: ViewOptions, spaces: Sequence[Space]) -> None:
    """Raise a `ValueError` unless each parameter that is shown or labelled is in some space."""
    shown_names = options.pair or options.names or ()
    if len(spaces) == 1:
        spaces[0].check_known(shown_names)  # A single space can say why it lacks a name.
    modelled_names = {name for space in spaces for name in space.columns_by_name}
    check_known(shown_names, sorted(modelled_names))

    labels = dict(options.labels)
    all_names = sorted({name for space in spaces for name in space.names})
    check_known(labels, all_names)
    name_by_label: dict[str, str] = {}
    for name in all_names:
        label = labels.get(name, name)
        if label in name_by_label:
            raise ValueError(
                f"{name_by_label[label]!r} and {name!r} would both be called {label!r}. "
                "Give each its own label."
            )
        name_by_label[label] = name


# Step 3: build the records


def _build_plot(
    request: PlotRequest, options: ViewOptions, study_fits: Sequence[StudyFit | GivenModel]
) -> Plot:
    """Build a record for each target, and log a warning for each that has nothing to draw."""
    view = VIEWS[request.view_name]
    if len(study_fits) > 1:
        records = _overlay_records(study_fits, options)
    else:
        [study_fit] = study_fits
        records = [view.build(model, options) for model in study_fit.models()]
        for problem in study_fit.problems:
            records.append(Record("", Caption(str(problem), is_trusted=False)))

    for record in records:
        if record.is_empty:
            reasons = [record.caption.verdict, *record.caption.remarks, *record.caption.notes]
            _logger.warning("Nothing to draw. %s", " ".join(map(str, reasons)))
    return Plot(view.title, records, request.caption, request.n_cols)


def _overlay_records(
    study_fits: Sequence[StudyFit | GivenModel], options: ViewOptions
) -> list[Record]:
    """Return, for each target, one record with the curves of all the studies."""
    names = [study_fit.datasets[0].trials.study_name for study_fit in study_fits]
    # Optuna calls an unnamed study "no-name-" and a UUID.
    labels = numbered_if_equal(["Study" if name.startswith("no-name-") else name for name in names])
    options = replace(options, most_points=options.most_points // len(study_fits))

    models_by_study = [study_fit.models() for study_fit in study_fits]
    overlays = []
    for models_of_target in zip(*models_by_study, strict=True):
        records = [VIEWS["curves"].build(model, options) for model in models_of_target]
        overlays.append(overlay_studies(labels, records, options.average_over))
    return overlays


# A `CrossStudyModel`, which is fitted already and has two views of its own


def _prepare_plot_across(request: PlotRequest, cross_fit: CrossFit) -> Plot:
    """Check the arguments of a plot of several studies' models, and return the data to draw."""
    if request.view_name not in ("curves", "importance") or "ard" in request.importance_kinds:
        raise TypeError(_ONLY_TWO_PLOTS)
    for name, value in (("target", request.target), ("surrogate", request.surrogate)):
        if value is not None:
            raise ValueError(
                f"A CrossStudyModel already has its {name}. Fit another with "
                f"fit_across(studies, {name}=...)."
            )
    options = _checked_view_options(request)
    _check_layout(request, options)
    if request.ice:
        raise ValueError(_NO_ICE)
    if not isinstance(request.average_over, str):
        raise ValueError(
            "A CrossStudyModel has no slice through one setting. Set average_over to 'trials', "
            "'space', 'best' or 'retuned', or plot one study's model from model.models."
        )
    for model in cross_fit.models.values():
        model.options.resolve_band(request.band)
    _check_names(options, [model.space for model in cross_fit.models.values()])

    if request.target_name is not None:
        cross_fit = cross_fit.renamed(request.target_name)
    build = cross_curves_record if request.view_name == "curves" else cross_importance_record
    title = f"{VIEWS[request.view_name].title} Across Studies"
    return Plot(title, [build(cross_fit, options)], request.caption, request.n_cols)

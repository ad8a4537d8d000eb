"""From a plot's first arguments to its records: check them, and fit what is needed."""

from __future__ import annotations

import functools
import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, TypeVar

from optuna.study import Study

from optuna_pdp._analysis.background import check_average_over
from optuna_pdp._analysis.model import TargetModel, fit_study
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
from optuna_pdp._views.curves import overlaid
from optuna_pdp._views.options import SURFACE_KINDS, ViewOptions
from optuna_pdp._views.records import Caption, Record
from optuna_pdp._views.registry import VIEWS

_logger = logging.getLogger("optuna_pdp")


Source = Study | StudyModel

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class Request:
    """A study to fit, or a model. Reading comes first, so that a bad name needs no fit."""

    source: Source
    target: TargetLike = None
    target_name: str | None = None
    surrogate: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.source, StudyModel):
            self.config = FitOptions(surrogate="auto" if self.surrogate is None else self.surrogate)
            return
        self.config = self.source._target_model.options
        for name in ("target", "surrogate"):
            if getattr(self, name) is not None:
                raise ValueError(
                    f"A StudyModel already has its {name}. Pass the study itself, or fit another "
                    f"model with fit(study, {name}=...)."
                )

    def read(self) -> tuple[list[Dataset], list[NoTrialsError]]:
        """Return a dataset for each target that has trials, and an error for each that has none."""
        if isinstance(self.source, StudyModel):
            return [self.source._target_model.dataset], []
        self._fit = fit_study(self.source, self.config, self.target, target_name=self.target_name)
        return self._fit.datasets, self._fit.problems

    def fit(self) -> list[TargetModel]:
        """Return a model for each dataset that `read` has found."""
        if not isinstance(self.source, StudyModel):
            return self._fit.models()
        known = self.source._target_model
        return [known if self.target_name is None else known.renamed(self.target_name)]


@dataclass(frozen=True)
class Plot:
    """All that a back end needs."""

    title: str
    records: list[Record]  # one for each target
    caption: str | None
    n_cols: int | None


def prepare(name: str, arguments: Mapping[str, Any]) -> Plot:
    """From the arguments of a public plot function, by their names."""
    view, source = VIEWS[name], arguments["study"]
    options = _checked_options(name, arguments)
    is_several = name == "curves" and isinstance(source, (list, tuple))
    shared = [arguments[key] for key in ("target", "target_name", "surrogate")]
    requests = [Request(one, *shared) for one in (source if is_several else [source])]
    if not requests:
        raise ValueError("The list of studies is empty. Give at least one.")
    for request in requests:
        request.config.resolve_band(options.band)
        if view.needs_ard:
            request.config.check_has_ard()
    if len(requests) > 1:
        records = _overlaid(requests, options)
    else:
        tables, problems = requests[0].read()
        _check_names(options, [dataset.space for dataset in tables])
        records = [view.build(model, options) for model in requests[0].fit()]
        records += [Record("", Caption(str(problem), trusted=False)) for problem in problems]
    for words in (record.caption for record in records if record.is_empty):
        _logger.warning(
            "Nothing to draw. %s", " ".join(map(str, [words.verdict, *words.remarks, *words.notes]))
        )
    return Plot(view.title, records, arguments["caption"], arguments.get("n_cols"))


def explains_fitting_options(plot: Callable[P, T]) -> Callable[P, T]:
    fit_only = inspect.signature(fit).parameters.keys() - inspect.signature(plot).parameters.keys()

    @functools.wraps(plot)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        if given := ", ".join(f"{k}={kwargs[k]!r:.60}" for k in kwargs if k in fit_only):
            raise TypeError(
                f"{plot.__name__} takes no option of the fit. Fit first, as in "
                f"{plot.__name__}(optuna_pdp.fit(study, {given}))."
            )
        return plot(*args, **kwargs)

    return checked


def _checked_options(name: str, arguments: Mapping[str, Any]) -> ViewOptions:
    known = ("band", "n_grid", "average_over", "ice", "kind", "baseline", "other")
    options = ViewOptions(**{key: arguments[key] for key in known if key in arguments})
    names = None if arguments.get("params") is None else as_names(arguments["params"])
    labels = {} if arguments["labels"] is None else arguments["labels"]
    if not (isinstance(labels, Mapping) and all(isinstance(text, str) for text in labels.values())):
        raise TypeError(
            f"labels must be a dict of texts, as in {{'lr': 'Learning rate'}}, not {labels!r:.60}."
        )
    options = replace(options, labels=tuple(labels.items()))
    if name == "comparison" and options.baseline is None:
        raise TypeError("Give the baseline as a trial, a trial's number or a dict, not None.")
    if names == []:
        raise ValueError("params is empty. Name at least one parameter, or leave params out.")
    if name == "surface" and names is not None and len(names) != 2:
        raise ValueError(
            f"A surface needs two parameters, as in ['lr', 'depth'], not {names}. "
            "plot_pdp draws one, and plot_pdp_matrix several."
        )
    check_grid_size(options.n_grid, 1 if name == "curves" else 2)
    check_average_over(options.average_over)
    check_flag("ice", options.ice)
    check_option("kind", options.kind, SURFACE_KINDS)
    check_option("caption", arguments["caption"], ("short", "full", None))
    if arguments.get("n_cols") is not None:
        check_integer("n_cols", arguments["n_cols"], 1, options.most_panels)
    return replace(options, pair=names) if name == "surface" else replace(options, names=names)


def _check_names(options: ViewOptions, spaces: Sequence[Space]) -> None:
    """Those of the parameters that are shown or labelled. One space must have each."""
    if not spaces:
        return
    names, labels = options.pair or options.names or (), dict(options.labels)
    if len(spaces) == 1:
        spaces[0].check_known(names)
    check_known(names, sorted({name for space in spaces for name in space.columns_by_name}))
    check_known(labels, known := sorted({name for space in spaces for name in space.names}))
    owners: dict[str, str] = {}
    for name in known:
        if (other := owners.setdefault(label := labels.get(name, name), name)) != name:
            raise ValueError(
                f"{other!r} and {name!r} would both be called {label!r}. Give each its own label."
            )


def _overlaid(requests: Sequence[Request], options: ViewOptions) -> list[Record]:
    if options.ice:
        raise ValueError("Per-trial curves of several studies would hide each other. Drop ice.")
    studies = []
    for number, request in enumerate(requests, start=1):
        tables, problems = request.read()
        if problems:
            raise ValueError(f"Study {number} cannot be compared. {problems[0]} Leave it out.")
        studies.append(tables)
    directions = {tuple(dataset.direction for dataset in tables) for tables in studies}
    if len(directions) > 1:
        kinds = " and ".join(sorted(str(list(own)) for own in directions))
        raise ValueError(
            f"The studies have different directions, {kinds}, so better would be up for one and "
            "down for another. Plot them apart, or pick one target."
        )
    _check_names(options, [tables[0].space for tables in studies])
    names = [tables[0].trials.study_name for tables in studies]
    labels = numbered_if_equal(["Study" if n.startswith("no-name-") else n for n in names])
    options = replace(options, most_points=options.most_points // len(studies))
    return [
        overlaid(labels, [VIEWS["curves"].build(analysis, options) for analysis in same])
        for same in zip(*map(Request.fit, requests), strict=True)
    ]

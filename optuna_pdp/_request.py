"""From a plot's first arguments to its records: check them, and fit what is needed."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ParamSpec, TypeVar

from optuna.study import Study

from optuna_pdp._analysis.analysis import Analysis, analyse_all
from optuna_pdp._analysis.background import check_average_over
from optuna_pdp._checks import (
    as_names,
    check_flag,
    check_grid_size,
    check_integer,
    check_known,
    check_option,
)
from optuna_pdp._model import StudyModel
from optuna_pdp._target.config import FitConfig
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.table import NoTrialsError, read_tables
from optuna_pdp._trials.target import TargetLike, resolve_targets
from optuna_pdp._views.elements import Caption
from optuna_pdp._views.options import SURFACE_KINDS, Options
from optuna_pdp._views.overlay import overlaid
from optuna_pdp._views.records import Record
from optuna_pdp._views.registry import VIEWS
from optuna_pdp._words import numbered_if_equal

_logger = logging.getLogger("optuna_pdp")


Source = Study | StudyModel

P = ParamSpec("P")
T = TypeVar("T")

_FITTING = (
    *("direction", "backend", "n_inducing", "outliers", "log_target", "trial_filter", "seed"),
    *("show_progress_bar", "pruned", "step", "nuisance", "scales"),
)


@dataclass
class Request:
    source: Source
    names: Sequence[str] | None
    target: TargetLike
    target_name: str | None
    surrogate: str | None
    labels: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.source, StudyModel):
            self.config = FitConfig("auto" if self.surrogate is None else self.surrogate)
            return
        self.config = self.source._analysis.config
        for name in ("target", "surrogate"):
            if getattr(self, name) is not None:
                raise ValueError(
                    f"A StudyModel already has its {name}. Pass the study itself, or fit another "
                    f"model with fit(study, {name}=...)."
                )

    def fit(self, checks_names: bool = True) -> tuple[list[Analysis], list[NoTrialsError]]:
        """A model for each target that has trials, and an error for each that has none."""
        names = self.names if checks_names and self.names else []
        labels = self.labels if checks_names else {}
        if isinstance(self.source, StudyModel):
            known = self.source._analysis
            known.table.space.check_known(names)
            _check_labels(labels, known.table.space.names)
            return [known if self.target_name is None else known.renamed(self.target_name)], []
        snapshot = Snapshot.of(self.source, whole=callable(self.target))
        targets = resolve_targets(snapshot, self.target, self.target_name)
        tables, problems = read_tables(snapshot, targets, self.config.reading)
        if tables:
            check_known(
                names, sorted({name for table in tables for name in table.space.columns_by_name})
            )
            _check_labels(labels, [name for table in tables for name in table.space.names])
        return analyse_all(tables, self.config), problems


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
    shared.append(dict(options.labels))
    names = options.pair or options.names
    requests = [Request(one, names, *shared) for one in (source if is_several else [source])]
    if not requests:
        raise ValueError("The list of studies is empty. Give at least one.")
    for request in requests:
        request.config.resolve_band(options.band)
        if view.needs_ard:
            request.config.check_has_ard()
    if len(requests) > 1:
        records = _overlaid(requests, options)
    else:
        analyses, problems = requests[0].fit()
        records = [view.build(analysis, options) for analysis in analyses]
        records += [Record("", Caption(str(problem), trusted=False)) for problem in problems]
    for words in (record.caption for record in records if record.is_empty):
        _logger.warning(
            "Nothing to draw. %s", " ".join(map(str, [words.verdict, *words.remarks, *words.notes]))
        )
    return Plot(view.title, records, arguments["caption"], arguments.get("n_cols"))


def explains_fitting_options(plot: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(plot)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        if given := ", ".join(f"{k}={kwargs[k]!r:.60}" for k in kwargs if k in _FITTING):
            raise TypeError(
                f"{plot.__name__} takes no option of the fit. Fit first, as in "
                f"{plot.__name__}(optuna_pdp.fit(study, {given}))."
            )
        return plot(*args, **kwargs)

    return checked


def _checked_options(name: str, arguments: Mapping[str, Any]) -> Options:
    known = ("band", "n_grid", "average_over", "ice", "kind", "baseline", "other")
    options = Options(**{key: arguments[key] for key in known if key in arguments})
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


def _check_labels(labels: Mapping[str, str], names: Iterable[str]) -> None:
    owners: dict[str, str] = {}
    check_known(labels, known := sorted(set(names)))
    for name in known:
        if (other := owners.setdefault(label := labels.get(name, name), name)) != name:
            raise ValueError(
                f"{other!r} and {name!r} would both be called {label!r}. Give each its own label."
            )


def _overlaid(requests: Sequence[Request], options: Options) -> list[Record]:
    if options.ice:
        raise ValueError("Per-trial curves of several studies would hide each other. Drop ice.")
    each = [request.fit(checks_names=False) for request in requests]
    for number, (_, problems) in enumerate(each, start=1):
        if problems:
            raise ValueError(f"Study {number} cannot be compared. {problems[0]} Leave it out.")
    studies = [analyses for analyses, _ in each]
    directions = {tuple(analysis.table.direction for analysis in own) for own in studies}
    if len(directions) > 1:
        kinds = " and ".join(sorted(str(list(own)) for own in directions))
        raise ValueError(
            f"The studies have different directions, {kinds}, so better would be up for one and "
            "down for another. Plot them apart, or pick one target."
        )
    check_known(
        options.names or (),
        sorted({n for own in studies for n in own[0].table.space.columns_by_name}),
    )
    _check_labels(dict(options.labels), [n for own in studies for n in own[0].table.space.names])
    names = [own[0].table.trials.study_name for own in studies]
    labels = numbered_if_equal(["Study" if n.startswith("no-name-") else n for n in names])
    options = replace(options, most_points=options.most_points // len(studies))
    return [
        overlaid(
            {
                label: VIEWS["curves"].build(a, options)
                for label, a in zip(labels, same, strict=True)
            }
        )
        for same in zip(*studies, strict=True)
    ]

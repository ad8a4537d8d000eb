"""Writes figures into a study so that nobody reads half of one.

`save_plotly_graph_object` writes a figure as many rows, one commit each. A dashboard that reads
in between, or a second writer, would get a mix of two figures.

Figures stored in a study, for a dashboard that has no Partial Dependence page.
"""

from __future__ import annotations

import itertools
import logging
import numbers
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import sqlalchemy
import sqlalchemy.orm
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._analysis.feasibility import outcome_constraints
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel, fit_study
from optuna_pdp._analysis.training import FEWEST_TRIALS
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._data.snapshot import Snapshot, database_behind
from optuna_pdp._options import FitOptions
from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import GREY, GRID, Medium
from optuna_pdp._storage import cause_of
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.registry import VIEWS

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


_MOST_ATTEMPTS = 5


def store_figures(study: Study, figures: Mapping[str, Figure]) -> int:
    """Returns how many figures differed from those stored."""
    from optuna_dashboard import save_plotly_graph_object

    storage, study_id = study._storage, study._study_id
    texts = {key: figure.to_json() for key, figure in figures.items()}
    changed = outdated = _outdated(storage, study_id, texts)
    for attempt in range(_MOST_ATTEMPTS):
        if not outdated:
            break
        if attempt:
            time.sleep(attempt * os.urandom(1)[0] / 1000)  # so that two writers fall out of step
        with _writer(storage, study_id) as writer:
            for key in outdated:
                save_plotly_graph_object(writer, figures[key], graph_object_id=key)
        # A journal or a gRPC proxy has no transactions, so writers check their work and repeat it.
        outdated = [] if database_behind(storage) else _outdated(storage, study_id, texts)
    return len(changed)


def _outdated(storage: BaseStorage, study_id: int, texts: Mapping[str, str]) -> list[str]:
    attributes = storage.get_study_system_attrs(study_id)

    def stored(key: str) -> str:
        rows = (f"dashboard:plot_data:{key}:{index}" for index in itertools.count())
        return "".join(
            attributes[row] for row in itertools.takewhile(attributes.__contains__, rows)
        )

    return [key for key, text in texts.items() if stored(key) != text]


@contextmanager
def _writer(storage: BaseStorage, study_id: int) -> Iterator[Any]:
    """Stands in for the study. In a database, all its writes are one transaction."""
    if (backend := database_behind(storage)) is None:
        yield SimpleNamespace(_storage=storage, _study_id=study_id)
        return
    lock = sqlalchemy.text("UPDATE studies SET study_name = study_name WHERE study_id = :id")
    try:
        with backend.engine.begin() as connection:
            connection.execute(lock, {"id": study_id})
            # A session on a connection that is in a transaction leaves the commit to it.
            sessions = sqlalchemy.orm.scoped_session(sqlalchemy.orm.sessionmaker(connection))
            twin = object.__new__(type(backend))
            vars(twin).update(vars(backend), scoped_session=sessions)
            yield SimpleNamespace(_storage=twin, _study_id=study_id)
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise StorageInternalError("The figures could not be written to the storage.") from error


_logger = logging.getLogger("optuna_pdp")
_CARD = Medium(width=540, height=450)
# The stock dashboard fetches every figure again every ten seconds, so they are kept small.
_SMALL = ViewOptions(most_points=100, most_panels=6, most_bars=6)
_LOWEST_PANEL, _SHORT_LABEL = 90, 10  # pixels, letters
_CLEAR = "rgba(0,0,0,0)"
_NO_TRIALS = "no completed trial yet, so nothing to publish"


def publish(study: Study) -> None:
    """Store each objective's curves, surface and importances in the study's storage.

    An unmodified optuna-dashboard shows them on its History page. Publishing again replaces
    them. optuna-dashboard has no way to delete them.
    """
    if publish_figures(study) == _NO_TRIALS:
        _logger.warning("The study has %s.", _NO_TRIALS)


def publish_figures(study: Study) -> str:
    """Returns what happened, in words."""
    figures = dict(_figures(Snapshot.of(study)))
    if not figures:
        return _NO_TRIALS
    n_written = store_figures(study, figures)
    return f"published {n_written} of {len(figures)} figures" if n_written else "already up to date"


class PublishCallback:
    """Calls :func:`publish` during ``study.optimize``, from the tenth completed trial on.

    It waits between calls, so the last trials may be missing: call :func:`publish` at the end.
    A failure is logged, and never ends the optimisation.

    Args:
        time_share: The share of the elapsed time that publishing may take.
    """

    def __init__(self, *, time_share: float = 0.05) -> None:
        if not (isinstance(time_share, numbers.Real) and 0 < time_share <= 1):
            raise ValueError(f"time_share must be above 0 and at most 1, not {time_share!r}.")
        self._time_share: float = time_share
        self._lock: threading.Lock = threading.Lock()
        self._not_before: float = -float("inf")

    def __getstate__(self) -> dict[str, Any]:
        return {"time_share": self._time_share}

    def __setstate__(self, state: dict[str, Any]) -> None:
        PublishCallback.__init__(self, **state)

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        if not self._lock.acquire(blocking=False):
            return  # Another thread is publishing.
        try:
            if (start := time.monotonic()) >= self._not_before and _publish_if_ready(study):
                self._not_before = start + (time.monotonic() - start) / self._time_share
        finally:
            self._lock.release()


def _publish_if_ready(study: Study) -> bool:
    """Whether it tried."""
    try:
        if len(study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])) < FEWEST_TRIALS:
            return False
        publish_figures(study)
    except Exception as error:
        _logger.warning("Publishing failed, and the optimisation goes on: %s.", cause_of(error))
    return True


def _figures(snapshot: Snapshot) -> Iterator[tuple[str, Figure]]:
    """By id. The ids are stored in users' studies, and must never change."""
    for model in fit_study(snapshot, FitOptions()).models():
        index = model.dataset.response.objective_index
        yield f"optuna-pdp-curves-{index}", _curves_card(model)
        yield f"optuna-pdp-surface-{index}", _surface_card(model)
        yield f"optuna-pdp-importance-{index}", _card("importance", model, _SMALL)


def _curves_card(model: TargetModel) -> Figure:
    """As many panels as can be read."""
    card = _card("curves", model, _SMALL)
    if _panel_height(card) >= _LOWEST_PANEL:
        return card
    columns = sobol_of(model).ranked_columns()[:3]
    count = 2 if _has_long_choices(model, columns) else 3
    return _card("curves", model, replace(_SMALL, most_panels=count), n_cols=count)


def _surface_card(model: TargetModel) -> Figure:
    """A 3D scene shows neither what is ruled out nor long labels."""
    pair = next(sobol_of(model).ranked_pairs(), ())
    is_flat = outcome_constraints(model) or _has_long_choices(model, pair)
    return _card("surface", model, replace(_SMALL, kind="contour" if is_flat else "surface"))


def _has_long_choices(model: TargetModel, columns: Iterable[int]) -> bool:
    parameters = (model.space.parameters[column] for column in columns)
    choices = (p.labels for p in parameters if isinstance(p, Categorical))
    return any(len(label) > _SHORT_LABEL for labels in choices for label in labels)


def _panel_height(card: Figure) -> float:
    low, high = card.layout.yaxis.domain or (0, 1)
    return (high - low) * (_CARD.height - card.layout.margin.t - card.layout.margin.b)


def _card(name: str, model: TargetModel, options: ViewOptions, n_cols: int | None = None) -> Figure:
    """The dashboard sets the size but no colour, so these must suit light and dark alike."""
    from plotly.graph_objects import Figure

    record = VIEWS[name].build(model, options)
    title = f"{VIEWS[name].title}: {record.target_name}"
    figure = draw(title, [record], replace(_CARD, n_cols=n_cols))
    layout = figure["layout"]
    del layout["height"]
    layout |= {"paper_bgcolor": _CLEAR, "plot_bgcolor": "rgba(128,128,128,0.08)"}
    layout["uirevision"] = "keep"  # the 3D camera, across the dashboard's refreshes
    layout["font"]["color"] = GREY
    for holder in (layout, layout.get("scene", {})):
        for name, axis in holder.items():
            if name[1:5] == "axis":
                axis["gridcolor"] = GRID if holder is layout else GREY
    for trace in figure["data"]:
        if "error_x" in trace:
            trace["error_x"]["color"] = GREY
    result = Figure(figure)
    result.layout.template = None
    return result

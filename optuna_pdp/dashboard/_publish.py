"""Publishes figures in a study, where a dashboard without our page shows them as cards.

The module has three parts: the public calls, the drawing of the cards, and storing them so that
nobody reads half of one.
"""

from __future__ import annotations

import itertools
import logging
import math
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
from optuna_pdp._analysis.importance import ranked_columns, ranked_pairs
from optuna_pdp._analysis.model import TargetModel, fit_study
from optuna_pdp._analysis.training import FEWEST_TRIALS
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._data.snapshot import Snapshot, database_behind
from optuna_pdp._options import FitOptions
from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import GRID, Json, Medium
from optuna_pdp._storage import cause_of
from optuna_pdp._views.appearance import GREY
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.registry import VIEWS

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_CARD = Medium(width=540, height=450)  # pixels; the dashboard's cards are half its width
# The dashboard fetches every figure again every ten seconds, so they are kept small.
_CARD_OPTIONS = ViewOptions(most_points=100, most_panels=6, most_bars=6)
_LEAST_PANEL_HEIGHT = 90  # pixels; a lower curve cannot be read
_PANELS_IN_ONE_ROW = 3  # what a card shows where more would be too low; one fewer with long choices
_LONGEST_SHORT_LABEL = 10  # letters; a longer choice needs a wider panel, and no 3D scene
_MOST_ATTEMPTS = 5  # at writing without a transaction, so that two writers cannot race for ever

_TRANSPARENT = "rgba(0,0,0,0)"
_FAINT_GREY = "rgba(128,128,128,0.08)"
_NO_TRIALS = "no completed trial yet, so nothing to publish"

_logger = logging.getLogger("optuna_pdp")


def publish(study: Study) -> None:
    """Store each objective's curves, surface and importances in the study's storage.

    An unmodified optuna-dashboard shows them on its History page. Publishing again replaces those
    that have changed. optuna-dashboard has no way to delete them.

    In a database, all figures change in one transaction. If the study has no completed trial yet,
    a warning is logged and nothing is stored.

    Args:
        study: The study to model, with the default options of :func:`optuna_pdp.fit`. The figures
            become system attributes of this study, and its trials stay as they are.

    Raises:
        TypeError: If ``study`` is no ``optuna.Study``.
        optuna.exceptions.StorageInternalError: If a database refuses the figures.

    Example:
        >>> import optuna
        >>> import optuna_pdp.dashboard
        >>> def objective(trial):
        ...     x = trial.suggest_float("x", 0, 1)
        ...     y = trial.suggest_float("y", 0, 1)
        ...     return (x - 0.3) ** 2 + y
        >>> journal = optuna.storages.journal.JournalFileBackend("studies.log")
        >>> study = optuna.create_study(
        ...     storage=optuna.storages.JournalStorage(journal),
        ...     sampler=optuna.samplers.RandomSampler(seed=0),
        ... )
        >>> study.optimize(objective, n_trials=20)
        >>> optuna_pdp.dashboard.publish(study)

        ``optuna-dashboard studies.log`` then shows three more figures.
    """
    if publish_figures(study) == _NO_TRIALS:
        _logger.warning("The study has %s.", _NO_TRIALS)


class PublishCallback:
    """A callback for ``study.optimize`` that calls :func:`publish` as the study grows.

    It starts at the tenth completed trial. It waits between calls, so the last trials may be
    missing: call :func:`publish` at the end. A failure is logged, and never ends the optimisation.
    It is safe with ``n_jobs``, and can be pickled.

    Args:
        time_share: The fraction of the elapsed time that publishing may take.

    Raises:
        ValueError: Unless ``time_share`` is above 0 and at most 1.
    """

    def __init__(self, *, time_share: float = 0.05) -> None:
        if not (isinstance(time_share, numbers.Real) and 0 < time_share <= 1):
            raise ValueError(f"time_share must be above 0 and at most 1, not {time_share!r}.")
        self._time_share: float = time_share
        self._lock: threading.Lock = threading.Lock()
        self._not_before: float = -math.inf

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        """Publish the study, if it is time to. Optuna calls this after each trial.

        Args:
            study: The study that is being optimised.
            trial: The trial that has just ended. It is not used.
        """
        if not self._lock.acquire(blocking=False):
            return  # Another thread is publishing.
        try:
            start = time.monotonic()
            if start < self._not_before:
                return
            has_tried = _publish_if_ready(study)
            if has_tried:
                seconds_taken = time.monotonic() - start
                self._not_before = start + seconds_taken / self._time_share
        finally:
            self._lock.release()

    def __getstate__(self) -> dict[str, Any]:
        # A lock cannot be pickled, and another process has another clock.
        return {"time_share": self._time_share}

    def __setstate__(self, state: dict[str, Any]) -> None:
        PublishCallback.__init__(self, **state)


def _publish_if_ready(study: Study) -> bool:
    """Publish a study that has enough trials, and return whether it tried. Errors are logged."""
    try:
        completed = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if len(completed) < FEWEST_TRIALS:
            return False
        publish_figures(study)
    except Exception as error:
        _logger.warning("Publishing failed, and the optimisation goes on: %s.", cause_of(error))
    return True


def publish_figures(study: Study) -> str:
    """Draw and store a study's cards, and return what happened, in words."""
    cards = _draw_cards(Snapshot.of(study))
    if not cards:
        return _NO_TRIALS
    n_written = store_figures(study, cards)
    if not n_written:
        return "already up to date"
    return f"published {n_written} of {len(cards)} figures"


# Drawing the cards


def _draw_cards(snapshot: Snapshot) -> dict[str, Figure]:
    """Return three figures for each objective that has trials, by their ids.

    The ids are stored in users' studies, and must never change.
    """
    cards = {}
    for model in fit_study(snapshot, FitOptions()).models():
        index = model.dataset.response.objective_index
        cards[f"optuna-pdp-curves-{index}"] = _curves_card(model)
        cards[f"optuna-pdp-surface-{index}"] = _surface_card(model)
        cards[f"optuna-pdp-importance-{index}"] = _draw_card("importance", model, _CARD_OPTIONS)
    return cards


def _curves_card(model: TargetModel) -> Figure:
    """Return the card of curves, with only one row of panels if more would be too low to read."""
    card = _draw_card("curves", model, _CARD_OPTIONS)
    if _panel_height(card) >= _LEAST_PANEL_HEIGHT:
        return card
    n_panels = _PANELS_IN_ONE_ROW
    if _has_long_choices(model, ranked_columns(model)[:n_panels]):
        n_panels -= 1
    options = replace(_CARD_OPTIONS, most_panels=n_panels)
    return _draw_card("curves", model, options, n_cols=n_panels)


def _surface_card(model: TargetModel) -> Figure:
    """Return the card of the most important pair of parameters, in 3D or as a contour.

    A 3D scene shows neither what is ruled out nor long labels.
    """
    pair = next(ranked_pairs(model), ())
    needs_contour = outcome_constraints(model) or _has_long_choices(model, pair)
    kind = "contour" if needs_contour else "surface"
    return _draw_card("surface", model, replace(_CARD_OPTIONS, kind=kind))


def _has_long_choices(model: TargetModel, columns: Iterable[int]) -> bool:
    """Whether any of these parameters has a choice with a long label."""
    for column in columns:
        parameter = model.space.parameters[column]
        if not isinstance(parameter, Categorical):
            continue
        if any(len(label) > _LONGEST_SHORT_LABEL for label in parameter.labels):
            return True
    return False


def _panel_height(card: Figure) -> float:
    """Return the height of the card's first panel, in pixels."""
    bottom, top = card.layout.yaxis.domain or (0, 1)
    plot_height = _CARD.height - card.layout.margin.t - card.layout.margin.b
    return (top - bottom) * plot_height


def _draw_card(
    view_name: str, model: TargetModel, options: ViewOptions, n_cols: int | None = None
) -> Figure:
    """Draw one view of a model as a card of the dashboard."""
    from plotly.graph_objects import Figure

    view = VIEWS[view_name]
    record = view.build(model, options)
    title = f"{view.title}: {record.target_name}"
    figure = draw(title, [record], replace(_CARD, n_cols=n_cols))
    _restyle_for_dashboard(figure)
    card = Figure(figure)
    card.layout.template = None
    return card


def _restyle_for_dashboard(figure: Json) -> None:
    """Give a figure, in place, colours that suit the light and the dark theme alike.

    The dashboard sets a figure's size, but no colour.
    """
    layout = figure["layout"]
    del layout["height"]
    layout["paper_bgcolor"] = _TRANSPARENT
    layout["plot_bgcolor"] = _FAINT_GREY
    layout["uirevision"] = "keep"  # the 3D camera, across the dashboard's refreshes
    layout["font"]["color"] = GREY
    _colour_grids(layout, GRID)
    _colour_grids(layout.get("scene", {}), GREY)
    for trace in figure["data"]:
        if "error_x" in trace:
            trace["error_x"]["color"] = GREY


def _colour_grids(layout_or_scene: Json, colour: str) -> None:
    """Set the colour of the grid lines on every axis of a layout or of a 3D scene."""
    for key, axis in layout_or_scene.items():
        if key.startswith(("xaxis", "yaxis", "zaxis")):
            axis["gridcolor"] = colour


# Storing them


def store_figures(study: Study, figures: Mapping[str, Figure]) -> int:
    """Store those figures, by id, that differ from the stored ones, and return how many did.

    `save_plotly_graph_object` writes a figure as many rows, one commit each. A dashboard that reads
    in between, or a second writer, would get a mix of two figures. So a database gets them in one
    transaction. A journal or a gRPC proxy has none, so there a writer checks its work and repeats
    it.
    """
    from optuna_dashboard import save_plotly_graph_object

    storage = study._storage
    study_id = study._study_id
    has_transactions = database_behind(storage) is not None
    json_by_id = {figure_id: figure.to_json() for figure_id, figure in figures.items()}
    outdated_ids = _outdated_ids(storage, study_id, json_by_id)
    n_changed = len(outdated_ids)

    for attempt in range(_MOST_ATTEMPTS):
        if not outdated_ids:
            break
        if attempt:
            # A random wait, so that two writers fall out of step.
            milliseconds = attempt * os.urandom(1)[0]
            time.sleep(milliseconds / 1000)
        with _study_to_write_to(storage, study_id) as stand_in:
            for figure_id in outdated_ids:
                save_plotly_graph_object(stand_in, figures[figure_id], graph_object_id=figure_id)
        if has_transactions:
            break
        outdated_ids = _outdated_ids(storage, study_id, json_by_id)
    return n_changed


def _outdated_ids(storage: BaseStorage, study_id: int, json_by_id: Mapping[str, str]) -> list[str]:
    """Return the ids of the figures that the study lacks, or has with another JSON."""
    attributes = storage.get_study_system_attrs(study_id)
    return [
        figure_id
        for figure_id, text in json_by_id.items()
        if _stored_json(attributes, figure_id) != text
    ]


def _stored_json(attributes: Mapping[str, Any], figure_id: str) -> str:
    """Join the numbered system attributes into which optuna-dashboard has cut a figure's JSON."""
    pieces = []
    for index in itertools.count():
        key = f"dashboard:plot_data:{figure_id}:{index}"
        if key not in attributes:
            break
        pieces.append(attributes[key])
    return "".join(pieces)


@contextmanager
def _study_to_write_to(storage: BaseStorage, study_id: int) -> Iterator[Any]:
    """Yield a stand-in for the study. In a database, all its writes are one transaction."""
    database = database_behind(storage)
    if database is None:
        yield SimpleNamespace(_storage=storage, _study_id=study_id)
        return
    # This changes nothing, but a second writer waits for the study's row until we commit.
    lock_study = sqlalchemy.text("UPDATE studies SET study_name = study_name WHERE study_id = :id")
    try:
        with database.engine.begin() as connection:
            connection.execute(lock_study, {"id": study_id})
            # A session on a connection that is in a transaction leaves the commit to it. So we
            # write through a shallow copy of the storage whose sessions all use this connection.
            sessions = sqlalchemy.orm.scoped_session(sqlalchemy.orm.sessionmaker(connection))
            database_copy = object.__new__(type(database))
            vars(database_copy).update(vars(database), scoped_session=sessions)
            yield SimpleNamespace(_storage=database_copy, _study_id=study_id)
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise StorageInternalError("The figures could not be written to the storage.") from error

"""What a setting must meet: the study's constraints, and the user's bounds on other results."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._advice.search import unseen
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import predicted
from optuna_pdp._analysis.obstacles import Obstacle
from optuna_pdp._analysis.related import companion_model, constraint_models
from optuna_pdp._analysis.validation import r2_of
from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._checks import suggestion
from optuna_pdp._trials.response import Response
from optuna_pdp._trials.table import Table
from optuna_pdp._trials.trials import Trials
from optuna_pdp._words import listing

SubjectTo = Mapping[str | int, tuple[float | None, float | None]]

_NOISELESS_R2 = 0.99
_HOPELESS = 1e-4  # a chance
_ORIGINS, _MOST_RANKED = 8, 200


@dataclass(frozen=True, eq=False)
class Demand:
    response: Response
    low: float
    high: float
    obstacle: Obstacle

    def misses(self, table: Table) -> Floats:
        """How far each trial is outside, in the result's own spread; NaN without a value."""
        values = self.response.values[table.indices]
        outside = np.maximum(np.maximum(values - self.high, self.low - values), 0.0)
        return outside / (np.ptp(np.nanquantile(values, [0.25, 0.75])) or 1.0)

    def is_shown_by(self, table: Table) -> Bools:
        """Trials that met it, where a rerun would too, since the result is all but noiseless."""
        fitted = self.obstacle.fitted
        if fitted.table.response.is_probability or fitted.is_flat:
            return self.misses(table) == 0
        predicted = fitted.regression.predict(fitted.target.observations.visible)
        return (self.misses(table) == 0) & (
            r2_of(fitted.target.observations.values, predicted) > _NOISELESS_R2
        )


def demands_of(analysis: Analysis, subject_to: SubjectTo | None) -> list[Demand]:
    trials = analysis.table.trials
    by_label = {constraint.name: constraint for constraint in trials.constraints.values()}
    demands = [
        Demand(by_label[model.table.target_name], -np.inf, 0.0, Obstacle.of(model.fitted))
        for model in constraint_models(analysis)
    ]
    if not isinstance(subject_to, (Mapping, type(None))):
        raise TypeError(f"subject_to is a dict, as in {{'time': (None, 10)}}, not {subject_to!r}.")
    for key, ends in (subject_to or {}).items():
        response, (low, high) = _result_named(trials, key), _ends(key, ends)
        if not np.isfinite(response.values[analysis.table.indices]).any():
            raise ValueError(f"No modelled trial has a value of {key!r}. Drop it from subject_to.")
        fitted = companion_model(analysis, response).fitted
        demands.append(Demand(response, low, high, Obstacle(fitted, low, high)))
    return demands


def chance_of_meeting(table: Table, demands: Sequence[Demand], rows: Floats) -> Floats:
    """That a run of each row meets all the demands."""
    return chance_of_passing(table, [demand.obstacle for demand in demands], rows)


def chance_of_passing(table: Table, obstacles: Sequence[Obstacle], rows: Floats) -> Floats:
    chances = np.ones(len(rows))
    for obstacle in obstacles:
        is_left = chances > _HOPELESS
        chances[is_left] *= obstacle.chance_of_passing(table.space, rows[is_left])
    return chances


def best_meeting(analysis: Analysis, demands: Sequence[Demand]) -> Ints:
    """The rows of the trials that met the demands, from best to worst."""
    ranked = analysis.target.best_first()
    for demand in demands[len(constraint_models(analysis)) :]:
        ranked = ranked[demand.misses(analysis.table)[ranked] == 0]
    return ranked


def nearest_first(table: Table, demands: Sequence[Demand]) -> Ints:
    """The rows of the finished trials, by how far they are from meeting the demands."""
    misses = np.sum([np.zeros(len(table.rows)), *(one.misses(table) for one in demands)], axis=0)
    order = table.order[np.argsort(misses[table.order], kind="stable")]
    return order[table.is_final[order]]


def origins_of(analysis: Analysis, demands: Sequence[Demand]) -> Floats:
    """Where a search starts: at the trials that were best, and at those that the model takes
    for best; without any that met the demands, at the nearest."""
    table, ranked = analysis.table, best_meeting(analysis, demands)[:_MOST_RANKED]
    if not len(ranked):
        return table.rows[nearest_first(table, demands)[:_ORIGINS]]
    by_model = np.argsort(
        table.sign * predicted(analysis.fitted, table.rows[ranked]), kind="stable"
    )
    firsts = (
        unseen(table.rows[:0], table.rows[rows])[:_ORIGINS] for rows in (ranked, ranked[by_model])
    )
    return np.vstack(list(firsts))


def _result_named(trials: Trials, key: object) -> Response:
    known: dict[Any, Response] = {"duration": trials.durations}
    known |= {**trials.attributes, **trials.constraints}
    known |= {objective.name: objective for objective in trials.objectives}
    known |= dict(enumerate(trials.objectives))
    if key not in known:
        raise ValueError(
            f"subject_to names {key!r}, which is no objective, constraint or numeric user "
            f"attribute.{suggestion(key, known)} Use {listing(map(repr, known), 50)}."
        )
    return known[key]


def _ends(key: object, ends: Any) -> tuple[float, float]:
    if isinstance(ends, (tuple, list, np.ndarray)) and len(ends) == 2:
        low, high = (
            (-np.inf if ends[0] is None else ends[0]),
            (np.inf if ends[1] is None else ends[1]),
        )
        if (
            isinstance(low, numbers.Real)
            and isinstance(high, numbers.Real)
            and float(low) <= float(high)
        ):
            return float(low), float(high)
    raise ValueError(
        f"subject_to gives {key!r} the bounds {ends!r}. Write (lowest, highest), with None for "
        "no bound, as in (None, 10)."
    )

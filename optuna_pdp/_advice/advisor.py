"""A model together with what the user requires of a setting. All advice starts from one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.background import (
    uniform_points,
)
from optuna_pdp._analysis.feasibility import (
    TO_TRY,
    OutcomeConstraint,
    outcome_constraints,
    outcome_constraints_with,
)
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import (
    NO_REQUIREMENTS,
    Requirements,
    results_by_key,
)
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.runtime import Cache, cached


@dataclass(frozen=True, eq=False)
class Advisor:
    """A model and the user's requirements. It tells which settings meet them."""

    model: TargetModel
    requirements: Requirements = NO_REQUIREMENTS

    @property
    def cache(self) -> Cache:
        """The slow results for these requirements. The model keeps those of recent ones."""
        return self.model.advice_caches.get(self.requirements)

    def for_model(self, model: TargetModel) -> Advisor:
        """Return the advisor of another of the study's models, with the same requirements."""
        return Advisor(model, self.requirements)

    def outcome_constraints(self) -> list[OutcomeConstraint]:
        """Return all that a run must keep to: the constraints, the bounds, and not to fail."""
        bounds = self.requirements.bounds
        if not bounds:
            return outcome_constraints(self.model)
        # They may need fits of their own, which advisors with equal bounds share.
        return Advisor(self.model, Requirements(bounds))._constraints_with_bounds()

    @cached
    def _constraints_with_bounds(self) -> list[OutcomeConstraint]:
        return outcome_constraints_with(self.model, self.requirements.bounds)

    def chance_of_passing(
        self,
        rows: Floats,
        limits: list[OutcomeConstraint] | None = None,
    ) -> Floats:
        """That a run of each row is fine, or keeps just these `limits`, when each parameter that
        has
        a
        tolerance comes out uniformly within it.
        With tolerances only a high chance is exact, which
        is enough to sort rows out. For a number that the reader sees, use `chance_to_state`."""
        model = self.model
        dataset = model.dataset
        limits = self.outcome_constraints() if limits is None else limits
        found = _chances_of_runs(dataset.space, limits, rows) * self.requirements.admits(
            dataset, rows
        )
        for count, least in (
            zip(_WAYS, (TO_TRY, 0.85), strict=True) if self.requirements.tolerances else ()
        ):
            is_left = found >= least
            made = _as_made(dataset.space, self.requirements, rows[is_left], count)
            found[is_left] = (
                _chances_of_runs(dataset.space, limits, made).reshape(-1, count).mean(axis=1)
            )
        return found

    def chance_to_state(self, row: Floats, limits: list[OutcomeConstraint]) -> float:
        """As `chance_of_passing`, for one row, and exact however low it is."""
        model = self.model
        dataset, rows = model.dataset, row[None]
        made = (
            _as_made(dataset.space, self.requirements, rows, _WAYS[-1])
            if self.requirements.tolerances
            else rows
        )
        chance = _chances_of_runs(dataset.space, limits, made).mean()
        return float(chance * self.requirements.admits(dataset, rows)[0])

    def chance_of_rerun(
        self,
        table_rows: Ints,
        limits: list[OutcomeConstraint] | None = None,
    ) -> Floats:
        """As `chance_of_passing`, for trials that met the requirements."""
        model = self.model
        dataset, chances = model.dataset, np.ones(len(table_rows))
        if self.requirements.tolerances:
            return self.chance_of_passing(dataset.rows[table_rows], limits)
        for limit in self.outcome_constraints() if limits is None else limits:
            seen = limit.model.dataset.response.values[dataset.trial_rows[table_rows]]
            chances *= limit.chance(dataset.space, dataset.rows[table_rows], seen)
        return chances

    @cached
    def best_meeting(self) -> Ints:
        """The rows of the finished trials that met the requirements, from best to worst."""
        model = self.model
        dataset = model.dataset
        is_met: Bools = self.requirements.admits(dataset, dataset.rows)
        results = results_by_key(dataset)
        if not any(results[key].kind == "constraint" for key, _ in self.requirements.bounds):
            is_met &= dataset.feasible
        for limit in self.outcome_constraints():
            if limit.kind != "failure":
                misses = limit.misses(dataset)
                is_met &= misses == 0 if limit.kind == "bound" else ~(misses > 0)
        return model.target.best_first(is_met)

    def nearest_first(self) -> Ints:
        """The rows of the finished trials, by how far they are from meeting the requirements."""
        model = self.model
        dataset = model.dataset
        misses = np.nansum(
            np.abs(self.requirements.imposed_on(dataset, dataset.rows) - dataset.rows), axis=1
        )
        for limit in self.outcome_constraints():
            misses += 0.0 if limit.kind == "failure" else limit.misses(dataset)
        order = dataset.order[np.argsort(misses[dataset.order], kind="stable")]
        return order[dataset.is_final[order]]


_WAYS = (16, 256)  # to make a setting within its tolerances: to sort out, and to measure


def _chances_of_runs(space: Space, limits: list[OutcomeConstraint], rows: Floats) -> Floats:
    chances = np.ones(len(rows))
    for limit in limits:
        is_left = chances > 1e-4
        chances[is_left] *= limit.chance(space, rows[is_left])
    return chances


def _as_made(space: Space, required: Requirements, rows: Floats, count: int) -> Floats:
    """`count` quasi-random ways in which each row may come out, one row's after another's."""
    widths = {c: width for name, width in required.tolerances for c in space.columns_by_name[name]}
    made, offsets = np.repeat(rows[:, None], count, axis=1), uniform_points(count, len(widths), 0)
    for column, offset in zip(
        sorted(widths, key=lambda c: space.ranks[c]), 2 * offsets.T - 1, strict=True
    ):
        parameter = space.parameters[column]
        assert isinstance(parameter, Numeric)
        nominal = parameter.position_of_code(rows[:, column, None])
        lowest = nominal / 100 if parameter.log else -np.inf
        made[:, :, column] = parameter.codes(np.maximum(nominal + widths[column] * offset, lowest))
    return made.reshape(-1, rows.shape[1])

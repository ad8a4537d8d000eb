"""A model together with what the user requires of a setting. All advice starts from one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._analysis.background import uniform_points
from optuna_pdp._analysis.feasibility import (
    LEAST_CHANCE_TO_TRY,
    OutcomeConstraint,
    outcome_constraints_with,
)
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS, Requirements, results_by_key
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Floats, Ints
from optuna_pdp._utils.runtime import Cache, cached

# With `tolerances`, a chance is the mean over some ways in which the setting may come out.
_FEW_VARIANTS = 16  # enough to sort out the rows that clearly fail
_MANY_VARIANTS = 256  # enough to measure a chance near 95%
_WORTH_MEASURING = 0.85  # a row with a lower chance among the few variants is spared the many
_HOPELESS = 1e-4  # a row with no more chance is spared the remaining constraints
_MOST_SHRINKAGE = 100  # keeps a number on a log scale positive, however wide its tolerance


@dataclass(frozen=True, eq=False)
class Advisor:
    """A model and the user's requirements. It tells which settings and trials meet them.

    A run *passes* if it is feasible, keeps the user's bounds and finishes. A finished trial
    *qualifies* if it passed, and has the values that the user gave for parameters.

    An advisor costs nothing to make, since its cache lives in the model.
    """

    model: TargetModel
    requirements: Requirements = NO_REQUIREMENTS
    ignores_other_objectives: bool = False  # The next trials are to improve the target alone.

    @property
    def cache(self) -> Cache:
        """The slow results for these requirements. The model keeps those of recent ones."""
        return self.model.advice_caches.get((self.requirements, self.ignores_other_objectives))

    @property
    def dataset(self) -> Dataset:
        """The model's dataset."""
        return self.model.dataset

    @property
    def space(self) -> Space:
        """The model's space."""
        return self.model.space

    def for_model(self, model: TargetModel) -> Advisor:
        """Return the advisor of another of the study's models, with the same requirements."""
        return replace(self, model=model)

    def without_tolerances(self) -> Advisor:
        """Return the advisor for settings that come out exactly as they are set."""
        return replace(self, requirements=replace(self.requirements, tolerances=()))

    # What a run must keep to

    def outcome_constraints(self) -> list[OutcomeConstraint]:
        """Return all that a run must keep to: the constraints, the bounds, and not to fail."""
        # They may need fits of their own, which advisors with equal bounds share.
        return Advisor(
            self.model, Requirements(self.requirements.bounds)
        )._constraints_with_bounds()

    @cached
    def _constraints_with_bounds(self) -> list[OutcomeConstraint]:
        return outcome_constraints_with(self.model, self.requirements.bounds)

    def feasibility_constraints(self) -> list[OutcomeConstraint]:
        """Return the study's constraints and the user's bounds, without the one not to fail."""
        constraints = self.outcome_constraints()
        return [constraint for constraint in constraints if constraint.kind != "failure"]

    # The chance that a run passes

    def chance_of_passing(
        self, rows: Floats, constraints: list[OutcomeConstraint] | None = None
    ) -> Floats:
        """Return the probability that a run of each row passes, or keeps just these `constraints`.

        A parameter that has a tolerance comes out uniformly within it. Only a high chance is then
        exact, which is enough to sort rows out. For a number that the reader sees, use
        `exact_chance_of_passing`.
        """
        if constraints is None:
            constraints = self.outcome_constraints()
        is_admitted = self.requirements.admits(self.dataset, rows)
        chances = _chance_of_keeping_all(self.space, constraints, rows) * is_admitted
        if not self.requirements.tolerances:
            return chances

        stages = [(_FEW_VARIANTS, LEAST_CHANCE_TO_TRY), (_MANY_VARIANTS, _WORTH_MEASURING)]
        for n_variants, least_chance in stages:
            is_left = chances >= least_chance
            variants = self._variants_within_tolerances(rows[is_left], n_variants)
            by_variant = _chance_of_keeping_all(self.space, constraints, variants)
            chances[is_left] = by_variant.reshape(-1, n_variants).mean(axis=1)
        return chances

    def exact_chance_of_passing(self, row: Floats, constraints: list[OutcomeConstraint]) -> float:
        """Return the probability that a run of one row keeps `constraints`, exact however low."""
        rows = row[None]
        variants = rows
        if self.requirements.tolerances:
            variants = self._variants_within_tolerances(rows, _MANY_VARIANTS)
        chance = _chance_of_keeping_all(self.space, constraints, variants).mean()
        [is_admitted] = self.requirements.admits(self.dataset, rows)
        return float(chance * is_admitted)

    def chance_of_rerun(
        self, dataset_rows: Ints, constraints: list[OutcomeConstraint] | None = None
    ) -> Floats:
        """Return the probability that each qualifying trial passes again, given what it showed."""
        rows = self.dataset.rows[dataset_rows]
        if self.requirements.tolerances:
            return self.chance_of_passing(rows, constraints)
        if constraints is None:
            constraints = self.outcome_constraints()

        trial_rows = self.dataset.trial_rows[dataset_rows]
        chances = np.ones(len(dataset_rows))
        for constraint in constraints:
            if not constraint.concerns_reruns:
                continue
            observed = constraint.model.dataset.response.values[trial_rows]
            chances *= constraint.chance_of_keeping(self.space, rows, observed)
        return chances

    def _variants_within_tolerances(self, rows: Floats, n_variants: int) -> Floats:
        """Return quasi-random ways in which each row may come out, one row's after another's."""
        space = self.space
        half_widths = {
            column: half_width
            for name, half_width in self.requirements.tolerances
            for column in space.columns_by_name[name]
        }
        columns = sorted(half_widths, key=lambda column: space.name_free_ranks[column])
        offsets_by_column = 2 * uniform_points(n_variants, len(columns), 0).T - 1

        variants = np.repeat(rows[:, None], n_variants, axis=1)
        for column, offsets in zip(columns, offsets_by_column, strict=True):
            parameter = space.parameters[column]
            assert isinstance(parameter, Numeric)
            nominal = parameter.position_of_code(rows[:, column, None])
            lowest = nominal / _MOST_SHRINKAGE if parameter.log else -np.inf
            positions = np.maximum(nominal + half_widths[column] * offsets, lowest)
            variants[:, :, column] = parameter.codes(positions)
        return variants.reshape(-1, rows.shape[1])

    # The trials that qualify

    @cached
    def qualifying_trials(self) -> Ints:
        """Return the dataset rows of the trials that qualify, from best to worst."""
        dataset = self.dataset
        qualifies = self.requirements.admits(dataset, dataset.rows)

        # A bound on a constraint may relax it, and the recorded feasibility is then too strict.
        results = results_by_key(dataset)
        bounded_results = [results[key] for key, _ in self.requirements.bounds]
        if not any(result.kind == "constraint" for result in bounded_results):
            qualifies &= dataset.feasible

        for constraint in self.feasibility_constraints():
            misses = constraint.violations(dataset)
            # A trial without a value, whose miss is NaN, fails a bound but not a constraint.
            if constraint.kind == "bound":
                qualifies &= misses == 0
            else:
                qualifies &= ~(misses > 0)
        return self.model.target.best_first(qualifies)

    def trials_to_beat(self) -> Ints:
        """Return the qualifying trials that could be run as the study is now, or all if none could.

        A result that no new trial can reach must not make further trials seem useless.
        """
        ranked = self.qualifying_trials()
        can_be_run = self.dataset.is_within_declared_ranges[ranked]
        return ranked[can_be_run] if can_be_run.any() else ranked

    def nearest_to_qualifying(self) -> Ints:
        """Return the dataset rows of the finished trials, from the nearest to qualifying on."""
        dataset = self.dataset
        admitted_rows = self.requirements.move_to_given(dataset, dataset.rows)
        distances = np.nansum(np.abs(admitted_rows - dataset.rows), axis=1)
        for constraint in self.feasibility_constraints():
            distances += constraint.violations(dataset)
        nearest_first = dataset.best_to_worst[
            np.argsort(distances[dataset.best_to_worst], kind="stable")
        ]
        return nearest_first[dataset.is_final[nearest_first]]


def _chance_of_keeping_all(
    space: Space, constraints: list[OutcomeConstraint], rows: Floats
) -> Floats:
    """Return the probability that a run of each row keeps all constraints, taken as independent."""
    chances = np.ones(len(rows))
    for constraint in constraints:
        is_left = chances > _HOPELESS
        chances[is_left] *= constraint.chance_of_keeping(space, rows[is_left])
    return chances

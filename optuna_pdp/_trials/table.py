"""The trials from which one target can be learnt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._trials.notes import left_out_notes, space_notes
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.space import Space
from optuna_pdp._trials.target import Target
from optuna_pdp._trials.trials import Response, TrialFilter, Trials, read_response, read_trials


class NoTrialsError(ValueError):
    """No trial is left to model."""


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of `trials` in which `response` is finite, and the space that they cover."""

    trials: Trials
    response: Response
    indices: Ints  # into the rows of `trials`
    space: Space
    rows: Floats  # codes
    notes: tuple[str, ...]

    @classmethod
    def of(cls, trials: Trials, response: Response) -> Table:
        usable = np.isfinite(response.values)
        notes = left_out_notes(_count_left_out(trials, response), int(usable.sum()))
        if not usable.any():
            problem = f"The study has no completed trial with a finite value of {response.name!r}."
            raise NoTrialsError(" ".join([problem, *notes[:1]]))
        space = Space.of(trials.parameters, trials.positions[usable])
        rows = space.codes(trials.positions[usable])
        notes += space_notes(space, rows)
        if not trials.feasible[usable].any():
            notes.append("No trial is feasible, so none is marked best.")
        return cls(trials, response, np.flatnonzero(usable), space, rows, tuple(notes))

    def with_response(self, response: Response) -> Table:
        """Another response in the same space, so that its results lie on the same grids."""
        kept = np.isfinite(response.values[self.indices])
        return replace(self, response=response, indices=self.indices[kept], rows=self.rows[kept])

    @property
    def target_name(self) -> str:
        return self.response.name

    @property
    def direction(self) -> str | None:
        return self.response.direction

    @property
    def sign(self) -> int:
        """The factor that turns the target into one to be minimised."""
        return -1 if self.direction == "maximize" else 1

    @property
    def values(self) -> Floats:
        return self.response.values[self.indices]

    @property
    def trial_numbers(self) -> Ints:
        return self.trials.trial_numbers[self.indices]

    @property
    def feasible(self) -> Bools:
        return self.trials.feasible[self.indices]

    def observations(self) -> Observations:
        x, owners = self.space.inputs(self.rows), np.arange(len(self.rows))
        return Observations(x, self.space.n_choices, self.values, owners, len(x)).without_echoes()

    def best_first(self) -> Ints:
        """The feasible rows from best to worst. Empty without a direction."""
        if self.direction is None:
            return np.arange(0)
        order = np.argsort(self.sign * self.values, kind="stable")
        return order[self.feasible[order]]


def read_table(
    snapshot: Snapshot, target: Target, trial_filter: TrialFilter | None = None
) -> Table:
    trials = read_trials(snapshot, trial_filter)
    return Table.of(trials, read_response(snapshot, trials, target))


def read_tables(snapshot: Snapshot, targets: Sequence[Target]) -> tuple[list[Table], list[str]]:
    """A table for each target that has trials, and a sentence for each that has none."""
    trials, tables, problems = read_trials(snapshot), [], []
    for target in targets:
        try:
            tables.append(Table.of(trials, read_response(snapshot, trials, target)))
        except NoTrialsError as error:
            problems.append(str(error))
    return tables, problems


def _count_left_out(trials: Trials, response: Response) -> Counter[str]:
    lacking = ~np.isfinite(response.values)
    why = np.where(np.isnan(response.values[lacking]), "valueless", "infinite")
    states = trials.states[lacking]
    reasons = np.where(states == "complete", why, states)
    return Counter(reasons.tolist()) + Counter(trials.n_without_row)

"""The trials from which one target can be learnt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._trials.notes import left_out_notes, space_notes
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.reading import Reading
from optuna_pdp._trials.response import Response
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.space import Space
from optuna_pdp._trials.target import Target
from optuna_pdp._trials.trials import TrialFilter, Trials, read_response, read_trials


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
        notes = [*left_out_notes(trials, response), *response.notes]
        if not usable.any():
            problem = f"The study has no completed trial with a finite value of {response.name!r}."
            raise NoTrialsError(" ".join([problem, *notes[:1], *response.notes]))
        # A trial that crashed, or was pruned at once, may not have asked for all its parameters.
        whole = (trials.states == "complete") | ~np.isnan(trials.penalties)
        whole = whole[usable] if response.is_probability and whole[usable].any() else None
        space = Space.of(trials.parameters, trials.positions[usable], whole)
        rows = space.codes(trials.positions[usable])
        rows = rows if whole is None else space.completed(rows, whole)
        notes += space_notes(space, rows)
        table = cls(trials, response, np.flatnonzero(usable), space, rows, tuple(notes))
        if table.is_final.any() and not (table.feasible & table.is_final).any():
            return replace(table, notes=(*notes, "No trial is feasible, so none is marked best."))
        return table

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

    @property
    def is_final(self) -> Bools:
        """Which values are results, and not reports on the way to one."""
        curves = self.response.curves
        stops = (
            np.full(len(self.rows), np.nan) if curves is None else curves.last_steps[self.indices]
        )
        return np.isnan(stops)

    @property
    def is_blind_to_pruned(self) -> bool:
        """Most trials were pruned, and are not among the rows."""
        lacking = (self.trials.states == "pruned") & np.isnan(self.response.values)
        return bool(lacking.sum() > len(self.rows))

    def observations(self) -> Observations:
        n_trials, curves = len(self.rows), self.response.curves
        owners, values = np.arange(n_trials), self.values
        if curves is not None:
            owners = np.append(owners, np.searchsorted(self.indices, curves.early_rows))
            values = np.append(values, curves.early_values)
        seen = Observations(
            x=self.space.inputs(self.rows)[owners],
            n_choices=self.space.n_choices,
            values=values,
            owners=owners,
            is_last=np.arange(len(owners)) < n_trials,
            taken_at=np.empty((1, 0)),
            n_trials=n_trials,
            is_probability=self.response.is_probability,
        )
        if curves is not None:
            progress = np.append(curves.progress[self.indices], curves.early_progress)
            seen = seen.with_hidden(progress, 0, np.ones(1))
        return seen.without_echoes()

    def best_first(self) -> Ints:
        """The feasible results from best to worst. Empty where none is better than another."""
        if self.direction is None or self.response.is_probability:
            return np.arange(0)
        order = np.argsort(self.sign * self.values, kind="stable")
        return order[(self.feasible & self.is_final)[order]]


def read_table(
    snapshot: Snapshot, target: Target, reading: Reading, trial_filter: TrialFilter | None = None
) -> Table:
    trials = read_trials(snapshot, reading, trial_filter)
    return Table.of(trials, read_response(snapshot, trials, target))


def read_tables(
    snapshot: Snapshot, targets: Sequence[Target], reading: Reading
) -> tuple[list[Table], list[str]]:
    """A table for each target that has trials, and a sentence for each that has none."""
    trials, tables, problems = read_trials(snapshot, reading), [], []
    for target in targets:
        try:
            tables.append(Table.of(trials, read_response(snapshot, trials, target)))
        except NoTrialsError as error:
            problems.append(str(error))
    return tables, problems

"""The trials from which one target can be learnt."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._notes import Note, info
from optuna_pdp._remedies import InputError
from optuna_pdp._trials.change import Change
from optuna_pdp._trials.notes import left_out_notes, space_notes
from optuna_pdp._trials.observations import MOST_COMBINATIONS, Observations
from optuna_pdp._trials.reading import Reading
from optuna_pdp._trials.response import Response
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.space import Space
from optuna_pdp._trials.target import Target
from optuna_pdp._trials.trials import TrialFilter, Trials, read_response, read_trials

_NONE_FEASIBLE = info("No trial is feasible, so none is marked best.")


class NoTrialsError(InputError):
    """No trial is left to model."""


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of `trials` in which `response` is finite, and the space that they cover."""

    trials: Trials
    response: Response
    indices: Ints  # into the rows of `trials`
    space: Space
    rows: Floats  # codes
    notes: tuple[Note, ...]
    change: Change | None = None

    @classmethod
    def of(cls, trials: Trials, response: Response) -> Table:
        usable = np.isfinite(response.values)
        notes = [*left_out_notes(trials, response), *response.notes]
        if not usable.any():
            problem = f"The study has no completed trial with a finite value of {response.name!r}."
            causes = [*notes[:1], *response.notes]
            remedy = causes[-1].kind.remedy if causes else None
            raise NoTrialsError(" ".join([problem, *(n.finding for n in causes)]), remedy)
        # A trial that crashed, or was pruned at once, may not have asked for all its parameters.
        whole = (trials.states == "complete") | ~np.isnan(trials.penalties)
        whole = whole[usable] if response.is_probability and whole[usable].any() else None
        nuisance = trials.reading.nuisance
        space = Space.of(
            trials.parameters, trials.positions[usable], whole, nuisance, trials.bounds
        )
        rows = space.codes(trials.positions[usable])
        rows = rows if whole is None else space.completed(rows, whole)
        notes += [*trials.notes, *space_notes(space, rows)]
        table = cls(trials, response, np.flatnonzero(usable), space, rows, tuple(notes))
        if table.is_final.any() and not (table.feasible & table.is_final).any():
            return replace(table, notes=(*notes, _NONE_FEASIBLE()))
        return table

    def with_response(self, response: Response) -> Table:
        """Another response in the same space, so that its results lie on the same grids."""
        kept = np.isfinite(response.values[self.indices])
        indices, rows = self.indices[kept], self.rows[kept]
        return replace(self, response=response, indices=indices, rows=rows, change=None)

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
    def present_values(self) -> Floats:
        """The values, at the level of the latest trials."""
        rows = np.arange(len(self.rows))
        return self.change.levelled(self.values, rows) if self.change else self.values

    @property
    def positions(self) -> Floats:
        return self.trials.positions[self.indices]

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
        observations = Observations(
            x=self.space.inputs(self.rows)[owners],
            n_choices=self.space.n_choices,
            values=self.change.levelled(values, owners) if self.change else values,
            owners=owners,
            is_last=np.arange(len(owners)) < n_trials,
            taken_at=np.empty((1, 0)),
            n_trials=n_trials,
            is_probability=self.response.is_probability,
            is_discrete=all(self.space.parameters[c].discrete for c in self.space.varying),
        )
        if curves is not None:
            progress = np.append(curves.progress[self.indices], curves.early_progress)
            observations = observations.with_hidden(progress, 0, np.ones(1))
        for codes, n_choices, taken_at in self._hidden_inputs():
            observations = observations.with_hidden(codes[owners], n_choices, taken_at)
        return observations.without_echoes()

    def _hidden_inputs(self) -> Iterator[tuple[Floats, int, Floats]]:
        if self.change and self.change.periods.any():
            yield self.change.periods.astype(float), self.change.periods.max() + 1, np.zeros(1)
        if self.change and self.change.age is not None:
            yield self.change.age, 0, np.zeros(1)
        for column in self.space.unmodelled:
            if self.space.parameters[column].name in self.space.nuisance:
                codes = np.unique(self.positions[:, column], return_inverse=True)[1]
                # One whose values seldom recur is left to the noise.
                if 1 < (count := codes.max() + 1) <= min(MOST_COMBINATIONS, len(codes) / 3):
                    yield codes.astype(float), count, np.arange(count, dtype=float)

    def best_first(self) -> Ints:
        """The feasible results from best to worst. Empty where none is better than another."""
        if self.direction is None or self.response.is_probability:
            return np.arange(0)
        order = np.argsort(self.sign * self.present_values, kind="stable")
        is_current = self.change.periods == 0 if self.change else True
        return order[(self.feasible & self.is_final & is_current)[order]]


def read_table(
    snapshot: Snapshot, target: Target, reading: Reading, trial_filter: TrialFilter | None = None
) -> Table:
    trials = read_trials(snapshot, reading, trial_filter)
    return Table.of(trials, read_response(snapshot, trials, target))


def read_tables(
    snapshot: Snapshot, targets: Sequence[Target], reading: Reading
) -> tuple[list[Table], list[NoTrialsError]]:
    """A table for each target that has trials, and an error for each that has none."""
    trials, tables, problems = read_trials(snapshot, reading), [], []
    for target in targets:
        try:
            tables.append(Table.of(trials, read_response(snapshot, trials, target)))
        except NoTrialsError as error:
            problems.append(error)
    return tables, problems

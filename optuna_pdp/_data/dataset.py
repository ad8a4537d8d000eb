"""What a surrogate learns from: one observation for each trial, and some of its early reports.

*Hidden* inputs follow the space's own. They are modelled, but no result is a function of them:
every result is taken at their values in `taken_at`, on average if there are several.

The trials from which one target can be learnt.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._data.distributions import Edit, find_edits
from optuna_pdp._data.notes import left_out_notes, space_notes
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import Response
from optuna_pdp._data.trials import Trials
from optuna_pdp._utils.arrays import Bools, Floats, Ints, group_means, point_ids, row_hashes
from optuna_pdp._utils.messages import InputError, Note, info

MOST_COMBINATIONS = 64
_MOST_STAGES = 12


@dataclass(frozen=True, eq=False)
class Observations:
    x: Floats  # inputs
    n_choices: Ints  # by column; 0 for a number
    values: Floats
    dataset_rows: Ints  # the row of the table that each comes from
    is_last: Bools  # of its trial
    fixed_features: Floats  # (combinations, hidden columns)
    n_trials: int  # with the repeats
    is_probability: bool = False
    is_discrete: bool = False  # in every parameter
    extra_noise: Floats | None = None  # by observation, as a share of the target's variance

    @property
    def parameter_inputs(self) -> Floats:
        return self.x[:, : self.x.shape[1] - self.fixed_features.shape[1]]

    def subset(self, kept: Bools | Ints) -> Observations:
        names = ("x", "values", "dataset_rows", "is_last")
        arrays = {name: getattr(self, name)[kept] for name in names}
        extra_noise = None if self.extra_noise is None else self.extra_noise[kept]
        return replace(self, **arrays, extra_noise=extra_noise)

    def with_context(self, codes: Floats, n_choices: int, values: Floats) -> Observations:
        """Columns with several values are crossed, or if that makes too many, run in step."""
        known, n_new = self.fixed_features, len(values)
        if len(known) * n_new <= MOST_COMBINATIONS:
            old, new = np.divmod(np.arange(len(known) * n_new), n_new)
        else:
            turns = np.arange(min(math.lcm(len(known), n_new), MOST_COMBINATIONS))
            old, new = turns % len(known), turns % n_new
        return replace(
            self,
            x=np.column_stack([self.x, codes]),
            n_choices=np.append(self.n_choices, n_choices),
            fixed_features=np.column_stack([known[old], values[new]]),
        )

    def drop_exact_duplicates(self) -> Observations:
        """Repeats that agree exactly count once, or they would prove that there is no noise
        between other points too. Those that differ measure the noise, and keep their proportions.
        """
        points = point_ids(self.x)
        if points.max() + 1 == len(points):
            return self
        levels = np.unique(self.values, return_inverse=True)[1]
        pairs = point_ids(np.column_stack([points, levels]).astype(float))
        _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
        # Of a probability, a setting that worked ten times tells more than one that worked once.
        groups = 0 * firsts if self.is_probability else points[firsts]
        divisors = np.zeros(groups.max() + 1, dtype=np.intp)
        np.gcd.at(divisors, groups, counts)
        return self.subset(np.repeat(firsts, counts // divisors[groups]))

    def baseline(self) -> Floats:
        """The prediction that knows the hidden inputs and no parameter."""
        size = float(np.abs(self.values).max()) or 1.0
        values = self.values / size
        predicted = np.full(len(values), values.mean())
        for column in range(self.parameter_inputs.shape[1], self.x.shape[1]):
            codes = self.x[:, column]
            if not self.n_choices[column] and len(np.unique(codes)) > _MOST_STAGES:
                codes = np.floor(codes * _MOST_STAGES)
            stages = np.unique(codes, return_inverse=True)[1]
            predicted += group_means(stages, values - predicted)[stages]
        return size * predicted


_NONE_FEASIBLE = info("No trial is feasible, so none is marked best.")


class NoTrialsError(InputError):
    """No trial is left to model."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of `trials` in which `response` is finite, and the space that they cover."""

    trials: Trials
    response: Response
    trial_rows: Ints  # into the rows of `trials`
    space: Space
    rows: Floats  # codes
    notes: tuple[Note, ...]
    order: Ints  # of the rows, by value: whatever is random deals them out in this order
    edits: dict[int, Edit]  # by column

    @classmethod
    def of(cls, trials: Trials, response: Response) -> Dataset:
        usable = np.isfinite(response.values)
        notes = [*left_out_notes(trials, response), *response.notes]
        if not usable.any():
            problem = f"The study has no completed trial with a finite value of {response.name!r}."
            causes = [*notes[:1], *response.notes]
            remedy = causes[-1].kind.remedy if causes else None
            raise NoTrialsError(" ".join([problem, *(n.finding for n in causes)]), remedy)
        # A trial that crashed, or was pruned at once, may not have asked for all its parameters.
        whole = trials.states == "complete"
        whole = whole[usable] if response.is_probability and whole[usable].any() else None
        nuisance = trials.options.nuisance
        order = _by_value(trials, response, usable)
        space = Space.of(
            trials.parameters, trials.positions[usable], order, whole, nuisance, trials.bounds
        )
        space = replace(
            space,
            mixtures=tuple(
                m for m in trials.mixtures if m.is_parameter and not set(m.shares) & set(nuisance)
            ),
        )
        rows = space.codes(trials.positions[usable])
        rows = rows if whole is None else space.impute_unasked(rows, whole)
        in_time = space.irregular if trials.is_chronological else ()
        edits = find_edits(rows, in_time, trials.trial_numbers[usable])
        notes += [*trials.notes, *space_notes(space, rows, edits)]
        indices = np.flatnonzero(usable)
        dataset = cls(trials, response, indices, space, rows, tuple(notes), order, edits)
        if dataset.is_final.any() and not (dataset.feasible & dataset.is_final).any():
            return replace(dataset, notes=(*notes, _NONE_FEASIBLE()))
        return dataset

    def with_response(self, response: Response) -> Dataset:
        """Another response in the same space, so that its results lie on the same grids."""
        kept = np.isfinite(response.values[self.trial_rows])
        indices, rows = self.trial_rows[kept], self.rows[kept]
        order = (np.cumsum(kept) - 1)[self.order[kept[self.order]]]
        return replace(self, response=response, trial_rows=indices, rows=rows, order=order)

    @property
    def target_name(self) -> str:
        return self.response.name

    @property
    def direction(self) -> str | None:
        return self.response.direction

    @property
    def sign(self) -> int:
        return self.response.sign

    @property
    def values(self) -> Floats:
        return self.response.values[self.trial_rows]

    @property
    def positions(self) -> Floats:
        return self.trials.positions[self.trial_rows]

    @property
    def trial_numbers(self) -> Ints:
        return self.trials.trial_numbers[self.trial_rows]

    @property
    def feasible(self) -> Bools:
        return self.trials.feasible[self.trial_rows]

    @property
    def is_final(self) -> Bools:
        """Which values are results, and not reports on the way to one."""
        curves = self.response.curves
        stops = (
            np.full(len(self.rows), np.nan)
            if curves is None
            else curves.last_steps[self.trial_rows]
        )
        return np.isnan(stops)

    @property
    def is_one_of_several(self) -> bool:
        """Whether the target is one of a study's several objectives."""
        return self.response.kind == "objective" and len(self.trials.objectives) > 1

    @property
    def is_blind_to_pruned(self) -> bool:
        """Most trials were pruned, and are not among the rows."""
        lacking = (self.trials.states == "pruned") & ~self.trials.failed
        lacking &= np.isnan(self.response.values)
        return bool(lacking.sum() > len(self.rows))

    def observations(self) -> Observations:
        n_trials, curves = len(self.rows), self.response.curves
        owners, values, progress = self.order, self.values[self.order], None
        if curves is not None:
            early_owners = np.searchsorted(self.trial_rows, curves.early_rows)
            early = np.argsort(np.argsort(self.order)[early_owners], kind="stable")
            progress = np.append(
                curves.progress[self.trial_rows[owners]], curves.early_progress[early]
            )
            owners = np.append(owners, early_owners[early])
            values = np.append(values, curves.early_values[early])
        observations = Observations(
            x=self.space.unmasked_inputs(self.rows)[owners],
            n_choices=self.space.n_choices,
            values=values,
            dataset_rows=owners,
            is_last=np.arange(len(owners)) < n_trials,
            fixed_features=np.empty((1, 0)),
            n_trials=n_trials,
            is_probability=self.response.is_probability,
            is_discrete=all(self.space.parameters[c].discrete for c in self.space.varying),
        )
        if progress is not None:
            observations = observations.with_context(progress, 0, np.ones(1))
        for codes, n_choices, taken_at in self._nuisance_inputs():
            observations = observations.with_context(codes[owners], n_choices, taken_at)
        return observations.drop_exact_duplicates()

    def _nuisance_inputs(self) -> Iterator[tuple[Floats, int, Floats]]:
        for column in self.space.unmodelled:
            if self.space.parameters[column].name in self.space.nuisance:
                codes = np.unique(self.positions[:, column], return_inverse=True)[1]
                # One whose values seldom recur is left to the noise.
                if 1 < (count := codes.max() + 1) <= min(MOST_COMBINATIONS, len(codes) / 3):
                    yield codes.astype(float), count, np.arange(count, dtype=float)


def _by_value(trials: Trials, response: Response, usable: Bools) -> Ints:
    """The usable rows from best to worst. Ties go by a hash of the setting, so that the order
    depends neither on that of the trials, nor on the parameters' names or units."""
    losses = response.sign * response.values[usable]
    if len(np.unique(losses)) == len(losses):
        return np.argsort(losses)
    places = trials.positions[usable]
    for parameter, column in zip(trials.parameters, places.T, strict=True):
        if isinstance(parameter, Categorical):
            hashes = [zlib.crc32(ascii(label).encode()) / 2**32 for label in parameter.labels]
            column[:] = np.append(hashes, np.nan)[np.nan_to_num(column, nan=-1).astype(int)]
        else:
            column[:] = parameter.codes(column)
    return np.lexsort((np.round(row_hashes(places), 7), losses))

"""The trials from which one target can be learnt, and the training data that they give.

A *target* is what is modelled: an objective, a constraint, a user attribute, or a function of the
trial. Three things come here from the files beside this one:

- `Trials` holds a study as arrays, with a row for each trial that ran and has ended. Its
  *positions* have a column for each parameter: a number itself, or a choice's place in its list,
  and NaN where a trial lacks the parameter.
- A `Response` holds the target's value for each of those rows, or NaN. A trial that was pruned may
  have its last *report* (an intermediate value) in place of a result.
- A `Space` describes the parameters of some trials. It turns positions into *rows* of *codes*, with
  a number scaled to [0, 1] over its tried range, and a choice as 0, 1, 2, ... It turns rows into
  *inputs*, which have no NaN, and which are what a *surrogate*, the regression model, takes. Its
  *rules* say when a conditional parameter exists. Without such parameters, inputs equal rows.

A `Dataset` is the part of the trials that has a finite value, in a space of its own. Its
`Observations` are what a surrogate learns from. Indices into `Trials` are called `trial_rows`, and
indices into a dataset `dataset_rows`.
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
from optuna_pdp._data.snapshot import round_ids_of
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import Response
from optuna_pdp._data.trials import Trials
from optuna_pdp._utils.arrays import (
    Bools,
    Floats,
    Ints,
    group_means,
    has_columns,
    point_ids,
    row_hashes,
)
from optuna_pdp._utils.messages import InputError, Note, info

_MOST_COMBINATIONS = 64  # of context values; every prediction is made once for each
_FEWEST_TRIALS_PER_VALUE = 3  # of a nuisance, on average; one that recurs less is left to the noise
_MOST_BINS = 12  # of a numeric context column, so that the baseline's means are of several values

_NONE_FEASIBLE = info("No trial is feasible, so none is marked best.")


class NoTrialsError(InputError):
    """No trial is left to model."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """The trials in which one target has a finite value, and the space that they cover.

    Its arrays have an entry for each of those trials, in the study's order.
    """

    trials: Trials  # all of the study's
    response: Response  # the target's values, for all of `trials`
    trial_rows: Ints  # where each of the dataset's rows is in `trials`
    space: Space
    rows: Floats  # the codes, of shape (trials, parameters); NaN where a trial lacks one
    notes: tuple[Note, ...]  # findings for the user, such as which trials were left out
    # The dataset's rows from best to worst. Whatever is random deals them out in this order, so
    # that no answer depends on the order in which the trials ran.
    best_to_worst: Ints
    edits: dict[int, Edit]  # by column, the parameters that were added or dropped mid-study

    @classmethod
    def of(cls, trials: Trials, response: Response) -> Dataset:
        """Select the trials in which the response is finite, and make their space.

        Raises a `NoTrialsError` if there are none.
        """
        trial_rows = np.flatnonzero(np.isfinite(response.values))
        notes = [*left_out_notes(trials, response), *response.notes]
        if not len(trial_rows):
            raise _no_trials_error(response, notes)

        positions = trials.positions[trial_rows]
        order = _best_to_worst(trials, response, trial_rows)
        asked_for_all = _asked_for_all_parameters(trials, response, trial_rows)
        space = Space.of(
            trials.parameters,
            positions,
            order,
            asked_for_all=asked_for_all,
            nuisance=trials.options.nuisance,
            bounds=trials.bounds,
            mixtures=trials.mixtures,
            edited_columns=trials.edited_columns,
            is_untuned=trials.is_untuned[trial_rows],
        )
        rows = space.codes(positions)
        if asked_for_all is not None:
            # Otherwise the very lack of a parameter would seem to predict a crash.
            rows = space.impute_unasked(rows, asked_for_all)

        edits = {}
        if trials.is_chronological or trials.rounds:
            # A parameter that some trials lack by no rule may have been added or dropped.
            trial_numbers = trials.trial_numbers[trial_rows]
            round_ids = round_ids_of(trial_numbers, trials.rounds)
            edits = find_edits(rows, space.irregular, trial_numbers, round_ids)
        notes += trials.notes
        notes += space_notes(space, rows, edits, trials)
        dataset = cls(trials, response, trial_rows, space, rows, tuple(notes), order, edits)
        is_final = dataset.is_final
        if is_final.any() and not dataset.feasible[is_final].any():
            return replace(dataset, notes=(*notes, _NONE_FEASIBLE()))
        return dataset

    def with_response(self, response: Response) -> Dataset:
        """Return the dataset of another target, from those of these trials that have a value of it.

        It keeps this space, so that both targets' results lie on the same grids, and this order.
        """
        is_kept = np.isfinite(response.values[self.trial_rows])
        new_row_of_old = np.cumsum(is_kept) - 1
        kept_in_order = self.best_to_worst[is_kept[self.best_to_worst]]
        return replace(
            self,
            response=response,
            trial_rows=self.trial_rows[is_kept],
            rows=self.rows[is_kept],
            best_to_worst=new_row_of_old[kept_in_order],
        )

    @property
    def target_name(self) -> str:
        return self.response.name

    @property
    def direction(self) -> str | None:
        """Whether to "minimize" or "maximize" the target, or None if that is not known."""
        return self.response.direction

    @property
    def sign(self) -> int:
        """The factor that turns a value into a *loss*, of which less is better: 1 or -1."""
        return self.response.sign

    @property
    def values(self) -> Floats:
        """Each trial's value of the target, in the user's units."""
        return self.response.values[self.trial_rows]

    @property
    def noise(self) -> Floats | None:
        """The standard deviation of each trial's value, if the user gave it."""
        noise = self.response.noise
        return None if noise is None else noise[self.trial_rows]

    @property
    def is_noise_free(self) -> bool:
        """Whether the user says that a rerun gives the same value."""
        noise = self.noise
        return noise is not None and not noise.any() and not self.space.nuisance

    @property
    def positions(self) -> Floats:
        """Each trial's place on each parameter's own axis, or NaN where it lacks the parameter."""
        return self.trials.positions[self.trial_rows]

    @property
    def trial_numbers(self) -> Ints:
        """Each trial's number in the study."""
        return self.trials.trial_numbers[self.trial_rows]

    @property
    def feasible(self) -> Bools:
        """Which trials keep all of the study's constraints."""
        return self.trials.feasible[self.trial_rows]

    @property
    def is_within_declared_ranges(self) -> Bools:
        """Which trials could be run as the study's ranges and choices were last declared.

        One that was enqueued outside a range could not, nor one in a part that was cut off later,
        nor one from before a parameter was added.
        """
        added_columns = [column for column, edit in self.edits.items() if edit.is_added]
        has_added = has_columns(self.rows, added_columns)
        return self.trials.is_within_declared_ranges[self.trial_rows] & has_added

    @property
    def is_final(self) -> Bools:
        """Which values are results, and not the last report of a trial that was stopped."""
        curves = self.response.curves
        if curves is None:
            return np.ones(len(self.rows), dtype=bool)
        stop_steps = curves.last_steps[self.trial_rows]
        return np.isnan(stop_steps)

    @property
    def is_one_of_several_objectives(self) -> bool:
        """Whether the target is one of a study's several objectives."""
        return self.response.kind == "objective" and len(self.trials.objectives) > 1

    @property
    def omits_most_pruned(self) -> bool:
        """Whether more trials were pruned and left out than the dataset holds."""
        is_stopped_early = (self.trials.states == "pruned") & ~self.trials.failed
        is_left_out = is_stopped_early & np.isnan(self.response.values)
        return bool(is_left_out.sum() > len(self.rows))

    def observations(self) -> Observations:
        """Return what a surrogate learns from: each trial's value, then some earlier reports.

        Both come from the best trial to the worst. `Observations` explains the context columns.
        """
        n_trials = len(self.rows)
        dataset_rows = self.best_to_worst
        values = self.values[self.best_to_worst]
        progress = None  # how far a run had come: its step on a log scale, from 0 to 1 at the end
        curves = self.response.curves
        if curves is not None:
            early_dataset_rows = np.searchsorted(self.trial_rows, curves.early_rows)
            rank_of_row = np.argsort(self.best_to_worst)
            early_order = np.argsort(rank_of_row[early_dataset_rows], kind="stable")
            last_progress = curves.progress[self.trial_rows[self.best_to_worst]]
            progress = np.append(last_progress, curves.early_progress[early_order])
            dataset_rows = np.append(dataset_rows, early_dataset_rows[early_order])
            values = np.append(values, curves.early_values[early_order])

        space = self.space
        noise = self.noise
        observations = Observations(
            # A trial is learnt with the parameters that it really had, whatever the space's rules.
            # `space.inputs` would first mask those whose rule fails.
            x=space.unmasked_inputs(self.rows)[dataset_rows],
            n_choices=space.n_choices,
            values=values,
            dataset_rows=dataset_rows,
            is_last=np.arange(len(dataset_rows)) < n_trials,
            fixed_features=np.empty((1, 0)),
            n_trials=n_trials,
            is_probability=self.response.is_probability,
            is_discrete=all(space.parameters[column].discrete for column in space.varying),
            known_noise=noise[dataset_rows] if noise is not None and noise.any() else None,
        )
        if progress is not None:
            at_the_end = np.ones(1)
            observations = observations.with_context(progress, 0, at_the_end)
        for codes, n_choices in self._nuisance_codes():
            every_code = np.arange(n_choices, dtype=float)
            observations = observations.with_context(codes[dataset_rows], n_choices, every_code)
        return observations.drop_exact_duplicates()

    def _nuisance_codes(self) -> Iterator[tuple[Floats, int]]:
        """Yield each trial's code and the number of codes, for each nuisance worth modelling.

        A *nuisance* is a parameter that the user says nobody can choose, such as a seed. The space
        leaves it unmodelled, and here each of its values becomes a choice.
        """
        for column in self.space.unmodelled:
            if self.space.parameters[column].name not in self.space.nuisance:
                continue
            distinct, codes = np.unique(self.positions[:, column], return_inverse=True)
            most_values = min(_MOST_COMBINATIONS, len(codes) / _FEWEST_TRIALS_PER_VALUE)
            if 1 < len(distinct) <= most_values:
                yield codes.astype(float), len(distinct)


@dataclass(frozen=True, eq=False)
class Observations:
    """The training data of a surrogate: one observation for each trial, and some earlier reports.

    The space's inputs may be followed by *context* columns: how far the run had come, a nuisance
    parameter such as a seed, or when in the study the trial ran. The surrogate learns their effect,
    but no answer is a function of them. Every prediction is made at their values in
    `fixed_features`, and averaged if that has several rows.
    """

    x: Floats  # (observations, columns): the inputs, then the context
    n_choices: Ints  # by column of `x`; 0 for a number
    values: Floats  # of the target
    dataset_rows: Ints  # the trial that each observation comes from
    is_last: Bools  # it is its trial's last value, and not an earlier report
    fixed_features: Floats  # (combinations, context columns)
    n_trials: int  # in the dataset, with any repeats that were dropped
    is_probability: bool = False  # the values are 0 or 1, such as whether a trial failed
    is_discrete: bool = False  # every parameter that varies has steps, levels or choices
    extra_noise: Floats | None = None  # by observation, as a share of the target's variance
    known_noise: Floats | None = None  # by observation, the user's deviation, in the values' units

    @property
    def parameter_inputs(self) -> Floats:
        """The columns of `x` without the context."""
        n_context = self.fixed_features.shape[1]
        return self.x[:, : self.x.shape[1] - n_context]

    def subset(self, kept: Bools | Ints) -> Observations:
        """Return the observations that a mask or a list of indices selects."""
        return replace(
            self,
            x=self.x[kept],
            values=self.values[kept],
            dataset_rows=self.dataset_rows[kept],
            is_last=self.is_last[kept],
            extra_noise=None if self.extra_noise is None else self.extra_noise[kept],
            known_noise=None if self.known_noise is None else self.known_noise[kept],
        )

    def with_context(self, codes: Floats, n_choices: int, values: Floats) -> Observations:
        """Return the observations with one more context column.

        Args:
            codes: The new column, by observation.
            n_choices: Its number of choices, or 0 for a number.
            values: The codes at which predictions are made. Each is paired with every row of
                `fixed_features`. If that makes too many, both lists are cycled through in step.
        """
        n_old = len(self.fixed_features)
        n_new = len(values)
        if n_old * n_new <= _MOST_COMBINATIONS:
            old_indices, new_indices = np.divmod(np.arange(n_old * n_new), n_new)
        else:
            turns = np.arange(min(math.lcm(n_old, n_new), _MOST_COMBINATIONS))
            old_indices = turns % n_old
            new_indices = turns % n_new
        return replace(
            self,
            x=np.column_stack([self.x, codes]),
            n_choices=np.append(self.n_choices, n_choices),
            fixed_features=np.column_stack([self.fixed_features[old_indices], values[new_indices]]),
        )

    def drop_exact_duplicates(self) -> Observations:
        """Return the observations with the repeats of a point that agree exactly counted once.

        Otherwise they would prove that there is no noise between other points too. Repeats that
        differ measure the noise, and keep their proportions: values seen four times and twice at
        one point are kept twice and once.
        """
        points = point_ids(self.x)  # equal rows get equal numbers, from 0 on
        n_points = points.max() + 1
        if n_points == len(points):
            return self
        _, value_ids = np.unique(self.values, return_inverse=True)
        pairs = point_ids(np.column_stack([points, value_ids]).astype(float))
        _, first_of_pair, counts = np.unique(pairs, return_index=True, return_counts=True)
        # The counts within a group are divided by their greatest common divisor.
        groups = points[first_of_pair]
        if self.is_probability:
            # One group, since a setting that worked ten times tells more than one that worked once.
            groups = np.zeros_like(groups)
        divisors = np.zeros(groups.max() + 1, dtype=np.intp)
        np.gcd.at(divisors, groups, counts)
        return self.subset(np.repeat(first_of_pair, counts // divisors[groups]))

    def baseline(self) -> Floats:
        """Predict each value from the context alone, as a model that knows no parameter would.

        The prediction starts at the mean. Each context column in turn adds the mean of what is left
        among the observations that agree in it.
        """
        size = float(np.abs(self.values).max()) or 1.0  # so that huge values do not overflow
        values = self.values / size
        predicted = np.full(len(values), values.mean())
        for column in range(self.parameter_inputs.shape[1], self.x.shape[1]):
            codes = self.x[:, column]
            is_number = self.n_choices[column] == 0
            if is_number and len(np.unique(codes)) > _MOST_BINS:
                codes = np.floor(codes * _MOST_BINS)
            _, bins = np.unique(codes, return_inverse=True)
            predicted += group_means(bins, values - predicted)[bins]
        return size * predicted


def _no_trials_error(response: Response, notes: list[Note]) -> NoTrialsError:
    """Return the error for a target without values. The first note and the response's say why."""
    problem = f"The study has no completed trial with a finite value of {response.name!r}."
    if not notes:
        return NoTrialsError(problem)
    causes = [notes[0], *response.notes]
    findings = [cause.finding for cause in causes]
    return NoTrialsError(" ".join([problem, *findings]), causes[-1].kind.remedy)


def _asked_for_all_parameters(trials: Trials, response: Response, trial_rows: Ints) -> Bools | None:
    """Tell which trials surely asked for all their parameters, or None to take it that all did.

    The probability of failing or of being pruned is also learnt from trials that crashed, or were
    pruned at once. They may lack a parameter only because they never came to its `suggest_*` call.
    """
    is_complete = trials.states[trial_rows] == "complete"
    if response.is_probability and is_complete.any():
        return is_complete
    return None


def _best_to_worst(trials: Trials, response: Response, trial_rows: Ints) -> Ints:
    """Return the indices that sort `trial_rows` from the best value to the worst.

    Ties go by a hash of the setting, so that the order depends neither on that of the trials, nor
    on the parameters' names or units.
    """
    losses = response.sign * response.values[trial_rows]
    if len(np.unique(losses)) == len(losses):
        return np.argsort(losses)
    settings = trials.positions[trial_rows]  # a copy
    for column, parameter in enumerate(trials.parameters):
        if isinstance(parameter, Categorical):
            settings[:, column] = _label_hashes(parameter, settings[:, column])
        else:
            settings[:, column] = parameter.codes(settings[:, column])
    tie_breakers = np.round(row_hashes(settings), 7)
    return np.lexsort((tie_breakers, losses))


def _label_hashes(parameter: Categorical, positions: Floats) -> Floats:
    """Return for each choice a number in [0, 1) that depends on its label alone. NaN stays."""
    hashes = [zlib.crc32(ascii(label).encode()) / 2**32 for label in parameter.labels]
    hashes_then_nan = np.append(hashes, np.nan)
    return hashes_then_nan[np.nan_to_num(positions, nan=-1).astype(int)]

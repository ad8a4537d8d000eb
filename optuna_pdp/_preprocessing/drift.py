"""Finds where the objective itself changed during a study, from what the parameters do not explain.

A change is made of *shapes* over the trials in their order. A *step* is 1 before a jump and 0 after
it. The *ramp* falls from 1 at the first trial to 0 at the last. Each shape has a *size*, and is
added to the values, or to their logarithms if the change is a factor. Every shape is 0 at the
latest trial, so taking the shapes out leaves all values at the latest level.

Shapes are chosen by the evidence of a pilot process on up to 120 *examined* trials.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from optuna_pdp._data.dataset import Dataset, Observations
from optuna_pdp._preprocessing.pilot import thin_for_pilot, usual_range
from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._utils.arrays import Bools, Floats, Ints, moments, spans_magnitudes
from optuna_pdp._utils.messages import FIT_ACROSS, IGNORE_CHANGES, Note, caution
from optuna_pdp._utils.runtime import single_blas_thread

if TYPE_CHECKING:
    from optuna_pdp._surrogates.gp.pilot import ShiftModel

_FEWEST_ON_A_SIDE = 8  # trials before and after a jump, so that a few odd ones are no new level
_FEWEST_TRIALS = 3 * _FEWEST_ON_A_SIDE  # a shorter study is not searched for a change
_LONGEST_STREAK = 2 * _FEWEST_ON_A_SIDE  # so many rises or falls in a row show sorted trials
_N_LATEST = 20  # trials that are all examined, so that a fresh jump is found in a long study too
_MOST_SHAPES = 3  # each one costs pilots, and adds to the surrogate's context
_MOST_COLUMNS = 30  # among more, a hundred trials cannot tell a shift from the parameters
_NEEDED_GAIN = 14.0  # nats, for a shape that may lie anywhere among a hundred trials
_WORTH_A_TRY = 0.3  # of that gain, at the present length scales; spares hopeless shapes a pilot
_MOST_ERROR_LEFT = 0.5  # of the held-out error without shapes; a sampler's progress leaves more
_LEAST_SIZE = 0.15  # in standard deviations of the target; less would change no answer

_RAMP = -1  # stands for the ramp where a jump has the number of its first trial

CHANGED = caution(
    "{target} {how}, and the parameters do not explain it. Results are for the objective as it "
    "was in the latest trials.",
    "The target {how}.",
    IGNORE_CHANGES,
)
CHANGED_IN_A_POOL = replace(CHANGED, remedy=FIT_ACROSS)
CONFOUNDED = caution(
    "{target} {how}, just as the range of {names} moved. Either the new range or a change of the "
    "objective is the cause, so that importance is not known. To find out, run a few trials in "
    "the old range again.",
    "The target {how}, cause unknown.",
)


def find_change(
    dataset: Dataset, observations: Observations, is_factor: bool | None
) -> Change | None:
    """Return the jumps and the drift of the objective over the study, or None if it has none.

    They count only if held-out trials are predicted well with them and not without. The change is
    added to the values or multiplies them, whichever has more evidence, unless `is_factor` says.
    """
    last_observations = np.flatnonzero(observations.is_last)
    in_time = np.argsort(observations.dataset_rows[last_observations])
    results = observations.subset(last_observations[in_time])
    if len(results.values) < _FEWEST_TRIALS or _is_sorted(results.values):
        return None

    results = results.subset(~_is_stray(results.values))
    _, deviation = moments(results.values)
    n_varying_columns = np.count_nonzero(np.ptp(results.x, axis=0))
    if not deviation or n_varying_columns > _MOST_COLUMNS:
        return None
    timeline = _Timeline(dataset, results)
    if not np.ptp(results.x[timeline.examined], axis=0).any():
        return None

    with single_blas_thread():
        series, model = _best_explanation(timeline, _candidate_series(timeline, is_factor))
        size_by_start = _sizes_by_start(timeline, series, model)
    if not size_by_start:
        return None
    return _make_change(timeline, size_by_start, series.is_factor)


@dataclass(frozen=True, eq=False)
class Change:
    """How the objective changed during the study. Its arrays are by row of the dataset."""

    periods: Ints  # how many jumps came after the trial
    offsets: Floats  # from the trial's level to that of the latest trials
    is_factor: bool  # the offsets are logarithms of factors
    age: Floats | None  # from 1 down to 0, where the objective drifts
    confounded: tuple[int, ...]  # columns whose range moved just as it jumped
    notes: tuple[Note, ...]

    def at_latest_level(self, values: Floats, dataset_rows: Ints | slice = slice(None)) -> Floats:
        """Move the values of these rows, by default of all, to the level of the latest trials."""
        offsets = self.offsets[dataset_rows]
        if self.is_factor:
            return values * np.exp(offsets)
        return values + offsets

    def combined_with(self, other: Change) -> Change:
        """Return this change together with one that was found after it had been taken out."""
        return replace(
            other,
            periods=self.periods + other.periods,
            offsets=self.offsets + other.offsets,
            notes=(*self.notes, *other.notes),
        )

    def applied_to(self, observations: Observations) -> Observations:
        """Return the observations at the latest level, with their period and age as context.

        The surrogate gets to see the time, since the parameters' effects may have changed too.
        """
        dataset_rows = observations.dataset_rows
        values = self.at_latest_level(observations.values, dataset_rows)
        observations = replace(observations, values=values)
        latest = np.zeros(1)  # the period and the age for which results are stated
        n_jumps = self.periods.max()
        if n_jumps:
            periods = self.periods[dataset_rows].astype(float)
            observations = observations.with_context(periods, n_jumps + 1, latest)
        if self.age is not None:
            observations = observations.with_context(self.age[dataset_rows], 0, latest)
        return observations


class _Timeline:
    """The trials' results in their order, and the shapes that a change over them could have.

    Attributes:
        dataset: The dataset that the results come from.
        results: Each trial's last observation, in the order of the trials.
        examined: The indices of the results that a pilot is fitted to.
        shapes: A row for each shape, and a column for each examined result. Row i is the step
            between the examined results i and i + 1, and the last row is the ramp.
        ramp_index: The index of that last row.
        is_allowed: By shape, whether it may be chosen.
        is_confounded: By shape, whether it is a step at which a range moved clear of the old one.
    """

    def __init__(self, dataset: Dataset, results: Observations) -> None:
        self.dataset = dataset
        self.results = results
        self._trial_numbers = dataset.trial_numbers[results.dataset_rows]
        every_result = np.arange(len(self._trial_numbers))
        self.examined = np.union1d(thin_for_pilot(every_result), every_result[-_N_LATEST:])
        examined_numbers = self._trial_numbers[self.examined]

        n_examined = len(self.examined)
        n_before = np.arange(1, n_examined)  # by step, like the next arrays
        n_after = n_examined - n_before
        steps = np.arange(n_examined) < n_before[:, None]
        self.shapes = np.vstack([steps, self.age(examined_numbers)])
        self.ramp_index = len(steps)

        clear_moves = [
            number for number in dataset.trials.range_changes if self.moved_columns(number)
        ]
        is_at_a_move = np.isin(n_before, np.searchsorted(examined_numbers, clear_moves))
        has_enough_trials = np.minimum(n_before, n_after) >= _FEWEST_ON_A_SIDE
        # Where a parameter changed with the time it is the likelier cause of a step, unless its
        # range moved just then, which shows that the code was edited.
        splits_a_column = _sides_are_apart(results.x[self.examined]).any(axis=1)
        is_step_allowed = has_enough_trials & (is_at_a_move | ~splits_a_column)
        self.is_allowed = np.append(is_step_allowed, True)
        self.is_confounded = np.append(is_at_a_move, False)

    def age(self, trial_numbers: Ints) -> Floats:
        """Return the ramp at these trials: 1 at the first result, and 0 at the last."""
        return (self._trial_numbers[-1] - trial_numbers) / np.ptp(self._trial_numbers)

    def moved_columns(self, trial_number: int) -> list[int]:
        """Return the columns whose range moved at this trial, almost clear of the old one."""
        dataset = self.dataset
        is_before = dataset.trial_numbers < trial_number
        columns = []
        for column in dataset.trials.range_changes.get(trial_number, ()):
            codes = dataset.rows[:, column]
            is_present = ~np.isnan(codes)
            if _hardly_overlap(codes[is_before & is_present], codes[~is_before & is_present]):
                columns.append(column)
        return columns

    def first_trial_after(self, step: int, size: float, model: ShiftModel, y: Floats) -> int:
        """Return the number of the first trial after one of the model's steps.

        The step lies between two examined results. Among all results between those, the jump is
        put where it leaves the least absolute error in `y`, the values that the model explains.
        """
        between = np.arange(self.examined[step] + 1, self.examined[step + 1] + 1)
        shift_after_step = model.sizes @ self.shapes[list(model.chosen), step + 1]
        residuals = y[between] - shift_after_step - model.pilot.predict(self.results.x[between])
        extra_error_if_before = np.abs(residuals - size) - np.abs(residuals)
        extra_error_if_first = np.cumsum(np.append(0, extra_error_if_before)[:-1])
        return int(self._trial_numbers[between[extra_error_if_first.argmin()]])


class _Series(NamedTuple):
    """The results' values on a scale on which the shapes are added to them."""

    y: Floats
    is_factor: bool  # `y` holds logarithms, and else standardised values
    unit: float  # turns a shape's size into an offset of `Change`
    log_jacobian: float  # makes the costs on the two scales comparable


def _is_sorted(values: Floats) -> bool:
    """Tell whether the order follows the values, as when trials were copied best first.

    In the order of time, values never rise, or fall, so often in a row.
    """
    signs = np.sign(np.diff(values))
    streaks = groupby(signs[signs != 0])
    return any(len(list(streak)) >= _LONGEST_STREAK for _, streak in streaks)


def _is_stray(values: Floats) -> Bools:
    """Tell which values lie far from the usual ones, and from each level that lasted a while."""
    running_medians = np.median(sliding_window_view(values, _FEWEST_ON_A_SIDE), axis=1)
    low, high = usual_range(values, levels=running_medians)
    return (values < low) | (values > high)


def _sides_are_apart(inputs: Floats) -> Bools:
    """Tell for each step and column whether all values on one side lie below all on the other."""
    backwards = inputs[::-1]
    lowest_before = np.minimum.accumulate(inputs)[:-1]
    highest_before = np.maximum.accumulate(inputs)[:-1]
    lowest_after = np.minimum.accumulate(backwards)[::-1][1:]
    highest_after = np.maximum.accumulate(backwards)[::-1][1:]
    return (highest_before < lowest_after) | (highest_after < lowest_before)


def _hardly_overlap(before: Floats, after: Floats) -> bool:
    """Tell whether one sample lies below the other, but for a twentieth of each."""
    if not len(before) or not len(after):
        return False
    lower, upper = sorted([before, after], key=np.median)
    return bool(np.quantile(lower, 0.95) <= np.quantile(upper, 0.05))


def _candidate_series(timeline: _Timeline, is_factor: bool | None) -> list[_Series]:
    """Return the series in which to look: for an added change, for a factor, or for both."""
    values = timeline.results.values
    candidates = []
    if not is_factor:
        mean, deviation = moments(values)
        standardised = (values - mean) / deviation
        log_jacobian = len(timeline.examined) * np.log(deviation)
        candidates.append(
            _Series(standardised, is_factor=False, unit=deviation, log_jacobian=log_jacobian)
        )
    if is_factor or (is_factor is None and spans_magnitudes(values)):
        logs = np.log(np.abs(values))
        log_jacobian = logs[timeline.examined].sum()
        candidates.append(_Series(logs, is_factor=True, unit=1.0, log_jacobian=log_jacobian))
    return candidates


def _best_explanation(timeline: _Timeline, candidates: list[_Series]) -> tuple[_Series, ShiftModel]:
    """Choose shapes for each series, and return the series and its model that cost the least."""
    models = [_select_shapes(timeline, series.y) for series in candidates]
    costs = [
        _cost(model) + series.log_jacobian for series, model in zip(candidates, models, strict=True)
    ]
    best = costs.index(min(costs))
    return candidates[best], models[best]


def _select_shapes(timeline: _Timeline, y: Floats) -> ShiftModel:
    """Add, one at a time, the shape that gains the most evidence, while that gain is enough.

    Returns the model of `y` with those shapes, or with none if held-out trials do not confirm them.
    """
    from optuna_pdp._surrogates.gp.pilot import ShiftModel

    results = timeline.results
    examined = timeline.examined
    data = TrainingData(results.x[examined], y[examined], results.n_choices)
    unchanged = ShiftModel(data, timeline.shapes, (), np.empty(0))

    model = unchanged
    for _ in range(_MOST_SHAPES):
        extended = min(_with_one_more_shape(model, timeline), key=_cost, default=model)
        if _cost(extended) >= _cost(model):
            break
        model = extended

    # Where a range moved clear of the old one, its parameter predicts just as well as a step.
    if timeline.is_confounded[list(model.chosen)].all():
        return model
    # A sampler's progress on a rugged function also lowers the error, but by less.
    error_without = unchanged.held_out_error()
    most_error = error_without * min(error_without, _MOST_ERROR_LEFT)
    if model.held_out_error() <= most_error:
        return model
    return unchanged


def _cost(model: ShiftModel) -> float:
    """Return the model's negative log evidence, plus the gain that each of its shapes needs."""
    return model.pilot.neg_log_marginal_likelihood + _NEEDED_GAIN * len(model.chosen)


def _with_one_more_shape(model: ShiftModel, timeline: _Timeline) -> Iterator[ShiftModel]:
    """Yield the model with the likeliest step added, and with the ramp, if they are worth a try."""
    gains = np.where(timeline.is_allowed, model.likely_gains(), 0.0)
    likeliest_step = int(gains[: timeline.ramp_index].argmax())
    for shape in (likeliest_step, timeline.ramp_index):
        if shape not in model.chosen and gains[shape] > _WORTH_A_TRY * _NEEDED_GAIN:
            yield model.with_shape(shape)


def _sizes_by_start(timeline: _Timeline, series: _Series, model: ShiftModel) -> dict[int, float]:
    """Return the size of each of the model's shapes that matters, by the trial where it starts.

    The key is the number of the first trial after a jump, or `_RAMP`. The size is in the user's
    units, or is the logarithm of a factor.
    """
    least_size = _LEAST_SIZE * series.y.std()
    size_by_start = {}
    for shape, size in zip(model.chosen, model.sizes, strict=True):
        if shape == timeline.ramp_index:
            start = _RAMP
        else:
            start = timeline.first_trial_after(shape, size, model, series.y)
        if abs(size) > least_size:
            size_by_start[start] = size * series.unit
    return size_by_start


def _make_change(timeline: _Timeline, size_by_start: dict[int, float], is_factor: bool) -> Change:
    """Spread the result of `_sizes_by_start` over all rows of the dataset, and word its note."""
    dataset = timeline.dataset
    trial_numbers = dataset.trial_numbers
    periods = np.zeros(len(trial_numbers), dtype=np.intp)
    offsets = np.zeros(len(trial_numbers))
    age = None
    confounded = []
    descriptions = []
    for start, size in sorted(size_by_start.items()):
        # A size is the earlier level less the later one.
        amount = f"a factor of {np.exp(-size):.3g}" if is_factor else f"{-size:+.3g}"
        if start == _RAMP:
            age = timeline.age(trial_numbers)
            offsets -= size * age
            descriptions.append(f"drifted by {amount} over the study")
        else:
            is_before = trial_numbers < start
            periods[is_before] += 1
            offsets[is_before] -= size
            descriptions.append(f"changed by {amount} at {dataset.trials.label(start)}")
            confounded.extend(timeline.moved_columns(start))

    kind = CONFOUNDED if confounded else CHANGED
    if kind is CHANGED and dataset.trials.rounds:
        kind = CHANGED_IN_A_POOL
    note = kind(
        target=dataset.target_name,
        how=" and ".join(descriptions),
        names=[dataset.space.names[column] for column in confounded],
    )
    return Change(periods, offsets, is_factor, age, tuple(confounded), (note,))

"""The trials in their order, and the moments at which the objective could have changed.

Finds where the objective itself changed, from what the parameters leave unexplained.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from optuna_pdp._data.dataset import Dataset, Observations
from optuna_pdp._preprocessing.pilot import evenly, usual_range
from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._utils.arrays import Bools, Floats, Ints, moments, spans_magnitudes
from optuna_pdp._utils.messages import IGNORE_CHANGES, Note, caution
from optuna_pdp._utils.runtime import single_blas_thread

if TYPE_CHECKING:
    from optuna_pdp._surrogates.gp.pilot import ShiftModel


FEWEST_ON_A_SIDE = 8
RAMP = -1  # the last of the shapes
_LATEST_ROWS = 20  # all are examined, so that a fresh jump is found in a long study too


class Timeline:
    def __init__(self, dataset: Dataset, results: Observations) -> None:
        """`results` holds each trial's last value, in the order of the trials."""
        self.table, self.results = dataset, results
        self._numbers = dataset.trial_numbers[results.dataset_rows]
        every = np.arange(len(self._numbers))
        self.rows = np.union1d(evenly(every), every[-_LATEST_ROWS:])  # those that are examined
        # A step before each examined row but the first, and then the ramp.
        steps = np.arange(len(self.rows)) < np.arange(1, len(self.rows))[:, None]
        self.shapes = np.vstack([steps, self.age(self._numbers[self.rows])])
        # By shape. Where a parameter changed with the time it is the likelier cause of a step,
        # unless its range moved just then, which shows that the code was edited.
        places = np.arange(1, len(self.rows))
        moves = [number for number in dataset.trials.moves if self.confounded(number)]
        at_a_move = np.isin(places, np.searchsorted(self._numbers[self.rows], moves))
        is_open = np.minimum(places, places[::-1]) >= FEWEST_ON_A_SIDE
        is_open &= at_a_move | ~_separates(results.x[self.rows]).any(axis=1)
        self.is_open, self.is_confounded = np.append(is_open, True), np.append(at_a_move, False)

    def age(self, numbers: Ints) -> Floats:
        return (self._numbers[-1] - numbers) / np.ptp(self._numbers)

    def confounded(self, number: int) -> list[int]:
        """The columns whose range moved at this trial, almost clear of the old one."""

        def is_clear(codes: Floats) -> bool:
            sides = [codes[is_side & ~np.isnan(codes)] for is_side in (is_before, ~is_before)]
            if not all(map(len, sides)):
                return False
            lower, upper = sorted(sides, key=np.median)
            return bool(np.quantile(lower, 0.95) <= np.quantile(upper, 0.05))

        dataset, is_before = self.table, self.table.trial_numbers < number
        return [c for c in dataset.trials.moves.get(number, ()) if is_clear(dataset.rows[:, c])]

    def starts(self, model: ShiftModel, y: Floats) -> Iterator[int]:
        """For each of the model's steps the first trial after it, found among all trials and not
        only the examined ones; `RAMP` for the ramp."""
        for index, size in zip(model.chosen, model.sizes, strict=True):
            if index == len(self.shapes) + RAMP:
                yield RAMP
                continue
            between = np.arange(self.rows[index] + 1, self.rows[index + 1] + 1)
            others = model.sizes @ self.shapes[list(model.chosen), index + 1]
            residuals = y[between] - others - model.pilot.predict(self.results.x[between])
            costs = np.cumsum(np.append(0, np.abs(residuals - size) - np.abs(residuals))[:-1])
            yield int(self._numbers[between[costs.argmin()]])


def _separates(x: Floats) -> Bools:
    """For each step and column, whether the step's two sides have no value in common."""
    (low_before, low_after), (high_before, high_after) = (
        (accumulate(x)[:-1], accumulate(x[::-1])[::-1][1:])
        for accumulate in (np.minimum.accumulate, np.maximum.accumulate)
    )
    return (high_before < low_after) | (high_after < low_before)


_MOST_SHAPES = 3
_MOST_COLUMNS = 30  # among more, a hundred trials cannot tell a shift from the parameters
_NEEDED_GAIN = 14.0  # nats, for a shape that may lie anywhere among a hundred trials
_WORTH_A_TRY = 0.3  # of that gain, at the unshifted fit's length scales
_LEAST_SIZE = 0.15  # in standard deviations of the target; less would change no answer

CHANGED = caution(
    "At equal parameters, {target} {how}. Results are for the latest trials.",
    "The target {how}.",
    IGNORE_CHANGES,
)
CONFOUNDED = caution(
    "{target} {how}, just as the range of {names} moved. The trials cannot tell whether that or a "
    "change of the objective is the cause, so neither is ranked for it. Run a few trials in the "
    "old range again.",
    "The target {how}, cause unknown.",
)


@dataclass(frozen=True, eq=False)
class Change:
    """How the objective changed during the study. Its arrays are by row of the table."""

    periods: Ints  # how many jumps came after the trial
    offsets: Floats  # from the trial's level to that of the latest trials
    is_factor: bool  # the offsets are logarithms of factors
    age: Floats | None  # from 1 down to 0, where the objective drifts
    confounded: tuple[int, ...]  # columns whose range moved just as it jumped
    note: Note

    def levelled(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """The values of these rows, at the level of the latest trials."""
        offsets = self.offsets[rows]
        return values * np.exp(offsets) if self.is_factor else values + offsets

    def applied_to(self, observations: Observations) -> Observations:
        """Levelled, and with the time as hidden inputs, since the shape may have changed too."""
        owners, latest = observations.dataset_rows, np.zeros(1)
        observations = replace(observations, values=self.levelled(observations.values, owners))
        if n_jumps := self.periods.max():
            periods = self.periods[owners].astype(float)
            observations = observations.with_context(periods, n_jumps + 1, latest)
        if self.age is not None:
            observations = observations.with_context(self.age[owners], 0, latest)
        return observations


def find_change(
    dataset: Dataset, observations: Observations, must_be_factor: bool
) -> Change | None:
    """Jumps and a drift, if held-out trials are predicted well with them and not without."""
    last = np.flatnonzero(observations.is_last)
    results = observations.subset(last[np.argsort(observations.dataset_rows[last])])
    if len(last) < 3 * FEWEST_ON_A_SIDE or _is_sorted(results.values):
        return None
    results = results.subset(~_is_stray(results.values))
    values, (mean, deviation) = results.values, moments(results.values)
    if not deviation or np.count_nonzero(np.ptp(results.x, axis=0)) > _MOST_COLUMNS:
        return None
    timeline = Timeline(dataset, results)
    if not np.ptp(results.x[timeline.rows], axis=0).any():
        return None

    # For a sum and for a factor: the values on that scale, and the scale's Jacobian.
    scales = {False: ((values - mean) / deviation, len(timeline.rows) * np.log(deviation))}
    if must_be_factor or spans_magnitudes(values):
        logs = np.log(np.abs(values))
        scales = ({} if must_be_factor else scales) | {True: (logs, logs[timeline.rows].sum())}
    with single_blas_thread():
        fits = {kind: _select_shapes(timeline, y) for kind, (y, _) in scales.items()}
        is_factor = min(fits, key=lambda kind: fits[kind][1] + scales[kind][1])
        found, y = fits[is_factor][0], scales[is_factor][0]
        sizes = {
            start: size * (1.0 if is_factor else deviation)
            for start, size in zip(timeline.starts(found, y), found.sizes, strict=True)
            if abs(size) > _LEAST_SIZE * y.std()
        }
    return _change_of(timeline, sizes, is_factor) if sizes else None


def _is_stray(values: Floats) -> Bools:
    """Far from the usual values, and from every level that lasted for several trials."""
    levels = np.median(sliding_window_view(values, FEWEST_ON_A_SIDE), axis=1)
    low, high = usual_range(values, levels)
    return (values < low) | (values > high)


def _is_sorted(values: Floats) -> bool:
    """Whether the order follows the values, as when trials were copied best first. In time they
    never rise, or fall, so often in a row."""
    steps = np.sign(np.diff(values))
    return any(len(list(run)) >= 2 * FEWEST_ON_A_SIDE for _, run in groupby(steps[steps != 0]))


def _select_shapes(timeline: Timeline, y: Floats) -> tuple[ShiftModel, float]:
    """Adds, one at a time, the shape that gains the most evidence, while that is enough.

    Returns the model, and its misfit plus the gains that its shapes needed.
    """
    from optuna_pdp._surrogates.gp.pilot import ShiftModel

    results, rows = timeline.results, timeline.rows
    problem = TrainingData(results.x[rows], y[rows], results.n_choices)
    found = unchanged = ShiftModel(problem, timeline.shapes, (), np.empty(0))

    def cost(model: ShiftModel) -> float:
        return model.pilot.neg_log_marginal_likelihood + _NEEDED_GAIN * len(model.chosen)

    for _ in range(_MOST_SHAPES):
        best = min(_extensions(found, timeline.is_open), key=cost, default=found)
        if cost(best) >= cost(found):
            break
        found = best
    # Where a range moved clear of the old one, its parameter predicts just as well.
    if not timeline.is_confounded[list(found.chosen)].all():
        error = unchanged.held_out_error()
        # A sampler's progress on a rugged function also lowers the error, but by less.
        found = found if found.held_out_error() <= error * min(error, 0.5) else unchanged
    return found, cost(found)


def _extensions(model: ShiftModel, is_open: Bools) -> Iterator[ShiftModel]:
    """With one more shape: the likeliest step, or the ramp."""
    gains = np.where(is_open, model.likely_gains(), 0.0)
    for index in (int(gains[:RAMP].argmax()), len(gains) + RAMP):
        if index not in model.chosen and gains[index] > _WORTH_A_TRY * _NEEDED_GAIN:
            yield model.with_shape(index)


def _change_of(timeline: Timeline, sizes: dict[int, float], is_factor: bool) -> Change:
    """`sizes` is by the number of the first trial after each jump, or `RAMP`."""
    dataset, numbers, how, confounded = timeline.table, timeline.table.trial_numbers, [], []
    periods, offsets, age = np.zeros(len(numbers), dtype=np.intp), np.zeros(len(numbers)), None
    for start, size in sorted(sizes.items()):
        amount = f"a factor of {np.exp(-size):.3g}" if is_factor else f"{-size:+.3g}"
        if start == RAMP:
            age = timeline.age(numbers)
            offsets -= size * age
            how.append(f"drifted by {amount} over the study")
        else:
            periods += numbers < start
            offsets -= size * (numbers < start)
            how.append(f"changed by {amount} at {dataset.trials.label(start)}")
            confounded += timeline.confounded(start)
    note = (CONFOUNDED if confounded else CHANGED)(
        target=dataset.target_name,
        how=" and ".join(how),
        names=[dataset.space.names[column] for column in confounded],
    )
    return Change(periods, offsets, is_factor, age, tuple(confounded), note)

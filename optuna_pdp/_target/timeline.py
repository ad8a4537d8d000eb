"""The trials in their order, and the moments at which the objective could have changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._target.sample import evenly
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.table import Table

if TYPE_CHECKING:
    from optuna_pdp._surrogates.gp.shifts import ShiftModel

FEWEST_ON_A_SIDE = 8
# The nats of evidence that a jump must gain: anywhere among a hundred trials; where a range moved,
# which shows that the code was edited; and where it moved clear of the old range.
AT_ANY_TRIAL, _AT_A_MOVE, IF_CONFOUNDED = 14.0, 8.0, 3.0
RAMP = -1  # the last of the shapes
_LATEST_ROWS = 20  # all are examined, so that a fresh jump is found in a long study too


class Timeline:
    def __init__(self, table: Table, results: Observations) -> None:
        """`results` holds each trial's last value, in the order of the trials."""
        self.table, self.results = table, results
        self._numbers = table.trial_numbers[results.owners]
        every = np.arange(len(self._numbers))
        self.rows = np.union1d(evenly(every), every[-_LATEST_ROWS:])  # those that are examined
        # A step before each examined row but the first, and then the ramp.
        steps = np.arange(len(self.rows)) < np.arange(1, len(self.rows))[:, None]
        self.shapes = np.vstack([steps, self.age(self._numbers[self.rows])])
        self.needed_gains = self._needed_gains()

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

        table, is_before = self.table, self.table.trial_numbers < number
        return [c for c in table.trials.moves.get(number, ()) if is_clear(table.rows[:, c])]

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
            first, last = self._numbers[self.rows[[index, index + 1]]]
            moved = [number for number in self.table.trials.moves if first < number <= last]
            yield moved[0] if moved else int(self._numbers[between[costs.argmin()]])

    def _needed_gains(self) -> Floats:
        """By shape. Infinite where a parameter changed with the time, and is the likelier cause."""
        x, numbers, size = self.results.x[self.rows], self._numbers[self.rows], len(self.rows)
        places = np.arange(1, size)
        is_open = np.minimum(places, size - places) >= FEWEST_ON_A_SIDE
        needed = np.where(is_open & ~_separates(x).any(axis=1), AT_ANY_TRIAL, np.inf)
        for number in self.table.trials.moves:
            place = int(np.searchsorted(numbers, number))
            if 0 < place < size and is_open[place - 1]:
                needed[place - 1] = IF_CONFOUNDED if self.confounded(number) else _AT_A_MOVE
        correlations = np.corrcoef(np.vstack([self.shapes[RAMP], x.T[np.ptp(x, axis=0) > 0]]))
        is_swept = np.abs(np.atleast_2d(correlations)[0, 1:]).max(initial=0.0) > 0.9
        return np.append(needed, np.inf if is_swept else AT_ANY_TRIAL)


def _separates(x: Floats) -> Bools:
    """For each step and column, whether the step's two sides have no value in common."""
    (low_before, low_after), (high_before, high_after) = (
        (accumulate(x)[:-1], accumulate(x[::-1])[::-1][1:])
        for accumulate in (np.minimum.accumulate, np.maximum.accumulate)
    )
    return (high_before < low_after) | (high_after < low_before)

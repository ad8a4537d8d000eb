"""The trials in their order, and the moments at which the objective could have changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from optuna_pdp._target.sample import evenly
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.table import Table
from optuna_pdp._utils.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from optuna_pdp._surrogates.gp.shifts import ShiftModel

FEWEST_ON_A_SIDE = 8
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
        # By shape. Where a parameter changed with the time it is the likelier cause of a step,
        # unless its range moved just then, which shows that the code was edited.
        places = np.arange(1, len(self.rows))
        moves = [number for number in table.trials.moves if self.confounded(number)]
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
            yield int(self._numbers[between[costs.argmin()]])


def _separates(x: Floats) -> Bools:
    """For each step and column, whether the step's two sides have no value in common."""
    (low_before, low_after), (high_before, high_after) = (
        (accumulate(x)[:-1], accumulate(x[::-1])[::-1][1:])
        for accumulate in (np.minimum.accumulate, np.maximum.accumulate)
    )
    return (high_before < low_after) | (high_after < low_before)

"""Finds where the objective itself changed, from what the parameters leave unexplained."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from optuna_pdp._analysis.regression import moments
from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._notes import caution
from optuna_pdp._surrogates.protocol import Problem
from optuna_pdp._surrogates.threads import single_blas_thread
from optuna_pdp._trials.change import Change
from optuna_pdp._trials.table import Table

if TYPE_CHECKING:
    from optuna_pdp._surrogates.gp.shifts import Levelled

_SPREAD_ROWS, _LATEST_ROWS = 100, 20
_FEWEST_ON_A_SIDE = 8
_MOST_SHAPES, _ODDEST = 3, 2
_MOST_COLUMNS = 30
# What a shift must gain, in nats: anywhere; where a range moved; where it moved clear of the old.
_NEEDED, _NEEDED_AT_A_MOVE, _NEEDED_IF_CONFOUNDED = 14.0, 8.0, 3.0
_WORTH_A_TRY = 0.3  # of that, at the unshifted fit's length scales
_LEAST_SIZE = 0.15  # in standard deviations of the target
_RAMP = -1

CHANGED = caution(
    "At equal parameters, {target} {how}. Results are for the latest trials.", "The target {how}."
)
CONFOUNDED = caution(
    "{target} {how}, just as the range of {names} moved. The trials cannot tell whether that or a "
    "change of the objective is the cause, so neither is ranked for it. Run a few trials in the "
    "old range again.",
    "The target {how}, cause unknown.",
)


def with_changes(table: Table) -> Table:
    if (
        table.response.kind in ("constraint", "probability")
        or len(table.rows) < 3 * _FEWEST_ON_A_SIDE
    ):
        return table
    observations = table.observations()
    observations = observations.subset(observations.is_last)
    n_rows, (mean, deviation) = len(observations.values), moments(observations.values)
    n_varying = np.count_nonzero(np.ptp(observations.x, axis=0))
    if not deviation or not 0 < n_varying <= min(_MOST_COLUMNS, n_rows / 3):
        return table
    spread = np.linspace(0, n_rows - 1, _SPREAD_ROWS).round().astype(int)
    rows = np.union1d(spread, np.arange(n_rows)[-_LATEST_ROWS:])
    sequence = _Sequence(
        table,
        observations.x,
        observations.n_choices,
        table.trial_numbers[observations.owners],
        rows,
    )
    scales = {False: _tamed((observations.values - mean) / deviation)}
    if 0 < 3 * observations.values.min() < observations.values.max():
        scales[True] = _tamed(np.log(observations.values))
    with single_blas_thread():
        shapes, needed = sequence.shapes()
        fits = {log: _explained(sequence.problem(y), shapes, needed) for log, y in scales.items()}

        def misfit(log: bool) -> float:
            jacobian = scales[log][rows].sum() if log else len(rows) * np.log(deviation)
            return fits[log][1] + jacobian

        in_logarithms = min(fits, key=misfit)
        found, y = fits[in_logarithms][0], scales[in_logarithms]
        if not found.chosen:
            return table
        starts = sequence.starts(found, shapes, y)
    sizes = found.sizes * (1.0 if in_logarithms else deviation)
    return _changed(table, sequence, dict(zip(starts, sizes, strict=True)), in_logarithms)


def _tamed(values: Floats) -> Floats:
    """A few diverged trials would hide any shift."""
    low, high = np.percentile(values, [5, 95])
    return np.clip(values, 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low) if low < high else values


def _explained(problem: Problem, shapes: Floats, needed: Floats) -> tuple[Levelled, float]:
    """With the shapes that earn their place, and its misfit with their price."""
    from optuna_pdp._surrogates.gp.shifts import Levelled

    found, price = Levelled.of(problem, shapes, (), np.empty(0)), 0.0
    for _ in range(_MOST_SHAPES):
        promise = np.where(np.isfinite(needed), found.promise(shapes), 0.0)
        worth = [int(promise[:-1].argmax()), len(shapes) - 1]
        worth = [i for i in worth if promise[i] > _WORTH_A_TRY * needed[i]]
        worth += np.flatnonzero(needed < _NEEDED)[:_MOST_SHAPES].tolist()
        tried = [found.extended(shapes, i) for i in sorted(set(worth).difference(found.chosen))]
        tried = [one for one in tried if abs(one.sizes[-1]) > _LEAST_SIZE * problem.y.std()]
        best = min(tried, key=lambda one: one.misfit + needed[one.chosen[-1]], default=None)
        if best is None or best.misfit + needed[best.chosen[-1]] > found.misfit:
            break
        index = best.chosen[-1]
        # Trials in a new region, such as clarifying ones, bring a few surprises that are no shift.
        if (
            needed[index] == _NEEDED
            and found.gain_without_oddest(shapes, index, _ODDEST) < _NEEDED / 2
        ):
            break
        found, price = best, price + needed[index]
    return found, found.misfit + price


@dataclass(frozen=True, eq=False)
class _Sequence:
    """The trials in their order, and the sample of them that is examined."""

    table: Table
    x: Floats
    n_choices: Ints
    numbers: Ints
    rows: Ints

    def problem(self, y: Floats) -> Problem:
        return Problem(self.x[self.rows], y[self.rows], self.n_choices)

    def age(self, numbers: Ints) -> Floats:
        return (self.numbers[-1] - numbers) / np.ptp(self.numbers)

    def shapes(self) -> tuple[Floats, Floats]:
        """A step before each sampled row but the first, then the ramp; and what each must gain."""
        x, numbers, size = self.x[self.rows], self.numbers[self.rows], len(self.rows)
        age, places = self.age(numbers), np.arange(1, size)
        is_open = np.minimum(places, size - places) >= _FEWEST_ON_A_SIDE
        # Where a parameter or its presence changed with the time, it is the likelier cause.
        needed = np.where(is_open & ~self._separating(x).any(axis=1), _NEEDED, np.inf)
        for number in self.table.trials.moves:
            place = int(np.searchsorted(numbers, number))
            if 0 < place < size and is_open[place - 1]:
                needed[place - 1] = (
                    _NEEDED_IF_CONFOUNDED if self.confounded(number) else _NEEDED_AT_A_MOVE
                )
        varying = x[:, np.ptp(x, axis=0) > 0]
        is_swept = np.abs(np.corrcoef(age, varying.T)[0, 1:]).max(initial=0.0) > 0.9
        shapes = np.vstack([np.arange(size) < places[:, None], age])
        return shapes, np.append(needed, np.inf if is_swept else _NEEDED)

    def confounded(self, number: int) -> list[int]:
        """The columns whose range moved at this trial, almost clear of the old one."""

        def is_clear(codes: Floats) -> bool:
            sides = [codes[is_side & ~np.isnan(codes)] for is_side in (is_before, ~is_before)]
            if not all(map(len, sides)):
                return False
            lower, upper = sorted(sides, key=np.median)
            return bool(np.quantile(lower, 0.95) <= np.quantile(upper, 0.05))

        is_before = self.table.trial_numbers < number
        return [
            c for c in self.table.trials.moves.get(number, ()) if is_clear(self.table.rows[:, c])
        ]

    def starts(self, found: Levelled, shapes: Floats, y: Floats) -> Iterator[int]:
        """The first trial after each step, found among all trials; `_RAMP` for the ramp."""
        predict = found.predictor(shapes)
        for index, size in zip(found.chosen, found.sizes, strict=True):
            if index == len(shapes) - 1:
                yield _RAMP
                continue
            between = np.arange(self.rows[index] + 1, self.rows[index + 1] + 1)
            others = found.sizes @ shapes[list(found.chosen), index + 1]
            residuals = y[between] - others - predict(self.x[between])
            costs = np.cumsum(np.append(0, np.abs(residuals - size) - np.abs(residuals))[:-1])
            first, last = self.numbers[self.rows[[index, index + 1]]]
            moved = [number for number in self.table.trials.moves if first < number <= last]
            yield moved[0] if moved else int(self.numbers[between[costs.argmin()]])

    def _separating(self, x: Floats) -> Bools:
        """For each step and column, whether its two sides have no value in common."""
        sides = [
            (accumulate(x)[:-1], accumulate(x[::-1])[::-1][1:])
            for accumulate in (np.minimum.accumulate, np.maximum.accumulate)
        ]
        (low_before, low_after), (high_before, high_after) = sides
        return (high_before < low_after) | (high_after < low_before)


def _changed(table: Table, sequence: _Sequence, sizes: dict[int, float], log: bool) -> Table:
    numbers, parts, confounded = table.trial_numbers, [], []
    periods, offsets, age = np.zeros(len(numbers), dtype=np.intp), np.zeros(len(numbers)), None
    for start, size in sorted(sizes.items()):
        amount = f"a factor of {np.exp(-size):.3g}" if log else f"{-size:+.3g}"
        if start == _RAMP:
            age = sequence.age(numbers)
            offsets -= size * age
            parts.append(f"drifted by {amount} over the study")
        else:
            periods += numbers < start
            offsets -= size * (numbers < start)
            parts.append(f"changed by {amount} at trial {start}")
            confounded += sequence.confounded(start)
    names = [table.space.names[column] for column in confounded]
    kind = CONFOUNDED if confounded else CHANGED
    note = kind(target=table.target_name, how=" and ".join(parts), names=names)
    change = Change(periods, offsets, log, age, tuple(confounded))
    return replace(table, change=change, notes=(*table.notes, note))

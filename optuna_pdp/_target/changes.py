"""Finds where the objective itself changed, from what the parameters leave unexplained."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from optuna_pdp._arrays import Floats, Ints, moments, spans_magnitudes
from optuna_pdp._notes import Note, caution
from optuna_pdp._remedies import IGNORE_CHANGES
from optuna_pdp._surrogates.protocol import Problem
from optuna_pdp._surrogates.threads import single_blas_thread
from optuna_pdp._target.sample import tamed
from optuna_pdp._target.timeline import (
    AT_ANY_TRIAL,
    FEWEST_ON_A_SIDE,
    IF_CONFOUNDED,
    RAMP,
    Timeline,
)
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.table import Table

if TYPE_CHECKING:
    from optuna_pdp._surrogates.gp.shifts import ShiftModel

_MOST_SHAPES = 3
_MOST_COLUMNS = 30  # among more, a hundred trials cannot tell a shift from the parameters
_WORTH_A_TRY = 0.3  # of the gain that a shape needs, at the unshifted fit's length scales
_LEAST_SIZE = 0.15  # in standard deviations of the target; less would change no answer
_SURPRISES = 2  # trials; those in a new region bring a few that are no shift
# The share of the held-out error that a change may leave is that error itself, within these ends.
# Where the parameters alone predict well, a sampler's progress on a rugged function halves it.
_ERROR_LEFT = (0.2, 0.5)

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
        owners, latest = observations.owners, np.zeros(1)
        observations = replace(observations, values=self.levelled(observations.values, owners))
        if n_jumps := self.periods.max():
            periods = self.periods[owners].astype(float)
            observations = observations.with_hidden(periods, n_jumps + 1, latest)
        if self.age is not None:
            observations = observations.with_hidden(self.age[owners], 0, latest)
        return observations


def find_change(table: Table, observations: Observations, must_be_factor: bool) -> Change | None:
    """Jumps and a drift, if held-out trials are predicted well with them and not without."""
    last = np.flatnonzero(observations.is_last)
    results = observations.subset(last[np.argsort(observations.owners[last])])
    values, (mean, deviation) = results.values, moments(results.values)
    n_varying = np.count_nonzero(np.ptp(results.x, axis=0))
    if len(values) < 3 * FEWEST_ON_A_SIDE or not deviation or _is_sorted(values):
        return None
    if not 0 < n_varying <= min(_MOST_COLUMNS, len(values) / 3):
        return None
    timeline = Timeline(table, results)
    if not np.ptp(results.x[timeline.rows], axis=0).any():
        return None

    # For a sum and for a factor: the values on that scale, and the scale's Jacobian.
    scales = {False: (tamed((values - mean) / deviation), len(timeline.rows) * np.log(deviation))}
    if must_be_factor or spans_magnitudes(values):
        logs = tamed(np.log(np.abs(values)))
        scales = ({} if must_be_factor else scales) | {True: (logs, logs[timeline.rows].sum())}
    with single_blas_thread():
        fits = {kind: _select_shapes(timeline, y) for kind, (y, _) in scales.items()}
        is_factor = min(fits, key=lambda kind: fits[kind][1] + scales[kind][1])
        found = fits[is_factor][0]
        if not found.chosen:
            return None
        starts = list(timeline.starts(found, scales[is_factor][0]))
    amounts = found.sizes * (1.0 if is_factor else deviation)
    return _change_of(timeline, dict(zip(starts, amounts, strict=True)), is_factor)


def _is_sorted(values: Floats) -> bool:
    """Whether the order follows the values, as when trials were copied best first. In time,
    about every second step rises, even under a drift, with a variance of 1/12 a step."""
    steps = np.sign(np.diff(values))
    return bool(abs(steps.sum()) / 2 > 4 * np.sqrt(len(values) / 12))


def _select_shapes(timeline: Timeline, y: Floats) -> tuple[ShiftModel, float]:
    """Adds, one at a time, the shape whose gain in evidence most exceeds what it needs.

    Returns the model, and its misfit plus the gains that its shapes needed.
    """
    from optuna_pdp._surrogates.gp.shifts import ShiftModel

    results, rows, needed = timeline.results, timeline.rows, timeline.needed_gains
    problem = Problem(results.x[rows], y[rows], results.n_choices)
    found = unchanged = ShiftModel(problem, timeline.shapes, (), np.empty(0))

    def cost(model: ShiftModel) -> float:
        return float(model.pilot.misfit + needed[list(model.chosen)].sum())

    for _ in range(_MOST_SHAPES):
        best = min(_extensions(found, needed), key=cost, default=found)
        if cost(best) >= cost(found):
            break
        index = best.chosen[-1]
        is_unannounced = needed[index] == AT_ANY_TRIAL
        if is_unannounced and found.gain_without_outliers(index, _SURPRISES) < AT_ANY_TRIAL / 2:
            break
        found = best
    # Where a range moved clear of the old one, its parameter predicts just as well.
    if (needed[list(found.chosen)] > IF_CONFOUNDED).any():
        error = min(unchanged.held_out_error(), 1.0)
        is_needed = found.held_out_error() <= error * np.clip(error, *_ERROR_LEFT)
        found = found if is_needed else unchanged
    return found, cost(found)


def _extensions(model: ShiftModel, needed: Floats) -> Iterator[ShiftModel]:
    """With one more shape: the likeliest step, the ramp, or a step at which a range moved."""
    gains = np.where(np.isfinite(needed), model.likely_gains(), 0.0)
    likeliest = (int(gains[:RAMP].argmax()), len(gains) + RAMP)
    worth = [index for index in likeliest if gains[index] > _WORTH_A_TRY * needed[index]]
    worth += np.flatnonzero(needed < AT_ANY_TRIAL)[:_MOST_SHAPES].tolist()
    for extended in map(model.with_shape, sorted(set(worth).difference(model.chosen))):
        if abs(extended.sizes[-1]) > _LEAST_SIZE * model.problem.y.std():
            yield extended


def _change_of(timeline: Timeline, sizes: dict[int, float], is_factor: bool) -> Change:
    """`sizes` is by the number of the first trial after each jump, or `RAMP`."""
    table, numbers, how, confounded = timeline.table, timeline.table.trial_numbers, [], []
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
            how.append(f"changed by {amount} at trial {start}")
            confounded += timeline.confounded(start)
    note = (CONFOUNDED if confounded else CHANGED)(
        target=table.target_name,
        how=" and ".join(how),
        names=[table.space.names[column] for column in confounded],
    )
    return Change(periods, offsets, is_factor, age, tuple(confounded), note)

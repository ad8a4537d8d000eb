"""Good ranges: what is nearly as good as the optimum, and whether to search further."""

from __future__ import annotations

import contextlib
import itertools
import numbers
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from optuna_pdp._advice.chances import chances_of
from optuna_pdp._advice.goal import default_tolerance
from optuna_pdp._advice.good_range import GoodRange, describe_values, stretch_around
from optuna_pdp._advice.legal import is_entangled
from optuna_pdp._advice.pick import held_positions
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import AverageOver, why_no_best
from optuna_pdp._analysis.dependence import AbsentError, dependence
from optuna_pdp._analysis.doubt import can_draw, predicted
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.related import averager_of
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._arrays import Bools, Floats, moments, sample_indices
from optuna_pdp._remedies import GIVE_DIRECTION, InputError
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._trials.widening import widened

_GRID_SIZE, _RETUNED_SIZE, _COARSE_SIZE = 201, 61, 21
_EDGE = 0.1  # the share of a range that counts as its end
_CLEAR = 0.975  # the share of the draws that must agree on a difference


@dataclass(frozen=True, eq=False)
class Stretch:
    """A `GoodRange` of one column, with what advice needs beside it."""

    good: GoodRange
    least_loss: float
    is_whole: bool  # about every value that was tried is in it
    is_retuned: bool
    leans: str | None  # as `widen`, however little the curve still gains there


def good_ranges(
    analysis: Analysis, tolerance: float | None, average_over: AverageOver | None
) -> dict[str, GoodRange]:
    """A name with a range for each branch gets that of its best branch."""
    found, ranges = stretches(analysis, tolerance, average_over), {}
    for name, columns in analysis.table.space.columns_by_name.items():
        if own := [found[column] for column in columns if column in found]:
            ranges[name] = min(own, key=lambda stretch: stretch.least_loss).good
    return ranges


def stretches(
    analysis: Analysis,
    tolerance: float | None = None,
    average_over: AverageOver | None = None,
    columns: Iterable[int] | None = None,
) -> dict[int, Stretch]:
    """By column. The curves are the retuned ones, unless there is no best to retune for."""
    table = analysis.table
    if average_over is None:
        average_over = "trials" if why_no_best(analysis.target) else "retuned"
    if table.direction is None:
        raise InputError(
            f"Good ranges need a direction, and {table.target_name!r} has none.", GIVE_DIRECTION
        )
    if not (tolerance is None or (isinstance(tolerance, numbers.Real) and tolerance >= 0)):
        raise ValueError(
            f"tolerance must be a number of 0 or more, in the target's units, not {tolerance!r}."
        )
    reader, found = _Reader(analysis, tolerance, average_over), {}
    for column in (
        itertools.chain(*table.space.columns_by_name.values()) if columns is None else columns
    ):
        with contextlib.suppress(AbsentError):
            found[column] = reader.stretch(column)
    return found


def describe_stretch(parameter: Parameter, stretch: Stretch) -> str:
    good = stretch.good
    if stretch.is_whole and not good.matters:
        return "any, with the rest tuned for it" if stretch.is_retuned else "any"
    text = describe_values(parameter, good)
    return text if good.matters else f"any that is feasible: {text}"


class _Reader:
    def __init__(
        self, analysis: Analysis, tolerance: float | None, average_over: AverageOver
    ) -> None:
        self._analysis, self._fitted, self._table = analysis, analysis.fitted, analysis.table
        self._averager, self._in_heights = averager_of(analysis, average_over), tolerance is None
        self._tolerance = default_tolerance(self._fitted) if tolerance is None else float(tolerance)
        self._is_retuned = isinstance(self._averager, Retuner)
        self._held = held_positions(analysis) if self._is_retuned else self._table.positions[:0]

    def stretch(self, column: int) -> Stretch:
        table, parameter = self._table, self._table.space.parameters[column]
        held = self._held[~np.isnan(self._held[:, column]), column]
        grid = Grid.of(self._fitted, (column,), _RETUNED_SIZE if self._is_retuned else _GRID_SIZE)
        if isinstance(parameter, Numeric):
            grid = Grid(grid.columns, (np.union1d(grid.positions[0], held[:_COARSE_SIZE]),))
        [positions] = grid.positions
        loss, is_open = self._losses(dependence(self._averager, grid).result.mean), self._open(grid)
        if (is_open & ~np.isnan(loss)).any():
            loss = np.where(is_open, loss, np.nan)
        regret = np.nan_to_num(loss - np.nanmin(loss), nan=np.inf)
        best, matters = positions[regret.argmin()], self._matters(grid, regret)
        if not matters:
            regret = np.where(np.isinf(regret), regret, 0.0)
            tried = table.positions[self._fitted.target.best_first(), column]
            best = next(iter(tried[~np.isnan(tried)]), best)
        # What was seen to be best is good, whatever the model makes of it.
        is_good, leans = (regret <= self._tolerance) | np.isin(positions, held), None
        if isinstance(parameter, Numeric):
            excess, start = regret - self._tolerance, int(regret.argmin())
            ends = [best, *held, *stretch_around(start, parameter, positions, excess)]
            ends += [] if matters else [positions[is_good][-1]]
            low, high = parameter.value(min(ends)), parameter.value(max(ends))
            leans, is_steep = self._side_to_widen(parameter, positions, self._smooth(grid, regret))
            widen = leans if matters and is_steep else None
            good = GoodRange(parameter.value(best), low, high, None, widen, matters)
        else:
            choices = tuple(map(parameter.value, np.union1d(positions[is_good], held)))
            chances = chances_of(self._analysis, column)
            good = GoodRange(parameter.value(best), None, None, choices, None, matters, chances)
        is_whole = is_good.mean() > (0.9 if good.choices is None and not matters else 0.999)
        return Stretch(good, float(np.nanmin(loss)), bool(is_whole), self._is_retuned, leans)

    def _losses(self, values: Floats) -> Floats:
        return self._table.sign * (
            self._fitted.scale.heights(values) if self._in_heights else values
        )

    def _open(self, grid: Grid) -> Bools:
        """Not where the nearest trials on that side were all infeasible, failed or unused."""
        table, [column], [positions] = self._table, grid.columns, grid.positions
        everywhere = table.trials.positions[:, column]
        is_fine = np.isfinite(table.response.values) & table.trials.feasible
        fine, others = (
            np.sort(everywhere[side & ~np.isnan(everywhere)]) for side in (is_fine, ~is_fine)
        )
        if not len(fine):
            return np.ones(len(positions), dtype=bool)
        if not isinstance(table.space.parameters[column], Numeric):
            return np.isin(positions, fine)
        # A gap between two fine trials is closed if luck could hardly have filled it with others.
        edges = np.concatenate([[-np.inf], fine, [np.inf]])
        counts = np.searchsorted(others, edges[1:]) - np.searchsorted(others, edges[:-1], "right")
        share = len(others) / (len(others) + len(fine))
        is_closed = share ** np.maximum(counts, 0) < 0.01 / len(fine)
        is_closed[[0, -1]] = counts[[0, -1]] > 0
        is_tried = np.isclose(
            positions, fine.take(np.searchsorted(fine, positions), mode="clip"), 1e-12, 0
        )
        return is_tried | ~is_closed[np.searchsorted(fine, positions)]

    def _matters(self, grid: Grid, regret: Floats) -> bool:
        swing = regret[np.isfinite(regret)].max()
        if swing <= self._tolerance or self._fitted.is_flat:
            return False
        if isinstance(self._averager, Retuner) and can_draw(self._fitted):
            poor = np.flatnonzero(np.isfinite(regret) & (regret > self._tolerance))
            some = [regret.argmin(), *poor[sample_indices(len(poor), _COARSE_SIZE, 0)]]
            bests = self._averager.shown_by_draw(Grid(grid.columns, (grid.positions[0][some],)))
            return bool((bests > bests[:, :1]).mean(axis=0).max() >= _CLEAR)
        coarse = Grid.of(self._fitted, grid.columns, _COARSE_SIZE)
        curve = dependence(self._averager, coarse, band="auto").result
        if curve.lower is None or curve.upper is None:
            return bool(swing > self._by_chance(grid.columns[0]))
        return bool(np.nanmax(curve.lower) > np.nanmin(curve.upper))  # No flat line fits in.

    def _smooth(self, grid: Grid, regret: Floats) -> Floats:
        """A retuned curve jumps where another row takes over, so its slope is read along the
        slice through the best setting."""
        space, [column] = self._table.space, grid.columns
        if not len(having := self._held[~np.isnan(self._held[:, column])]):
            return regret
        rows = np.repeat(space.codes(having[:1]), len(regret), axis=0)
        rows[:, [column]] = grid.points(space)
        losses = np.where(np.isinf(regret), np.inf, self._losses(predicted(self._fitted, rows)))
        return losses - losses.min()

    def _by_chance(self, column: int) -> float:
        """Three standard errors of a straight line's rise through as many trials of pure noise."""
        fitted, n_trials = self._fitted, np.isfinite(self._table.rows[:, column]).sum()
        values = self._losses(fitted.target.observations.values)
        unexplained = max(1 - (self._analysis.validation.r2 or 0.0), 0.0)
        return 3 * moments(values)[1] * np.sqrt(12 * unexplained / n_trials)

    def _side_to_widen(
        self, parameter: Numeric, positions: Floats, regret: Floats
    ) -> tuple[str | None, bool]:
        """The bound at which the optimum lies, if it has room; and whether the curve is steep."""
        column = self._table.space.parameters.index(parameter)
        swing = regret[np.isfinite(regret)].max()
        if is_entangled(self._table, column) or self._analysis.validation.r2 is None:
            return None, False
        if swing <= self._by_chance(column):
            return None, False
        codes, declared = parameter.codes(positions), np.array(parameter.declared, dtype=float)
        is_capped = self._fitted.target.caps.touches(self._table.values)
        bounds = np.nan_to_num(parameter.codes(declared), nan=-np.inf)
        for side, end, reached in (
            ("low", 0, bounds[0] >= -_EDGE),
            ("high", -1, bounds[1] <= 1 + _EDGE),
        ):
            inside = np.interp(abs(codes[end] - _EDGE), codes, np.minimum(regret, swing))
            # The last tenth must still gain a fifth of what a straight line would gain there.
            improving = inside > max(0.1 * self._tolerance, 0.2 * _EDGE * swing)
            has_room = widened(parameter)[end] != declared[end]
            has_room &= not np.any(abs(self._table.rows[is_capped, column] - codes[end]) < _EDGE)
            if reached and has_room and regret[end] < 0.05 * inside:
                return side, bool(improving)
        return None, False

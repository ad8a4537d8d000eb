"""Good ranges: what is nearly as good as the optimum, and whether to search further."""

from __future__ import annotations

import contextlib
import itertools
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.background import AverageOver, why_no_best
from optuna_pdp._analysis.dependence import AbsentError, PartialDependence, dependence
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.related import averager_of
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._arrays import Bools, Floats, moments
from optuna_pdp._remedies import GIVE_DIRECTION, InputError
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._trials.widening import widened
from optuna_pdp._words import listing

_GRID_SIZE, _COARSE_SIZE = 201, 21
_EDGE = 0.1  # the share of a range that counts as its end


@dataclass(frozen=True)
class GoodRange:
    """Where one parameter's curve is within the tolerance of its optimum, and feasible.

    Attributes:
        best: The value at the optimum of the curve; the best trial's, if it does not matter.
        low: The start of the stretch around ``best``; None for a categorical.
        high: Its end; None for a categorical.
        choices: The good choices of a categorical; None for a number.
        widen: ``"low"`` or ``"high"`` if the optimum lies at that declared bound while the curve
            is still clearly improving towards it, and the bound is no natural limit; else None.
        matters: False if the curve's whole swing is within the tolerance or the model's doubt.
    """

    best: Any
    low: float | None
    high: float | None
    choices: tuple[Any, ...] | None
    widen: str | None
    matters: bool = True


@dataclass(frozen=True, eq=False)
class Stretch:
    """A `GoodRange` of one column, with what advice needs beside it."""

    good: GoodRange
    least_loss: float
    is_whole: bool  # about every value that was tried is in it
    is_retuned: bool
    leans: str | None  # as `widen`, however little the curve still gains there


def default_tolerance(fitted: Fitted) -> float:
    """In heights: among orders of magnitude, "nearly as good" is a ratio."""
    return fitted.target.spread / 10


def good_ranges(
    analysis: Analysis, tolerance: float | None, average_over: AverageOver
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
    average_over: AverageOver = "trials",
    columns: Iterable[int] | None = None,
) -> dict[int, Stretch]:
    table = analysis.table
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
    values = [good.low, good.high] if good.choices is None else good.choices
    labels = dict.fromkeys(map(parameter.label, parameter.positions(values)))
    text = " to ".join(labels) if good.choices is None else listing(labels, 12)
    return text if good.matters else f"any that is feasible: {text}"


class _Reader:
    def __init__(
        self, analysis: Analysis, tolerance: float | None, average_over: AverageOver
    ) -> None:
        self._analysis, self._fitted, self._table = analysis, analysis.fitted, analysis.table
        self._averager, self._in_heights = averager_of(analysis, average_over), tolerance is None
        self._tolerance = default_tolerance(self._fitted) if tolerance is None else float(tolerance)
        self._is_checked = average_over == "trials" and not why_no_best(analysis.target)

    def stretch(self, column: int) -> Stretch:
        table, parameter = self._table, self._table.space.parameters[column]
        grid = Grid.of(self._fitted, (column,), _GRID_SIZE)
        [positions], averager = grid.positions, self._averager
        loss, is_open = self._losses(dependence(averager, grid).result.mean), self._open(grid)
        coarse = Grid.of(self._fitted, (column,), _COARSE_SIZE)
        tried = table.positions[self._fitted.target.best_first(), column]
        tried = tried[~np.isnan(tried)][:1]
        if self._is_checked and self._misleads(coarse, positions, loss, tried):
            averager = averager_of(self._analysis, "retuned")
            # No better than the best trial, or one hopeful guess would reject all that was seen.
            seen = self._losses(self._fitted.target.values[self._fitted.target.best_first()[:1]])
            loss = np.maximum(self._losses(dependence(averager, grid).result.mean), seen)
        if (is_open & ~np.isnan(loss)).any():
            loss = np.where(is_open, loss, np.nan)
        regret = np.nan_to_num(loss - np.nanmin(loss), nan=np.inf)
        best = positions[regret.argmin()]
        matters = self._matters(averager, coarse, regret)
        if not matters:
            regret = np.where(np.isinf(regret), regret, 0.0)
            best = next(iter(tried), best)
        is_good, leans = regret <= self._tolerance, None
        if isinstance(parameter, Numeric):
            low, high = _ends(parameter, positions, regret, self._tolerance)
            if not matters:
                low, high = map(
                    parameter.value, (min(low, best), max(positions[is_good][-1], best))
                )
            leans, is_steep = self._side_to_widen(parameter, positions, regret)
            widen = leans if matters and is_steep else None
            good = GoodRange(parameter.value(best), low, high, None, widen, matters)
        else:
            choices = tuple(map(parameter.value, positions[is_good]))
            good = GoodRange(parameter.value(best), None, None, choices, None, matters)
        is_whole = is_good.mean() > (0.9 if good.choices is None and not matters else 0.999)
        is_retuned = isinstance(averager, Retuner)
        return Stretch(good, float(np.nanmin(loss)), bool(is_whole), is_retuned, leans)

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

    def _misleads(self, coarse: Grid, positions: Floats, loss: Floats, tried: Floats) -> bool:
        """Whether, once the rest is tuned, the best value on average is clearly not the best, or
        the best trial's value is good although the average rejects it."""
        grid = Grid(
            coarse.columns,
            (np.append([positions[np.nanargmin(loss)], *tried], coarse.positions[0]),),
        )
        try:
            tuned = self._losses(
                dependence(averager_of(self._analysis, "retuned"), grid).result.mean
            )
        except AbsentError:
            return False
        is_good = tuned - np.nanmin(tuned) <= self._tolerance
        is_rejected = np.interp(tried, positions, loss) - np.nanmin(loss) > self._tolerance
        return bool(not is_good[0] or (is_good[1] and is_rejected.any()))

    def _matters(self, averager: Averager, grid: Grid, regret: Floats) -> bool:
        swing = regret[np.isfinite(regret)].max()
        if swing <= self._tolerance or self._fitted.is_flat:
            return False
        curve = dependence(averager, grid, band="auto").result
        if curve.lower is None:
            return bool(swing > self._by_chance(grid.columns[0]))
        if _is_clear(curve) or not self._is_checked:
            return _is_clear(curve)
        # Doubt about the poor trials widens the whole band, and can hide a sure effect.
        try:
            return _is_clear(
                dependence(averager_of(self._analysis, "best"), grid, band="auto").result
            )
        except AbsentError:
            return False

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
        is_bounded = any(bound.column == column for bound in self._table.space.bounds)
        if is_bounded or self._analysis.validation.r2 is None or swing <= self._by_chance(column):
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


def _is_clear(curve: PartialDependence) -> bool:
    """Whether no flat line fits in the band."""
    assert curve.lower is not None and curve.upper is not None
    return bool(np.nanmax(curve.lower) > np.nanmin(curve.upper))


def _ends(parameter: Numeric, positions: Floats, regret: Floats, tolerance: float) -> list[Any]:
    ends = []
    for step in (-1, 1):
        index = int(regret.argmin())
        while 0 <= index + step < len(regret) and regret[index + step] <= tolerance:
            index += step
        position, around = positions[index], [index, index + step]
        if 0 <= around[1] < len(regret) and regret[around[1]] < np.inf and not parameter.discrete:
            crossing = np.interp(tolerance, regret[around], parameter.codes(positions[around]))
            position = np.clip(
                parameter.position_of_code(np.array(crossing)), *np.sort(positions[around])
            )
        ends.append(parameter.value(position))
    return ends

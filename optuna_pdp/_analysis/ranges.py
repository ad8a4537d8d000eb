"""Good ranges: what is nearly as good as the optimum, and whether to search further."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._analysis.dependence import AbsentError, Dependence, dependence
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.regression import moments
from optuna_pdp._arrays import Floats
from optuna_pdp._remedies import GIVE_DIRECTION
from optuna_pdp._trials.numeric import Numeric

_GRID_SIZE = 201
_EDGE = 0.1  # the share of a range that counts as its end


@dataclass(frozen=True)
class GoodRange:
    """Where one parameter's curve is within the tolerance of its optimum.

    Attributes:
        best: The value at the optimum of the curve.
        low: The start of the stretch around ``best``; None for a categorical.
        high: Its end; None for a categorical.
        choices: The good choices of a categorical; None for a number.
        widen: ``"low"`` or ``"high"`` if the optimum lies at that declared bound while the curve
            is still clearly improving towards it, else None.
    """

    best: Any
    low: float | None
    high: float | None
    choices: tuple[Any, ...] | None
    widen: str | None


def default_tolerance(fitted: Fitted) -> float:
    """In heights: among orders of magnitude, "nearly as good" is a ratio."""
    return moments(fitted.seen_heights)[1] / 10


def good_ranges(
    analysis: Analysis, tolerance: float | None, average_over: AverageOver
) -> dict[str, GoodRange]:
    table = analysis.table
    if table.direction is None:
        raise ValueError(
            f"Good ranges need a direction, and {table.target_name!r} has none. " + GIVE_DIRECTION
        )
    in_heights = tolerance is None
    if tolerance is None:
        tolerance = default_tolerance(analysis.fitted)
    elif not (isinstance(tolerance, numbers.Real) and tolerance >= 0):
        raise ValueError(
            f"tolerance must be a number of 0 or more, in the target's units, not {tolerance!r}."
        )
    ranges, averager = {}, analysis.averager(average_over)
    for column in table.space.seen.values():
        parameter = table.space.parameters[column]
        try:
            curve = dependence(averager, (column,), n_grid=_GRID_SIZE)
        except AbsentError:
            continue
        mean = curve.result.mean
        loss = table.sign * (analysis.fitted.heights(mean) if in_heights else mean)
        regret = loss - loss.min()
        values = curve.result.grid[0]
        if isinstance(parameter, Numeric):
            low, high = _stretch(parameter, curve.positions[0], regret, float(tolerance))
            widen = _side_to_widen(analysis, parameter, curve)
            ranges[parameter.name] = GoodRange(values[regret.argmin()], low, high, None, widen)
        else:
            good = tuple(v for v, r in zip(values, regret, strict=True) if r <= tolerance)
            ranges[parameter.name] = GoodRange(values[regret.argmin()], None, None, good, None)
    return ranges


def _stretch(parameter: Numeric, positions: Floats, regret: Floats, tolerance: float) -> list[Any]:
    ends = []
    for step in (-1, 1):
        index = int(regret.argmin())
        while 0 <= index + step < len(regret) and regret[index + step] <= tolerance:
            index += step
        position = positions[index]
        if 0 <= index + step < len(regret) and not parameter.discrete:
            around = [index, index + step]
            crossing = np.interp(tolerance, regret[around], parameter.codes(positions[around]))
            position = np.clip(
                parameter.position_of_code(np.array(crossing)), *np.sort(positions[around])
            )
        ends.append(parameter.value(position))
    return ends


def _side_to_widen(analysis: Analysis, parameter: Numeric, curve: Dependence) -> str | None:
    fitted, r2 = analysis.fitted, analysis.validation.r2
    if r2 is None or not parameter.varies:
        return None
    loss = fitted.table.sign * fitted.heights(curve.result.mean) / moments(fitted.seen_heights)[1]
    regret = loss - loss.min()
    # Three standard errors of a straight line's rise through as many trials of pure noise.
    n_trials = np.isfinite(fitted.table.rows[:, curve.columns[0]]).sum()
    by_chance = 3 * np.sqrt(12 * max(1 - r2, 0.0) / n_trials)
    if regret.max() <= max(0.1, by_chance):
        return None
    codes = parameter.codes(curve.positions[0])
    bounds = parameter.codes(np.array(parameter.declared, dtype=float))
    for side, end, bound in (("low", 0, bounds[0]), ("high", -1, bounds[1])):
        inside = np.interp(abs(codes[end] - _EDGE), codes, regret)
        reached = (bound >= -_EDGE) if side == "low" else (bound <= 1 + _EDGE)
        # The last tenth must still gain a fifth of what a straight line would gain there.
        improving = inside > max(0.01, 0.2 * _EDGE * regret.max())
        if reached and improving and regret[end] <= 0.05 * inside:
            return side
    return None

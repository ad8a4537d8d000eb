"""The axes of parameters and of the target."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._data.dataset import Table
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._data.space import Space
from optuna_pdp._surrogates.base import Columns
from optuna_pdp._utils.arrays import Floats, having, moments
from optuna_pdp._views.elements import (
    ChoiceAxis,
    Curve,
    NumberAxis,
    ParameterAxis,
    Presence,
    Surface,
    TargetAxis,
)
from optuna_pdp._views.marks import setting_mark

_MOST_LEVELS = 9


def parameter_axis(
    table: Table, column: int, also: Sequence[float] = (), beside: Columns = ()
) -> ParameterAxis:
    """It holds the trials, and `also` these positions. It counts only the trials that have the
    parameters `beside` it too."""
    parameter, everywhere = table.space.parameters[column], table.trials.positions[:, column]
    modelled = everywhere[table.indices]
    modelled = modelled[~np.isnan(modelled)]
    counted = table.positions[having(table.rows, (column, *beside)), column]
    presence = None
    if len(modelled) < len(table.rows):
        condition = table.space.condition(column)
        presence = Presence(f"if {condition}" if condition else "not in every trial", len(counted))
    if isinstance(parameter, Categorical):
        values = tuple(
            choice if isinstance(choice, (int, float)) and choice == choice else label
            for choice, label in zip(parameter.choices, parameter.labels, strict=True)
        )
        counts = np.bincount(counted.astype(int), minlength=len(values)).tolist()
        return ChoiceAxis(parameter.name, presence, parameter.labels, values, tuple(counts))

    # Pruned and failed trials often lie beyond all completed ones.
    drawn = np.concatenate([modelled, everywhere[table.trials.states != "complete"], also])
    drawn = drawn[drawn > (0 if parameter.log else -np.inf)]
    extent = (float(drawn.min()), float(drawn.max()))
    is_covered = parameter.discrete and extent == (parameter.low, parameter.high)
    levels = parameter.grid(4 * _MOST_LEVELS).tolist() if is_covered else []
    return NumberAxis(
        name=parameter.name,
        presence=presence,
        log=parameter.log,
        integer=parameter.integer,
        discrete=parameter.discrete,
        digits=parameter.digits,
        extent=extent,
        levels=tuple(levels) if len(levels) <= _MOST_LEVELS else (),
    )


def panel_axis(
    averager: Averager, column: int, named: Space, beside: Columns = ()
) -> ParameterAxis:
    """With the names of the space `named`. A slice may run through a setting beyond all trials."""
    setting = setting_mark(averager, (column,))
    also = list(setting.positions) if setting else []
    return parameter_axis(replace(averager.fitted.table, space=named), column, also, beside)


def target_axis(
    fitted: Fitted, means: Sequence[Floats], others: Sequence[Floats] = (), least: float = 0.0
) -> TargetAxis:
    """A range that the `means` set. Finished trials and the `others` widen it, but cannot squash
    the means. `least` is a height worth showing, if that is less than the trials' spread."""
    table, log, geometric = fitted.table, fitted.scale.side > 0, fitted.scale.is_geometric
    axis = TargetAxis(table.target_name, table.direction, log, geometric, (0, 0), (0, 0), 0)
    is_result = table.is_final | ~table.is_final.any()  # An early value is on another level.
    curves, modelled = axis.heights(_finite(means)), axis.heights(fitted.target.values[is_result])
    low, high = float(curves.min()), float(curves.max())
    spread, trials = moments(modelled)[1] / 2, axis.heights(table.values[is_result])
    usual = least or np.ptp(np.percentile(modelled, [25, 75]))
    least = min(least or spread, spread) or abs(low) / 10 or 1.0
    reach = max(high - low, least, usual)
    best = axis.heights(table.values[fitted.target.best_first()[:1]])
    shown = np.concatenate(
        [
            np.clip(axis.heights(_finite([*means, *others])), low - reach / 2, high + reach / 2),
            trials[(trials >= low - reach) & (trials <= high + reach)],
            best[(best >= low - 1.5 * reach) & (best <= high + 1.5 * reach)],
        ]
    )
    ends = (float(shown.min()), float(shown.max()))
    return replace(axis, shown=ends, of_curves=(low, high), least_span=least)


def axis_of_curves(fitted: Fitted, curves: Sequence[Curve], least: float = 0.0) -> TargetAxis:
    around = [line for c in curves for line in (c.mean, c.lower, c.upper) if line is not None]
    around += [curve.ice.lines for curve in curves if curve.ice]
    return target_axis(fitted, [_firm_part(fitted.table, c) for c in curves], around, least)


def _firm_part(table: Table, curve: Curve) -> Floats:
    """What the axis must hold. Where a line is a guess it may run off the bad end, but a choice's
    point would vanish there."""
    losses, is_firm = table.sign * curve.mean, curve.supported & ~np.isnan(curve.mean)
    if isinstance(curve.axis, ChoiceAxis) or table.direction is None or not is_firm.any():
        return curve.mean
    return curve.mean[losses <= losses[is_firm].max()]


def axis_of_surfaces(fitted: Fitted, surfaces: Iterable[Surface]) -> TargetAxis:
    """The best quarter of the feasible cells gets at least a quarter of the colours, and the better
    half at least half. A bad corner would otherwise leave one colour for all that is good."""
    means = [surface.feasible_mean for surface in surfaces]
    axis, sign = target_axis(fitted, means), fitted.table.sign
    if axis.direction is None:
        return axis
    losses, shares = sign * axis.heights(_finite(means)), np.array([0.25, 0.5])
    best = losses.min()
    span = np.min((np.quantile(losses, shares) - best) / shares)
    worst = min(losses.max(), best + max(span, axis.least_span))
    low, high = sorted((float(sign * best), float(sign * worst)))
    return replace(axis, of_curves=(low, high))


def _finite(arrays: Sequence[Floats]) -> Floats:
    values = np.concatenate([array.ravel() for array in arrays])
    return values[np.isfinite(values)]

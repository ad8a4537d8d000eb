"""The axes of parameters and of the target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._arrays import Floats, moments
from optuna_pdp._trials.categorical import Categorical
from optuna_pdp._trials.table import Table
from optuna_pdp._views.elements import (
    ChoiceAxis,
    Curve,
    NumberAxis,
    ParameterAxis,
    Presence,
    TargetAxis,
)
from optuna_pdp._views.marks import setting_mark

_MOST_LEVELS = 9


def parameter_axis(table: Table, column: int, also: Sequence[float] = ()) -> ParameterAxis:
    """It holds the trials, and `also` these positions."""
    parameter, everywhere = table.space.parameters[column], table.trials.positions[:, column]
    modelled = everywhere[table.indices]
    modelled = modelled[~np.isnan(modelled)]
    presence = None
    if len(modelled) < len(table.rows):
        condition = table.space.condition(column)
        presence = Presence(f"if {condition}" if condition else "not in every trial", len(modelled))
    if isinstance(parameter, Categorical):
        values = tuple(
            choice if isinstance(choice, (int, float)) and choice == choice else label
            for choice, label in zip(parameter.choices, parameter.labels, strict=True)
        )
        counts = np.bincount(modelled.astype(int), minlength=len(values)).tolist()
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


def panel_axis(averager: Averager, column: int) -> ParameterAxis:
    """A slice may run through a setting beyond all trials."""
    setting = setting_mark(averager, (column,))
    return parameter_axis(averager.fitted.table, column, list(setting.positions) if setting else [])


def target_axis(
    fitted: Fitted, means: Sequence[Floats], others: Sequence[Floats] = ()
) -> TargetAxis:
    """A range that the curves set. Bands and trials widen it, but cannot squash the curves."""
    table, log, geometric = fitted.table, fitted.scale.side > 0, fitted.scale.is_geometric
    axis = TargetAxis(table.target_name, table.direction, log, geometric, (0, 0), (0, 0), 0)
    curves, modelled = axis.heights(_finite(means)), axis.heights(fitted.target.observations.values)
    low, high = float(curves.min()), float(curves.max())
    least = moments(modelled)[1] / 2 or abs(low) / 10 or 1.0
    reach = max(high - low, least, np.ptp(np.percentile(modelled, [25, 75])))
    trials = axis.heights(table.values)
    best = trials[fitted.target.best_first()[:1]]
    shown = np.concatenate(
        [
            np.clip(axis.heights(_finite([*means, *others])), low - reach, high + reach),
            trials[(trials >= low - reach) & (trials <= high + reach)],
            best[(best >= low - 1.5 * reach) & (best <= high + 1.5 * reach)],
        ]
    )
    ends = (float(shown.min()), float(shown.max()))
    return replace(axis, shown=ends, of_curves=(low, high), least_span=least)


def axis_of_curves(fitted: Fitted, curves: Sequence[Curve]) -> TargetAxis:
    around = [edge for c in curves for edge in (c.lower, c.upper) if edge is not None]
    around += [curve.ice.lines for curve in curves if curve.ice]
    return target_axis(fitted, [curve.mean for curve in curves], around)


def _finite(arrays: Sequence[Floats]) -> Floats:
    values = np.concatenate([array.ravel() for array in arrays])
    return values[np.isfinite(values)]

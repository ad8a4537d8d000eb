"""The profiler's columns: their order, their grids and the values that a pointer can pick."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.runtime import remembered
from optuna_pdp._views.selection import select_columns

MOST_COLUMNS = 100
_GRID, _STOPS = 33, 101


@remembered
def ordered_columns(analysis: Analysis) -> list[int]:
    """As the curves come, but each after its parents. Then none moves away while it is dragged."""
    rules, ordered = analysis.table.space.rules, []

    def place(column: int) -> None:
        if column not in ordered:
            for clause in rules[column].clauses if column in rules else ():
                place(clause.column)
            ordered.append(column)

    for column in select_columns(analysis, None, MOST_COLUMNS)[0] + analysis.sobol.ranked_columns():
        place(column)
    return ordered


def grid_through(analysis: Analysis, column: int, position: float) -> Floats:
    return np.union1d(analysis.table.space.parameters[column].grid(_GRID), [position])


@remembered
def stops_of(analysis: Analysis, column: int) -> Floats:
    parameter = analysis.table.space.parameters[column]
    stops = parameter.grid(_STOPS)
    if isinstance(parameter, Numeric) and not parameter.discrete:
        rounded = [float(f"{stop:.{parameter.digits - 1}g}") for stop in stops]
        stops = np.unique(parameter.legal(np.array(rounded)))
    return stops

"""One curve for each parameter."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.dependence import AbsentError, Dependence, dependence
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.related import averager_of
from optuna_pdp._analysis.verdict import span_of, supported
from optuna_pdp._arrays import Bools
from optuna_pdp._trials.table import Table
from optuna_pdp._views.axes import axis_of_curves, parameter_axis
from optuna_pdp._views.caption import caption, describe_average, nothing_to_draw
from optuna_pdp._views.elements import Curve, IceCurves
from optuna_pdp._views.marks import DrawnTrials
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import CurvesRecord, Record
from optuna_pdp._views.selection import select_columns
from optuna_pdp._words import listing

_MOST_ICE_CURVES = 40
_MOST_ICE_IN_ALL = 500  # each is a trace, and a browser slows down with many


def curves_record(analysis: Analysis, options: Options) -> Record:
    table, averager = analysis.table, averager_of(analysis, options.average_over)
    columns, omitted = select_columns(analysis, options.names, options.most_panels)
    n_ice = min(_MOST_ICE_CURVES, _MOST_ICE_IN_ALL // max(1, len(columns)))
    found, absent = [], []
    for column in columns:
        try:
            grid = Grid.of(analysis.fitted, (column,), options.n_grid)
            found.append(
                dependence(averager, grid, band=options.band, ice=options.ice, most_ice_rows=n_ice)
            )
        except AbsentError:
            absent.append(table.space.title(column))
    remarks = [describe_average(averager, options.band), omitted]
    if analysis.verdict.is_pending:
        remarks.insert(0, "Unchecked: it is not yet known whether these curves can be trusted.")
    if absent:
        remarks.append(f"Absent from the averaged rows, so not drawn: {listing(absent)}.")
    if not found:
        return nothing_to_draw(analysis, *remarks, "No curve to draw.")
    if any(np.isnan(one.result.mean).any() for one in found):
        remarks.append("Blank where no setting is possible and feasible.")
    if options.ice:
        remarks.append(f"Thin lines are the curves of single rows, a sample of up to {n_ice}.")

    trials = DrawnTrials(analysis.fitted, options.most_points // len(found))
    curves = curves_of(analysis.fitted, found, trials)
    scale = axis_of_curves(analysis.fitted, curves)
    words = caption(analysis, *remarks, trials.remark(scale))
    return CurvesRecord(table.target_name, words, scale, curves)


def curves_of(
    fitted: Fitted, found: Sequence[Dependence], trials: DrawnTrials
) -> tuple[Curve, ...]:
    span = span_of(fitted, found)
    return tuple(_curve(fitted.table, one, supported(fitted, one, span), trials) for one in found)


def _curve(table: Table, found: Dependence, is_supported: Bools, trials: DrawnTrials) -> Curve:
    result, rows, ice = found.result, found.ice_table_rows, None
    if result.ice is not None:
        owners = (None, None) if rows is None else (table.trial_numbers[rows], table.values[rows])
        ice = IceCurves(result.ice, *owners)
    return Curve(
        axis=parameter_axis(table, found.grid.columns[0]),
        positions=found.grid.positions[0],
        mean=result.mean,
        lower=result.lower,
        upper=result.upper,
        supported=is_supported,
        ice=ice,
        marks=trials.marks(found.grid.columns),
    )

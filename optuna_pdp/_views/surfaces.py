"""One surface, and the matrix of all."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable
from dataclasses import replace

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.dependence import AbsentError, Dependence, dependence
from optuna_pdp._analysis.feasibility import Excluded, excluded_regions
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.related import averager_of
from optuna_pdp._arrays import having
from optuna_pdp._notes import Note, caution
from optuna_pdp._views.axes import axis_of_curves, parameter_axis, target_axis
from optuna_pdp._views.caption import caption, describe_average, nothing_to_draw
from optuna_pdp._views.curves import curves_of
from optuna_pdp._views.elements import Region, Surface
from optuna_pdp._views.marks import DrawnTrials
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import MatrixRecord, Record, SurfaceRecord
from optuna_pdp._views.selection import select_columns

_USUAL_MATRIX = 6

_PARTLY_RULED_OUT = caution(
    "Parts of it are infeasible or fail: hover there, or draw it as a contour.",
    "Partly infeasible or failing: see its contour.",
)


def surface_record(analysis: Analysis, options: Options) -> Record:
    averager = averager_of(analysis, options.average_over)
    found = _chosen_surface(analysis, averager, options)
    if found is None:
        return nothing_to_draw(analysis, "No two parameters vary together, so there is no surface.")
    in_3d, trials = options.kind == "surface", DrawnTrials(analysis.fitted, options.most_points)
    surface = _surface_of(analysis, averager, found, trials)
    scale = target_axis(analysis.fitted, [surface.feasible_mean])
    if in_3d:  # Its height must hold the infeasible part too.
        scale = replace(scale, shown=target_axis(analysis.fitted, [surface.mean]).shown)
    words = caption(
        analysis,
        describe_average(averager, None),
        trials.remark(scale if in_3d else None),
        "Blank where the combination cannot occur." if surface.has_gaps else "",
        _regions_remark([surface], averager, in_3d),
    )
    return SurfaceRecord(analysis.table.target_name, words, scale, surface, in_3d)


def matrix_record(analysis: Analysis, options: Options) -> Record:
    table, averager = analysis.table, averager_of(analysis, options.average_over)
    most = _USUAL_MATRIX if options.names is None else options.largest_matrix
    columns, omitted = select_columns(analysis, options.names, most)
    cells = {}
    for x, y in itertools.combinations_with_replacement(range(len(columns)), 2):
        pair, band = ((columns[x],), options.band) if x == y else ((columns[x], columns[y]), None)
        with contextlib.suppress(AbsentError):
            cells[x, y] = dependence(
                averager, Grid.of(analysis.fitted, pair, options.n_grid), band=band
            )
    if not cells:
        return nothing_to_draw(analysis, "No curve to draw.")

    trials = DrawnTrials(analysis.fitted, options.most_points // len(cells))
    diagonal = {x: cell for (x, y), cell in cells.items() if x == y}
    drawn = curves_of(analysis.fitted, list(diagonal.values()), trials)
    curves = dict(zip(diagonal, drawn, strict=True))
    surfaces = {
        (x, y): _surface_of(analysis, averager, cell, trials)
        for (x, y), cell in cells.items()
        if x != y
    }
    scale = axis_of_curves(analysis.fitted, list(curves.values()))
    means = [surface.feasible_mean for surface in surfaces.values()]
    has_blanks = len(cells) < len(columns) * (len(columns) + 1) // 2 or any(
        surface.has_gaps for surface in surfaces.values()
    )
    words = caption(
        analysis,
        describe_average(averager, options.band),
        omitted,
        trials.remark(scale),
        "Blank where parameters never occur together in the averaged rows." if has_blanks else "",
        _regions_remark(surfaces.values(), averager, in_3d=False),
    )
    axes = tuple(parameter_axis(table, column) for column in columns)
    surface_scale = target_axis(analysis.fitted, means) if means else None
    return MatrixRecord(table.target_name, words, axes, curves, surfaces, scale, surface_scale)


def _chosen_surface(analysis: Analysis, averager: Averager, options: Options) -> Dependence | None:
    """That of the named pair, or else of the most important pair that has one."""
    if options.pair is None:
        for pair in analysis.sobol.ranked_pairs():
            with contextlib.suppress(AbsentError):
                return dependence(averager, Grid.of(analysis.fitted, pair, options.n_grid))
        return None
    space = analysis.table.space
    space.check_known(options.pair)
    branches = itertools.product(*(space.columns_by_name[name] for name in options.pair))
    columns = max(branches, key=lambda pair: having(analysis.table.rows, pair).sum())
    for column in columns:
        if not space.parameters[column].varies:
            raise ValueError(
                f"{space.names[column]!r} took only one value, so it has no surface. "
                "Pick another parameter."
            )
    return dependence(averager, Grid.of(analysis.fitted, columns, options.n_grid))


def _surface_of(
    analysis: Analysis, averager: Averager, found: Dependence, trials: DrawnTrials
) -> Surface:
    grid = found.grid
    axes = tuple(parameter_axis(analysis.table, column) for column in grid.columns)
    regions = tuple(map(_region, excluded_regions(analysis, averager.background, grid)))
    return Surface(axes, grid.positions, found.result.mean, regions, trials.marks(grid.columns))


def _region(found: Excluded) -> Region:
    if found.cause is None:
        return Region("Runs probably fail", found.margin, is_infeasible=False)
    doubt = "" if found.trusted else " (poorly modelled)"
    return Region(f"Infeasible: {found.cause}{doubt}", found.margin, is_infeasible=True)


def _regions_remark(surfaces: Iterable[Surface], averager: Averager, in_3d: bool) -> str | Note:
    regions = [region for surface in surfaces for region in surface.regions]
    if in_3d and regions:
        return _PARTLY_RULED_OUT()
    if not any(region.is_infeasible for region in regions):
        return ""
    if averager.background.is_slice:
        return "Hatched where this slice is infeasible."
    return "Hatched where no tried setting of the other parameters is feasible."

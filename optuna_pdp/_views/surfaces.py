"""One surface, and the matrix of all."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace

from optuna_pdp._advice.profiles import averager_of
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import (
    AbsentError,
    Averager,
    Dependence,
    Grid,
    partial_dependence,
)
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import has_columns
from optuna_pdp._utils.messages import caution
from optuna_pdp._views.captions import caption, describe_average, nothing_to_draw
from optuna_pdp._views.curves import curves_of
from optuna_pdp._views.marks import (
    DrawnTrials,
    axis_of_curves,
    axis_of_surfaces,
    blank_remark,
    hatching_remark,
    off_scale_remark,
    panel_axis,
    regions_of,
    setting_mark,
    target_axis,
)
from optuna_pdp._views.options import ViewOptions, labelled, select_columns
from optuna_pdp._views.records import Curve, MatrixRecord, Record, Surface, SurfaceRecord

_USUAL_MATRIX = 6

_PARTLY_RULED_OUT = caution(
    "Parts of it are infeasible or fail: hover there, or draw it as a contour.",
    "Partly infeasible or failing: see its contour.",
)


def surface_record(model: TargetModel, options: ViewOptions) -> Record:
    averager = averager_of(model, options.average_over)
    found = _chosen_surface(model, averager, options)
    if found is None:
        return nothing_to_draw(model, "No two parameters vary together, so there is no surface.")
    in_3d = options.kind == "surface"
    trials = DrawnTrials(model, averager, [found.grid.columns], options.most_points)
    surface = _surface_of(model, averager, found, trials, labelled(model, options))
    scale = axis_of_surfaces(model, [surface])
    if in_3d:  # Its height must hold the infeasible part too.
        scale = replace(scale, shown=target_axis(model, [surface.mean]).shown)
    hatching = hatching_remark(surface.regions, averager)
    words = caption(
        model,
        describe_average(averager, [found], None),
        trials.remark(),
        off_scale_remark(surface.marks, scale) if in_3d else "",
        blank_remark(averager) if surface.has_gaps else "",
        _PARTLY_RULED_OUT() if in_3d and hatching else hatching,
    )
    return SurfaceRecord(model.dataset.target_name, words, scale, surface, in_3d)


def matrix_record(model: TargetModel, options: ViewOptions) -> Record:
    dataset, averager = model.dataset, averager_of(model, options.average_over)
    most = _USUAL_MATRIX if options.names is None else options.largest_matrix
    columns, omitted = select_columns(model, options.names, most)
    cells = {}
    for x, y in itertools.combinations_with_replacement(range(len(columns)), 2):
        pair, band = ((columns[x],), options.band) if x == y else ((columns[x], columns[y]), None)
        with contextlib.suppress(AbsentError):
            cells[x, y] = partial_dependence(
                averager, Grid.of(model, pair, options.n_grid), band=band
            )
    if not cells:
        return nothing_to_draw(model, "No curve to draw.")

    places = [cell.grid.columns for cell in cells.values()]
    trials = DrawnTrials(model, averager, places, options.most_points)
    named = labelled(model, options)
    diagonal = {x: cell for (x, y), cell in cells.items() if x == y}
    drawn = curves_of(model, averager, list(diagonal.values()), trials, named)
    curves = dict(zip(diagonal, drawn, strict=True))
    surfaces = {
        (x, y): _surface_of(model, averager, cell, trials, named)
        for (x, y), cell in cells.items()
        if x != y
    }
    scale = axis_of_curves(model, list(curves.values()))
    has_blanks = len(cells) < len(columns) * (len(columns) + 1) // 2 or any(
        surface.has_gaps for surface in surfaces.values()
    )
    panels: list[Curve | Surface] = [*drawn, *surfaces.values()]
    regions = [region for panel in panels for region in panel.regions]
    words = caption(
        model,
        describe_average(averager, cells.values(), options.band),
        omitted,
        trials.remark(),
        off_scale_remark((marks for curve in drawn for marks in curve.marks), scale),
        blank_remark(averager) if has_blanks else "",
        hatching_remark(regions, averager),
    )
    axes = tuple(panel_axis(averager, column, named) for column in columns)
    surface_scale = axis_of_surfaces(model, surfaces.values()) if surfaces else None
    return MatrixRecord(dataset.target_name, words, axes, curves, surfaces, scale, surface_scale)


def _chosen_surface(
    model: TargetModel, averager: Averager, options: ViewOptions
) -> Dependence | None:
    """That of the named pair, or else of the most important pair that has one."""
    if options.pair is None:
        for pair in sobol_of(model).ranked_pairs():
            with contextlib.suppress(AbsentError):
                return partial_dependence(averager, Grid.of(model, pair, options.n_grid))
        return None
    space = model.space
    space.check_known(options.pair)
    branches = itertools.product(*(space.columns_by_name[name] for name in options.pair))
    columns = max(branches, key=lambda pair: has_columns(model.dataset.rows, pair).sum())
    for column in columns:
        if not space.parameters[column].varies:
            raise ValueError(
                f"{space.names[column]!r} took only one value, so it has no surface. "
                "Pick another parameter."
            )
    return partial_dependence(averager, Grid.of(model, columns, options.n_grid))


def _surface_of(
    model: TargetModel, averager: Averager, found: Dependence, trials: DrawnTrials, named: Space
) -> Surface:
    grid = found.grid
    return Surface(
        axes=tuple(panel_axis(averager, column, named, grid.columns) for column in grid.columns),
        positions=grid.positions,
        mean=found.result.mean,
        regions=regions_of(model, averager, grid),
        marks=trials.marks(grid.columns),
        setting=setting_mark(averager, grid.columns),
    )

"""Builds the records of two parameters at a time: one surface, and the matrix of all pairs."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._advice.profiles import averager_of
from optuna_pdp._analysis.diagnostics import span_of
from optuna_pdp._analysis.importance import ranked_pairs
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import (
    AbsentError,
    Averager,
    DependenceOnGrid,
    Grid,
    partial_dependence,
)
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Bools, has_columns
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._views.appearance import reached_caps
from optuna_pdp._views.caps import cap_remarks, caps_of
from optuna_pdp._views.captions import describe_average, make_caption, nothing_to_draw
from optuna_pdp._views.curves import curves_of, disagreement_remarks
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
from optuna_pdp._views.options import ViewOptions, select_columns, space_with_labels
from optuna_pdp._views.records import (
    Curve,
    MatrixRecord,
    Record,
    Surface,
    SurfaceRecord,
    TargetAxis,
)

_DEFAULT_MATRIX_SIZE = 6  # parameters, unless some are named; the panels grow with its square

# A surface is a guess where a curve would be dotted, allowing for how thinly trials cover a plane.
_NEAR = 0.15  # of a number's range; how far a trial's support reaches
_FEWEST_NEAR_TRIALS = 2  # one alone may owe its value to the other parameters
_WIDEST_SUPPORTED_BAND = 0.5  # over the surface's span, as for a curve

_PARTLY_RULED_OUT = caution(
    "Some parts are infeasible or fail. Hover over them, or draw a contour to see them.",
    "Some parts are infeasible or fail. A contour shows them.",
)


def surface_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the record of the named pair's surface, or else of the most important pair's."""
    averager = averager_of(model, options.average_over)
    if options.pair is None:
        dependence = _most_important_dependence(model, averager, options.n_grid)
    else:
        grid = Grid.of(model, _columns_of_pair(model, options.pair), options.n_grid)
        dependence = partial_dependence(averager, grid, band=_band_of_surfaces(model))
    if dependence is None:
        return nothing_to_draw(model, "No two parameters vary together, so there is no surface.")

    drawn_trials = DrawnTrials(model, averager, [dependence.grid.columns], options)
    labelled_space = space_with_labels(model, options)
    surface = _surface_of(model, averager, dependence, drawn_trials, labelled_space)
    in_3d = options.kind == "surface"
    z_axis = axis_of_surfaces(model, [surface])
    if in_3d:  # Its height must hold the infeasible part too.
        whole_axis = target_axis(model, [surface.mean], with_trials=options.show_trials)
        z_axis = replace(z_axis, shown_range=whole_axis.shown_range)

    remarks: list[str | Note] = [
        describe_average(averager, [dependence], band=None),
        drawn_trials.sample_remark(),
        *cap_remarks(reached_caps([surface])),
        *_surface_remarks([surface], z_axis),
    ]
    if in_3d:
        remarks.append(off_scale_remark([surface], z_axis))
    if surface.has_gaps:
        remarks.append(blank_remark(averager))
    if in_3d and surface.regions:  # A 3D scene has no hatching.
        remarks.append(_PARTLY_RULED_OUT())
    else:
        remarks.append(hatching_remark(surface.regions, averager))
    return SurfaceRecord(
        model.dataset.target_name, make_caption(model, *remarks), z_axis, surface, in_3d
    )


def matrix_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the record of a matrix: a curve for each parameter, and a surface for each pair."""
    averager = averager_of(model, options.average_over)
    most_columns = _DEFAULT_MATRIX_SIZE if options.names is None else options.largest_matrix
    columns, omitted_remark = select_columns(model, options.names, most_columns)
    cells = _matrix_cells(model, averager, columns, options)
    if not cells:
        return nothing_to_draw(model, "No curve to draw.")

    columns_of_cells = [cell.grid.columns for cell in cells.values()]
    drawn_trials = DrawnTrials(model, averager, columns_of_cells, options)
    labelled_space = space_with_labels(model, options)
    diagonal = {x: cell for (x, y), cell in cells.items() if x == y}
    dependences = list(diagonal.values())
    curves = curves_of(model, averager, dependences, drawn_trials, labelled_space)
    surfaces = {
        (x, y): _surface_of(model, averager, cell, drawn_trials, labelled_space)
        for (x, y), cell in cells.items()
        if x != y
    }
    y_axis = axis_of_curves(model, curves)
    z_axis = axis_of_surfaces(model, surfaces.values()) if surfaces else None

    remarks = [
        describe_average(averager, cells.values(), options.band),
        omitted_remark,
        drawn_trials.sample_remark(),
        off_scale_remark(curves, y_axis),
    ]
    lacks_a_cell = len(cells) < len(columns) * (len(columns) + 1) // 2
    if lacks_a_cell or any(surface.has_gaps for surface in surfaces.values()):
        remarks.append(blank_remark(averager))
    panels: list[Curve | Surface] = [*curves, *surfaces.values()]
    regions = [region for panel in panels for region in panel.regions]
    remarks.append(hatching_remark(regions, averager))
    remarks.extend(cap_remarks(reached_caps(panels)))
    if z_axis:
        remarks.extend(_surface_remarks(surfaces.values(), z_axis))
    remarks.extend(disagreement_remarks(model, averager, dependences, drawn_trials, labelled_space))

    return MatrixRecord(
        target_name=model.dataset.target_name,
        caption=make_caption(model, *remarks),
        axes=tuple(panel_axis(averager, column, labelled_space) for column in columns),
        curves=dict(zip(diagonal, curves, strict=True)),
        surfaces=surfaces,
        curves_axis=y_axis,
        surfaces_axis=z_axis,
    )


def _matrix_cells(
    model: TargetModel, averager: Averager, columns: Sequence[int], options: ViewOptions
) -> dict[tuple[int, int], DependenceOnGrid]:
    """Compute the matrix's curves and surfaces, by their two indices into `columns`.

    A cell is left out if the averaged rows lack its parameters.
    """
    cells = {}
    for x, y in itertools.combinations_with_replacement(range(len(columns)), 2):
        is_curve = x == y
        cell_columns = (columns[x],) if is_curve else (columns[x], columns[y])
        band = options.band if is_curve else _band_of_surfaces(model)
        grid = Grid.of(model, cell_columns, options.n_grid)
        with contextlib.suppress(AbsentError):
            cells[x, y] = partial_dependence(averager, grid, band=band)
    return cells


def _most_important_dependence(
    model: TargetModel, averager: Averager, n_grid: int | None
) -> DependenceOnGrid | None:
    """Compute the surface of the most important pair that has one. None if no pair has."""
    for columns in ranked_pairs(model):
        with contextlib.suppress(AbsentError):
            grid = Grid.of(model, columns, n_grid)
            return partial_dependence(averager, grid, band=_band_of_surfaces(model))
    return None


def _columns_of_pair(model: TargetModel, names: Sequence[str]) -> tuple[int, ...]:
    """Return the columns of two named parameters, or raise if one is unknown or does not vary.

    A name with a range for each branch has several columns. Of those, the two are taken that most
    trials have together.
    """
    space = model.space
    space.check_known(names)
    candidates = itertools.product(*(space.columns_by_name[name] for name in names))
    columns = max(candidates, key=lambda pair: has_columns(model.dataset.rows, pair).sum())
    for column in columns:
        if not space.parameters[column].varies:
            raise ValueError(
                f"{space.names[column]!r} took only one value, so it has no surface. "
                "Pick another parameter."
            )
    return columns


def _surface_of(
    model: TargetModel,
    averager: Averager,
    dependence: DependenceOnGrid,
    drawn_trials: DrawnTrials,
    labelled_space: Space,
) -> Surface:
    """Turn a computed dependence into a `Surface`, with all else that its panel shows."""
    grid = dependence.grid
    axes = tuple(
        panel_axis(averager, column, labelled_space, beside=grid.columns) for column in grid.columns
    )
    return Surface(
        axes=axes,
        positions=grid.positions,
        mean=dependence.result.mean,
        regions=regions_of(model, averager, grid),
        is_supported=_where_supported(model, dependence),
        marks=drawn_trials.marks(grid.columns),
        setting=setting_mark(averager, grid.columns),
        caps=caps_of(model),
    )


def _band_of_surfaces(model: TargetModel) -> str | None:
    """Return the band that tells where a surface is a guess. Other kinds are too slow for it."""
    return "posterior" if "posterior" in model.options.family.bands else None


def _where_supported(model: TargetModel, dependence: DependenceOnGrid) -> Bools:
    """Return which cells have trials near in both parameters, and a band that is narrow."""
    grid = dependence.grid
    is_near = []  # for each axis, by position and trial
    for column, positions in zip(grid.columns, grid.positions, strict=True):
        # The codes of choices lie 1 apart, so only the same choice is near.
        codes = model.space.parameters[column].codes(positions)
        is_near.append(np.abs(codes[:, None] - model.dataset.rows[:, column]) <= _NEAR)
    n_near_trials = is_near[0].astype(np.float32) @ is_near[1].T.astype(np.float32)
    has_trials_nearby = n_near_trials >= _FEWEST_NEAR_TRIALS

    result = dependence.result
    if result.lower is None or result.upper is None:
        return has_trials_nearby
    widths = model.scale.transform(result.upper) - model.scale.transform(result.lower)
    return has_trials_nearby & (widths <= _WIDEST_SUPPORTED_BAND * span_of(model, [dependence]))


def _surface_remarks(surfaces: Iterable[Surface], z_axis: TargetAxis) -> Iterator[str]:
    """Say what the dots on these surfaces mean, and whether their colours are uneven."""
    if any(surface.is_guess.any() for surface in surfaces):
        yield "Dotted areas are a guess."
    if z_axis.detailed_range:
        yield "The colour scale is stretched, to show detail near the best."

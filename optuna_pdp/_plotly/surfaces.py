"""Draws what two parameters do together with Plotly: in 3D, as filled contours, or as cells.

The matrix is a corner plot, with curves on its diagonal and flat surfaces below. Lengths are in
pixels.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._plotly.axes import (
    NARROW_AXIS,
    UNLABELLED,
    colour_axis,
    gap_between,
    parameter_axis,
    target_layout,
)
from optuna_pdp._plotly.curves import curve_traces
from optuna_pdp._plotly.marks import (
    dots_in_3d,
    hatching_behind_curve,
    hatching_on_contour,
    hover_lines,
    marks_in_3d,
    marks_on_contour,
    with_star_on_top,
)
from optuna_pdp._plotly.sheet import Panel, Section
from optuna_pdp._plotly.style import (
    DEFAULT_WIDTH,
    SURFACE_PALETTE,
    Json,
    Medium,
    escape_3d,
    hover_text,
    markup,
    to_json_list,
)
from optuna_pdp._utils.arrays import Ints
from optuna_pdp._views.appearance import (
    CURVE_NAME,
    N_CONTOURS,
    UNSUPPORTED_NAME,
    reached_caps,
    stated,
    wrap,
)
from optuna_pdp._views.geometry import Hatches, SurfaceGrid, floor_under
from optuna_pdp._views.records import (
    MatrixRecord,
    NumberAxis,
    ParameterAxis,
    Surface,
    SurfaceRecord,
    TargetAxis,
)

_NO_GRID = {"showgrid": False}
_MOST_HOVER_CELLS = 50_000  # with more, a text for each would make the figure too large
_CONTOUR_MARGINS = 220  # left and right of a single flat surface, with its colour bar
_SCENE_MARGINS = 125  # likewise, of a 3D scene
_SCENE_AXIS = 260  # the rough length of an axis in 3D

_MATRIX_MARGINS = 230  # left and right together
_MATRIX_GAP = 18  # between rows, and between narrow columns
_SMALLEST_CELL = 90  # below this, a medium that can scroll does so
_PREFERRED_CELL = 160  # with its gap, where the matrix may choose its width
_WIDEST_MATRIX = 1000  # likewise
_TALLEST_CELL = 280  # so that a matrix of few parameters does not grow with a wide page


def surface_section(record: SurfaceRecord, medium: Medium) -> Section:
    """Return the one panel of a surface, with a colour bar."""
    surface = record.surface
    target_axis = record.target_axis
    colours = _surface_colours([surface], target_axis, medium)

    if record.in_3d:
        grid = SurfaceGrid(surface, target_axis)
        traces = [
            _trace_in_3d(grid, target_axis),
            *dots_in_3d(surface),
            *marks_in_3d(surface, target_axis),
        ]
        panel = Panel(traces, scene=_scene(grid, target_axis, medium), room_below=5)
        # Plotly fits a scene to its height, and would crop one that is taller than wide.
        height = min(520, 0.8 * (medium.assumed_width - _SCENE_MARGINS))
        return Section(record, [[panel]], row_height=height, room_left=16, colour_axis=colours)

    height = min(420, 0.68 * medium.assumed_width)
    xaxis = parameter_axis(surface.axes[0], medium, medium.assumed_width - _CONTOUR_MARGINS)
    yaxis = parameter_axis(surface.axes[1], medium, height, horizontal=False)
    traces = _flat_traces(surface, target_axis, Hatches(), point_size=5)
    panel = Panel(traces, xaxis.layout | _NO_GRID, yaxis.layout | _NO_GRID, room_below=xaxis.depth)
    return Section(record, [[panel]], row_height=height, room_left=yaxis.depth, colour_axis=colours)


def matrix_section(record: MatrixRecord, medium: Medium) -> Section:
    """Return the lower triangle of a matrix, in which each parameter has a row and a column."""
    n_parameters = len(record.axes)
    section, cell_width = _empty_matrix(record, medium)
    floor = floor_under(record.curves.values())
    hatches = Hatches()

    # The foot of a column may be a screen away, so all but the last are named at their heads too.
    letters = medium.letters_in(cell_width)
    headings = [wrap(axis.name, letters, most_lines=2) for axis in record.axes[:-1]]
    if headings:
        section.room_above = len(headings[0]) * medium.line_height

    for y, row_axis in enumerate(record.axes):
        is_last_row = y == n_parameters - 1
        yaxis = parameter_axis(row_axis, medium, section.row_height, horizontal=False)
        row = [
            _matrix_panel(record.axes[x], x, medium, cell_width, is_last_row) for x in range(y + 1)
        ]

        for x, panel in enumerate(row[:-1]):
            panel.yaxis = yaxis.layout | _NO_GRID
            if x > 0:
                panel.yaxis |= UNLABELLED
            panel.y_group = y
            section.room_left = max(section.room_left, yaxis.depth)
            if (x, y) in record.surfaces and record.surfaces_axis:
                panel.traces = _flat_traces(
                    record.surfaces[x, y], record.surfaces_axis, hatches, point_size=3
                )

        diagonal = row[-1]
        diagonal.yaxis = target_layout(record.curves_axis, medium, section.row_height, floor)
        diagonal.yaxis["side"] = "right"
        diagonal.y_group = "target"
        if not is_last_row:
            font = {"size": medium.font_size}
            heading = {"text": markup(headings[y]), "standoff": 2, "font": font}
            diagonal.xaxis |= {"side": "top", "title": heading}
            if y > 0:  # The place of the target's title belongs to the next column's name.
                diagonal.yaxis["title"] = None
        if y in record.curves:
            diagonal.traces = [
                *hatching_behind_curve(record.curves[y], record.curves_axis, floor, hatches),
                *curve_traces(record.curves[y], record.curves_axis, record.caption.is_trusted),
            ]
        section.rows.append(row)
    return section


def _empty_matrix(record: MatrixRecord, medium: Medium) -> tuple[Section, float]:
    """Return a matrix's section with its sizes and colours but no panels, and a cell's width."""
    n_parameters = len(record.axes)
    least_width = _MATRIX_MARGINS + n_parameters * (_SMALLEST_CELL + _MATRIX_GAP)
    preferred_width = min(_MATRIX_MARGINS + _PREFERRED_CELL * n_parameters, _WIDEST_MATRIX)
    width = medium.width or max(DEFAULT_WIDTH, preferred_width)
    if medium.scrolls:
        width = max(width, least_width)

    pitch = (width - _MATRIX_MARGINS) / n_parameters
    # In narrow cells the ticks are turned, and need no room between them.
    is_narrow = pitch - _MATRIX_GAP < NARROW_AXIS
    gap = _MATRIX_GAP if is_narrow else gap_between(record.axes, medium)
    cell_width = pitch - gap

    section = Section(
        record,
        n_columns=n_parameters,
        row_height=min(cell_width, _TALLEST_CELL),
        gap=gap,
        width=width,
        least_width=least_width,
    )
    target_axis = record.surfaces_axis
    if target_axis:
        section.colour_axis = _surface_colours(list(record.surfaces.values()), target_axis, medium)
    else:
        section.room_right = 70  # for the last curve's axis, in place of the colour bar's room
    return section, cell_width


def _surface_colours(surfaces: Sequence[Surface], target_axis: TargetAxis, medium: Medium) -> Json:
    """Return the colour scale and bar that these surfaces share."""
    means = [surface.mean for surface in surfaces]
    ends = target_axis.colour_range()
    return colour_axis(target_axis, SURFACE_PALETTE, medium, means, ends, reached_caps(surfaces))


def _matrix_panel(
    axis: ParameterAxis, column: int, medium: Medium, width: float, is_last_row: bool
) -> Panel:
    """Return a blank panel with its column's x axis, which is labelled only in the last row."""
    xaxis = parameter_axis(axis, medium, width)
    # Plotly draws no axes for a panel without a trace.
    blank = {"type": "scatter", "x": [None], "y": [None]}
    panel = Panel([blank], xaxis.layout | _NO_GRID, room_below=xaxis.depth, x_group=column)
    if not is_last_row:
        panel.xaxis |= UNLABELLED
        panel.room_below = _MATRIX_GAP
    return panel


# Flat surfaces


def _flat_traces(
    surface: Surface, target_axis: TargetAxis, hatches: Hatches, point_size: float
) -> list[Json]:
    """Return the traces of a flat surface, its hatching and its trials."""
    return with_star_on_top(
        [
            _flat_trace(SurfaceGrid(surface, target_axis), target_axis),
            *hatching_on_contour(surface, hatches),
            *marks_on_contour(surface, target_axis, point_size),
        ]
    )


def _flat_trace(grid: SurfaceGrid, target_axis: TargetAxis) -> Json:
    """Return a surface as filled contours, or as cells where nothing lies between its points."""
    n_x, n_y = grid.values.shape
    trace = {
        "x": to_json_list(grid.positions[0]),
        "y": to_json_list(grid.positions[1]),
        "z": to_json_list(grid.transformed.T),  # Plotly's rows run along y.
        **_hover_keys(grid, target_axis, np.arange(n_x), np.arange(n_y)),
        "name": CURVE_NAME,
        "coloraxis": None,
        "hoverongaps": False,
    }
    if grid.surface.is_in_cells:
        return trace | {"type": "heatmap"}

    # Plotly's lines are evenly spaced, so they keep to where the colours are.
    low, high = target_axis.detailed_range or target_axis.colour_range()
    step = (high - low) / N_CONTOURS
    contours = {
        "start": low + step,
        "end": high,
        "size": step,
        "coloring": "heatmap",
    }
    line = {"width": 0.5, "color": "rgba(255,255,255,0.5)"}
    return trace | {"type": "contour", "contours": contours, "line": line}


def _hover_keys(
    grid: SurfaceGrid, target_axis: TargetAxis, x_indices: Ints, y_indices: Ints
) -> Json:
    """Return the keys that give a surface's trace a hover text at these points of the grid."""
    if grid.values.size > _MOST_HOVER_CELLS:
        return {"hoverinfo": "z"}
    surface = grid.surface
    x_lines = hover_lines(surface.axes[0], grid.positions[0][x_indices])
    y_lines = hover_lines(surface.axes[1], grid.positions[1][y_indices])
    target = hover_text(target_axis.name)
    digits = target_axis.digits + 1
    cells = np.ix_(x_indices, y_indices)

    texts = []
    for y_line, values in zip(y_lines, grid.values[cells].T.tolist(), strict=True):
        texts.append(
            [
                f"{x_line}<br>{y_line}<br>{stated(target, value, digits, surface.caps)}"
                for x_line, value in zip(x_lines, values, strict=True)
            ]
        )
    exclusions = grid.spread(surface.exclusions, blank="")[cells].T
    for row, column in zip(*np.nonzero(exclusions), strict=True):
        texts[row][column] += f"<br>{hover_text(exclusions[row, column])}"
    is_guess = grid.spread(surface.is_guess, blank=False)[cells].T
    for row, column in zip(*np.nonzero(is_guess), strict=True):
        texts[row][column] += f"<br>{UNSUPPORTED_NAME}"
    # An array, because plotly.py would turn each inner list of a surface into one string.
    return {"text": np.array(texts, dtype=object), "hoverinfo": "text"}


# Surfaces in 3D


def _trace_in_3d(grid: SurfaceGrid, target_axis: TargetAxis) -> Json:
    """Return a surface as a 3D trace, with a level terrace at each choice."""
    indices, positions = grid.terraced()
    cells = np.ix_(*indices)
    trace: Json = {
        "type": "surface",
        "name": CURVE_NAME,
        "x": to_json_list(positions[0]),
        "y": to_json_list(positions[1]),
        "z": to_json_list(grid.values[cells].T),
    }
    if target_axis.log:  # Otherwise the colours follow "z".
        trace["surfacecolor"] = to_json_list(grid.transformed[cells].T)
    return trace | {"coloraxis": None, "opacity": 0.92} | _hover_keys(grid, target_axis, *indices)


def _scene(grid: SurfaceGrid, target_axis: TargetAxis, medium: Medium) -> Json:
    """Return the layout of a 3D scene: its three axes, and a camera on the surface's lower side."""
    axes = {
        "zaxis": target_layout(target_axis, medium, _SCENE_AXIS, escape_line=escape_3d),
        "xaxis": _parameter_layout_in_3d(grid.surface.axes[0], medium),
        "yaxis": _parameter_layout_in_3d(grid.surface.axes[1], medium),
    }
    for layout in axes.values():
        del layout["uirevision"]  # Only a whole scene has one.
        layout["title"]["font"] = {"size": medium.font_size}
        layout["tickfont"] = {"size": medium.font_size - 1}

    x_sign, y_sign = grid.lower_side()
    return {
        **axes,
        "aspectmode": "manual",
        "aspectratio": {"x": 1, "y": 1, "z": 0.75},
        "camera": {
            "eye": {"x": 1.55 * x_sign, "y": 1.7 * y_sign, "z": 0.9},
            "center": {"z": -0.18},
        },
    }


def _parameter_layout_in_3d(axis: ParameterAxis, medium: Medium) -> Json:
    """Return the layout of a parameter's axis, without the keys that only suit a flat one."""
    flat = parameter_axis(axis, medium, _SCENE_AXIS, horizontal=False, escape_line=escape_3d)
    layout = flat.layout
    del layout["title"]["standoff"]
    layout.pop("autotickangles", None)
    if isinstance(axis, NumberAxis):
        layout.pop("range", None)  # A terrace reaches beyond its value.
    return layout

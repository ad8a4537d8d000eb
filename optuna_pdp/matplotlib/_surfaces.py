"""Draws what two parameters do together with matplotlib: in 3D, as filled contours, or as cells.

The matrix is a corner plot, with curves on its diagonal and flat surfaces below. An artist's `gid`
is its entry in the legend.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.appearance import N_CONTOURS, STAR_OUTLINE, UNSUPPORTED_NAME, reached_caps
from optuna_pdp._views.geometry import (
    AXIS_BOTTOM,
    AXIS_TOP,
    Hatches,
    SurfaceGrid,
    colour_places,
    floor_under,
    guess_dots,
    mark_levels,
    mark_positions,
    patterned_regions,
    region_rectangles,
)
from optuna_pdp._views.records import (
    MatrixRecord,
    NumberAxis,
    ParameterAxis,
    Surface,
    SurfaceRecord,
    TargetAxis,
)
from optuna_pdp._views.ticks import colour_ticks, round_ticks
from optuna_pdp.matplotlib._axes import (
    AS_TYPED,
    add_colour_bar,
    inches_along,
    letters_in,
    literal,
    set_parameter_axis,
    set_target_axis,
    set_ticks_in_3d,
    target_title,
)
from optuna_pdp.matplotlib._curves import HATCH_DENSITY, SETTING_LOOK, Series, draw_curve, mark_look

_VEIL = (0.92, 0.92, 0.92, 0.72)  # behind the hatching, so that it shows on any colour
_THIN_VEIL = (0.92, 0.92, 0.92, 0.3)  # behind the dots of a guess, whose colour must still be read
_N_COLOURS = 4096  # of an uneven colour map, so that its short, detailed part is still smooth
_MARKS_IN_A_MATRIX = 0.6  # of their usual size, to suit its small panels
_MOST_MESH_LINES = 200  # along an axis in 3D; by default matplotlib thins a mesh to 50
_DOT_LOOK: dict[str, Any] = {
    "marker": "o",
    "markersize": 2,
    "color": "white",
    "markeredgecolor": STAR_OUTLINE,
    "markeredgewidth": 0.3,
    "linestyle": "",
    "zorder": 3,
    "gid": UNSUPPORTED_NAME,
}


def draw_surface(axes: Any, record: SurfaceRecord) -> None:
    """Draw a surface in one panel: in 3D, or flat with a colour bar."""
    [ax] = axes
    surface = record.surface
    target_axis = record.target_axis
    if record.in_3d:
        _draw_in_3d(ax, surface, target_axis)
        ax.set_zlabel(target_title(target_axis, inches_along(ax, "y") / 2), **AS_TYPED)
    else:
        _draw_flat(ax, surface, target_axis, _colours(target_axis), Hatches())
        _add_colour_bar([ax], target_axis, [surface], inches_along(ax, "y"))
    set_parameter_axis(ax, "x", surface.axes[0])
    set_parameter_axis(ax, "y", surface.axes[1])

    if record.in_3d:
        # Until they are drawn, matplotlib 3.8 has 3D ticks far outside, and its layout collapses.
        for drawn_axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            for tick in drawn_axis.get_major_ticks():
                tick.label1.set_position((0, 0))


def draw_matrix(axes: Any, record: MatrixRecord) -> None:
    """Draw a matrix in a square of panels, given row by row, and hide its upper triangle."""
    n_parameters = len(record.axes)
    panels = np.reshape(axes, (n_parameters, n_parameters))
    cell_inches = inches_along(panels[0, 0], "x")
    surfaces_axis = record.surfaces_axis or record.curves_axis
    colours = _colours(surfaces_axis)
    floor = floor_under(record.curves.values())
    series = Series(record.caption.is_trusted)
    hatches = Hatches()

    for (y, x), ax in np.ndenumerate(panels):
        ax.set_visible(x <= y)
        # The user's own panels may share their axes already.
        if y > 0 and not ax.get_shared_x_axes().joined(ax, panels[0, x]):
            ax.sharex(panels[0, x])
        if x == y:
            if x in record.curves:
                draw_curve(ax, record.curves[x], record.curves_axis, series, hatches)
            set_target_axis(ax, record.curves_axis, floor)
            ax.tick_params(left=x == 0, labelleft=x == 0)  # All have the scale of the first.
        elif x < y:
            if (x, y) in record.surfaces:
                surface = record.surfaces[x, y]
                _draw_flat(ax, surface, surfaces_axis, colours, hatches, _MARKS_IN_A_MATRIX)
            set_parameter_axis(ax, "y", record.axes[y])
            if x > 0:
                ax.set_ylabel("")
                ax.tick_params(labelleft=False)

    _name_columns(panels, record.axes, cell_inches)
    panels[0, 0].set_ylabel(target_title(record.curves_axis, max(cell_inches, 0.8)), **AS_TYPED)
    if record.surfaces_axis:
        bar_inches = 0.7 * n_parameters * cell_inches
        _add_colour_bar(list(axes), record.surfaces_axis, record.surfaces.values(), bar_inches)


def _name_columns(panels: Any, axes: Sequence[ParameterAxis], cell_inches: float) -> None:
    """Give each column its axis at the foot, and all but the last a name at the head."""
    for x, axis in enumerate(axes):
        set_parameter_axis(panels[-1, x], "x", axis)
        for ax in panels[:-1, x]:
            ax.tick_params(labelbottom=False)
        if x < len(axes) - 1:
            panels[x, x].annotate(
                literal(axis.name, letters_in(cell_inches), most_lines=2),
                xy=(0.5, 1),
                xytext=(0, 4),
                xycoords="axes fraction",
                textcoords="offset points",
                ha="center",
                fontsize=matplotlib.rcParams["axes.labelsize"],
                in_layout=x == 0,  # Above the others lies an empty cell.
                **AS_TYPED,
            )


def _colours(target_axis: TargetAxis) -> ScalarMappable:
    """Return the user's colour map, spread over the target's range; on a log scale, its log."""
    colour_map = matplotlib.colormaps.get_cmap(matplotlib.rcParams["image.cmap"])
    if target_axis.detailed_range:
        fractions = np.linspace(0, 1, colour_map.N)
        stops = zip(colour_places(target_axis, fractions), colour_map(fractions), strict=True)
        colour_map = LinearSegmentedColormap.from_list(colour_map.name, list(stops), _N_COLOURS)
    return ScalarMappable(Normalize(*target_axis.colour_range()), colour_map)


def _add_colour_bar(
    axes: list[Any], target_axis: TargetAxis, surfaces: Collection[Surface], inches: float
) -> None:
    """Add a colour bar beside these panels, with a title that is wrapped to that length."""
    bar = add_colour_bar(_colours(target_axis), axes)
    bar.set_label(target_title(target_axis, inches), **AS_TYPED)
    means = [surface.mean for surface in surfaces]
    places, labels = colour_ticks(
        target_axis, means, target_axis.colour_range(), reached_caps(surfaces)
    )
    bar.set_ticks(places, labels=labels)


def _is_log(axis: ParameterAxis) -> bool:
    return isinstance(axis, NumberAxis) and axis.log


# Flat surfaces


def _draw_flat(
    ax: Any,
    surface: Surface,
    target_axis: TargetAxis,
    colours: ScalarMappable,
    hatches: Hatches,
    relative_mark_size: float = 1,
) -> None:
    """Draw a surface as filled contours or as cells, with its hatching, trials and setting."""
    grid = SurfaceGrid(surface, target_axis)
    colouring = {"cmap": colours.cmap, "norm": colours.norm}
    if surface.is_in_cells:
        x_edges, y_edges = map(_cell_edges, grid.positions, surface.axes)
        ax.pcolormesh(x_edges, y_edges, grid.transformed.T, rasterized=True, **colouring)
    else:
        places = colour_places(target_axis, np.linspace(0, 1, N_CONTOURS + 1))
        levels = np.interp(places, [0, 1], target_axis.colour_range())
        ax.contourf(*grid.positions, grid.transformed.T, levels, extend="both", **colouring)
    _draw_hatching(ax, surface, hatches)

    for marks in surface.marks:
        look = mark_look(marks, "black")
        look["markersize"] *= relative_mark_size
        if marks.status == "feasible":  # Black alone would vanish at the dark end.
            look |= {"markeredgecolor": "white", "markeredgewidth": 0.3, "alpha": 0.7}
        ax.plot(*mark_positions(marks, surface.axes), **look)
    if surface.setting:
        x, y = surface.setting.positions
        ax.plot([x], [y], **SETTING_LOOK)
    ax.grid(False)
    ax.use_sticky_edges = False  # The star often stands on a bound.


def _cell_edges(centres: Floats, axis: ParameterAxis) -> Floats:
    """Return the edges of cells: halfway between their centres, and as far beyond the outer two."""
    places = np.log(centres) if _is_log(axis) else centres
    extended = np.pad(places, 1, "reflect", reflect_type="odd")
    edges = (extended[1:] + extended[:-1]) / 2
    return np.exp(edges) if _is_log(axis) else edges


def _draw_hatching(ax: Any, surface: Surface, hatches: Hatches) -> None:
    """Hatch the regions of a flat surface that are a guess, infeasible, or where runs fail."""
    for region in patterned_regions(surface):
        hatch = hatches.of(region)
        is_guess = region.kind == "guess"
        points = np.column_stack(region_rectangles(surface, region))
        # Each rectangle has five points and a gap, which a path does not need.
        polygons = points.reshape(-1, 6, 2)[:, :5]
        patch = PathPatch(
            Path.make_compound_path_from_polys(polygons),
            hatch=hatch.pattern * (2 if is_guess else HATCH_DENSITY),
            gid=region.label,
            facecolor=_THIN_VEIL if is_guess else _VEIL,
            edgecolor=hatch.colour,
            linewidth=0,
        )
        ax.add_patch(patch)


# Surfaces in 3D


def _draw_in_3d(ax: Any, surface: Surface, target_axis: TargetAxis) -> None:
    """Draw a surface in 3D, with its trials and setting, as seen from its lower side."""
    grid = SurfaceGrid(surface, target_axis)
    colours = _colours(target_axis)
    indices, positions = grid.terraced()
    ax.plot_surface(
        *np.meshgrid(*_coordinates_in_3d(positions, surface), indexing="ij"),
        grid.transformed[np.ix_(*indices)],
        rcount=_MOST_MESH_LINES,
        ccount=_MOST_MESH_LINES,
        cmap=colours.cmap,
        norm=colours.norm,
        alpha=0.9,
        linewidth=0,
    )

    dot_positions, dot_values = guess_dots(surface)
    if len(dot_values):
        x, y = _coordinates_in_3d(dot_positions, surface)
        ax.plot(x, y, target_axis.transform(dot_values), **_DOT_LOOK)
    for marks in surface.marks:
        x, y = _coordinates_in_3d(mark_positions(marks, surface.axes), surface)
        z = target_axis.transform(mark_levels(marks, target_axis, in_3d=True).values)
        ax.plot(x, y, z, **mark_look(marks, "black"))
    if surface.setting:
        x, y = _coordinates_in_3d(surface.setting.positions[:, None], surface)
        z = target_axis.transform(np.array([surface.setting.prediction]))
        ax.plot(x, y, z, **SETTING_LOOK)

    ticks = round_ticks(
        target_axis.value_at(0), target_axis.value_at(1), most=5, log=target_axis.log
    )
    set_ticks_in_3d(ax.zaxis, ticks, target_axis.log, target_axis.digits)
    ax.set_zlim(target_axis.transformed_at(AXIS_BOTTOM), target_axis.transformed_at(AXIS_TOP))
    x_sign, y_sign = grid.lower_side()
    ax.view_init(elev=25, azim=np.degrees(np.arctan2(1.2 * y_sign, x_sign)))
    ax.set_box_aspect(None, zoom=0.85)


def _coordinates_in_3d(positions: Iterable[Floats], surface: Surface) -> list[Floats]:
    """Return positions along x and y as they are drawn in 3D: on a log axis, their logarithms."""
    return [
        np.log(along_axis) if _is_log(axis) else along_axis
        for along_axis, axis in zip(positions, surface.axes, strict=True)
    ]

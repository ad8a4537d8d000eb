"""Contours, surfaces in 3D, and the matrix."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import matplotlib
import matplotlib.patches
import matplotlib.path
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from optuna_pdp._plotly.axes import colour_ticks, round_ticks
from optuna_pdp._plotly.marks import Hatches, floor_of, heights_of, placed, strips
from optuna_pdp._plotly.surfaces import SurfaceGrid
from optuna_pdp._views.records import MatrixRecord, NumberAxis, Surface, SurfaceRecord, TargetAxis
from optuna_pdp.matplotlib._axes import (
    AS_TYPED,
    inches_of,
    letters_in,
    literal,
    set_parameter_axis,
    set_target_axis,
    set_ticks_in_3d,
    target_label,
)
from optuna_pdp.matplotlib._curves import draw_curve, mark_style, setting_style

_N_CONTOURS = 16


def draw_surface(axes: Any, record: SurfaceRecord) -> None:
    [ax], surface, scale = axes, record.surface, record.scale
    if record.in_3d:
        _raise(ax, surface, scale, _colours(scale))
        ax.set_zlabel(target_label(scale, inches_of(ax, "y") / 2), **AS_TYPED)
    else:
        _flatten(ax, surface, scale, _colours(scale), Hatches())
        _add_colour_bar([ax], scale, [surface], inches_of(ax, "y"))
    for letter, axis in zip("xy", surface.axes, strict=True):
        set_parameter_axis(ax, letter, axis)
    # Until they are drawn, matplotlib 3.8 has 3D ticks far outside, and its layout collapses.
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis) if record.in_3d else ():
        for tick in axis.get_major_ticks():
            tick.label1.set_position((0, 0))


def draw_matrix(axes: Any, record: MatrixRecord) -> None:
    count, hatches, inches = len(record.axes), Hatches(), inches_of(axes[0], "x")
    colours = _colours(record.surface_scale or record.scale)
    for (y, x), ax in np.ndenumerate(np.reshape(axes, (count, count))):
        ax.set_visible(x <= y)
        if y and not ax.get_shared_x_axes().joined(ax, axes[x]):
            ax.sharex(axes[x])
        if x == y:
            if x in record.curves:
                draw_curve(ax, record.curves[x], record.scale, record.caption.trusted, hatches)
            set_target_axis(ax, record.scale, floor_of(record.curves.values()))
            ax.tick_params(left=x == 0, labelleft=x == 0)  # All have the scale of the first.
        elif x < y:
            if (x, y) in record.surfaces:
                _flatten(ax, record.surfaces[x, y], record.scale, colours, hatches, 0.6)
            set_parameter_axis(ax, "y", record.axes[y])
            if x:
                ax.set_ylabel("")
                ax.tick_params(labelleft=False)
    for x, axis in enumerate(record.axes):
        set_parameter_axis(axes[x - count], "x", axis)
        for ax in axes[x:-count:count]:
            ax.tick_params(labelbottom=False)
        if x < count - 1:
            place = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center"}
            name = literal(axis.name, letters_in(inches), 2)
            look = {"fontsize": matplotlib.rcParams["axes.labelsize"], **AS_TYPED}
            look["in_layout"] = x == 0  # Above the others lies an empty cell.
            axes[x * (count + 1)].annotate(name, (0.5, 1), (0, 4), **place, **look)
    axes[0].set_ylabel(target_label(record.scale, max(inches, 0.8)), **AS_TYPED)
    if record.surface_scale:
        _add_colour_bar(
            list(axes), record.surface_scale, record.surfaces.values(), 0.7 * count * inches
        )


def _colours(scale: TargetAxis) -> ScalarMappable:
    return ScalarMappable(Normalize(*scale.colour_range()), matplotlib.rcParams["image.cmap"])


def _add_colour_bar(
    axes: list, scale: TargetAxis, surfaces: Iterable[Surface], inches: float
) -> None:
    bar = axes[0].figure.colorbar(_colours(scale), ax=axes, aspect=30, pad=0.02)
    bar.set_label(target_label(scale, inches), **AS_TYPED)
    places, labels = colour_ticks(scale, [one.mean for one in surfaces], scale.colour_range())
    bar.set_ticks(places, labels=labels)


def _flatten(
    ax: Any, surface: Surface, scale: TargetAxis, colours: Any, hatches: Hatches, shrink: float = 1
) -> None:
    grid, look = SurfaceGrid(surface, scale), {"cmap": colours.cmap, "norm": colours.norm}
    if surface.is_in_cells:
        edges = [_edges(at, axis) for at, axis in zip(grid.axes, surface.axes, strict=True)]
        ax.pcolormesh(*edges, grid.shades.T, rasterized=True, **look)
    else:
        levels = np.linspace(*scale.colour_range(), _N_CONTOURS + 1)
        ax.contourf(*grid.axes, grid.shades.T, levels, extend="both", **look)
    for region in surface.regions:
        (shape, colour), (x, y) = hatches.style(region), strips(surface, region)
        corners = np.column_stack([x, y]).reshape(-1, 6, 2)[:, :5]
        path = matplotlib.path.Path.make_compound_path_from_polys(corners)
        look = {"facecolor": (0.92, 0.92, 0.92, 0.72), "edgecolor": colour, "linewidth": 0}
        ax.add_patch(matplotlib.patches.PathPatch(path, hatch=3 * shape, gid=region.label, **look))
    for marks in surface.marks:
        look = mark_style(marks, "black")
        if marks.status == "feasible":  # Black alone would vanish at the dark end.
            look |= {"markeredgecolor": "white", "markeredgewidth": 0.3, "alpha": 0.7}
        ax.plot(*placed(marks, surface.axes), **look | {"markersize": look["markersize"] * shrink})
    if surface.setting:
        ax.plot(*surface.setting.positions[:, None], **setting_style())
    ax.grid(False)
    ax.use_sticky_edges = False  # The star often stands on a bound.


def _edges(centres: np.ndarray, axis: object) -> np.ndarray:
    is_log = isinstance(axis, NumberAxis) and axis.log
    places = np.pad(np.log(centres) if is_log else centres, 1, "reflect", reflect_type="odd")
    edges = (places[1:] + places[:-1]) / 2
    return np.exp(edges) if is_log else edges


def _raise(ax: Any, surface: Surface, scale: TargetAxis, colours: Any) -> None:
    def along(places: list) -> list:
        logs = (isinstance(axis, NumberAxis) and axis.log for axis in surface.axes)
        return [np.log(at) if log else at for at, log in zip(places, logs, strict=True)]

    grid = SurfaceGrid(surface, scale)
    indices, places = grid.terraced()
    heights, mesh = grid.shades[np.ix_(*indices)], np.meshgrid(*along(places), indexing="ij")
    look = {"cmap": colours.cmap, "norm": colours.norm, "alpha": 0.9, "linewidth": 0}
    ax.plot_surface(*mesh, heights, rcount=200, ccount=200, **look)
    for marks in surface.marks:
        z = scale.heights(heights_of(marks, scale, -0.05)[0])
        ax.plot(*along(placed(marks, surface.axes)), z, **mark_style(marks, "black"))
    if setting := surface.setting:
        z = scale.heights(np.array([setting.prediction]))
        ax.plot(*along(list(setting.positions[:, None])), z, **setting_style())
    ticks = round_ticks(scale.at(0), scale.at(1), 5, scale.log)
    set_ticks_in_3d(ax.zaxis, ticks, scale.log, scale.digits)
    ax.set_zlim(scale.height_at(-0.06), scale.height_at(1.06))
    x, y = grid.lower_side()
    ax.view_init(25, np.degrees(np.arctan2(1.2 * y, x)))
    ax.set_box_aspect(None, zoom=0.85)

"""Contours, surfaces in 3D, and the matrix."""

from __future__ import annotations

from typing import Any

import matplotlib
import matplotlib.patches
import matplotlib.path
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from optuna_pdp._plots.marks import floor_of, heights_of, placed
from optuna_pdp._plots.regions import Hatches, strips
from optuna_pdp._plots.surface_grid import SurfaceGrid
from optuna_pdp._plots.ticks import round_ticks, tick_label
from optuna_pdp._views.elements import NumberAxis, Surface, TargetAxis
from optuna_pdp._views.records import MatrixRecord, SurfaceRecord
from optuna_pdp.matplotlib._axes import (
    AS_TYPED,
    set_numbers,
    set_parameter_axis,
    set_target_axis,
    target_label,
)
from optuna_pdp.matplotlib._curves import draw_curve, mark_style, setting_style

_N_CONTOURS = 16


def draw_surface(part: Any, record: SurfaceRecord, size: tuple[float, float]) -> list:
    surface, scale, colours = record.surface, record.scale, _colours(record.scale)
    ax = part.add_subplot(projection="3d" if record.in_3d else None)
    if record.in_3d:
        _raise(ax, surface, scale, colours)
        ax.set_zlabel(target_label(scale, size[1] / 2), **AS_TYPED)
    else:
        _flatten(ax, surface, scale, colours, Hatches())
        _add_colour_bar(part, [ax], colours, scale, size[1])
    for letter, axis, inches in zip("xy", surface.axes, size, strict=True):
        set_parameter_axis(ax, letter, axis, inches * (0.45 if record.in_3d else 0.7))
    return [ax]


def draw_matrix(part: Any, record: MatrixRecord, size: tuple[float, float]) -> list:
    count, hatches = len(record.axes), Hatches()
    axes = part.add_gridspec(count, count).subplots(sharex="col", squeeze=False)
    inches = (size[0] - 1.1) / count
    colours = _colours(record.surface_scale or record.scale)
    for (y, x), ax in np.ndenumerate(axes):
        ax.set_visible(x <= y)
        if x == y:
            if x in record.curves:
                draw_curve(ax, record.curves[x], record.scale, record.caption.trusted, hatches)
            set_target_axis(ax, record.scale, floor_of(record.curves.values()))
            ax.tick_params(left=x == 0, labelleft=x == 0)  # All have the scale of the first.
        elif x < y:
            if (x, y) in record.surfaces:
                _flatten(ax, record.surfaces[x, y], record.scale, colours, hatches, 0.6)
            set_parameter_axis(ax, "y", record.axes[y], inches * 1.1)
            if x:
                ax.set_ylabel("")
                ax.tick_params(labelleft=False)
        if y == count - 1:
            set_parameter_axis(ax, "x", record.axes[x], inches * 1.1)
    axes[0, 0].set_ylabel(target_label(record.scale, max(inches, 0.8)), **AS_TYPED)
    if record.surface_scale:
        _add_colour_bar(part, list(axes.flat), colours, record.surface_scale, size[1] * 0.7)
    return list(axes)


def _colours(scale: TargetAxis) -> ScalarMappable:
    return ScalarMappable(Normalize(*scale.colour_range()), matplotlib.rcParams["image.cmap"])


def _add_colour_bar(part: Any, axes: list, colours: Any, scale: TargetAxis, inches: float) -> None:
    bar = part.colorbar(colours, ax=axes, aspect=30, pad=0.02)
    bar.set_label(target_label(scale, inches), **AS_TYPED)
    low, high = map(scale.value_of, scale.colour_range())
    ticks = round_ticks(low, high, 5, scale.log, inside=True)
    bar.set_ticks(scale.heights(np.array(ticks)), labels=list(map(tick_label, ticks)))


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
        ax.plot(*placed(marks, surface.axes), **look | {"markersize": look["markersize"] * shrink})
    if surface.setting:
        ax.plot(*surface.setting.positions[:, None], **setting_style())
    ax.grid(False)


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
    set_numbers(ax, "z", round_ticks(scale.at(0), scale.at(1), 5, scale.log), scale.log)
    ax.set_zlim(scale.height_at(-0.06), scale.height_at(1.06))
    x, y = grid.lower_side()
    ax.view_init(25, np.degrees(np.arctan2(1.2 * y, x)))
    ax.set_box_aspect(None, zoom=0.85)

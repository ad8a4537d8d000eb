"""Two parameters: the response surface in 3D, or as a contour."""

from __future__ import annotations

import numpy as np

from optuna_pdp._plots import style
from optuna_pdp._plots.axes import bounded, parameter_axis
from optuna_pdp._plots.marks import on_contour, on_surface
from optuna_pdp._plots.regions import Hatches
from optuna_pdp._plots.scale import colour_axis, target_layout
from optuna_pdp._plots.sheet import NARROWEST, Panel, Section
from optuna_pdp._plots.style import Json, Medium
from optuna_pdp._plots.surface_grid import SurfaceGrid
from optuna_pdp._plots.text import escape_3d
from optuna_pdp._views.elements import Surface, TargetAxis
from optuna_pdp._views.records import SurfaceRecord

_SCENE_AXIS = 260  # its rough length in pixels


def surface_section(record: SurfaceRecord, medium: Medium) -> Section:
    surface, scale = record.surface, record.scale
    colours = colour_axis(scale, style.HEIGHTS, medium)
    section = Section(record, colours=colours)
    if record.in_3d:
        traces = [SurfaceGrid(surface, scale).raised(), *on_surface(surface, scale)]
        section.rows = [[Panel(traces, scene=_scene(surface, scale, medium), below=5)]]
        # Plotly fits a scene to its height, and would crop one that is taller than wide.
        section.row_height, section.left = min(520, 0.9 * ((medium.width or NARROWEST) - 125)), 16
        return section
    section.row_height = 420
    traces = contour_traces(surface, scale, colours, Hatches(), 5)
    x, y = surface.axes
    xaxis = parameter_axis(x, medium, (medium.width or NARROWEST) - 220)
    yaxis = parameter_axis(y, medium, section.row_height, horizontal=False)
    layouts = (bounded(x, xaxis.layout), bounded(y, yaxis.layout))
    section.rows, section.left = [[Panel(traces, *layouts, below=xaxis.depth)]], yaxis.depth
    return section


def contour_traces(
    surface: Surface, scale: TargetAxis, colours: Json, hatches: Hatches, point_size: float
) -> list[Json]:
    grid, points = SurfaceGrid(surface, scale), on_contour(surface, scale, point_size)
    return [grid.flat(colours), *hatches.traces(surface), *points]


def _scene(surface: Surface, scale: TargetAxis, medium: Medium) -> Json:
    axes = {"zaxis": target_layout(scale, medium, _SCENE_AXIS, escaped=escape_3d)}
    for name, parameter in zip(("xaxis", "yaxis"), surface.axes, strict=True):
        axis = parameter_axis(
            parameter, medium, _SCENE_AXIS, horizontal=False, escaped=escape_3d
        ).layout
        del axis["title"]["standoff"], axis["tickangle"]
        axes[name] = axis
    for axis in axes.values():
        axis["tickfont"] = {"size": medium.font_size - 1}
    # Seen from its lower side, a surface does not hide itself.
    heights = np.nan_to_num(surface.mean - np.nanmean(surface.mean))
    x, y = (1 if edges[0].sum() > edges[-1].sum() else -1 for edges in (heights, heights.T))
    camera = {"eye": {"x": 1.3 * x, "y": 1.55 * y, "z": 0.85}, "center": {"z": -0.14}}
    shape = {"aspectmode": "manual", "aspectratio": {"x": 1, "y": 1, "z": 0.75}}
    return {**axes, **shape, "camera": camera}

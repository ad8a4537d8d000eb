"""Two parameters: the response surface in 3D, or as a contour."""

from __future__ import annotations

from optuna_pdp._plots import style
from optuna_pdp._plots.axes import parameter_axis
from optuna_pdp._plots.marks import on_contour, on_surface, with_best_on_top
from optuna_pdp._plots.regions import Hatches
from optuna_pdp._plots.scale import colour_axis, target_layout
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import NARROWEST, Json, Medium
from optuna_pdp._plots.surface_grid import SurfaceGrid
from optuna_pdp._plots.text import escape_3d
from optuna_pdp._views.elements import NumberAxis, Surface, TargetAxis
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
        section.row_height, section.left = min(520, 0.8 * ((medium.width or NARROWEST) - 125)), 16
        return section
    section.row_height = min(420, 0.68 * (medium.width or NARROWEST))
    traces = contour_traces(surface, scale, colours, Hatches(), 5)
    x, y = surface.axes
    xaxis = parameter_axis(x, medium, (medium.width or NARROWEST) - 220)
    yaxis = parameter_axis(y, medium, section.row_height, horizontal=False)
    across, up = (axis.layout | {"showgrid": False} for axis in (xaxis, yaxis))
    section.rows, section.left = [[Panel(traces, across, up, below=xaxis.depth)]], yaxis.depth
    return section


def contour_traces(
    surface: Surface, scale: TargetAxis, colours: Json, hatches: Hatches, point_size: float
) -> list[Json]:
    grid, points = SurfaceGrid(surface, scale), on_contour(surface, scale, point_size)
    return with_best_on_top([grid.flat(colours), *hatches.on_surface(surface), *points])


def _scene(surface: Surface, scale: TargetAxis, medium: Medium) -> Json:
    axes = {"zaxis": target_layout(scale, medium, _SCENE_AXIS, escaped=escape_3d)}
    for name, parameter in zip(("xaxis", "yaxis"), surface.axes, strict=True):
        axis = parameter_axis(
            parameter, medium, _SCENE_AXIS, horizontal=False, escaped=escape_3d
        ).layout
        del axis["title"]["standoff"]
        axis.pop("autotickangles", None)
        if isinstance(parameter, NumberAxis):
            axis.pop("range", None)  # A terrace reaches beyond its value.
        axes[name] = axis
    for axis in axes.values():
        del axis["uirevision"]
        axis["title"]["font"] = {"size": medium.font_size}
        axis["tickfont"] = {"size": medium.font_size - 1}
    x, y = SurfaceGrid(surface, scale).lower_side()
    camera = {"eye": {"x": 1.55 * x, "y": 1.7 * y, "z": 0.9}, "center": {"z": -0.18}}
    shape = {"aspectmode": "manual", "aspectratio": {"x": 1, "y": 1, "z": 0.75}}
    return {**axes, **shape, "camera": camera}

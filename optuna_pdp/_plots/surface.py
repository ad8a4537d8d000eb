"""Two parameters: the response surface in 3D, or as a contour."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._analysis.background import AverageOver, background_of
from optuna_pdp._analysis.dependence import Dependence, dependence, strongest_surfaces
from optuna_pdp._analysis.feasibility import violated_constraints
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._plots import numbers, style
from optuna_pdp._plots.axes import parameter_axis, position_range
from optuna_pdp._plots.caption import caption, sentence_case
from optuna_pdp._plots.field import Field
from optuna_pdp._plots.scale import TargetScale
from optuna_pdp._plots.sheet import NARROWEST, Panel, Section
from optuna_pdp._plots.style import Json, Look
from optuna_pdp._plots.text import escape_3d
from optuna_pdp._plots.trials import Marks

TITLE = "Partial Dependence Surface"
KINDS = ("surface", "contour")
NO_PAIR = "No two parameters vary together, so there is no surface."
_SCENE_AXIS = 260  # its rough length in pixels


def surface_of(
    fitted: Fitted, names: Sequence[str] | None, n_grid: int | None, average_over: AverageOver
) -> Dependence | None:
    if names is None:
        return next(strongest_surfaces(fitted, n_grid, average_over), None)
    space = fitted.table.space
    columns = space.columns(names)
    for column in columns:
        if not space.parameters[column].varies:
            raise ValueError(
                f"{space.names[column]!r} took only one value, so it has no surface. "
                "Pick another parameter."
            )
    return dependence(fitted, columns, n_grid=n_grid, average_over=average_over)


def surface_section(
    fitted: Fitted,
    names: Sequence[str] | None,
    look: Look,
    *,
    n_grid: int | None = None,
    average_over: AverageOver = "trials",
    kind: str = "surface",
) -> Section:
    surface = surface_of(fitted, names, n_grid, average_over)
    if surface is None:
        return Section(fitted.table.target_name, caption(fitted, look, [NO_PAIR]))
    return draw_surface(fitted, surface, look, kind, n_grid, average_over)


def draw_surface(
    fitted: Fitted,
    surface: Dependence,
    look: Look,
    kind: str,
    n_grid: int | None = None,
    average_over: AverageOver = "trials",
) -> Section:
    """`n_grid` and `average_over` are those that the surface was computed with."""
    table = fitted.table
    scale, marks = TargetScale(fitted, [surface.result.mean]), Marks(fitted, look)
    colours = scale.colours(style.HEIGHTS, look)
    remarks = [
        f"{sentence_case(background_of(fitted, average_over).description)} No band.",
        marks.remark(scale if kind == "surface" else None),
        "Blank where the combination cannot occur." if surface.has_gaps else "",
    ]
    section = Section(table.target_name, caption(fitted, look, remarks), colours=colours)
    section.numbers = lambda: numbers.of_surfaces(fitted, [surface])
    if kind == "surface":
        traces = [Field(fitted, surface).raised(), *marks.on_surface(surface.columns, scale)]
        section.rows = [[Panel(traces, scene=_scene(fitted, surface, scale, look), below=5)]]
        # Plotly fits a scene to its height, and would crop one that is taller than wide.
        section.row_height, section.left = min(520, 0.9 * ((look.width or NARROWEST) - 125)), 16
        return section
    section.row_height = 420
    traces = contour_traces(fitted, surface, colours, marks, n_grid, average_over, 5)
    x, y = surface.columns
    xaxis = parameter_axis(table, x, look, (look.width or NARROWEST) - 220)
    yaxis = parameter_axis(table, y, look, section.row_height, horizontal=False)
    layouts = (bounded(fitted, x, xaxis.layout), bounded(fitted, y, yaxis.layout))
    section.rows, section.left = [[Panel(traces, *layouts, below=xaxis.depth)]], yaxis.depth
    return section


def contour_traces(
    fitted: Fitted,
    surface: Dependence,
    colours: Json,
    marks: Marks,
    n_grid: int | None,
    average_over: AverageOver,
    point_size: float,
) -> list[Json]:
    field = Field(fitted, surface)
    violated = violated_constraints(fitted, surface.columns, n_grid, average_over)
    points = marks.on_contour(surface.columns, point_size)
    return [field.flat(colours), *field.shading(violated), *points]


def bounded(fitted: Fitted, column: int, axis: Json) -> Json:
    span = position_range(fitted.table, column)
    return {**axis, "range": span, "showgrid": False}


def _scene(fitted: Fitted, surface: Dependence, scale: TargetScale, look: Look) -> Json:
    axes = {"zaxis": scale.axis(look, _SCENE_AXIS, escaped=escape_3d)}
    for name, column in zip(("xaxis", "yaxis"), surface.columns, strict=True):
        axis = parameter_axis(
            fitted.table, column, look, _SCENE_AXIS, horizontal=False, escaped=escape_3d
        ).layout
        del axis["title"]["standoff"], axis["tickangle"]
        axes[name] = axis
    for axis in axes.values():
        axis["tickfont"] = {"size": look.font_size - 1}
    # Seen from its lower side, a surface does not hide itself.
    mean = surface.result.mean
    heights = np.nan_to_num(mean - np.nanmean(mean))
    x, y = (1 if edges[0].sum() > edges[-1].sum() else -1 for edges in (heights, heights.T))
    camera = {"eye": {"x": 1.3 * x, "y": 1.55 * y, "z": 0.85}, "center": {"z": -0.14}}
    shape = {"aspectmode": "manual", "aspectratio": {"x": 1, "y": 1, "z": 0.75}}
    return {**axes, **shape, "camera": camera}

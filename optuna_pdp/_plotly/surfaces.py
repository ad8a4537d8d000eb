"""Two parameters: the response surface in 3D, as filled contours, or as cells.

The corner plot: curves on the diagonal, contours below it.
"""

from __future__ import annotations

import numpy as np

from optuna_pdp._plotly import style
from optuna_pdp._plotly.axes import (
    NARROW,
    colour_axis,
    escape_3d,
    gap_between,
    hover,
    markup,
    parameter_axis,
    target_layout,
    wrap,
)
from optuna_pdp._plotly.curves import curve_traces
from optuna_pdp._plotly.marks import (
    Hatches,
    floor_of,
    hover_lines,
    on_contour,
    on_surface,
    with_best_on_top,
)
from optuna_pdp._plotly.sheet import Panel, Section
from optuna_pdp._plotly.style import NARROWEST, Json, Medium, listed
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.records import (
    ChoiceAxis,
    MatrixRecord,
    NumberAxis,
    Surface,
    SurfaceRecord,
    TargetAxis,
)

_SCENE_AXIS = 260  # its rough length in pixels
_MOST_HOVER_CELLS = 50_000
_MOST_TERRACES = 100
_N_CONTOURS = 16


def surface_section(record: SurfaceRecord, medium: Medium) -> Section:
    surface, scale = record.surface, record.scale
    colours = colour_axis(scale, style.HEIGHTS, medium, [surface.mean], scale.colour_range())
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


class SurfaceGrid:
    """Holds a place for every choice, so that an untried one stays blank."""

    def __init__(self, surface: Surface, scale: TargetAxis) -> None:
        self._parameters = surface.axes
        self._target, self._format = hover(scale.name), f".{scale.digits + 1}g"
        self.axes = [
            np.arange(len(p.labels), dtype=float) if isinstance(p, ChoiceAxis) else positions
            for p, positions in zip(self._parameters, surface.positions, strict=True)
        ]
        self._places = np.ix_(*map(np.searchsorted, self.axes, surface.positions))
        self._values = self._spread(surface.mean)
        self.shades = scale.heights(self._values)
        self._exclusions = np.full(self._values.shape, "", dtype=object)
        self._exclusions[self._places] = surface.exclusions
        gaps = surface.has_gaps
        self._stepped = [
            isinstance(p, ChoiceAxis) or (gaps and p.discrete) for p in self._parameters
        ]
        self._in_cells = surface.is_in_cells

    def flat(self, colours: Json) -> Json:
        trace = {**self._grid(self.shades), **self._hovering(*map(np.arange, self._values.shape))}
        trace |= {"name": "Partial dependence", "coloraxis": None, "hoverongaps": False}
        if self._in_cells:
            return {**trace, "type": "heatmap"}
        step = (colours["cmax"] - colours["cmin"]) / _N_CONTOURS
        levels = {"start": colours["cmin"] + step, "end": colours["cmax"], "size": step}
        line = {"width": 0.5, "color": "rgba(255,255,255,0.5)"}
        contours = {**levels, "coloring": "heatmap"}
        return {**trace, "type": "contour", "contours": contours, "line": line}

    def lower_side(self) -> tuple[int, int]:
        """The signs of x and y from where a surface does not hide itself."""
        heights = np.nan_to_num(self._values - np.nanmean(self._values))
        x, y = (1 if edges[0].sum() > edges[-1].sum() else -1 for edges in (heights, heights.T))
        return x, y

    def terraced(self) -> tuple[list[np.ndarray], list[Floats]]:
        """Indices and places along each axis. A stepped one gets a level terrace for each value."""
        indices, axes = [], []
        for axis, stepped in zip(self.axes, self._stepped, strict=True):
            index = np.arange(len(axis))
            if stepped and len(axis) <= _MOST_TERRACES:
                half = min(0.48 * np.diff(axis).min(), 0.48 * axis[0] if axis[0] > 0 else np.inf)
                index, axis = index.repeat(2), np.add.outer(axis, [-half, half]).ravel()
            indices.append(index)
            axes.append(axis)
        return indices, axes

    def raised(self) -> Json:
        indices, axes = self.terraced()
        shades = listed(self.shades[np.ix_(*indices)].T)
        return {
            "type": "surface",
            "name": "Partial dependence",
            "x": listed(axes[0]),
            "y": listed(axes[1]),
            "z": listed(self._values[np.ix_(*indices)].T),
            **({} if self.shades is self._values else {"surfacecolor": shades}),
            "coloraxis": None,
            "opacity": 0.92,
            **self._hovering(*indices),
        }

    def _spread(self, values: Floats) -> Floats:
        spread = np.full(tuple(map(len, self.axes)), np.nan)
        spread[self._places] = values
        return spread

    def _grid(self, values: Floats) -> Json:
        # Plotly's rows run along y.
        return {"x": listed(self.axes[0]), "y": listed(self.axes[1]), "z": listed(values.T)}

    def _hovering(self, across: np.ndarray, up: np.ndarray) -> Json:
        if self._values.size > _MOST_HOVER_CELLS:
            return {"hoverinfo": "z"}
        xs, ys = map(hover_lines, self._parameters, (self.axes[0][across], self.axes[1][up]))
        text = [
            [
                f"{x}<br>{y}<br>{self._target} = {z:{self._format}}"
                for x, z in zip(xs, row, strict=True)
            ]
            for y, row in zip(ys, self._values[np.ix_(across, up)].T.tolist(), strict=True)
        ]
        exclusions = self._exclusions[np.ix_(across, up)].T
        for row, column in zip(*np.nonzero(exclusions), strict=True):
            text[row][column] += f"<br>{hover(exclusions[row, column])}"
        # An array, because plotly.py would turn each inner list of a surface into one string.
        return {"text": np.array(text, dtype=object), "hoverinfo": "text"}


_GAP, _MARGINS, _SMALLEST_CELL = 18, 230, 90  # pixels
_NO_GRID = {"showgrid": False}
_UNLABELLED = {"title": None, "showticklabels": False}


def matrix_section(record: MatrixRecord, medium: Medium) -> Section:
    size, scale, floor = len(record.axes), record.scale, floor_of(record.curves.values())
    colours, hatches = None, Hatches()
    if shades := record.surface_scale:
        means = [surface.mean for surface in record.surfaces.values()]
        colours = colour_axis(shades, style.HEIGHTS, medium, means, shades.colour_range())
    least = _MARGINS + size * (_SMALLEST_CELL + _GAP)
    width = medium.width or max(NARROWEST, min(_MARGINS + 160 * size, 1000))
    width = max(width, least) if medium.scrolls else width
    pitch = (width - _MARGINS) / size
    # In narrow cells the ticks are turned, and need no room between them.
    gap = _GAP if pitch - _GAP < NARROW else gap_between(record.axes, medium)
    side = pitch - gap
    section = Section(record, n_columns=size, width=width, gap=gap, colours=colours)
    names = [wrap(axis.name, medium.letters(side), 2) for axis in record.axes[:-1]]
    section.above = len(names[0]) * medium.line_height if names else 0
    section.least_width = least
    section.row_height, section.right = min(side, 280), 0 if colours else 70

    for y, up in enumerate(record.axes):
        yaxis = parameter_axis(up, medium, section.row_height, horizontal=False)
        row: list[Panel] = []
        for x, across in enumerate(record.axes[: y + 1]):
            xaxis = parameter_axis(across, medium, side)
            panel = Panel([], xaxis.layout | _NO_GRID, below=xaxis.depth, x_key=x)
            if y < size - 1:
                panel.xaxis, panel.below = panel.xaxis | _UNLABELLED, _GAP
            if x == y < size - 1:  # The foot of a column may be a screen away.
                title = {
                    "text": markup(names[x]),
                    "standoff": 2,
                    "font": {"size": medium.font_size},
                }
                panel.xaxis |= {"side": "top", "title": title}
            if x == y:
                panel.yaxis = target_layout(scale, medium, section.row_height, floor)
                # The title's place belongs to the next column's name.
                panel.yaxis |= {"side": "right"} | ({"title": None} if 0 < x < size - 1 else {})
                panel.y_key = "target"
                if curve := record.curves.get(x):
                    panel.traces = list(hatches.behind_curve(curve, scale, floor))
                    panel.traces += curve_traces(curve, scale, record.caption.trusted)
            else:
                panel.yaxis = yaxis.layout | _NO_GRID | (_UNLABELLED if row else {})
                panel.y_key = y
                section.left = max(section.left, yaxis.depth)
                if (x, y) in record.surfaces and colours is not None:
                    panel.traces = contour_traces(record.surfaces[x, y], scale, colours, hatches, 3)
            # Plotly draws no axes for a panel without a trace.
            panel.traces = panel.traces or [{"type": "scatter", "x": [None], "y": [None]}]
            row.append(panel)
        section.rows.append(row)
    return section

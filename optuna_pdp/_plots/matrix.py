"""The corner plot: curves on the diagonal, contours below it."""

from __future__ import annotations

from optuna_pdp._plots import style
from optuna_pdp._plots.axes import NARROW, gap_between, parameter_axis
from optuna_pdp._plots.curves import curve_traces
from optuna_pdp._plots.marks import floor_of
from optuna_pdp._plots.regions import Hatches
from optuna_pdp._plots.scale import colour_axis, target_layout
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import NARROWEST, Medium
from optuna_pdp._plots.surface import contour_traces
from optuna_pdp._plots.text import markup, wrap
from optuna_pdp._views.records import MatrixRecord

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

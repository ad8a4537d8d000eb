"""The corner plot: curves on the diagonal, contours below it."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence

from optuna_pdp._analysis.background import AverageOver, background_of
from optuna_pdp._analysis.dependence import AbsentError, dependence
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._plots import numbers, style
from optuna_pdp._plots.axes import parameter_axis
from optuna_pdp._plots.caption import caption, describe_band, sentence_case
from optuna_pdp._plots.curves import curve_traces, scale_of
from optuna_pdp._plots.scale import TargetScale
from optuna_pdp._plots.selection import select_columns
from optuna_pdp._plots.sheet import NARROWEST, Panel, Section
from optuna_pdp._plots.style import Look
from optuna_pdp._plots.surface import bounded, contour_traces
from optuna_pdp._plots.trials import Marks

TITLE = "Partial Dependence Matrix"
DEFAULT_SIZE = 6
_LARGEST_SIZE = 10
_GAP = 18
_UNLABELLED = {"title": None, "showticklabels": False}


def matrix_section(
    fitted: Fitted,
    names: Sequence[str] | None,
    look: Look,
    *,
    band: str | None = "auto",
    n_grid: int | None = None,
    average_over: AverageOver = "trials",
) -> Section:
    table = fitted.table
    most = DEFAULT_SIZE if names is None else _LARGEST_SIZE
    columns, omitted = select_columns(fitted, names, most)
    cells = {}
    for x, y in itertools.combinations_with_replacement(columns, 2):
        with contextlib.suppress(AbsentError):
            cells[x, y] = dependence(
                fitted,
                (x,) if x == y else (x, y),
                band=band if x == y else None,
                n_grid=n_grid,
                average_over=average_over,
            )
    if not cells:
        return Section(table.target_name, caption(fitted, look, ["No curve to draw."]))

    size = len(columns)
    scale = scale_of(fitted, [cell for (x, y), cell in cells.items() if x == y])
    means = [cell.result.mean for (x, y), cell in cells.items() if x != y]
    colours = TargetScale(fitted, means).colours(style.HEIGHTS, look) if means else None
    marks = Marks(fitted, look, len(cells))
    has_blanks = len(cells) < size * (size + 1) // 2 or any(c.has_gaps for c in cells.values())
    remarks = [
        f"{sentence_case(background_of(fitted, average_over).description)} "
        + describe_band(fitted, band),
        omitted,
        marks.remark(scale),
        "Blank where parameters never occur together in the averaged rows." if has_blanks else "",
    ]
    width = look.width or max(NARROWEST, 230 + 160 * size)
    side = (width - 230) / size - _GAP
    section = Section(table.target_name, caption(fitted, look, remarks), colours=colours)
    section.numbers = lambda: numbers.of_surfaces(
        fitted, [c for (x, y), c in cells.items() if x != y]
    )
    section.n_columns, section.width, section.gap = size, width, _GAP
    section.row_height, section.right = min(side, 280), 0 if colours else 70

    for y in columns:
        yaxis = parameter_axis(table, y, look, section.row_height, horizontal=False)
        row: list[Panel] = []
        for x in columns[: columns.index(y) + 1]:
            xaxis = parameter_axis(table, x, look, side)
            panel = Panel([], bounded(fitted, x, xaxis.layout), below=xaxis.depth, x_key=x)
            if y != columns[-1]:
                panel.xaxis, panel.below = panel.xaxis | _UNLABELLED, _GAP
            if x == y:
                panel.yaxis = scale.axis(look, section.row_height, marks.floor) | {"side": "right"}
                panel.y_key = "target"
                if (x, y) in cells:
                    panel.traces = curve_traces(fitted, cells[x, y], scale, marks)
            else:
                panel.yaxis = bounded(fitted, y, yaxis.layout) | (_UNLABELLED if row else {})
                panel.y_key = y
                section.left = max(section.left, yaxis.depth)
                if (x, y) in cells and colours is not None:
                    panel.traces = contour_traces(
                        fitted, cells[x, y], colours, marks, n_grid, average_over, 3
                    )
            # Plotly draws no axes for a panel without a trace.
            panel.traces = panel.traces or [{"type": "scatter", "x": [None], "y": [None]}]
            row.append(panel)
        section.rows.append(row)
    return section

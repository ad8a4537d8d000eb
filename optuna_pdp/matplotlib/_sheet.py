"""One figure: its caption, a part for each record, and the legend.

Its width is that of `figure.figsize`; its height follows from what it holds.
"""

from __future__ import annotations

from typing import Any

import matplotlib
import numpy as np
from matplotlib import pyplot

from optuna_pdp._request import Plot
from optuna_pdp._views import records
from optuna_pdp.matplotlib._axes import points_of
from optuna_pdp.matplotlib._comparison import draw_comparison, labels_of
from optuna_pdp.matplotlib._curves import draw_curves, shape_of
from optuna_pdp.matplotlib._importance import draw_importance, draw_interactions
from optuna_pdp.matplotlib._layout import ReflowingLayout
from optuna_pdp.matplotlib._part import Part
from optuna_pdp.matplotlib._surfaces import draw_matrix, draw_surface

_PARTS: dict[type, Any] = {
    records.SurfaceRecord: draw_surface,
    records.MatrixRecord: draw_matrix,
    records.ImportanceRecord: draw_importance,
    records.ComparisonRecord: draw_comparison,
    records.InteractionsRecord: draw_interactions,
}


class AxesArray(np.ndarray):
    """An array of axes that has their `figure`, as a single one does."""

    @property
    def figure(self) -> Any:
        return self.flat[0].figure


def draw(plot: Plot) -> Any:
    width, em = matplotlib.rcParams["figure.figsize"][0], points_of("font.size") / 72
    drawn = [record for record in plot.records if not record.is_empty]
    heights = [_height(record, width, em, plot.n_cols) for record in drawn] or [1.0]
    figure = pyplot.figure(figsize=(width, sum(heights)), layout="constrained")
    places = figure.add_gridspec(len(heights), height_ratios=heights)
    parts = [Part(figure, places[index]) for index in range(len(heights))]
    axes = []
    for part, record, height in zip(parts, drawn, heights, strict=False):
        if isinstance(record, records.CurvesRecord):
            axes += draw_curves(part, record, (width, height), plot.n_cols)
        else:
            axes += _PARTS[type(record)](part, record, (width, height))
    if not axes:
        axes = [figure.add_subplot()]
        axes[0].axis("off")
    layout = ReflowingLayout(plot, np.ravel(axes))
    figure.set_figheight(sum(heights) + layout.write(figure))
    figure.set_layout_engine(layout)
    is_single = np.size(axes) == 1 and not np.ndim(axes[0])
    return axes[0] if is_single else np.array(axes, dtype=object).view(AxesArray)


def _height(record: records.Record, width: float, em: float, n_cols: int | None) -> float:
    if isinstance(record, records.CurvesRecord):
        n_rows, n_cols = shape_of(record, width, n_cols)
        return n_rows * (min(0.7 * (width - 0.6) / n_cols, 2.6) + 4.5 * em)
    if isinstance(record, records.ImportanceRecord):
        return (3.4 * len(record.names) + 5) * em
    if isinstance(record, records.ComparisonRecord):
        return (len(record.steps) * (max(map(len, labels_of(record))) + 0.6) + 5) * em
    if isinstance(record, records.InteractionsRecord):
        return max(0.8 * width, (1.3 * len(record.names) + 10) * em)
    return width * (0.9 if isinstance(record, records.MatrixRecord) else 0.8)

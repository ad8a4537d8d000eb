"""One figure: its caption, a part for each record, and the legend.

Its width is that of `figure.figsize`; its height follows from what it holds.
"""

from __future__ import annotations

import math
from typing import Any

import matplotlib
import numpy as np
from matplotlib import pyplot

from optuna_pdp._plots.captions import caption_lines
from optuna_pdp._plots.style import WARNING
from optuna_pdp._plots.text import width_of
from optuna_pdp._request import Plot
from optuna_pdp._views import records
from optuna_pdp.matplotlib._axes import AS_TYPED, letters_in, literal, points_of
from optuna_pdp.matplotlib._curves import draw_curves, shape_of
from optuna_pdp.matplotlib._importance import draw_importance, draw_interactions
from optuna_pdp.matplotlib._surfaces import draw_matrix, draw_surface

_CAPTION_SHARE = 0.75  # of the font size
_PARTS: dict[type, Any] = {
    records.SurfaceRecord: draw_surface,
    records.MatrixRecord: draw_matrix,
    records.ImportanceRecord: draw_importance,
    records.InteractionsRecord: draw_interactions,
}


def draw(plot: Plot) -> Any:
    width, em = matplotlib.rcParams["figure.figsize"][0], points_of("font.size") / 72
    drawn = [record for record in plot.records if not record.is_empty]
    heights = [_height(record, width, em, plot.n_cols) for record in drawn] or [1.0]
    figure = pyplot.figure(figsize=(width, sum(heights)), layout="constrained")
    parts = (
        figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        if drawn[1:]
        else [figure]
    )
    axes = []
    for part, record, height in zip(parts, drawn, heights, strict=False):
        if isinstance(record, records.CurvesRecord):
            axes += draw_curves(part, record, (width, height), plot.n_cols)
        else:
            axes += _PARTS[type(record)](part, record, (width, height))
    if not axes:
        axes = [figure.add_subplot()]
        axes[0].axis("off")
    n_lines = _add_caption(figure, plot, width) + _add_legend(figure, np.ravel(axes), width)
    figure.set_figheight(sum(heights) + 1.3 * _CAPTION_SHARE * em * n_lines)
    return axes[0] if np.size(axes) == 1 and not np.ndim(axes[0]) else np.array(axes, dtype=object)


def _height(record: records.Record, width: float, em: float, n_cols: int | None) -> float:
    if isinstance(record, records.CurvesRecord):
        n_rows, n_cols = shape_of(record, width, n_cols)
        return n_rows * (min(0.7 * (width - 0.6) / n_cols, 2.6) + 4.5 * em)
    if isinstance(record, records.ImportanceRecord):
        return (2.4 * len(record.names) + 5) * em
    if isinstance(record, records.InteractionsRecord):
        return max(0.8 * width, (1.3 * len(record.names) + 10) * em)
    return width * (0.9 if isinstance(record, records.MatrixRecord) else 0.8)


def _add_caption(figure: Any, plot: Plot, width: float) -> int:
    letters = int(letters_in(width, "font.size") / _CAPTION_SHARE * 1.08)
    lines = list(caption_lines(plot.records, plot.caption, max(letters, 70)))
    if not lines:
        return 0
    text = "\n".join(literal(line, letters) for line, _ in lines)
    look = {"color": WARNING} if any(is_warning for _, is_warning in lines) else {}
    size = _CAPTION_SHARE * points_of("font.size")
    figure.suptitle(text, x=0.01, ha="left", fontsize=size, wrap=True, **look, **AS_TYPED)
    return text.count("\n") + 1


def _add_legend(figure: Any, axes: np.ndarray, width: float) -> int:
    entries: dict[str, Any] = {}
    for artist in (artist for ax in axes for artist in ax.get_children()):
        is_line = getattr(artist, "get_linestyle", lambda: "None")() != "None"
        if artist.get_gid() and (is_line or artist.get_gid() not in entries):
            entries[artist.get_gid()] = artist
        artist.set_gid(None)
    if not entries:
        return 0
    room = letters_in(width, "font.size") / _CAPTION_SHARE
    n_cols = max(
        1, min(len(entries), int(room / (min(np.mean(list(map(width_of, entries))) + 5, 34) + 3)))
    )
    look = {
        "fontsize": _CAPTION_SHARE * points_of("font.size"),
        "frameon": False,
        "columnspacing": 1,
    }
    legend = figure.legend(
        entries.values(), ["-"] * len(entries), loc="outside lower center", ncols=n_cols, **look
    )
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set(text=literal(name, 34, 1), **AS_TYPED)
    return math.ceil(len(entries) / n_cols) + 2

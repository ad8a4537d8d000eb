"""The axes of a plot, in a figure of its own or in the user's, with the caption and the legend.

A figure of its own has the width of `figure.figsize`; its height follows from what it holds.
"""

from __future__ import annotations

import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.layout_engine import ConstrainedLayoutEngine

from optuna_pdp._plotly.axes import width_of
from optuna_pdp._plotly.sheet import caption_lines
from optuna_pdp._plotly.style import WARNING
from optuna_pdp._request import Plot, prepare
from optuna_pdp._utils.text import counted
from optuna_pdp._views import records
from optuna_pdp.matplotlib._axes import AS_TYPED, inches_of, letters_in, literal, points_of
from optuna_pdp.matplotlib._bars import (
    draw_comparison,
    draw_importance,
    draw_interactions,
    labels_of,
)
from optuna_pdp.matplotlib._curves import CURVE, draw_curves
from optuna_pdp.matplotlib._surfaces import draw_matrix, draw_surface

_DRAWINGS: dict[type, Any] = {
    records.CurvesRecord: draw_curves,
    records.OverlayRecord: draw_curves,
    records.SurfaceRecord: draw_surface,
    records.MatrixRecord: draw_matrix,
    records.ImportanceRecord: draw_importance,
    records.ComparisonRecord: draw_comparison,
    records.InteractionsRecord: draw_interactions,
}
_WITH_NAMES_BESIDE = (records.ImportanceRecord, records.ComparisonRecord)
_PANEL_EMS = 9.35  # the narrowest panel of curves, in font sizes
_SMALL = 0.75  # the caption and the legend, in font sizes
_LONGEST_ENTRY, _HANDLE = 34, 4.5  # letters
_LEGEND = {"loc": "outside lower center", "frameon": False, "borderpad": 0, "borderaxespad": 0.2}
_LEGEND |= {"handlelength": 1.3, "handletextpad": 0.4, "columnspacing": 0.8, "labelspacing": 0.25}


class AxesArray(np.ndarray):
    """An array of axes that has their `figure`, as a single one does."""

    @property
    def figure(self) -> Any:
        return self.flat[0].figure


def draw(view: str, arguments: Mapping[str, Any]) -> Any:
    """From the arguments of a public plot function, by their names."""
    given = _checked_axes(arguments["ax"])
    plot = prepare(view, arguments)
    drawn = [record for record in plot.records if not record.is_empty]
    axes = _in_given_axes(plot, drawn, given) if given else _in_a_new_figure(plot, drawn)
    if view == "matrix" and drawn:
        return np.vstack([np.reshape(own, (math.isqrt(len(own)), -1)) for own in axes]).view(
            AxesArray
        )
    flat = np.concatenate(axes)
    return flat[0] if len(flat) == 1 else flat.view(AxesArray)


def _checked_axes(ax: Any) -> list[Any]:
    given = [] if ax is None else list(np.ravel(np.array(ax, dtype=object)))
    if ax is not None and not (given and all(isinstance(one, Axes) for one in given)):
        raise TypeError(
            f"ax must be a matplotlib Axes or a sequence of them, not {ax!r:.60}. "
            "Get them from pyplot.subplots(), or leave ax out."
        )
    return given


def _in_a_new_figure(plot: Plot, drawn: Sequence[records.Record]) -> list[Any]:
    width, usual = matplotlib.rcParams["figure.figsize"]
    heights = [_height(record, width, plot.n_cols) for record in drawn] or [1.0]
    figure = pyplot.figure(figsize=(width, sum(heights)), layout="constrained")
    axes = _add_axes(figure, figure.add_gridspec()[0], plot, drawn, width)
    if not drawn:
        axes = [[figure.add_subplot(frame_on=False, xticks=[], yticks=[])]]
    entries = _fill(drawn, axes)
    entries.pop(CURVE, None)  # It goes without saying, and a legend's room is short.
    layout = _ReflowingLayout(plot, entries)
    height = sum(heights) + layout.write(figure)
    is_one_curve = len(figure.axes) == 1 and any(isinstance(r, records.CurvesRecord) for r in drawn)
    figure.set_figheight(min(height, usual) if is_one_curve else height)
    figure.set_layout_engine(layout)
    return axes


def _in_given_axes(plot: Plot, drawn: Sequence[records.Record], given: list[Any]) -> list[Any]:
    """Without a legend, since only the user knows where it has room."""
    first, counts = given[0], [_n_panels(record) for record in drawn]
    left, needs_3d = first.bbox.x0, any(map(_is_in_3d, drawn))
    width = 1.1 * (max(ax.bbox.x1 for ax in given) - left) / first.figure.dpi
    if len(given) == sum(counts) and all((ax.name == "3d") == needs_3d for ax in given):
        axes = np.split(np.array(given, dtype=object), np.cumsum(counts)[:-1])
    elif drawn and len(given) > 1:
        raise ValueError(
            f"ax has {len(given)} axes, but this plot has {counted(sum(counts), 'panel')} in "
            f"{'3D' if needs_3d else '2D'}. Give as many, or one Axes as the room for all."
        )
    elif not first.axison:
        raise ValueError("ax is switched off, as it is once it holds other panels. Give a new one.")
    else:
        first.set_axis_off()
        box = dict(
            zip(("left", "bottom", "right", "top"), first.get_position().extents, strict=True)
        )
        place = first.get_subplotspec() or first.figure.add_gridspec(**box)[0]
        axes = _add_axes(first.figure, place, plot, drawn, width) or [[first]]
    _fill(drawn, axes)
    record, size = plot.records[0], _small_size(width)
    room = 0.6 if isinstance(record, _WITH_NAMES_BESIDE) else 1
    caption, look = _caption(plot, room * width, size)
    if caption:  # A matrix has a name over its first panel.
        pad = 6 + 2.6 * points_of("axes.labelsize") * isinstance(record, records.MatrixRecord)
        axes[0][0].set_title(caption, loc="left", pad=pad, **look)
    return axes


def _add_axes(
    figure: Any, place: Any, plot: Plot, drawn: Sequence[records.Record], width: float
) -> list[Any]:
    """For each record its axes, row by row. Subfigures would keep `.figure` from being saved."""
    heights, found = [_height(record, width, plot.n_cols) for record in drawn] or [1.0], []
    room = {} if figure.figure.get_layout_engine() else {"hspace": 0.6}  # for the axes' labels
    parts = place.subgridspec(len(heights), 1, height_ratios=heights, **room)
    for index, record in enumerate(drawn):
        n_rows, n_cols = _shape(record, width, plot.n_cols)
        grid, own = parts[index].subgridspec(n_rows, n_cols, **room), []
        for cell in range(_n_panels(record)):
            own.append(
                figure.add_subplot(grid[cell], projection="3d" if _is_in_3d(record) else None)
            )
            if cell and isinstance(record, records.CurvesRecord):
                own[cell].sharey(own[0])
                own[cell].tick_params(labelleft=cell % n_cols == 0)
        found.append(own)
    return found


def _fill(drawn: Sequence[records.Record], axes: list[Any]) -> dict[str, Any]:
    """Labels and returns one artist for each entry of a legend. A user's axes may hold others."""
    before = {artist for ax in np.concatenate(axes) for artist in ax.get_children()}
    for record, own in zip(drawn, axes, strict=False):
        _DRAWINGS[type(record)](own, record)
    entries: dict[str, Any] = {}
    for artist in (artist for ax in np.concatenate(axes) for artist in ax.get_children()):
        if artist not in before and (name := artist.get_gid()):
            entries.setdefault(name, artist).set_label(literal(name, _LONGEST_ENTRY, 1))
            artist.set_gid(None)
    return entries


def _is_in_3d(record: records.Record) -> bool:
    return isinstance(record, records.SurfaceRecord) and record.in_3d


def _n_panels(record: records.Record) -> int:
    if isinstance(record, records.CurvesRecord):
        return len(record.panels)
    return len(record.axes) ** 2 if isinstance(record, records.MatrixRecord) else 1


def _shape(record: records.Record, width: float, n_cols: int | None) -> tuple[int, int]:
    count = _n_panels(record)
    if not isinstance(record, records.CurvesRecord):
        return math.isqrt(count), math.isqrt(count)
    most = max(1, int(72 * (width - 0.6) / (_PANEL_EMS * points_of("font.size"))))
    n_cols = min(n_cols or math.ceil(count / math.ceil(count / min(most, 4))), count)
    return math.ceil(count / n_cols), n_cols


def _height(record: records.Record, width: float, n_cols: int | None) -> float:
    em = points_of("font.size") / 72
    if isinstance(record, records.CurvesRecord):
        n_rows, n_cols = _shape(record, width, n_cols)
        return n_rows * (min(0.7 * (width - 0.6) / n_cols, 2.6) + 4.5 * em)
    if isinstance(record, records.ImportanceRecord):
        return (4 * len(record.names) + 5) * em
    if isinstance(record, records.ComparisonRecord):
        return (len(record.steps) * (max(map(len, labels_of(record))) + 0.6) + 5) * em
    if isinstance(record, records.InteractionsRecord):
        return max(0.8 * width, (1.3 * len(record.names) + 10) * em)
    return width * (0.9 if isinstance(record, records.MatrixRecord) else 0.8)


def _small_size(width: float) -> float:
    """Of the caption and the legend, in points. In one column of a paper it is about 6."""
    return min(_SMALL * points_of("font.size"), max(6.0, 1.8 * width))


def _letters(width: float, size: float) -> int:
    return max(20, int(72 * width / (0.555 * size)))


def _caption(plot: Plot, width: float, size: float) -> tuple[str, dict[str, Any]]:
    """Its text and its look."""
    lines = list(caption_lines(plot.records, plot.caption, _letters(width, size)))
    look = {"color": WARNING} if any(is_warning for _, is_warning in lines) else {}
    text = "\n".join(literal(line, _letters(width, size)) for line, _ in lines)
    return text, {**look, **AS_TYPED, "fontsize": size}


class _ReflowingLayout(ConstrainedLayoutEngine):
    """Writes the caption and the legend again if `set_size_inches` has changed the width."""

    def __init__(self, plot: Plot, entries: dict[str, Any]) -> None:
        super().__init__()
        self._plot, self._entries, self._largest = plot, entries, _small_size(math.inf)
        self._width, self._caption = 0.0, ""
        self._fitted_size: tuple[float, ...] = ()
        self._legend: Any = None

    def execute(self, fig: Any) -> Any:
        if fig.get_figwidth() != self._width:
            self.write(fig)
        if (size := tuple(fig.get_size_inches())) != self._fitted_size:
            self._fitted_size = size
            super().execute(fig)
            for ax in fig.axes:
                _fit_labels(ax)
        return super().execute(fig)

    def write(self, figure: Any) -> float:
        """Returns the inches that they take. What the user has replaced or removed stays so."""
        n_lines, self._width = 0, figure.get_figwidth()
        size = min(self._largest, _small_size(self._width))
        caption, look = _caption(self._plot, self._width, size)
        if caption and figure.get_suptitle() == self._caption:
            figure.suptitle(caption, x=0.01, ha="left", wrap=True, **look)
            self._caption, n_lines = caption, caption.count("\n") + 1
        if self._entries and (self._legend is None or self._legend in figure.legends):
            n_lines += self._write_legend(figure, size)
        return 1.3 * n_lines * size / 72

    def _write_legend(self, figure: Any, size: float) -> int:
        entries, room = self._entries, _letters(self._width, size)
        widths = [min(width_of(name), _LONGEST_ENTRY) + _HANDLE for name in entries]
        n_cols = len(entries)
        while n_cols > 1 and sum(map(max, np.array_split(widths, n_cols))) > room:
            n_cols -= 1
        if self._legend:
            self._legend.remove()
        self._legend = figure.legend(
            entries.values(), ["-"] * len(entries), ncols=n_cols, fontsize=size, **_LEGEND
        )
        for text, name in zip(self._legend.get_texts(), entries, strict=True):
            text.set(text=literal(name, _LONGEST_ENTRY, 1), **AS_TYPED)
        return math.ceil(len(entries) / n_cols) + 1


def _fit_labels(ax: Any) -> None:
    """Turns ticks that touch, and breaks a title that is far longer than its axis."""
    if ax.name == "3d":
        return
    boxes = [label.get_window_extent() for label in ax.get_xticklabels() if label.get_text()]
    if any(a.padded(2).overlaps(b) for a, b in itertools.pairwise(boxes)):
        ax.tick_params(axis="x", labelrotation=90)
    title, letters = ax.yaxis.label, letters_in(inches_of(ax, "y"))
    if "\n" not in title.get_text():
        title.set_text(textwrap.fill(title.get_text(), letters, break_long_words=False))

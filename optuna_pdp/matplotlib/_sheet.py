"""The way into the matplotlib back end: the panels of a plot, its caption and its legend.

A plot is drawn in a figure of its own, or in the user's axes. A figure of its own has the width of
`figure.figsize`; its height follows from what it holds. Lengths are in inches, fonts in points.
"""

from __future__ import annotations

import itertools
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from optuna_pdp._request import Plot, PlotRequest, prepare_plot
from optuna_pdp._utils.text import counted
from optuna_pdp._views.across_records import CrossCurvesRecord, CrossImportanceRecord
from optuna_pdp._views.appearance import CURVE_NAME, WARNING, caption_paragraphs, width_of
from optuna_pdp._views.geometry import balanced_row_length
from optuna_pdp._views.records import (
    ComparisonRecord,
    CurvesRecord,
    ImportanceRecord,
    InteractionsRecord,
    MatrixRecord,
    OverlayRecord,
    Record,
    SurfaceRecord,
)
from optuna_pdp.matplotlib._across import draw_cross_curves, draw_cross_importance
from optuna_pdp.matplotlib._axes import (
    AS_TYPED,
    POINTS_PER_INCH,
    font_points,
    inches_along,
    letters_in,
    literal,
)
from optuna_pdp.matplotlib._charts import (
    draw_comparison,
    draw_importance,
    draw_interactions,
    step_labels,
)
from optuna_pdp.matplotlib._curves import draw_curves
from optuna_pdp.matplotlib._surfaces import draw_matrix, draw_surface

Panels = list[Any]  # for each record, its axes, row by row

_DRAWERS: dict[type[Record], Callable[[Any, Any], None]] = {
    CurvesRecord: draw_curves,
    OverlayRecord: draw_curves,
    CrossCurvesRecord: draw_cross_curves,
    CrossImportanceRecord: draw_cross_importance,
    SurfaceRecord: draw_surface,
    MatrixRecord: draw_matrix,
    ImportanceRecord: draw_importance,
    ComparisonRecord: draw_comparison,
    InteractionsRecord: draw_interactions,
}

_TARGET_AXIS_WIDTH = 0.6  # for the ticks and the title at the left of a row of curves
_NARROWEST_PANEL = 9.35  # of curves, in font sizes
_TALLEST_PANEL = 2.6  # of curves, so that one alone does not grow with a wide figure
_MOST_COLUMNS = 4  # of curves, unless the user asks for more
_BESIDE_NAMES = 0.6  # of the width: what is left for a caption where names stand beside the bars

_SMALL_FONT = 0.75  # of the usual size, for the caption and the legend
_SMALLEST_FONT = 6.0  # keeps them legible in one column of a paper
_LONGEST_ENTRY = 34  # letters, which fit in the legend of a narrow figure
_LEGEND_SYMBOL = 4.5  # the room of an entry's symbol and padding, in letters
_LEGEND_LOOK = {
    "loc": "outside lower center",
    "frameon": False,
    "borderpad": 0,
    "borderaxespad": 0.2,
    "handlelength": 1.3,
    "handletextpad": 0.4,
    "columnspacing": 0.8,
    "labelspacing": 0.25,
}


class AxesArray(np.ndarray):
    """An array of axes that has their `figure`, as a single one does."""

    @property
    def figure(self) -> Any:
        """The figure that holds all these axes."""
        return self.flat[0].figure


def draw(request: PlotRequest, ax: Any) -> Any:
    """Draw the requested plot in `ax`, or else in a new figure, and return its axes.

    The result is one `Axes` for a single panel, and otherwise an `AxesArray`. That of a matrix has
    two dimensions, with the matrices of several targets one under the other.
    """
    given_axes = _checked_axes(ax)
    plot = prepare_plot(request)
    records = [record for record in plot.records if not record.is_empty]
    if given_axes:
        panels = _draw_in_given_axes(plot, records, given_axes)
    else:
        panels = _draw_in_new_figure(plot, records)

    if request.view_name == "matrix" and records:
        squares = [np.reshape(axes, (math.isqrt(len(axes)), -1)) for axes in panels]
        return np.vstack(squares).view(AxesArray)
    all_axes = np.concatenate(panels)
    return all_axes[0] if len(all_axes) == 1 else all_axes.view(AxesArray)


def _checked_axes(ax: Any) -> list[Any]:
    """Return the argument `ax` as a flat list of axes, which is empty for None."""
    if ax is None:
        return []
    axes = list(np.ravel(np.array(ax, dtype=object)))
    if not axes or not all(isinstance(item, Axes) for item in axes):
        raise TypeError(
            f"ax must be a matplotlib Axes or a sequence of them, not {ax!r:.60}. "
            "Get them from pyplot.subplots(), or leave ax out."
        )
    return axes


def _draw_in_new_figure(plot: Plot, records: Sequence[Record]) -> Panels:
    """Draw the records in a figure of their own, with a caption and a legend."""
    width, usual_height = matplotlib.rcParams["figure.figsize"]
    panels_height = sum(_heights(records, width, plot.n_cols))
    figure = pyplot.figure(
        figsize=(width, panels_height), layout="constrained", FigureClass=_TightFigure
    )
    panels = _add_panels(figure, figure.add_gridspec()[0], records, width, plot.n_cols)
    if not records:
        panels = [[figure.add_subplot(frame_on=False, xticks=[], yticks=[])]]

    entries = _fill_panels(records, panels)
    entries.pop(CURVE_NAME, None)  # It goes without saying, and a legend's room is short.
    layout = _ReflowingLayout(plot, entries)
    height = panels_height + layout.write_texts(figure)
    has_curves = any(isinstance(record, CurvesRecord) for record in records)
    if has_curves and len(figure.axes) == 1:
        height = min(height, usual_height)
    figure.set_figheight(height)
    figure.set_layout_engine(layout)
    return panels


def _draw_in_given_axes(plot: Plot, records: Sequence[Record], given_axes: list[Any]) -> Panels:
    """Draw the records in the user's axes, with the caption as the first panel's left title.

    There is no legend, since only the user knows where it has room.
    """
    first = given_axes[0]
    pixels = max(ax.bbox.x1 for ax in given_axes) - first.bbox.x0
    width = 1.1 * pixels / first.figure.dpi  # with some of the space around them
    panels = _panels_from(given_axes, records, width, plot.n_cols)
    _fill_panels(records, panels)

    first_record = plot.records[0]
    caption_width = width
    if isinstance(first_record, (ImportanceRecord, ComparisonRecord)):
        caption_width = _BESIDE_NAMES * width
    caption, look = _caption(plot, caption_width, _small_font_size(width))
    if caption:
        pad = 6.0  # points
        if isinstance(first_record, MatrixRecord):  # It has a name over its first panel.
            pad += 2.6 * font_points("axes.labelsize")
        panels[0][0].set_title(caption, loc="left", pad=pad, **look)
    return panels


def _panels_from(
    given_axes: list[Any], records: Sequence[Record], width: float, n_cols: int | None
) -> Panels:
    """Return the user's axes as the panels if they suit, or else new panels in place of the one."""
    counts = [_n_panels(record) for record in records]
    needs_3d = any(map(_is_in_3d, records))
    are_of_the_right_kind = all((ax.name == "3d") == needs_3d for ax in given_axes)
    if len(given_axes) == sum(counts) and are_of_the_right_kind:
        return np.split(np.array(given_axes, dtype=object), np.cumsum(counts)[:-1])
    if records and len(given_axes) > 1:
        raise ValueError(
            f"ax has {len(given_axes)} axes, but this plot has {counted(sum(counts), 'panel')} in "
            f"{'3D' if needs_3d else '2D'}. Give as many, or one Axes as the room for all."
        )

    room = given_axes[0]
    if not room.axison:
        raise ValueError("ax is switched off, as it is once it holds other panels. Give a new one.")
    room.set_axis_off()
    left, bottom, right, top = room.get_position().extents
    cell = room.get_subplotspec()
    if cell is None:  # It was placed freely, in no grid.
        cell = room.figure.add_gridspec(left=left, bottom=bottom, right=right, top=top)[0]
    return _add_panels(room.figure, cell, records, width, n_cols) or [[room]]


def _add_panels(
    figure: Any, cell: Any, records: Sequence[Record], width: float, n_cols: int | None
) -> Panels:
    """Add empty panels for the records, one record under the other, in one cell of a grid.

    These are nested grids, since subfigures would keep `.figure` from being saved.
    """
    heights = _heights(records, width, n_cols)
    # Without a layout engine, nothing else makes room for the axes' labels.
    spacing = {} if figure.figure.get_layout_engine() else {"hspace": 0.6}
    sections = cell.subgridspec(len(heights), 1, height_ratios=heights, **spacing)

    panels = []
    for record_index, record in enumerate(records):
        n_rows, n_columns = _grid_shape(record, width, n_cols)
        grid = sections[record_index].subgridspec(n_rows, n_columns, **spacing)
        projection = "3d" if _is_in_3d(record) else None
        axes: list[Any] = []
        for index in range(_n_panels(record)):
            ax = figure.add_subplot(grid[index], projection=projection)
            if axes and isinstance(record, CurvesRecord):
                ax.sharey(axes[0])
                ax.tick_params(labelleft=index % n_columns == 0)
            axes.append(ax)
        panels.append(axes)
    return panels


def _fill_panels(records: Sequence[Record], panels: Panels) -> dict[str, Any]:
    """Draw each record in its panels, and return one artist for each entry of a legend, by name.

    The drawing functions leave an artist's entry in its `gid`. The first artist of each entry gets
    it as its label. Artists that the user's axes held before are left alone.
    """
    all_axes = np.concatenate(panels)
    users_artists = {artist for ax in all_axes for artist in ax.get_children()}
    for record, axes in zip(records, panels, strict=False):
        _DRAWERS[type(record)](axes, record)

    entries: dict[str, Any] = {}
    for ax in all_axes:
        for artist in ax.get_children():
            name = artist.get_gid()
            if not name or artist in users_artists:
                continue
            artist.set_gid(None)
            if name not in entries:
                entries[name] = artist
                artist.set_label(_entry_text(name))
    return entries


def _entry_text(name: str) -> str:
    """Shorten and escape a name for the legend."""
    return literal(name, _LONGEST_ENTRY, most_lines=1)


# The room that a record needs


def _is_in_3d(record: Record) -> bool:
    return isinstance(record, SurfaceRecord) and record.in_3d


def _n_panels(record: Record) -> int:
    """Return how many axes a record needs. A matrix has its whole square."""
    if isinstance(record, CurvesRecord):
        return len(record.panels)
    if isinstance(record, MatrixRecord):
        return len(record.axes) ** 2
    return 1


def _grid_shape(record: Record, width: float, n_cols: int | None) -> tuple[int, int]:
    """Return the rows and columns of a record's panels. `n_cols` is the user's wish, for curves."""
    n_panels = _n_panels(record)
    if not isinstance(record, CurvesRecord):
        side = math.isqrt(n_panels)
        return side, side
    row_points = POINTS_PER_INCH * (width - _TARGET_AXIS_WIDTH)
    n_that_fit = max(1, int(row_points / (_NARROWEST_PANEL * font_points("font.size"))))
    balanced = balanced_row_length(n_panels, min(n_that_fit, _MOST_COLUMNS))
    n_columns = min(n_cols or balanced, n_panels)
    return math.ceil(n_panels / n_columns), n_columns


def _heights(records: Sequence[Record], width: float, n_cols: int | None) -> list[float]:
    """Return the height of each record, or one inch for a figure with nothing to draw."""
    return [_height(record, width, n_cols) for record in records] or [1.0]


def _height(record: Record, width: float, n_cols: int | None) -> float:
    """Return the height of a record's panels, with their ticks and titles."""
    em = font_points("font.size") / POINTS_PER_INCH  # the font size, in inches
    if isinstance(record, CurvesRecord):
        n_rows, n_columns = _grid_shape(record, width, n_cols)
        panel_height = min(0.7 * (width - _TARGET_AXIS_WIDTH) / n_columns, _TALLEST_PANEL)
        return n_rows * (panel_height + 4.5 * em)
    if isinstance(record, CrossImportanceRecord):
        return (2.6 * len(record.names) + 5) * em
    if isinstance(record, ImportanceRecord):
        return ((1 + len(record.shares)) * len(record.names) + 5) * em
    if isinstance(record, ComparisonRecord):
        lines_per_row = max(map(len, step_labels(record))) + 0.6
        return (len(record.steps) * lines_per_row + 5) * em
    if isinstance(record, InteractionsRecord):
        return max(0.8 * width, (1.3 * len(record.names) + 10) * em)
    if isinstance(record, MatrixRecord):
        return 0.9 * width
    return 0.8 * width


# The caption and the legend


def _small_font_size(width: float) -> float:
    """Return the font size of the caption and the legend, which shrinks in a narrow figure."""
    for_this_width = max(_SMALLEST_FONT, 1.8 * width)
    return min(_SMALL_FONT * font_points("font.size"), for_this_width)


def _letters_in_a_line(width: float, font_size: float) -> int:
    """Return how many letters of the caption or the legend fit in a width, but at least twenty."""
    return max(20, int(POINTS_PER_INCH * width / (0.555 * font_size)))


def _caption(plot: Plot, width: float, font_size: float) -> tuple[str, dict[str, Any]]:
    """Return the caption's text, and its properties. If any of it is a warning, all is red."""
    letters = _letters_in_a_line(width, font_size)
    paragraphs = list(caption_paragraphs(plot.records, plot.caption, letters))
    text = "\n".join(literal(paragraph.text, letters) for paragraph in paragraphs)
    look = {**AS_TYPED, "fontsize": font_size}
    if any(paragraph.is_warning for paragraph in paragraphs):
        look["color"] = WARNING
    return text, look


class _TightFigure(Figure):
    """A figure whose own layout is tight already, and outlasts a call of `tight_layout`."""

    def tight_layout(self, *, rect: Any = None, **padding: Any) -> None:
        """Lay the figure out, within `rect` if it is given.

        matplotlib's own method would refuse a colour bar, and put the panels over the legend.
        """
        layout = self.get_layout_engine()
        if not isinstance(layout, _ReflowingLayout):
            super().tight_layout(rect=rect, **padding)
            return
        if rect is not None:
            left, bottom, right, top = rect
            layout.set(rect=(left, bottom, right - left, top - bottom))
        layout.execute(self)


class _ReflowingLayout(ConstrainedLayoutEngine):
    """A constrained layout that fits the texts anew when `set_size_inches` has changed the size."""

    def __init__(self, plot: Plot, entries: dict[str, Any]) -> None:
        super().__init__()
        self._plot = plot
        self._entries = entries
        # From the user's style as it is now, which may have ended when the figure is drawn.
        self._largest_font_size = _small_font_size(math.inf)
        # What was last written and fitted:
        self._width = 0.0
        self._fitted_size: tuple[float, ...] = ()
        self._caption = ""
        self._legend: Any = None

    def execute(self, fig: Any) -> Any:
        """Lay the figure out. matplotlib calls this each time that it draws."""
        if fig.get_figwidth() != self._width:
            self.write_texts(fig)
        size = tuple(fig.get_size_inches())
        if size != self._fitted_size:
            self._fitted_size = size
            super().execute(fig)  # Only then do the panels have the sizes to fit their labels to.
            for ax in fig.axes:
                _fit_labels(ax)
        return super().execute(fig)

    def write_texts(self, figure: Any) -> float:
        """Write the caption and the legend for the figure's width, and return their height.

        What the user has replaced or removed stays so.
        """
        self._width = figure.get_figwidth()
        font_size = min(self._largest_font_size, _small_font_size(self._width))
        n_lines = 0

        caption, look = _caption(self._plot, self._width, font_size)
        is_our_caption = figure.get_suptitle() == self._caption
        if caption and is_our_caption:
            figure.suptitle(caption, x=0.01, ha="left", wrap=True, **look)
            self._caption = caption
            n_lines += caption.count("\n") + 1

        is_our_legend = self._legend is None or self._legend in figure.legends
        if self._entries and is_our_legend:
            n_lines += self._write_legend(figure, font_size)
        return 1.3 * n_lines * font_size / POINTS_PER_INCH

    def _write_legend(self, figure: Any, font_size: float) -> int:
        """Replace the legend with one of as many columns as fit, and return the lines it takes."""
        names = list(self._entries)
        n_columns = _n_legend_columns(names, _letters_in_a_line(self._width, font_size))
        if self._legend:
            self._legend.remove()
        # The names are set afterwards, since matplotlib would drop one that starts with "_".
        placeholders = ["-"] * len(names)
        self._legend = figure.legend(
            self._entries.values(),
            placeholders,
            ncols=n_columns,
            fontsize=font_size,
            **_LEGEND_LOOK,
        )
        for text, name in zip(self._legend.get_texts(), names, strict=True):
            text.set(text=_entry_text(name), **AS_TYPED)
        return math.ceil(len(names) / n_columns) + 1


def _n_legend_columns(names: Sequence[str], letters: int) -> int:
    """Return the most columns in which a legend fits in that many letters, but at least one."""
    widths = [min(width_of(name), _LONGEST_ENTRY) + _LEGEND_SYMBOL for name in names]
    for n_columns in range(len(names), 1, -1):
        columns = np.array_split(widths, n_columns)
        if sum(max(column) for column in columns) <= letters:
            return n_columns
    return 1


def _fit_labels(ax: Any) -> None:
    """Turn a panel's x ticks if they touch, and break a y title that is longer than its axis."""
    if ax.name == "3d":
        return
    boxes = [label.get_window_extent() for label in ax.get_xticklabels() if label.get_text()]
    if any(left.padded(2).overlaps(right) for left, right in itertools.pairwise(boxes)):
        ax.tick_params(axis="x", labelrotation=90)

    title = ax.yaxis.label
    if "\n" not in title.get_text():
        letters = letters_in(inches_along(ax, "y"))
        title.set_text(textwrap.fill(title.get_text(), letters, break_long_words=False))

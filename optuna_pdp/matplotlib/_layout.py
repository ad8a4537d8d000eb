"""The caption, the legend and the tick labels, which follow the figure's width."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.layout_engine import ConstrainedLayoutEngine

from optuna_pdp._plots.captions import caption_lines
from optuna_pdp._plots.style import WARNING
from optuna_pdp._plots.text import width_of
from optuna_pdp._request import Plot
from optuna_pdp.matplotlib._axes import AS_TYPED, literal, points_of

_SMALL = 0.75  # of the font size
_LONGEST_ENTRY = 34  # letters


class ReflowingLayout(ConstrainedLayoutEngine):
    """Writes them again if `set_size_inches` has changed the width."""

    def __init__(self, plot: Plot, axes: Iterable[Any]) -> None:
        super().__init__()
        self._plot, self._axes, self._size = plot, list(axes), _SMALL * points_of("font.size")
        self._entries: dict[str, Any] = {}
        for artist in (artist for ax in self._axes for artist in ax.get_children()):
            is_line = getattr(artist, "get_linestyle", lambda: "None")() != "None"
            if artist.get_gid() and (is_line or artist.get_gid() not in self._entries):
                self._entries[artist.get_gid()] = artist
            artist.set_gid(None)
        self._width, self._caption = 0.0, ""
        self._legend: Any = None

    def execute(self, fig: Any) -> Any:
        if fig.get_figwidth() != self._width:
            self.write(fig)
            super().execute(fig)
            for ax in self._axes:
                _turn_crowded_labels(ax)
        return super().execute(fig)

    def write(self, figure: Any) -> float:
        """Returns the inches that they take. What the user has replaced or removed stays so."""
        self._width = figure.get_figwidth()
        letters = 72 * self._width / (0.6 * self._size)
        n_lines = 0
        if figure.get_suptitle() == self._caption:
            n_lines += self._write_caption(figure, int(1.08 * letters))
        if self._entries and (self._legend is None or self._legend in figure.legends):
            n_lines += self._write_legend(figure, letters)
        return 1.3 * n_lines * self._size / 72

    def _write_caption(self, figure: Any, letters: int) -> int:
        lines = list(caption_lines(self._plot.records, self._plot.caption, max(letters, 70)))
        if not lines:
            return 0
        self._caption = "\n".join(literal(line, letters) for line, _ in lines)
        look = {"color": WARNING} if any(is_warning for _, is_warning in lines) else {}
        look |= AS_TYPED
        figure.suptitle(self._caption, x=0.01, ha="left", fontsize=self._size, wrap=True, **look)
        return self._caption.count("\n") + 1

    def _write_legend(self, figure: Any, letters: float) -> int:
        entries = self._entries
        needed = min(np.mean(list(map(width_of, entries))) + 5, _LONGEST_ENTRY) + 3
        n_cols = max(1, min(len(entries), int(letters / needed)))
        if self._legend:
            self._legend.remove()
        self._legend = figure.legend(
            entries.values(),
            ["-"] * len(entries),
            loc="outside lower center",
            ncols=n_cols,
            fontsize=self._size,
            frameon=False,
            columnspacing=1,
        )
        for text, name in zip(self._legend.get_texts(), entries, strict=True):
            text.set(text=literal(name, _LONGEST_ENTRY, 1), **AS_TYPED)
        return math.ceil(len(entries) / n_cols) + 2


def _turn_crowded_labels(ax: Any) -> None:
    labels = [] if ax.name == "3d" else ax.get_xticklabels()
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    if any(a.padded(2).overlaps(b) for a, b in itertools.pairwise(boxes)):
        ax.tick_params(axis="x", labelrotation=90)

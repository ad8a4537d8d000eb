"""The room that one record has in a figure."""

from __future__ import annotations

from typing import Any


class Part:
    """Offers what is used of a subfigure. With a real one, an axes' `figure` could not be saved."""

    def __init__(self, figure: Any, place: Any) -> None:
        self._figure, self._place = figure, place
        self.colorbar = figure.colorbar

    def add_gridspec(self, n_rows: int, n_cols: int) -> Any:
        return self._place.subgridspec(n_rows, n_cols)

    def add_subplot(self, place: Any = None, **options: Any) -> Any:
        return self._figure.add_subplot(place or self.add_gridspec(1, 1)[0], **options)

"""Hatching over the regions of a surface that are infeasible, or where runs fail."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._plots.style import Json, listed
from optuna_pdp._plots.text import markup, wrap
from optuna_pdp._views.elements import ChoiceAxis, ParameterAxis, Region, Surface

_FINENESS = 120  # strips along an axis
_SHAPES = "/\\|-+"
_VEIL, _INK, _FAILING = "rgba(235,235,235,0.72)", "#444444", "#c62828"


class Hatches:
    """Gives each cause one pattern, in every panel of a figure."""

    def __init__(self) -> None:
        self._shapes: dict[str, str] = {}

    def style(self, region: Region) -> tuple[str, str]:
        """The pattern, and the colour of its lines."""
        if not region.is_infeasible:
            return "x", _FAILING
        return self._shapes.setdefault(
            region.label, _SHAPES[len(self._shapes) % len(_SHAPES)]
        ), _INK

    def traces(self, surface: Surface) -> Iterator[Json]:
        for region in surface.regions:
            (shape, colour), (x, y) = self.style(region), strips(surface, region)
            pattern = {"shape": shape, "fgcolor": colour, "bgcolor": _VEIL, "size": 9}
            yield {
                "type": "scatter",
                "name": markup(wrap(region.label, 44, 1)),
                "x": listed(x),
                "y": listed(y),
                "mode": "none",
                "fill": "toself",
                "fillpattern": {**pattern, "solidity": 0.18},
                "hoverinfo": "skip",
                "showlegend": True,
            }


def strips(surface: Surface, region: Region) -> tuple[Floats, Floats]:
    """The region as closed rectangles, with NaN between them."""
    (across, x_edges), (up, y_edges) = (
        _refined(axis, positions, surface.is_in_cells)
        for axis, positions in zip(surface.axes, surface.positions, strict=True)
    )
    inside = across @ np.nan_to_num(region.margin) @ up.T > 0
    inside &= across @ np.isnan(surface.mean) @ up.T < 0.5
    lines, places = np.nonzero(np.diff(np.pad(inside.T, ((0, 0), (1, 1))), axis=1))
    left, right = x_edges[0, places[::2]], x_edges[1, places[1::2] - 1]
    bottom, top = y_edges[:, lines[::2]]
    gap = np.full(len(left), np.nan)
    corners = ([left, right, right, left, left, gap], [bottom, bottom, top, top, bottom, gap])
    return np.ravel(corners[0], order="F"), np.ravel(corners[1], order="F")


def _refined(axis: ParameterAxis, positions: Floats, in_cells: bool) -> tuple[Floats, Floats]:
    """Weights that interpolate from the grid to finer cells, and those cells' two edges."""
    size = len(positions)
    if isinstance(axis, ChoiceAxis):
        # Between two choices stands a cell that is never inside, in case one there is untried.
        weights = np.eye(size).repeat(2, axis=0) * np.tile([1, 0], size)[:, None]
        return weights, np.array([positions - 0.5, positions + 0.5]).repeat(2, axis=1)
    places = np.linspace(0, size - 1, _FINENESS + 1)
    middles = (places[1:] + places[:-1]) / 2
    weights = np.maximum(1 - np.abs(middles[:, None] - np.arange(size)), 0.0)
    edges = np.interp(places, np.arange(size), np.log(positions) if axis.log else positions)
    if in_cells and size > 1:  # The outer cells reach half a step beyond the grid.
        edges[[0, -1]] += (edges[[0, -1]] - edges[[1, -2]]) * _FINENESS / (size - 1) / 2
    edges = np.exp(edges) if axis.log else edges
    return weights, np.array([edges[:-1], edges[1:]])

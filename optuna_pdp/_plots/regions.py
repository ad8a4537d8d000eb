"""Hatching over the regions of a slice or a surface that are infeasible, or where runs fail."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optuna_pdp._plots.style import GREY, GRID, WARNING, Json, listed
from optuna_pdp._plots.text import LONGEST_ENTRY, markup, wrap
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.elements import ChoiceAxis, Curve, ParameterAxis, Region, Surface, TargetAxis

_FINENESS = 120  # strips along an axis
_SHAPES = "/\\|-+"
_VEIL, _INK, _FAILING = "rgba(235,235,235,0.72)", "#444444", "#c62828"


class Hatches:
    """Gives each cause one pattern, in every panel of a figure."""

    def __init__(self) -> None:
        self._shapes: dict[str, str] = {}

    def style(self, region: Region) -> tuple[str, str]:
        """The pattern, and the colour of its lines."""
        if region.kind != "infeasible":
            return ("x", _FAILING) if region.kind == "failing" else (".", _INK)
        unused = _SHAPES[len(self._shapes) % len(_SHAPES)]
        return self._shapes.setdefault(region.label, unused), _INK

    def on_surface(self, surface: Surface) -> Iterator[Json]:
        for region in surface.regions:
            shape, colour = self.style(region)
            pattern = {"shape": shape, "fgcolor": colour, "bgcolor": _VEIL}
            yield _hatched(region, *strips(surface, region), pattern)

    def behind_curve(self, curve: Curve, scale: TargetAxis, floor: float) -> Iterator[Json]:
        """Without a veil and in mid tones, since the page behind may be light or dark."""
        for region in curve.regions:
            left, right = stretches(curve, region)
            bottom, top = (np.full(len(left), scale.at(share)) for share in (floor, 1.06))
            colour = WARNING if region.kind == "failing" else GREY
            pattern = {"shape": self.style(region)[0], "fgcolor": colour, "bgcolor": GRID}
            trace = _hatched(region, *_rectangles(left, right, bottom, top), pattern)
            yield trace | {"opacity": 0.6}


def _hatched(region: Region, x: Floats, y: Floats, pattern: Json) -> Json:
    solidity = 0.07 if region.kind == "unsure" else 0.18
    return {
        "type": "scatter",
        "name": markup(wrap(region.label, LONGEST_ENTRY, 1)),
        "x": listed(x),
        "y": listed(y),
        "mode": "none",
        "fill": "toself",
        "fillpattern": {**pattern, "size": 9, "solidity": solidity},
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
    inside &= across @ np.isnan(region.margin) @ up.T < 0.5
    lines, places = np.nonzero(np.diff(np.pad(inside.T, ((0, 0), (1, 1))), axis=1))
    left, right = x_edges[0, places[::2]], x_edges[1, places[1::2] - 1]
    return _rectangles(left, right, *y_edges[:, lines[::2]])


def stretches(curve: Curve, region: Region) -> tuple[Floats, Floats]:
    """Where each of the region's stretches along a slice starts, and where it ends."""
    weights, edges = _refined(curve.axis, curve.positions, in_cells=False)
    inside = weights @ np.nan_to_num(region.margin) > 0
    places = np.flatnonzero(np.diff(np.pad(inside, 1)))
    return edges[0, places[::2]], edges[1, places[1::2] - 1]


def _rectangles(left: Floats, right: Floats, bottom: Floats, top: Floats) -> tuple[Floats, Floats]:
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

"""Marks: the feasible, infeasible, best, pruned and failed trials, and the setting of a slice.

Hatching over the regions of a slice or a surface that are infeasible, or where runs fail.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from optuna_pdp._plotly import style
from optuna_pdp._plotly.axes import LONGEST_ENTRY, hover, markup, wrap
from optuna_pdp._plotly.style import GREY, GRID, WARNING, Json, listed
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.records import (
    ChoiceAxis,
    Curve,
    ParameterAxis,
    Region,
    SettingMark,
    Surface,
    TargetAxis,
    TrialMarks,
)

NAMES = {
    "feasible": "Trials",
    "infeasible": "Infeasible trials",
    "recommended": "Recommended",
    "best": "Best trial",
    "pruned": "Pruned trials",
    "failed": "Failed trials",
}
STARRED = ("recommended", "best")
SETTING = "This setting"
HOLLOW = {"symbol": "circle-open", "color": style.INFEASIBLE, "line": {"width": 1}}
_SETTING = {"symbol": "diamond", "color": style.SETTING, "line": {"width": 1.5, "color": "white"}}
_OUTLINE = {"width": 0.6, "color": "white"}
_BEST = {"color": style.BEST, "size": 13, "symbol": "star", "line": {"width": 1, "color": "#444"}}
_STOPPED: dict[str, Json] = {
    "pruned": {"symbol": "line-ns-open", "color": style.SECOND, "size": 7},
    "failed": {"symbol": "x-thin-open", "color": style.WARNING, "size": 5},
}
_AT_LAST_REPORT = {"symbol": "diamond-open", "color": style.SECOND, "size": 4, "opacity": 0.75}
RUG_HEIGHTS = {"pruned": -0.075, "failed": -0.115}  # in shares of the target's range


def floor_of(curves: Iterable[Curve]) -> float:
    """Where the target's axis must start, to leave room for the trials without a value."""
    rugs = (marks.status for curve in curves for marks in curve.marks if marks.values is None)
    return min((RUG_HEIGHTS[status] - 0.03 for status in rugs), default=-0.06)


def along_curve(curve: Curve, scale: TargetAxis) -> Iterator[Json]:
    markers: dict[str, Json] = {"feasible": {"color": style.TRIAL, "size": 4}}
    markers |= {**dict.fromkeys(STARRED, _BEST), "infeasible": {**HOLLOW, "size": 4.5}, **_STOPPED}
    for marks in curve.marks:
        marker = markers[marks.status] if marks.steps is None else _AT_LAST_REPORT
        y, side = heights_of(marks, scale, RUG_HEIGHTS.get(marks.status, 0))
        points = _points(marks, [curve.axis], scale) | {"y": listed(y)}
        fill = "-open" if marks.status == "infeasible" else ""
        for edge, shape in ((0, None), (1, "triangle-up"), (-1, "triangle-down")):
            if len(rows := np.flatnonzero(side == edge)):
                own = {key: [points[key][row] for row in rows] for key in ("x", "y", "text")}
                moved = {"symbol": f"{shape}{fill}", "size": 7, "opacity": 1} if shape else {}
                yield points | own | {"marker": marker | moved}
    if curve.setting:
        yield {**_setting(curve.setting, [curve.axis], scale), "y": [curve.setting.prediction]}


def with_best_on_top(traces: Iterable[Json]) -> list[Json]:
    """Of two marks under the pointer Plotly names the smaller, or else the later. So the star, or
    the setting of a slice, comes last, with an unseen small twin."""
    on_top = (*map(NAMES.get, STARRED), SETTING)
    ordered = sorted(traces, key=lambda trace: trace["name"] in on_top)
    twins = (
        trace
        | {"name": "", "showlegend": False, "legendgroup": trace["name"]}
        | {"marker": {"color": trace["marker"]["color"], "size": 6, "opacity": 0}}
        for trace in ordered
        if trace["name"] in on_top
    )
    return [*ordered, *twins]


def on_contour(surface: Surface, scale: TargetAxis, size: float) -> Iterator[Json]:
    markers = {status: {**marker, "size": size + 1} for status, marker in _STOPPED.items()}
    markers |= {
        "feasible": {"color": "#222", "size": size, "line": _OUTLINE, "opacity": 0.7},
        # White inside, since a grey ring would vanish in some of a contour's colours.
        "infeasible": {"color": "white", "size": size, "line": {"width": 0.8, "color": "#555"}},
        **dict.fromkeys(STARRED, _BEST),
    }
    for marks in sorted(surface.marks, key=lambda marks: marks.status not in _STOPPED):
        yield {**_points(marks, surface.axes, scale), "marker": markers[marks.status]}
    if surface.setting:
        yield _setting(surface.setting, surface.axes, scale)


def on_surface(surface: Surface, scale: TargetAxis) -> Iterator[Json]:
    markers = {s: {"color": m["color"], "symbol": "cross", "size": 3} for s, m in _STOPPED.items()}
    markers |= {
        "feasible": {"color": "#667788", "size": 2.2},
        "infeasible": {**HOLLOW, "size": 3},
        **{status: {**_BEST, "symbol": "diamond", "size": 6} for status in STARRED},
    }
    for marks in surface.marks:
        marker = markers[marks.status]
        z, side = heights_of(marks, scale, -0.05)
        if side.any():
            own = marker.get("symbol", "circle")
            marker = {**marker, "symbol": np.where(side, "square-open", own).tolist()}
        points = _points(marks, surface.axes, scale)
        yield {**points, "type": "scatter3d", "z": listed(z), "marker": marker}
    if surface.setting:
        raised = {"type": "scatter3d", "z": [surface.setting.prediction]}
        yield _setting(surface.setting, surface.axes, scale, size=7) | raised


def hover_lines(axis: ParameterAxis, positions: Floats) -> list[str]:
    name = hover(axis.name)
    if isinstance(axis, ChoiceAxis):
        labels = {at: hover(axis.label(at)) for at in set(positions.tolist())}
        return [f"{name} = {labels[at]}" for at in positions.tolist()]
    return [f"{name} = {axis.label(at)}" for at in positions.tolist()]


def placed(marks: TrialMarks, axes: Sequence[ParameterAxis]) -> list[Floats]:
    """At a choice, spread out by trial number, so that a trial keeps its place as others come."""
    return [
        at
        + isinstance(axis, ChoiceAxis)
        * np.round(0.5 * (marks.trial_numbers * stride % 1) - 0.25, 3)
        for axis, at, stride in zip(axes, marks.positions.T, (0.7549, 0.5698), strict=False)
    ]


def heights_of(marks: TrialMarks, scale: TargetAxis, rug: float) -> tuple[Floats, Floats]:
    """The values to draw, and -1 or 1 for those whose symbol must show that they were moved."""
    if marks.values is None:
        return np.full(len(marks.positions), scale.at(rug)), np.zeros(len(marks.positions))
    values, side = scale.clamp(marks.values)
    return values, side * (marks.status not in STARRED)


def _points(marks: TrialMarks, axes: Sequence[ParameterAxis], scale: TargetAxis) -> Json:
    lines = [[f"Trial {n}" if n >= 0 else "Untried, as predicted" for n in marks.trial_numbers]]
    lines += map(hover_lines, axes, marks.positions.T)
    places = dict(zip("xy", map(listed, placed(marks, axes)), strict=False))
    target, digits = hover(scale.name), scale.digits + 2
    if marks.values is None:
        lines.append([marks.status] * len(marks.positions))
    else:
        lines.append([f"{target} = {value:.{digits}g}" for value in marks.values.tolist()])
    if marks.steps is not None:
        lines.append([f"pruned at step {step:,.0f}" for step in marks.steps.tolist()])
    text = ["<br>".join(parts) for parts in zip(*lines, strict=True)]
    trace = {"type": "scatter", "name": NAMES[marks.status], "mode": "markers", **places}
    return {**trace, "text": text, "hoverinfo": "text", "showlegend": True}


def _setting(
    setting: SettingMark, axes: Sequence[ParameterAxis], scale: TargetAxis, size: float = 11
) -> Json:
    at = setting.positions[:, None]
    lines = [SETTING, *(line for [line] in map(hover_lines, axes, at))]
    lines.append(f"predicted {hover(scale.name)} = {setting.prediction:.{scale.digits + 2}g}")
    return {
        "type": "scatter",
        "name": SETTING,
        "mode": "markers",
        **dict(zip("xy", at.tolist(), strict=False)),
        "marker": {**_SETTING, "size": size},
        "text": ["<br>".join(lines)],
        "hoverinfo": "text",
        "showlegend": True,
    }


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

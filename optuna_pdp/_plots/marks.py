"""Trials as marks: feasible, infeasible, best, pruned and failed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._plots import style
from optuna_pdp._plots.style import Json, listed
from optuna_pdp._plots.text import hover
from optuna_pdp._views.elements import (
    ChoiceAxis,
    Curve,
    ParameterAxis,
    Surface,
    TargetAxis,
    TrialMarks,
)

NAMES = {
    "feasible": "Trials",
    "infeasible": "Infeasible trials",
    "best": "Best trial",
    "pruned": "Pruned trials",
    "failed": "Failed trials",
}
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
    markers = {"feasible": {"color": style.TRIAL, "size": 4}, "infeasible": _infeasible(4.5)}
    markers |= {"best": _BEST, **_STOPPED}
    for marks in curve.marks:
        marker = markers[marks.status] if marks.steps is None else _AT_LAST_REPORT
        y, side = heights_of(marks, scale, RUG_HEIGHTS.get(marks.status, 0))
        if side.any():
            own = marker.get("symbol", "circle")
            symbols = np.array([own, "triangle-up", "triangle-down"])[side.astype(int)]
            marker = {**marker, "symbol": symbols.tolist(), "size": listed(4 + 3 * abs(side))}
            marker = {"opacity": 1, "line": {"width": 0}, **marker}
        yield {**_points(marks, [curve.axis], scale), "y": listed(y), "marker": marker}


def with_best_on_top(traces: Iterable[Json]) -> list[Json]:
    """Of two marks under the pointer Plotly names the smaller, or else the later. So the star
    comes last, with an unseen small twin."""
    ordered = sorted(traces, key=lambda trace: trace["name"] == NAMES["best"])
    stars = [trace for trace in ordered if trace["name"] == NAMES["best"]]
    unseen = {"name": "", "showlegend": False, "legendgroup": NAMES["best"]}
    return [
        *ordered,
        *({**s, **unseen, "marker": {"color": style.BEST, "size": 6, "opacity": 0}} for s in stars),
    ]


def on_contour(surface: Surface, scale: TargetAxis, size: float) -> Iterator[Json]:
    markers = {status: {**marker, "size": size + 1} for status, marker in _STOPPED.items()}
    markers |= {
        "feasible": {"color": "#222", "size": size, "line": _OUTLINE, "opacity": 0.7},
        "infeasible": _infeasible(size),
        "best": _BEST,
    }
    for marks in sorted(surface.marks, key=lambda marks: marks.status not in _STOPPED):
        yield {**_points(marks, surface.axes, scale), "marker": markers[marks.status]}


def on_surface(surface: Surface, scale: TargetAxis) -> Iterator[Json]:
    markers = {s: {"color": m["color"], "symbol": "cross", "size": 3} for s, m in _STOPPED.items()}
    markers |= {
        "feasible": {"color": "#667788", "size": 2.2},
        "infeasible": {"color": style.INFEASIBLE, "size": 2.2},
        "best": {**_BEST, "symbol": "diamond", "size": 6},
    }
    for marks in surface.marks:
        marker = markers[marks.status]
        z, side = heights_of(marks, scale, -0.05)
        if side.any():
            own = marker.get("symbol", "circle")
            marker = {**marker, "symbol": np.where(side, "square-open", own).tolist()}
        points = _points(marks, surface.axes, scale)
        yield {**points, "type": "scatter3d", "z": listed(z), "marker": marker}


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
        return np.full(len(marks.positions), scale.at(rug)), np.zeros(1)
    values, side = scale.clamp(marks.values)
    return values, side * (marks.status != "best")


def _points(marks: TrialMarks, axes: Sequence[ParameterAxis], scale: TargetAxis) -> Json:
    lines = [[f"Trial {number}" for number in marks.trial_numbers.tolist()]]
    lines += map(hover_lines, axes, marks.positions.T)
    places = dict(zip("xy", map(listed, placed(marks, axes)), strict=False))
    target = hover(scale.name)
    if marks.values is None:
        lines.append([marks.status] * len(marks.positions))
    else:
        lines.append([f"{target} = {value:.6g}" for value in marks.values.tolist()])
    if marks.steps is not None:
        lines.append([f"pruned at step {step:,.0f}" for step in marks.steps.tolist()])
    text = ["<br>".join(parts) for parts in zip(*lines, strict=True)]
    trace = {"type": "scatter", "name": NAMES[marks.status], "mode": "markers", **places}
    return {**trace, "text": text, "hoverinfo": "text", "showlegend": True}


def _infeasible(size: float) -> Json:
    return {"color": style.INFEASIBLE, "size": size, "line": {"width": 0.3, "color": "#aaa"}}

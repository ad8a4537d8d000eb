"""Marks: the feasible, infeasible, best, pruned and failed trials, and the setting of a slice."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from optuna_pdp._plots import style
from optuna_pdp._plots.style import Json, listed
from optuna_pdp._plots.text import hover
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.elements import (
    ChoiceAxis,
    Curve,
    ParameterAxis,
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

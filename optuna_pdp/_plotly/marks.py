"""The Plotly traces that lie on or behind a curve or a surface.

They are the marks of trials, the diamond at the setting of a slice, and the hatching over regions
that are infeasible or where runs fail.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from optuna_pdp._plotly.style import GRID, TRIAL_COLOUR, Json, hover_text, legend_text, to_json_list
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.appearance import (
    GREY,
    INFEASIBLE_COLOUR,
    ORANGE,
    SETTING_COLOUR,
    SETTING_NAME,
    STAR_COLOUR,
    STAR_OUTLINE,
    STARRED,
    STATUS_NAMES,
    UNSUPPORTED_NAME,
    WARNING,
    stated,
)
from optuna_pdp._views.geometry import (
    AXIS_TOP,
    Hatches,
    guess_dots,
    mark_levels,
    mark_positions,
    patterned_regions,
    rectangles,
    region_rectangles,
    region_stretches,
)
from optuna_pdp._views.records import (
    Cap,
    ChoiceAxis,
    Curve,
    ParameterAxis,
    Region,
    SettingMark,
    Surface,
    TargetAxis,
    TrialMarks,
)

HOLLOW_MARKER = {"symbol": "circle-open", "color": INFEASIBLE_COLOUR, "line": {"width": 1}}
_STAR = {
    "color": STAR_COLOUR,
    "size": 13,
    "symbol": "star",
    "line": {"width": 1, "color": STAR_OUTLINE},
}
_SETTING = {"symbol": "diamond", "color": SETTING_COLOUR, "line": {"width": 1.5, "color": "white"}}
_AT_LAST_REPORT: Json = {"symbol": "diamond-open", "color": ORANGE, "size": 4, "opacity": 0.75}
_OFF_SCALE_SYMBOLS = {1: "triangle-up", -1: "triangle-down"}

# By the trials' status:
_MARKERS_ON_A_CURVE: dict[str, Json] = {
    "feasible": {"color": TRIAL_COLOUR, "size": 4},
    "infeasible": {**HOLLOW_MARKER, "size": 4.5},
    "pruned": {"symbol": "line-ns-open", "color": ORANGE, "size": 7},
    "failed": {"symbol": "x-thin-open", "color": WARNING, "size": 5},
    **dict.fromkeys(STARRED, _STAR),
}
_MARKERS_IN_3D: dict[str, Json] = {
    "feasible": {"color": "#667788", "size": 2.2},
    "infeasible": {**HOLLOW_MARKER, "size": 3},
    "pruned": {"color": ORANGE, "symbol": "cross", "size": 3},
    "failed": {"color": WARNING, "symbol": "cross", "size": 3},
    **dict.fromkeys(STARRED, _STAR | {"symbol": "diamond", "size": 6}),  # 3D has no star.
}
_STOPPED = ("pruned", "failed")
_NAMES_ON_TOP = {SETTING_NAME, *(STATUS_NAMES[status] for status in STARRED)}

_VEIL = "rgba(235,235,235,0.72)"  # behind a surface's hatching, so that it shows on any colour
_THIN_VEIL = "rgba(235,235,235,0.3)"  # behind the dots of a guess, whose colour must still be read


# Trials, and the setting of a slice


def marks_along_curve(curve: Curve, target_axis: TargetAxis) -> Iterator[Json]:
    """Yield the traces of a curve's trials and setting. Trials off the scale are triangles."""
    for marks in curve.marks:
        is_pruned_report = marks.status == "pruned" and marks.steps is not None
        marker = _AT_LAST_REPORT if is_pruned_report else _MARKERS_ON_A_CURVE[marks.status]
        levels = mark_levels(marks, target_axis)
        trace = _trials_trace(marks, [curve.axis], target_axis)
        trace["y"] = to_json_list(levels.values)
        for side, indices in levels.by_side():
            points = {key: [trace[key][index] for index in indices] for key in ("x", "y", "text")}
            yield trace | points | {"marker": marker | _off_scale_look(side, marks.status)}
    if curve.setting:
        trace = _setting_trace(curve.setting, [curve.axis], target_axis, curve.caps)
        yield trace | {"y": [curve.setting.prediction]}


def _off_scale_look(side: int, status: str) -> Json:
    """Return what changes in the marker of a trial that is off the top (1) or the bottom (-1)."""
    if side == 0:
        return {}
    symbol = _OFF_SCALE_SYMBOLS[side]
    if status == "infeasible":
        symbol += "-open"
    return {"symbol": symbol, "size": 7, "opacity": 1}


def marks_on_contour(surface: Surface, target_axis: TargetAxis, size: float) -> Iterator[Json]:
    """Yield the traces of a flat surface's trials, of `size` pixels, and of its setting."""
    white_outline = {"width": 0.6, "color": "white"}
    markers: dict[str, Json] = {
        "feasible": {"color": "#222", "size": size, "line": white_outline, "opacity": 0.7},
        # White inside, since a grey ring would vanish in some of a contour's colours.
        "infeasible": {"color": "white", "size": size, "line": {"width": 0.8, "color": "#555"}},
        **{status: _MARKERS_ON_A_CURVE[status] | {"size": size + 1} for status in _STOPPED},
        **dict.fromkeys(STARRED, _STAR),
    }
    stopped_first = sorted(surface.marks, key=lambda marks: marks.status not in _STOPPED)
    for marks in stopped_first:
        yield _trials_trace(marks, surface.axes, target_axis) | {"marker": markers[marks.status]}
    if surface.setting:
        yield _setting_trace(surface.setting, surface.axes, target_axis, surface.caps)


def marks_in_3d(surface: Surface, target_axis: TargetAxis) -> Iterator[Json]:
    """Yield the 3D traces of a surface's trials and setting. Trials off the scale are squares."""
    for marks in surface.marks:
        marker = _MARKERS_IN_3D[marks.status]
        levels = mark_levels(marks, target_axis, in_3d=True)
        if levels.sides.any():
            symbols = np.where(levels.sides, "square-open", marker.get("symbol", "circle"))
            marker = marker | {"symbol": symbols.tolist()}
        trace = _trials_trace(marks, surface.axes, target_axis)
        yield trace | {"type": "scatter3d", "z": to_json_list(levels.values), "marker": marker}
    if surface.setting:
        trace = _setting_trace(surface.setting, surface.axes, target_axis, surface.caps, size=7)
        yield trace | {"type": "scatter3d", "z": [surface.setting.prediction]}


def dots_in_3d(surface: Surface) -> Iterator[Json]:
    """Yield a trace of dots on the part of a surface that is a guess, if it has one."""
    (x, y), z = guess_dots(surface)
    if len(z):
        yield {
            "type": "scatter3d",
            "name": UNSUPPORTED_NAME,
            "mode": "markers",
            "x": to_json_list(x),
            "y": to_json_list(y),
            "z": to_json_list(z),
            "marker": {"color": "white", "size": 2.5, "line": {"width": 1, "color": STAR_OUTLINE}},
            "hoverinfo": "skip",
            "showlegend": True,
        }


def with_star_on_top(traces: Iterable[Json]) -> list[Json]:
    """Order the traces so that the star, or the setting of a slice, wins the pointer.

    Of two marks under the pointer, Plotly names the smaller, or else the later. So the star comes
    last, with a small invisible twin.
    """
    ordered = sorted(traces, key=lambda trace: trace["name"] in _NAMES_ON_TOP)
    twins = [invisible_twin(trace) for trace in ordered if trace["name"] in _NAMES_ON_TOP]
    return ordered + twins


def invisible_twin(trace: Json) -> Json:
    """Return a copy of a trace that has the same hover text, and a small marker that is unseen."""
    marker = {"color": trace["marker"]["color"], "size": 6, "opacity": 0}
    return trace | {"name": "", "showlegend": False, "legendgroup": trace["name"], "marker": marker}


def hover_lines(axis: ParameterAxis, positions: Floats) -> list[str]:
    """Return a line of hover text, "name = value", for each position along a parameter."""
    name = hover_text(axis.name)
    places = positions.tolist()
    if isinstance(axis, ChoiceAxis):
        labels = {place: hover_text(axis.label(place)) for place in set(places)}
        return [f"{name} = {labels[place]}" for place in places]
    return [f"{name} = {axis.label(place)}" for place in places]


def _trials_trace(
    marks: TrialMarks, axes: Sequence[ParameterAxis], target_axis: TargetAxis
) -> Json:
    """Return a trace of trials that still lacks its marker, and its place on the target's axis."""
    coordinates = map(to_json_list, mark_positions(marks, axes))
    return {
        "type": "scatter",
        "name": STATUS_NAMES[marks.status],
        "mode": "markers",
        **dict(zip("xy", coordinates, strict=False)),
        "text": _describe_trials(marks, axes, target_axis),
        "hoverinfo": "text",
        "showlegend": True,
    }


def _describe_trials(
    marks: TrialMarks, axes: Sequence[ParameterAxis], target_axis: TargetAxis
) -> list[str]:
    """Return each trial's hover text: its label, its parameters in this panel, and its result."""
    headings = [hover_text(label) for label in marks.trial_labels]
    lines = [headings]  # Each item holds one line of the text, for every trial.
    lines += map(hover_lines, axes, marks.positions.T)
    if marks.values is None:
        lines.append([marks.status] * len(marks.positions))
    else:
        target = hover_text(target_axis.name)
        digits = target_axis.digits + 2
        lines.append([f"{target} = {value:.{digits}g}" for value in marks.values.tolist()])
    if marks.steps is not None:
        ending = "pruned at" if marks.status == "pruned" else "failed after"
        lines.append([f"{ending} step {step:,.0f}" for step in marks.steps.tolist()])
    return ["<br>".join(trial_lines) for trial_lines in zip(*lines, strict=True)]


def _setting_trace(
    setting: SettingMark,
    axes: Sequence[ParameterAxis],
    target_axis: TargetAxis,
    caps: Sequence[Cap],
    size: float = 11,
) -> Json:
    """Return the diamond at a slice's setting, which still lacks its place on the target's axis."""
    coordinates = setting.positions[:, None]  # for each axis, an array of one position
    lines = [SETTING_NAME]
    for axis, positions in zip(axes, coordinates, strict=True):
        lines += hover_lines(axis, positions)
    digits = target_axis.digits + 2
    lines.append(
        stated(f"predicted {hover_text(target_axis.name)}", setting.prediction, digits, caps)
    )
    return {
        "type": "scatter",
        "name": SETTING_NAME,
        "mode": "markers",
        **dict(zip("xy", coordinates.tolist(), strict=False)),
        "marker": {**_SETTING, "size": size},
        "text": ["<br>".join(lines)],
        "hoverinfo": "text",
        "showlegend": True,
    }


# Hatching


def hatching_on_contour(surface: Surface, hatches: Hatches) -> Iterator[Json]:
    """Yield a hatched trace for each region of a flat surface."""
    for region in patterned_regions(surface):
        hatch = hatches.of(region)
        x, y = region_rectangles(surface, region)
        veil = _THIN_VEIL if region.kind == "guess" else _VEIL
        fill = {"shape": hatch.pattern, "fgcolor": hatch.colour, "bgcolor": veil}
        yield _hatched_trace(region, x, y, fill)


def hatching_behind_curve(
    curve: Curve, target_axis: TargetAxis, floor: float, hatches: Hatches
) -> Iterator[Json]:
    """Yield a hatched trace for each region of a slice, from the axis's `floor` to its top.

    It has no veil and is in mid tones, since the page behind may be light or dark.
    """
    for region in curve.regions:
        left, right = region_stretches(curve, region)
        bottom = np.full(len(left), target_axis.value_at(floor))
        top = np.full(len(left), target_axis.value_at(AXIS_TOP))
        x, y = rectangles(left, right, bottom, top)
        colour = WARNING if region.kind == "failing" else GREY
        fill = {"shape": hatches.of(region).pattern, "fgcolor": colour, "bgcolor": GRID}
        yield _hatched_trace(region, x, y, fill) | {"opacity": 0.6}


def _hatched_trace(region: Region, x: Floats, y: Floats, fill: Json) -> Json:
    """Return a trace that fills the outlines `x`, `y` with a pattern; a light one for doubt."""
    solidity = {"guess": 0.05, "unsure": 0.07}.get(region.kind, 0.18)
    return {
        "type": "scatter",
        "name": legend_text(region.label),
        "x": to_json_list(x),
        "y": to_json_list(y),
        "mode": "none",
        "fill": "toself",
        "fillpattern": {**fill, "size": 9, "solidity": solidity},
        "hoverinfo": "skip",
        "showlegend": True,
    }

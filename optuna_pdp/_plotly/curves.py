"""Draws partial dependence curves with Plotly: one panel for each parameter.

This is the last step from a study to a figure. Nothing is fitted or predicted here. All numbers
come in a `CurvesRecord`, which is plain data, and `curves_section` turns them into dicts:

- A *trace* is Plotly's dict for one line, shape or set of points. `Json` is the type of such dicts.
- A `Panel` is one pair of axes with its traces.
- A `Section` is the rows of panels for one *target*: the objective, or another result of the trials
  that was modelled. The caller stacks the sections, and adds the title, the caption and the legend.
- A `Medium` is where the figure will be shown: its font and, if known, its width. On a *card* of
  Optuna's dashboard the height is fixed too.

The record has a `Curve` for each parameter: the target's predicted `mean` at some `positions` of
that parameter, averaged over the other parameters. A position is a number's value, or 0, 1, 2, ...
for the choices of a categorical parameter. A curve's `axis`, a `ParameterAxis`, has the parameter's
name and range; for a categorical it is a `ChoiceAxis`, with the choices' `labels`. The record's
`TargetAxis` has the target's name and range, and the `digits` that tell its values apart.

From the back to the front, a panel shows:

1. Hatching, where a *slice* is infeasible or its runs fail. A slice is a curve that holds the other
   parameters at one setting, in place of averaging over them.
2. A strip of *grades* under a *retuned* curve, for which the other parameters are tuned anew at
   each position. Each `Stretch` of the strip says whether its values are fine, unsure or worse.
3. *ICE* curves (individual conditional expectation): single curves of which the mean is taken.
4. The *band*: the 95% interval of the mean, from `lower` to `upper`.
5. The trials, as points.
6. The mean. It is dashed if the model is not *trusted*, that is, if it explains no more than noise
   would. It is dotted where it is not `supported`: where few trials are near, or the band is wide.
7. A star at the recommended setting or the best trial; on a slice, a diamond at its setting.

An `OverlayRecord` holds the curves of several studies, which then share the panels.

Plotly reads tags and formulas in any text, so a user's names pass through `hover_text` (for the
label under the pointer) or `legend_text`, which escape them. Arrays pass through `to_json_list`,
which gives a list with None for NaN, and Plotly leaves a gap there. Constants that end in `_NAME`
are the legend's entries. `Floats` is a NumPy array of floats. Lengths are in pixels.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from optuna_pdp._plotly.axes import (
    UNLABELLED,
    colour_axis,
    gap_between,
    parameter_axis,
    target_layout,
)
from optuna_pdp._plotly.marks import (
    hatching_behind_curve,
    hover_lines,
    marks_along_curve,
    with_star_on_top,
)
from optuna_pdp._plotly.sheet import Panel, Section
from optuna_pdp._plotly.style import (
    BAND_COLOUR,
    DASHED_GUIDE,
    DEFAULT_WIDTH,
    ICE_PALETTE,
    STUDY_COLOURS,
    Json,
    Medium,
    hover_text,
    legend_text,
    to_json_list,
)
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.appearance import (
    BAND_NAME,
    BLUE,
    CURVE_NAME,
    GRADE_STYLES,
    GREY,
    STARRED,
    STATUS_NAMES,
    UNSUPPORTED_NAME,
    interval_in_words,
    reached_caps,
    stated,
    width_of,
)
from optuna_pdp._views.geometry import (
    Hatches,
    balanced_row_length,
    dodge,
    ends_of,
    every_choice,
    floor_of,
    strip_level,
    supported_mean,
)
from optuna_pdp._views.records import (
    Cap,
    ChoiceAxis,
    Curve,
    CurvesRecord,
    OverlayRecord,
    ParameterAxis,
    Stretch,
    TargetAxis,
)

_COLUMN_WIDTH = 220  # where the figure may choose its width
_NARROWEST_COLUMN = 210  # where the width is given; it decides how many columns there are
_NARROWEST_COLUMN_ON_A_CARD = 130  # since a card has no height for more rows
_MOST_COLUMNS = 4  # where the width is unknown
_MARGINS = 100  # left and right together
_MARGINS_WITH_A_COLOUR_BAR = 200
_LETTERS_PER_COLUMN = 34  # of choices' labels that stand side by side
_LINE_WIDTH = 2.5
_MOST_MARKED_VALUES = 15  # a discrete number with more is drawn as a plain line
_MOST_LARGE_DOTS = 50  # with more choices, large dots would run together
_GRADES_LEGEND_RANK = 2000  # puts the grades after all other entries, which Plotly ranks 1000
# `STATUS_NAMES` names the trials by how they ended, and `STARRED` lists those that get the star.
_NAMES_OF_TRIALS = {name for status, name in STATUS_NAMES.items() if status not in STARRED}


def curves_section(record: CurvesRecord, medium: Medium) -> Section:
    """Return a panel for each parameter, in rows, all with the same axis for the target."""
    panels = record.panels  # for each panel its curves: one, or one from each overlaid study
    axes = [curves[0].axis for curves in panels]

    section = Section(record, row_height=320 if len(panels) <= 2 else 200)
    section.colour_axis = _ice_colour_axis(record, medium)
    section.gap = gap_between(axes, medium)  # so that the ticks of neighbours do not touch
    margins = _MARGINS_WITH_A_COLOUR_BAR if section.colour_axis else _MARGINS
    section.n_columns, spans = _plan_columns(axes, medium, margins)
    preferred_width = margins + _COLUMN_WIDTH * min(section.n_columns, _MOST_COLUMNS)
    section.width = max(DEFAULT_WIDTH, preferred_width)  # no less than Plotly's default
    # From the left of one column to the left of the next.
    pitch = ((medium.width or section.width) - margins + section.gap) / section.n_columns

    # The target's axis starts below its lowest value, to make room for the strip of grades and for
    # trials without a value. `floor` is that start as a fraction of the range, so it is negative.
    floor = floor_of(record)
    hatches = Hatches()  # remembers which pattern stands for which constraint, across the panels
    free_columns = 0
    for index, (axis, span) in enumerate(zip(axes, spans, strict=True)):
        # These two give an axis's range, ticks and title, to suit its length.
        xaxis = parameter_axis(axis, medium, length=span * pitch - section.gap)
        yaxis = target_layout(record.target_axis, medium, length=section.row_height, floor=floor)
        if span > free_columns:
            section.rows.append([])
            free_columns = section.n_columns
        else:
            yaxis |= UNLABELLED  # Only the first panel of a row has the target's ticks and title.
        free_columns -= span

        traces: list[Json] = []
        for curve in panels[index]:
            traces += hatching_behind_curve(curve, record.target_axis, floor, hatches)
        if isinstance(record, OverlayRecord):
            for curve in panels[index]:
                traces += _overlaid_traces(record, curve)
        else:
            curve = panels[index][0]
            level = strip_level(
                record.target_axis, floor
            )  # the target's value just above the floor
            traces += _grade_traces(record.grades.get(index, ()), axis, level)
            traces += _ice_traces(curve, record.target_axis, section.colour_axis)
            traces += curve_traces(curve, record.target_axis, record.caption.is_trusted)

        # `depth` is the room that the ticks and the title need. Axes of one group zoom together.
        section.rows[-1].append(
            Panel(traces, xaxis.layout, yaxis, room_below=xaxis.depth, span=span, y_group="target")
        )
    return section


def _plan_columns(
    axes: Sequence[ParameterAxis], medium: Medium, margins: int
) -> tuple[int, list[int]]:
    """Return the number of columns in a row, and how many of them each panel spans."""
    most_columns = _MOST_COLUMNS
    if medium.width:
        narrowest = _NARROWEST_COLUMN_ON_A_CARD if medium.is_card else _NARROWEST_COLUMN
        most_columns = max(1, (medium.width - margins) // narrowest)

    if medium.is_card or medium.n_cols:  # `n_cols` is the user's own choice.
        spans = [1] * len(axes)
    else:
        spans = [min(_columns_wanted(axis), most_columns) for axis in axes]

    # Rows of about equal length: five panels stand as three and two, not as four and one.
    balanced = max(*spans, balanced_row_length(sum(spans), most_columns))
    return min(medium.n_cols or balanced, sum(spans)), spans


def _columns_wanted(axis: ParameterAxis) -> int:
    """Return how many columns a panel needs: several for a categorical with many choices."""
    if not isinstance(axis, ChoiceAxis):
        return 1
    longest = max(map(width_of, axis.labels))  # in letters
    # A short label still has a count of trials under it, and a long one is wrapped.
    letters_per_choice = min(max(4, longest), 9) + 1.5
    return math.ceil(len(axis.labels) * letters_per_choice / _LETTERS_PER_COLUMN)


# One curve


def curve_traces(curve: Curve, target_axis: TargetAxis, trusted: bool) -> list[Json]:
    """Return the traces of a curve's band, its trials and its mean, from the back to the front."""
    traces = [_cap_trace(curve, cap) for cap in reached_caps([curve])]
    mean = _mean_trace(curve, trusted)
    if curve.lower is not None and curve.upper is not None:
        if isinstance(curve.axis, ChoiceAxis):  # Nothing lies between choices, so it is error bars.
            mean["error_y"] = {
                "array": to_json_list(curve.upper - curve.mean),
                "arrayminus": to_json_list(curve.mean - curve.lower),
                "color": BLUE,
            }
        else:
            traces.append(_band_trace(curve.positions, curve.lower, curve.upper))
    mean |= {"text": _describe_points(curve, target_axis), "hoverinfo": "text", "showlegend": True}

    traces += marks_along_curve(curve, target_axis)  # the trials, and the star or the diamond
    if curve.is_supported.all():
        traces.append(mean)
    else:
        traces += _split_by_support(mean, curve)
    return with_star_on_top(traces)


def _mean_trace(curve: Curve, trusted: bool) -> Json:
    """Return the mean as a line, or for a categorical as a dot at each choice."""
    n_points = len(curve.positions)
    trace: Json = {
        "type": "scatter",
        "name": CURVE_NAME,
        "x": to_json_list(curve.positions),
        "y": to_json_list(curve.mean),
    }
    if isinstance(curve.axis, ChoiceAxis):
        size = 11 if n_points <= _MOST_LARGE_DOTS else 5
        trace["mode"] = "markers"
        trace["marker"] = {"color": BLUE, "size": size, "line": {"color": "white", "width": 1.5}}
    else:
        # A dashed curve cannot be mistaken for a sure one, even where the caption is cropped.
        dash = "solid" if trusted else "dash"
        has_few_values = curve.axis.discrete and n_points <= _MOST_MARKED_VALUES
        trace["line"] = {"color": BLUE, "width": _LINE_WIDTH, "dash": dash}
        trace["mode"] = "lines+markers" if has_few_values else "lines"
    return trace


def _cap_trace(curve: Curve, cap: Cap) -> Json:
    """Return a level line at a cap that the curve reaches, where it is only a bound."""
    return {
        "type": "scatter",
        "name": cap.label,
        "x": list(ends_of(curve.axis)),
        "y": [cap.level, cap.level],
        "mode": "lines",
        "line": DASHED_GUIDE,
        "hoverinfo": "skip",
        "showlegend": True,
    }


def _describe_points(curve: Curve, target_axis: TargetAxis) -> list[str]:
    """Return the text that appears under the pointer at each of a curve's positions."""
    target = hover_text(target_axis.name)
    digits = target_axis.digits
    texts = hover_lines(curve.axis, curve.positions)  # such as "lr = 0.01"
    for index, mean in enumerate(curve.mean):
        texts[index] += f"<br>{stated(target, mean, digits + 1, curve.caps)}"
        if curve.lower is not None and curve.upper is not None:
            interval = interval_in_words(curve.lower[index], curve.upper[index], digits, curve.caps)
            texts[index] += f"<br>{BAND_NAME}: {interval}"
        if not curve.is_supported[index]:
            texts[index] += f"<br>{UNSUPPORTED_NAME}"
    return texts


def _band_trace(positions: Floats, lower: Floats, upper: Floats) -> Json:
    """Return the band, as one closed shape for each run of positions at which the curve exists."""
    existing = np.flatnonzero(np.isfinite(lower))
    runs = np.split(existing, np.flatnonzero(np.diff(existing) > 1) + 1)
    x: list[float] = []
    y: list[float] = []
    for run in runs:
        # Along the upper edge, back along the lower one, and a gap before the next shape.
        backwards = run[::-1]
        x += [*positions[run], *positions[backwards], np.nan]
        y += [*upper[run], *lower[backwards], np.nan]
    return {
        "type": "scatter",
        "name": BAND_NAME,
        "x": to_json_list(np.array(x[:-1])),
        "y": to_json_list(np.array(y[:-1])),
        "mode": "none",
        "fill": "toself",
        "fillcolor": BAND_COLOUR,
        "hoverinfo": "skip",
        "showlegend": True,
    }


def _split_by_support(mean: Json, curve: Curve) -> list[Json]:
    """Return the whole mean drawn faintly, its supported part over that, and a legend's entry."""
    faint: Json
    if isinstance(curve.axis, ChoiceAxis):
        hollow = {**mean["marker"], "symbol": "circle-open", "line": {"width": 1.5}}
        faint = {"marker": hollow, "mode": "markers"}
    else:
        faint = {"line": {"color": BLUE, "width": 1.5, "dash": "dot"}, "mode": "lines"}
    whole = mean | faint | {"showlegend": False}

    kept_keys = ("type", "x", "mode", "line", "marker")
    supported: Json = {key: mean[key] for key in kept_keys if key in mean}
    supported |= {
        "y": to_json_list(supported_mean(curve)),  # NaN elsewhere
        "hoverinfo": "skip",
        "name": "Supported part",
        "legendgroup": CURVE_NAME,
    }
    legend_entry = _empty_trace(UNSUPPORTED_NAME) | {"showlegend": True} | faint
    return [whole, supported, legend_entry]


def _empty_trace(name: str) -> Json:
    """Return a trace without points, which serves only as an entry of the legend."""
    return {"type": "scatter", "name": name, "x": [None], "y": [None]}


# Several studies in one panel


def _overlaid_traces(record: OverlayRecord, curve: Curve) -> Iterator[Json]:
    """Yield a curve's traces in the colour of its study, under one entry of the legend."""
    # `series` is the study's index. Its caption says whether its own model is trusted.
    study_name, caption = list(record.studies.items())[curve.series]
    entry = legend_text(study_name)
    colour = STUDY_COLOURS[curve.series % len(STUDY_COLOURS)]
    line = {"color": colour, "width": _LINE_WIDTH}
    yield _empty_trace(entry) | {"mode": "lines", "line": line, "showlegend": True}

    for trace in curve_traces(curve, record.target_axis, caption.is_trusted):
        if trace["name"] == UNSUPPORTED_NAME:  # This entry stands for all studies.
            yield recoloured(trace, GREY)
            continue
        trace = recoloured(trace, colour) | {"legendgroup": entry, "showlegend": False}
        if trace["name"] in _NAMES_OF_TRIALS:
            trace["opacity"] = 0.35
        if trace["name"] == BAND_NAME:
            trace |= {"fillcolor": colour, "opacity": 0.2}
        if "text" in trace:
            heading = hover_text(study_name)
            trace["text"] = [f"{heading}<br>{text}" for text in trace["text"]]
        if isinstance(curve.axis, ChoiceAxis):  # At a choice, the studies stand side by side.
            trace["x"] = to_json_list(
                dodge(np.array(trace["x"]), curve.series, len(record.studies))
            )
        yield trace


def recoloured(trace: Json, colour: str) -> Json:
    """Return a copy of a trace whose line, markers and error bars have this colour."""
    parts = [part for part in ("line", "marker", "error_y") if part in trace]
    return trace | {part: {**trace[part], "color": colour} for part in parts}


# The strip of grades


def _grade_traces(
    stretches: Sequence[Stretch], axis: ParameterAxis, level: float
) -> Iterator[Json]:
    """Yield a trace for each grade, with a horizontal line at `level` for each of its stretches."""
    # `GRADE_STYLES` has a colour and a width for "fine", "unsure" and "worse", in that order. The
    # fine stretches are drawn last, since the shortest must still show.
    for rank, (grade, style) in reversed(list(enumerate(GRADE_STYLES.items()))):
        graded = [stretch for stretch in stretches if stretch.grade == grade]
        if not graded:
            continue
        x: list[float | None] = []
        texts = []
        for stretch in graded:  # Each has three points: its two ends, and a gap.
            text = f"{stretch.meaning}<br>{hover_text(axis.name)} = {hover_text(stretch.values)}"
            x += [*stretch.ends, None]
            texts += [text, text, text]
        yield {
            "type": "scatter",
            "name": graded[0].meaning,
            "x": x,
            "y": [level, level, None] * len(graded),
            "mode": "lines+markers",
            "line": {"color": style.colour, "width": style.width},
            "marker": {"color": style.colour, "symbol": "line-ns-open", "size": 0.7 * style.width},
            "text": texts,
            "hoverinfo": "text",
            "showlegend": True,
            "legendrank": _GRADES_LEGEND_RANK + rank,
        }


# ICE curves


def _ice_colour_axis(record: CurvesRecord, medium: Medium) -> Json | None:
    """Return the colour scale and bar for ICE curves, or None if none belongs to a trial.

    A curve that belongs to a trial is coloured by the value that the trial gave.
    """
    values = [
        curve.ice.trial_values
        for curve in record.curves
        if curve.ice and curve.ice.trial_values is not None
    ]
    if not values:
        return None
    ends = record.target_axis.colour_range(np.concatenate(values))  # as far as they are on the axis
    return colour_axis(record.target_axis, ICE_PALETTE, medium, values, ends)


def _ice_traces(curve: Curve, target_axis: TargetAxis, colours: Json | None) -> Iterator[Json]:
    """Yield a thin line for each ICE curve. `colours` is the result of `_ice_colour_axis`."""
    ice = curve.ice
    if ice is None:
        return

    n_lines = len(ice.lines)
    if ice.trial_labels is None or ice.trial_values is None or colours is None:
        # The mean was taken over settings that are no trials, such as a sample of the space.
        line_colours = [GREY] * n_lines
        texts = ["One setting in the average"] * n_lines
    else:
        line_colours = _colours_of(ice.trial_values, target_axis, colours)
        target = hover_text(target_axis.name)
        texts = [
            f"{hover_text(label)}<br>{target} = {value:.{target_axis.digits + 2}g}"
            for label, value in zip(ice.trial_labels, ice.trial_values, strict=True)
        ]
        # Lines have no colour bar of their own; a trace without points brings it. The name of its
        # "coloraxis" is filled in when the sections are stacked.
        marker = {"color": [colours["cmin"]], "coloraxis": None}
        yield {"type": "scatter", "x": [None], "y": [None], "mode": "markers", "marker": marker}

    positions = curve.positions
    lines = ice.lines
    if isinstance(curve.axis, ChoiceAxis):
        # A gap at an untried choice, which a line across it would seem to give a value.
        positions = every_choice(curve.axis)
        lines = np.full((n_lines, len(positions)), np.nan)
        lines[:, curve.positions.astype(int)] = ice.lines

    for line, colour, text in zip(lines, line_colours, texts, strict=True):
        yield {
            "type": "scatter",
            "name": "ICE",
            "x": to_json_list(positions),
            "y": to_json_list(line),
            "mode": "lines",
            "line": {"color": colour, "width": 1},
            "opacity": 0.55,
            "text": text,
            "hoverinfo": "text",
        }


def _colours_of(values: Floats, target_axis: TargetAxis, colours: Json) -> list[str]:
    """Return the colour that a colour axis gives to each of the target's values."""
    from plotly.colors import sample_colorscale  # here, so that our own import loads no Plotly

    # On a log scale these are the values' logarithms, like the ends "cmin" and "cmax".
    transformed = target_axis.transform(values)
    fractions = np.interp(transformed, [colours["cmin"], colours["cmax"]], [0, 1])
    return sample_colorscale(colours["colorscale"], fractions.tolist())

"""Draws several studies with Plotly: their relative costs, and their importances.

Up to six studies have a colour and an entry in the legend each. More share one of each, and the
text under the pointer tells them apart.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from optuna_pdp._plotly.axes import label_ticks
from optuna_pdp._plotly.curves import curve_traces, curves_section, recoloured
from optuna_pdp._plotly.marks import hover_lines
from optuna_pdp._plotly.sheet import Panel, Section
from optuna_pdp._plotly.style import (
    INTERVAL_COLOUR,
    STUDY_COLOURS,
    Json,
    Medium,
    escape,
    hover_text,
    legend_text,
    to_json_list,
)
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.text import numbered_if_equal, share_label
from optuna_pdp._views.across_records import (
    ANY_STUDY_NAME,
    COMMON_NAME,
    MEAN_NAME,
    MOST_NAMED_STUDIES,
    CrossCurvesRecord,
    CrossImportanceRecord,
    line_of_mean,
)
from optuna_pdp._views.appearance import (
    BAND_NAME,
    BLUE,
    GREY,
    SETTING_COLOUR,
    UNSUPPORTED_NAME,
    shorten,
)
from optuna_pdp._views.geometry import AXIS_BOTTOM, AXIS_TOP, dodge
from optuna_pdp._views.records import ChoiceAxis, Curve, TargetAxis

_MEAN_COLOUR = "#303030"
_BAR_COLOUR = "rgba(128,128,128,0.35)"  # pale, so that the studies' dots show on it
_ROW_HEIGHT = 3.0  # of a parameter's bar with its dots, in font sizes


def _looks(studies: Sequence[str]) -> list[tuple[str, str]]:
    """Return each study's entry in the legend, and its colour."""
    if len(studies) > MOST_NAMED_STUDIES:
        return [(ANY_STUDY_NAME, BLUE)] * len(studies)
    entries = numbered_if_equal([legend_text(study) for study in studies])
    return list(zip(entries, STUDY_COLOURS, strict=False))


# Curves


def cross_curves_section(record: CrossCurvesRecord, medium: Medium) -> Section:
    """Return a panel for each parameter: the studies' curves, their mean and the common setting."""
    section = curves_section(record, medium)  # for its layout
    panels = [panel for row in section.rows for panel in row]
    for index, panel in enumerate(panels):
        curves = record.study_curves[index]
        panel.traces = [trace for curve in curves for trace in _study_traces(record, curve)]
        mean = record.curves[index]
        if len(curves) > 1:
            place = 0 if isinstance(mean.axis, ChoiceAxis) else len(panel.traces)  # hides no dot
            panel.traces.insert(place, _mean_trace(mean, record.target_axis))
        position = record.common_positions[index]
        if position is not None:
            panel.traces.append(_common_trace(mean, position, record.target_axis))
    return section


def _study_traces(record: CrossCurvesRecord, curve: Curve) -> Iterator[Json]:
    """Yield the traces of one study's curve, with its band if it has one."""
    n_studies = len(record.studies)
    entry, colour = _looks(record.studies)[curve.series]
    are_many = n_studies > MOST_NAMED_STUDIES
    line = {"color": colour, "width": 1 if are_many else 1.8}
    no_points = {"type": "scatter", "x": [None], "y": [None], "mode": "lines"}
    yield no_points | {"name": entry, "line": line, "showlegend": True}

    for trace in curve_traces(curve, record.target_axis, trusted=True):
        if trace["name"] == UNSUPPORTED_NAME:  # This entry stands for all studies.
            yield recoloured(trace, GREY) | {"legendrank": 1003}
            continue
        trace = recoloured(trace, colour) | {"legendgroup": entry, "showlegend": False}
        if trace["name"] == BAND_NAME:
            trace |= {"fillcolor": colour, "opacity": 0.15}
        elif are_many:
            trace["opacity"] = 0.6
        if "line" in trace:
            trace |= {"line": trace["line"] | line, "mode": "lines"}
        if "text" in trace:
            heading = hover_text(record.studies[curve.series])
            trace["text"] = [f"{heading}<br>{text}" for text in trace["text"]]
        if isinstance(curve.axis, ChoiceAxis):  # At a choice, the studies stand side by side.
            trace["x"] = to_json_list(dodge(curve.positions, curve.series, n_studies))
            outline = {"width": 1, "color": colour}
            trace["marker"] = trace["marker"] | {"size": 5 if are_many else 7, "line": outline}
        yield trace


def _mean_trace(mean: Curve, target_axis: TargetAxis) -> Json:
    """Return the mean as a bold line, or as a dash at each choice."""
    texts = [
        f"{MEAN_NAME}<br>{place}<br>{target_axis.name} = {cost:.3g}"
        for place, cost in zip(hover_lines(mean.axis, mean.positions), mean.mean, strict=True)
    ]
    x, y = line_of_mean(mean)
    if isinstance(mean.axis, ChoiceAxis):
        texts = [text for text in texts for _ in range(3)]
    return {
        "type": "scatter",
        "name": MEAN_NAME,
        "x": to_json_list(x),
        "y": to_json_list(y),
        "mode": "lines",
        "line": {"color": _MEAN_COLOUR, "width": 3},
        "text": texts,
        "hoverinfo": "text",
        "showlegend": True,
        "legendrank": 1001,  # after the studies, which Plotly ranks 1000
    }


def _common_trace(mean: Curve, position: float, target_axis: TargetAxis) -> Json:
    """Return an upright line at the common setting's value."""
    [place] = hover_lines(mean.axis, np.array([position]))
    return {
        "type": "scatter",
        "name": COMMON_NAME,
        "x": [position] * 3,
        "y": [target_axis.value_at(fraction) for fraction in (AXIS_BOTTOM, 0.5, AXIS_TOP)],
        "mode": "lines",
        "line": {"color": SETTING_COLOUR, "width": 1.5, "dash": "dash"},
        "text": f"{COMMON_NAME}<br>{place}",
        "hoverinfo": "text",
        "showlegend": True,
        "legendrank": 1002,
    }


# Importances


def cross_importance_section(record: CrossImportanceRecord, medium: Medium) -> Section:
    """Return a bar for each parameter's mean importance, with a dot for each study."""
    n_names = len(record.names)
    rows = np.arange(n_names, dtype=float)[::-1]  # Plotly counts from the bottom up.
    numbers = {
        "type": "scatter",
        "x": to_json_list(record.number_places),
        "y": to_json_list(rows),
        "mode": "text",
        "text": [f"  mean {escape(share_label(share))}" for share in record.means[0]],
        "textposition": "middle right",
        "hoverinfo": "skip",
        "legendgroup": MEAN_NAME,
    }
    traces = [_bar_trace(record, rows), *_dot_traces(record, rows), numbers]

    height = max(140, _ROW_HEIGHT * medium.font_size * n_names)
    yaxis = label_ticks(record.names[::-1], medium, height, horizontal=False)
    xaxis = {
        "title": {"text": escape(shorten(f"Importance for {record.target_name}", 50))},
        "range": list(record.extent),
        "tickformat": ".0%",
    }
    panel = Panel(traces, xaxis, yaxis.layout, room_below=3.6 * medium.line_height)
    return Section(record, [[panel]], row_height=height, room_left=yaxis.depth + 16)


def _bar_trace(record: CrossImportanceRecord, rows: Floats) -> Json:
    """Return the bars of the means, with their intervals if they have any."""
    shares, lowers, uppers = record.means
    texts = []
    for name, share, lower, upper in zip(record.names, shares, lowers, uppers, strict=True):
        interval = "" if np.isnan(lower) else f" (95%: {lower:.1%} to {upper:.1%})"
        texts.append(f"{hover_text(name)}<br>{MEAN_NAME}: {share:.1%}{interval}")
    trace = {
        "type": "bar",
        "name": MEAN_NAME,
        "orientation": "h",
        "x": to_json_list(shares),
        "y": to_json_list(rows),
        "width": 0.8,
        "marker": {"color": _BAR_COLOUR, "line": {"width": 0}},
        "hovertext": texts,
        "hoverinfo": "text",
        "showlegend": True,
    }
    if np.isfinite(uppers).all():
        trace["error_x"] = {
            "array": to_json_list(uppers - shares),
            "arrayminus": to_json_list(shares - lowers),
            "color": INTERVAL_COLOUR,
            "thickness": 1.5,
            "width": 3,
        }
    return trace


def _dot_traces(record: CrossImportanceRecord, rows: Floats) -> Iterator[Json]:
    """Yield each study's dots. In a bar the studies stand one below the other."""
    n_studies = len(record.studies)
    are_many = n_studies > MOST_NAMED_STUDIES
    for series, (entry, colour) in enumerate(_looks(record.studies)):
        shares = record.study_shares[series]
        study = hover_text(record.studies[series])
        yield {
            "type": "scatter",
            "name": entry,
            "x": to_json_list(shares),
            "y": to_json_list(-dodge(-rows, series, n_studies)),
            "mode": "markers",
            "marker": {"color": colour, "size": 5 if are_many else 8, "opacity": 0.85},
            "text": [
                f"{hover_text(name)}<br>{study}: {share:.1%}"
                for name, share in zip(record.names, shares, strict=True)
            ],
            "hoverinfo": "text",
            "showlegend": True,
        }

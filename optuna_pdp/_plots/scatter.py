"""Trials as points: by their objectives, and by their held-out predictions."""

from __future__ import annotations

import numpy as np

from optuna_pdp._plots import style
from optuna_pdp._plots.marks import HOLLOW
from optuna_pdp._plots.scale import TICK_FORMAT, log_layout
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import Json, Medium, listed
from optuna_pdp._plots.text import hover, markup, wrap
from optuna_pdp._utils.text import digits_across
from optuna_pdp._views.records import FrontRecord, QualityRecord

_MARKS = {
    "infeasible": ("Infeasible trials", {**HOLLOW, "size": 6}),
    "feasible": ("Trials", {"color": style.CURVE, "size": 6, "opacity": 0.8}),
    "front": (
        "Pareto front",
        {"color": style.BEST, "size": 9, "line": {"width": 1, "color": "#444"}},
    ),
}
_KINDS = {
    False: ("Finished trials", style.CURVE, ("circle", "triangle-right"), "observed"),
    True: ("Pruned trials", style.SECOND, ("diamond-open", "triangle-right-open"), "last reported"),
}


def front_section(record: FrontRecord, medium: Medium) -> Section:
    everything, names = np.vstack([values for _, values in record.groups.values()]), record.names

    def axis(index: int) -> Json:
        title = {"text": markup(wrap(names[index], 36, 3)), "standoff": 4}
        layout = {"title": title, "tickformat": TICK_FORMAT, "uirevision": f"objective {index}"}
        if not record.logs[index]:
            return layout
        powers = np.log10([everything[:, index].min(), everything[:, index].max()])
        powers += np.ptp(powers) * np.array([-0.05, 0.05])
        return (
            layout
            | log_layout(10 ** powers[0], 10 ** powers[1], most=8)
            | {"range": powers.tolist()}
        )

    panels: list[Panel] = []
    for index in range(1, len(names)):
        traces = [
            {
                "type": "scatter",
                "name": _MARKS[status][0],
                "x": listed(values[:, index]),
                "y": listed(values[:, 0]),
                "customdata": numbers.tolist(),
                "mode": "markers",
                "marker": _MARKS[status][1],
                "text": [
                    "<br>".join(
                        [f"Trial {number}", *map("{} = {:.6g}".format, map(hover, names), row)]
                    )
                    for number, row in zip(numbers, values, strict=True)
                ],
                "hoverinfo": "text",
                "showlegend": True,
            }
            for status, (numbers, values) in record.groups.items()
            if len(numbers)
        ]
        up = axis(0) | ({"title": None, "showticklabels": False} if panels else {})
        panels.append(
            Panel(traces, axis(index), up, below=3.5 * medium.line_height, y_key="target")
        )
    return Section(record, [panels], n_columns=len(panels), row_height=320, gap=40)


def quality_section(record: QualityRecord, medium: Medium) -> Section:
    observed = record.modelled
    ends = listed(np.array([observed.min(), observed.max()]))
    line = {"mode": "lines", "line": {"color": style.GREY, "dash": "dash", "width": 1}}
    traces = [{"type": "scatter", "x": ends, "y": ends, **line, "hoverinfo": "skip"}]
    traces += [_points(record, kind) for kind in (True, False) if (record.is_pruned == kind).any()]
    xaxis, yaxis = (
        {
            "title": {"text": markup(wrap(title, 45, 2))},
            "tickformat": TICK_FORMAT,
            "uirevision": title,
            **(log_layout(observed.min(), observed.max()) if record.log else {}),
        }
        for title in (f"Observed {record.target_name}", "Held-out prediction")
    )
    panel = Panel(traces, xaxis, yaxis, below=3.5 * medium.line_height)
    return Section(record, [[panel]], row_height=320)


def _points(record: QualityRecord, are_pruned: bool) -> Json:
    own = record.is_pruned == are_pruned
    modelled, observed, predicted = (
        values[own] for values in (record.modelled, record.observed, record.predicted)
    )
    is_moved = ~np.isclose(modelled, observed, rtol=1e-9, atol=0)
    name, colour, symbols, word = _KINDS[are_pruned]
    digits = digits_across(record.modelled.min(), record.modelled.max()) + 1
    return {
        "type": "scatter",
        "name": name,
        "x": listed(modelled),
        "y": listed(predicted),
        "mode": "markers",
        "marker": {
            "color": colour,
            "size": 5,
            "opacity": 0.7,
            "symbol": [symbols[moved] for moved in is_moved.tolist()],
        },
        "text": [
            f"Trial {number}<br>{word} {value:.{digits}g}<br>predicted {guess:.{digits}g}"
            for number, value, guess in zip(
                record.trial_numbers[own], observed, predicted, strict=True
            )
        ],
        "hoverinfo": "text",
        "showlegend": bool(record.is_pruned.any()),
    }

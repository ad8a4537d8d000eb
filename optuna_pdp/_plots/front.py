"""The trials by their objectives, with the Pareto front marked."""

from __future__ import annotations

import numpy as np

from optuna_pdp._plots import style
from optuna_pdp._plots.marks import HOLLOW
from optuna_pdp._plots.scale import TICK_FORMAT, log_layout
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import Json, Medium, listed
from optuna_pdp._plots.text import hover, markup, wrap
from optuna_pdp._views.records import FrontRecord

_MARKS = {
    "infeasible": ("Infeasible trials", {**HOLLOW, "size": 6}),
    "feasible": ("Trials", {"color": style.CURVE, "size": 6, "opacity": 0.8}),
    "front": (
        "Pareto front",
        {"color": style.BEST, "size": 9, "line": {"width": 1, "color": "#444"}},
    ),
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

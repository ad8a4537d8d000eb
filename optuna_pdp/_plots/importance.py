"""For each parameter, a bar of each kind of importance."""

from __future__ import annotations

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._plots import style
from optuna_pdp._plots.axes import label_ticks
from optuna_pdp._plots.sheet import Panel, Section
from optuna_pdp._plots.style import Json, Medium, listed
from optuna_pdp._plots.text import escape, hover, markup, wrap
from optuna_pdp._views.records import ImportanceRecord
from optuna_pdp._words import share_label

KINDS = {"space": "Anywhere", "best": "Among the best", "ard": "ARD importance"}
_COLOURS = {"space": style.CURVE, "best": style.SERIES[2], "ard": style.SECOND}


def bar_places(record: ImportanceRecord) -> tuple[dict[str, Floats], float]:
    """The middles of each kind's bars, counted from the top, and their thickness."""
    count, rows = len(record.shares), np.arange(len(record.names))
    width = 0.84 / count
    offsets = width * (np.arange(count) - (count - 1) / 2)
    return {kind: rows + offset for kind, offset in zip(record.shares, offsets, strict=True)}, width


def longest_bar(record: ImportanceRecord) -> float:
    return max(0.1, float(np.nanmax(list(record.shares.values()))))


def importance_section(record: ImportanceRecord, medium: Medium) -> Section:
    names, (places, width) = record.names[::-1], bar_places(record)  # bottom up
    opacity = style.bar_opacity(record.caption.trusted)
    bars, labels = {}, []
    for rank, (kind, shares) in enumerate(record.shares.items()):
        (share, lower, upper), name = shares[:, ::-1], KINDS[kind]
        heights = listed(len(names) - 1 - places[kind][::-1])
        bars[kind] = {
            "type": "bar",
            "name": name,
            "orientation": "h",
            "x": listed(share),
            "y": heights,
            "offset": -width / 2,
            "width": width,
            "hovertext": [
                f"{hover(parameter)}<br>{name}: {_in_words(*triple)}"
                for parameter, *triple in zip(names, share, lower, upper, strict=True)
            ],
            "hoverinfo": "text",
            "marker": {"color": _COLOURS[kind], "line": {"width": 0}, "opacity": opacity},
            "showlegend": True,
            "legendrank": rank + 1,
        }
        if np.isfinite(upper).all():
            bars[kind]["error_x"] = style.error_bars(share, lower, upper)
        labels.append(_labels(name, np.fmax(share, upper), heights, share, medium))

    height = max(140, 3.8 * medium.font_size * len(names))
    yaxis = label_ticks(names, medium, 32 * len(names) if medium.height else height, False)
    title = markup(wrap(f"Importance for {record.target_name}", 50, 1))
    xaxis = {
        "title": {"text": title, "standoff": 4},
        "range": [0, 1.15 * longest_bar(record)],
        "tickformat": ".0%",
    }
    # Programs read the ARD importances from the first trace.
    traces = [bars.pop("ard"), *bars.values(), *labels]
    panel = Panel(traces, xaxis, yaxis.layout, below=3.2 * medium.line_height)
    return Section(record, [[panel]], row_height=height, left=yaxis.depth + 16)


def _in_words(share: float, lower: float, upper: float) -> str:
    return f"{share:.1%}" + ("" if np.isnan(lower) else f" (95%: {lower:.1%} to {upper:.1%})")


def _labels(group: str, ends: Floats, heights: list, shares: Floats, medium: Medium) -> Json:
    """Apart from the bars, since a bar's own text would lie on its interval."""
    return {
        "type": "scatter",
        "mode": "text",
        "x": listed(ends),
        "y": heights,
        "text": [f" {escape(share_label(share))}" for share in shares],
        "textposition": "middle right",
        "textfont": {"size": medium.font_size - 1},
        "hoverinfo": "skip",
        "legendgroup": group,
    }

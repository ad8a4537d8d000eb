"""Bars of importance, the waterfall of a comparison, and the heat map of pairs."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.ticker import PercentFormatter

from optuna_pdp._plotly import charts as comparison
from optuna_pdp._plotly.charts import KINDS, LEAST_TOP, LEAST_WRITTEN, axis_end, bar_places
from optuna_pdp._utils.text import share_label
from optuna_pdp._views.records import ComparisonRecord, ImportanceRecord, InteractionsRecord
from optuna_pdp.matplotlib._axes import AS_TYPED, inches_of, label_ticks, letters_in, literal

_LINE, _STEP_LINE = 24, 34  # letters, which fit however far the figure is shrunk
_BESIDE: dict[str, Any] = {
    "textcoords": "offset points",
    "va": "center_baseline",
    "fontsize": "small",
}


def draw_importance(axes: Any, record: ImportanceRecord) -> None:
    [ax], (places, width) = axes, bar_places(record)
    alpha = 1 if record.caption.trusted else 0.45
    for kind, (share, lower, upper) in record.shares.items():
        ax.barh(places[kind], share, width, alpha=alpha, gid=KINDS[kind])
        if np.isfinite(upper).all():
            ax.hlines(
                places[kind] + width / 2, lower, upper, color=rcParams["text.color"], linewidth=0.8
            )
        for end in zip(share, places[kind], strict=True):
            ax.annotate(share_label(end[0]), end, (2, 0), **_BESIDE, **AS_TYPED)
    label_ticks(ax.yaxis, record.names, 100, is_level=False)
    ax.set(xlim=(0, axis_end(record, 0.25)), ylim=(len(record.names) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    label = literal(f"Importance for {record.target_name}", _LINE, 3)
    ax.set_xlabel(label, **AS_TYPED)


def labels_of(record: ComparisonRecord) -> list[list[str]]:
    return [comparison.label_lines(step, _STEP_LINE) for step in record.steps]


def draw_comparison(axes: Any, record: ComparisonRecord) -> None:
    [ax], ink = axes, {"color": rcParams["text.color"], "linewidth": 0.8}
    ax.plot(*comparison.connections(record), linestyle=":", **ink)
    for kind, rows, (start, end, lower, upper) in comparison.by_kind(record):
        name, colour = comparison.STEP_KINDS[kind]
        look = {"color": colour, "alpha": 1 if record.caption.trusted else 0.45, "gid": name}
        if kind == "setting":
            ax.plot(end, rows, "D", zorder=3, **look)
        else:
            ax.barh(rows, end - start, comparison.THICKNESS, left=start, **look)
        ax.hlines(rows, lower, upper, **ink)
    texts = ["\n".join(map(literal, lines)) for lines in labels_of(record)]
    ax.set_yticks(range(len(texts)), texts, fontsize="small", **AS_TYPED)
    ax.set(xlim=record.extent, ylim=(len(texts) - 0.5, -0.5))
    ax.set_xlabel(literal(record.target_name, 20, 3), **AS_TYPED)


def draw_interactions(axes: Any, record: InteractionsRecord) -> None:
    [ax], shares = axes, record.shares
    inches = 0.65 * inches_of(ax, "x")  # The names and the colour bar take the rest.
    top = max(LEAST_TOP, float(np.nan_to_num(shares).max()))
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    label = literal(f"Share of the variance of {record.target_name}", _LINE, 3)
    ax.figure.colorbar(image, ax=ax).set_label(label, **AS_TYPED)
    if letters_in(inches) >= 3 * len(shares):
        for y, x in np.argwhere(shares >= LEAST_WRITTEN):
            look = {
                "color": "white" if shares[y, x] > 0.6 * top else "black",
                "fontsize": "x-small",
            }
            ax.text(x, y, f"{shares[y, x]:.2f}".lstrip("0"), ha="center", va="center", **look)
    label_ticks(ax.xaxis, record.names, max(inches, 0.17 * len(shares)), is_level=True)
    label_ticks(ax.yaxis, record.names, 100, is_level=False)
    ax.grid(False)

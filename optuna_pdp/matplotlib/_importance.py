"""Bars of importance, and the heat map of pairs."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.ticker import PercentFormatter

from optuna_pdp._plots.importance import KINDS, bar_places, longest_bar
from optuna_pdp._plots.interactions import LEAST_TOP, LEAST_WRITTEN
from optuna_pdp._views.records import ImportanceRecord, InteractionsRecord
from optuna_pdp._words import share_label
from optuna_pdp.matplotlib._axes import AS_TYPED, label_ticks, letters_in, literal

_LINE = 24  # letters, which fit however far the figure is shrunk
_BESIDE: dict[str, Any] = {"textcoords": "offset points", "va": "center", "fontsize": "small"}


def draw_importance(part: Any, record: ImportanceRecord, size: tuple[float, float]) -> list:
    ax, (places, width) = part.add_subplot(), bar_places(record)
    alpha = 1 if record.caption.trusted else 0.45
    for kind, (share, lower, upper) in record.shares.items():
        ax.barh(places[kind], share, width, alpha=alpha, gid=KINDS[kind])
        if np.isfinite(upper).all():
            ax.hlines(places[kind], lower, upper, color=rcParams["text.color"], linewidth=0.8)
        for value, *end in zip(share, np.fmax(share, upper), places[kind], strict=True):
            ax.annotate(share_label(value), end, (2, 0), **_BESIDE, **AS_TYPED)
    label_ticks(ax.yaxis, record.names, 100, is_level=False)
    ax.set(xlim=(0, 1.25 * longest_bar(record)), ylim=(len(record.names) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    label = literal(f"Importance for {record.target_name}", _LINE, 3)
    ax.set_xlabel(label, **AS_TYPED)
    return [ax]


def draw_interactions(part: Any, record: InteractionsRecord, size: tuple[float, float]) -> list:
    ax, shares = part.add_subplot(), record.shares
    top = max(LEAST_TOP, float(np.nan_to_num(shares).max()))
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    label = literal(f"Share of the variance of {record.target_name}", _LINE, 3)
    part.colorbar(image, ax=ax).set_label(label, **AS_TYPED)
    if letters_in(size[0] * 0.55) >= 3 * len(shares):
        for y, x in np.argwhere(shares >= LEAST_WRITTEN):
            look = {
                "color": "white" if shares[y, x] > 0.6 * top else "black",
                "fontsize": "x-small",
            }
            ax.text(x, y, f"{shares[y, x]:.2f}".lstrip("0"), ha="center", va="center", **look)
    label_ticks(ax.xaxis, record.names, max(size[0] * 0.6, 0.17 * len(shares)), is_level=True)
    label_ticks(ax.yaxis, record.names, 100, is_level=False)
    ax.grid(False)
    return [ax]

"""Draws several studies with matplotlib: their relative costs, and their importances.

Up to six studies have a colour and an entry in the legend each, and more share one of each. An
artist's `gid` is its entry.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.ticker import PercentFormatter

from optuna_pdp._utils.text import share_label
from optuna_pdp._views.across_records import (
    ANY_STUDY_NAME,
    COMMON_NAME,
    MEAN_NAME,
    MOST_NAMED_STUDIES,
    CrossCurvesRecord,
    CrossImportanceRecord,
    line_of_mean,
)
from optuna_pdp._views.appearance import GREY, SETTING_COLOUR, UNSUPPORTED_NAME
from optuna_pdp._views.geometry import dodge, supported_mean
from optuna_pdp._views.records import ChoiceAxis, Curve
from optuna_pdp.matplotlib._axes import AS_TYPED, literal, set_label_ticks
from optuna_pdp.matplotlib._charts import AMPLE_INCHES, TITLE_LETTERS
from optuna_pdp.matplotlib._curves import set_axes_of_curves


def _looks(studies: Sequence[str]) -> list[dict[str, Any]]:
    """Return the properties of each study's lines and dots, with its entry in the legend."""
    size = rcParams["lines.markersize"]
    if len(studies) > MOST_NAMED_STUDIES:
        thin = {"linewidth": 0.7, "markersize": 0.5 * size, "alpha": 0.5}
        return [{"gid": ANY_STUDY_NAME, "color": "C0", **thin} for _ in studies]
    return [
        {"gid": study, "color": f"C{series}", "linewidth": 1.2, "markersize": 0.75 * size}
        for series, study in enumerate(studies)
    ]


def draw_cross_curves(axes: Any, record: CrossCurvesRecord) -> None:
    """Draw in each parameter's panel the studies' curves, their mean and the common setting."""
    looks = _looks(record.studies)
    mean_look = {"color": rcParams["text.color"], "linewidth": 2.2, "gid": MEAN_NAME}
    for index, ax in enumerate(axes):
        curves = record.study_curves[index]
        for curve in curves:
            _draw_study(ax, curve, len(looks), looks[curve.series])

        mean = record.curves[index]
        if len(curves) > 1:
            zorder = 1.9 if isinstance(mean.axis, ChoiceAxis) else 2.1  # hides no dot
            ax.plot(*line_of_mean(mean), zorder=zorder, **mean_look)

        position = record.common_positions[index]
        if position is not None:
            ax.axvline(position, color=SETTING_COLOUR, linestyle="--", linewidth=1, gid=COMMON_NAME)
        if not all(curve.is_supported.all() for curve in curves):
            ax.plot([], [], color=GREY, linestyle=":", gid=UNSUPPORTED_NAME)
    set_axes_of_curves(axes, record)


def _draw_study(ax: Any, curve: Curve, n_studies: int, look: dict[str, Any]) -> None:
    """Draw one study's band and its whole curve faintly, and over that the supported part."""
    is_choice = isinstance(curve.axis, ChoiceAxis)
    x = dodge(curve.positions, curve.series, n_studies) if is_choice else curve.positions
    if curve.lower is not None and is_choice:
        ax.vlines(x, curve.lower, curve.upper, color=look["color"], linewidth=0.8)
    elif curve.lower is not None:
        ax.fill_between(x, curve.lower, curve.upper, color=look["color"], alpha=0.15, linewidth=0)

    sure = {"marker": "o", "linestyle": ""} if is_choice else {}
    faint = {**sure, "markerfacecolor": "white"} if is_choice else {"linestyle": ":"}
    if not curve.is_supported.all():
        ax.plot(x, curve.mean, **(look | faint | {"gid": None}))
    ax.plot(x, supported_mean(curve), **(look | sure))


def draw_cross_importance(axes: Any, record: CrossImportanceRecord) -> None:
    """Draw a bar for each parameter's mean importance, with a dot for each study, in one panel."""
    [ax] = axes
    rows = np.arange(len(record.names), dtype=float)
    shares, lowers, uppers = record.means
    bars = ax.barh(rows, shares, 0.8, color=GREY, alpha=0.35)
    bars[0].set_gid(MEAN_NAME)
    if np.isfinite(uppers).all():
        ax.hlines(rows, lowers, uppers, color=rcParams["text.color"], linewidth=0.8)
    for series, look in enumerate(_looks(record.studies)):
        y = dodge(rows, series, len(record.studies))
        ax.plot(record.study_shares[series], y, "o", markeredgewidth=0, **look)
    for share, place, row in zip(shares, record.number_places, rows, strict=True):
        ax.annotate(
            f"mean {share_label(share)}",
            xy=(place, row),
            xytext=(5, 0),
            textcoords="offset points",
            va="center_baseline",
            fontsize="small",
            **AS_TYPED,
        )

    set_label_ticks(ax.yaxis, record.names, AMPLE_INCHES, may_turn=False)
    ax.set_xlim(record.extent)
    ax.set_ylim(len(record.names) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    title = literal(f"Importance for {record.target_name}", TITLE_LETTERS, most_lines=3)
    ax.set_xlabel(title, **AS_TYPED)

"""Curves, bands and trials."""

from __future__ import annotations

from typing import Any

import matplotlib
import numpy as np

from optuna_pdp._plotly import style
from optuna_pdp._plotly.curves import GRADES, STRIP, UNSUPPORTED, dodged
from optuna_pdp._plotly.marks import (
    NAMES,
    RUG_HEIGHTS,
    SETTING,
    STARRED,
    Hatches,
    floor_of,
    heights_of,
    placed,
    stretches,
)
from optuna_pdp._views.records import (
    ChoiceAxis,
    Curve,
    CurvesRecord,
    OverlayRecord,
    TargetAxis,
    TrialMarks,
)
from optuna_pdp.matplotlib._axes import (
    AS_TYPED,
    inches_of,
    set_parameter_axis,
    set_target_axis,
    target_label,
)

CURVE = "Partial dependence"


def draw_curves(axes: Any, record: CurvesRecord) -> None:
    hatches, scale = Hatches(), record.scale
    floor = floor_of(record.curves) - 2 * STRIP * bool(record.grades)
    captions, is_compared = list(record.captions.items()), isinstance(record, OverlayRecord)
    for index, (ax, curves) in enumerate(zip(axes, record.panels, strict=True)):
        for curve in curves:
            name, caption = captions[curve.series]
            study = name if is_compared else None
            draw_curve(ax, curve, scale, caption.trusted, hatches, study, len(captions))
        for rank, (grade, (colour, width)) in enumerate(GRADES.items()):
            look = {"color": colour, "linewidth": 0.6 * width, "solid_capstyle": "butt"}
            look |= {"marker": "|", "markersize": 0.6 * width, "zorder": 2.9 - rank / 10}
            for one in (one for one in record.grades.get(index, ()) if one.grade == grade):
                ax.plot(one.ends, [scale.at(floor + STRIP)] * 2, gid=one.meaning, **look)
        set_parameter_axis(ax, "x", curves[0].axis)
        set_target_axis(ax, scale, floor)
        if not (index and ax.get_subplotspec() and ax.get_subplotspec().colspan.start):
            ax.set_ylabel(target_label(scale, inches_of(ax, "y")), **AS_TYPED)


def draw_curve(
    ax: Any,
    curve: Curve,
    scale: TargetAxis,
    trusted: bool,
    hatches: Hatches,
    study: str | None = None,
    n_series: int = 1,
) -> None:
    """An artist's `gid` is its entry in the legend, since a label may not start with `_`."""
    colour, is_choice = f"C{curve.series}", isinstance(curve.axis, ChoiceAxis)

    def across(places: np.ndarray) -> np.ndarray:
        return dodged(places, curve.series, n_series) if is_choice else places

    x, sure = across(curve.positions), np.where(curve.supported, curve.mean, np.nan)
    for region in curve.regions:
        pattern, ink = hatches.style(region)
        shading = {"facecolor": "#e4e4e4", "edgecolor": ink, "linewidth": 0, "alpha": 0.5}
        for start, end in zip(*stretches(curve, region), strict=True):
            ax.axvspan(start, end, hatch=3 * pattern, gid=region.label, **shading)
    if setting := curve.setting:
        own = {"color": colour} if study else {}
        ax.plot(across(setting.positions), [setting.prediction], **setting_style() | own)
    if ice := curve.ice:
        shades = [style.GREY] * len(ice.lines)
        if ice.trial_values is not None:
            shares = np.interp(
                scale.heights(ice.trial_values), scale.colour_range(ice.trial_values), [0, 1]
            )
            shades = list(matplotlib.colormaps[matplotlib.rcParams["image.cmap"]](shares))
        for line, shade in zip(ice.lines, shades, strict=True):
            ax.plot(x, line, color=shade, linewidth=0.5, alpha=0.5)
    for marks in curve.marks:
        y, side = heights_of(marks, scale, RUG_HEIGHTS.get(marks.status, 0))
        at = across(placed(marks, [curve.axis])[0])
        look = mark_style(marks, colour) | ({"color": colour, "gid": None} if study else {})
        for edge, shape in (
            (0, {}),
            (1, {"marker": "^", "gid": None}),
            (-1, {"marker": "v", "gid": None}),
        ):
            if (side == edge).any():
                ax.plot(at[side == edge], y[side == edge], **{**look, **shape})
    if curve.lower is not None and curve.upper is not None:
        if is_choice:
            ax.vlines(x, curve.lower, curve.upper, color=colour, zorder=3)
        else:
            look = {"color": colour, "alpha": 0.22, "linewidth": 0}
            ax.fill_between(x, curve.lower, curve.upper, gid=None if study else "95% band", **look)
    line = (
        {"marker": "o", "linestyle": ""} if is_choice else {"linestyle": "-" if trusted else "--"}
    )
    faint = {**line, "markerfacecolor": "white"} if is_choice else {"linestyle": ":"}
    is_partly_unsure = not curve.supported.all()
    whole = faint | {"gid": None if is_choice else UNSUPPORTED} if is_partly_unsure else line
    ax.plot(x, curve.mean, color=colour, zorder=3, **whole)
    ax.plot(x, sure, color=colour, zorder=3, gid=study or CURVE, **line)


def setting_style() -> dict[str, Any]:
    look = {"marker": "D", "color": style.SETTING, "markeredgecolor": "white", "zorder": 5}
    return {**look, "linestyle": "", "gid": SETTING}


def mark_style(marks: TrialMarks, colour: str) -> dict[str, Any]:
    size = matplotlib.rcParams["lines.markersize"]
    star = {"marker": "*", "color": style.BEST, "markeredgecolor": "#444", "zorder": 4}
    looks: dict[str, dict[str, Any]] = {
        "feasible": {"marker": "o", "color": colour, "alpha": 0.4, "markeredgewidth": 0},
        "infeasible": {"marker": "o", "color": style.INFEASIBLE, "markerfacecolor": "white"},
        **dict.fromkeys(STARRED, star),
        "pruned": {"marker": "|" if marks.steps is None else "d", "color": style.SECOND},
        "failed": {"marker": "x", "color": style.WARNING},
    }
    look = {"markersize": size * (1.6 if marks.status in STARRED else 0.42), "markeredgewidth": 0.5}
    if marks.steps is not None:
        look["markerfacecolor"] = "none"
    return {**look, "linestyle": "", "gid": NAMES[marks.status], **looks[marks.status]}

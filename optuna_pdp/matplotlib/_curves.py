"""Draws partial dependence curves with matplotlib, with their bands, trials and grades.

Colours and sizes follow the user's `rcParams` where they can. An artist's `gid` is its entry in the
legend, since matplotlib hides a label that starts with `_`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np

from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.appearance import (
    BAND_NAME,
    CURVE_NAME,
    GRADE_STYLES,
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
    reached_caps,
)
from optuna_pdp._views.geometry import (
    Hatches,
    dodge,
    floor_of,
    mark_levels,
    mark_positions,
    region_stretches,
    strip_level,
    supported_mean,
)
from optuna_pdp._views.records import (
    ChoiceAxis,
    Curve,
    CurvesRecord,
    IceCurves,
    OverlayRecord,
    Stretch,
    TargetAxis,
    TrialMarks,
)
from optuna_pdp.matplotlib._axes import (
    AS_TYPED,
    inches_along,
    set_parameter_axis,
    set_target_axis,
    target_title,
)

HATCH_DENSITY = 3  # matplotlib draws a pattern the denser, the more often its character is repeated
SETTING_LOOK: dict[str, Any] = {
    "marker": "D",
    "color": SETTING_COLOUR,
    "markeredgecolor": "white",
    "zorder": 5,
    "linestyle": "",
    "gid": SETTING_NAME,
}
# By a trial's side: on the scale, off its top, or off its bottom.
_OFF_SCALE_LOOKS: dict[int, dict[str, Any]] = {
    0: {},
    1: {"marker": "^", "gid": None},
    -1: {"marker": "v", "gid": None},
}
_CURVE_ZORDER = 3  # above the trials, and below the star


@dataclass(frozen=True)
class Series:
    """The study that a curve belongs to."""

    is_trusted: bool
    name: str | None = None  # only if it is one of several in the panel
    n_series: int = 1


def draw_curves(axes: Any, record: CurvesRecord) -> None:
    """Draw each parameter's curve in its panel, or one from each study if they are overlaid."""
    target_axis = record.target_axis
    floor = floor_of(record)
    hatches = Hatches()
    all_series = _series_of(record)
    for index, (ax, curves) in enumerate(zip(axes, record.panels, strict=True)):
        for curve in curves:
            draw_curve(ax, curve, target_axis, all_series[curve.series], hatches)
        _draw_grades(ax, record.grades.get(index, ()), strip_level(target_axis, floor))
    set_axes_of_curves(axes, record)


def set_axes_of_curves(axes: Any, record: CurvesRecord) -> None:
    """Give each panel its parameter's axis and the target's, with a title where a row starts."""
    target_axis = record.target_axis
    floor = floor_of(record)
    for index, (ax, curves) in enumerate(zip(axes, record.panels, strict=True)):
        set_parameter_axis(ax, "x", curves[0].axis)
        set_target_axis(ax, target_axis, floor)
        if index == 0 or _starts_a_row(ax):
            ax.set_ylabel(target_title(target_axis, inches_along(ax, "y")), **AS_TYPED)


def _series_of(record: CurvesRecord) -> list[Series]:
    """Return the record's one study, or each that it overlays."""
    if not isinstance(record, OverlayRecord):
        return [Series(record.caption.is_trusted)]
    studies = record.studies
    return [Series(caption.is_trusted, name, len(studies)) for name, caption in studies.items()]


def _starts_a_row(ax: Any) -> bool:
    """Return whether a panel is in the first column of its grid, or in no grid."""
    cell = ax.get_subplotspec()
    return cell is None or cell.colspan.start == 0


def draw_curve(
    ax: Any, curve: Curve, target_axis: TargetAxis, series: Series, hatches: Hatches
) -> None:
    """Draw one curve with its hatching, setting, per-trial curves, trials and band."""
    colour = f"C{curve.series}"  # from the user's cycle
    x = _x_of(curve.positions, curve, series)
    _draw_hatching(ax, curve, hatches)
    for cap in reached_caps([curve]):
        line_colour = colour if series.name else GREY
        ax.axhline(cap.level, color=line_colour, linestyle="--", linewidth=0.8, gid=cap.label)

    if curve.setting:
        look = SETTING_LOOK | {"color": colour} if series.name else SETTING_LOOK
        ax.plot(_x_of(curve.setting.positions, curve, series), [curve.setting.prediction], **look)
    if curve.ice:
        _draw_ice(ax, x, curve.ice, target_axis)
    _draw_trials(ax, curve, target_axis, series, colour)

    if curve.lower is not None and curve.upper is not None:
        if isinstance(curve.axis, ChoiceAxis):
            ax.vlines(x, curve.lower, curve.upper, color=colour, zorder=_CURVE_ZORDER)
        else:
            entry = None if series.name else BAND_NAME
            ax.fill_between(
                x, curve.lower, curve.upper, gid=entry, color=colour, alpha=0.22, linewidth=0
            )
    _draw_mean(ax, x, curve, series, colour)


def _x_of(positions: Floats, curve: Curve, series: Series) -> Floats:
    """Return where positions are drawn. At a choice, several studies stand side by side."""
    if isinstance(curve.axis, ChoiceAxis):
        return dodge(positions, curve.series, series.n_series)
    return positions


def _draw_mean(ax: Any, x: Floats, curve: Curve, series: Series, colour: str) -> None:
    """Draw the whole mean, faintly unless the trials support all of it, and that part over it."""
    sure: dict[str, Any]
    faint: dict[str, Any]
    if isinstance(curve.axis, ChoiceAxis):
        sure = {"marker": "o", "linestyle": ""}
        faint = {**sure, "markerfacecolor": "white"}
    else:
        sure = {"linestyle": "-" if series.is_trusted else "--"}
        faint = {"linestyle": ":", "gid": UNSUPPORTED_NAME}
    whole = sure if curve.is_supported.all() else faint
    entry = series.name or CURVE_NAME
    ax.plot(x, curve.mean, color=colour, zorder=_CURVE_ZORDER, **whole)
    ax.plot(x, supported_mean(curve), color=colour, zorder=_CURVE_ZORDER, gid=entry, **sure)


def _draw_hatching(ax: Any, curve: Curve, hatches: Hatches) -> None:
    """Hatch the stretches of a slice that are infeasible, or where runs fail."""
    for region in curve.regions:
        hatch = hatches.of(region)
        starts, ends = region_stretches(curve, region)
        for start, end in zip(starts, ends, strict=True):
            ax.axvspan(
                start,
                end,
                hatch=HATCH_DENSITY * hatch.pattern,
                gid=region.label,
                facecolor="#e4e4e4",
                edgecolor=hatch.colour,
                linewidth=0,
                alpha=0.5,
            )


def _draw_ice(ax: Any, x: Floats, ice: IceCurves, target_axis: TargetAxis) -> None:
    """Draw the single curves behind a mean: those of trials by their values, and others in grey."""
    colours = [GREY] * len(ice.lines)
    if ice.trial_values is not None:
        transformed = target_axis.transform(ice.trial_values)
        fractions = np.interp(transformed, target_axis.colour_range(ice.trial_values), [0, 1])
        colour_map = matplotlib.colormaps[matplotlib.rcParams["image.cmap"]]
        colours = list(colour_map(fractions))
    for line, colour in zip(ice.lines, colours, strict=True):
        ax.plot(x, line, color=colour, linewidth=0.5, alpha=0.5)


def _draw_trials(
    ax: Any, curve: Curve, target_axis: TargetAxis, series: Series, colour: str
) -> None:
    """Draw a curve's trials. Those off the scale are triangles at its edge."""
    for marks in curve.marks:
        [positions] = mark_positions(marks, [curve.axis])
        x = _x_of(positions, curve, series)
        levels = mark_levels(marks, target_axis)
        look = mark_look(marks, colour)
        if series.name:  # The study's colour and entry stand for all its marks.
            look |= {"color": colour, "gid": None}
        for side, indices in levels.by_side():
            ax.plot(x[indices], levels.values[indices], **(look | _OFF_SCALE_LOOKS[side]))


def mark_look(marks: TrialMarks, colour: str) -> dict[str, Any]:
    """Return the properties with which `plot` draws these trials. Feasible ones get `colour`."""
    star = {"marker": "*", "color": STAR_COLOUR, "markeredgecolor": STAR_OUTLINE, "zorder": 4}
    is_at_last_report = marks.steps is not None
    by_status: dict[str, dict[str, Any]] = {
        "feasible": {"marker": "o", "color": colour, "alpha": 0.4, "markeredgewidth": 0},
        "infeasible": {"marker": "o", "color": INFEASIBLE_COLOUR, "markerfacecolor": "white"},
        "pruned": {"marker": "d" if is_at_last_report else "|", "color": ORANGE},
        "failed": {"marker": "x", "color": WARNING},
        **dict.fromkeys(STARRED, star),
    }
    relative_size = 1.6 if marks.status in STARRED else 0.42
    look = {
        "markersize": matplotlib.rcParams["lines.markersize"] * relative_size,
        "markeredgewidth": 0.5,
        "linestyle": "",
        "gid": STATUS_NAMES[marks.status],
    }
    if is_at_last_report:
        look["markerfacecolor"] = "none"
    return look | by_status[marks.status]


def _draw_grades(ax: Any, stretches: Sequence[Stretch], level: float) -> None:
    """Draw the strip under a retuned curve, at the target's value `level`."""
    for rank, (grade, style) in enumerate(GRADE_STYLES.items()):
        points = 0.6 * style.width
        look = {
            "color": style.colour,
            "linewidth": points,
            "solid_capstyle": "butt",
            "marker": "|",
            "markersize": points,
            "zorder": 2.9 - rank / 10,  # The fine ones lie on top, since the shortest must show.
        }
        for stretch in stretches:
            if stretch.grade == grade:
                ax.plot(stretch.ends, [level, level], gid=stretch.meaning, **look)

"""One curve for each parameter. A retuned one grades its values as fine, unsure or worse.

The curves of several studies, on shared axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import tolerance_of
from optuna_pdp._advice.profiles import (
    Profile,
    Retuner,
    averager_of,
    leeway_profiles,
    retuned_profile,
)
from optuna_pdp._advice.ranges import describe_ends
from optuna_pdp._analysis.diagnostics import span_of, supported
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import (
    AbsentError,
    Averager,
    Dependence,
    Grid,
    partial_dependence,
)
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import listing
from optuna_pdp._views.captions import caption, describe_average, distinct_bands, nothing_to_draw
from optuna_pdp._views.marks import (
    DrawnTrials,
    axis_of_curves,
    blank_remark,
    hatching_remark,
    off_scale_remark,
    panel_axis,
    regions_of,
    setting_mark,
)
from optuna_pdp._views.options import ViewOptions, labelled, select_columns
from optuna_pdp._views.records import (
    ChoiceAxis,
    Curve,
    CurvesRecord,
    IceCurves,
    NumberAxis,
    OverlayRecord,
    ParameterAxis,
    Presence,
    Record,
    Stretch,
    TargetAxis,
)

_FEWEST_TOLERANCES = 10  # that the axis of retuned curves spans
_MOST_ICE_CURVES = 40
_MOST_ICE_IN_ALL = 500  # each is a trace, and a browser slows down with many
_HALF_A_CHOICE = 0.42


def curves_record(model: TargetModel, options: ViewOptions) -> Record:
    named, averager = labelled(model, options), averager_of(model, options.average_over)
    columns, omitted = select_columns(model, options.names, options.most_panels)
    n_ice = min(_MOST_ICE_CURVES, _MOST_ICE_IN_ALL // max(1, len(columns))) if options.ice else 0
    band, found, absent = model.options.resolve_band(options.band), [], []
    compute = _remembered_dependence if isinstance(options.average_over, str) else _dependence
    for column in columns:
        try:
            found.append(compute(model, averager, column, options.n_grid, band, n_ice))
        except AbsentError:
            absent.append(named.title(column))
    remarks = [omitted]
    if absent:
        remarks.append(f"Absent from the averaged rows, so not drawn: {listing(absent)}.")
    if not found:
        return nothing_to_draw(model, *remarks, "No curve to draw.")
    if any(np.isnan(one.result.mean).any() for one in found):
        remarks.append(blank_remark(averager))
    if options.ice:
        remarks.append(f"Thin lines are the curves of single rows, a sample of up to {n_ice}.")

    trials = DrawnTrials(model, averager, [one.grid.columns for one in found], options.most_points)
    curves = curves_of(model, averager, found, trials, named)
    grades, least = {}, 0.0
    if isinstance(averager, Retuner) and model.is_trusted:
        grades = {i: _graded(model, one.grid.columns[0]) for i, one in enumerate(found)}
        least = _height_of_tolerances(model, curves)
    scale = axis_of_curves(model, curves, least)
    words = caption(
        model,
        describe_average(averager, found, options.band),
        *remarks,
        hatching_remark((region for curve in curves for region in curve.regions), averager),
        trials.remark(),
        off_scale_remark((marks for curve in curves for marks in curve.marks), scale),
    )
    return CurvesRecord(
        model.dataset.target_name, words, scale, curves, distinct_bands(averager), grades=grades
    )


def _height_of_tolerances(model: TargetModel, curves: Sequence[Curve]) -> float:
    """Retuned curves lie among the best trials, so the spread of all would flatten them."""
    sign, scale = model.dataset.sign, model.scale
    best = sign * min(np.nanmin(sign * curve.mean) for curve in curves)
    tolerance = tolerance_of(Advisor(model))
    return _FEWEST_TOLERANCES * (np.log1p(tolerance / best) if scale.log_sign > 0 else tolerance)


def _dependence(
    model: TargetModel,
    averager: Averager,
    column: int,
    n_grid: int | None,
    band: str | None,
    n_ice: int,
) -> Dependence:
    grid = Grid.of(model, (column,), n_grid)
    return partial_dependence(averager, grid, band=band, ice=bool(n_ice), most_ice_rows=n_ice)


# So another choice of parameters computes only new curves. Slices are cheap, and without number.
_remembered_dependence = cached(_dependence)


def curves_of(
    model: TargetModel,
    averager: Averager,
    found: Sequence[Dependence],
    trials: DrawnTrials,
    named: Space,
) -> tuple[Curve, ...]:
    span = span_of(model, found)
    is_slice = averager.background.is_slice
    return tuple(
        Curve(
            axis=panel_axis(averager, one.grid.columns[0], named),
            positions=one.grid.positions[0],
            mean=one.result.mean,
            lower=one.result.lower,
            upper=one.result.upper,
            supported=supported(model, one, span) | np.isnan(one.result.mean),
            ice=_ice_of(model, one),
            marks=trials.marks(one.grid.columns),
            setting=setting_mark(averager, one.grid.columns),
            regions=regions_of(model, averager, one.grid) if is_slice else (),
        )
        for one in found
    )


def _ice_of(model: TargetModel, found: Dependence) -> IceCurves | None:
    dataset, rows = model.dataset, found.ice_table_rows
    if found.result.ice is None:
        return None
    owners = (None, None) if rows is None else (dataset.trial_numbers[rows], dataset.values[rows])
    return IceCurves(found.result.ice, *owners)


def _graded(model: TargetModel, column: int) -> tuple[Stretch, ...]:
    """From left to right. They are read from the profile that gives the good range."""
    if (profile := retuned_profile(Advisor(model), column)) is None:
        return ()
    tolerance, positions = tolerance_of(Advisor(model)), profile.positions
    parameter = model.space.parameters[column]
    meanings = {"fine": f"Fine: costs under {tolerance:.2g}", "unsure": "Unsure", "worse": "Worse"}
    if column in model.space.rules and column not in leeway_profiles(Advisor(model)):
        meanings["fine"] = "Fine within its branch"  # which may be far behind the recommended one
    grades = np.select(
        [profile.is_fine(tolerance), profile.is_worse(tolerance)], ["fine", "worse"], "unsure"
    ).tolist()
    if not isinstance(parameter, Numeric):
        return tuple(
            Stretch(g, meanings[g], parameter.label(at), (at - _HALF_A_CHOICE, at + _HALF_A_CHOICE))
            for g, at in zip(grades, positions.tolist(), strict=True)
        )
    found, start, first = [], float(positions[0]), 0
    for last, grade in enumerate(grades):
        if grades[last + 1 : last + 2] != [grade]:
            end = _border(parameter, profile, tolerance, last)
            ends = positions[[first, last]] if parameter.discrete else [start, end]
            values = describe_ends([parameter.value(at) for at in ends], parameter.digits)
            found.append(Stretch(grade, meanings[grade], values, (start, end)))
            start, first = end, last + 1
    return tuple(found)


def _border(parameter: Numeric, profile: Profile, tolerance: float, last: int) -> float:
    """After the place `last`: where the cost crosses the tolerance, or between two steps."""
    pair = slice(last, last + 2)
    if len(positions := profile.positions[pair]) < 2:
        return float(positions[0])
    before, after = (profile.most if profile.is_fine(tolerance)[pair].any() else profile.least)[
        pair
    ]
    if parameter.discrete:
        share = 0.5
    elif np.isinf(before) or np.isinf(after):
        share = float(np.isinf(before))
    else:
        share = (tolerance - before) / (after - before)
    code = np.interp(share, [0, 1], parameter.codes(positions))
    return float(parameter.position_of_code(np.array(code)))


def overlaid(studies: Sequence[str], records: Sequence[Record]) -> Record:
    """From each study's own name and record."""
    drawn = {i: r for i, r in enumerate(records) if isinstance(r, CurvesRecord)}
    if not drawn:
        return records[0]
    panels: dict[object, list[Curve]] = {}
    for series, record in drawn.items():
        study, names = studies[series], [curve.axis.name for curve in record.curves]
        for curve in record.curves:
            axis = curve.axis
            branch = _condition(axis) if names.count(axis.name) > 1 else ""
            key = (axis.name, branch, type(axis))
            regions = tuple(replace(r, label=f"{study}: {r.label}") for r in curve.regions)
            panels.setdefault(key, []).append(replace(curve, series=series, regions=regions))
    curves = tuple(curve for own in panels.values() for curve in _on_one_axis(own))
    first = next(iter(drawn.values()))
    captions = {study: record.caption for study, record in zip(studies, records, strict=True)}
    scale = _shared_scale([record.scale for record in drawn.values()])
    return OverlayRecord(scale.name, first.caption, scale, curves, first.bands, captions)


def _condition(axis: ParameterAxis) -> str:
    return axis.presence.condition if axis.presence else ""


def _on_one_axis(curves: Sequence[Curve]) -> list[Curve]:
    axes = [curve.axis for curve in curves]
    conditions = set(map(_condition, axes))
    condition = conditions.pop() if len(conditions) == 1 else "not in every trial"
    presence = Presence(condition) if condition else None
    if numbers := [axis for axis in axes if isinstance(axis, NumberAxis)]:
        ends = np.ravel([axis.extent for axis in numbers])
        merged = replace(
            numbers[0],
            presence=presence,
            log=bool(any(axis.log for axis in numbers) and ends.min() > 0),
            extent=(float(ends.min()), float(ends.max())),
            levels=numbers[0].levels if len({axis.levels for axis in numbers}) == 1 else (),
        )
        return [replace(curve, axis=merged) for curve in curves]
    choices = [axis for axis in axes if isinstance(axis, ChoiceAxis)]
    values = {label: v for a in choices for label, v in zip(a.labels, a.values, strict=True)}
    shared = ChoiceAxis(axes[0].name, presence, tuple(values), tuple(values.values()), ())
    return [
        _moved(curve, shared, np.array([shared.labels.index(x) for x in axis.labels], dtype=float))
        for curve, axis in zip(curves, choices, strict=True)
    ]


def _moved(curve: Curve, axis: ParameterAxis, places: Floats) -> Curve:
    marks = tuple(replace(m, positions=places[m.positions.astype(int)]) for m in curve.marks)
    if setting := curve.setting:
        setting = replace(setting, positions=places[setting.positions.astype(int)])
    positions = places[curve.positions.astype(int)]
    return replace(curve, axis=axis, positions=positions, marks=marks, setting=setting)


def _shared_scale(scales: Sequence[TargetAxis]) -> TargetAxis:
    name = " / ".join(dict.fromkeys(scale.name for scale in scales))
    if not all(scale.log for scale in scales):
        scales = [_linear(scale) for scale in scales]
    shown, of_curves = (
        np.ravel([getattr(s, key) for s in scales]) for key in ("shown", "of_curves")
    )
    return replace(
        scales[0],
        name=name,
        geometric=all(scale.geometric for scale in scales),
        shown=(float(shown.min()), float(shown.max())),
        of_curves=(float(of_curves.min()), float(of_curves.max())),
    )


def _linear(scale: TargetAxis) -> TargetAxis:
    low, high = map(scale.value_of, scale.of_curves)
    top = min(scale.at(1), 2 * high) if scale.log else scale.at(1)
    return replace(
        scale, log=False, shown=(scale.at(0), top), of_curves=(low, high), least_span=0.0
    )

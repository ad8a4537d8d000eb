"""The curves of several studies, on shared axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.elements import (
    ChoiceAxis,
    Curve,
    NumberAxis,
    ParameterAxis,
    Presence,
    TargetAxis,
)
from optuna_pdp._views.records import CurvesRecord, OverlayRecord, Record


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

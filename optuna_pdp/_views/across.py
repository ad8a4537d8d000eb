"""Builds the records of `plot_pdp` and `plot_importances` for a model of several studies.

The studies differ in units and direction, so a curve is drawn as a *relative cost*: how far it lies
from its own best point, as a fraction of the height of its study's largest curve.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from optuna_pdp._advice.common import common_choice
from optuna_pdp._analysis.across import (
    CrossFit,
    importances_by_study,
    mean_importances,
    naming_the_study,
)
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._summary.across import cautions_of_models, studies_in_words
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._views.across_records import CrossCurvesRecord, CrossImportanceRecord
from optuna_pdp._views.curves import curves_record, on_shared_axes
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import (
    Caption,
    ChoiceAxis,
    Curve,
    CurvesRecord,
    Record,
    TargetAxis,
)

_MOST_DEFAULT_BANDS = 3  # studies; with more, their bands would hide each other
_N_MEAN_POINTS = 60  # finer than a study's own curve, whose points lie elsewhere
_BAND_ROOM = 0.25  # of the largest curve's height; a band is cut this far beyond the curves
_VISIBLE_COST = 0.1  # of that height; a smaller gap to the best point raises no question

_AVERAGES = {
    "trials": "Each curve averages over its own study's trials.",
    "space": "Each curve averages over its own study's search space.",
    "best": "Each curve averages over its own study's best trials.",
    "retuned": "At each point, the other parameters take their best values.",
}

# Cautions, since the figures cannot be read without them.
_RELATIVE_COST = caution(
    "0 is a curve's {zero} point, and 1 the height of that study's largest curve. {average}"
)
_BARS_AND_DOTS = caution("Bars are means over the studies{intervals}. Each dot is one study.")
OFF_THE_BEST = caution(
    "The common setting is a trial whose values work well together, so it can miss the mean's "
    "best point."
)
_SOME_SHOWN = caution("Showing the {count} most important of {total:,} parameters.")
_NO_COMMON_SETTING = caution("{problem}", "There is no common setting.")


def cross_importance_record(cross_fit: CrossFit, options: ViewOptions) -> CrossImportanceRecord:
    """Return the record of the mean importances, with each study's beside them."""
    [among] = options.importance_kinds
    by_study = importances_by_study(cross_fit, among, needs_intervals=False)
    means = mean_importances(by_study)
    wanted = [name for name in means if options.names is None or name in options.names]
    names = wanted[: options.most_bars]

    triples = np.array([astuple(means[name]) for name in names]).T
    has_intervals = all(model.surrogate.has_covariance for model in cross_fit.models.values())
    if not has_intervals:
        triples[1:] = np.nan
    study_shares = [
        [shares[name].value if name in shares else np.nan for name in names]
        for shares in by_study.values()
    ]

    remarks = [_BARS_AND_DOTS(intervals=", with 95% intervals" if has_intervals else "")]
    if len(names) < len(wanted):
        remarks.append(_SOME_SHOWN(count=len(names), total=len(wanted)))
    labels = dict(options.labels)
    return CrossImportanceRecord(
        target_name=cross_fit.target_name,
        caption=_caption(cross_fit, remarks),
        names=tuple(labels.get(name, name) for name in names),
        shares={among: triples},
        sobol=None,
        studies=_study_labels(cross_fit),
        study_shares=np.array(study_shares),
    )


def cross_curves_record(cross_fit: CrossFit, options: ViewOptions) -> Record:
    """Return the record of each study's relative costs along each parameter, and of their mean."""
    band = options.band
    if band == "auto" and len(cross_fit.models) > _MOST_DEFAULT_BANDS:
        band = None
    curves_by_series = {}
    for series, (study, model) in enumerate(cross_fit.models.items()):
        with naming_the_study(cross_fit.labels[study]):
            curves = _relative_costs(model, options)
        if band is None:  # It was still needed, to tell where a curve is unsure.
            curves = [replace(curve, lower=None, upper=None) for curve in curves]
        curves_by_series[series] = curves

    # Axes go by the user's labels. The panels come as the user named them, or else by importance.
    labels = dict(options.labels)
    names = options.names
    if names is None:
        names = list(mean_importances(importances_by_study(cross_fit, "space", False)))
    all_panels = on_shared_axes(curves_by_series)
    named_panels = [
        (name, panel)
        for name in names
        for panel in all_panels
        if panel[0].axis.name == labels.get(name, name)
    ]

    has_direction = all(model.dataset.direction for model in cross_fit.models.values())
    average = _AVERAGES[str(options.average_over)]
    remarks: list[str | Note] = [
        _RELATIVE_COST(zero="best" if has_direction else "lowest", average=average),
        "The mean is drawn only where every study has a curve.",
    ]
    if len(named_panels) > options.most_panels:
        remarks.append(_SOME_SHOWN(count=options.most_panels, total=len(named_panels)))
        named_panels = named_panels[: options.most_panels]
    if not named_panels:
        return Record(cross_fit.target_name, _caption(cross_fit, ["No curve to draw."]))

    common_params: dict[str, Any] = {}
    if options.show_trials and has_direction:
        try:
            common_params = common_choice(cross_fit).candidate.params
        except NoAnswerError as reason:
            remarks.append(_NO_COMMON_SETTING(problem=reason.problem))

    panels = [panel for _, panel in named_panels]
    means = tuple(map(_mean_curve, panels))
    common_positions = tuple(
        _common_position(cross_fit, common_params, name, panel) for name, panel in named_panels
    )
    if any(map(_is_off_the_best, means, common_positions)):
        remarks.append(OFF_THE_BEST())
    return CrossCurvesRecord(
        target_name=cross_fit.target_name,
        caption=_caption(cross_fit, remarks),
        target_axis=_cost_axis(panels, "Relative cost" if has_direction else "Relative height"),
        curves=means,
        bands=(),
        studies=_study_labels(cross_fit),
        study_curves=tuple(map(tuple, panels)),
        common_positions=common_positions,
    )


def _study_labels(cross_fit: CrossFit) -> tuple[str, ...]:
    return tuple(cross_fit.labels[study] for study in cross_fit.models)


def _caption(cross_fit: CrossFit, remarks: Sequence[str | Note]) -> Caption:
    """Return a caption that counts the good fits, and names the studies that are left out."""
    n_good = sum(verdict_of(model).is_good for model in cross_fit.models.values())
    n_fair = len(cross_fit.models) - n_good
    if not n_fair:
        quality = "every fit is good"
    elif not n_good:
        quality = "every fit is fair, so read only the trends"
    else:
        quality = f"the fit is good for {n_good:,} and fair for {n_fair:,}"
    verdict = f"{cross_fit.target_name} in {studies_in_words(cross_fit)}: {quality}."
    notes = (*cross_fit.notes_on_left_out(), *cautions_of_models(cross_fit))
    return Caption(verdict, is_trusted=True, remarks=(*remarks, *notes))


# Curves


def _relative_costs(model: TargetModel, options: ViewOptions) -> list[Curve]:
    """Return a study's curves as relative costs.

    All its parameters get one, so that the unit does not depend on which are shown.
    """
    n_columns = len(model.space.parameters)
    own_options = replace(options, names=None, most_panels=n_columns, show_trials=False)
    record = curves_record(model, own_options)
    if not isinstance(record, CurvesRecord):
        return []

    sign = model.dataset.sign
    height = max(np.nanmax(curve.mean) - np.nanmin(curve.mean) for curve in record.curves) or 1.0
    costs = []
    for curve in record.curves:
        least_loss = np.nanmin(sign * curve.mean)
        lower = upper = None
        if curve.lower is not None and curve.upper is not None:
            edges = np.sort([sign * curve.lower, sign * curve.upper], axis=0)
            lower, upper = (edges - least_loss) / height
        mean = (sign * curve.mean - least_loss) / height
        costs.append(replace(curve, mean=mean, lower=lower, upper=upper, marks=(), caps=()))
    return costs


def _mean_curve(panel: Sequence[Curve]) -> Curve:
    """Return the mean of a panel's curves. It is NaN wherever one of them has no value."""
    axis = panel[0].axis
    if isinstance(axis, ChoiceAxis):
        positions = np.arange(len(axis.labels), dtype=float)
        costs = np.full((len(panel), len(positions)), np.nan)
        for row, curve in zip(costs, panel, strict=True):
            row[curve.positions.astype(int)] = curve.mean
    else:
        positions = _shared_positions(panel)
        on_scale = np.log if axis.log else np.asarray
        costs = np.array(
            [
                np.interp(on_scale(positions), on_scale(curve.positions), curve.mean)
                for curve in panel
            ]
        )
    return replace(
        panel[0],
        positions=positions,
        mean=costs.mean(axis=0),
        lower=None,
        upper=None,
        is_supported=np.ones(len(positions), dtype=bool),
    )


def _shared_positions(panel: Sequence[Curve]) -> Floats:
    """Return some of the curves' positions, evenly from those that lie within all their ranges."""
    low = max(curve.positions[0] for curve in panel)
    high = min(curve.positions[-1] for curve in panel)
    positions = np.unique(np.concatenate([curve.positions for curve in panel]))
    positions = positions[(positions >= low) & (positions <= high)]
    n_kept = min(len(positions), _N_MEAN_POINTS)
    return positions[np.linspace(0, len(positions) - 1, n_kept).round().astype(int)]


def _cost_axis(panels: Sequence[Sequence[Curve]], name: str) -> TargetAxis:
    """Return the y axis from 0 to 1, with some room for the bands."""
    curves = [curve for panel in panels for curve in panel]
    edges = [edge for curve in curves for edge in (curve.lower, curve.upper) if edge is not None]
    values = np.clip(np.concatenate([[0.0, 1.0], *edges]), -_BAND_ROOM, 1 + _BAND_ROOM)
    return TargetAxis(
        name=name,
        direction="minimize",
        log=False,
        geometric=False,
        shown_range=(float(np.nanmin(values)), float(np.nanmax(values))),
        range_of_means=(0.0, 1.0),
        least_span=0.0,
    )


def _common_position(
    cross_fit: CrossFit, params: dict[str, Any], name: str, panel: Sequence[Curve]
) -> float | None:
    """Return where the common setting lies in a panel, or None if it does not apply there."""
    model = list(cross_fit.models.values())[panel[0].series]
    columns = model.space.columns_by_name[name]
    # A name with a range for each branch has a panel for each, and the value belongs to only one.
    if name not in params or len(columns) > 1:
        return None
    parameter = model.space.parameters[columns[0]]
    [position] = parameter.positions([params[name]])
    axis = panel[0].axis
    if np.isnan(position):
        return None
    if isinstance(axis, ChoiceAxis):
        return float(axis.labels.index(parameter.label(position)))
    return float(position)


def _is_off_the_best(mean: Curve, position: float | None) -> bool:
    """Tell whether the mean at this position lies visibly above its own best point."""
    if position is None or np.isnan(mean.mean).all():
        return False
    cost = np.interp(position, mean.positions, mean.mean)
    return bool(cost - np.nanmin(mean.mean) > _VISIBLE_COST)

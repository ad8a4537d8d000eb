"""Builds the record that `plot_pdp` draws: a partial dependence curve for each parameter.

A *record* is a frozen dataclass of plain numbers and texts, which holds all that a figure shows.
A back end draws it with no model at hand. This module's is the `CurvesRecord`, which has:

- a `Curve` for each parameter: its x axis, its mean and its band on a grid, and the trials to mark;
- a `TargetAxis`, the y axis that all panels share;
- a `Caption`: the verdict on the model, and remarks on this figure.

The numbers come from `_analysis/partial_dependence.py`:

- A `Grid` holds the values at which a parameter is tried.
- An `Averager` holds a model and the rows over which its predictions are averaged, by default all
  trials. A single row gives a *slice*. `averager_of` makes the one that `average_over` asks for.
  For "retuned" that is a `Retuner` (`_advice/profiles.py`), which picks the best row at each value.
- `partial_dependence` takes those two and returns a `DependenceOnGrid`: the grid, and the curve on
  it.

A *column* is a parameter's index in the model's space, and a *position* is a value on its axis: a
number itself, or a choice's index.

`curves_record` and the section after it are the main path. The last two sections add grades to
retuned curves, and lay the curves of several studies over each other.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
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
    where_picks_are_supported,
)
from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._analysis.diagnostics import span_of, where_supported
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import (
    AbsentError,
    Averager,
    DependenceOnGrid,
    Grid,
    partial_dependence,
)
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._summary.disagreement import why_flat_curves_matter, why_not_the_curves_best
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._utils.runtime import RecentCaches, cached
from optuna_pdp._utils.text import listing, range_text
from optuna_pdp._views.appearance import reached_caps
from optuna_pdp._views.caps import cap_remarks, caps_of
from optuna_pdp._views.captions import (
    describe_average,
    distinct_bands,
    make_caption,
    nothing_to_draw,
)
from optuna_pdp._views.marks import (
    DrawnTrials,
    axis_of_curves,
    blank_remark,
    hatching_remark,
    labels_of_trials,
    off_scale_remark,
    panel_axis,
    regions_of,
    setting_mark,
)
from optuna_pdp._views.options import ViewOptions, select_columns, space_with_labels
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

_MOST_ICE_IN_A_PANEL = 40  # per-trial curves; more would hide each other
_MOST_ICE_IN_ALL = 500  # each is a trace, and a browser slows down with many
_MOST_CACHED_GRID_SIZES = 4  # so that a loop over `n_grid` cannot fill the memory
_FEWEST_TOLERANCES = 10  # on the y axis of retuned curves, so that a negligible cost looks small
_HALF_A_CHOICE = 0.42  # the half-width of a choice's grade; below 0.5, so neighbours do not touch

# A caution, since a reader would otherwise take the lower curve for the better method.
LEVELS_DIFFER = caution("Each curve averages over its own study's trials, so their levels differ.")


def curves_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the record of one target's curves, or an empty record if there is none to draw.

    `options` holds the plot's checked arguments, such as `band` and `average_over`.
    """
    # Choose the rows to average over, and the parameters to show. By default those are all, in the
    # order of their importances, up to `most_panels`.
    averager = averager_of(model, options.average_over)
    columns, omitted_remark = select_columns(model, options.names, options.most_panels)
    labelled_space = space_with_labels(model, options)  # has the user's labels in place of names
    n_ice = 0  # how many per-trial curves, or individual conditional expectations, a panel gets
    if options.ice:
        n_ice = min(_MOST_ICE_IN_A_PANEL, _MOST_ICE_IN_ALL // max(1, len(columns)))

    # Compute the curves. A conditional parameter has none if all the averaged rows lack it.
    band = model.options.resolve_band(options.band)
    dependences = []
    absent_titles = []
    for column in columns:
        try:
            dependences.append(_dependence(model, averager, column, options, band, n_ice))
        except AbsentError:
            absent_titles.append(labelled_space.title(column))

    remarks: list[str | Note] = [omitted_remark]
    if absent_titles:
        where = "this setting" if averager.background.is_slice else "any averaged setting"
        remarks.append(f"Not in {where}, so not drawn: {listing(absent_titles)}.")
    if not dependences:
        return nothing_to_draw(model, *remarks, "No curve to draw.")

    # Give each curve its x axis and its points, from one sample of the trials for all panels.
    panels = [dependence.grid.columns for dependence in dependences]
    drawn_trials = DrawnTrials(model, averager, panels, options)
    curves = curves_of(model, averager, dependences, drawn_trials, labelled_space)

    # Choose a y axis that suits all curves. Retuned ones also get their values graded.
    grades = {}
    least_span = 0.0
    if isinstance(averager, Retuner) and model.is_trusted:
        advisor = Advisor(model)  # All advice starts from one. This one has no requirements.
        for index, [column] in enumerate(panels):
            grades[index] = _graded_stretches(advisor, column)
        least_span = _span_of_tolerances(advisor, curves)
    y_axis = axis_of_curves(model, curves, least_span)

    # Explain the figure. A remark that does not apply is empty, and the caption drops it.
    if any(np.isnan(curve.mean).any() for curve in curves):
        remarks.append(blank_remark(averager))
    if any(grades.values()):
        remarks.append("The strip below a curve compares each value with the best one.")
    if isinstance(averager, Retuner) and drawn_trials.shows_recommendation:
        remarks.append("The star is a trial. A curve can beat it with an untried setting.")
    if options.ice:
        remarks.append(f"Thin lines: up to {n_ice} of the curves that are averaged.")
    regions = [region for curve in curves for region in curve.regions]
    remarks.append(hatching_remark(regions, averager))
    remarks.append(drawn_trials.sample_remark())
    remarks.append(off_scale_remark(curves, y_axis))
    remarks.extend(cap_remarks(reached_caps(curves)))
    remarks.extend(disagreement_remarks(model, averager, dependences, drawn_trials, labelled_space))
    average_remark = describe_average(averager, dependences, options.band)

    # The caption's verdict starts the cross-validation, unless that has run already.
    return CurvesRecord(
        target_name=model.dataset.target_name,
        caption=make_caption(model, average_remark, *remarks),
        target_axis=y_axis,
        curves=curves,
        bands=distinct_bands(averager),  # the kinds of band that the page offers
        grades=grades,
    )


# From the model to curves


def _dependence(
    model: TargetModel,
    averager: Averager,
    column: int,
    options: ViewOptions,
    band: str | None,
    n_ice: int,
) -> DependenceOnGrid:
    """Compute one parameter's partial dependence, or look it up.

    Curves are kept, so that another choice of parameters computes only the new ones. Slices are
    not, since they are cheap and without number.
    """

    def compute() -> DependenceOnGrid:
        grid = Grid.of(model, (column,), options.n_grid)
        return partial_dependence(averager, grid, band=band, ice=bool(n_ice), most_ice_rows=n_ice)

    if averager.background.is_slice:
        return compute()
    # An `Advisor` is a light handle on caches that the model keeps, so it finds earlier curves.
    cache = _caches_by_grid_size(Advisor(model)).get(options.n_grid)
    key = (options.average_over, column, band, n_ice)
    if key not in cache:
        cache[key] = compute()
    return cache[key]


@cached
def _caches_by_grid_size(advisor: Advisor) -> RecentCaches:
    """Return the store of computed curves. The advisor keeps it, as it keeps the averagers."""
    return RecentCaches(_MOST_CACHED_GRID_SIZES)


def curves_of(
    model: TargetModel,
    averager: Averager,
    dependences: Sequence[DependenceOnGrid],
    drawn_trials: DrawnTrials,
    labelled_space: Space,
) -> tuple[Curve, ...]:
    """Turn each computed dependence into a `Curve`, with all else that its panel shows."""
    span = span_of(model, dependences)  # the height that the curves cover together
    curves = []
    for dependence in dependences:
        grid = dependence.grid
        result = dependence.result
        # A line is solid where trials lie nearby and its band is narrow, and dotted elsewhere.
        is_supported = where_supported(model, dependence, span)
        is_supported &= where_picks_are_supported(model, dependence)
        is_supported |= np.isnan(result.mean)
        # A slice is one setting at each point, so it can show where that is infeasible or fails.
        regions = regions_of(model, averager, grid) if averager.background.is_slice else ()
        curve = Curve(
            axis=panel_axis(averager, grid.columns[0], labelled_space),
            positions=grid.positions[0],
            mean=result.mean,
            lower=result.lower,
            upper=result.upper,
            is_supported=is_supported,
            ice=_ice_curves(model.dataset, dependence),
            # The trials, and a star: on the recommendation, or without trust on the best trial.
            marks=drawn_trials.marks(grid.columns),
            setting=setting_mark(averager, grid.columns),  # the point that a slice runs through
            regions=regions,
            caps=caps_of(model),  # where diverged trials were capped, a value is only a bound
        )
        curves.append(curve)
    return tuple(curves)


def disagreement_remarks(
    model: TargetModel,
    averager: Averager,
    dependences: Sequence[DependenceOnGrid],
    drawn_trials: DrawnTrials,
    labelled_space: Space,
) -> list[Note]:
    """Say why averaged curves seem to disagree with the star or the importances, if they do."""
    is_average = not (averager.background.is_slice or isinstance(averager, Retuner))
    if not is_average or model.is_unchecked or not model.is_trusted:
        return []
    notes = []
    if drawn_trials.shows_recommendation:
        notes.append(why_not_the_curves_best(Advisor(model), dependences, labelled_space))
    notes.append(why_flat_curves_matter(model, dependences, labelled_space))
    return [note for note in notes if note]


def _ice_curves(dataset: Dataset, dependence: DependenceOnGrid) -> IceCurves | None:
    """Return the curves of single rows, if there are any, with the trials that they belong to."""
    lines = dependence.result.ice
    if lines is None:
        return None
    dataset_rows = dependence.ice_dataset_rows
    if dataset_rows is None:
        return IceCurves(lines, trial_numbers=None, trial_values=None)
    numbers = dataset.trial_numbers[dataset_rows]
    labels = labels_of_trials(dataset.trials, numbers)
    return IceCurves(lines, numbers, dataset.values[dataset_rows], labels)


# The grades of a retuned curve. They are read from the `Profile` that gives the good range: what
# each value costs, at least and at most, against the recommendation. A value is "fine" if it very
# probably costs no more than the tolerance, "worse" if it very probably costs more, else "unsure".


def _span_of_tolerances(advisor: Advisor, curves: Sequence[Curve]) -> float:
    """Return the height that some tolerances take on the y axis, at the curves' best value.

    Retuned curves lie among the best trials, so the spread of all trials would flatten them.
    """
    model = advisor.model
    tolerance = tolerance_of(advisor)
    if model.scale.log_sign <= 0:
        return _FEWEST_TOLERANCES * tolerance
    sign = model.dataset.sign
    best = sign * min(np.nanmin(sign * curve.mean) for curve in curves)
    return _FEWEST_TOLERANCES * np.log1p(tolerance / best)


def _graded_stretches(advisor: Advisor, column: int) -> tuple[Stretch, ...]:
    """Divide a parameter's axis into stretches of one grade each, from left to right."""
    profile = retuned_profile(advisor, column)
    if profile is None:
        return ()
    space = advisor.model.space
    tolerance = tolerance_of(advisor)
    conditions = [profile.is_fine(tolerance), profile.is_worse(tolerance)]
    grades = np.select(conditions, ["fine", "worse"], "unsure").tolist()

    meanings = {
        "fine": f"Fine: costs under {tolerance:.2g}",
        "unsure": "Not known",
        "worse": "Worse",
    }
    is_in_another_branch = column in space.rules and column not in leeway_profiles(advisor)
    if is_in_another_branch:
        meanings["fine"] = "Fine where it applies"  # Its branch may be far behind the best.

    parameter = space.parameters[column]
    if isinstance(parameter, Numeric):
        return _stretches_of_number(parameter, profile, tolerance, grades, meanings)
    stretches = []
    for grade, position in zip(grades, profile.positions.tolist(), strict=True):
        ends = (position - _HALF_A_CHOICE, position + _HALF_A_CHOICE)
        stretches.append(Stretch(grade, meanings[grade], parameter.label(position), ends))
    return tuple(stretches)


def _stretches_of_number(
    parameter: Numeric,
    profile: Profile,
    tolerance: float,
    grades: Sequence[str],
    meanings: dict[str, str],
) -> tuple[Stretch, ...]:
    """Join neighbouring positions of one grade into stretches that touch each other."""
    stretches = []
    start = float(profile.positions[0])
    for grade, run in itertools.groupby(range(len(grades)), key=grades.__getitem__):
        indices = list(run)
        end = _border_after(indices[-1], parameter, profile, tolerance)
        # A border of a discrete parameter lies between two legal values, so the text names those.
        if parameter.discrete:
            named_ends = [profile.positions[indices[0]], profile.positions[indices[-1]]]
        else:
            named_ends = [start, end]
        low, high = (parameter.value(position) for position in named_ends)
        reference = parameter.value(profile.positions[profile.reference])
        text = range_text(low, high, parameter.digits, reference)
        stretches.append(Stretch(grade, meanings[grade], text, (start, end)))
        start = end
    return tuple(stretches)


def _border_after(index: int, parameter: Numeric, profile: Profile, tolerance: float) -> float:
    """Return where the grade changes, between the profile's position `index` and the next.

    That is where the cost crosses the tolerance, or for a discrete parameter halfway.
    """
    neighbours = slice(index, index + 2)
    positions = profile.positions[neighbours]
    if len(positions) < 2:
        return float(positions[0])

    borders_on_fine = profile.is_fine(tolerance)[neighbours].any()
    costs = profile.high_costs if borders_on_fine else profile.low_costs
    cost_before, cost_after = costs[neighbours]
    if parameter.discrete:
        fraction = 0.5
    elif np.isinf(cost_before):  # An impossible or unsafe value claims the whole step.
        fraction = 1.0
    elif np.isinf(cost_after):
        fraction = 0.0
    else:
        fraction = (tolerance - cost_before) / (cost_after - cost_before)
    code = np.interp(fraction, [0, 1], parameter.codes(positions))
    return float(parameter.position_of_code(np.array(code)))


# The curves of several studies, on shared axes


def overlay_studies(
    study_names: Sequence[str], records: Sequence[Record], average_over: AverageOver
) -> Record:
    """Merge each study's record into one, in which a parameter's curves share a panel."""
    drawn = {
        series: record for series, record in enumerate(records) if isinstance(record, CurvesRecord)
    }
    if not drawn:
        return records[0]

    curves_by_series = {
        series: [_with_named_regions(curve, study_names[series]) for curve in record.curves]
        for series, record in drawn.items()
    }
    captions = {name: record.caption for name, record in zip(study_names, records, strict=True)}
    if average_over in ("trials", "best"):
        last = captions[study_names[-1]]  # so that it is said once, after all the verdicts
        captions[study_names[-1]] = replace(last, remarks=(*last.remarks, LEVELS_DIFFER()))

    first_record = next(iter(drawn.values()))
    y_axis = _shared_target_axis([record.target_axis for record in drawn.values()])
    return OverlayRecord(
        target_name=y_axis.name,
        caption=first_record.caption,
        target_axis=y_axis,
        curves=tuple(curve for panel in on_shared_axes(curves_by_series) for curve in panel),
        bands=first_record.bands,
        studies=captions,
    )


def on_shared_axes(curves_by_series: Mapping[int, Sequence[Curve]]) -> list[list[Curve]]:
    """Group several studies' curves into panels, in each of which they have one x axis."""
    panels: dict[tuple[str, str, type], list[Curve]] = {}
    for series, curves in curves_by_series.items():
        names = [curve.axis.name for curve in curves]
        for curve in curves:
            # A name with a range for each branch has a panel for each.
            has_branches = names.count(curve.axis.name) > 1
            branch = _condition_of(curve.axis) if has_branches else ""
            panel = panels.setdefault((curve.axis.name, branch, type(curve.axis)), [])
            panel.append(replace(curve, series=series))
    return [_on_one_axis(panel) for panel in panels.values()]


def _with_named_regions(curve: Curve, study_name: str) -> Curve:
    """Return the curve with the study's name on its regions."""
    regions = tuple(
        replace(region, label=f"{study_name}: {region.label}") for region in curve.regions
    )
    return replace(curve, regions=regions)


def _condition_of(axis: ParameterAxis) -> str:
    return axis.presence.condition if axis.presence else ""


def _on_one_axis(curves: Sequence[Curve]) -> list[Curve]:
    """Return one parameter's curves with one x axis, which holds the values of all."""
    conditions = {_condition_of(curve.axis) for curve in curves}
    condition = conditions.pop() if len(conditions) == 1 else "not in every trial"
    presence = Presence(condition) if condition else None

    number_axes = [curve.axis for curve in curves if isinstance(curve.axis, NumberAxis)]
    if number_axes:
        number_axis = _shared_number_axis(number_axes, presence)
        return [replace(curve, axis=number_axis) for curve in curves]

    choice_axes = [curve.axis for curve in curves if isinstance(curve.axis, ChoiceAxis)]
    choice_axis = _shared_choice_axis(choice_axes, presence)
    return [
        _moved_to_axis(curve, old_axis, choice_axis)
        for curve, old_axis in zip(curves, choice_axes, strict=True)
    ]


def _shared_number_axis(axes: Sequence[NumberAxis], presence: Presence | None) -> NumberAxis:
    """Return an axis that covers all these. It is logarithmic if one is, and all are positive."""
    low, high = _hull([axis.extent for axis in axes])
    have_equal_levels = len({axis.levels for axis in axes}) == 1
    return replace(
        axes[0],
        presence=presence,
        log=any(axis.log for axis in axes) and low > 0,
        extent=(low, high),
        levels=axes[0].levels if have_equal_levels else (),
    )


def _shared_choice_axis(axes: Sequence[ChoiceAxis], presence: Presence | None) -> ChoiceAxis:
    """Return an axis with the choices of all these, in the order of their first appearance."""
    value_by_label: dict[str, object] = {}
    for axis in axes:
        value_by_label.update(zip(axis.labels, axis.values, strict=True))
    labels = tuple(value_by_label)
    return ChoiceAxis(axes[0].name, presence, labels, tuple(value_by_label.values()), counts=())


def _moved_to_axis(curve: Curve, old_axis: ChoiceAxis, new_axis: ChoiceAxis) -> Curve:
    """Return the curve with each choice at the position that it has on the new axis."""
    new_positions = np.array([new_axis.labels.index(label) for label in old_axis.labels], float)

    def moved(positions: Floats) -> Floats:
        return new_positions[positions.astype(int)]

    setting = curve.setting
    if setting:
        setting = replace(setting, positions=moved(setting.positions))
    return replace(
        curve,
        axis=new_axis,
        positions=moved(curve.positions),
        marks=tuple(replace(marks, positions=moved(marks.positions)) for marks in curve.marks),
        setting=setting,
    )


def _shared_target_axis(axes: Sequence[TargetAxis]) -> TargetAxis:
    """Return a y axis that covers all these. It is logarithmic only if all are."""
    distinct_names = dict.fromkeys(axis.name for axis in axes)
    if not all(axis.log for axis in axes):
        axes = [_as_linear(axis) for axis in axes]
    return replace(
        axes[0],
        name=" / ".join(distinct_names),
        geometric=all(axis.geometric for axis in axes),
        shown_range=_hull([axis.shown_range for axis in axes]),
        range_of_means=_hull([axis.range_of_means for axis in axes]),
    )


def _as_linear(axis: TargetAxis) -> TargetAxis:
    """Return the axis on a linear scale."""
    curves_low, curves_high = map(axis.inverse_transform, axis.range_of_means)
    top = axis.value_at(1)
    if axis.log:  # Its highest trials would squash the curves.
        top = min(top, 2 * curves_high)
    return replace(
        axis,
        log=False,
        shown_range=(axis.value_at(0), top),
        range_of_means=(curves_low, curves_high),
        least_span=0.0,
    )


def _hull(ranges: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Return the smallest range that holds all these."""
    ends = np.ravel(ranges)
    return float(ends.min()), float(ends.max())

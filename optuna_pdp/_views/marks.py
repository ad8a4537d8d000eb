"""What a panel shows besides its curve or surface: trials, a star, hatched regions, and axes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import incumbent_or_none
from optuna_pdp._advice.profiles import Retuner
from optuna_pdp._analysis.feasibility import excluded_regions
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import Averager, Grid
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Categorical, Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._data.trials import Trials
from optuna_pdp._surrogates.base import Columns
from optuna_pdp._utils.arrays import Bools, Floats, Ints, has_columns, moments, sample_indices
from optuna_pdp._utils.text import capitalised_label, counted
from optuna_pdp._views.geometry import DETAILED_SHARE
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import (
    ChoiceAxis,
    Curve,
    NumberAxis,
    ParameterAxis,
    Presence,
    Region,
    SettingMark,
    Surface,
    TargetAxis,
    TrialMarks,
)

_FEWEST_IN_A_PANEL = 100  # trials of the commonest kind, however many panels share the budget
_MOST_IN_A_PANEL = 500  # trials of one kind, so that the points do not hide the curve
_FEWEST_OF_A_KIND = 20  # so that a rare kind of trial does not vanish from the sample
_MOST_LEVELS = 9  # a discrete parameter with no more legal values may get a tick at each

# How far beyond the curves the target's axis goes to show something, in units of their reach:
_ROOM_FOR_BANDS = 0.5  # so that a wide band leaves the curves half of the axis
_ROOM_FOR_BEST_TRIAL = 1.5  # other trials get 1; so the best is the last to go off the scale

_REGION_LABELS = {
    "infeasible": "Infeasible: {}",
    "unsure": "Perhaps infeasible: {}",
    "failing": "Runs probably fail",
}


# Trials and settings


class DrawnTrials:
    """One seeded sample of the trials, which serves every panel of a figure."""

    def __init__(
        self,
        model: TargetModel,
        averager: Averager,
        panels: Sequence[Columns],
        options: ViewOptions,
    ) -> None:
        """Sample about `options.most_points` in all, or none without `options.show_trials`.

        `panels` has the parameters of each panel.
        """
        trials = model.dataset.trials
        self._dataset = model.dataset

        is_in_a_panel = np.any([has_columns(trials.positions, panel) for panel in panels], axis=0)
        is_in_a_panel &= options.show_trials
        # These two hold trial rows, by what the caption calls their kind.
        self._all = {
            noun: np.flatnonzero(is_of_kind & is_in_a_panel)
            for noun, is_of_kind in _kinds_of_trials(model.dataset).items()
        }
        self._sampled: dict[str, Ints] = {}

        # All kinds are sampled at one rate, or failures would look more frequent than they are.
        per_panel = min(
            max(options.most_points // len(panels), _FEWEST_IN_A_PANEL), _MOST_IN_A_PANEL
        )
        n_of_commonest = max(len(trial_rows) for trial_rows in self._all.values())
        rate = per_panel / max(1, n_of_commonest)
        for noun, trial_rows in self._all.items():
            size = max(round(rate * len(trial_rows)), _FEWEST_OF_A_KIND)
            sample = sample_indices(len(trial_rows), size, model.options.seed)
            self._sampled[noun] = trial_rows[sample]

        with_result = self._sampled["trials"]
        is_feasible = trials.feasible[with_result]
        self._trial_rows_by_status = {
            "infeasible": with_result[~is_feasible],
            "feasible": with_result[is_feasible],
            "pruned": self._sampled["pruned trials"],
            "failed": self._sampled["failed trials"],
        }
        # On a slice, a star would be taken for the slice's own setting.
        has_star = options.show_trials and not averager.background.is_slice
        self._star = _star(model, averager) if has_star else None

    @property
    def shows_recommendation(self) -> bool:
        return self._star is not None and self._star.status == "recommended"

    def marks(self, columns: Columns) -> tuple[TrialMarks, ...]:
        """Return the marks for the panel of these parameters, in the order of drawing."""
        marks: list[TrialMarks] = []
        for status, trial_rows in self._trial_rows_by_status.items():
            marks.extend(self._marks_of_status(status, trial_rows, columns))
        if self._star and has_columns(self._star.positions, columns).all():
            marks.append(replace(self._star, positions=self._star.positions[:, list(columns)]))
        return tuple(marks)

    def _marks_of_status(
        self, status: str, trial_rows: Ints, columns: Columns
    ) -> Iterator[TrialMarks]:
        """Yield those of the trials that have these parameters: with a value, then without."""
        trials = self._dataset.trials
        response = self._dataset.response
        trial_rows = trial_rows[has_columns(trials.positions[trial_rows], columns)]
        trial_numbers = trials.trial_numbers[trial_rows]
        positions = trials.positions[trial_rows][:, list(columns)]
        values = response.values[trial_rows]

        def marks_of(is_kept: Bools) -> TrialMarks:
            numbers = trial_numbers[is_kept]
            labels = labels_of_trials(trials, numbers)
            return TrialMarks(status, numbers, labels, positions[is_kept], values=None)

        has_value = np.isfinite(values)
        if has_value.any():
            steps = None
            if status in ("pruned", "failed") and response.curves:
                steps = response.curves.last_steps[trial_rows[has_value]]
            yield replace(marks_of(has_value), values=values[has_value], steps=steps)
        if not has_value.all():
            yield marks_of(~has_value)

    def sample_remark(self) -> str:
        """Say of how many trials the points are a sample, or nothing if all are drawn."""
        counts = {
            noun: f"{len(sampled):,} of the {len(self._all[noun]):,} {noun}"
            for noun, sampled in self._sampled.items()
            if len(sampled) < len(self._all[noun])
        }
        if not counts:
            return ""
        reassurance = " The model uses them all." if "trials" in counts else ""
        return f"Points are a sample of {' and '.join(counts.values())}.{reassurance}"


def _kinds_of_trials(dataset: Dataset) -> dict[str, Bools]:
    """Tell which of the study's trials gave a result, which were pruned, and which failed."""
    trials = dataset.trials
    endings = np.where(trials.failed & (trials.states != "pruned"), "failed", trials.states)
    has_result = np.isfinite(dataset.response.values) & (endings == "complete")
    if not dataset.response.is_probability:  # A value is a result unless it is a last report.
        has_result[dataset.trial_rows[dataset.is_final]] = True
    return {
        "trials": has_result,
        "pruned trials": (endings == "pruned") & ~has_result,
        "failed trials": (endings == "failed") & ~has_result,
    }


def _star(model: TargetModel, averager: Averager) -> TrialMarks | None:
    """Mark the recommendation; or the best trial, where no model can vouch for a setting.

    The mark has a position for every parameter. There is none if no trial is best.
    """
    # An unchecked model is shown before its trust is known. Only retuned views need that anyway.
    may_ask_for_trust = not model.is_unchecked or isinstance(averager, Retuner)
    incumbent = None
    if may_ask_for_trust and model.surrogate.has_variance and model.is_trusted:
        incumbent = incumbent_or_none(Advisor(model))
    if incumbent is None:
        best_first = model.target.best_first()
        return _mark_of_trial(model.dataset, best_first[0], "best") if len(best_first) else None
    assert incumbent.dataset_row is not None  # Without requirements, it is always a trial.
    return _mark_of_trial(model.dataset, incumbent.dataset_row, "recommended")


def _mark_of_trial(dataset: Dataset, dataset_row: int, status: str) -> TrialMarks:
    only = [dataset_row]
    numbers = dataset.trial_numbers[only]
    labels = labels_of_trials(dataset.trials, numbers)
    return TrialMarks(status, numbers, labels, dataset.positions[only], dataset.values[only])


def labels_of_trials(trials: Trials, trial_numbers: Ints) -> tuple[str, ...]:
    """Return what a figure calls these trials: what the advice does, as the start of a line."""
    return tuple(capitalised_label(trials.label(number)) for number in trial_numbers.tolist())


def setting_mark(averager: Averager, columns: Columns) -> SettingMark | None:
    """Mark the setting that a slice runs through. None for no slice, or if it lacks a parameter."""
    if not averager.background.is_slice:
        return None
    space = averager.model.space
    imputed_rows = averager.background.rows  # just one
    if not has_columns(space.mask_inactive(imputed_rows), columns).all():
        return None
    positions = [
        space.parameters[column].position_of_code(imputed_rows[:, column])[0] for column in columns
    ]
    prediction = averager.model.predict_interval(imputed_rows).mean[0]
    return SettingMark(np.array(positions), float(prediction))


def off_scale_remark(panels: Iterable[Curve | Surface], axis: TargetAxis) -> str:
    """Say how many trials lie beyond the target's axis and what they gave, or else nothing."""
    off_scale: dict[int, float] = {}  # values by trial number
    for panel in panels:
        for marks in panel.marks:
            if marks.values is not None:
                _, sides = axis.clamp(marks.values)
                is_off = sides != 0
                off_scale.update(
                    zip(marks.trial_numbers[is_off], marks.values[is_off], strict=True)
                )
    if not off_scale:
        return ""

    middle = axis.value_at(0.5)
    below = [value for value in off_scale.values() if value < middle]
    above = [value for value in off_scale.values() if value > middle]
    ranges = []
    for values in filter(None, (below, above)):
        ends = [f"{end:.{axis.digits}g}" for end in (min(values), max(values))]
        ranges.append(" to ".join(dict.fromkeys(ends)))
    trials = counted(len(off_scale), "trial")
    return f"Off the scale, and drawn at its edge: {trials}, which gave {' and '.join(ranges)}."


# What is ruled out


def regions_of(model: TargetModel, averager: Averager, grid: Grid) -> tuple[Region, ...]:
    """Return the parts of the grid that are infeasible, perhaps infeasible, or likely to fail."""
    regions = []
    for (kind, constraints), margin in excluded_regions(model, averager.background, grid):
        name = constraints[0].result.name if len(constraints) == 1 else "constraints together"
        regions.append(Region(_REGION_LABELS[kind].format(name), margin, kind))
    return tuple(regions)


def hatching_remark(regions: Iterable[Region], averager: Averager) -> str:
    """Say what the patterns of these regions mean, or nothing if there is no region."""
    meanings = {
        "infeasible": "Hatched: infeasible with every tried setting of the other parameters.",
        "unsure": "Thin stripes: perhaps infeasible.",
        "failing": "Hatched: runs probably fail.",
    }
    if averager.background.is_slice:
        meanings["infeasible"] = "Hatched: infeasible with this setting."
    return " ".join(dict.fromkeys(meanings[region.kind] for region in regions))


def blank_remark(averager: Averager) -> str:
    """Say why parts of a panel are blank.

    It speaks only of the settings that were looked at, since trials may lie in a blank.
    """
    if isinstance(averager, Retuner):
        return "Blank: no setting was found there that is allowed, feasible and likely to finish."
    if averager.background.is_slice:
        return "Blank: this setting cannot take these values."
    return "Blank: none of the settings in the average can take these values."


# The axes of parameters


def panel_axis(
    averager: Averager, column: int, labelled_space: Space, beside: Columns = ()
) -> ParameterAxis:
    """Return a parameter's axis under its label, wide enough for a slice beyond all trials."""
    setting = setting_mark(averager, (column,))
    extra_positions = list(setting.positions) if setting else []
    labelled_dataset = replace(averager.model.dataset, space=labelled_space)
    return parameter_axis(labelled_dataset, column, extra_positions, beside)


def parameter_axis(
    dataset: Dataset, column: int, extra_positions: Sequence[float] = (), beside: Columns = ()
) -> ParameterAxis:
    """Return an axis that holds a parameter's values in the trials, and the `extra_positions`.

    Its counts are of the trials that also have the parameters `beside` it in the panel.
    """
    parameter = dataset.space.parameters[column]
    all_positions = dataset.trials.positions[:, column]
    modelled_positions = all_positions[dataset.trial_rows]
    modelled_positions = modelled_positions[~np.isnan(modelled_positions)]
    is_in_panel = has_columns(dataset.rows, (column, *beside))
    panel_positions = dataset.positions[is_in_panel, column]

    presence = None
    if len(modelled_positions) < len(dataset.rows):
        condition = dataset.space.condition(column)
        words = f"if {condition}" if condition else "not in every trial"
        presence = Presence(words, n_trials=len(panel_positions))

    if isinstance(parameter, Categorical):
        return _choice_axis(parameter, presence, panel_positions)
    # Pruned and failed trials often lie beyond all completed ones.
    stopped_positions = all_positions[dataset.trials.states != "complete"]
    positions = np.concatenate([modelled_positions, stopped_positions, extra_positions])
    return _number_axis(parameter, presence, positions)


def _choice_axis(
    parameter: Categorical, presence: Presence | None, positions: Floats
) -> ChoiceAxis:
    """Return the axis of all choices, with how often each is among the `positions`."""
    values = []
    for choice, label in zip(parameter.choices, parameter.labels, strict=True):
        is_number = isinstance(choice, (int, float)) and choice == choice  # and so not NaN
        values.append(choice if is_number else label)
    counts = np.bincount(positions.astype(int), minlength=len(values)).tolist()
    return ChoiceAxis(parameter.name, presence, parameter.labels, tuple(values), tuple(counts))


def _number_axis(parameter: Numeric, presence: Presence | None, positions: Floats) -> NumberAxis:
    """Return an axis that spans the `positions`, apart from NaN and what its scale cannot show."""
    floor = 0 if parameter.log else -np.inf
    positions = positions[positions > floor]
    extent = (float(positions.min()), float(positions.max()))

    levels = []
    if parameter.discrete and extent == (parameter.low, parameter.high):
        # A grid holds every legal value only if it has room to spare.
        levels = parameter.grid(4 * _MOST_LEVELS).tolist()
    return NumberAxis(
        name=parameter.name,
        presence=presence,
        log=parameter.log,
        integer=parameter.integer,
        discrete=parameter.discrete,
        digits=parameter.digits,
        extent=extent,
        levels=tuple(levels) if len(levels) <= _MOST_LEVELS else (),
    )


# The axis of the target


def axis_of_curves(
    model: TargetModel, curves: Sequence[Curve], least_span: float = 0.0
) -> TargetAxis:
    """Return the y axis that these curves share. `least_span` is that of `target_axis`."""
    means = [curve.mean for curve in curves]
    other_lines = []
    for curve in curves:
        other_lines += [line for line in (curve.lower, curve.upper) if line is not None]
        if curve.ice:
            other_lines.append(curve.ice.lines)
    with_trials = any(curve.marks for curve in curves)
    return target_axis(model, means, other_lines, least_span, with_trials=with_trials)


def axis_of_surfaces(model: TargetModel, surfaces: Collection[Surface]) -> TargetAxis:
    """Return the axis that these surfaces share, with colours that favour the good cells.

    The colours span all feasible cells. A bad corner would leave one colour for all that is good,
    so most go to the *detailed range*. The best quarter of the cells fills at least a quarter of
    that, and the better half at least half.
    """
    means = [surface.feasible_mean for surface in surfaces]
    axis = target_axis(model, means, with_trials=any(surface.marks for surface in surfaces))
    if axis.direction is None:
        return axis

    sign = model.dataset.sign
    losses = sign * axis.transform(_finite_values(means))
    best = losses.min()
    fractions = np.array([0.25, 0.5])
    widest_span = np.min((np.quantile(losses, fractions) - best) / fractions)
    detailed_span = max(widest_span, axis.least_span)
    if detailed_span >= DETAILED_SHARE * np.ptp(losses):
        return axis
    low, high = sorted((float(sign * best), float(sign * (best + detailed_span))))
    return replace(axis, detailed_range=(low, high))


def target_axis(
    model: TargetModel,
    means: Sequence[Floats],
    other_lines: Sequence[Floats] = (),
    least_span: float = 0.0,
    *,
    with_trials: bool = True,
) -> TargetAxis:
    """Return an axis that holds the `means`, and as much else as does not squash them.

    Args:
        model: Its finished trials widen the axis, if they lie near the means.
        means: Curves or surfaces, in the user's units.
        other_lines: Bands and per-trial curves, which widen the axis up to a point.
        least_span: A transformed height that is worth showing. It counts only if it is less than
            half the trials' standard deviation, which is the default.
        with_trials: False if the trials are not drawn, and so need no room.
    """
    dataset = model.dataset
    axis = TargetAxis(
        name=dataset.target_name,
        direction=dataset.direction,
        log=model.scale.log_sign > 0,
        geometric=model.scale.is_geometric,
        shown_range=(0, 0),  # The ranges follow, since they need the axis's transform.
        range_of_means=(0, 0),
        least_span=0,
    )
    # From here on, all values are transformed.
    transformed_means = axis.transform(_finite_values(means))
    low = float(transformed_means.min())
    high = float(transformed_means.max())

    # An early report is on another level than a result, so it counts only if there is no result.
    is_counted = dataset.is_final | ~dataset.is_final.any()
    modelled = axis.transform(model.target.values[is_counted])
    _, deviation = moments(modelled)
    if least_span:
        usual_span = least_span
        least_span = min(least_span, deviation / 2)
    else:
        usual_span = np.ptp(np.percentile(modelled, [25, 75]))
        least_span = deviation / 2
    least_span = least_span or abs(low) / 10 or 1.0  # for a constant target
    reach = max(high - low, least_span, usual_span)

    def within(values: Floats, room: float) -> Floats:
        return values[(values >= low - room) & (values <= high + room)]

    lines = axis.transform(_finite_values([*means, *other_lines]))
    shown = np.clip(lines, low - _ROOM_FOR_BANDS * reach, high + _ROOM_FOR_BANDS * reach)
    if with_trials:
        observed = axis.transform(dataset.values[is_counted])
        best = axis.transform(dataset.values[model.target.best_first()[:1]])  # empty if none is
        near_best = within(best, _ROOM_FOR_BEST_TRIAL * reach)
        shown = np.concatenate([shown, within(observed, reach), near_best])
    ends = (float(shown.min()), float(shown.max()))
    return replace(axis, shown_range=ends, range_of_means=(low, high), least_span=least_span)


def _finite_values(arrays: Sequence[Floats]) -> Floats:
    values = np.concatenate([array.ravel() for array in arrays])
    return values[np.isfinite(values)]

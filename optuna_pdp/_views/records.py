"""The records: for each view, a frozen dataclass with all that it shows.

A record holds only plain numbers and texts, so drawing one needs no model and no trials. This
module defines the base class, then the parts that several records share, then each view's record.

A *position* is a value on a parameter's axis: a number itself, or a choice's index. A *transformed*
value is one on the scale of the target's axis: the value itself, or on a log axis its logarithm.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.messages import Note
from optuna_pdp._utils.text import digits_across, number_label

CsvRow = tuple[Any, ...]  # of a CSV file

_LEAST_POSITIVE = 1e-300  # stands in for zero or less on a log axis
_LARGEST_LOG = np.log(np.finfo(float).max)  # the exponential of more would overflow
_OFF_SCALE_SLACK = 0.001  # of an axis, so that rounding puts no value at its end off the scale
_CAP_SLACK = 1e-6  # of a cap's reach, so that rounding puts no value at the cap beyond it
_OFF_SCALE_OFFSET = 0.025  # of an axis: how far beyond its end a value off the scale is drawn


@dataclass(frozen=True, eq=False)
class Record:
    """The base of all records. By itself, that of a view with nothing to draw.

    The caption of such an empty record says why it is empty.
    """

    target_name: str
    caption: Caption

    @property
    def is_empty(self) -> bool:
        return type(self) is Record

    @property
    def captions(self) -> dict[str, Caption]:
        """All its captions, by the name of the target or the study that each speaks of."""
        return {self.target_name: self.caption}

    def csv_rows(self) -> Iterable[CsvRow]:
        """Return what is plotted as the rows of a table, a header first."""
        return ()


@dataclass(frozen=True)
class Caption:
    """The words that go with a view."""

    verdict: str  # which model was fitted to how many trials, and how well
    is_trusted: bool
    remarks: tuple[str | Note, ...] = ()  # on this view
    notes: tuple[Note, ...] = ()  # on the model; a page prints them once
    brief_verdict: str = ""  # where `verdict` has no room

    @property
    def all_remarks(self) -> str:
        """The remarks as one text."""
        return " ".join(map(str, self.remarks))

    def brief(self, letters: int) -> str:
        """Return every caution in brief, and what else of the notes and remarks fits the length."""
        cautions = []
        others = []
        for sentence in (*self.notes, *self.remarks):
            if isinstance(sentence, Note) and sentence.is_caution:
                cautions.append(sentence.brief)
            else:
                others.append(str(sentence))
        line = " ".join(cautions)
        for text in others:
            if len(line) + len(text) < letters:
                line = f"{line} {text}".strip()
        return line


# Axes


@dataclass(frozen=True)
class Presence:
    """When a parameter exists that some trials lack."""

    condition: str  # such as "if kernel = rbf"
    n_trials: int | None = None  # that have it

    def __str__(self) -> str:
        if self.n_trials is None:
            return self.condition
        return f"{self.condition} (n={self.n_trials:,})"


@dataclass(frozen=True)
class NumberAxis:
    """The axis of a numeric parameter."""

    name: str
    presence: Presence | None  # None if it always exists
    log: bool
    integer: bool
    discrete: bool
    digits: int  # significant ones, in a label
    extent: tuple[float, float]  # of all that is drawn
    levels: tuple[float, ...]  # every legal value, if they are few

    def value(self, position: float) -> Any:
        """Return the position as an int if the parameter is one, and else as a float."""
        is_whole = self.integer and float(position).is_integer()
        return int(position) if is_whole else float(position)

    def label(self, position: float) -> str:
        """Return the text for the value at a position."""
        return number_label(self.value(position), self.digits)


@dataclass(frozen=True)
class ChoiceAxis:
    """The axis of a categorical parameter, whose choices stand at 0, 1, 2, ..."""

    name: str
    presence: Presence | None  # None if it always exists
    labels: tuple[str, ...]
    values: tuple[Any, ...]  # a number as it is, and any other choice as its label
    counts: tuple[int, ...]  # of modelled trials; empty on an axis that studies share

    def value(self, position: float) -> Any:
        """Return the choice at a position, as a number or a text."""
        return self.values[int(position)]

    def label(self, position: float) -> str:
        """Return the text for the choice at a position."""
        return self.labels[int(position)]


ParameterAxis = NumberAxis | ChoiceAxis


@dataclass(frozen=True)
class TargetAxis:
    """The axis or the colour scale of the target. Its ranges are in transformed values."""

    name: str
    direction: str | None
    log: bool
    geometric: bool  # curves are geometric means
    shown_range: tuple[float, float]  # the range that the axis must hold
    range_of_means: tuple[float, float]  # the range of the means alone, which the colours span
    least_span: float  # without it, the ripples of an inert parameter would fill the picture
    # The good end of `range_of_means`, if it is short and so gets most of the colours.
    detailed_range: tuple[float, float] | None = None

    def transform(self, values: Floats) -> Floats:
        """Transform values in the user's units to the axis's scale."""
        return np.log(np.maximum(values, _LEAST_POSITIVE)) if self.log else values

    def inverse_transform(self, transformed: float) -> float:
        """Turn a transformed value back into the user's units."""
        if self.log:
            return float(np.exp(min(transformed, _LARGEST_LOG)))
        return float(transformed)

    def transformed_at(self, fraction: float) -> float:
        """Return the transformed value at a fraction of the way from the axis's bottom to top."""
        low, high = self.widened(*self.shown_range)
        return low + fraction * (high - low)

    def value_at(self, fraction: float) -> float:
        """Return the value, in the user's units, at a fraction of the way from bottom to top."""
        return self.inverse_transform(self.transformed_at(fraction))

    @cached_property
    def digits(self) -> int:
        """How many significant digits tell the values on the axis apart."""
        return digits_across(self.value_at(0), self.value_at(1))

    def clamp(self, values: Floats) -> tuple[Floats, Floats]:
        """Move the values that are off the scale to its edge.

        Returns the values to draw, and for each 1 if it was above, -1 if below, and else 0.
        """
        is_above = values > self.value_at(1 + _OFF_SCALE_SLACK)
        is_below = values < self.value_at(-_OFF_SCALE_SLACK)
        edges = [self.value_at(1 + _OFF_SCALE_OFFSET), self.value_at(-_OFF_SCALE_OFFSET)]
        drawn = np.select([is_above, is_below], edges, values)
        sides = np.select([is_above, is_below], [1.0, -1.0], 0.0)
        return drawn, sides

    def colour_range(self, values: Floats | None = None) -> tuple[float, float]:
        """Return the transformed range of the means, or of these values as far as it is shown."""
        if values is None:
            return self.widened(*self.range_of_means)
        on_scale = np.clip(self.transform(values), self.transformed_at(0), self.transformed_at(1))
        return self.widened(float(on_scale.min()), float(on_scale.max()))

    def widened(self, low: float, high: float) -> tuple[float, float]:
        """Widen a transformed range equally at both ends, until it is `least_span` wide."""
        extra = max(0.0, self.least_span - (high - low)) / 2
        return low - extra, high + extra


# What a panel shows besides its curve or surface


@dataclass(frozen=True)
class Cap:
    """A level beyond which the model does not follow the trials. A value at it is only a bound."""

    level: float  # in the user's units
    start: float  # values from here to the level stand at the cap
    side: int  # 1 if the truth may be higher, and -1 if lower

    @property
    def words(self) -> str:
        return "at least" if self.side > 0 else "at most"

    @property
    def label(self) -> str:
        """Its entry in a legend."""
        return f"Cap: {self.words} {self.level:.4g}"

    def holds(self, values: Floats | float) -> Any:
        """Tell which values stand at the cap. One beyond it is a trial's own, and so no bound."""
        slack = _CAP_SLACK * abs(self.level - self.start)
        has_reached = self.side * (values - self.start) >= 0
        return has_reached & (self.side * (values - self.level) <= slack)


@dataclass(frozen=True, eq=False)
class TrialMarks:
    """The trials of one status in one panel."""

    status: str  # "infeasible", "feasible", "recommended", "best", "pruned" or "failed"
    trial_numbers: Ints
    trial_labels: tuple[str, ...]  # such as "Trial 4" or "round2, trial 10"
    positions: Floats  # a column for each of the panel's parameters
    values: Floats | None  # None for trials that gave no value
    steps: Floats | None = None  # at which pruned or failed trials reported these values


@dataclass(frozen=True, eq=False)
class SettingMark:
    """The setting through which a slice runs, in one panel."""

    positions: Floats  # one for each of the panel's parameters
    prediction: float


@dataclass(frozen=True, eq=False)
class Region:
    """Where a slice or a surface is infeasible, or runs probably fail; or is a guess."""

    label: str
    margin: Floats  # on the panel's grid: above zero inside, NaN where nothing can occur
    kind: str  # "infeasible"; "unsure", if the band admits it is feasible; "failing"; "guess"

    @property
    def is_about_constraints(self) -> bool:
        return self.kind in ("infeasible", "unsure")


# Curves


@dataclass(frozen=True, eq=False)
class IceCurves:
    """Individual conditional expectations: the curves of some single rows behind an average."""

    lines: Floats  # shape (rows, positions)
    # Where the averaged rows are trials:
    trial_numbers: Ints | None
    trial_values: Floats | None
    trial_labels: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Curve:
    """One parameter's partial dependence, with all else that its panel shows."""

    axis: ParameterAxis
    positions: Floats
    mean: Floats  # NaN where no averaged row can take the value
    lower: Floats | None  # the edges of the 95% band, if there is one
    upper: Floats | None
    is_supported: Bools  # by trials nearby, and a narrow band; elsewhere the line is dotted
    ice: IceCurves | None
    marks: tuple[TrialMarks, ...]
    # Only a slice has these two:
    setting: SettingMark | None
    regions: tuple[Region, ...]
    series: int = 0  # which of several studies
    caps: tuple[Cap, ...] = ()  # of its model

    def band_at(self, index: int) -> tuple[float | None, float | None]:
        """Return the band's two edges at `positions[index]`, or None for each."""
        if self.lower is None or self.upper is None:
            return None, None
        return self.lower[index], self.upper[index]


@dataclass(frozen=True)
class Stretch:
    """Neighbouring values of a parameter that have one grade, with the rest retuned."""

    grade: str  # "fine", "unsure" or "worse"
    meaning: str  # for the legend
    values: str  # in words
    ends: tuple[float, float]  # positions


@dataclass(frozen=True, eq=False)
class CurvesRecord(Record):
    """A curve for each parameter, on one y axis."""

    target_axis: TargetAxis
    curves: tuple[Curve, ...]
    bands: tuple[str, ...]  # the kinds that differ from each other here, the default first
    # Of retuned curves, by their indices in `curves`:
    grades: dict[int, tuple[Stretch, ...]] = field(default_factory=dict, kw_only=True)

    @property
    def panels(self) -> list[list[Curve]]:
        """The curves of each panel. Those with the very same axis object share one."""
        curves_by_axis: dict[int, list[Curve]] = {}
        for curve in self.curves:
            curves_by_axis.setdefault(id(curve.axis), []).append(curve)
        return list(curves_by_axis.values())

    def csv_rows(self) -> Iterator[CsvRow]:
        yield "target", "parameter", "value", "mean", "lower", "upper"
        for curve in self.curves:
            for index, position in enumerate(curve.positions):
                value = curve.axis.value(position)
                lower, upper = curve.band_at(index)
                yield self.target_name, curve.axis.name, value, curve.mean[index], lower, upper


@dataclass(frozen=True, eq=False)
class OverlayRecord(CurvesRecord):
    """The curves of several studies, with one panel for each parameter."""

    studies: dict[str, Caption]  # by name, in the order of the curves' `series`

    @property
    def captions(self) -> dict[str, Caption]:
        return self.studies


# Surfaces


@dataclass(frozen=True, eq=False)
class Surface:
    """Two parameters' partial dependence, with all else that its panel shows."""

    axes: tuple[ParameterAxis, ...]  # x and y
    positions: tuple[Floats, ...]  # on each axis
    mean: Floats  # shape (x, y); NaN where no averaged row can take the combination
    regions: tuple[Region, ...]  # that are ruled out
    is_supported: Bools  # by trials nearby, and a narrow band; elsewhere the surface is dotted
    marks: tuple[TrialMarks, ...]
    setting: SettingMark | None  # of a slice
    caps: tuple[Cap, ...] = ()  # of its model

    @property
    def has_gaps(self) -> bool:
        """Whether some combination cannot occur."""
        return bool(np.isnan(self.mean).any())

    @property
    def is_guess(self) -> Bools:
        """Which cells can occur, but lack the support of trials."""
        return ~self.is_supported & ~np.isnan(self.mean)

    @property
    def is_in_cells(self) -> bool:
        """Whether it must be drawn as separate cells.

        Between two choices there is nothing to draw, nor beside an impossible cell.
        """
        return self.has_gaps or any(isinstance(axis, ChoiceAxis) for axis in self.axes)

    @property
    def is_feasible(self) -> Bools:
        """Which cells can occur, and lie in no region that a constraint may rule out."""
        is_excluded = np.isnan(self.mean)
        for region in self.regions:
            if region.is_about_constraints:
                is_excluded |= region.margin > 0
        return ~is_excluded

    @property
    def exclusions(self) -> np.ndarray:
        """For each cell, the labels of the regions that it lies in, as one text."""
        texts = np.full(self.mean.shape, "", dtype=object)
        for region in self.regions:
            is_inside = region.margin > 0
            texts[is_inside] = [
                f"{text}; {region.label}" if text else region.label for text in texts[is_inside]
            ]
        return texts

    @property
    def feasible_mean(self) -> Floats:
        """The means that the colours are scaled to: the feasible ones, or all if none is."""
        is_feasible = self.is_feasible
        return self.mean[is_feasible] if is_feasible.any() else self.mean


_SURFACE_HEADER = (
    "target",
    "x_parameter",
    "x",
    "y_parameter",
    "y",
    "mean",
    "feasible",
    "excluded_by",
)


def _surface_rows(target_name: str, surface: Surface) -> Iterator[CsvRow]:
    """Yield a CSV row for each cell of a surface."""
    x_axis, y_axis = surface.axes
    cells = zip(
        itertools.product(*surface.positions),
        surface.mean.ravel().tolist(),
        surface.is_feasible.ravel().tolist(),
        surface.exclusions.ravel().tolist(),
        strict=True,
    )
    for (x, y), mean, is_feasible, excluded_by in cells:
        place = (x_axis.name, x_axis.value(x), y_axis.name, y_axis.value(y))
        yield target_name, *place, mean, int(is_feasible), excluded_by


@dataclass(frozen=True, eq=False)
class SurfaceRecord(Record):
    """One surface, to be drawn in 3D or as a contour."""

    target_axis: TargetAxis
    surface: Surface
    in_3d: bool

    def csv_rows(self) -> Iterator[CsvRow]:
        yield _SURFACE_HEADER
        yield from _surface_rows(self.target_name, self.surface)


@dataclass(frozen=True, eq=False)
class MatrixRecord(Record):
    """A curve for each parameter, and a surface for each pair of them."""

    axes: tuple[ParameterAxis, ...]
    # By indices into `axes`. One is missing where the averaged rows lack its parameters.
    curves: dict[int, Curve]
    surfaces: dict[tuple[int, int], Surface]
    curves_axis: TargetAxis  # of the curves
    surfaces_axis: TargetAxis | None  # None without a surface

    def csv_rows(self) -> Iterator[CsvRow]:
        """Yield the curves' rows, with no second parameter; then the surfaces', with no band."""
        yield *_SURFACE_HEADER, "lower", "upper"
        for curve in self.curves.values():
            yield from self._curve_rows(curve)
        for surface in self.surfaces.values():
            for row in _surface_rows(self.target_name, surface):
                yield *row, None, None

    def _curve_rows(self, curve: Curve) -> Iterator[CsvRow]:
        for index, position in enumerate(curve.positions):
            regions = [region for region in curve.regions if region.margin[index] > 0]
            # Only a slice is one setting at each point, which is feasible or not.
            feasible = None
            if curve.setting:
                feasible = int(not any(region.is_about_constraints for region in regions))
            excluded_by = "; ".join(region.label for region in regions)
            place = (curve.axis.name, curve.axis.value(position), None, None)
            band = curve.band_at(index)
            yield self.target_name, *place, curve.mean[index], feasible, excluded_by, *band


# The model itself


@dataclass(frozen=True, eq=False)
class ModelRecord(Record):
    """What the page needs to know of a model to fill its controls."""

    params: tuple[str, ...]  # those that vary, the most important first
    never_together: tuple[
        tuple[int, ...], ...
    ]  # for each, the indices of those that it never occurs with
    why_no_best: str | None  # None if some trials are better than others
    notable_trial: int  # the best one's number, or else the first's


@dataclass(frozen=True, eq=False)
class ImportanceRecord(Record):
    """Each parameter's importance, of up to three kinds."""

    names: tuple[str, ...]  # from the top down
    # By kind: "space", "best" or "ard". The rows of each are the share and the
    # ends of its 95% interval, which are NaN where it has none.
    shares: dict[str, Floats]
    sobol: Floats | None  # the total indices, for the download of a page with all kinds

    def csv_rows(self) -> Iterator[CsvRow]:
        header = ["parameter"]
        columns = []
        if "ard" in self.shares:
            header.append("ard_importance")
            columns.append(self.shares["ard"][0])
        if self.sobol is not None:
            header.append("total_sobol_index")
            columns.append(self.sobol)
        for kind, triples in self.shares.items():
            if kind != "ard":
                header += [f"{kind}_share", f"{kind}_lower", f"{kind}_upper"]
                columns.extend(triples)
        yield tuple(header)
        yield from zip(self.names, *columns, strict=True)


@dataclass(frozen=True, eq=False)
class InteractionsRecord(Record):
    """The share of the variance that each pair of parameters explains only together."""

    names: tuple[str, ...]  # as they are shown
    params: tuple[str, ...]  # the parameters' own names, without labels or branches
    shares: Floats  # NaN on the diagonal, and for pairs that never occur together

    def csv_rows(self) -> Iterator[CsvRow]:
        yield "parameter", "other_parameter", "pairwise_sobol_index"
        for first, second in itertools.combinations(range(len(self.names)), 2):
            yield self.names[first], self.names[second], self.shares[first, second]


@dataclass(frozen=True, eq=False)
class QualityRecord(Record):
    """Each trial's value beside its prediction by a model that never saw it."""

    trial_numbers: Ints
    trial_labels: tuple[str, ...]
    observed: Floats
    modelled: Floats  # capped, or moved to the level of the latest trials
    predicted: Floats
    endings: NDArray[np.str_]  # "finished"; or "pruned" or "failed", if the value is a last report
    # Where some values are last reports, the two kinds are drawn apart, each under its own R².
    finished_title: str
    unfinished_title: str
    log: bool
    caps: tuple[Cap, ...]

    def csv_rows(self) -> Iterator[CsvRow]:
        yield "trial", "observed", "modelled", "held_out_prediction", "pruned", "failed", "label"
        yield from zip(
            self.trial_numbers.tolist(),
            self.observed,
            self.modelled,
            self.predicted,
            (self.endings == "pruned").astype(int).tolist(),
            (self.endings == "failed").astype(int).tolist(),
            self.trial_labels,
            strict=True,
        )


# Advice


@dataclass(frozen=True)
class ComparisonStep:
    """A row of a comparison: one of its two settings, or a change between them."""

    kind: str  # "setting"; "better", "worse" or "unsure", by its interval; or the "rest"
    label: str
    detail: str  # what a setting really gave, or what else changes in this step
    finding: str  # its numbers in words
    # In the target's units. A setting has no start, and the interval is that of the end.
    start: float
    end: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class ComparisonRecord(Record):
    """The way from a baseline's value to another setting's, a change at a time."""

    steps: tuple[ComparisonStep, ...]  # the baseline, the changes, and the other setting
    extent: tuple[float, float]  # of the axis

    def csv_rows(self) -> Iterator[CsvRow]:
        yield "step", "with", "from", "to", "lower", "upper"
        for step in self.steps:
            yield step.label, step.detail, step.start, step.end, step.lower, step.upper


@dataclass(frozen=True, eq=False)
class FrontMark:
    """A setting that the summary advises, among the trials of a `FrontRecord`."""

    kind: str  # "recommended" or "compromise"
    name: str  # such as "Recommended for loss"
    trial_number: int | None  # None for an untried setting, whose values are predictions
    label: str  # of the trial
    values: Floats  # one for each of the record's names
    can_be_loaded: bool = True  # the page knows no untried setting but the target's recommendation


@dataclass(frozen=True)
class FrontBound:
    """One end of a reader's bound on an objective."""

    objective: int  # an index into the record's names
    level: float
    side: int  # 1 if higher values break it, and -1 if lower ones do
    name: str  # such as "Your bound: time ≤ 10"


@dataclass(frozen=True, eq=False)
class FrontRecord(Record):
    """The trials' values of the target against those of other objectives."""

    names: tuple[str, ...]  # the target first
    logs: tuple[bool, ...]  # which of them get a log axis
    # By status, "infeasible", "feasible" or "front": trial numbers, and a column for each name.
    groups: dict[str, tuple[Ints, Floats]]
    trial_labels: dict[int, str]  # by the trial numbers in the groups
    marks: tuple[FrontMark, ...]
    bounds: tuple[FrontBound, ...]

    def csv_rows(self) -> Iterator[CsvRow]:
        yield "trial", "status", *self.names, "label"
        for status, (trial_numbers, values) in self.groups.items():
            for number, values_of_trial in zip(trial_numbers.tolist(), values, strict=True):
                yield number, status, *values_of_trial, self.trial_labels[number]


@dataclass(frozen=True, eq=False)
class TableRecord(Record):
    """Advice in words, with a table of settings and code to paste if it has any."""

    explanation: str
    warning: str
    rows: tuple[tuple[str, ...], ...]  # a header first
    values: tuple[CsvRow, ...] = ()  # the same with numbers as numbers
    code: str = ""

    def csv_rows(self) -> Iterable[CsvRow]:
        return self.values


@dataclass(frozen=True, eq=False)
class TextRecord(Record):
    """A view that is finished HTML, such as the summary."""

    html: str


# The profiler


@dataclass(frozen=True)
class Ruler:
    """The vertical axis of one of the profiler's results."""

    log: bool = False
    unit: float | None = None  # if set, it is linear up to about this size, and logarithmic beyond
    ends: tuple[float, float] = (0.0, 1.0)  # transformed

    def transform(self, values: Floats) -> Floats:
        """Transform values in the user's units to the axis's scale."""
        if self.unit:
            return np.arcsinh(values / self.unit)
        return np.log(np.maximum(values, _LEAST_POSITIVE)) if self.log else values

    def inverse_transform(self, transformed: Floats) -> Floats:
        """Turn transformed values back into the user's units, stopping short of an overflow."""
        if self.unit:
            return self.unit * np.sinh(np.clip(transformed, -600, 600))
        return np.exp(np.minimum(transformed, 700)) if self.log else transformed

    def fractions(self, values: Floats) -> Floats:
        """Return where the values lie, as fractions of the way from the bottom to the top."""
        bottom, top = self.ends
        return (self.transform(values) - bottom) / (top - bottom)


@dataclass(frozen=True, eq=False)
class ProfileColumn:
    """One parameter of the profiler's setting. Its numbers are positions, apart from `excluded`."""

    axis: ParameterAxis
    title: str
    position: float  # of the setting
    grid: Floats  # of its slices
    stops: Floats  # the round values at which a pointer or an arrow key may leave it
    allowed_range: tuple[float, float] | None  # what may be typed for a number
    margins_by_cause: dict[str, Floats]  # by cause, on the grid: above zero where that rules it out
    leeway: tuple[tuple[float, float], ...]  # a number's one stretch, or each good choice's place


@dataclass(frozen=True, eq=False)
class ProfileRow:
    """One result in the profiler, such as an objective or a constraint.

    A *triple* is a mean and the ends of its 95% interval, with NaN for what is unknown.
    """

    name: str
    aim: str  # such as "lower is better"
    is_probability: bool
    warning: str  # of an untrusted model
    ruler: Ruler
    bounds: tuple[float, ...]  # the bounds that it must keep
    slices: tuple[Floats, ...]  # for each column, a triple on its grid
    expected: Floats  # the triple of one new run
    observed: float  # in the nearest trial
    gains: dict[str, tuple[float, ...]]  # by the setting beaten; with an interval, if it has one
    caps: tuple[Cap, ...]  # of its model


@dataclass(frozen=True, eq=False)
class ProfileRecord(Record):
    """All that the profiler shows of one setting: a slice of each result along each parameter."""

    columns: tuple[ProfileColumn, ...]
    rows: tuple[ProfileRow, ...]
    tolerance: float  # what a move within the leeway may cost
    n_parameters: int  # that another setting might have as columns
    findings: tuple[str, ...]
    warnings: tuple[str, ...]
    nearest: int  # the number of the trial that is most like the setting
    nearest_label: str
    is_tried: bool
    is_recommended: bool
    code: str  # enqueues the setting
    # What a link needs to show this setting, however the study goes on:
    start: int | None  # a trial's number
    values: dict[str, str]  # all that are not that trial's

    def csv_rows(self) -> Iterator[CsvRow]:
        yield "result", "parameter", "value", "mean", "lower", "upper", "excluded_by", "warning"
        for row in self.rows:
            for column, triples in zip(self.columns, row.slices, strict=True):
                for index, position in enumerate(column.grid):
                    value = column.axis.value(position)
                    causes = "; ".join(
                        cause
                        for cause, margin in column.margins_by_cause.items()
                        if margin[index] > 0
                    )
                    yield row.name, column.axis.name, value, *triples[:, index], causes, row.warning

"""The parts of which records are made.

One record for each view. Drawing one needs no model and no trials.

All that the profiler shows of one setting.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.messages import Note
from optuna_pdp._utils.text import digits_across, number_label


@dataclass(frozen=True)
class Caption:
    verdict: str
    trusted: bool
    remarks: tuple[str | Note, ...] = ()  # on this view
    notes: tuple[Note, ...] = ()  # on the model; a page prints them once
    brief_verdict: str = ""  # where `verdict` has no room

    @property
    def all_remarks(self) -> str:
        return " ".join(map(str, self.remarks))

    def brief(self, letters: int) -> str:
        """Every caution, and what else fits in that many letters."""
        items = (*self.notes, *self.remarks)
        cautions = [item for item in items if isinstance(item, Note) and item.is_caution]
        line = " ".join(note.brief for note in cautions)
        for text in (str(item) for item in items if item not in cautions):
            if len(line) + len(text) < letters:
                line = f"{line} {text}".strip()
        return line


@dataclass(frozen=True)
class Presence:
    """When a parameter exists that some trials lack."""

    condition: str  # such as "if kernel = rbf"
    n_trials: int | None = None

    def __str__(self) -> str:
        return self.condition + ("" if self.n_trials is None else f" (n={self.n_trials:,})")


@dataclass(frozen=True)
class NumberAxis:
    name: str
    presence: Presence | None  # None if it always exists
    log: bool
    integer: bool
    discrete: bool
    digits: int
    extent: tuple[float, float]  # of all that is drawn
    levels: tuple[float, ...]  # every legal value, if they are few

    def value(self, position: float) -> Any:
        whole = self.integer and float(position).is_integer()
        return int(position) if whole else float(position)

    def label(self, position: float) -> str:
        return number_label(self.value(position), self.digits)


@dataclass(frozen=True)
class ChoiceAxis:
    """Choices stand at 0, 1, 2, ..."""

    name: str
    presence: Presence | None
    labels: tuple[str, ...]
    values: tuple[Any, ...]  # a number as it is, and any other choice as its label
    counts: tuple[int, ...]  # of modelled trials

    def value(self, position: float) -> Any:
        return self.values[int(position)]

    def label(self, position: float) -> str:
        return self.labels[int(position)]


ParameterAxis = NumberAxis | ChoiceAxis


@dataclass(frozen=True)
class TargetAxis:
    """Its ranges are *heights*: the values, or on a log axis their logarithms."""

    name: str
    direction: str | None
    log: bool
    geometric: bool  # curves are geometric means
    shown: tuple[float, float]
    of_curves: tuple[float, float]
    least_span: float  # without it, the ripples of an inert parameter would fill the picture

    def heights(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, 1e-300)) if self.log else values

    def value_of(self, height: float) -> float:
        return float(np.exp(min(height, np.log(np.finfo(float).max))) if self.log else height)

    def height_at(self, share: float) -> float:
        low, high = self.widened(*self.shown)
        return low + share * (high - low)

    def at(self, share: float) -> float:
        """The value at that share of the way from the lowest shown to the highest."""
        return self.value_of(self.height_at(share))

    @cached_property
    def digits(self) -> int:
        return digits_across(self.at(0), self.at(1))

    def clamp(self, values: Floats) -> tuple[Floats, Floats]:
        """The values to draw, and -1 or 1 for those moved to an edge."""
        side = 1.0 * (values > self.at(1.001)) - (values < self.at(-0.001))
        return np.select([side > 0, side < 0], [self.at(1.025), self.at(-0.025)], values), side

    def colour_range(self, values: Floats | None = None) -> tuple[float, float]:
        """The heights of the curves, or of these values where they are on the scale."""
        if values is None:
            return self.widened(*self.of_curves)
        on_scale = np.clip(self.heights(values), self.height_at(0), self.height_at(1))
        return self.widened(float(on_scale.min()), float(on_scale.max()))

    def widened(self, low: float, high: float) -> tuple[float, float]:
        extra = max(0.0, self.least_span - (high - low)) / 2
        return low - extra, high + extra


@dataclass(frozen=True, eq=False)
class TrialMarks:
    """The trials of one status in one panel."""

    status: str  # "infeasible", "feasible", "recommended", "best", "pruned" or "failed"
    trial_numbers: Ints  # -1 for a recommendation that no trial has run
    positions: Floats  # a column for each of the panel's parameters
    values: Floats | None
    steps: Floats | None = None  # at which pruned trials reported these values


@dataclass(frozen=True, eq=False)
class IceCurves:
    lines: Floats  # one row each
    # Where the averaged rows are trials:
    trial_numbers: Ints | None
    trial_values: Floats | None


@dataclass(frozen=True, eq=False)
class SettingMark:
    """The setting through which a slice runs, in one panel."""

    positions: Floats  # one for each of the panel's parameters
    prediction: float


@dataclass(frozen=True, eq=False)
class Region:
    """Where a slice or a surface is infeasible, or runs probably fail."""

    label: str
    margin: Floats  # on the panel's grid: above zero inside, NaN where nothing can occur
    kind: str  # "infeasible"; "unsure", if the band admits that it is feasible; or "failing"


@dataclass(frozen=True, eq=False)
class Curve:
    axis: ParameterAxis
    positions: Floats
    mean: Floats
    lower: Floats | None
    upper: Floats | None
    supported: Bools  # by trials nearby, and a narrow band
    ice: IceCurves | None
    marks: tuple[TrialMarks, ...]
    # Only a slice has these two:
    setting: SettingMark | None
    regions: tuple[Region, ...]
    series: int = 0  # which of several studies


@dataclass(frozen=True, eq=False)
class Surface:
    axes: tuple[ParameterAxis, ...]  # x and y
    positions: tuple[Floats, ...]
    mean: Floats  # NaN where no averaged row can take the combination
    regions: tuple[Region, ...]
    marks: tuple[TrialMarks, ...]
    setting: SettingMark | None  # of a slice

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.mean).any())

    @property
    def is_in_cells(self) -> bool:
        """Between two choices there is nothing to draw, nor beside an impossible cell."""
        return self.has_gaps or any(isinstance(axis, ChoiceAxis) for axis in self.axes)

    @property
    def is_feasible(self) -> Bools:
        inside = [region.margin > 0 for region in self.regions if region.kind != "failing"]
        return ~np.any([np.isnan(self.mean), *inside], axis=0)

    @property
    def exclusions(self) -> np.ndarray:
        """For each cell, the labels of the regions that it lies in."""
        texts = np.full(self.mean.shape, "", dtype=object)
        for region in self.regions:
            inside = region.margin > 0
            texts[inside] = [f"{text}; {region.label}".removeprefix("; ") for text in texts[inside]]
        return texts

    @property
    def feasible_mean(self) -> Floats:
        """What the colours are scaled to."""
        return self.mean[self.is_feasible] if self.is_feasible.any() else self.mean


@dataclass(frozen=True)
class Step:
    """A row of a comparison: one of its two settings, or a change between them."""

    kind: str  # "setting"; "better", "worse" or "unsure", by its interval; or the "rest"
    label: str
    detail: str
    finding: str
    # In the target's units. A setting has no start, and the interval is that of the end.
    start: float
    end: float
    lower: float
    upper: float


Row = tuple[Any, ...]


@dataclass(frozen=True)
class Stretch:
    """Neighbouring values of a parameter that have one grade, with the rest retuned."""

    grade: str  # "fine", "unsure" or "worse"
    meaning: str  # for the legend
    values: str
    ends: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Record:
    """By itself, the record of a view with nothing to draw. Its caption says why."""

    target_name: str
    caption: Caption

    @property
    def is_empty(self) -> bool:
        return type(self) is Record

    @property
    def captions(self) -> dict[str, Caption]:
        """By what each speaks of."""
        return {self.target_name: self.caption}

    def csv_rows(self) -> Iterable[Row]:
        """What is plotted, a header first."""
        return ()


@dataclass(frozen=True, eq=False)
class ModelRecord(Record):
    params: tuple[str, ...]  # those that vary, the most important first
    apart: tuple[tuple[int, ...], ...]  # for each, the places of those that it never occurs with
    why_no_best: str | None
    notable_trial: int  # the best one's number, or else the first's


@dataclass(frozen=True, eq=False)
class CurvesRecord(Record):
    scale: TargetAxis
    curves: tuple[Curve, ...]
    bands: tuple[str, ...]  # the kinds that differ from each other here, the default first
    # Of retuned curves, by their places.
    grades: dict[int, tuple[Stretch, ...]] = field(default_factory=dict, kw_only=True)

    @property
    def panels(self) -> list[list[Curve]]:
        """Curves with one axis object share a panel."""
        panels: dict[int, list[Curve]] = {}
        for curve in self.curves:
            panels.setdefault(id(curve.axis), []).append(curve)
        return list(panels.values())

    def csv_rows(self) -> Iterator[Row]:
        yield "target", "parameter", "value", "mean", "lower", "upper"
        for curve in self.curves:
            for index, position in enumerate(curve.positions):
                band = (None if e is None else e[index] for e in (curve.lower, curve.upper))
                value = curve.axis.value(position)
                yield self.target_name, curve.axis.name, value, curve.mean[index], *band


@dataclass(frozen=True, eq=False)
class OverlayRecord(CurvesRecord):
    studies: dict[str, Caption]  # by name, in the order of the curves' `series`

    @property
    def captions(self) -> dict[str, Caption]:
        return self.studies


@dataclass(frozen=True, eq=False)
class SurfaceRecord(Record):
    scale: TargetAxis
    surface: Surface
    in_3d: bool

    def csv_rows(self) -> Iterator[Row]:
        return _surface_rows(self.target_name, [self.surface])


@dataclass(frozen=True, eq=False)
class MatrixRecord(Record):
    axes: tuple[ParameterAxis, ...]
    # By places in `axes`. One is missing where the averaged rows lack its parameters.
    curves: dict[int, Curve]
    surfaces: dict[tuple[int, int], Surface]
    scale: TargetAxis
    surface_scale: TargetAxis | None

    def csv_rows(self) -> Iterator[Row]:
        """The curves come first. They have no second parameter, and the surfaces no band."""
        header, *cells = _surface_rows(self.target_name, self.surfaces.values())
        yield *header, "lower", "upper"
        for curve in self.curves.values():
            for index, position in enumerate(curve.positions):
                inside = [region for region in curve.regions if region.margin[index] > 0]
                # Only a slice is one setting at each point, which is feasible or not.
                is_feasible = curve.setting and int(all(r.kind == "failing" for r in inside))
                band = (None if e is None else e[index] for e in (curve.lower, curve.upper))
                place = (curve.axis.name, curve.axis.value(position), None, None)
                excluded_by = "; ".join(region.label for region in inside)
                yield self.target_name, *place, curve.mean[index], is_feasible, excluded_by, *band
        yield from ((*cell, None, None) for cell in cells)


@dataclass(frozen=True, eq=False)
class ImportanceRecord(Record):
    names: tuple[str, ...]  # from the top down
    # By kind: "space", "best" if there are best trials, and "ard". The rows of each are the share
    # and the ends of its 95% interval, which are NaN where it has none.
    shares: dict[str, Floats]
    sobol: Floats

    def csv_rows(self) -> Iterator[Row]:
        kinds = [kind for kind in self.shares if kind != "ard"]
        header = (f"{kind}_{end}" for kind in kinds for end in ("share", "lower", "upper"))
        yield "parameter", "ard_importance", "total_sobol_index", *header
        columns = (column for kind in kinds for column in self.shares[kind])
        yield from zip(self.names, self.shares["ard"][0], self.sobol, *columns, strict=True)


@dataclass(frozen=True, eq=False)
class ComparisonRecord(Record):
    """From the baseline's value to the other setting's."""

    steps: tuple[Step, ...]  # the baseline, the changes, and the other setting
    extent: tuple[float, float]

    def csv_rows(self) -> Iterator[Row]:
        yield "step", "with", "from", "to", "lower", "upper"
        for step in self.steps:
            yield step.label, step.detail, step.start, step.end, step.lower, step.upper


@dataclass(frozen=True, eq=False)
class InteractionsRecord(Record):
    names: tuple[str, ...]
    params: tuple[str, ...]  # the names without their branches
    shares: Floats  # NaN on the diagonal, and for pairs that never occur together

    def csv_rows(self) -> Iterator[Row]:
        yield "parameter", "other_parameter", "pairwise_sobol_index"
        for (a, first), (b, second) in itertools.combinations(enumerate(self.names), 2):
            yield first, second, self.shares[a, b]


@dataclass(frozen=True, eq=False)
class QualityRecord(Record):
    trial_numbers: Ints
    observed: Floats
    modelled: Floats  # capped, or moved to the level of the latest trials
    predicted: Floats
    is_pruned: Bools  # its value is its last report
    log: bool

    def csv_rows(self) -> Iterator[Row]:
        yield "trial", "observed", "modelled", "held_out_prediction", "pruned"
        columns = (self.trial_numbers.tolist(), self.observed, self.modelled, self.predicted)
        yield from zip(*columns, self.is_pruned.astype(int).tolist(), strict=True)


@dataclass(frozen=True, eq=False)
class TableRecord(Record):
    explanation: str
    warning: str
    rows: tuple[tuple[str, ...], ...]  # a header first
    values: tuple[Row, ...] = ()  # the same with numbers as numbers
    code: str = ""

    def csv_rows(self) -> Iterable[Row]:
        return self.values


@dataclass(frozen=True, eq=False)
class TextRecord(Record):
    html: str


@dataclass(frozen=True, eq=False)
class FrontRecord(Record):
    """The target against each other objective."""

    names: tuple[str, ...]  # the target first
    logs: tuple[bool, ...]
    groups: dict[str, tuple[Ints, Floats]]  # trial numbers and a column for each name, by status

    def csv_rows(self) -> Iterator[Row]:
        yield "trial", "status", *self.names
        for status, (numbers, values) in self.groups.items():
            yield from ((n, status, *row) for n, row in zip(numbers.tolist(), values, strict=True))


def _surface_rows(target_name: str, surfaces: Iterable[Surface]) -> Iterator[Row]:
    yield "target", "x_parameter", "x", "y_parameter", "y", "mean", "feasible", "excluded_by"
    for surface in surfaces:
        across, up = surface.axes
        cells = itertools.product(*surface.positions)
        columns = (surface.mean, surface.is_feasible.astype(int), surface.exclusions)
        for (x, y), *rest in zip(cells, *(c.ravel().tolist() for c in columns), strict=True):
            yield target_name, across.name, across.value(x), up.name, up.value(y), *rest


@dataclass(frozen=True)
class Ruler:
    """The vertical axis of a result. Its ends are heights, as those of a `TargetAxis`."""

    log: bool = False
    unit: float | None = None  # linear up to about this size, and logarithmic beyond
    ends: tuple[float, float] = (0.0, 1.0)

    def heights(self, values: Floats) -> Floats:
        if self.unit:
            return np.arcsinh(values / self.unit)
        return np.log(np.maximum(values, 1e-300)) if self.log else values

    def values_at(self, heights: Floats) -> Floats:
        if self.unit:
            return self.unit * np.sinh(np.clip(heights, -600, 600))
        return np.exp(np.minimum(heights, 700)) if self.log else heights

    def shares(self, values: Floats) -> Floats:
        return (self.heights(values) - self.ends[0]) / (self.ends[1] - self.ends[0])


@dataclass(frozen=True, eq=False)
class ProfileColumn:
    """One parameter of the setting. All numbers are positions."""

    axis: ParameterAxis
    title: str
    position: float
    grid: Floats  # of its slices
    stops: Floats  # the round values at which a pointer or an arrow key may leave it
    allowed: tuple[float, float] | None  # what may be typed for a number
    excluded: dict[str, Floats]  # by cause, on the grid: above zero where that rules it out
    leeway: tuple[tuple[float, float], ...]  # a number's one stretch, or each choice's own place


@dataclass(frozen=True, eq=False)
class ProfileRow:
    """One result. Its triples are a mean and the ends of a 95% interval, or NaN if unknown."""

    name: str
    aim: str
    is_probability: bool
    warning: str  # of an untrusted model
    ruler: Ruler
    limits: tuple[float, ...]
    slices: tuple[Floats, ...]  # for each column, a triple on its grid
    expected: Floats  # the triple of one new run
    observed: float  # in the nearest trial
    gains: dict[str, tuple[float, ...]]  # by the setting beaten; with an interval, if it has one


@dataclass(frozen=True, eq=False)
class ProfileRecord(Record):
    columns: tuple[ProfileColumn, ...]
    rows: tuple[ProfileRow, ...]
    tolerance: float  # what a move within the leeway may cost
    n_parameters: int  # that another setting might have as columns
    findings: tuple[str, ...]
    warnings: tuple[str, ...]
    nearest: int  # a trial's number
    nearest_label: str
    is_tried: bool
    is_recommended: bool
    code: str
    # What a link needs to show this setting, however the study goes on:
    start: int | None
    values: dict[str, str]  # all that are not that trial's

    def csv_rows(self) -> Iterator[Row]:
        yield "result", "parameter", "value", "mean", "lower", "upper", "excluded_by", "warning"
        for row in self.rows:
            for column, triples in zip(self.columns, row.slices, strict=True):
                for index, position in enumerate(column.grid):
                    causes = "; ".join(c for c, at in column.excluded.items() if at[index] > 0)
                    value = column.axis.value(position)
                    yield row.name, column.axis.name, value, *triples[:, index], causes, row.warning

"""The parts of which records are made."""

from __future__ import annotations

from dataclasses import dataclass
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

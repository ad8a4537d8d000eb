"""All that the profiler shows of one setting."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.elements import ParameterAxis
from optuna_pdp._views.records import Record, Row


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

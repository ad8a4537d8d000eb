"""One record for each view. Drawing one needs no model and no trials."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._views.elements import Caption, Curve, ParameterAxis, Step, Surface, TargetAxis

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

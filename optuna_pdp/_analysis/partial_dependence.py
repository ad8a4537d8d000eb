"""The points of a curve or a surface.

A surrogate's averages over a background, split by the conditions that a grid switches.

Curves along which rows drop out, because a bound makes them impossible.

The mean of those that remain would mix in the effect of whatever made them remain. So the mean
steps between neighbouring cells are added up, as accumulated local effects do.

Partial dependence: curves and surfaces, their bands, and the per-trial curves behind them.

Partial dependence by name. A name with a range for each branch joins their curves.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from optuna_pdp._analysis.background import Background
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._data.parameters import Categorical, Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._surrogates.base import Average, BandSpec, Columns
from optuna_pdp._utils.arrays import Bools, Floats, Ints, has_columns, most_frequent, sample_indices
from optuna_pdp._utils.checks import MAX_GRID, MAX_ICE_VALUES, check_flag, check_grid_size
from optuna_pdp._utils.messages import AVERAGE_OVER_TRIALS, InputError
from optuna_pdp._utils.runtime import import_extra, pause, single_blas_thread

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class Grid:
    """In positions, so that it serves every model of a study."""

    columns: Columns
    positions: tuple[Floats, ...]

    @classmethod
    def of(cls, model: TargetModel, columns: Columns, n_grid: int | None = None) -> Grid:
        check_grid_size(n_grid, len(columns))
        size = n_grid or model.options.family.grid_sizes[len(columns) - 1]
        return cls(columns, tuple(model.space.parameters[c].grid(size) for c in columns))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.positions))

    def points(self, space: Space) -> Floats:
        """Codes, shape (cells, columns)."""
        pairs = zip(self.columns, self.positions, strict=True)
        codes = [np.nan_to_num(space.parameters[column].codes(at)) for column, at in pairs]
        return np.column_stack([mesh.ravel() for mesh in np.meshgrid(*codes, indexing="ij")])


class Branch:
    """Rows in which the same parameters exist at every grid point that the branch serves."""

    def __init__(self, model: TargetModel, rows: Floats, kept: Bools) -> None:
        self._space = space = model.space
        self.kept = kept
        rows = rows if kept.all() else rows[kept]
        self.average: Average = model.surrogate.over(space.unmasked_inputs(rows))
        self._centroid = _centroid(space, rows)

    def centroid_inputs(self, columns: Columns, points: Floats) -> Floats:
        rows = np.tile(self._centroid, (len(points), 1))
        rows[:, list(columns)] = points
        rows = self._space.mask_inactive(rows)
        rows[:, list(columns)] = points
        return self._space.unmasked_inputs(rows)


class Averager:
    def __init__(self, model: TargetModel, background: Background) -> None:
        self.model, self.background = model, background
        rows = model.space.mask_inactive(background.rows)
        self._whole = Branch(model, rows, np.ones(len(rows), dtype=bool))

    def best(self, grid: Grid, with_band: bool = True) -> Floats | None:
        """The curve and its band, for a subclass that picks a row at each cell; None to average."""
        return None

    def each(self, grid: Grid, chosen: Ints | None = None) -> Floats:
        """The curves of the rows, or of the chosen ones, in the user's units; shape (rows, cells).
        NaN where a row lacks the parameter, or the combination cannot occur."""
        space, surrogate = self.model.space, self.model.surrogate
        chosen = np.arange(len(self.background.rows)) if chosen is None else chosen
        columns, points = grid.columns, grid.points(space)
        curves = np.full((len(chosen), len(points)), np.nan)
        with single_blas_thread():
            for members, branch in self.branches(columns, points):
                if (present := branch.kept[chosen]).any():
                    rows = branch.average.rows[np.cumsum(branch.kept)[chosen[present]] - 1]
                    own = surrogate.over(rows).individual(columns, points[members])
                    curves[np.ix_(present, members)] = own
        if space.bounded.intersection(columns):
            rows = self.background.rows[chosen]
            for cell, point in enumerate(points):
                rows[:, list(columns)] = point
                curves[~space.is_possible(space.mask_inactive(rows)), cell] = np.nan
        return self.model.units.restore(curves)

    def branches(self, columns: Columns, points: Floats) -> Iterator[tuple[Bools, Branch]]:
        """Grid points grouped by which rules they switch on. Impossible points are skipped."""
        space = self.model.space
        switches = [
            clause.holds(points[:, columns.index(clause.column)])
            for rule in dict.fromkeys(space.rules.values())
            for clause in rule.clauses
            if clause.column in columns
        ]
        if not switches and not any(c in space.rules or c in space.irregular for c in columns):
            yield np.ones(len(points), dtype=bool), self._whole
            return
        signatures = np.column_stack([np.zeros(len(points), dtype=bool), *switches])
        groups = np.unique(signatures, axis=0, return_inverse=True)[1].ravel()
        for group in range(groups.max() + 1):
            members = groups == group
            rows = self.background.rows.copy()
            absent = np.isnan(rows[:, list(columns)])
            rows[:, list(columns)] = np.where(absent, np.nan, points[members.argmax()])
            rows = space.mask_inactive(rows)
            kept = has_columns(rows, columns)
            if kept.any():
                yield members, Branch(self.model, rows, kept)


def _centroid(space: Space, rows: Floats) -> Floats:
    centroid = np.full(len(space.parameters), np.nan)
    for column, parameter in enumerate(space.parameters):
        codes = rows[:, column]
        codes = codes[~np.isnan(codes)]
        if len(codes) > (len(rows) / 2 if column in space.irregular else 0):
            is_choice = isinstance(parameter, Categorical)
            centroid[column] = most_frequent(codes) if is_choice else codes.mean()
    return centroid


_ANCHOR = 1e-6  # the weight of the plain means, which settle only the level


def accumulated(curves: Floats, shape: tuple[int, ...]) -> Floats:
    """From (rows, cells), with NaN where impossible. On a surface the steps along the two axes
    need not agree, so they are met by least squares."""
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    possible = ~np.isnan(curves)
    counts, cells = possible.sum(axis=0), np.arange(curves.shape[1]).reshape(shape)
    means = np.nansum(curves, axis=0) / np.maximum(counts, 1)
    lines = [np.moveaxis(cells, axis, 0) for axis in range(len(shape))]
    before = np.concatenate([line[:-1].ravel() for line in lines])
    after = np.concatenate([line[1:].ravel() for line in lines])
    steps, identity = (
        curves[:, after] - curves[:, before],
        sparse.identity(cells.size, format="csr"),
    )
    difference, anchors = identity[after] - identity[before], _ANCHOR * np.maximum(counts, 1)
    matrix = difference.T @ sparse.diags(1.0 * np.isfinite(steps).sum(axis=0)) @ difference
    pulls = difference.T @ np.nansum(steps, axis=0) + anchors * means
    curve = np.where(counts > 0, spsolve((matrix + sparse.diags(anchors)).tocsc(), pulls), np.nan)
    # Steps alone have no level. Keep it where some possible setting is.
    low, high = np.nanmin(curves), np.nanmax(curves)
    curve += max(0.0, low - np.nanmin(curve)) - max(0.0, np.nanmax(curve) - high)
    return np.clip(curve, low, high)


MONTE_CARLO_ROWS = 200
_MOST_BOUNDED_VALUES = 1 << 20


class AbsentError(InputError):
    """None of the averaged rows has the parameter, or both of the pair."""


@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence:
    """A curve or a surface, in the target's units.

    Attributes:
        params: One name, or two.
        grid: For each parameter its values, as the objective would receive them.
        mean: The average prediction, with axes in the order of ``params``. NaN marks a
            combination that cannot occur.
        lower: The lower edge of the 95% band, or None.
        upper: The upper edge of the 95% band, or None.
        ice: One curve or surface for each averaged trial, or None. Their mean is ``mean``,
            except where a bound ties parameters together, and for ``"retuned"``.
        n_trials: The number of rows averaged.
    """

    params: tuple[str, ...]
    grid: tuple[tuple[Any, ...], ...]
    mean: Floats
    lower: Floats | None
    upper: Floats | None
    ice: Floats | None
    n_trials: int

    def __post_init__(self) -> None:
        for array in (self.mean, self.lower, self.upper, self.ice):
            if array is not None:
                array.flags.writeable = False

    def __repr__(self) -> str:
        size = " × ".join(map(str, self.mean.shape))
        return (
            f"<PartialDependence on {' and '.join(map(repr, self.params))}: {size} points from "
            f"{np.nanmin(self.mean):.4g} to {np.nanmax(self.mean):.4g}, "
            f"{'no band' if self.lower is None else 'with a 95% band'}, {self.n_trials:,} rows>"
        )

    def to_frame(self) -> DataFrame:
        """A row for each point: a column for each parameter, and ``mean``, ``lower`` and ``upper``.

        A parameter with one of those three names gets the prefix ``params_``.
        """
        pandas = import_extra("pandas", "to_frame")
        results = {"mean": self.mean, "lower": self.lower, "upper": self.upper}
        columns = {
            f"params_{name}" if name in results else name: pandas.Series(
                values, dtype=object if len(set(map(type, values))) > 1 else None
            )
            for name, values in zip(
                self.params, zip(*itertools.product(*self.grid), strict=True), strict=True
            )
        }
        numbers = {key: np.nan if a is None else a.ravel() for key, a in results.items()}
        return pandas.DataFrame(columns | numbers)


@dataclass(frozen=True, eq=False)
class Dependence:
    """A `PartialDependence` with what a figure needs beside it."""

    result: PartialDependence
    grid: Grid
    ice_table_rows: Ints | None


def partial_dependence(
    averager: Averager,
    grid: Grid,
    *,
    band: str | None = None,
    ice: bool = False,
    most_ice_rows: int = MAX_ICE_VALUES,
) -> Dependence:
    check_flag("ice", ice)
    pause()
    model, background, space = averager.model, averager.background, averager.model.space
    band, points = model.options.resolve_band(band), grid.points(space)
    if ice:
        _check_ice_size(min(len(background.rows), most_ice_rows), len(points))
    if not model.surrogate.has_variance:
        band = None
    if not (branches := list(averager.branches(grid.columns, points))):
        raise _absent_error(model, grid.columns, background.description)
    averaged = np.flatnonzero(np.any([branch.kept for _, branch in branches], axis=0))
    if (edges := averager.best(grid, with_band=band is not None)) is None:
        edges = _averages(model, branches, grid, band)
        if space.bounded.intersection(grid.columns):
            edges = _within_bounds(averager, grid, averaged, edges)
    if np.isnan(edges[0]).all():
        raise AbsentError("No value here is possible and feasible.", AVERAGE_OVER_TRIALS)

    drawn = averaged[sample_indices(len(averaged), most_ice_rows, model.options.seed)]
    if background.dataset_rows is not None:  # Users get them in the order of the trials.
        drawn = drawn[np.argsort(background.dataset_rows[drawn])]
    parameters = [space.parameters[column] for column in grid.columns]
    mean, lower, upper = edges.reshape(3, *grid.shape)
    result = PartialDependence(
        params=tuple(parameter.name for parameter in parameters),
        grid=tuple(
            tuple(map(p.value, at)) for p, at in zip(parameters, grid.positions, strict=True)
        ),
        mean=mean,
        lower=lower if band else None,
        upper=upper if band else None,
        ice=averager.each(grid, drawn).reshape(-1, *grid.shape) if ice else None,
        n_trials=len(averaged),
    )
    trials = None if background.dataset_rows is None else background.dataset_rows[drawn]
    return Dependence(result, grid, trials if ice else None)


def _averages(
    model: TargetModel, branches: list[tuple[Bools, Branch]], grid: Grid, band: str | None
) -> Floats:
    """The mean, the lower and the upper edge, by cell."""
    columns, points = grid.columns, grid.points(model.space)
    edges = np.full((3, len(points)), np.nan)
    with single_blas_thread():
        for members, branch in branches:
            edges[:, members] = mean = branch.average.mean(columns, points[members])
            if band:
                spec = _band_spec(model, branch, band, columns, points[members])
                edges[1:, members] = branch.average.band(spec, columns, points[members], mean)
    return model.units.restore_band(edges)


def _within_bounds(averager: Averager, grid: Grid, averaged: Ints, edges: Floats) -> Floats:
    """The band keeps the width that it has over all rows, which errs on the wide side."""
    model, most = averager.model, max(100, _MOST_BOUNDED_VALUES // edges.shape[1])
    curves = averager.each(grid, averaged[sample_indices(len(averaged), most, model.options.seed)])
    if np.isnan(curves).all():
        return edges * np.nan
    heights = model.scale.transform(edges)
    heights = heights - heights[0] + accumulated(model.scale.transform(curves), grid.shape)
    return np.clip(model.scale.inverse_transform(heights), *model.scale.limits)


def _band_spec(
    model: TargetModel, branch: Branch, band: str, columns: Columns, points: Floats
) -> BandSpec:
    if band == "centroid":
        return BandSpec(band, centroids=branch.centroid_inputs(columns, points))
    if band == "monte_carlo":
        n_rows = len(branch.average.rows)
        return BandSpec(band, sample=sample_indices(n_rows, MONTE_CARLO_ROWS, model.options.seed))
    return BandSpec(band)


def _check_ice_size(*shape: int) -> None:
    if math.prod(shape) > MAX_ICE_VALUES:
        raise ValueError(
            f"ice=True would need {math.prod(shape):,} values, and the limit is "
            f"{MAX_ICE_VALUES:,}. Lower n_grid, or use average_over='best'."
        )


def _absent_error(model: TargetModel, columns: Columns, description: str) -> AbsentError:
    space = model.space
    names = " and ".join(repr(space.names[column]) for column in columns)
    conditions = "".join(
        f" {space.names[column]!r} exists only when {space.condition(column)}."
        for column in columns
        if column in space.rules
    )
    if not has_columns(model.dataset.rows, columns).any():
        return AbsentError(
            f"{names} never occur together in a trial, so they have no surface.{conditions} "
            "Plot each one's curve, or pick another pair."
        )
    return AbsentError(f"No row has {names} here ({description}).{conditions}", AVERAGE_OVER_TRIALS)


def named_dependence(
    averager: Averager,
    names: Sequence[str],
    n_grid: int | None,
    values: Iterable[Any] | None,
    band: str | None,
    ice: bool,
) -> PartialDependence:
    space = averager.model.space
    space.check_known(names)
    each = list(itertools.product(*(space.columns_by_name[name] for name in names)))
    if values is None:
        grids = [Grid.of(averager.model, columns, n_grid).positions for columns in each]
        axes = tuple(np.unique(np.concatenate(axis)) for axis in zip(*grids, strict=True))
    elif n_grid is not None:
        raise ValueError("grid and n_grid both set the points. Drop one of them.")
    else:
        axes = _given_axes(space, each[0], values)
    if len(each) == 1:
        return partial_dependence(averager, Grid(each[0], axes), band=band, ice=ice).result
    parts = []
    for grid in (Grid(columns, axes) for columns in each):
        with contextlib.suppress(AbsentError):
            found = partial_dependence(averager, grid, band=band, ice=ice).result
            parts.append((found, _within_branch(space, grid) & ~np.isnan(found.mean)))
    return _joined(parts) if parts else partial_dependence(averager, grid).result


def _given_axes(space: Space, columns: Sequence[int], values: Any) -> tuple[Floats, ...]:
    def is_sequence(value: Any) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, (str, bytes))

    given = list(values) if is_sequence(values) else []
    if len(columns) == 1 and not (len(given) == 1 and is_sequence(given[0])):
        given = [given]
    axes = [list(axis) if is_sequence(axis) else [] for axis in given]
    if len(axes) != len(columns) or not all(0 < len(a) <= MAX_GRID[len(axes)] for a in axes):
        raise ValueError(
            f"grid takes one sequence of 1 to {MAX_GRID[len(columns)]:,} values for each "
            "parameter, as in grid=[[0.001, 0.01, 0.1]]."
        )
    return tuple(
        space.checked_positions(column, axis) for column, axis in zip(columns, axes, strict=True)
    )


def _within_branch(space: Space, grid: Grid) -> Bools:
    inside = np.ones(grid.shape, dtype=bool)
    for column, at in zip(grid.columns, np.ix_(*grid.positions), strict=True):
        parameter = space.parameters[column]
        if isinstance(parameter, Numeric) and len(space.columns_by_name[parameter.name]) > 1:
            low, high = parameter.declared
            inside &= (at >= min(low, parameter.low)) & (at <= max(high, parameter.high))
    return inside


def _joined(parts: list[tuple[PartialDependence, Bools]]) -> PartialDependence:
    """Each value is averaged over the branches that allow it."""
    first, weights = parts[0][0], np.array([part.n_trials * inside for part, inside in parts])
    weights = weights / np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)

    def mixed(name: str) -> Any:
        arrays = [getattr(part, name) for part, _ in parts]
        return None if arrays[0] is None else np.sum(weights * np.nan_to_num(arrays), axis=0)

    curves = [np.where(inside, part.ice, np.nan) for part, inside in parts if part.ice is not None]
    return PartialDependence(
        first.params,
        first.grid,
        mixed("mean"),
        mixed("lower"),
        mixed("upper"),
        np.concatenate(curves) if curves else None,
        sum(part.n_trials for part, _ in parts),
    )

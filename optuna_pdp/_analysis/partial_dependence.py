"""Partial dependence: the model's average prediction as one or two parameters change.

To get one point of a curve, take every trial, set the parameter to that value while the others
stay as they were, predict, and average:

    mean(v) = (1/N) Σ_i f(v, the other parameters of trial i)

`partial_dependence` does that for a whole curve, or for a surface of two parameters. It works with:

- A `TargetModel`, the fitted model f. Its `space` describes the parameters, and a *column* is a
  parameter's index there. Its `surrogate` is the regression model, which predicts standardised
  values. Its `units` turn those back into the user's.
- A `Background`, the N settings that are averaged over: by default the trials.
- A `Grid`, the values v. A *cell* is one point of the grid.
- An `Averager`, a model with a background, prepared once for all the panels of a figure.

The surrogate does the sum. `surrogate.average_over(inputs)` returns an `Average`, whose `mean`,
`band` and `individual` set the grid's columns to each point. That is an average in the target's own
units, since `units` only shift and stretch. With `log_target` it is one of logarithms, so the curve
is a geometric mean.

The result is the mean, with a *band*, its 95% interval. The default band, "posterior", is the
uncertainty of the average curve itself: calibrated, and without the noise of a run. On request the
result has the N curves that were averaged, too. They are known as *ICE* curves, for individual
conditional expectation. By default a curve has 30 points.

Settings come in three forms. *Positions* lie on a parameter's own axis: the number itself, or a
choice's place. *Rows* hold *codes*: a number scaled to [0, 1], a choice as 0, 1, 2, ..., and NaN
for an absent parameter. *Inputs* are rows as a surrogate takes them, with a stand-in for each NaN.

The plain path comes first in this file. Three special cases follow it:

1. A conditional parameter exists in only some settings, so the rows may differ between cells.
2. One parameter's range may depend on another, as in `suggest_float("b", 0, 1 - a)`. Such a
   *bound* makes some rows impossible at some cells. A fixed range is no bound in this sense.
3. A user asks by name, and one name may stand for several columns.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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

MONTE_CARLO_ROWS = 200  # keeps the cost of the "monte_carlo" band from growing with the trials
_MOST_BOUNDED_VALUES = 1 << 20  # rows times cells; keeps the ICE curves under a bound to 8 MB
_FEWEST_BOUNDED_ROWS = 100  # however fine the grid is, so that its steps are still averages
_WEIGHT_OF_LEVEL = 1e-6  # so small that the plain means set a curve's level, and not its shape


def partial_dependence(
    averager: Averager,
    grid: Grid,
    *,
    band: str | None = None,
    ice: bool = False,
    most_ice_rows: int = MAX_ICE_VALUES,
) -> DependenceOnGrid:
    """Return the average prediction at each cell of the grid, in the user's units.

    Args:
        averager: The model, and the rows to average over.
        grid: The one or two parameters, and the values that they are set to.
        band: A kind of band, as `_band_spec` lists them; "auto" for the surrogate's own; or None.
        ice: Whether to return the curve of each row as well.
        most_ice_rows: Beyond so many rows, only a seeded sample of them gets its curves.

    Raises:
        AbsentError: If no row has the parameters, or no cell is possible.
    """
    check_flag("ice", ice)
    pause()  # Here the dashboard may hold or cancel the work.
    model = averager.model
    background = averager.background
    points = grid.points(model.space)
    band = model.options.resolve_band(band)
    if not model.surrogate.has_variance:
        band = None
    if ice:
        _check_ice_size(min(len(background.rows), most_ice_rows), len(points))

    # Without conditional parameters there is one part, with every cell and every row.
    parts = list(averager.split_by_branch(grid.columns, points))
    if not parts:
        raise _absent_error(model, grid.columns, background.description)
    is_averaged = np.any([part.branch.has_row for part in parts], axis=0)
    averaged = np.flatnonzero(is_averaged)

    picks = averager.pick_best_rows(grid, with_band=band is not None)  # None, unless it retunes
    if picks is not None:
        mean_and_edges = picks.mean_and_edges
    else:
        mean_and_edges = _average(model, parts, grid, band)
        if model.space.columns_in_bounds.intersection(grid.columns):
            mean_and_edges = _correct_for_bounds(averager, grid, averaged, mean_and_edges)
    mean, lower, upper = mean_and_edges.reshape(3, *grid.shape)
    if np.isnan(mean).all():
        raise AbsentError("No value here is possible and feasible.", AVERAGE_OVER_TRIALS)

    ice_curves = None
    ice_dataset_rows = None
    if ice:
        chosen = _choose_ice_rows(averager, averaged, most_ice_rows)
        ice_curves = averager.ice_curves(grid, chosen).reshape(-1, *grid.shape)
        if background.dataset_rows is not None:
            ice_dataset_rows = background.dataset_rows[chosen]

    result = PartialDependence(
        params=tuple(model.space.parameters[column].name for column in grid.columns),
        grid=grid.values(model.space),
        mean=mean,
        lower=lower if band else None,
        upper=upper if band else None,
        ice=ice_curves,
        n_trials=len(averaged),
    )
    return DependenceOnGrid(result, grid, ice_dataset_rows, picks)


def _average(model: TargetModel, parts: list[GridPart], grid: Grid, band: str | None) -> Floats:
    """Return the mean, the band's lower edge and its upper edge; shape (3, cells).

    Without a band, the edges equal the mean. A cell that is in no part is NaN.
    """
    all_points = grid.points(model.space)
    mean_and_edges = np.full((3, len(all_points)), np.nan)
    with single_blas_thread():  # Our matrices are too small to gain from more.
        for has_cell, branch in parts:
            points = all_points[has_cell]
            mean = branch.average.mean(grid.columns, points)
            mean_and_edges[:, has_cell] = mean
            if band:
                spec = _band_spec(model, branch, band, grid.columns, points)
                mean_and_edges[1:, has_cell] = branch.average.band(spec, grid.columns, points, mean)
    return model.units.restore_band(mean_and_edges)


def _band_spec(
    model: TargetModel, branch: Branch, band: str, columns: Columns, points: Floats
) -> BandSpec:
    """Return the kind of band, with whatever else the surrogate needs to compute it.

    The kinds differ in the variance that they show at a cell:

    - "posterior": that of the average itself.
    - "full": the mean of the rows' own variances.
    - "monte_carlo": the same, over a sample of the rows.
    - "centroid": that of one typical setting.
    """
    if band == "centroid":
        return BandSpec(band, centroids=branch.centroid_inputs(columns, points))
    if band == "monte_carlo":
        n_rows = len(branch.average.background)
        return BandSpec(band, sample=sample_indices(n_rows, MONTE_CARLO_ROWS, model.options.seed))
    return BandSpec(band)


def _choose_ice_rows(averager: Averager, averaged: Ints, most_rows: int) -> Ints:
    """Return a seeded sample of the `averaged` rows. Trials come in the order of the study."""
    chosen = averaged[sample_indices(len(averaged), most_rows, averager.model.options.seed)]
    dataset_rows = averager.background.dataset_rows
    if dataset_rows is None:
        return chosen
    return chosen[np.argsort(dataset_rows[chosen])]


def _check_ice_size(n_rows: int, n_cells: int) -> None:
    n_values = n_rows * n_cells
    if n_values > MAX_ICE_VALUES:
        raise ValueError(
            f"ice=True would need {n_values:,} values, and the limit is "
            f"{MAX_ICE_VALUES:,}. Lower n_grid, or use average_over='best'."
        )


@dataclass(frozen=True, eq=False)
class Grid:
    """The values that one parameter takes along a curve, or two across a surface.

    It holds positions, and not codes, so that it serves every model of a study.
    """

    columns: Columns  # a tuple of one or two
    positions: tuple[Floats, ...]  # an axis for each column

    @classmethod
    def of(cls, model: TargetModel, columns: Columns, n_grid: int | None = None) -> Grid:
        """Spread up to `n_grid` legal values evenly over each tried range, and take every choice.

        The default number depends on the kind of surrogate.
        """
        check_grid_size(n_grid, len(columns))
        size = n_grid or model.options.family.grid_sizes[len(columns) - 1]
        return cls(columns, tuple(model.space.parameters[column].grid(size) for column in columns))

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of values along each axis."""
        return tuple(map(len, self.positions))

    def points(self, space: Space) -> Floats:
        """Return each cell's codes; shape (cells, columns). The last column changes fastest."""
        axes = [
            np.nan_to_num(space.parameters[column].codes(positions))
            for column, positions in zip(self.columns, self.positions, strict=True)
        ]
        return np.column_stack([mesh.ravel() for mesh in np.meshgrid(*axes, indexing="ij")])

    def values(self, space: Space) -> tuple[tuple[Any, ...], ...]:
        """Return the values along each axis, as the objective would receive them."""
        return tuple(
            tuple(map(space.parameters[column].value, positions))
            for column, positions in zip(self.columns, self.positions, strict=True)
        )


@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence:
    """A curve or a surface of the average prediction, in the target's units.

    :meth:`StudyModel.partial_dependence` returns it. Its arrays are read-only.

    Attributes:
        params: One name, or two.
        grid: For each parameter its values, as the objective would receive them.
        mean: The average prediction, with axes in the order of ``params``. NaN marks a
            combination that cannot occur.
        lower: The lower edge of the 95% band, or None.
        upper: The upper edge of the 95% band, or None.
        ice: One curve or surface for each averaged trial, or None. Their mean is ``mean``,
            except where a bound ties parameters together, with ``log_target``, and for
            ``"retuned"``.
        n_trials: The number of rows averaged.
    """

    params: tuple[str, ...]
    grid: tuple[tuple[Any, ...], ...]
    mean: NDArray[np.float64]
    lower: NDArray[np.float64] | None
    upper: NDArray[np.float64] | None
    ice: NDArray[np.float64] | None
    n_trials: int

    def __post_init__(self) -> None:
        for array in (self.mean, self.lower, self.upper, self.ice):
            if array is not None:
                array.flags.writeable = False

    def __repr__(self) -> str:
        names = " and ".join(map(repr, self.params))
        size = " × ".join(map(str, self.mean.shape))
        span = f"from {np.nanmin(self.mean):.4g} to {np.nanmax(self.mean):.4g}"
        band = "no band" if self.lower is None else "with a 95% band"
        rows = f"{self.n_trials:,} rows"
        return f"<PartialDependence on {names}: {size} points {span}, {band}, {rows}>"

    def to_frame(self) -> DataFrame:
        """Return the curve or the surface as a pandas DataFrame.

        Returns:
            A row for each point, with a column for each parameter, and ``mean``, ``lower`` and
            ``upper``. A parameter with one of those three names gets the prefix ``params_``.
            Without a band, its edges are NaN.

        Raises:
            ImportError: If pandas is not installed.
        """
        pandas = import_extra("pandas", "to_frame")
        results = {"mean": self.mean, "lower": self.lower, "upper": self.upper}
        cells = list(itertools.product(*self.grid))
        frame_columns = {}
        for axis, name in enumerate(self.params):
            label = f"params_{name}" if name in results else name
            values = [cell[axis] for cell in cells]
            # pandas would turn choices such as 1, 0.5 and None into floats.
            has_mixed_types = len(set(map(type, values))) > 1
            frame_columns[label] = pandas.Series(values, dtype=object if has_mixed_types else None)
        for label, array in results.items():
            frame_columns[label] = np.nan if array is None else array.ravel()
        return pandas.DataFrame(frame_columns)


@dataclass(frozen=True, eq=False)
class DependenceOnGrid:
    """A `PartialDependence`, with what a figure needs beside it."""

    result: PartialDependence
    grid: Grid
    # The trial behind each ICE curve, as an index into the model's dataset; None if there is none.
    ice_dataset_rows: Ints | None
    picks: Picks | None = None  # only for a retuned curve


class Picks(NamedTuple):
    """The best setting at each cell of a grid, which a retuned curve shows in place of a mean."""

    imputed_rows: Floats  # (cells, parameters)
    mean_and_edges: Floats  # (3, cells); NaN where no setting is feasible
    is_cut: Bools  # by cell: the mean leaves out a doubtful gain of more than the tolerance


class Averager:
    """A model with a background, ready to be averaged on any grid.

    A surrogate does much of the work once for a set of rows, so a figure's panels share an
    averager. A background's rows are *imputed*: a conditional parameter has a code even where its
    condition fails, ready for a cell at which it holds. `Space.mask_inactive` puts the NaN back.
    """

    def __init__(self, model: TargetModel, background: Background) -> None:
        self.model = model
        self.background = background
        rows = model.space.mask_inactive(background.rows)
        self._all_rows = Branch(model, rows, np.ones(len(rows), dtype=bool))

    def pick_best_rows(self, grid: Grid, with_band: bool = True) -> Picks | None:
        """Return None, which tells `partial_dependence` to average the rows.

        For a *retuned* curve, a subclass picks the best row at each cell in place of averaging.
        """
        return None

    def ice_curves(self, grid: Grid, chosen: Ints | None = None) -> Floats:
        """Return the ICE curve of every row, or of the `chosen` ones; shape (rows, cells).

        They are in the user's units, with NaN where a row lacks the parameter or is impossible.
        """
        if chosen is None:
            chosen = np.arange(len(self.background.rows))
        space = self.model.space
        points = grid.points(space)
        curves = np.full((len(chosen), len(points)), np.nan)
        with single_blas_thread():
            for has_cell, branch in self.split_by_branch(grid.columns, points):
                is_in_branch = branch.has_row[chosen]
                if not is_in_branch.any():
                    continue
                average = self.model.surrogate.average_over(branch.inputs_of(chosen[is_in_branch]))
                branch_curves = average.individual(grid.columns, points[has_cell])
                curves[np.ix_(is_in_branch, has_cell)] = branch_curves
        if space.columns_in_bounds.intersection(grid.columns):
            _blank_impossible(curves, space, self.background.rows[chosen], grid)
        return self.model.units.restore(curves)

    def split_by_branch(self, columns: Columns, points: Floats) -> Iterator[GridPart]:
        """Yield groups of cells at which the same parameters exist, each with its rows.

        Cells at which no row has the grid's parameters are in no group.
        """
        space = self.model.space
        clause_results = _clause_results(space, columns, points)
        is_optional = any(column in space.rules or column in space.irregular for column in columns)
        if not clause_results and not is_optional:
            yield GridPart(np.ones(len(points), dtype=bool), self._all_rows)
            return

        for has_cell in _cells_with_equal_results(clause_results, len(points)):
            first_point = points[has_cell.argmax()]
            rows = _rows_at(space, self.background.rows, columns, first_point)
            has_row = has_columns(rows, columns)
            if has_row.any():
                yield GridPart(has_cell, Branch(self.model, rows, has_row))


class GridPart(NamedTuple):
    """Some cells of a grid, and the rows that are averaged at them."""

    has_cell: Bools  # by cell of the grid
    branch: Branch


class Branch:
    """The rows of a background that are averaged at some cells; in a plain study, all of them.

    Attributes:
        has_row: By row of the background, whether it is among them.
        average: The surrogate's means, bands and ICE curves over them, in standardised values.
    """

    def __init__(self, model: TargetModel, masked_rows: Floats, has_row: Bools) -> None:
        rows = masked_rows if has_row.all() else masked_rows[has_row]
        self.has_row = has_row
        self.average: Average = model.surrogate.average_over(model.space.inputs(rows))
        self._space = model.space
        self._centroid = _centroid(model.space, rows)

    def inputs_of(self, chosen: Ints) -> Floats:
        """Return the inputs of some of the branch's rows, given as indices into the background."""
        index_in_branch = np.cumsum(self.has_row) - 1
        return self.average.background[index_in_branch[chosen]]

    def centroid_inputs(self, columns: Columns, points: Floats) -> Floats:
        """Return the inputs of the branch's typical setting, moved to each of the points."""
        rows = np.tile(self._centroid, (len(points), 1))
        rows[:, list(columns)] = points
        rows = self._space.mask_inactive(rows)
        # The grid's own parameters stay, even if the typical setting fails their condition.
        rows[:, list(columns)] = points
        return self._space.unmasked_inputs(rows)


def _centroid(space: Space, rows: Floats) -> Floats:
    """Return the typical row: each number's mean, and each categorical's most frequent choice."""
    centroid = np.full(len(space.parameters), np.nan)
    for column, parameter in enumerate(space.parameters):
        codes = rows[:, column]
        codes = codes[~np.isnan(codes)]
        # No rule will mask an irregular parameter later, so the majority decides on it here.
        is_mostly_absent = column in space.irregular and len(codes) <= len(rows) / 2
        if not len(codes) or is_mostly_absent:
            continue
        if isinstance(parameter, Categorical):
            centroid[column] = most_frequent(codes)
        else:
            centroid[column] = codes.mean()
    return centroid


# Special case 1: conditional parameters.
#
# A *rule*, in `space.rules`, says when a parameter exists, as "degree, if kernel = poly" does. It
# is made of *clauses*, each a test of one parent. So a grid over `kernel` switches `degree` on and
# off, and a grid over `degree` is averaged only over the rows that have it. A parameter that some
# trials lack without any rule is *irregular*: each row keeps or lacks it as it did.


class AbsentError(InputError):
    """None of the averaged rows has the parameter, or both of the pair."""


def _clause_results(space: Space, columns: Columns, points: Floats) -> list[Bools]:
    """Return, for each clause that tests a parameter of the grid, at which cells it holds."""
    distinct_rules = dict.fromkeys(space.rules.values())
    return [
        clause.holds(points[:, columns.index(clause.column)])
        for rule in distinct_rules
        for clause in rule.clauses
        if clause.column in columns
    ]


def _cells_with_equal_results(clause_results: list[Bools], n_cells: int) -> list[Bools]:
    """Return a mask of cells for each combination of the clauses' results that occurs."""
    if not clause_results:
        return [np.ones(n_cells, dtype=bool)]
    _, groups = np.unique(np.column_stack(clause_results), axis=0, return_inverse=True)
    groups = groups.ravel()
    return [groups == group for group in range(groups.max() + 1)]


def _rows_at(space: Space, imputed_rows: Floats, columns: Columns, point: Floats) -> Floats:
    """Return the rows with `columns` set to `point`, and without what the rules then exclude."""
    rows = imputed_rows.copy()
    is_absent = np.isnan(rows[:, list(columns)])  # An irregular parameter stays absent.
    rows[:, list(columns)] = np.where(is_absent, np.nan, point)
    return space.mask_inactive(rows)


def _absent_error(model: TargetModel, columns: Columns, description: str) -> AbsentError:
    """Return the error that says why no row of the described background has these parameters."""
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


# Special case 2: bounds.
#
# A *bound* makes one parameter's range depend on others, as `suggest_float("b", 0, 1 - a)` does.
# `space.columns_in_bounds` has the columns that take part in one. As `a` grows, the rows with a
# large `b` become impossible, and the mean of those that remain would mix in the effect of `b`. So
# the curve adds up the mean steps between neighbouring cells, each over the rows that are possible
# at both, as accumulated local effects do.


def _blank_impossible(curves: Floats, space: Space, imputed_rows: Floats, grid: Grid) -> None:
    """Write NaN into the curves wherever a row breaks a bound. This overwrites the rows too."""
    for cell, point in enumerate(grid.points(space)):
        imputed_rows[:, list(grid.columns)] = point
        is_possible = space.is_possible(space.mask_inactive(imputed_rows))
        curves[~is_possible, cell] = np.nan


def _correct_for_bounds(
    averager: Averager, grid: Grid, averaged: Ints, mean_and_edges: Floats
) -> Floats:
    """Return the mean and its band, moved onto the curve of accumulated steps; shape (3, cells).

    The band keeps the width that it has over all rows, which errs on the wide side.
    """
    model = averager.model
    n_cells = mean_and_edges.shape[1]
    most_rows = max(_FEWEST_BOUNDED_ROWS, _MOST_BOUNDED_VALUES // n_cells)
    chosen = averaged[sample_indices(len(averaged), most_rows, model.options.seed)]
    curves = averager.ice_curves(grid, chosen)
    if np.isnan(curves).all():
        return np.full_like(mean_and_edges, np.nan)

    # Steps are added on the target's scale, which may be logarithmic. Its limits are those that
    # the target has by nature, such as 0 for a loss.
    scale = model.scale
    transformed = scale.transform(mean_and_edges)
    offsets_from_mean = transformed - transformed[0]
    corrected = offsets_from_mean + _accumulate_steps(scale.transform(curves), grid.shape)
    return np.clip(scale.inverse_transform(corrected), *scale.limits)


def _accumulate_steps(curves: Floats, shape: tuple[int, ...]) -> Floats:
    """Return the one curve whose steps best match those of the ICE curves; shape (cells,).

    `curves` has the shape (rows, cells), with NaN where a row is impossible. On a surface the steps
    along the two axes need not agree, so they are met by least squares.
    """
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    before, after = _neighbouring_cells(shape)
    steps = curves[:, after] - curves[:, before]
    n_rows_by_step = np.isfinite(steps).sum(axis=0).astype(float)
    identity = sparse.identity(curves.shape[1], format="csr")
    to_steps = identity[after] - identity[before]  # turns a curve into its steps

    # Steps alone have no level, so each cell is also drawn weakly towards its plain mean.
    n_rows_by_cell = (~np.isnan(curves)).sum(axis=0)
    plain_means = np.nansum(curves, axis=0) / np.maximum(n_rows_by_cell, 1)
    level_weights = _WEIGHT_OF_LEVEL * np.maximum(n_rows_by_cell, 1)

    # The normal equations:
    matrix = to_steps.T @ sparse.diags(n_rows_by_step) @ to_steps + sparse.diags(level_weights)
    right_side = to_steps.T @ np.nansum(steps, axis=0) + level_weights * plain_means
    curve = np.where(n_rows_by_cell > 0, spsolve(matrix.tocsc(), right_side), np.nan)

    # Keep the curve among the values that some possible setting gives.
    lowest = np.nanmin(curves)
    highest = np.nanmax(curves)
    undershoot = max(0.0, lowest - np.nanmin(curve))
    overshoot = max(0.0, np.nanmax(curve) - highest)
    curve += undershoot - overshoot
    return np.clip(curve, lowest, highest)


def _neighbouring_cells(shape: tuple[int, ...]) -> tuple[Ints, Ints]:
    """Return the cell before and the cell after each step, along every axis of a grid."""
    cells = np.arange(math.prod(shape)).reshape(shape)
    along_each_axis = [np.moveaxis(cells, axis, 0) for axis in range(len(shape))]
    before = np.concatenate([along[:-1].ravel() for along in along_each_axis])
    after = np.concatenate([along[1:].ravel() for along in along_each_axis])
    return before, after


# Special case 3: by name.
#
# An objective may ask for one name with another range in each branch, such as a learning rate for
# each optimiser. That name has a column for each branch. A figure gives each column a panel, but
# `StudyModel.partial_dependence` returns one curve for the name.


class _BranchCurve(NamedTuple):
    """The curve or the surface of one branch, on the grid that all branches share."""

    result: PartialDependence
    is_valid: Bools  # by cell: it is possible, and within this branch's range


def dependence_by_name(
    averager: Averager,
    names: Sequence[str],
    n_grid: int | None,
    values: Iterable[Any] | None,
    band: str | None,
    ice: bool,
) -> PartialDependence:
    """Return the partial dependence on one or two names, with the curves of their branches joined.

    `values` is the user's own grid, in place of `n_grid`.
    """
    grids = _grids_of_names(averager.model, names, n_grid, values)
    if len(grids) == 1:
        return partial_dependence(averager, grids[0], band=band, ice=ice).result

    branch_curves = []
    for grid in grids:
        with contextlib.suppress(AbsentError):
            result = partial_dependence(averager, grid, band=band, ice=ice).result
            is_valid = _is_in_range(averager.model.space, grid) & ~np.isnan(result.mean)
            branch_curves.append(_BranchCurve(result, is_valid))
    if not branch_curves:
        return partial_dependence(averager, grids[-1]).result  # It raises, and says why.
    return _join(branch_curves)


def _grids_of_names(
    model: TargetModel, names: Sequence[str], n_grid: int | None, values: Iterable[Any] | None
) -> list[Grid]:
    """Return a grid for each combination of the names' columns, all with the same positions."""
    space = model.space
    space.check_known(names)
    combinations = list(itertools.product(*(space.columns_by_name[name] for name in names)))
    if values is None:
        grids = [Grid.of(model, columns, n_grid) for columns in combinations]
        axes = tuple(
            np.unique(np.concatenate([grid.positions[axis] for grid in grids]))
            for axis in range(len(names))
        )
    elif n_grid is not None:
        raise ValueError("grid and n_grid both set the points. Drop one of them.")
    else:
        axes = _axes_from_user(space, combinations[0], values)
    return [Grid(columns, axes) for columns in combinations]


def _axes_from_user(space: Space, columns: Columns, values: Any) -> tuple[Floats, ...]:
    """Check a user's grid, and return its positions. A curve's values need no outer list."""
    given = list(values) if _is_sequence(values) else []
    is_one_axis_in_a_list = len(given) == 1 and _is_sequence(given[0])
    if len(columns) == 1 and not is_one_axis_in_a_list:
        given = [given]
    axes = [list(axis) if _is_sequence(axis) else [] for axis in given]

    most_values = MAX_GRID[len(columns)]
    if len(axes) != len(columns) or not all(0 < len(axis) <= most_values for axis in axes):
        raise ValueError(
            f"grid takes one sequence of 1 to {most_values:,} values for each "
            "parameter, as in grid=[[0.001, 0.01, 0.1]]."
        )
    return tuple(
        space.checked_positions(column, axis) for column, axis in zip(columns, axes, strict=True)
    )


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def _is_in_range(space: Space, grid: Grid) -> Bools:
    """Return which cells lie in the range that the grid's own branch has declared or tried."""
    is_inside = np.ones(grid.shape, dtype=bool)
    for column, positions in zip(grid.columns, np.ix_(*grid.positions), strict=True):
        parameter = space.parameters[column]
        if isinstance(parameter, Numeric) and len(space.columns_by_name[parameter.name]) > 1:
            declared_low, declared_high = parameter.declared_range
            is_inside &= positions >= min(declared_low, parameter.low)
            is_inside &= positions <= max(declared_high, parameter.high)
    return is_inside


def _join(branch_curves: list[_BranchCurve]) -> PartialDependence:
    """Average each cell over the branches in which it is valid, weighted by their rows."""
    results = [curve.result for curve in branch_curves]
    n_rows = np.array(
        [np.where(is_valid, result.n_trials, 0) for result, is_valid in branch_curves]
    )
    weights = n_rows / np.where(n_rows.any(axis=0), n_rows.sum(axis=0), np.nan)

    def weighted_mean(arrays: list[Any]) -> Floats:
        return np.sum(weights * np.nan_to_num(arrays), axis=0)

    ice_curves = [
        np.where(is_valid, result.ice, np.nan)
        for result, is_valid in branch_curves
        if result.ice is not None
    ]
    has_band = results[0].lower is not None
    return PartialDependence(
        params=results[0].params,
        grid=results[0].grid,
        mean=weighted_mean([result.mean for result in results]),
        lower=weighted_mean([result.lower for result in results]) if has_band else None,
        upper=weighted_mean([result.upper for result in results]) if has_band else None,
        ice=np.concatenate(ice_curves) if ice_curves else None,
        n_trials=sum(result.n_trials for result in results),
    )

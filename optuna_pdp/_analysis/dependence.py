"""Partial dependence: curves and surfaces, their bands, and the per-trial curves behind them."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from optuna_pdp._analysis.averager import Averager, Branch
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._surrogates.base import BandSpec, Columns
from optuna_pdp._utils.arrays import Bools, Floats, Ints, has_columns, sample_indices
from optuna_pdp._utils.checks import MAX_ICE_VALUES, check_flag
from optuna_pdp._utils.messages import AVERAGE_OVER_TRIALS, InputError
from optuna_pdp._utils.runtime import import_extra, pause, single_blas_thread

if TYPE_CHECKING:
    from pandas import DataFrame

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
    from optuna_pdp._analysis.accumulated import accumulated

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

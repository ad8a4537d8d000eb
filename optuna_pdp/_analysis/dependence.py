"""Partial dependence: curves and surfaces, their bands, and the per-trial curves behind them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._analysis.averager import Averager, Branch
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._arrays import Floats, Ints, having, sample_indices
from optuna_pdp._checks import MAX_ICE_VALUES, check_flag, check_grid_size
from optuna_pdp._remedies import AVERAGE_OVER_TRIALS
from optuna_pdp._surrogates.protocol import Ability, Columns, Doubt
from optuna_pdp._surrogates.threads import single_blas_thread

MONTE_CARLO_ROWS = 200


class AbsentError(ValueError):
    """None of the averaged rows has the parameter, or both of the pair."""


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """A curve or a surface, in the target's units.

    Attributes:
        params: One name, or two.
        grid: For each parameter its values, as the objective would receive them.
        mean: The average prediction, with axes in the order of ``params``. NaN marks a
            combination that cannot occur.
        lower: The lower edge of the 95% band, or None.
        upper: The upper edge of the 95% band, or None.
        ice: One curve or surface for each averaged trial, or None. Their mean is ``mean``.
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


@dataclass(frozen=True, eq=False)
class Dependence:
    """A `PartialDependence` with what a figure needs beside it."""

    result: PartialDependence
    columns: Columns
    positions: tuple[Floats, ...]
    ice_table_rows: Ints | None


def dependence(
    averager: Averager,
    columns: Columns,
    *,
    band: str | None = None,
    n_grid: int | None = None,
    ice: bool = False,
    most_ice_rows: int = MAX_ICE_VALUES,
) -> Dependence:
    check_grid_size(n_grid, len(columns))
    check_flag("ice", ice)
    fitted, background = averager.fitted, averager.background
    band = fitted.settings.resolve_band(band)
    parameters = [fitted.table.space.parameters[column] for column in columns]
    size = n_grid or fitted.settings.family.grid_sizes[len(columns) - 1]
    positions = tuple(parameter.grid(size) for parameter in parameters)
    shape = tuple(map(len, positions))
    codes = [p.codes(axis) for p, axis in zip(parameters, positions, strict=True)]
    points = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*codes, indexing="ij")])

    if ice:
        _check_ice_size(min(len(background.rows), most_ice_rows), len(points))
    mean, lower, upper = np.full((3, len(points)), np.nan)
    if Ability.VARIANCE not in fitted.regression.surrogate.offers:
        band = None
    with single_blas_thread():
        branches = list(averager.branches(columns, points))
        if not branches:
            raise AbsentError(_why_absent(fitted, columns, background.description))
        for members, branch in branches:
            mean[members] = branch.average.mean(columns, points[members])
            if band:
                doubt = _doubt(fitted, branch, band, columns, points[members])
                edges = branch.average.band(doubt, columns, points[members], mean[members])
                lower[members], upper[members] = edges
        averaged = np.flatnonzero(np.any([branch.kept for _, branch in branches], axis=0))
        drawn = averaged[sample_indices(len(averaged), most_ice_rows, fitted.settings.seed)]
        curves = _individual(fitted, branches, drawn, columns, points) if ice else None

    def restored(values: Floats) -> Floats:
        values = values.reshape(*values.shape[:-1], *shape)
        return fitted.transform.restore(fitted.regression.restore(values))

    result = PartialDependence(
        params=tuple(parameter.name for parameter in parameters),
        grid=tuple(tuple(map(p.value, at)) for p, at in zip(parameters, positions, strict=True)),
        mean=restored(mean),
        lower=restored(lower) if band else None,
        upper=restored(upper) if band else None,
        ice=None if curves is None else restored(curves),
        n_trials=len(averaged),
    )
    trials = None if background.table_rows is None else background.table_rows[drawn]
    return Dependence(result, columns, positions, trials if ice else None)


def _doubt(fitted: Fitted, branch: Branch, band: str, columns: Columns, points: Floats) -> Doubt:
    if band == "centroid":
        return Doubt(band, centroids=branch.centroid_inputs(columns, points))
    if band == "monte_carlo":
        n_rows = len(branch.average.rows)
        return Doubt(band, sample=sample_indices(n_rows, MONTE_CARLO_ROWS, fitted.settings.seed))
    return Doubt(band)


def _individual(
    fitted: Fitted,
    branches: list[tuple[Any, Branch]],
    drawn: Ints,
    columns: Columns,
    points: Floats,
) -> Floats:
    curves = np.full((len(drawn), len(points)), np.nan)
    for members, branch in branches:
        present = branch.kept[drawn]
        if present.any():
            rows = branch.average.rows[np.cumsum(branch.kept)[drawn[present]] - 1]
            average = fitted.regression.surrogate.over(rows)
            curves[np.ix_(present, members)] = average.individual(columns, points[members])
    return curves


def _check_ice_size(*shape: int) -> None:
    if math.prod(shape) > MAX_ICE_VALUES:
        raise ValueError(
            f"ice=True would need {math.prod(shape):,} values, and the limit is "
            f"{MAX_ICE_VALUES:,}. Lower n_grid, or use average_over='best'."
        )


def _why_absent(fitted: Fitted, columns: Columns, description: str) -> str:
    space = fitted.table.space
    names = " and ".join(repr(space.names[column]) for column in columns)
    conditions = "".join(
        f" {space.names[column]!r} exists only when {space.condition(column)}."
        for column in columns
        if column in space.rules
    )
    if not having(fitted.table.rows, columns).any():
        return (
            f"{names} never occur together in a trial, so they have no surface.{conditions} "
            "Plot each one's curve, or pick another pair."
        )
    return f"No row has {names} here ({description}).{conditions} " + AVERAGE_OVER_TRIALS

"""The plotted numbers as rows, a header first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from optuna_pdp._analysis.dependence import Dependence
from optuna_pdp._analysis.fitted import Fitted

Row = tuple[Any, ...]


def of_curves(fitted: Fitted, curves: Sequence[Dependence]) -> Iterator[Row]:
    yield "target", "parameter", "value", "mean", "lower", "upper"
    for curve in curves:
        result = curve.result
        for index, value in enumerate(_values(fitted, curve)[0]):
            band = (None if edge is None else edge[index] for edge in (result.lower, result.upper))
            yield fitted.table.target_name, *result.params, value, result.mean[index], *band


def of_surfaces(fitted: Fitted, surfaces: Sequence[Dependence]) -> Iterator[Row]:
    yield "target", "x_parameter", "x", "y_parameter", "y", "mean"
    for surface in surfaces:
        x_name, y_name = surface.result.params
        cells = itertools.product(*_values(fitted, surface))
        for (x, y), mean in zip(cells, surface.result.mean.ravel(), strict=True):
            yield fitted.table.target_name, x_name, x, y_name, y, mean


def _values(fitted: Fitted, found: Dependence) -> list[list[Any]]:
    """Numbers stay numbers; any other choice becomes its label."""
    return [
        [
            value if isinstance(value, (int, float)) and value == value else parameter.label(at)
            for value, at in zip(grid, positions, strict=True)
        ]
        for parameter, grid, positions in zip(
            (fitted.table.space.parameters[column] for column in found.columns),
            found.result.grid,
            found.positions,
            strict=True,
        )
    ]

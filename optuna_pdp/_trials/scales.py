"""The scale of each parameter: the user's, or that of a grid whose values show it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution

from optuna_pdp._trials.categorical import ABSENT, Categorical
from optuna_pdp._trials.numeric import Numeric, finite_numbers
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._utils.arrays import Floats, point_ids
from optuna_pdp._utils.messages import Note, info

_MOST_LEVELS = 20

GRID = info("Tried at only a few values, as on a grid, and drawn at those: {names}.")


def with_scales(
    parameters: Sequence[Parameter], positions: Floats, scales: Mapping[str, str]
) -> tuple[list[Parameter], Floats, list[Note]]:
    """The parameters, their positions, and a note on the grids."""
    scaled, positions, grids = list(parameters), positions.copy(), []
    for column, parameter in enumerate(parameters):
        scale = scales.get(parameter.name)
        if isinstance(parameter, Numeric) and scale != "categorical":
            levels = _levels(parameter, positions, column)
            if levels is not None:
                becomes_log = not (scale or parameter.log) and _is_geometric(levels)
                scaled[column] = replace(parameter, levels=levels, log=parameter.log or becomes_log)
                grids.append(f"{parameter.name}{' (on a log axis)' if becomes_log else ''}")
        if scale:
            at = positions[:, column].tolist()
            values = [ABSENT if place != place else parameter.value(place) for place in at]
            scaled[column] = _rescaled(
                scaled[column], [v for v in values if v is not ABSENT], scale
            )
            positions[:, column] = scaled[column].positions(values)
    return scaled, positions, [GRID(names=grids)] if grids else []


def _levels(parameter: Numeric, positions: Floats, column: int) -> Floats | None:
    present = ~np.isnan(positions[:, column])
    levels = np.unique(positions[present, column])
    if parameter.levels is not None or not 2 <= len(levels) <= _MOST_LEVELS:
        return None
    if parameter.step and np.ptp(levels) / parameter.step + 1.5 < 2 * len(levels):
        return None  # Most of its steps were tried.
    points = np.nan_to_num(positions[present], nan=np.inf)
    distinct = points[np.unique(point_ids(points), return_index=True)[1], column]
    is_repeated = np.unique(distinct, return_counts=True)[1].min() >= 2
    is_exact = _is_geometric(levels) and np.ptp(np.diff(np.log(levels))) < 1e-9
    return levels if is_repeated or is_exact else None


def _is_geometric(levels: Floats) -> bool:
    """Whether the steps are over twice as even between the logarithms as between the values."""
    if len(levels) < 3 or levels[0] <= 0:
        return False
    plain, logarithmic = np.diff(levels), np.diff(np.log(levels))
    return bool(2 * logarithmic.max() * plain.min() < plain.max() * logarithmic.min())


def _rescaled(parameter: Parameter, values: list, scale: str) -> Parameter:
    name, distribution = parameter.name, parameter.distribution
    if scale == "categorical":
        is_already = isinstance(parameter, Categorical)
        return parameter if is_already else Categorical.of(name, values, [distribution])
    numbers = finite_numbers([None if isinstance(value, str) else value for value in values])
    if np.isnan(numbers).any() or (scale == "log" and numbers.min() <= 0):
        needed = "positive numbers" if scale == "log" else "numbers"
        raise ValueError(
            f"A {scale} scale needs {needed}, and {name!r} took other values. "
            "Give it 'categorical' in scales, or leave it out."
        )
    if isinstance(parameter, Categorical):
        is_whole = all(isinstance(value, int) for value in values)
        span = (IntDistribution if is_whole else FloatDistribution)(min(values), max(values))
        parameter = Numeric.of(name, numbers, [span])
        parameter = replace(parameter, levels=np.unique(numbers), distribution=distribution)
    return replace(parameter, log=scale == "log")

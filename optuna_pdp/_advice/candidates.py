"""Legal settings to choose among, as rows, and the way from a row to parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from optuna_pdp._analysis import doubt
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import filled, uniform_codes, with_presence
from optuna_pdp._analysis.doubt import NoAnswerError
from optuna_pdp._arrays import Floats, Ints, point_ids
from optuna_pdp._remedies import GIVE_DIRECTION
from optuna_pdp._surrogates.protocol import Ability
from optuna_pdp._trials.categorical import Categorical
from optuna_pdp._trials.space import Space
from optuna_pdp._trials.table import Table

_STEP_SIZES = (0.02, 0.06, 0.2)  # in ranges
NoAdviceError = NoAnswerError


def check_able(analysis: Analysis, ability: Ability, advice: str) -> None:
    doubt.check_able(analysis.fitted, ability, advice)


def check_has_goal(table: Table, advice: str, of_probabilities: bool = False) -> None:
    if table.direction is None:
        raise NoAdviceError(f"No {advice}: {table.target_name!r} has no direction.", GIVE_DIRECTION)
    if table.response.kind == "placeholder":
        raise NoAdviceError(f"No {advice}: a preferential study's values are placeholders.")
    if table.response.is_probability and not of_probabilities:
        raise NoAdviceError(
            f"No {advice} for a probability. Ask that of an objective, which avoids failures too."
        )


def everywhere(table: Table, count: int, rng: np.random.Generator) -> Floats:
    uniform = rng.random((count, len(table.space.parameters) + 1))
    return legal(table.space, with_presence(table, uniform_codes(table.space, uniform)))


def nearby(table: Table, origins: Ints, count: int, rng: np.random.Generator) -> Floats:
    """Those trials, with some parameters moved a little or some choices changed."""
    space = table.space
    rows = space.as_shares(filled(table, table.rows[rng.choice(origins, count)], seed=0))
    sizes = rng.choice(_STEP_SIZES, count)
    for column in space.varying:
        parameter, is_moved = space.parameters[column], rng.random(count) < 0.5
        moved = np.clip(rows[:, column] + sizes * rng.standard_normal(count), 0, 1)
        if isinstance(parameter, Categorical) or parameter.discrete:
            is_drawn = rng.random(count) < sizes
            stays = rows[:, column] if isinstance(parameter, Categorical) else moved
            moved = np.where(is_drawn, parameter.from_uniform(rng.random(count)), stays)
        rows[:, column] = np.where(is_moved & ~np.isnan(rows[:, column]), moved, rows[:, column])
    return legal(space, space.within_bounds(rows, declared=True))


def legal(space: Space, rows: Floats) -> Floats:
    """On legal values, without what the rules exclude; impossible rows are dropped."""
    rows = space.blanked(space.codes(_legal_positions(space, rows)))
    return rows[space.is_possible(rows)]


def untried(table: Table, rows: Floats) -> Floats:
    """Without repeats, and without the settings of any finished trial."""
    tried = table.space.codes(table.trials.positions)
    ids = point_ids(np.nan_to_num(np.vstack([tried, rows]), nan=np.inf))
    firsts = np.unique(ids, return_index=True)[1]
    return rows[firsts[firsts >= len(tried)] - len(tried)]


def params_of(space: Space, rows: Floats) -> list[dict[str, Any]]:
    return [params_at(space, positions) for positions in _legal_positions(space, rows)]


def params_at(space: Space, positions: Floats) -> dict[str, Any]:
    return {
        name: space.parameters[column].value(positions[column])
        for name, columns in space.columns_by_name.items()
        for column in columns
        if not np.isnan(positions[column])
    }


def _legal_positions(space: Space, rows: Floats) -> Floats:
    positions = space.positions(rows)
    for at, parameter in zip(positions.T, space.parameters, strict=True):
        at[~np.isnan(at)] = parameter.legal(at[~np.isnan(at)])
    return positions

"""The search, put to every draw at once: where might the optimum be?"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._advice.demands import Demand, chance_of_passing
from optuna_pdp._advice.search import Judge, search
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import N_DRAWS
from optuna_pdp._analysis.obstacles import Obstacle
from optuna_pdp._analysis.related import risks_of
from optuna_pdp._arrays import Floats
from optuna_pdp._trials.table import Table

_SAFE = 0.97  # a chance
_SEARCHED = 500  # settings, to learn how safe the safest is


def hopeful_settings(
    analysis: Analysis,
    demands: Sequence[Demand],
    losses_at: Judge,
    origins: Floats,
    size: int,
    least_chance: float,
) -> tuple[Floats, Floats]:
    """Untried rows, and each draw's loss at them.

    The likelier a row is to be infeasible or to fail, the more draws rule it out with an infinite
    loss. All do below `least_chance`, which is a share of the safest setting's chance."""

    def judge(rows: Floats) -> Floats:
        chances, losses = (
            chance_of_passing(table, obstacles, rows),
            np.full((N_DRAWS, len(rows)), np.inf),
        )
        if (is_open := chances >= needed[0]).any():
            losses[:, is_open] = losses_at(rows[is_open])
        return np.where(chances >= needed[:, None], losses, np.inf)

    table, seed = analysis.table, analysis.config.seed
    obstacles = [*(demand.obstacle for demand in demands), *risks_of(analysis)]
    safest = _best_chance(table, obstacles, origins, seed)
    needed = safest * np.linspace(least_chance, _SAFE, N_DRAWS)
    rows, losses = search(table, judge, origins, size, seed)
    return rows, losses.reshape(N_DRAWS, len(rows)) if len(rows) else np.empty((N_DRAWS, 0))


def _best_chance(table: Table, obstacles: Sequence[Obstacle], origins: Floats, seed: int) -> float:
    def judge(rows: Floats) -> Floats:
        return -chance_of_passing(table, obstacles, rows)[None]

    known = -judge(origins).min(initial=0.0)
    if known >= _SAFE:
        return float(known)
    return float(max(known, -search(table, judge, origins, _SEARCHED, seed)[1].min(initial=0.0)))


def tempered(losses: Floats, hope: float) -> Floats:
    """Each draw keeps the share `hope` of its distance from their mean. With all of it, one of
    the many unexplored places would nearly always look best."""
    usual = losses.mean(axis=0)
    return usual + hope * (losses - usual)

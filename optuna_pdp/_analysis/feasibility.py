"""Where the averaged surrogate of a constraint is above zero."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.background import Background
from optuna_pdp._analysis.dependence import dependence
from optuna_pdp._analysis.verdict import Verdict
from optuna_pdp._arrays import Floats
from optuna_pdp._surrogates.protocol import Columns


@dataclass(frozen=True, eq=False)
class ConstraintSurface:
    name: str
    mean: Floats
    verdict: Verdict


def violated_constraints(
    analysis: Analysis, background: Background, columns: Columns, n_grid: int | None
) -> list[ConstraintSurface]:
    """The constraints whose average is above zero somewhere on the target's own grid."""
    surfaces = []
    for constraint in analysis.constraints:
        averager = Averager(constraint.fitted, background)
        mean = dependence(averager, columns, n_grid=n_grid).result.mean
        if np.nanmax(mean) > 0:
            name = constraint.table.target_name
            surfaces.append(ConstraintSurface(name, mean, constraint.verdict))
    return surfaces

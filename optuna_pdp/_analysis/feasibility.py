"""Where the averaged surrogate of a constraint is above zero."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._analysis.dependence import dependence
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.validation import Validation
from optuna_pdp._arrays import Floats
from optuna_pdp._surrogates.protocol import Columns


@dataclass(frozen=True, eq=False)
class ConstraintSurface:
    name: str
    mean: Floats
    validation: Validation


def violated_constraints(
    fitted: Fitted, columns: Columns, n_grid: int | None, average_over: AverageOver
) -> list[ConstraintSurface]:
    """The constraints whose average is above zero somewhere on the target's own grid."""
    surfaces = []
    for name, model in constraint_models(fitted).items():
        mean = dependence(model, columns, n_grid=n_grid, average_over=average_over).result.mean
        if np.nanmax(mean) > 0:
            surfaces.append(ConstraintSurface(name, mean, model.validation))
    return surfaces


def constraint_models(fitted: Fitted) -> dict[str, Fitted]:
    """A surrogate for each constraint that some trial violates."""
    settings = replace(fitted.settings, log_target=False)
    return fitted.remember(
        "constraints",
        lambda: {
            name: Fitted(fitted.table, settings, name)
            for name, values in fitted.table.constraints.items()
            if (values[np.isfinite(values)] > 0).any()
        },
    )

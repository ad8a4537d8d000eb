"""Damped Newton steps within bounds.

L-BFGS-B needs about three times as many evaluations here, because it cannot be told the curvature
that the exact objective gives almost for free.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from optuna_pdp._surrogates.gp.objective import Evaluation
from optuna_pdp._utils.arrays import Floats

Objective = Callable[[Floats], Evaluation]

_LONGEST_STEP = 2.0  # in any one logarithm
_DAMPING = 0.3


def minimise(
    objective: Objective,
    point: Floats,
    bounds: Floats,
    tolerance: float,
    most_steps: int,
    curvature: Floats | None = None,
) -> tuple[Floats, Evaluation]:
    """Stop when a step gains less than `tolerance`. For an objective that has no curvature of its
    own, start from the given one and update it by BFGS."""
    here = objective(point)
    if here.curvature is None:
        here = replace(here, curvature=curvature)
    for _ in range(most_steps):
        step = _newton_step(point, here, bounds)
        if -0.5 * step @ here.gradient < tolerance:
            break
        for length in (1.0, 0.4, 0.1, 0.01):
            trial = np.clip(point + length * step, *bounds)
            there = _attempt(objective, trial)
            if there is not None and there.value < here.value:
                break
        else:
            break
        if there.curvature is None:
            there = replace(there, curvature=_bfgs(here, there, trial - point))
        point, here = trial, there
    return point, here


def _attempt(objective: Objective, point: Floats) -> Evaluation | None:
    try:
        return objective(point)
    except np.linalg.LinAlgError:
        return None


def _newton_step(point: Floats, here: Evaluation, bounds: Floats) -> Floats:
    assert here.curvature is not None
    gradient = here.gradient
    free = np.flatnonzero(np.where(gradient > 0, point > bounds[0], point < bounds[1]))
    # Damping by the gradient limits a step where the curvature is tiny, and fades at the optimum.
    damping = _DAMPING * np.abs(gradient[free]) + 1e-3
    step = np.zeros(len(point))
    matrix = here.curvature[np.ix_(free, free)] + np.diag(damping)
    step[free] = -np.linalg.solve(matrix, gradient[free])
    return step * (_LONGEST_STEP / max(_LONGEST_STEP, np.abs(step).max()))


def _bfgs(before: Evaluation, after: Evaluation, step: Floats) -> Floats:
    """With Powell's damping, which keeps the matrix positive definite."""
    assert before.curvature is not None
    expected, seen = before.curvature @ step, after.gradient - before.gradient
    along = step @ expected
    if along <= 0:
        return before.curvature
    if step @ seen < 0.2 * along:
        share = 0.8 * along / (along - step @ seen)
        seen = share * seen + (1 - share) * expected
    gained, lost = np.outer(seen, seen) / (step @ seen), np.outer(expected, expected) / along
    return before.curvature + gained - lost

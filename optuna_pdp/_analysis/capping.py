"""Whether to cap diverged trials, and where."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from optuna_pdp._analysis.config import FitConfig
from optuna_pdp._analysis.outliers import bounds_at_gaps, find_fence
from optuna_pdp._analysis.transform import Transform
from optuna_pdp._analysis.validation import POOR_R2, Validation, cross_validate, r2_of
from optuna_pdp._arrays import Floats, spans_magnitudes
from optuna_pdp._notes import Note, caution
from optuna_pdp._remedies import KEEP_OUTLIERS
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.table import Table
from optuna_pdp._words import counted

_FINE_LOG_R2 = 0.9

_CAPPED = caution("Capped {which}; {effect}.", "Capped {which}.", KEEP_OUTLIERS)


def with_caps(
    table: Table, observations: Observations, transform: Transform, config: FitConfig
) -> tuple[Transform, Validation | None]:
    """The mildest caps that save the fit, and its validation if that was needed."""
    values, warps = transform.apply(observations.values), config.family.warps
    fence = find_fence(values, table.direction)
    lowest, highest = values.min(), values.max()

    is_constraint = table.response.kind == "constraint" and not transform.log

    def capped(low: float, high: float) -> Transform:
        if is_constraint and high <= 0:  # A violation must stay one.
            high = -lowest or 1.0
        if low <= lowest and highest <= high:
            return transform
        return replace(transform, low=low, high=high, omits_lone=warps and not is_constraint)

    last_resort = capped(*fence.sparing) if warps else capped(fence.low, fence.high)
    at_gaps = [capped(*bounds) for bounds in bounds_at_gaps(values, fence)] if warps else []
    if last_resort == transform and at_gaps:
        last_resort = at_gaps[0]
    if fence.overwhelming:
        candidates = [one for one in at_gaps if one.high < last_resort.high]
        candidates = [last_resort, *candidates] if candidates else []
    else:
        candidates = [transform, *at_gaps] if {last_resort, *at_gaps} != {transform} else []

    def is_hopeless(so_far: Validation, observed: Floats) -> bool:
        held_out = so_far.held_out
        if so_far.r2 is None or held_out is None or so_far.r2 >= POOR_R2:
            return False
        # Among orders of magnitude, one slight miss at the top decides the plain R².
        if not (warps and spans_magnitudes(observed)) or (held_out * observed[0] <= 0).any():
            return True
        return r2_of(np.log(np.abs(observed)), np.log(np.abs(held_out))) < _FINE_LOG_R2

    for candidate in dict.fromkeys(candidates):
        validation = cross_validate(candidate.applied_to(observations), config, is_hopeless)
        if validation.r2 is not None:
            return candidate, validation
    return last_resort, None


def cap_notes(
    table: Table, observations: Observations, transform: Transform, config: FitConfig
) -> Iterator[Note]:
    values = transform.uncapped(table.present_values)
    if not (transform.apply(table.present_values) != values).any():
        return
    lowest, highest = find_fence(values, table.direction).ordinary
    is_apart, parts = (values < lowest) | (values > highest) | config.family.warps, []
    for at, side in (
        (transform.low, values < transform.low),
        (transform.high, values > transform.high),
    ):
        kinds = {"diverged trial": side & is_apart, "very bad trial": side & ~is_apart}
        if which := " and ".join(counted(m.sum(), noun) for noun, m in kinds.items() if m.any()):
            parts.append(f"{which} at {transform.restore(np.array(at)):.4g}")
    effect = "curves and R² describe the capped values"
    if (lone := transform.omitted(observations)) is not None:
        number = table.trial_numbers[lone]
        effect = f"trial {number} alone cannot tell what caused it, so the fit gives it no weight"
    yield _CAPPED(which=" and ".join(parts), effect=effect)

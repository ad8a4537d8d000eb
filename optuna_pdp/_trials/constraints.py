"""Constraint values, wherever Optuna 4 or 5 wrote them, and which trials are feasible."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_pdp._trials.response import Response
from optuna_pdp._trials.snapshot import constraints_of
from optuna_pdp._trials.target import constraint_target, stored_number
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.messages import Note, caution, info

MISSING_IS_FEASIBLE = hasattr(FrozenTrial, "constraints")  # from Optuna 5 on

_LACKING = info(
    "No value of a constraint in {count:#trial}: counted as {verdict}, as the installed Optuna "
    "does."
)
_INFINITE = caution(
    "{name} is infinite in {count:#trial}, and modelled there as ±{size:.4g}, with its sign.",
    "{name} is infinite in {count:#trial}.",
)


def read_constraints(
    trials: Sequence[FrozenTrial],
) -> tuple[dict[str, Response], Bools, list[Note]]:
    """The constraints by name, which trials are feasible, and notes."""
    by_trial = [constraints_of(trial) for trial in trials]
    constraints, feasible = {}, np.ones(len(trials), dtype=bool)
    lacking = np.zeros(len(trials), dtype=bool)
    for name in sorted(set().union(*by_trial)):
        values = np.array([stored_number(known.get(name)) for known in by_trial])
        is_absent = np.array([name not in known for known in by_trial])
        feasible &= (values <= 0) | is_absent
        lacking |= is_absent
        constraints[name] = constraint_response(constraint_target(name).name, values)
    lacking &= np.array([trial.state == TrialState.COMPLETE for trial in trials], dtype=bool)
    notes = [note for response in constraints.values() for note in response.notes]
    if lacking.any():
        is_strict = not MISSING_IS_FEASIBLE and any("constraints" in t.system_attrs for t in trials)
        feasible &= ~(lacking & is_strict)
        notes.append(_LACKING(count=lacking.sum(), verdict="violated" if is_strict else "met"))
    return constraints, feasible, notes


def constraint_response(name: str, values: Floats) -> Response:
    """An infinite value becomes a finite one of its sign."""
    notes = []
    if n_infinite := int(np.isinf(values).sum()):
        finite = values[np.isfinite(values)]
        size = float(np.abs(finite).max(initial=0.0)) or 1.0
        values = np.clip(values, -size, size)
        notes.append(_INFINITE(name=name, count=n_infinite, size=size))
    return Response(name, "minimize", values, "constraint", notes=tuple(notes))

"""One target's values over the rows of `Trials`."""

from __future__ import annotations

from dataclasses import dataclass

from optuna_pdp._utils.arrays import Floats, Ints
from optuna_pdp._utils.messages import Note


@dataclass(frozen=True, eq=False)
class LearningCurves:
    """A *progress* is a step on a logarithmic scale, from 0 at the first to 1 at the end."""

    # By row of `Trials`:
    progress: Floats  # of the response's value
    last_steps: Floats  # of the trials that did not run to the end, else NaN
    # Some earlier reports:
    early_rows: Ints
    early_progress: Floats
    early_values: Floats


@dataclass(frozen=True, eq=False)
class Response:
    name: str
    direction: str | None
    values: Floats  # NaN where a trial has none
    kind: str = "value"  # or "objective", "constraint", "probability", "report", "placeholder"
    curves: LearningCurves | None = None  # where pruned trials have values
    notes: tuple[Note, ...] = ()
    penalties: Floats | None = None  # where one cost a trial its value, else NaN

    @property
    def is_probability(self) -> bool:
        return self.kind == "probability"

    @property
    def sign(self) -> int:
        """The factor that turns the target into one to be minimised."""
        return -1 if self.direction == "maximize" else 1

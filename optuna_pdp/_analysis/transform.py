"""The one way from the user's values to the modelled ones, and back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.table import Table


@dataclass(frozen=True)
class Transform:
    """The logarithm if asked for, then caps."""

    log: bool = False
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def for_table(cls, table: Table, log: bool) -> Transform:
        lowest = table.values.argmin()
        if log and table.values[lowest] <= 0:
            raise ValueError(
                f"log_target needs positive values, but trial {table.trial_numbers[lowest]} has "
                f"{table.values[lowest]:g}. Drop log_target, shift the target, or leave such "
                "trials out with trial_filter."
            )
        return cls(log)

    def uncapped(self, values: Floats) -> Floats:
        return np.log(values) if self.log else values

    def apply(self, values: Floats) -> Floats:
        return np.clip(self.uncapped(values), self.low, self.high)

    def applied_to(self, seen: Observations) -> Observations:
        return replace(seen, values=self.apply(seen.values))

    def restore(self, modelled: Floats) -> Floats:
        return np.exp(np.minimum(modelled, np.log(np.finfo(float).max))) if self.log else modelled

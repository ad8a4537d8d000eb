"""The one way from the user's values to the modelled ones, and back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._remedies import DROP_LOG, InputError
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.table import Table


@dataclass(frozen=True)
class Transform:
    """The logarithm if asked for, then caps."""

    log: bool = False
    low: float = -np.inf
    high: float = np.inf
    omits_lone: bool = False

    @classmethod
    def for_table(cls, table: Table, observations: Observations, log: bool) -> Transform:
        lowest = observations.values.argmin()
        if log and observations.values[lowest] <= 0:
            number = table.trial_numbers[observations.owners[lowest]]
            raise InputError(
                f"A log target needs positive values, but trial {number} has "
                f"{observations.values[lowest]:g}.",
                DROP_LOG,
            )
        return cls(log)

    def uncapped(self, values: Floats) -> Floats:
        return np.log(values) if self.log else values

    def apply(self, values: Floats) -> Floats:
        return np.clip(self.uncapped(values), self.low, self.high)

    def applied_to(self, observations: Observations) -> Observations:
        modelled, lone = (
            replace(observations, values=self.apply(observations.values)),
            self.omitted(observations),
        )
        return modelled if lone is None else modelled.subset(observations.owners != lone)

    def omitted(self, observations: Observations) -> int | None:
        """The row of the only capped trial. A process would blame it on some parameter by chance,
        and rank that one first."""
        capped = np.unique(
            observations.owners[
                self.apply(observations.values) != self.uncapped(observations.values)
            ]
        )
        return int(capped[0]) if self.omits_lone and len(capped) == 1 else None

    def restore(self, modelled: Floats) -> Floats:
        return np.exp(np.minimum(modelled, np.log(np.finfo(float).max))) if self.log else modelled

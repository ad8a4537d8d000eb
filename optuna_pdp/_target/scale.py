"""The scale on which a target's values are compared, and its standardised form."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._target.extremes import find_caps
from optuna_pdp._target.sample import evenly, pilot_on
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.response import Response
from optuna_pdp._trials.table import Table
from optuna_pdp._utils.arrays import Floats, moments, signed_log, spans_magnitudes
from optuna_pdp._utils.messages import DROP_LOG, InputError


@dataclass(frozen=True)
class Scale:
    """A *height* is a value on this scale. A *loss* is a height that is lower when better."""

    sign: int  # -1 for a target that is maximised, else 1
    side: int = 0  # on a logarithmic scale, the sign that all values have; else 0
    is_geometric: bool = False  # the heights themselves are modelled and averaged
    limits: tuple[float, float] = (-np.inf, np.inf)  # which nothing that is stated may pass

    @property
    def is_log(self) -> bool:
        return bool(self.side)

    def heights(self, values: Floats) -> Floats:
        return signed_log(values, self.side)

    def values_at(self, heights: Floats) -> Floats:
        if not self.side:
            return heights
        return self.side * np.exp(np.minimum(self.side * heights, np.log(np.finfo(float).max)))

    def losses(self, values: Floats) -> Floats:
        return self.sign * self.heights(values)


@dataclass(frozen=True)
class Units:
    """A surrogate's units, in which lower is better whichever way the target points."""

    scale: Scale
    offset: float
    factor: float  # 0 where nothing varies, in the target or in the inputs

    @classmethod
    def of(cls, scale: Scale, observations: Observations) -> Units:
        values = observations.values
        offset, spread = moments(scale.heights(values) if scale.is_geometric else values)
        if not (spread and np.ptp(observations.x, axis=0).any()):
            return cls(scale, offset, 0.0)
        if observations.is_probability:
            return cls(scale, 0.0, 1.0)
        keeps_zero = scale.is_log and not scale.is_geometric
        return cls(scale, 0.0 if keeps_zero else offset, scale.sign * spread)

    def standardised(self, values: Floats) -> Floats:
        modelled = self.scale.heights(values) if self.scale.is_geometric else values
        return (modelled - self.offset) / self.factor

    @property
    def limits(self) -> tuple[float, float]:
        with np.errstate(over="ignore"):
            low, high = np.sort(self.standardised(np.array(self.scale.limits)))
        return low, high

    def restore(self, standardised: Floats) -> Floats:
        modelled = self.offset + self.factor * standardised
        values = self.scale.values_at(modelled) if self.scale.is_geometric else modelled
        return np.clip(values, *self.scale.limits)

    def restore_band(self, rows: Floats) -> Floats:
        """For the three rows of a mean, its lower edge and its upper edge."""
        return self.restore(rows[[0, 2, 1]] if self.factor < 0 else rows)


def check_positive(table: Table, observations: Observations) -> None:
    lowest = observations.values.argmin()
    if observations.values[lowest] <= 0:
        number = table.trial_numbers[observations.owners[lowest]]
        raise InputError(
            f"A log target needs positive values, but trial {number} has "
            f"{observations.values[lowest]:g}.",
            DROP_LOG,
        )


def natural_limits(values: Floats, response: Response) -> tuple[float, float]:
    """Zero, if no value passes it; and 1 or 100, for a score that stays within that. A score is a
    maximised target, or a minimised one whose values are all negative."""
    if response.is_probability:
        return 0.0, 1.0
    if response.kind == "constraint":
        return -np.inf, np.inf
    low, high = (0.0 if (side * values >= 0).all() else -side * np.inf for side in (1, -1))
    best = (-response.sign * values).max()
    top = next((top for top in (1.0, 100.0) if best <= top), np.inf)
    if response.direction == "maximize":
        return low, min(high, top)
    return -top if response.direction and high == 0 else low, high


def choose_scale(observations: Observations, response: Response) -> Scale:
    """Logarithmic if the values span orders of magnitude, and the parameters explain their
    logarithms better. That tells a power law from a bowl that happens to touch zero."""
    values, plain = observations.values, Scale(response.sign)
    if not spans_magnitudes(values):
        return plain
    # Runs that diverged do not make a study one of orders of magnitude.
    is_kept = observations.is_last & ~find_caps(observations, response).touches(values)
    sample = observations.subset(evenly(np.flatnonzero(is_kept)))
    if not (is_kept.any() and spans_magnitudes(sample.values) and np.ptp(sample.x, axis=0).any()):
        return plain
    sizes = np.abs(sample.values) / np.abs(sample.values).max()
    logs = np.log(sizes)
    wins = pilot_on(sample, logs).misfit + logs.sum() < pilot_on(sample, sizes).misfit  # Jacobian
    return Scale(response.sign, int(np.sign(values[0]))) if wins else plain

"""The scale on which a target's values are compared, and its standardised form."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._arrays import Floats, moments, signed_log, spans_magnitudes
from optuna_pdp._remedies import DROP_LOG, InputError
from optuna_pdp._target.sample import evenly, pilot_on
from optuna_pdp._trials.gaps import OVERWHELMING, gaps_below
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.table import Table

_CLEARLY = 2.0  # nats, by which the logarithm must beat the other scales
STRAYS = 2  # diverged trials; so few cannot show what is to blame
_STRONGEST_WARP = np.expm1(4.0)  # the most that the default model can stretch one end by itself


@dataclass(frozen=True)
class Scale:
    """A *height* is a value on this scale. A *loss* is a height that is lower when better."""

    sign: int  # -1 for a target that is maximised, else 1
    side: int = 0  # on a logarithmic scale, the sign that all values have; else 0
    is_geometric: bool = False  # the heights themselves are modelled and averaged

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

    def restore(self, standardised: Floats) -> Floats:
        modelled = self.offset + self.factor * standardised
        return self.scale.values_at(modelled) if self.scale.is_geometric else modelled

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


def choose_scale(observations: Observations, sign: int) -> Scale:
    """Logarithmic if the values span orders of magnitude, and the parameters explain their
    logarithms clearly better. That tells a power law from a bowl that happens to touch zero."""
    values = observations.values
    if not spans_magnitudes(values):
        return Scale(sign)
    levels, gaps = gaps_below(sign * values)
    diverged = levels[(gaps > OVERWHELMING) & (levels > np.median(sign * values))]
    rows = np.flatnonzero(observations.is_last & (sign * values < diverged.min(initial=np.inf)))
    sample = observations.subset(evenly(rows))
    if not (len(rows) and _most_span_magnitudes(values[rows], sign)):
        return Scale(sign)
    if not np.ptp(sample.x, axis=0).any():
        return Scale(sign)
    sizes = np.abs(sample.values) / np.abs(sample.values).max()

    def misfit_of_log(pole: float) -> float:
        heights = np.log(sizes - pole)
        return pilot_on(sample, heights).misfit + heights.sum()  # with the Jacobian

    needed = misfit_of_log(0.0) + _CLEARLY
    pole = sizes.min() - np.ptp(sizes) / _STRONGEST_WARP
    wins = needed < pilot_on(sample, sizes).misfit and needed < misfit_of_log(pole)
    return Scale(sign, int(np.sign(values[0])) if wins else 0)


def _most_span_magnitudes(values: Floats, sign: int) -> bool:
    """A run or two that diverged do not make a study one of orders of magnitude."""
    levels = sign * np.unique(sign * values)
    return spans_magnitudes(levels[: len(levels) - min(STRAYS, len(levels) // 10)])

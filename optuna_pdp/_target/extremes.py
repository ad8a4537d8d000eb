"""Caps on the values of diverged trials, which would hide everything else."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._surrogates.gp.inducing import spread_out
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._target.sample import evenly, pilot_on
from optuna_pdp._trials.gaps import gaps_in, is_chance_level
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.response import Response
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.messages import KEEP_OUTLIERS, Note, caution

_NEAR_REPEAT = 1e-3  # the share of a setting's variance that the settings before it leave open

CAPPED = caution(
    "Capped {count:#diverged trial} at {level:.4g}; curves and R² describe the capped values.",
    "Capped {count:#diverged trial} at {level:.4g}.",
    KEEP_OUTLIERS,
)


@dataclass(frozen=True)
class Caps:
    """In the target's units."""

    low: float = -np.inf
    high: float = np.inf

    def apply(self, values: Floats) -> Floats:
        return np.clip(values, self.low, self.high)

    def applied_to(self, observations: Observations) -> Observations:
        """One diverged run cannot tell which of its parameters was to blame, and a model that took
        it at its word would blame them all. So the fewer such runs, the noisier they count."""
        owners = observations.owners
        runs = np.unique(owners[self.touches(observations.values)])
        # A run's reports would average their noise away.
        n_reports = np.bincount(owners)[owners]
        noise = np.isin(owners, runs) * (n_reports / (2 * len(runs))) ** 2 if len(runs) else None
        return replace(observations, values=self.apply(observations.values), extra_noise=noise)

    def touches(self, values: Floats) -> Bools:
        return (values < self.low) | (values > self.high)

    def notes(self, values: Floats) -> Iterator[Note]:
        for level, is_beyond in ((self.low, values < self.low), (self.high, values > self.high)):
            if is_beyond.any():
                yield CAPPED(count=int(is_beyond.sum()), level=level)


def find_caps(observations: Observations, response: Response, is_log: bool = False) -> Caps:
    """At the last value before a gap: on the bad side, or on both for a target without a
    direction. `is_log` says that the target is on a logarithmic scale."""
    low, high = (
        sign * _last_before_gap(observations, sign * observations.values, is_log)
        if sign == response.sign or not response.direction
        else sign * np.inf
        for sign in (-1, 1)
    )
    if response.kind == "constraint" and high <= 0:  # A violation must stay one.
        high = -observations.values.min() or 1.0
    return Caps(low, high)


def _last_before_gap(observations: Observations, losses: Floats, is_log: bool) -> float:
    before, after = gaps_in(losses)
    for cap in before[~is_chance_level(before, after)].tolist():
        if cap < _ordinary_loss(observations, losses):
            continue
        if not (is_log and _is_a_steep_end(observations, np.log(losses), losses > cap)):
            return cap
    return np.inf


def _is_a_steep_end(observations: Observations, logs: Floats, is_beyond: Bools) -> bool:
    """Whether values beyond a gap just end a power law: the gap closes between the logarithms, and
    what the other trials lead to expect there, give or take, reaches well into it."""
    rows = evenly(np.flatnonzero(~is_beyond))
    if logs[is_beyond].min() in gaps_in(logs)[1] or not np.ptp(observations.x[rows], axis=0).any():
        return False
    pilot, x = pilot_on(observations.subset(rows), logs[rows]), observations.x[is_beyond]
    highest, edge = pilot.predict(x) + 3 * pilot.deviation(x), logs[~is_beyond].max()
    return bool((highest - edge > (logs[is_beyond] - edge) / 3).any())


def _ordinary_loss(observations: Observations, losses: Floats) -> float:
    """A loss that runs in three quarters of the space have had, if only at their first report.

    A gap below it sets apart what is good, as when a sampler has converged or runs have learnt."""
    worst = np.full(observations.owners.max() + 1, -np.inf)
    np.maximum.at(worst, observations.owners, losses)
    rows = evenly(np.flatnonzero(observations.is_last))
    x = observations.visible[rows]
    kernel = Kernel(np.ones(x.shape[1]), observations.n_choices[: x.shape[1]] > 0, 1.0, 0.0)
    far_apart = rows[spread_out(kernel, x, max(len(rows) // 3, 1), _NEAR_REPEAT)]
    return float(np.quantile(worst[observations.owners[far_apart]], 0.25, method="lower"))

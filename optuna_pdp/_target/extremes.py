"""Caps on the values of diverged trials, where those would hide everything else."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints
from optuna_pdp._notes import Note, caution
from optuna_pdp._remedies import KEEP_OUTLIERS
from optuna_pdp._target.sample import PILOT_ROWS, evenly, pilot_on
from optuna_pdp._target.scale import STRAYS, Scale
from optuna_pdp._trials.gaps import APART, OVERWHELMING, gaps_below
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.response import Response

_MOST_DIVERGED = 0.45  # a share of the trials; more are a regime of the objective
_MOST_TRIED = 3  # caps on one side
_READABLE_R2, _WORTHWHILE_R2 = 0.5, 0.15
_SURPRISING = 5.0  # held-out errors
_FAR = 5.0  # spreads; beyond such a gap a figure shows little of the rest
# Where most values beyond a gap agree to a share of it, they are a plateau, such as chance level,
# unless the gap is vast.
_PLATEAU_WIDTH, _FARTHEST_PLATEAU = 0.25, 100.0

CAPPED = caution(
    "Capped {count:#diverged trial} at {level}; curves and R² describe the capped values.",
    "Capped {count:#diverged trial} at {level}.",
    KEEP_OUTLIERS,
)


@dataclass(frozen=True)
class Caps:
    """In the target's units."""

    low: float = -np.inf
    high: float = np.inf

    def apply(self, values: Floats) -> Floats:
        return np.clip(values, self.low, self.high)

    def touches(self, values: Floats) -> Bools:
        return (values < self.low) | (values > self.high)

    def notes(self, values: Floats) -> Iterator[Note]:
        for level, is_beyond in ((self.low, values < self.low), (self.high, values > self.high)):
            if is_beyond.any():
                yield CAPPED(count=is_beyond.sum(), level=f"{level:.4g}")


def find_caps(observations: Observations, scale: Scale, response: Response) -> Caps:
    """On the bad side, or on both for a target without a direction."""
    caps = Caps()
    for side in (scale.sign,) if response.direction else (1, -1):
        within = replace(observations, values=caps.apply(observations.values))
        level = _cap_on(side, within, scale, is_two_sided=not response.direction)
        caps = replace(caps, **{"high" if side > 0 else "low": level})
    if response.kind == "constraint" and caps.high <= 0:  # A violation must stay one.
        return replace(caps, high=-observations.values.min() or 1.0)
    return caps


def _cap_on(side: int, observations: Observations, scale: Scale, is_two_sided: bool) -> float:
    """The mildest cap after which the parameters predict the values. Each cap on offer is the
    last value before a gap."""
    values = side * observations.values
    if is_two_sided:  # The other end may be wild too, and must not count in the spread.
        values = np.maximum(values, np.quantile(values, 0.1, method="inverted_cdf"))
    upright = replace(scale, side=side * scale.side)
    offers = _caps_on_offer(values, observations.owners, upright)
    for cap, gap in _cap_on_strays(replace(observations, values=values), upright).items():
        offers = {cap: gap} | {lower: offers[lower] for lower in offers if lower < cap}
    # Two diverged trials predict each other, so held-out values cannot speak for the milder cap.
    few = [c for c in offers if 0 < len(np.unique(observations.owners[values > c])) <= STRAYS]
    offers = {cap: gap for cap, gap in offers.items() if cap not in few or cap == min(few)}
    if len(offers) > 1 and np.ptp(observations.x, axis=0).any():
        is_beyond = values > min(offers)
        beyond, rest = (np.flatnonzero(m & observations.is_last) for m in (is_beyond, ~is_beyond))
        rows = np.append(evenly(rest), evenly(beyond, PILOT_ROWS // 2))
        sample, r2s = observations.subset(rows), {}
        for cap in offers:
            heights = scale.heights(side * np.minimum(values[rows], cap))
            r2s[cap] = pilot_on(sample, heights).held_out_r2()
            if r2s[cap] >= _READABLE_R2:
                return side * cap
        worth = [c for c in offers if offers[c] > _FAR or r2s[c] > r2s[max(r2s)] + _WORTHWHILE_R2]
        return side * max(worth or offers)
    return side * max(offers)


def _caps_on_offer(values: Floats, owners: Ints, scale: Scale) -> dict[float, float]:
    """From the mildest down, each with the gap above it. Infinity stands for no cap."""
    levels, plain_gaps = gaps_below(values)
    heights, gaps = scale.heights(levels), plain_gaps
    if scale.is_log:
        distinct, gaps = gaps_below(heights)
        gaps = gaps[np.searchsorted(distinct, heights)]
    offers = {np.inf: 0.0}
    for index in np.flatnonzero(gaps > APART)[::-1].tolist():
        n_beyond = len(np.unique(owners[values >= levels[index]]))  # trials, not their reports
        if np.mean(values >= levels[index]) > _MOST_DIVERGED:
            break
        middle = np.quantile(values[values >= levels[index]], 0.5, method="lower")
        gap, width = heights[index] - heights[index - 1], heights[-1] - heights[levels == middle][0]
        is_plateau = n_beyond > 1 and width < _PLATEAU_WIDTH * gap
        # A score that falls most of the way to zero has hit its floor, and did not diverge.
        is_floor = levels[index - 1] / 2 < levels[-1] <= 0
        if plain_gaps[index] > OVERWHELMING:
            offers = {}
        elif (is_plateau or is_floor) and gaps[index] < _FARTHEST_PLATEAU:
            break
        if len(offers) <= _MOST_TRIED:
            offers[float(levels[index - 1])] = float(gaps[index])
    return offers


def _cap_on_strays(observations: Observations, scale: Scale) -> dict[float, float]:
    """At most one cap, with the gap above it. Logarithms hide a gap, yet curves average the values
    themselves, which a trial or two beyond it would dominate. Such trials are strays if the others
    predict far lower values for them."""
    if not scale.is_log or scale.is_geometric:
        return {}
    values, heights = observations.values, scale.heights(observations.values)
    levels, gaps = gaps_below(values)
    for index in np.flatnonzero(gaps > APART).tolist():
        is_beyond = values >= levels[index]
        if len(np.unique(observations.owners[is_beyond])) > STRAYS:
            continue
        rest = evenly(np.flatnonzero(~is_beyond & observations.is_last))
        if not np.ptp(observations.x[rest], axis=0).any():
            break
        pilot = pilot_on(observations.subset(rest), heights[rest])
        excess = heights[is_beyond] - pilot.predict(observations.x[is_beyond])
        error = np.sqrt(1 - pilot.held_out_r2())  # in standard deviations of the rest
        if excess.min() > heights[rest].std() * max(1.0, _SURPRISING * error):
            return {float(levels[index - 1]): float(gaps[index])}
    return {}

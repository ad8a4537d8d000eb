"""Caps on the values of diverged trials, which would hide everything else.

The scale on which a target's values are compared, and its standardised form.

The steps between a table's values and a surrogate's, in their order.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._data.dataset import Dataset, Observations
from optuna_pdp._data.outcomes import gaps_in, is_chance_level
from optuna_pdp._data.targets import Response
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.drift import Change, find_change
from optuna_pdp._preprocessing.pilot import evenly, pilot_on, with_log_axes
from optuna_pdp._surrogates.gp.kernel import Kernel, spread_out
from optuna_pdp._utils.arrays import Bools, Floats, Ints, moments, signed_log, spans_magnitudes
from optuna_pdp._utils.messages import DROP_LOG, KEEP_OUTLIERS, InputError, Note, caution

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
        owners = observations.dataset_rows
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
    worst = np.full(observations.dataset_rows.max() + 1, -np.inf)
    np.maximum.at(worst, observations.dataset_rows, losses)
    rows = evenly(np.flatnonzero(observations.is_last))
    x = observations.parameter_inputs[rows]
    kernel = Kernel(np.ones(x.shape[1]), observations.n_choices[: x.shape[1]] > 0, 1.0, 0.0)
    far_apart = rows[spread_out(kernel, x, max(len(rows) // 3, 1), _NEAR_REPEAT)]
    return float(np.quantile(worst[observations.dataset_rows[far_apart]], 0.25, method="lower"))


@dataclass(frozen=True)
class Scale:
    """A *height* is a value on this scale. A *loss* is a height that is lower when better."""

    sign: int  # -1 for a target that is maximised, else 1
    log_sign: int = 0  # on a logarithmic scale, the sign that all values have; else 0
    is_geometric: bool = False  # the heights themselves are modelled and averaged
    limits: tuple[float, float] = (-np.inf, np.inf)  # which nothing that is stated may pass

    @property
    def is_log(self) -> bool:
        return bool(self.log_sign)

    def transform(self, values: Floats) -> Floats:
        return signed_log(values, self.log_sign)

    def inverse_transform(self, heights: Floats) -> Floats:
        if not self.log_sign:
            return heights
        return self.log_sign * np.exp(
            np.minimum(self.log_sign * heights, np.log(np.finfo(float).max))
        )

    def losses(self, values: Floats) -> Floats:
        return self.sign * self.transform(values)


@dataclass(frozen=True)
class Units:
    """A surrogate's units, in which lower is better whichever way the target points."""

    scale: Scale
    offset: float
    factor: float  # 0 where nothing varies, in the target or in the inputs

    @classmethod
    def of(cls, scale: Scale, observations: Observations) -> Units:
        values = observations.values
        offset, spread = moments(scale.transform(values) if scale.is_geometric else values)
        if not (spread and np.ptp(observations.x, axis=0).any()):
            return cls(scale, offset, 0.0)
        if observations.is_probability:
            return cls(scale, 0.0, 1.0)
        keeps_zero = scale.is_log and not scale.is_geometric
        return cls(scale, 0.0 if keeps_zero else offset, scale.sign * spread)

    def standardised(self, values: Floats) -> Floats:
        modelled = self.scale.transform(values) if self.scale.is_geometric else values
        return (modelled - self.offset) / self.factor

    @property
    def limits(self) -> tuple[float, float]:
        with np.errstate(over="ignore"):
            low, high = np.sort(self.standardised(np.array(self.scale.limits)))
        return low, high

    def restore(self, standardised: Floats) -> Floats:
        modelled = self.offset + self.factor * standardised
        values = self.scale.inverse_transform(modelled) if self.scale.is_geometric else modelled
        return np.clip(values, *self.scale.limits)

    def restore_band(self, rows: Floats) -> Floats:
        """For the three rows of a mean, its lower edge and its upper edge."""
        return self.restore(rows[[0, 2, 1]] if self.factor < 0 else rows)


def check_positive(dataset: Dataset, observations: Observations) -> None:
    lowest = observations.values.argmin()
    if observations.values[lowest] <= 0:
        number = dataset.trial_numbers[observations.dataset_rows[lowest]]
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
    wins = (
        pilot_on(sample, logs).neg_log_marginal_likelihood + logs.sum()
        < pilot_on(sample, sizes).neg_log_marginal_likelihood
    )  # Jacobian
    return Scale(response.sign, int(np.sign(values[0]))) if wins else plain


@dataclass(frozen=True, eq=False)
class PreparedTarget:
    """A target as it is modelled. Values are in the user's units; `Units` standardises them."""

    dataset: Dataset
    change: Change | None
    scale: Scale
    caps: Caps
    values: Floats  # by row of the table: at the level of the latest trials, and capped
    observations: Observations  # likewise
    notes: tuple[Note, ...]

    @property
    def spread(self) -> float:
        """The standard deviation of the results, in heights."""
        observations, is_final = self.observations, self.dataset.is_final
        is_result = observations.is_last & is_final[observations.dataset_rows]
        return moments(self.scale.transform(observations.values[is_result]))[1]

    def best_first(self, among: Bools | None = None) -> Ints:
        """The rows of the results since the last jump that are feasible, or else `among` these,
        from best to worst. Empty where none is better than another."""
        dataset = self.dataset
        if dataset.direction is None or dataset.response.is_probability:
            return np.arange(0)
        order = dataset.order[np.argsort(dataset.sign * self.values[dataset.order], kind="stable")]
        is_current = self.change.periods == 0 if self.change else True
        return order[
            ((dataset.feasible if among is None else among) & dataset.is_final & is_current)[order]
        ]


def prepare_target(dataset: Dataset, config: FitOptions) -> PreparedTarget:
    """Penalties are no values, and never enter a table. Then come the change over time, the scale
    and the caps. The change is first, since a jump would pass for orders of magnitude, or for
    diverged trials."""
    if dataset.response.kind not in ("constraint", "probability"):
        dataset = with_log_axes(dataset)
    observations, response, values = dataset.observations(), dataset.response, dataset.values
    if config.log_target:
        check_positive(dataset, observations)

    change = None
    is_fixed = config.changes == "ignore" or response.kind in ("constraint", "probability")
    if dataset.trials.is_chronological and not is_fixed:
        change = find_change(dataset, observations, must_be_factor=config.log_target)
    if change:
        observations, values = change.applied_to(observations), change.levelled(values)

    scale = Scale(dataset.sign, log_sign=int(config.log_target), is_geometric=config.log_target)
    if config.family.warps and not config.log_target:
        scale = choose_scale(observations, response)

    caps = Caps()
    if config.outliers == "auto" and not response.is_probability:
        caps = find_caps(observations, response, scale.is_log)
    observations = caps.applied_to(observations)
    if config.family.warps or response.is_probability:
        low, high = caps.apply(np.array(natural_limits(values, response))).tolist()
        scale = replace(scale, limits=(low, high))
    notes = (*dataset.notes, *([change.note] if change else []), *caps.notes(values))
    return PreparedTarget(dataset, change, scale, caps, caps.apply(values), observations, notes)

"""Prepares a target's values for a surrogate: their scale, their caps, and their standardised form.

`prepare_target` takes the steps in their order, and returns a `PreparedTarget` in the user's units.
`Units` then converts between those and the standardised values that a surrogate learns.

A *transformed* value is one on the target's `Scale`, which may be logarithmic. A *loss* is a value
whose sign is turned so that lower is better. A *gap* is a leap between the sorted losses, as
`find_gaps` defines it: the values beyond it are taken for those of diverged runs.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._data.dataset import Dataset, Observations
from optuna_pdp._data.outcomes import find_gaps, is_chance_level
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._data.targets import Response
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.drift import Change
from optuna_pdp._preprocessing.noise import checked_noise
from optuna_pdp._preprocessing.pilot import fit_pilot, thin_for_pilot, with_log_axes
from optuna_pdp._preprocessing.rounds import find_all_changes
from optuna_pdp._surrogates.gp.kernel import Kernel, select_distant_rows
from optuna_pdp._utils.arrays import (
    Bools,
    Floats,
    Ints,
    moments,
    point_ids,
    signed_log,
    spans_magnitudes,
)
from optuna_pdp._utils.messages import (
    DROP_LOG_TARGET,
    KEEP_OUTLIERS,
    USE_DEFAULT_MODEL,
    InputError,
    Note,
    caution,
)

_LARGEST_LOG = np.log(np.finfo(float).max)  # the exponential of anything larger overflows
LARGEST_NOISE = 1e6  # in deviations of the values; such a run has no say, and more could overflow
_PERFECT_SCORES = (1.0, 100.0)  # as a fraction and as a percentage
# A setting is a near repeat if those before it leave less than this share of its variance open.
_NEAR_REPEAT = 1e-3
_ORDINARY_QUANTILE = 0.25  # of settings far apart; a cap below it would flatten most of the space
_PLAUSIBLE_DEVIATIONS = 3  # how far above a pilot's prediction a value still counts as foreseen
_FEWEST_RUNS_OF_A_CHOICE = 3  # One or two diverged runs may share a rare choice by chance.
# Where half of the runs stay at chance, the median alone would make the lead huge.
_MOST_LEAD_IN_QUARTILE_LEADS = 4

CAPPED = caution(
    "{count:#trial} gave a value far beyond the rest. The model caps such values at {level:.4g}, "
    "so read that as “at least this {bad}”.",
    "Capped {count:#trial} at {level:.4g}, which means “at least this {bad}”.",
    KEEP_OUTLIERS,
)


def prepare_target(dataset: Dataset, options: FitOptions) -> PreparedTarget:
    """Prepare a dataset's values for modelling, as far as the options allow.

    The steps are the parameters' log axes, the change over time, the scale, the caps and the
    natural limits. The change comes before the scale and the caps, since a jump would pass for
    orders of magnitude, or for diverged trials. Penalties are no values, and never enter a dataset.
    """
    is_constraint_or_probability = dataset.response.kind in ("constraint", "probability")
    if not is_constraint_or_probability:
        dataset = with_log_axes(dataset)
    response = dataset.response
    observations = dataset.observations()
    values = dataset.values
    notes = list(dataset.notes)
    if options.log_target:
        _check_positive(dataset, observations)
    if observations.known_noise is not None and not options.family.fits_warp:
        raise InputError(
            f"{options.family.label} cannot use a known noise other than 0.", USE_DEFAULT_MODEL
        )

    change = None
    is_taken_as_fixed = options.changes == "ignore" or is_constraint_or_probability
    if not is_taken_as_fixed:
        change = find_all_changes(dataset, observations, must_be_factor=options.log_target)
    if change is not None:
        observations = change.applied_to(observations)
        values = change.at_latest_level(values)
        notes.extend(change.notes)
        if change.is_factor and observations.known_noise is not None:
            moved = change.at_latest_level(observations.known_noise, observations.dataset_rows)
            observations = replace(observations, known_noise=moved)

    if options.family.fits_warp and not options.log_target:
        scale = _choose_scale(dataset, observations)
    else:
        scale = Scale(
            dataset.sign, log_sign=int(options.log_target), is_geometric=options.log_target
        )

    caps = Caps()
    if options.outliers == "auto" and not response.is_probability:
        caps = _find_caps(dataset, observations, scale.is_log)
    notes.extend(caps.notes(values, dataset.direction is not None))
    noise, noise_notes = checked_noise(dataset, values, caps.is_beyond(values), change)
    notes.extend(noise_notes)

    if options.family.fits_warp or response.is_probability:
        limits = np.array(natural_limits(values, response))
        low, high = caps.clip(limits).tolist()
        scale = replace(scale, limits=(low, high))

    target = PreparedTarget(
        dataset=dataset,
        change=change,
        scale=scale,
        caps=caps,
        values=caps.clip(values),
        uncapped_values=values,
        noise=noise,
        has_result=_has_result(dataset, observations),
        observations=caps.applied_to(observations),
        notes=tuple(notes),
    )
    if options.family.fits_warp and not dataset.is_final.all():
        return _with_limit_on_hope(target)
    return target


def _has_result(dataset: Dataset, observations: Observations) -> Bools:
    """Tell for each trial whether it finished, or was stopped for being good enough.

    A stopped trial was good enough if runs improve as they go on, and if its last report already
    beats all that the finished ones gave.
    """
    if dataset.is_final.all() or not dataset.is_final.any():
        return dataset.is_final
    losses = dataset.sign * observations.values
    is_of_finished = dataset.is_final[observations.dataset_rows]
    final_losses = losses[is_of_finished & observations.is_last]
    early_losses = losses[is_of_finished & ~observations.is_last]
    if not len(early_losses) or np.median(early_losses) < np.median(final_losses):
        return dataset.is_final
    is_ahead = observations.is_last & (losses < losses[is_of_finished].min())
    has_result = dataset.is_final.copy()
    has_result[observations.dataset_rows[is_ahead]] = True
    return has_result


def _with_limit_on_hope(target: PreparedTarget) -> PreparedTarget:
    """Keep a model of early reports from beating the best result by more than the lead.

    A run that starts badly and falls steeply would otherwise be expected to go on falling, far
    past anything that a finished run has reached.
    """
    scale = target.scale
    losses = scale.losses(target.values[target.has_result])
    lead = lead_of(losses)
    if not lead:
        return target
    best_to_hope_for = float(scale.inverse_transform(scale.sign * (losses.min() - lead)))
    low, high = scale.limits
    if scale.sign > 0:
        limits = (max(low, best_to_hope_for), high)
    else:
        limits = (low, min(high, best_to_hope_for))
    return replace(target, scale=replace(scale, limits=limits))


def lead_of(losses: Floats) -> float:
    """Return the *lead*: how far the least of these losses lies below their median.

    It is the yardstick of the tolerance and of every hope. So it must come from runs that learnt
    something, and is at most four times the lead over the lower quartile.
    """
    if not len(losses):
        return 0.0
    if np.quantile(losses, 0.25) == losses.min():  # So many tie for best that they count once.
        losses = np.unique(losses)
    over_quartile, over_median = np.quantile(losses, [0.25, 0.5]) - losses.min()
    return float(min(over_median, _MOST_LEAD_IN_QUARTILE_LEADS * over_quartile))


@dataclass(frozen=True, eq=False)
class PreparedTarget:
    """A target as it is modelled. Values are in the user's units; `Units` standardises them."""

    dataset: Dataset
    change: Change | None
    scale: Scale
    caps: Caps
    values: Floats  # by row of the dataset: at the level of the latest trials, and capped
    uncapped_values: Floats  # likewise, but as large as they came
    noise: Floats | None  # likewise the standard deviation of each run, if the user gave it
    has_result: Bools  # by row: the trial finished, or was stopped for being good enough
    observations: Observations  # with their values treated likewise
    notes: tuple[Note, ...]

    @property
    def result_deviation(self) -> float:
        """The standard deviation of the finished trials' transformed values."""
        observations = self.observations
        is_result = observations.is_last & self.dataset.is_final[observations.dataset_rows]
        _, deviation = moments(self.scale.transform(observations.values[is_result]))
        return deviation

    @property
    def is_known_to_be_noisy(self) -> bool:
        """Whether the user gave a noise, and it is not 0 throughout."""
        return self.noise is not None and bool(self.noise.any())

    @property
    def is_capped(self) -> Bools:
        """Which trials gave a value beyond a cap."""
        return self.caps.is_beyond(self.uncapped_values)

    def best_first(self, among: Bools | None = None) -> Ints:
        """Return the dataset's rows of the feasible trials with a result, the best first.

        Trials before the last jump of the objective are left out. A mask `among` takes the place
        of feasibility. The result is empty for a probability or a target without a direction,
        where no trial is better than another.
        """
        dataset = self.dataset
        if dataset.direction is None or dataset.response.is_probability:
            return np.arange(0)
        is_allowed = dataset.feasible if among is None else among
        is_ranked = is_allowed & self.has_result
        if self.change is not None:
            is_ranked &= self.change.periods == 0
        losses = dataset.sign * self.uncapped_values[dataset.best_to_worst]
        dataset_rows = dataset.best_to_worst[np.argsort(losses, kind="stable")]
        return dataset_rows[is_ranked[dataset_rows]]


@dataclass(frozen=True)
class Scale:
    """The scale on which a target's values are compared: linear or logarithmic, with its limits."""

    sign: int  # -1 for a target that is maximised, else 1
    log_sign: int = 0  # on a logarithmic scale, the sign that all values have; else 0
    is_geometric: bool = False  # the transformed values themselves are modelled and averaged
    limits: tuple[float, float] = (-np.inf, np.inf)  # which nothing that is stated may pass

    @property
    def is_log(self) -> bool:
        return bool(self.log_sign)

    def transform(self, values: Floats) -> Floats:
        """Put values in the user's units on this scale, which keeps their order."""
        return signed_log(values, self.log_sign)

    def transform_deviations(self, values: Floats, deviations: Floats) -> Floats:
        """Return the standard deviations of the transformed values, given those of the values."""
        return deviations / np.abs(values) if self.is_log else deviations

    def inverse_transform(self, transformed: Floats) -> Floats:
        """Bring transformed values back to the user's units, without overflow."""
        if not self.is_log:
            return transformed
        log_sizes = np.minimum(self.log_sign * transformed, _LARGEST_LOG)
        return self.log_sign * np.exp(log_sizes)

    def losses(self, values: Floats) -> Floats:
        """Return the transformed values, with their sign turned so that lower is better."""
        return self.sign * self.transform(values)


@dataclass(frozen=True)
class Units:
    """Converts between the user's units and a surrogate's, in which lower is always better.

    A modelled value is `offset + factor * standardised`. It is the user's value, or the transformed
    one if the scale is geometric.
    """

    scale: Scale
    offset: float
    factor: float  # negative for a maximised target; 0 where the target or the inputs do not vary

    @classmethod
    def of(cls, scale: Scale, observations: Observations) -> Units:
        """Return the units in which these observations have a standard deviation of 1.

        Their mean becomes 0, except on a log scale that the surrogate applies itself, for which
        zero must stay zero. Probabilities stay as they are.
        """
        values = observations.values
        modelled = scale.transform(values) if scale.is_geometric else values
        mean, deviation = moments(modelled)
        if not deviation or not _some_column_varies(observations.x):
            return cls(scale, offset=mean, factor=0.0)
        if observations.is_probability:
            return cls(scale, offset=0.0, factor=1.0)
        keeps_zero = scale.is_log and not scale.is_geometric
        offset = 0.0 if keeps_zero else mean
        return cls(scale, offset=offset, factor=scale.sign * deviation)

    @property
    def limits(self) -> tuple[float, float]:
        """The scale's limits in the surrogate's units, the lower one first."""
        with np.errstate(over="ignore"):
            low, high = np.sort(self.standardise(np.array(self.scale.limits)))
        return low, high

    def standardise(self, values: Floats) -> Floats:
        """Convert values from the user's units to the surrogate's."""
        modelled = self.scale.transform(values) if self.scale.is_geometric else values
        return (modelled - self.offset) / self.factor

    def standardise_noise(self, observations: Observations) -> Floats | None:
        """Return the observations' known noise in the surrogate's units, if they have one."""
        noise = observations.known_noise
        if noise is None:
            return None
        if self.scale.is_geometric:
            noise = self.scale.transform_deviations(observations.values, noise)
        return np.minimum(noise / abs(self.factor), LARGEST_NOISE)

    def restore(self, standardised: Floats) -> Floats:
        """Convert values from the surrogate's units to the user's, and keep them in the limits."""
        modelled = self.offset + self.factor * standardised
        values = self.scale.inverse_transform(modelled) if self.scale.is_geometric else modelled
        return np.clip(values, *self.scale.limits)

    def restore_band(self, mean_and_edges: Floats) -> Floats:
        """Restore a mean, its lower edge and its upper edge, which lie along the first axis.

        For a maximised target the edges swap places, so that the lower one still comes first.
        """
        if self.factor < 0:
            mean_and_edges = mean_and_edges[[0, 2, 1]]
        return self.restore(mean_and_edges)


@dataclass(frozen=True)
class Caps:
    """The levels, in the user's units, to which the values of diverged trials are clipped.

    Left as they are, such values would hide everything else. By default nothing is capped.
    """

    low: float = -np.inf
    high: float = np.inf

    def clip(self, values: Floats) -> Floats:
        """Return the values, clipped to the caps."""
        return np.clip(values, self.low, self.high)

    def is_beyond(self, values: Floats) -> Bools:
        """Tell for each value whether it lies beyond a cap."""
        return (values < self.low) | (values > self.high)

    def is_at(self, value: float) -> bool:
        """Tell whether a modelled value stands at a cap, so that the truth may lie beyond it."""
        return math.isclose(value, self.low) or math.isclose(value, self.high)

    def applied_to(self, observations: Observations) -> Observations:
        """Return the observations capped, with extra noise on those of each capped run.

        One diverged run cannot tell which of its parameters was to blame, and a model that took it
        at its word would blame them all. So the fewer such runs, the noisier they count.

        A diverged run's known noise is as huge as its value, and would hide that it diverged. So it
        is cut to the largest of the other runs.
        """
        dataset_rows = observations.dataset_rows
        capped_runs = np.unique(dataset_rows[self.is_beyond(observations.values)])
        known_noise = observations.known_noise
        if known_noise is not None:
            is_ordinary = ~np.isin(dataset_rows, capped_runs)
            known_noise = np.minimum(known_noise, known_noise[is_ordinary].max(initial=0.0))
        extra_noise = None
        if len(capped_runs):
            # It grows with a run's reports, which would otherwise average their noise away.
            n_reports = np.bincount(dataset_rows)[dataset_rows]
            variances = (n_reports / (2 * len(capped_runs))) ** 2
            extra_noise = np.where(np.isin(dataset_rows, capped_runs), variances, 0.0)
        capped_values = self.clip(observations.values)
        return replace(
            observations, values=capped_values, extra_noise=extra_noise, known_noise=known_noise
        )

    def notes(self, values: Floats, has_direction: bool) -> Iterator[Note]:
        """Yield a note for each cap that some of these uncapped values lie beyond."""
        n_below = int((values < self.low).sum())
        if n_below:
            yield CAPPED(count=n_below, level=self.low, bad="bad" if has_direction else "low")
        n_above = int((values > self.high).sum())
        if n_above:
            yield CAPPED(count=n_above, level=self.high, bad="bad" if has_direction else "high")


def natural_limits(values: Floats, response: Response) -> tuple[float, float]:
    """Return the lowest and the highest value that the target seems able to take.

    Zero is a limit if no value passes it. So is 1 or 100, for a score that stays within that. A
    score is a maximised target, or a minimised one without a positive value, whose limit is then
    -1 or -100. A constraint has no limits.
    """
    if response.is_probability:
        return 0.0, 1.0
    if response.kind == "constraint":
        return -np.inf, np.inf
    low = 0.0 if (values >= 0).all() else -np.inf
    high = 0.0 if (values <= 0).all() else np.inf
    best_score = (-response.sign * values).max()
    perfect_score = next((score for score in _PERFECT_SCORES if best_score <= score), np.inf)
    if response.direction == "maximize":
        return low, min(high, perfect_score)
    is_negated_score = bool(response.direction) and high == 0
    if is_negated_score:
        return -perfect_score, high
    return low, high


def _check_positive(dataset: Dataset, observations: Observations) -> None:
    """Raise an `InputError` that names a trial, unless every value has a logarithm."""
    lowest = observations.values.argmin()
    lowest_value = observations.values[lowest]
    if lowest_value <= 0:
        number = dataset.trial_numbers[observations.dataset_rows[lowest]]
        label = dataset.trials.label(number)
        raise InputError(
            f"A log target needs positive values, but {label} has {lowest_value:g}.",
            DROP_LOG_TARGET,
        )


def _choose_scale(dataset: Dataset, observations: Observations) -> Scale:
    """Choose between a linear and a logarithmic scale for the target.

    It is logarithmic if the values span orders of magnitude, and the parameters explain their
    logarithms better. That tells a power law from a bowl that happens to touch zero.
    """
    values = observations.values
    linear = Scale(dataset.sign)
    if not spans_magnitudes(values):
        return linear
    # Runs that diverged do not make a study one of orders of magnitude.
    is_diverged = _find_caps(dataset, observations).is_beyond(values)
    is_kept = observations.is_last & ~is_diverged
    if not is_kept.any():
        return linear
    sample = observations.subset(thin_for_pilot(np.flatnonzero(is_kept)))
    if not spans_magnitudes(sample.values) or not _some_column_varies(sample.x):
        return linear

    sizes = np.abs(sample.values) / np.abs(sample.values).max()
    logs = np.log(sizes)
    log_jacobian = logs.sum()  # makes a likelihood of the logarithms one of the sizes
    log_cost = fit_pilot(sample, logs).neg_log_marginal_likelihood + log_jacobian
    linear_cost = fit_pilot(sample, sizes).neg_log_marginal_likelihood
    if log_cost < linear_cost:
        return Scale(dataset.sign, log_sign=int(np.sign(values[0])))
    return linear


def _find_caps(dataset: Dataset, observations: Observations, is_log: bool = False) -> Caps:
    """Place a cap at the last value before a gap, on the side where values are bad.

    A target without a direction may get one on both sides. `is_log` says that the target is on a
    logarithmic scale.
    """
    response = dataset.response
    values = observations.values
    low = -np.inf
    high = np.inf
    if response.sign == -1 or not response.direction:
        low = -_cap_on_losses(dataset, observations, -values, is_log)
    if response.sign == 1 or not response.direction:
        high = _cap_on_losses(dataset, observations, values, is_log)
    if response.kind == "constraint" and high <= 0:  # A violation must stay one.
        high = -values.min() or 1.0
    return Caps(low, high)


def _cap_on_losses(
    dataset: Dataset, observations: Observations, losses: Floats, is_log: bool
) -> float:
    """Return the last loss before the first gap that sets diverged runs apart, or else infinity.

    Four kinds of gap do not: a fall to chance level, a gap below the ordinary loss, one that
    choices explain, and the steep end of a power law.
    """
    before_gaps, after_gaps = find_gaps(losses)
    candidates = before_gaps[~is_chance_level(before_gaps, after_gaps)]
    for cap in candidates.tolist():
        if cap < _ordinary_loss(observations, losses):
            continue
        if _choices_explain(dataset, _trials_beyond(dataset, observations, losses > cap)):
            continue
        if is_log and _is_steep_end(observations, np.log(losses), is_beyond=losses > cap):
            continue
        return cap
    return np.inf


def _trials_beyond(dataset: Dataset, observations: Observations, is_beyond: Bools) -> Bools:
    """Tell for each trial whether one of its observations is among those that lie beyond a gap."""
    all_rows = np.arange(len(dataset.rows))
    rows_beyond = observations.dataset_rows[is_beyond]
    # An exact duplicate has no observation of its own, and goes with its setting.
    is_duplicate = ~np.isin(all_rows, observations.dataset_rows)
    settings = point_ids(dataset.rows)
    has_such_a_setting = np.isin(settings, settings[rows_beyond])
    return np.isin(all_rows, rows_beyond) | (is_duplicate & has_such_a_setting)


def _choices_explain(dataset: Dataset, is_beyond: Bools) -> bool:
    """Tell whether each trial beyond a gap has a choice whose runs all lie beyond it.

    What a choice always gives is a result, such as that of a weak family of models.
    """
    is_explained = ~is_beyond
    for column, parameter in enumerate(dataset.space.parameters):
        if not isinstance(parameter, Categorical):
            continue
        codes = dataset.rows[:, column]
        for code in np.unique(codes[is_beyond]):
            has_choice = codes == code
            if has_choice.sum() >= _FEWEST_RUNS_OF_A_CHOICE and is_beyond[has_choice].all():
                is_explained |= has_choice
    return bool(is_explained.all())


def _ordinary_loss(observations: Observations, losses: Floats) -> float:
    """Return a loss that runs in three quarters of the space reached, if only at a first report.

    A gap below it sets apart what is good, as when a sampler has converged or runs have learnt.
    Settings far apart stand for the space, so that a sampler's favourite region counts only once.
    """
    dataset_rows = observations.dataset_rows
    worst_by_run = np.full(dataset_rows.max() + 1, -np.inf)
    np.maximum.at(worst_by_run, dataset_rows, losses)

    sample = thin_for_pilot(np.flatnonzero(observations.is_last))
    inputs = observations.parameter_inputs[sample]
    n_columns = inputs.shape[1]
    is_categorical = observations.n_choices[:n_columns] > 0
    unit_kernel = Kernel(np.ones(n_columns), is_categorical, 1.0, 0.0)
    n_far_apart = max(len(sample) // 3, 1)
    far_apart = sample[select_distant_rows(unit_kernel, inputs, n_far_apart, _NEAR_REPEAT)]

    worst_losses = worst_by_run[dataset_rows[far_apart]]
    return float(np.quantile(worst_losses, _ORDINARY_QUANTILE, method="lower"))


def _is_steep_end(observations: Observations, log_losses: Floats, is_beyond: Bools) -> bool:
    """Tell whether the values beyond a gap are just the steep end of a power law.

    They are if the gap closes between the logarithms, and if what the other trials lead to expect
    for one of those values, give or take, reaches a third of the way to it.
    """
    _, after_log_gaps = find_gaps(log_losses)
    if log_losses[is_beyond].min() in after_log_gaps:
        return False
    sample = thin_for_pilot(np.flatnonzero(~is_beyond))
    if not _some_column_varies(observations.x[sample]):
        return False

    pilot = fit_pilot(observations.subset(sample), log_losses[sample])
    inputs = observations.x[is_beyond]
    highest_expected = pilot.predict(inputs) + _PLAUSIBLE_DEVIATIONS * pilot.predict_deviation(
        inputs
    )
    gap_start = log_losses[~is_beyond].max()
    expected_rise = highest_expected - gap_start
    actual_rise = log_losses[is_beyond] - gap_start
    return bool((expected_rise > actual_rise / 3).any())


def _some_column_varies(inputs: Floats) -> bool:
    return bool(np.ptp(inputs, axis=0).any())

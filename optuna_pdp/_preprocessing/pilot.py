"""Quick trial fits on a few observations, and the first choice that they make: the log axes.

A *pilot* is an exact Gaussian process on about a hundred observations. Of two ways to prepare the
data, the one whose pilot has more evidence is the better. Here that finds the parameters that were
declared linear, but act by orders of magnitude.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from optuna_pdp._data.dataset import Dataset, Observations
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._utils.arrays import Floats, Ints, signed_log, spans_magnitudes
from optuna_pdp._utils.messages import DECLARE_LOG, caution

if TYPE_CHECKING:
    from optuna_pdp._surrogates.gp.pilot import Pilot

_PILOT_ROWS = 100  # enough to tell a good fit from a bad one, in about a hundredth of a second
_WIDE_RATIO = 100.0  # of the declared bounds; no log axis is tried for a narrower range
_LEAST_GAIN = 6.0  # nats of evidence, so that only a clearly better fit overrides a declaration
_MOST_COLUMNS = 30  # bounds the time, since each wide one costs a pilot

FORGOTTEN_LOG = caution(
    "The model puts {names} on a log scale, which fits clearly better than the declared one.",
    "On a log scale, though declared linear: {names:3}.",
    DECLARE_LOG,
)


def with_log_axes(dataset: Dataset) -> Dataset:
    """Return the dataset with a log axis for each wide linear range that fits clearly better so.

    A note names those parameters. One whose scale the user gave in `scales` is left alone.
    """
    candidates = _log_candidates(dataset)
    if not candidates or not 0 < len(dataset.space.varying) <= _MOST_COLUMNS:
        return dataset
    log_columns = _columns_better_on_log_axes(dataset, candidates)
    if not log_columns:
        return dataset

    trials = dataset.trials
    parameters = list(trials.parameters)
    for column in log_columns:
        parameters[column] = replace(cast(Numeric, parameters[column]), log=True)
    names = sorted(candidates[column].name for column in log_columns)
    notes = (*trials.notes, FORGOTTEN_LOG(names=names))
    rescaled_trials = replace(trials, parameters=tuple(parameters), notes=notes)
    return Dataset.of(rescaled_trials, dataset.response)


def fit_pilot(sample: Observations, values: Floats) -> Pilot:
    """Fit a pilot to these values, one for each observation of the sample."""
    from optuna_pdp._surrogates.gp.pilot import Pilot

    return Pilot(TrainingData(sample.x, values, sample.n_choices))


def thin_for_pilot(indices: Ints) -> Ints:
    """Return as many of the indices as a pilot takes, at even steps from the first to the last."""
    count = min(_PILOT_ROWS, len(indices))
    places = np.linspace(0, len(indices) - 1, count).round().astype(int)
    return indices[np.unique(places)]


def usual_range(values: Floats, levels: ArrayLike = ()) -> tuple[float, float]:
    """Return a range twice as wide as the one that holds the values' middle 90% and all `levels`.

    The few diverged trials beyond it would hide all else. If that range has no width, the result
    is unbounded.
    """
    covered = np.append(np.percentile(values, [5, 95]), levels)
    low = covered.min()
    high = covered.max()
    if low < high:
        return 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low
    return -np.inf, np.inf


def _log_candidates(dataset: Dataset) -> dict[int, Numeric]:
    """Return, by column, each parameter that may deserve a log axis, as it would be with one."""
    given_scales = dict(dataset.trials.options.scales)
    candidates = {}
    for column, parameter in enumerate(dataset.space.parameters):
        if not isinstance(parameter, Numeric) or parameter.name in given_scales:
            continue
        if _is_wide_and_linear(parameter):
            candidates[column] = replace(parameter, log=True)
    return candidates


def _is_wide_and_linear(parameter: Numeric) -> bool:
    """Tell whether a positive range of two decades or more is on a linear axis."""
    declared_low, declared_high = parameter.declared_range
    is_positive = min(declared_low, parameter.low) > 0
    return not parameter.log and is_positive and declared_high >= _WIDE_RATIO * declared_low


def _columns_better_on_log_axes(dataset: Dataset, candidates: dict[int, Numeric]) -> list[int]:
    """Try the candidates' log axes one by one, keep each that gains enough, and return those."""
    observations = dataset.observations()
    sample = observations.subset(thin_for_pilot(np.flatnonzero(observations.is_last)))
    log_sign = int(np.sign(sample.values[0])) if spans_magnitudes(sample.values) else 0
    transformed = signed_log(sample.values, log_sign)
    clipped = transformed.clip(*usual_range(transformed))

    best_cost = fit_pilot(sample, clipped).neg_log_marginal_likelihood
    log_columns = []
    # In the order of their ranks, the outcome does not depend on the parameters' names.
    for column in sorted(candidates, key=lambda column: dataset.space.name_free_ranks[column]):
        positions = dataset.positions[sample.dataset_rows, column]
        inputs = sample.x.copy()
        # A surrogate sees an absent number as the middle of its range.
        inputs[:, column] = np.nan_to_num(candidates[column].codes(positions), nan=0.5)
        rescaled_sample = replace(sample, x=inputs)
        cost = fit_pilot(rescaled_sample, clipped).neg_log_marginal_likelihood
        if cost < best_cost - _LEAST_GAIN:
            sample = rescaled_sample
            best_cost = cost
            log_columns.append(column)
    return log_columns

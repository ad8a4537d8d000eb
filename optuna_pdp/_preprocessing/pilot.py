"""The few observations on which a pilot process tries out a way of preparing the values.

Parameters that were declared linear, but act by orders of magnitude.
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


PILOT_ROWS = 100  # enough to tell a good fit from a bad one, in about a hundredth of a second


def evenly(rows: Ints, count: int = PILOT_ROWS) -> Ints:
    """Up to `count` of the rows at even steps, with the first and the last."""
    return rows[np.unique(np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int))]


def pilot_on(sample: Observations, values: Floats) -> Pilot:
    from optuna_pdp._surrogates.gp.pilot import Pilot

    return Pilot(TrainingData(sample.x, values, sample.n_choices))


def usual_range(values: Floats, levels: ArrayLike = ()) -> tuple[float, float]:
    """Twice as wide as the values' middle 90%, with these `levels`. The few diverged trials beyond
    it would hide all else."""
    ends = np.append(np.percentile(values, [5, 95]), levels)
    low, high = ends.min(), ends.max()
    return (1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low) if low < high else (-np.inf, np.inf)


_WIDE = 100.0  # the declared upper bound over the lower one
_CLEARLY = 6.0  # nats of evidence
_MOST_COLUMNS = 30  # each wide one costs a pilot

FORGOTTEN_LOG = caution(
    "Declared linear, but modelled on a log scale, which fits clearly better: {names}.",
    "On a log scale, though declared linear: {names:3}.",
    DECLARE_LOG,
)


def with_log_axes(dataset: Dataset) -> Dataset:
    """The table, with the logarithm of each wide positive range that fits clearly better so."""
    space, trials, given = dataset.space, dataset.trials, dict(dataset.trials.options.scales)
    wide = {
        column: replace(parameter, log=True)
        for column, parameter in enumerate(space.parameters)
        if isinstance(parameter, Numeric) and _is_wide(parameter) and parameter.name not in given
    }
    if not wide or not 0 < len(space.varying) <= _MOST_COLUMNS:
        return dataset
    observations = dataset.observations()
    sample = observations.subset(evenly(np.flatnonzero(observations.is_last)))
    side = int(np.sign(sample.values[0])) * spans_magnitudes(sample.values)
    heights, parameters, names = signed_log(sample.values, side), [*trials.parameters], []
    values = heights.clip(*usual_range(heights))
    least = pilot_on(sample, values).neg_log_marginal_likelihood
    for column in sorted(wide, key=lambda column: space.ranks[column]):
        x = sample.x.copy()
        x[:, column] = np.nan_to_num(
            wide[column].codes(dataset.positions[sample.dataset_rows, column]), nan=0.5
        )
        if (
            misfit := pilot_on(replace(sample, x=x), values).neg_log_marginal_likelihood
        ) < least - _CLEARLY:
            sample, least = replace(sample, x=x), misfit
            parameters[column] = replace(cast(Numeric, parameters[column]), log=True)
            names.append(wide[column].name)
    if not names:
        return dataset
    notes = (*trials.notes, FORGOTTEN_LOG(names=sorted(names)))
    return Dataset.of(replace(trials, parameters=tuple(parameters), notes=notes), dataset.response)


def _is_wide(parameter: Numeric) -> bool:
    low, high = parameter.declared
    return not parameter.log and min(low, parameter.low) > 0 and high >= _WIDE * low

"""Parameters that were declared linear, but act by orders of magnitude."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from optuna_pdp._target.sample import evenly, pilot_on, usual_range
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.table import Table
from optuna_pdp._utils.arrays import signed_log, spans_magnitudes
from optuna_pdp._utils.messages import DECLARE_LOG, caution

_WIDE = 100.0  # the declared upper bound over the lower one
_CLEARLY = 6.0  # nats of evidence
_MOST_COLUMNS = 30  # each wide one costs a pilot

FORGOTTEN_LOG = caution(
    "Declared linear, but modelled on a log scale, which fits clearly better: {names}.",
    "On a log scale, though declared linear: {names:3}.",
    DECLARE_LOG,
)


def with_log_axes(table: Table) -> Table:
    """The table, with the logarithm of each wide positive range that fits clearly better so."""
    space, trials, given = table.space, table.trials, dict(table.trials.reading.scales)
    wide = {
        column: replace(parameter, log=True)
        for column, parameter in enumerate(space.parameters)
        if isinstance(parameter, Numeric) and _is_wide(parameter) and parameter.name not in given
    }
    if not wide or not 0 < len(space.varying) <= _MOST_COLUMNS:
        return table
    observations = table.observations()
    sample = observations.subset(evenly(np.flatnonzero(observations.is_last)))
    side = int(np.sign(sample.values[0])) * spans_magnitudes(sample.values)
    heights, parameters, names = signed_log(sample.values, side), [*trials.parameters], []
    values = heights.clip(*usual_range(heights))
    least = pilot_on(sample, values).misfit
    for column in sorted(wide, key=lambda column: space.ranks[column]):
        x = sample.x.copy()
        x[:, column] = np.nan_to_num(
            wide[column].codes(table.positions[sample.owners, column]), nan=0.5
        )
        if (misfit := pilot_on(replace(sample, x=x), values).misfit) < least - _CLEARLY:
            sample, least = replace(sample, x=x), misfit
            parameters[column] = replace(cast(Numeric, parameters[column]), log=True)
            names.append(wide[column].name)
    if not names:
        return table
    notes = (*trials.notes, FORGOTTEN_LOG(names=sorted(names)))
    return Table.of(replace(trials, parameters=tuple(parameters), notes=notes), table.response)


def _is_wide(parameter: Numeric) -> bool:
    low, high = parameter.declared
    return not parameter.log and min(low, parameter.low) > 0 and high >= _WIDE * low

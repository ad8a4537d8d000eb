"""The steps between a table's values and a surrogate's, in their order."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._target.changes import Change, find_change
from optuna_pdp._target.config import FitConfig
from optuna_pdp._target.extremes import Caps, find_caps
from optuna_pdp._target.log_axes import with_log_axes
from optuna_pdp._target.scale import Scale, check_positive, choose_scale, natural_limits
from optuna_pdp._trials.observations import Observations
from optuna_pdp._trials.table import Table
from optuna_pdp._utils.arrays import Bools, Floats, Ints, moments
from optuna_pdp._utils.messages import Note


@dataclass(frozen=True, eq=False)
class Prepared:
    """A target as it is modelled. Values are in the user's units; `Units` standardises them."""

    table: Table
    change: Change | None
    scale: Scale
    caps: Caps
    values: Floats  # by row of the table: at the level of the latest trials, and capped
    observations: Observations  # likewise
    notes: tuple[Note, ...]

    @property
    def spread(self) -> float:
        """The standard deviation of the results, in heights."""
        observations, is_final = self.observations, self.table.is_final
        is_result = observations.is_last & is_final[observations.owners]
        return moments(self.scale.heights(observations.values[is_result]))[1]

    def best_first(self, among: Bools | None = None) -> Ints:
        """The rows of the results since the last jump that are feasible, or else `among` these,
        from best to worst. Empty where none is better than another."""
        table = self.table
        if table.direction is None or table.response.is_probability:
            return np.arange(0)
        order = table.order[np.argsort(table.sign * self.values[table.order], kind="stable")]
        is_current = self.change.periods == 0 if self.change else True
        return order[
            ((table.feasible if among is None else among) & table.is_final & is_current)[order]
        ]


def prepare(table: Table, config: FitConfig) -> Prepared:
    """Penalties are no values, and never enter a table. Then come the change over time, the scale
    and the caps. The change is first, since a jump would pass for orders of magnitude, or for
    diverged trials."""
    if table.response.kind not in ("constraint", "probability"):
        table = with_log_axes(table)
    observations, response, values = table.observations(), table.response, table.values
    if config.log_target:
        check_positive(table, observations)

    change = None
    is_fixed = config.changes == "ignore" or response.kind in ("constraint", "probability")
    if table.trials.is_chronological and not is_fixed:
        change = find_change(table, observations, must_be_factor=config.log_target)
    if change:
        observations, values = change.applied_to(observations), change.levelled(values)

    scale = Scale(table.sign, side=int(config.log_target), is_geometric=config.log_target)
    if config.family.warps and not config.log_target:
        scale = choose_scale(observations, response)

    caps = Caps()
    if config.outliers == "auto" and not response.is_probability:
        caps = find_caps(observations, response, scale.is_log)
    observations = caps.applied_to(observations)
    if config.family.warps or response.is_probability:
        low, high = caps.apply(np.array(natural_limits(values, response))).tolist()
        scale = replace(scale, limits=(low, high))
    notes = (*table.notes, *([change.note] if change else []), *caps.notes(values))
    return Prepared(table, change, scale, caps, caps.apply(values), observations, notes)

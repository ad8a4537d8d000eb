"""The yield of a setting: how often it meets every bound when it is made within tolerances."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._advice.demands import Demand, chance_of_meeting
from optuna_pdp._analysis.background import uniform_points
from optuna_pdp._arrays import Floats
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.table import Table

Tolerances = Mapping[str, float]

# So many ways to make a setting are tried; it is given up below that yield.
_STAGES = ((8, 0.8), (32, 0.9), (256, 0.0))


@dataclass(frozen=True, eq=False)
class Making:
    """Each toleranced parameter comes out uniformly within its half-width of the nominal value."""

    table: Table
    demands: Sequence[Demand]
    half_widths: dict[int, float]  # by column

    @classmethod
    def of(cls, table: Table, demands: Sequence[Demand], tolerances: Tolerances | None) -> Making:
        if not isinstance(tolerances, (Mapping, type(None))):
            raise TypeError(f"tolerances is a dict, as in {{'width': 0.1}}, not {tolerances!r}.")
        space = table.space
        half_widths: dict[int, float] = {}
        space.check_known(tolerances or {})
        for name, width in (tolerances or {}).items():
            is_number = isinstance(width, numbers.Real) and not isinstance(width, bool)
            if not (is_number and 0 <= width < math.inf):
                raise ValueError(
                    f"tolerances gives {name!r} the half-width {width!r}. Give a number of 0 or "
                    "more, in the parameter's units."
                )
            for column in space.columns_by_name[name]:
                if not isinstance(space.parameters[column], Numeric):
                    raise ValueError(f"{name!r} is a choice. Drop it from tolerances.")
                half_widths |= {column: float(width)} if width else {}
        return cls(
            table, demands, dict(sorted(half_widths.items(), key=lambda c: space.ranks[c[0]]))
        )

    @property
    def is_exact(self) -> bool:
        return not (self.half_widths and self.demands)

    def yields(self, rows: Floats, count: int = _STAGES[-1][0]) -> Floats:
        """From `count` ways to make each row."""
        if self.is_exact:
            return chance_of_meeting(self.table, self.demands, rows)
        offsets = 2 * uniform_points(count, len(self.half_widths), seed=0) - 1
        made = np.repeat(rows[:, None], count, axis=1)
        for (column, width), offset in zip(self.half_widths.items(), offsets.T, strict=True):
            parameter = self.table.space.parameters[column]
            assert isinstance(parameter, Numeric)
            nominal = parameter.position_of_code(rows[:, column, None])
            lowest = nominal / 100 if parameter.log else -np.inf
            made[:, :, column] = parameter.codes(np.maximum(nominal + width * offset, lowest))
        chances = chance_of_meeting(self.table, self.demands, made.reshape(-1, rows.shape[1]))
        return chances.reshape(len(rows), count).mean(axis=1)

    def high_yields(self, rows: Floats, n_stages: int = len(_STAGES)) -> Floats:
        """As `yields`, but quick and rough for those that are low."""
        if self.is_exact:
            return self.yields(rows)
        found = chance_of_meeting(self.table, self.demands, rows)
        is_left = found >= _STAGES[0][1]
        for count, least in _STAGES[:n_stages]:
            found[is_left] = self.yields(rows[is_left], count)
            is_left &= found >= least
        return found

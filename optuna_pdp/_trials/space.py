"""The search space as the modelled trials show it: ranges, and rules for conditional parameters.

*Rows* hold one code per parameter, NaN where it is absent. *Inputs* are rows made ready for a
surrogate: no NaN, and a last few columns that flag parameters which come and go without a rule.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints, most_frequent
from optuna_pdp._checks import MAX_PARAMETERS, check_known
from optuna_pdp._trials.categorical import ABSENT, Categorical
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.rules import Parameter, Rule, infer_rules
from optuna_pdp._words import listing


@dataclass(frozen=True, eq=False)
class Space:
    parameters: tuple[Parameter, ...]
    rules: dict[int, Rule]  # by column, parents first
    irregular: tuple[int, ...]  # columns that some trials lack for no reason that we can see
    flagged: tuple[int, ...]  # one varying irregular column for each pattern of presence
    stand_ins: Floats  # what a surrogate sees in place of an absent parameter
    unseen: tuple[int, ...]  # columns that none of these trials has; they hold a constant

    @classmethod
    def of(
        cls, parameters: Sequence[Parameter], positions: Floats, whole: Bools | None = None
    ) -> Space:
        """The part of the study's parameters that the trials at these positions cover. Only the
        `whole` trials tell when a parameter exists."""
        telling = slice(None) if whole is None else whole
        exists = np.asarray(~np.isnan(positions[telling]).all(axis=0))
        seen = [at[~np.isnan(at) & kept] for at, kept in zip(positions.T, exists, strict=True)]
        unseen = tuple(column for column, values in enumerate(seen) if not len(values))
        if (n_seen := len(seen) - len(unseen)) > MAX_PARAMETERS:
            raise ValueError(
                f"The trials have {n_seen:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
                "Copy the parameters of interest into a new study."
            )
        parameters = [p.narrowed(values) for p, values in zip(parameters, seen, strict=True)]
        rows = _codes(parameters, positions[telling], unseen)
        absent = np.isnan(rows)
        rules = infer_rules(parameters, rows)
        irregular = [int(c) for c in np.flatnonzero(absent.any(axis=0)) if c not in rules]
        patterns = {absent[:, c].tobytes(): c for c in irregular if parameters[c].varies}
        # A stand-in among the real values keeps a child from taking on its parent's effect.
        stand_ins = [
            most_frequent(rows[~absent[:, c], c]) if isinstance(p, Categorical) else p.varies / 2
            for c, p in enumerate(parameters)
        ]
        flagged = tuple(patterns.values())
        return cls(tuple(parameters), rules, tuple(irregular), flagged, np.array(stand_ins), unseen)

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def seen(self) -> dict[str, int]:
        """The columns that some of these trials have, by name."""
        return {name: c for c, name in enumerate(self.names) if c not in self.unseen}

    @property
    def is_conditional(self) -> bool:
        return bool(self.rules or self.irregular)

    @property
    def n_choices(self) -> Ints:
        """For each input column its number of choices, or 0 if it is a number."""
        own = [p.n_codes if isinstance(p, Categorical) else 0 for p in self.parameters]
        return np.array(own + [2] * len(self.flagged), dtype=np.intp)

    def columns(self, names: Sequence[str]) -> tuple[int, ...]:
        seen = self.seen
        check_known(names, seen)
        return tuple(seen[name] for name in names)

    def codes(self, positions: Floats) -> Floats:
        return _codes(self.parameters, positions, self.unseen)

    def condition(self, column: int) -> str | None:
        rule = self.rules.get(column)
        return rule.describe(self.parameters) if rule else None

    def blanked(self, rows: Floats) -> Floats:
        """The rows without the parameters that the rules exclude."""
        if self.rules:
            rows = rows.copy()
        for column, rule in self.rules.items():
            rows[~rule.holds(rows), column] = np.nan
        return rows

    def completed(self, rows: Floats, whole: Bools) -> Floats:
        """Rows that are not `whole` get seeded draws for what they never came to ask for.
        Else the very lack of a parameter would seem to predict a crash."""
        rows, rng = rows.copy(), np.random.default_rng(0)
        for column in set(range(rows.shape[1])).difference(self.irregular):
            codes, lacking = rows[:, column], np.isnan(rows[:, column])
            codes[lacking & ~whole] = rng.choice(codes[~lacking], int(np.sum(lacking & ~whole)))
        return self.blanked(rows)

    def inputs(self, rows: Floats) -> Floats:
        if not self.is_conditional:
            return rows
        absent = np.isnan(rows)
        return np.hstack([np.where(absent, self.stand_ins, rows), absent[:, list(self.flagged)]])

    def encode(self, points: Sequence[Mapping[str, Any]]) -> Floats:
        """Rows for parameter dicts, which may lack only parameters that some trials lack."""
        check_known(dict.fromkeys(name for point in points for name in point), self.seen)
        rows = np.empty((len(points), len(self.parameters)))
        for column, parameter in enumerate(self.parameters):
            values = [point.get(parameter.name, ABSENT) for point in points]
            rows[:, column] = parameter.codes(parameter.positions(values))
            optional = column in self.rules or column in self.irregular
            for index in np.flatnonzero(np.isnan(rows[:, column])):
                if values[index] is not ABSENT:
                    raise ValueError(
                        f"The model cannot place {parameter.name!r} = {values[index]!r}. "
                        f"Give {_legal_values(parameter)}."
                    )
                if parameter.varies and not optional:
                    raise ValueError(
                        f"A point lacks {parameter.name!r}, which every completed trial has. "
                        f"Give it {_legal_values(parameter)}."
                    )
                rows[index, column] = np.nan if optional else 0.0
        return rows


def _codes(parameters: Sequence[Parameter], positions: Floats, unseen: Sequence[int]) -> Floats:
    rows = np.zeros_like(positions)
    for column, parameter in enumerate(parameters):
        if column not in unseen:
            rows[:, column] = parameter.codes(positions[:, column])
    return rows


def _legal_values(parameter: Parameter) -> str:
    if isinstance(parameter, Numeric):
        return "a positive number" if parameter.log else "a finite number"
    taken = (repr(parameter.value(position)) for position in parameter.grid(0))
    return f"a choice that a completed trial took: {listing(taken, 20)}"

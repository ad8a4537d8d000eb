"""The search space as the trials show it: parameters, and the rules for conditional ones.

*Rows* hold one code per parameter, NaN where it is absent. *Inputs* are rows made ready for a
surrogate: no NaN, and a last few columns that flag parameters which come and go without a rule.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

from optuna_pdp._arrays import Floats, Ints, most_frequent
from optuna_pdp._checks import MAX_PARAMETERS, check_known, listing
from optuna_pdp._trials.categorical import ABSENT, Categorical
from optuna_pdp._trials.numeric import Numeric, finite_numbers
from optuna_pdp._trials.rules import Parameter, Rule, infer_rules


@dataclass(frozen=True, eq=False)
class Space:
    parameters: tuple[Parameter, ...]
    rules: dict[int, Rule]  # by column, parents first
    irregular: tuple[int, ...]  # columns that some trials lack for no reason that we can see
    flagged: tuple[int, ...]  # one varying irregular column for each pattern of presence
    stand_ins: Floats  # what a surrogate sees in place of an absent parameter

    @classmethod
    def of(cls, parameters: Sequence[Parameter], rows: Floats) -> Space:
        absent = np.isnan(rows)
        rules = infer_rules(parameters, rows)
        irregular = [int(c) for c in np.flatnonzero(absent.any(axis=0)) if c not in rules]
        patterns = {absent[:, c].tobytes(): c for c in irregular if parameters[c].varies}
        # A stand-in among the real values keeps a child from taking on its parent's effect.
        stand_ins = [
            most_frequent(rows[~absent[:, c], c]) if isinstance(p, Categorical) else p.varies / 2
            for c, p in enumerate(parameters)
        ]
        return cls(
            tuple(parameters), rules, tuple(irregular), (*patterns.values(),), np.array(stand_ins)
        )

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def is_conditional(self) -> bool:
        return bool(self.rules or self.irregular)

    @property
    def n_choices(self) -> Ints:
        """For each input column its number of choices, or 0 if it is a number."""
        own = [p.n_codes if isinstance(p, Categorical) else 0 for p in self.parameters]
        return np.array(own + [2] * len(self.flagged), dtype=np.intp)

    def columns(self, names: Sequence[str]) -> tuple[int, ...]:
        known = self.names
        check_known(names, known)
        return tuple(known.index(name) for name in names)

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

    def inputs(self, rows: Floats) -> Floats:
        if not self.is_conditional:
            return rows
        absent = np.isnan(rows)
        return np.hstack([np.where(absent, self.stand_ins, rows), absent[:, list(self.flagged)]])

    def encode(self, points: Sequence[Mapping[str, Any]]) -> Floats:
        """Rows for parameter dicts, which may lack only parameters that some trials lack."""
        check_known(dict.fromkeys(name for point in points for name in point), self.names)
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


def read_parameters(trials: Sequence[FrozenTrial]) -> list[Parameter]:
    """Sorted by name, since storages differ in the order that they return."""
    names = sorted(set().union(*(trial.params for trial in trials)))
    if len(names) > MAX_PARAMETERS:
        raise ValueError(
            f"The trials have {len(names):,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Select trials with fewer through fit(study, trial_filter=...), or copy the "
            "parameters of interest into a new study."
        )
    all_params = [trial.params for trial in trials]
    all_distributions = [trial.distributions for trial in trials]
    parameters = [
        _read_parameter(
            name,
            [params[name] for params in all_params if name in params],
            _without_runs([known[name] for known in all_distributions if name in known]),
        )
        for name in names
    ]
    return [parameter for parameter in parameters if parameter is not None]


def read_positions(parameters: Sequence[Parameter], trials: Sequence[FrozenTrial]) -> Floats:
    all_params = [trial.params for trial in trials]
    positions = np.empty((len(trials), len(parameters)))
    for column, parameter in enumerate(parameters):
        name = parameter.name
        positions[:, column] = parameter.positions([p.get(name, ABSENT) for p in all_params])
    return positions


def _read_parameter(
    name: str, values: list[Any], distributions: list[BaseDistribution]
) -> Parameter | None:
    categorical = [d for d in distributions if isinstance(d, CategoricalDistribution)]
    ranges = [d for d in distributions if not isinstance(d, CategoricalDistribution)]
    if ranges:
        numbers = finite_numbers(values)
        seen = numbers[~np.isnan(numbers)]
        if not categorical or len(seen) == len(values):
            return Numeric.of(name, seen, ranges) if len(seen) else None
    return Categorical.of(name, values, [choice for d in categorical for choice in d.choices])


def _without_runs(distributions: list[BaseDistribution]) -> list[BaseDistribution]:
    kept = distributions[:1]
    last = vars(kept[0])
    for distribution in distributions:
        # Comparing attributes is several times quicker than Optuna's own equality.
        if vars(distribution) != last:
            kept.append(distribution)
            last = vars(distribution)
    return kept


def _legal_values(parameter: Parameter) -> str:
    if isinstance(parameter, Numeric):
        return "a positive number" if parameter.log else "a finite number"
    taken = (repr(parameter.value(position)) for position in parameter.grid(0))
    return f"a choice that a completed trial took: {listing(taken, 20)}"

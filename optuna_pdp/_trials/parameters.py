"""The parameters that some trials have, and each trial's position on their axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial

from optuna_pdp._trials.categorical import ABSENT, Categorical
from optuna_pdp._trials.numeric import Numeric, finite_numbers
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._utils.arrays import Floats


def read_parameters(trials: Sequence[FrozenTrial]) -> list[Parameter]:
    """Sorted by name, since storages differ in the order that they return."""
    names = sorted(set().union(*(trial.params for trial in trials)))
    all_params = [trial.params for trial in trials]
    all_distributions = [trial.distributions for trial in trials]
    parameters = [
        read_parameter(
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


def read_parameter(
    name: str, values: list[Any], distributions: list[BaseDistribution]
) -> Parameter | None:
    categorical = [d for d in distributions if isinstance(d, CategoricalDistribution)]
    ranges = [_modern(d) for d in distributions if not isinstance(d, CategoricalDistribution)]
    if ranges:
        numbers = finite_numbers(values)
        seen = numbers[~np.isnan(numbers)]
        if not categorical or len(seen) == len(values):
            return _numeric(name, values, seen, ranges) if len(seen) else None
    return Categorical.of(name, values, categorical)


def _numeric(name: str, values: list[Any], seen: Floats, ranges: list[Any]) -> Numeric:
    found = Numeric.of(name, seen, ranges)
    integers = () if found.integer else (value for value in values if type(value) is int)
    return replace(found, given_as_integers=frozenset(integers))


def _modern(distribution: Any) -> BaseDistribution:
    """Optuna's deprecated classes derive from these two, but take other arguments."""
    kind: Any = IntDistribution if isinstance(distribution, IntDistribution) else FloatDistribution
    if type(distribution) is kind:
        return distribution
    return kind(distribution.low, distribution.high, log=distribution.log, step=distribution.step)


def _without_runs(distributions: list[BaseDistribution]) -> list[BaseDistribution]:
    kept = distributions[:1]
    last = vars(kept[0])
    for distribution in distributions:
        # Comparing attributes is several times quicker than Optuna's own equality.
        if vars(distribution) != last:
            kept.append(distribution)
            last = vars(distribution)
    return kept

"""Finds a choice again after a storage has turned its tuples into lists."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from optuna.distributions import BaseDistribution

from optuna_pdp._data.parameters import distribution_of_choices


def matching_choice(value: Any, choices: Sequence[Any]) -> Any:
    """Return the choice that a storage cannot tell from the value, or else the value itself."""
    if not isinstance(value, (tuple, list, dict)):
        return value
    stored = as_stored(value)
    matches = [choice for choice in choices if as_stored(choice) == stored]
    return matches[0] if matches and value not in matches else value


def as_reloaded(distribution: BaseDistribution) -> BaseDistribution:
    """Return a distribution as a storage gives it back."""
    choices = getattr(distribution, "choices", ())
    if not any(isinstance(choice, (tuple, list, dict)) for choice in choices):
        return distribution
    try:
        return distribution_of_choices(json.loads(json.dumps(choices)))
    except TypeError:  # Only a study in memory can have such choices.
        return distribution


def as_stored(value: Any) -> str:
    """Return a value as JSON, in which a storage keeps it. A tuple then equals a list."""
    try:
        return json.dumps(value)
    except TypeError:  # Only a study in memory can have such a value.
        return repr(value)

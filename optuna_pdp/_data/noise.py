"""Reads what the user knows of each run: its noise, and the tolerance that it would set.

Both are a *deviation*: a number of 0 or more in the target's units. A user attribute may hold one
for each trial. It may also hold a list of fold scores, which stands for their standard error.
"""

from __future__ import annotations

import json
import math
import reprlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from optuna.trial import FrozenTrial

from optuna_pdp._data.snapshot import AlteredTrial
from optuna_pdp._data.targets import Response, as_number
from optuna_pdp._utils.arrays import Floats, moments
from optuna_pdp._utils.checks import did_you_mean
from optuna_pdp._utils.messages import InputError, Remedy

if TYPE_CHECKING:
    from optuna_pdp._data.trials import Trials


def with_deviations(
    response: Response, trials: Trials, frozen_trials: Sequence[FrozenTrial]
) -> Response:
    """Return the response with the noise and the tolerances that the options give for its trials.

    Raises an `InputError` that names a completed trial whose attribute is missing or unusable.
    """
    noise = trials.options.noise
    tolerance = trials.options.tolerance
    if noise is not None and response.is_probability:
        problem = f"The noise cannot be set for {response.name!r}. Leave it out."
        raise InputError(problem, _how_to_change("noise"))

    def read(option: str, attribute: str) -> Floats:
        return _read_deviations(option, attribute, response, trials, frozen_trials)

    if isinstance(noise, str):
        response = replace(response, noise=read("noise", noise))
    elif noise is not None:
        response = replace(response, noise=np.full(len(frozen_trials), float(noise)))
    if isinstance(tolerance, str):
        response = replace(response, tolerances=read("tolerance", tolerance))
    return response


def _read_deviations(
    option: str,
    attribute: str,
    response: Response,
    trials: Trials,
    frozen_trials: Sequence[FrozenTrial],
) -> Floats:
    """Return the deviation that an attribute gives for each trial.

    Every completed trial with a value must have one. A stopped trial seldom came as far as setting
    it, and then gets the median of the others.
    """
    stored = _stored_values([AlteredTrial.original_of(trial) for trial in frozen_trials], attribute)
    deviations = np.array([_as_deviation(value) for value in stored], dtype=float)
    has_value = np.isfinite(response.values)
    is_known = has_value & ~np.isnan(deviations)
    is_required = has_value & (trials.states == "complete") if is_known.any() else has_value

    faulty_rows = np.flatnonzero(is_required & ~is_known)
    if len(faulty_rows):
        row = faulty_rows[0]
        label = trials.label(int(trials.trial_numbers[row]))
        source = f"The {option} is to come from the user attribute {attribute!r}"
        if stored[row] is None:
            other_names = set(frozen_trials[row].user_attrs) - {attribute}
            hint = did_you_mean(attribute, sorted(other_names))
            raise InputError(
                f"{source}, but {label} does not have it.{hint}", _how_to_change(option)
            )
        raise InputError(
            f"{source}, but {label} has {reprlib.repr(stored[row])} there. "
            "It must be a number of 0 or more, or a list of two or more fold scores.",
            _how_to_change(option),
        )
    typical = np.median(deviations[is_known]) if is_known.any() else np.nan
    return np.where(is_known, deviations, typical)


def _how_to_change(option: str) -> Remedy:
    return Remedy(page=f"Change “{option.capitalize()}” under “Model settings”.")


def _stored_values(trials: Sequence[Any], attribute: str) -> list[Any]:
    """Return each trial's value of a user attribute, or None where it has none."""
    values = [trial.user_attrs.get(attribute) for trial in trials]
    # The column reader's stand-ins have left their lists and long texts in the database.
    originals: list[Any] = [AlteredTrial.original_of(trial) for trial in trials]
    unread_rows = [
        row
        for row, trial in enumerate(originals)
        if values[row] is None and not isinstance(trial, FrozenTrial)
    ]
    if unread_rows:
        from optuna_pdp._data.rdb import fetch_attribute

        fetched = fetch_attribute([originals[row] for row in unread_rows], attribute)
        for row, value in zip(unread_rows, fetched, strict=True):
            values[row] = value
    return values


def _as_deviation(value: Any) -> float:
    """Return a number of 0 or more as it is, a list's standard error, and NaN for anything else."""
    if isinstance(value, str):  # Rustuna and CSV files store numbers and lists as text.
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return math.nan
    if isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) == 1:
        return _standard_error(np.array([as_number(score) for score in value]))
    number = math.nan if isinstance(value, (bool, np.bool_)) else as_number(value)
    return number if 0 <= number < math.inf else math.nan


def _standard_error(scores: Floats) -> float:
    """Return the standard error of the scores' mean, or NaN unless they are two or more numbers."""
    if len(scores) < 2 or not np.isfinite(scores).all():
        return math.nan
    _, deviation = moments(scores)
    return deviation / math.sqrt(len(scores) - 1)

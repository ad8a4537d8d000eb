"""Checks the noise that the user gave against the settings that were run more than once."""

from __future__ import annotations

import numpy as np

from optuna_pdp._data.dataset import Dataset
from optuna_pdp._preprocessing.drift import Change
from optuna_pdp._utils.arrays import Bools, Floats, Ints, group_means, point_ids
from optuna_pdp._utils.messages import Note, caution

_SAME_VALUE = 1e-9  # relative; keeps rounding error between repeats from counting as noise
_FALSE_ALARMS = 0.01  # the chance that a noise which is right is taken to be too small

REPEATS_DIFFER = caution(
    "You set the noise to 0, but {first} and {second} have the same setting and differ by "
    "{difference:.3g}. The advice still takes each value as exact.",
    "The noise is set to 0, but repeats differ.",
)
REPEATS_SCATTER_MORE = caution(
    "Repeated settings have a standard deviation of {scatter:.3g}, more than the noise that you "
    "gave. The advice allows for that.",
    "Repeats scatter more than the noise that you gave.",
)


def checked_noise(
    dataset: Dataset, values: Floats, is_capped: Bools, change: Change | None
) -> tuple[Floats | None, list[Note]]:
    """Return the standard deviation of each trial's run, or None if it is unknown, and any notes.

    It is the user's, raised if repeats clearly scatter more. A noise of 0 stays 0. The `values`
    and the result are at the level of the latest trials.
    """
    noise = dataset.noise
    if noise is None:
        return None, []
    if change is not None and change.is_factor:
        noise = change.at_latest_level(noise)
    if dataset.is_noise_free:
        return noise, _notes_on_differing_repeats(dataset, change)

    runs = np.flatnonzero(dataset.is_final & ~is_capped)
    if not len(runs):
        return noise, []
    # Runs that differ in a nuisance parameter are no repeats: the model learns its effect.
    settings = point_ids(dataset.positions[runs])
    excess = _excess_scatter(values[runs], noise[runs], settings)
    if not excess:
        return noise, []
    raised = np.hypot(noise, excess)
    is_repeated = np.bincount(settings)[settings] > 1
    return raised, [REPEATS_SCATTER_MORE(scatter=raised[runs][is_repeated].mean())]


def _notes_on_differing_repeats(dataset: Dataset, change: Change | None) -> list[Note]:
    """Return a note on the two runs of one setting that differ most, or none if all agree.

    Runs on either side of a jump of the objective may differ.
    """
    runs = np.flatnonzero(dataset.is_final)
    if not len(runs):
        return []
    periods = np.zeros(len(runs)) if change is None else change.periods[runs]
    settings = point_ids(np.column_stack([dataset.positions[runs], periods]))
    values = dataset.values[runs]
    _, first_of_setting = np.unique(settings, return_index=True)
    firsts = first_of_setting[settings]
    is_same = np.isclose(values, values[firsts], rtol=_SAME_VALUE, atol=0)
    if is_same.all():
        return []

    differences = np.where(is_same, 0.0, np.abs(values - values[firsts]))
    worst = differences.argmax()
    first, second = dataset.trial_numbers[runs[[firsts[worst], worst]]].tolist()
    label = dataset.trials.label
    return [REPEATS_DIFFER(first=label(first), second=label(second), difference=differences[worst])]


def _excess_scatter(values: Floats, noise: Floats, settings: Ints) -> float:
    """Return the standard deviation that repeats show beyond their noise, or 0 if it is not clear.

    The test is that of Cochran's Q, with each setting's runs about their own weighted mean.
    """
    from scipy.special import chdtrc

    degrees_of_freedom = len(values) - (settings.max() + 1)
    size = np.abs(values).max()  # Dividing by it keeps the squares from overflowing.
    if not degrees_of_freedom or not size:
        return 0.0
    values = values / size
    variances = np.maximum(noise / size, _SAME_VALUE) ** 2

    weights = 1 / variances
    weighted_means = group_means(settings, weights * values) / group_means(settings, weights)
    q = np.sum(weights * (values - weighted_means[settings]) ** 2)
    if chdtrc(degrees_of_freedom, q) > _FALSE_ALARMS:
        return 0.0
    # DerSimonian and Laird's estimate, with a term for each setting.
    shares = weights / np.bincount(settings, weights)[settings]
    return float(size * np.sqrt((q - degrees_of_freedom) / np.sum(weights * (1 - shares))))

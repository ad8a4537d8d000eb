"""Finds whether pooled studies really share their objective.

Going back from the latest, each study is compared with those after it that agree. Two pilots model
both sides together. One takes them for one function. The other is told the side of each trial, so
that the level, the scale and the parameters' effects may all differ. Where the second has clearly
more evidence, the objective has changed at that boundary, as at a jump within a study.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from optuna_pdp._data.dataset import Dataset, Observations
from optuna_pdp._data.snapshot import round_ids_of
from optuna_pdp._preprocessing.drift import Change, find_change
from optuna_pdp._preprocessing.pilot import usual_range
from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._utils.arrays import Bools, Floats, Ints, moments, spans_magnitudes
from optuna_pdp._utils.messages import FIT_ACROSS, caution
from optuna_pdp._utils.runtime import single_blas_thread

_FEWEST_ON_A_SIDE = 5  # results; so that one odd trial is no other objective
_MOST_ON_A_SIDE = 60  # results, so that a pilot stays quick
_NEEDED_GAIN = 14.0  # nats; restarts and narrowed rounds on the real landscapes reach 10
_WIDE_GAP = 0.2  # of a range; a smaller one, as between a default and the tried values, is bridged

STUDIES_DIFFER = caution(
    "The studies do not seem to share one objective: at like settings, {target} differs between "
    "{boundaries:4}. Results are for the objective as it is in {latest}.",
    "The studies differ: results are for {latest}.",
    FIT_ACROSS,
)


def find_all_changes(
    dataset: Dataset, observations: Observations, must_be_factor: bool
) -> Change | None:
    """Return how the objective changed between pooled studies and within them, if it did."""
    is_factor = True if must_be_factor else None
    between = None
    if dataset.trials.rounds:
        with single_blas_thread():
            between = _change_between_studies(dataset, observations, must_be_factor)
    if not dataset.trials.is_chronological:
        return between
    if between is None:
        return find_change(dataset, observations, is_factor)
    within = find_change(dataset, between.applied_to(observations), between.is_factor)
    return between if within is None else between.combined_with(within)


class _Comparison(NamedTuple):
    """What two pilots say of the results on the two sides of a boundary."""

    cost_if_same: float  # the negative log evidence, in the units of the values themselves
    cost_if_apart: float
    step: float  # the earlier level less the later; the logarithm of a factor if they multiply


def _change_between_studies(
    dataset: Dataset, observations: Observations, must_be_factor: bool
) -> Change | None:
    """Return the jumps at the boundaries between studies that differ, or None if all agree."""
    rounds = dataset.trials.rounds
    round_of_row = round_ids_of(dataset.trial_numbers, rounds)
    results = observations.subset(observations.is_last)
    round_ids = round_of_row[results.dataset_rows]
    if must_be_factor:
        scales = [True]
    else:
        scales = [False, True] if spans_magnitudes(results.values) else [False]

    # By the index of the study before the boundary, a comparison on each scale.
    jumps: dict[int, list[_Comparison]] = {}
    boundaries = []
    *earlier_ids, latest_id = np.unique(round_ids).tolist()
    agreeing_ids = [latest_id]
    for round_id in reversed(earlier_ids):
        before = _examined(results, round_ids == round_id)
        after = _examined(results, np.isin(round_ids, agreeing_ids))
        if _are_comparable(results.x[before], results.x[after]):
            comparisons = [_compare(results, before, after, is_factor) for is_factor in scales]
            cost_if_same = min(comparison.cost_if_same for comparison in comparisons)
            cost_if_apart = min(comparison.cost_if_apart for comparison in comparisons)
            if cost_if_same - cost_if_apart > _NEEDED_GAIN:
                jumps[round_id] = comparisons
                boundaries.append(f"{rounds[round_id].label} and {rounds[agreeing_ids[-1]].label}")
                agreeing_ids = []
        agreeing_ids.append(round_id)
    if not jumps:
        return None

    costs = [[comparison.cost_if_apart for comparison in by_scale] for by_scale in jumps.values()]
    best_scale = int(np.sum(costs, axis=0).argmin())
    periods = np.zeros(len(round_of_row), dtype=np.intp)
    offsets = np.zeros(len(round_of_row))
    for round_id, comparisons in jumps.items():
        is_before = round_of_row <= round_id
        periods[is_before] += 1
        offsets[is_before] -= comparisons[best_scale].step
    note = STUDIES_DIFFER(
        target=dataset.target_name, boundaries=boundaries[::-1], latest=rounds[latest_id].label
    )
    return Change(periods, offsets, scales[best_scale], age=None, confounded=(), notes=(note,))


def _compare(results: Observations, before: Ints, after: Ints, is_factor: bool) -> _Comparison:
    """Fit both pilots to some of the results at these two lists of indices."""
    from optuna_pdp._surrogates.gp.pilot import Pilot, ShiftModel

    examined = np.append(before, after)
    values = results.values[examined]
    x = results.x[examined]
    is_before = np.arange(len(examined)) < len(before)
    y = np.log(np.abs(values)) if is_factor else values
    log_jacobian = y.sum() if is_factor else 0.0
    mean, deviation = moments(y)
    if not deviation or not np.ptp(x, axis=0).any():
        return _Comparison(0.0, 0.0, 0.0)
    y = (y - mean) / deviation
    log_jacobian += len(y) * np.log(deviation)

    same = Pilot(TrainingData(x, y, results.n_choices))
    with_side = TrainingData(np.column_stack([x, is_before]), y, np.append(results.n_choices, 2))
    step_shape = is_before[None].astype(float)
    apart = ShiftModel(with_side, step_shape, (), np.empty(0)).with_shape(0)
    return _Comparison(
        cost_if_same=same.neg_log_marginal_likelihood + log_jacobian,
        cost_if_apart=apart.pilot.neg_log_marginal_likelihood + log_jacobian,
        step=float(apart.sizes[0] * deviation),
    )


def _examined(results: Observations, is_on_this_side: Bools) -> Ints:
    """Return the indices of up to `_MOST_ON_A_SIDE` results of one side, without diverged ones."""
    indices = np.flatnonzero(is_on_this_side)
    values = results.values[indices]
    low, high = usual_range(values)
    usual = indices[(low <= values) & (values <= high)]
    places = np.linspace(0, len(usual) - 1, min(_MOST_ON_A_SIDE, len(usual)))
    return usual[places.round().astype(int)]


def _are_comparable(x_before: Floats, x_after: Floats) -> bool:
    """Tell whether both sides have enough results, and no column of the inputs keeps them apart.

    A parameter that was added, or whose range moved clear of the old one, may explain anything.
    """
    if min(len(x_before), len(x_after)) < _FEWEST_ON_A_SIDE:
        return False
    gaps_upwards = x_after.min(axis=0) - x_before.max(axis=0)
    gaps_downwards = x_before.min(axis=0) - x_after.max(axis=0)
    return not (np.maximum(gaps_upwards, gaps_downwards) > _WIDE_GAP).any()

"""What a rerun of a trial would show: its value again, or what the model expects."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.doubt import N_DRAWS, drawn, drawn_values, predicted
from optuna_pdp._analysis.estimate import Prediction, estimate
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._utils.arrays import Floats, Ints, group_means, point_ids
from optuna_pdp._utils.runtime import cached


@cached
def setting_ids(fitted: Fitted) -> Ints:
    """By row of the table. Runs of one setting share a number, whatever their nuisances."""
    return point_ids(fitted.dataset.rows)


@cached
def seen_means(fitted: Fitted) -> Floats:
    """By row of the table, the mean result of the finished runs of its setting."""
    ids, is_final, values = setting_ids(fitted), fitted.dataset.is_final, fitted.target.values
    means = group_means(ids[is_final], values[is_final], int(ids.max()) + 1)
    return np.where(is_final, means[ids], values)


@cached
def persistence(fitted: Fitted) -> float | None:
    """The share of a trial's residual that a rerun shows again; None unless repeats tell.

    It is 1 where repeated settings gave equal values, and 0 where they scatter as widely as the
    residuals. A capped value says nothing of that."""
    dataset, target = fitted.dataset, fitted.target
    if dataset.space.nuisance:
        return 0.0
    rows = np.flatnonzero(dataset.is_final & ~target.caps.touches(dataset.values))
    ids = np.unique(setting_ids(fitted)[rows], return_inverse=True)[1]
    counts, values = np.bincount(ids), target.values[rows]
    means = group_means(ids, values)[ids]
    if np.allclose(values, means, rtol=1e-9, atol=0):
        # A study in which every trial stands twice was copied, and not rerun.
        return 1.0 if len(rows) and np.sum(counts // np.gcd.reduce(counts) - 1) >= 2 else None
    is_repeated, size = counts[ids] > 1, np.abs(values).max()
    within = np.sum(((values - means) / size) ** 2) / np.sum(counts - 1)
    residuals = (values[is_repeated] - predicted(fitted, dataset.rows[rows[is_repeated]])) / size
    return max(0.0, 1 - float(within / np.mean(residuals**2)))


def lasting_shares(fitted: Fitted, count: int = N_DRAWS) -> Floats:
    """One persistence for each of `count` draws, shape (count, 1). Where it is unknown they spread
    evenly, since what the model takes for noise may be fine detail."""
    known = persistence(fitted)
    return (
        (np.arange(count)[:, None] + 0.5) / count if known is None else np.full((count, 1), known)
    )


def rerun_losses(fitted: Fitted, table_rows: Ints, is_calibrated: bool = True) -> Floats:
    """Each draw's loss at tried settings, which keep their residuals as far as those last."""
    draws = drawn_values(fitted, fitted.dataset.rows[table_rows], None, is_calibrated)
    shares = np.random.default_rng(0).permutation(lasting_shares(fitted))
    return fitted.dataset.sign * (shares * seen_means(fitted)[table_rows] + (1 - shares) * draws)


def expected_rerun_losses(fitted: Fitted, table_rows: Ints) -> Floats:
    """The middle of `rerun_losses`, without the cost of drawing."""
    share = lasting_shares(fitted).mean()
    expected = predicted(fitted, fitted.dataset.rows[table_rows])
    return fitted.dataset.sign * (share * seen_means(fitted)[table_rows] + (1 - share) * expected)


def first_run_losses(fitted: Fitted, rows: Floats, is_calibrated: bool) -> Floats:
    """Each draw's loss at settings that no trial has finished, with a residual of their own as far
    as that would last."""
    x, dataset = (
        fitted.dataset.space.inputs(rows),
        fitted.dataset,
    )
    shares = np.random.default_rng(0).permutation(lasting_shares(fitted))
    normal = np.random.default_rng(1).standard_normal((N_DRAWS, len(rows)))
    residuals = np.sqrt(shares * fitted.surrogate.run_variance(x)) * normal
    return dataset.sign * fitted.units.restore(drawn(fitted, rows, None, is_calibrated) + residuals)


def new_run(fitted: Fitted, rows: Floats) -> Prediction:
    """One new run of each setting. At a tried one, the interval holds what it gave if a rerun may
    give that again; and that is the mean if it surely will."""
    found, dataset = estimate(fitted, rows, of_a_run=True), fitted.dataset
    if persistence(fitted) == 0 or dataset.response.is_probability:
        return found
    finished = np.flatnonzero(dataset.is_final)
    ids = point_ids(np.vstack([dataset.rows[finished], dataset.space.mask_inactive(rows)]))
    by_id = np.full(ids.max() + 1, np.nan)
    by_id[ids[: len(finished)]] = seen_means(fitted)[finished]
    seen = by_id[ids[len(finished) :]]
    mean = np.where(np.isnan(seen) | (persistence(fitted) != 1), found.mean, seen)
    return Prediction(mean, np.fmin(found.lower, seen), np.fmax(found.upper, seen))

"""What a rerun of a trial would show: its value again, or what the model expects."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.model import (
    N_DRAWS,
    Prediction,
    TargetModel,
)
from optuna_pdp._utils.arrays import Floats, Ints, group_means, point_ids
from optuna_pdp._utils.runtime import cached


@cached
def setting_ids(model: TargetModel) -> Ints:
    """By row of the table. Runs of one setting share a number, whatever their nuisances."""
    return point_ids(model.dataset.rows)


@cached
def seen_means(model: TargetModel) -> Floats:
    """By row of the table, the mean result of the finished runs of its setting."""
    ids, is_final, values = setting_ids(model), model.dataset.is_final, model.target.values
    means = group_means(ids[is_final], values[is_final], int(ids.max()) + 1)
    return np.where(is_final, means[ids], values)


@cached
def persistence(model: TargetModel) -> float | None:
    """The share of a trial's residual that a rerun shows again; None unless repeats tell.

    It is 1 where repeated settings gave equal values, and 0 where they scatter as widely as the
    residuals. A capped value says nothing of that."""
    dataset, target = model.dataset, model.target
    if dataset.space.nuisance:
        return 0.0
    rows = np.flatnonzero(dataset.is_final & ~target.caps.touches(dataset.values))
    ids = np.unique(setting_ids(model)[rows], return_inverse=True)[1]
    counts, values = np.bincount(ids), target.values[rows]
    means = group_means(ids, values)[ids]
    if np.allclose(values, means, rtol=1e-9, atol=0):
        # A study in which every trial stands twice was copied, and not rerun.
        return 1.0 if len(rows) and np.sum(counts // np.gcd.reduce(counts) - 1) >= 2 else None
    is_repeated, size = counts[ids] > 1, np.abs(values).max()
    within = np.sum(((values - means) / size) ** 2) / np.sum(counts - 1)
    residuals = (values[is_repeated] - model.predict(dataset.rows[rows[is_repeated]])) / size
    return max(0.0, 1 - float(within / np.mean(residuals**2)))


def lasting_shares(model: TargetModel, count: int = N_DRAWS) -> Floats:
    """One persistence for each of `count` draws, shape (count, 1). Where it is unknown they spread
    evenly, since what the model takes for noise may be fine detail."""
    known = persistence(model)
    return (
        (np.arange(count)[:, None] + 0.5) / count if known is None else np.full((count, 1), known)
    )


def rerun_losses(model: TargetModel, table_rows: Ints, is_calibrated: bool = True) -> Floats:
    """Each draw's loss at tried settings, which keep their residuals as far as those last."""
    draws = model.sample_posterior(model.dataset.rows[table_rows], None, is_calibrated)
    shares = np.random.default_rng(0).permutation(lasting_shares(model))
    return model.dataset.sign * (shares * seen_means(model)[table_rows] + (1 - shares) * draws)


def expected_rerun_losses(model: TargetModel, table_rows: Ints) -> Floats:
    """The middle of `rerun_losses`, without the cost of drawing."""
    share = lasting_shares(model).mean()
    expected = model.predict(model.dataset.rows[table_rows])
    return model.dataset.sign * (share * seen_means(model)[table_rows] + (1 - share) * expected)


def first_run_losses(model: TargetModel, rows: Floats, is_calibrated: bool) -> Floats:
    """Each draw's loss at settings that no trial has finished, with a residual of their own as far
    as that would last."""
    x, dataset = (
        model.space.inputs(rows),
        model.dataset,
    )
    shares = np.random.default_rng(0).permutation(lasting_shares(model))
    normal = np.random.default_rng(1).standard_normal((N_DRAWS, len(rows)))
    residuals = np.sqrt(shares * model.surrogate.run_variance(x)) * normal
    return dataset.sign * model.units.restore(
        model.sample_standardised(rows, None, is_calibrated) + residuals
    )


def new_run(model: TargetModel, rows: Floats) -> Prediction:
    """One new run of each setting. At a tried one, the interval holds what it gave if a rerun may
    give that again; and that is the mean if it surely will."""
    found, dataset = model.predict_interval(rows, of_a_run=True), model.dataset
    if persistence(model) == 0 or dataset.response.is_probability:
        return found
    finished = np.flatnonzero(dataset.is_final)
    ids = point_ids(np.vstack([dataset.rows[finished], dataset.space.mask_inactive(rows)]))
    by_id = np.full(ids.max() + 1, np.nan)
    by_id[ids[: len(finished)]] = seen_means(model)[finished]
    seen = by_id[ids[len(finished) :]]
    mean = np.where(np.isnan(seen) | (persistence(model) != 1), found.mean, seen)
    return Prediction(mean, np.fmin(found.lower, seen), np.fmax(found.upper, seen))

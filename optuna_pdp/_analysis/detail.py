"""Draws that hold the *detail*: what the model leaves unexplained beyond a noise that is known.

The posterior's draws are smooth. But detail is real: a tried setting keeps its own, and every other
setting has another, which is not yet known. Without a word on the noise, nothing counts as detail.
"""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.model import N_DRAWS, TargetModel
from optuna_pdp._analysis.reruns import finished_runs_at, noisy_runs, rerun_losses
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.runtime import cached

_Z_CLEAR = 2.33  # standard errors; a noise that is right seems exceeded in one study of a hundred


@cached
def has_detail(model: TargetModel) -> bool:
    """Return whether the trials scatter clearly more than a known noise or a nuisance explains."""
    if model.target.noise is None or model.space.nuisance or model.is_flat:
        return False
    if not model.target.is_known_to_be_noisy:
        return True
    persistences = noisy_runs(model).persistences
    excess_by_chance = _Z_CLEAR * np.sqrt(2 / len(persistences))  # of the noise's variance
    return bool(np.median(persistences) > excess_by_chance / (1 + excess_by_chance))


def detailed_losses(model: TargetModel, rows: Floats) -> Floats:
    """Return each draw's loss at distinct settings, with their detail; shape (draws, rows)."""
    if not has_detail(model):
        return model.sample_losses(rows)
    return _with_detail(model, rows, _z_scores(len(rows)))


def detailed_costs(model: TargetModel, rows: Floats, start: Floats) -> Floats:
    """Return what a move from the row `start` to each row costs; shape (draws, rows).

    Each move gives up the detail of the start for another. The untried rows share theirs within a
    draw, so that chance does not make the quantiles along them ragged.
    """
    z_scores = _z_scores(2)
    start_losses = _with_detail(model, start[None], z_scores[:, :1])
    return _with_detail(model, rows, z_scores[:, 1:]) - start_losses


def costs_of_least_move(model: TargetModel, start: Floats) -> Floats:
    """Return what a move too small for the model to notice costs; shape (draws,)."""
    rows = start[None]
    z_scores = _z_scores(2)
    start_losses = _with_detail(model, rows, z_scores[:, :1])
    return (_with_new_detail(model, rows, z_scores[:, 1:]) - start_losses)[:, 0]


def _with_detail(model: TargetModel, rows: Floats, z_scores: Floats) -> Floats:
    """Return drawn losses in which tried settings keep their detail, as far as it is known."""
    losses = _with_new_detail(model, rows, z_scores)
    runs_by_index = finished_runs_at(model, rows)
    if not runs_by_index:
        return losses
    tried = list(runs_by_index)
    dataset_rows = np.array([runs[0] for runs in runs_by_index.values()])
    losses[:, tried] = rerun_losses(model, dataset_rows)
    if model.target.is_known_to_be_noisy:
        errors = noisy_runs(model).errors[dataset_rows]
        losses[:, tried] += errors * np.broadcast_to(z_scores, losses.shape)[:, tried]
    return losses


def _with_new_detail(model: TargetModel, rows: Floats, z_scores: Floats) -> Floats:
    """Return drawn losses as if no row had been tried."""
    deviations = np.sqrt(model.surrogate.run_variance(model.space.unmasked_inputs(rows)))
    values = model.units.restore(model.sample_standardised(rows) + deviations * z_scores)
    return model.dataset.sign * values.clip(*model.scale.limits)


def _z_scores(count: int) -> Floats:
    """Return even quantiles of a normal distribution in `count` orders; shape (draws, count)."""
    from scipy.special import ndtri

    quantiles = ndtri((np.arange(N_DRAWS)[:, None] + 0.5) / N_DRAWS)
    return np.random.default_rng(0).permuted(np.tile(quantiles, count), axis=0)

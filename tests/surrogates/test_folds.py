"""The folds of a cross-validation search less finely than the full fit, and must stay honest."""

from dataclasses import replace

import numpy as np
import pytest

import optuna_pdp
from optuna_pdp._analysis import training
from optuna_pdp._surrogates.base import TrainingData, assign_folds
from optuna_pdp._surrogates.gp.fit import fit_auto
from tests import studies


def noisy_ridge(n_rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, 6))
    y = np.tanh(8 * (x[:, 0] - x[:, 1])) + x[:, 2] + rng.normal(0, 0.3, n_rows)
    return TrainingData(x, (y - y.mean()) / y.std(), np.zeros(6, dtype=np.intp))


def fit_and_count_steps(data):
    steps = []
    surrogate = fit_auto(replace(data, on_step=lambda: steps.append(1)))
    return surrogate, len(steps)


@pytest.mark.parametrize("n_rows", [50, 240, pytest.param(1200, marks=pytest.mark.slow)])
def test_a_fold_predicts_like_a_full_fit_in_far_fewer_steps(n_rows):
    differences = []
    steps = np.zeros(2)
    for seed in range(4):
        data = noisy_ridge(n_rows + 500, seed)
        seen = data.subset(np.arange(n_rows))
        unseen = data.subset(np.arange(n_rows, n_rows + 500))
        full, full_steps = fit_and_count_steps(seen)
        fold, fold_steps = fit_and_count_steps(replace(seen, is_for_scoring=True))
        full_r2 = training.r2_of(unseen.y, full.predict(unseen.x))
        fold_r2 = training.r2_of(unseen.y, fold.predict(unseen.x))
        differences.append(fold_r2 - full_r2)
        steps += [full_steps, fold_steps]
    assert np.abs(differences).mean() < 0.02
    assert steps[1] < 0.45 * steps[0]


def test_a_fold_still_finds_that_a_formula_is_smooth():
    x = np.random.default_rng(0).random((40, 2))
    y = np.sin(5 * x[:, 0]) + x[:, 1] ** 2
    data = TrainingData(x, y, np.zeros(2, dtype=np.intp), is_for_scoring=True)
    assert fit_auto(data).process.kernel.nu == 2.5


@pytest.mark.parametrize("n_trials", [40, 260])
def test_held_out_values_do_not_reach_their_own_predictions(n_trials):
    study = studies.of_function(lambda a, b: np.sin(5 * a) + b, "ab", n_trials, noise=0.3)
    model = optuna_pdp.fit(study)._target_model
    observations = model.target.observations
    is_held_out = assign_folds(observations.parameter_inputs, 5, 0) == 0
    values = np.where(is_held_out, -3 * observations.values, observations.values)
    spoilt = replace(model.target, observations=replace(observations, values=values))

    before = model.validation.held_out
    after = training.cross_validate(spoilt, model.options).held_out
    assert np.array_equal(after[is_held_out], before[is_held_out])
    assert not np.allclose(after[~is_held_out], before[~is_held_out])

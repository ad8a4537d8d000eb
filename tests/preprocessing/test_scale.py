"""Targets that multiply, are noisy, or were tried on a grid."""

import math

import numpy as np
import optuna
import pytest

import optuna_pdp
from tests import studies


@pytest.mark.slow
@pytest.mark.parametrize("n_choices", [33, 34, 80])
def test_choices_that_multiply_are_exact_however_many_they_are(n_choices):
    factors = np.exp(np.random.default_rng(1).normal(size=n_choices))

    def objective(trial):
        choice = trial.suggest_categorical("c", range(n_choices))
        return factors[choice] * math.exp(5 * trial.suggest_float("x", 0, 1))

    model = optuna_pdp.fit(studies.run(objective, 8 * n_choices))
    assert model.cv_r2 > 0.97
    found = model.predict([{"c": 3, "x": 0.1}, {"c": 7, "x": 0.9}])
    assert found == pytest.approx(factors[[3, 7]] * np.exp([0.5, 4.5]), rel=0.03)
    assert model.recommend().lower > 0


@pytest.mark.parametrize("sign", [1, -1])
def test_under_proportional_noise_runs_fall_evenly_outside_their_interval(sign):
    rng, outside = np.random.default_rng(0), []

    def run(x):
        return sign * np.exp(10 * x + 0.9 * rng.normal(size=np.shape(x)))

    for seed in range(4):
        model, x = optuna_pdp.fit(studies.of_function(run, "x", 250, seed=seed)), rng.random(2000)
        (lower, upper), runs = model.predict_interval([{"x": at} for at in x]), run(x)
        outside.append([np.mean(runs < lower), np.mean(runs > upper)])
    assert np.mean(outside, axis=0) == pytest.approx([0.025, 0.025], abs=0.012)
    assert model.cv_r2 > 0.85


@pytest.mark.slow
def test_a_bowl_that_touches_zero_is_not_logarithmic():
    for seed in range(5):
        sampler = optuna.samplers.TPESampler(seed=seed)
        study = studies.of_function(lambda x, y: (x - 0.3) ** 2 + y**2, "xy", 60, sampler=sampler)
        assert not optuna_pdp.fit(study)._target_model.target.scale.is_log


@pytest.mark.parametrize("n_trials", [120, 119])
def test_a_noisy_grid_is_smoothed_whether_it_is_full_or_not(n_trials):
    rng, grid = np.random.default_rng(0), {"a": range(5), "b": range(6), "idle": range(4)}

    def objective(trial):
        a, b, _ = (trial.suggest_int(name, 0, len(values) - 1) for name, values in grid.items())
        return 0.4 * (a - 2) ** 2 + 0.25 * b + 0.4 * rng.normal()

    idle, best = [], []
    for seed in range(4):
        sampler = optuna.samplers.GridSampler(grid, seed=seed)
        model = optuna_pdp.fit(studies.run(objective, n_trials, sampler=sampler))
        idle.append(model.sobol_indices().total["idle"])
        best += list(model.predict([{"a": 2, "b": 0, "idle": at} for at in grid["idle"]]))
    assert np.mean(idle) < 0.02
    assert np.sqrt(np.mean(np.square(best))) < 0.2  # half the noise


def test_two_diverged_runs_do_not_make_the_scale_logarithmic():
    study = studies.of_function(lambda x, y: 0.1 + (x - 0.5) ** 2 + 0.1 * y, "xy", 150, noise=0.01)
    ranges = study.trials[0].distributions
    for x, value in ((0.99, 2.0), (0.999, 9.0)):
        params = {"x": x, "y": 0.5}
        study.add_trial(optuna.create_trial(params=params, distributions=ranges, value=value))
    assert not optuna_pdp.fit(study)._target_model.target.scale.is_log

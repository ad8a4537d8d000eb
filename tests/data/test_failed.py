"""Crashes, penalties, and the targets that tell how trials ran."""

import datetime
import math

import numpy as np
import optuna
import pytest

import optuna_pdp
from benchmarks.landscapes.judge import is_tame, landscapes
from optuna_pdp._analysis.diagnostics import CAUSED_FAILURES, RANDOM_FAILURES
from optuna_pdp._data.notes import PENALTY
from optuna_pdp._data.outcomes import find_penalties
from tests import studies


def tube(trial):
    diameter, wall = trial.suggest_float("D", 30, 120), trial.suggest_float("t", 0.5, 8)
    if diameter / wall > 45:
        raise ArithmeticError
    return diameter * wall * trial.suggest_float("L", 0.8, 1.2)


@pytest.fixture(scope="module")
def tubes():
    return studies.run(tube, 200)


def test_the_failure_view_finds_the_boundary(tubes):
    model = optuna_pdp.fit(tubes, target="failed")
    total = model.sobol_indices().total
    # L is asked for after the crash, so only the trials that worked have it.
    assert total["t"] > total["D"] > 0.1 > 10 * total["L"]
    found = model.partial_dependence(("D", "t"), n_grid=40)
    assert np.mean((found.mean > 0.5) == (np.divide.outer(*found.grid) > 45)) > 0.96
    assert "prediction score" in studies.caption(optuna_pdp.plot_pdp(model))
    assert studies.noted(optuna_pdp.fit(tubes), checked=True)[CAUSED_FAILURES]["names"] == [
        "t",
        "D",
    ]


@pytest.mark.parametrize("surrogate", studies.SURROGATES)
def test_a_probability_stays_within_zero_and_one(surrogate, tubes):
    model = optuna_pdp.fit(tubes, target="failed", surrogate=surrogate)
    found = model.partial_dependence("t", ice=True)
    for values in (found.ice, found.lower, found.upper):
        assert values is None or 0 <= values.min() <= values.max() <= 1
    assert found.mean[0] > 0.4 > 0.1 > found.mean[-1]
    np.testing.assert_allclose(found.ice.mean(axis=0), found.mean, atol=1e-9)


def test_evaluators_take_it(tubes):
    for kind in (optuna_pdp.ArdImportanceEvaluator, optuna_pdp.SobolImportanceEvaluator):
        assert next(iter(kind().evaluate(tubes, target="failed"))) == "t"


@pytest.mark.parametrize("seed", range(5))
def test_a_killed_worker_is_called_random(seed):
    rng = np.random.default_rng(seed)

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if rng.random() < 0.2:
            raise ArithmeticError
        return x + trial.suggest_float("y", 0, 1)

    study = studies.run(objective, 120, seed=seed)
    assert RANDOM_FAILURES in studies.noted(optuna_pdp.fit(study), checked=True)
    rate = np.mean([trial.value is None for trial in study.trials])
    curve = optuna_pdp.fit(study, target="failed").partial_dependence("x").mean
    np.testing.assert_allclose(curve, rate, atol=0.12)


def out_of_memory(trial):
    width, batch = trial.suggest_int("width", 32, 512), trial.suggest_int("batch", 16, 256)
    lr = trial.suggest_float("lr", 1e-5, 0.1, log=True)
    return 0.0 if width * batch > 60_000 else 0.9 - 0.01 * (math.log10(lr) + 3) ** 2


def test_a_penalty_is_a_failure_unless_kept():
    study = studies.run(out_of_memory, 100, direction="maximize")
    count, model = sum(trial.value == 0 for trial in study.trials), optuna_pdp.fit(study)
    assert model.good_ranges()["lr"].best == pytest.approx(1e-3, rel=0.1)
    assert model.n_trials == 100 - count
    assert studies.noted(model)[PENALTY] == {"count": count, "values": "0"}
    assert optuna_pdp.fit(study, target="failed").sobol_indices().total["lr"] < 0.02
    assert optuna_pdp.fit(study, outliers="keep").n_trials == 100


@pytest.mark.parametrize(
    ("losses", "count"),
    [
        ([1, 2, 3, 4, 5, 99, 99], 2),
        ([1, 2, 3, 4, 5, 99, 99, 1e308, 1e308, np.inf], 4),
        ([1, 2, 3, 4, 5, 1e4, 1e4], 2),
        ([3, 3.5, 4, 4.5, 5, 17.5, 17.5], 2),  # whatever it looks like
        ([3, 3.5, 4, 4.5, 5, 8, 8], 0),  # within twice the range
        ([0.02, 0.03, 0.04, 0.05, 0.5, 0.5], 0),  # an error rate at chance level
        ([0.02, 0.03, 0.04, 0.05, 1, 1], 2),
        ([-0.99, -0.98, -0.97, -0.96, 0, 0], 2),  # a score of zero
        ([-0.99, -0.98, -0.97, -0.96, 1, 1], 2),
        ([-0.99, -0.98, -0.97, -0.96, 0.002, 0.002], 0),  # the R² of a constant
        ([-99, -98, -97, -96, -10, -10], 0),  # chance level, in percent
        ([1, 10, 100, 1e3, 1e4, 1e4], 0),  # a series
        ([1, 2, 3, 4, 5, 1e20, 1e30, 1e30], 2),  # beyond a diverged trial
        ([1, 2, 3, 4, 5, 99], 0),  # not repeated
        ([1, 2, 3, 4, 60, 99, 99], 0),  # approached
        ([0, 1, 0, 1, 1, 0, 1], 0),  # an objective with few values
    ],
)
def test_what_is_a_penalty(losses, count):
    positions = np.arange(len(losses), dtype=float)[:, None]
    assert find_penalties(np.array(losses, dtype=float), positions).sum() == count
    assert not find_penalties(np.array(losses, dtype=float), 0 * positions).any()


def test_ordinary_studies_have_no_penalties():
    for land in filter(is_tame, landscapes()):
        for seed in range(30):
            x = land.uniform(20 + 3 * seed, seed)
            assert not find_penalties(land.sign * land(x), x).any()


def test_the_probability_of_pruning():
    def objective(trial):
        if trial.suggest_float("x", 0, 1) + 0 * trial.suggest_float("y", 0, 1) > 0.6:
            raise optuna.TrialPruned
        return 0.0

    model = optuna_pdp.fit(studies.run(objective, 80), target="pruned")
    low, high = model.predict([{"x": 0.4, "y": 0.5}, {"x": 0.8, "y": 0.5}])
    assert (low < 0.1, high > 0.9) == (True, True)


def test_duration_is_in_seconds_and_a_users_own_name_comes_first():
    study = optuna.create_study()
    for trial in studies.of_function(lambda x: 0, "x", 20).trials:
        seconds = datetime.timedelta(seconds=10 + 90 * trial.params["x"])
        trial.datetime_complete = trial.datetime_start + seconds
        trial.set_user_attr("failed", 7.0)
        study.add_trial(trial)
    assert optuna_pdp.fit(study, target="duration").predict({"x": 0.5}) == pytest.approx(55, 0.01)
    assert optuna_pdp.fit(study, target="failed").predict({"x": 0.5}) == 7

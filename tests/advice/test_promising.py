import numpy as np
import optuna
import pytest

import optuna_pdp
from tests import studies
from tests.advice.objectives import tube, tube_results


def bowl(a, b, c, d):
    return (a - 0.2) ** 2 + (b - 0.9) ** 2 + (c - 0.5) ** 2 + np.sin(5 * d)


@pytest.mark.parametrize("sign", [1, -1])
def test_ten_of_them_beat_forty_more_of_tpe(sign):
    direction, sampler = "minimize" if sign > 0 else "maximize", optuna.samplers.TPESampler(seed=0)
    study = studies.of_function(
        lambda *x: sign * bowl(*x), "abcd", 80, direction=direction, sampler=sampler
    )
    batch = optuna_pdp.fit(study, trial_filter=lambda t: t.number < 40).promising_trials()
    assert len(batch) == 10
    assert min(bowl(**params) for params in batch) < sign * study.best_value


def test_they_differ_from_waiting_trials_until_the_space_runs_out():
    study = optuna.create_study()
    for n in (0, 2, 4, 5, 7, 8, 9):
        study.enqueue_trial({"n": n})
    study.optimize(lambda t: (t.suggest_int("n", 0, 9) - 3.2) ** 2, n_trials=7)
    assert optuna_pdp.fit(study).promising_trials(1) == [{"n": 3}]
    study.enqueue_trial({"n": 3})
    assert sorted(params["n"] for params in optuna_pdp.fit(study).promising_trials()) == [1, 6]


def test_where_noise_decides_they_rerun_the_contenders():
    noise = np.random.default_rng(0).normal
    study = studies.run(lambda t: max(t.suggest_int("n", 0, 7), 2) + 0.5 * noise(), 60)
    assert {params["n"] for params in optuna_pdp.fit(study).promising_trials(2)} <= {0, 1, 2}
    assert len(optuna_pdp.fit(study).promising_trials(2)) == 2


def feasible_results(batch):
    runs = [tube_results(**params) for params in batch if params["D"] / params["t"] <= 45]
    return [run[:2] for run in runs if run[2] <= 0]


def test_with_several_objectives_they_extend_the_feasible_front():
    study = tube(0)
    front = np.array([trial.values for trial in study.best_trials])
    found = feasible_results(optuna_pdp.fit(study, target="mass").promising_trials(20))
    assert sum(not (front <= result).all(axis=1).any() for result in found) >= 10


def test_a_bounded_objective_is_met_and_no_longer_improved():
    study, bound = tube(0), {"sag": (None, 5)}
    lightest = min(t.values[0] for t in study.best_trials if t.values[1] <= 5)
    found = feasible_results(
        optuna_pdp.fit(study, target="mass").promising_trials(subject_to=bound)
    )
    assert min(mass for mass, sag in found if sag <= 5) < lightest
    assert np.median([sag for _, sag in found]) == pytest.approx(5, rel=0.3)


def test_without_a_feasible_trial_they_look_for_one():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [1.9 - x - y])
        return x + 2 * y

    study = studies.run(objective, 30)
    assert max(sum(trial.params.values()) for trial in study.trials) < 1.9
    assert sum(optuna_pdp.fit(study).promising_trials(1)[0].values()) >= 1.9


def test_they_stay_apart_where_the_model_is_sure():
    study = studies.of_function(lambda x, idle: (x - 0.4) ** 2, ["x", "idle"], 40)
    xs = np.sort([params["x"] for params in optuna_pdp.fit(study).promising_trials(5)])
    assert np.diff(xs).min() > 0.005
    assert np.abs(xs - 0.4).min() < 0.005

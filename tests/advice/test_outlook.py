"""What to do next, on studies where the right answer is known."""

import math

import numpy as np
import optuna
import pytest

import optuna_pdp
from tests import studies
from tests.advice.objectives import bowl, slow_learner, tpe

SEEDS = range(3)


def outlook(study, **arguments):
    return optuna_pdp.fit(study).outlook(**arguments)


def run_batch(study, objective, model, **arguments):
    for params in (batch := model.promising_trials(10, **arguments)):
        study.enqueue_trial(params)
    study.optimize(objective, n_trials=len(batch))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_study_that_has_run_its_optimum_is_told_to_stop(seed):
    study = studies.run(bowl, 50, sampler=tpe(seed))
    study.enqueue_trial({"rate": 0.01, "share": 0.3})
    study.optimize(bowl, n_trials=1)
    model = optuna_pdp.fit(study)
    found = model.outlook()
    assert (found.action, found.widen, found.pruned) == ("stop", {}, ())
    assert found.gain.value < model.tolerance
    assert str(model.summary()).splitlines()[-1].startswith("Next: stop.")


@pytest.mark.parametrize(("top", "direction"), [(1.0, "maximize"), (100.0, "maximize")])
def test_a_score_at_its_limit_is_told_to_stop_although_there_is_no_trust(top, direction):
    rng = np.random.default_rng(0)
    scores = lambda x, y: top * rng.choice([1, 0.6], p=[0.9, 0.1])  # noqa: E731
    model = optuna_pdp.fit(studies.of_function(scores, "xy", 60, direction=direction))
    assert (model.trust, model.outlook().action, model.outlook().gain.upper) == ("none", "stop", 0)


def test_noise_alone_is_told_to_explore():
    found = outlook(studies.of_function(lambda x, y: 5, "xy", 40, noise=1))
    assert (found.action, found.widen) == ("explore", {})


@pytest.mark.parametrize("sign", [1, -1])
def test_a_finished_grid_of_choices_is_told_to_widen_where_it_still_improves(sign):
    grid = {"size": [8, 16, 32, 64], "decay": [1e-4, 1e-3, 1e-2], "share": [0.2, 0.4, 0.6, 0.8]}

    def objective(trial):
        size, decay, share = (trial.suggest_categorical(*pair) for pair in grid.items())
        return sign * (5 - 0.01 * size + 0.3 * math.log10(decay) + 2 * (share - 0.6) ** 2)

    sampler, direction = optuna.samplers.GridSampler(grid, 0), ["maximize", "minimize"][sign > 0]
    model = optuna_pdp.fit(studies.run(objective, 48, sampler=sampler, direction=direction))
    found = model.outlook()
    assert (found.action, found.widen) == ("widen", {"size": "high", "decay": "low"})
    assert (model.promising_trials(10), found.gain.upper) == ([], 0)
    assert model.outlook(subject_to={"size": 16}).widen == {"decay": "low"}


def test_a_grid_over_ranges_goes_on_between_its_levels():
    grid = {"rate": [1e-4, 1e-3, 1e-2, 0.1, 1.0], "share": [0.0, 0.5, 0.75, 1.0]}
    study = studies.run(bowl, 20, sampler=optuna.samplers.GridSampler(grid, 0))
    model, before = optuna_pdp.fit(study), study.best_value
    study.sampler = optuna.samplers.RandomSampler(0)
    run_batch(study, bowl, model)
    assert study.best_value < 1 + (before - 1) / 4
    assert model.outlook().gain.upper >= before - study.best_value


@pytest.mark.slow
def test_the_forecast_holds_and_is_not_vacuous():
    gains, uppers, rooms = [], [], []
    for seed in range(12):
        study = studies.run(bowl, 14, seed=seed)
        model, before = optuna_pdp.fit(study), study.best_value
        run_batch(study, bowl, model)
        gains.append(before - study.best_value)
        uppers.append(model.outlook().gain.upper)
        rooms.append(before - 1)
    assert np.sum(np.greater(gains, uppers)) <= 2
    assert np.median(np.divide(uppers, rooms)) < 3


def test_the_tolerance_decides_between_going_on_and_stopping():
    study = studies.run(bowl, 15)
    actions = [optuna_pdp.fit(study, tolerance=t).outlook().action for t in (1e-4, 10)]
    assert actions == ["continue", "stop"]


def test_a_gain_beyond_the_users_bound_does_not_count():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_user_attr("cost", x)
        return 5 - 4 * x + (y - 0.5) ** 2

    study = optuna.create_study()
    for x in np.linspace(0, 0.7, 8).tolist():
        for y in (0.0, 0.25, 0.5, 0.75, 1.0):
            study.enqueue_trial({"x": x, "y": y})
    study.optimize(objective, n_trials=40)
    model = optuna_pdp.fit(study)
    assert model.outlook().action == "continue"
    assert 0.5 < model.outlook().gain.value < 1.4  # truly 1.2
    for bound in ({"x": (0, 0.4)}, {"cost": (None, 0.401)}):
        found = model.outlook(subject_to=bound)
        assert (found.action, found.widen) == ("stop", {})


def test_a_gain_where_runs_crash_does_not_count():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return 5 - 4 * x + (y - 0.5) ** 2 if x < 0.5 else 1 / 0

    found = outlook(studies.run(objective, 120))
    assert found.gain.upper < 0.5  # The slope would promise 2.
    assert found.widen == {}


def test_with_several_objectives_the_gain_is_a_share_of_the_hypervolume():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return 1000 * (x + (y - 0.5) ** 2), 1000 * (1 - x + (y - 0.5) ** 2)

    study = studies.run(objective, 15, directions=["minimize"] * 2)
    few = optuna_pdp.fit(study, target=0).outlook()
    study.optimize(objective, n_trials=1500)
    many = optuna_pdp.fit(study, target=0).outlook()
    assert (few.action, many.action) == ("continue", "stop")
    assert many.gain.upper < 0.02 < few.gain.upper < 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("luck", [0.3, 3])
def test_a_lucky_nuisance_does_not_set_the_front_to_beat(seed, luck):
    def objective(trial, luck=luck):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        shift = luck * (trial.suggest_int("seed", 0, 3) - 1.5)
        return 9 + x + 4 * (y - 0.5) ** 2 + shift, 9 - x + 4 * (y - 0.5) ** 2 + shift

    def forecast(objective):
        study = studies.run(objective, 40, seed=seed, directions=["minimize"] * 2)
        return optuna_pdp.fit(study, target=0, nuisance="seed").outlook()

    lucky, plain = forecast(objective), forecast(lambda trial: objective(trial, 0))
    assert lucky.gain.value == pytest.approx(plain.gain.value, rel=0.5)


@pytest.mark.slow
def test_pruned_trials_that_would_have_won_are_named():
    lost = named = 0
    for seed in range(6):
        study = studies.run(slow_learner, 50, seed=seed, pruner=optuna.pruners.MedianPruner())
        ends = [slow_learner(optuna.trial.FixedTrial(trial.params)) for trial in study.trials]
        wins, model = np.less(ends, study.best_value), optuna_pdp.fit(study)
        found = list(model.outlook().pruned)
        assert len(found) <= 5
        assert all(study.trials[n].state.name == "PRUNED" for n in found)
        assert not found or str(found[0]) in str(model.summary()).split("Pruned trial")[-1]
        lost, named = lost + wins.any(), named + wins[found].any()
    assert lost >= 3
    assert named >= 0.6 * lost


def test_a_pruner_that_lost_nothing_names_no_trial():
    def objective(trial):
        final = bowl(trial)
        for step in range(1, 6):
            trial.report(final + 5 / step - 1, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return final

    assert outlook(studies.run(objective, 60, pruner=optuna.pruners.MedianPruner())).pruned == ()


@pytest.mark.parametrize("n", [0, -1, 2.5, "10", True])
def test_a_wrong_count_is_refused(n):
    with pytest.raises((TypeError, ValueError), match=r"\bn\b"):
        outlook(studies.run(bowl, 12), n=n)

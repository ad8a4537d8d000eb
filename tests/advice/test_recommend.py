import numpy as np
import optuna
import pytest

import optuna_pdp
from benchmarks.landscapes.judge import is_tame, landscapes
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.legal import params_of
from optuna_pdp._advice.search import search
from tests import studies
from tests.advice.objectives import touchy, tube, tube_results


@pytest.mark.parametrize("seed", range(3))
def test_a_recommended_tube_neither_crashes_nor_breaks_nor_sags(seed):
    study = tube(seed)
    chosen = optuna_pdp.fit(study, target="mass").recommend(subject_to={"sag": (None, 10)})
    mass, sag, stress = tube_results(**chosen.params)
    assert (sag <= 10, stress <= 0, chosen.p_feasible > 0.9) == (True, True, True)
    assert chosen.lower <= mass <= chosen.upper
    results = [tube_results(**trial.params) for trial in study.trials if trial.values]
    assert mass <= 1.05 * min(m for m, sag, stress in results if sag <= 10 and stress <= 0)


def test_bounds_are_checked_and_the_nearest_trial_is_named():
    study = studies.constrained(40)
    model = optuna_pdp.fit(study, target="cost")
    assert model.recommend(subject_to={"size": (2, None), 1: [0, 0.3]}).params["y"] >= 2 / 3
    nearest = max(study.trials, key=lambda trial: trial.params["x"]).number
    with pytest.raises(ValueError, match=f"Nearest is trial {nearest}, with gap = "):
        model.recommend(subject_to={"gap": (None, -1)})
    with pytest.raises(ValueError, match="Did you mean 'size'"):
        model.recommend(subject_to={"sise": (0, 1)})
    with pytest.raises(ValueError, match=r"Write .lowest, highest"):
        model.recommend(subject_to={"size": 1})


def test_under_noise_it_beats_the_best_trial_and_its_interval_holds_new_runs():
    gains, held, rng = [], [], np.random.default_rng(0)
    for seed in range(6):
        study = studies.of_function(lambda x: (x - 0.5) ** 2, "x", 80, noise=0.05, seed=seed)
        model = optuna_pdp.fit(study)
        gains.append(abs(study.best_params["x"] - 0.5) - abs(model.recommend().params["x"] - 0.5))
        x = rng.random(300)
        lower, upper = model.predict_interval([{"x": at} for at in x])
        runs = (x - 0.5) ** 2 + rng.normal(0, 0.05, len(x))
        held.append(np.mean((lower <= runs) & (runs <= upper)))
    assert np.mean(gains) > 0
    assert 0.9 <= np.mean(held) <= 0.98


def test_a_clearly_better_untried_setting_is_to_be_tried_first_but_not_recommended():
    study = studies.of_function(lambda *x: sum((v - 0.5) ** 2 for v in x), "abcd", 70)
    model = optuna_pdp.fit(study)
    assert model.recommend().trial_number == study.best_trial.number
    first = model.promising_trials()[0]
    assert sum((v - 0.5) ** 2 for v in first.values()) < study.best_value / 2
    assert "An untried setting may give" in str(model.summary())
    under_a_condition = model.recommend(subject_to={"a": (0, 1)})
    assert under_a_condition.trial_number is None
    assert sum((v - 0.5) ** 2 for v in under_a_condition.params.values()) < study.best_value / 2


@pytest.mark.slow
def test_beside_diverged_runs_it_is_about_as_good_as_the_best_trial():
    [land], losses = [land for land in landscapes(None) if not is_tame(land)], []
    for seed in range(10, 18):
        study = land.study("tpe", 150, seed)
        losses += list(
            land(land.rows([optuna_pdp.fit(study).recommend().params])) - study.best_value
        )
    assert np.mean(losses) < 0.01


@pytest.mark.parametrize("function", [lambda x: -(sum(x) ** 3), lambda x: -np.exp(sum(x))])
def test_a_large_gain_on_a_smooth_slope_is_taken(function):
    study = studies.of_function(lambda *x: function(x), "abcdefgh", 80)
    first = optuna_pdp.fit(study).promising_trials()[0]
    values = [trial.value for trial in study.trials]
    gain = study.best_value - function(list(first.values()))
    assert gain > np.median(values) - study.best_value


def test_nothing_is_advised_where_only_pruned_trials_lie():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        if x + y < 1.1:
            raise optuna.TrialPruned
        return x + y

    model = optuna_pdp.fit(studies.run(objective, 120))
    assert sum(model.recommend().params.values()) >= 1.1
    assert [good.widen for good in model.good_ranges().values()] == [None, None]


@pytest.mark.parametrize("surrogate", ["ridge", "random_forest"])
@pytest.mark.parametrize("call", ["recommend", "next_search_space", "clarifying_trials"])
def test_a_surrogate_that_cannot_advise_says_why(surrogate, call, mixed_study):
    with pytest.raises(ValueError, match=r"has no .*variance.*Use the default surrogate"):
        getattr(optuna_pdp.fit(mixed_study, surrogate=surrogate), call)()


@pytest.mark.parametrize("surrogate", ["auto", "gp_fitc", "random_forest"])
def test_retuning_finds_the_choice_that_is_worse_on_average_and_best_when_tuned(surrogate):
    model = optuna_pdp.fit(studies.run(touchy, 120), surrogate=surrogate)
    robust, tuned = model.partial_dependence("kind").mean
    assert robust < tuned
    retuned = model.partial_dependence("kind", average_over="retuned").mean
    assert retuned == pytest.approx([0.5, 0.0], abs=0.08)
    assert model.good_ranges()["kind"].choices == ("tuned",)


def test_good_ranges_are_feasible_and_respect_natural_limits():
    good = optuna_pdp.fit(studies.constrained(), target="cost").good_ranges()
    assert good["x"].low >= 0.4
    assert good["y"].widen is None
    study = studies.run(studies.mixed, 130)
    good = optuna_pdp.fit(study).good_ranges()
    assert (good["layers"].best, good["layers"].widen, good["layers"].matters) == (1, None, True)
    assert (good["inert"].matters, good["inert"].best) == (False, study.best_params["inert"])


def test_where_repeats_are_equal_the_best_trial_is_believed():
    bumps = np.random.default_rng(0).normal(0, 0.3, 40)
    study = studies.run(lambda t: (n := t.suggest_int("n", 0, 39)) / 20 + bumps[n], 200)
    chosen = optuna_pdp.fit(study).recommend()
    assert (chosen.params, chosen.mean) == (study.best_params, study.best_value)


def test_the_search_reaches_the_corner_of_many_ranges():
    study = studies.of_function(lambda *x: -sum(x), [f"x{i}" for i in range(20)], 100)
    advisor = Advisor(optuna_pdp.fit(study, surrogate="ridge")._target_model)
    table = advisor.dataset
    rows, [losses] = search(advisor, lambda rows: -rows.sum(axis=1)[None], table.rows[:8], 500)
    assert set(params_of(table, rows[[losses.argmin()]])[0].values()) == {1}

"""Importances, comparisons and chances, on functions whose answers are known."""

import numpy as np
import optuna
import pytest

import optuna_pdp
from tests import studies
from tests.advice.objectives import families, touchy


def holds(estimate, true, slack=0.01):
    return estimate.lower - slack <= true <= estimate.upper + slack


@pytest.mark.parametrize("noise", [0, 0.2])
def test_importances_are_the_normalised_total_indices(noise):
    true, held = {"a": 0.4, "b": 0.3, "c": 0.3, "idle": 0}, []  # 4/12 beside 9/36 twice
    for seed in range(8):
        study = studies.of_function(
            lambda a, b, c, idle: 2 * a + 3 * b * c, true, 120, noise=noise, seed=seed
        )
        found = optuna_pdp.fit(study).importances()
        held += [holds(found[name], share) for name, share in true.items()]
        assert sum(one.value for one in found.values()) == pytest.approx(1)
        # Every interval has 0.08 on each side beyond that of the draws, which noise widens.
        lower, upper = np.arcsin(np.sqrt([found["a"].lower, found["a"].upper]))
        assert (0.05 < upper - lower - 2 * 0.08 < 0.2) == bool(noise)
    assert np.mean(held) >= 0.9


def test_what_matters_among_the_best_is_another_question():
    study = studies.of_function(
        lambda x, poor, good: 3 * x + 2 * x * poor + (1 - x) ** 4 * good, ["x", "poor", "good"], 150
    )
    model = optuna_pdp.fit(study)
    anywhere, best = model.importances(), model.importances(among="best")
    assert anywhere["poor"].lower > anywhere["good"].upper
    assert best["good"].lower > best["poor"].upper
    evaluator = optuna_pdp.SobolImportanceEvaluator(among="best")
    scores = optuna.importance.get_param_importances(study, evaluator=evaluator)
    assert scores == pytest.approx({name: one.value for name, one in best.items()})


@pytest.fixture(scope="module", params=[1, -1])
def product(request):
    direction = "minimize" if request.param > 0 else "maximize"
    return optuna_pdp.fit(
        studies.of_function(
            lambda a, b, c: request.param * (a + 2 * a * b + c), "abc", 80, direction=direction
        )
    )


def test_contributions_are_shapley_values_and_sum_to_the_gain(product):
    found = product.compare({"a": 0.9, "b": 0.8, "c": 0.5}, {"a": 0.1, "b": 0.2, "c": 0.5})
    values = {name: one.value for name, one in found.contributions.items()}
    assert values == pytest.approx({"a": 0.8 + 0.8, "b": 0.6}, abs=0.02)
    assert sum(values.values()) == pytest.approx(found.gain.value)
    assert (holds(found.gain, 2.2), found.p_better) == (True, 1)


def test_many_changes_are_sampled_and_still_sum_to_the_gain():
    names = [f"x{i}" for i in range(15)]
    study = studies.of_function(lambda *x: np.arange(15) @ x, names, 100)
    found = optuna_pdp.fit(study).compare(dict.fromkeys(names, 0.8), dict.fromkeys(names, 0.3))
    values = [found.contributions[name].value for name in names]
    assert values == pytest.approx(np.arange(15) / 2, abs=0.1)
    assert sum(values) == pytest.approx(found.gain.value)


def test_a_bad_setting_is_named(product):
    with pytest.raises(ValueError, match="lacks 'c'"):
        product.compare({"a": 0.5, "b": 0.5})
    with pytest.warns(UserWarning, match="a = 3 lies outside the tried range"):
        product.compare({"a": 3.0, "b": 0.5, "c": 0.5})
    with pytest.raises(ValueError, match="'y' exists only when kind = tuned"):
        optuna_pdp.fit(studies.run(touchy, 40)).compare({"kind": "robust", "x": 0.5, "y": 0.5})


@pytest.mark.slow
def test_the_best_family_is_recommended_and_its_close_rival_is_never_called_sure():
    models = [optuna_pdp.fit(families(seed)) for seed in range(10)]
    assert sum(model.recommend().params["model"] == "knn" for model in models) >= 9
    chances = [model.good_ranges()["model"].chances for model in models]
    assert max(one["svc"] for one in chances) < 0.9
    assert max(one["linear"] for one in chances) < 0.1
    assert sum(chances[0].values()) == pytest.approx(1)
    assert list(models[0].compare(0).contributions) == ["model"]
    assert models[0].good_ranges()["k"].chances is None


def test_a_clear_lead_after_tuning_has_nearly_all_the_chance():
    models = [optuna_pdp.fit(studies.run(touchy, 80, seed=seed)) for seed in range(4)]
    assert min(model.good_ranges()["kind"].chances["tuned"] for model in models) > 0.9


def test_choices_that_do_the_same_share_their_chances():
    study = studies.run(
        lambda t: t.suggest_float("x", 0, 1) + 0 * len(t.suggest_categorical("c", "abcd")), 40
    )
    assert max(optuna_pdp.fit(study).good_ranges()["c"].chances.values()) < 0.5


@pytest.mark.filterwarnings("ignore:The gains")
def test_pure_noise_gives_hardly_a_sure_gain():
    sure = 0
    for seed in range(20):
        sampler = optuna.samplers.TPESampler(seed=seed)
        study = studies.of_function(lambda *_: 0, "abc", 50, noise=1, seed=seed, sampler=sampler)
        sure += optuna_pdp.fit(study).compare(0, study.best_trial).gain.lower > 0
    assert sure <= 1


def test_the_retuned_band_holds_the_best_that_each_value_can_reach():
    study = studies.of_function(lambda x, y: 4 * (y - x) ** 2 + x, "xy", 80, noise=0.1)
    curve = optuna_pdp.fit(study).partial_dependence("x", average_over="retuned")
    assert np.mean((curve.lower <= curve.grid[0]) & (curve.grid[0] <= curve.upper)) >= 0.9
    assert np.mean(curve.upper - curve.lower) < 0.4


def test_the_retuned_curve_promises_little_beyond_a_plateau():
    def plateau(x, y):
        return 0.1 + 0.85 / (1 + np.exp(-40 * (x + y - 0.9)))

    peaks = []
    for seed in range(6):
        study = studies.of_function(plateau, "xy", 50, direction="maximize", seed=seed)
        peaks += [optuna_pdp.fit(study).partial_dependence("x", average_over="retuned").mean.max()]
    assert np.mean(peaks) == pytest.approx(0.95, abs=0.015)

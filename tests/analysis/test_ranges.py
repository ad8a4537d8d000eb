import numpy as np
import pytest

import optuna_pdp
from benchmarks.landscapes.judge import landscapes
from tests import studies


@pytest.mark.parametrize("sign", [1, -1])
def test_a_quadratics_range_matches_its_formula(sign):
    direction = "minimize" if sign > 0 else "maximize"
    study = studies.of_function(
        lambda x, y: sign * 4 * (x - 0.4) ** 2, "xy", 80, direction=direction
    )
    model = optuna_pdp.fit(study)
    default = model.tolerance
    for tolerance, found in ((0.16, model.good_ranges(0.16)), (default, model.good_ranges())):
        reach = np.sqrt(tolerance / 4)
        good = found["x"]
        assert (good.low, good.best, good.high) == pytest.approx(
            (0.4 - reach, 0.4, 0.4 + reach), abs=0.01
        )
        assert good.widen is good.choices is None
    assert (found["y"].low, found["y"].high) == (0, 1)


@pytest.mark.slow
def test_only_an_optimum_beyond_a_bound_asks_to_widen():
    def bowl(a, b, c, inert):
        return (a - 1.5) ** 2 + (b - 3.5) ** 2 + 4 * (c - 2.5) ** 2

    found = []
    for seed in range(8):
        names = ["a", "b", "c", "inert"]
        study = studies.of_function(bowl, names, 80, low=2, high=3, noise=0.15, seed=seed)
        ranges = optuna_pdp.fit(study).good_ranges()
        found += [(name, good.widen) for name, good in ranges.items() if good.widen]
    assert set(found) == {("a", "low"), ("b", "high")}
    assert len(found) >= 13


def test_a_categorical_gets_a_set():
    costs = {"a": 0.0, "b": 1.0, "c": 0.01}
    study = studies.run(
        lambda t: costs[t.suggest_categorical("k", list(costs))] + t.suggest_float("x", 0, 1), 50
    )
    good = optuna_pdp.fit(study).good_ranges()["k"]
    assert (good.best, good.choices, good.low, good.high) == ("a", ("a", "c"), None, None)


@pytest.mark.filterwarnings("ignore:The good ranges")
def test_doubt_about_poor_trials_hides_no_sure_effect():
    def wild_if_a_is_large(a, b):
        return 0.3 * b + 9 * max(a - 0.7, 0) * np.sin(60 * a * (1 + b)) ** 2

    model = optuna_pdp.fit(studies.of_function(wild_if_a_is_large, "ab", 40))
    assert model.good_ranges()["b"].matters


@pytest.mark.filterwarnings("ignore:The good ranges")
@pytest.mark.parametrize("seed", range(4, 8))
def test_on_a_plateau_no_hopeful_guess_rejects_the_best_trial(seed):
    study = landscapes()[3].study("tpe", 150, seed)
    for name, good in optuna_pdp.fit(study).good_ranges().items():
        best = study.best_params[name]
        assert best in good.choices if good.choices else good.low <= best <= good.high


def test_a_poor_fit_warns():
    model = optuna_pdp.fit(studies.of_function(lambda a, b: 0, "ab", 50, noise=1))
    with pytest.warns(UserWarning, match="poor fit"):
        assert [good.widen for good in model.good_ranges().values()] == [None, None]

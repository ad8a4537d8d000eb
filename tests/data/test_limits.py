"""Ranges that differ between trials, grids, and parameters that nobody can choose."""

import math

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._data.distributions import BOUNDED, BRANCHED, UNEXPLAINED
from optuna_pdp._data.notes import LIKE_A_NUISANCE
from tests import studies
from tests.data.tools import found, read


def per_branch(trial):
    if trial.suggest_categorical("optimiser", ["adam", "sgd"]) == "adam":
        return 0.2 + 0.1 * (math.log10(trial.suggest_float("lr", 1e-5, 1e-3, log=True)) + 4) ** 2
    return 0.4 + 0.02 * (math.log10(trial.suggest_float("lr", 1e-2, 1, log=True)) + 1) ** 2


def shares(trial):
    a = trial.suggest_float("a", 0, 1)
    return (
        1 - 0.5 * a - 0.8 * trial.suggest_float("b", 0, 1 - a) + trial.suggest_float("c", 0, 0.01)
    )


@pytest.mark.parametrize("surrogate", ["auto", "gp_fitc", "random_forest"])
def test_each_branch_has_a_curve_of_its_own_under_one_name(surrogate):
    study = studies.run(per_branch, 80)
    model = optuna_pdp.fit(study, surrogate=surrogate)
    assert model.params == sorted(model.sobol_indices().total) == ["lr", "optimiser"]
    assert model.partial_dependence("optimiser").mean == pytest.approx([0.233, 0.407], abs=0.012)
    joined = model.partial_dependence("lr", grid=[1e-4, 3e-3, 0.1]).mean
    assert joined == pytest.approx([0.2, np.nan, 0.4], abs=0.01, nan_ok=True)
    values = [trial.value for trial in study.trials]
    assert model.predict([t.params for t in study.trials]) == pytest.approx(values, abs=0.03)
    assert model.good_ranges()["lr"].high < 1e-3
    titles = studies.x_titles(optuna_pdp.plot_pdp(model, "lr"))
    assert [title.partition(" (n")[0] for title in titles] == [
        "lr if optimiser = adam",
        "lr if optimiser = sgd",
    ]


def test_a_branch_may_depend_on_a_number():
    def objective(trial):
        is_deep = trial.suggest_int("layers", 1, 6) > 3
        return trial.suggest_float("width", *((0, 1) if is_deep else (5, 6))) % 5 + is_deep

    curve = optuna_pdp.fit(studies.run(objective, 80)).partial_dependence("layers").mean
    assert curve - curve[0] == pytest.approx([0, 0, 0, 1, 1, 1], abs=0.12)


def test_a_branch_that_is_seldom_taken_is_no_change_over_time():
    def objective(trial):
        is_deep = trial.suggest_int("layers", 1, 20) == 20
        return trial.suggest_float("width", 0, 1 + is_deep)

    for seed in range(3):
        assert found(studies.run(objective, 400, seed=seed)) == {BRANCHED: {"names": ["width"]}}


def test_branches_stay_branches_when_their_ranges_are_widened():
    def objective(trial):
        high = len(trial.suggest_categorical("kind", ["a", "bbb"]))
        return trial.suggest_float("x", 0, high * (1 + (trial.number > 30)))

    for seed in range(3):
        assert found(studies.run(objective, 60, seed=seed)) == {BRANCHED: {"names": ["x"]}}


def test_a_choice_given_up_before_a_range_was_widened_is_no_branch():
    def objective(trial):
        trial.suggest_categorical("kind", ["a", "b"])
        return trial.suggest_float("x", 0, 1 + (trial.number >= 20))

    study = optuna.create_study()
    for kind in "ab" * 8 + "a" * 24:
        study.enqueue_trial({"kind": kind})
    study.optimize(objective, 40)
    assert (found(study), list(read(study).range_changes)) == ({}, [20])


def test_a_range_that_is_new_in_every_trial_is_no_change_over_time():
    def objective(trial):
        area = trial.suggest_float("a", 1, 2) * trial.suggest_float("b", 1, 2)
        return trial.suggest_float("c", 0, area)

    assert found(studies.run(objective, 30)) == {UNEXPLAINED: {"names": ["c"]}}


def test_impossible_combinations_are_blank_and_do_not_bend_the_curves():
    model = optuna_pdp.fit(studies.run(shares, 80))
    assert studies.noted(model)[BOUNDED] == {"bounds": ["b ≤ 1 - a"]}
    surface = model.partial_dependence(("a", "b"))
    assert (np.isnan(surface.mean) == (np.add.outer(*surface.grid) > 1)).all()
    for params in ("a", "b", ("a", "c"), ("a", "b")):
        for rows in ("trials", "space"):
            assert np.nanmin(model.partial_dependence(params, average_over=rows).mean) > 0.2
    for name, slope in (("a", -0.5), ("b", -0.8)):
        curve = model.partial_dependence(name)
        assert np.polyfit(curve.grid[0], curve.mean, 1)[0] == pytest.approx(slope, abs=0.02)
    good = model.good_ranges()["a"]
    assert (good.best < 0.05, good.widen) == (True, None)
    through = model.partial_dependence("a", average_over={"a": 0.1, "b": 0.5, "c": 0})
    assert (np.isnan(through.mean) == (np.array(through.grid[0]) > 0.5)).all()


@pytest.mark.parametrize(
    ("ends", "bound"),
    [
        (lambda a, b: (a + 1, 300), "c ≥ 1 + a"),
        (lambda a, b: (0, 30 - a - 2 * b), "c ≤ 30 - a - 2 × b"),
        (lambda a, b: (1, 2**a), "c ≤ a function of a"),
        (lambda a, b: (0, a * b), None),
    ],
)
def test_a_note_gives_the_bound_or_says_that_none_was_found(ends, bound):
    def objective(trial):
        a, b = trial.suggest_int("a", 1, 8), trial.suggest_int("b", 1, 8)
        return a + b + trial.suggest_int("c", *ends(a, b)) / 100

    expected = {BOUNDED: {"bounds": [bound]}} if bound else {UNEXPLAINED: {"names": ["c"]}}
    for seed in range(3):
        assert found(studies.run(objective, 90, seed=seed)) == expected


def test_a_range_changed_by_workers_in_turn_is_no_rule():
    def objective(trial):
        is_new = trial.number > 36 or trial.number in (30, 32, 35)
        return trial.suggest_float("x", 0, 1 + is_new) + len(
            trial.suggest_categorical("k", ["a", "bb"])
        )

    for seed in range(5):
        trials = read(studies.run(objective, 70, seed=seed))
        assert (trials.notes, list(trials.range_changes)) == ((), [30])


def test_parameters_tuned_in_turn_are_not_ranked_by_their_number_of_trials():
    study = optuna.create_study()
    for name, n_trials in (("a", 8), ("b", 40), ("c", 8)):
        for value in np.linspace(0, 1, n_trials):
            study.enqueue_trial({name: value})
        study.optimize(lambda t, n=name: (t.suggest_float(n, 0, 1) - 0.5) ** 2, n_trials=n_trials)
    total = np.array(list(optuna_pdp.fit(study).sobol_indices().total.values()))
    assert total / total.sum() == pytest.approx(1 / 3, abs=0.03)


def grid_study(rates):
    rng = np.random.default_rng(0)

    def objective(trial):
        rate, depth = trial.suggest_float("lr", 0.001, 1), trial.suggest_int("depth", 1, 5)
        return (math.log10(rate) + 1.2) ** 2 + 1 / depth + rng.normal(0, 0.01)

    sampler = optuna.samplers.GridSampler({"lr": rates, "depth": [1, 2, 3, 4, 5]}, 0)
    return studies.run(objective, 5 * len(rates), sampler=sampler)


@pytest.mark.parametrize(
    ("rates", "scale"), [([0.001, 0.01, 0.1, 1], "log"), ([0.2, 0.4, 0.6, 1], "linear")]
)
def test_a_full_grid_gives_its_exact_means_at_its_own_values(rates, scale):
    study = grid_study(rates)
    curve = optuna_pdp.fit(study).partial_dependence("lr")
    means = [np.mean([t.value for t in study.trials if t.params["lr"] == r]) for r in rates]
    assert (list(curve.grid[0]), curve.mean) == (rates, pytest.approx(means, abs=1e-9))
    assert optuna_pdp.plot_pdp(study, "lr").layout.xaxis.type == scale


def test_scales_override_and_are_checked():
    study = grid_study([0.001, 0.01, 0.1, 1])
    model = optuna_pdp.fit(study, scales={"lr": "linear", "depth": "categorical"})
    assert optuna_pdp.plot_pdp(model, "lr").layout.xaxis.type == "linear"
    assert optuna_pdp.plot_pdp(model, "depth").layout.xaxis.ticktext[0] == "1<br>n=4"
    sizes = studies.run(lambda t: math.log(t.suggest_categorical("n", [4, 64, 16])), 20)
    line = optuna_pdp.fit(sizes, scales={"n": "log"}, surrogate="gp_fitc")
    assert line.predict([{"n": 8}]) == pytest.approx(math.log(8), abs=0.15)
    with pytest.raises(ValueError, match="Did you mean 'depth'"):
        optuna_pdp.fit(study, scales={"dept": "log"})
    with pytest.raises(ValueError, match="needs positive numbers"):
        optuna_pdp.fit(studies.of_function(abs, "x", 20, low=-1), scales={"x": "log"})


def test_a_nuisance_is_averaged_evenly_and_gets_no_importance():
    def objective(trial):
        trial.suggest_int("seed", 0, 9999)
        level = [0.5, 0.9, 0.0, 0.7, 0.4][trial.suggest_int("fold", 0, 4)]
        return (trial.suggest_float("x", 0, 1) - 0.3) ** 2 + level

    study = studies.run(objective, 80, sampler=optuna.samplers.TPESampler(seed=0))
    plain = optuna_pdp.fit(study)
    assert plain.params == ["fold", "seed", "x"]
    assert studies.noted(plain)[LIKE_A_NUISANCE] == {"items": ["fold", "seed"]}
    model = optuna_pdp.fit(study, nuisance=["fold", "seed"])
    assert list(model.good_ranges()) == model.params == ["x"]
    assert model.predict([{"x": 0.3, "fold": 1}, {"x": 0.6}]) == pytest.approx(
        [0.5, 0.59], abs=0.03
    )
    evaluator = optuna_pdp.SobolImportanceEvaluator(nuisance=["fold", "seed"])
    assert optuna.importance.get_param_importances(study, evaluator=evaluator) == {"x": 1}
    with pytest.raises(ValueError, match="nuisance"):
        model.partial_dependence("fold")

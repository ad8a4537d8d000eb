"""One tolerance, one pick and one number for each thing."""

import numpy as np
import optuna
import pytest

import optuna_pdp
from tests import studies
from tests.advice.objectives import tube, tube_results

SEEDS = range(4)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_hopeless_choice_does_not_inflate_the_tolerance(seed):
    def objective(trial):
        level = {"a": 0.96, "b": 0.93, "c": 0.4}[trial.suggest_categorical("model", "abc")]
        return level - 0.01 * trial.suggest_int("lossy", 0, 1) + noise(0, 0.0005)

    noise = np.random.default_rng(seed).normal
    model = optuna_pdp.fit(studies.run(objective, 45, seed=seed, direction="maximize"))
    assert model.tolerance < 0.003
    for good in (model.recommend().leeway["lossy"], model.good_ranges()["lossy"]):
        assert (good.low, good.high, good.matters) == (0, 0, True)


def test_a_little_noise_on_a_full_grid_makes_no_parameter_matter():
    grid = {"kind": ["a", "b", "c"], "lossy": [0, 1], "idle": [1, 2, 3, 4, 5]}

    def objective(trial):
        kind, lossy = (trial.suggest_categorical(name, grid[name]) for name in ("kind", "lossy"))
        trial.suggest_int("idle", 1, 5)
        return {"a": 0.97, "b": 0.94, "c": 0.5}[kind] - 0.012 * lossy + noise(0, 0.001)

    alarms = 0
    for seed in range(10):
        noise, sampler = np.random.default_rng(seed).normal, optuna.samplers.GridSampler(grid, 0)
        model = optuna_pdp.fit(studies.run(objective, 30, sampler=sampler, direction="maximize"))
        alarms += model.recommend().leeway["idle"].matters
    assert alarms <= 1


def test_the_tolerance_is_at_least_half_the_scatter_of_a_run():
    models = [
        optuna_pdp.fit(studies.of_function(lambda x: x, "x", 150, noise=0.2, seed=s)) for s in SEEDS
    ]
    assert np.mean([model.tolerance for model in models]) == pytest.approx(0.1, rel=0.25)


def test_among_orders_of_magnitude_it_is_a_ratio_at_the_recommendation():
    study = studies.of_function(lambda x: 10 ** (6 * x), "x", 60)
    model, median = optuna_pdp.fit(study), np.median([trial.value for trial in study.trials])
    expected = (median / study.best_value) ** 0.05 - 1
    assert model.tolerance / model.recommend().mean == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("tolerance", [-1, "small", np.nan, True])
def test_a_bad_tolerance_is_named(tolerance, mixed_study):
    with pytest.raises(ValueError, match="tolerance"):
        optuna_pdp.fit(mixed_study, tolerance=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("surrogate", ["auto", "gp_fitc"])
def test_on_pure_noise_it_is_the_best_trial_with_a_warning(surrogate):
    for seed in range(10):
        study = studies.of_function(lambda x, y, z: 0, "xyz", 60, noise=1, seed=seed)
        with pytest.warns(UserWarning, match="trust"):
            chosen = optuna_pdp.fit(study, surrogate=surrogate).recommend()
        assert chosen.params == study.best_params


def test_a_fluke_is_passed_over_and_proposed_as_a_rerun():
    for seed in SEEDS:
        study = studies.of_function(lambda x: 3 * (x - 0.3) ** 2, "x", 90, noise=0.15, seed=seed)
        ranges = study.trials[0].distributions
        value = study.best_value - 0.01
        study.add_trial(optuna.create_trial(params={"x": 0.75}, distributions=ranges, value=value))
        model = optuna_pdp.fit(study)
        assert model.recommend().params["x"] == pytest.approx(0.3, abs=0.2)
        assert {"x": 0.75} in model.promising_trials()


def test_repeats_of_a_diverged_setting_do_not_prove_that_runs_are_exact():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return rng.uniform(1e5, 1e6) if x > 0.96 else (x - 0.4) ** 2 + rng.normal(0, 0.03)

    rng, study = np.random.default_rng(0), studies.run(None, 0)
    for _ in range(4):
        study.enqueue_trial({"x": 0.98})
    study.optimize(objective, n_trials=70)
    model = optuna_pdp.fit(study)
    assert model.recommend().mean == pytest.approx(0, abs=0.03)
    assert "same again" not in str(model.summary())


@pytest.mark.parametrize("noise", [0, 0.05])
def test_the_recommendation_has_one_interval_and_one_star(noise):
    study = studies.of_function(lambda *x: sum((v - 0.5) ** 2 for v in x), "abc", 60, noise=noise)
    model = optuna_pdp.fit(study)
    chosen = model.recommend()
    assert np.ravel(model.predict_interval(chosen.params)) == pytest.approx(
        [chosen.lower, chosen.upper]
    )
    [star] = studies.traces(optuna_pdp.plot_pdp(model, "a"), "Recommended")
    assert star.x == pytest.approx((chosen.params["a"],))


def test_the_evaluator_gives_the_models_importances():
    study = studies.of_function(lambda a, b, c: a + 2 * b * b, "abc", 40, noise=0.2)
    found = optuna.importance.get_param_importances(
        study, evaluator=optuna_pdp.SobolImportanceEvaluator()
    )
    own = {name: one.value for name, one in optuna_pdp.fit(study).importances().items()}
    assert found == pytest.approx(own)


def test_among_the_best_follows_the_direction_of_an_objective_given_as_a_function():
    def objective(trial):
        x, low, high = (trial.suggest_float(name, 0, 1) for name in ("x", "low", "high"))
        return 5 * x + x * high + (1 - x) * low, x

    study = studies.run(objective, 80, directions=["maximize", "minimize"])
    evaluator = optuna_pdp.SobolImportanceEvaluator(among="best")
    found = evaluator.evaluate(study, target=lambda trial: trial.values[0])
    assert found["high"] > 5 * found["low"]


def test_no_trial_beats_the_recommendation_in_every_objective():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return (x - 0.5) ** 2 + noise(0, 0.05), x + noise(0, 0.2)

    for seed in SEEDS:
        noise = np.random.default_rng(seed).normal
        study = studies.run(objective, 80, seed=seed, directions=["minimize"] * 2)
        chosen = optuna_pdp.fit(study, target=0).recommend()
        assert chosen.trial_number in {trial.number for trial in study.best_trials}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_every_retuned_panel_reaches_the_recommended_mass(seed):
    model = optuna_pdp.fit(tube(seed), target="mass")
    chosen = model.recommend()
    assert tube_results(**chosen.params)[2] <= 0
    for name in model.params:
        curve = model.partial_dependence(name, average_over="retuned")
        assert 0.96 <= np.nanmin(curve.mean) <= 1.08 * chosen.mean  # By brute force it is 0.97.


def test_a_bound_that_only_a_lucky_run_met_is_not_promised():
    def objective(trial):
        trial.set_user_attr("time", 10 + (x := trial.suggest_float("x", 0, 1)) + noise(0, 0.3))
        return (x - 0.8) ** 2

    noise = np.random.default_rng(0).normal
    study = studies.run(objective, 80)
    quickest = sorted(trial.user_attrs["time"] for trial in study.trials)[1]
    model, bound = optuna_pdp.fit(study), {"time": (None, quickest)}
    with pytest.raises(ValueError, match="Nearest is trial"):
        model.recommend(subject_to=bound)
    assert model.promising_trials(subject_to=bound) == []


@pytest.fixture(scope="module")
def oven():
    """The best heat is 30 + 50 × the damp. Gas is better than coal by 0.3."""

    def objective(trial):
        damp, heat = trial.suggest_float("damp", 0, 1), trial.suggest_float("heat", 20, 90)
        is_coal = trial.suggest_categorical("fuel", ["gas", "coal"]) == "coal"
        fans = trial.suggest_int("fans", 1, 5)
        return ((heat - 30 - 50 * damp) / 25) ** 2 + damp + 0.3 * is_coal + 0.5 / fans

    return optuna_pdp.fit(studies.run(objective, 90))


@pytest.mark.parametrize(
    ("given", "best"),
    [
        ({"damp": 0.7}, {"damp": 0.7, "fuel": "gas", "fans": 5}),
        ({"damp": (0.4, 0.6), "fuel": "coal"}, {"damp": 0.4, "fuel": "coal", "fans": 5}),
        ({"damp": 0.2, "fans": [1, 3], "fuel": ["coal"]}, {"damp": 0.2, "fuel": "coal", "fans": 3}),
        ({"damp": 0.5, "fans": (None, 2.5)}, {"damp": 0.5, "fuel": "gas", "fans": 2}),
    ],
)
def test_a_parameter_can_be_given(oven, given, best):
    chosen = oven.recommend(subject_to=given)
    assert chosen.params == best | {"heat": pytest.approx(30 + 50 * best["damp"], abs=2)}
    assert (chosen.leeway["damp"].low, chosen.leeway["fans"].high) == (best["damp"], best["fans"])
    batch = oven.promising_trials(3, subject_to=given)
    assert len(batch) == 3
    assert all(
        params["damp"] >= best["damp"] and params["fans"] <= best["fans"] for params in batch
    )


@pytest.mark.parametrize("given", [{"damp": 2}, {"fuel": "oil"}, {"fans": 2.5}, {"fans": []}])
def test_a_value_that_a_parameter_cannot_have_is_named(oven, given):
    with pytest.raises(ValueError, match=next(iter(given))):
        oven.recommend(subject_to=given)


def test_a_given_parameter_brings_its_branch(mixed_study):
    chosen = optuna_pdp.fit(mixed_study).recommend(subject_to={"depth": 4})
    assert (chosen.params["kind"], chosen.params["depth"]) == ("tree", 4)


@pytest.mark.parametrize(("limit", "least"), [(0.25, 0.15), (-0.2, 0.6)])
def test_a_bound_on_a_constraint_replaces_its_limit(limit, least):
    model = optuna_pdp.fit(studies.constrained(), target="cost")
    assert least <= model.recommend(subject_to={"0": (None, limit)}).params["x"] < least + 0.03


def test_a_design_gets_advice_between_its_levels_but_a_mixture_stays_whole():
    import pandas as pd

    a, b = np.reshape(np.meshgrid(*[[-1.5, -0.5, 0.5, 1.5, 2.5]] * 2), (2, -1))
    grid = pd.DataFrame({"a": a, "b": b, "y": a**2 + (b - 1) ** 2})
    model = optuna_pdp.fit(optuna_pdp.study_from_table(grid, target="y", direction="minimize"))
    assert model.promising_trials()[0] == pytest.approx({"a": 0, "b": 1}, abs=0.1)
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 30)
    blend = pd.DataFrame(shares, columns=list("abc")).assign(y=shares @ [1, 2, 3])
    study = optuna_pdp.study_from_table(blend, target="y", direction="maximize", params=list("abc"))
    assert sum(optuna_pdp.fit(study).recommend().params.values()) == pytest.approx(1)

"""The noise that a user gives, and a tolerance from an attribute."""

import json
import math
import re
import warnings
from dataclasses import replace

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from scipy import stats

import optuna_pdp
from optuna_pdp._analysis.detail import detailed_losses
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.related import objective_model
from optuna_pdp._preprocessing.noise import REPEATS_DIFFER, REPEATS_SCATTER_MORE
from optuna_pdp._surrogates.gp.warp_search import KnownNoise, WarpedObjective
from tests.studies import noted, of_function, run

GRID = [{"x": x} for x in np.linspace(0.05, 0.95, 19)]
TRUTH = (np.linspace(0.05, 0.95, 19) - 0.3) ** 2
LUCK = re.compile("luck|nois|fluke|another run|repeat the best", re.IGNORECASE)


def study_of(xs, values, errors=None, **arguments):
    study = optuna.create_study(**arguments)
    for index, (x, value) in enumerate(zip(xs, values, strict=True)):
        attributes = {} if errors is None or errors[index] is None else {"sem": errors[index]}
        trial = optuna.trial.create_trial(
            params={"x": float(x)},
            distributions={"x": FloatDistribution(0, 1)},
            value=float(value),
            user_attrs=attributes,
        )
        study.add_trial(trial)
    return study


def bowl(seed, errors=(0.01, 0.3), factor=1.0, n_trials=50):
    """The truth is (x - 0.3)² times the factor. Each run has one of the errors, at random."""
    rng = np.random.default_rng(seed)
    xs = rng.random(n_trials)
    deviations = rng.choice(errors, n_trials)
    values = factor * ((xs - 0.3) ** 2 + rng.normal(0, deviations))
    direction = "minimize" if factor > 0 else "maximize"
    return study_of(xs, values, (abs(factor) * deviations).tolist(), direction=direction)


def error_of(model, truth=TRUTH):
    return np.sqrt(np.mean((model.predict(GRID) - truth) ** 2))


# A noise above zero


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1.0, -1e6])
def test_flukes_are_not_recommended(factor):
    models = [optuna_pdp.fit(bowl(seed, factor=factor), noise="sem") for seed in range(10)]
    assert sum(abs(model.recommend().params["x"] - 0.3) < 0.12 for model in models) >= 9
    assert all(error_of(model, factor * TRUTH) < 0.025 * abs(factor) for model in models)


@pytest.mark.parametrize("n_trials", [50, pytest.param(400, marks=pytest.mark.slow)])
def test_a_few_wild_runs_cost_neither_the_fit_nor_its_trust(n_trials):
    model = optuna_pdp.fit(bowl(0, [0.02] * 7 + [3.0], n_trials=n_trials), noise="sem")
    assert error_of(model) < 0.02
    assert model.cv_r2 > 0.7
    assert model.tolerance < 0.02


def test_a_run_with_an_absurd_error_has_no_say():
    xs = np.linspace(0, 1, 30)
    values = np.append((xs - 0.3) ** 2, -0.2)
    model = optuna_pdp.fit(study_of([*xs, 0.9], values, [0.01] * 30 + [1e200]), noise="sem")
    assert error_of(model) < 0.01
    assert model.cv_r2 > 0.9
    assert model.recommend().params["x"] == pytest.approx(0.3, abs=0.05)


def test_the_warp_does_not_turn_noise_into_a_bias():
    models = [optuna_pdp.fit(bowl(seed, [0.1]), noise=0.1) for seed in range(12)]
    bias = np.mean([model.predict(GRID[:10]) - TRUTH[:10] for model in models])
    assert abs(bias) < 0.015  # three standard errors


def test_the_gradient_with_a_known_noise_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    noise = KnownNoise(rng.random(20), 0.2 * rng.random(20))
    objective = WarpedObjective(
        rng.random((20, 1)), rng.random(20), np.array([False]), None, known_noise=noise
    )
    point = np.array([0.3, 0.2, -2.0, -2.0, -1.5, -0.5, 0.4])
    slopes = [
        (objective(point + step, 1.5).value - objective(point - step, 1.5).value) / 2e-5
        for step in 1e-5 * np.eye(len(point))
    ]
    np.testing.assert_allclose(objective(point, 1.5).gradient, slopes, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("log_target", [False, True])
def test_the_noise_is_in_the_users_units_on_a_log_scale(log_target):
    rng = np.random.default_rng(0)
    xs = rng.random(60)
    truth = 1e-4 * np.exp(9 * xs)
    errors = truth * rng.choice([0.01, 0.3], 60)
    study = study_of(xs, truth + rng.normal(0, errors), errors.tolist())
    model = optuna_pdp.fit(study, noise="sem", log_target=log_target)
    expected = [1e-4 * math.exp(9 * point["x"]) for point in GRID]
    np.testing.assert_allclose(model.predict(GRID), expected, rtol=0.03)


def test_the_intervals_of_new_runs_follow_the_noise():
    rng = np.random.default_rng(0)
    xs = rng.random(80)
    errors = 0.02 + 0.2 * xs
    study = study_of(xs, 5 + xs + rng.normal(0, errors), errors.tolist())
    model = optuna_pdp.fit(study, noise="sem")
    places = np.array([0.2, 0.9, xs[0], xs[1]])  # two are untried
    lower, upper = model.predict_interval([{"x": x} for x in places])
    ratios = (upper - lower) / (2 * 1.96 * (0.02 + 0.2 * places))
    assert (ratios > 0.95).all() and (ratios < 1.5).all()


def test_a_tiny_noise_is_nearly_none():
    study = of_function(lambda x, y: x + 0.3 * math.sin(900 * y), "xy", 50)
    recommendation = optuna_pdp.fit(study, noise=1e-6).recommend()
    assert recommendation.trial_number == study.best_trial.number
    assert recommendation.lower == pytest.approx(study.best_value, abs=1e-5)


def test_a_fluke_neither_wins_a_comparison_nor_stops_the_study():
    xs = np.append(np.linspace(0, 0.1, 6), np.linspace(0.55, 1, 10))
    values = np.append((xs - 0.3) ** 2 + 1, 0.2)
    study = study_of([*xs, 0.93], values, [0.001] * 16 + [0.8])
    model = optuna_pdp.fit(study, noise="sem")
    assert model.compare(16, 5).gain.value == pytest.approx(0.63**2 - 0.2**2, abs=0.03)
    assert model.outlook().gain.upper > 0.02


def test_a_huge_error_does_not_hide_a_divergence():
    xs = np.linspace(0, 1, 40)
    values = np.where(xs > 0.85, 1e4 * (1 + xs), 2 - xs)
    study = study_of(xs, values, np.where(xs > 0.85, values, 0.01).tolist())
    model = optuna_pdp.fit(study, noise="sem")
    assert model.predict({"x": 0.95})[0] > 1.8
    lower, upper = model.predict_interval({"x": 0.5})
    assert upper - lower < 0.5


def test_the_noise_moves_with_a_change_by_a_factor():
    rng = np.random.default_rng(0)
    xs = rng.random(80)
    truth = np.exp(5 * xs) * np.where(np.arange(80) < 40, 100, 1)
    study = study_of(xs, truth * rng.normal(1, 0.05, 80), (0.05 * truth).tolist())
    model = optuna_pdp.fit(study, noise="sem")
    lower, upper = model.predict_interval({"x": xs[0]})
    assert upper - lower == pytest.approx(2 * 1.96 * 0.05 * np.exp(5 * xs[0]), rel=0.4)


def test_pruned_trials_need_no_attribute():
    def objective(trial):
        value = (trial.suggest_float("x", 0, 1) - 0.3) ** 2
        for step in range(5):
            trial.report(value + 1 / (1 + step), step)
            if step == 1 and value > 0.1:
                raise optuna.TrialPruned
        trial.set_user_attr("sem", 0.01)
        return value + 0.2

    model = optuna_pdp.fit(run(objective, 30), noise="sem")
    assert model.n_trials == 30
    assert model.recommend().params["x"] == pytest.approx(0.3, abs=0.1)


def repeated(seed, deviation):
    rng = np.random.default_rng(seed)
    xs = np.repeat(rng.random(10), 3)
    return study_of(xs, xs + 1 + rng.normal(0, deviation, 30))


def test_repeats_overrule_a_noise_that_is_too_small():
    model = optuna_pdp.fit(repeated(0, 0.1), noise=0.001)
    assert noted(model)[REPEATS_SCATTER_MORE]["scatter"] == pytest.approx(0.1, rel=0.35)
    recommendation = model.recommend()
    assert recommendation.upper - recommendation.lower > 0.25


@pytest.mark.slow
def test_repeats_seldom_overrule_a_noise_that_is_right():
    models = [optuna_pdp.fit(repeated(seed, 0.1), noise=0.1) for seed in range(60)]
    assert sum(REPEATS_SCATTER_MORE in noted(model) for model in models) <= 3


def two_objectives():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return 100 * x, 1 - x

    return run(objective, 20, directions=["minimize"] * 2)


@pytest.mark.parametrize("noise", [0, 5.0])
def test_another_objective_does_not_inherit_the_noise(noise):
    model = optuna_pdp.fit(two_objectives(), target=0, noise=noise)._target_model
    assert objective_model(model, 1).target.noise is None


def test_what_cannot_use_a_noise_refuses_it():
    study = bowl(0)
    with pytest.raises(ValueError, match="default surrogate"):
        optuna_pdp.fit(study, noise="sem", surrogate="random_forest")
    with pytest.raises(ValueError, match="cannot be set"):
        optuna_pdp.fit(study, noise=0.1, target="failed")
    with pytest.raises(ValueError, match="nuisance"):
        optuna_pdp.fit(study, noise=0, nuisance="x")


# No noise


@pytest.mark.parametrize("surrogate", ["auto", "gp_fitc"])
@pytest.mark.parametrize("factor", [1, -1])
def test_without_noise_the_best_trial_is_recommended_at_its_value(factor, surrogate):
    study = bowl(1, [0.08], factor)
    assert LUCK.search(str(optuna_pdp.fit(study, surrogate=surrogate).summary()))
    model = optuna_pdp.fit(study, noise=0, surrogate=surrogate)
    recommendation = model.recommend()
    assert recommendation.trial_number == study.best_trial.number
    assert recommendation.lower == recommendation.mean == recommendation.upper == study.best_value
    tried = [trial.params for trial in study.trials]
    assert not any(params in tried for params in model.promising_trials())
    gain = model.compare(0).gain
    assert gain.lower == gain.upper == pytest.approx(abs(study.trials[0].value - study.best_value))
    summary = model.summary()
    assert not LUCK.search(f"{summary} {json.dumps(summary.to_dict())}")


@pytest.mark.parametrize("n_trials", [7, 60])
def test_a_study_without_trust_or_noise_hears_nothing_of_luck(n_trials):
    study = bowl(0, [0.001 if n_trials == 7 else 30.0], n_trials=n_trials)
    model = optuna_pdp.fit(study, noise=0)
    assert model.trust == "none"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert model.recommend().trial_number == study.best_trial.number
    assert not LUCK.search(f"{model.summary()} {caught[0].message}")


def test_without_noise_an_unconfirmed_r2_is_not_put_down_to_luck():
    verdict = verdict_of(optuna_pdp.fit(bowl(0, [0.001]), noise=0)._target_model)
    assert not LUCK.search(replace(verdict, is_trusted=False).describe())


def test_without_noise_a_trial_at_the_edge_of_a_constraint_is_feasible_again():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        excess = 0.4 - x + 0.2 * math.sin(900 * x)
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [excess])
        return x

    study = run(objective, 50)
    feasible = [trial for trial in study.trials if trial.system_attrs["constraints"][0] <= 0]
    recommendation = optuna_pdp.fit(study, noise=0).recommend()
    assert recommendation.trial_number == min(feasible, key=lambda trial: trial.value).number
    assert recommendation.p_feasible == 1


def test_repeats_that_differ_contradict_a_noise_of_zero():
    assert REPEATS_DIFFER not in noted(optuna_pdp.fit(repeated(0, 0.0), noise=0))
    study = study_of([*np.linspace(0, 1, 11), 0.5], [*np.linspace(0, 1, 11), 0.52])
    with pytest.warns(UserWarning, match="trial 5"):
        facts = noted(optuna_pdp.fit(study, noise=0))[REPEATS_DIFFER]
    assert facts == {"first": "trial 5", "second": "trial 11", "difference": pytest.approx(0.02)}


# The attribute


@pytest.mark.parametrize("option", ["noise", "tolerance"])
@pytest.mark.parametrize(
    "fault", [None, -0.1, "high", math.nan, math.inf, True, [], [0.5], [0.5, "a"], {"a": 1}]
)
def test_an_unusable_attribute_names_its_trial(option, fault):
    study = study_of([0.1, 0.2, 0.3, 0.4], [1, 2, 3, 4], [0.1, 0.1, fault, 0.1])
    with pytest.raises(ValueError, match=f"{option} .*'sem', but trial 2 "):
        optuna_pdp.fit(study, **{option: "sem"})


@pytest.mark.parametrize("option", ["noise", "tolerance"])
@pytest.mark.parametrize("value", [-1, math.nan, math.inf, True, "", [0.1]])
def test_an_unusable_option_is_refused(option, value):
    with pytest.raises(ValueError, match=f"{option} must be"):
        optuna_pdp.fit(bowl(0), **{option: value})


@pytest.mark.slow
@pytest.mark.parametrize("is_pooled", [False, True])
def test_fold_scores_in_a_database_stand_for_their_standard_error(tmp_path, is_pooled):
    folds = np.random.default_rng(0).normal(np.linspace(2, 1, 12)[:, None], 0.01, (12, 10))
    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path / 'folds.db'}")
    xs = np.linspace(0, 1, 12)
    study_of(xs, folds.mean(axis=1), folds.tolist(), storage=storage, study_name="last")
    study = optuna.load_study(study_name="last", storage=storage)
    if is_pooled:
        study = [study_of([0.05], [1.95], [0.003], study_name="first"), study]
    model = optuna_pdp.fit(study, noise="sem", tolerance="sem")
    storage.engine.dispose()
    errors = stats.sem(folds, axis=1)
    assert model.tolerance == pytest.approx(errors[-1])
    np.testing.assert_allclose(model._target_model.dataset.noise[-12:], errors)


def test_pooled_trials_are_named_by_their_study():
    first = study_of([0.1, 0.2], [1, 2], [0.1, 0.1], study_name="round1")
    second = study_of([0.3, 0.4], [3, 0], [0.1, None], study_name="round2")
    with pytest.raises(ValueError, match="round2, trial 1 does not"):
        optuna_pdp.fit([first, second], noise="sem")
    assert "The best trial (round2, trial 1) gave" in str(optuna_pdp.fit([first, second]).summary())


# Detail that is too fine for the model


def rough_bowl(x, y, roughness):
    """A bowl with a scatter that is seeded by the setting, so that a rerun gives the same."""
    scatter = np.random.default_rng([int(x * 1e12), int(y * 1e12)]).normal(0, roughness)
    return 1 + (x - 0.3) ** 2 + 0.5 * (y - 0.6) ** 2 + scatter


def rough_study(seed, roughness, noise=0.0, sign=1):
    rng = np.random.default_rng(seed)
    study = optuna.create_study(direction="minimize" if sign > 0 else "maximize")
    distributions = dict.fromkeys("xy", FloatDistribution(0, 1))
    for x, y in rng.random((40, 2)).tolist():
        value = sign * (rough_bowl(x, y, roughness) + rng.normal(0, noise))
        study.add_trial(
            optuna.trial.create_trial(
                params={"x": x, "y": y}, distributions=distributions, value=value
            )
        )
    return study


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("roughness", "noise"), [(0.05, 0), (0.005, 0), (0.05, 0.01)])
def test_the_safe_range_of_a_rough_objective_is_true(roughness, noise, sign):
    shares = []
    for seed in range(8):
        model = optuna_pdp.fit(rough_study(seed, roughness, noise, sign), noise=noise)
        recommendation = model.recommend()
        x, y = recommendation.params["x"], recommendation.params["y"]
        leeway = recommendation.leeway["x"]
        moved = [rough_bowl(to, y, roughness) for to in np.linspace(leeway.low, leeway.high, 50)]
        shares.append(np.mean(np.array(moved) - rough_bowl(x, y, roughness) <= model.tolerance))
    assert np.mean(shares) >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_smooth_objective_keeps_its_safe_range(noise):
    models = [optuna_pdp.fit(rough_study(seed, 0, noise), noise=noise) for seed in range(10)]
    leeways = [model.recommend().leeway["x"] for model in models]
    assert sum(leeway.high - leeway.low > 0.1 for leeway in leeways) >= 9


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_draws_of_untried_settings_hold_their_detail(noise):
    is_covered = []
    for seed in range(8):
        model = optuna_pdp.fit(rough_study(seed, 0.05, noise), noise=noise)._target_model
        points = np.random.default_rng(100 + seed).random((50, 2)).tolist()
        rows = model.space.encode([{"x": x, "y": y} for x, y in points])
        lower, upper = np.quantile(detailed_losses(model, rows), [0.025, 0.975], axis=0)
        truth = np.array([rough_bowl(x, y, 0.05) for x, y in points])
        is_covered.append((lower <= truth) & (truth <= upper))
    assert 0.88 < np.mean(is_covered) < 0.995


@pytest.mark.parametrize(
    ("noise", "surrogate"), [(0, "auto"), (0, "random_forest"), (1e-6, "auto")]
)
def test_without_noise_a_tried_setting_is_predicted_at_its_value(noise, surrogate):
    for seed in range(3):
        study = rough_study(seed, 0.05)
        model = optuna_pdp.fit(study, noise=noise, surrogate=surrogate)
        *tried, untried = model.predict([t.params for t in study.trials] + [{"x": 0.5, "y": 0.5}])
        np.testing.assert_allclose(tried, [trial.value for trial in study.trials], atol=1e-6)
        assert untried == pytest.approx(rough_bowl(0.5, 0.5, 0), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_outlook_allows_for_the_detail_of_new_trials(noise):
    n_beyond = 0
    for seed in range(12):
        model = optuna_pdp.fit(rough_study(seed, 0.05, noise), noise=noise)
        best = rough_bowl(**model.recommend().params, roughness=0.05)
        new = min(rough_bowl(**params, roughness=0.05) for params in model.promising_trials(10))
        n_beyond += best - new > model.outlook().gain.upper
    assert n_beyond <= 2

"""Known answers that one plain Gaussian process gets wrong."""

import math

import numpy as np
import optuna
import pytest

import optuna_pdp
from benchmarks.landscapes.judge import is_tame, judge, landscapes, rows_of
from optuna_pdp._preprocessing.transform import CAPPED
from tests import studies


@pytest.mark.slow
def test_the_band_holds_the_truth_on_real_landscapes_under_tpe():
    ours, centroid = [], []
    for land in filter(is_tame, landscapes()):
        for seed in range(20, 24):
            study = land.study("tpe", 80, seed)
            for scores, surrogate in ((ours, "auto"), (centroid, "gp_fitc")):
                model = optuna_pdp.fit(study, surrogate=surrogate)
                found = judge(land, model, rows_of(land, study.trials))
                scores.append((found["coverage"], found["interval"]))
    coverage, interval = np.mean(ours, axis=0)
    assert 0.89 < coverage < 0.99
    assert interval < np.mean(centroid, axis=0)[1]


@pytest.mark.parametrize("surrogate", studies.SURROGATES)
def test_recording_the_same_trials_twice_changes_nothing(surrogate):
    study = studies.of_function(lambda x, y, z: 2 * x, "xyz", 25, noise=0.3)
    once = optuna_pdp.fit(study, surrogate=surrogate)
    study.add_trials(study.trials)
    twice = optuna_pdp.fit(study, surrogate=surrogate)
    assert twice.cv_r2 == once.cv_r2
    first, second = once.partial_dependence("x"), twice.partial_dependence("x")
    np.testing.assert_allclose(second.mean, first.mean)
    if first.upper is not None:
        np.testing.assert_allclose(second.upper, first.upper)


def test_repeats_that_differ_measure_the_noise():
    rng = np.random.default_rng(0)
    study = studies.run(lambda t: t.suggest_int("n", 1, 6) + rng.normal(), 240)
    found = optuna_pdp.fit(study).partial_dependence("n")
    np.testing.assert_allclose(found.mean, found.grid[0], atol=0.35)


@pytest.mark.slow
def test_more_choices_than_inducing_points():
    effects = np.random.default_rng(0).normal(size=200)

    def objective(trial):
        choice = trial.suggest_categorical("c", list(range(200)))
        return effects[choice] + 3 * trial.suggest_float("x", 0, 1) ** 2

    study = studies.run(objective, 1000)
    model = optuna_pdp.fit(study, n_inducing=40)
    found = model.partial_dependence("c")
    truth = effects[list(found.grid[0])] + np.mean([3 * t.params["x"] ** 2 for t in study.trials])
    assert np.corrcoef(found.mean, truth)[0, 1] > 0.99
    assert np.mean((found.lower <= truth) & (truth <= found.upper)) > 0.9
    assert model.sobol_indices().total["c"] == pytest.approx(0.55, abs=0.05)
    assert next(iter(model.ard_importances())) == "c"


@pytest.mark.slow
def test_more_active_parameters_than_inducing_points():
    slopes, names = np.random.default_rng(0).normal(size=50), [f"x{i:02}" for i in range(50)]
    study = studies.of_function(lambda *x: slopes @ x, names, 150, noise=0.1)
    model = optuna_pdp.fit(study, n_inducing=25)
    curves = [model.partial_dependence(name, n_grid=2) for name in names]
    found = [np.diff(curve.mean)[0] / np.ptp(curve.grid[0]) for curve in curves]
    np.testing.assert_allclose(found, slopes, atol=0.15)


@pytest.mark.parametrize("log_target", [False, True])
def test_among_orders_of_magnitude_nearly_as_good_is_a_ratio(log_target):
    def objective(trial):
        factor = 50 if trial.suggest_categorical("kind", ["good", "bad"]) == "bad" else 1
        lr = trial.suggest_float("lr", 1e-5, 1, log=True)
        return factor * 10 ** (0.5 * (math.log10(lr) + 3.5) ** 2)

    model = optuna_pdp.fit(studies.run(objective, 80), log_target=log_target)
    good = model.good_ranges()
    assert good["kind"].choices == ("good",)
    assert good["lr"].best == pytest.approx(3.2e-4, rel=0.2)
    assert good["lr"].high < 0.003
    assert model.notes == []


@pytest.mark.parametrize("band", ["auto", "centroid", "full"])
def test_a_power_law_stays_positive_and_gets_a_log_axis(band):
    study = studies.of_function(lambda b, h: 1e6 / (b * h**3), "bh", 60, low=5, high=60)
    model = optuna_pdp.fit(study)
    found = model.partial_dependence("h", band=band)
    truth = np.mean([1e6 / t.params["b"] for t in study.trials]) / np.array(found.grid[0]) ** 3
    np.testing.assert_allclose(found.mean, truth, rtol=0.05)
    assert (found.lower > 0).all()
    axis = optuna_pdp.plot_pdp(model, band=band).layout.yaxis
    assert (axis.type, axis.title.text) == ("log", "Objective Value")


def test_merely_bad_trials_are_not_capped():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return 9.0 + x if trial.number == 77 else 0.1 + 0.01 * x + 0.5 * np.exp(-40 * x)

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.enqueue_trial({"x": 0.0})
    study.optimize(objective, n_trials=150)
    model = optuna_pdp.fit(study)
    assert model.partial_dependence("x").mean[0] > 0.5
    assert studies.noted(model)[CAPPED] == {"count": 1, "level": pytest.approx(0.6), "bad": "bad"}


def with_a_hole(trial):
    x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
    return np.sin(9 * x) + y


@pytest.mark.slow
@pytest.mark.parametrize("surrogate", ["auto", "random_forest"])
def test_a_high_r2_beside_a_hole_is_no_good_fit_and_the_hole_is_drawn_apart(surrogate):
    study = studies.run(with_a_hole, 250)
    whole = optuna_pdp.fit(study, surrogate=surrogate)
    assert whole.trust == "good"
    assert not studies.traces(optuna_pdp.plot_pdp(whole, "x"), "Supported part")
    model = optuna_pdp.fit(
        study, surrogate=surrogate, trial_filter=lambda t: not 0.2 < t.params["x"] < 0.85
    )
    figure = optuna_pdp.plot_pdp(model, "x")
    assert model.cv_r2 > 0.8
    assert model.trust == "fair"
    [sure], [faint] = (studies.traces(figure, n) for n in ("Supported part", "Partial dependence"))
    assert faint.line.dash == "dot"
    drawn = np.array([x for x, y in zip(sure.x, sure.y, strict=True) if y is not None])
    assert (drawn.min() < 0.1, drawn.max() > 0.9) == (True, True)
    assert not ((drawn > 0.32) & (drawn < 0.73)).any()


def test_egobox_turns_the_default_into_gp_fitc():
    model = optuna_pdp.fit(studies.of_function(np.sin, "x", 12, noise=0.1), backend="egobox")
    assert "gp_fitc" in repr(model)

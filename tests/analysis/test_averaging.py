"""`average_over` and ICE."""

import numpy as np
import optuna
import pytest

import optuna_pdp
from tests import studies


@pytest.fixture(scope="module")
def product():
    study = studies.of_function(lambda x, y: x * y, "xy", 200, low=-1)
    return study, optuna_pdp.fit(study)


def test_a_slice_is_predict_along_that_line(product):
    study, model = product
    trial = study.trials[7]
    found = model.partial_dependence("x", average_over=trial, band="posterior")
    line = model.predict([{**trial.params, "x": x} for x in found.grid[0]])
    np.testing.assert_allclose(found.mean, line, atol=1e-8)
    full = model.partial_dependence("x", average_over=trial, band="full")
    np.testing.assert_allclose(found.upper, full.upper, atol=1e-5)
    assert found.n_trials == 1
    assert "through trial 7" in studies.caption(optuna_pdp.plot_pdp_2d(model, average_over=trial))


def test_ice_fans_out_while_the_mean_stays_flat(product):
    study, model = product
    found = model.partial_dependence("x", ice=True)
    slopes = (found.ice[:, -1] - found.ice[:, 0]) / np.ptp(found.grid[0])
    np.testing.assert_allclose(slopes, [t.params["y"] for t in study.trials], atol=0.02)
    np.testing.assert_allclose(found.ice.mean(axis=0), found.mean, atol=1e-9)
    assert np.ptp(found.mean) < 0.2
    drawn = studies.traces(optuna_pdp.plot_pdp(model, "x", ice=True), "ICE")
    assert len(drawn) == 40
    assert len({line.line.color for line in drawn}) > 20
    number = int(drawn[3].text.split()[1].partition("<")[0])
    np.testing.assert_allclose(drawn[3].y, found.ice[number], atol=1e-9)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_best_is_the_best_tenth(direction):
    study = studies.of_function(lambda x, y: x * y, "xy", 100, direction=direction)
    model = optuna_pdp.fit(study)
    ranked = sorted(study.trials, key=lambda trial: trial.value, reverse=direction == "maximize")
    found = model.partial_dependence("x", average_over="best", n_grid=3)
    slow = [studies.slow_mean(model, [t.params for t in ranked[:10]], x=x) for x in found.grid[0]]
    np.testing.assert_allclose(found.mean, slow, atol=1e-8)
    assert "best 10 trials" in studies.caption(optuna_pdp.plot_pdp(model, average_over="best"))


def test_space_is_uniform_wherever_the_sampler_went():
    sampler = optuna.samplers.TPESampler(seed=0)
    study = studies.of_function(lambda x, y: x * y + y, "xy", 100, sampler=sampler)
    model = optuna_pdp.fit(study)
    ys = [trial.params["y"] for trial in study.trials]
    uniform, over_trials = (
        model.partial_dependence("x", average_over=a) for a in ("space", "trials")
    )
    middle = (min(ys) + max(ys)) / 2
    np.testing.assert_allclose(uniform.mean, (np.array(uniform.grid[0]) + 1) * middle, atol=0.02)
    assert (over_trials.mean < uniform.mean - 0.1).all()


def test_best_needs_a_direction(product):
    model = optuna_pdp.fit(product[0], target=lambda trial: 2 * trial.value)
    with pytest.raises(ValueError, match=r"no direction.*direction="):
        model.partial_dependence("x", average_over="best")

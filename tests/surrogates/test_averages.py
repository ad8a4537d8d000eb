"""Every quick average equals its definition, computed the slow way."""

import functools
import itertools

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import optuna_pdp
from optuna_pdp._surrogates.mixture import Mixture
from tests import studies

MODELS = [(name, "numpy") for name in studies.SURROGATES] + [
    (name, "egobox") for name in ("gp_fitc", "gp_vfe", "gp_moe")
]


def stepped(trial):
    x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0.01, 1, log=True)
    kind = trial.suggest_categorical("kind", ["a", "b", "c"])
    return 5 * (x + np.log10(y) / 2 > 0) + np.sin(3 * x) + 0.3 * (kind == "b")


@functools.cache
def fitted(surrogate, backend):
    study = studies.run(stepped, 220 if backend == "numpy" else 60)
    options = {"backend": backend, "n_inducing": 20} if backend == "egobox" else {}
    model = optuna_pdp.fit(study, surrogate=surrogate, outliers="keep", **options)
    return model, [trial.params for trial in study.trials]


@pytest.mark.parametrize(("surrogate", "backend"), MODELS)
def test_curves_and_surfaces_are_the_mean_of_predict(surrogate, backend):
    model, rows = fitted(surrogate, backend)
    spread = model.predict(rows).std()
    for names in (["x"], ["y"], ["kind"], ["y", "x"], ["kind", "y"]):
        found = model.partial_dependence(names, n_grid=5, ice=True)
        slow = [
            model.predict([{**row, **dict(zip(names, point, strict=True))} for row in rows])
            for point in itertools.product(*found.grid)
        ]
        np.testing.assert_allclose(found.mean.ravel(), np.mean(slow, 1), rtol=0, atol=1e-8 * spread)
        np.testing.assert_allclose(found.ice.reshape(len(rows), -1).T, slow, atol=1e-7)


@pytest.mark.parametrize(("surrogate", "backend"), [m for m in MODELS if m[0].startswith("gp")])
@pytest.mark.parametrize("band", ["centroid", "full", "monte_carlo"])
def test_bands_follow_their_definitions(surrogate, backend, band):
    model, _ = fitted(surrogate, backend)
    regression, rows = model._target_model, model._target_model.dataset.rows
    rows = rows[model._target_model.dataset.best_to_worst]
    if band == "centroid":
        kind = np.bincount(rows[:, 0].astype(int)).argmax()
        rows = np.array([[kind, *rows[:, 1:].mean(axis=0)]])
    if band == "monte_carlo":
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:200]]
    at_grid = [np.where([0, 1, 0], code, rows) for code in np.linspace(0, 1, 4)]
    deviation = np.sqrt([regression.surrogate.variance(x).mean() for x in at_grid])
    found = model.partial_dependence("x", band=band, n_grid=4)
    half_width = 1.96 * regression.units.factor * deviation
    np.testing.assert_allclose(found.upper - found.mean, half_width, rtol=1e-4)
    np.testing.assert_allclose(found.mean - found.lower, half_width, rtol=1e-4)


def test_the_posterior_band_is_the_variance_of_the_mean():
    model, _ = fitted("gp_fitc", "numpy")
    regression = model._target_model
    average = regression.surrogate.average_over(model._target_model.dataset.rows)
    variance = average.variance_of_mean((1,), np.linspace(0, 1, 4)[:, None])
    found, full = (model.partial_dependence("x", band=b, n_grid=4) for b in ("posterior", "full"))
    expected = 1.96 * regression.units.factor * np.sqrt(variance)
    np.testing.assert_allclose(found.upper - found.mean, expected, rtol=1e-6)
    assert (found.upper < full.upper).all()


@pytest.mark.parametrize(
    ("surrogate", "curve", "side"),
    [("ridge", 50, 20), ("random_forest", 30, 30), ("gp_fitc", 30, 20), ("gp_moe", 30, 20)],
)
def test_each_surrogate_has_its_own_grid(surrogate, curve, side):
    model, _ = fitted(surrogate, "numpy")
    assert model.partial_dependence("x").mean.shape == (curve,)
    assert model.partial_dependence(("x", "y")).mean.shape == (side, side)
    assert (model.partial_dependence("x").lower is None) == (not surrogate.startswith("gp"))


def test_the_mixture_under_test_has_several_experts():
    assert isinstance(fitted("gp_moe", "numpy")[0]._target_model.surrogate, Mixture)


def test_ridge_is_scikit_learns_line():
    study = studies.of_function(lambda a, b: 3 * a - b**2, "ab", 40)
    x = np.array([[trial.params[name] for name in "ab"] for trial in study.trials])
    y = np.array([trial.value for trial in study.trials])
    slope = Ridge().fit((x - x.mean(0)) / x.std(0), y).coef_[0]
    found = optuna_pdp.fit(study, surrogate="ridge").partial_dependence("a")
    line = y.mean() + slope * (np.array(found.grid[0]) - x[:, 0].mean()) / x[:, 0].std()
    np.testing.assert_allclose(found.mean, line)


def test_the_forest_averages_all_rows_when_its_trees_see_only_some():
    study = studies.of_function(lambda a, b: a * b, "ab", 1100)
    model, rows = optuna_pdp.fit(study, surrogate="random_forest"), [t.params for t in study.trials]
    found = model.partial_dependence("a", n_grid=3)
    np.testing.assert_allclose(
        found.mean, [studies.slow_mean(model, rows, a=a) for a in found.grid[0]]
    )

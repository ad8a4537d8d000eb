import dataclasses
import logging
import pickle
import random
import signal
import subprocess
import sys

import numpy as np
import optuna
import pytest

import optuna_pdp
from benchmarks.functions import FRIEDMAN, brute_force_curve, friedman_data, study_of
from optuna_pdp._surrogates.base import assign_folds
from tests import studies


@pytest.mark.parametrize(
    ("n_trials", "options"), [(300, {}), (2500, {}), (300, {"n_inducing": 300})]
)
def test_friedmans_curves_are_recovered(n_trials, options):
    x, y = friedman_data(n_trials, 7)
    model = optuna_pdp.fit(study_of(x, y), **options)
    for column, name in enumerate(model.params):
        found = model.partial_dependence(name)
        truth = brute_force_curve(FRIEDMAN, x, column, np.array(found.grid[0]))
        assert np.sqrt(np.mean((found.mean - truth) ** 2)) < 0.02 * y.std()
    assert sum(model.ard_importances()[name] for name in model.params[5:]) < 0.01


def test_every_kind_of_parameter_is_recovered(mixed_study):
    model = optuna_pdp.fit(mixed_study)
    lr, layers, kind = map(model.partial_dependence, ("lr", "layers", "kind"))
    truth = 0.6 * (np.log10(lr.grid[0]) + 3) ** 2
    np.testing.assert_allclose(lr.mean - lr.mean[0], truth - truth[0], atol=0.05)
    np.testing.assert_allclose(np.diff(np.log(lr.grid[0]), 2), 0, atol=1e-9)
    assert layers.grid == ((1, 2, 3, 4, 5),)
    np.testing.assert_allclose(np.diff(layers.mean), 0.3, atol=0.02)
    assert kind.grid == (("linear", "tree", None),)
    assert kind.mean[2] - kind.mean[0] == pytest.approx(1, abs=0.03)
    assert model.ard_importances()["inert"] < 0.01


def test_a_confounded_choice_gets_its_own_effect_and_not_its_raw_mean():
    def objective(trial):
        cheap = trial.suggest_categorical("metal", ["cheap", "dear"]) == "cheap"
        return cheap - 6 * trial.suggest_float("size", 0, 1)

    study = optuna.create_study()
    for cheap, share in np.random.default_rng(0).random((100, 2)).round(3):
        metal, least = ("cheap", 0.3) if cheap > 0.5 else ("dear", 0.0)
        study.enqueue_trial({"metal": metal, "size": least + 0.7 * share})
    study.optimize(objective, n_trials=100)
    raw = [
        np.mean([t.value for t in study.trials if t.params["metal"] == m])
        for m in ("cheap", "dear")
    ]
    cheap, dear = optuna_pdp.fit(study).partial_dependence("metal").mean
    assert raw[0] < raw[1]
    assert cheap - dear == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("surrogate", ["ridge", "gp_fitc", "auto"])
def test_r2_refits_everything_in_each_of_five_folds(surrogate):
    study = studies.of_function(lambda a, b: np.sin(5 * a) + b, "ab", 60, noise=0.3)
    model = optuna_pdp.fit(study, surrogate=surrogate)
    table, values = model._target_model.dataset, [trial.value for trial in study.trials]
    folds = assign_folds(table.rows[table.best_to_worst], 5, 0)[np.argsort(table.best_to_worst)]
    errors = []
    for fold in range(5):
        part = optuna_pdp.fit(
            study, surrogate=surrogate, trial_filter=lambda t, f=fold: folds[t.number] != f
        )
        held_out = [trial for trial in study.trials if folds[trial.number] == fold]
        errors += list(part.predict([t.params for t in held_out]) - [t.value for t in held_out])
    assert model.cv_r2 == pytest.approx(1 - np.mean(np.square(errors)) / np.var(values), abs=2e-3)


def test_log_target_gives_a_geometric_mean():
    study = studies.of_function(lambda a, b: np.exp(4 * a + 2 * b), "ab", 60)
    model = optuna_pdp.fit(study, log_target=True)
    found, mean_b = model.partial_dependence("a"), np.mean([t.params["b"] for t in study.trials])
    np.testing.assert_allclose(found.mean, np.exp(4 * np.array(found.grid[0]) + 2 * mean_b), 0.01)
    np.testing.assert_allclose(found.upper / found.mean, found.mean / found.lower, 1e-5)
    axis = optuna_pdp.plot_pdp(model).layout.yaxis
    assert axis.type == "log"
    assert "geometric mean" in axis.title.text
    with pytest.raises(ValueError, match=r"positive values, but trial \d+"):
        optuna_pdp.fit(studies.of_function(lambda a: a - 0.5, "a", 12), log_target=True)


def test_a_model_is_a_snapshot_that_survives_pickling():
    study = studies.run(studies.mixed, 40)
    model = optuna_pdp.fit(study, target=lambda trial: trial.value, trial_filter=lambda _: True)
    before = model.partial_dependence("lr")
    study.optimize(studies.mixed, n_trials=5)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.n_trials == 40
    np.testing.assert_array_equal(copy.partial_dependence("lr").mean, before.mean)
    with pytest.raises(dataclasses.FrozenInstanceError):
        before.mean = None


@pytest.mark.parametrize("surrogate", studies.SURROGATES)
def test_global_state_is_left_alone(surrogate, mixed_study):
    def state():
        handlers = list(logging.getLogger().handlers)
        return random.getstate(), str(np.random.get_state()), signal.getsignal(2), handlers

    before = state()
    optuna_pdp.fit(mixed_study, surrogate=surrogate).sobol_indices()
    assert state() == before


@pytest.mark.slow
def test_importing_loads_nothing_heavy():
    heavy = (
        "{'egobox', 'optuna_dashboard', 'plotly.colors', 'sklearn', 'scipy.linalg', 'scipy.stats'}"
    )
    script = f"import sys, optuna_pdp; print({heavy} & set(sys.modules), optuna_pdp.dashboard.wsgi)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith("set()")


def test_progress_is_shown_only_on_request(mixed_study, capsys):
    assert optuna_pdp.fit(mixed_study).cv_r2 > 0.9
    assert capsys.readouterr().err == ""
    assert optuna_pdp.fit(mixed_study, show_progress_bar=True).cv_r2 > 0.9
    shown = capsys.readouterr().err
    assert "Fitting" in shown
    assert "5/5" in shown


def test_fit_refuses_a_study_without_completed_trials():
    with pytest.raises(ValueError, match="no completed trial"):
        optuna_pdp.fit(optuna.create_study())

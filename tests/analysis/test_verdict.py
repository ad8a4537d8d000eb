"""When a model is trusted, and when an option is blamed for a worse one."""

import itertools
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import optuna_pdp
from benchmarks.functions import study_of
from optuna_pdp._analysis.diagnostics import Verdict
from optuna_pdp._analysis.related import outcome_model
from tests import studies


def test_a_few_collapses_that_nothing_foretold_do_not_silence_the_advice():
    # A run of examples/loop.py. Its promising trials all did well, so five bad ones decide the R².
    path = Path(__file__).with_name("svm_on_digits.csv")
    model = optuna_pdp.fit(
        optuna_pdp.study_from_table(path, target="accuracy", direction="maximize")
    )
    assert model.trust == "fair"
    params, (images, digits) = model.recommend().params, load_digits(return_X_y=True)
    machine = make_pipeline(PCA(params.pop("components")), SVC(**params))
    assert cross_val_score(machine, images[:400] / 16, digits[:400], cv=3).mean() > 0.94


def of_noise(seed, draw="standard_normal", n_parameters=3, sampler=optuna.samplers.RandomSampler):
    draw, names = getattr(np.random.default_rng(seed), draw), map(str, range(n_parameters))
    return studies.of_function(lambda *_: draw(), [*names], 15 + seed, sampler=sampler(seed=seed))


def of_pruned_noise(seed):
    def objective(trial):
        for name in "abc":
            trial.suggest_float(name, 0, 1)
        curve = rng.normal() + 4 / np.arange(1, 9) + 0.1 * rng.normal(size=8)
        for step, value in enumerate(curve):
            trial.report(value, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    rng = np.random.default_rng(seed)
    return studies.run(objective, 15 + seed, seed=seed, pruner=optuna.pruners.MedianPruner())


NOISE = {
    "normal": of_noise,
    "heavy tails": lambda seed: of_noise(seed, "standard_cauchy"),
    "TPE": lambda seed: of_noise(seed, sampler=optuna.samplers.TPESampler),
    "20 parameters": lambda seed: of_noise(seed, n_parameters=20),
    "pruned": of_pruned_noise,
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", NOISE)
def test_pure_noise_seldom_gets_trust(kind):
    models = (optuna_pdp.fit(NOISE[kind](seed)) for seed in range(60))
    # This decides on trust, and spares the five folds that tell good from fair.
    assert sum(model._target_model.is_trusted for model in models) <= (
        6 if kind == "heavy tails" else 3  # A lone spike on the good side may pass for a peak.
    )


@pytest.mark.parametrize("surrogate", ["auto", "ridge"])
def test_noise_has_no_trust_with_or_without_an_evidence(surrogate):
    levels = {optuna_pdp.fit(of_noise(seed), surrogate=surrogate).trust for seed in range(4)}
    assert levels == {"none"}


@pytest.mark.slow
def test_random_failures_seldom_get_a_cause():
    rng, n_trusted = np.random.default_rng(0), 0
    for seed in range(60):
        study = studies.of_function(
            lambda *x: sum(x) / int(rng.random() > 0.3), "abcd", 30 + seed, seed=seed
        )
        n_trusted += outcome_model(optuna_pdp.fit(study)._target_model, "failed").is_trusted
    assert n_trusted <= 3


@pytest.mark.slow
@pytest.mark.parametrize(("n_trials", "noise", "n_studies"), [(20, 0.3, 12), (260, 1.2, 6)])
def test_the_seed_never_decides_whether_there_is_trust(n_trials, noise, n_studies):
    found = set()
    for index in range(n_studies):
        rng = np.random.default_rng(index)
        x = rng.random((n_trials, 3))
        study = study_of(x, x[:, 0] + noise * rng.normal(size=n_trials))
        found.add(frozenset(optuna_pdp.fit(study, seed=s).trust == "none" for s in range(3)))
    assert found == {frozenset([True]), frozenset([False])}  # The studies lie on both sides.


@pytest.mark.parametrize("sign", [1, -1])
def test_a_central_composite_design_gets_trust_and_its_surface(sign):
    def purity(coded):
        return 91 - (coded - [-0.4, 0.2, 0.5]) ** 2 @ [6, 9, 4] + 2 * coded[:, 0] * coded[:, 1]

    def settings(coded):
        return pd.DataFrame([150, 30, 7] + coded * [20, 10, 1], columns=["heat", "minutes", "ph"])

    star, corners = 8**0.25 * np.eye(3), list(itertools.product((-1, 1), repeat=3))
    design = np.vstack([corners, star, -star, np.zeros((5, 3))])
    direction = "maximize" if sign > 0 else "minimize"
    for rng in map(np.random.default_rng, range(4)):
        table = settings(design).assign(y=sign * rng.normal(purity(design), 0.4))
        model = optuna_pdp.fit(optuna_pdp.study_from_table(table, target="y", direction=direction))
        inside = rng.uniform(-1, 1, (200, 3))
        errors = sign * model.predict(settings(inside).to_dict("records")) - purity(inside)
        assert model.trust != "none"
        assert np.mean(errors**2) < 0.1 * purity(inside).var()


@pytest.mark.slow
@pytest.mark.parametrize(("n_trials", "n_parameters"), [(80, 30), (300, 100)])
def test_a_wide_linear_study_gets_trust(n_trials, n_parameters):
    for rng in map(np.random.default_rng, range(3)):
        x = rng.random((n_trials, n_parameters))
        y = x @ rng.normal(size=n_parameters) + 0.1 * rng.normal(size=n_trials)
        assert optuna_pdp.fit(study_of(x, y))._target_model.is_trusted


@pytest.mark.parametrize(
    ("verdict", "wording"),
    [
        (Verdict(0.919, True), "R² 0.91: good fit"),
        (Verdict(0.799, True), "R² 0.79: fair fit"),
        (Verdict(0.9, True, caveat="unsure"), "R² 0.90: fair fit (unsure)"),
        (Verdict(0.6), "R² 0.60: it may be luck, do not trust this"),
        (Verdict(-7.0), "R² below -1: poor fit, do not trust this"),
    ],
)
def test_the_wording_of_each_verdict(verdict, wording):
    assert verdict.describe(briefly=True) == wording

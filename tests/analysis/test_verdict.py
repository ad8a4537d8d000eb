"""When a model is trusted, and when an option is blamed for a worse one."""

from pathlib import Path

import numpy as np
import optuna
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import optuna_pdp
from tests import studies


def test_a_few_collapses_that_nothing_foretold_do_not_silence_the_advice():
    # A run of examples/loop.py. Its promising trials all did well, so five bad ones decide the R².
    path = Path(__file__).with_name("svm_on_digits.csv")
    model = optuna_pdp.fit(
        optuna_pdp.study_from_table(path, target="accuracy", direction="maximize")
    )
    assert model.trust == "fair"
    assert "do not trust" not in studies.caption(optuna_pdp.plot_pdp(model))
    params, (images, digits) = model.recommend().params, load_digits(return_X_y=True)
    machine = make_pipeline(PCA(params.pop("components")), SVC(**params))
    assert cross_val_score(machine, images[:400] / 16, digits[:400], cv=3).mean() > 0.94


@pytest.mark.parametrize("sampler", [optuna.samplers.RandomSampler, optuna.samplers.TPESampler])
@pytest.mark.parametrize("noise", ["standard_normal", "standard_cauchy"])
def test_pure_noise_gets_no_advice(sampler, noise):
    for seed in range(5):
        draw = getattr(np.random.default_rng(seed), noise)
        study = studies.of_function(
            lambda a, b, c, draw=draw: draw(), "abc", 20 + 10 * seed, sampler=sampler(seed=seed)
        )
        assert "No advice yet." in str(optuna_pdp.fit(study).summary())


def test_an_option_is_blamed_even_if_it_leaves_a_fair_fit():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return (x - 0.3) ** 2 + 0.2 * (trial.number < 50)

    model = optuna_pdp.fit(studies.run(objective, 100), changes="ignore")
    assert 0.5 < model.cv_r2 < 0.8
    [note] = model.notes
    assert note.endswith('Drop changes="ignore".')
    assert "Next: change that option" in str(model.summary())


def test_it_says_so_if_a_straight_line_predicts_better():
    model = optuna_pdp.fit(studies.of_function(lambda *x: sum(x), "abcdefghijkl", 18))
    [note] = model.notes
    assert "ridge regression predicts these trials better" in note

"""The summary gives the true reason for what it passes over, and else none."""

import numpy as np
import optuna

import optuna_pdp
from optuna_pdp._advice.incumbent import Reason, incumbent_of
from optuna_pdp._summary.disagreement import BEST_IS_CUT_OFF
from tests import studies


def words_of(model):
    return " ".join(str(model.summary()).split())


def test_the_recommended_trial_is_not_said_to_be_passed_over():
    def objective(trial):
        speed = 10 ** trial.suggest_float("log_speed", -2, 1)
        for epoch in range(20):
            value = 1 + 0.1 / speed * np.exp(-epoch / 2) + 1e-3 * rng.random()
            trial.report(value, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    n_unchecked = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        model = optuna_pdp.fit(studies.run(objective, 60, seed=seed))
        if model.trust != "none" and incumbent_of(model._advisor(None)).reason is Reason.UNCHECKED:
            n_unchecked += 1
            assert f"Trial {model.recommend().trial_number} gave" not in words_of(model)
    assert n_unchecked


def test_a_value_that_was_cut_off_is_said_to_be_so():
    def objective(trial):
        is_late = trial.number >= 30
        size = trial.suggest_float("size", 0, 4 if is_late else 10)
        if is_late:
            trial.suggest_float("added", 0, 1)
        return -size

    words = words_of(optuna_pdp.fit(studies.run(objective, 60)))
    assert "outside the ranges that the study declares now" in words
    assert BEST_IS_CUT_OFF.template.rpartition("{best}")[2] in words

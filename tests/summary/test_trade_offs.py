"""Which columns the table of several objectives has, and which trial is its compromise."""

import numpy as np
import pytest

import optuna_pdp
from tests import studies


def table_of(summary):
    [chapter] = summary._unabridged
    return {row[0]: row[1:] for row in chapter.parts[0].table}


def test_an_objective_without_trust_gets_no_column():
    noise = np.random.default_rng(0).normal

    def objective(trial):
        return trial.suggest_float("x", 0, 1), noise()

    study = studies.run(objective, 60, directions=["minimize"] * 2, names=["cost", "luck"])
    summary = optuna_pdp.fit(study, target="cost").summary()
    assert [heading for heading in table_of(summary)[""] if "For" in heading] == ["For cost"]
    assert summary.to_dict()["objectives"][1]["recommendation"] is None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_the_compromise_under_a_noisy_bound_is_no_lucky_trial(seed):
    noise = np.random.default_rng(seed).normal

    def objective(trial):
        size = trial.suggest_float("size", 0, 1)
        balance = trial.suggest_float("balance", 0, 1)
        trial.set_user_attr("seconds", size + 0.1 * noise())
        return 3 - size + balance, 3 - size - balance

    study = studies.run(objective, 150, seed=seed, directions=["minimize"] * 2)
    summary = optuna_pdp.fit(study, target=0).summary(subject_to={"seconds": (None, 0.6)})
    compromise = summary.to_dict()["compromise"]
    assert compromise["params"]["size"] < 0.6  # so most of its reruns keep the bound
    assert str(compromise["trial_number"]) in table_of(summary)["Trial"]

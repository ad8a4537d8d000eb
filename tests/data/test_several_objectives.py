"""What is a penalty where a study has several objectives."""

import math

import numpy as np
import pytest

from tests import studies
from tests.data.tools import read

SIZES = {"a": 3.0, "b": 5.0, "c": 8.0, "d": 12.0, "e": 20.0, "f": 25.0, "giant": 400.0}


@pytest.mark.parametrize("bonus", [0.1, 0.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_size_far_from_the_others_is_a_result(bonus, seed):
    def objective(trial):
        name = trial.suggest_categorical("net", list(SIZES))
        return trial.suggest_float("x", 0.8, 0.85) + bonus * (name == "giant"), SIZES[name]

    trials = read(studies.run(objective, 60, seed=seed, directions=["maximize", "minimize"]))
    assert not trials.failed.any()
    assert np.isfinite(trials.outcomes.values).all()


@pytest.mark.parametrize("crash", [(0, 1e9), (-1e9, 1e9), (-1e9, 0), (-math.inf, 0), (0, math.inf)])
def test_no_part_of_what_a_crash_returns_is_a_result(crash):
    def objective(trial):
        x, y = trial.suggest_float("x", 0.1, 1), trial.suggest_float("y", 1, 9)
        return crash if y > 7 else (x, x + y)

    study = studies.run(objective, 50, directions=["maximize", "minimize"])
    has_crashed = [trial.params["y"] > 7 for trial in study.trials]
    trials = read(study)
    assert trials.failed.tolist() == has_crashed
    for objective_values in trials.outcomes.values.T:
        assert (~np.isfinite(objective_values)).tolist() == has_crashed

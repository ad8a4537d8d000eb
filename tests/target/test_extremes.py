import numpy as np
import pytest

import optuna_pdp
from tests import studies


def with_divergence(n_trials, every, size, direction="minimize"):
    sign = 1 if direction == "minimize" else -1

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        diverged = size * (1 + 1e-3 * x)  # no two alike, or they would be a penalty
        return sign * (diverged if trial.number % every == every - 1 else (x - 0.5) ** 2)

    return studies.run(objective, n_trials, direction=direction)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
@pytest.mark.parametrize(
    ("n_trials", "every", "size"),
    [(200, 70, 500), (20, 20, 1e4), (20, 10, 1e3), (100, 5, 1e10), (60, 30, 1e300)],
)
def test_huge_losses_are_capped_and_counted(n_trials, every, size, direction):
    model = optuna_pdp.fit(with_divergence(n_trials, every, size, direction))
    assert np.abs(model.partial_dependence("x").mean).max() < 0.6
    figure = optuna_pdp.plot_pdp(model)
    assert np.ptp(figure.layout.yaxis.range) < 1.5
    assert f"Capped {n_trials // every} diverged" in studies.caption(figure)
    assert any('outliers="keep"' in note for note in model.notes)


def test_keep_keeps_them():
    model = optuna_pdp.fit(with_divergence(100, 5, 1e10), outliers="keep")
    assert model.partial_dependence("x").mean.mean() > 1e9
    assert model.notes == []


def test_a_steep_function_that_fits_well_is_not_capped():
    assert optuna_pdp.fit(studies.of_function(lambda x: np.exp(25 * x), "x", 150)).notes == []


def test_the_good_side_is_never_capped():
    model = optuna_pdp.fit(with_divergence(100, 100, -50))
    assert model.notes == []


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_diverged_trial_makes_no_parameter_important(seed):
    def objective(trial):
        x, *_ = (trial.suggest_float(name, 0, 1) for name in "xabc")
        return 50 if trial.number == 10 else np.exp(-12 * x) + 0.05 * x

    model = optuna_pdp.fit(studies.run(objective, 60, seed=seed))
    assert model.sobol_indices().first["x"] > 0.97
    assert "trial 10 alone" in model.notes[0]

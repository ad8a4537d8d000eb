import numpy as np
import pytest

import optuna_pdp
from tests import studies


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_it_beats_one_gp_on_a_diagonal_step(seed):
    def step(a, b):
        return 3.0 * (a + b > 1) + np.sin(3 * a)

    study = studies.of_function(step, "ab", 400, noise=0.05, seed=seed)
    a, b = np.random.default_rng(5).random((2, 4000))
    points = [{"a": first, "b": second} for first, second in zip(a, b, strict=True)]
    one, mixture = (
        np.mean((optuna_pdp.fit(study, surrogate=name).predict(points) - step(a, b)) ** 2)
        for name in ("gp_fitc", "gp_moe")
    )
    assert mixture < 0.5 * one
    assert 1 - mixture / step(a, b).var() > 0.97


def test_on_a_smooth_function_it_is_one_gp():
    study = studies.of_function(lambda a, b: np.sin(4 * a) + b**2, "ab", 200, noise=0.05)
    points = [trial.params for trial in study.trials]
    one, mixture = (optuna_pdp.fit(study, surrogate=name) for name in ("gp_fitc", "gp_moe"))
    np.testing.assert_array_equal(mixture.predict(points), one.predict(points))

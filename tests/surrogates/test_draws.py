"""Drawn functions, against the closed forms of the models that they are drawn from."""

from dataclasses import replace

import numpy as np
import pytest

from optuna_pdp._surrogates.base import Marginal, TrainingData
from optuna_pdp._surrogates.gp.fit import fit_auto
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.posterior import Posterior
from tests.surrogates.test_gp import data

CATEGORICAL = np.array([False, False, True])


def many(surrogate, x):
    """From several sets of features, since the draws of one share its errors."""
    return np.vstack([surrogate.draws(400, seed)(x) for seed in range(0, 200, 10)])


@pytest.mark.parametrize("nu", [2.5, 1.5])
@pytest.mark.parametrize(
    ("inverse_lengthscale", "noise", "n_inducing"), [(2.0, 0.05, 15), (0.15, 1e-5, 40)]
)
def test_mean_and_covariance_are_the_posteriors(nu, inverse_lengthscale, noise, n_inducing):
    x, y = data(50)
    kernel = Kernel(
        inverse_lengthscale * np.array([1, 0.5, 0.7]), CATEGORICAL, 30.0, noise, 0.3, nu=nu
    )
    kernel = replace(kernel, input_warp=np.array([2.0, -1.0, 0.0]) if nu == 1.5 else None)
    posterior, new = Posterior(kernel, x[:n_inducing], x[:40], y[:40], "fitc"), x[40:]
    cross = kernel.correlation(new, posterior.inducing)
    expected = posterior.covariance(kernel.correlation(new, new), cross, cross)
    draws, scales = many(posterior, new), np.sqrt(np.outer(*[expected.diagonal()] * 2))
    np.testing.assert_allclose(draws.mean(axis=0), posterior.predict(new), atol=1e-6)
    np.testing.assert_allclose(np.cov(draws.T) / scales, expected / scales, atol=0.15)
    one_set = posterior.draws(2000, 0)(new).var(axis=0) / expected.diagonal()
    assert 0.4 < one_set.min() <= one_set.max() < 2


def crowded():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.random((200, 2)), rng.integers(60, size=200)])
    y = rng.normal(size=60)[x[:, 2].astype(int)] + x[:, 0] + 0.5 * rng.normal(size=200)
    return TrainingData(x, y, np.array([0, 0, 60]))


def skewed():
    x, y = data(60)
    return TrainingData(x, np.exp(2 * y), np.array([0, 0, 3]), is_multiplicative=True)


def results_of_runs(model, x):
    """The model's latent draws, each with the noise of one run, through the link of a run."""
    latent = many(replace(model, link=lambda z: z), x)
    noise = np.random.default_rng(0).normal(0, np.sqrt(model.process.run_variance(x)), latent.shape)
    return model.link.of_a_run(latent + noise)


@pytest.mark.parametrize("of_a_run", [False, True])
@pytest.mark.parametrize("make_data", [crowded, skewed])
def test_the_default_models_draws_fill_its_intervals(make_data, of_a_run):
    model, x = fit_auto(make_data()), make_data().x[:20] * [0.9, 0.8, 1]
    lower, upper = model.interval(x, of_a_run)
    draws = results_of_runs(model, x) if of_a_run else many(model, x)
    assert [np.mean(draws < lower), np.mean(draws > upper)] == pytest.approx([0.025] * 2, abs=0.01)


def test_draws_average_the_context_and_a_base_changes_no_value():
    model, base = fit_auto(skewed()), skewed().x[:7, :2]
    marginal = Marginal(model, np.arange(3.0)[:, None])
    x = np.vstack([np.where([1, 0], code, base) for code in (0.2, 0.9)])
    each = [model.draws(20, 0)(np.column_stack([x, [k] * len(x)])) for k in range(3)]
    for given in (None, base):
        np.testing.assert_allclose(marginal.draws(20, 0)(x, given), np.mean(each, 0), rtol=1e-4)

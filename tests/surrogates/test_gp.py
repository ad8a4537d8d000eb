import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.gaussian_process.kernels import Matern

from benchmarks.functions import FUNCTIONS
from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp import kernel as kernel_module
from optuna_pdp._surrogates.gp import likelihood
from optuna_pdp._surrogates.gp.fit import fit_fitc
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.likelihood import ExactObjective, SparseObjective
from optuna_pdp._surrogates.gp.posterior import Posterior

CATEGORICAL = np.array([False, False, True])
POINT = np.log([2.0, 0.7, 0.4, 1.3, 0.05])


def data(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.random((n_rows, 2)), rng.integers(3, size=n_rows)])
    y = np.sin(5 * x[:, 0]) + x[:, 1] * (x[:, 2] == 1) + rng.normal(0, 0.1, n_rows)
    return x, (y - y.mean()) / y.std()


def textbook_covariance(kernel, a, b):
    distances = np.abs(a[:, None] - b[None])
    u = (
        np.sqrt(5)
        * kernel.inverse_lengthscales
        * np.where(kernel.categorical, distances > 0, distances)
    )
    return kernel.outputscale * np.prod((1 + u + u**2 / 3) * np.exp(-u), axis=2)


def objective_of(method, x, y, nu=2.5, has_runs=False):
    if method == "exact":
        return ExactObjective(x, y, CATEGORICAL, 4.0)
    runs = np.arange(len(y)) // 3 if has_runs else None
    return SparseObjective(x, y, CATEGORICAL, np.arange(0, len(y), 4), method, nu, runs, 2.5)


@pytest.mark.parametrize("cramped", [False, True])
@pytest.mark.parametrize(
    ("method", "nu", "has_runs"),
    [
        ("exact", 2.5, False),
        ("vfe", 2.5, False),
        ("fitc", 2.5, False),
        ("fitc", 1.5, False),
        ("fitc", 1.5, True),
    ],
)
def test_gradients_agree_with_finite_differences(method, cramped, nu, has_runs, monkeypatch):
    if cramped:
        monkeypatch.setattr(kernel_module, "_PAIRS_PER_BLOCK", 100)
        monkeypatch.setattr(kernel_module, "_MOST_STORED_DISTANCES", 1000)
    objective = objective_of(method, *data(60), nu, has_runs)
    steps = 1e-5 * np.eye(len(POINT))
    slopes = [(objective(POINT + h).value - objective(POINT - h).value) / 2e-5 for h in steps]
    np.testing.assert_allclose(objective(POINT).gradient, slopes, rtol=1e-5, atol=1e-6)


def test_the_priors_gradient_agrees_with_finite_differences():
    objective = objective_of("exact", *data(30))

    def with_priors(point):
        return likelihood.add_priors(objective(point), point, 30)

    steps = 1e-5 * np.eye(len(POINT))
    slopes = [(with_priors(POINT + h).value - with_priors(POINT - h).value) / 2e-5 for h in steps]
    np.testing.assert_allclose(with_priors(POINT).gradient, slopes, rtol=1e-5, atol=1e-6)


def test_newton_steps_reach_the_optimum_that_scipy_finds():
    x, y = data(90)
    objective = ExactObjective(x, y, CATEGORICAL, likelihood.MEAN_VARIANCE)

    def value(point):
        return likelihood.add_priors(objective(point), point, len(y)).value

    kernel = fit_fitc(TrainingData(x, y, np.array([0, 0, 3]))).kernel
    ours = value(np.log([*kernel.inverse_lengthscales, kernel.outputscale, kernel.noise]))
    assert ours < minimize(value, POINT, method="L-BFGS-B", bounds=[(-7, 5)] * 5).fun + 0.2


def test_the_kernel_with_nu_1_5_is_scikit_learns_matern():
    x, inverse_lengthscales = data(20)[0][:, :2], np.array([2.0, 0.5])
    kernel = Kernel(inverse_lengthscales, np.zeros(2, dtype=bool), 1.0, 0.1, nu=1.5)
    factors = [
        Matern(1 / inverse, nu=1.5)(x[:, [column]])
        for column, inverse in enumerate(inverse_lengthscales)
    ]
    np.testing.assert_allclose(kernel.correlation(x, x), np.prod(factors, axis=0))


@pytest.mark.parametrize("n_rows", [12, 100])
def test_up_to_100_rows_the_posterior_is_the_exact_gps(n_rows):
    x, y = data(n_rows)
    posterior, new = fit_fitc(TrainingData(x, y, np.array([0, 0, 3]))), data(40, seed=1)[0]
    kernel = posterior.kernel
    noisy = textbook_covariance(kernel, x, x) + kernel.noise * np.eye(n_rows)
    cross = textbook_covariance(kernel, x, new)
    weights = np.linalg.solve(noisy, cross)
    mean = kernel.mean + weights.T @ (y - kernel.mean)
    np.testing.assert_allclose(posterior.predict(new), mean, atol=1e-5)
    variance = kernel.outputscale - (weights * cross).sum(axis=0)
    np.testing.assert_allclose(posterior.variance(new), variance, atol=1e-6)


@pytest.mark.parametrize("method", ["fitc", "vfe"])
def test_sparse_covariances_and_the_variance_of_an_average_match_the_textbook(method):
    x, y = data(80)
    kernel, z = Kernel(np.array([3.0, 1.0, 0.5]), CATEGORICAL, 1.5, 0.02), x[:15]
    k_zz, k_zx = textbook_covariance(kernel, z, z), textbook_covariance(kernel, z, x)
    unexplained = kernel.outputscale - (k_zx * np.linalg.solve(k_zz, k_zx)).sum(axis=0)
    diagonal = kernel.noise + unexplained * (method == "fitc")
    shrink = np.linalg.inv(k_zz) - np.linalg.inv(k_zz + (k_zx / diagonal) @ k_zx.T)
    posterior = Posterior(kernel, z, x, y, method)
    for columns, point in [((0,), [0.3]), ((2,), [1.0]), ((1, 0), [0.9, 0.1])]:
        rows = x.copy()
        rows[:, list(columns)] = point
        cross = textbook_covariance(kernel, z, rows)
        covariance = textbook_covariance(kernel, rows, rows) - cross.T @ shrink @ cross
        np.testing.assert_allclose(posterior.variance(rows), covariance.diagonal(), rtol=1e-5)
        found = posterior.average_over(x).variance_of_mean(columns, np.array([point]))
        np.testing.assert_allclose(found, covariance.mean(), rtol=1e-5)


EGOBOX = """
import json, sys, egobox, numpy as np
x, y, new, method = json.load(sys.stdin)
x, y = np.array(x), np.array(y)
model = egobox.SparseGpMix(corr_spec=egobox.CorrelationSpec.MATERN52, inducing=x[:15].copy(),
    method=getattr(egobox.SparseMethod, method), theta_init=[2.0] * 2, theta_bounds=[[1.0, 9.0]],
    theta_n_start=2, seed=0).fit(x, y)
found = [model.thetas, model.variances, json.loads(repr(model))["experts"][0]["noise"],
    model.likelihoods, model.predict(np.array(new))]
print(json.dumps([np.ravel(part).tolist() for part in found]))
"""


@pytest.mark.parametrize("method", ["fitc", "vfe"])
def test_given_its_hyperparameters_means_and_likelihoods_match_egobox(method):
    (x, y), new = data(90), data(20, seed=1)[0][:, :2]
    x, numeric = x[:, :2], np.zeros(2, dtype=bool)
    job = json.dumps([x.tolist(), y.tolist(), new.tolist(), method.upper()])
    output = subprocess.check_output([sys.executable, "-c", EGOBOX], input=job, text=True)
    inverse_lengthscales, [outputscale], [noise], [log_likelihood], means = json.loads(
        output.splitlines()[-1]
    )
    posterior = Posterior(
        Kernel(np.array(inverse_lengthscales), numeric, outputscale, noise), x[:15], x, y, method
    )
    np.testing.assert_allclose(posterior.predict(new), means, atol=1e-5)
    objective = SparseObjective(x, y, numeric, np.arange(15), method)
    assert -objective(np.log([*inverse_lengthscales, outputscale, noise])).value == pytest.approx(
        log_likelihood, rel=1e-5
    )


def test_the_product_does_not_overflow_with_many_short_length_scales():
    x = np.random.default_rng(0).random((4, 1000))
    kernel = Kernel(np.full(1000, 100.0), np.zeros(1000, dtype=bool), 1.0, 0.1)
    np.testing.assert_allclose(kernel.correlation(x, x), np.eye(4), atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "n_rows", "n_columns"), [("Friedman 1", 200, 100), ("Ishigami", 600, 50)]
)
def test_a_bowl_or_a_pure_interaction_is_found_among_many_columns(name, n_rows, n_columns, seed):
    function, rng = FUNCTIONS[name], np.random.default_rng(seed)
    x, new = rng.random((2, n_rows, n_columns))
    y = function(x) + rng.normal(0, 0.05 * function.deviation(), n_rows)
    posterior = fit_fitc(TrainingData(x, (y - y.mean()) / y.std(), np.zeros(n_columns, dtype=int)))
    errors = y.mean() + y.std() * posterior.predict(new) - function(new)
    assert np.mean(errors**2) < 0.03 * y.var()

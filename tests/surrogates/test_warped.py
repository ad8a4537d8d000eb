"""The default model's parts, each against its definition."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from optuna_pdp._surrogates.base import Average, BandSpec, Surrogate, TrainingData
from optuna_pdp._surrogates.gp import warp_search as search
from optuna_pdp._surrogates.gp import warped as model_module
from optuna_pdp._surrogates.gp.fit import fit_auto
from optuna_pdp._surrogates.gp.kernel import Kernel, warp_inputs
from optuna_pdp._surrogates.gp.likelihood import MEAN_VARIANCE
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.gp.warp_search import OutputWarp, WarpedObjective
from optuna_pdp._surrogates.gp.warped import Link
from tests.surrogates.test_gp import CATEGORICAL, data, textbook_covariance

N_CHOICES = np.array([0, 0, 3])
POINT = np.r_[np.log([2.0, 0.7, 0.4, 1.3, 0.05, 0.2, 0.1, 0.6]), 1.5, 0.0, 0.0]


def test_an_input_warp_keeps_the_ends_and_runs_straight_on_beyond_them():
    u = np.linspace(0, 1, 9)
    np.testing.assert_allclose(warp_inputs(u, np.array(2.0)), np.expm1(2 * u) / np.expm1(2))
    np.testing.assert_allclose(warp_inputs(7 * u - 3, np.array(0.0)), 7 * u - 3)
    slopes = 2 * np.exp([0, 2]) / np.expm1(2)
    np.testing.assert_allclose(
        warp_inputs(np.array([-3.0, 4.0]), np.array(2.0)), [0, 1] + [-3, 3] * slopes
    )


@pytest.mark.parametrize("is_multiplicative", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_warp_is_standardised_and_undone(sign, is_multiplicative):
    y = np.sort(sign * np.geomspace(0.01, 5, 9))
    warp = OutputWarp.spanning(y, is_multiplicative).with_offsets(np.array([0.05, 2.0]), y)
    assert [warp.apply(y).mean(), warp.apply(y).std()] == pytest.approx([0, 1])
    np.testing.assert_allclose(warp.restore(warp.apply(y)), y, atol=1e-12)
    assert (sign * warp.restore(np.linspace(-40, 40, 99)) > 0).all() == is_multiplicative


def test_a_link_is_the_mean_over_the_noise():
    link, z = Link(np.exp, (-4, 4), noise=0.3), np.linspace(-3, 3, 11)
    np.testing.assert_allclose(link(z), stats.lognorm(np.sqrt(0.3), scale=np.exp(z)).mean(), 1e-5)
    np.testing.assert_allclose(link.slope(z), link(z), rtol=3e-3)
    np.testing.assert_allclose(link.inverse(link(z)), z, atol=1e-9)


def evidence_of(has_runs):
    x, y = data(45)
    t, runs = (y - y.min()) / np.ptp(y), np.arange(45) // 3 if has_runs else None
    return x, t, runs, WarpedObjective(x, t, CATEGORICAL, runs)


@pytest.mark.parametrize("has_runs", [False, True])
def test_the_evidence_is_the_density_of_the_values_before_the_warp(has_runs):
    x, t, runs, evidence = evidence_of(has_runs)
    bent = np.column_stack([np.expm1(1.5 * x[:, 0]) / np.expm1(1.5), x[:, 1:]])
    kernel = Kernel(np.array([2.0, 0.7, 0.4]), CATEGORICAL, 1.3, 0.05)
    covariance = textbook_covariance(kernel, bent, bent) + MEAN_VARIANCE + 0.05 * np.eye(45)
    covariance += 0.2 * (runs[:, None] == runs) if has_runs else 0
    z = np.log(t + 0.1) - np.log(1.6 - t)
    slopes = (1 / (t + 0.1) + 1 / (1.6 - t)) / z.std()
    density = stats.multivariate_normal(cov=covariance).logpdf(stats.zscore(z))
    expected = -density - np.log(slopes).sum() - 45 / 2 * np.log(2 * np.pi)
    assert evidence(POINT, nu=2.5).value == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("nu", [2.5, 1.5])
@pytest.mark.parametrize("has_runs", [False, True])
def test_its_gradient_agrees_with_finite_differences(has_runs, nu):
    evidence, steps = evidence_of(has_runs)[-1], 1e-5 * np.eye(len(POINT))[:-1]
    slopes = [(evidence(POINT + h, nu).value - evidence(POINT - h, nu).value) / 2e-5 for h in steps]
    np.testing.assert_allclose(evidence(POINT, nu).gradient[:-1], slopes, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_reaches_the_optimum_that_scipy_finds(seed):
    x, y = data(70, seed)
    y = np.exp(y)
    found = search.search_exactly(TrainingData(x, y, N_CHOICES), np.arange(70))
    evidence = WarpedObjective(x, (y - y.min()) / np.ptp(y), CATEGORICAL, None)
    means, variances = np.transpose(search._PRIORS_BY_NU[found.kernel.nu].of_point(3))

    def neg_log_posterior(point):
        prior = 0.5 * np.sum((point - means) ** 2 / variances)
        return evidence(point, found.kernel.nu).value + prior

    bounds = [(-9, 5)] * 6 + [(-4, 7)] * 2 + [(-2, 2)] * 2 + [(0, 0)]
    best = optimize.minimize(neg_log_posterior, means, method="L-BFGS-B", bounds=bounds).fun
    kernel, no_shared_noise = found.kernel, means[5]
    point = np.r_[
        np.log([*kernel.inverse_lengthscales, kernel.outputscale, kernel.noise]), no_shared_noise
    ]
    assert (
        neg_log_posterior(np.r_[point, np.log(found.warp.warp_offsets), kernel.input_warp])
        < best + 0.5
    )


@pytest.mark.parametrize("side", [1, -1])
def test_a_cliff_at_one_end_bends_its_axis_that_way(side):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.random((60, 2))
        y = np.exp(-15 * (0.5 - side * (x[:, 0] - 0.5))) + np.abs(x[:, 1] - 0.5)
        model = fit_auto(TrainingData(x, y + 0.03 * rng.normal(size=60), np.zeros(2, dtype=int)))
        assert side * model.process.kernel.input_warp[0] > 0.5


def test_with_shared_noise_the_posterior_is_the_textbooks():
    (x, y), new, runs = data(40), data(9, seed=1)[0], np.repeat(np.arange(16), [1, 2, 3, 4] * 4)
    kernel = Kernel(np.array([3.0, 1.0, 0.5]), CATEGORICAL, 1.5, 0.02, shared_noise=0.3)
    noisy = textbook_covariance(kernel, x, x) + 0.02 * np.eye(40) + 0.3 * (runs[:, None] == runs)
    cross = textbook_covariance(kernel, x, new)
    weights = np.linalg.solve(noisy, cross)
    posterior = Posterior(kernel, x, x, y, "fitc", runs=runs)
    np.testing.assert_allclose(posterior.predict(new), weights.T @ y, atol=1e-6)
    np.testing.assert_allclose(posterior.variance(new), 1.5 - (weights * cross).sum(0), atol=1e-6)
    assert posterior.run_variance(new) == pytest.approx(0.32)


@pytest.fixture(scope="module")
def skewed():
    x, y = data(60)
    return x, fit_auto(TrainingData(x, stats.zscore(np.exp(0.8 * y)), N_CHOICES))


def test_the_band_is_that_of_curves_drawn_from_the_process(skewed):
    x, model = skewed
    kernel, rows = model.process.kernel, np.where([1, 0, 0], 0.4, x)
    own, cross, among = (
        kernel.outputscale * kernel.correlation(a, b) for a, b in ((x, x), (x, rows), (rows, rows))
    )
    covariance = among - cross.T @ np.linalg.solve(own + kernel.noise * np.eye(len(x)), cross)
    draws = np.random.default_rng(0).multivariate_normal(
        model.process.predict(rows), covariance, 20_000, check_valid="ignore"
    )
    expected = np.quantile(model.link(draws).mean(axis=1), [0.025, 0.975])
    average, point = replace(model, inflation=1.0).average_over(x), np.array([[0.4]])
    band = average.band(BandSpec("posterior"), (0,), point, average.mean((0,), point))
    np.testing.assert_allclose(np.ravel(band), expected, atol=0.05 * np.ptp(expected))


@pytest.mark.parametrize("kept", [0, 1 << 19])
def test_quick_averages_equal_their_definitions(kept, skewed, monkeypatch):
    monkeypatch.setattr(model_module, "_MOST_KEPT_CORRELATIONS", kept)
    x, model = skewed
    points, sets = np.array([[0.1, 2.0], [0.8, 0.0]]), [(), (1,), (0, 2)]
    np.testing.assert_allclose(
        model.average_over(x).mean((0, 2), points),
        Average(model, x).mean((0, 2), points),
        atol=1e-8,
    )
    slow = Surrogate.predict_mixed(model, x, x[::-1], sets)
    np.testing.assert_allclose(model.predict_mixed(x, x[::-1], sets), slow, atol=1e-8)

"""The default model's parts, each against its definition."""

import numpy as np
import pytest
from scipy import optimize, stats

from optuna_pdp._surrogates.ensemble import member as member_module
from optuna_pdp._surrogates.ensemble import model
from optuna_pdp._surrogates.ensemble.link import Link
from optuna_pdp._surrogates.ensemble.quantiles import NODES, mixed_band
from optuna_pdp._surrogates.ensemble.search import fit_warped
from optuna_pdp._surrogates.ensemble.warps import candidates
from optuna_pdp._surrogates.protocol import Average, BandSpec, Problem, Surrogate
from tests.surrogates.test_gp import data, textbook_covariance

N_CHOICES = np.array([0, 0, 3])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_warp_is_undone_and_its_slope_is_its_derivative(sign):
    y = np.sort(sign * np.geomspace(0.01, 5, 9))
    for warp in candidates(y) + candidates(y, is_multiplicative=True):
        np.testing.assert_allclose(warp.restore(warp.apply(y)), y, atol=1e-12)
        slopes = (warp.apply(y + 1e-8) - warp.apply(y - 1e-8)) / 2e-8
        np.testing.assert_allclose(warp.slope(y), slopes, rtol=1e-5)
        far = warp.restore(np.linspace(-40, 40, 99))
        assert (np.diff(far) > 0).all()
        assert (sign * far > 0).all() == bool(warp.side)


def test_a_link_is_the_mean_over_the_noise():
    link, z = Link(np.exp, (-4, 4), noise=0.3, bounds=(0, np.inf)), np.linspace(-3, 3, 11)
    np.testing.assert_allclose(link(z), stats.lognorm(np.sqrt(0.3), scale=np.exp(z)).mean(), 1e-5)
    np.testing.assert_allclose(link.slope(z), link(z), rtol=3e-3)
    assert link(np.array([-1e3]))[0] > 0


def test_the_band_is_the_mixtures_quantiles():
    weights, means, deviations = np.array([[0.7, 0.25, 0.05], [0, 1, 4], [1, 0.3, 2]])
    quantiles = (means[:, None] + deviations[:, None] * NODES)[:, :, None]
    expected = [
        optimize.brentq(lambda t, p=p: weights @ stats.norm.cdf(t, means, deviations) - p, -9, 19)
        for p in (0.025, 0.975)
    ]
    np.testing.assert_allclose(np.ravel(mixed_band(weights, quantiles)), expected, rtol=0.01)


@pytest.fixture(scope="module")
def skewed():
    x, y = data(60)
    y = np.exp(0.8 * y)
    y = (y - y.mean()) / y.std()
    return x, y, fit_warped(Problem(x, y, N_CHOICES))


def test_a_members_band_is_that_of_curves_drawn_from_its_process(skewed):
    x, _, ensemble = skewed
    member = next(m for m in ensemble.members if not (m.is_straight or m.process.kernel.rough))
    rows = np.where([1, 0, 0], 0.4, x)
    kernel, cross = member.process.kernel, textbook_covariance(member.process.kernel, x, rows)
    noisy = textbook_covariance(kernel, x, x) + kernel.noise * np.eye(len(x))
    covariance = textbook_covariance(kernel, rows, rows) - cross.T @ np.linalg.solve(noisy, cross)
    draws = np.random.default_rng(0).multivariate_normal(
        member.process.predict(rows), covariance, 20_000, check_valid="ignore"
    )
    expected = np.quantile(member.link(draws).mean(axis=1), [0.025, 0.975])
    average, point = model.Ensemble([member]).over(x), np.array([[0.4]])
    band = average.band(BandSpec("posterior"), (0,), point, average.mean((0,), point))
    np.testing.assert_allclose(np.ravel(band), expected, atol=0.05 * np.ptp(expected))


@pytest.mark.parametrize("kept", [0, 1 << 19])
def test_quick_averages_equal_their_definitions(kept, skewed, monkeypatch):
    monkeypatch.setattr(member_module, "_MOST_KEPT_CORRELATIONS", kept)
    x, _, ensemble = skewed
    assert len(ensemble.members) > 1
    points, sets = np.array([[0.1, 2.0], [0.8, 0.0]]), [(), (1,), (0, 2)]
    np.testing.assert_allclose(
        ensemble.over(x).mean((0, 2), points), Average(ensemble, x).mean((0, 2), points), atol=1e-8
    )
    slow = Surrogate.predict_mixed(ensemble, x, x[::-1], sets)
    np.testing.assert_allclose(ensemble.predict_mixed(x, x[::-1], sets), slow, atol=1e-8)

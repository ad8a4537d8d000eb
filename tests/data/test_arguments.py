import subprocess
import sys

import optuna
import pytest

import optuna_pdp
from optuna_pdp import fit, plot_pdp, plot_pdp_2d
from tests import studies


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda s: plot_pdp(s, ["lrr"]), "Did you mean 'lr'.*'depth', 'inert', 'kind'"),
        (lambda s: plot_pdp(s, ["lr", "lr"]), "given twice"),
        (lambda s: plot_pdp(s, []), "at least one"),
        (lambda s: plot_pdp_2d(s, "lr"), "needs two parameters"),
        (lambda s: plot_pdp_2d(s, kind="contours"), "Did you mean 'contour'"),
        (lambda s: plot_pdp(s, surrogate="randomforest"), "Did you mean 'random_forest'"),
        (lambda s: plot_pdp(s, band="centriod"), "Did you mean 'centroid'"),
        (lambda s: plot_pdp(s, average_over="spaces"), "Did you mean 'space'"),
        (lambda s: plot_pdp(s, target="second"), "Did you mean 'seconds'"),
        (lambda s: plot_pdp(s, surrogate="ridge", band="full"), "no 'full' band"),
        (lambda s: plot_pdp(s, surrogate="gp_moe", band="posterior"), "no 'posterior' band"),
        (lambda s: plot_pdp(fit(s), target=0), "already has its target"),
        (lambda s: plot_pdp(fit(s), surrogate="ridge"), "already has its surrogate"),
        (lambda s: fit(s, surrogate="ridge", backend="egobox"), "applies to the Gaussian"),
        (lambda s: fit(s, direction="maximize"), "its own direction"),
        (lambda s: fit(s, outliers="drop"), "'auto', 'keep'"),
        (lambda s: fit(s, n_inducing=2001), "1 to 2,000"),
        (lambda s: plot_pdp(s, n_grid=1001), "2 to 1,000"),
        (lambda s: plot_pdp_2d(s, n_grid=201), "2 to 200"),
        (lambda s: fit(s).predict([{"lr": 0.1}]), "lacks 'inert'"),
    ],
)
def test_a_mistake_gets_advice(call, advice, mixed_study):
    with pytest.raises(ValueError, match=advice):
        call(mixed_study)


def test_one_name_works_in_place_of_a_list(mixed_study):
    assert studies.x_titles(plot_pdp(mixed_study, "layers")) == ["layers"]
    assert list(optuna_pdp.ArdImportanceEvaluator().evaluate(mixed_study, "layers")) == ["layers"]


def many_choices(count):
    choices = optuna.distributions.CategoricalDistribution(list(range(count)))
    ranges = {"c": choices, "x": optuna.distributions.FloatDistribution(0, 1)}
    study = optuna.create_study()
    for c in range(count):
        params = {"c": c, "x": c * 0.618 % 1}
        study.add_trial(optuna.create_trial(params=params, distributions=ranges, value=params["x"]))
    return study


def many_parameters(count, n_trials):
    return studies.of_function(lambda *x: x[0], [f"x{index}" for index in range(count)], n_trials)


@pytest.mark.slow
def test_too_large_a_space_is_refused():
    with pytest.raises(ValueError, match="1,001 parameters, and the limit is 1,000"):
        fit(many_parameters(1001, 2))
    with pytest.raises(ValueError, match="1,001 choices, and the limit is 1,000"):
        fit(many_choices(1001))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux to cap the address space")
@pytest.mark.parametrize(
    "call",
    [
        "assert '40 most important of 1,000' in caption(plot_pdp(many_parameters(1000, 30)))",
        "plot_pdp_2d(fit(many_choices(1000)), ['c', 'x'], n_grid=200)",
        "m = fit(smooth(300)); plot_pdp(m, n_grid=1000, band='full'); plot_pdp_2d(m, n_grid=200)",
        "fit(smooth(2100), n_inducing=2000).partial_dependence('a', band='posterior')",
    ],
)
def test_just_within_each_limit_4_gb_are_enough(call):
    script = f"""
import os, resource
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
from tests.data.test_arguments import *
from tests.studies import caption
optuna.logging.set_verbosity(40)
smooth = lambda n: studies.of_function(lambda a, b, c: a * b + c, "abc", n, noise=0.1)
{call}
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr

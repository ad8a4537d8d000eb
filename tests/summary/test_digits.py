"""Rounding never makes two things look equal, or a legal value look illegal."""

import re
from functools import partial

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp.dashboard._answers import describe_profile
from tests import studies
from tests.views.tools import pure_noise, record_of


def numbers(text):
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?(?:e[-+]\d+)?", text)]


def numbers_in_summary(model):
    return np.array(numbers(str(model.summary())))


@pytest.fixture(scope="module")
def narrow():
    """Both the parameter and the objective vary only in their sixth digit."""

    def objective(trial):
        share = (trial.suggest_float("length", 500.001, 500.009) - 500.001) / 0.008
        return 1 - 1e-5 * (share - 0.4) ** 2 - 1e-5 * trial.suggest_float("y", 0, 1)

    return optuna_pdp.fit(studies.run(objective, 40, direction="maximize"))


def test_the_summarys_interval_and_the_trial_that_it_passes_over_can_be_told_apart():
    study = studies.of_function(lambda x, y: 1000 + x + y, "xy", 40)
    study.add_trial(
        optuna.create_trial(
            params={"x": 0.01, "y": 0.01},
            distributions=study.trials[0].distributions,
            value=1000.02,
        )
    )
    model = optuna_pdp.fit(study)
    chosen, shown = model.recommend(), numbers_in_summary(model)
    lower, mean, upper = (
        shown[np.abs(shown - value).argmin()] for value in (chosen.lower, chosen.mean, chosen.upper)
    )
    assert lower < mean < upper
    assert 1000.02 in shown
    assert chosen.trial_number == 40 or mean < 1000.02


def test_a_bound_just_below_one_is_not_rounded_to_one():
    def objective(trial):
        return trial.suggest_float("beta", 0.9, 0.99999) - trial.suggest_float("y", 0, 0.01)

    study = studies.run(objective, 40, direction="maximize")
    study.enqueue_trial({"beta": 0.99999, "y": 0})
    study.optimize(objective, n_trials=1)
    model = optuna_pdp.fit(study)
    [row] = [line for line in str(model.summary()).splitlines() if line.startswith("  beta")]
    use, low, high = numbers(row)[:3]
    assert low < use == high == 0.99999
    assert "beta=0.99999" in repr(model.recommend())


def test_a_recommendation_shows_a_narrow_parameter_and_its_leeway(narrow):
    chosen = narrow.recommend()
    leeway = chosen.leeway["length"]
    [cells] = re.findall(r"<td>length</td>(.*?)</tr>", chosen._repr_html_())
    assert numbers(cells) == pytest.approx([leeway.best, leeway.low, leeway.high], abs=1e-4)
    [shown] = re.findall(r"length=([\d.]+)", repr(chosen))
    assert float(shown) == pytest.approx(leeway.best, abs=1e-4)


def test_a_comparison_shows_a_narrow_parameter(narrow):
    comparison = narrow.compare(0)
    [cells] = re.findall(r"<td>length</td>(.*?)</tr>", comparison._repr_html_())
    truth = [comparison.baseline["length"], comparison.other["length"]]
    assert numbers(cells)[:2] == pytest.approx(truth, abs=1e-4)


def test_promising_trials_show_a_narrow_parameter(narrow):
    header, *rows = record_of(narrow, "promising").rows
    shown = [float(row[header.index("length")]) for row in rows]
    truth = [params["length"] for params in narrow.promising_trials(10)]
    assert shown == pytest.approx(truth, abs=1e-4)


def test_the_best_trial_of_a_poor_fit_shows_a_narrow_parameter():
    study = pure_noise(low=500.001, high=500.009)
    shown = numbers_in_summary(optuna_pdp.fit(study))
    for value in study.best_params.values():
        assert np.abs(shown - value).min() < 1e-4


def test_try_a_setting_shows_a_narrow_objective(narrow):
    record = record_of(narrow, "profiler", changes=(("length", "500.0042"), ("y", "0.5")))
    [row] = describe_profile(record)["rows"]
    assert float(row["expected"]) == pytest.approx(1 - 0.5e-5, abs=1e-7)


@pytest.mark.parametrize(
    "plot", [optuna_pdp.plot_pdp, partial(optuna_pdp.plot_pdp_2d, kind="contour")]
)
def test_hovering_shows_a_narrow_objective(narrow, plot):
    traces = [trace for trace in plot(narrow).data if trace.name == "Partial dependence"]
    texts = np.concatenate([np.ravel(trace.text) for trace in traces])
    truth = np.concatenate([np.ravel(getattr(trace, "z", trace.y)) for trace in traces])
    shown = [float(re.search(r"Value = ([\d.]+)", text)[1]) for text in texts]
    assert shown == pytest.approx(truth.tolist(), abs=1e-7)

"""What stands at a cap is shown as a bound, and a capped trial as what it gave."""

from dataclasses import replace

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.registry import VIEWS
from optuna_pdp.dashboard._answers import describe_profile
from tests.views.tools import record_of

WORDS = {1: "at least", -1: "at most"}


def cliff(sign, height=80.0):
    """A bowl, whose runs give about `height` once `rate` passes 0.85. Trial 0 is one of those."""
    direction = "minimize" if sign > 0 else "maximize"
    study = optuna.create_study(direction=direction, sampler=optuna.samplers.RandomSampler(3))
    study.enqueue_trial({"rate": 0.97, "width": 0.4})

    def objective(trial):
        rate = trial.suggest_float("rate", 0, 1)
        width = trial.suggest_float("width", 0, 1)
        if height and rate > 0.85:
            return sign * (height + width)
        return sign * (1 + (rate - 0.4) ** 2 + 0.2 * width)

    study.optimize(objective, n_trials=60)
    return optuna_pdp.fit(study)


@pytest.fixture(scope="module", params=[1, -1])
def capped(request):
    return cliff(request.param), request.param


def test_a_curve_is_a_bound_only_where_runs_diverge(capped):
    model, sign = capped
    figure = optuna_pdp.plot_pdp(model, params=["rate"])
    [curve] = [trace for trace in figure.data if trace.name == "Partial dependence"]
    is_bound = np.array([WORDS[sign] in text for text in curve.text])
    assert is_bound[np.array(curve.x) > 0.93].all()
    assert not is_bound[np.array(curve.x) < 0.7].any()
    assert any(WORDS[sign] in (trace.name or "") for trace in figure.data)
    farthest = np.abs(model._target_model.dataset.values).max()
    assert f"{farthest:.3g}"[:2] in record_of(model, "curves").caption.all_remarks


def test_a_surface_is_a_bound_where_runs_diverge(capped):
    model, sign = capped
    figure = optuna_pdp.plot_pdp_2d(model, params=["rate", "width"], kind="contour")
    texts = np.array(figure.data[0].text)
    assert WORDS[sign] in texts[len(texts) // 2, -2]
    assert not any(WORDS[sign] in text for text in texts[:, len(texts) // 2])


def test_matplotlib_names_the_cap(capped):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    from optuna_pdp import matplotlib as backend

    model, sign = capped
    ax = np.ravel(backend.plot_pdp(model, params=["rate"]))[0]
    assert any(WORDS[sign] in line.get_label() for line in ax.lines)
    pyplot.close(ax.figure)


def test_a_diverging_setting_is_predicted_as_a_bound(capped):
    model, sign = capped
    tried = record_of(model, "profiler", start_trial=0)
    assert "80.4" in describe_profile(tried)["rows"][0]["observed"]
    assert np.abs(tried.rows[0].ruler.ends).max() < 2
    untried = record_of(model, "profiler", start_trial=0, changes=(("width", "0.45"),))
    assert not any(column.leeway for column in untried.columns)
    [row] = describe_profile(untried)["rows"]
    assert row["expected"].startswith(WORDS[sign])
    assert all(gain.startswith("at least") and "worse" in gain for gain in row["gains"])
    [row] = describe_profile(record_of(model, "profiler"))["rows"]
    assert WORDS[sign] not in row["expected"]


def test_a_comparison_with_a_diverged_trial_claims_no_small_gain(capped):
    model, sign = capped
    record = record_of(model, "comparison")
    first, *_, before_last, last = record.steps
    assert abs(first.end) > 80 or WORDS[sign] in first.finding
    assert before_last.end == pytest.approx(last.end, abs=0.01 * abs(first.end - last.end))
    assert record.extent[0] < first.end < record.extent[1]


def test_without_a_cap_nothing_is_a_bound():
    model = cliff(1, height=0)
    assert "at least" not in optuna_pdp.plot_pdp(model).to_json()


def test_an_unchecked_view_does_not_ask_for_trust(capped, monkeypatch):
    model, _ = capped
    unchecked = replace(model._target_model, is_unchecked=True)
    monkeypatch.setattr(TargetModel, "is_trusted", property(lambda _: pytest.fail("It asked.")))
    VIEWS["model"].build(unchecked, ViewOptions())
    record = VIEWS["curves"].build(unchecked, ViewOptions())
    assert record.curves[0].marks[-1].status == "best"

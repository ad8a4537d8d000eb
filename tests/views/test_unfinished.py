"""Trials that left only reports are drawn apart from the results, and called what they are."""

import re

import numpy as np
import optuna
import pytest
from sklearn.metrics import r2_score

import optuna_pdp
from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import Medium
from optuna_pdp._views import importance
from tests import studies
from tests.views.tools import record_of


def interrupted(errors, n_trials=60):
    """Every third trial ends early, by each of `errors` in turn, while its loss is still high."""
    rng = np.random.default_rng(0)

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        y = trial.suggest_float("y", 0, 1)
        final = (x - 0.4) ** 2 + y / 4 + 0.02 * rng.normal()
        for step in range(8):
            trial.report(final + 7 - step, step)
            if trial.number % 3 == 2 and step == 1 + trial.number % 4:
                raise errors[trial.number % len(errors)]
        return final

    return studies.run(objective, n_trials)


def quality_figure(study, width=900):
    return draw("", [record_of(optuna_pdp.fit(study), "quality")], Medium(width=width))


def numbers_in(trace):
    return {int(re.match(r"Trial (\d+)", text)[1]) for text in trace["text"]}


def numbers_of(study, state):
    return {trial.number for trial in study.trials if trial.state.name == state}


@pytest.mark.parametrize("width", [390, 900])
def test_finished_trials_have_a_scale_and_an_r2_of_their_own(width):
    study = interrupted([optuna.TrialPruned])
    figure = quality_figure(study, width)
    [finished] = [trace for trace in figure["data"] if trace.get("name") == "Finished trials"]
    assert numbers_in(finished) == numbers_of(study, "COMPLETE")
    in_its_panel = [trace for trace in figure["data"] if trace["xaxis"] == finished["xaxis"]]
    assert max(max(trace["x"]) for trace in in_its_panel) < 1  # Every last report is above 2.
    assert not any("matches" in axis for name, axis in figure["layout"].items() if "axis" in name)

    xaxis = figure["layout"]["xaxis"]
    scaled = np.log if xaxis.get("type") == "log" else np.array
    truth = r2_score(scaled(finished["x"]), scaled(finished["y"]))
    [stated] = re.findall(r"R² (-?[\d.]+)", xaxis["title"]["text"])
    assert float(stated) == pytest.approx(truth, abs=0.011)


def test_a_sample_keeps_the_few_trials_that_finished(monkeypatch):
    monkeypatch.setattr(importance, "_MOST_QUALITY_POINTS", 20)
    is_finished = np.arange(1000) % 125 == 0
    sample = importance._sample_of_each_kind(is_finished, seed=0)
    assert (is_finished[sample].sum(), len(sample)) == (8, 18)


def test_figures_tell_failed_trials_from_pruned_ones():
    study = interrupted([optuna.TrialPruned, ArithmeticError])
    curves = optuna_pdp.plot_pdp(study, params=["x"]).to_dict()
    for figure in (quality_figure(study), curves):
        for name, state in (("Pruned trials", "PRUNED"), ("Failed trials", "FAIL")):
            traces = [trace for trace in figure["data"] if trace.get("name") == name]
            assert set().union(*map(numbers_in, traces)) == numbers_of(study, state)
    failed = next(trace for trace in curves["data"] if trace.get("name") == "Failed trials")
    assert all(re.search(r"failed after step \d", text) for text in failed["text"])

    header, *rows = record_of(optuna_pdp.fit(study), "quality").csv_rows()
    for column, state in (("pruned", "PRUNED"), ("failed", "FAIL")):
        assert {row[0] for row in rows if row[header.index(column)]} == numbers_of(study, state)


@pytest.mark.slow
def test_nothing_speaks_of_pruning_where_trials_only_failed(tmp_path):
    study = interrupted([ArithmeticError])
    # One more fails at the optimum, and so would be worth finishing.
    study.add_trial(
        optuna.create_trial(
            state=optuna.trial.TrialState.FAIL,
            params={"x": 0.4, "y": 0.0},
            distributions=study.trials[0].distributions,
            intermediate_values={step: 6.9 - step for step in range(4)},
        )
    )
    model = optuna_pdp.fit(study)
    assert model.n_trials == len(study.trials)
    assert model.outlook().pruned == ()
    optuna_pdp.write_report(model, tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text("utf-8").split("<script>")[0]
    for text in (str(model.summary()), repr(model), optuna_pdp.plot_pdp(model).to_json(), report):
        assert re.findall(r"(?i).{0,40}prun.{0,40}", text) == []

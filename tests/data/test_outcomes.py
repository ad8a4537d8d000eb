"""Studies whose states do not tell how their trials ended."""

import contextlib
import math

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

import optuna_pdp
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._data.notes import DROPPED, IRREGULAR, LEFT_OUT
from optuna_pdp._data.outcomes import LEFT_RUNNING
from optuna_pdp._data.snapshot import column_reader
from optuna_pdp._data.trials import PLACEHOLDERS
from optuna_pdp._preprocessing.pilot import FORGOTTEN_LOG
from optuna_pdp.dashboard._jobs import NotReadyError
from optuna_pdp.dashboard._studies import Studies
from tests import studies
from tests.data.tools import found, read


def test_pruned_duplicates_say_nothing_against_their_setting():
    def objective(trial):
        n, kind = trial.suggest_int("n", 1, 12), trial.suggest_categorical("kind", ["p", "q"])
        if any(t.params == trial.params for t in trial.study.get_trials(False)[:-1]):
            raise optuna.TrialPruned
        return abs(n - 7) / 10 + 0.5 * (kind == "p")

    model = optuna_pdp.fit(studies.run(objective, 90, sampler=optuna.samplers.TPESampler(seed=0)))
    retuned = model.partial_dependence("kind", average_over="retuned").mean
    assert retuned == pytest.approx([0.5, 0], abs=0.04)
    assert model.good_ranges()["kind"].choices == ("q",)
    assert studies.noted(model)[LEFT_OUT]["count"] == 90 - model.n_trials
    assert model._target_model.dataset.trials.n_without_row == {"duplicate": 90 - model.n_trials}


def diverging(storage=None, seed=0):
    """A larger `rate` is better, but above 0.7 a run reports NaN and is never told its end."""
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler(seed))
    for _ in range(40):
        trial = study.ask()
        rate, x = trial.suggest_float("rate", 0, 1), trial.suggest_float("x", 0, 1)
        trial.report(3 - rate, 0)
        trial.report(loss := math.nan if rate > 0.7 else 2 - rate + (x - 0.5) ** 2, 1)
        if rate <= 0.7:
            study.tell(trial, loss)
    return study


@pytest.mark.parametrize("seed", range(3))
def test_a_run_left_running_at_nan_has_failed(seed):
    model = optuna_pdp.fit(study := diverging(seed=seed))
    count = len(study.get_trials(states=[TrialState.RUNNING]))
    assert studies.noted(model)[LEFT_RUNNING] == {"count": count}
    assert studies.noted(model)[LEFT_OUT] == {"count": count, "reasons": ["failed"]}
    assert read(study).pending_params == ()
    assert model.recommend().params["rate"] < 0.75
    assert np.median([point["rate"] for point in model.promising_trials(5)]) < 0.75


@pytest.mark.parametrize("reports", [[], [1.0], [math.nan, 1.0], [1.0, math.inf]])
def test_other_running_trials_are_pending(reports):
    study = studies.of_function(abs, "x", 5)
    trial = study.ask(study.best_trial.distributions)
    for step, value in enumerate(reports):
        trial.report(value, step)
    trials = read(study)
    assert (trials.pending_params, trials.notes, len(trials.states)) == ((trial.params,), (), 5)


def test_a_database_and_the_dashboard_follow_a_run_to_nan_and_back(tmp_path):
    def latest():
        while True:
            with contextlib.suppress(NotReadyError):
                return followed.read(writer._study_id, with_reports=False)

    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path / 'runs.db'}")
    writer, followed = studies.of_function(abs, "x", 3, storage=storage), Studies(storage)
    reader = optuna.load_study(study_name=writer.study_name, storage=storage)
    trial, readings = writer.ask(writer.best_trial.distributions), []
    for step, value in enumerate([1.0, math.nan]):
        trial.report(value, step)
        assert column_reader(reader)
        assert found(reader) == ({LEFT_RUNNING: {"count": 1}} if step else {})
        readings.append(latest())
    writer.tell(trial, 0.5)
    assert found(reader) == {}
    before, diverged, completed = *readings, latest()
    assert (before.n_finished, diverged.n_finished, completed.n_finished) == (3, 4, 4)
    assert before.revision != diverged.revision != completed.revision
    assert before.lineage == diverged.lineage != completed.lineage
    storage.engine.dispose()


def test_killed_runs_whose_retry_ended_change_no_advice():
    def ended(state, params, **rest):
        ranges = dict.fromkeys(params, optuna.distributions.FloatDistribution(0, 1))
        return optuna.create_trial(state=state, params=params, distributions=ranges, **rest)

    plain = studies.of_function(lambda length, x: (x - 0.5) ** 2 - length, ["length", "x"], 50)
    retried = optuna.create_study()
    for trial in plain.trials:
        history = {}
        if trial.params["length"] > 0.5:
            history = {"failed_trial": (n := len(retried.trials)), "retry_history": [n]}
            retried.add_trial(ended(TrialState.FAIL, trial.params))
        retried.add_trial(ended(trial.state, trial.params, value=trial.value, system_attrs=history))
    models = list(map(optuna_pdp.fit, (plain, retried)))
    assert models[0].recommend().params == models[1].recommend().params
    assert models[0].clarifying_trials(5) == models[1].clarifying_trials(5)
    assert read(retried).n_without_row == {"retried": len(retried.trials) - 50}


def valley(rate):
    return (math.log10(rate) + 2) ** 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_range_that_was_ever_logarithmic_stays_so(order):
    parts = [
        studies.run(lambda t: valley(t.suggest_float("rate", 1e-4, 1, log=True)), 30),
        studies.run(lambda t: valley(t.suggest_float("rate", 1e-3, 0.1)), 30),
    ]
    merged = optuna.create_study()
    merged.add_trials([trial for part in parts[::order] for trial in part.trials])
    curve = optuna_pdp.fit(merged).partial_dependence("rate", grid=[2e-4, 1e-3, 1e-2])
    assert curve.mean == pytest.approx([valley(2e-4), 1, 0], abs=0.1)


def test_a_forgotten_logarithm_is_modelled_and_a_straight_line_is_left_alone():
    tpe = optuna.samplers.TPESampler(seed=0)
    study = studies.of_function(valley, ["rate"], 60, low=1e-3, noise=0.03, sampler=tpe)
    model = optuna_pdp.fit(study)
    assert FORGOTTEN_LOG in studies.noted(model)
    assert 0.006 < model.good_ranges()["rate"].best < 0.016
    assert FORGOTTEN_LOG not in studies.noted(optuna_pdp.fit(study, scales={"rate": "linear"}))
    straight = studies.of_function(lambda x: (x - 0.4) ** 2, "x", 60, low=1e-3, noise=0.03)
    assert optuna_pdp.fit(straight).notes == []


def test_a_constraint_stored_as_text_counts():
    def objective(trial):
        n = trial.suggest_int("n", 1, 12)
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints:size", f"{n - 8.0}")
        return 1 / n

    assert optuna_pdp.fit(studies.run(objective, 40)).recommend().params == {"n": 8}


def test_the_r2_of_finished_trials_is_stated_apart():
    rng = np.random.default_rng(0)

    def objective(trial):
        """Its early values follow x exactly, and its results do not."""
        x = trial.suggest_float("x", 0, 1)
        trial.report(5 + 5 * x, 0)
        if x > 0.4:
            raise optuna.TrialPruned
        trial.report(loss := 1 + 0.3 * rng.normal(), 9)
        return loss

    model = optuna_pdp.fit(studies.run(objective, 80))
    verdict = verdict_of(model._target_model)
    assert verdict.r2_of_finished < 0.2 < 0.9 < verdict.r2_of_stopped
    assert not verdict.is_good
    assert "finished trials, " in studies.caption(optuna_pdp.plot_pdp(model))


def test_a_dropped_parameter_is_called_so():
    def objective(trial):
        old = trial.suggest_float("old", 0, 1) if trial.number < 30 else 0.5
        return old + trial.suggest_float("x", 0, 1)

    model = optuna_pdp.fit(studies.run(objective, 60))
    assert studies.noted(model)[DROPPED] == {"items": ["old (up to trial 29)"]}
    assert IRREGULAR not in studies.noted(model)


def test_a_preferential_study_gets_no_advice():
    study = studies.of_function(lambda x: 0.0, "x", 20)
    study._storage.set_study_system_attr(study._study_id, "preference:is_preferential", True)
    model = optuna_pdp.fit(study)
    assert PLACEHOLDERS in studies.noted(model)
    assert "placeholders" in str(model.summary())
    assert "more trials" not in str(model.summary())
    with pytest.raises(ValueError, match="placeholders"):
        model.recommend()


def test_a_rustuna_study_is_told_of_its_converter():
    foreign = type("Study", (), {"__module__": "rustuna.study"})()
    with pytest.raises(TypeError, match="ToOptunaStudy"):
        optuna_pdp.fit(foreign)

"""Studies whose states do not tell how their trials ended."""

import math

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

import optuna_pdp
from tests import studies


def notes(model):
    return " ".join(model.notes)


def scheduled(seed, sign=1):
    """`slow` only delays learning. Trials outside the best third are cut, and end COMPLETE."""
    rng, rungs = np.random.default_rng(seed), {2: [], 6: []}

    def objective(trial):
        x, slow = trial.suggest_float("x", 0, 1), trial.suggest_float("slow", 0, 1)
        for step in range(1, 25):
            loss = 1 + (x - 0.6) ** 2 + (1 + 2 * slow) * 0.7**step + rng.normal(0, 0.004)
            trial.report(sign * loss, step)
            rungs.get(step, []).append(loss)
            if step in rungs and loss > np.quantile(rungs[step], 1 / 3):
                break
        return sign * loss

    return studies.run(objective, 90, seed=seed, direction="minimize" if sign > 0 else "maximize")


@pytest.mark.parametrize(("seed", "sign"), [(0, 1), (1, -1)])
def test_completed_trials_that_a_scheduler_cut_count_as_pruned(seed, sign):
    model = optuna_pdp.fit(scheduled(seed, sign))
    assert model.sobol_indices().total["slow"] < 0.25
    assert "were cut short" in notes(model)


def patient(trial):
    """It stops three steps after its best, which comes later for a larger x."""
    x = trial.suggest_float("x", 0, 1)
    best = 3 * round(1 + 2 * x)
    for step in range(best + 4):
        trial.report(2 - x + 0.05 * abs(step - best), step)
    return 2 - x


def counted_epochs(trial):
    x, epochs = trial.suggest_float("x", 0, 1), trial.suggest_categorical("epochs", [3, 9, 27])
    for step in range(epochs):
        trial.report(loss := x + (1 + 9 / epochs) / (1 + step), step)
    return loss


@pytest.mark.parametrize("objective", [patient, counted_epochs])
def test_patience_and_a_count_of_epochs_give_finished_trials(objective):
    assert optuna_pdp.fit(studies.run(objective, 70)).notes == []


@pytest.mark.parametrize("pruner", ["MedianPruner", "HyperbandPruner", "SuccessiveHalvingPruner"])
def test_an_ordinary_pruner_is_no_time_limit(pruner):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        for step in range(12):
            trial.report(loss := (x - 0.3) ** 2 + (0.2 + y) / (1 + step), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    study = studies.run(objective, 80, pruner=getattr(optuna.pruners, pruner)(), study_name="s")
    [note] = optuna_pdp.fit(study).notes
    assert note.startswith("Learnt from the reports")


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
    assert "pruned as duplicates" in notes(model)


def out_of_time(reports):
    """Larger is better, but no size above 60 finishes."""

    def objective(trial):
        size, x = trial.suggest_int("size", 10, 100), trial.suggest_float("x", 0, 1)
        for step in range(1, 11):
            loss = 2 - size / 100 + (x - 0.4) ** 2 + 1 / step
            if reports:
                trial.report(loss, step)
            if size * step > 600:
                raise optuna.TrialPruned
        return loss

    return studies.run(objective, 90)


@pytest.mark.parametrize("reports", [True, False])
def test_all_advice_keeps_within_a_time_limit(reports):
    model = optuna_pdp.fit(out_of_time(reports))
    assert 50 <= model.recommend().params["size"] <= 60
    assert model.good_ranges()["size"].high <= 62
    assert sum(point["size"] > 60 for point in model.clarifying_trials(20)) <= 2
    assert ("as by a time limit" if reports else "Pruned without a report") in notes(model)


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
    assert "failed and run again" in notes(models[1])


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
    assert "modelled on a log scale" in notes(model)
    assert 0.006 < model.good_ranges()["rate"].best < 0.016
    assert optuna_pdp.fit(study, scales={"rate": "linear"}).notes == []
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
    verdict = model._analysis.verdict
    assert verdict.r2_of_finished < 0.2 < 0.9 < verdict.r2_of_stopped
    assert not verdict.is_good
    assert "on finished trials" in studies.caption(optuna_pdp.plot_pdp(model))


def test_a_dropped_parameter_is_called_so():
    def objective(trial):
        old = trial.suggest_float("old", 0, 1) if trial.number < 30 else 0.5
        return old + trial.suggest_float("x", 0, 1)

    model = optuna_pdp.fit(studies.run(objective, 60))
    assert ("old (up to trial 29)" in notes(model), "no rule" in notes(model)) == (True, False)


def test_a_preferential_study_gets_no_advice():
    study = studies.of_function(lambda x: 0.0, "x", 20)
    study._storage.set_study_system_attr(study._study_id, "preference:is_preferential", True)
    model = optuna_pdp.fit(study)
    assert "placeholders" in str(model.summary())
    assert "more trials" not in str(model.summary())
    with pytest.raises(ValueError, match="placeholders"):
        model.recommend()


def test_a_rustuna_study_is_told_of_its_converter():
    foreign = type("Study", (), {"__module__": "rustuna.study"})()
    with pytest.raises(TypeError, match="ToOptunaStudy"):
        optuna_pdp.fit(foreign)

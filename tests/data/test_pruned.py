"""Learning curves as people report them. The final value is always `final(x, y)`."""

import math

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._data.learning_curves import REPORTS_RESCALED, REPORTS_UNUSABLE, REPORTS_USED
from optuna_pdp._data.notes import LEFT_OUT
from optuna_pdp._data.trials import BEFORE_A_STEP, READS_REPORTS
from tests import studies


def final(x, y):
    return 1 + 4 * (x - 0.3) ** 2 + 0.3 * y


def learning(x, y, share):
    """The early values are higher, and tilted against y."""
    return final(x, y) + (1 - share) ** 2 * (2 - 0.5 * y)


def pruned_study(steps=lambda trial: range(10), report=None, result=None, n_trials=70, **arguments):
    """Every trial with x above 0.55 is stopped a third of the way, or halfway."""

    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        own, values = list(steps(trial)), []
        for index, step in enumerate(own):
            values.append(learning(x, y, (index + 1) / len(own)))
            trial.report(report(trial, index, values[-1]) if report else values[-1], step)
            if x > 0.55 and index >= len(own) // (2 if x < 0.7 else 3):
                raise optuna.TrialPruned
        return result(trial, values) if result else values[-1]

    return studies.run(objective, n_trials, **arguments)


def error_of(model, study, scale=lambda value: value):
    found = model.partial_dependence("x")
    assert found.grid[0][-1] > 0.9
    y = np.mean([trial.params["y"] for trial in study.trials])
    return np.abs(found.mean - scale(final(np.array(found.grid[0]), y))).max()


USABLE = {
    "plain": {},
    "a thousand steps": {"steps": lambda trial: range(1000), "n_trials": 50},
    "from one, skipping": {"steps": lambda trial: range(1, 2000, 200)},
    "different by trial": {
        "steps": lambda trial: range(trial.number % 7, 100 + trial.number % 7, 10)
    },
    "NaN midway": {"report": lambda trial, index, value: math.nan if index == 1 else value},
    "the best is returned": {
        "report": lambda trial, index, value: value + 0.5 * (index == 9),
        "result": lambda trial, values: min(
            trial.storage.get_trial(trial._trial_id).intermediate_values.values()
        ),
    },
    "a test score is returned": {
        "result": lambda trial, values: values[-1] + 0.01 * math.sin(trial.number)
    },
}


@pytest.mark.parametrize("case", USABLE)
def test_the_curve_is_right_where_only_pruned_trials_lie(case):
    study = pruned_study(**USABLE[case])
    model = optuna_pdp.fit(study)
    assert model.n_trials == len(study.trials)
    assert error_of(model, study) < 0.3  # taking last values as final is off by 0.6
    assert REPORTS_USED in studies.noted(model)


def test_an_epoch_count_that_is_a_parameter():
    def objective(trial):
        x, epochs = trial.suggest_float("x", 0, 1), trial.suggest_int("epochs", 4, 30)
        for step in range(epochs):
            trial.report(value := 2 * x + 4 / (2 + step), step)
            if x > 0.5 and step == 2:
                raise optuna.TrialPruned
        return value

    study = studies.run(objective, 80)
    found = optuna_pdp.fit(study).partial_dependence("epochs")
    truth = 2 * np.mean([t.params["x"] for t in study.trials]) + 4 / (1 + np.array(found.grid[0]))
    np.testing.assert_allclose(found.mean, truth, atol=0.1)


def test_where_the_best_report_is_returned_a_pruned_trial_counts_with_its_best():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        for step, value in enumerate([x + 1, x, x + 9]):
            trial.report(value, step)
        if x > 0.5:
            raise optuna.TrialPruned
        return x

    table = optuna_pdp.fit(studies.run(objective, 20), surrogate="ridge")._target_model.dataset
    np.testing.assert_allclose(table.values, table.positions[:, 0])


def test_reports_in_other_units_are_rescaled():
    study = pruned_study(result=lambda trial, values: 100 * values[-1])
    model = optuna_pdp.fit(study)
    assert error_of(model, study, lambda value: 100 * value) < 30
    assert REPORTS_RESCALED in studies.noted(model)


def noise(trial, index):
    return np.random.default_rng([trial.number, index]).normal()


def reported(trial):
    return list(trial.storage.get_trial(trial._trial_id).intermediate_values.values())


REFUSED = {
    "move against the objective": {
        "result": lambda trial, values: 1 / values[-1],
        "direction": "maximize",
    },
    "parts of an average": {
        "report": lambda trial, index, value: trial.params["x"] + 0.01 * noise(trial, index),
        "result": lambda trial, values: np.mean(reported(trial)),
    },
    "too few trials": {"result": lambda trial, values: 3 * values[-1], "n_trials": 7},
    "too loosely": {"result": lambda trial, values: values[-1] + noise(trial, 0) / 4},
    "no completed trial shows": {"steps": lambda trial: range(10 * (trial.params["x"] > 0.55))},
}


@pytest.mark.parametrize("reason", REFUSED)
def test_reports_that_are_no_learning_curve_are_refused_with_the_reason(reason):
    arguments = {"result": lambda trial, values: trial.params["x"], **REFUSED[reason]}
    study = pruned_study(**arguments)
    model = optuna_pdp.fit(study)
    assert max(model.partial_dependence("x").grid[0]) <= 0.55
    assert reason in studies.noted(model)[REPORTS_UNUSABLE]["reason"]


def test_without_a_completed_trial_the_error_leads_to_step():
    study = optuna.create_study()
    study.add_trials([t for t in pruned_study().trials if t.state.name == "PRUNED"])
    with pytest.raises(ValueError, match=r"no completed trial.*step=k"):
        optuna_pdp.fit(study)
    assert optuna_pdp.fit(study, step=2).n_trials == len(study.trials)


def test_a_trial_pruned_before_a_report_or_at_nan_is_left_out():
    study, setting = pruned_study(), {"state": optuna.trial.TrialState.PRUNED}
    before = optuna_pdp.fit(study).partial_dependence("x").mean
    setting |= {"params": study.best_params, "distributions": study.best_trial.distributions}
    study.add_trial(optuna.create_trial(**setting))
    study.add_trial(optuna.create_trial(intermediate_values={0: 0.1, 1: math.nan}, **setting))
    model = optuna_pdp.fit(study)
    np.testing.assert_array_equal(model.partial_dependence("x").mean, before)
    assert studies.noted(model)[LEFT_OUT]["count"] == 2
    assert model._target_model.dataset.trials.failed.sum() == 1


@pytest.mark.parametrize("surrogate", studies.SURROGATES)
def test_every_surrogate_uses_them_and_can_ignore_them(surrogate):
    study = pruned_study()
    model, rows = optuna_pdp.fit(study, surrogate=surrogate), [t.params for t in study.trials]
    found = model.partial_dependence("x", n_grid=3, ice=True)
    slow = [studies.slow_mean(model, rows, x=x) for x in found.grid[0]]
    np.testing.assert_allclose([found.mean, found.ice.mean(axis=0)], [slow, slow], atol=1e-7)
    assert model.sobol_indices().total["x"] > 0.8
    survivors = optuna_pdp.fit(study, surrogate=surrogate, pruned="ignore")
    assert survivors.n_trials == sum(trial.params["x"] <= 0.55 for trial in study.trials)


def test_the_step_alone_earns_no_r2():
    def objective(trial):
        trial.suggest_float("x", 0, 1)
        for step in range(10):
            trial.report(value := 10 - step + 0.3 * noise(trial, 0), step)
            if trial.number % 3 and step == trial.number % 3:
                raise optuna.TrialPruned
        return value

    r2 = [optuna_pdp.fit(studies.run(objective, 60, seed=seed)).cv_r2 for seed in range(3)]
    assert max(r2) < 0.2


def test_a_pruned_trial_is_drawn_at_its_last_value_and_is_never_best():
    study = pruned_study(direction="maximize")
    figure = optuna_pdp.plot_pdp(study, "x")
    marks, above_the_axis = studies.traces(figure, "Pruned trials")
    [best] = studies.traces(optuna_pdp.plot_pdp(study, "x", surrogate="ridge"), "Best trial")
    first, *others = (trial for trial in study.trials if trial.state.name == "PRUNED")
    assert len(marks.y) + len(above_the_axis.y) == 1 + len(others)
    assert marks.y[0] == first.intermediate_values[first.last_step]
    assert marks.text[0].endswith(f"pruned at step {first.last_step}")
    assert best.y == (study.best_value,)


def test_a_fit_of_the_few_survivors_is_never_called_good():
    def objective(trial):
        if trial.suggest_float("x", 0, 1) > 0.3:
            trial.report(1.0, 0)
            raise optuna.TrialPruned
        return trial.params["x"]

    model = optuna_pdp.fit(studies.run(objective, 100))
    assert model.cv_r2 > 0.9
    assert not verdict_of(model._target_model).is_good
    assert REPORTS_UNUSABLE in studies.noted(model)
    assert "not pruned" in studies.caption(optuna_pdp.plot_pdp(model, caption="full"))


def test_step_answers_what_mattered_early():
    study = pruned_study(steps=lambda trial: range(0, 100, 10))
    for step in (0, 5):
        model = optuna_pdp.fit(study, step=step)
        assert model.n_trials == 70
        assert (BEFORE_A_STEP in studies.noted(model)) == (step == 5)
        assert model.predict({"x": 0.8, "y": 0.5})[0] == pytest.approx(
            learning(0.8, 0.5, 0.1), 0.01
        )
    assert optuna_pdp.fit(study, step=50).n_trials == sum(t.last_step >= 50 for t in study.trials)
    with pytest.raises(ValueError, match="Give one from 0 to 90"):
        optuna_pdp.fit(study, step=91)
    by_hand = optuna_pdp.fit(study, target=lambda trial: trial.intermediate_values[0])
    assert READS_REPORTS in studies.noted(by_hand)


def test_evaluators_agree_with_the_model():
    study = pruned_study()
    total = optuna_pdp.SobolImportanceEvaluator().evaluate(study)
    assert total == pytest.approx(optuna_pdp.fit(study).sobol_indices().total, abs=0.01)
    with pytest.warns(UserWarning, match="survivors"):
        assert optuna_pdp.SobolImportanceEvaluator(pruned="ignore").evaluate(study) != total

"""Parameters that only some of the trials tuned, with and without `defaults`."""

from functools import partial

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._data.untuned import FILLED_IN, NO_PLACE
from tests import studies
from tests.data.rounds import UNTUNED_DECAY, loss, three_rounds, tuned


def values_of(model, name):
    dataset = model._target_model.dataset
    column = dataset.space.names.index(name)
    parameter = dataset.space.parameters[column]
    return [None if np.isnan(p) else parameter.value(p) for p in dataset.positions[:, column]]


@pytest.mark.parametrize("default", [UNTUNED_DECAY, str(UNTUNED_DECAY), np.float64(UNTUNED_DECAY)])
def test_a_default_lets_the_earlier_trials_teach_the_new_parameter(default):
    rounds = three_rounds(1)
    model = optuna_pdp.fit(rounds, defaults={"decay": default})
    assert studies.noted(model)[FILLED_IN]["count"] == 50
    far_off = {
        "rate": 1e-4,
        "share": 0.8,
        "decay": UNTUNED_DECAY,
    }  # Only the first round went there.
    assert model.predict(far_off) == pytest.approx(loss(far_off), abs=0.05)
    assert "decay" not in rounds[0].trials[0].params


def test_a_default_serves_within_one_study_and_after_a_parameter_was_dropped():
    study = optuna.create_study()
    for seed in range(3):
        study.add_trials(tuned("part", seed, with_decay=seed == 1, n_trials=12).trials)
    decays = values_of(optuna_pdp.fit(study, defaults={"decay": UNTUNED_DECAY}), "decay")
    assert decays == [trial.params.get("decay", UNTUNED_DECAY) for trial in study.trials]


@pytest.mark.parametrize("has_decay", [(0, 1), (1, 0, 1)])
def test_without_a_default_the_advice_has_every_current_parameter(has_decay):
    def lucky_without_decay(value, params):
        return value if "decay" in params else value - 0.25

    rounds = [
        tuned(f"r{seed}", seed, with_decay=with_decay, bend=lucky_without_decay)
        for seed, with_decay in enumerate(has_decay)
    ]
    model = optuna_pdp.fit(rounds)
    assert "decay" in model.recommend().params
    assert "no value of decay" in " ".join(str(model.summary()).split())
    assert all("decay" in params for params in model.promising_trials(5))


def solver_study(name, seed, tunes_momentum):
    def objective(trial):
        value = (trial.suggest_float("x", 0, 1) - 0.5) ** 2
        if trial.suggest_categorical("solver", ["adam", "sgd"]) == "adam":
            return value + 0.5
        momentum = trial.suggest_float("momentum", 0, 1) if tunes_momentum else 0.9
        return value + (momentum - 0.9) ** 2

    return studies.run(objective, 30, seed=seed, study_name=name)


def test_a_conditional_parameter_gets_its_default_only_where_it_exists():
    rounds = [solver_study("old", 0, False), solver_study("new", 1, True)]
    model = optuna_pdp.fit(rounds, defaults={"momentum": 0.9})
    expected = [0.9 if trial.params["solver"] == "sgd" else None for trial in rounds[0].trials]
    assert values_of(model, "momentum")[:30] == expected
    assert FILLED_IN not in studies.noted(optuna_pdp.fit(rounds[1], defaults={"momentum": 0.9}))
    assert "momentum" in optuna_pdp.fit(rounds).recommend().params


def test_a_trial_that_crashed_before_it_asked_gets_no_default():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if trial.number % 5 == 2:
            raise ArithmeticError
        return x + trial.suggest_float("y", 0, 1)

    assert FILLED_IN not in studies.noted(
        optuna_pdp.fit(studies.run(objective, 20), defaults={"y": 0.5})
    )


def test_studies_that_tune_one_parameter_each_are_joined_by_their_defaults():
    first = studies.of_function(lambda x: (x - 0.3) ** 2 + 0.25, "x", 15, study_name="x")
    second = studies.of_function(lambda y: 0.04 + (y - 0.7) ** 2, "y", 15, study_name="y")
    model = optuna_pdp.fit([first, second], defaults={"x": 0.5, "y": 0.2})
    assert model.recommend().params == {"x": 0.5, "y": pytest.approx(0.7, abs=0.1)}


@pytest.mark.parametrize("default", [0, None, "scale"])
def test_a_default_that_its_axis_cannot_hold_is_noted_and_leaves_the_axis_alone(default):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return x + (
            np.log10(trial.suggest_float("g", 1e-6, 1, log=True)) if trial.number > 14 else 0
        )

    model = optuna_pdp.fit(studies.run(objective, 40), defaults={"g": default})
    assert studies.noted(model)[NO_PLACE]["count"] == 15
    assert model._target_model.space.parameters[0].log


@pytest.mark.parametrize(("default", "value"), [("None", None), ("8", 8), (8.0, 8), ("3", 3)])
def test_a_default_finds_its_choice(default, value):
    def objective(trial):
        if trial.number > 9:
            trial.suggest_categorical("depth", [None, 4, 8])
        return trial.suggest_float("x", 0, 1)

    model = optuna_pdp.fit(studies.run(objective, 30), defaults={"depth": default})
    assert repr(values_of(model, "depth")[0]) == repr(value)


def test_a_trial_from_before_a_constraint_is_not_taken_for_feasible():
    def study(name, seed, is_constrained):
        def objective(trial):
            x = trial.suggest_float("x", 0, 1)
            if is_constrained:
                trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [0.4 - x])
            return x

        return studies.run(objective, 25, seed=seed, study_name=name)

    best = optuna_pdp.fit([study("free", 0, False), study("held", 1, True)]).recommend()
    assert (best.study_name, best.params["x"] >= 0.4) == ("held", True)


def test_wrong_defaults_are_refused():
    study = tuned("one", 0, n_trials=6)
    with pytest.raises(ValueError, match="'share'"):
        optuna_pdp.fit(study, defaults={"shares": 0.1})
    with pytest.raises(TypeError, match="dict"):
        optuna_pdp.fit(study, defaults=[0.1])


def test_a_long_and_better_earlier_study_leaves_the_latest_its_recommendation():
    first = studies.of_function(lambda x: x, "x", 1100, study_name="long")
    last = studies.of_function(lambda x, y: 1 + x + y, "xy", 20, study_name="last")
    assert optuna_pdp.fit([first, last]).recommend().study_name == "last"


def bowl(x, y=0.0, w=0.5):
    return 1 + (x - 0.3) ** 2 + (y - 0.6) ** 2 + 3 * (w - 0.5) ** 2


@pytest.mark.parametrize("seed", range(3))
def test_the_outlook_is_not_measured_from_a_trial_that_cannot_be_run_any_more(seed):
    first = studies.of_function(bowl, "xy", 60, seed=seed, study_name="first")
    last = studies.of_function(bowl, "xyw", 12, seed=seed + 9, study_name="last")
    model = optuna_pdp.fit([first, last])
    reached = min(bowl(**params) for params in model.promising_trials())
    gain = model.recommend().mean - reached
    assert gain > 2 * model.tolerance
    assert (model.outlook().action, model.outlook().gain.upper > gain / 2) == ("continue", True)


@pytest.mark.parametrize("defaults", [None, {"y": 0.0}])
def test_advice_can_be_run_in_a_last_study_that_has_dropped_a_parameter(defaults):
    first = studies.of_function(bowl, "xy", 25, study_name="first")
    last = studies.of_function(bowl, "x", 20, seed=1, study_name="last")
    model = optuna_pdp.fit([first, last], defaults=defaults)
    best = model.recommend()
    assert best.mean == pytest.approx(bowl(best.params["x"]), abs=0.01)
    assert {params.get("y", 0.0) for params in model.promising_trials()} == {0.0}
    assert f"first, trial {first.best_trial.number} gave" in str(model.summary())


@pytest.mark.parametrize("seed", range(4))
def test_a_conditional_parameter_that_came_later_keeps_its_true_condition(seed):
    def objective(trial, is_later):
        is_deep = trial.suggest_categorical("kind", ["flat", "deep"]) == "deep"
        depth = trial.suggest_int("depth", 1, 9) if is_deep and is_later else 3
        w = trial.suggest_float("w", 0, 1) if is_later else 0.2
        return bowl(trial.suggest_float("x", 0, 1), w=w) + is_deep * (0.02 * (depth - 6) ** 2 - 0.3)

    rounds = [
        studies.run(partial(objective, is_later=later), 25, seed=2 * seed + later)
        for later in (0, 1)
    ]
    model = optuna_pdp.fit(rounds)
    space = model._target_model.space
    assert space.condition(space.names.index("depth")) == "kind = deep"
    assert model.recommend(subject_to={"w": 0.9, "kind": "deep"}).params["depth"] in (5, 6, 7)


def test_a_default_finds_its_choice_in_any_case_and_is_no_text_among_numbers():
    def objective(trial):
        if trial.number > 9:
            trial.suggest_categorical("flag", [True, False])
        return trial.suggest_float("x", 0, 1)

    study = studies.run(objective, 30)
    assert values_of(optuna_pdp.fit(study, defaults={"flag": "false"}), "flag")[0] is False
    with pytest.raises(ValueError, match="True, False"):
        optuna_pdp.fit(study, defaults={"flag": "off"})


def test_a_last_study_whose_trials_all_crashed_outdates_nothing():
    first = studies.of_function(bowl, "xy", 25, study_name="first")
    crashed = studies.of_function(lambda x, w: 1 / 0, "xw", 3, study_name="crashed")
    assert optuna_pdp.fit([first, crashed]).recommend().study_name == "first"

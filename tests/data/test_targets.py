import math

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._data.notes import LEFT_OUT
from tests import studies


@pytest.fixture(scope="module")
def study():
    return studies.constrained(40)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (0, 0.8),
        (1, 0.8 - 0.1),
        ("gap", 0.7),
        ("0", 0.1),
        ("size", 1.5),
        (lambda t: -t.values[0], -0.8),
    ],
)
def test_every_kind_of_target(study, target, expected):
    found = optuna_pdp.fit(study, target=target).predict([{"x": 0.3, "y": 0.5}])
    assert found[0] == pytest.approx(expected, abs=0.01)


def test_several_objectives_are_all_plotted_but_fit_must_choose(study):
    titles = {axis.title.text for axis in optuna_pdp.plot_pdp(study).select_yaxes()}
    assert titles == {"cost", "gap", None}
    with pytest.raises(ValueError, match="0, 1, 'cost', 'gap', '0', 'size'"):
        optuna_pdp.fit(study)


def test_best_needs_a_direction_and_is_feasible(study):
    assert not studies.traces(optuna_pdp.plot_pdp(study, target="size"), "Recommended")
    model = optuna_pdp.fit(study, target="size", direction="maximize", surrogate="ridge")
    feasible = [trial.params["y"] for trial in study.trials if trial.params["x"] >= 0.4]
    [best] = studies.traces(optuna_pdp.plot_pdp(model, "y"), "Best trial")
    assert best.x == (max(feasible),)


@pytest.mark.parametrize("missing", [None, "n/a", "1.5", math.nan, [1.0]])
def test_trials_without_a_number_are_left_out_and_counted(study, missing):
    model = optuna_pdp.fit(study, target=lambda t: missing if t.number < 7 else t.values[0])
    assert model.n_trials == 33
    assert studies.noted(model)[LEFT_OUT]["count"] == 7


def test_a_user_attribute_that_some_trials_lack():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if trial.number % 2:
            trial.set_user_attr("extra", np.float32(x))
        return x

    assert optuna_pdp.fit(studies.run(objective, 30), target="extra").n_trials == 15


def test_a_target_that_raises_names_the_trial(study):
    with pytest.raises(ValueError, match="ZeroDivisionError on trial 3"):
        optuna_pdp.plot_pdp(study, target=lambda trial: 1 / (trial.number - 3))


def test_all_targets_share_columns_and_positions():
    def objective(trial):
        x, kind = trial.suggest_float("x", 0, 1), trial.suggest_categorical("kind", ["a", "b", "c"])
        if kind == "a":
            trial.suggest_float("doomed", 0, 1)
            raise optuna.TrialPruned
        if kind == "b":
            trial.set_user_attr("extra", x)
        else:
            trial.suggest_float("also", 0, 1)
        return x

    study = studies.run(objective, 40)
    value, extra = (optuna_pdp.fit(study, target=target) for target in (0, "extra"))
    assert (value.params, extra.params) == (["also", "kind", "x"], ["kind", "x"])
    for table in (value._target_model.dataset, extra._target_model.dataset):
        assert table.space.names == ["also", "doomed", "kind", "x"]
        assert set(table.trials.positions[table.trials.states == "pruned", 2]) == {0}


@pytest.fixture(scope="module")
def opposed():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return 1 + x, 2 + x**2

    return studies.run(objective, 30, directions=["minimize", "maximize"])


@pytest.mark.parametrize(
    ("target", "given", "expected"),
    [
        (lambda t: t.values[0], None, "minimize"),
        (lambda t: t.values[1], None, "maximize"),
        (lambda t: t.values[1], "minimize", "minimize"),
        (lambda t: -t.values[1], None, None),
        (lambda t: t.values[1] + (t.number == 7), None, None),
    ],
)
def test_a_function_that_equals_an_objective_has_its_direction(opposed, target, given, expected):
    model = optuna_pdp.fit(opposed, target=target, direction=given)
    assert model._target_model.dataset.direction == expected


def test_such_a_function_gets_a_star_and_advice(opposed):
    def second(trial):
        return trial.values[1]

    highest = max(trial.params["x"] for trial in opposed.trials)
    [star] = studies.traces(optuna_pdp.plot_pdp(opposed, target=second), "Recommended")
    assert star.x == pytest.approx((highest,))
    assert optuna_pdp.fit(opposed, target=second).recommend().params == {"x": highest}


def test_a_function_that_equals_two_opposed_objectives_has_no_direction():
    study = studies.run(
        lambda t: (t.suggest_float("x", 0, 1),) * 2, 12, directions=["minimize", "maximize"]
    )
    assert (
        optuna_pdp.fit(study, target=lambda t: t.values[0])._target_model.dataset.direction is None
    )

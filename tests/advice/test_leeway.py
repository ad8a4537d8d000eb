"""The leeway of a recommendation, and its yield within tolerances."""

import numpy as np
import pytest

import optuna_pdp
from tests import studies


@pytest.mark.parametrize("tolerance", [None, 0.1])
def test_the_leeway_matches_its_formula(tolerance):
    study = studies.of_function(lambda x, idle: 4 * (x - 0.4) ** 2, ["x", "idle"], 60)
    model = optuna_pdp.fit(study, tolerance=tolerance)
    lead = np.median([trial.value for trial in study.trials]) - study.best_value
    assert model.tolerance == pytest.approx(tolerance or lead / 20)
    leeway, reach = model.recommend().leeway, np.sqrt(model.tolerance / 4)
    assert (leeway["x"].low, leeway["x"].high) == pytest.approx(
        (0.4 - reach, 0.4 + reach), abs=0.01
    )
    assert (leeway["idle"].low, leeway["idle"].high, leeway["idle"].matters) == (0, 1, False)


@pytest.fixture(scope="module")
def plate():
    """It is lightest where it only just holds: at a width times a depth of 6."""

    def objective(trial):
        width, depth = trial.suggest_float("width", 1, 5), trial.suggest_float("depth", 1, 5)
        trial.suggest_categorical("paint", ["red", "blue"])
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [6 - width * depth])
        trial.set_user_attr("span", width + 0.0)
        return width + depth

    return optuna_pdp.fit(studies.run(objective, 80))


def test_no_leeway_breaks_a_constraint(plate):
    chosen = plate.recommend()
    assert chosen.leeway["width"].low * chosen.params["depth"] >= 6
    assert chosen.leeway["width"].high > chosen.params["width"] + 0.05
    assert set(chosen.leeway["paint"].choices) == {"red", "blue"}


@pytest.mark.parametrize("widest", [None, 2])
def test_with_tolerances_the_chance_is_the_true_yield(plate, widest):
    def true_yield(params):
        errors = np.random.default_rng(0).uniform(-0.2, 0.2, (2, 20_000))
        width, depth = params["width"] + errors[0], params["depth"] + errors[1]
        return np.mean((width * depth >= 6) & (width <= (widest or 9)))

    bound = {"span": (None, widest)}
    exact = plate.recommend(subject_to=bound)
    made = plate.recommend(subject_to=bound, tolerances={"width": 0.2, "depth": 0.2})
    assert true_yield(exact.params) < 0.8
    assert true_yield(made.params) >= 0.95
    assert made.p_feasible == pytest.approx(true_yield(made.params), abs=0.02)
    assert made.mean < 1.15 * exact.mean
    assert true_yield(made.params | {"depth": made.leeway["depth"].low}) >= 0.9


def test_only_a_fixed_value_may_come_out_beyond_the_tried_range(plate):
    space = plate._target_model.space
    widest = space.parameters[space.names.index("width")].high
    with pytest.warns(UserWarning, match="width"):
        made = plate.recommend(subject_to={"width": widest}, tolerances={"width": 0.2})
    assert made.params["width"] == widest
    assert (widest - 0.2) * made.params["depth"] >= 0.97 * 6
    free = plate.recommend(subject_to={"width": (widest - 1, None)}, tolerances={"width": 0.2})
    assert free.params["width"] <= widest - 0.2 + 1e-6


@pytest.mark.parametrize(
    ("tolerances", "message"),
    [
        ({"widht": 1}, "width"),
        ({"paint": 1}, "is a choice"),
        ({"width": -1}, "0 or more"),
        ({"width": 50}, "tighten a tolerance"),
        ([0.1], "is a dict"),
    ],
)
def test_bad_tolerances_are_named(plate, tolerances, message):
    with pytest.raises((ValueError, TypeError), match=message):
        plate.recommend(tolerances=tolerances)


def test_only_the_default_model_recommends_an_untried_setting():
    study = studies.of_function(lambda x, y: (x - 0.5) ** 2 + (y - 0.5) ** 2, "xy", 25)
    condition = {"x": (0, 1)}
    assert optuna_pdp.fit(study).recommend(subject_to=condition).trial_number is None
    named = optuna_pdp.fit(study, surrogate="gp_fitc")
    assert named.recommend(subject_to=condition).trial_number is not None

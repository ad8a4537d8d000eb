"""The next search space, and clarifying trials."""

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution, IntDistribution

import optuna_pdp
from tests import studies
from tests.advice.objectives import tube
from tests.data.test_limits import grid_study, shares


def test_the_space_keeps_types_holds_the_optimum_and_serves_the_same_study():
    study = studies.run(studies.mixed, 100)
    model = optuna_pdp.fit(study)
    space, smallest = model.next_search_space(), model.next_search_space(widen=False)
    assert (space["lr"].log, space["inert"].step, space["layers"].low) == (True, 0.25, 1)
    assert isinstance(space["layers"], IntDistribution)
    assert 1e-4 < space["lr"].low < 1e-3 < space["lr"].high < 1e-2
    assert set(study.ask(space).params) == set(model.params)
    assert (smallest["kind"].choices, "depth" in smallest) == (("linear",), False)
    for name, value in study.best_params.items():
        assert smallest[name]._contains(smallest[name].to_internal_repr(value))


@pytest.mark.parametrize(
    ("declared", "sign", "limit"),
    [
        (FloatDistribution(0.5, 0.9), -1, 1),
        (FloatDistribution(0.1, 5), 1, 0),
        (FloatDistribution(1e-3, 0.1, log=True), 1, 0),
        (IntDistribution(4, 40, step=2), 1, 1),
    ],
)
def test_a_pressed_bound_moves_out_but_not_past_its_natural_limit(declared, sign, limit):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(40):
        trial = study.ask({"x": declared})
        study.tell(trial, sign * np.log(trial.params["x"]))
    model, side = optuna_pdp.fit(study), "low" if sign > 0 else "high"
    old, new = getattr(declared, side), getattr(model.next_search_space()["x"], side)
    assert sign * limit < sign * new < sign * old
    assert getattr(model.next_search_space(widen=False)["x"], side) == old


def test_a_bound_moves_out_where_the_gain_is_small_but_sure():
    def objective(trial):
        return 2 / trial.suggest_int("depth", 1, 8) + (trial.suggest_float("x", 0, 1) - 0.5) ** 2

    assert optuna_pdp.fit(studies.run(objective, 60)).next_search_space()["depth"].high > 8


@pytest.mark.parametrize("scales", [None, {"layers": "categorical"}])
@pytest.mark.parametrize(("best_layers", "keeps_width"), [(1, True), (6, False)])
def test_the_smallest_space_has_a_child_only_if_its_parents_range_allows_it(
    best_layers, keeps_width, scales
):
    def objective(trial):
        layers = trial.suggest_int("layers", 1, 6)
        width = trial.suggest_float("width", 0, 1) if layers == 1 else 0
        return abs(layers - best_layers) + 0.1 * width

    model = optuna_pdp.fit(studies.run(objective, 60), scales=scales)
    smallest = model.next_search_space(widen=False)
    assert (smallest["layers"].low == 1) == keeps_width
    assert ("width" in smallest) == keeps_width
    assert "width" in model.next_search_space()


def test_the_space_holds_the_feasible_optimum():
    box = optuna_pdp.fit(studies.constrained(), target="cost").next_search_space()["x"]
    assert 0.2 < box.low <= 0.4 < box.high < 0.7


def test_clarifying_trials_sharpen_the_curves_more_than_random_ones():
    def function(a, b, c):
        return np.sin(5 * a) + 3 * (b - 0.3) ** 2 + a * c

    def width_after(points):
        sampler = optuna.samplers.RandomSampler(1)
        longer = optuna.create_study(sampler=sampler)
        longer.add_trials(study.trials)
        for point in points:
            longer.enqueue_trial(point)
        longer.optimize(lambda t: function(*(t.suggest_float(n, 0, 1) for n in "abc")), 10)
        curves = map(optuna_pdp.fit(longer).partial_dependence, "abc")
        return np.mean([curve.upper - curve.lower for curve in curves])

    study = studies.of_function(function, "abc", 40, sampler=optuna.samplers.TPESampler(seed=0))
    assert width_after(optuna_pdp.fit(study).clarifying_trials(10)) < 0.8 * width_after([])


def test_clarifying_trials_are_legal_untried_and_unlikely_to_fail(mixed_study):
    points, tried = optuna_pdp.fit(mixed_study).clarifying_trials(), mixed_study.trials
    assert len({repr(point) for point in points}) == 20
    for point in points:
        assert point not in [trial.params for trial in tried]
        assert ("depth" in point) == (point["kind"] == "tree")
        assert (type(point["layers"]), point["inert"] % 0.25) == (int, 0)
        studies.mixed(optuna.trial.FixedTrial(point))  # warns outside a range
    assert all(
        p["a"] + p["b"] <= 1 for p in optuna_pdp.fit(studies.run(shares, 50)).clarifying_trials()
    )
    tubes = optuna_pdp.fit(tube(0), target=0).clarifying_trials()
    assert sum(point["D"] / point["t"] > 45 for point in tubes) <= 1
    assert optuna_pdp.fit(grid_study([0.001, 0.01, 0.1, 1])).clarifying_trials() == []


def test_under_noise_the_space_is_wide_enough_to_hold_the_optimum():
    held = []
    for seed in range(10):
        study = studies.of_function(
            lambda x, y: np.abs(x - 0.3) + (y - 0.6) ** 2, "xy", 40, noise=0.1, seed=seed
        )
        space = optuna_pdp.fit(study).next_search_space(widen=False)
        held += [space[name].low <= at <= space[name].high for name, at in (("x", 0.3), ("y", 0.6))]
    assert np.mean(held) >= 0.95


@pytest.mark.parametrize("least", [1.9, 5])
def test_without_a_feasible_trial_the_space_is_where_one_seems_to_be(least):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [least - x - y])
        return x + 2 * y

    model = optuna_pdp.fit(studies.run(objective, 30))
    if least > 2:
        with pytest.raises(ValueError, match="no setting seems to be"):
            model.next_search_space()
    else:
        space = model.next_search_space(widen=False)
        assert space["x"].high == 1
        assert 0.5 < space["y"].low <= 0.9 + model.tolerance / 2


def test_the_space_holds_a_stepped_value_with_its_rounding_error():
    study = studies.run(None, 0)
    for y in [0.05 * count for count in (0, 3, 6, 9, 12, 13, 15, 17, 20)] * 3:
        study.enqueue_trial({"y": y})
    study.optimize(lambda t: max(t.suggest_float("y", 0, 1, step=0.05) - 0.62, 0), n_trials=27)
    allowed = optuna_pdp.fit(study).next_search_space()["y"]
    assert study.trials[4].params["y"] > 0.6
    assert allowed._contains(study.trials[4].params["y"])
    assert allowed.high < 0.8

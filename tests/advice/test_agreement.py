"""What all advice must keep, on studies that combine the features that we know to be hard."""

import functools
import warnings

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.search_space import enqueue_lines, next_space_code
from tests import studies
from tests.advice import objectives
from tests.data.test_limits import per_branch, shares


def plateau(trial):
    x, n = trial.suggest_float("x", 0, 1), trial.suggest_int("n", 1, 9)
    return max(x, 0.4) + 0.1 * (n < 3) + 0.2 * (trial.suggest_categorical("c", "abc") == "c")


def crashing(trial):
    x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1, step=0.05)
    if x > 0.7:
        raise ArithmeticError
    return (y - 0.5) ** 2 - x / 50


OBJECTIVES = [
    studies.mixed,
    per_branch,
    shares,
    plateau,
    crashing,
    objectives.odd,
    objectives.touchy,
    objectives.below_its_parent,
    objectives.lawless,
    objectives.curved_bound,
    objectives.stack,
]
SAMPLERS = [optuna.samplers.RandomSampler, optuna.samplers.TPESampler]
each_objective = pytest.mark.parametrize("objective", OBJECTIVES)


@functools.cache
def fitted(objective, sampler=SAMPLERS[0]):
    study = studies.run(objective, 80, sampler=sampler(seed=1))
    return study, optuna_pdp.fit(study)


def holds(allowed, value):
    choices = getattr(allowed, "choices", None)
    return value in choices if choices else allowed.low <= value <= allowed.high


@each_objective
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_each_range_holds_the_narrower_ones(objective, sampler):
    study, model = fitted(objective, sampler)
    chosen = model.recommend()
    assert chosen.leeway.keys() == chosen.params.keys()
    for name, value in chosen.params.items():
        assert chosen.leeway[name].best == value
        assert holds(chosen.leeway[name], value)
    # Under a range that follows another parameter, Optuna 4.2's TPE can draw outside that range.
    legal = [
        trial
        for trial in study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
        if all(holds(trial.distributions[name], value) for name, value in trial.params.items())
    ]
    best_value = min(trial.value for trial in legal)
    tied = [trial.params for trial in legal if trial.value == best_value]
    for space in (model.next_search_space(widen=widen) for widen in (True, False)):
        for params in (chosen.params, *tied):
            assert [name for name in params if not holds(space[name], params[name])] == []
    good = model.good_ranges()
    for name, leeway in chosen.leeway.items():
        assert all(holds(good[name], end) for end in leeway.choices or (leeway.low, leeway.high))
        if len(model._target_model.dataset.space.columns_by_name[name]) == 1:
            curve = model.partial_dependence(name, average_over="retuned")
            assert holds(good[name], curve.grid[0][np.nanargmin(curve.mean)])


@each_objective
def test_every_proposal_passes_through_the_objective(objective):
    model = fitted(objective)[1]
    chosen, promising = model.recommend(), model.promising_trials(12)
    ends = [
        chosen.params | {name: value}
        for name, good in chosen.leeway.items()
        for value in good.choices or (good.low, good.high)
    ]
    assert len({repr(params) for params in promising}) == len(promising) > 0
    for params in (chosen.params, *promising, *model.clarifying_trials(8), *ends):
        study = optuna.create_study()
        exec(enqueue_lines([params]), {"study": study})
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            study.optimize(objective, n_trials=1, catch=ArithmeticError)
        [trial] = study.trials
        assert trial.params.items() <= params.items()
        assert trial.value is not None or params["x"] < 0.75


@each_objective
def test_the_next_spaces_code_runs_and_leads_to_better_trials(objective):
    (study, model), values = fitted(objective), []
    code = next_space_code(Advisor(model._target_model))
    narrow = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(40):
        exec(code, {"trial": (trial := narrow.ask())})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A widened range is outside the old objective's.
            values.append(objective(optuna.trial.FixedTrial(trial.params)))
    assert np.mean(values) < np.mean([t.value for t in study.trials if t.value is not None])


@pytest.mark.parametrize("seed", range(3))
def test_retuned_curves_reach_the_recommendation_where_runs_crash_now_and_then(seed):
    rng = np.random.default_rng(seed)

    def objective(trial):
        x, n = trial.suggest_float("x", 0, 1), trial.suggest_int("n", 1, 12)
        if rng.random() < 1.2 - 2 * x:
            raise ArithmeticError
        return 1 + (x - 0.3) ** 2 + (n - 9) ** 2 / 200

    model = optuna_pdp.fit(studies.run(objective, 120, seed=seed))
    chosen = model.recommend()
    curve = model.partial_dependence("n", average_over="retuned")
    assert np.nanmin(curve.mean) <= chosen.mean + model.tolerance / 10
    good = model.good_ranges()["n"]
    assert {type(value) for value in (good.best, good.low, good.high)} == {int}


def test_no_leeway_reaches_where_runs_crash():
    assert 0.5 < fitted(crashing)[1].recommend().leeway["x"].high <= 0.7


def test_a_parent_is_not_widened_beyond_its_known_children():
    space = fitted(objectives.stack)[1].next_search_space()
    assert (space["n"].high, space["units0"].step) == (3, 8)
    assert space["units0"].high > 64


@pytest.mark.parametrize("seed", range(3))
def test_the_next_space_holds_a_corner_and_leaves_an_idle_parameter_alone(seed):
    study = studies.of_function(
        lambda a, b, c, d, e, idle: -a - b - c - d - e, [*"abcde", "idle"], 80, seed=seed
    )
    space = optuna_pdp.fit(study).next_search_space(widen=False)
    assert [space[name].high for name in "abcde"] == [1] * 5
    assert max(space[name].low for name in "abcde") > 0.5
    assert (space["idle"].low, space["idle"].high) == (0, 1)


def test_the_next_space_pins_no_noisy_number():
    noise = np.random.default_rng(0).normal
    study = studies.run(lambda t: (t.suggest_int("n", 0, 6) - 2) ** 2 + 0.2 * noise(), 80)
    box = optuna_pdp.fit(study).next_search_space(widen=False)["n"]
    assert (box.low, box.high) == (1, 3)


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_choices_without_a_literal_become_comments():
    def objective(trial):
        function = trial.suggest_categorical("function", [abs, np.exp])
        return function(trial.suggest_float("x", -1, 1)) + (
            trial.suggest_float("y", 0, 1) if function is abs else 2
        )

    model = optuna_pdp.fit(studies.run(objective, 50))
    trial, study = optuna.create_study().ask(), optuna.create_study()
    trial.suggest_categorical("function", [abs])
    exec(code := next_space_code(Advisor(model._target_model)), {"trial": trial})
    exec(lines := enqueue_lines(model.promising_trials(2)), {"study": study})
    assert (set(trial.params), len(study.trials)) == ({"function", "x", "y"}, 2)
    assert ("# Keep your line for 'function'" in code, "# add 'function'" in lines) == (True, True)


def test_with_a_nuisance_advice_is_for_the_average():
    optima = {"easy": (1, 0.1), "b": (0.7, 0.6), "c": (0.6, 0.8)}

    def objective(trial):
        level, optimum = optima[trial.suggest_categorical("data", list(optima))]
        return level - 0.3 * (trial.suggest_float("x", 0, 1) - optimum) ** 2

    model = optuna_pdp.fit(studies.run(objective, 90, direction="maximize"), nuisance=["data"])
    assert model.recommend().params == {"x": pytest.approx(0.5, abs=0.03)}
    assert model.promising_trials(1) == [{"x": pytest.approx(0.5, abs=0.05)}]
    assert holds(model.next_search_space()["x"], 0.5)
    assert "suggest_categorical('data', ['easy', 'b', 'c'])" in next_space_code(
        Advisor(model._target_model)
    )


def test_the_next_space_holds_a_best_trial_on_a_bound_with_many_digits():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.enqueue_trial({"x": 1 / 3})
    study.optimize(lambda trial: -trial.suggest_float("x", 0, 1 / 3), n_trials=20)
    assert optuna_pdp.fit(study).next_search_space(widen=False)["x"].high == 1 / 3

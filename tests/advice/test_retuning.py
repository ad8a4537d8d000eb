"""Retuned curves against brute force, and against the grades and the trials beside them."""

import functools

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import incumbent_of, tolerance_of
from optuna_pdp._advice.profiles import averager_of, retuned_profile, where_picks_are_supported
from optuna_pdp._analysis.partial_dependence import Grid, partial_dependence
from tests import studies
from tests.advice import objectives

# The price of a unit of area, and the load that a unit of width times height squared bears.
TIMBERS = {"oak": (1.0, 1.0), "pine": (0.8, 0.2), "ash": (2.0, 0.4)}


def joist(timber, width, height, span):
    """Return its price, and by how much it is overloaded."""
    price, strength = TIMBERS[timber]
    return price * width * height * span, 8 * span / (strength * width * height**2) - 1


def cheapest(timbers, widths):
    sizes = np.meshgrid(widths, np.linspace(1, 10, 2000), np.linspace(1, 2, 3))
    results = [joist(timber, *sizes) for timber in timbers]
    return min(prices[overloads <= 0].min() for prices, overloads in results)


@functools.cache
def joists(seed, sign):
    def objective(trial):
        price, overload = joist(
            trial.suggest_categorical("timber", list(TIMBERS)),
            trial.suggest_float("width", 1, 6),
            trial.suggest_float("height", 1, 10),
            trial.suggest_float("span", 1, 2),
        )
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [overload])
        return sign * price

    direction = "minimize" if sign > 0 else "maximize"
    return optuna_pdp.fit(studies.run(objective, 200, seed=seed, direction=direction))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "sign"), [(0, 1), (1, -1), (2, 1)])
def test_each_value_is_tuned_to_its_own_constrained_optimum(seed, sign):
    model = joists(seed, sign)
    curve = model.partial_dependence("timber", average_over="retuned")
    true = [cheapest([timber], np.linspace(1, 6, 50)) for timber in curve.grid[0]]
    assert sign * curve.mean == pytest.approx(true, rel=0.1)

    curve = model.partial_dependence("width", average_over="retuned", n_grid=12)
    true = [cheapest(TIMBERS, [width]) for width in curve.grid[0]]
    assert sign * curve.mean == pytest.approx(true, rel=0.1)


def rough(trial):
    """Six numbers and two choices matter a little, which is too much to learn from few trials."""
    numbers = np.array([trial.suggest_float(f"x{index}", 0, 1) for index in range(6)])
    choices = [trial.suggest_categorical(name, [0, 1, 2]) for name in ("first", "second")]
    ripple = 0.1 * np.sin(1000 * numbers.sum())
    return float(np.sum((numbers - 0.3) ** 2) + 0.1 * sum(choices) + ripple)


@pytest.mark.slow
@pytest.mark.parametrize("objective", [rough, studies.mixed, objectives.slow_learner])
@pytest.mark.parametrize("seed", range(3))
def test_the_grades_agree_with_the_curve(objective, seed):
    model = optuna_pdp.fit(studies.run(objective, 60, seed=seed))
    advisor = Advisor(model._target_model)
    retuner = averager_of(advisor.model, "retuned")
    for column in advisor.space.varying:
        profile = retuned_profile(advisor, column)
        curve = partial_dependence(retuner, Grid((column,), (profile.positions,))).result
        heights = (curve.mean - np.nanmin(curve.mean)) / model.tolerance
        assert np.all(heights[profile.is_fine(model.tolerance)] <= 1.001)
        assert not np.any(heights[profile.is_worse(model.tolerance)] < 0.999)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_doubtful_gain_over_the_recommendation_is_not_drawn(seed):
    model = optuna_pdp.fit(studies.run(rough, 25, seed=seed))._target_model
    advisor = Advisor(model)
    row = incumbent_of(advisor).row[None]
    curve = partial_dependence(averager_of(model, "retuned"), Grid.of(model, (0,)))
    drawn_gains = model.predict(row) - curve.result.mean
    gains = model.sample_losses(row) - model.sample_losses(curve.picks.imputed_rows)
    chances = np.mean(gains >= drawn_gains, axis=0)
    assert np.all(chances[drawn_gains > 1.001 * tolerance_of(advisor)] >= 0.79)


def support_of(study, name):
    model = optuna_pdp.fit(study)._target_model
    grid = Grid.of(model, (model.space.names.index(name),))
    curve = partial_dependence(averager_of(model, "retuned"), grid)
    return grid.positions[0], where_picks_are_supported(model, curve)


def test_only_finished_trials_support_a_pick():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        value = 1 + x + 0.1 * trial.suggest_float("y", 0, 1)
        for step in range(4):
            trial.report(value + 0.1 * (3 - step), step)
            if x > 0.5 and step == 1:
                raise optuna.TrialPruned
        return value

    positions, is_supported = support_of(studies.run(objective, 80), "x")
    assert is_supported[positions < 0.5].all()
    assert not is_supported[positions > 0.7].any()


@pytest.mark.parametrize("seed", range(3))
def test_an_ordinary_study_supports_its_picks(seed):
    study = studies.of_function(
        lambda x, y, idle: (x - 0.4) ** 2 + y, ["x", "y", "idle"], 80, seed=seed
    )
    assert support_of(study, "idle")[1].all()
    assert support_of(study, "x")[1].mean() > 0.9

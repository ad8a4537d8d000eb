"""The front marks what the summary advises, and the reader's bounds."""

import math

import numpy as np
import pytest

import optuna_pdp
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import Medium
from tests import studies
from tests.views.tools import record_of


def results(x, y):
    return x + y / 5, -((1 - x) ** 2) - y / 5


def trade_off(n_trials=40, **arguments):
    """A lower cost means a lower score."""

    def objective(trial):
        return results(trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1))

    directions = ["minimize", "maximize"]
    return studies.run(
        objective, n_trials, directions=directions, names=["cost", "score"], **arguments
    )


def minimising(function, names):
    """A study of one parameter, with an objective for each of the names."""
    directions = ["minimize"] * len(names)
    return studies.run(
        lambda trial: function(trial.suggest_float("x", 0, 1)),
        25,
        directions=directions,
        names=list(names),
    )


def figure_of(model, bounds=()):
    record = record_of(model, "front", requirements=Requirements(bounds))
    return draw("", [record], Medium())


def named(figure, start):
    return [trace for trace in figure["data"] if trace["name"].startswith(start)]


@pytest.fixture(scope="module")
def study():
    return trade_off()


@pytest.mark.parametrize("target", [0, 1])
def test_it_marks_the_compromise_and_each_recommendation_of_the_summary(study, target):
    model = optuna_pdp.fit(study, target=target)
    summary = model.summary().to_dict()
    expected = {"Compromise": summary["compromise"]["trial_number"]}
    for objective in summary["objectives"]:
        name = f"Recommended for {objective['target']}"
        expected[name] = objective["recommendation"]["trial_number"]
    assert len(set(expected.values())) == 3

    figure = figure_of(model)
    for name, number in expected.items():
        [mark] = named(figure, name)
        values = study.trials[number].values
        assert mark["customdata"] == [number]
        assert (mark["y"], mark["x"]) == ([values[target]], [values[1 - target]])
    [front] = named(figure, "Pareto front")
    assert set(front["customdata"]) == {trial.number for trial in study.best_trials}


def test_under_a_bound_it_marks_that_and_the_recommendation_within_it(study):
    model = optuna_pdp.fit(study, target="cost")
    figure = figure_of(model, ((1, (-0.3, math.inf)),))
    chosen = model.recommend(subject_to={"score": (-0.3, None)})
    [star] = named(figure, "Recommended")
    assert star["customdata"] == [chosen.trial_number]
    assert [*star["y"], *star["x"]] == pytest.approx(results(**chosen.params), abs=0.01)
    assert named(figure, "Compromise") == []

    shade, line = named(figure, "Your bound")
    assert line["x"] == [-0.3, -0.3]
    assert set(shade["x"]) == {figure["layout"]["xaxis"]["range"][0], -0.3}


def test_an_untried_recommendation_stands_at_its_predictions_and_names_no_trial():
    model = optuna_pdp.fit(trade_off(20), target="cost")
    chosen = model.recommend(subject_to={"score": (-0.1, None)})
    assert chosen.trial_number is None
    [star] = named(figure_of(model, ((1, (-0.1, math.inf)),)), "Recommended")
    assert (star["customdata"], star["marker"]["symbol"]) == ([None], "star-open")
    assert [*star["y"], *star["x"]] == pytest.approx(results(**chosen.params), abs=0.02)


@pytest.mark.parametrize(("ends", "shaded"), [((-1e9, 1e9), 0), ((1e9, math.inf), 1)])
def test_a_far_bound_does_not_squash_the_trials(study, ends, shaded):
    model = optuna_pdp.fit(study, target="cost")
    figure = figure_of(model, ((1, ends),))
    x_range = figure["layout"]["xaxis"]["range"]
    assert x_range == figure_of(model)["layout"]["xaxis"]["range"]
    shades = [trace for trace in named(figure, "Your bound") if "fill" in trace]
    assert sum(np.ptp(shade["x"]) for shade in shades) == shaded * np.ptp(x_range)


def test_a_bound_of_zero_on_a_log_axis_rules_out_nothing():
    study = minimising(lambda x: (x, 10 ** (-5 * x)), "ab")
    figure = figure_of(optuna_pdp.fit(study, target=0), ((1, (0.0, math.inf)),))
    assert figure["layout"]["xaxis"]["type"] == "log"
    shade, line = named(figure, "Your bound")
    assert (np.ptp(shade["x"]), min(shade["x"]) > 0, line["x"]) == (0, True, [None, None])


def test_one_trial_that_is_best_in_everything_has_one_star_and_no_compromise():
    study = minimising(lambda x: (x, 2 * x), "ab")
    [mark] = record_of(optuna_pdp.fit(study, target=0), "front").marks
    assert (mark.kind, mark.trial_number) == ("recommended", study.best_trials[0].number)


@pytest.mark.slow
def test_a_bounded_objective_gets_a_panel_however_many_there_are():
    study = minimising(lambda x: (x, 2 * x, 3 * x, 4 * x, 1 - x), "abcde")
    required = Requirements(((4, (-math.inf, 0.5)),))
    record = record_of(optuna_pdp.fit(study, target=0), "front", requirements=required)
    [bound] = record.bounds
    assert (record.names[bound.objective], bound.level, bound.side) == ("e", 0.5, 1)


@pytest.mark.slow
def test_the_untried_recommendation_of_another_objective_offers_nothing_to_load():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        y = trial.suggest_float("y", 0, 1)
        return x + y, 2 * x - y, 1 - x

    study = studies.run(objective, 20, directions=["minimize"] * 3, names=list("abc"))
    figure = figure_of(optuna_pdp.fit(study, target="a"), ((2, (-math.inf, 0.2)),))
    loaded = [named(figure, f"Recommended for {name}")[0]["customdata"] for name in "ab"]
    assert loaded == [[None], []]

import logging
import re

import numpy as np
import optuna
import pytest
from plotly.graph_objects import Figure

import optuna_pdp
from benchmarks.functions import friedman_data, study_of
from optuna_pdp._data.notes import LEFT_OUT, SURVIVORS
from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import Medium
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._views.options import _SOME_SHOWN
from tests import studies
from tests.data.test_shapes import PLOTS
from tests.studies import caption, traces
from tests.views.tools import (
    SEEDS,
    gives_verdict,
    no_trials_problem,
    pure_noise,
    record_of,
    says,
    verdict_of,
)


@pytest.fixture(scope="module")
def model(mixed_study):
    return optuna_pdp.fit(mixed_study)


def test_panels_share_an_axis_and_come_by_importance_or_as_asked(model):
    figure = optuna_pdp.plot_pdp(model)
    titles = studies.x_titles(figure)
    assert (titles[0], titles[-1], len(titles)) == ("lr", "inert", 5)
    assert [axis.matches for axis in figure.select_yaxes()].count("y") == 4
    assert studies.x_titles(optuna_pdp.plot_pdp(model, ["inert", "lr"])) == ["inert", "lr"]


def test_a_panel_draws_the_models_numbers(model, mixed_study):
    figure, found = optuna_pdp.plot_pdp(model, "lr"), model.partial_dependence("lr")
    [curve], [band] = traces(figure, "Partial dependence"), traces(figure, "95% band")
    assert (curve.x, curve.y) == (found.grid[0], tuple(found.mean))
    assert band.y == (*found.upper, *found.lower[::-1])
    [points], [best] = traces(figure, "Trials"), traces(figure, "Recommended")
    assert points.x == tuple(trial.params["lr"] for trial in mixed_study.trials)
    assert best.x == pytest.approx([model.recommend().params["lr"]])


@pytest.mark.parametrize("function", [lambda a, b: round(2 * a) + 0 * b, lambda a, b: a + b])
def test_the_star_is_the_recommendation(function):
    model = optuna_pdp.fit(studies.of_function(function, "ab", 30))
    chosen, [star] = model.recommend(), traces(optuna_pdp.plot_pdp(model, "a"), "Recommended")
    assert (*star.x, *star.y) == pytest.approx((chosen.params["a"], chosen.mean), abs=0.05)
    assert star.text[0].startswith(f"Trial {chosen.trial_number}<")


def test_without_trust_the_star_is_the_best_trial():
    figure = optuna_pdp.plot_pdp(study := pure_noise(), "a")
    assert traces(figure, "Recommended") == []
    assert traces(figure, "Best trial")[0].y == (study.best_value,)


def test_a_categorical_has_error_bars_and_counts(model, mixed_study):
    figure, found = optuna_pdp.plot_pdp(model, "kind"), model.partial_dependence("kind")
    [marks] = traces(figure, "Partial dependence")
    assert marks.mode == "markers"
    np.testing.assert_allclose(marks.error_y.array, found.upper - found.mean)
    count = sum(trial.params["kind"] == "tree" for trial in mixed_study.trials)
    assert figure.layout.xaxis.ticktext[1] == f"tree<br>n={count}"


@pytest.fixture(scope="module")
def filtered(mixed_study):
    return optuna_pdp.fit(mixed_study, trial_filter=lambda trial: trial.number >= 70)


def test_the_verdict_names_the_model_its_trials_and_its_r2(filtered):
    verdict = verdict_of(filtered)
    assert verdict.startswith(f"{SURROGATES['auto'].label} on 60 trials")
    assert 0 <= filtered.cv_r2 - float(re.search(r"R² (\d\.\d+)", verdict)[1]) < 0.01


@pytest.mark.parametrize("plot", PLOTS)
def test_every_figure_says_how_well_it_fits_and_what_it_left_out(plot, filtered):
    text, left_out = caption(plot(filtered)), studies.noted(filtered)[LEFT_OUT]
    assert gives_verdict(text, filtered)
    assert left_out["count"] == 70
    assert says(text, LEFT_OUT(**left_out).finding)
    assert "trial_filter" in text


@pytest.mark.parametrize("plot", PLOTS)
def test_an_empty_study_gives_an_empty_figure_and_a_warning(plot, caplog):
    with caplog.at_level(logging.WARNING, "optuna_pdp"):
        assert plot(optuna.create_study()).data == ()
    assert no_trials_problem() in caplog.text


def test_target_name_relabels_without_changing_the_model(model):
    assert optuna_pdp.plot_pdp(model, target_name="Loss").layout.yaxis.title.text == "Loss"
    assert optuna_pdp.plot_pdp(model).layout.yaxis.title.text == "Objective Value"


def test_far_off_trials_do_not_squash_the_curve():
    def objective(trial):
        return trial.suggest_float("x", 0, 1) + (-300 if trial.number == 9 else 0)

    figure = optuna_pdp.plot_pdp(optuna_pdp.fit(studies.run(objective, 400), surrogate="ridge"))
    low, high = figure.layout.yaxis.range
    assert high - low < 30
    [best] = traces(figure, "Best trial")
    assert best.text[0].startswith("Trial 9<br>")
    assert low <= best.y[0] < 0
    assert re.search(r"\b1 trial\b", caption(figure))


def test_a_large_study_draws_a_stated_sample():
    study = studies.of_function(np.sin, "x", 800)
    figure = optuna_pdp.plot_pdp(study, surrogate="ridge", caption="full")
    assert len(traces(figure, "Trials")[0].x) == 500
    assert "500 of the 800 trials" in caption(figure)


@pytest.mark.parametrize("kind", ["surface", "contour"])
def test_the_first_name_is_x(kind):
    study = studies.of_function(lambda a, b: 5 * a + b**2, "ab", 50)
    figure = optuna_pdp.plot_pdp_2d(model := optuna_pdp.fit(study), ["b", "a"], kind=kind)
    field = figure.data[0]
    assert field.type == kind
    np.testing.assert_allclose(
        field.z, np.add.outer(5 * np.array(field.y), np.square(field.x)), atol=0.03
    )
    axes = figure.layout.scene if kind == "surface" else figure.layout
    assert (axes.xaxis.title.text, axes.yaxis.title.text) == ("b", "a")
    assert traces(figure, "Recommended")[0].x == pytest.approx([model.recommend().params["b"]])


def all_importances(model, caption="short"):
    """The figure of the page and the report, which has all three kinds."""
    return Figure(draw("", [record_of(model, "importance")], Medium(caption=caption)))


def test_bars_are_sorted_and_draw_the_models_shares():
    model = optuna_pdp.fit(study_of(*friedman_data(150, 6)))
    figure = all_importances(model)
    names = figure.layout.yaxis.ticktext[::-1]
    assert dict(zip(names, figure.data[0].x[::-1], strict=True)) == model.ard_importances()
    assert list(names) == list(model.importances())
    for bars, among in zip(figure.data[1:], ("space", "best"), strict=False):
        found = model.importances(among=among)
        _, numbers, lines = (t for t in figure.data if t.legendgroup == bars.name)
        assert (numbers.y, lines.y, lines.x) == (bars.y, bars.y, bars.x)
        middles, errors = np.array(bars.x), lines.error_x
        drawn = np.array([middles, middles - errors.arrayminus, middles + errors.array]).T[::-1]
        given = [(found[name].value, found[name].lower, found[name].upper) for name in names]
        np.testing.assert_allclose(drawn, given, atol=1e-12)
        assert np.round(bars.y).tolist() == list(figure.layout.yaxis.tickvals)


def test_each_branch_of_a_name_has_the_bar_that_the_summary_states():
    def objective(trial):
        if trial.suggest_categorical("kind", ["a", "b"]) == "a":
            return 3 * trial.suggest_float("x", 0, 1)
        return trial.suggest_float("x", 10, 30) / 10

    model = optuna_pdp.fit(studies.run(objective, 50))
    figure, lines = optuna_pdp.plot_importances(model), str(model.summary()).splitlines()
    assert len(figure.data[0].x) == 3
    for name, share in zip(figure.layout.yaxis.ticktext, figure.data[0].x, strict=True):
        [row] = [line for line in lines if line.startswith(f"  {studies.plain(name)} ")]
        assert f" {share:.0%}" in row


def test_a_target_without_a_direction_has_no_bars_among_the_best(mixed_study):
    model = optuna_pdp.fit(mixed_study, target="seconds")
    figure = all_importances(model, caption="full")
    assert [t.name for t in figure.data if t.type == "bar"] == ["ARD importance", "Anywhere"]
    assert figure.layout.yaxis.ticktext[-1] == "layers"
    assert figure.data[1].x[-1] > 0.95
    with pytest.raises(ValueError, match="direction") as refusal:
        model.importances(among="best")
    assert says(caption(figure), refusal.value.problem)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("planted", [0, 1])
def test_only_a_planted_pair_shows_in_the_heat_map(planted, seed):
    def function(a, b, c, d):
        return np.sin(3 * a) + b + c**2 + d + 3 * planted * b * d

    study = studies.of_function(function, "abcd", 150, low=-1, noise=0.05, seed=seed)
    figure = optuna_pdp.plot_interactions(study, list("abcd"))
    shades = np.nan_to_num(np.array(figure.data[0].z, dtype=float)) / figure.layout.coloraxis.cmax
    assert np.argwhere(shades > 0.05).tolist() == ([[1, 3], [3, 1]] if planted else [])


def test_the_matrix_shows_six_parameters_on_one_colour_scale():
    model = optuna_pdp.fit(study_of(*friedman_data(100, 8)))
    figure = optuna_pdp.plot_pdp_matrix(model)
    drawn = traces(figure, "Partial dependence")
    assert [t.coloraxis for t in drawn if t.type == "contour"] == ["coloraxis"] * 15
    assert len(drawn) == len(traces(figure, "Recommended")) == 21
    assert says(caption(figure), _SOME_SHOWN(count=6, which="most important", total=8).brief)
    below = traces(optuna_pdp.plot_pdp_matrix(model, ["x000", "x003"]), "Partial dependence")[1]
    np.testing.assert_array_equal(below.z, model.partial_dependence(("x000", "x003")).mean.T)


def test_stopped_trials_are_marked_where_they_died():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if x > 0.6:
            raise optuna.TrialPruned
        return x / (x > 0.1) + trial.suggest_float("y", 0, 1)

    model = optuna_pdp.fit(studies.run(objective, 80))
    figure = optuna_pdp.plot_pdp(model, "x")
    assert min(traces(figure, "Pruned trials")[0].x) > 0.6
    assert max(traces(figure, "Failed trials")[0].x) <= 0.1
    assert says(caption(figure), SURVIVORS(**studies.noted(model)[SURVIVORS]).brief)


def test_infeasible_trials_are_hollow():
    figure = optuna_pdp.plot_pdp(studies.constrained(), "x", target=0)
    [hollow], [filled] = traces(figure, "Infeasible trials"), traces(figure, "Trials")
    assert (hollow.marker.symbol, filled.marker.symbol) == ("circle-open", None)
    assert max(hollow.x) < 0.4


def test_a_caption_counts_the_trials_that_are_drawn_at_the_edge():
    def objective(trial):
        return trial.suggest_float("x", 0, 1) - 300 * (trial.number % 100 == 9)

    model = optuna_pdp.fit(studies.run(objective, 1500), surrogate="ridge", outliers="keep")
    figure = optuna_pdp.plot_pdp(model, caption="full")
    heights = {(t.x[i], y) for t in figure.data if "rial" in t.name for i, y in enumerate(t.y)}
    lowest = min(y for _, y in heights)
    count = sum(y == lowest for _, y in heights)
    assert 1 < count < 15
    assert f"drawn at its edge: {count} trials" in caption(figure)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_retuned_contour_says_why_it_is_blank_over_failed_trials(seed):
    study = studies.of_function(lambda x, y: -(x + y) / (x < 0.7 or y < 0.5), "xy", 120, seed=seed)
    figure = optuna_pdp.plot_pdp_2d(
        study, ["x", "y"], kind="contour", average_over="retuned", caption="full"
    )
    assert figure.data[0].z[-1][-1] is None
    assert "likely to finish" in caption(figure)
    [hatched] = traces(figure, "Runs probably fail")
    assert min(filter(None, hatched.x)) == pytest.approx(0.7, abs=0.1)
    assert max(filter(None, hatched.x)) > 0.95

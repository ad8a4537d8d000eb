"""The two figures of a `CrossStudyModel`, in both back ends."""

import numpy as np
import pytest
from matplotlib import pyplot

import optuna_pdp
import optuna_pdp.matplotlib
from optuna_pdp._views.across import OFF_THE_BEST
from optuna_pdp._views.across_records import ANY_STUDY_NAME, COMMON_NAME, MEAN_NAME
from optuna_pdp._views.appearance import BAND_NAME, CURVE_NAME
from optuna_pdp._views.curves import LEVELS_DIFFER
from tests.across.families import BEST_DROPS, data_set, data_sets, named
from tests.studies import caption, traces, x_titles
from tests.views.tools import says

BACK_ENDS = pytest.mark.parametrize("plots", [optuna_pdp, optuna_pdp.matplotlib])


@pytest.fixture(scope="module")
def model():
    return optuna_pdp.fit_across(data_sets((1, -10, 1e-3, -1e4)))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def true_cost(drop, best):
    """The largest curve is that of `lr`, whose height is about 0.8."""
    return (np.asarray(drop) - best) ** 2 / 0.8


def legend_of(figure):
    return [trace.name for trace in figure.data if trace.showlegend]


def test_curves_are_costs_relative_to_the_largest_even_if_that_is_not_shown(model):
    figure = optuna_pdp.plot_pdp(model, "drop")
    for curve, best in zip(traces(figure, CURVE_NAME), BEST_DROPS, strict=True):
        assert curve.y == pytest.approx(true_cost(curve.x, best), abs=0.06)
    [mean] = traces(figure, MEAN_NAME)
    truth = np.mean([true_cost(mean.x, best) for best in BEST_DROPS], axis=0)
    assert mean.y == pytest.approx(truth, abs=0.03)
    [line] = traces(figure, COMMON_NAME)
    assert set(line.x) == {model.recommend().params["drop"]}
    assert legend_of(figure)[0] == "data0"


def test_matplotlib_draws_the_same_curves(model):
    ax = optuna_pdp.matplotlib.plot_pdp(model, "drop", labels={"drop": "Dropout"})
    lines = {line.get_label(): line for line in ax.lines}
    for study, best in zip(model.models, BEST_DROPS, strict=True):
        x, y = lines[study].get_data()
        assert np.nanmax(np.abs(y - true_cost(x, best))) < 0.06
    assert set(lines[COMMON_NAME].get_xdata()) == {model.recommend().params["drop"]}
    assert ax.get_xlabel() == "Dropout"
    ax.figure.canvas.draw()


def test_panels_come_by_importance_or_as_named(model):
    assert x_titles(optuna_pdp.plot_pdp(model))[::4] == ["lr", "drop", "idle"]
    figure = optuna_pdp.plot_pdp(model, ["idle", "lr"], labels={"lr": "Rate"}, show_trials=False)
    assert x_titles(figure)[::4] == ["idle", "Rate"]
    assert not traces(figure, COMMON_NAME)


def test_bands_of_many_studies_are_drawn_only_on_request_and_hold_their_curves(model):
    assert not traces(optuna_pdp.plot_pdp(model, "lr"), BAND_NAME)
    figure = optuna_pdp.plot_pdp(model, "lr", band="posterior")
    for band, curve in zip(traces(figure, BAND_NAME), traces(figure, CURVE_NAME), strict=True):
        upper, lower = np.split(np.array(band.y), 2)
        assert np.all((lower[::-1] <= curve.y) & (curve.y <= upper))


@pytest.mark.parametrize("average_over", ["space", "best", "retuned"])
def test_other_averages_give_the_same_on_additive_objectives(model, average_over):
    figure = optuna_pdp.plot_pdp(model, "drop", average_over=average_over)
    for curve, best in zip(traces(figure, CURVE_NAME), BEST_DROPS, strict=True):
        assert curve.y == pytest.approx(true_cost(curve.x, best), abs=0.07)


def test_the_caption_explains_a_common_setting_that_misses_the_best_of_the_mean(model):
    def objective(trial):
        """On average `x` is best near 0.5, but with the right `y` it is best at 1."""
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return 4 * (x - y**2) ** 2 - x

    slanted = optuna_pdp.fit_across(named([objective] * 2))
    assert says(caption(optuna_pdp.plot_pdp(slanted)), str(OFF_THE_BEST()))
    assert not says(caption(optuna_pdp.plot_pdp(model)), str(OFF_THE_BEST()))


def test_choices_are_matched_by_value_and_the_mean_needs_every_study():
    def offering(kinds):
        def objective(trial):
            kind = trial.suggest_categorical("kind", kinds)
            return "pqr".index(kind) + trial.suggest_float("x", 0, 0.1)

        return objective

    model = optuna_pdp.fit_across(named([offering(["r", "p", "q"]), offering(["q", "r"])]))
    figure = optuna_pdp.plot_pdp(model, "kind")
    assert figure.layout.xaxis.ticktext == ("r", "p", "q")
    [mean] = traces(figure, MEAN_NAME)
    assert mean.y[::3] == (pytest.approx(1), None, pytest.approx(0.25, abs=0.01))
    assert set(traces(figure, COMMON_NAME)[0].x) == {2}
    optuna_pdp.matplotlib.plot_pdp(model).figure.canvas.draw()


@pytest.mark.parametrize("among", ["space", "best"])
def test_importances_show_the_mean_and_each_study(model, among):
    means = [share.value for share in model.importances(among=among).values()]
    figure = optuna_pdp.plot_importances(model, among=among)
    ax = optuna_pdp.matplotlib.plot_importances(model, among=among)
    assert figure.layout.yaxis.ticktext == ("idle", "drop", "lr")
    assert traces(figure, MEAN_NAME)[0].x == pytest.approx(means)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(means)
    for (study, own), line in zip(model.models.items(), ax.lines, strict=True):
        shares = [own.importances(among=among)[name].value for name in ("lr", "drop", "idle")]
        [dots] = traces(figure, study)
        assert dots.x == pytest.approx(shares)
        assert np.round(dots.y).tolist() == [2, 1, 0]
        assert line.get_xdata() == pytest.approx(shares)


@pytest.mark.slow
def test_many_studies_share_one_entry_and_are_named_under_the_pointer():
    studies = [data_set(f"<i>{n}", 0.1 * n, seed=n, n_trials=25) for n in range(8)]
    model = optuna_pdp.fit_across(studies)
    for plot in ("plot_pdp", "plot_importances"):
        figure = getattr(optuna_pdp, plot)(model)
        assert legend_of(figure).count(ANY_STUDY_NAME) == 1
        assert len(legend_of(figure)) <= 4
        assert "&lt;i&gt;7" in str([trace.text for trace in figure.data])
        [legend] = getattr(optuna_pdp.matplotlib, plot)(model).figure.legends
        assert {text.get_text() for text in legend.get_texts()} == set(legend_of(figure))


@BACK_ENDS
def test_arguments_that_make_no_sense_are_refused(plots, model):
    for arguments, words in [
        ({"ice": True}, "Drop ice"),
        ({"target": 0}, "already has its target"),
        ({"surrogate": "ridge"}, "already has its surrogate"),
        ({"average_over": {"lr": 0.01}}, "no slice"),
        ({"params": "rate"}, "'rate' does not exist"),
        ({"caption": "long"}, "caption"),
        ({"band": "wide"}, "band"),
    ]:
        with pytest.raises(ValueError, match=words):
            plots.plot_pdp(model, **arguments)


@BACK_ENDS
def test_the_other_plots_point_to_one_studys_model(plots, model):
    for call in (
        plots.plot_pdp_2d,
        plots.plot_pdp_matrix,
        plots.plot_interactions,
        plots.plot_ard_importances,
        lambda model: plots.plot_comparison(model, 0),
        lambda model: plots.plot_pdp([model, model]),
    ):
        with pytest.raises(TypeError, match=r"model\.models"):
            call(model)


def test_a_plain_overlay_says_why_its_levels_differ(model):
    both = [model.models["data0"], model.models["data2"]]
    sentence = str(LEVELS_DIFFER())
    assert caption(optuna_pdp.plot_pdp(both)).count(sentence) == 1
    assert says(optuna_pdp.matplotlib.plot_pdp(both).figure.get_suptitle(), sentence)
    assert not says(caption(optuna_pdp.plot_pdp(both, average_over="space")), sentence)
    assert not says(caption(optuna_pdp.plot_pdp(both[:1])), sentence)

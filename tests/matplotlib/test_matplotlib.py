import io
import itertools

import matplotlib
import numpy as np
import optuna
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import optuna_pdp
from optuna_pdp import matplotlib as plots
from tests import studies
from tests.advice.objectives import tube
from tests.views.tools import gives_verdict, no_trials_problem, says

NAME, CHOICES = r"a$b$ \frac{", [r"$\nope$", "_low", r"\$"]


@pytest.fixture(autouse=True)
def one_column_of_a_paper():
    pyplot.switch_backend("agg")
    with matplotlib.rc_context({"figure.figsize": (3.3, 2.5), "font.size": 8}):
        yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    return optuna_pdp.fit(tube(0), target="mass")


def drawn(name, study, params=None):
    if name == "plot_comparison":
        trials = study.trials if isinstance(study, optuna.Study) else ()
        return plots.plot_comparison(study, max(trials, key=lambda t: t.values, default=1))
    return getattr(plots, name)(study, params)


@pytest.mark.parametrize("name", plots.__all__)
@pytest.mark.slow
def test_every_plot_fits_a_column_as_pdf_and_png(name, model):
    figure = drawn(name, model).figure
    for kind in ("pdf", "png"):
        figure.savefig(io.BytesIO(), format=kind)
    assert figure.get_figwidth() == 3.3
    box = figure.get_tightbbox()
    assert -0.05 < box.x0 < box.x1 < 3.35
    assert gives_verdict(figure.get_suptitle(), model)
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 5.5


@pytest.mark.parametrize("name", plots.__all__)
def test_a_figure_can_be_shrunk_afterwards(name, model):
    with matplotlib.rc_context({"figure.figsize": (9, 6)}):
        figure = drawn(name, model, ["D", "t"]).figure
    figure.set_size_inches(3.3, 3.3)
    figure.savefig(io.BytesIO(), format="png")
    box = figure.get_tightbbox()
    assert -0.05 < box.x0 < box.x1 < 3.35


def test_it_draws_the_models_numbers_in_the_users_style(model):
    with matplotlib.rc_context({"lines.linewidth": 3.25}):
        ax = plots.plot_pdp(model, "D", caption=None)
    line, found = ax.lines[-2], model.partial_dependence("D")  # The supported part lies over it.
    np.testing.assert_array_equal(line.get_data(), [found.grid[0], found.mean])
    assert (line.get_linewidth(), ax.figure.get_suptitle()) == (3.25, "")
    assert plots.plot_pdp(model).shape == (4,)
    assert plots.plot_pdp_matrix(model, ["D", "t"]).shape == (2, 2)
    contour = plots.plot_pdp_2d(model, ["D", "t"], kind="contour")
    labels = [text.get_text() for text in contour.figure.legends[0].get_texts()]
    assert {"Infeasible: stress", "Runs probably fail"} <= set(labels)


@pytest.mark.parametrize("name", plots.__all__)
def test_text_is_shown_as_typed(name):
    def objective(trial):
        return CHOICES.index(trial.suggest_categorical(NAME, CHOICES)) + trial.suggest_float(
            "x", 0, 1
        )

    study, svg = studies.run(objective, 30, names=["$y$"]), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "figure.figsize": (9, 6)}):
        drawn(name, study).figure.savefig(svg, format="svg")
    shown = [NAME, "$y$", *(CHOICES if name.startswith("plot_pdp") else ())]
    after = {NAME: ": "} if name == "plot_comparison" else {}
    assert [t for t in shown if t + after.get(t, "</text>") not in svg.getvalue()] == []


@pytest.mark.parametrize("name", plots.__all__)
@pytest.mark.slow
def test_a_plot_of_several_objectives_is_saved_as_documented(name):
    axes = drawn(name, studies.constrained(20))
    for holder in (axes, axes.flat[-1]):
        holder.figure.savefig(svg := io.StringIO(), format="svg")
        assert ("cost" in svg.getvalue(), "gap" in svg.getvalue()) == (True, True)


def test_several_objectives_several_studies_and_none():
    study = studies.constrained(30, study_name="_first")
    assert [ax.get_ylabel() for ax in plots.plot_pdp(study, "x")] == ["cost", "gap"]
    ax = plots.plot_pdp([study, studies.constrained(20, seed=1)], "x", target=0)
    assert {"_first", "Study"} <= {text.get_text() for text in ax.figure.legends[0].get_texts()}
    assert says(plots.plot_pdp(optuna.create_study()).figure.get_suptitle(), no_trials_problem())


@pytest.mark.parametrize("how", ["resized", "in given axes"])
def test_one_curve_is_legible_in_a_column_two_inches_high(how, mixed_study):
    with matplotlib.rc_context({"figure.figsize": (6.4, 4.8), "font.size": 10}):
        ax = pyplot.subplots(layout="constrained")[1] if how == "in given axes" else None
        ax = plots.plot_pdp(mixed_study, "lr", ax=ax, caption=None)
        ax.figure.set_size_inches(3.3, 2)
        ax.figure.canvas.draw()
    assert ax.get_position().height > 0.6
    assert {label.get_rotation() for label in ax.get_xticklabels()} == {0}
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) >= 2
    assert all(before.x1 + 3 < after.x0 for before, after in itertools.pairwise(boxes))


@pytest.mark.parametrize("name", plots.__all__)
def test_one_axes_is_the_room_for_a_plot_and_the_rest_is_left_alone(name, model):
    figure, (other, room) = pyplot.subplots(1, 2, figsize=(9, 4))
    figure.suptitle("Mine")
    second = 1 if name == "plot_comparison" else ["D", "t"]
    axes = np.ravel(getattr(plots, name)(model, second, ax=room))
    figure.savefig(io.BytesIO(), format="png")
    assert pyplot.get_fignums() == [figure.number]
    assert (*figure.get_size_inches(), figure.get_suptitle(), figure.legends) == (9, 4, "Mine", [])
    assert (figure.get_layout_engine(), other.has_data(), axes[-1].has_data()) == (
        None,
        False,
        True,
    )
    assert min(ax.get_position().x0 for ax in axes) > 0.5
    assert gives_verdict(axes[0].get_title("left"), model)


def test_each_given_axes_gets_its_panel_and_can_have_a_legend(model):
    figure, given = pyplot.subplots(2)
    [own] = given[0].plot([50], [5], gid="mine")
    assert list(plots.plot_pdp(model, ["D", "t"], ax=given)) == list(given)
    assert [(ax.get_xlabel(), ax.get_ylabel()) for ax in given] == [("D", "mass"), ("t", "mass")]
    assert given[0].get_ylim() == given[1].get_ylim()
    entries = [text.get_text() for text in figure.legend().get_texts()]
    assert {"Partial dependence", "95% band"} <= set(entries)
    assert (len(set(entries)), own.get_gid()) == (len(entries), "mine")
    free = figure.add_axes((0.5, 0.5, 0.4, 0.4))
    assert plots.plot_pdp(model, "D", ax=free) is free
    assert plots.plot_pdp(model, ["D", "t"], ax=free)[0].get_position().x0 == pytest.approx(0.5)
    grid = pyplot.subplots(2, 2, sharex="col")[1]
    assert (plots.plot_pdp_matrix(model, ["D", "t"], ax=grid) == grid).all()


def test_axes_that_do_not_fit_are_refused(model):
    figure, given = pyplot.subplots(3)
    with pytest.raises(TypeError, match="subplots"):
        plots.plot_pdp(model, ax=figure)
    with pytest.raises(ValueError, match="3 axes, but this plot has 4 panels"):
        plots.plot_pdp(model, ax=given)
    assert not any(ax.has_data() for ax in given)
    plots.plot_pdp(model, ax=given[0])
    with pytest.raises(ValueError, match="Give a new one"):
        plots.plot_pdp(model, ax=given[0])
    empty = plots.plot_pdp(optuna.create_study(), ax=given[1])
    assert says(empty.get_title("left"), no_trials_problem())


def test_bars_have_their_numbers_and_a_matrix_its_names_at_the_head(model):
    ax = plots.plot_ard_importances(model)
    assert [text.xy[0] for text in ax.texts] == [bar.get_width() for bar in ax.patches]
    grid = plots.plot_pdp_matrix(model, ["D", "t", "L"])
    assert [text.get_text() for ax in grid.diagonal() for text in ax.texts] == ["D", "t"]
    grid.figure.canvas.draw()
    assert grid[2, 2].get_xlim()[1] > 500


def test_a_narrow_panel_keeps_its_outermost_ticks():
    study = studies.run(lambda trial: trial.suggest_float("x", 700, 1300), 30)
    ax = plots.plot_pdp(study, ax=pyplot.subplots(figsize=(0.7, 2))[1], caption=None)
    ax.set_xlim(780, 1220)
    assert list(ax.get_xticks()) == [800, 1200]


def test_a_caption_in_given_axes_allows_for_the_names_beside_them(model):
    figure, ax = pyplot.subplots(figsize=(5, 3), layout="constrained")
    plots.plot_comparison(model, 1, ax=ax)
    figure.canvas.draw()
    [words] = (text for text in ax.findobj(Text) if "R²" in text.get_text())
    assert words.get_window_extent().x1 < figure.bbox.x1


def test_in_a_low_figure_the_targets_name_stays_under_the_caption(model):
    with matplotlib.rc_context({"figure.figsize": (3.3, 1.7), "font.size": 10}):
        ax = plots.plot_pdp(model, "D", target_name="Objective Value")
        ax.figure.canvas.draw()
    assert ax.yaxis.label.get_window_extent().height < 1.3 * ax.bbox.height

import io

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
from tests.plots.tools import gives_verdict, no_trials_problem, says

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
    [line] = [line for line in ax.lines if line.get_label() == "Partial dependence"]
    found = model.partial_dependence("D")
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

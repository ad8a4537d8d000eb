"""A slice shows its own setting, and where it is infeasible."""

import numpy as np
import pytest
from matplotlib import pyplot

import optuna_pdp
from optuna_pdp import matplotlib as plots
from tests import studies
from tests.studies import caption, traces

SETTING = {"x": 0.8, "y": 1.3}  # `y` lies beyond every trial


@pytest.fixture(scope="module")
def model():
    return optuna_pdp.fit(studies.constrained(40), target=0)


def test_curves_mark_the_setting_in_place_of_the_best_trial(model):
    figure = optuna_pdp.plot_pdp(model, ["x", "y"], average_over=SETTING, caption="full")
    marks = [(*mark.x, *mark.y) for mark in traces(figure, "This setting")]
    [prediction] = model.predict([SETTING])
    np.testing.assert_allclose(marks, [(0.8, prediction), (1.3, prediction)])
    assert figure.layout.xaxis2.range[1] > 1.3
    assert traces(figure, "Recommended") == []
    [hatched] = traces(figure, "Infeasible: Constraint 0")
    assert hatched.xaxis == "x"
    assert (min(hatched.x[:5]), max(hatched.x[:5])) == pytest.approx((0, 0.4), abs=0.03)
    assert "Hatched: infeasible with this setting" in caption(figure)
    assert traces(optuna_pdp.plot_pdp(model), "Infeasible: Constraint 0") == []


@pytest.mark.parametrize("kind", ["surface", "contour"])
def test_a_surface_marks_the_setting(kind, model):
    figure = optuna_pdp.plot_pdp_2d(model, ["y", "x"], average_over=SETTING, kind=kind)
    [mark] = traces(figure, "This setting")
    assert (*mark.x, *mark.y) == pytest.approx((1.3, 0.8))


def test_a_setting_is_not_marked_along_a_parameter_that_it_lacks(mixed_study):
    setting = {"lr": 0.01, "layers": 2, "inert": 0.5, "kind": None}
    figure = optuna_pdp.plot_pdp_matrix(mixed_study, ["kind", "depth"], average_over=setting)
    assert [mark.x for mark in traces(figure, "This setting")] == [(2,)]


def test_compared_studies_each_have_their_stretches(model):
    other = optuna_pdp.fit(studies.constrained(20, seed=1, study_name="other"), target=0)
    figure = optuna_pdp.plot_pdp([model, other], "x", average_over=SETTING)
    assert len(traces(figure, "This setting")) == 2
    assert len(traces(figure, "other: Infeasible: Constraint 0")) == 1


def test_matplotlib_draws_the_same(model):
    pyplot.switch_backend("agg")
    curve = plots.plot_pdp(model, "x", average_over=SETTING)
    contour = plots.plot_pdp_2d(model, ["x", "y"], average_over=SETTING, kind="contour")
    pyplot.close("all")
    for ax, height in ((curve, model.predict([SETTING])[0]), (contour, 1.3)):
        [mark] = [line for line in ax.lines if line.get_marker() in ("D", "*")]
        np.testing.assert_allclose(mark.get_xydata(), [[0.8, height]])
    [hatched] = [patch for patch in curve.patches if patch.get_hatch()]
    ends = curve.transData.inverted().transform(hatched.get_window_extent())[:, 0]
    assert ends == pytest.approx([0, 0.4], abs=0.03)

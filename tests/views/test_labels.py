"""Parameters under other names."""

import io
import json

import matplotlib
import pytest
from matplotlib import pyplot

import optuna_pdp
from optuna_pdp import matplotlib as plots
from tests import studies

LABELS = {"solver": "<b>S</b>", "momentum": "$m$"}


def objective(trial):
    """One choice has the name of a parameter, and must keep it."""
    if trial.suggest_categorical("solver", ["plain", "momentum"]) == "plain":
        return 2 + trial.suggest_float("x", 0, 1)
    return trial.suggest_float("momentum", 0, 1) + trial.suggest_float("x", 0, 1)


@pytest.fixture(scope="module")
def model():
    return optuna_pdp.fit(studies.run(objective, 30))


@pytest.mark.parametrize("name", plots.__all__)
def test_every_plot_shows_labels_as_typed_in_place_of_names(name, model):
    second = {"solver": "plain", "x": 0.9} if name == "plot_comparison" else ["solver", "momentum"]
    options = {"kind": "contour"} if name == "plot_pdp_2d" else {}
    options |= {"labels": LABELS, "caption": None}
    shown = json.dumps(json.loads(getattr(optuna_pdp, name)(model, second, **options).to_json()))
    pyplot.switch_backend("agg")
    with matplotlib.rc_context({"svg.fonttype": "none", "figure.figsize": (9, 6)}):
        getattr(plots, name)(model, second, **options).figure.savefig(
            svg := io.StringIO(), format="svg"
        )
    pyplot.close("all")
    for text, formula in ((shown, "&#36;m&#36;"), (svg.getvalue(), "$m$")):
        assert "&lt;b&gt;S&lt;/b&gt;" in text
        assert formula in text
        assert "solver" not in text


def test_a_condition_takes_its_parents_label_and_keeps_its_choice(model):
    figure = optuna_pdp.plot_pdp(model, "momentum", labels=LABELS)
    assert studies.x_titles(figure)[0].startswith("$m$ if <b>S</b> = momentum")
    assert studies.x_titles(optuna_pdp.plot_pdp(model, "solver")) == ["solver"]
    both = optuna_pdp.plot_pdp([model, studies.of_function(abs, "x", 12)], "solver", labels=LABELS)
    assert studies.x_titles(both) == ["<b>S</b>"]


@pytest.mark.parametrize(
    ("labels", "error", "words"),
    [
        (["S"], TypeError, "dict of texts"),
        ({"x": None}, TypeError, "dict of texts"),
        ({"solvr": "S"}, ValueError, "Did you mean 'solver'"),
        ({"x": "solver"}, ValueError, "'solver' and 'x'"),
    ],
)
def test_bad_labels_are_refused_before_any_fit(labels, error, words, monkeypatch):
    monkeypatch.setattr("optuna_pdp._analysis.model.train_surrogate", None)
    with pytest.raises(error, match=words):
        optuna_pdp.plot_pdp(studies.run(objective, 12), labels=labels)

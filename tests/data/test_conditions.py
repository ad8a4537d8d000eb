import numpy as np
import pytest

import optuna_pdp
from tests import studies


def tree(trial):
    value = trial.suggest_float("x", 0, 1)
    if trial.suggest_categorical("model", ["svm", "net"]) == "svm":
        if trial.suggest_categorical("kernel", ["linear", "rbf", "poly"]) != "linear":
            value += trial.suggest_float("gamma", 0, 1)
    else:
        layers = trial.suggest_int("layers", 1, 4)
        value += 2 + (trial.suggest_float("third", 0, 1) if layers >= 3 else 0)
    return value


@pytest.fixture(scope="module")
def study():
    return studies.run(tree, 160)


@pytest.fixture(scope="module")
def model(study):
    return optuna_pdp.fit(study)


def test_a_childs_panel_gives_its_condition_and_count(study, model):
    counts = [sum(name in t.params for t in study.trials) for name in ("gamma", "third", "layers")]
    assert studies.x_titles(optuna_pdp.plot_pdp(model, ["gamma", "third", "layers"])) == [
        f"gamma if kernel in {{rbf, poly}} (n={counts[0]})",
        f"third if layers ≥ 3 (n={counts[1]})",
        f"layers if model = net (n={counts[2]})",
    ]


@pytest.mark.parametrize("surrogate", studies.SURROGATES)
def test_a_child_is_averaged_over_the_rows_that_have_it(study, surrogate):
    model = optuna_pdp.fit(study, surrogate=surrogate)
    rows = [trial.params for trial in study.trials if "gamma" in trial.params]
    found = model.partial_dependence("gamma", n_grid=3)
    slow = [studies.slow_mean(model, rows, gamma=gamma) for gamma in found.grid[0]]
    np.testing.assert_allclose(found.mean, slow, atol=1e-8)


def test_a_parent_is_averaged_over_possible_configurations_only(study, model):
    x = np.mean([trial.params["x"] for trial in study.trials])
    np.testing.assert_allclose(
        model.partial_dependence("model").mean, [x + 1 / 3, x + 2.25], atol=0.08
    )
    ice = model.partial_dependence("layers", ice=True)
    np.testing.assert_allclose(ice.mean - ice.mean[0], [0, 0, 0.5, 0.5], atol=0.1)
    np.testing.assert_allclose(ice.ice.mean(axis=0), ice.mean)


def test_impossible_cells_are_nan(model):
    mean = model.partial_dependence(("layers", "third")).mean
    assert np.isnan(mean[:2]).all()
    assert np.isfinite(mean[2:]).all()


def test_parameters_that_never_occur_together(model):
    with pytest.raises(ValueError, match=r"never occur together.*layers ≥ 3"):
        optuna_pdp.plot_pdp_2d(model, ["gamma", "third"])
    matrix = optuna_pdp.plot_pdp_matrix(model, ["gamma", "third"])
    assert [trace.type for trace in studies.traces(matrix, "Partial dependence")] == ["scatter"] * 2
    assert optuna_pdp.plot_interactions(model, ["gamma", "third"]).data[0].z[0][1] is None


def test_a_slice_names_the_parameters_that_its_trial_lacks(study, model):
    trial = next(trial for trial in study.trials if "third" in trial.params)
    figure = optuna_pdp.plot_pdp(model, ["x", "gamma"], average_over=trial)
    assert studies.x_titles(figure) == ["x"]
    assert "not drawn: gamma" in studies.caption(figure)

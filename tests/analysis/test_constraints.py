import math

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.registry import VIEWS
from tests import studies


def limited(report, n_trials=90):
    """Minimises x + y + z. `report` gives the system attributes for them."""

    def objective(trial):
        values = [trial.suggest_float(name, 0, 1) for name in "xyz"]
        for key, value in report(trial.number, *values).items():
            trial.storage.set_trial_system_attr(trial._trial_id, key, value)
        return sum(values)

    return studies.run(objective, n_trials)


def surface_of(study, **options):
    options = ViewOptions(pair=("x", "y"), kind="contour", **options)
    return VIEWS["surface"].build(optuna_pdp.fit(study)._target_model, options)


FORMS = {
    "plain": lambda excess: excess,
    "huge": lambda excess: 1e6 if excess > 0 else excess - 8,
    "infinite": lambda excess: math.inf if excess > 0 else excess,
    "flag": lambda excess: float(excess > 0),
    "clipped": lambda excess: max(excess, 0.0),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_a_named_constraint_keeps_its_sign_and_is_hatched(form):
    study = limited(lambda n, x, y, z: {"constraints:wall": FORMS[form](0.3 - x)})
    record = surface_of(study)
    [region], x = record.surface.regions, record.surface.positions[0]
    assert region.label == "Infeasible: wall"
    assert not record.surface.is_feasible[x < 0.22].any()
    assert record.surface.is_feasible[x > 0.38].all()
    assert record.target_axis.range_of_means[0] > record.surface.mean.min() + 0.2
    assert ("infinite in" in " ".join(map(str, record.caption.notes))) == (form == "infinite")
    curve = optuna_pdp.fit(study, target="wall").partial_dependence("x", grid=[0.1, 0.8]).mean
    assert curve[0] > 0
    assert curve[1] < 0.01


def test_a_point_is_hatched_only_if_no_tried_setting_saves_it_but_a_slice_by_itself():
    study = limited(lambda n, x, y, z: {"constraints": [1.4 - x - z]}, 150)
    record = surface_of(study)
    x = record.surface.positions[0]
    assert x[record.surface.is_feasible[:, 5]].min() == pytest.approx(0.43, abs=0.05)
    through = surface_of(study, average_over={"x": 0, "y": 0, "z": 0.6}).surface
    assert x[through.is_feasible[:, 5]].min() == pytest.approx(0.82, abs=0.04)
    header, first, *_, last = record.csv_rows()
    assert (header[6], first[6:], last[6:]) == (
        "feasible",
        (0, "Infeasible: Constraint 0"),
        (1, ""),
    )
    figure = optuna_pdp.plot_pdp_2d(study, ["x", "y"], kind="contour")
    assert "Infeasible" in figure.data[0].text[0][0]
    [hatching] = studies.traces(figure, "Infeasible: Constraint 0")
    assert max(filter(None, hatching.x)) < studies.traces(figure, "Recommended")[0].x[0]


def test_constraints_that_can_each_be_met_but_not_both():
    study = limited(lambda n, x, y, z: {"constraints": [z - x, 0.5 - z]})
    surface = surface_of(study).surface
    assert surface.regions[-1].label == "Infeasible: constraints together"
    assert not surface.is_feasible[surface.positions[0] < 0.45].any()


def test_a_trial_without_values_counts_as_the_installed_optuna_has_it():
    study = limited(lambda n, x, y, z: {} if x + y + z < 0.9 else {"constraints": [0.2 - x]})
    figure = optuna_pdp.plot_pdp(study, "x", surrogate="ridge")  # which recommends nothing
    assert studies.traces(figure, "Best trial")[0].y == (study.best_trials[0].value,)
    word = "met" if hasattr(optuna.trial.FrozenTrial, "constraints") else "violated"
    assert f"counts as {word}" in studies.caption(figure)


def test_a_contour_marks_where_runs_fail():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return (x + y) / (x + y < 1.3)

    surface = surface_of(studies.run(objective, 120)).surface
    [region], sums = surface.regions, np.add.outer(*surface.positions)
    assert region.label == "Runs probably fail"
    assert ((region.margin > 0) == (sums > 1.3))[abs(sums - 1.3) > 0.15].all()


@pytest.mark.parametrize("seed", range(3))
def test_a_limit_on_a_count_is_no_flag_and_the_advice_goes_up_to_it(seed):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        size = trial.suggest_int("size", 1, 12)
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [size - 9.5])
        return x + y - size / 10

    [first] = optuna_pdp.fit(studies.run(objective, 70, seed=seed)).promising_trials(1)
    assert first == pytest.approx({"x": 0, "y": 0, "size": 9}, abs=0.05)


@pytest.mark.parametrize("average_over", ["trials", "space", "best"])
def test_a_good_range_along_an_averaged_curve_ends_at_the_constraint(average_over):
    model = optuna_pdp.fit(studies.constrained(), target="cost", tolerance=0.1)
    good = model.good_ranges(average_over=average_over)["x"]
    assert (good.low, good.high) == pytest.approx((0.4, 0.5), abs=0.03)

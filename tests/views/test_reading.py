"""What a reader takes from a figure: its counts, scales, hatching, order and good ranges."""

import re

import numpy as np
import optuna
import pytest
from matplotlib import pyplot

import optuna_pdp
from optuna_pdp import matplotlib as plots
from optuna_pdp._data.notes import LEFT_OUT
from optuna_pdp._views.marks import target_axis
from tests import studies
from tests.analysis.test_constraints import limited
from tests.studies import caption, traces
from tests.views.tools import SEEDS, pure_noise, record_of, verdict_of


def numbers_in(text):
    return [
        int(found.replace(",", "")) for found in re.findall(r"(?<![.\d])\d[\d,]*(?![.\d%])", text)
    ]


def branching(trial):
    kind, x = trial.suggest_categorical("kind", ["a", "b"]), trial.suggest_float("x", 0, 1)
    flag = trial.suggest_categorical("flag", [0, 1])
    return x + flag / 2 + (2 + (trial.suggest_float("y", 0, 1) - 0.5) ** 2 if kind == "b" else 0)


def test_a_conditional_pair_counts_only_the_trials_that_have_it():
    model = optuna_pdp.fit(study := studies.run(branching, 300), surrogate="ridge")
    own = [trial.params for trial in study.trials if "y" in trial.params]
    record = record_of(model, "surface", pair=("flag", "y"), kind="contour", most_points=100)
    assert numbers_in(record.caption.all_remarks) == [len(own), 100, len(own)]
    assert record.surface.axes[0].counts == tuple(np.bincount([p["flag"] for p in own]))
    assert numbers_in(record_of(model, "surface", pair=("flag", "x")).caption.all_remarks) == [300]


def test_one_reason_for_leaving_trials_out_is_counted_once():
    model = optuna_pdp.fit(studies.of_function(lambda x: x / (x > 0.3), "x", 40))
    note = LEFT_OUT(**studies.noted(model)[LEFT_OUT])
    assert numbers_in(note.finding) == [40 - model.n_trials]


def test_a_sample_of_points_keeps_the_share_of_failures():
    study = studies.of_function(lambda x, y: (x + y) / (x > 0.2), "xy", 400)
    [curve] = record_of(
        optuna_pdp.fit(study, surrogate="ridge"), "curves", names=["x"], most_points=100
    ).curves
    counts = {marks.status: len(marks.positions) for marks in curve.marks}
    failed = sum(trial.value is None for trial in study.trials)
    assert counts["failed"] / counts["feasible"] == pytest.approx(failed / (400 - failed), abs=0.02)


@pytest.fixture(scope="module")
def pruned_early():
    """Results lie between 1 and 2, and the reports at which half of the trials stop near 4."""

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        for step in range(5):
            trial.report(1 + x + 2.5 * (1 - step / 4), step)
            if trial.number % 2 and step == trial.number // 2 % 2:
                raise optuna.TrialPruned
        return 1 + x

    return optuna_pdp.fit(studies.run(objective, 60))


def test_early_values_do_not_set_the_axis(pruned_early):
    record = record_of(pruned_early, "curves")
    assert 0.9 < record.target_axis.value_at(0) < record.target_axis.value_at(1) < 2.1
    assert "pruned" in [marks.status for marks in record.curves[0].marks]


def test_the_verdict_counts_finished_and_pruned_trials_apart(pruned_early):
    assert numbers_in(verdict_of(pruned_early))[:2] == [30, 30]


def colour_fractions(figure, values):
    """How far through the palette each value's colour is. A scale's stops are even steps of it."""
    colours = figure.layout.coloraxis
    places = [place for place, _ in colours.colorscale]
    on_the_bar = (values - colours.cmin) / (colours.cmax - colours.cmin)
    return np.interp(on_the_bar, places, np.linspace(0, 1, len(places)))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bad_corner_has_colours_of_its_own_and_leaves_most_to_the_good_region(sign):
    study = studies.of_function(
        lambda a, b: sign * (a + b + 12 * (a * b) ** 4 - 5),
        "ab",
        80,
        direction="minimize" if sign > 0 else "maximize",
    )
    model = optuna_pdp.fit(study, outliers="keep")
    figure = optuna_pdp.plot_pdp_2d(model, ["a", "b"], kind="contour")
    losses, colours = sign * np.array(figure.data[0].z), figure.layout.coloraxis
    best, median, bad, worst = colour_fractions(
        figure, sign * np.quantile(losses, [0, 0.5, 0.97, 1])
    )
    assert abs(median - best) > 0.25
    assert abs(worst - bad) > 0.05
    assert abs(worst - best) == pytest.approx(1)
    bar = plots.plot_pdp_2d(model, ["a", "b"], kind="contour").figure.axes[1]
    pyplot.close("all")
    assert tuple(text.get_text() for text in bar.get_yticklabels()) == colours.colorbar.ticktext


@pytest.mark.parametrize("seed", SEEDS)
def test_a_slice_calls_infeasible_only_what_surely_is(seed):
    noise = np.random.default_rng(seed)
    study = limited(lambda n, x, y, z: {"constraints": [0.5 - x + noise.normal(0, 0.2)]}, 40)
    through = {"x": 0.9, "y": 0.5, "z": 0.5}
    figure = optuna_pdp.plot_pdp(study, "x", average_over=through)
    kinds = ("Infeasible", "Perhaps infeasible")
    [sure], [unsure] = (traces(figure, f"{kind}: Constraint 0") for kind in kinds)
    ends = [max(filter(None, one.x)) for one in (sure, unsure)]
    assert 0.1 < ends[0] < 0.5
    assert ends[0] + 0.04 < ends[1] < 0.65
    assert sure.fillpattern.shape != unsure.fillpattern.shape


def test_a_parameter_keeps_its_place_between_objectives():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return 5 * x + y, x - 5 * y

    study = studies.run(objective, 30, directions=["minimize"] * 2)
    assert studies.x_titles(optuna_pdp.plot_pdp(study)) == ["x", "y", "x", "y"]
    second = optuna_pdp.fit(study, target=1)
    assert [axis.name for axis in record_of(second, "matrix").axes] == ["x", "y"]
    assert [c.axis.name for c in record_of(second, "curves", most_panels=1).curves] == ["y"]


def strip_of(figure, start):
    """By panel, the ends of the stretches whose entry in the legend starts so."""
    own = (trace for trace in figure.data if (trace.name or "").startswith(start))
    return {trace.xaxis: list(zip(trace.x[::3], trace.x[1::3], strict=True)) for trace in own}


@pytest.mark.parametrize("seed", SEEDS)
def test_retuned_curves_mark_the_good_range_between_unsure_and_worse_values(seed):
    study = studies.of_function(
        lambda a, b: (a - 0.4) ** 2 + b / 5, "ab", 80, seed=seed, noise=0.01
    )
    model = optuna_pdp.fit(study, tolerance=0.02)
    figure, good = optuna_pdp.plot_pdp(model, "a", average_over="retuned"), model.good_ranges()["a"]
    [fine], unsure, worse = (
        strip_of(figure, s).get("x", []) for s in ("Fine: costs under 0.02", "Not known", "Wor")
    )
    leeway = model.recommend().leeway["a"]  # A good range also holds that.
    held = (*fine, leeway.low, leeway.high)
    assert (min(held), max(held)) == pytest.approx((good.low, good.high))
    assert fine == pytest.approx((0.4 - 0.02**0.5, 0.4 + 0.02**0.5), abs=0.06)
    pieces = np.ravel(sorted([fine, *unsure, *worse]))
    np.testing.assert_array_equal(pieces[1:-1:2], pieces[2::2])
    assert worse[0][0] == pieces[0] < 0.05 < 0.95 < pieces[-1] == worse[-1][1]
    ax = plots.plot_pdp(model, "a", average_over="retuned")
    pyplot.close("all")
    assert [tuple(line.get_xdata()) for line in ax.lines if "Fine" in line.get_label()] == [fine]
    assert strip_of(optuna_pdp.plot_pdp(model), "Fine") == {}


def test_a_losing_branch_is_worse_and_its_own_parameter_is_fine_only_within_it():
    model = optuna_pdp.fit(studies.run(branching, 60))
    figure = optuna_pdp.plot_pdp(model, ["kind", "y"], average_over="retuned")
    assert np.mean(strip_of(figure, "Worse")["x"]) == pytest.approx(1)
    assert [list(strip_of(figure, s)) for s in ("Fine:", "Fine where")] == [["x"], ["x2"]]


def test_without_trust_nothing_is_called_fine():
    figure = optuna_pdp.plot_pdp(pure_noise(), average_over="retuned")
    assert strip_of(figure, "Fine") == strip_of(figure, "Worse") == {}
    assert "retuned" in caption(figure)


def test_a_valley_beside_a_slope_has_colours_of_its_own():
    study = studies.of_function(lambda a, b: b / 20 + max(0, a - 0.3) - 2, "ab", 80)
    figure = optuna_pdp.plot_pdp_2d(study, ["a", "b"], kind="contour")
    valley = np.quantile(figure.data[0].z, [0, 0.25])
    assert np.ptp(colour_fractions(figure, valley)) > 0.12


def test_a_wide_band_leaves_the_curve_half_of_the_axis(pruned_early):
    curve, band = np.array([1.0, 2.0]), np.array([-9.0, 9.0])
    assert target_axis(pruned_early._target_model, [curve], [band]).shown_range == (0.5, 2.5)


def test_a_caption_says_once_what_each_kind_of_importance_tells():
    study = studies.constrained(20)
    figure = optuna_pdp.plot_ard_importances(study)
    words = plots.plot_ard_importances(study).figure.get_suptitle()
    pyplot.close("all")
    kinds = [trace.name for trace in figure.data if trace.type == "bar"]
    assert len(kinds) == 2
    for text in (caption(figure), " ".join(words.split())):
        assert [text.count(f"{kind.removesuffix(' importance')}:") for kind in kinds] == [1] * 2

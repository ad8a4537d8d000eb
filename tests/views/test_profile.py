"""The numbers behind "Try a setting"."""

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._web import to_json
from optuna_pdp.dashboard._answers import describe_profile
from tests import studies
from tests.advice.objectives import tube, tube_results
from tests.data.test_pruned import pruned_study
from tests.views.tools import SEEDS, pure_noise, record_of


def sagging(at_most):
    return Requirements(bounds=((1, (-np.inf, at_most)),))


def profile(model, start=None, required=None, pinned=None, **moves):
    moves = tuple((name, str(value)) for name, value in moves.items())
    record = record_of(
        model,
        "profiler",
        start_trial=start,
        changes=moves,
        requirements=required or Requirements(),
        pinned=pinned,
    )
    to_json(describe_profile(record))  # which refuses NaN
    return record


def setting_of(record):
    return {column.axis.name: column.axis.value(column.position) for column in record.columns}


@pytest.fixture(scope="module", params=SEEDS)
def tubes(request):
    study = tube(request.param)
    return study, optuna_pdp.fit(study, target=0)


@pytest.fixture(scope="module")
def mixed(mixed_study):
    return optuna_pdp.fit(mixed_study)


def test_it_starts_at_the_recommendation(mixed):
    record, chosen = profile(mixed), mixed.recommend()
    assert record.is_recommended
    assert record.code.splitlines()[1:] == [f"study.enqueue_trial({chosen.params!r})"]
    assert record.rows[0].expected.tolist() == [chosen.mean, chosen.lower, chosen.upper]


def test_each_row_is_its_results_own_slice_in_its_own_units(tubes):
    study, model = tubes
    record = profile(model, D=70, t=3, L=1000, material="alu")
    assert [row.name for row in record.rows] == ["mass", "sag", "stress", "Chance of failing"]
    setting = setting_of(record)
    index = list(setting).index("D")
    grid = record.columns[index].grid
    points = [{**setting, "D": value} for value in grid]
    for row, own in zip(record.rows, [model, optuna_pdp.fit(study, target=1)], strict=False):
        np.testing.assert_allclose(row.slices[index][0], own.predict(points), rtol=1e-6)
    stress = np.array([tube_results(**point)[2] for point in points])
    np.testing.assert_allclose(record.rows[2].slices[index][0], stress, rtol=0.15, atol=0.1)
    clear, is_hatched = (
        np.abs(stress) > 0.1,
        record.columns[index].margins_by_cause["Infeasible: stress"] > 0,
    )
    assert (is_hatched == (stress > 0))[clear].all()
    assert 0 < is_hatched.sum() < len(grid)


@pytest.mark.filterwarnings("ignore::UserWarning")  # The recommendation may lie beyond the trials.
def test_the_gain_over_the_recommendation_is_the_true_one_for_each_objective(tubes):
    chosen, record = tubes[1].recommend().params, profile(tubes[1], D=70, t=3, material="alu")
    truths = zip(tube_results(**chosen), tube_results(**setting_of(record)), strict=True)
    for row, (before, after) in zip(record.rows[:2], truths, strict=False):
        # A gain is a difference, so its error goes by the size of the two values.
        [(gain, *_)] = row.gains.values()
        assert gain == pytest.approx(before - after, abs=0.05 * max(before, after))
        assert np.sign(gain) == np.sign(before - after)
    # `compare` counts a trial with what it gave. Right beside it, it asks the model as we do.
    beside_chosen = chosen | {"D": chosen["D"] * (1 + 1e-6)}
    gain, [stated] = (
        tubes[1].compare(beside_chosen, setting_of(record)).gain,
        record.rows[0].gains.values(),
    )
    assert stated == pytest.approx((gain.value, gain.lower, gain.upper), rel=5e-3)
    assert [row.gains for row in (*record.rows[2:], *profile(tubes[1]).rows)] == [{}] * 6


def test_the_columns_keep_their_places_between_objectives():
    study = studies.run(
        lambda trial: [trial.suggest_float(name, 0, 1) for name in "xy"],
        20,
        directions=["minimize"] * 2,
    )
    orders = [list(setting_of(profile(optuna_pdp.fit(study, target=i)))) for i in range(2)]
    assert orders == [["x", "y"]] * 2


def test_the_best_of_the_rest_keeps_the_pins_and_the_bounds(tubes):
    found = profile(tubes[1], 0, sagging(3.0), ("material", "absent"), material="alu")
    wanted = tubes[1].recommend(subject_to={"material": "alu", 1: (None, 3.0)})
    assert (setting_of(found), found.start) == (pytest.approx(wanted.params), 0)
    assert setting_of(profile(tubes[1], found.start, **found.values)) == setting_of(found)


def test_pins_that_allow_no_setting_move_nothing_and_say_so(tubes):
    moves = {"D": 110, "t": 0.8}  # which crashes
    before, after = (profile(tubes[1], 0, None, pins, **moves) for pins in (None, ("D", "t")))
    assert setting_of(after) == setting_of(before)
    assert len(after.warnings) == len(before.warnings) + 1


def test_a_link_holds_the_best_of_the_rest_where_a_parameter_comes_and_goes_by_no_rule():
    def objective(trial):
        has_extra = trial.number % 3 == 0
        return trial.suggest_float("x", 0, 1) + (has_extra and trial.suggest_float("extra", 1, 2))

    model = optuna_pdp.fit(studies.run(objective, 40))
    found = profile(model, 3, pinned=())
    assert setting_of(found) == model.recommend().params
    assert setting_of(profile(model, found.start, **found.values)) == setting_of(found)


def test_a_setting_that_will_crash_says_so(tubes):
    record = profile(tubes[1], D=110, t=0.8)
    assert record.rows[-1].expected[0] > 0.5
    assert "Runs probably fail." in record.warnings


def test_a_slice_along_a_parent_shows_what_a_move_there_gives(mixed, mixed_study):
    start = next(trial.number for trial in mixed_study.trials if trial.params["kind"] == "linear")
    before, after = profile(mixed, start), profile(mixed, start, kind="tree")
    names = list(setting_of(after))
    assert "depth" not in setting_of(before)
    assert names.index("kind") == list(setting_of(before)).index("kind") < names.index("depth")
    shown = before.rows[0].slices[names.index("kind")][0, 1]
    assert shown == pytest.approx(after.rows[0].expected[0])
    assert shown == pytest.approx(mixed.predict(setting_of(after))[0])


def test_the_nearest_trial_and_its_value(mixed, mixed_study):
    trial = mixed_study.trials[7]
    exact, near = profile(mixed, 7), profile(mixed, 7, lr=trial.params["lr"] * 1.01)
    assert (exact.nearest, exact.is_tried, near.nearest, near.is_tried) == (7, True, 7, False)
    assert near.rows[0].observed == trial.value


def test_a_bound_finds_a_design_that_meets_it(tubes):
    _, model = tubes
    free_sag = tube_results(**setting_of(profile(model)))[1]
    most_sag = min(3.0, 0.7 * free_sag)
    bounded = profile(model, required=sagging(most_sag))
    assert tube_results(**setting_of(bounded))[1] < 1.03 * most_sag
    assert bounded.rows[1].bounds == (most_sag,)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_leeway_is_where_the_true_loss_is_small(seed):
    study = studies.of_function(lambda a, b, c: (a - 0.4) ** 2 + 0.2 * b, "abc", 60, seed=seed)
    model, tolerance = optuna_pdp.fit(study), np.std([t.value for t in study.trials]) / 10
    moved = {c.axis.name: c.leeway for c in profile(model, a=0.4, b=0.5).columns}
    reach = np.sqrt(tolerance)
    np.testing.assert_allclose(moved["a"], [(0.4 - reach, 0.4 + reach)], atol=0.02)
    np.testing.assert_allclose(moved["b"], [(0, 0.5 + tolerance / 0.2)], atol=0.02)
    np.testing.assert_allclose(moved["c"], [(0, 1)], atol=0.03)
    for column in profile(model).columns:
        good = model.recommend().leeway[column.axis.name]
        np.testing.assert_allclose(column.leeway, [(good.low, good.high)])


@pytest.mark.slow
def test_tolerances_find_a_design_with_room_and_tell_any_settings_yield(tubes):
    def true_yield(setting):
        made = [{**setting, "D": setting["D"] + step} for step in np.linspace(-8, 8, 200)]
        return np.mean([one["D"] / one["t"] <= 45 and tube_results(**one)[1] <= 3 for one in made])

    bound = sagging(3.0)
    required = Requirements(bound.bounds, tolerances=(("D", 8.0), ("material", 1), ("no", 1)))
    exact = setting_of(profile(tubes[1], required=bound))
    assert true_yield(setting_of(profile(tubes[1], required=required))) > 0.9 > true_yield(exact)
    for diameter in (103.0, 107.0, 111.0):  # Made exactly, only the last keeps the bound.
        design = {"D": diameter, "t": 4.0, "L": 820.0, "material": "alu"}
        stated = profile(tubes[1], required=required, **design).findings[-1]
        assert stated.startswith("With your tolerances")
        assert int(stated.split()[-1][:-2]) / 100 == pytest.approx(true_yield(design), abs=0.1)


def test_where_nothing_meets_a_bound_the_nearest_trial_is_loaded(tubes):
    study, model = tubes
    stiffest = min(study.best_trials, key=lambda trial: trial.values[1])
    record = profile(model, required=sagging(1e-4))
    assert setting_of(record) == stiffest.params


@pytest.mark.parametrize(
    "moves", [{"lr": 5}, {"lr": "nan"}, {"lr": "abc"}, {"kind": "bush"}, {"absent": 1}]
)
def test_a_value_that_does_not_fit_is_left_out_and_named(moves, mixed):
    record = profile(mixed, 3, **moves)
    assert (record.nearest, record.is_tried) == (3, True)
    assert record.warnings[0].startswith("{} = {} is left out".format(*dict(moves).popitem()))


def test_a_value_between_steps_goes_to_a_legal_one(mixed):
    setting = setting_of(profile(mixed, layers=2.4, inert=0.3))
    assert (setting["layers"], setting["inert"]) == (2, 0.25)


def test_a_trial_that_crashed_half_way_is_completed_and_says_so():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return 1 / (trial.number != 5) * (x + trial.suggest_float("y", 0, 1))

    record = profile(optuna_pdp.fit(studies.run(objective, 20)), 5)
    assert set(setting_of(record)) == {"x", "y"}
    assert "no value of y" in record.warnings[0]


def test_a_value_far_beyond_the_trials_is_called_a_guess():
    study = optuna.create_study()
    for x in np.linspace(0.4, 0.6, 15):
        study.enqueue_trial({"x": x})
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=15)
    model = optuna_pdp.fit(study)
    assert profile(model).warnings == profile(model, x=0.6).warnings == ()
    assert "outside the range that the model has seen for x" in profile(model, x=0.65).findings[1]
    for far in (0.1, 0.9):
        assert "no trial this far out in x" in profile(model, x=far).warnings[0]


@pytest.mark.parametrize("kind", ["suggest_float", "suggest_int"])
@pytest.mark.parametrize(("now", "cut", "kept"), [((0, 40), 70, 30), ((60, 200), 30, 190)])
def test_a_part_of_a_range_that_was_cut_off_cannot_be_chosen(kind, now, cut, kept):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.enqueue_trial({"x": cut})
    for ends in ((0, 100), now):
        study.optimize(lambda trial, ends=ends: getattr(trial, kind)("x", *ends), n_trials=12)
    model = optuna_pdp.fit(study)

    [column] = profile(model).columns
    assert column.allowed_range == now
    assert now[0] <= column.stops.min() < column.stops.max() <= now[1]
    assert setting_of(profile(model, x=kept)) == {"x": kept}
    refused = profile(model, x=cut)
    assert setting_of(refused) == setting_of(profile(model))
    assert "left out" in refused.warnings[0]

    loaded = profile(model, start=0)  # An old trial can still be looked at, with a warning.
    assert setting_of(loaded) == {"x": cut}
    assert "no longer" in loaded.warnings[0]


def test_an_impossible_setting_has_no_prediction():
    def objective(trial):
        outer = trial.suggest_float("outer", 1, 2)
        return outer + trial.suggest_float("inner", 0, outer)

    record = profile(optuna_pdp.fit(studies.run(objective, 40)), outer=1.1, inner=1.5)
    assert np.isnan(record.rows[0].expected).all()
    assert "cannot occur, since every trial has inner ≤ outer" in record.warnings[-1]


@pytest.mark.parametrize("surrogate", studies.SURROGATES)
def test_every_surrogate_gives_slices_and_warns_of_noise(surrogate):
    model = optuna_pdp.fit(pure_noise(), surrogate=surrogate)
    record = profile(model, a=0.5)
    assert record.rows[0].expected[0] == pytest.approx(model.predict(setting_of(record))[0])
    assert "R²" in record.rows[0].warning
    assert [column.leeway for column in record.columns] == [(), ()]


@pytest.mark.parametrize(("slope", "is_doubted"), [(0.0, True), (20.0, False)])
def test_only_a_poor_fits_recommendation_is_called_a_guess(slope, is_doubted):
    record = profile(optuna_pdp.fit(pure_noise(slope)))
    assert record.caption.is_trusted != is_doubted
    assert bool(record.rows[0].warning) == is_doubted
    assert ["guess" in warning for warning in record.warnings] == [True] * is_doubted


def test_a_constant_target_and_a_single_trial():
    flat = profile(optuna_pdp.fit(studies.of_function(lambda a: 2.0, "a", 12)))
    assert np.all(flat.rows[0].slices[0][0] == 2)
    study = optuna.create_study()
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=1)
    assert record_of(optuna_pdp.fit(study), "profiler").is_empty


def test_with_pruned_trials_the_objective_has_one_row():
    assert len(profile(optuna_pdp.fit(pruned_study())).rows) == 1

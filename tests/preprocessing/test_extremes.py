import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._data.notes import PENALTY
from optuna_pdp._preprocessing.transform import CAPPED
from tests import studies


def is_set_apart(study, **options):
    return bool({CAPPED, PENALTY} & set(studies.noted(optuna_pdp.fit(study, **options))))


def with_divergence(n_trials, every, size, direction="minimize"):
    sign = 1 if direction == "minimize" else -1

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        diverged = size * (1 + 1e-3 * x)  # no two alike, or they would be a penalty
        return sign * (diverged if trial.number % every == every - 1 else (x - 0.5) ** 2)

    return studies.run(objective, n_trials, direction=direction)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
@pytest.mark.parametrize(
    ("n_trials", "every", "size"),
    [(200, 70, 500), (20, 20, 1e4), (20, 10, 1e3), (100, 5, 1e10), (60, 30, 1e300)],
)
def test_huge_losses_are_capped_and_counted(n_trials, every, size, direction):
    model = optuna_pdp.fit(with_divergence(n_trials, every, size, direction))
    assert np.abs(model.partial_dependence("x").mean).max() < 0.6
    figure = optuna_pdp.plot_pdp(model)
    assert np.ptp(figure.layout.yaxis.range) < 1.5
    assert studies.noted(model)[CAPPED]["count"] == n_trials // every


def test_the_caption_tells_of_a_cap_and_the_note_of_its_remedy():
    model = optuna_pdp.fit(with_divergence(20, 10, 1e3))
    caption = studies.caption(optuna_pdp.plot_pdp(model))
    assert (" at 0.2" in caption, "at least this bad" in caption) == (True, True)
    assert 'outliers="keep"' in model.notes[0]


def test_keep_keeps_them():
    model = optuna_pdp.fit(with_divergence(100, 5, 1e10), outliers="keep")
    assert model.partial_dependence("x").mean.mean() > 1e9
    assert not studies.noted(model)


def test_a_steep_function_that_fits_well_is_not_capped():
    for seed in range(6):
        assert not is_set_apart(studies.of_function(lambda x: np.exp(25 * x), "x", 60, seed=seed))


def test_the_good_side_is_never_capped():
    model = optuna_pdp.fit(with_divergence(100, 100, -50))
    assert not studies.noted(model)


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_diverged_trial_makes_no_parameter_important(seed):
    def objective(trial):
        x, *_ = (trial.suggest_float(name, 0, 1) for name in "xabc")
        return 50 if trial.number == 10 else np.exp(-12 * x) + 0.05 * x

    model = optuna_pdp.fit(studies.run(objective, 60, seed=seed))
    assert model.sobol_indices().first["x"] > 0.85
    assert CAPPED in studies.noted(model)


@pytest.mark.slow
def test_nor_does_it_through_its_reports_in_a_pruned_study():
    def objective(trial):
        x, *_ = (trial.suggest_float(name, 0, 1) for name in "xabc")
        final = 50 if trial.number == 3 else 0.1 + np.exp(-12 * x) + 0.05 * x
        for step in range(8):
            trial.report(final + 0.05 * (7 - step), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return final

    made = (studies.run(objective, 60, seed=seed) for seed in range(5))
    assert np.mean([optuna_pdp.fit(study).importances()["x"].value for study in made]) > 0.9


@pytest.mark.parametrize("chance", [0.5, 1 / 7, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_a_classifier_at_chance_level_is_a_result(chance, seed):
    def accuracy(x, y):
        return chance if x + y < 0.5 else 0.97 - 0.03 * (x - 0.7) ** 2 - 0.02 * (y - 0.6) ** 2

    study = studies.of_function(accuracy, "xy", 60, seed=seed, direction="maximize")
    model = optuna_pdp.fit(study)
    assert (model.n_trials, studies.noted(model)) == (60, {})
    plateau = [{"x": x, "y": y} for x in (0.05, 0.12, 0.2) for y in (0.05, 0.12, 0.2)]
    assert np.median(model.predict(plateau)) == pytest.approx(chance, abs=0.15)


@pytest.mark.parametrize(
    "size", [lambda width: 3 ** (width / 16), lambda width: 10 ** (width / 16)]
)
def test_a_size_that_grows_fast_is_no_penalty(size):
    def objective(trial):
        width = trial.suggest_categorical("width", [16, 32, 48, 64, 80, 96])
        return trial.suggest_float("x", 0, 1) + 9 / width, size(width) ** 2

    for seed in range(3):
        study = studies.run(objective, 50, seed=seed, directions=["minimize"] * 2)
        assert not any(is_set_apart(study, target=index) for index in (0, 1))


def test_a_penalty_leaves_only_the_curves_of_its_own_objective():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return (9999 if x > 0.8 else x), 2 * x

    study = studies.run(objective, 50, directions=["minimize"] * 2)
    n_fine = sum(trial.params["x"] <= 0.8 for trial in study.trials)
    assert [optuna_pdp.fit(study, target=index).n_trials for index in (0, 1)] == [n_fine, 50]


@pytest.mark.parametrize("seed", range(3))
def test_a_score_that_falls_towards_zero_in_a_few_trials_did_not_diverge(seed):
    rng = np.random.default_rng(seed)

    def accuracy(x, y):
        return rng.uniform(0.1, 0.5) if rng.random() < 0.06 else 0.95 - 0.05 * x - 0.02 * y

    study = studies.of_function(accuracy, "xy", 80, seed=seed, direction="maximize")
    assert not is_set_apart(study)


def test_chance_level_stays_a_result_beside_a_trial_that_is_just_above_it():
    poor = {3: 0.5, 9: 0.5, 17: 0.5, 22: 0.5, 31: 0.6}

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return poor.get(trial.number, 0.95 - 0.1 * x)

    assert not is_set_apart(studies.run(objective, 50, direction="maximize"))


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_two_diverged_neighbours_are_both_capped():
    diverged = {1.2: 4.0, 1.201: 500.0}

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return diverged.get(x, 2 - x)

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for x in diverged:
        study.enqueue_trial({"x": x})
    study.optimize(objective, 40)
    assert studies.noted(optuna_pdp.fit(study))[CAPPED]["count"] == 2


@pytest.mark.parametrize("sign", [1, -1])
def test_among_orders_of_magnitude_no_prediction_is_far_beyond_the_cap(sign):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return sign * (1e20 * (1 + x) if x + y < 0.3 else 10 ** (4 * x + y))

    study = studies.run(objective, 70, direction="minimize" if sign > 0 else "maximize")
    model = optuna_pdp.fit(study)
    cap = max(size for trial in study.trials if (size := abs(trial.value)) < 1e20)
    points = [{"x": x, "y": y} for x in np.linspace(0, 1, 15) for y in np.linspace(0, 1, 15)]
    assert CAPPED in studies.noted(model)
    assert (sign * model.predict(points)).max() == pytest.approx(cap, rel=0.11)


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("diverged", [{10: 8}, {10: 55, 31: 65}])
def test_among_orders_of_magnitude_a_stray_makes_no_parameter_important(diverged, sign):
    def objective(trial):
        x, *_ = (trial.suggest_float(name, 0, 1) for name in "xabc")
        return sign * diverged.get(trial.number, 10 ** (-3 * x))

    direction = "minimize" if sign > 0 else "maximize"
    counts, shares = [], []
    for seed in range(20):
        model = optuna_pdp.fit(studies.run(objective, 60, seed=seed, direction=direction))
        counts.append(studies.noted(model).get(CAPPED, {}).get("count"))
        shares.append(model.sobol_indices().first["x"])
    assert counts.count(len(diverged)) >= 19
    assert np.median(shares) > 0.9
    assert min(shares) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.7, 1.5])
def test_the_largest_of_many_orders_of_magnitude_is_no_stray(noise):
    rng = np.random.default_rng(0)

    def loss(x, y):
        return 10 ** (4 * x + 4 * y) * np.exp(noise * rng.normal())

    for seed in range(10):
        assert not is_set_apart(studies.of_function(loss, "xy", 30, seed=seed))


@pytest.mark.slow
def test_the_steep_end_of_a_power_law_is_seldom_capped():
    def deflection(width, height):
        return 1e6 / (width * height**3)

    runs = (studies.of_function(deflection, "wh", 40, low=4, high=70, seed=s) for s in range(20))
    assert sum(map(is_set_apart, runs)) <= 2


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_the_early_trials_of_a_converged_study_did_not_diverge(direction):
    def objective(trial):
        x, y = trial.suggest_float("x", -5, 5), trial.suggest_float("y", -5, 5)
        return (1 if direction == "minimize" else -1) * (7 + (x - 1) ** 2 + (y + 2) ** 2)

    n_wrong = 0
    for seed in range(20):
        study = studies.run(objective, 15, seed=seed, direction=direction)
        for x, y in np.random.default_rng(seed).normal([1, -2], 0.01, (40, 2)):
            study.enqueue_trial({"x": x, "y": y})
        study.optimize(objective, 40)
        n_wrong += is_set_apart(study, surrogate="ridge")
    assert n_wrong <= 2  # Fifteen values leave such a gap by themselves now and then.


@pytest.mark.parametrize("sign", [1, -1])
def test_first_reports_far_above_all_results_did_not_diverge(sign):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        for step, early in enumerate([9, 0.2, 0.05, 0]):
            trial.report(sign * (loss := 2 + (x - 0.4) ** 2 + 0.2 * y + early), step)
            if early and trial.should_prune():
                raise optuna.TrialPruned
        return sign * loss

    direction = "minimize" if sign > 0 else "maximize"
    for seed in range(4):
        assert not is_set_apart(studies.run(objective, 40, seed=seed, direction=direction))


@pytest.mark.parametrize("scatter", [0, 0.01])
@pytest.mark.parametrize("chance", [0.5, 0.9])
def test_an_error_rate_at_chance_level_is_a_result(chance, scatter):
    def error(x, y):
        return chance + scatter * rng.normal() if x > 0.8 else 0.03 + 0.04 * x + 0.02 * y

    rng = np.random.default_rng(0)
    for seed in range(3):
        assert not is_set_apart(studies.of_function(error, "xy", 50, seed=seed))

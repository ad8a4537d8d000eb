"""An objective that changes during the study."""

import warnings

import numpy as np
import optuna
import pytest
from optuna.samplers import NSGAIISampler, RandomSampler, TPESampler

import optuna_pdp
from benchmarks import alarms
from benchmarks.landscapes.judge import landscapes
from optuna_pdp._preprocessing.drift import CHANGED, CONFOUNDED
from optuna_pdp._preprocessing.transform import CAPPED
from tests import studies


def changing(change, n_trials=100, seed=0, sampler=TPESampler, z_range=lambda number: (0, 1)):
    def objective(trial):
        x, z = trial.suggest_float("x", 0, 1), trial.suggest_float("z", *z_range(trial.number))
        return change(0.3 + (x - 0.3) ** 2, trial.number, z)

    return studies.run(objective, n_trials, sampler=sampler(seed=seed))


def change_in(study, **options):
    """It is found before any surrogate is fitted, so the quickest one will do."""
    return optuna_pdp.fit(study, surrogate="ridge", **options)._target_model.target.change


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "n_earlier", "offset"),
    [
        (lambda value, number, z: value + (number < 50), 50, -1),
        (lambda value, number, z: value - 1e4 * (number < 65), 65, 1e4),
        (lambda value, number, z: value * (20 if number < 60 else 1), 60, -np.log(20)),
        (lambda value, number, z: value + 0.004 * (number - 99), 0, 0.396),
    ],
    ids=["jump", "huge jump", "factor", "drift"],
)
def test_results_are_for_the_latest_trials_and_an_idle_parameter_stays_idle(
    change, n_earlier, offset
):
    for seed in range(3):
        model = optuna_pdp.fit(changing(change, seed=seed))
        found = model._target_model.target.change
        assert list(studies.noted(model)) == [CHANGED]
        assert (found.periods.sum(), found.offsets[0]) == (n_earlier, pytest.approx(offset, 0.03))
        assert model.sobol_indices().total["z"] < 0.01
        curve = model.partial_dependence("x", grid=[0.3, 0.7])
        assert curve.mean == pytest.approx([0.3, 0.46], abs=0.02)


@pytest.mark.parametrize(
    ("change", "wording"),
    [
        (lambda value, number, z: value + (number < 30), "changed by -1 at trial 30,"),
        (lambda value, number, z: value * 50 ** (number < 30), "by a factor of 0.02 at trial 30,"),
        (lambda value, number, z: value + number / 59, "drifted by +1 over the study,"),
    ],
)
def test_the_note_says_how_much_and_when(change, wording):
    assert wording in str(change_in(changing(change, 60, sampler=RandomSampler)).notes[0])


@pytest.mark.slow
def test_two_jumps_are_seldom_taken_for_a_drift():
    found = [change_in(changing(lambda v, n, z: v + (n < 30) + (n < 65), seed=s)) for s in range(8)]
    periods = [np.bincount(change.periods).tolist() for change in found if change.age is None]
    assert periods.count([35, 35, 30]) >= 6


def test_a_fresh_jump_in_a_long_study_gets_its_full_size():
    for seed in range(3):
        found = change_in(changing(lambda v, n, z: v + (n < 385), 400, seed, RandomSampler))
        assert (found.periods.sum(), found.offsets[0]) == (385, pytest.approx(-1, abs=0.02))


def test_diverged_runs_do_not_disturb_a_jump():
    def change(value, number, z):
        return 100 * (1 + z) if number % 45 == 7 else value + 0.5 * (number < 50)

    for seed in range(3):
        model = optuna_pdp.fit(changing(change, seed=seed, sampler=RandomSampler))
        assert studies.noted(model)[CAPPED]["count"] == 3
        found = model._target_model.target.change
        assert (found.periods.sum(), found.offsets[0]) == (50, pytest.approx(-0.5, abs=0.02))


def test_a_steep_drift_is_not_taken_for_trials_copied_in_order():
    for seed in range(6):
        assert change_in(changing(lambda v, n, z: v + n / 50, 60, seed=seed)).age is not None


def test_the_trial_of_a_change_is_exact_in_a_long_study_and_the_star_comes_after_it():
    model = optuna_pdp.fit(changing(lambda v, n, z: v + (n >= 433), 700, sampler=RandomSampler))
    assert model._target_model.target.change.periods.sum() == 433
    assert studies.traces(optuna_pdp.plot_pdp(model), "Recommended")[0].y[0] > 1


@pytest.mark.slow
@pytest.mark.parametrize("has_effect", [False, True])
def test_a_range_that_moves_with_a_jump_is_not_blamed_for_it(has_effect):
    def change(value, number, z):
        return value + (z if has_effect else number < 50)

    for seed in range(3):
        model = optuna_pdp.fit(
            changing(change, seed=seed, z_range=lambda n: (0, 1) if n < 50 else (1, 2))
        )
        assert (CONFOUNDED in studies.noted(model)) != has_effect
        assert (model.sobol_indices().total["z"] > 0.05) == has_effect
        assert model.trust == ("good" if has_effect else "fair")
    assert any("z moved. Either" in note for note in model.notes) != has_effect


@pytest.mark.slow
@pytest.mark.parametrize("sampler", alarms.SAMPLERS)
def test_ordinary_studies_raise_no_alarm(sampler):
    for name in ("Branin", "Hartmann 6", "Rosenbrock", 0, 3):
        assert alarms._alarms((sampler, name, 100, None)) == []


@pytest.mark.slow
def test_the_surprises_of_clarifying_trials_are_no_change():
    land = landscapes()[3]
    study = land.study("tpe", 150, seed=4)
    for params in optuna_pdp.fit(study).clarifying_trials(40):
        study.enqueue_trial(params)
    study.optimize(land.objective, 40)
    assert change_in(study) is None


def test_a_sweep_in_order_is_no_change():
    study = optuna.create_study()
    for x in np.linspace(0, 1, 40):
        study.enqueue_trial({"x": x})
    study.optimize(lambda trial: (x := trial.suggest_float("x", 0, 1)) + 5 * (x > 0.5), 40)
    assert change_in(study) is None


def test_a_change_can_be_ignored():
    study = changing(lambda value, number, z: value + (number < 50))
    model = optuna_pdp.fit(study, changes="ignore")
    assert CHANGED not in studies.noted(model)
    assert model.cv_r2 < optuna_pdp.fit(study).cv_r2 - 0.15
    with pytest.warns(UserWarning, match="at trial 50"):
        optuna_pdp.SobolImportanceEvaluator().evaluate(study)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        optuna_pdp.SobolImportanceEvaluator(changes="ignore").evaluate(study)
    assert not any("at trial 50" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("log_target", [False, True])
def test_positive_values_with_a_jump_have_a_logarithm(log_target):
    def change(value, number, z):
        return value - 0.29 + (number < 45) * rng.normal(1, 0.06)

    rng = np.random.default_rng(0)
    for seed in range(3):
        study = changing(change, seed=seed, sampler=RandomSampler)
        model = optuna_pdp.fit(study, log_target=log_target)
        assert model._target_model.target.change.periods.sum() == 45
        found = model.predict([{"x": x, "z": 0.5} for x in (0.3, 0.8)])
        assert found == pytest.approx([0.01, 0.26], abs=0.03)


@pytest.mark.parametrize("n_later", [0, 30])
def test_trials_copied_best_first_do_not_drift(n_later):
    for seed in range(4):
        trials = studies.of_function(np.add, "xy", 90 + n_later, noise=0.3, seed=seed).trials
        study = optuna.create_study()
        study.add_trials([*sorted(trials[:90], key=lambda trial: trial.value), *trials[90:]])
        assert change_in(study) is None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_progress_on_a_rugged_function_is_no_drift(seed):
    def rastrigin(*x):
        return sum(v**2 - 10 * np.cos(2 * np.pi * v) for v in x)

    sampler = NSGAIISampler(seed=seed, population_size=30)
    study = studies.of_function(rastrigin, "abcdefgh", 400, low=-5, high=5, sampler=sampler)
    assert change_in(study) is None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_progress_towards_a_rugged_front_is_no_drift(seed):
    def dtlz1(trial):
        share, *rest = (trial.suggest_float(f"x{index}", 0, 1) for index in range(10))
        height = 1 + sum(100 * (1 + (x - 0.5) ** 2 - np.cos(20 * np.pi * (x - 0.5))) for x in rest)
        return share * height, (1 - share) * height

    sampler = NSGAIISampler(seed=seed)
    study = studies.run(dtlz1, 500, sampler=sampler, directions=["minimize"] * 2)
    assert change_in(study, target=0) is None

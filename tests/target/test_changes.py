"""An objective that changes during the study."""

import warnings

import numpy as np
import optuna
import pytest

import optuna_pdp
from benchmarks import alarms
from benchmarks.landscapes.judge import landscapes
from tests import studies


def changing(change, n_trials=100, sampler=None, z_range=lambda number: (0, 1)):
    def objective(trial):
        x, z = trial.suggest_float("x", 0, 1), trial.suggest_float("z", *z_range(trial.number))
        return change(0.3 + (x - 0.3) ** 2, trial.number, z)

    return studies.run(objective, n_trials, sampler=sampler or optuna.samplers.TPESampler(seed=1))


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda value, number, z: value + (number < 50), "changed by -1 at trial 50"),
        (lambda value, number, z: value - 1e4 * (number < 65), "changed by +1e+04 at trial 65"),
        (lambda value, number, z: value * (20 if number < 60 else 1), "of 0.05 at trial 60"),
        (lambda value, number, z: value + 0.004 * (number - 99), "drifted by +0.39"),
    ],
)
def test_results_are_for_the_latest_trials_and_an_idle_parameter_stays_idle(change, note):
    model = optuna_pdp.fit(changing(change))
    assert note in model.notes[0]
    assert model.sobol_indices().total["z"] < 0.01
    assert model.partial_dependence("x", grid=[0.3, 0.7]).mean == pytest.approx(
        [0.3, 0.46], abs=0.02
    )


def test_the_trial_of_a_change_is_exact_in_a_long_study_and_the_star_comes_after_it():
    study = changing(
        lambda v, number, z: v + (number >= 433), 700, optuna.samplers.RandomSampler(0)
    )
    model = optuna_pdp.fit(study)
    assert "at trial 433." in model.notes[0]
    assert studies.traces(optuna_pdp.plot_pdp(model), "Recommended")[0].y[0] > 1


@pytest.mark.parametrize("has_effect", [False, True])
def test_a_range_that_moves_with_a_jump_is_not_blamed_for_it(has_effect):
    def change(value, number, z):
        return value + (z if has_effect else number < 50)

    model = optuna_pdp.fit(changing(change, z_range=lambda n: (0, 1) if n < 50 else (1, 2)))
    assert any("cannot tell whether" in note for note in model.notes) != has_effect
    assert (model.sobol_indices().total["z"] > 0.05) == has_effect
    assert ("good fit" in studies.caption(optuna_pdp.plot_pdp(model))) == has_effect


@pytest.mark.parametrize("sampler", alarms.SAMPLERS)
def test_ordinary_studies_raise_no_alarm(sampler):
    for name in ("Branin", "Hartmann 6", "Rosenbrock", 0, 3):
        assert alarms._alarms((sampler, name, 100, None)) == []


def test_the_surprises_of_clarifying_trials_are_no_change():
    land = landscapes()[3]
    study = land.study("tpe", 150, seed=4)
    for params in optuna_pdp.fit(study).clarifying_trials(40):
        study.enqueue_trial(params)
    study.optimize(land.objective, 40)
    assert not any("latest trials" in note for note in optuna_pdp.fit(study).notes)


def test_a_sweep_in_order_is_no_change():
    study = optuna.create_study()
    for x in np.linspace(0, 1, 40):
        study.enqueue_trial({"x": x})
    study.optimize(lambda trial: (x := trial.suggest_float("x", 0, 1)) + 5 * (x > 0.5), 40)
    assert not any("latest trials" in note for note in optuna_pdp.fit(study).notes)


def test_a_change_can_be_ignored():
    study = changing(lambda value, number, z: value + (number < 50))
    [note] = optuna_pdp.fit(study, changes="ignore").notes  # It only names what spoils the fit.
    assert note.endswith('Drop changes="ignore".')
    with pytest.warns(UserWarning, match="at trial 50"):
        optuna_pdp.SobolImportanceEvaluator().evaluate(study)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        optuna_pdp.SobolImportanceEvaluator(changes="ignore").evaluate(study)
    assert not any("at trial 50" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("log_target", [False, True])
def test_positive_values_with_a_jump_have_a_logarithm(log_target):
    rng = np.random.default_rng(0)
    study = changing(
        lambda value, number, z: value - 0.29 + (number < 45) * rng.normal(1, 0.06),
        sampler=optuna.samplers.RandomSampler(0),
    )
    model = optuna_pdp.fit(study, log_target=log_target)
    assert "at trial 45" in model.notes[0]
    assert model.predict([{"x": x, "z": 0.5} for x in (0.3, 0.8)]) == pytest.approx(
        [0.01, 0.26], abs=0.03
    )


@pytest.mark.parametrize("n_later", [0, 30])
def test_trials_copied_best_first_do_not_drift(n_later):
    trials = studies.of_function(lambda x, y: x + y, "xy", 90 + n_later, noise=0.3).trials
    study = optuna.create_study()
    study.add_trials([*sorted(trials[:90], key=lambda trial: trial.value), *trials[90:]])
    assert optuna_pdp.fit(study).notes == []


@pytest.mark.parametrize("seed", range(3))
def test_progress_on_a_rugged_function_is_no_drift(seed):
    def rastrigin(*x):
        return sum(v**2 - 10 * np.cos(2 * np.pi * v) for v in x)

    sampler = optuna.samplers.NSGAIISampler(seed=seed, population_size=30)
    study = studies.of_function(rastrigin, "abcdefgh", 400, low=-5, high=5, sampler=sampler)
    assert not any("latest trials" in note for note in optuna_pdp.fit(study).notes)


@pytest.mark.parametrize("seed", [2, 3])
def test_progress_towards_a_rugged_front_is_no_drift(seed):
    def dtlz1(trial):
        share, *rest = (trial.suggest_float(f"x{index}", 0, 1) for index in range(10))
        height = 1 + sum(100 * (1 + (x - 0.5) ** 2 - np.cos(20 * np.pi * (x - 0.5))) for x in rest)
        return share * height, (1 - share) * height

    sampler = optuna.samplers.NSGAIISampler(seed=seed)
    study = studies.run(dtlz1, 500, sampler=sampler, directions=["minimize"] * 2)
    assert not any("latest trials" in note for note in optuna_pdp.fit(study, target=0).notes)

"""The code that the page and the report offer runs the very settings that they show."""

import types

import optuna
import pytest
from optuna.samplers import GridSampler, TPESampler

import optuna_pdp
from optuna_pdp._views.advice import next_space_record, promising_record, pruned_record
from optuna_pdp._views.enqueue import enqueue_code
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.profiler import profile_record
from tests import studies
from tests.advice.objectives import bowl
from tests.advice.test_refine_as_optimize import (
    SEEDED_GRID,
    SHAPES,
    all_complete,
    constrained_study,
    seeded_bowl,
    storage_at,
    with_choices,
)

pytestmark = [
    pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning"),
    pytest.mark.filterwarnings("ignore:.*constraints_func:FutureWarning"),
    pytest.mark.filterwarnings("ignore:.*for persistent storage"),
]


def paste_and_run(code, study, objective):
    """Return the trials that the code has enqueued, after they have run."""
    start = len(study.trials)
    exec(code, {"study": study})
    study.optimize(objective, n_trials=len(study.trials) - start)
    assert all_complete(study.trials[start:])
    return study.trials[start:]


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("kind", ["memory", "sqlite", "journal"])
def test_the_objective_gets_its_own_choices(kind, shapes, tmp_path):
    received = []
    choices = SHAPES[shapes]
    objective = with_choices(choices, received)
    storage = None if kind == "memory" else storage_at(kind, tmp_path)
    study = studies.run(objective, 15, storage=storage)
    if shapes == "lists":  # Optuna 5's TPE itself fails on a choice that a storage changes.
        study.sampler = TPESampler(seed=0, multivariate=True)
    model = optuna_pdp.fit(study)._target_model
    stored_choices = study.trials[0].distributions["shape"].choices

    for _ in range(2):
        code = enqueue_code(model, [{"shape": choice, "x": 0.25} for choice in stored_choices])
        trials = paste_and_run(code, study, objective)
        assert received[-3:] == choices
        assert [trial.params["x"] for trial in trials] == [0.25] * 3

    study.optimize(objective, n_trials=2)  # The study's own sampler goes on.
    assert all_complete(study.trials)


@pytest.mark.parametrize("build", [promising_record, profile_record])
def test_the_cards_code_runs_tuples_with_a_nuisance_on_a_grid(build, tmp_path):
    received = []
    shaped = with_choices(SHAPES["tuples"], received)

    def objective(trial):
        return shaped(trial) + 0.01 * trial.suggest_int("seed", 0, 1000)

    grid = {"shape": SHAPES["tuples"], "x": [0, 0.2, 0.5, 0.7, 1], "seed": [1, 2, 3]}
    storage = storage_at("journal", tmp_path)
    study = studies.run(objective, 35, sampler=GridSampler(grid), storage=storage)
    record = build(optuna_pdp.fit(study, nuisance="seed")._target_model, ViewOptions())
    trials = paste_and_run(record.code, study, objective)
    assert received[35] == (8, 8)
    assert trials[0].params["x"] == pytest.approx(0.3, abs=0.11)
    assert {trial.params["seed"] for trial in trials} <= {1, 2, 3}


@pytest.mark.parametrize("is_grid", [True, False])
def test_a_nuisance_is_left_to_any_sampler_that_can_draw_it(is_grid):
    study = studies.run(seeded_bowl, 30, sampler=GridSampler(SEEDED_GRID) if is_grid else None)
    model = optuna_pdp.fit(study, nuisance="seed")._target_model
    setting = {"rate": 0.01, "share": 0.3}
    [trial] = paste_and_run(enqueue_code(model, [setting]), study, seeded_bowl)
    assert setting.items() < trial.params.items()
    assert ("seed" in trial.system_attrs["fixed_params"]) == is_grid


def test_only_the_code_of_a_constrained_study_recalls_its_constraints_func():
    plain = studies.run(seeded_bowl, 10)
    for study, is_recalled in [(constrained_study(), True), (plain, False)]:
        code = enqueue_code(optuna_pdp.fit(study)._target_model, [{"share": 0.5}])
        exec(code, {"study": optuna.create_study()})
        assert ("constraints_func" in code) == is_recalled


def test_pooled_studies_are_named_as_the_user_knows_them(monkeypatch):
    first = studies.run(bowl, 10, seed=0, study_name="first")
    second = studies.run(bowl, 10, seed=1, study_name="second")
    model = optuna_pdp.fit([first, second])._target_model
    outlook = types.SimpleNamespace(pruned=(model.dataset.trials.number_of("second", 3),))
    monkeypatch.setattr("optuna_pdp._views.advice.outlook_of", lambda *_: outlook)

    pruned = pruned_record(model, ViewOptions())
    assert pruned.values[1] == ("second, trial 3", *second.trials[3].params.values())
    for record in (pruned, next_space_record(model, ViewOptions())):
        assert "'second'" in record.code.splitlines()[0]


@pytest.mark.slow
@pytest.mark.parametrize("shapes", ["tuples", "dicts"])
def test_the_code_runs_in_a_reloaded_study(shapes, tmp_path):
    received = []
    objective = with_choices(SHAPES[shapes], received)
    storage = storage_at("sqlite", tmp_path)
    name = studies.run(objective, 15, storage=storage).study_name
    study = optuna.load_study(study_name=name, storage=storage)
    stored_choices = study.trials[0].distributions["shape"].choices
    settings = [{"shape": choice, "x": 0.25} for choice in stored_choices]
    code = enqueue_code(optuna_pdp.fit(study)._target_model, settings)
    for _ in range(2):
        paste_and_run(code, study, objective)
        assert received[-3:] == SHAPES[shapes]

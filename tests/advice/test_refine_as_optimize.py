"""`refine` keeps the conventions of `Study.optimize`: workers, stops, callbacks and samplers."""

import itertools
import math
import pickle
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from optuna.samplers import (
    BruteForceSampler,
    GridSampler,
    NSGAIISampler,
    PartialFixedSampler,
    RandomSampler,
    TPESampler,
)
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

import optuna_pdp
from optuna_pdp._refine.batch import Batch
from tests import studies
from tests.advice.objectives import bowl, slow_learner

pytestmark = [
    pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning"),
    pytest.mark.filterwarnings("ignore:.*constraints_func:FutureWarning"),
    pytest.mark.filterwarnings("ignore:.*for persistent storage"),
]

PATIENCE = 120  # seconds after which a worker that waits for another fails the test


def refine(study, objective, n_trials, **arguments):
    """With a tolerance so small that the outlook does not end the run."""
    return optuna_pdp.refine(study, objective, n_trials, tolerance=1e-9, **arguments)


def storage_at(kind, folder):
    if kind == "sqlite":
        return f"sqlite:///{folder / 'study.db'}"
    return optuna.storages.JournalStorage(JournalFileBackend(str(folder / "study.log")))


def settings_of(trials):
    return {tuple(sorted(trial.params.items())) for trial in trials}


def all_complete(trials):
    return {trial.state for trial in trials} == {TrialState.COMPLETE}


# Several workers


def in_threads(function, workers):
    with ThreadPoolExecutor(len(workers)) as pool:
        return list(pool.map(function, workers))


@pytest.fixture
def meet_before_each_claim(monkeypatch):
    """Lets no worker claim a setting before all have picked theirs, which is the worst case.

    Installing it returns a list, which collects the settings that they pick.
    """

    def install(n_workers):
        barrier = threading.Barrier(n_workers, timeout=PATIENCE)
        start_trial = Batch.start_trial
        picked = []

        def start_together(batch):
            picked.append(batch._settings[0])
            barrier.wait()
            return start_trial(batch)

        monkeypatch.setattr(Batch, "start_trial", start_together)
        return picked

    return install


@pytest.mark.slow
@pytest.mark.parametrize("n_workers", [2, 3])
@pytest.mark.parametrize("kind", ["sqlite", "journal"])
def test_workers_that_pick_the_same_setting_at_once_run_different_ones(
    kind, n_workers, tmp_path, meet_before_each_claim
):
    study = studies.run(bowl, 15, storage=storage_at(kind, tmp_path))
    workers = [
        optuna.load_study(study_name=None, storage=storage_at(kind, tmp_path))
        for _ in range(n_workers)
    ]
    picked = meet_before_each_claim(n_workers)
    in_threads(lambda worker: refine(worker, bowl, 3), workers)

    new_trials = study.trials[15:]
    assert len(new_trials) == len(settings_of(new_trials)) == 3 * n_workers
    assert all_complete(new_trials)
    assert all(trial.params == trial.system_attrs["fixed_params"] for trial in new_trials)
    # Not all give way. Fits in threads that overlap may differ a little, and so may their picks.
    assert new_trials[0].params in picked[:n_workers]


@pytest.mark.parametrize("kind", ["sqlite", "journal"])
def test_a_worker_skips_what_another_ran_meanwhile(kind, tmp_path):
    study = studies.run(bowl, 15, storage=storage_at(kind, tmp_path))
    other = optuna.load_study(study_name=None, storage=storage_at(kind, tmp_path))

    def run_the_second_and_third(study, trial):
        if trial.number == 15:
            for setting in batch[1:3]:
                other.enqueue_trial(setting)
            other.optimize(bowl, n_trials=2)

    batch = optuna_pdp.fit(study, tolerance=1e-9).promising_trials()
    refine(study, bowl, 3, callbacks=[run_the_second_and_third])
    assert [trial.params for trial in study.trials[15:]] == batch[:5]


@pytest.mark.parametrize(("spare", "expected"), [([{"x": 2}], {"x": 2}), ([{"x": 1}], {"x": 1})])
def test_a_worker_that_loses_the_last_setting_asks_for_more(spare, expected):
    study = optuna.create_study()
    first, second = (Batch(study, [{"x": 1}], [], lambda: list(spare)) for _ in range(2))
    assert first.start_trial()[1] == {"x": 1}
    assert second.start_trial()[1] == expected == study.trials[1].system_attrs["fixed_params"]


@pytest.mark.slow
def test_threads_may_share_one_study_and_its_pruner(meet_before_each_claim):
    pruner = optuna.pruners.ThresholdPruner(upper=0)
    study = studies.run(bowl, 15, pruner=pruner)
    meet_before_each_claim(2)
    in_threads(lambda worker: refine(worker, slow_learner, 3), [study, study])
    assert len(settings_of(study.trials[15:])) == 6
    assert all_complete(study.trials)
    assert study.pruner is pruner


# Stops, callbacks and the timeout


@pytest.mark.parametrize("who", ["objective", "trial", "callback", "MaxTrialsCallback"])
def test_a_stop_ends_the_run_and_only_that_one(who):
    study = studies.run(bowl, 15)

    def objective(trial):
        if trial.number == 16 and who in ("objective", "trial"):
            (study if who == "objective" else trial.study).stop()
        return bowl(trial)

    callbacks = {
        "callback": [lambda study, trial: study.stop() if trial.number == 16 else None],
        "MaxTrialsCallback": [optuna.study.MaxTrialsCallback(17)],
    }
    outlook = refine(study, objective, 20, callbacks=callbacks.get(who))
    assert len(study.trials) == 17
    assert outlook == optuna_pdp.fit(study, tolerance=1e-9).outlook()
    refine(study, bowl, 2)
    assert len(study.trials) == 19


@pytest.mark.parametrize("pruner", [None, optuna.pruners.HyperbandPruner(max_resource=9)])
def test_an_exhausted_grid_stops_the_run_and_that_is_said(pruner, caplog):
    grid = {"rate": [1e-4, 1e-3, 0.03, 0.2, 1], "share": [0, 0.2, 0.5, 0.7, 1]}
    study = studies.run(bowl, 25, sampler=GridSampler(grid), pruner=pruner)
    refine(study, bowl, 5)
    assert len(study.trials) == 26
    assert [record.name for record in caplog.records] == ["optuna_pdp"]


def test_an_exhausted_brute_force_stops_the_run():
    def objective(trial):
        return (trial.suggest_int("a", 0, 4) - 2) ** 2 + (trial.suggest_int("b", 0, 4) - 2) ** 2

    study = optuna.create_study(sampler=BruteForceSampler(seed=0))
    for a, b in itertools.product(range(5), repeat=2):
        if (a, b) != (2, 2):
            study.enqueue_trial({"a": a, "b": b})
    study.optimize(objective, n_trials=24)
    refine(study, objective, 5)
    assert [trial.params for trial in study.trials[24:]] == [{"a": 2, "b": 2}]


def test_callbacks_get_the_study_and_each_ended_trial():
    study = studies.run(bowl, 15)
    calls = []
    callbacks = iter([lambda *arguments: calls.append(arguments)])
    objective = lambda trial: bowl(trial) / (trial.number != 16)  # noqa: E731
    refine(study, objective, 3, callbacks=callbacks, catch=ZeroDivisionError)
    assert calls == [(study, trial) for trial in study.trials[15:]]
    assert len(calls) == 3


@pytest.mark.parametrize(("timeout", "n_run"), [(0, 0), (25, 3), (115, 12)])
def test_no_trial_starts_after_the_timeout(timeout, n_run, monkeypatch):
    study = studies.run(bowl, 15)
    ten_seconds_a_trial = types.SimpleNamespace(monotonic=lambda: 10.0 * len(study.trials))
    monkeypatch.setattr("optuna_pdp._refine.time", ten_seconds_a_trial)
    refine(study, bowl, 20, timeout=timeout)
    assert len(study.trials) == 15 + n_run


def test_the_objective_may_send_its_trial_to_another_process():
    study = studies.run(bowl, 15)
    refine(study, lambda trial: bowl(trial) + 0 * pickle.loads(pickle.dumps(trial)).number, 1)
    assert all_complete(study.trials)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"callbacks": print}, "callbacks"),
        ({"callbacks": [None]}, "callbacks"),
        ({"timeout": "1h"}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_runs(arguments, cause):
    study = studies.run(bowl, 15)
    with pytest.raises(TypeError, match=cause):
        refine(study, bowl, 1, **arguments)
    assert len(study.trials) == 15


def test_only_one_study_is_taken():
    study = studies.run(bowl, 15)
    for several in ([study], (study, study), iter([study])):
        with pytest.raises(TypeError, match="one study"):
            refine(several, bowl, 1)
    with pytest.raises(TypeError, match="load_study"):
        refine("sqlite:///study.db", bowl, 1)
    assert len(study.trials) == 15


# What the user knows of the objective


def rippled(trial):
    """It has no noise, but a model takes its fine ripples for some."""
    x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
    return (x - 0.3) ** 2 + (y - 0.6) ** 2 + 0.03 * math.sin(5000 * x * y)


@pytest.mark.slow
def test_without_noise_no_setting_runs_twice():
    n_new = 0
    for seed in range(6):
        study = studies.run(rippled, 30, seed=seed)
        refine(study, rippled, 30, noise=0)
        assert len(settings_of(study.trials)) == len(study.trials)
        n_new += len(study.trials) - 30
    assert n_new > 0


@pytest.mark.parametrize("noise", [0, 0.02, "error"])
def test_the_noise_goes_to_each_fit(noise):
    def objective(trial):
        trial.set_user_attr("error", 0.02)
        return bowl(trial)

    study = studies.run(objective, 15)
    options = {"noise": noise, "tolerance": 1e-9}
    batch = optuna_pdp.fit(study, **options).promising_trials()
    outlook = refine(study, objective, 3, noise=noise)
    assert [trial.params for trial in study.trials[15:]] == batch[:3]
    assert outlook == optuna_pdp.fit(study, **options).outlook()


def test_the_defaults_go_to_each_fit():
    def before_y_was_tuned(trial):
        return 4 * (trial.suggest_float("x", 0, 1) - 0.5) ** 2 + 0.5

    study = studies.run(before_y_was_tuned, 15)
    study.optimize(valley, n_trials=15)
    options = {"defaults": {"y": 0.5}, "tolerance": 1e-9}
    batch = optuna_pdp.fit(study, **options).promising_trials()
    outlook = refine(study, valley, 3, defaults={"y": 0.5})
    assert [trial.params for trial in study.trials[30:]] == batch[:3]
    assert outlook == optuna_pdp.fit(study, **options).outlook()


# Fixed parameters


def valley(trial):
    """The best `x` equals `y`."""
    x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
    trial.set_user_attr("y", 5 * y)  # A result of the same name must not be taken for it.
    return 4 * (x - y) ** 2 + y


@pytest.mark.parametrize("n_wrappers", [1, 2])
def test_the_other_parameters_are_tuned_for_the_fixed_value(n_wrappers):
    study = studies.run(valley, 30)
    study.sampler = PartialFixedSampler({"y": 0.8, "unused": 1}, study.sampler)
    if n_wrappers == 2:
        study.sampler = PartialFixedSampler({}, study.sampler)
    refine(study, valley, 4)
    assert [trial.params["y"] for trial in study.trials[30:]] == [0.8] * 4
    assert study.trials[30].params["x"] == pytest.approx(0.8, abs=0.1)


def test_a_parameter_may_have_been_fixed_from_the_start():
    study = studies.run(valley, 10, sampler=PartialFixedSampler({"y": 0.8}, RandomSampler(0)))
    refine(study, valley, 3)
    assert [trial.params["y"] for trial in study.trials] == [0.8] * 13


def test_fixing_a_conditional_parameter_does_not_force_its_branch():
    study = studies.run(studies.mixed, 40)
    study.sampler = PartialFixedSampler({"depth": 9}, study.sampler)
    refine(study, studies.mixed, 3)
    assert [trial.params["kind"] for trial in study.trials[40:]] == ["linear"] * 3


@pytest.mark.parametrize(
    ("fixed", "subject_to"), [({"layers": 4}, {"layers": (1, 2)}), ({"kind": "other"}, None)]
)
def test_a_fixed_value_that_cannot_be_kept_is_refused(fixed, subject_to):
    study = studies.run(studies.mixed, 30)
    study.sampler = PartialFixedSampler(fixed, study.sampler)
    with pytest.raises(ValueError, match="sampler fixes"):
        refine(study, studies.mixed, 3, subject_to=subject_to)
    assert len(study.trials) == 30


# Constraints


def share_at_least_half(trial):
    return [0.5 - trial.params["share"]]


def constrained_study(storage=None):
    sampler = TPESampler(seed=0, n_startup_trials=25, constraints_func=share_at_least_half)
    return studies.run(bowl, 25, sampler=sampler, storage=storage)


@pytest.mark.parametrize(
    "sampler",
    [lambda: None, NSGAIISampler, lambda: PartialFixedSampler({}, TPESampler())],
    ids=["default", "NSGA-II", "wrapped"],
)
def test_a_sampler_that_has_lost_its_constraints_func_runs_nothing(sampler, tmp_path):
    storage = storage_at("journal", tmp_path)
    constrained_study(storage)
    study = optuna.load_study(study_name=None, storage=storage, sampler=sampler())
    with pytest.raises(ValueError, match="constraints_func"):
        refine(study, bowl, 5)
    assert len(study.trials) == 25


def test_with_any_other_sampler_the_first_trial_without_constraints_is_the_last():
    study = constrained_study()
    study.sampler = RandomSampler()
    seen = []
    with pytest.raises(ValueError, match=r"Trial 25 .*constraints_func"):
        refine(study, bowl, 5, callbacks=[lambda study, trial: seen.append(trial.number)])
    assert (len(study.trials), seen) == (26, [25])


def test_a_sampler_with_its_constraints_func_gives_each_trial_its_values():
    study = constrained_study()
    objective = lambda trial: bowl(trial) / (trial.number != 26)  # noqa: E731
    refine(study, objective, 4, catch=ZeroDivisionError)
    completed = study.get_trials(states=[TrialState.COMPLETE])
    assert len(completed) == 28
    for trial in completed:
        assert list(trial.system_attrs["constraints"]) == share_at_least_half(trial)


def with_named_constraint(applies):
    def objective(trial):
        value = bowl(trial)
        if applies(trial):
            excess = trial.params["share"] - 0.9
            trial.storage.set_trial_system_attr(trial._trial_id, "constraints:size", excess)
        return value

    return objective


def test_an_objective_that_no_longer_sets_its_constraint_ends_the_run():
    study = studies.run(with_named_constraint(lambda trial: True), 20)
    with pytest.raises(ValueError, match=r"Trial 20 .*'size'"):
        refine(study, bowl, 5)
    assert len(study.trials) == 21


@pytest.mark.parametrize("least_share", [0, 0.6])
def test_a_constraint_that_the_objective_sets_raises_no_alarm_even_in_a_branch(least_share):
    objective = with_named_constraint(lambda trial: trial.params["share"] >= least_share)
    study = studies.run(objective, 20)
    study.sampler = TPESampler()
    refine(study, objective, 3)
    assert len(study.trials) == 23


# Settings that an enqueued trial cannot take

SHAPES = {
    "tuples": [(8,), (8, 8), (8, (4, 2))],
    "lists": [[8], [8, 8], [8, [4, 2]]],
    "dicts": [{1: (8,)}, {1: (8, 8)}, {2: 8}],
}


def with_choices(choices, received):
    def objective(trial):
        choice = trial.suggest_categorical("shape", choices)
        received.append(choice)
        return (trial.suggest_float("x", 0, 1) - 0.3) ** 2 + (choice != choices[1])

    return objective


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("kind", ["sqlite", "journal"])
def test_the_objective_gets_its_own_choice_back_from_a_storage(kind, shapes, tmp_path):
    received = []
    objective = with_choices(SHAPES[shapes], received)
    study = studies.run(objective, 20, storage=storage_at(kind, tmp_path))
    refine(study, objective, 3)
    assert all_complete(study.trials)
    assert received[20:] == [SHAPES[shapes][1]] * 3


def test_a_choice_may_be_an_object():
    received = []
    choices = [object(), object()]
    objective = with_choices(choices, received)
    study = studies.run(objective, 15)
    refine(study, objective, 2)
    assert received[15:] == [choices[1]] * 2


def test_a_tuple_may_be_fixed_in_a_stored_study(tmp_path):
    received = []
    objective = with_choices(SHAPES["tuples"], received)
    study = studies.run(objective, 20, storage=storage_at("journal", tmp_path))
    study.sampler = PartialFixedSampler({"shape": (8,)}, study.sampler)
    refine(study, objective, 2)
    assert received[20:] == [(8,)] * 2


def seeded_bowl(trial):
    return bowl(trial) + 0.01 * trial.suggest_int("seed", 0, 1000)


SEEDED_GRID = {"rate": [1e-4, 1e-3, 0.1, 1], "share": [0, 0.5, 0.8, 1], "seed": [1, 2, 3]}


def test_a_nuisance_takes_values_of_the_grid_and_the_grid_stays_whole():
    study = studies.run(seeded_bowl, 36, sampler=GridSampler(SEEDED_GRID))
    refine(study, seeded_bowl, 8, nuisance="seed")
    assert all_complete(study.trials)
    assert {trial.params["seed"] for trial in study.trials[36:]} == {1, 2, 3}
    study.optimize(seeded_bowl)
    assert len(settings_of(study.trials[:36] + study.trials[44:])) == 48


@pytest.mark.slow
@pytest.mark.parametrize("role", ["tuned", "fixed", "nuisance"])
@pytest.mark.parametrize("shapes", ["tuples", "dicts"])
def test_a_reloaded_study_takes_choices_that_its_storage_has_changed(shapes, role, tmp_path):
    choices = SHAPES[shapes]
    received = []
    shaped = with_choices(choices, received)

    def objective(trial):
        value = shaped(trial)
        assert trial.params["shape"] == trial.suggest_categorical("shape", choices) == received[-1]
        return value

    storage = storage_at("sqlite", tmp_path)
    name = studies.run(objective, 15, storage=storage).study_name
    study = optuna.load_study(study_name=name, storage=storage)
    if role == "fixed":
        study.sampler = PartialFixedSampler({"shape": choices[0]}, study.sampler)
    refine(study, objective, 2, nuisance="shape" if role == "nuisance" else ())
    assert len(study.trials) == 17
    assert all_complete(study.trials)
    expected = {"tuned": [choices[1]], "fixed": [choices[0]], "nuisance": choices}[role]
    assert all(choice in expected for choice in received[15:])


@pytest.mark.parametrize("fixed", [{"x": 1.2}, {"x": -0.01}, {"n": 3}, {"n": 12}])
def test_a_fixed_number_that_the_objective_does_not_declare_is_refused(fixed):
    def objective(trial):
        return (trial.suggest_float("x", 0, 1) - 0.3) ** 2 + trial.suggest_int("n", 0, 10, step=2)

    study = studies.run(objective, 20)
    study.sampler = PartialFixedSampler(fixed, study.sampler)
    with pytest.raises(ValueError, match="sampler fixes"):
        refine(study, objective, 3)
    assert len(study.trials) == 20


def test_a_fixed_number_far_from_all_trials_is_refused():
    study = optuna.create_study(sampler=RandomSampler(0))
    for index in range(20):
        study.enqueue_trial({"y": index / 100})
    study.optimize(valley, n_trials=20)
    study.sampler = PartialFixedSampler({"y": 0.9}, study.sampler)
    with pytest.raises(ValueError, match="sampler fixes"):
        refine(study, valley, 3)
    study.optimize(valley, n_trials=3)  # as the error advises
    refine(study, valley, 2)
    assert [trial.params["y"] for trial in study.trials[20:]] == [0.9] * 5


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_a_number_may_have_been_fixed_outside_its_range_from_the_start():
    study = studies.run(valley, 10, sampler=PartialFixedSampler({"y": 1.2}, RandomSampler(0)))
    refine(study, valley, 2)
    assert [trial.params["y"] for trial in study.trials] == [1.2] * 12

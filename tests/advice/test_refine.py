"""`refine` runs promising trials past the pruner, and leaves the study as it found it."""

import optuna
import pytest
from optuna.trial import TrialState

import optuna_pdp
from tests import studies
from tests.advice.objectives import bowl, slow_learner, tpe


def pruned_study(seed=0):
    return studies.run(slow_learner, 40, sampler=tpe(seed), pruner=optuna.pruners.MedianPruner())


def states(study, start):
    return [trial.state for trial in study.trials[start:]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_it_reaches_the_optimum_that_the_pruner_hides(seed):
    study = pruned_study(seed)
    pruner = study.pruner
    found = optuna_pdp.refine(study, slow_learner)
    # Where the sampler has already come that close to the optimum of 1, nothing needs to run.
    assert study.best_value < 1.005
    assert set(states(study, 40)) <= {TrialState.COMPLETE}
    assert study.pruner is pruner
    assert found == optuna_pdp.fit(study).outlook()


def test_it_ends_early_when_told_to_stop():
    study = studies.run(bowl, 15)
    found = optuna_pdp.refine(study, bowl, n_trials=200, tolerance=0.02)
    assert found.action == "stop"
    assert len(study.trials) in (25, 35, 45)
    assert study.best_value < 1.02


def test_it_runs_no_more_than_it_may_and_leaves_nothing_waiting():
    study = studies.run(bowl, 15)
    study.enqueue_trial({"rate": 0.5, "share": 0.5})
    optuna_pdp.refine(study, bowl, n_trials=3, tolerance=1e-9)
    assert states(study, 15) == [TrialState.COMPLETE] * 3
    assert study.trials[15].params == {"rate": 0.5, "share": 0.5}


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_the_pruner_comes_back_after_an_interruption(error):
    def objective(trial):
        if trial.number == 42:
            raise error
        return slow_learner(trial)

    study = pruned_study()
    pruner = study.pruner
    with pytest.raises(error):
        optuna_pdp.refine(study, objective, tolerance=1e-9)
    assert study.pruner is pruner
    assert states(study, 40) == [TrialState.COMPLETE] * 2 + [TrialState.FAIL]


def test_a_caught_exception_fails_its_trial_only():
    study = studies.run(bowl, 15)
    objective = lambda trial: bowl(trial) / (trial.number != 16)  # noqa: E731
    optuna_pdp.refine(study, objective, n_trials=3, catch=ZeroDivisionError, tolerance=1e-9)
    assert states(study, 15) == [TrialState.COMPLETE, TrialState.FAIL, TrialState.COMPLETE]


def test_every_trial_keeps_to_a_given_parameter():
    study = studies.run(bowl, 20)
    optuna_pdp.refine(study, bowl, n_trials=10, subject_to={"share": 0.8})
    assert {trial.params["share"] for trial in study.trials[20:]} == {0.8}
    assert min(trial.value for trial in study.trials[20:]) < 1.51  # 1.5 at best


def test_several_objectives_need_no_target():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return x + (y - 0.5) ** 2, 1 - x + (y - 0.5) ** 2

    study = studies.run(objective, 15, directions=["minimize"] * 2)
    optuna_pdp.refine(study, objective, n_trials=10)
    assert sum(abs(trial.params["y"] - 0.5) < 0.1 for trial in study.trials[15:]) >= 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"objective": None}, "objective"),
        ({"n_trials": -1}, "n_trials"),
        ({"subject_to": {"sahre": 0.5}}, "share"),
        ({"surrogate": "ridge"}, "surrogate"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_runs(arguments, cause):
    study = studies.run(bowl, 15)
    with pytest.raises((TypeError, ValueError), match=cause):
        optuna_pdp.refine(study, **{"objective": bowl, **arguments})
    assert len(study.trials) == 15

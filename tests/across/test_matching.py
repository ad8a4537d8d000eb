"""Studies are matched by what their trials ran with, however that was stored or left untuned."""

import optuna
import pytest

import optuna_pdp
from tests.advice.test_refine_as_optimize import SHAPES, storage_at, with_choices
from tests.studies import run

pytestmark = [
    pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning"),
    pytest.mark.filterwarnings("ignore:.*for persistent storage"),
]


@pytest.mark.slow
@pytest.mark.parametrize("shapes", ["tuples", "dicts"])
def test_choices_match_between_memory_and_a_database(shapes, tmp_path):
    choices = SHAPES[shapes]
    objective = with_choices(choices, [])
    in_memory = run(objective, 20, seed=0)
    stored = run(objective, 20, seed=1, storage=storage_at("sqlite", tmp_path))
    stored.enqueue_trial({"x": 0.3})
    stored.sampler = optuna.samplers.PartialFixedSampler({"shape": choices[1]}, stored.sampler)
    stored.optimize(objective, n_trials=1)  # The best trial is then in the database.

    assert optuna_pdp.fit_across([in_memory, stored]).recommend().params["shape"] == choices[1]
    # A pool has the choices as its last study does, in which its advice is run.
    for pool in ([stored, in_memory], [in_memory, stored]):
        space = optuna_pdp.fit(pool)._target_model.space
        [column] = space.columns_by_name["shape"]
        assert space.parameters[column].choices == pool[-1].trials[0].distributions["shape"].choices


def test_a_tuple_and_a_list_in_one_study_stay_two_choices():
    study = run(with_choices([(8,), [8], (4,)], []), 25)
    model = optuna_pdp.fit(study)
    assert model.recommend().params["shape"] == [8]
    [as_tuple, as_list] = model.predict([{"shape": shape, "x": 0.3} for shape in ((8,), [8])])
    assert as_tuple - as_list == pytest.approx(1, abs=0.1)


def studies_of_which_one_tunes_gain():
    """The first has run the best `x`, and the second has not."""

    def untuned(trial):
        return 1 + (trial.suggest_float("x", 0, 1) - 0.3) ** 2

    def tuned(trial):
        return untuned(trial) + 0.1 * (trial.suggest_float("gain", 0, 1) - 0.5) ** 2

    second = optuna.create_study(study_name="tuned", sampler=optuna.samplers.RandomSampler(1))
    for x in (0, 0.05, 0.1, 0.15, 0.45, 0.6, 0.8, 1) * 3:
        second.enqueue_trial({"x": x})
    second.optimize(tuned, n_trials=24)
    return [run(untuned, 40, study_name="untuned"), second]


@pytest.mark.parametrize("default", [0.5, "0.5"])  # The command line gives a text.
def test_a_study_that_never_tuned_a_parameter_offers_its_trials_with_the_default(default):
    studies = studies_of_which_one_tunes_gain()
    model = optuna_pdp.fit_across(studies, defaults={"gain": default})
    assert model.recommend().params == {**studies[0].best_params, "gain": 0.5}
    assert "untuned, with the default of gain" in str(model.summary())


def test_a_default_outside_the_range_of_another_study_is_not_the_common_setting():
    studies = studies_of_which_one_tunes_gain()
    params = optuna_pdp.fit_across(studies, defaults={"gain": 2}).recommend().params
    assert params in [trial.params for trial in studies[1].trials]


def test_a_default_is_left_out_where_its_condition_fails():
    def objective_that(tunes_gain):
        def objective(trial):
            loss = 1 + (trial.suggest_float("x", 0, 1) - 0.3) ** 2
            if trial.suggest_categorical("kind", ["plain", "boosted"]) == "plain":
                return loss
            return loss + (trial.suggest_float("gain", 0.4, 0.6) if tunes_gain else 0.5)

        return objective

    studies = [run(objective_that(False), 60), run(objective_that(True), 20, seed=1)]
    params = optuna_pdp.fit_across(studies, defaults={"gain": 0.5}).recommend().params
    assert params == {"x": pytest.approx(0.3, abs=0.1), "kind": "plain"}

"""Ranges and choices that were edited during a study, and ranges that were only partly tried."""

import math

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.samplers import RandomSampler, TPESampler

import optuna_pdp
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.distributions import BOUNDED, BRANCHED
from optuna_pdp._data.notes import PARTLY_TRIED
from tests import studies
from tests.data.tools import found, read

pytestmark = pytest.mark.filterwarnings("ignore:Fixed parameter")


def dataset_of(study):
    trials = read(study)
    return Dataset.of(trials, trials.objectives[0])


def edited(trial):
    """From trial 30 on, `size` is cut, `rate` has moved clear of its range, and `kind` is new."""
    is_late = trial.number >= 30
    size = trial.suggest_int("size", 4, 32 if is_late else 256, log=True)
    rate = trial.suggest_float("rate", *((2, 3) if is_late else (0, 1)))
    if is_late:
        trial.suggest_categorical("kind", ["a", "b"])
    return 1 / math.sqrt(size) + 0.02 * rate


def proposals_of(model):
    return [*model.promising_trials(8), *model.clarifying_trials(8)]


@pytest.mark.parametrize("sampler", [RandomSampler, TPESampler])
@pytest.mark.parametrize("seed", range(3))
def test_edits_at_one_time_are_no_branches_of_each_other(sampler, seed):
    dataset = dataset_of(studies.run(edited, 60, sampler=sampler(seed=seed)))
    assert dataset.space.names == ["kind", "rate", "size"]
    assert (dataset.space.rules, list(dataset.edits)) == ({}, [0])
    assert dataset.trials.range_changes == {30: [1, 2]}
    assert dataset.is_within_declared_ranges.tolist() == [False] * 30 + [True] * 30


def test_two_ranges_that_were_edited_together_twice_are_no_bound():
    def objective(trial):
        stage = trial.number // 15
        trial.suggest_float("a", stage, stage + 1)
        return trial.suggest_float("b", 0, 1 + stage)

    assert found(studies.run(objective, 45)) == {}


def test_a_choice_that_changed_once_with_a_range_is_no_branch():
    study = optuna.create_study(sampler=RandomSampler(0))
    for number in range(40):
        study.enqueue_trial({"data": "old" if number < 20 else "new"})

    def objective(trial):
        is_new = trial.suggest_categorical("data", ["old", "new"]) == "new"
        return trial.suggest_float("x", 0, 1 + is_new)

    study.optimize(objective, 40)
    assert found(study) == {}


@pytest.mark.slow
def test_untried_settings_keep_to_the_ranges_that_hold_now():
    model = optuna_pdp.fit(studies.run(edited, 60))
    for params in proposals_of(model):
        assert 4 <= params["size"] <= 32
        assert 2 <= params["rate"] <= 3
    for widen in (False, True):
        space = model.next_search_space(widen=widen)
        assert space["size"].high == 32
        assert space["rate"].low >= 2
    with pytest.raises(ValueError, match="from 4 to 32"):
        model.recommend(subject_to={"size": 100})


def test_a_trial_enqueued_outside_its_range_or_its_bound_is_not_within():
    def objective(trial):
        a = trial.suggest_float("a", 0, 1)
        return trial.suggest_float("b", 0, 2 - a) - trial.suggest_float("c", 0, 0.6, step=0.2)

    study = studies.run(objective, 30)
    for params in ({"a": 1.5}, {"a": 0.9, "b": 1.5}, {"c": 0.8}, {"c": 0.3}, {"c": 0.6}):
        study.enqueue_trial(params)
    study.optimize(objective, 5)
    assert np.flatnonzero(~dataset_of(study).is_within_declared_ranges).tolist() == [30, 31, 32, 33]


@pytest.mark.slow
def test_a_choice_that_was_withdrawn_is_not_proposed():
    study = optuna.create_study()
    for number, x in enumerate(np.random.default_rng(0).random(40).tolist()):
        choices = "abc" if number < 21 else "bc"
        kind = choices[number % len(choices)]
        distributions = {"kind": CategoricalDistribution(choices), "x": FloatDistribution(0, 1)}
        params = {"kind": kind, "x": x}
        value = "abc".index(kind) + (x - 0.5) ** 2
        study.add_trial(
            optuna.create_trial(params=params, distributions=distributions, value=value)
        )
    is_offered = [trial.params["kind"] != "a" for trial in study.trials]
    assert dataset_of(study).is_within_declared_ranges.tolist() == is_offered
    model = optuna_pdp.fit(study)
    assert {params["kind"] for params in proposals_of(model)} in ({"b"}, {"b", "c"})
    assert "a" not in model.next_search_space(widen=False)["kind"].choices


@pytest.mark.slow
@pytest.mark.parametrize("choices", [[4, 8], [16, 2, 8, 4]])
def test_an_end_that_follows_a_choice_among_numbers_is_a_bound(choices):
    def objective(trial):
        experts = trial.suggest_categorical("experts", choices)
        active = trial.suggest_int("active", 1, experts)
        return 0.1 * experts - 0.15 * active + trial.suggest_float("x", 0, 1)

    study = studies.run(objective, 60)
    assert found(study) == {BOUNDED: {"bounds": ["active ≤ experts"]}}
    assert dataset_of(study).is_within_declared_ranges.all()
    for params in proposals_of(optuna_pdp.fit(study)):
        assert params["experts"] in choices
        assert params["active"] <= params["experts"]


def test_two_unrelated_ranges_by_a_choice_among_numbers_are_branches():
    def objective(trial):
        is_small = trial.suggest_categorical("bits", [8, 32]) == 8
        return trial.suggest_float("x", *((0, 1) if is_small else (5, 7)))

    study = studies.run(objective, 40)
    assert found(study) == {BRANCHED: {"names": ["x"]}}
    assert dataset_of(study).is_within_declared_ranges.all()


def test_two_numbers_with_the_same_branches_do_not_bound_each_other():
    def objective(trial):
        low = "abc".index(trial.suggest_categorical("kind", ["a", "b", "c"]))
        return trial.suggest_float("x", low, low + 1) + trial.suggest_float("y", low, low + 1)

    assert found(studies.run(objective, 40)) == {BRANCHED: {"names": ["x", "y"]}}


def partly_tried(study):
    notes = [note for note in dataset_of(study).notes if note.kind == PARTLY_TRIED]
    return [item.split()[0] for note in notes for item in note.facts["items"]]


def test_a_note_names_the_range_whose_end_no_trial_came_near():
    study = optuna.create_study(sampler=RandomSampler(0))
    for rate in np.geomspace(1e-3, 1, 30):
        study.enqueue_trial({"rate": rate})
    study.optimize(
        lambda t: t.suggest_float("rate", 1e-6, 1, log=True) + t.suggest_float("x", 0, 1), 30
    )
    assert partly_tried(study) == ["rate"]


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [RandomSampler, TPESampler])
def test_ordinary_studies_seldom_get_the_note_on_partly_tried_ranges(sampler):
    sizes = [30, 30, 50, 80] * 5 + [150]
    n_noted = sum(
        bool(partly_tried(studies.run(studies.mixed, size, sampler=sampler(seed=seed))))
        for seed, size in enumerate(sizes)
    )
    assert n_noted <= 2

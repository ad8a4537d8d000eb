"""What `subject_to` means for a parameter that only some settings have."""

import pytest

import optuna_pdp
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._subject_to import read_conditions
from tests import studies


def two_models(trial):
    x = 0.01 * trial.suggest_float("x", 0, 1)
    if trial.suggest_categorical("model", ["linear", "trees"]) == "linear":
        return 1 + x
    depth = trial.suggest_categorical("depth", [None, 3, 6, 12])
    return {None: 2, 12: 3, 6: 4, 3: 5}[depth] + x + 0.01 * trial.suggest_int("leaf", 1, 9)


@pytest.fixture(scope="module")
def model():
    return optuna_pdp.fit(studies.run(two_models, 60))


@pytest.mark.parametrize(
    ("subject_to", "conditions", "expected"),
    [
        ({"depth": (None, 6)}, ["depth<=6"], ("linear", "absent")),
        ({"leaf": (3, 5)}, ["leaf>=3", "leaf<=5"], ("linear", "absent")),
        ({"depth": (None, 6), "model": "trees"}, ["depth<=6", "model=trees"], ("trees", 6)),
        ({"depth": (4, None), "model": "trees"}, ["depth>=4", "model=trees"], ("trees", 12)),
        ({"depth": [None, 6]}, ["depth=None,6"], ("trees", None)),
        ({"depth": 3}, ["depth=3"], ("trees", 3)),
    ],
)
def test_a_bound_allows_other_branches_and_a_value_asks_for_its_own(
    model, subject_to, conditions, expected
):
    params = model.recommend(subject_to=subject_to).params
    assert (params["model"], params.get("depth", "absent")) == expected
    dataset = model._target_model.dataset
    assert read_conditions(dataset, conditions) == Requirements.of(dataset, subject_to)


def test_a_trial_from_before_a_parameter_was_added_does_not_meet_its_bound():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return x if trial.number < 20 else x + trial.suggest_float("new", 0, 1)

    dataset = optuna_pdp.fit(studies.run(objective, 40))._target_model.dataset
    is_admitted = Requirements.of(dataset, {"new": (0, 1)}).admits(dataset, dataset.rows)
    assert is_admitted.tolist() == [False] * 20 + [True] * 20

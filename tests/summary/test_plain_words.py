"""A cell holds one number, a chapter fits one screen, and a seeming clash is explained."""

import re

import pytest

import optuna_pdp
from tests import studies


def words(model):
    return " ".join(str(model.summary()).split())


def test_each_objectives_importance_has_its_own_column():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        y = trial.suggest_float("y", 0, 1)
        return 2 * x + y, -x - 3 * y

    study = studies.run(objective, 80, directions=["minimize"] * 2, names=["cost", "time"])
    [chapter] = optuna_pdp.fit(study, target=0).summary()._unabridged
    rows = {row[0]: row[-2:] for row in chapter.parts[0].table}
    assert rows["Trial"] == ("for cost", "for time")
    shares = [float(cell.removesuffix("%")) for cell in rows["x"]]
    assert shares == pytest.approx([80, 10], abs=3)  # the squared slopes' shares


@pytest.mark.slow
def test_several_objectives_with_many_parameters_fit_one_screen():
    def objective(trial):
        x = [trial.suggest_float(f"parameter_{i}", 0, 1) for i in range(14)]
        if x[1] > 0.7:
            raise ArithmeticError
        return x[0] + x[2], x[3] - x[0], x[4] - x[2]

    summary = optuna_pdp.fit(studies.run(objective, 90, directions=["minimize"] * 3), target=0)
    text = str(summary.summary())
    assert len(text.splitlines()) <= 25
    assert text.splitlines()[-1].startswith("Next: ")
    assert "Not shown" in text


def test_it_says_why_the_choice_that_is_best_on_average_is_not_recommended():
    def objective(trial):
        kind = trial.suggest_categorical("kind", ["steady", "sharp"])
        x = trial.suggest_float("x", 0, 1)
        return 1 + 0.1 * x if kind == "steady" else 0.5 + 16 * (x - 0.5) ** 2

    model = optuna_pdp.fit(studies.run(objective, 80))
    assert model.recommend().params["kind"] == "sharp"
    assert re.search("kind = steady is best on average, but sharp", words(model))
    assert "on average" not in str(model.summary(subject_to={"kind": "sharp"}))


def test_it_explains_no_clash_where_there_is_none():
    model = optuna_pdp.fit(studies.of_function(lambda x, y: x + (y - 0.5) ** 2, "xy", 60))
    assert "on average" not in words(model)

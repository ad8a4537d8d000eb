import pickle
import re

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.recommendation import recommendation_details
from optuna_pdp._summary.results import describe_range
from tests import studies
from tests.advice.objectives import ODD, families, odd


def words(model):
    return " ".join(str(model.summary()).split())


def test_it_answers_first_and_agrees_with_the_calls(mixed_study):
    model = optuna_pdp.fit(mixed_study)
    text, chosen = str(model.summary()), model.recommend()
    assert text.splitlines()[2].startswith("Use ")
    assert [word for word in ("Sobol", "ARD", "GP", "posterior", "suggest_") if word in text] == []
    assert text.index("  lr") < text.index("  layers") < text.index("  inert")
    assert float(re.search(r"xpect about (\S+)", text)[1]) == pytest.approx(chosen.mean, rel=1e-3)
    [row] = [line for line in text.splitlines() if line.startswith("  lr")]
    shares = [f"{model.importances(among=kind)['lr'].value:.0%}" for kind in ("space", "best")]
    assert re.findall(r"\d+%", row) == shares
    assert f"{chosen.leeway['lr'].low:.3g} to {chosen.leeway['lr'].high:.3g}" in row
    assert str(pickle.loads(pickle.dumps(model.summary()))) == text


def test_thirty_parameters_and_several_notes_fit_one_screen():
    def objective(trial):
        x = [trial.suggest_float(f"parameter_{i}", 0, 1) for i in range(30)]
        if x[1] > 0.9:
            raise ArithmeticError
        return 1e9 if trial.number == 5 else sum(one / (1 + i) for i, one in enumerate(x))

    summary = optuna_pdp.fit(studies.run(objective, 120)).summary()
    *lines, action = str(summary).splitlines()
    assert len(lines) < 25
    assert max(map(len, lines)) <= 100
    assert action.startswith("Next:")
    assert "at least this bad" in " ".join(lines).replace("   ", " ")
    assert "parameter_29" in summary._repr_html_()


def test_a_long_action_stays_on_the_last_line():
    study = studies.of_function(lambda x, y: 5, "xy", 50, noise=1)
    action = str(optuna_pdp.fit(study).summary()).splitlines()[-1]
    assert (action.startswith("Next: explore."), len(action) > 100) == (True, True)


def test_names_stay_text_in_its_html():
    html = optuna_pdp.fit(studies.run(odd, 60)).summary()._repr_html_()
    assert "<b>" in ODD
    assert ("<b>" in html, "&lt;b&gt;" in html) == (False, True)


@pytest.mark.parametrize(("n_trials", "noise"), [(1, 0), (6, 0), (60, 5)])
def test_a_study_too_small_or_too_noisy_gets_no_advice(n_trials, noise):
    text = words(optuna_pdp.fit(studies.of_function(lambda x: x, "x", n_trials, noise=noise)))
    assert "No advice yet" in text
    assert ("more trials" in text, "Importance" in text, "xpect" in text) == (True, False, False)


def test_luck_and_the_expectation_come_from_the_same_numbers():
    noisy = optuna_pdp.fit(studies.of_function(lambda x: 4 * (x - 0.5) ** 2, "x", 150, noise=0.1))
    assert "was lucky" in words(noisy)
    assert noisy.recommend().mean == pytest.approx(0, abs=0.05)
    assert "luck" not in words(optuna_pdp.fit(studies.of_function(abs, "x", 30)))


def test_it_says_why_the_best_trial_is_passed_over_and_what_tuning_gained():
    study = families(8)
    model = optuna_pdp.fit(study)
    text, gain = words(model), model.compare(0).gain.value
    assert model.recommend().params["model"] == "knn"
    assert model.recommend().params != study.best_params
    assert f"Trial {study.best_trial.number} gave {study.best_value:.4g}, but similar" in text
    assert f"beats your first one by {gain:.3g}" in text
    assert "comes from model" in text


def test_ties_are_called_ties():
    study = studies.run(
        lambda t: max(t.suggest_int("n", 0, 9), 3) + 0 * t.suggest_int("m", 0, 3), 60
    )
    n_tied = sum(trial.value == 3 for trial in study.trials)
    assert f"one of {n_tied} tied for best" in words(optuna_pdp.fit(study))


def test_of_tied_trials_that_are_passed_over_the_strongest_is_named():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return -0.25 if trial.number in (3, 4, 5) else 4 * (x - 0.5) ** 2 + rng.normal(0, 0.07)

    rng, study = np.random.default_rng(0), studies.run(None, 0)
    for x in (0.5, 0.5, 0.5, 0.75, 0.35, 0.2):
        study.enqueue_trial({"x": x})
    study.optimize(objective, n_trials=150)
    assert "Trial 4, one of 3 tied for best, gave -0.25, but" in words(optuna_pdp.fit(study))


def test_values_near_one_keep_their_digits():
    study = studies.of_function(lambda x: 1 - 1e-5 * (1 + x), "x", 30, direction="maximize")
    expected = float(re.search(r"xpect about (\S+)", words(optuna_pdp.fit(study)))[1])
    assert expected == pytest.approx(1 - 1e-5, abs=1e-6)


def test_a_fit_that_kept_penalties_spoil_gives_no_advice():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return 1e9 if trial.number % 25 == 7 else 1 + (x - 0.4) ** 2

    summary = optuna_pdp.fit(studies.run(objective, 80), outliers="keep").summary().to_dict()
    assert (summary["trust"], summary["recommendation"]) == ("none", None)


def test_several_objectives_get_each_ones_recommendation_and_a_compromise():
    study = studies.constrained()
    [chapter] = optuna_pdp.fit(study, target="cost").summary()._unabridged
    rows = {row[0]: row[1:] for row in chapter.parts[0].table}
    for column, target in enumerate(("cost", "gap")):
        chosen = optuna_pdp.fit(study, target=target).recommend()
        assert float(rows["x"][column]) == pytest.approx(chosen.params["x"], rel=1e-3)
    knee = study.trials[int(rows["Trial"][2])]
    assert knee in study.best_trials
    assert 0.5 < knee.params["x"] < 0.9
    assert (
        chapter.parts[0].lines[-1] == "The constraint 0 rules out a better setting nearby for cost."
    )


def test_it_prints_the_tolerance_and_names_a_tie_with_another_choice():
    def objective(trial):
        kind, x = trial.suggest_categorical("kind", "ab"), trial.suggest_int("x", 0, 10)
        return 1 + (x - (2 if kind == "a" else 8)) ** 2

    model = optuna_pdp.fit(studies.run(objective, 120), tolerance=0.25)
    other = "b" if model.recommend().params["kind"] == "a" else "a"
    assert "less than 0.25, the tolerance" in words(model)
    assert re.search(rf"kind = {other} does as well .* see trial", words(model))


def test_what_is_unsure_is_called_neither_any_nor_only():
    study = studies.of_function(lambda x: x, "x", 40, noise=0.1)
    for number, trial in enumerate(study.trials):
        trial.params["rare"] = number == 0 and trial.params["x"] > 0.3
        trial.distributions["rare"] = optuna.distributions.CategoricalDistribution([False, True])
        (study := optuna.create_study() if number == 0 else study).add_trial(trial)
    advisor = Advisor(optuna_pdp.fit(study, tolerance=0.02)._target_model)
    leeway = recommendation_details(advisor).leeway
    assert describe_range(leeway["rare"]) == "not known"


def test_a_first_trial_that_was_not_enqueued_is_no_baseline():
    study = studies.of_function(np.square, "x", 30, sampler=optuna.samplers.TPESampler(seed=0))
    assert "your first" not in words(optuna_pdp.fit(study))

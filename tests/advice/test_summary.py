import pickle
import textwrap

import optuna
import pytest

import optuna_pdp
from tests import studies
from tests.advice.objectives import touchy
from tests.trials.test_limits import per_branch, shares

ODD = 'it\'s "<b>"\n\\'


def odd(trial):
    if trial.suggest_categorical("class", [ODD, None, float("inf")]) == ODD:
        return (trial.suggest_int(ODD, 0, 20, step=2) - 8) ** 2 / 100
    return 1 + trial.suggest_float("trial", 0, 1)


def words(model):
    return " ".join(str(model.summary()).split())


def test_it_answers_in_plain_words_on_one_screen(mixed_study):
    model = optuna_pdp.fit(mixed_study)
    text = str(model.summary())
    assert len(text.splitlines()) <= 32
    assert [word for word in ("Sobol", "ARD", "GP", "posterior", "R²") if word in text] == []
    assert text.index("lr") < text.index("layers") < text.index("inert")
    assert f"Expect {model.recommend().mean:.4g} " in text
    assert f"gave {mixed_study.best_value:.4g}" in text
    assert str(pickle.loads(pickle.dumps(model.summary()))) == text


@pytest.mark.parametrize("objective", [studies.mixed, odd, per_branch, shares, touchy])
def test_its_lines_can_be_pasted_and_lead_to_better_trials(objective):
    study = studies.run(objective, 100)
    code = textwrap.dedent(str(optuna_pdp.fit(study).summary()).partition("this space:\n")[2])
    narrow, values = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), []
    for _ in range(100):
        exec(code, {"trial": (trial := narrow.ask())})
        values.append(objective(optuna.trial.FixedTrial(trial.params)))
    assert sum(values) < sum(trial.value for trial in study.trials)


def test_names_stay_text_in_its_html():
    html = optuna_pdp.fit(studies.run(odd, 60)).summary()._repr_html_()
    assert ("<b>" in html, "&lt;b&gt;" in html) == (False, True)


@pytest.mark.parametrize(("n_trials", "noise"), [(1, 0), (6, 0), (60, 5)])
def test_a_study_too_small_or_too_noisy_gets_no_advice(n_trials, noise):
    text = words(optuna_pdp.fit(studies.of_function(lambda x: x, "x", n_trials, noise=noise)))
    assert "too small or too noisy" in text or "too few to check" in text
    assert ("more trials" in text, "suggest_" in text, "Expect" in text) == (True, False, False)


def test_a_lucky_best_trial_is_called_so():
    study = studies.of_function(lambda x: 4 * (x - 0.5) ** 2, "x", 150, noise=0.1)
    assert "probably lucky" in words(optuna_pdp.fit(study))
    assert "no sign of luck" in words(optuna_pdp.fit(studies.of_function(abs, "x", 30)))


def test_several_objectives_get_their_trade_offs_and_settings_on_the_front():
    study = studies.constrained()
    text = words(optuna_pdp.fit(study, target="cost"))
    trades = text.partition("against another")[2].partition("What to use")[0]
    assert ("x: " in trades, "y: " in trades, "Expect" in text) == (True, False, False)
    shown = {int(part.split()[0]) for part in text.split("Trial ")[1:]}
    assert len(shown) == 5
    assert shown <= {trial.number for trial in study.best_trials}

import pickle
import warnings

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._analysis import model as model_module
from optuna_pdp._analysis.importance import _best_fractions
from tests import studies

EVALUATORS = [optuna_pdp.ArdImportanceEvaluator, optuna_pdp.SobolImportanceEvaluator]


def test_sobol_indices_of_the_ishigami_function():
    def ishigami(a, b, c):
        return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)

    study = studies.of_function(ishigami, "abc", 500, low=-np.pi, high=np.pi)
    found = optuna_pdp.fit(study).sobol_indices()
    assert found.first == pytest.approx({"a": 0.3139, "b": 0.4424, "c": 0}, abs=0.03)
    assert found.total == pytest.approx({"a": 0.5576, "b": 0.4424, "c": 0.2437}, abs=0.03)
    assert found.pairs["a", "c"] == found.pairs["c", "a"] == pytest.approx(0.2437, abs=0.03)
    assert found.pairs["a", "b"] < 0.01


def test_every_lookup_finds_a_pair_in_either_order():
    study = studies.of_function(lambda x, y: x * y, "xy", 30)
    pairs = optuna_pdp.fit(study).sobol_indices().pairs
    assert list(pairs) == [("x", "y")]
    for pair in [("x", "y"), ("y", "x")]:
        assert pair in pairs
        assert pairs.get(pair) == pairs.get(pair, -1.0) == pairs[pair] > 0
    for no_pair in [("x", "z"), ("x", "x"), "yx", 3, None]:
        assert no_pair not in pairs
        assert pairs.get(no_pair) is None
        assert pairs.get(no_pair, -1.0) == -1.0
        with pytest.raises(KeyError):
            pairs[no_pair]


def test_a_conditional_parent_gets_its_true_share():
    def objective(trial):
        extra = trial.suggest_float("x", 0, 2) if trial.suggest_categorical("on", [0, 1]) else 0
        return extra + trial.suggest_float("y", 0, 1)

    # The variance is 1/4 from `on` alone, 1/12 from x alone, 1/12 from both, 1/12 from y.
    found = optuna_pdp.fit(studies.run(objective, 150)).sobol_indices()
    assert found.total == pytest.approx({"on": 2 / 3, "x": 1 / 3, "y": 1 / 6}, abs=0.03)
    assert found.first == pytest.approx({"on": 1 / 2, "x": 1 / 6, "y": 1 / 6}, abs=0.03)


@pytest.mark.parametrize("surrogate", studies.SURROGATES)
def test_every_surrogate_has_sobol_indices(surrogate):
    study = studies.of_function(lambda a, b, c: 2 * a + b, "abc", 150)
    total = optuna_pdp.fit(study, surrogate=surrogate).sobol_indices().total
    assert total == pytest.approx({"a": 0.8, "b": 0.2, "c": 0}, abs=0.05)


@pytest.mark.parametrize("surrogate", ["ridge", "random_forest", "gp_moe"])
def test_a_surrogate_without_length_scales_says_so(surrogate, mixed_study):
    with pytest.raises(ValueError, match=r"no ARD importance.*length scales"):
        optuna_pdp.plot_ard_importances(mixed_study, surrogate=surrogate)


@pytest.mark.parametrize("kind", EVALUATORS)
def test_evaluators_work_through_optuna(kind, mixed_study):
    evaluator = kind()
    shares = optuna.importance.get_param_importances(mixed_study, evaluator=evaluator)
    assert set(shares) == {"lr", "layers", "inert", "kind", "depth"}
    assert shares["inert"] < 0.01 < shares["lr"]
    assert evaluator.cv_r2 == optuna_pdp.fit(mixed_study).cv_r2
    figure = optuna.visualization.plot_param_importances(mixed_study, evaluator=evaluator)
    assert list(figure.data[0].y) == list(shares)[::-1]


@pytest.mark.parametrize("kind", EVALUATORS)
def test_evaluators_cross_validate_only_when_the_r2_is_read(kind, mixed_study, monkeypatch):
    calls = []
    original = model_module.cross_validate
    monkeypatch.setattr(
        model_module, "cross_validate", lambda *args: calls.append(1) or original(*args)
    )
    evaluator = kind()
    assert evaluator.cv_r2 is None
    evaluator.evaluate(mixed_study)
    assert not calls
    assert evaluator.cv_r2 == evaluator.cv_r2 > 0.5
    assert len(calls) == 1


@pytest.mark.parametrize("is_read_between", [False, True])
def test_the_r2_is_that_of_the_trials_last_evaluated(is_read_between, mixed_study):
    study = studies.of_function(lambda a, b: a + b, "ab", 40, noise=0.2)
    expected = optuna_pdp.fit(study).cv_r2
    evaluator = optuna_pdp.ArdImportanceEvaluator()
    evaluator.evaluate(mixed_study)
    if is_read_between:
        assert evaluator.cv_r2 != expected
    evaluator.evaluate(study)
    study.optimize(lambda trial: -trial.suggest_float("a", 0, 1), n_trials=10)
    assert evaluator.cv_r2 == expected

    evaluator.evaluate(mixed_study)
    with pytest.raises(ValueError, match="unknown"):
        evaluator.evaluate(mixed_study, params=["unknown"])
    assert evaluator.cv_r2 is None


def test_a_pickled_evaluator_holds_its_r2_and_no_trials(mixed_study):
    evaluator = optuna_pdp.ArdImportanceEvaluator()
    evaluator.evaluate(mixed_study, target=lambda trial: trial.value)
    pickled = pickle.dumps(evaluator)
    assert len(pickled) < 2000
    assert pickle.loads(pickled).cv_r2 == evaluator.cv_r2 > 0.5


@pytest.mark.parametrize("kind", EVALUATORS)
def test_evaluators_warn_of_a_poor_fit_and_of_no_ranking(kind):
    with pytest.warns(UserWarning, match="poor fit"):
        kind().evaluate(studies.of_function(lambda a, b: 0, "ab", 40, noise=1))
    with pytest.warns(UserWarning, match="constant"), pytest.warns(match="as equal shares"):
        assert kind().evaluate(studies.of_function(lambda a: 1, "a", 20)) == {"a": 0}


@pytest.mark.parametrize("kind", EVALUATORS)
@pytest.mark.parametrize(
    ("fate", "warning"),
    [
        (1e9, "10 trials gave a value"),
        (np.inf, "10 trials (with an inf"),
        (np.nan, "the survivors"),
    ],
)
def test_evaluators_warn_of_what_changed_the_values(kind, fate, warning):
    def objective(trial):
        a, b = trial.suggest_float("a", 0, 1), trial.suggest_float("b", 0, 1)
        return a + b if trial.number % 4 else fate * (1 + a)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kind().evaluate(studies.run(objective, 40))
    assert [w.filename for w in caught if warning in str(w.message)] == [__file__]


@pytest.mark.parametrize("kind", EVALUATORS)
def test_several_objectives_average_their_normalised_scores(kind):
    def objective(trial):
        return 1000 * trial.suggest_float("a", 0, 1) ** 2, trial.suggest_float("b", 0, 1) ** 2

    study = studies.run(objective, 40, directions=["minimize"] * 2)
    assert kind().evaluate(study) == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.01)


def test_curves_and_bars_come_in_the_order_of_the_importances():
    """With few trials the draws disagree with their mean, whose Sobol indices rank otherwise."""
    n_ranked_otherwise = 0
    for seed in range(4):
        study = studies.of_function(lambda a, *_: 3 * a, "abcde", 15, noise=0.3, seed=seed)
        model = optuna_pdp.fit(study)
        ranking = list(model.importances())
        bars = optuna_pdp.plot_importances(model).layout.yaxis.ticktext
        assert studies.x_titles(optuna_pdp.plot_pdp(model)) == ranking
        assert list(reversed(bars)) == ranking
        n_ranked_otherwise += list(model.sobol_indices().total) != ranking
    assert n_ranked_otherwise > 0


def test_curves_and_importances_mean_the_same_best_tenth():
    """Of eleven trials that is two."""
    study = studies.of_function(lambda x, y: x + y, "xy", 11)
    model = optuna_pdp.fit(study)
    assert model.partial_dependence("x", average_over="best").n_trials == 2
    assert len(_best_fractions(model._target_model)) == 2

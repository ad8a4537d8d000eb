"""Advice keeps to the values that the estimator or the objective takes."""

import io
import itertools
import json
import pickle
import types
import wsgiref.util

import numpy as np
import optuna
import optuna_dashboard
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import NSGAIISampler, RandomSampler, TPESampler
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.tree import DecisionTreeClassifier

import optuna_pdp
from optuna_pdp import study_from_table
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.search_space import enqueue_lines, next_space_code
from optuna_pdp._views.profiler_setting import setting_from
from tests.tables.tools import column, frame_and_file

X, Y = make_classification(120, 6, random_state=0)
SPLITS = [2, 12, 0.15, 0.4]
WEIGHTS = [None, {0: 3, 1: 1}]
MINIMIZE = {"target": "loss", "direction": "minimize"}


def pasted_settings(model):
    """The settings that copied code gives: those that it enqueues, and draws of the next space."""
    settings = []
    proposed = [model.recommend().params, *model.promising_trials(4), *model.clarifying_trials(4)]
    exec(enqueue_lines(proposed), {"study": types.SimpleNamespace(enqueue_trial=settings.append)})
    code = next_space_code(Advisor(model._target_model))
    study = optuna.create_study(sampler=RandomSampler(0))
    for _ in range(10):
        trial = study.ask()
        exec(code, {"trial": trial})
        settings.append(trial.params)
    return settings


def typed_on_the_page(model, name, text):
    target_model = model._target_model
    return setting_from(target_model, target_model.dataset.positions[0], {name: text}).params


def reprs(values):
    return set(map(repr, values))


@pytest.fixture(scope="module")
def tree_search():
    grid = {"min_samples_split": SPLITS, "max_depth": [2, 4, 8], "class_weight": WEIGHTS}
    search = RandomizedSearchCV(DecisionTreeClassifier(random_state=0), grid, n_iter=17, cv=2)
    return pd.DataFrame(search.set_params(random_state=0).fit(X, Y).cv_results_)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Choices for a categorical")
@pytest.mark.parametrize("scales", [None, {"min_samples_split": "log"}])
def test_the_estimator_takes_all_copied_code(tree_search, scales):
    for study in frame_and_file(tree_search):
        model = optuna_pdp.fit(study, scales=scales)
        settings = pasted_settings(model)
        settings += [typed_on_the_page(model, "min_samples_split", text) for text in ("6.04", "12")]
        for setting in settings:
            DecisionTreeClassifier(**setting).fit(X, Y)
        assert reprs(setting["min_samples_split"] for setting in settings) <= reprs(SPLITS)
        assert {type(setting["class_weight"]) for setting in settings} == {dict, type(None)}
        choices = model.next_search_space()["class_weight"].choices
        assert list(map(type, choices)) == [type(None), dict]


@pytest.mark.slow
def test_many_counts_and_fractions_keep_their_types():
    leaves = [*range(2, 30, 2), *np.linspace(0.02, 0.4, 14).tolist()]
    grid = {"min_samples_leaf": leaves, "max_depth": [2, 9]}
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, cv=2).fit(X, Y)
    for study in frame_and_file(pd.DataFrame(search.cv_results_)):
        model = optuna_pdp.fit(study)
        settings = [*pasted_settings(model), typed_on_the_page(model, "min_samples_leaf", "6.5")]
        assert reprs(setting["min_samples_leaf"] for setting in settings) <= reprs(leaves)
        assert repr(settings[-1]["min_samples_leaf"]) == "6"


@pytest.mark.parametrize("prefix", ["", "config/", "params_", "params."])
@pytest.mark.parametrize(
    ("name", "dtype"), [("tree__min_samples_split", float), ("keep", object)], ids=["known", "any"]
)
def test_counts_and_fractions_are_choices_in_any_table(prefix, name, dtype):
    frame = pd.DataFrame({f"{prefix}{name}": pd.Series(SPLITS * 2, dtype=dtype), "loss": range(8)})
    from_frame, from_file = frame_and_file(frame, **MINIMIZE)
    # In a plain file, 2 beside 0.15 is as likely to be millilitres.
    for study in [from_frame, from_file] if prefix or dtype is float else [from_frame]:
        assert repr(study.trials[0].distributions[name].choices) == "(0.15, 0.4, 2, 12)"
        assert repr(column(study, name)) == repr(SPLITS * 2)


@pytest.mark.parametrize(
    ("name", "values"),
    [("svc__C", [0.1, 1, 10, 100]), ("ratio", [0, 0.3, 0.6, 1]), ("weight", [0.5, 2.5, 10, 20])],
)
def test_whole_numbers_among_floats_need_be_no_counts(name, values):
    settings = [{name: value} for value in values]
    frame = pd.DataFrame(settings).add_prefix("param_")
    for study in frame_and_file(frame.assign(params=settings, mean_test_score=range(4))):
        assert isinstance(study.trials[0].distributions[name], FloatDistribution)


def optimized(distributions, n_trials, sampler):
    """A study whose best values lie at two fifths of each range or list."""
    study = optuna.create_study(sampler=sampler)
    for _ in range(n_trials):
        trial = study.ask(distributions)
        loss = 0.0
        for name, distribution in distributions.items():
            ends = getattr(distribution, "choices", None) or (distribution.low, distribution.high)
            loss += ((trial.params[name] - min(ends)) / np.ptp(ends) - 0.4) ** 2
        study.tell(trial, loss)
    return study


LISTS = {"batch": [16, 32, 64], "trees": [50, 100, 200, 500], "heads": [4, 12], "drop": [0.1, 0.25]}
RANGES = {
    "layers": IntDistribution(1, 4),
    "depth": IntDistribution(2, 12),
    "leaves": IntDistribution(2, 100),
    "width": IntDistribution(1, 64, log=True),
    "units": IntDistribution(32, 128, step=32),
    "x": FloatDistribution(0, 1),
}
DECLARED = RANGES | {name: CategoricalDistribution(choices) for name, choices in LISTS.items()}


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [RandomSampler, TPESampler, NSGAIISampler])
def test_an_exports_lists_and_ranges_are_told_apart(sampler):
    n_wrong = 0
    for seed, n_trials in itertools.product(range(4), (25, 70)):
        frame = optimized(DECLARED, n_trials, sampler(seed=seed)).trials_dataframe()
        inferred = study_from_table(frame, direction="minimize").trials[0].distributions
        n_wrong += sum(type(inferred[name]) is not type(DECLARED[name]) for name in DECLARED)
        assert inferred["batch"] == DECLARED["batch"]
        assert getattr(inferred["units"], "step", 32) == 32
    assert n_wrong <= 2  # of 80


@pytest.mark.slow
def test_the_objective_takes_all_advice_from_its_export():
    declared = {name: DECLARED[name] for name in ("batch", "trees", "drop", "leaves", "units")}
    frame = optimized(declared, 30, RandomSampler(0)).trials_dataframe()
    for study in frame_and_file(frame, direction="minimize"):
        model = optuna_pdp.fit(study)
        settings = [*pasted_settings(model), typed_on_the_page(model, "batch", "45")]
        for setting in settings:
            trial = optuna.trial.FixedTrial(setting)
            for name in ("batch", "trees", "drop"):
                assert repr(trial.suggest_categorical(name, LISTS[name])) in reprs(LISTS[name])
            assert setting["units"] % 32 == 0
        assert {setting["leaves"] for setting in settings} - set(column(study, "leaves"))
        # The choices are still numbers on one axis.
        between = model.predict([settings[0] | {"batch": 45}])
        assert np.isfinite(between).all()


def test_declared_distributions_outrank_the_values():
    declared = {"n": IntDistribution(1, 4), "k": CategoricalDistribution([1, 2, 3])}
    original = optuna.create_study()
    for n, k in [(1, 1), (2, 2), (4, 3)]:
        params = {"n": n, "k": k}
        trial = optuna.trial.create_trial(params=params, distributions=declared, value=n)
        original.add_trial(trial)
    export = original.trials_dataframe(attrs=("number", "value", "params", "distributions"))
    tags = {f"tags.{name}_distribution": str(own) for name, own in declared.items()}
    runs = pd.DataFrame({"params.n": list("124"), "params.k": list("123"), "metrics.y": 1} | tags)
    for frame in (export, runs):
        for study in frame_and_file(frame, direction="minimize"):
            assert study.trials[0].distributions == declared


def test_a_grid_of_another_tool_stays_a_range():
    frame = pd.DataFrame({"config/batch": [16, 32, 64] * 4, "loss": range(12)})
    distribution = study_from_table(frame, **MINIMIZE).trials[0].distributions["batch"]
    assert distribution == IntDistribution(16, 64)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("choice", [{0: 3, 1: 1}, [64, 32], ({"a": 1}, 2)], ids=str)
@pytest.mark.parametrize("path", ["/api/studies/0", "/api/studies/0/param_importances"])
def test_the_dashboards_own_pages_take_any_choice(choice, path):
    values = pd.Series([None, choice] * 4, dtype=object)
    frame = pd.DataFrame({"params_w": values, "params_x": np.linspace(0, 1, 8), "value": range(8)})
    study = study_from_table(frame, direction="maximize")
    request = {"PATH_INFO": path, "wsgi.input": io.BytesIO()}
    wsgiref.util.setup_testing_defaults(request)
    statuses = []
    application = optuna_dashboard.wsgi(study._storage)
    body = b"".join(application(request, lambda status, *_: statuses.append(status)))
    assert statuses == ["200 OK"]
    assert json.loads(body)
    best = pickle.loads(pickle.dumps(study.best_trial)).params["w"]
    assert (type(best), best) == (type(choice), choice)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prefix", "first", "second"),
    [
        ("config/", [2, 12], [0.15, 0.4]),
        ("config/", SPLITS, [5, 9, 20]),
        ("params_", [32, 64, 96], [96, 128, 160]),
    ],
    ids=["counts, then fractions", "both, then counts", "steps"],
)
def test_pooled_tables_keep_to_their_values(prefix, first, second):
    studies = []
    for seed, values in enumerate([first, second]):
        x = np.random.default_rng(seed).random(12)
        keep = pd.Series(values * 6, dtype=object)[:12]
        loss = (x - 0.5) ** 2 + 0.02 * (np.log(keep.astype(float) / first[1])) ** 2
        frame = pd.DataFrame({f"{prefix}keep": keep, f"{prefix}x": x, "loss": loss})
        studies.append(study_from_table(frame, **MINIMIZE))
    model = optuna_pdp.fit(studies)
    proposed = pasted_settings(model)
    proposed += [typed_on_the_page(model, "keep", text) for text in ("6.04", "45")]
    assert reprs(setting["keep"] for setting in proposed) <= reprs([*first, *second])

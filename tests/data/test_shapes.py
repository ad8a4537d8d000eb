"""Studies as they really are."""

import math
import warnings

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

import optuna_pdp
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.search_space import next_space_code
from optuna_pdp._data.notes import CONSTANT, UNTRIED
from tests import studies

_NAMES = ("pdp", "pdp_2d", "pdp_matrix", "importances", "ard_importances", "interactions")
PLOTS = [getattr(optuna_pdp, f"plot_{name}") for name in _NAMES]


def by_position(choices, n_trials=60, **arguments):
    """The n-th declared choice adds n."""
    keys = list(map(repr, choices))

    def objective(trial):
        return keys.index(repr(trial.suggest_categorical("c", choices))) + trial.suggest_float(
            "x", 0, 1
        )

    return studies.run(objective, n_trials, **arguments)


def ticks(figure):
    return [studies.plain(text.partition("<br>n=")[0]) for text in figure.layout.xaxis.ticktext]


@pytest.mark.parametrize(
    ("choices", "labels"),
    [
        ([None, "l1", "l2"], ["None", "l1", "l2"]),
        ([1, "1", 2.5, "auto"], ["1", '"1"', "2.5", "auto"]),
        ([math.nan, "", " ", "nan"], ["nan", '""', '" "', '"nan"']),
        (["None", None, False], ['"None"', "None", "False"]),
        (["10", "2", "2024-01-01"], ["10", "2", "2024-01-01"]),
        ([(1, 2), (3,)], ["(1, 2)", "(3,)"]),
    ],
)
def test_each_choice_has_its_own_mark_value_and_label(choices, labels):
    model = optuna_pdp.fit(by_position(choices))
    found = model.partial_dependence("c")
    assert repr(found.grid[0]) == repr(tuple(choices))
    np.testing.assert_allclose(np.diff(found.mean), 1, atol=0.02)
    assert ticks(optuna_pdp.plot_pdp(model, "c")) == labels


def test_numeric_choices_are_drawn_in_order():
    found = optuna_pdp.fit(by_position([256, 16, 64])).partial_dependence("c")
    assert found.grid == ((16, 64, 256),)
    np.testing.assert_allclose(found.mean - found.mean[2], [1, 2, 0], atol=0.02)


def test_a_choice_that_was_always_pruned_is_named_and_gets_no_value():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if trial.suggest_categorical("c", ["a", "dead", "b"]) == "dead":
            raise optuna.TrialPruned
        return x

    model = optuna_pdp.fit(studies.run(objective, 60))
    assert model.partial_dependence("c").grid == (("a", "b"),)
    assert studies.noted(model)[UNTRIED] == {"items": ["c = dead"]}
    [cells] = studies.traces(
        optuna_pdp.plot_pdp_2d(model, ["x", "c"], kind="contour"), "Partial dependence"
    )
    assert set(cells.z[1]) == {None}
    with pytest.raises(ValueError, match="cannot place 'c' = 'dead'"):
        model.predict([{"c": "dead", "x": 0.5}])


def test_a_widened_range_and_an_enqueued_outsider_are_used():
    study = studies.run(lambda t: t.suggest_float("x", 0, 1), 20)
    study.optimize(lambda t: t.suggest_float("x", 0, 3), n_trials=20)
    study.enqueue_trial({"x": 5.0})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        study.optimize(lambda t: t.suggest_float("x", 0, 3), n_trials=1)
    found = optuna_pdp.fit(study).partial_dependence("x")
    assert (found.n_trials, found.grid[0][-1]) == (41, 5.0)
    np.testing.assert_allclose(found.mean, found.grid[0], atol=0.05)


def test_parameters_added_and_dropped_mid_study():
    def objective(trial):
        name = "old" if trial.number < 40 else "new"
        return trial.suggest_float("x", 0, 1) + 2 * trial.suggest_float(name, 0, 1)

    model = optuna_pdp.fit(studies.run(objective, 90))
    curves = {name: model.partial_dependence(name) for name in model.params}
    assert {name: c.n_trials for name, c in curves.items()} == {"new": 50, "old": 40, "x": 90}
    assert np.polyfit(curves["new"].grid[0], curves["new"].mean, 1)[0] == pytest.approx(2, abs=0.05)


def test_stepped_grids_hold_distinct_legal_values():
    def objective(trial):
        n, step = (
            trial.suggest_int("n", 1, 1024, log=True),
            trial.suggest_float("s", 0, 1, step=0.25),
        )
        return math.log(n) + step + trial.suggest_int("odd", 1, 199, step=2) / 99

    model = optuna_pdp.fit(studies.run(objective, 60))
    [n], [s], [odd] = (model.partial_dependence(name).grid for name in ("n", "s", "odd"))
    assert list(n) == sorted(set(n))
    assert {type(value) for value in n + odd} == {int}
    assert {value % 2 for value in odd} == {1}
    assert s == (0, 0.25, 0.5, 0.75, 1)
    assert optuna_pdp.plot_pdp(model, "n").layout.xaxis.type == "log"


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("is_stored", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_deprecated_distributions_give_what_their_successors_give(is_stored, tmp_path):
    kinds = optuna.distributions
    pairs = {
        "a": (kinds.UniformDistribution(0, 2), kinds.FloatDistribution(0, 2)),
        "b": (kinds.LogUniformDistribution(0.01, 9), kinds.FloatDistribution(0.01, 9, log=True)),
        "c": (
            kinds.DiscreteUniformDistribution(0, 3, 0.5),
            kinds.FloatDistribution(0, 3, step=0.5),
        ),
        "d": (kinds.IntUniformDistribution(0, 8, 2), kinds.IntDistribution(0, 8, step=2)),
        "e": (kinds.IntLogUniformDistribution(1, 9), kinds.IntDistribution(1, 9, log=True)),
    }

    def objective(trial):
        # Optuna's public ways to suggest would convert them.
        return sum(math.log1p(trial._suggest(name, pair[age])) for name, pair in pairs.items())

    answers = []
    for age in (0, 1):
        url = f"sqlite:///{tmp_path / 'old.db'}" if is_stored and not age else None
        study = studies.run(objective, 25, storage=url, study_name="s")
        assert study.trials[0].distributions == {name: pair[age] for name, pair in pairs.items()}
        model = optuna_pdp.fit(optuna.load_study(study_name="s", storage=url) if url else study)
        answers.append((model.next_search_space(), next_space_code(Advisor(model._target_model))))
        if url:
            optuna_pdp.write_report(model, tmp_path / "report.html")
    assert answers[0] == answers[1]


def test_a_parameter_with_one_value_has_no_panel_but_a_note():
    def objective(trial):
        trial.suggest_categorical("only", ["one"])
        return trial.suggest_float("fixed", 2, 2) + trial.suggest_float("x", 0, 1)

    model = optuna_pdp.fit(studies.run(objective, 20))
    assert model.ard_importances() == {"x": 1, "fixed": 0, "only": 0}
    figure = optuna_pdp.plot_pdp(model)
    assert studies.x_titles(figure) == ["x"]
    assert studies.noted(model)[CONSTANT] == {"items": ["fixed = 2", "only = one"]}
    assert "fixed = 2, only = one" in studies.caption(figure)
    with pytest.raises(ValueError, match="'fixed' took only one value"):
        optuna_pdp.plot_pdp_2d(model, ["x", "fixed"])


@pytest.mark.parametrize("surrogate", studies.SURROGATES)
def test_a_constant_objective_is_a_flat_line(surrogate):
    model = optuna_pdp.fit(studies.of_function(lambda a, b: 0.1, "ab", 30), surrogate=surrogate)
    assert set(model.partial_dependence("a").mean) == {0.1}
    assert model.cv_r2 is None
    assert set(model.sobol_indices().total.values()) == {0}
    assert "constant" in studies.caption(optuna_pdp.plot_pdp(model))


def test_unusable_trials_are_counted_and_change_nothing():
    study = studies.of_function(lambda x: x * x, "x", 30)
    before = optuna_pdp.fit(study).partial_dependence("x")
    far = {
        "params": {"x": 9.0},
        "distributions": {"x": optuna.distributions.FloatDistribution(0, 9)},
    }
    study.add_trials([optuna.create_trial(value=v, **far) for v in (math.inf, -math.inf)])
    study.add_trial(optuna.create_trial(state=TrialState.PRUNED, value=7.0, **far))
    study.add_trial(optuna.create_trial(state=TrialState.FAIL, **far))
    study.ask()
    study.enqueue_trial({"x": 0.5})
    model = optuna_pdp.fit(study)
    np.testing.assert_array_equal(model.partial_dependence("x").mean, before.mean)
    assert model.notes[0] == (
        "Left out 6 trials (1 failed, 1 pruned as duplicates, 1 running, "
        "1 waiting, 2 with an infinite value)."
    )


@pytest.mark.parametrize("surrogate", studies.SURROGATES)
@pytest.mark.parametrize(
    ("n_trials", "n_params"), [(1, 2), (2, 2), (5, 3), pytest.param(12, 30, marks=pytest.mark.slow)]
)
def test_too_few_trials_give_no_confident_picture(n_trials, n_params, surrogate):
    names = [f"x{index}" for index in range(n_params)]
    study = studies.of_function(lambda *x: sum(x), names, n_trials)
    model = optuna_pdp.fit(study, surrogate=surrogate)
    for plot in PLOTS if surrogate == "auto" else [optuna_pdp.plot_pdp, optuna_pdp.plot_pdp_2d]:
        assert "do not trust" in studies.caption(plot(model)).lower()


def test_a_study_without_parameters_is_a_sentence():
    study = studies.run(lambda trial: float(trial.number), 12)
    assert [len(plot(study).data) for plot in PLOTS] == [0] * len(PLOTS)


def test_repeats_do_not_flatter_the_r2():
    levels = np.random.default_rng(0).normal(size=(6, 6))
    rng = np.random.default_rng(1)

    def objective(trial):
        a, b = (trial.suggest_categorical(name, list(range(6))) for name in "ab")
        return levels[a, b] + rng.normal(0, 0.05)

    model = optuna_pdp.fit(studies.run(objective, 300))
    assert model.cv_r2 < 0.3
    assert model.predict([{"a": 2, "b": 3}])[0] == pytest.approx(levels[2, 3], abs=0.1)


def test_a_grid_sampler_gives_a_sound_fit():
    sampler = optuna.samplers.GridSampler({name: [0, 0.25, 0.5, 0.75, 1] for name in "ab"}, seed=0)
    model = optuna_pdp.fit(studies.of_function(lambda a, b: a * a + b, "ab", 25, sampler=sampler))
    found = model.partial_dependence("a")
    np.testing.assert_allclose(found.mean, np.square(found.grid[0]) + 0.5, atol=0.02)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-200), (0, 1e200), (1e9, 1)])
def test_extreme_units_are_drawn(offset, scale):
    study = studies.of_function(
        lambda a, b: offset + scale * (a - 1e6) ** 2, "ab", 30, low=1e6, high=1e6 + 1
    )
    model = optuna_pdp.fit(study)
    assert model.cv_r2 > 0.99
    assert all(plot(model).data for plot in PLOTS)

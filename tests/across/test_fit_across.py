"""Which studies `fit_across` takes, and what it says of their parameters."""

import json
import pickle

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._cross_study_model import summary_across
from optuna_pdp._data.pooling import snapshots_of
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.messages import Reader
from tests.across.families import BEST_DROPS, data_set, data_sets, named
from tests.studies import of_function, run
from tests.views.tools import SEEDS, pure_noise


@pytest.fixture(scope="module")
def studies():
    return data_sets()


@pytest.fixture(scope="module")
def model(studies):
    return optuna_pdp.fit_across(studies)


def test_each_study_keeps_the_model_that_it_would_have_alone(studies, model):
    assert list(model.models) == ["data0", "data1", "data2", "data3"]
    setting = studies[0].best_params
    assert model.models["data2"].predict(setting) == optuna_pdp.fit(studies[2]).predict(setting)


@pytest.mark.parametrize("among", ["space", "best"])
def test_importances_are_the_mean_of_the_studies(model, among):
    importances = model.importances(among=among)
    assert list(importances) == ["lr", "drop", "idle"]
    for name, mean in importances.items():
        own = [one.importances(among=among)[name].value for one in model.models.values()]
        assert mean.value == pytest.approx(np.mean(own))
        assert mean.lower <= mean.value <= mean.upper


def test_importances_hold_the_true_shares(model):
    of_lr = np.var(0.2 * np.linspace(-2, 2, 1001) ** 2)
    of_drop = np.array([np.var((np.linspace(0, 0.8, 1001) - best) ** 2) for best in BEST_DROPS])
    drop = model.importances()["drop"]
    assert drop.lower < np.mean(of_drop / (of_drop + of_lr)) < drop.upper < 0.3


def test_a_parameter_that_a_study_lacks_has_no_share_there():
    both = of_function(lambda x, y: x + y, "xy", 30)
    importances = optuna_pdp.fit_across([both, of_function(lambda x: x, "x", 30)]).importances()
    assert importances["y"].value == pytest.approx(0.25, abs=0.03)
    assert sum(share.value for share in importances.values()) == pytest.approx(1)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_summary_says_what_matters_and_where_the_studies_disagree(seed):
    summary = optuna_pdp.fit_across(data_sets((1, -10, 1e-3, -1e4), seed)).summary()
    data = json.loads(json.dumps(summary.to_dict(), allow_nan=False))
    assert data["matters_everywhere"][0] == "lr"
    assert data["matters_nowhere"] == ["idle"]
    assert list(data["disagreements"]) == ["drop"]
    assert list(data["disagreements"]["drop"].values()) == pytest.approx(BEST_DROPS, abs=0.05)
    assert data["studies"]["data1"]["direction"] == "maximize"
    assert data["text"] == str(summary)
    assert "disagree on drop" in data["text"]


@pytest.mark.slow
def test_studies_of_one_objective_seldom_disagree():
    """Its valley is slanted, so curves over each study's own trials would differ."""
    rng = np.random.default_rng(0)

    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        kind = trial.suggest_categorical("kind", ["p", "q", "r"])
        return 4 * (x - y) ** 2 + (x + y - 1) ** 2 + 0.1 * (kind == "r") + rng.normal(0, 0.05)

    n_alarms = 0
    for seed in range(8):
        samplers = [optuna.samplers.TPESampler(seed=4 * seed + number) for number in range(4)]
        model = optuna_pdp.fit_across([run(objective, 40, sampler=one) for one in samplers])
        n_alarms += bool(model.summary().to_dict()["disagreements"])
    assert n_alarms <= 1


def test_studies_can_disagree_on_a_choice():
    def wanting(best):
        def objective(trial):
            kind = trial.suggest_categorical("kind", ["p", "q", None])
            return (trial.suggest_float("x", 0, 1) - 0.5) ** 2 + 0.3 * (kind != best)

        return objective

    summary = optuna_pdp.fit_across(named([wanting("p"), wanting(None), wanting("p")])).summary()
    assert summary.to_dict()["disagreements"] == {"kind": {"a": "p", "b": None, "c": "p"}}
    assert summary.to_dict()["recommendation"]["params"]["kind"] == "p"


def test_studies_that_differ_only_in_their_ranges_do_not_disagree():
    def starting_at(low):
        return lambda trial: trial.suggest_float("x", low, 1) + trial.suggest_float("y", 0, 1)

    model = optuna_pdp.fit_across(named([starting_at(0), starting_at(0.5)]))
    assert model.summary().to_dict()["disagreements"] == {}


def test_an_option_may_name_a_parameter_that_only_some_studies_have():
    studies = [of_function(lambda x, y: x + y / 9, "xy", 30), of_function(lambda x: x, "x", 30)]
    assert list(optuna_pdp.fit_across(studies, nuisance="y").importances()) == ["x"]
    with pytest.raises(ValueError, match="'z' does not exist"):
        optuna_pdp.fit_across(studies, nuisance="z")


def test_studies_without_enough_trials_or_trust_are_left_out_and_named(studies):
    noise = optuna.create_study(study_name="noise")
    rng = np.random.default_rng(0)
    for trial in studies[0].trials[:15]:
        error = rng.normal()
        for value in (error, -error):
            arguments = {"params": trial.params, "distributions": trial.distributions}
            noise.add_trial(optuna.create_trial(value=value, **arguments))
    others = [optuna.create_study(study_name="empty"), data_set("short", 0.3, n_trials=4), noise]
    with pytest.warns(UserWarning) as warned:
        model = optuna_pdp.fit_across([others[0], *studies[:2], *others[1:]])

    assert list(model.models) == list(model.recommend().costs) == ["data0", "data1"]
    summary = model.summary()
    assert list(summary.to_dict()["left_out"]) == ["empty", "short", "noise"]
    caption = optuna_pdp.plot_pdp(model).layout.annotations[0].text
    for study, warning in zip(others, warned, strict=True):
        for text in (str(warning.message), str(summary), summary._repr_html_(), caption):
            assert study.study_name in text


def test_an_empty_study_is_left_out_even_if_it_lacks_the_target():
    def objective(trial):
        trial.set_user_attr("size", trial.suggest_float("x", 0, 1))
        return 0.0

    studies = [*named([objective] * 2, 15), optuna.create_study(study_name="empty")]
    with pytest.warns(UserWarning, match="empty"):
        model = optuna_pdp.fit_across(studies, target="size")
    assert model.summary().to_dict()["recommendation"] is None
    with pytest.raises(ValueError, match="direction"):
        model.recommend()
    assert optuna_pdp.plot_pdp(model).data


def test_wrong_studies_and_options_are_refused(studies):
    other = of_function(lambda x: x, "x", 20, study_name="other")
    for given, options, error, words in [
        ([], {}, ValueError, "empty"),
        (studies[0], {}, TypeError, "list of studies"),
        ([studies[0], "data1"], {}, TypeError, "optuna.Study"),
        ([*studies, studies[1]], {}, ValueError, "'data1' is given twice"),
        ([*studies, other], {}, ValueError, "share no parameter: other has 'x'"),
        ([pure_noise(), optuna.create_study()], {}, ValueError, "study #1.*study #2"),
        (studies, {"sed": 1}, TypeError, "'seed'"),
        (studies, {"surrogate": "gp"}, ValueError, "surrogate"),
        (studies, {"trial_filter": 3}, TypeError, "function"),
        (studies, {"target": "size"}, ValueError, "In data0"),
    ]:
        with pytest.raises(error, match=words):
            optuna_pdp.fit_across(given, **options)


def test_studies_of_one_name_come_from_a_database_memory_and_a_table(tmp_path, studies):
    url = f"sqlite:///{tmp_path}/one.db"
    optuna.copy_study(
        from_study_name="data0",
        from_storage=studies[0]._storage,
        to_storage=url,
        to_study_name="data1",
    )
    stored = optuna.load_study(study_name="data1", storage=url)
    table = optuna_pdp.study_from_table(studies[2].trials_dataframe(), direction="minimize")
    model = optuna_pdp.fit_across(iter([stored, studies[1], table]))
    stored._storage._backend.engine.dispose()
    assert list(model.models) == ["data1 #1", "data1 #2", table.study_name]
    assert model.recommend().params["drop"] == pytest.approx(0.3, abs=0.15)


def test_the_options_of_fit_reach_every_study(studies):
    model = optuna_pdp.fit_across(
        studies[:2],
        trial_filter=lambda trial: trial.number < 25,
        target_name="Loss",
        nuisance="idle",
        tolerance=0.5,
    )
    for one in model.models.values():
        assert (one.n_trials, one.params, one.tolerance) == (25, ["drop", "lr"], 0.5)
    assert str(model.summary()).startswith("Loss, 2 studies, 50 trials")
    assert list(model.recommend().params) == ["drop", "lr"]


def test_one_progress_bar_counts_the_studies_on_request(studies, capsys):
    optuna_pdp.fit_across(studies[:2])
    assert capsys.readouterr().err == ""
    optuna_pdp.fit_across(studies[:3], show_progress_bar=True).summary()
    [bar] = capsys.readouterr().err.strip().split("\n")
    assert "3/3" in bar


def test_a_pickled_model_gives_the_same(model):
    assert str(pickle.loads(pickle.dumps(model)).summary()) == str(model.summary())


def test_the_summary_for_the_command_is_that_of_a_script(studies, model):
    summary = summary_across(snapshots_of(studies), FitOptions(), reader=Reader.COMMAND)
    assert summary.to_dict() == model.summary().to_dict()


@pytest.mark.slow
def test_the_text_on_twenty_studies_is_short_and_the_html_has_all():
    studies = [data_set(f"<b>{n}", 0.04 * n, seed=n, n_trials=25) for n in range(20)]
    summary = optuna_pdp.fit_across(studies).summary()
    assert len(str(summary).splitlines()) <= 30
    html = summary._repr_html_()
    assert "<b>" not in html
    assert all(f"<td>&lt;b&gt;{n}</td>" in html for n in range(20))


@pytest.mark.slow
@pytest.mark.parametrize("surrogate", ["ridge", "random_forest", "gp_vfe", "gp_moe"])
def test_every_surrogate_has_a_summary_and_both_plots(surrogate):
    studies = [of_function(lambda x, y: 3 * x + y, "xy", 40, seed=seed) for seed in range(2)]
    model = optuna_pdp.fit_across(studies, surrogate=surrogate)
    assert list(model.summary().to_dict()["importances"]) == ["x", "y"]
    assert optuna_pdp.plot_pdp(model).data
    assert optuna_pdp.plot_importances(model).data

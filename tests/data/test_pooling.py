"""Several studies of one objective, given to `fit` as a list."""

import json
import pickle

import numpy as np
import optuna
import pandas as pd
import pytest

import optuna_pdp
import optuna_pdp.matplotlib
from optuna_pdp._data.notes import LEFT_OUT
from optuna_pdp._data.outcomes import CUT_BY_A_SCHEDULER
from optuna_pdp._data.pooling import COPIED, pool, snapshots_of
from optuna_pdp._data.trials import read_trials
from optuna_pdp._options import FitOptions
from tests import studies
from tests.dashboard.databases import store
from tests.data.rounds import UNTUNED_DECAY, loss, three_rounds, tuned


@pytest.fixture(scope="module")
def rounds():
    return three_rounds()


@pytest.fixture(scope="module")
def model(rounds):
    return optuna_pdp.fit(rounds, defaults={"decay": UNTUNED_DECAY})


def test_a_pool_predicts_as_one_study_with_the_same_trials():
    parts = [tuned("a", 0), tuned("b", 1)]
    whole = optuna.create_study()
    whole.add_trials([*parts[0].trials, *parts[1].trials])
    points = [{"rate": 0.003, "share": 0.1}, {"rate": 0.2, "share": 0.7}]
    pooled = optuna_pdp.fit(parts)
    assert pooled.n_trials == 50
    assert pooled.predict(points) == pytest.approx(optuna_pdp.fit(whole).predict(points))
    assert pooled.predict(points) == pytest.approx([loss(point) for point in points], abs=0.03)


def test_the_recommendation_is_named_by_its_study_and_its_own_number(rounds, model):
    best = model.recommend()
    assert (model.n_trials, best.study_name) == (75, "more")
    assert rounds[2].trials[best.trial_number].params == best.params
    assert loss(best.params) < 1.03
    label = f"more, trial {best.trial_number}"
    assert label in repr(best)
    assert label in str(model.summary())
    data = json.loads(json.dumps(model.summary().to_dict()))["recommendation"]
    assert (data["study_name"], data["trial_number"]) == ("more", best.trial_number)


def test_a_single_study_in_a_list_is_that_study(rounds):
    assert str(optuna_pdp.fit(rounds[:1]).summary()) == str(optuna_pdp.fit(rounds[0]).summary())


def test_a_trial_is_found_by_itself_or_by_its_study_and_number(rounds, model):
    trial = rounds[1].trials[4]
    gain = trial.value - loss(model.recommend().params)
    for baseline in (trial, ("narrow", 4)):
        comparison = model.compare(baseline)
        assert comparison.gain.value == pytest.approx(gain, abs=0.01)
        assert "narrow, trial 4" in repr(comparison)
    with pytest.raises(ValueError, match="'more', 4"):
        model.compare(4)
    with pytest.raises(ValueError, match="trial 25"):
        model.compare(("narrow", 25))  # It must not become trial 0 of the next study.

    figure = optuna_pdp.plot_pdp(model, ["share"], average_over=trial)
    assert "narrow, trial 4" in studies.caption(figure)
    curve = model.partial_dependence("share", average_over=trial, grid=[[trial.params["share"]]])
    assert curve.mean[0] == pytest.approx(trial.value, abs=0.01)


def test_a_users_function_sees_each_trial_as_its_own_study_has_it(rounds):
    assert optuna_pdp.fit(rounds, trial_filter=lambda trial: trial.number >= 10).n_trials == 45
    with pytest.raises(ValueError, match="more, trial 0"):
        optuna_pdp.fit(rounds, target=lambda trial: 1 / ("decay" not in trial.params))


@pytest.mark.slow
def test_every_plot_and_the_report_take_a_pool(model, tmp_path):
    needed = {"plot_pdp_2d": [["rate", "share"]], "plot_comparison": [("wide", 3)]}
    for module in (optuna_pdp, optuna_pdp.matplotlib):
        for name in dir(module):
            if name.startswith("plot_"):
                arguments = needed.get(name, [])
                assert getattr(module, name)(model, *arguments) is not None
    optuna_pdp.write_report(model, tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"more, trial {model.recommend().trial_number}" in text
    assert "rial 74" not in text
    assert pickle.loads(pickle.dumps(model)).recommend() == model.recommend()


def test_advice_keeps_to_the_ranges_of_the_last_study(model):
    for params in model.promising_trials(5) + model.clarifying_trials(5):
        assert params.keys() == {"rate", "share", "decay"}
        assert 1e-3 <= params["rate"] <= 0.1
        assert params["share"] <= 0.5


@pytest.mark.parametrize("keeps_times", [True, False])
def test_trials_that_were_copied_for_a_warm_start_count_once(keeps_times):
    first = tuned("first", 0, noise=0.05)
    second = optuna.create_study(study_name="second")
    for trial in first.trials:
        fields = {"params": trial.params, "distributions": trial.distributions}
        anew = optuna.trial.create_trial(value=trial.value, **fields)
        second.add_trial(trial if keeps_times else anew)
    second.add_trials(tuned("new", 1, noise=0.05).trials)
    pooled = optuna_pdp.fit([first, second])
    assert (pooled.n_trials, studies.noted(pooled)[COPIED]) == (50, {"count": 25})


def test_studies_from_two_databases_may_share_a_name(tmp_path):
    loaded = []
    for seed in (0, 1):
        url = f"sqlite:///{tmp_path}/{seed}.db"
        source = tuned("same", seed, n_trials=12)
        optuna.create_study(storage=url, study_name="same").add_trials(source.trials)
        loaded.append(optuna.load_study(study_name="same", storage=url))
    best = optuna_pdp.fit(loaded).recommend()
    place = ["same #1", "same #2"].index(best.study_name)
    assert loaded[place].trials[best.trial_number].params == best.params


def test_a_later_table_does_not_narrow_the_ranges():
    def table(shares, kinds):
        frame = pd.DataFrame({"share": shares, "kind": np.resize(kinds, len(shares))})
        frame["loss"] = (frame["share"] - 0.2) ** 2 + (frame["kind"] != "a")
        return optuna_pdp.study_from_table(frame, target="loss", direction="minimize")

    tables = [
        table(np.linspace(0, 1, 21), ["a", "b"]),
        table(np.linspace(0.5, 0.9, 13), ["b", "c"]),
    ]
    best = optuna_pdp.fit(tables).recommend()
    assert best.params == {"kind": "a", "share": pytest.approx(0.2)}


def test_a_retry_belongs_to_its_own_study():
    first, second = tuned("a", 0), tuned("b", 1)
    first.add_trial(optuna.trial.create_trial(state=optuna.trial.TrialState.FAIL))
    second.add_trial(optuna.trial.create_trial(state=optuna.trial.TrialState.FAIL))
    retry = tuned("c", 2, n_trials=1).trials[0]
    retry.system_attrs.update(failed_trial=25, retry_history=[25])
    second.add_trial(retry)
    trials = optuna_pdp.fit([first, second])._target_model.dataset.trials
    failed = [trials.origin(number) for number in trials.trial_numbers[trials.failed]]
    assert failed == [("a", 25)]


def test_an_empty_study_adds_nothing(rounds):
    pooled = optuna_pdp.fit([rounds[0], optuna.create_study()])
    assert pooled.recommend().params == optuna_pdp.fit(rounds[0]).recommend().params
    assert LEFT_OUT not in studies.noted(pooled)


def test_studies_that_cannot_be_pooled_are_refused(rounds, tmp_path):
    sqlite_url = f"sqlite:///{tmp_path}/studies.db"
    stranger = studies.of_function(lambda z: z, "z", 10, study_name="stranger")
    store(rounds[0], sqlite_url, "stored")
    twice = [optuna.load_study(study_name="stored", storage=sqlite_url) for _ in range(2)]
    for given, word in [
        ([], "empty"),
        ([rounds[0], rounds[1], rounds[0]], "'wide' is given twice"),
        (twice, "'stored' is given twice"),
        ([rounds[0], tuned("up", 0, direction="maximize")], "fit_across"),
        ([rounds[0], rounds[1], stranger], "'stranger' shares no parameter"),
    ]:
        with pytest.raises(ValueError, match=word):
            optuna_pdp.fit(given)
    with pytest.raises(TypeError, match="not str"):
        optuna_pdp.fit([rounds[0], "narrow"])


def test_objectives_in_another_order_are_refused():
    def study(names):
        def objective(trial):
            return trial.suggest_float("x", 0, 1), 1.0

        return studies.run(objective, 5, directions=["minimize"] * 2, names=names)

    with pytest.raises(ValueError, match="different orders"):
        optuna_pdp.fit([study(["time", "loss"]), study(["loss", "time"])], target="loss")


def test_a_round_with_fewer_epochs_is_not_taken_for_cut_short():
    def trained(name, seed, n_epochs):
        rng = np.random.default_rng(seed)

        def objective(trial):
            rate = trial.suggest_float("rate", 1e-4, 1, log=True)
            level = 0.05 * (np.log10(rate) + 2) ** 2 + 2 / trial.suggest_int("width", 8, 256)
            for epoch in range(n_epochs):
                value = level + np.exp(-epoch * (0.1 + rate**0.3)) + rng.normal(0.2, 0.005)
                trial.report(value, epoch)
                if trial.should_prune():
                    raise optuna.TrialPruned
            return value

        sampler = optuna.samplers.TPESampler(seed=seed)
        return studies.run(objective, 40, sampler=sampler, study_name=name)

    for seed in range(4):
        snapshots = snapshots_of([trained("long", seed, 30), trained("short", seed + 1, 5)])
        notes = read_trials(pool(snapshots), FitOptions()).notes
        assert CUT_BY_A_SCHEDULER not in [note.kind for note in notes]


def test_a_plot_does_not_guess_that_studies_share_their_objective(rounds):
    for plot in (optuna_pdp.plot_importances, optuna_pdp.plot_pdp_2d):
        with pytest.raises(TypeError, match="fit_across"):
            plot(rounds)


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_a_copy_is_known_though_its_tuples_have_become_lists():
    def study_of(container):
        sizes = optuna.distributions.CategoricalDistribution([container((1, 2)), container((3,))])
        study = optuna.create_study()
        for value, choice in enumerate(sizes.choices):
            fields = {"params": {"sizes": choice}, "distributions": {"sizes": sizes}}
            study.add_trial(optuna.trial.create_trial(value=value, **fields))
        return study

    assert optuna_pdp.fit([study_of(tuple), study_of(list)]).n_trials == 2


def test_a_default_of_the_other_studies_does_not_let_a_stranger_in(rounds):
    stranger = studies.of_function(lambda z: z, "z", 10, study_name="stranger")
    with pytest.raises(ValueError, match="'stranger' shares no parameter"):
        optuna_pdp.fit([stranger, *rounds], defaults={"decay": UNTUNED_DECAY})

"""The one setting for several studies: good, tried in some, legal and safe in all."""

import dataclasses

import numpy as np
import optuna
import pandas
import pytest

import optuna_pdp
from optuna_pdp._advice import common
from tests.across.families import BEST_DROPS, data_sets, loss_of, named
from tests.studies import run
from tests.views.tools import SEEDS


def recommended(studies, **options):
    return optuna_pdp.fit_across(studies, **options).recommend().params


def was_tried(params, studies):
    return any(params == trial.params for study in studies for trial in study.trials)


def notes_on(model):
    return {note.kind: note.facts for note in common.common_choice(model._cross_fit).notes}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("factors", [(1, 10, 100, 1000), (-1e6, 1, -1e-3, 1)])
def test_it_suits_all_whatever_their_scales_and_directions(factors, seed):
    studies = data_sets(factors, seed)
    model = optuna_pdp.fit_across(studies)
    setting = model.recommend()
    assert was_tried(setting.params, studies)
    assert setting.params["drop"] == pytest.approx(0.4, abs=0.12)
    assert np.log10(setting.params["lr"]) == pytest.approx(-3, abs=0.4)

    for (study, cost), best, factor in zip(setting.costs.items(), BEST_DROPS, factors, strict=True):
        own = model.models[study].recommend().params
        truth = loss_of(setting.params, best) - loss_of(own, best)
        assert cost.value / abs(factor) == pytest.approx(truth, abs=0.01)


def test_it_is_the_same_trial_if_studies_are_mirrored_or_scaled():
    plain = recommended(data_sets((1, 1, 1, 1)))
    assert recommended(data_sets((-1, -1, -1, -1))) == plain
    assert recommended(data_sets((-1e5, -1e-5, 1, 1))) == plain


def test_it_is_frozen_and_leaves_the_model_alone():
    model = optuna_pdp.fit_across(data_sets()[:2])
    setting = model.recommend()
    with pytest.raises(dataclasses.FrozenInstanceError):
        setting.params = {}
    setting.params.clear()
    setting.costs.clear()
    assert len(model.recommend().params) == 3
    assert len(model.recommend().costs) == 2


@pytest.mark.slow
def test_it_beats_one_studys_best_trial_and_its_costs_hold_on_noisy_bowls():
    rng = np.random.default_rng(0)
    space = rng.random((2000, 3))

    def truth(points, centre):
        return np.sqrt(0.05 + (points - centre) ** 2 @ [3, 2, 1])

    def share_of(params, centres):
        point = np.array(list(params.values()))
        return np.mean([truth(space, centre) < truth(point, centre) for centre in centres])

    def noisy(centre):
        def objective(trial):
            point = np.array([trial.suggest_float(name, 0, 1) for name in "xyz"])
            return truth(point, centre) + rng.normal(0, 0.04)

        return objective

    shares, baselines, holds = [], [], []
    for seed in range(10):
        centres = rng.uniform(0.2, 0.8, (5, 3))
        studies = [run(noisy(c), 50, seed=5 * seed + n) for n, c in enumerate(centres)]
        model = optuna_pdp.fit_across(studies)
        setting = model.recommend()
        shares.append(share_of(setting.params, centres))
        baselines += [share_of(study.best_params, centres) for study in studies]
        for (study, cost), centre in zip(setting.costs.items(), centres, strict=True):
            settings = [setting.params, model.models[study].recommend().params]
            ours, own = truth(np.array([list(one.values()) for one in settings]), centre)
            holds.append(cost.lower <= ours - own <= cost.upper)
    assert np.mean(shares) < 0.7 * np.mean(baselines)
    assert np.mean(holds) >= 0.86


def bowl(trial, centre=0.5):
    return (trial.suggest_float("y", 0, 1) - centre) ** 2


def test_of_too_many_trials_the_candidates_have_the_best_and_the_middling(monkeypatch):
    monkeypatch.setattr(common, "_MOST_CANDIDATES", 40)

    studies = named([lambda trial: bowl(trial, 0), lambda trial: bowl(trial, 1)], 80)
    advisors = {study.study_name: optuna_pdp.fit(study)._advisor(None) for study in studies}
    candidates = common._candidates(advisors)
    assert len(candidates) == 40
    assert all(study.best_params in [one.params for one in candidates] for study in studies)
    assert sum(0.35 < one.params["y"] < 0.65 for one in candidates) >= 5


def test_it_keeps_to_every_studys_range_and_steps():
    def wide(trial):
        return bowl(trial) - trial.suggest_int("n", 1, 30) / 30

    def narrow(trial):
        return bowl(trial) - trial.suggest_int("n", 2, 14, step=4) / 30

    studies = named([wide, wide, narrow])
    params = recommended(studies)
    assert params["n"] == 14
    assert was_tried(params, studies)


def test_ranges_that_do_not_overlap_have_no_common_setting():
    model = optuna_pdp.fit_across(
        named([lambda t: t.suggest_float("x", 0, 1), lambda t: t.suggest_float("x", 2, 3)], 20)
    )
    with pytest.raises(ValueError, match="No common setting"):
        model.recommend()
    assert model.summary().to_dict()["recommendation"] is None
    assert "No common setting" in str(model.summary())
    assert optuna_pdp.plot_pdp(model).data


def test_a_number_that_one_study_fixed_keeps_that_value():
    def free(trial):
        return bowl(trial) + trial.suggest_int("n", 1, 5) / 5

    def fixed(trial):
        return bowl(trial) + trial.suggest_int("n", 4, 4)

    assert recommended(named([free, free, fixed]))["n"] == 4


def test_a_constant_that_only_tells_the_studies_apart_is_no_part_of_it():
    def on_fold(fold):
        return lambda trial: bowl(trial) + trial.suggest_categorical("fold", [fold])

    assert recommended(named([on_fold(1), on_fold(2)])) == {"y": pytest.approx(0.5, abs=0.05)}
    assert recommended(named([on_fold(1), on_fold(1)]))["fold"] == 1


def test_a_choice_that_one_study_lacks_is_passed_over_and_named():
    def offering(kinds):
        def objective(trial):
            return bowl(trial) + "pqr".index(trial.suggest_categorical("kind", kinds))

        return objective

    model = optuna_pdp.fit_across(named([offering(["p", "q", "r"])] * 2 + [offering(["r", "q"])]))
    assert model.recommend().params["kind"] == "q"
    facts = notes_on(model)[common.CHOICE_NOT_SHARED]
    assert (facts["studies"], facts["lacking"]) == (["a", "b"], ["c"])


@pytest.mark.parametrize(("best_kind", "names"), [("tree", {"depth"}), ("linear", set())])
def test_it_has_a_conditional_parameter_just_where_that_applies(best_kind, names):
    def objective(trial):
        kind = trial.suggest_categorical("kind", ["tree", "linear"])
        extra = trial.suggest_int("depth", 1, 8) / 40 if kind == "tree" else 0
        return bowl(trial) + extra + (kind != best_kind)

    model = optuna_pdp.fit_across(named([objective] * 3))
    params = model.recommend().params
    assert set(params) == {"kind", "y", *names}
    assert params["kind"] == best_kind
    assert not notes_on(model)


def test_it_keeps_a_bound_between_parameters_that_only_one_study_has():
    def free(trial):
        return -trial.suggest_float("x", 0, 1) - trial.suggest_float("y", 0, 1)

    def bounded(trial):
        x = trial.suggest_float("x", 0, 1)
        return -x - trial.suggest_float("y", 0, 1 - x)

    assert 0.9 < sum(recommended(named([free, free, bounded])).values()) <= 1


def test_the_shares_of_a_mixture_keep_their_sum():
    def recipes(seed):
        shares = np.random.default_rng(seed).dirichlet([1, 1, 1], 40)
        table = pandas.DataFrame(shares, columns=["sand", "lime", "water"])
        table["loss"] = np.square(shares - [0.2, 0.3, 0.5]).sum(axis=1)
        return optuna_pdp.study_from_table(table, target="loss", direction="minimize")

    params = recommended([recipes(0), recipes(1)])
    assert params == pytest.approx({"sand": 0.2, "lime": 0.3, "water": 0.5}, abs=0.1)
    assert sum(params.values()) == pytest.approx(1)


def with_own(name):
    return lambda trial: bowl(trial) + trial.suggest_float(name, 0, 1)


def test_it_comes_from_the_study_that_has_every_parameter():
    studies = named([bowl, with_own("extra"), bowl])
    assert was_tried(recommended(studies), studies[1:2])


def test_parameters_of_each_studys_own_are_filled_in_with_a_warning():
    model = optuna_pdp.fit_across(named([with_own("p"), with_own("q")]))
    with pytest.warns(UserWarning, match="come from other studies"):
        params = model.recommend().params
    assert params == pytest.approx({"y": 0.5, "p": 0, "q": 0}, abs=0.25)


def downhill(trial):
    return trial.suggest_float("x", 0, 1) + bowl(trial)


def feasible_within(low, high):
    def objective(trial):
        value = downhill(trial)
        x = trial.params["x"]
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [low - x, x - high])
        return value

    return objective


def failing(trial):
    value = downhill(trial)
    return value / (trial.params["x"] >= 0.4)


def diverging(trial):
    value = downhill(trial)
    return value if trial.params["x"] >= 0.4 else 1e9


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("strict", [feasible_within(0.4, 2), failing, diverging])
def test_it_avoids_what_is_infeasible_or_fails_in_one_study(strict, seed):
    objectives = [downhill, downhill, downhill, strict]
    studies = [run(one, 50, seed=4 * seed + n) for n, one in enumerate(objectives)]
    assert 0.4 <= recommended(studies)["x"] < 0.65


def test_constraints_that_exclude_each_other_have_no_common_setting():
    model = optuna_pdp.fit_across(named([feasible_within(0.6, 2), feasible_within(-1, 0.4)]))
    with pytest.raises(ValueError, match="breaks a constraint"):
        model.recommend()


def test_a_study_without_a_feasible_trial_is_named():
    model = optuna_pdp.fit_across(named([downhill, feasible_within(2, 3)]))
    with pytest.raises(ValueError, match="In b: "):
        model.recommend()


def test_a_setting_whose_only_run_failed_in_one_study_is_passed_over():
    def on_a_grid(failing_at):
        def objective(trial):
            setting = (trial.suggest_int("i", 0, 4), trial.suggest_int("j", 0, 4))
            return (1 + (setting[0] - 2) ** 2 + (setting[1] - 2) ** 2) / (setting != failing_at)

        return run(objective, 25, sampler=optuna.samplers.GridSampler({k: range(5) for k in "ij"}))

    params = recommended([on_a_grid(None), on_a_grid((2, 2))])
    assert abs(params["i"] - 2) + abs(params["j"] - 2) == 1


@pytest.mark.slow
def test_it_is_a_trial_that_finished():
    def objective(trial):
        value = downhill(trial)
        for step in range(6):
            trial.report(value + 1 / (1 + step), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value + 1 / 6

    studies = named([objective] * 3, pruner=optuna.pruners.MedianPruner())
    params = recommended(studies)
    [trial] = [trial for study in studies for trial in study.trials if trial.params == params]
    assert trial.state == optuna.trial.TrialState.COMPLETE
    assert params["x"] < 0.15


def test_of_several_objectives_one_must_be_picked():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return x + bowl(trial), x - bowl(trial)

    studies = named([objective] * 2, directions=["minimize", "maximize"])
    with pytest.raises(ValueError, match=r"In a: .*target"):
        optuna_pdp.fit_across(studies)
    assert recommended(studies, target=0)["x"] < 0.2
    assert recommended(studies, target=1)["x"] > 0.8

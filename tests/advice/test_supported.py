"""Advice says only what the trials support. Each study has a known answer."""

import json
import math

import numpy as np
import optuna
import pytest
from optuna.pruners import MedianPruner

import optuna_pdp
from optuna_pdp import _cli
from optuna_pdp._analysis import diagnostics
from optuna_pdp._preprocessing.transform import CAPPED
from tests import studies

SEEDS = range(3)
SIGNS = {"minimize": 1, "maximize": -1}


def train(trial, reports):
    for step, value in enumerate(reports):
        trial.report(value, step)
        if trial.should_prune():
            raise optuna.TrialPruned


def finished_values(study):
    return np.array([trial.value for trial in study.trials if trial.state.name == "COMPLETE"])


def starting_with(first, objective, n_trials, seed, **arguments):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed), **arguments)
    study.enqueue_trial(first)
    study.optimize(objective, n_trials=n_trials)
    return study


# Results that are no divergence, and divergence that is a result


@pytest.mark.parametrize("direction", SIGNS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_weak_family_is_not_capped(seed, direction):
    def objective(trial):
        if trial.suggest_categorical("family", ["good", "weak"]) == "good":
            return SIGNS[direction] * (2 + 0.1 * trial.suggest_float("a", 0, 1))
        if trial.suggest_categorical("variant", ["fixed", "tuned"]) == "fixed":
            return SIGNS[direction] * 5.0
        return SIGNS[direction] * (7 + 3 * trial.suggest_float("b", 0, 1))

    model = optuna_pdp.fit(studies.run(objective, 120, seed=seed, direction=direction))
    curve = model.partial_dependence("b", grid=[[0.2, 0.8]])
    assert CAPPED not in studies.noted(model)
    assert SIGNS[direction] * curve.mean == pytest.approx([7.6, 9.4], abs=0.15)


def sometimes_diverging(trial):
    rate = trial.suggest_float("rate", 1e-4, 1, log=True)
    width = trial.suggest_float("width", 0, 1)
    trial.suggest_categorical("idle", ["a", "b", "c"])
    if rate > 0.4:
        return 80 + width
    return 0.5 + 0.04 * (math.log10(rate) + 2) ** 2 + 0.3 * width


@pytest.mark.parametrize("seed", SEEDS)
def test_a_diverged_default_is_capped_but_counts_in_full_in_the_gain(seed):
    study = starting_with({"rate": 0.9, "width": 0.5}, sometimes_diverging, 60, seed)
    model = optuna_pdp.fit(study)
    comparison = model.compare(0)
    true_gain = 80.5 - study.trials[model.recommend().trial_number].value
    assert CAPPED in studies.noted(model)
    assert comparison.gain.value == pytest.approx(true_gain)
    assert comparison.gain.upper - comparison.gain.lower > 0.3  # Diverged runs vary by up to 1.
    assert comparison.contributions["rate"].value > 0.9 * true_gain
    assert sum(part.value for part in comparison.contributions.values()) == pytest.approx(true_gain)
    assert model.predict_interval([study.trials[0].params])[1] == pytest.approx([80.5])


@pytest.mark.parametrize("seed", SEEDS)
def test_an_untried_setting_that_may_diverge_is_only_bounded(seed):
    model = optuna_pdp.fit(studies.run(sometimes_diverging, 80, seed=seed))
    with pytest.warns(UserWarning, match="at least"):
        model.compare({"rate": 0.6, "width": 0.5, "idle": "a"})
    assert model.compare({"rate": 0.05, "width": 0.5, "idle": "a"}).gain.value < 0.3  # no warning


def test_the_interval_of_a_repeated_setting_holds_its_runs():
    rng = np.random.default_rng(0)

    def objective(trial):
        size = trial.suggest_int("size", 1, 6)
        return 1e3 if trial.number == 0 else size + rng.normal(0, 0.05)

    model = optuna_pdp.fit(starting_with({"size": 1}, objective, 60, seed=0))
    lower, upper = model.predict_interval([{"size": 1}, {"size": 2}])
    assert upper == pytest.approx([1e3, 2.1], abs=0.5)
    assert lower[0] < 1
    assert model.recommend().params == {"size": 2}


# Settings that can be run


def memory_of(params):
    return params["depth"] * params["units"] * params["batch"] / 1e4


def larger_is_better(trial):
    depth = trial.suggest_int("depth", 1, 10)
    units = trial.suggest_int("units", 16, 512, log=True)
    batch = trial.suggest_int("batch", 8, 128, log=True)
    return 2 - 0.05 * math.log(depth * units) - 0.03 * math.log(batch)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_budget_that_no_trial_has_broken_is_kept(seed):
    largest = max(memory_of(t.params) for t in studies.run(larger_is_better, 25, seed=seed).trials)
    budget = 1.3 * largest

    def objective(trial):
        loss = larger_is_better(trial)
        excess = [memory_of(trial.params) - budget]
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", excess)
        return loss

    model = optuna_pdp.fit(studies.run(objective, 25, seed=seed))
    assert model.recommend().trial_number is not None
    assert memory_of(model.recommend(subject_to={"depth": (2, None)}).params) <= budget
    assert memory_of(model.promising_trials()[0]) <= budget


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rare_crash_is_never_recommended(seed):
    def objective(trial):
        loss = larger_is_better(trial)
        if memory_of(trial.params) > 20:
            raise ArithmeticError
        return loss

    chosen = optuna_pdp.fit(studies.run(objective, 40, seed=seed)).recommend()
    assert memory_of(chosen.params) <= 20


def test_a_trial_outside_the_declared_range_is_passed_over_for_that_reason():
    def objective(trial):
        return trial.suggest_float("x", 0, 1) + trial.suggest_float("y", 0, 1)

    with pytest.warns(UserWarning, match="out of range"):
        study = starting_with({"x": -0.5, "y": 0.0}, objective, 30, seed=0)
    model = optuna_pdp.fit(study)
    assert model.recommend().params["x"] >= 0
    assert "outside the ranges" in " ".join(str(model.summary()).split())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_finished_trial_is_not_doubted_because_its_like_were_pruned(seed):
    rng = np.random.default_rng(seed)

    def objective(trial):
        speed = trial.suggest_float("speed", 0, 1)
        train(trial, 2 - speed + 1 / np.arange(1, 5) + rng.normal(0, 0.02, 4))
        return 0.1 + 0.02 * speed + rng.normal(0, 2e-4)

    study = studies.run(objective, 150, seed=seed, pruner=MedianPruner())
    chosen = optuna_pdp.fit(study).recommend()
    assert study.trials[chosen.trial_number].value <= np.sort(finished_values(study))[1]


# Gains, ties and tolerances


@pytest.mark.parametrize("direction", SIGNS)
@pytest.mark.parametrize("seed", SEEDS)
def test_reports_give_no_hope_beyond_the_lead(seed, direction):
    """Every run falls to one floor, and the slow ones are pruned while they fall most steeply."""
    rng = np.random.default_rng(seed)
    sign = SIGNS[direction]

    def objective(trial):
        speed = trial.suggest_float("speed", 0.01, 3, log=True)
        trial.suggest_float("idle", 0, 1)
        reports = 5 + abs(rng.normal(0, 0.01)) + np.exp(-np.arange(12) * speed**0.3) / speed
        train(trial, sign * reports)
        return sign * reports[-1]

    study = studies.run(objective, 50, seed=seed, pruner=MedianPruner(), direction=direction)
    model = optuna_pdp.fit(study)
    losses = sign * finished_values(study)
    lead = np.median(losses) - losses.min()
    ends = sign * np.array(model.predict_interval(model.promising_trials()))
    assert ends.min() >= losses.min() - lead - 1e-9
    assert model.outlook().gain.upper <= lead + 1e-9


@pytest.mark.slow
def test_a_rough_plateau_is_mostly_told_to_stop():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return 0.2 + max(0.0, abs(x - 0.5) - 0.3) + 0.004 * math.sin(997 * x + 613 * y)

    runs = [studies.run(objective, 80, seed=seed) for seed in range(8)]
    outlooks = [optuna_pdp.fit(study).outlook() for study in runs]
    assert sum(outlook.action == "stop" for outlook in outlooks) >= 6
    assert all(outlook.gain.upper <= 0.01 for outlook in outlooks)


@pytest.mark.parametrize(
    ("value", "direction", "action"),
    [(0.0, "maximize", "explore"), (0.0, "minimize", "explore"), (100.0, "maximize", "stop")],
)
def test_only_a_perfect_score_stops_a_study_by_itself(value, direction, action):
    study = studies.of_function(lambda x, y: value, "xy", 20, direction=direction)
    assert optuna_pdp.fit(study).outlook().action == action


@pytest.mark.parametrize("seed", SEEDS)
def test_runs_at_chance_do_not_set_the_tolerance(seed):
    """`width` is worth 0.04 in the two fifths of the runs that learn."""

    def accuracy(rate, width):
        return 0.25 + (0.66 + 0.04 * width) / (1 + math.exp(60 * (abs(rate - 0.5) - 0.25)))

    study = studies.of_function(accuracy, ["rate", "width"], 70, seed=seed, direction="maximize")
    assert optuna_pdp.fit(study).tolerance < 0.02


@pytest.mark.parametrize("seed", SEEDS)
def test_one_win_with_a_weak_choice_is_no_tie(seed):
    rng = np.random.default_rng(seed)

    def objective(trial):
        trial.suggest_float("idle", 0, 1)
        chance = {"weak": 0.25, "strong": 0.9}[
            trial.suggest_categorical("kind", ["weak", "strong"])
        ]
        return float(rng.random() < chance)

    model = optuna_pdp.fit(studies.run(objective, 90, seed=seed, direction="maximize"))
    assert model.recommend().params["kind"] == "strong"
    assert "kind = weak" not in str(model.summary())


@pytest.mark.parametrize(
    "function",
    [lambda x, y: max(0.0, x - 0.2 + 0.05 * math.sin(999 * y)), lambda x, y: abs(x - 0.5) * y],
    ids=["an interval", "a gain"],
)
def test_a_limit_that_cuts_a_number_is_named(function):
    def is_named(offset):
        study = studies.of_function(lambda x, y: offset + function(x, y), "xy", 40)
        note = diagnostics.CUT_AT_A_LIMIT(limit=0.0, side="below")
        return str(note) in " ".join(str(optuna_pdp.fit(study).summary()).split())

    assert (is_named(0.0), is_named(5.0)) == (True, False)


# Trust


def test_a_negative_r2_means_no_trust_whatever_the_evidence():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return 300 if trial.number == 17 else 5 * x - 1

    runs = [studies.run(objective, 60, seed=seed) for seed in SEEDS]
    models = [optuna_pdp.fit(study, outliers="keep") for study in runs]
    assert any(model._target_model.has_evidence for model in models)
    assert [(model.cv_r2 < 0, model.trust) for model in models] == [(True, "none")] * len(runs)


def test_a_model_that_cannot_rank_the_finished_trials_recommends_the_best_of_them():
    n_unable = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)

        def objective(trial, rng=rng):
            x = trial.suggest_float("x", 0, 1)
            trial.suggest_float("y", 0, 1)
            reports = 1 + 4 * max(0.0, x - 0.5) + rng.normal(0, 0.02) + 1 / np.arange(1, 7)
            for step, value in enumerate(reports):
                trial.report(value, step)
                if x > 0.5 and step == 2:
                    raise optuna.TrialPruned
            return value

        study = studies.run(objective, 60, seed=seed)
        model = optuna_pdp.fit(study)
        if model._target_model.validation.r2_of_finished < 0:
            n_unable += 1
            assert model.recommend().trial_number == study.best_trial.number
            assert diagnostics.CANNOT_RANK_THE_GOOD[1:] in " ".join(str(model.summary()).split())
    assert n_unable > 0


# Several objectives


@pytest.mark.parametrize("seed", SEEDS)
def test_a_front_gains_at_most_its_own_size(seed):
    def objective(trial):
        x = np.array([trial.suggest_float(name, 0, 1) for name in "abcdef"])
        return float(np.sum(x**2)), float(np.sum((x - 0.1) ** 2))

    study = studies.run(objective, 60, seed=seed, directions=["minimize"] * 2)
    model = optuna_pdp.fit(study, target=0)
    assert model.outlook().action == "continue"
    assert model.outlook().gain.upper <= 1
    assert "hypervolume" not in str(model.summary())


def test_the_summary_of_one_target_ends_with_advice_for_that_target(tmp_path, capsys):
    """The first objective can still fall to 0, by far more than any fraction of a front."""

    def objective(trial):
        x = np.array([trial.suggest_float(name, 0, 1) for name in "abcd"])
        return 1000 * float(np.sum((x - 0.5) ** 2)), float(x[0])

    url = f"sqlite:///{tmp_path / 'studies.db'}"
    study = studies.run(objective, 40, directions=["minimize"] * 2, storage=url)
    assert _cli.main(["summary", url, "--target", "0", "--format", "json"]) == 0
    gain = json.loads(capsys.readouterr().out)["outlook"]["gain"]["value"]
    best = min(trial.values[0] for trial in study.trials)
    assert gain == pytest.approx(best, rel=0.3)


# Ranges


@pytest.mark.parametrize("seed", SEEDS)
def test_all_advice_keeps_to_a_range_that_was_cut(seed):
    def objective(trial):
        is_late = trial.number >= 30
        size = trial.suggest_int("size", 4, 50 if is_late else 400, log=True)
        if is_late:
            trial.suggest_categorical("added", ["a", "b"])
        return 1 + size**-0.5 + 0.2 * trial.suggest_float("x", 0, 1)

    model = optuna_pdp.fit(studies.run(objective, 60, seed=seed))
    chosen = model.recommend()
    assert "added" in chosen.params
    sizes = [chosen.params["size"], chosen.leeway["size"].high, model.good_ranges()["size"].high]
    assert max(sizes) <= 50


def test_a_parameter_matters_even_if_retuning_makes_up_for_it_beside_a_poor_best_trial():
    study = studies.of_function(lambda *x: sum(x), "abcdef", 60)
    assert all(good.matters for good in optuna_pdp.fit(study).good_ranges().values())


def test_the_next_space_holds_the_leeway_of_a_trial_that_untried_settings_beat():
    model = optuna_pdp.fit(studies.constrained(40), target="cost")
    space = model.next_search_space(widen=False)
    for name, leeway in model.recommend().leeway.items():
        assert space[name].low <= leeway.low <= leeway.high <= space[name].high


@pytest.mark.slow
def test_the_gain_between_trials_allows_for_noise_that_is_small_beside_the_fine_detail():
    are_held = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        a_values, b_values = np.mgrid[:12, :12]
        truth = (a_values - 4) ** 2 / 30 + b_values / 10 + rng.normal(0, 0.1, (12, 12))

        def objective(trial, truth=truth, rng=rng):
            cell = trial.suggest_int("a", 0, 11), trial.suggest_int("b", 0, 11)
            trial.set_user_attr("truth", truth[cell])
            return truth[cell] + rng.normal(0, 0.04)

        study = studies.run(objective, 80, seed=seed)
        model = optuna_pdp.fit(study)
        for baseline, other in zip(study.trials[:5], study.trials[5:10], strict=True):
            gain = model.compare(baseline, other).gain
            true_gain = baseline.user_attrs["truth"] - other.user_attrs["truth"]
            are_held.append(gain.lower <= true_gain <= gain.upper)
    assert np.mean(are_held) > 0.88

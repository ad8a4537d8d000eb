"""Telling pruners, limits, schedulers and plain early stopping apart."""

import numpy as np
import optuna
import pytest
from optuna import pruners

import optuna_pdp
from optuna_pdp._data.outcomes import CUT_BY_A_SCHEDULER, OVER_BUDGET, PRUNED_WITHOUT_REPORT
from tests import studies
from tests.data.tools import found, read

SEEDS = range(4)


def sign_of(seed):
    return -1 if seed % 2 else 1


def trained(seed, stop=None, epochs=lambda trial: 12, n_trials=60, **arguments):
    """More units are better. `stop` sees the trial and its losses so far, and may name a reason to
    end it, which is kept in the user attribute "end". Odd seeds maximise."""
    rng, sign = np.random.default_rng(seed), sign_of(seed)

    def objective(trial):
        units, x = trial.suggest_int("units", 10, 100), trial.suggest_float("x", 0, 1)
        n_epochs, losses = epochs(trial), []
        for step in range(1, n_epochs + 1):
            losses.append(2 - units / 100 + 2 * (x - 0.4) ** 2 + 1 / step + rng.normal(0, 0.003))
            trial.report(sign * losses[-1], step)
            if stop and (reason := stop(trial, losses)) and step < n_epochs:
                trial.set_user_attr("end", reason)
                if reason == "limit":
                    raise optuna.TrialPruned
                break
            if trial.should_prune():
                raise optuna.TrialPruned
        return sign * losses[-1]

    arguments = {"pruner": pruners.NopPruner(), "study_name": f"run {seed}", **arguments}
    direction = "minimize" if sign > 0 else "maximize"
    return studies.run(objective, n_trials, seed=seed, direction=direction, **arguments)


def ended_by(study, reason):
    return np.array([trial.user_attrs.get("end") == reason for trial in study.trials])


def good_enough(seed, **arguments):
    return pruners.ThresholdPruner(**({"upper": -1.5} if seed % 2 else {"lower": 1.5}), **arguments)


PRUNERS = {
    "median": lambda seed: pruners.MedianPruner(),
    "halving": lambda seed: pruners.SuccessiveHalvingPruner(),
    "Hyperband": lambda seed: pruners.HyperbandPruner(1, 12),
    "bootstrap": lambda seed: pruners.HyperbandPruner(1, 12, bootstrap_count=3),
    "good enough": good_enough,
    "good enough after a while": lambda seed: good_enough(seed, n_warmup_steps=5),
}


@pytest.mark.parametrize("name", PRUNERS)
def test_a_pruner_is_no_limit(name):
    for seed in SEEDS:
        trials = read(trained(seed, pruner=PRUNERS[name](seed)))
        assert (trials.states == "pruned").sum() > 10
        assert (trials.notes, trials.failed.any()) == ((), False)


@pytest.mark.slow
def test_first_arrivals_are_no_limit_although_the_sampler_moves_on():
    for seed in range(10):
        sampler = optuna.samplers.TPESampler(seed=seed)
        assert not found(trained(seed, pruner=PRUNERS["bootstrap"](seed), sampler=sampler))


@pytest.mark.parametrize("seed", [0, 1])
def test_advice_goes_where_runs_were_good_enough(seed):
    advice = optuna_pdp.fit(trained(seed, pruner=good_enough(seed))).recommend().params
    assert (advice["units"] > 75, 0.15 < advice["x"] < 0.65) == (True, True)


def test_pruning_a_run_that_has_stalled_is_no_limit():
    def objective(trial):
        """The best settings stall first."""
        x = trial.suggest_float("x", 0, 1)
        for step in range(12):
            trial.report(loss := 5 * x + 0.05 * abs(step - 2 - 20 * x), step)
            if step >= 5 + 20 * x:
                raise optuna.TrialPruned
        return loss

    assert not any(found(studies.run(objective, 60, seed=seed)) for seed in SEEDS)


SECONDS = {
    "a size": lambda trial: trial.params["units"] / 60,
    "a product": lambda trial: trial.params["units"] * trial.suggest_int("depth", 1, 6) / 200,
    "a small batch": lambda trial: 20 / trial.suggest_int("batch", 8, 64, log=True),
    "a choice": lambda trial: 0.5 + (trial.suggest_categorical("cell", list("abc")) == "b"),
}


def out_of_time(cost):
    return lambda trial, losses: len(losses) * SECONDS[cost](trial) > 11 and "limit"


@pytest.mark.parametrize(
    ("cost", "pruner"), [*((cost, None) for cost in SECONDS), ("a size", "median")]
)
def test_trials_that_hit_a_limit_count_as_failed(cost, pruner):
    for seed in SEEDS:
        arguments = {"pruner": PRUNERS[pruner](seed)} if pruner else {}
        trials = read(study := trained(seed, out_of_time(cost), **arguments))
        hit, [note] = ended_by(study, "limit"), trials.notes
        assert (note.kind, note.facts) == (OVER_BUDGET, {"count": trials.failed.sum()})
        assert hit[trials.failed].all()
        # Those that were also behind may have met a pruner, so they count neither way.
        assert (trials.failed | trials.outcomes.is_censored)[hit].all()
        is_cheap = trials.positions[:, 0] < 30
        assert not (pruner and trials.outcomes.is_censored[is_cheap].any())


def test_a_limit_is_found_beside_hyperband():
    pruned = (
        trained(seed, out_of_time("a size"), n_trials=100, pruner=PRUNERS["Hyperband"](seed))
        for seed in SEEDS
    )
    assert sum(OVER_BUDGET in found(study) for study in pruned) >= 3


@pytest.mark.parametrize("reports", [True, False])
def test_all_advice_keeps_within_a_time_limit(reports):
    def objective(trial):
        """Larger is better, but no size above 60 finishes."""
        size, x = trial.suggest_int("size", 10, 100), trial.suggest_float("x", 0, 1)
        for step in range(1, 11):
            loss = 2 - size / 100 + (x - 0.4) ** 2 + 1 / step
            if reports:
                trial.report(loss, step)
            if size * step > 600:
                raise optuna.TrialPruned
        return loss

    model = optuna_pdp.fit(studies.run(objective, 90))
    assert 50 <= model.recommend().params["size"] <= 60
    assert model.good_ranges()["size"].high <= 62
    assert sum(point["size"] > 60 for point in model.clarifying_trials(20)) <= 2
    assert (OVER_BUDGET if reports else PRUNED_WITHOUT_REPORT) in studies.noted(model)


def scheduler():
    """At two steps, it ends the trials outside the best third."""
    rungs = {2: [], 5: []}

    def stop(trial, losses):
        (seen := rungs.get(len(losses), [])).append(losses[-1])
        return losses[-1] > np.quantile(seen, 1 / 3) and "cut"

    return stop


EPOCHS = {
    "fixed": lambda trial: 12,
    "a range": lambda trial: trial.suggest_int("epochs", 3, 24),
    "choices": lambda trial: trial.suggest_categorical("epochs", [5, 10, 20]),
    "two reports each": lambda trial: 2 * trial.suggest_int("epochs", 2, 10),
    "a report before the first": lambda trial: 1 + trial.suggest_int("epochs", 3, 24),
}


@pytest.mark.parametrize("epochs", EPOCHS)
def test_exactly_the_completed_trials_that_a_scheduler_cut_count_as_pruned(epochs):
    for seed in SEEDS:
        trials = read(study := trained(seed, scheduler(), EPOCHS[epochs]))
        cut, [note] = ended_by(study, "cut"), trials.notes
        assert (note.kind, note.facts) == (CUT_BY_A_SCHEDULER, {"count": cut.sum(), "total": 60})
        np.testing.assert_array_equal(trials.states == "pruned", cut)


def test_what_only_delays_learning_does_not_matter_under_a_scheduler():
    stop = scheduler()

    def objective(trial):
        x, slow, losses = trial.suggest_float("x", 0, 1), trial.suggest_float("slow", 0, 1), []
        while len(losses) < 24 and not (losses and stop(trial, losses)):
            losses.append(1 + (x - 0.6) ** 2 + (1 + 2 * slow) * 0.7 ** (1 + len(losses)))
            trial.report(losses[-1], len(losses))
        return losses[-1]

    assert optuna_pdp.fit(studies.run(objective, 90)).sobol_indices().total["slow"] < 0.25


def patient(trial):
    """It stops three steps after its best, which comes later for a larger x."""
    x = trial.suggest_float("x", 0, 1)
    best = 3 * round(1 + 2 * x)
    for step in range(best + 4):
        trial.report(2 - x + 0.05 * abs(step - best), step)
    return 2 - x


def planned(epochs):
    """A short plan is behind at every step."""

    def objective(trial):
        x, count = trial.suggest_float("x", 0, 1), epochs(trial)
        for step in range(count):
            trial.report(loss := 0.1 * x + (1 + 9 / count) / (1 + step), step)
        return loss

    return objective


def satisfied(trial):
    """It checks twice whether it is good enough to return."""
    x = trial.suggest_float("x", 0, 1)
    for step in range(1, 10):
        trial.report(loss := x + 1 / step, step)
        if step in (3, 6) and loss < 0.6:
            break
    return loss


FINISHING = {
    "patience": patient,
    "good enough": satisfied,
    "a range of epochs": planned(EPOCHS["a range"]),
    "a choice of epochs": planned(EPOCHS["choices"]),
    "a preset": planned(lambda trial: len(trial.suggest_categorical("plan", ["low", "thorough"]))),
    "epochs of batches": planned(
        lambda trial: trial.suggest_int("epochs", 2, 6) * 100 // trial.suggest_int("batch", 20, 60)
    ),
}


@pytest.mark.parametrize("case", FINISHING)
def test_trials_that_end_by_their_own_rule_are_finished(case):
    assert not any(found(studies.run(FINISHING[case], 60, seed=seed)) for seed in SEEDS)

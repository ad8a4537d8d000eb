"""Ordinary studies with a few extreme values, or a limit, whose right answers are known."""

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._data.notes import PENALTY
from optuna_pdp._preprocessing.transform import CAPPED
from tests import studies

# A direction, and the recorded value of a loss.
UNITS = {
    "loss": ("minimize", lambda loss: loss),
    "reward": ("maximize", lambda loss: 400 - 250 * loss),
}


def suggested(trial):
    trial.suggest_float("step", 1e-4, 1, log=True)
    trial.suggest_int("heads", 1, 10)
    trial.suggest_float("decay", 0, 1)
    return trial.params


def true_loss(step, heads, decay):
    """`decay` is the minor parameter."""
    return 1.2 + 0.15 * (np.log10(step) + 2.2) ** 2 + 0.6 / heads + 0.5 * (decay - 0.65) ** 2


def report(trial, loss, record=float):
    for epoch, early in enumerate(1.5 * (0.6 ** np.arange(10) - 0.6**9)):
        trial.report(record(loss + early), epoch)
        if early and trial.should_prune():
            raise optuna.TrialPruned
    return record(loss)


def diverging(params, rng):
    return 30 * rng.uniform(0.92, 1.08) if params["step"] > 0.35 else true_loss(**params)


def penalised(params, rng):
    return 13.7 if params["heads"] > 8 else true_loss(**params)


@pytest.mark.slow
@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize(("loss", "kind"), [(diverging, CAPPED), (penalised, PENALTY)])
def test_a_few_extreme_runs_hide_neither_a_minor_parameter_nor_the_optimum(loss, kind, units):
    (direction, record), rng, grid = UNITS[units], np.random.default_rng(0), np.linspace(0.1, 0.9)
    truth, errors, wins = record(true_loss(0.01, 5, grid)), [], []
    for seed in range(8):
        study = studies.run(
            lambda t: record(loss(suggested(t), rng)), 50, seed=seed, direction=direction
        )
        model, losses = optuna_pdp.fit(study), np.array([loss(t.params, rng) for t in study.trials])
        assert studies.noted(model)[kind]["count"] == np.sum(losses > 10)
        curve = model.partial_dependence("decay", grid=grid).mean
        errors.append(np.std(curve - truth) / truth.std())
        wins.append(min(loss(params, rng) for params in model.promising_trials(10)) < losses.min())
    assert np.median(errors) < 0.5  # A flat curve would have 1.
    assert sum(wins) >= 6


@pytest.mark.parametrize("units", UNITS)
def test_a_penalty_is_found_although_the_pruner_lets_few_other_runs_finish(units):
    def objective(trial):
        params = suggested(trial)
        return record(500) if params["heads"] > 7 else report(trial, true_loss(**params), record)

    direction, record = UNITS[units]
    for seed in range(12):
        pruner = optuna.pruners.SuccessiveHalvingPruner()
        study = studies.run(objective, 25, seed=seed, pruner=pruner, direction=direction)
        facts = studies.noted(optuna_pdp.fit(study, surrogate="ridge"))[PENALTY]
        assert facts["count"] == sum(trial.params["heads"] > 7 for trial in study.trials)


@pytest.mark.slow
@pytest.mark.parametrize("units", UNITS)
def test_reports_that_share_their_runs_luck_leave_the_interval_wide_enough(units):
    def objective(trial):
        return report(trial, true_loss(**suggested(trial)) + 0.12 * rng.normal(), record)

    (direction, record), rng, held = UNITS[units], np.random.default_rng(0), []
    for seed in range(6):
        sampler, pruner = optuna.samplers.TPESampler(seed=seed), optuna.pruners.MedianPruner()
        study = studies.run(objective, 60, sampler=sampler, pruner=pruner, direction=direction)
        points = [trial.params for trial in study.trials]
        lower, upper = optuna_pdp.fit(study).predict_interval(points)
        runs = record([true_loss(**p) for p in points] + 0.12 * rng.normal(size=(200, 1)))
        held.append(np.mean((lower <= runs) & (runs <= upper)))
    assert 0.9 <= np.mean(held) < 0.999


def stated(model, points):
    """Values of the target, from each way of asking for them."""
    advice, found = model.recommend(), [model.predict(points), *model.predict_interval(points)]
    for name in model.params:
        for rows in ("trials", "best"):
            curve = model.partial_dependence(name, average_over=rows, n_grid=12)
            found += [curve.mean, curve.lower, curve.upper]
    return np.hstack([*found, advice.mean, advice.lower, advice.upper])


@pytest.mark.parametrize(
    ("direction", "record", "limits"),
    [
        ("maximize", lambda errors: 1 - errors, (0, 1)),
        ("maximize", lambda errors: 100 - 100 * errors, (0, 100)),
        ("maximize", lambda errors: -errors, (-np.inf, 0)),
        ("minimize", lambda errors: 300 * errors, (0, np.inf)),
        ("minimize", lambda errors: errors - 1, (-1, 0)),
    ],
    ids=["accuracy", "percent", "negated error", "count", "negated accuracy"],
)
def test_nothing_that_is_stated_passes_a_natural_limit(direction, record, limits):
    def objective(trial):
        excess = true_loss(**suggested(trial)) - 1.26
        return record(rng.binomial(150, 0.005 + 0.9 * np.tanh(2 * excess**2)) / 150)

    rng = np.random.default_rng(0)
    for seed in range(3):
        study = studies.run(objective, 40, seed=seed, direction=direction)
        points = [{"step": 0.006, "heads": 10, "decay": 0.65}, *(t.params for t in study.trials)]
        values = stated(optuna_pdp.fit(study), points)
        assert limits[0] <= values.min() < values.max() <= limits[1]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_constraint_may_change_sign_although_no_trial_did(sign):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [sign * (x + y - 0.5)])
        return x - y

    for seed in range(3):
        study = studies.run(objective, 40, seed=seed)
        model = optuna_pdp.fit(
            study, target="0", trial_filter=lambda t: sum(t.params.values()) > 0.5
        )
        assert model.predict({"x": 0.15, "y": 0.15}) == pytest.approx([-0.2 * sign], abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("units", UNITS)
def test_a_penalty_and_diverged_runs_are_told_apart_beside_a_pruner(units):
    def objective(trial):
        params = suggested(trial)
        if params["heads"] > 8:
            return record(999)
        return report(trial, diverging(params, rng) + 0.01 * rng.normal(), record)

    (direction, record), rng, grid = UNITS[units], np.random.default_rng(0), np.linspace(0.1, 0.9)
    truth, errors = record(true_loss(0.01, 5, grid)), []
    for seed in range(5):
        pruner = optuna.pruners.MedianPruner()
        study = studies.run(objective, 80, seed=seed, pruner=pruner, direction=direction)
        model = optuna_pdp.fit(study)
        notes = studies.noted(model)
        assert set(notes) >= {PENALTY, CAPPED}
        assert notes[PENALTY]["count"] == sum(t.params["heads"] > 8 for t in study.trials)
        assert model.trust != "none"
        curve = model.partial_dependence("decay", grid=grid).mean
        errors.append(np.std(curve - truth) / truth.std())
    assert np.median(errors) < 0.5

"""Objectives whose advice can be checked by running them."""

import math

import numpy as np
import optuna

from tests import studies

MATERIALS = {"steel": (7.85e-6, 210e3, 250), "alu": (2.7e-6, 70e3, 150), "ti": (4.5e-6, 114e3, 400)}


def tube_results(D, t, L, material):
    """Mass, deflection and overstress. Thin walls crash."""
    if D / t > 45:
        raise ArithmeticError("local buckling")
    density, stiffness, strength = MATERIALS[material]
    area, inertia = (math.pi * (D**n - (D - 2 * t) ** n) / k for n, k in ((2, 4), (4, 64)))
    return (
        density * area * L,
        2000 * L**3 / (3 * stiffness * inertia),
        1000 * L * D / inertia / strength - 1,
    )


def tube(seed):
    def objective(trial):
        ranges = {"D": (30, 120), "t": (0.5, 8), "L": (800, 1200)}
        sizes = [trial.suggest_float(name, *ends) for name, ends in ranges.items()]
        *results, stress = tube_results(
            *sizes, trial.suggest_categorical("material", list(MATERIALS))
        )
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints:stress", stress)
        return results

    sampler = optuna.samplers.NSGAIISampler(population_size=30, seed=seed)
    return studies.run(
        objective, 180, sampler=sampler, directions=["minimize"] * 2, names=["mass", "sag"]
    )


def touchy(trial):
    """`tuned` is far worse on average, and the best once its own parameter is right."""
    if trial.suggest_categorical("kind", ["robust", "tuned"]) == "robust":
        return 0.5 + 0.1 * trial.suggest_float("x", 0, 1)
    return 0.1 * trial.suggest_float("x", 0, 1) + 12 * (trial.suggest_float("y", 0, 1) - 0.6) ** 2


ODD = 'it\'s "<b>"\n\\'


def odd(trial):
    if trial.suggest_categorical("class", [ODD, None, float("inf")]) == ODD:
        return (trial.suggest_int(ODD, 0, 20, step=2) - 8) ** 2 / 100
    return 1 + trial.suggest_float("trial", 0, 1)


def families(seed):
    """Noisy accuracies. Tuned, knn reaches 0.915, svc 0.90 and linear 0.87; trial 0 is an svc."""
    rng = np.random.default_rng(seed)

    def objective(trial):
        model = trial.suggest_categorical("model", ["svc", "knn", "linear"])
        if model == "knn":
            loss = 0.085 + math.log(trial.suggest_int("k", 1, 30, log=True) / 8) ** 2 / 100
        elif model == "svc":
            loss = 0.1 + 0.6 / (1 + 100 * trial.suggest_float("C", 0.01, 1000, log=True) ** 2)
            loss += 0.2 / (1 + 0.01 / trial.suggest_float("gamma", 1e-5, 1, log=True) ** 2)
        else:
            loss = 0.13 + math.log10(trial.suggest_float("alpha", 1e-4, 100, log=True)) ** 2 / 250
        return 1 - loss + 0.012 * rng.normal()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({"model": "svc", "C": 1.0, "gamma": 0.05})
    study.optimize(objective, n_trials=100)
    return study


def below_its_parent(trial):
    """Best where `low` equals `high`, which a rounding error must not pass."""
    high = trial.suggest_float("high", 1e-4, 0.1, log=True)
    low = trial.suggest_float("low", 1e-6, high, log=True)
    return abs(math.log10(high / 0.01)) - math.log10(low) / 2


def lawless(trial):
    """No linear or monotone rule gives the range of `c`."""
    a = trial.suggest_int("a", 1, 8)
    b = trial.suggest_int("b", a, 8)
    c = trial.suggest_int("c", b, min(11, a + b))
    return trial.suggest_float("x", 0, 1) ** 2 + ((a - 3) ** 2 + (b - 4) ** 2 + (c - 11) ** 2) / 40


def curved_bound(trial):
    side = trial.suggest_float("side", 1, 3)
    return 3 * side - trial.suggest_float("area", 0, side**2)


def stack(trial):
    """More layers are better, but nobody has declared a fourth."""
    return -sum(
        trial.suggest_int(f"units{i}", 8, 64, step=8) for i in range(trial.suggest_int("n", 1, 3))
    )


def tpe(seed):
    return optuna.samplers.TPESampler(seed=seed)


def bowl(trial):
    """Its least value is 1, at a rate of 0.01 and a share of 0.3."""
    rate, share = trial.suggest_float("rate", 1e-4, 1, log=True), trial.suggest_float("share", 0, 1)
    return 1 + (math.log10(rate) + 2) ** 2 / 2 + 2 * (share - 0.3) ** 2


def slow_learner(trial):
    """The bowl, where higher rates start better and so survive a pruner."""
    final = bowl(trial)
    for step in range(10):
        lag = -3 * math.log10(trial.params["rate"]) * (1 - step / 9) ** 2
        trial.report(final + lag, step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return final

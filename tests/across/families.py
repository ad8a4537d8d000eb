"""Families of studies with a known answer."""

import math

from tests.studies import run

BEST_DROPS = (0.1, 0.3, 0.5, 0.7)


def loss_of(params, best_drop):
    """Best at `lr` = 0.001. `idle` does nothing."""
    return 1 + 0.2 * (math.log10(params["lr"]) + 3) ** 2 + (params["drop"] - best_drop) ** 2


def data_set(name, best_drop, factor=1.0, seed=0, n_trials=40, **arguments):
    """A study of `factor` times the loss. With a negative factor it is maximised."""

    def objective(trial):
        trial.suggest_float("idle", 0, 1)
        trial.suggest_float("lr", 1e-5, 0.1, log=True)
        trial.suggest_float("drop", 0, 0.8)
        return factor * loss_of(trial.params, best_drop)

    direction = "minimize" if factor > 0 else "maximize"
    return run(objective, n_trials, seed=seed, study_name=name, direction=direction, **arguments)


def data_sets(factors=(1, 10, 100, 1000), seed=0):
    """Four studies that agree on `lr`. For all of them together, `drop` is best at 0.4."""
    return [
        data_set(f"data{number}", best_drop, factor, seed=4 * seed + number)
        for number, (best_drop, factor) in enumerate(zip(BEST_DROPS, factors, strict=True))
    ]


def named(objectives, n_trials=40, **arguments):
    """A study of each objective, called "a", "b", "c", ..."""
    return [
        run(objective, n_trials, seed=seed, study_name="abcdefgh"[seed], **arguments)
        for seed, objective in enumerate(objectives)
    ]

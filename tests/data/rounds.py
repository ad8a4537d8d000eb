"""Studies that tune one known objective in rounds."""

import math

import numpy as np
import optuna

from tests import studies

UNTUNED_DECAY = 0.2


def loss(params):
    """At best 1, with `rate` 0.01, `share` 0.3 and `decay` 0.8."""
    decay = params.get("decay", UNTUNED_DECAY)
    of_rate = 0.1 * (math.log10(params["rate"]) + 2) ** 2
    return 1 + of_rate + (params["share"] - 0.3) ** 2 + 0.5 * (decay - 0.8) ** 2


def tuned(name, seed, *, narrow=False, with_decay=False, n_trials=25, noise=0.0, bend=None, **more):
    """`bend` turns the true loss and the parameters into what the study records."""
    rng = np.random.default_rng(seed)

    def objective(trial):
        trial.suggest_float("rate", *((1e-3, 0.1) if narrow else (1e-5, 1)), log=True)
        trial.suggest_float("share", 0, 0.5 if narrow else 1)
        if with_decay:
            trial.suggest_float("decay", 0, 1)
        value = loss(trial.params) + noise * rng.normal()
        return bend(value, trial.params) if bend else value

    sampler = optuna.samplers.TPESampler(seed=seed)
    return studies.run(objective, n_trials, sampler=sampler, study_name=name, **more)


def three_rounds(seed=0, **options):
    return [
        tuned("wide", 3 * seed, **options),
        tuned("narrow", 3 * seed + 1, narrow=True, **options),
        tuned("more", 3 * seed + 2, narrow=True, with_decay=True, **options),
    ]

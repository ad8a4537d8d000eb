"""Curves from studies with a pruner, beside those of the same trials never pruned."""

import optuna

import optuna_pdp
from benchmarks.landscapes.judge import geometric_mean, has_curves, judge, rows_of, scored, show
from benchmarks.measure import fit_and_curves, timed


def run(options):
    # Few landscapes have learning curves, so it takes more seeds.
    scores = scored(_score, ("median", "hyperband"), options, has_curves, n_seeds=20)
    if not len(scores):
        return
    columns = {
        "Trials used": lambda s: s.used.mean(),
        "Coverage": lambda s: s.coverage.mean(),
        "Error ÷ that never pruned": lambda s: geometric_mean(s.error / s.unpruned),
        "Time ÷ that never pruned": lambda s: geometric_mean(s.slowdown),
    }
    show(scores, "Pruner", columns)


def _score(land, pruner, seed):
    study = land.study("tpe", 120, seed, pruner)
    x, whole = rows_of(land, study.trials), optuna.create_study(direction=study.direction)
    for trial, value in zip(study.trials, land(x), strict=True):
        setting = {"params": trial.params, "distributions": trial.distributions}
        whole.add_trial(optuna.create_trial(value=value, **setting))
    model = optuna_pdp.fit(study)
    return {
        **judge(land, model, x),
        "used": model.n_trials / len(x),
        "unpruned": judge(land, optuna_pdp.fit(whole), x)["error"],
        "slowdown": timed(lambda: fit_and_curves(study), 1)[0]
        / timed(lambda: fit_and_curves(whole), 1)[0],
    }

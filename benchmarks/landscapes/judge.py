"""A model's curves beside the truth, and the tables of such scores."""

import functools
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import optuna
import pandas as pd

import optuna_pdp
from benchmarks.landscapes.landscape import averaged, load, positions
from benchmarks.measure import header, row

landscapes = functools.cache(load)


def is_tame(land):
    """Where runs diverge, the mean of the raw values is not what anyone wants drawn."""
    return not land.name.endswith("mse")


def has_curves(land):
    return is_tame(land) and len(land.steps) > 1


def distance(land, study):
    """From the optimum, in ranges between the landscape's quartiles. Under noise the best trial is
    not known to be best, so there it is the distance of the recommendation."""
    params = study.best_params if land.steps else optuna_pdp.fit(study).recommend().params
    return land.sign * (land(land.rows([params]))[0] - land.best) / land.quartile_range


def run_promising(land, study):
    for params in (batch := optuna_pdp.fit(study).promising_trials(10)):
        study.enqueue_trial(params)
    study.optimize(land.objective, n_trials=len(batch))


def rows_of(land, trials):
    return land.rows(trial.params for trial in trials)


def judge(land, model, x, rival=None):
    """In standard deviations of the landscape, against the real function averaged over `x`."""
    parts = []
    for column, name in enumerate(land.params):
        curve = model.partial_dependence(name, n_grid=12)
        grid = positions(curve.grid[0])
        true = averaged(land, x, column, grid)
        missed = np.maximum(curve.lower - true, 0) + np.maximum(true - curve.upper, 0)
        theirs = averaged(rival, x, column, grid) if rival else np.nan
        interval = curve.upper - curve.lower + 40 * missed
        scores = ((curve.mean - true) ** 2, missed == 0, interval, (theirs - true) ** 2)
        parts.append([np.mean(score) for score in scores])
    squared, coverage, interval, rivals = np.mean(parts, axis=0)
    spread = land(land.uniform(4000)).std()
    return {
        "error": squared**0.5 / spread,
        "coverage": coverage,
        "interval": interval / spread,
        "rival": rivals**0.5 / spread,
    }


def scored(score, cases, options, wanted=is_tame, n_seeds=4):
    """`score(land, case, seed)` for each landscape, case and seed, as a DataFrame."""
    indices = [i for i, land in enumerate(landscapes(options.landscapes)) if wanted(land)]
    jobs = [(i, case, seed) for i in indices for case in cases for seed in range(n_seeds)]
    work = functools.partial(_score_one, score, options.landscapes)
    with ProcessPoolExecutor() as pool:
        return pd.DataFrame(pool.map(work, jobs[:1] if options.quick else jobs))


def _score_one(score, folder, job):
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    land, (_, case, seed) = landscapes(folder)[job[0]], job
    return {"case": case, "landscape": land.name, **score(land, case, seed)}


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def show(scores, title, columns):
    """A row for each case. A column is a function of the landscapes' means over the seeds."""
    header(title, *columns)
    for case, part in scores.groupby("case", sort=False):
        means = part.groupby("landscape").mean(numeric_only=True)
        row(case, *(f"{column(means):.3f}" for column in columns.values()))
    print()


def show_means(scores, title, columns):
    """As `show`, where a column may also be the name of a score to average."""
    means = {
        label: name if callable(name) else lambda part, name=name: part[name].mean()
        for label, name in columns.items()
    }
    show(scores, title, means)

"""Curves, bands and importances against the real function, on random and on TPE trials."""

import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import optuna
from sklearn.ensemble import RandomForestRegressor

import optuna_pdp
from benchmarks.functions import FUNCTIONS, brute_force_curve, optimised_data, study_of
from benchmarks.measure import header, row

SAMPLERS = ("random", "TPE")
N_INERT = 3


def run(options):
    names, seeds = (list(FUNCTIONS)[2:3], [0]) if options.quick else (list(FUNCTIONS), range(5))
    cases = [(name, sampler, seed) for sampler in SAMPLERS for name in names for seed in seeds]
    with ProcessPoolExecutor() as pool:
        scores = list(pool.map(_score, cases))

    def by_function(measure):
        values = [score[measure] for score in scores]
        return np.reshape(values, (len(SAMPLERS), len(names), -1)).mean(axis=2)

    ours, forest = by_function("error"), by_function("forest's error")
    header("Measure", *SAMPLERS)
    row(
        "curve error ÷ a forest's, mean of the functions' ratios",
        *_figures((ours / forest).mean(axis=1)),
    )
    row(
        "curve error ÷ a forest's, ratio of the mean errors",
        *_figures(ours.mean(axis=1) / forest.mean(axis=1)),
    )
    for measure in list(scores[0])[2:]:
        row(measure, *_figures(by_function(measure).mean(axis=1)))
    print()
    parts = ("Curve error ÷ a forest's", "Coverage", "Sobol error")
    header("Function (random, TPE)", *parts)
    tables = (
        ours / forest,
        *map(by_function, ("coverage of the default band", "importance error, our Sobol")),
    )
    for index, name in enumerate(names):
        row(name, *(", ".join(_figures(table[:, index], 2)) for table in tables))


def _figures(values, digits=3):
    return [f"{value:.{digits}f}" for value in values]


def _score(case):
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    function = FUNCTIONS[case[0]]
    x, y = optimised_data(function, *case[1:], n_inert=N_INERT)
    study = study_of(x, y)
    model, forest = optuna_pdp.fit(study), RandomForestRegressor(random_state=0).fit(x, y)
    default = [model.partial_dependence(name) for name in model.params]
    truth, of_forest = (
        np.array([brute_force_curve(f, x, c, np.array(d.grid[0])) for c, d in enumerate(default)])
        for f in (function, forest.predict)
    )
    true_shares = np.append(function.total_indices().clip(0), np.zeros(N_INERT))

    def error(curves):
        return np.sqrt(np.mean((curves - truth) ** 2)) / function.deviation()

    def coverage(curves):
        return np.mean(
            [(c.lower <= t) & (t <= c.upper) for c, t in zip(curves, truth, strict=True)]
        )

    def shares(by_name):
        scores = np.array([by_name[name] for name in model.params])
        return scores / scores.sum()

    def distance(by_name):
        return np.abs(shares(by_name) - true_shares / true_shares.sum()).sum() / 2

    fanova = optuna.importance.FanovaImportanceEvaluator(seed=0).evaluate(study)
    ped_anova = optuna.importance.PedAnovaImportanceEvaluator().evaluate(study)
    return {
        "error": error([curve.mean for curve in default]),
        "forest's error": error(of_forest),
        "coverage of the default band": coverage(default),
        "importance error, our Sobol": distance(model.sobol_indices().total),
        "importance error, fANOVA": distance(fanova),
        "importance error, PED-ANOVA (which aims at another quantity)": distance(ped_anova),
        "share on inert parameters, our ARD": shares(model.ard_importances())[-N_INERT:].sum(),
        "share on inert parameters, fANOVA": shares(fanova)[-N_INERT:].sum(),
    }

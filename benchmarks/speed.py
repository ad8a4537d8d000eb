"""Friedman's first function, with the study in memory."""

import multiprocessing
import os
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import optuna
from threadpoolctl import threadpool_limits

import optuna_pdp
from benchmarks import peers
from benchmarks.functions import FRIEDMAN, friedman_data, parameter_names, study_of
from benchmarks.measure import duration, fit_and_curves, header, row, timed


def run(options):
    small, medium, large = (110, 120, 130) if options.quick else (300, 1000, 10_000)
    optuna_pdp.plot_pdp(study_of(*friedman_data(120, 5)))  # first-use imports are timed below
    header("Work", "Peer", "Ours", "Peer's", "Ratio", "Our 1 − R²", "Peer's 1 − R²")
    _against_sklearn(small, n_seeds=1 if options.quick else 5, with_figure=True)
    _against_sklearn(medium, n_seeds=1, with_figure=False)
    _against_egobox(medium, 8)
    _against_egobox(large, 10)
    _against_fanova(medium, 10)
    print()
    _waiting(small)


def _test_points(n_params):
    return np.random.default_rng(99).random((4000, n_params))


def _error(predictions, n_params):
    truth = FRIEDMAN(_test_points(n_params))
    return np.mean((predictions - truth) ** 2) / truth.var()


def _our_error(model):
    names = parameter_names(len(model.params))
    points = [dict(zip(names, point, strict=True)) for point in _test_points(len(names))]
    return _error(model.predict(points), len(names))


def _compare(work, peer, ours, theirs, *errors):
    errors = [f"{error:.5f}" for error in errors] or ["", ""]
    row(work, peer, duration(ours), duration(theirs), f"{theirs / ours:.1f}×", *errors)


def _against_sklearn(n_trials, n_seeds, with_figure):
    def once(seed):
        x, y = friedman_data(n_trials, 8, seed)
        study = study_of(x, y)
        ours, model = timed(lambda: fit_and_curves(study))
        named = timed(lambda: fit_and_curves(study, surrogate="gp_fitc"))[0]
        figure = timed(lambda: optuna_pdp.plot_pdp(study), 3)[0] if with_figure else 0
        theirs, gp = timed(lambda: peers.sklearn_gp_with_curves(x, y), 1)
        with threadpool_limits(1):  # The peer gets the better of all threads and one.
            theirs = min(theirs, timed(lambda: peers.sklearn_gp_with_curves(x, y), 1)[0])
        return (
            ours,
            named,
            figure,
            theirs,
            _our_error(model),
            _error(gp.predict(_test_points(8)), 8),
        )

    ours, named, figure, theirs, *errors = np.mean([once(seed) for seed in range(n_seeds)], axis=0)
    _compare(f"fit and all curves, {n_trials:,} × 8", "scikit-learn's GP", ours, theirs, *errors)
    _compare("the same with `gp_fitc`", "scikit-learn's GP", named, theirs)
    if with_figure:
        _compare(
            f"all of `plot_pdp`, {n_trials:,} × 8", "the same, no R² or figure", figure, theirs
        )


def _against_egobox(n_trials, n_params):
    x, y = friedman_data(n_trials, n_params)
    study = study_of(x, y)
    ours, model = timed(lambda: optuna_pdp.fit(study))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        theirs, predictions = pool.submit(peers.egobox_fit, x, y, _test_points(n_params)).result()
    errors = _our_error(model), _error(predictions, n_params)
    _compare(f"fit, {n_trials:,} × {n_params}", "egobox, one start", ours, theirs, *errors)


def _against_fanova(n_trials, n_params):
    study = study_of(*friedman_data(n_trials, n_params))
    ours = timed(lambda: optuna_pdp.ArdImportanceEvaluator().evaluate(study), 3)[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = timed(
            lambda: optuna.importance.FanovaImportanceEvaluator(seed=0).evaluate(study), 1
        )[0]
    _compare(f"ARD importances, {n_trials:,} × {n_params}", "Optuna's fANOVA", ours, theirs)


def _waiting(n_trials):
    def fresh(code):
        return timed(lambda: subprocess.run([sys.executable, "-c", code], check=True), 3)[0]

    def against(work, ours, baseline, theirs):
        row(work, duration(ours), baseline, duration(theirs), f"{ours / theirs:.2f}")

    header("Work", "Ours", "Beside", "Its time", "Ours ÷ its")
    against(
        "`import optuna_pdp`", fresh("import optuna_pdp"), "`import optuna`", fresh("import optuna")
    )
    script = (
        "import optuna, numpy as np; optuna.logging.set_verbosity(40)\n"
        "study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))\n"
        "bowl = lambda trial: sum(trial.suggest_float(name, 0, 1) ** 2 for name in 'abcdefgh')\n"
        f"study.optimize(bowl, {n_trials})\n"
    )
    ours = fresh(script + "import optuna_pdp; optuna_pdp.plot_pdp(study).to_json()")
    theirs = fresh(script + "optuna.visualization.plot_slice(study).to_json()")
    against("a whole script ending in `plot_pdp`", ours, "one ending in `plot_slice`", theirs)

    study = study_of(*friedman_data(n_trials, 8))
    idle = timed(lambda: fit_and_curves(study))[0]
    spinners = [
        subprocess.Popen([sys.executable, "-c", "while 1: 0"]) for _ in range(os.cpu_count())
    ]
    try:
        busy = timed(lambda: fit_and_curves(study), 9)[0]
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
    against("fit and all curves, every core busy", busy, "the idle machine", idle)

"""The R² of each study in a storage, and the time of the three calls beside Optuna's own.

The R² is five-fold, on the finished trials, and on the default's scale for all models.
"""

import time
import warnings

import numpy as np
import optuna
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from threadpoolctl import threadpool_limits

import optuna_pdp
from benchmarks.measure import duration, header, row, timed
from optuna_pdp._storage import open_storage
from optuna_pdp._surrogates.base import assign_folds

_N_ROUNDS = 3  # of timing each call in turn; the quickest counts


def run(options):
    if options.studies is None:
        print("Not run: give a storage of real studies with --studies URL.")
        return
    storage = open_storage(options.studies)
    names = optuna.get_all_study_names(storage)
    studies = [optuna.load_study(study_name=name, storage=storage) for name in names]
    _print_r2s(studies)
    print()
    _print_times(studies, n_rounds=1 if options.quick else _N_ROUNDS)


def _print_r2s(studies):
    peers = ("`gp_fitc`", "scikit-learn's forest")
    header("Study", "Trials", "Scale", "Default", "Its worst seed", *peers, "Fit and summary")
    for study in studies:
        models = [optuna_pdp.fit(study, target=0, seed=seed) for seed in range(5)]
        if any(model.cv_r2 is None for model in models):
            continue
        target = models[0]._target_model.target
        ours = [_r2(target, _held_out(model)) for model in models]
        named = _held_out(optuna_pdp.fit(study, target=0, surrogate="gp_fitc"))
        r2s = (ours[0], min(ours), _r2(target, named), _r2(target, _forest(target)))
        seconds = timed(lambda study=study: str(optuna_pdp.fit(study, target=0).summary()), 3)[0]
        scale = "log" if target.scale.is_log else "plain"
        cells = (f"{r2:.2f}" for r2 in r2s)
        row(f"`{study.study_name}`", f"{models[0].n_trials:,}", scale, *cells, duration(seconds))


def _print_times(studies, n_rounds):
    """Print the processor's time for each call, and its ratio to a peer's."""
    header(
        "Study",
        "`ArdImportanceEvaluator`",
        "fANOVA ÷ it",
        "`plot_pdp`",
        "÷ `plot_slice`",
        "`plot_pdp_2d`",
        "÷ `plot_slice`",
    )
    for study in studies:
        if not study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE]):
            continue
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore")
            rounds = [_time_each_call(study) for _ in range(n_rounds)]
        ard, fanova, curves, surface, slices = np.min(rounds, axis=0)
        row(
            f"`{study.study_name}`",
            duration(ard),
            f"{fanova / ard:.1f}",
            duration(curves),
            f"{curves / slices:.1f}",
            duration(surface),
            f"{surface / slices:.1f}",
        )


def _time_each_call(study):
    """Return the seconds of both evaluators and of the three plots, on the first objective."""
    first_value = None if len(study.directions) == 1 else lambda trial: trial.values[0]
    calls = (
        lambda: optuna_pdp.ArdImportanceEvaluator().evaluate(study, target=first_value),
        lambda: optuna.importance.FanovaImportanceEvaluator(seed=0).evaluate(
            study, target=first_value
        ),
        lambda: optuna_pdp.plot_pdp(study, target=0),
        lambda: optuna_pdp.plot_pdp_2d(study, target=0),
        lambda: optuna.visualization.plot_slice(study, target=first_value),
    )
    seconds = []
    for call in calls:
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return seconds


def _held_out(model):
    """Predictions by row of the table."""
    validation = model._target_model.validation
    return dict(zip(validation.rows.tolist(), validation.held_out, strict=True))


def _forest(target):
    """On the default's folds, scale and capped values."""
    table, observations, scale = target.dataset, target.observations, target.scale
    last = observations.is_last & table.is_final[observations.dataset_rows]
    rows, folds = (
        observations.dataset_rows[last],
        assign_folds(observations.parameter_inputs, 5, 0)[last],
    )
    x, y = np.nan_to_num(table.rows[rows], nan=-1), scale.transform(target.values[rows])
    forest = RandomForestRegressor(random_state=0)
    predictions = cross_val_predict(forest, x, y, cv=PredefinedSplit(folds))
    return dict(zip(rows.tolist(), scale.inverse_transform(predictions), strict=True))


def _r2(target, predictions):
    """Predictions are kept within the range of the values, where a logarithm exists."""
    rows = [row for row in predictions if target.dataset.is_final[row]]
    values = target.values[rows]
    guesses = np.clip([predictions[row] for row in rows], values.min(), values.max())
    return r2_score(target.scale.transform(values), target.scale.transform(guesses))

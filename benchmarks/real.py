"""Five-fold R² on the finished trials of each study in a storage, all on the default's scale."""

import numpy as np
import optuna
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import optuna_pdp
from benchmarks.measure import duration, header, row, timed
from optuna_pdp._storage import open_storage
from optuna_pdp._surrogates.base import assign_folds


def run(options):
    if options.studies is None:
        print("Not run: give a storage of real studies with --studies URL.")
        return
    storage = open_storage(options.studies)
    peers = ("`gp_fitc`", "scikit-learn's forest")
    header("Study", "Trials", "Scale", "Default", "Its worst seed", *peers, "Fit and summary")
    for name in optuna.get_all_study_names(storage):
        study = optuna.load_study(study_name=name, storage=storage)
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
        row(f"`{name}`", f"{models[0].n_trials:,}", scale, *cells, duration(seconds))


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

"""Five-fold R² of the first objective of each study in a storage."""

import numpy as np
import optuna
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import optuna_pdp
from benchmarks.measure import header, row
from optuna_pdp._storage import open_storage
from optuna_pdp._surrogates.folds import assign_folds


def run(options):
    if options.studies is None:
        print("Not run: give a storage of real studies with --studies URL.")
        return
    storage = open_storage(options.studies)
    header("Study", "Trials", "Default", "Over five seeds", "GP-FITC", "scikit-learn's forest")
    for name in optuna.get_all_study_names(storage):
        study = optuna.load_study(study_name=name, storage=storage)
        models = [optuna_pdp.fit(study, target=0, seed=seed) for seed in range(5)]
        r2s = [model.cv_r2 for model in models]
        if None not in r2s:
            spread = f"{min(r2s):.2f} to {max(r2s):.2f}"
            others = optuna_pdp.fit(study, target=0, surrogate="gp_fitc").cv_r2, _forest(models[0])
            row(
                f"`{name}`",
                f"{models[0].n_trials:,}",
                f"{r2s[0]:.3f}",
                spread,
                *(f"{r2:.3f}" for r2 in others),
            )


def _forest(model):
    """On the same folds and the same values, capped where ours are."""
    table, observations = model._analysis.table, model._analysis.fitted.target.observations
    folds = PredefinedSplit(assign_folds(observations.x, 5, 0))
    x, y = np.nan_to_num(table.rows[observations.owners], nan=-1), observations.values
    return r2_score(y, cross_val_predict(RandomForestRegressor(random_state=0), x, y, cv=folds))

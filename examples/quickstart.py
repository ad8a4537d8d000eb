"""Tune a forest on scikit-learn's diabetes data, and write what each parameter does to pdp.html."""

import optuna
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import cross_val_score

import optuna_pdp

features, progression = load_diabetes(return_X_y=True)


def objective(trial: optuna.Trial) -> float:
    model = ExtraTreesRegressor(
        n_estimators=trial.suggest_int("n_estimators", 3, 30, log=True),
        max_depth=trial.suggest_int("max_depth", 1, 10),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 60, log=True),
        max_features=trial.suggest_float("max_features", 0.1, 1.0),
        min_impurity_decrease=trial.suggest_float("min_impurity_decrease", 0.01, 300, log=True),
        bootstrap=trial.suggest_categorical("bootstrap", [True, False]),
        random_state=0,
    )
    scoring = "neg_root_mean_squared_error"
    return -cross_val_score(model, features, progression, cv=3, scoring=scoring).mean()


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=70, seed=0))
study.optimize(objective, n_trials=110, show_progress_bar=True)

figure = optuna_pdp.plot_pdp(study, target_name="RMSE")
# The setting removes plotly.js's button that uploads a figure to a cloud service.
figure.write_html("pdp.html", config={"showSendToCloud": False})
print("Wrote pdp.html. Open it in a browser.")

"""Tune gradient boosting under a pruner, print what the study tells, and draw it to pdp.html."""

import optuna
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

import optuna_pdp

x, x_test, y, y_test = train_test_split(
    *load_diabetes(return_X_y=True), test_size=0.4, random_state=1
)


def objective(trial: optuna.Trial) -> float:
    model = GradientBoostingRegressor(
        learning_rate=trial.suggest_float("learning_rate", 0.003, 0.5, log=True),
        max_depth=trial.suggest_int("max_depth", 1, 6),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 80, log=True),
        subsample=trial.suggest_float("subsample", 0.4, 1.0),
        warm_start=True,
        random_state=0,
    )
    for step in range(1, 9):
        model.set_params(n_estimators=8 * step).fit(x, y)
        trial.report(error := root_mean_squared_error(y_test, model.predict(x_test)), step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return error


optuna.logging.set_verbosity(optuna.logging.WARNING)
sampler = optuna.samplers.TPESampler(n_startup_trials=100, seed=0)
pruner = optuna.pruners.MedianPruner(n_startup_trials=20, n_warmup_steps=4)
study = optuna.create_study(sampler=sampler, pruner=pruner)
study.optimize(objective, n_trials=150, show_progress_bar=True)

model = optuna_pdp.fit(study, target_name="RMSE")
print(model.summary())
figure = optuna_pdp.plot_pdp(model)
# The setting removes plotly.js's button that uploads a figure to a cloud service.
figure.write_html("pdp.html", config={"showSendToCloud": False})
print("\nWrote pdp.html. Open it in a browser.")

"""Tune gradient boosting, draw its curves, a surface and importances, and print the summary."""

from pathlib import Path

import optuna
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

import optuna_pdp

features, values = make_friedman1(1200, noise=1, random_state=0)
x, x_valid, y, y_valid = train_test_split(features, values, train_size=300, random_state=0)


def objective(trial: optuna.Trial) -> float:
    trial.suggest_float("learning_rate", 0.01, 1, log=True)
    trial.suggest_int("n_estimators", 10, 200, log=True)
    trial.suggest_int("max_depth", 1, 6)
    trees = GradientBoostingRegressor(**trial.params, max_features=0.5, random_state=0)
    return root_mean_squared_error(y_valid, trees.fit(x, y).predict(x_valid))


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
study.optimize(objective, n_trials=100, show_progress_bar=True)

evaluator = optuna_pdp.ArdImportanceEvaluator()
figures = [
    optuna_pdp.plot_pdp(study, target_name="RMSE"),
    optuna_pdp.plot_pdp_2d(study, target_name="RMSE", kind="contour"),
    optuna.visualization.plot_param_importances(study, evaluator=evaluator, target_name="RMSE"),
]
print(optuna_pdp.fit(study, target_name="RMSE").summary())

# The setting removes plotly.js's button that uploads a figure to a cloud service.
config = {"showSendToCloud": False}
parts = [
    figure.to_html(config=config, full_html=False, include_plotlyjs=figure is figures[0])
    for figure in figures
]
Path("pdp.html").write_text('<meta charset="utf-8">' + "".join(parts), encoding="utf-8")
print("\nWrote pdp.html. Open it in a browser.")

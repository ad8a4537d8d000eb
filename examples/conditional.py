"""A support vector machine on the digits data, whose parameters depend on its kernel."""

import optuna
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import optuna_pdp

images, digits = load_digits(return_X_y=True)
images, digits = images[:400] / 16, digits[:400]


def objective(trial: optuna.Trial) -> float:
    trial.suggest_float("C", 1e-2, 1e3, log=True)
    kernel = trial.suggest_categorical("kernel", ["linear", "rbf", "poly"])
    if kernel != "linear":
        trial.suggest_float("gamma", 1e-3, 1, log=True)
    if kernel == "poly":
        trial.suggest_int("degree", 2, 5)
    return cross_val_score(SVC(**trial.params), images, digits, cv=3).mean()


optuna.logging.set_verbosity(optuna.logging.WARNING)
sampler = optuna.samplers.TPESampler(n_startup_trials=100, seed=0)
study = optuna.create_study(direction="maximize", sampler=sampler)
study.optimize(objective, n_trials=150, show_progress_bar=True)

model = optuna_pdp.fit(study, target_name="Accuracy")
figures = {
    "curves": optuna_pdp.plot_pdp(model, ["kernel", "C", "gamma"]),
    "retuned": optuna_pdp.plot_pdp(model, ["kernel", "C", "gamma"], average_over="retuned"),
    "ice": optuna_pdp.plot_pdp(model, ["C", "gamma"], ice=True),
    "surface": optuna_pdp.plot_pdp_2d(model, ["C", "gamma"]),
    "importance": optuna_pdp.plot_importances(model),
    "interactions": optuna_pdp.plot_interactions(model),
}
for name, figure in figures.items():
    figure.write_html(f"conditional-{name}.html", config={"showSendToCloud": False})
    print(f"Wrote conditional-{name}.html")
print(model.summary())

"""Tune a small network under a pruner, print what the study tells, draw it, and refine it."""

import optuna
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import optuna_pdp

images, digits = load_digits(return_X_y=True)
x, x_test, y, y_test = train_test_split(images / 16, digits, train_size=800, random_state=0)


def objective(trial: optuna.Trial) -> float:
    network = MLPClassifier(
        [trial.suggest_int("units", 8, 256, log=True)],
        activation=trial.suggest_categorical("activation", ["relu", "tanh"]),
        learning_rate_init=trial.suggest_float("learning_rate", 1e-4, 0.3, log=True),
        alpha=trial.suggest_float("weight_decay", 1e-4, 10.0, log=True),
        random_state=0,
    )
    for epoch in range(1, 13):
        network.partial_fit(x, y, classes=range(10))
        trial.report(loss := log_loss(y_test, network.predict_proba(x_test)), epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


optuna.logging.set_verbosity(optuna.logging.WARNING)
sampler = optuna.samplers.RandomSampler(seed=0)
pruner = optuna.pruners.MedianPruner(n_startup_trials=10, n_warmup_steps=4)
study = optuna.create_study(sampler=sampler, pruner=pruner)
study.optimize(objective, n_trials=50, show_progress_bar=True)

model = optuna_pdp.fit(study, target_name="Validation loss")
print(model.summary())
figure = optuna_pdp.plot_pdp(model)
# The setting removes plotly.js's button that uploads a figure to a cloud service.
figure.write_html("pruned.html", config={"showSendToCloud": False})
print("\nWrote pruned.html. Open it in a browser.")

before = study.best_value
print(f"\nOutlook: {model.outlook().action}. Running up to 20 promising trials, past the pruner.")
outlook = optuna_pdp.refine(study, objective, n_trials=20)
print(f"The best loss went from {before:.4f} to {study.best_value:.4f}. Outlook: {outlook.action}.")

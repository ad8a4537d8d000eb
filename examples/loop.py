"""Round the loop: search, read the summary, run the promising trials, and see what they gained."""

import optuna
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import optuna_pdp

images, digits = load_digits(return_X_y=True)
images, digits = images[:400] / 16, digits[:400]


def objective(trial: optuna.Trial) -> float:
    model = make_pipeline(
        PCA(trial.suggest_int("components", 2, 60, log=True)),
        SVC(
            C=trial.suggest_float("C", 1e-2, 1e3, log=True),
            gamma=trial.suggest_float("gamma", 1e-3, 10, log=True),
        ),
    )
    return cross_val_score(model, images, digits, cv=3).mean()


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.enqueue_trial({"components": 10, "C": 1.0, "gamma": 0.01})  # what we would use untuned
study.optimize(objective, n_trials=20, show_progress_bar=True)
print(optuna_pdp.fit(study).summary(), end="\n\n")

for turn in (1, 2):
    before, batch = study.best_value, optuna_pdp.fit(study).promising_trials(10)
    for params in batch:
        study.enqueue_trial(params)
    study.optimize(objective, n_trials=len(batch))
    print(f"Round {turn}: the best accuracy went from {before:.4f} to {study.best_value:.4f}.")

model = optuna_pdp.fit(study)
print(model.compare(0))
leeway = model.recommend().leeway["C"]
print(f"C may go from {leeway.low:.4g} to {leeway.high:.4g} at hardly any cost.")
optuna_pdp.write_report(model, "loop.html")
print("Wrote loop.html")

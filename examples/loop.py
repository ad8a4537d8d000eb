"""Round the loop: search, then run promising trials until the outlook says that it is enough."""

import optuna
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import optuna_pdp

TOLERANCE = 0.005  # two images, which are not worth more trials
BUDGET = 200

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
print(optuna_pdp.fit(study, tolerance=TOLERANCE).summary(), end="\n\n")

outlook = optuna_pdp.fit(study, tolerance=TOLERANCE).outlook()
while outlook.action in ("continue", "explore") and len(study.trials) < BUDGET:
    if outlook.action == "explore":
        study.optimize(objective, n_trials=10)
    outlook = optuna_pdp.refine(study, objective, n_trials=10, tolerance=TOLERANCE)
    print(
        f"{len(study.trials)} trials: the best accuracy is {study.best_value:.4f}, and ten more "
        f"may gain up to {outlook.gain.upper:.4f}. Next: {outlook.action}."
    )

model = optuna_pdp.fit(study, tolerance=TOLERANCE)
print(model.compare(0))
leeway = model.recommend().leeway["C"]
print(f"C may go from {leeway.low:.4g} to {leeway.high:.4g} at a cost of under {TOLERANCE}.")
optuna_pdp.write_report(model, "loop.html")
print("Wrote loop.html")

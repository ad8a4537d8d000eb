"""Round the loop: search, read the summary, clarify, narrow the space, and search again."""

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
study.optimize(objective, n_trials=40, show_progress_bar=True)
model = optuna_pdp.fit(study)
print(model.summary())

for params in model.clarifying_trials(20):
    study.enqueue_trial(params)
study.optimize(objective, n_trials=20, show_progress_bar=True)

# The smallest space may drop choices, which only a new study can do.
space = optuna_pdp.fit(study).next_search_space(widen=False)
narrow = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
for _ in range(20):
    trial = narrow.ask(space)
    narrow.tell(trial, objective(optuna.trial.FixedTrial(trial.params)))
print(f"\nBest before: {study.best_value:.4f}. In the narrow space: {narrow.best_value:.4f}.")

study.add_trials(narrow.trials)
optuna_pdp.write_report(study, "loop.html")
print("Wrote loop.html")

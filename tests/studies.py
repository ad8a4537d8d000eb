"""Studies whose true functions are known, and ways to read figures."""

import html
import math
import warnings

import numpy as np
import optuna

from optuna_pdp._analysis.diagnostics import notes_of

SURROGATES = ["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"]


def run(objective, n_trials, *, seed=0, sampler=None, names=None, **arguments):
    sampler = sampler or optuna.samplers.RandomSampler(seed)
    study = optuna.create_study(sampler=sampler, **arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Optuna warns of its own experimental features
        if names:
            study.set_metric_names(names)
        study.optimize(objective, n_trials=n_trials, catch=(ArithmeticError,))
    return study


def of_function(function, names, n_trials, *, low=0.0, high=1.0, noise=0.0, **arguments):
    rng = np.random.default_rng(1)

    def objective(trial):
        values = [trial.suggest_float(name, low, high) for name in names]
        return function(*values) + noise * rng.normal()

    return run(objective, n_trials, **arguments)


def mixed(trial):
    """One parameter of each kind. `depth` exists only for trees, and `inert` does nothing."""
    lr = trial.suggest_float("lr", 1e-5, 1e-1, log=True)
    layers = trial.suggest_int("layers", 1, 5)
    trial.suggest_float("inert", 0, 1, step=0.25)
    kind = trial.suggest_categorical("kind", ["linear", "tree", None])
    value = 0.6 * (math.log10(lr) + 3) ** 2 + 0.3 * layers + (kind is None)
    if kind == "tree":
        value += trial.suggest_int("depth", 2, 10) / 5
    trial.set_user_attr("seconds", 2.0 * layers)
    return value


def constrained(n_trials=80, **arguments):
    """Minimises x + y and 1 - x, subject to x ≥ 0.4."""

    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        # Where Optuna's samplers keep them, in every version.
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [0.4 - x])
        trial.set_user_attr("size", 3 * y)
        return x + y, 1 - x

    return run(objective, n_trials, directions=["minimize"] * 2, names=["cost", "gap"], **arguments)


def noted(model, checked=False):
    """The facts of a model's notes, by kind. `checked` adds those that need cross-validation."""
    analysis = model._target_model
    notes = notes_of(analysis) if checked else analysis.notes
    return {note.kind: note.facts for note in notes}


def slow_mean(model, rows, **fixed):
    return model.predict([{**row, **fixed} for row in rows]).mean()


def plain(text):
    return html.unescape(text.replace("<br>", " ")).replace("\u200b", "")


def caption(figure):
    return " ".join(plain(annotation.text) for annotation in figure.layout.annotations)


def traces(figure, name):
    return [trace for trace in figure.data if trace.name == name]


def x_titles(figure):
    axes = (figure.layout["xaxis" + t.xaxis[1:]] for t in traces(figure, "Partial dependence"))
    return [plain(axis.title.text) for axis in axes]

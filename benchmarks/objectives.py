"""The advice on objectives that really run, against what two batches of promising trials then do.

Each study has 40 or 120 trials of TPE, with the median pruner or without. The *lead* is that of the
best finished trial over the median one.
"""

import warnings

import numpy as np
import pandas as pd

import optuna_pdp
from benchmarks.measure import header, row
from benchmarks.training.objectives import OBJECTIVES

SIZES = (40, 120)
N_SEEDS = 4
BATCH_SIZE = 10
MORE_OF_TPE = (20, 40)  # the trials against which the two batches compete


def run(options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Many of the runs do not converge.
        if options.quick:
            scores = scored(OBJECTIVES[:1], seeds=[0], sizes=[20])
        else:
            scores = scored(OBJECTIVES, range(N_SEEDS), SIZES)
    columns = [figures(part) for part in (scores[scores.prunes], scores[~scores.prunes], scores)]
    header("Figure", "Pruned", "Unpruned", "All")
    for label in columns[0]:
        row(label, *(column[label] for column in columns))


def scored(objectives, seeds, sizes):
    """Return a DataFrame with a row for each study."""
    scores = []
    for objective in objectives:
        for prunes in (False, True) if objective.has_steps else (False,):
            for seed in seeds:
                study = objective.new_study(seed, prunes)
                study.optimize(objective, n_trials=max(sizes) + max(MORE_OF_TPE))
                case = {"objective": objective.name, "prunes": prunes}
                scores += [case | score(objective, study.trials, size) for size in sizes]
    return pd.DataFrame(scores)


def score(objective, trials, size):
    """Return what the model says after `size` of the trials, and what its advice then gains."""
    study = objective.new_study(seed=0)
    study.add_trials(trials[:size])
    losses = finished_losses(objective, trials[:size])
    best = losses.min()
    lead = np.median(losses) - best

    model = optuna_pdp.fit(study)
    outlook = model.outlook(BATCH_SIZE)
    batch = model.promising_trials(BATCH_SIZE)
    lower, upper = model.predict_interval(batch)
    predicted_gain = best - np.min(objective.sign * model.predict(batch))
    importances = model.importances()
    are_idle_held = [importances[name].lower <= 0.01 for name in objective.idle]

    values = run_batch(objective, study, batch)
    first_gain = best - finished_losses(objective, study.trials).min()
    run_batch(objective, study, optuna_pdp.fit(study).promising_trials(BATCH_SIZE))
    whole_gain = best - finished_losses(objective, study.trials).min()

    scores = {
        "stops": outlook.action in ("stop", "widen"),
        "gained": whole_gain > model.tolerance,
        "forecast": outlook.gain.value / model.tolerance,
        "first_gain": first_gain / model.tolerance,
        "holds": first_gain <= outlook.gain.upper,
        "upper": outlook.gain.upper / model.tolerance,
        "overreaches": predicted_gain > lead,
        "covered": np.mean((lower <= values) & (values <= upper)),
        "idle_held": np.mean(are_idle_held) if are_idle_held else np.nan,
    }
    for more in MORE_OF_TPE:
        gain_of_tpe = best - finished_losses(objective, trials[: size + more]).min()
        scores[f"beats_{more}"] = np.sign(whole_gain - gain_of_tpe)
    return scores


def finished_losses(objective, trials):
    values = [trial.value for trial in trials if trial.state.name == "COMPLETE"]
    return objective.sign * np.array(values)


def run_batch(objective, study, batch):
    """Run the settings in the study, and return their values."""
    for params in batch:
        study.enqueue_trial(params)
    study.optimize(objective, n_trials=len(batch))
    return np.array([trial.value for trial in study.trials[-len(batch) :]])


def figures(scores):
    """Return the cells of one column of the table, by the labels of their rows."""
    real_gain = scores.first_gain.mean()
    forecast = scores.forecast.mean() / real_gain if real_gain else np.nan
    numbers = {
        "told to stop or widen": scores.stops.mean(),
        "of those, gained over the tolerance": scores.gained[scores.stops].mean(),
        "of the others, gained over the tolerance": scores.gained[~scores.stops].mean(),
        "`gain.value` ÷ the real gain": forecast,
        "`gain.upper` holds": scores.holds.mean(),
        "its median, in tolerances": scores.upper.median(),
        "a prediction beats the best by more than the lead": scores.overreaches.mean(),
        "`predict_interval` holds a promising trial": scores.covered.mean(),
        "an idle parameter's interval reaches 1%": scores.idle_held.mean(),
    }
    for more in MORE_OF_TPE:
        numbers[f"against {more} more of TPE, won less lost"] = scores[f"beats_{more}"].mean()
    cells = {label: "" if np.isnan(value) else f"{value:.2f}" for label, value in numbers.items()}
    return {"studies": len(scores)} | cells

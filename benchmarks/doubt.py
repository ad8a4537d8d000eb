"""Importances, comparisons, retuned curves and chances, against the real objective."""

import itertools
import math
import warnings

import numpy as np
import optuna
from optuna.importance import FanovaImportanceEvaluator, PedAnovaImportanceEvaluator

import optuna_pdp
from benchmarks.landscapes.judge import rows_of, scored, show_means
from benchmarks.landscapes.landscape import positions
from benchmarks.measure import header, row, timed

SIZES = {"TPE, 40": 40, "TPE, 150": 150}
PEERS = {
    "fANOVA": lambda: FanovaImportanceEvaluator(seed=0),
    "PED-ANOVA": PedAnovaImportanceEvaluator,
}


def run(options):
    scores = scored(importances, SIZES, options)
    for among in ("space", "best"):
        labels = {"Our error": "error", **{peer: peer for peer in PEERS}}
        labels |= {"Intervals hold": "held", "Width": "width"}
        show_means(scores, f"Among: {among}", {k: f"{among} {v}" for k, v in labels.items()})
    labels = {"Gain held": "gain", "Contributions held": "parts", "Largest is right": "top"}
    show_means(scored(comparison, SIZES, options), "Best against first", labels)
    labels = {"Error of `retuned`": "retuned", "Of the plain curve": "plain", "Band holds": "held"}
    show_means(scored(retuned, SIZES, options), "Study", labels)
    calibration(scored(chances, SIZES, options, n_seeds=10))
    noise_alone(1 if options.quick else 60)
    times([10] if options.quick else [10, 30, 100])


def moved(rows, column, grid):
    copies = np.repeat(rows[None], len(grid), axis=0)
    copies[:, :, column] = np.asarray(grid)[:, None]
    return copies.reshape(-1, rows.shape[1])


def true_shares(land, rows):
    variances = []
    for column, size in enumerate(land.sizes):
        grid = (np.arange(8) + 0.5) * (size - 1) / 8 if land.is_float[column] else range(size)
        variances.append(land(moved(rows, column, grid)).reshape(len(grid), -1).var(axis=0).mean())
    return np.array(variances) / sum(variances)


def holds(estimates, true, slack=0.0):
    pairs = zip(estimates, true, strict=True)
    return np.mean([one.lower - slack <= value <= one.upper + slack for one, value in pairs])


def importances(land, case, seed):
    """An error is half the summed distance from the true shares."""
    study, scores = land.study("tpe", SIZES[case], seed), {}
    model, ranked = optuna_pdp.fit(study), sorted(study.trials, key=lambda t: land.sign * t.value)
    theirs = {
        peer: optuna.importance.get_param_importances(study, evaluator=make())
        for peer, make in PEERS.items()
    }
    best = rows_of(land, ranked[: len(ranked) // 10])
    for among, rows in (("space", land.uniform(2000)), ("best", best)):
        true, ours = true_shares(land, rows), model.importances(among=among)
        found = [ours[name] for name in land.params]
        for who, shares in {"error": {k: v.value for k, v in ours.items()}, **theirs}.items():
            scores[f"{among} {who}"] = np.abs([shares[n] for n in land.params] - true).sum() / 2
        scores[f"{among} held"] = holds(found, true, slack=0.01)
        scores[f"{among} width"] = np.mean([one.upper - one.lower for one in found])
    return scores


def true_contributions(land, start, end):
    """Shapley values, by their definition."""
    n = len(start)
    sets = np.array(list(itertools.product([False, True], repeat=n)))
    gains = dict(zip(map(tuple, sets), -land.sign * land(np.where(sets, end, start)), strict=True))
    parts = np.zeros(n)
    for without, column in itertools.product(sets, range(n)):
        if not without[column]:
            added = gains[tuple(without | (np.arange(n) == column))] - gains[tuple(without)]
            parts[column] += added / (n * math.comb(n - 1, without.sum()))
    return parts


def comparison(land, case, seed):
    study = land.study("tpe", SIZES[case], seed)
    pair = (study.trials[0], study.best_trial)
    found = optuna_pdp.fit(study).compare(*pair)
    if not found.contributions:
        return {}
    by_name = dict(zip(land.params, true_contributions(land, *rows_of(land, pair)), strict=True))
    true = [by_name[name] for name in found.contributions]
    return {
        "gain": holds([found.gain], [sum(true)], slack=1e-9),
        "parts": holds(found.contributions.values(), true),
        "top": float(np.argmax(true) == 0),
    }


def best_of_each(land, rows, column, grid):
    losses = land.sign * land(moved(rows, column, grid)).reshape(len(grid), -1)
    return land.sign * losses.min(axis=1)


def retuned(land, case, seed):
    """Against the best true value over the trials' other settings, in the landscape's spread."""
    study = land.study("tpe", SIZES[case], seed)
    model, x, errors, held = optuna_pdp.fit(study), rows_of(land, study.trials), [], []
    for column, name in enumerate(land.params):
        curves = [
            model.partial_dependence(name, n_grid=8, average_over=a) for a in ("retuned", "trials")
        ]
        true = best_of_each(land, x, column, positions(curves[0].grid[0]))
        errors.append([np.mean((curve.mean - true) ** 2) for curve in curves])
        held.append(np.mean((curves[0].lower <= true) & (true <= curves[0].upper)))
    ours, plain = np.sqrt(np.mean(errors, axis=0)) / land(land.uniform(4000)).std()
    return {"retuned": ours, "plain": plain, "held": np.mean(held)}


def chances(land, case, seed):
    """The favourite's chance, and whether it is best: with the others' settings as in the trials,
    and with any."""
    study, found = land.study("tpe", SIZES[case], seed), []
    model = optuna_pdp.fit(study)
    ranges = model.good_ranges()
    for column, name in enumerate(land.params):
        if len(odds := ranges[name].chances or {}) > 1:
            tried = rows_of(land, study.trials)
            bests = [
                land.sign * best_of_each(land, rows, column, positions(odds))
                for rows in (tried, np.vstack([tried, land.uniform(5000)]))
            ]
            nearly = bests[1][0] <= bests[1].min() + model.tolerance
            found.append((max(odds.values()), *(best[0] <= best.min() for best in bests), nearly))
    return {"found": found}


def calibration(scores):
    found = np.array([one for each in scores.found for one in each]).reshape(-1, 4)
    truths = ("Best among tried", "Best anywhere", "Or within the tolerance")
    header("Favourite's chance", "Cases", "Mean chance", *truths)
    for label, low, high in (("below 0.6", 0, 0.6), ("0.6 to 0.9", 0.6, 0.9), ("from 0.9", 0.9, 2)):
        if len(part := found[(low <= found[:, 0]) & (found[:, 0] < high)]):
            row(label, len(part), *(f"{mean:.2f}" for mean in part.mean(axis=0)))
    print()


def study_of(function, n_params, n_trials, seed, sampler=optuna.samplers.RandomSampler):
    study = optuna.create_study(sampler=sampler(seed=seed))
    study.optimize(
        lambda t: function(np.array([t.suggest_float(f"x{i}", 0, 1) for i in range(n_params)])),
        n_trials,
    )
    return study


def noise_alone(n_studies):
    sure = []
    for seed in range(n_studies):
        noise = np.random.default_rng(1000 + seed).normal
        study = study_of(lambda x, noise=noise: noise(), 4, 60, seed, optuna.samplers.TPESampler)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sure.append(optuna_pdp.fit(study).compare(0, study.best_trial).gain.lower > 0)
    print(f"Pure noise: {sum(sure)} of {n_studies} gains of the best trial are called sure.\n")


def times(dimensions):
    def checked():
        model = optuna_pdp.fit(study)
        return model.cv_r2, model

    calls = {
        "importances": lambda model: model.importances(),
        "among the best": lambda model: model.importances(among="best"),
        "compare": lambda model: model.compare(0),
        "good_ranges": lambda model: model.good_ranges(),
        "promising_trials": lambda model: model.promising_trials(),
    }
    header("300 trials of", "Fit and R², s", *(f"`{name}` ÷ that" for name in calls))
    for n_params in dimensions:
        weights = 1 / np.arange(1, n_params + 1)
        study = study_of(lambda x, weights=weights: weights @ (x - 0.3) ** 2, n_params, 300, 0)
        checked()[1].summary()  # first-use imports
        seconds, ratios = timed(checked, 3)[0], []
        for call in calls.values():
            model = checked()[1]
            ratios.append(timed(lambda call=call, model=model: call(model), 1)[0] / seconds)
        row(f"{n_params} parameters", f"{seconds:.2f}", *(f"{ratio:.2f}" for ratio in ratios))

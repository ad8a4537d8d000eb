"""How often the detectors of a study's shape speak up on ordinary studies, and what that costs."""

import itertools
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import optuna

import optuna_pdp
from benchmarks.functions import FUNCTIONS, parameter_names
from benchmarks.landscapes.judge import landscapes
from benchmarks.measure import header, row
from optuna_pdp._data.distributions import BOUNDED, BRANCHED, GRID, UNEXPLAINED
from optuna_pdp._data.notes import PENALTY
from optuna_pdp._data.outcomes import (
    CUT_BY_A_SCHEDULER,
    LEFT_RUNNING,
    OVER_BUDGET,
    PRUNED_WITHOUT_REPORT,
)
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.trials import read_trials
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.drift import CHANGED, CHANGED_IN_A_POOL, CONFOUNDED
from optuna_pdp._preprocessing.pilot import FORGOTTEN_LOG
from optuna_pdp._preprocessing.rounds import STUDIES_DIFFER
from optuna_pdp._preprocessing.transform import CAPPED

SAMPLERS = {
    "TPE": optuna.samplers.TPESampler,
    "CMA-ES": lambda seed: optuna.samplers.CmaEsSampler(seed=seed, warn_independent_sampling=False),
    "NSGA-II": lambda seed: optuna.samplers.NSGAIISampler(population_size=20, seed=seed),
    "random": optuna.samplers.RandomSampler,
}
ALARMS = {CHANGED, CONFOUNDED, GRID, BRANCHED, BOUNDED, UNEXPLAINED, FORGOTTEN_LOG, PENALTY, CAPPED}
PRUNERS = {
    "median pruner": optuna.pruners.MedianPruner,
    "Hyperband": optuna.pruners.HyperbandPruner,
    "Hyperband with a bootstrap": lambda: optuna.pruners.HyperbandPruner(1, 30, bootstrap_count=2),
    "a threshold for good enough": lambda: optuna.pruners.ThresholdPruner(lower=0.26),
    "Wilcoxon pruner": optuna.pruners.WilcoxonPruner,
}
ENDINGS = (*PRUNERS, "patience", "epochs as a parameter", "patience and median pruner")


def run(options):
    names = [*FUNCTIONS, *range(len(landscapes(options.landscapes)))]
    cases = list(itertools.product(SAMPLERS, names, (40, 100, 250), [options.landscapes]))
    with ProcessPoolExecutor() as pool:
        found = list(pool.map(_alarms, cases[:1] if options.quick else cases))
    header("Sampler", "Studies", "With a wrong note")
    for sampler in SAMPLERS:
        own = [notes for case, notes in zip(cases, found, strict=False) if case[0] == sampler]
        row(sampler, len(own), sum(map(bool, own)))
    for case, notes in zip(cases, found, strict=False):
        for note in notes:
            print(*case[:3], note)
    print()
    cases = list(itertools.product(ENDINGS, range(1 if options.quick else 24)))
    with ProcessPoolExecutor() as pool:
        misread = list(pool.map(is_misread, *zip(*cases, strict=True)))
    header("Runs end by", "Studies", "Misread")
    for ending in ENDINGS:
        own = [wrong for case, wrong in zip(cases, misread, strict=True) if case[0] == ending]
        row(ending, len(own), sum(own))
    print()
    places = range(len(landscapes(options.landscapes)))
    cases = list(itertools.product(places, range(24), [options.landscapes]))
    with ProcessPoolExecutor() as pool:
        told_apart = list(pool.map(_are_told_apart, cases[:1] if options.quick else cases))
    header("Pairs of restarts", "Said to differ")
    row(len(told_apart), sum(told_apart))


def _are_told_apart(case):
    """Whether two studies of one landscape, pooled, get a note that their objectives differ."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    place, seed, folder = case
    land = landscapes(folder)[place]
    n_trials = (20, 50, 100)[seed % 3]
    first = land.study(("tpe", "random")[seed % 2], n_trials, 1000 + seed)
    second = land.study("tpe", n_trials, 2000 + seed)
    notes = optuna_pdp.fit([first, second])._target_model.notes
    return any(note.kind in (STUDIES_DIFFER, CHANGED_IN_A_POOL) for note in notes)


def _alarms(case):
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, name, n_trials, folder = case
    land = None if name in FUNCTIONS else landscapes(folder)[name]
    direction = "maximize" if land and land.sign < 0 else "minimize"
    study = optuna.create_study(sampler=SAMPLERS[sampler](seed=n_trials), direction=direction)
    if land:
        land.seed_noise(n_trials)
    study.optimize(land.objective if land else _objective(FUNCTIONS[name], n_trials), n_trials)
    notes = optuna_pdp.fit(study)._target_model.notes
    # That landscape's runs do diverge, and some return a penalty.
    alarms = ALARMS - {PENALTY, CAPPED} if land and land.name.endswith("mse") else ALARMS
    return [str(note) for note in notes if note.kind in alarms]


def _objective(function, n_trials):
    """Without noise at 100 trials."""
    rng, noise = np.random.default_rng(0), 0.05 * function.deviation() * (n_trials != 100)

    def objective(trial):
        x = [trial.suggest_float(name, 0, 1) for name in parameter_names(function.n_active + 2)]
        return float(function(np.array([x]))[0] + noise * rng.normal())

    return objective


def is_misread(ending, seed):
    """Whether any trial of an ordinary training study is taken for other than its state says."""

    def objective(trial):
        lr, width = trial.suggest_float("lr", 1e-4, 1, log=True), trial.suggest_int("width", 8, 256)
        level = 0.2 + 0.05 * (np.log10(lr) + 2) ** 2 + 2 / width
        epochs = trial.suggest_int("epochs", 5, 30) if "epochs" in ending else 30
        values = []
        for step in range(epochs):
            learnt = 0.0 if "Wilcoxon" in ending else np.exp(-step * (0.1 + lr**0.3))
            values.append(level + learnt + noise * rng.normal())
            trial.report(values[-1], step)
            if trial.should_prune():
                raise optuna.TrialPruned
            if "patience" in ending and step - np.argmin(values) >= 3:
                return min(values)
        return float(np.mean(values)) if "Wilcoxon" in ending else values[-1]

    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rng, noise = np.random.default_rng(seed), (0.003, 0.01, 0.05)[seed % 3]
    pruner = PRUNERS.get(ending.removeprefix("patience and "))
    study = optuna.create_study(
        study_name=f"study {seed}",  # Hyperband deals out its brackets by this.
        sampler=SAMPLERS[("TPE", "random")[seed % 2]](seed=seed),
        pruner=(pruner or optuna.pruners.NopPruner)(),
    )
    study.optimize(objective, (40, 80, 150, 80)[seed % 4])
    notes = read_trials(Snapshot.of(study), FitOptions()).notes
    return any(
        note.kind in (CUT_BY_A_SCHEDULER, LEFT_RUNNING, OVER_BUDGET, PRUNED_WITHOUT_REPORT)
        for note in notes
    )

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

SAMPLERS = {
    "TPE": optuna.samplers.TPESampler,
    "CMA-ES": lambda seed: optuna.samplers.CmaEsSampler(seed=seed, warn_independent_sampling=False),
    "NSGA-II": lambda seed: optuna.samplers.NSGAIISampler(population_size=20, seed=seed),
    "random": optuna.samplers.RandomSampler,
}
ALARMS = ("latest trials", "cannot tell whether", "as on a grid", "range", "Only comb", "penalty")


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


def _alarms(case):
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, name, n_trials, folder = case
    land = None if name in FUNCTIONS else landscapes(folder)[name]
    direction = "maximize" if land and land.sign < 0 else "minimize"
    study = optuna.create_study(sampler=SAMPLERS[sampler](seed=n_trials), direction=direction)
    study.optimize(land.objective if land else _objective(FUNCTIONS[name], n_trials), n_trials)
    notes = map(str, optuna_pdp.fit(study)._analysis.fitted.notes)
    # That landscape's diverged runs do return a penalty.
    alarms = ALARMS[:-1] if land and land.name.endswith("mse") else ALARMS
    return [note for note in notes if any(alarm in note for alarm in alarms)]


def _objective(function, n_trials):
    """Without noise at 100 trials."""
    rng, noise = np.random.default_rng(0), 0.05 * function.deviation() * (n_trials != 100)

    def objective(trial):
        x = [trial.suggest_float(name, 0, 1) for name in parameter_names(function.n_active + 2)]
        return float(function(np.array([x]))[0] + noise * rng.normal())

    return objective

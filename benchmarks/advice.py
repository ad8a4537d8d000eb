"""Each piece of advice, checked by running the real objective."""

import numpy as np
import optuna

import optuna_pdp
from benchmarks.landscapes.judge import (
    distance,
    geometric_mean,
    judge,
    rows_of,
    run_promising,
    scored,
    show_means,
)
from benchmarks.landscapes.landscape import averaged, positions
from benchmarks.measure import timed

SIZES = {"TPE, 40": 40, "TPE, 150": 150}
CALLS = ("recommend", "promising_trials", "next_search_space", "clarifying_trials")
NOISE = 0.15  # a share of the range between the landscape's quartiles


def run(options):
    def section(score, cases, title, columns, **arguments):
        show_means(scored(score, cases, options, **arguments), title, columns)

    every = {"wanted": lambda land: True}
    ranks = {
        "True rank of `recommend`, %": "rank",
        "Of the best trial, %": "best",
        "New runs in its interval": "held",
    }
    cases = [f"{size}{noise}" for noise in ("", ", noisy") for size in SIZES]
    section(recommendation, cases, "Study", ranks, n_seeds=15, **every)
    spaces = {"Keeps a top-0.1% point": "keeps", "Volume": "volume", "With all choices": "default"}
    section(next_space, SIZES, "Study", spaces, **every)
    errors = {
        "Error left after 20 of ours": lambda s: geometric_mean(s.ours / s.before),
        "After 20 random ones": lambda s: geometric_mean(s.random / s.before),
    }
    section(clarify, SIZES, "Study", errors)
    shares = {
        "Truly fine": lambda s: s.fine.sum() / s.inside.sum(),
        "Cost over twice the tolerance": lambda s: s.costly.sum() / s.inside.sum(),
        "Fine values held": lambda s: s.fine.sum() / s.all_fine.sum(),
    }
    section(leeway, SIZES, "Leeway", shares)
    distances = {"20 more of TPE": "tpe_20", "40 more": "tpe_40", "Two rounds of ten": "ours"}
    section(
        promising, ["TPE, 40"], "Distance from the optimum after", distances, n_seeds=15, **every
    )
    section(times, SIZES, "Time ÷ fit and R²", {f"`{call}`": call for call in CALLS}, n_seeds=1)


def rank(land, params):
    """The percentage of the space that is truly better."""
    losses = land.sign * land(land.uniform(40_000, seed=1))
    return 100 * np.mean(losses < land.sign * land(land.rows([params]))[0])


def recommendation(land, case, seed):
    rng, is_noisy = np.random.default_rng(seed), case.endswith("noisy")
    noise = is_noisy * NOISE * land.quartile_range
    study = land.study("tpe", 0, seed)
    n_trials = SIZES[case.removesuffix(", noisy")]
    study.optimize(lambda trial: land.objective(trial) + noise * rng.normal(), n_trials)
    chosen = optuna_pdp.fit(study).recommend()
    runs = land(land.rows([chosen.params])) + noise * rng.normal(size=1000)
    held = np.mean((chosen.lower <= runs) & (runs <= chosen.upper))
    return {"rank": rank(land, chosen.params), "best": rank(land, study.best_params), "held": held}


def next_space(land, case, seed):
    model, points = optuna_pdp.fit(land.study("tpe", SIZES[case], seed)), land.uniform(40_000, 1)

    def inside(space):
        kept = np.ones(len(points), dtype=bool)
        for name, box in space.items():
            at, choices = points[:, land.params.index(name)], getattr(box, "choices", None)
            kept &= (
                np.isin(at, positions(choices)) if choices else (box.low <= at) & (at <= box.high)
            )
        return kept

    smallest, losses = inside(model.next_search_space(widen=False)), land.sign * land(points)
    keeps = (smallest & (losses <= np.quantile(losses, 0.001))).any()
    default = inside(model.next_search_space()).mean()
    return {"keeps": float(keeps), "volume": smallest.mean(), "default": default}


def clarify(land, case, seed):
    study = land.study("tpe", SIZES[case], seed)
    model = optuna_pdp.fit(study)
    errors = {"before": judge(land, model, rows_of(land, study.trials))["error"]}
    for name, points in (("ours", model.clarifying_trials(20)), ("random", [])):
        sampler = optuna.samplers.RandomSampler(seed + 99)
        longer = optuna.create_study(direction=study.direction, sampler=sampler)
        longer.add_trials(study.trials)
        for point in points:
            longer.enqueue_trial(point)
        longer.optimize(land.objective, n_trials=20)
        errors[name] = judge(land, optuna_pdp.fit(longer), rows_of(land, longer.trials))["error"]
    return errors


def leeway(land, case, seed):
    """Counts the values that each parameter of the recommendation may take, alone."""
    model = optuna_pdp.fit(land.study("tpe", SIZES[case], seed))
    chosen, tolerance = model.recommend(), model.tolerance
    row, inside, costs = land.rows([chosen.params]), [], []
    for column, name in enumerate(land.params):
        top, free = land.sizes[column] - 1, chosen.leeway[name]
        grid = np.linspace(0, top, 21 if land.is_float[column] else top + 1)
        grid = grid[grid != row[0, column]]
        inside += list(
            np.isin(grid, positions(free.choices))
            if free.choices
            else (free.low <= grid) & (grid <= free.high)
        )
        costs += list(land.sign * (averaged(land, row, column, grid) - land(row)) / tolerance)
    held = np.array(costs)[inside]
    counts = {"fine": held <= 1, "costly": held > 2, "all_fine": np.array(costs) <= 1}
    return {"inside": len(held), **{name: np.sum(flags) for name, flags in counts.items()}}


def promising(land, case, seed):
    study, found = land.study("tpe", SIZES[case], seed), {}
    ours = optuna.create_study(direction=study.direction)
    ours.add_trials(study.trials)
    for name in ("tpe_20", "tpe_40"):
        study.optimize(land.objective, n_trials=20)
        found[name] = distance(land, study)
    for _ in range(2):
        run_promising(land, ours)
    return {**found, "ours": distance(land, ours)}


def times(land, case, seed):
    def checked():
        model = optuna_pdp.fit(study)
        return model.cv_r2, model

    study = land.study("tpe", SIZES[case], seed)
    checked()[1].summary()  # first-use imports
    seconds = timed(checked, 3)[0]
    return {call: timed(getattr(checked()[1], call), 1)[0] / seconds for call in CALLS}

"""Each piece of advice, checked by running the real objective."""

import numpy as np
import optuna

import optuna_pdp
from benchmarks.landscapes.judge import geometric_mean, judge, rows_of, scored, show
from benchmarks.landscapes.landscape import averaged, positions
from benchmarks.measure import timed

SIZES = {"TPE, 40": 40, "TPE, 150": 150}
NOISE = 0.15  # a share of the range between the landscape's quartiles


def run(options):
    def section(score, cases, title, columns, **arguments):
        means = {
            label: name if callable(name) else lambda s, name=name: s[name].mean()
            for label, name in columns.items()
        }
        show(scored(score, cases, options, **arguments), title, means)

    every = {"wanted": lambda land: True}
    ranks = {
        "True rank of `recommend`, %": "rank",
        "Of the best trial, %": "best",
        "New runs in its interval": "held",
    }
    cases = [f"{size}{noise}" for noise in ("", ", noisy") for size in SIZES]
    section(recommendation, cases, "Study", ranks, **every)
    spaces = {"Keeps a top-0.1% point": "keeps", "Volume": "volume", "With all choices": "default"}
    section(next_space, SIZES, "Study", spaces, **every)
    errors = {
        "Error left after 20 of ours": lambda s: geometric_mean(s.ours / s.before),
        "After 20 random ones": lambda s: geometric_mean(s.random / s.before),
    }
    section(clarify, SIZES, "Study", errors)
    outcomes = {
        "40 more in our space, rank %": "ours",
        "40 more in the old, rank %": "old",
        "Share won": "won",
        "Share lost": "lost",
    }
    section(narrowing, ("the same study", "a new study"), "In", outcomes, n_seeds=20, **every)
    retunings = {
        "Error of `retuned`": "retuned",
        "Of the plain curve in its place": "plain",
        "Coverage": "coverage",
    }
    section(retuned, SIZES, "Study", retunings)
    calls = ("recommend", "next_search_space", "clarifying_trials")
    section(times, SIZES, "Time ÷ fit and R²", {f"`{call}`": call for call in calls}, n_seeds=1)


def rank(land, params):
    """The percentage of the space that is truly better."""
    losses = land.sign * land(land.uniform(40_000, seed=1))
    return 100 * np.mean(losses < land.sign * land(land.rows([params]))[0])


def recommendation(land, case, seed):
    rng, is_noisy = np.random.default_rng(seed), case.endswith("noisy")
    noise = is_noisy * NOISE * np.ptp(np.percentile(land(land.uniform(4000)), [25, 75]))
    direction = "minimize" if land.sign > 0 else "maximize"
    study = optuna.create_study(direction=direction, sampler=optuna.samplers.TPESampler(seed=seed))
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


def narrowing(land, case, seed):
    """A landscape ends at its table, so bounds are not moved out."""
    study, old = (land.study("tpe", n_trials, seed) for n_trials in (40, 80))
    model = optuna_pdp.fit(study)
    space = model.next_search_space(widen=False)
    if case == "a new study":
        later = land.study("tpe", 0, seed)
    else:  # Its choices cannot change.
        later = study
        space = model.next_search_space() | {k: v for k, v in space.items() if hasattr(v, "low")}
    for _ in range(40):
        trial = later.ask(space)
        later.tell(trial, land(land.rows([trial.params]))[0])
    best = min(study.best_trial, later.best_trial, key=lambda trial: land.sign * trial.value)
    gain = land.sign * (old.best_value - best.value)
    ranks = {"ours": rank(land, best.params), "old": rank(land, old.best_params)}
    return {**ranks, "won": float(gain > 0), "lost": float(gain < 0)}


def retuned(land, case, seed):
    """Against the best true value over the trials' other settings, in the landscape's spread."""
    study = land.study("tpe", SIZES[case], seed)
    model, x, errors = optuna_pdp.fit(study), rows_of(land, study.trials), []
    held = []
    for column, name in enumerate(land.params):
        curves = [
            model.partial_dependence(name, n_grid=8, average_over=a) for a in ("retuned", "trials")
        ]
        each = [averaged(land, row[None], column, positions(curves[0].grid[0])) for row in x]
        true = land.sign * np.min(land.sign * np.array(each), axis=0)
        errors.append([np.mean((curve.mean - true) ** 2) for curve in curves])
        held.append(np.mean((curves[0].lower <= true) & (true <= curves[0].upper)))
    ours, plain = np.sqrt(np.mean(errors, axis=0)) / land(land.uniform(4000)).std()
    return {"retuned": ours, "plain": plain, "coverage": np.mean(held)}


def times(land, case, seed):
    def checked():
        model = optuna_pdp.fit(study)
        return model.cv_r2, model

    study = land.study("tpe", SIZES[case], seed)
    checked()[1].summary()  # first-use imports
    seconds = timed(checked, 3)[0]
    calls = ("recommend", "next_search_space", "clarifying_trials")
    return {call: timed(getattr(checked()[1], call), 1)[0] / seconds for call in calls}

"""The default curves, band and verdict on real landscapes."""

from sklearn.ensemble import RandomForestRegressor

import optuna_pdp
from benchmarks.landscapes.judge import geometric_mean, judge, rows_of, scored, show
from benchmarks.measure import header, row

CASES = {"random, 100": ("random", 100), "TPE, 150": ("tpe", 150), "TPE, 40": ("tpe", 40)}


def run(options):
    scores = scored(_score, CASES, options)
    columns = {
        "Coverage": lambda s: s.coverage.mean(),
        "On the worst landscape": lambda s: s.coverage.min(),
        "Interval score": lambda s: geometric_mean(s.interval),
        "Error ÷ a forest's": lambda s: geometric_mean(s.error / s.rival),
    }
    show(scores, "Sampler, trials", columns)
    show(scores.assign(case=scores.landscape), "Landscape", columns)
    header("Trust", "Studies", "Mean error", "Largest error")
    for verdict, errors in scores.groupby("verdict").error:
        row(verdict, len(errors), f"{errors.mean():.3f}", f"{errors.max():.3f}")


def _score(land, case, seed):
    study = land.study(*CASES[case], seed)
    x, model = rows_of(land, study.trials), optuna_pdp.fit(study)
    forest = RandomForestRegressor(random_state=0).fit(x, [t.value for t in study.trials])
    return {**judge(land, model, x, forest.predict), "verdict": model.trust}

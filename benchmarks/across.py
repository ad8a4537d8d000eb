"""One setting for several data sets: how good it is, whether its costs hold, and how long it takes.

A setting's *share* is the fraction of random settings that truly beat it, averaged over the data
sets. The baseline is the best trial of one study, averaged over the studies that it may come from.
"""

import warnings

import numpy as np
import optuna
from sklearn.exceptions import ConvergenceWarning

import optuna_pdp
from benchmarks.functions import friedman_data, study_of
from benchmarks.measure import duration, header, row, timed
from benchmarks.training import objectives

N_TRIALS = 50
_CLASSIFICATION = ("digits", "breast_cancer", "wine", "parity")
DATA_SETS_BY_KIND = {
    objectives.svc: _CLASSIFICATION,
    objectives.svr: ("friedman", "diabetes", "wine", "parity"),
    objectives.boosting: ("breast_cancer", "diabetes", "friedman", "parity"),
    objectives.network: _CLASSIFICATION,
    objectives.linear: _CLASSIFICATION,
    objectives.trees: ("diabetes", "friedman", "wine", "breast_cancer"),
}


def run(options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", UserWarning)  # of left-out studies, and of clipped batches
        _quality(options.quick)
    print()
    _scaling(options.quick)


def _quality(is_quick):
    kinds = [objectives.svr] if is_quick else list(DATA_SETS_BY_KIND)
    n_seeds = 1 if is_quick else 4
    n_random = 10 if is_quick else 200
    header("Kind", "Common setting", "One study's best", "Ratio", "Left out", "Costs that hold")
    all_scores = []
    for kind in kinds:
        data_sets = DATA_SETS_BY_KIND[kind][: 2 if is_quick else None]
        family = {data: kind(data) for data in data_sets}
        random_losses = {data: _random_losses(family[data], n_random) for data in family}
        scores = [_score(family, random_losses, seed) for seed in range(n_seeds)]
        _print_scores(kind.__name__, scores)
        all_scores += scores
    _print_scores("all", all_scores)


def _print_scores(name, scores):
    common = np.mean([score["common"] for score in scores])
    baseline = np.mean([score["baseline"] for score in scores])
    n_left_out = sum(score["n_left_out"] for score in scores)
    holds = [held for score in scores for held in score["holds"]]
    ratio = f"{common / baseline:.2f}" if baseline else ""
    row(
        name, f"{common:.1%}", f"{baseline:.1%}", ratio, n_left_out, f"{sum(holds)} of {len(holds)}"
    )


def _loss(objective, params):
    return objective.sign * float(objective.train(params)[-1])


def _random_losses(objective, n_settings):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=1))
    return np.array(
        [_loss(objective, study.ask(objective.space).params) for _ in range(n_settings)]
    )


def _score(family, random_losses, seed):
    """Run a study of TPE on each data set, and judge the common setting by real runs."""

    def share_of(params):
        return np.mean(
            [np.mean(random_losses[data] < _loss(family[data], params)) for data in family]
        )

    studies = {}
    for number, (data, objective) in enumerate(family.items()):
        studies[data] = objective.new_study(seed=len(family) * seed + number)
        studies[data].optimize(objective, n_trials=N_TRIALS)
    model = optuna_pdp.fit_across(studies.values())
    common = model.recommend()

    holds = []
    for data, study in studies.items():
        if study.study_name in common.costs:
            own_params = model.models[study.study_name].recommend().params
            true_cost = _loss(family[data], common.params) - _loss(family[data], own_params)
            cost = common.costs[study.study_name]
            holds.append(cost.lower <= true_cost <= cost.upper)
    return {
        "common": share_of(common.params),
        "baseline": np.mean([share_of(study.best_params) for study in studies.values()]),
        "n_left_out": len(studies) - len(model.models),
        "holds": holds,
    }


def _scaling(is_quick):
    few, many = (1, 2) if is_quick else (4, 40)
    x, y = friedman_data(many * N_TRIALS, 5)
    parts = np.split(np.arange(len(y)), many)
    studies = [study_of(x[part], y[part]) for part in parts]
    header("Work", f"{few} studies", f"{many}", "Ratio")
    for name, work in (("fit and common setting", _recommend), ("fit, summary and plots", _all)):
        work(studies[:1])  # first-use imports
        # Every study is timed in both, since some take longer to fit than others.
        groups = [studies[start : start + few] for start in range(0, many, few)]
        of_few = np.mean([timed(lambda g=group, work=work: work(g), 1)[0] for group in groups])
        of_many = timed(lambda work=work: work(studies), 1)[0]
        row(name, duration(of_few), duration(of_many), f"{of_many / of_few:.1f}×")


def _recommend(studies):
    optuna_pdp.fit_across(studies).recommend()


def _all(studies):
    model = optuna_pdp.fit_across(studies)
    model.summary()
    optuna_pdp.plot_pdp(model)
    optuna_pdp.plot_importances(model)

"""The outlook's forecast, its advice to stop and its pruned trials, against what then happens."""

import optuna
from sklearn.metrics import roc_auc_score

import optuna_pdp
from benchmarks.landscapes.judge import distance, has_curves, rows_of, run_promising, scored
from benchmarks.measure import header, row


def run(options):
    scores = scored(forecast, [20, 40, 80, 140], options, lambda land: True, n_seeds=3)
    stopped, can_rank = scores[scores.stops], scores.gained.nunique() > 1
    header("Forecast", "Result")
    row("studies", len(scores))
    row("its upper end holds", f"{scores.holds.mean():.3f}")
    row("its median upper end", f"{scores.upper.median():.3f}")
    row("told to stop", len(stopped))
    row("of those, gained over the tolerance", stopped.gained.sum())
    for name, ranks in (("the forecast", scores.forecast), ("waiting", -scores.waited)):
        row(f"AUC of {name}", f"{roc_auc_score(scores.gained, ranks):.3f}" if can_rank else "")
    print()
    scores = scored(pruner, ["median", "hyperband"], options, has_curves, n_seeds=6)
    if len(scores):
        header("Studies", "A pruned trial would have won", "We name one", "`refine`", "TPE")
        distances = (f"{scores[name].mean():.3f}" for name in ("refined", "tpe"))
        row(len(scores), scores.lost.sum(), scores.named.sum(), *distances)


def forecast(land, n_trials, seed):
    """Sizes are in ranges between the landscape's quartiles."""
    study = land.study("tpe", n_trials, seed)
    model, before, gains = optuna_pdp.fit(study), distance(land, study), []
    outlook, waited = model.outlook(10), n_trials - study.best_trial.number
    for _ in range(2):
        run_promising(land, study)
        gains.append((before - distance(land, study)) * land.quartile_range)
    return {
        "holds": gains[0] <= outlook.gain.upper + 1e-12,
        "upper": outlook.gain.upper / land.quartile_range,
        "stops": outlook.action == "stop",
        "gained": gains[1] > model.tolerance,
        "forecast": outlook.gain.value / model.tolerance,
        "waited": waited,
    }


def pruner(land, kind, seed):
    """After 60 trials: twenty of `refine`, or as many steps of TPE with its pruner."""

    def objective(trial):
        return land.objective(trial, prunes=True)

    study = land.study("tpe", 60, seed, kind)
    wins = land.sign * (land(rows_of(land, study.trials)) - study.best_value) < -1e-12
    named = list(optuna_pdp.fit(study).outlook().pruned)
    ours = optuna.create_study(direction=study.direction, pruner=study.pruner)
    ours.add_trials(study.trials)
    optuna_pdp.refine(ours, objective, n_trials=20)
    while sum(len(trial.intermediate_values) for trial in study.trials[60:]) < 20 * len(land.steps):
        study.optimize(objective, n_trials=1)
    distances = {"refined": distance(land, ours), "tpe": distance(land, study)}
    return {"lost": wins.any(), "named": wins[named].any(), **distances}

"""Ways of recording the same study, none of which may change an answer."""

import functools
import itertools
import math

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

import optuna_pdp
from tests import studies

pytestmark = pytest.mark.filterwarnings("ignore:The .* may mean nothing")

FEATURES = ("magnitudes", "noise", "branch", "pruned", "crashes", "penalty", "diverged", "limit")


def generated(features, seed):
    """A study that combines these features."""
    rng = np.random.default_rng(seed)

    def objective(trial):
        lr, size = trial.suggest_float("lr", 1e-5, 1, log=True), trial.suggest_int("size", 1, 12)
        kind = trial.suggest_categorical("kind", ["a", "b", "c"])
        value = 0.3 * (math.log10(lr) + 3.2) ** 2 + 1 / size + 0.7 * (kind == "b")
        if "branch" in features and kind == "c":
            value += trial.suggest_float("extra", -0.5, 0.5)
        value += 0.1 * rng.normal() * ("noise" in features)
        value = 10 ** (1.5 * value) if "magnitudes" in features else value + 2
        if "limit" in features:
            trial.storage.set_trial_system_attr(trial._trial_id, "constraints", [size - 9.5])
        if "crashes" in features and size == 1 + 2 * (kind == "a"):
            raise ArithmeticError
        if "penalty" in features and lr > 0.3:
            return 1e30
        if "diverged" in features and trial.number == 17:
            return 1e20
        for step in range(4 * ("pruned" in features)):
            trial.report(value * (1 + 0.2 * (3 - step)), step)
            if step == 1 and lr < 5e-5:
                raise optuna.TrialPruned
        return value

    return studies.run(objective, 70, sampler=optuna.samplers.RandomSampler(seed))


def copied(study, value=float, name=str, trials=list, **arguments):
    def of(trial):
        return optuna.create_trial(
            state=trial.state,
            value=value(trial.value) if trial.state == TrialState.COMPLETE else None,
            params={name(key): one for key, one in trial.params.items()},
            distributions={name(key): one for key, one in trial.distributions.items()},
            intermediate_values={k: value(v) for k, v in trial.intermediate_values.items()},
            system_attrs=trial.system_attrs,
        )

    copy = optuna.create_study(**arguments)
    copy.add_trials([of(trial) for trial in trials(study.trials)])
    return copy


def backwards(name):
    return {"extra": "z", "kind": "y", "lr": "x", "size": "w"}[name]


def shuffled(trials):
    """A pruner judged each trial against the earlier ones, so none passes a pruned trial."""
    is_pruned = np.array([trial.state == TrialState.PRUNED for trial in trials])
    chance = np.random.default_rng(0).random(len(trials))
    return [trials[index] for index in np.lexsort((chance, ~is_pruned, np.cumsum(is_pruned)))]


# The arguments of `copied`, and the way back to the original values.
RECORDINGS = {
    "maximised": ({"value": lambda v: -v, "direction": "maximize"}, lambda v: -v),
    "scaled": ({"value": lambda v: 37 * v}, lambda v: v / 37),
    "shifted": ({"value": lambda v: v - 300}, lambda v: v + 300),
    "renamed": ({"name": backwards}, np.asarray),
    "shuffled": ({"trials": shuffled}, np.asarray),
    "twice": ({"trials": lambda trials: 2 * trials}, np.asarray),
    "in SQLite": ({"storage": "sqlite://"}, np.asarray),
}


def answers(study, name=str, back=np.asarray):
    """Values of the target; shares; and settings, as places along each range."""
    model = optuna_pdp.fit(study, changes="ignore")
    names = [n for n in ("extra", "kind", "lr", "size") if name(n) in model.params]
    values, shares, places = {}, {"r2": model.cv_r2}, {}
    chosen, good, total = model.recommend(), model.good_ranges(), model.sobol_indices().total
    values["expected"] = back(np.array([chosen.mean]))
    values["interval"] = np.sort(back(np.array([chosen.lower, chosen.upper])))
    for n in names:
        curve = model.partial_dependence(name(n), n_grid=6)
        values[f"curve {n}"] = back(curve.mean)
        values[f"band {n}"] = np.sort(back(np.array([curve.lower, curve.upper])), axis=0)
        shares[f"total {n}"] = total[name(n)]
        shares[f"importance {n}"] = model.importances()[name(n)].value
        ends = good[name(n)].choices or (good[name(n)].low, good[name(n)].high)
        places[f"good {n}"] = [place(n, end) for end in ends]
        places[f"chosen {n}"] = [place(n, chosen.params.get(name(n), 0))]
    return values, shares, places


def place(name, value):
    scales = {"kind": "abc".find, "lr": lambda v: math.log10(v) / 5, "size": lambda v: v / 12}
    return scales.get(name, float)(value)


@functools.cache
def original(seed):
    """Between them, the seeds combine every two features."""
    features = [f for index, f in enumerate(FEATURES) if seed in COMBINATIONS[index]]
    study = generated(features, seed)
    return features, study, answers(study)


COMBINATIONS = list(itertools.combinations(range(5), 3))


@pytest.mark.slow
@pytest.mark.parametrize("recording", RECORDINGS)
@pytest.mark.parametrize("seed", range(5))
def test_the_answers_stay(seed, recording):
    (arguments, back), (features, study, expected) = RECORDINGS[recording], original(seed)
    if recording == "shifted" and "magnitudes" in features:  # The logarithm depends on zero.
        study = generated([feature for feature in features if feature != "magnitudes"], seed)
        expected = answers(study)
    found = answers(copied(study, **arguments), arguments.get("name", str), back)
    for key, values in expected[0].items():
        np.testing.assert_allclose(found[0][key], values, rtol=0.01, err_msg=key)
    assert found[1] == pytest.approx(expected[1], abs=0.01)
    for key, places in expected[2].items():
        assert found[2][key] == pytest.approx(places, abs=0.01), key


@pytest.mark.parametrize("seed", range(5))
def test_one_more_trial_moves_no_curve_far(seed):
    _, study, (values, shares, _) = original(seed)
    fewer = answers(copied(study, trials=lambda trials: trials[:-1]))
    for key in (key for key in values if key.startswith("curve")):
        np.testing.assert_allclose(np.log(fewer[0][key]), np.log(values[key]), atol=0.5)
    assert fewer[1] == pytest.approx(shares, abs=0.15)

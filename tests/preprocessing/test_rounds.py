"""Whether pooled studies share their objective."""

import pytest

import optuna_pdp
from optuna_pdp._preprocessing.drift import CHANGED_IN_A_POOL
from optuna_pdp._preprocessing.rounds import STUDIES_DIFFER
from tests import studies
from tests.data.rounds import UNTUNED_DECAY, loss, three_rounds, tuned

BENDS = {
    "level": lambda value, params: value - 3,
    "scale": lambda value, params: 1000 * value,
    "optimum": lambda value, params: value + 0.4 - 0.8 * params["share"],
}


@pytest.mark.parametrize("kind", BENDS)
@pytest.mark.parametrize("seed", range(2))
def test_another_objective_is_noted_and_the_results_are_for_the_latest(kind, seed):
    other = tuned("other", seed, n_trials=30, noise=0.01, bend=BENDS[kind])
    later = [tuned(name, seed + 10 * len(name), noise=0.01) for name in ("b", "last")]
    model = optuna_pdp.fit([other, *later])
    assert studies.noted(model)[STUDIES_DIFFER]["boundaries"] == ["other and b"]
    assert any("fit_across" in note for note in model.notes)
    best = model.recommend()
    assert best.study_name != "other"
    assert best.mean == pytest.approx(loss(best.params), abs=0.03)
    assert STUDIES_DIFFER not in studies.noted(optuna_pdp.fit([other, *later], changes="ignore"))


def test_many_small_studies_on_their_own_scales_are_all_told_apart():
    def scaled(power):
        return tuned(f"s{power}", power, n_trials=10, bend=lambda value, _: 10**power * value)

    model = optuna_pdp.fit([scaled(power) for power in range(6)])
    assert len(studies.noted(model)[STUDIES_DIFFER]["boundaries"]) == 5
    assert model.recommend().study_name == "s5"


def test_a_jump_within_the_latest_study_is_found_beside_a_difference():
    trials_run = []

    def jumps(value, params):
        trials_run.append(params)
        return value + 2 * (len(trials_run) > 30)

    first = tuned("first", 0, n_trials=30, bend=BENDS["level"])
    model = optuna_pdp.fit([first, tuned("last", 1, n_trials=60, bend=jumps)])
    assert "last, trial 30" in studies.noted(model)[CHANGED_IN_A_POOL]["how"]
    point = {"rate": 0.01, "share": 0.3}
    assert model.predict(point) == pytest.approx(loss(point) + 2, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.01, 0.1])
@pytest.mark.parametrize("defaults", [None, {"decay": UNTUNED_DECAY}])
def test_ordinary_rounds_raise_no_alarm(noise, defaults):
    for seed in range(8):
        kinds = studies.noted(optuna_pdp.fit(three_rounds(seed, noise=noise), defaults=defaults))
        assert not kinds.keys() & {STUDIES_DIFFER, CHANGED_IN_A_POOL}


def test_the_same_setting_in_a_study_that_differs_is_no_rerun():
    first = studies.of_function(lambda x, y: (x - 0.3) ** 2 + y, "xy", 25, study_name="first")
    last = studies.of_function(lambda x, y: 5 + (x - 0.4) ** 2 + y, "xy", 25, study_name="last")
    model = optuna_pdp.fit([first, last], noise=0)
    best = model.recommend()
    assert (best.lower, best.upper) == (last.best_value, last.best_value)
    assert f"gave {last.best_value:.4g}" in str(model.summary())

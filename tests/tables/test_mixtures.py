"""Shares with a constant sum stay whole."""

import numpy as np
import pandas as pd
import pytest

import optuna_pdp
from optuna_pdp import study_from_table
from optuna_pdp._cli import main
from optuna_pdp._data.mixtures import find_mixtures

SHARES = ["resin", "filler", "fibre"]


def strength(resin, fibre):
    return 40 + 0.3 * resin + 0.01 * resin * fibre


def blends(seed):
    """Rounded, so that some rows miss 100 by a tenth."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(np.round(100 * rng.dirichlet([1, 1, 1], 40), 1), columns=SHARES)
    frame["heat"] = rng.uniform(20, 80, 40)
    return frame.assign(strength=strength(frame.resin, frame.fibre) + rng.normal(0, 0.2, 40))


def model_of(frame, **arguments):
    study = study_from_table(frame, target="strength", direction="maximize", **arguments)
    return optuna_pdp.fit(study)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_every_proposed_run_has_the_total(seed):
    model = model_of(blends(seed))
    runs = [model.recommend().params, *model.promising_trials(8), *model.clarifying_trials(4)]
    runs.append(model.recommend(subject_to={"filler": 30}).params)
    for run in runs:
        assert sum(run[name] for name in SHARES) == pytest.approx(100)
        assert min(run.values()) >= 0
    assert strength(runs[0]["resin"], runs[0]["fibre"]) > 78  # At best 82.25.


def test_the_summary_gives_the_remainder_of_its_setting():
    model = model_of(blends(0))
    assert f"{model.recommend().params['fibre']:.4g} for fibre" in str(model.summary())


def test_a_curve_averages_only_possible_runs():
    frame = blends(0)
    curve = model_of(frame).partial_dependence("resin", ice=True)
    fibre = 100 - np.array(curve.grid[0]) - frame[["filler"]].to_numpy()
    assert np.isnan(curve.ice[fibre < -0.2]).all()
    errors = curve.ice - strength(np.array(curve.grid[0]), fibre)
    assert np.nanmean(np.abs(errors)) < 0.5


def test_a_share_that_is_left_out_is_the_remainder():
    model = model_of(blends(0), params=["resin", "fibre"])
    for run in model.promising_trials(8):
        assert set(run) == {"resin", "fibre"}
        assert sum(run.values()) <= 100


def test_a_blank_share_is_what_the_total_leaves():
    frame = blends(0)
    frame.loc[:9, ["resin", "filler"]] = np.c_[100 - frame.fibre[:10], np.zeros(10)]
    gappy = frame.assign(filler=frame.filler.replace(0, np.nan), fibre=frame.fibre.drop(20))
    study = study_from_table(gappy, target="strength", direction="maximize")
    found = pd.DataFrame([trial.params for trial in study.trials])
    assert np.allclose(found[SHARES], frame[SHARES], atol=0.11)


def test_a_setting_may_leave_the_remainder_out_but_not_miss_the_total():
    model, run = model_of(blends(0)), {"resin": 50, "filler": 20, "heat": 40}
    assert model.predict([run, {**run, "fibre": 30}]) == pytest.approx([70, 70], abs=1)
    with pytest.raises(ValueError, match="must sum to 100"):
        model.predict({**run, "fibre": 80})
    with pytest.raises(ValueError, match="is the remainder"):
        model.partial_dependence("fibre")
    with pytest.raises(ValueError, match="is the remainder"):
        model.recommend(subject_to={"fibre": (0, 20)})


def test_a_rows_number_is_no_remainder_of_a_falling_sweep():
    frame = pd.DataFrame({"Run": range(1, 13), "heat": range(60, 48, -1)})
    model = model_of(frame.assign(strength=(frame.heat - 52) ** 2))
    assert "remainder" not in " ".join(model.notes)


@pytest.mark.slow
def test_the_command_prints_the_remainder(tmp_path, capsys):
    blends(0).to_csv(path := tmp_path / "blends.csv")
    main(["suggest", str(path), "--direction", "strength=max", "--format", "csv", "-n", "2"])
    path.write_text(capsys.readouterr().out)
    assert pd.read_csv(path)[SHARES].sum(axis=1).tolist() == pytest.approx([100, 100])


def test_the_remainder_is_the_last_share_that_can_make_up_for_the_others():
    a, b, salt, x = np.random.default_rng(0).random((4, 30)) * [[40], [40], [1], [1]]
    columns = {"a": a, "water": 100 - a - b - salt, "b": b, "salt": salt, "x": x, "z": 1 - x}
    found = {(m.remainder, m.total): set(m.components) for m in find_mixtures(columns)}
    assert found == {("z", 1): {"x"}, ("b", 100): {"a", "water", "salt"}}


def test_unrelated_columns_are_no_mixture():
    rng = np.random.default_rng(0)
    for n_rows, n_columns, offset in np.ndindex(12, 6, 2):
        for _ in range(3):
            x = 1000 * offset + rng.random((n_columns + 2, n_rows + 6))
            assert find_mixtures(dict(zip("abcdefg", x, strict=False))) == []

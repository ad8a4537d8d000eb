"""In a plain table, a column that may be a result is never taken for a parameter."""

import ast
import itertools

import numpy as np
import optuna
import pandas as pd
import pytest
from scipy.stats import qmc

from optuna_pdp import study_from_table
from optuna_pdp._cli import main


def offered(frame, target="y"):
    """The list to paste, or None if the table was read."""
    try:
        study_from_table(frame, target=target, direction="minimize")
    except ValueError as error:
        return ast.literal_eval(str(error).partition("params=")[2])
    return None


def sample(seed, n_rows=40):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((n_rows, 3)), columns=[*"abc"])
    return frame, (frame.a - 0.4) ** 2 + 0.2 * frame.b, rng.normal(0, 0.01, n_rows)


@pytest.mark.parametrize("seed", range(5))
def test_a_column_that_the_others_predict_stops_the_reading(seed):
    frame, y, noise = sample(seed)
    for second in (y + noise, np.exp(frame.b + frame.c + noise), frame.a + noise):
        assert offered(frame.assign(second=second, y=y)) == [*"abc"]
    assert offered(frame.assign(fit=y + noise, cost=frame.c + noise, y=y)) == [*"abc"]
    assert offered(frame.assign(y=y)) is None


@pytest.mark.parametrize(
    ("name", "target", "is_result"),
    [
        ("train_loss", "val_loss", True),
        ("YieldCrude", "Yield (%)", True),
        ("y2", "y1", True),
        ("Test F1", "y", True),
        ("Ethanol (%)", "Yield (%)", False),
        ("loss_weight", "accuracy", False),
        ("Time", "y", False),
    ],
)
def test_a_name_can_give_a_result_away(name, target, is_result):
    frame, y, noise = sample(0)
    assert (offered(frame.assign(**{name: noise, target: y}), target) == [*"abc"]) == is_result


def test_a_choice_may_be_named_like_a_result():
    frame, y, _ = sample(0)
    frame = frame.assign(loss=["hinge", "log"] * 20, precision=[16, 16, 32, 32] * 10, val_loss=y)
    assert offered(frame, "val_loss") is None


def test_a_condition_does_not_make_its_parent_a_result():
    frame, y, _ = sample(0)
    assert offered(frame.assign(b=frame.b.where(frame.a > 0.5), y=y)) is None


def test_designs_raise_no_alarm():
    cube = list(itertools.product((-1, 1), repeat=3))
    designs = [cube, [*cube, *1.682 * np.eye(3), *-1.682 * np.eye(3), *np.zeros((6, 3))]]
    designs += [list(itertools.product(range(9), range(9), range(2)))]
    designs += [qmc.LatinHypercube(3, seed=seed).random(n) for seed in range(10) for n in (20, 50)]
    designs += [np.random.default_rng(seed).dirichlet([1, 1, 1], 30) for seed in range(5)]
    for design in designs:
        frame = pd.DataFrame(np.array(design), columns=[*"abc"])
        assert offered(frame.assign(y=10 * frame.a + frame.b**2 + frame.c)) is None


@pytest.mark.slow
def test_a_samplers_studies_seldom_raise_an_alarm():
    def objective(trial):
        a, *rest = (trial.suggest_float(name, 0, 1) for name in "abcd")
        return weight * a + sum((x - 0.3) ** 2 for x in rest)

    alarms = []
    for weight, seed in itertools.product((0.3, 10), range(8)):  # noqa: B007
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(objective, n_trials=80)
        frame = pd.DataFrame([{**trial.params, "y": trial.value} for trial in study.trials])
        alarms += [offered(frame[:n_rows]) is not None for n_rows in (25, 80)]
    assert sum(alarms) <= 1


@pytest.mark.parametrize("name", ["sem", "Std", "stderr", "Standard error", "y_std", "sd_y"])
@pytest.mark.parametrize("errors", [[0.1, 0.1, 0.1], [0.1, 0.3, 0.1]])
def test_a_results_error_is_no_parameter(plain, name, errors):
    rows = [f"{x},{x % 2},{x**2},{error}" for x, error in zip((2, 5, 7), errors, strict=True)]
    text = "\n".join([f"x,init_std,y,{name}", *rows])
    study = plain(text)
    assert set(study.best_params) == {"x", "init_std"}
    assert [trial.user_attrs[name] for trial in study.trials] == errors
    assert set(plain(text, params=["x", name]).best_params) == {"x", name}


@pytest.mark.parametrize("flag", ["--noise", "--tolerance"])
def test_a_column_that_a_flag_names_is_no_parameter(flag, tmp_path, capsys):
    rows = [f"{x / 2},{(x - 7) ** 2},{0.1 + x % 2}" for x in range(16)]
    path = tmp_path / "runs.csv"
    path.write_text("\n".join(["x,y,spread", *rows]))
    assert not main(["summary", str(path), "--direction", "y=minimize", flag, "spread"])
    assert "Taken as parameters: x." in capsys.readouterr().out

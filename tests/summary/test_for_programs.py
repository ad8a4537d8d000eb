"""The summary as data, and the commands that print for a program."""

import csv
import io
import json
import sqlite3

import optuna
import pytest

import optuna_pdp
from optuna_pdp._cli import main
from tests import studies
from tests.advice.objectives import odd, slow_learner


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("storage") / "studies.db"
    made = {
        "mixed": studies.run(studies.mixed, 60),
        "pruned": studies.run(slow_learner, 30, pruner=optuna.pruners.MedianPruner()),
        "empty": optuna.create_study(),
        "broken": studies.run(studies.mixed, 3),
    }
    for name, study in made.items():
        optuna.create_study(storage=f"sqlite:///{path}", study_name=name).add_trials(study.trials)
    with sqlite3.connect(path) as database:
        database.execute("UPDATE study_directions SET direction = 'SIDEWAYS' WHERE study_id = 4")
    database.close()
    return path


@pytest.fixture
def run(path, capsys):
    def command(name, study, *flags):
        before = path.read_bytes()
        code = main([name, f"sqlite:///{path}", "--study", study, *flags])
        assert path.read_bytes() == before
        return code, *capsys.readouterr()

    return command


@pytest.fixture(scope="module")
def model(path):
    return optuna_pdp.fit(optuna.load_study(study_name="mixed", storage=f"sqlite:///{path}"))


def test_the_data_is_what_the_model_answers(model):
    data, chosen, outlook = model.summary().to_dict(), model.recommend(), model.outlook()
    assert data == strict(json.dumps(data))
    assert (data["trust"], data["tolerance"]) == (model.trust, model.tolerance)
    params = data["recommendation"]["params"]
    assert [(v, type(v)) for v in params.values()] == [(v, type(v)) for v in chosen.params.values()]
    assert data["leeway"]["lr"]["high"] == chosen.leeway["lr"].high
    assert data["importances"] == {name: vars(e) for name, e in model.importances().items()}
    assert data["outlook"] == {
        "action": outlook.action,
        "gain": vars(outlook.gain),
        "widen": outlook.widen,
        "pruned": [],
    }
    assert data["text"] == str(model.summary())


@pytest.mark.parametrize(
    "make",
    [
        lambda: studies.run(odd, 40),
        lambda: studies.run(studies.mixed, 1),
        lambda: studies.of_function(lambda x: 1.0, "x", 12),
        lambda: studies.of_function(lambda x: 0.0, "x", 30, noise=1),
        studies.constrained,
    ],
)
def test_any_study_gives_strict_json_with_the_same_keys(make, model):
    data = optuna_pdp.fit(make(), target=0).summary().to_dict()
    assert data == strict(json.dumps(data))
    assert set(data) - {"objectives", "compromise"} == set(model.summary().to_dict())


def test_the_command_prints_that_data_and_nothing_else(run, model):
    code, out, _ = run("summary", "mixed", "--format", "json")
    data, own = strict(out), model.summary().to_dict()
    assert code == 0
    assert [data[key] for key in ("recommendation", "outlook")] == [
        own[key] for key in ("recommendation", "outlook")
    ]
    assert set(strict(run("summary", "empty", "--format", "json")[1])) == set(own)


@pytest.mark.parametrize("spelling", [("layers>=3", "kind=None"), (" layers > 2 ", "kind == None")])
def test_conditions_hold_for_the_recommendation_and_the_suggestions(run, spelling):
    flags = ["--format", "json", *(f"--subject-to={one}" for one in spelling)]
    chosen = strict(run("summary", "mixed", *flags)[1])["recommendation"]["params"]
    suggested = [one["params"] for one in strict(run("suggest", "mixed", *flags)[1])]
    assert (chosen["layers"], chosen["kind"]) == (3, None)
    assert len(suggested) == 10
    assert all(params["layers"] >= 3 and params["kind"] is None for params in suggested)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [("layers", "layers"), ("layer<=3", "layers"), ("lr<=fast", "fast"), ("kind=bush", "tree")],
)
def test_a_wrong_condition_is_named(run, condition, cause):
    code, out, error = run("summary", "mixed", "--subject-to", condition)
    assert (code, out) == (1, "")
    assert cause in error
    assert "subject_to" not in error


def test_each_format_suggests_the_promising_trials(run, model):
    wanted = model.promising_trials(4)
    listed = strict(run("suggest", "mixed", "-n", "4", "--format", "json")[1])
    assert [one["params"] for one in listed] == wanted
    rows = list(csv.DictReader(io.StringIO(run("suggest", "mixed", "-n4", "--format=csv")[1])))
    assert [float(row["lr"]) for row in rows] == [params["lr"] for params in wanted]
    assert [row["long_shot"] for row in rows] == [str(one["long_shot"]) for one in listed]
    assert len(run("suggest", "mixed", "-n", "4")[1].splitlines()) == 5


def test_a_long_shot_is_expected_to_lose_more_than_the_tolerance(run, model):
    listed = strict(run("suggest", "mixed", "-n", "60", "--format", "json")[1])
    values = model.predict([one["params"] for one in listed])
    marked = [one["long_shot"] for one in listed]
    best = model.predict([model.recommend().params])[0]
    assert 0 < sum(marked) < len(marked)
    assert values[marked].min() > best + model.tolerance * 0.99


def test_the_remark_on_the_pruner_stays_out_of_the_result(run):
    _, out, remarks = run("suggest", "pruned", "--format", "json")
    assert len(strict(out)) == 10
    assert "pruner" in remarks
    assert "pruner" not in run("suggest", "mixed")[2]


def test_an_attribute_takes_a_direction(run):
    for direction, layers in (("minimize", 1), ("maximize", 5)):
        flags = "--target", "seconds", "--direction", direction, "--format", "json"
        data = strict(run("summary", "mixed", *flags)[1])
        assert data["recommendation"]["params"]["layers"] == layers
    assert run("summary", "mixed", "--direction", "maximize")[0] == 1


def test_an_unreadable_study_is_one_line_of_error(run):
    code, out, error = run("summary", "broken")
    assert (code, out, error.count("\n")) == (1, "", 1)
    assert "broken" in error

"""Each layout, against the study or the search that it came from, or a known answer."""

import io
import math
import pickle
import re
import tracemalloc

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import optuna_pdp
from optuna_pdp import study_from_table
from optuna_pdp._data.parameters import ObjectText
from optuna_pdp._data.snapshot import constraints_of
from tests import studies
from tests.tables.tools import (
    EXAMPLES,
    YIELD,
    column,
    content,
    example,
    frame_and_file,
    names_of_rows,
    notes,
    text_of,
    told,
    typed,
)

BOTH = ["minimize", "maximize"]


def best_of(model, name, pick):
    curve = model.partial_dependence(name)
    return curve.grid[0][pick(curve.mean)]


def test_the_exported_example_has_its_known_answer():
    study = example("optuna.csv")
    assert study.trials[1].params["units_3"] == 62
    assert isinstance(study.trials[1].distributions["units_3"], IntDistribution)
    assert all(("momentum" in t.params) == (t.params["optimiser"] == "sgd") for t in study.trials)
    assert all((t.state == TrialState.FAIL) == (t.params["lr"] > 0.04) for t in study.trials)
    assert {t.value for t in study.trials if t.state == TrialState.PRUNED} == {None}
    model = optuna_pdp.fit(study)
    assert 5e-4 < best_of(model, "lr", np.argmin) < 2e-3
    assert best_of(model, "optimiser", np.argmin) == "adam"
    assert study.trials[1].distributions["lr"].log
    assert "logarithmic (lr)" in notes(study)
    assert [note for note in told(study)["notes"] if note not in " ".join(model.notes)] == []


def test_an_export_may_get_an_untried_recommendation_within_its_rows():
    frame = studies.of_function(lambda a, b, c: a + b + c, "abc", 40).trials_dataframe()
    model = optuna_pdp.fit(study_from_table(frame, direction="minimize"))
    advice = model.recommend(subject_to={"a": (None, 1)})
    assert advice.trial_number is None
    assert sum(advice.params.values()) < frame["value"].min()
    assert all(value >= frame[f"params_{name}"].min() for name, value in advice.params.items())


def test_the_sheet_has_its_known_answer():
    study = example("sheet.csv")
    model = optuna_pdp.fit(study)
    assert set(model.params) == {"Temperature (°C)", "Catalyst", "Solvent"}
    assert 50 < best_of(model, "Temperature (°C)", np.argmax) < 60
    assert best_of(model, "Solvent", np.argmax) == "ethanol"
    assert "parameters: Temperature (°C), Catalyst, Solvent." in notes(study)
    assert not told(study)["has_times"]


def test_a_search_sorted_by_rank_is_a_full_grid_with_its_own_numbers():
    study = example("cv_results.csv")
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 32
    assert study.trials[13].params == {
        "class_weight": None,
        "max_depth": None,
        "min_samples_leaf": 4,
    }
    assert study.best_value == 0.87665
    assert not told(study)["has_times"]


@pytest.mark.parametrize("n_records", [0, 31])
def test_a_search_in_the_grids_order_needs_no_record_for_its_nones(n_records):
    frame = pd.read_csv(EXAMPLES / "cv_results.csv", index_col=0)
    frame["params"] = frame["params"][:n_records]
    assert typed(study_from_table(frame)) == typed(example("cv_results.csv"))


def test_blanks_are_told_apart_without_the_column_params(read):
    rows = ["rbf,0.1,,1", "rbf,1,b,2", "linear,,,3", "linear,,b,4"] * 2
    study = read("\n".join(["param_kernel,param_gamma,param_weight,mean_test_score", *rows]))
    assert column(study, "gamma")[:4] == [0.1, 1, "absent", "absent"]
    assert column(study, "weight")[:4] == [None, "b", None, "b"]
    assert "None in weight" in notes(study)


def test_an_exports_blank_is_none_unless_something_explains_it():
    def objective(trial):
        trial.suggest_categorical("weight", [None, "balanced"])
        trial.suggest_categorical("depth", [None, 4, 8])
        if trial.suggest_categorical("kernel", ["rbf", "linear"]) == "rbf":
            trial.suggest_categorical("gamma", ["auto", "scale"])
        if trial.suggest_float("x", 0, 1) > 0.5:
            trial.suggest_int("degree", 2, 4)
        if trial.number % 3:
            trial.suggest_float("sometimes", 0, 1)
        if trial.number > 20:
            trial.suggest_int("added", 1, 3)
        return 1.0

    for seed in range(3):
        original = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        original.optimize(objective, n_trials=40)
        for study in frame_and_file(original.trials_dataframe(), direction="minimize"):
            assert typed(study) == typed(original)


def test_an_export_keeps_its_reports_and_retries(read):
    header = "number,value,params_x,state,intermediate_values_3,system_attrs_retry_history"
    rows = ["0,,1,FAIL,,", "1,9,1,PRUNED,9,[0]", "2,5,2,COMPLETE,7,", "3,,3,COMPLETE,,"]
    study = read("\n".join([header, *rows]), direction="minimize")
    assert [trial.intermediate_values for trial in study.trials] == [{}, {3: 9}, {3: 7}, {}]
    assert study.trials[1].system_attrs == {"retry_history": [0]}
    assert study.trials[3].state == TrialState.FAIL
    assert "1 row " in notes(study)


@pytest.fixture(scope="module")
def original():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.suggest_float("lr", 1e-5, 1, log=True)
        trial.suggest_categorical("layers", ["64,32", "128,64"])
        if trial.suggest_categorical("deep", [True, False]):
            trial.suggest_int("units", 16, 96, step=16)
        trial.set_user_attr("size", trial.number / 4)
        store = trial.study._storage.set_trial_system_attr
        store(trial._trial_id, "constraints", (x - 0.5, math.inf if x > 0.7 else -1.0))
        store(trial._trial_id, "constraints:mass", -x)
        return (math.nan if x > 0.9 else x), x * x

    study = optuna.create_study(directions=BOTH, sampler=optuna.samplers.RandomSampler(0))
    study._storage.set_study_system_attr(study._study_id, "study:metric_names", ["cost", "gain"])
    study.enqueue_trial({"x": 0.25})
    study.optimize(objective, n_trials=40)
    study.ask()
    return study


@pytest.mark.parametrize("multi_index", [False, True])
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_study_comes_back_from_its_shuffled_export(original, multi_index, is_saved, read):
    def facts(t):
        return t.state, t.values, t.params, t.user_attrs, constraints_of(t), t.duration

    frame = original.trials_dataframe(multi_index=multi_index).sample(frac=1, random_state=0)
    before = frame.copy()
    study = (read if is_saved else study_from_table)(
        frame.to_csv() if is_saved else frame, direction={"gain": "maximize", "cost": "minimize"}
    )
    assert list(map(facts, study.trials)) == list(map(facts, original.trials))
    assert study.metric_names == ["cost", "gain"]
    assert study.trials[0].system_attrs["fixed_params"] == {"x": 0.25}
    found = {name: d for trial in study.trials for name, d in trial.distributions.items()}
    assert (found["lr"].log, found["x"].log) == (True, False)
    assert found["units"] == IntDistribution(32, 96, step=16)  # 16 was never drawn.
    assert told(study)["has_times"]
    assert frame.equals(before)


@pytest.mark.parametrize("how", [{}, {"header": [0, 1]}, {"header": [0, 1], "index_col": 0}])
def test_two_header_rows_keep_their_states_when_pandas_has_read_them_back(original, how):
    text = original.trials_dataframe(multi_index=True).to_csv()
    frame = pd.read_csv(io.StringIO(text), **how)
    study = study_from_table(frame, direction={"cost": "min", "gain": "max"})
    for ours, theirs in zip(study.trials, original.trials, strict=True):
        assert ours.state == theirs.state
        assert ours.params == pytest.approx(theirs.params)


def test_a_list_of_directions_is_refused_where_its_order_could_be_either(read):
    def directions(header, **arguments):
        study = read(f"{header},params_x\n1,2,3\n2,1,4", **arguments)
        return [direction.name.lower() for direction in study.directions]

    with pytest.raises(ValueError, match=re.escape("direction={'accuracy': ..., 'loss': ...}")):
        directions("values_accuracy,values_loss", direction=BOTH)
    for arguments in (
        {"direction": {"loss": "minimize", "values_accuracy": StudyDirection.MAXIMIZE}},
        {"direction": ["loss=min,accuracy=max"]},
    ):
        assert directions("values_accuracy,values_loss", **arguments) == BOTH[::-1]
    assert directions("values_a,values_b", target=["b", "a"], direction=BOTH) == BOTH
    assert directions("values_a,values_b", direction=["min", "min"]) == ["minimize"] * 2
    assert directions("values_b,values_a", direction=BOTH) == BOTH
    assert directions("values_0,values_1", direction=BOTH) == BOTH
    with pytest.raises(ValueError, match="low or high is better"):
        directions("values_a,values_b", direction={"a": "minimize"})


def test_a_part_of_an_export_is_renumbered_and_says_so(original):
    frame = original.trials_dataframe().iloc[[30, 3, 10]]
    study = study_from_table(frame, target="gain", direction="maximize", params="x")
    assert column(study, "x") == [original.trials[n].params["x"] for n in (3, 10, 30)]
    assert [trial.user_attrs["row"] for trial in study.trials] == ["3", "10", "30"]
    assert list(study.best_params) == ["x"]
    assert names_of_rows(study) == ["number 3", "number 10", "number 30"]


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_real_search_comes_back(is_saved, read):
    pipeline = Pipeline([("scale", None), ("tree", DecisionTreeClassifier(random_state=0))])
    grids = [
        {"tree__max_depth": [1, None]},
        {"scale": [StandardScaler()], "tree__class_weight": [{0: 1, 1: 5, 2: 1}, None]},
    ]
    search = GridSearchCV(pipeline, grids, scoring=["accuracy", "f1_macro"], refit=False, cv=2)
    frame = pd.DataFrame(search.fit(*load_iris(return_X_y=True)).cv_results_)
    study = read(frame.to_csv(index=False)) if is_saved else study_from_table(frame)
    found = [trial.params for trial in study.trials]
    assert [{name: str(value) for name, value in params.items()} for params in found] == [
        {name: str(value) for name, value in params.items()} for params in frame["params"]
    ]
    assert found[2]["tree__class_weight"] == {0: 1, 1: 5, 2: 1}
    assert isinstance(found[2]["scale"], ObjectText if is_saved else StandardScaler)
    scores = frame[["mean_test_accuracy", "mean_test_f1_macro"]].to_numpy().tolist()
    assert [trial.values for trial in study.trials] == scores
    assert [direction.name for direction in study.directions] == ["MAXIMIZE"] * 2
    assert study_from_table(frame, target="accuracy").metric_names == ["mean_test_accuracy"]
    with pytest.raises(ValueError, match="low or high is better for 'mean_fit_time'"):
        study_from_table(frame, target="mean_fit_time")


def test_the_budget_of_successive_halving_is_a_parameter(read):
    study = read("n_resources,param_C,mean_test_score\n20,1,0.5\n20,2,0.6\n60,2,0.9")
    assert study.best_params == {"C": 2, "n_resources": 60}


def test_identifiers_times_and_constants_are_no_parameters():
    x = np.random.default_rng(0).random(12)
    table = {"job_id": [7, 9] * 6, "n": range(1, 13), "name": [f"run-{i}" for i in range(12)]}
    table |= {"took": pd.to_timedelta([104] * 11 + [5], "s"), "x": x, "NO": x[::-1] / 2, "y": -x}
    table |= {f"constant{i}": "same" for i in range(300)}
    study = study_from_table(pd.DataFrame(table), target="y", direction="minimize")
    assert list(study.best_params) == ["x", "NO"]
    assert study.trials[0].duration.total_seconds() == 104
    assert study.trials[3].user_attrs["name"] == "run-3"


def test_a_sweep_over_a_running_number_is_a_parameter(plain):
    study = plain("depth,y\n" + "".join(f"{i},{(i - 4) ** 2}\n" for i in range(1, 11)))
    assert study.best_params == {"depth": 4}


def test_named_parameters_leave_the_other_results_as_attributes(plain):
    study = plain("a,b,cost,y\n1,2,7.5,3\n2,1,8.5,4", params=["A", "b"])
    assert (study.best_params, study.best_trial.user_attrs["cost"]) == ({"a": 1, "b": 2}, 7.5)


@pytest.mark.parametrize(
    "dates",
    [
        ("2025-02-01 09:00", "2025-01-13 10:00", "2025-01-20"),
        ("01.02.2025", "13.01.2025", "20.01.2025"),
        ("2/1/25 9:00 AM", "1/13/25 1:00 PM", "1/20/25 9:00 AM"),
        ("1 Feb 2025", "13 Jan 2025", "20 Jan 2025"),
        ("2025-01-01T12:00-05:00", "2025-01-01T13:00+01:00", "2025-01-01T14:00Z"),
        ("1738400000", "1736700000", "1737300000"),
    ],
)
def test_times_order_the_trials(dates, plain):
    study = plain("date,x,y\n{},3,1\n{},1,2\n{},2,3".format(*dates))
    assert [trial.params for trial in study.trials] == [{"x": 1}, {"x": 2}, {"x": 3}]
    assert told(study)["has_times"]
    assert names_of_rows(study) == ["row 3", "row 4", "row 2"]


def test_dates_that_can_be_read_in_two_orders_are_not_used(plain):
    study = plain("date,x,y\n01/02/2025,3,1\n02/01/2025,1,2")
    assert (column(study, "x"), told(study)["has_times"]) == ([3, 1], False)
    assert "date is not used" in notes(study)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("9.0 4 7.0", IntDistribution(4, 9)),
        ("1000.0 1 10 100", IntDistribution(1, 1000, log=True)),
        ("100 300 400 700 900", IntDistribution(100, 900, step=100, log=False)),
        ("0.001 0.01 0.1 1", FloatDistribution(0.001, 1, log=True)),
        ("0.1 0.3 0.5 0.7 0.9", FloatDistribution(0.1, 0.9)),
        ("-1 0.5 100", FloatDistribution(-1, 100)),
        ("TRUE false True", CategoricalDistribution([False, True])),
        ("sqrt 10.0 None 2", CategoricalDistribution([2, 10.0, None, "sqrt"])),
        ("64_32 1_0", CategoricalDistribution(["1_0", "64_32"])),
        ("NA EU none", CategoricalDistribution(["EU", "NA", "none"])),
    ],
)
def test_types_bounds_and_scales(cells, expected, plain):
    study = plain("x,y\n" + "".join(f"{cell},1\n" for cell in cells.split()))
    assert repr(study.trials[0].distributions["x"]) == repr(expected)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("log", [False, True])
def test_a_samplers_crowd_does_not_hide_the_scale(log, seed):
    rng, evenly = np.random.default_rng(seed), np.linspace(0, 1, 10)
    first = 10 ** (-3 * evenly) if log else 0.001 + evenly
    later = rng.uniform(0.05, 1, 200) if log else 10 ** rng.normal(-1.5, 0.3, 200)
    frame = pd.DataFrame({"number": range(210), "value": 1, "params_x": [*first, *later]})
    assert study_from_table(frame, direction="minimize").trials[0].distributions["x"].log == log


def test_the_result_is_an_ordinary_study(read):
    study = read(text_of("sheet.csv"), **YIELD)
    assert {type(trial) for trial in study.trials} == {FrozenTrial}
    copy = optuna.create_study(direction="maximize")
    copy.add_trials(pickle.loads(pickle.dumps(study)).trials)  # which validates each
    assert content(copy) == content(study)
    assert len(optuna.visualization.plot_slice(study).data) == 3
    log = study.trials[0].distributions["Catalyst"].log
    study.optimize(lambda trial: trial.suggest_float("Catalyst", 0.5, 4, log=log) + 100, 1)
    assert study.best_trial.number == 30


def test_a_row_takes_little_memory():
    frame = pd.DataFrame(np.random.default_rng(0).integers(9, size=(2000, 6)), columns=[*"abcdey"])
    study_from_table(frame[:20], target="y", direction="minimize")  # first-use imports
    tracemalloc.start()
    study = study_from_table(frame[1:], target="y", direction="minimize")
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size < 800 * len(frame)
    assert repr(study.get_trials(deepcopy=False)[5]) == repr(study.trials[5])


def test_an_unfinished_row_can_be_told_its_result(read):
    study = read("value,params_x,state\n1,1,COMPLETE\n,2,RUNNING", direction="minimize")
    study._storage.set_trial_user_attr(1, "late", True)
    study.tell(1, 0.5)
    assert (study.best_params, study.best_trial.user_attrs["late"]) == ({"x": 2}, True)

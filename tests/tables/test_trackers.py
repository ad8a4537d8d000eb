"""Each tracker's table, with the columns that it really writes. Only `lr` matters, a training loss
follows the target, and the runs that stopped early hold a worse value."""

import io
import re
import wsgiref.util

import numpy as np
import optuna
import optuna_dashboard
import pandas as pd
import pytest
from optuna.trial import TrialState

import optuna_pdp
from optuna_pdp import study_from_table
from optuna_pdp._data.snapshot import constraints_of
from optuna_pdp.dashboard._answers import describe_profile
from tests.tables.tools import column, frame_and_file, names_of_rows, notes, told, typed
from tests.views.tools import record_of

N = 36
_RNG = np.random.default_rng(0)
LR, DECAY, IS_WHOLE = 10 ** _RNG.uniform(-5, -1, N), _RNG.random(N), np.arange(N) % 3 > 0
LOSS = 1 + (np.log10(LR) + 3) ** 2 + 2 * ~IS_WHOLE
TRAIN = LOSS / 2 + _RNG.normal(0, 0.01, N)
NAMES, IDS = [f"run-{n:02}" for n in range(N)], [f"f{7919 * n:05x}" for n in range(N)]
STARTS = pd.date_range("2025-03-01", periods=N, freq="h")


def states(whole, stopped):
    return np.where(IS_WHOLE, whole, stopped)


TABLES = {
    "optuna-dashboard": {
        "Number": range(N),
        "State": states("COMPLETE", "PRUNED"),
        "loss": LOSS,
        "Param decay": DECAY,
        "Param lr": LR,
        "UserAttribute train": TRAIN,
    },
    "MLflow's search_runs": {
        "run_id": IDS,
        "experiment_id": "1",
        "status": states("FINISHED", "KILLED"),
        "artifact_uri": [f"mlflow-artifacts:/1/{id}/artifacts" for id in IDS],
        "start_time": STARTS.tz_localize("UTC"),
        "end_time": STARTS.tz_localize("UTC") + pd.Timedelta(90, "s"),
        "metrics.loss": LOSS,
        "metrics.train": TRAIN,
        "params.lr": list(map(str, LR)),
        "params.decay": list(map(str, DECAY)),
        "params.device": "cuda",
        "params.output": [f"out/{name}" for name in NAMES],
        "tags.mlflow.runName": NAMES,
        "tags.mlflow.user": ["ann", "bo"] * (N // 2),
    },
    "MLflow's download": {
        "Start Time": STARTS,
        "Duration": "1.5min",
        "Run ID": IDS,
        "Name": NAMES,
        "Source Type": "LOCAL",
        "Source Name": ["a.py", "b.py"] * (N // 2),
        "User": ["ann", "bo"] * (N // 2),
        "Status": states("FINISHED", "KILLED"),
        "decay": DECAY,
        "lr": LR,
        "loss": LOSS,
    },
    "Weights & Biases": {
        "Name": NAMES,
        "State": states("finished", "killed"),
        "Notes": "-",
        "User": ["ann", "bo"] * (N // 2),
        "Tags": "",
        "Created": STARTS.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
        "Runtime": 90,
        "Sweep": ["x1", "y2"] * (N // 2),
        "decay": DECAY,
        "lr": LR,
        "_step": np.where(IS_WHOLE, 99, 9),
        "loss": LOSS,
    },
    "Ray Tune": {
        "loss": LOSS,
        "train": TRAIN,
        "timestamp": 1740787200 + 3600 * np.arange(N),
        "done": IS_WHOLE,
        "training_iteration": np.where(IS_WHOLE, 16, 4),
        "trial_id": NAMES,
        "date": STARTS.strftime("%Y-%m-%d_%H-%M-%S"),
        "time_total_s": 90.0,
        "pid": 4000 + np.arange(N),
        "config/lr": LR,
        "config/decay": DECAY,
        "config/data": "/data",
        "logdir": IDS,
    },
    "Keras Tuner": {
        "trial_id": [f"{n:04}" for n in range(N)],
        "decay": DECAY,
        "lr": LR,
        "tuner/epochs": np.where(IS_WHOLE, 27, 3),
        "tuner/initial_epoch": np.where(IS_WHOLE, 9, 0),
        "tuner/bracket": np.arange(N) % 4,
        "tuner/trial_id": np.where(IS_WHOLE, "0003", ""),
        "status": "COMPLETED",
        "loss": LOSS,
    },
}
MINIMIZE = {"target": "loss", "direction": "minimize"}


@pytest.mark.parametrize("tracker", TABLES)
def test_only_parameters_are_parameters_and_stopped_runs_are_no_results(tracker):
    for study in frame_and_file(pd.DataFrame(TABLES[tracker]), **MINIMIZE):
        trials = study.trials
        assert [t.params for t in trials] == [
            {"lr": lr, "decay": decay} for lr, decay in zip(LR, DECAY, strict=True)
        ]
        assert [t.value for t in trials] == np.where(IS_WHOLE, LOSS, None).tolist()
        assert {t.state for t in trials} == {TrialState.COMPLETE, TrialState.PRUNED}
        if tracker not in ("optuna-dashboard", "Keras Tuner"):
            assert names_of_rows(study) == NAMES
            assert told(study)["has_times"]
            assert trials[1].duration.total_seconds() == 90
    assert optuna_pdp.fit(study).importances()["lr"].value > 0.95


def test_the_dashboards_own_download_gives_its_study_back(read):
    def objective(trial):
        trial.suggest_categorical("Weight", [None, "balanced"])
        trial.set_user_attr("size", trial.number / 2)
        return trial.suggest_float("C", 0, 1), trial.suggest_int("max depth", 1, 9)

    storage, both = optuna.storages.InMemoryStorage(), ["maximize", "minimize"]
    sampler = optuna.samplers.RandomSampler(0)
    original = optuna.create_study(storage=storage, directions=both, sampler=sampler)
    original.optimize(objective, n_trials=30)
    request = {"PATH_INFO": f"/csv/{original._study_id}", "wsgi.input": io.BytesIO()}
    wsgiref.util.setup_testing_defaults(request)
    text = b"".join(optuna_dashboard.wsgi(storage)(request, lambda *_: None)).decode()
    study = read(text, direction=both)
    assert typed(study) == typed(original)
    assert [(t.values, t.user_attrs) for t in study.trials] == [
        (t.values, t.user_attrs) for t in original.trials
    ]
    assert (study.metric_names, names_of_rows(study)) == (None, [])


@pytest.mark.parametrize(
    ("tracker", "parent"),
    [
        ("MLflow's search_runs", {"status": "FINISHED", "metrics.loss": 0.1, "params.cv": "5"}),
        ("MLflow's download", {"Status": "FINISHED", "Name": "sweep", "loss": 0.1}),
    ],
)
def test_a_parent_run_is_no_trial(tracker, parent):
    frame = pd.concat([pd.DataFrame([parent]), pd.DataFrame(TABLES[tracker])], ignore_index=True)
    frame = frame[list(dict.fromkeys([*TABLES[tracker], *parent]))]
    for study in frame_and_file(frame, **MINIMIZE):
        assert (len(study.trials), study.best_value) == (N, LOSS[IS_WHOLE].min())
        assert set(study.best_params) == {"lr", "decay"}


@pytest.mark.parametrize("tracker", ["MLflow's download", "Weights & Biases", "Keras Tuner"])
def test_a_table_that_does_not_mark_its_results_asks_for_the_parameters(tracker):
    frame = pd.DataFrame(TABLES[tracker]).assign(fit=TRAIN)
    if tracker != "Keras Tuner":  # Only its place gives this one away.
        frame["epoch"] = [3, 9, 20, 9] * (N // 4)
    with pytest.raises(ValueError, match=r"params=\['decay', 'lr'\]"):
        study_from_table(frame, **MINIMIZE)
    study = study_from_table(frame, params=["decay", "lr"], **MINIMIZE)
    assert study.trials[0].state == TrialState.PRUNED
    assert study.trials[1].user_attrs["fit"] == TRAIN[1]


def test_a_trackers_result_may_have_few_values():
    frame = pd.DataFrame(TABLES["Weights & Biases"]).assign(decay=[4, 6, 8] * (N // 3))
    frame.insert(frame.columns.get_loc("loss"), "megabytes", 1.3 * frame["decay"])
    with pytest.raises(ValueError, match=r"params=\['decay', 'lr'\]"):
        study_from_table(frame, **MINIMIZE)


@pytest.mark.parametrize("cause", ["epochs", "patience", "a goal", "a median rule"])
def test_a_short_run_has_its_result_unless_it_was_stopped(cause):
    frame = pd.DataFrame(TABLES["Ray Tune"])
    frame["training_iteration"] = np.random.default_rng(1).integers(5, 60, N)
    if cause == "epochs":
        frame["config/epochs"] = frame["training_iteration"] = [4, 8, 16] * (N // 3)
    if cause == "a goal":
        frame["training_iteration"] = np.where(frame["loss"].rank() < 3, 4, 16)
    if cause == "a median rule":
        frame["training_iteration"] = np.minimum(N - frame["loss"].rank(), 25) + 1
    states = [trial.state for trial in study_from_table(frame, **MINIMIZE).trials]
    assert states.count(TrialState.PRUNED) == (25 if cause == "a median rule" else 0)


def test_design_explorer_marks_inputs_and_outputs(read):
    header = "in:Depth [m],in:WWR,out:Cooling[kWh],out:DA,img\n"
    text = header + "6,0.6,1525,88,a.png\n4,0.4,1206,57,b.png"
    study = read(text, direction={"Cooling[kWh]": "minimize"})
    assert study.best_params == {"Depth [m]": 4, "WWR": 0.4}
    assert (study.metric_names, study.best_trial.user_attrs["DA"]) == (["Cooling[kWh]"], 57)


def test_a_state_of_matter_is_a_parameter(plain):
    assert column(plain("State,y\nsolid,1\nliquid,2"), "State") == ["solid", "liquid"]


def test_advice_names_a_row_as_the_table_does():
    frame = pd.DataFrame({"x": range(2, 14), "y": (np.arange(2, 14) - 4) ** 2})
    for labels, name in [
        ({"Name": NAMES[5:17]}, "run-07"),
        ({"Run": range(1, 13)}, "Run 3"),
        ({}, "trial 2"),
    ]:
        study = study_from_table(frame.assign(**labels), target="y", direction="minimize")
        model = optuna_pdp.fit(study)
        assert f"Use {name}," in str(model.summary())
        assert f"; {name}," in repr(model.recommend())
        assert model.recommend().trial_number == 2
        assert name in repr(model.compare(2, 5))
        assert model.summary().to_dict()["recommendation"].get("row", "trial 2") == name


@pytest.mark.parametrize("name", ["params.momentum", "config.momentum", "params_M"])
def test_one_prefix_does_not_hide_the_other_parameters(name):
    own = {name: np.arange(N) % 2}
    plain = pd.DataFrame({"decay": DECAY, "lr": LR, **own, "loss": LOSS})
    assert set(study_from_table(plain, **MINIMIZE).best_params) == {"decay", "lr", name}
    study = study_from_table(pd.DataFrame(own | TABLES["Weights & Biases"]), **MINIMIZE)
    assert set(study.best_params) == {"decay", "lr", name}
    assert study.trials[0].state == TrialState.PRUNED


def test_an_export_that_was_cut_down_keeps_its_prefixes_and_states():
    frame = pd.DataFrame({"params_lr": LR, "params_decay": DECAY, "loss": LOSS, "train": TRAIN})
    study = study_from_table(frame.assign(outcome_status=states("ok", "killed")), **MINIMIZE)
    assert (set(study.best_params), study.trials[0].state) == ({"lr", "decay"}, TrialState.PRUNED)


def test_an_older_mlflow_download_has_no_times():
    frame = pd.DataFrame(TABLES["MLflow's download"]).drop(columns=["Start Time", "Duration"])
    study = study_from_table(frame.assign(Status=states("FINISHED", "UNFINISHED")), **MINIMIZE)
    assert (set(study.best_params), study.trials[0].state) == ({"lr", "decay"}, TrialState.RUNNING)


def test_a_parent_that_repeats_its_best_childs_setting_is_no_failure():
    frame = pd.DataFrame(TABLES["MLflow's search_runs"] | {"tags.mlflow.parentRunId": "top"})
    frame["params.batch"] = [16, 32] * (N // 2)
    parent = {"run_id": "top", "status": "FINISHED", "params.lr": "0.001", "params.decay": "0.5"}
    frame = pd.concat([frame, pd.DataFrame([parent])], ignore_index=True)
    trials = study_from_table(frame, **MINIMIZE).trials
    assert [repr(trial.params["batch"]) for trial in trials] == ["16", "32"] * (N // 2)


def test_the_parents_of_two_searches_are_no_trials():
    parents = pd.DataFrame({"Status": "FINISHED", "best_lr": [0.01, 0.02], "loss": 0.1})
    frame = pd.concat([pd.DataFrame(TABLES["MLflow's download"]), parents], ignore_index=True)
    assert len(study_from_table(frame, **MINIMIZE).trials) == N


def test_only_the_last_report_of_a_trial_is_its_result():
    last = pd.DataFrame(TABLES["Ray Tune"]).assign(training_iteration=12)
    reports = [last.assign(training_iteration=n, loss=LOSS + 0.01) for n in range(1, 12)]
    study = study_from_table(pd.concat([last, *reports], ignore_index=True), **MINIMIZE)
    assert [trial.value for trial in study.trials] == LOSS.tolist()


@pytest.mark.parametrize(("name", "before"), [("grad_norm", "loss"), ("epoch", "lr")])
def test_a_downloads_result_need_not_follow_the_parameters(name, before):
    frame = pd.DataFrame(TABLES["Weights & Biases"])
    frame.insert(frame.columns.get_loc(before), name, np.arange(N) % 5)
    with pytest.raises(ValueError, match=r"params=\['decay', 'lr'\]"):
        study_from_table(frame, **MINIMIZE)


def test_finished_runs_of_unequal_length_get_a_note():
    frame = pd.DataFrame(TABLES["Weights & Biases"])
    assert "_step" not in notes(study_from_table(frame, **MINIMIZE))
    assert "_step" in notes(study_from_table(frame.assign(State="finished"), **MINIMIZE))


def test_comparisons_and_a_tried_setting_name_rows_as_the_summary_does(tmp_path):
    frame = pd.DataFrame({"x": range(2, 14), "y": (np.arange(2, 14) - 4) ** 2})
    frame["Name"] = [f"<i>{name}" for name in NAMES[5:17]]
    model = optuna_pdp.fit(study_from_table(frame, target="y", direction="minimize"))
    steps = record_of(model, "comparison").steps
    assert steps[0].label == "<i>run-05"
    assert "<i>run-07" in steps[-1].label
    tried = describe_profile(record_of(model, "profiler", start_trial=5, changes=(("x", "8"),)))
    assert "<i>run-11" in tried["findings"][0]
    assert tried["rows"][0]["observed"].startswith("<i>run-11")
    assert tried["rows"][0]["gains"][0].endswith("<i>run-10")
    optuna_pdp.write_report(model, tmp_path / "report.html")
    folded = re.findall("<summary>Compare.*?</summary>", (tmp_path / "report.html").read_text())
    assert folded
    assert all("&lt;i&gt;run-" in line for line in folded)


@pytest.mark.parametrize(
    ("tracker", "status", "tag"),
    [("MLflow's search_runs", "status", "tags.state"), ("MLflow's download", "Status", "state")],
)
@pytest.mark.parametrize("word", ["PRUNED", "TrialState.FAIL"])
def test_optunas_state_outranks_that_of_mlflow(tracker, status, tag, word):
    frame = pd.DataFrame(TABLES[tracker] | {status: "FINISHED", tag: states("", word)})
    frame.loc[1, status] = "KILLED"
    frame.loc[[1, 2], tag] = "COMPLETE"
    frame[tag.replace("state", "lr_distribution")] = states("FloatDistribution(low=0)", "")
    stopped = TrialState[word.rpartition(".")[2]]
    expected = [TrialState.COMPLETE if is_whole else stopped for is_whole in IS_WHOLE]
    expected[1] = TrialState.PRUNED
    for study in frame_and_file(frame, **MINIMIZE):
        assert [trial.state for trial in study.trials] == expected
        assert set(study.best_params) == {"lr", "decay"}


@pytest.mark.parametrize("is_cut_down", [False, True])
def test_the_apostrophe_of_mlflows_download_is_no_part_of_a_value(is_cut_down):
    values = {"decay": DECAY - 0.5, "flag": ["-O2", "+x", "'-'"] * 12, "k": [-1, 3] * 18}
    frame = pd.DataFrame(TABLES["MLflow's download"]).drop(columns=["decay", "lr", "loss"])
    for name, own in values.items():
        frame[name] = [re.sub("^(?=[-+])", "'", str(value)) for value in own]
    frame["loss"] = LOSS
    if is_cut_down:
        studies = frame_and_file(frame[[*values, "loss"]], **MINIMIZE)[1:]
    else:
        studies = frame_and_file(frame, **MINIMIZE)
    for study in studies:
        for name, own in values.items():
            assert column(study, name) == list(own)


@pytest.mark.parametrize("n_epochs", [2, 5, 30])
@pytest.mark.parametrize("has_stop_criterion", [False, True])
def test_rays_best_rows_are_results(n_epochs, has_stop_criterion):
    frame = pd.DataFrame(TABLES["Ray Tune"])
    epochs = np.ceil(frame["loss"].rank(ascending=False) / N * n_epochs).astype(int)
    is_done = has_stop_criterion and n_epochs > 2  # Two steps would be Hyperband's rungs.
    best_rows = frame.assign(training_iteration=epochs, done=is_done & (epochs == n_epochs))
    for study in frame_and_file(best_rows, **MINIMIZE):
        assert [trial.value for trial in study.trials] == LOSS.tolist()
        assert "training_iteration" in notes(study)
    for study in frame_and_file(best_rows.assign(done=True), **MINIMIZE):
        assert [t.state == TrialState.PRUNED for t in study.trials] == list(epochs < n_epochs)


@pytest.mark.parametrize("step", [np.inf, -np.inf, 1e30])
def test_a_step_that_is_no_count_is_unknown(step):
    frame = pd.DataFrame(TABLES["Ray Tune"]).astype({"training_iteration": float})
    frame.loc[1, "training_iteration"] = step
    for study in frame_and_file(frame, **MINIMIZE):
        assert [trial.value for trial in study.trials] == np.where(IS_WHOLE, LOSS, None).tolist()


def test_a_sweeps_agent_is_no_parameter_but_a_configurations_is():
    frame = pd.DataFrame(TABLES["Weights & Biases"])
    frame.insert(1, "Agent", ["k3j2h1ab", "9xq7w2cd", "p0o9i8ef", "-"] * (N // 4))
    for study in frame_and_file(frame, **MINIMIZE):
        assert set(study.best_params) == {"lr", "decay"}
    frame.insert(frame.columns.get_loc("decay"), "agent", ["ppo", "dqn"] * (N // 2))
    for study in frame_and_file(frame, **MINIMIZE):
        assert set(study.best_params) == {"agent", "lr", "decay"}


@pytest.mark.parametrize("generator", ["generation_method", "generation_node"])
def test_ax_keeps_its_own_columns(generator):
    own = {
        "trial_index": np.arange(N) // 2,
        "arm_name": [f"{n // 2}_{n % 2}" for n in range(N)],
        "trial_status": states("COMPLETED", "EARLY_STOPPED"),
        generator: ["Sobol"] * 8 + ["BoTorch"] * (N - 8),
        "is_feasible": DECAY < 0.6,
    }
    frame = pd.DataFrame(own | {"loss": LOSS, "lr": LR, "decay": DECAY})
    for study in frame_and_file(frame, **MINIMIZE):
        assert set(study.trials[0].params) == {"lr", "decay"}
        assert [trial.value for trial in study.trials] == np.where(IS_WHOLE, LOSS, None).tolist()
        assert names_of_rows(study) == own["arm_name"]
        assert [constraints_of(t) == {"infeasible": 0} for t in study.trials] == list(DECAY < 0.6)


@pytest.mark.parametrize("tracker", [*TABLES, "none"])
@pytest.mark.parametrize("logged", ["caption", "checkpoint_dir_name", "sample", "row"])
def test_logged_text_names_no_row(tracker, logged):
    frame = pd.DataFrame(TABLES.get(tracker, {"lr": LR, "loss": LOSS}))
    with_text = frame.copy()
    with_text.insert(0, logged, [f"a cat on mat {'x' * n}" for n in range(N)])
    arguments = {"params": "lr", **MINIMIZE}
    studies = zip(*(frame_and_file(own, **arguments) for own in (frame, with_text)), strict=True)
    for study, study_with_text in studies:
        assert names_of_rows(study_with_text) == names_of_rows(study)


def test_an_id_stays_as_it_is_written():
    ids = ["0001e5", "00000a", "000012"]
    frame = pd.DataFrame({"run_id": ids, "params.x": list("135"), "metrics.loss": [3, 1, 2]})
    for study in frame_and_file(frame, **MINIMIZE):
        assert names_of_rows(study) == ids
    numbered = study_from_table(frame.assign(**{"tags.mlflow.runName": list("210")}), **MINIMIZE)
    assert names_of_rows(numbered) == ["run 2", "run 1", "run 0"]


def test_an_index_that_repeats_names_no_row():
    frame = pd.DataFrame({"x": [1, 5, 9], "loss": [3, 1, 2]})
    assert names_of_rows(study_from_table(pd.concat([frame, frame]), **MINIMIZE)) == []


@pytest.mark.parametrize(
    "direction", [{"loss": None}, {"loss": None, "train": "max"}, {"loss": "min", "train": None}]
)
def test_none_is_no_direction(direction):
    with pytest.raises(ValueError, match="'None' is no direction for"):
        study_from_table(pd.DataFrame(TABLES["Ray Tune"]), direction=direction)

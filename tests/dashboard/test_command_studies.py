"""The command with several studies, with known noise, and with a reader who stops listening."""

import json
import os
import subprocess
import sys

import pytest

import optuna_pdp
from optuna_pdp._cli import main
from tests import studies
from tests.dashboard.databases import store
from tests.data.rounds import UNTUNED_DECAY, three_rounds, tuned

ROUNDS = ["--study", "wide", "--study", "narrow", "--study", "more"]


@pytest.fixture
def rounds(sqlite_url):
    three = three_rounds(n_trials=12)
    for study in three:
        store(study, sqlite_url, study.study_name)
    return three


def test_repeated_studies_are_pooled_as_in_a_script(rounds, sqlite_url, capsys):
    flags = [*ROUNDS, "--default", f"decay = {UNTUNED_DECAY}", "--format", "json"]
    assert main(["summary", sqlite_url, *flags]) == 0
    printed = json.loads(capsys.readouterr().out)
    model = optuna_pdp.fit(rounds, defaults={"decay": UNTUNED_DECAY})
    expected = model.summary().to_dict()
    assert printed["n_trials"] == 36
    assert printed["recommendation"] == expected["recommendation"]
    assert main(["suggest", sqlite_url, *flags, "-n", "3"]) == 0
    suggested = [entry["params"] for entry in json.loads(capsys.readouterr().out)]
    assert suggested == model.promising_trials(3)


def test_across_gives_each_study_of_the_storage_a_model_of_its_own(sqlite_url, capsys):
    def scaled(power):
        return tuned(f"s{power}", power, n_trials=20, bend=lambda value, _: 10**power * value)

    data_sets = [scaled(power) for power in range(3)]
    for study in data_sets:
        store(study, sqlite_url, study.study_name)
    for flags, chosen in [([], data_sets), (["--study", "s2", "--study", "s1"], data_sets[:0:-1])]:
        assert main(["summary", sqlite_url, "--across", *flags, "--format", "json"]) == 0
        printed = json.loads(capsys.readouterr().out)
        expected = optuna_pdp.fit_across(chosen).summary().to_dict()
        assert printed["recommendation"] == expected["recommendation"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--across", "--subject-to", "share<=0.5"], "--subject-to"),
        (["--study", "wide", "--study", "wide"], "given twice"),
        ([*ROUNDS, "--default", "decay"], "--default decay=0.1"),
        ([*ROUNDS, "--default", "decay=1", "--default", "decay=2"], "twice"),
        ([*ROUNDS, "--noise", "sem"], "wide, trial 0"),
        ([*ROUNDS, "--noise=-1"], "-1"),
    ],
)
def test_wrong_flags_get_one_line(rounds, sqlite_url, capsys, flags, words):
    assert main(["summary", sqlite_url, *flags]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert words in line


def test_noise_and_tolerance_may_name_a_list_of_fold_scores(sqlite_url, capsys):
    def objective(trial):
        value = (trial.suggest_float("x", 0, 1) - 0.3) ** 2
        trial.set_user_attr("folds", [value - 0.0123456789, value + 0.0123456789] * 5)
        return value

    for seed in (0, 1):
        store(studies.run(objective, 12, seed=seed), sqlite_url, f"s{seed}")
    flags = ["--study", "s0", "--study", "s1", "--noise", "folds", "--tolerance", "folds"]
    assert main(["summary", sqlite_url, *flags, "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["tolerance"] == pytest.approx(0.0123456789 / 3)


@pytest.mark.slow
@pytest.mark.parametrize("command", [["summary"], ["suggest", "-q", "--format", "csv"]])
def test_the_storage_is_not_blamed_for_the_output(rounds, sqlite_url, command):
    def run(stdout):
        arguments = [sys.executable, "-m", "optuna_pdp._cli", *command, sqlite_url, "--study=wide"]
        return subprocess.run(arguments, stdout=stdout, stderr=subprocess.PIPE, text=True)

    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    unheard = run(writing_end)
    os.close(writing_end)
    assert (unheard.returncode, unheard.stderr) == (0, "")
    with open(os.devnull) as read_only:
        refused = run(read_only)
    assert (refused.returncode, "storage" in refused.stderr) == (1, False)

"""A CSV file as the command's storage."""

import shutil
import sys
from pathlib import Path

import optuna
import pytest

from optuna_pdp._cli import main
from tests.tables.tools import EXAMPLES

SHEET = ["sheet.csv", "--target", "Yield", "--direction", "maximize"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Returns the exit code and the output, and checks that no table was changed."""
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "tables"))

    def command(*arguments):
        code = main(arguments)
        for path in EXAMPLES.iterdir():
            assert Path(path.name).read_bytes() == path.read_bytes()
        return code, " ".join("".join(capsys.readouterr()).split())

    return command


def test_a_search_needs_no_flag_for_its_report(run):
    assert run("report", "cv_results.csv", "-o", "report.html", "-q") == (0, "")
    assert "min_samples_leaf" in Path("report.html").read_text(encoding="utf-8")


def test_the_flags_pick_the_columns(run):
    code, output = run("summary", *SHEET, "--params", "solvent,Temperature (°C)")
    assert code == 0
    assert "ethanol" in output
    assert "Catalyst" not in output


def test_failures_can_be_the_target(run):
    code, output = run("summary", "optuna.csv", "--direction", "minimize", "--target", "failed")
    assert code == 0
    assert "Probability of failure" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["summary", "optuna.csv"], "Add --direction minimize or"),
        (["dashboard", "sheet.csv"], "Name it with --target"),
        (["summary", *SHEET, "--params", "Heat"], "Use those in --params"),
        (["summary", "mistyped.CSV"], "Give the path of a CSV file"),
        (["report", *SHEET, "-o", "./sheet.csv"], "A report is HTML"),
        (["publish", "cv_results.csv"], "is a table, and no storage"),
        (["summary", "sqlite:///a.db", "--params", "a"], "is for a CSV file"),
    ],
)
def test_a_refusal_names_the_flag(arguments, message, run):
    code, output = run(*arguments)
    assert code == 1
    assert message in output


def test_a_report_never_replaces_its_table(run):
    Path("link.html").hardlink_to("sheet.csv")
    assert "would overwrite" in run("report", *SHEET, "-o", "link.html")[1]


def test_without_pandas_the_command_says_how_to_get_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    code, output = run("summary", "cv_results.csv")
    assert code == 1
    assert "pip install pandas" in output


def test_a_journal_is_a_storage_whatever_its_name(run):
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend("log.csv"))
    optuna.create_study(storage=storage, study_name="first")
    optuna.create_study(storage=storage, study_name="second")
    assert "'first', 'second'" in run("summary", "log.csv")[1]

import importlib.util
import os
import socket
import sys

import optuna
import pytest

from optuna_pdp import _report
from optuna_pdp._cli import main
from tests import studies
from tests.dashboard.client import ask, fetch, running
from tests.dashboard.databases import execute, free_port, store
from tests.dashboard.test_publish import IDS, bowl, published

COMMAND = [sys.executable, "-m", "optuna_pdp._cli", "dashboard"]


@pytest.fixture
def refused(tmp_path, monkeypatch, capsys):
    """Runs the command, checks that it fails with one line and changes no file."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        assert main(arguments) == 1
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        [line] = capsys.readouterr().err.splitlines()
        assert "hunter2" not in line
        return line

    return run


@pytest.mark.parametrize("command", [["dashboard"], ["publish"], ["report", "-o", "out.html"]])
def test_a_bad_storage_gets_one_line_with_the_remedy(command, refused, sqlite_url, tmp_path):
    (tmp_path / "notes.txt").write_text("not a storage")
    execute("sqlite:///other.db", "CREATE TABLE studies (id INT)")
    execute(sqlite_url, "UPDATE alembic_version SET version_num = 'v2.6.0.a'")
    nowhere = f"me:hunter2@127.0.0.1:{free_port()}/db"
    remedies = {
        "sqlite:///mistyped.db": "no SQLite file at",
        "mistyped.log": "Give the path of a journal file",
        "studies.db": "Write it as sqlite:///studies.db",
        "notes.txt": "not an Optuna storage",
        "sqlite:///notes.txt": "not an Optuna storage",
        "sqlite:///other.db": "not an Optuna storage",
        sqlite_url: "optuna storage upgrade",
        f"mysql+mysqlconnector://{nowhere}": "pip install pymysql",
        f"postgresql+psycopg://{nowhere}": "Check that the server is running",
        f"mysql+pymysql://{nowhere}": "Check that the server is running",
        f"postgres://{nowhere}": "postgresql+psycopg://",
        f"mysql+pymysql://me:x@{nowhere[3:]}": "%40",
    }
    for storage, remedy in remedies.items():
        assert remedy in refused(*command, storage)


def test_a_port_in_use(refused, sqlite_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refused("dashboard", sqlite_url, "--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize("server", ["auto"] if sys.platform == "win32" else ["auto", "gunicorn"])
def test_it_serves_a_journal_file_with_artifacts(server, tmp_path):
    journal, port = str(tmp_path / "journal.log"), free_port()
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(journal))
    studies.run(bowl, 12, storage=storage)
    flags = ["--port", str(port), "--artifact-dir", str(tmp_path), "--server", server, "-q"]
    with running([*COMMAND, journal, *flags], port, cwd=tmp_path) as address:
        assert b'"artifact_is_available": true' in fetch(f"{address}/api/meta")[2]
        assert "12 trials" in ask(address, "0/model")[1]["fit"]


def test_the_configuration_file_is_read_where_the_dashboard_has_one(refused, sqlite_url, tmp_path):
    port, config = free_port(), tmp_path / "config.toml"
    config.write_text(f"[optuna_dashboard]\nstorage = '{sqlite_url}'\nport = {port}\n")
    flags = ["--from-config", str(config), "--allow-unsafe"]
    if importlib.util.find_spec("optuna_dashboard._config") is None:
        assert "pip install -U optuna-dashboard" in refused("dashboard", *flags)
        return
    with running([*COMMAND, *flags], port) as address:
        assert b'"allow_unsafe": true' in fetch(f"{address}/api/meta")[2]


def test_publish_takes_one_study_or_all(sqlite_url):
    first, second = (studies.run(bowl, 12, storage=sqlite_url, study_name=name) for name in "ab")
    assert main(["publish", sqlite_url, "--study", "a"]) == 0
    assert (sorted(published(first)), published(second)) == (IDS, {})
    assert main(["publish", sqlite_url]) == 0
    assert sorted(published(second)) == IDS


def test_the_report_opens_offline_with_every_objective(page, sqlite_url, tmp_path, capsys):
    store(studies.constrained(30), sqlite_url, "</script><b>name")
    assert main(["report", sqlite_url, "-o", str(tmp_path / "report.html")]) == 0
    assert "100%" in capsys.readouterr().err
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("h1").text_content() == "</script><b>name"
    assert page.locator("h2").all_text_contents() == ["cost (minimize)", "gap (minimize)"]
    titles = [
        "ARD Importances",
        "Fit Quality",
        "Partial Dependence",
        "Partial Dependence Surface",
        "Interactions",
    ]
    page.locator(".gtitle").nth(9).wait_for()
    assert page.locator(".gtitle").all_text_contents() == titles * 2
    assert "Try lower values" in page.locator("table").first.text_content()
    assert page.locator('.modebar-btn[data-title*="Share"]').count() == 0


def test_the_report_asks_for_what_it_needs(refused, sqlite_url):
    for name in ("alpha", "beta"):
        studies.run(bowl, 3, storage=sqlite_url, study_name=name)
    report = ["report", sqlite_url, "-q", "-o"]
    assert "--study: 'alpha', 'beta'" in refused(*report, "out.html")
    assert "Did you mean 'alpha'" in refused(*report, "out.html", "--study", "alfa")
    assert "overwrite the storage" in refused(*report, "studies.db", "--study", "beta")
    assert "Cannot write" in refused(*report, "absent/out.html", "--study", "beta")


def test_an_interrupted_report_leaves_the_old_file(sqlite_url, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    studies.run(bowl, 12, storage=sqlite_url)
    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(_report.os, "fsync", interrupt)
    assert main(["report", sqlite_url, "-o", str(tmp_path / "report.html")]) == 130
    assert (tmp_path / "report.html").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["report.html", "studies.db"]

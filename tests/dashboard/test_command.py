import importlib.util
import os
import re
import socket
import sys

import optuna
import pytest

import optuna_pdp
from optuna_pdp import _report
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._cli import main
from optuna_pdp._summary.summary import summarise
from optuna_pdp._utils.messages import AVERAGE_OUT, DROP_LOG_TARGET, Reader
from optuna_pdp._views.importance import _NO_INTERACTION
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
@pytest.mark.slow
def test_it_serves_a_journal_file_with_artifacts(server, tmp_path):
    journal, port = str(tmp_path / "journal.log"), free_port()
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(journal))
    studies.run(bowl, 12, storage=storage)
    flags = ["--port", str(port), "--artifact-dir", str(tmp_path), "--server", server, "-q"]
    with running([*COMMAND, journal, *flags], port, cwd=tmp_path) as address:
        assert b'"artifact_is_available": true' in fetch(f"{address}/api/meta")[2]
        assert "12 trials" in ask(address, "0/model")[1]["fit"]


@pytest.mark.slow
def test_the_configuration_file_is_read_where_the_dashboard_has_one(refused, sqlite_url, tmp_path):
    port, config = free_port(), tmp_path / "config.toml"
    config.write_text(f"[optuna_dashboard]\nstorage = '{sqlite_url}'\nport = {port}\n")
    flags = ["--from-config", str(config), "--allow-unsafe"]
    if importlib.util.find_spec("optuna_dashboard._config") is None:
        assert "pip install -U optuna-dashboard" in refused("dashboard", *flags)
        return
    with running([*COMMAND, *flags], port) as address:
        assert b'"allow_unsafe": true' in fetch(f"{address}/api/meta")[2]


@pytest.mark.slow
def test_publish_takes_one_study_or_all(sqlite_url):
    first, second = (studies.run(bowl, 12, storage=sqlite_url, study_name=name) for name in "ab")
    assert main(["publish", sqlite_url, "--study", "a"]) == 0
    assert (sorted(published(first)), published(second)) == (IDS, {})
    assert main(["publish", sqlite_url]) == 0
    assert sorted(published(second)) == IDS


@pytest.mark.chromium
def test_the_report_opens_offline_with_every_objective(page, sqlite_url, tmp_path, capsys):
    store(studies.constrained(30), sqlite_url, "</script><b>name")
    assert main(["report", sqlite_url, "-o", str(tmp_path / "report.html")]) == 0
    assert "100%" in capsys.readouterr().err
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("h1").text_content() == "</script><b>name"
    headings = page.locator("h2").all_text_contents()
    assert (len(headings), page.locator("nav:not(.contents) a").all_text_contents()) == (
        5,
        headings,
    )
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    titles = page.locator(".gtitle").all_text_contents()
    assert titles[:2] == ["Pareto Front: cost", "Partial Dependence: cost"]
    assert {"Importances: cost", "Importances: gap"} <= set(titles)
    assert len(set(titles)) == len(titles)
    assert [title for title in titles if " and " in title] in (["x and y: cost"], ["y and x: cost"])
    text = page.locator("body").inner_text()
    assert re.search(
        r"Written on \d{4}-\d\d-\d\d from 30 .* \d+ of the complete ones infeasible", text
    )
    assert _NO_INTERACTION().finding in text

    page.emulate_media(media="print")
    edges = "plots => plots.map(plot => plot.querySelector('svg').getBoundingClientRect().width)"
    assert max(page.locator(".js-plotly-plot").evaluate_all(edges)) <= 700  # A4 within its margins
    assert page.locator('.modebar-btn[data-title*="Share"]').count() == 0


def test_the_report_asks_for_what_it_needs(refused, sqlite_url):
    for name in ("alpha", "beta"):
        studies.run(bowl, 3, storage=sqlite_url, study_name=name)
    report = ["report", sqlite_url, "-q", "-o"]
    assert "--study: 'alpha', 'beta'" in refused(*report, "out.html")
    assert "Did you mean 'alpha'" in refused(*report, "out.html", "--study", "alfa")
    assert "overwrite the storage" in refused(*report, "studies.db", "--study", "beta")
    assert "Cannot write" in refused(*report, "absent/out.html", "--study", "beta")
    assert "Cannot write" in refused(*report, "x" * 300 + ".html", "--study", "beta")
    assert "name it 'out.html'" in refused(*report, "out.pdf", "--study", "beta")


@pytest.mark.slow
def test_the_summary_takes_the_flags_of_the_fit_and_names_them_in_its_remedies(
    refused, sqlite_url, capsys
):
    def objective(trial):
        x, seed = trial.suggest_float("x", 0, 1), trial.suggest_int("seed", 0, 3)
        return (x - 0.3) ** 2 + seed, -x

    study = studies.run(objective, 40, storage=sqlite_url, directions=["minimize"] * 2)
    assert main(["summary", sqlite_url]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert (AVERAGE_OUT.command in text, "fit(" in text, text.count("Trust:")) == (
        True,
        False,
        1,
    )
    flags = ["--surrogate", "gp_vfe", "--nuisance", "seed, seed"]
    assert main(["summary", sqlite_url, *flags, "--outliers=keep", "--pruned=ignore"]) == 0
    model = optuna_pdp.fit(study, target=0, surrogate="gp_vfe", nuisance="seed")
    printed, scripted = (
        [line for line in text.splitlines() if re.match(r"  \S.*  \S", line)]  # the tables
        for text in (capsys.readouterr().out, str(model.summary()))
    )
    assert printed == scripted != []
    assert main(["summary", sqlite_url, "--target", "0", *flags, "--log-target"]) == 0
    assert DROP_LOG_TARGET.command in refused("summary", sqlite_url, "--log-target")
    assert "step 3" in refused("summary", sqlite_url, "--step=3")
    assert "Did you mean 'seed'" in refused("summary", sqlite_url, "--nuisance=sede")


def test_write_report_takes_a_study_in_memory_or_a_model(tmp_path):
    study = studies.run(bowl, 20)
    optuna_pdp.write_report(study, str(tmp_path / "study.html"))
    optuna_pdp.write_report(
        optuna_pdp.fit(study, surrogate="ridge", target_name="<q>"), tmp_path / "model"
    )
    summary = summarise([Advisor(optuna_pdp.fit(study)._target_model)], Reader.REPORT)
    assert summary._repr_html_() in (tmp_path / "study.html").read_text(encoding="utf-8")
    assert "&lt;q&gt; (lower is better)" in (tmp_path / "model").read_text(encoding="utf-8")


def test_an_interrupted_report_leaves_the_old_file(sqlite_url, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    studies.run(bowl, 12, storage=sqlite_url)
    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(_report.os, "fsync", interrupt)
    assert main(["report", sqlite_url, "-o", str(tmp_path / "report.html")]) == 130
    assert (tmp_path / "report.html").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["report.html", "studies.db"]

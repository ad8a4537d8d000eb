"""Storages that are replaced, locked, frozen or gone."""

import io
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import numpy as np
import optuna
import pytest
from optuna.storages import JournalStorage, journal

from optuna_pdp import _storage
from optuna_pdp._cli import main
from optuna_pdp.dashboard import _publish, _studies
from tests import studies
from tests.dashboard import databases
from tests.dashboard.client import ask, curve_of
from tests.dashboard.databases import free_port, store, with_schema
from tests.dashboard.test_publish import IDS, bowl, published
from tests.dashboard.test_server import line

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


@pytest.fixture
def redis():
    with databases.Redis() as server:
        yield server


def rise(server, number=0):
    status, answer = ask(server, f"{number}/curves?param=x")
    assert status == 200, answer
    return np.ptp(curve_of(answer))


@pytest.mark.parametrize("n_trials", [11, 40])
@pytest.mark.parametrize("kind", ["file", "redis"])
def test_a_journal_written_again_is_read_again(kind, n_trials, tmp_path, request, serve):
    path = tmp_path / "journal"
    address = str(path) if kind == "file" else request.getfixturevalue(kind).url()
    backend = journal.JournalFileBackend if kind == "file" else journal.JournalRedisBackend
    store(line(1), JournalStorage(backend(address)))
    server = serve(address)
    assert rise(server) < 1.1
    if kind == "file":
        path.unlink()
    else:
        backend(address)._redis.flushall()
    assert ask(server, 0)[0] in (404, 503)
    store(line(9, n_trials), JournalStorage(backend(address)))
    assert rise(server) > 6


def test_behind_a_grpc_proxy_a_study_made_again_has_only_its_own_parameters(sqlite_url, serve):
    from optuna.storages._grpc.server import make_server

    port, database = free_port(), optuna.storages.RDBStorage(sqlite_url)
    proxy_server = make_server(database, "127.0.0.1", port)
    proxy_server.start()
    try:
        server = serve(optuna.storages.GrpcStorageProxy(host="127.0.0.1", port=port))
        number = store(line(1), sqlite_url)
        assert sorted(ask(server, f"{number}/model")[1]["params"]) == ["x", "y"]
        optuna.delete_study(study_name="study", storage=sqlite_url)
        assert store(studies.of_function(abs, "z", 20), sqlite_url) == number
        assert ask(server, f"{number}/model")[1]["params"] == ["z"]
    finally:
        proxy_server.stop(0).wait()


@pytest.mark.parametrize(
    "address",
    [
        "postgresql+psycopg://me:hunter2 hunter2@127.0.0.1:{}/db",
        "postgresql+psycopg:/me:hunter2@127.0.0.1:{}/db",
        "postgresql+psycopg//me:hunter2@127.0.0.1:{}/db",
        "postgresql+psycopg://me:hunter2/db{}",
        "postgresql+psycopg://me@127.0.0.1:{}/db?password=a+hunter2",
        "me:hunter2@127.0.0.1:{}/db",
        "redis://:hunter2 hunter2@127.0.0.1:{}",
        "redis://:x@hunter2@127.0.0.1:{}",
    ],
)
def test_no_password_is_printed(address, capsys):
    assert main(["summary", address.format(free_port())]) == 1
    assert "hunter2" not in capsys.readouterr().err


def test_redis_stopping_during_publish_gives_one_line(redis, monkeypatch, capsys):
    def stopping(*arguments):
        redis.stop()
        return original(*arguments)

    original = _publish.store_figures
    store(line(1), JournalStorage(journal.JournalRedisBackend(redis.url())))
    monkeypatch.setattr(_publish, "store_figures", stopping)
    assert main(["publish", redis.url()]) == 1
    [message] = capsys.readouterr().err.splitlines()
    assert "The storage failed" in message


def test_a_locked_file_is_called_locked(sqlite_url, serve, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(_storage, "_LOCK_SECONDS", 0.2)
    number, server = store(line(1), sqlite_url), serve(sqlite_url)
    with closing(sqlite3.connect(tmp_path / "studies.db")) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        assert main(["summary", sqlite_url]) == 1
        assert _storage.LOCKED in ask(server, number)[1]["error"]
    assert _storage.LOCKED in capsys.readouterr().err
    assert ask(server, number)[0] == 200


def test_a_frozen_server_gets_an_answer(mariadb, serve, monkeypatch):
    monkeypatch.setattr(_studies, "SILENT_SECONDS", 1.0)
    url = with_schema(mariadb.create("frozen"))
    number, server = store(line(1), url), serve(url)
    mariadb.process.send_signal(signal.SIGSTOP)
    try:
        status, answer = ask(server, number)
    finally:
        mariadb.process.send_signal(signal.SIGCONT)
    assert (status, "has not answered" in answer["error"]) == (503, True)
    monkeypatch.setattr(_studies, "SILENT_SECONDS", 60.0)
    assert ask(server, number)[0] == 200


def test_a_fault_of_ours_is_not_blamed_on_the_database(sqlite_url, serve, monkeypatch, caplog):
    monkeypatch.setattr(_studies, "offered_targets", lambda snapshot: snapshot.missing)
    assert ask(serve(sqlite_url), store(line(1), sqlite_url))[0] == 500
    assert "AttributeError" in caplog.text


def test_a_storage_that_the_dashboard_converts_is_converted_for_us(serve, monkeypatch):
    from optuna_dashboard import _storage_url

    study = line(1)
    monkeypatch.setattr(_storage_url, "get_storage", lambda foreign: study._storage)
    assert rise(serve(object())) < 1.1


def test_paths_become_uris_without_a_host():
    assert (
        _storage.sqlite_uri(PureWindowsPath(r"\\nas\share\a b.db")) == "file:////nas/share/a%20b.db"
    )
    assert _storage.sqlite_uri(PureWindowsPath(r"C:\x\a#.db")) == "file:///C:/x/a%23.db"
    assert _storage.sqlite_uri(PurePosixPath("/x/a?.db")) == "file:///x/a%3F.db"


def test_a_name_that_the_console_lacks_skips_no_study(sqlite_url, monkeypatch):
    stored = [studies.run(bowl, 12, storage=sqlite_url, study_name=name) for name in ("損失", "z")]
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert main(["publish", sqlite_url]) == 0
    assert [sorted(published(study)) for study in stored] == [IDS, IDS]

"""Opens an existing storage. Optuna itself would create one at a mistyped path."""

from __future__ import annotations

import argparse
import json
import os
import re
import sqlite3
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote, unquote

import optuna
import sqlalchemy
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage, journal

from optuna_pdp._data.targets import BUILT_IN
from optuna_pdp._tables.study import read_study

STORAGE_CLASSES = ("RDBStorage", "JournalFileStorage", "JournalRedisStorage")
LOCKED = "The SQLite file is locked by another program. Wait for it, or close it."
_CONNECT_SECONDS, _ANSWER_SECONDS, _LOCK_SECONDS = 10, 120, 5
_TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".xlsx", ".ods")  # A workbook is told to become a CSV.
_NO_URL = (
    "The storage is no database URL that SQLAlchemy knows. Write it as in "
    "sqlite:///studies.db or postgresql+psycopg://user:password@host/name."
)
_DRIVER_ADVICE = {
    "postgresql": "run pip install 'psycopg[binary]' and start the URL with postgresql+psycopg://",
    "mysql": "run pip install pymysql and start the URL with mysql+pymysql://",
    "mariadb": "run pip install pymysql and start the URL with mysql+pymysql://",
}


class StorageError(ValueError):
    """One line with the cause and the remedy, and no password."""


def open_storage_or_table(options: argparse.Namespace) -> tuple[BaseStorage, str | None]:
    """What the command line names, and the target that is left for the model."""
    address, targets = options.storage, options.target
    if is_a_table(options):
        return _open_table(options)
    if options.params:
        raise StorageError("--params is for a CSV file. Drop it for a storage.")
    return open_storage(address, options.storage_class), targets[-1] if targets else None


def _open_table(options: argparse.Namespace) -> tuple[BaseStorage, str | None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It would announce "a new study".
    try:
        study, left = read_study(
            options.storage, options.target, options.direction, options.params, BUILT_IN
        )
    except ImportError as error:
        raise ValueError(str(error)) from None
    finally:
        optuna.logging.set_verbosity(verbosity)
    return study._storage, left[-1] if left else None


def is_a_table(options: argparse.Namespace) -> bool:
    has_table_flags = bool(options.direction or options.params)
    return options.storage_class is None and _is_table(options.storage, has_table_flags)


def open_storage(address: str, storage_class: str | None = None) -> BaseStorage:
    if storage_class is None:
        if _is_table(address):
            raise StorageError(
                f"{address!r} is a table, and no storage. Give it to optuna-pdp summary, report "
                "or dashboard, or to study_from_table."
            )
        is_redis, is_url = re.match(r"rediss?://", address), "://" in address
        storage_class = STORAGE_CLASSES[2 if is_redis else 0 if is_url else 1]
    if storage_class == "JournalFileStorage":
        return _open_journal_file(address)
    if storage_class == "JournalRedisStorage":
        return _open_redis(address)
    return _open_database(address)


def shown(address: str) -> str:
    """An address for a message: without its password, and not at all if it does not parse."""
    if not re.search(r"@|^[\w+]{2,}:", address):
        return address
    try:
        url = sqlalchemy.make_url(address)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        return "the storage"
    if "@" in f"{url.host}{url.database}" and not address.startswith("sqlite"):
        return "the storage"
    secrets = [key for key in url.query if re.search(r"(?i)passw|pwd|secret|token", key)]
    return url.difference_update_query(secrets).render_as_string(hide_password=True)


def without_password(text: str) -> str:
    """For the words of a driver, which may quote a URL."""
    text = re.sub(r"(:/+[^:/\s]*):.*@", r"\1:***@", text)
    return re.sub(r"(?i)(passw(?:or)?d|pwd)=[^&]*", r"\1=***", text)


def is_storage_fault(error: BaseException) -> bool:
    """Each storage and driver has errors of its own. Any other is a fault of ours."""
    makers = {kind.__module__.partition(".")[0] for kind in type(error).__mro__}
    is_foreign = not makers.isdisjoint(("sqlalchemy", "redis", "grpc"))
    return is_foreign or isinstance(error, (StorageInternalError, OSError, json.JSONDecodeError))


def is_locked(error: BaseException) -> bool:
    return "database is locked" in cause_of(error)


def cause_of(error: BaseException) -> str:
    """The first line of the innermost error, which is the driver's own."""
    while error.__cause__ is not None:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return without_password(first_line or type(error).__name__)[:300].rstrip(".")


def file_of(address: str) -> Path | None:
    """The file that holds a SQLite or journal storage."""
    if "://" not in address:
        return Path(address).expanduser()
    if not address.startswith("sqlite"):
        return None
    url = sqlalchemy.make_url(address)
    name = url.database or ":memory:"
    return Path(unquote(name.removeprefix("file:")) if "uri" in url.query else name)


def _is_table(address: str, has_table_flags: bool = False) -> bool:
    if "://" in address or shown(address) != address:
        return False
    if not (has_table_flags or address.lower().endswith(_TABLE_SUFFIXES)):
        return False
    try:
        with open(address, "rb") as file:  # A storage is one whatever its name.
            return not file.read(16).startswith((b'{"op_code"', b"SQLite format 3"))
    except OSError:
        return True


def _open_journal_file(address: str) -> BaseStorage:
    if shown(address) != address and not os.path.exists(address):
        raise StorageError(_NO_URL)
    try:
        with open(address, "rb") as file:
            first_line = file.readline(1 << 20)
    except OSError as error:
        raise StorageError(
            f"Cannot read {address!r} ({error.strerror}). Give the path of a journal file, or a "
            "URL such as sqlite:///studies.db."
        ) from None
    if first_line.startswith(b"SQLite format 3"):
        raise StorageError(f"{address!r} is a SQLite file. Write it as sqlite:///{address}.")
    try:
        if first_line:
            json.loads(first_line)["op_code"]
        # Unlike the default lock, this one needs no right to make symbolic links.
        lock = journal.JournalFileOpenLock(address)
        return JournalStorage(journal.JournalFileBackend(address, lock))
    except (ValueError, KeyError, TypeError, AssertionError):
        raise StorageError(
            f"{address!r} is not an Optuna storage. Give the one that your study was made with."
        ) from None


def _open_redis(address: str) -> BaseStorage:
    if shown(address) == "the storage":  # The driver would take part of a password for the host.
        raise StorageError("Write the URL as in redis://:password@host:6379, with @ as %40.")
    try:
        return JournalStorage(journal.JournalRedisBackend(address))
    except ImportError:
        raise StorageError("The Redis driver is missing: run pip install redis.") from None
    except Exception as error:
        raise _unreachable(address, error) from None


def _open_database(address: str) -> BaseStorage:
    try:
        url = sqlalchemy.make_url(address)
        url.get_dialect()
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise StorageError(_NO_URL) from None
    if "@" in (url.host or ""):  # The rest of the password would be shown as the host.
        raise StorageError("The URL has a second @. In a password, write @ as %40.")
    _check_is_optuna(address, _engine_options(address, url, _CONNECT_SECONDS))
    options = _engine_options(address, url, _ANSWER_SECONDS)
    try:
        return RDBStorage(address, engine_kwargs=options, skip_table_creation=True)
    except RuntimeError as error:
        remedy = "It was made by a newer Optuna: run pip install -U optuna."
        if "storage upgrade" in str(error):
            remedy = f"Back it up, then run: optuna storage upgrade --storage {shown(address)}"
        raise StorageError(f"The database's schema does not suit this Optuna. {remedy}") from None


def _engine_options(address: str, url: sqlalchemy.URL, answer_seconds: int) -> dict[str, Any]:
    path = file_of(address)
    if path is None:
        drivers = ("psycopg", "psycopg2", "pymysql", "mysqldb")
        limited = url.get_driver_name() in drivers and "connect_timeout" not in url.query
        arguments = {"connect_timeout": _CONNECT_SECONDS} if limited else {}
        if url.get_driver_name() in drivers[2:] and "read_timeout" not in url.query:
            arguments["read_timeout"] = answer_seconds  # A frozen server still takes connections.
        return {"pool_pre_ping": True, "connect_args": arguments}
    if not path.is_file():
        raise StorageError(
            f"There is no SQLite file at {str(path.absolute())!r}. Check the path: it follows "
            "sqlite:///, so an absolute one makes four slashes."
        )
    if url.query:
        return {}
    # mode=rw never creates the file, and without a pool one that is replaced is noticed.
    uri = f"{sqlite_uri(path.absolute())}?mode=rw"
    return {
        "creator": lambda: sqlite3.connect(
            uri, uri=True, timeout=_LOCK_SECONDS, check_same_thread=False
        ),
        "poolclass": sqlalchemy.NullPool,
    }


def sqlite_uri(path: PurePath) -> str:
    """SQLite allows a URI no host, so a UNC path's server goes into the path."""
    return "file://" + quote("/" * (not path.as_posix().startswith("/")) + path.as_posix(), "/:")


def _check_is_optuna(address: str, options: dict[str, Any]) -> None:
    """Before Optuna sees the database, since it writes its version into one that lacks it."""
    try:
        engine = sqlalchemy.create_engine(address, **options)
    except ImportError as error:
        kind = re.split(r"[+:]", address)[0]
        advice = _DRIVER_ADVICE.get(kind, "install it with pip")
        raise StorageError(
            f"The database driver is missing ({cause_of(error)}): {advice}"
        ) from None
    try:
        with engine.connect() as connection:
            tables = sqlalchemy.inspect(connection).get_table_names()
            is_optuna = all(
                name in tables
                and connection.scalar(sqlalchemy.text(f"SELECT COUNT(*) FROM {name}"))
                for name in ("version_info", "alembic_version")
            )
    except Exception as error:
        if "not a database" not in str(error):
            raise _unreachable(address, error) from None
        is_optuna = False
    finally:
        engine.dispose()
    if not (is_optuna and "studies" in tables):
        raise StorageError(
            f"{shown(address)} is not an Optuna storage. Give the URL that your study "
            "was made with, or for a journal file its plain path."
        )


def _unreachable(address: str, error: Exception) -> StorageError:
    if is_locked(error):
        return StorageError(LOCKED)
    return StorageError(
        f"Cannot connect to {shown(address)} ({cause_of(error)}). Check that the "
        "server is running, and the host, port, user, password and database name."
    )

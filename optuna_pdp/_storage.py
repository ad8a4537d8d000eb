"""Opens an existing storage, and says in one line what is wrong with one that cannot be used.

Optuna itself would create a storage at a mistyped path, so each kind is checked before Optuna sees
it. An *address* is what the user typed: a URL, or the path of a journal file or of a table. It may
hold a password, so it never goes into a message unchecked.
"""

from __future__ import annotations

import argparse
import contextlib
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
from optuna.study._frozen import FrozenStudy

from optuna_pdp._data.targets import BUILT_IN_TARGETS
from optuna_pdp._tables.study import read_study

STORAGE_CLASSES = ("RDBStorage", "JournalFileStorage", "JournalRedisStorage")
# What Optuna raises when it cannot make sense of what it finds stored.
UNREADABLE_STUDY_ERRORS = (ValueError, LookupError, TypeError)

_CONNECT_SECONDS = 10  # so that a wrong host gives an error, and no endless wait
_ANSWER_SECONDS = 120  # for MySQL's drivers, since a frozen server still takes connections
_LOCK_SECONDS = 5  # how long another program may hold a SQLite file before we call it locked
_LONGEST_FIRST_LINE = 1 << 20  # bytes; a large file that is no journal is not read whole
_LONGEST_CAUSE = 300  # letters; keeps a driver's message to one readable line

_SQLITE_HEADER = b"SQLite format 3"
_JOURNAL_HEADER = b'{"op_code"'
_TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".xlsx", ".ods")  # A workbook is told to become a CSV.
_POSTGRESQL_DRIVERS = ("psycopg", "psycopg2")
_MYSQL_DRIVERS = ("pymysql", "mysqldb")

LOCKED = "The SQLite file is locked by another program. Wait for it, or close it."
_WITHHELD_ADDRESS = "the storage"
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
    """A storage cannot be used. The text is one line with cause and remedy, and no password."""


def open_storage(address: str, storage_class: str | None = None) -> BaseStorage:
    """Open the storage at an address, or raise a `StorageError`. Nothing is ever created.

    `storage_class` is one of `STORAGE_CLASSES`. By default it is guessed from the address.
    """
    if storage_class is None:
        storage_class = _guess_storage_class(address)
    if storage_class == "JournalFileStorage":
        return _open_journal_file(address)
    if storage_class == "JournalRedisStorage":
        return _open_redis(address)
    return _open_database(address)


def open_storage_or_table(flags: argparse.Namespace) -> tuple[BaseStorage, str | None]:
    """Open what the command line names: a storage, or a table, which becomes a study in memory.

    Also returns the last `--target` that is left for the model, if any. Those that name a table's
    columns have become the study's objectives.
    """
    if names_a_table(flags):
        storage, targets = _open_table(flags)
    elif flags.params:
        raise StorageError("--params is for a CSV file. Drop it for a storage.")
    else:
        storage = open_storage(flags.storage, flags.storage_class)
        targets = flags.target
    target = targets[-1] if targets else None
    return storage, target


def names_a_table(flags: argparse.Namespace) -> bool:
    """Whether the command line names a table of results, and not a storage."""
    has_table_flags = bool(flags.direction or flags.params)
    return flags.storage_class is None and _is_table(flags.storage, has_table_flags)


def file_of(address: str) -> Path | None:
    """Return the file that holds a SQLite storage, a journal or a table; None for a server."""
    if "://" not in address:
        return Path(address).expanduser()
    if not address.startswith("sqlite"):
        return None
    url = sqlalchemy.make_url(address)
    name = url.database or ":memory:"
    if "uri" in url.query:
        name = unquote(name.removeprefix("file:"))
    return Path(name)


def _guess_storage_class(address: str) -> str:
    """Return the class of storage that an address looks like. A table is refused."""
    if _is_table(address):
        raise StorageError(
            f"{address!r} is a table, and no storage. Give it to optuna-pdp summary, report "
            "or dashboard, or to study_from_table."
        )
    if address.startswith(("redis://", "rediss://")):
        return "JournalRedisStorage"
    if "://" in address:
        return "RDBStorage"
    return "JournalFileStorage"


# Tables and journals


def _is_table(address: str, has_table_flags: bool = False) -> bool:
    """Whether the address is the path of a table, by its suffix or by the flags that go with it."""
    if "://" in address or _may_hold_password(address):
        return False
    if not (has_table_flags or address.lower().endswith(_TABLE_SUFFIXES)):
        return False
    try:
        with open(address, "rb") as file:
            header = file.read(len(_SQLITE_HEADER))
    except OSError:
        return True  # The reader of tables will say what is wrong with the file.
    # A storage is one whatever its name.
    return not header.startswith((_JOURNAL_HEADER, _SQLITE_HEADER))


def _open_table(flags: argparse.Namespace) -> tuple[BaseStorage, list[str]]:
    """Return a storage in memory with the table's study, and the targets that are no columns."""
    # Each may name a column. The dashboard has neither flag.
    attribute_names = [getattr(flags, flag, None) for flag in ("noise", "tolerance")]
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It would announce "a new study".
    try:
        study, built_in_targets = read_study(
            flags.storage,
            flags.target,
            flags.direction,
            flags.params,
            BUILT_IN_TARGETS,
            attribute_names,
        )
    except ImportError as error:
        raise ValueError(str(error)) from None
    finally:
        optuna.logging.set_verbosity(verbosity)
    return study._storage, built_in_targets


def _open_journal_file(address: str) -> BaseStorage:
    """Open a journal file, once its first line shows that it is one, or is empty."""
    if _may_hold_password(address) and not os.path.exists(address):
        raise StorageError(_NO_URL)
    try:
        with open(address, "rb") as file:
            first_line = file.readline(_LONGEST_FIRST_LINE)
    except OSError as error:
        raise StorageError(
            f"Cannot read {address!r} ({error.strerror}). Give the path of a journal file, or a "
            "URL such as sqlite:///studies.db."
        ) from None
    if first_line.startswith(_SQLITE_HEADER):
        raise StorageError(f"{address!r} is a SQLite file. Write it as sqlite:///{address}.")
    try:
        if first_line:
            json.loads(first_line)["op_code"]  # raises unless the line is a journal's entry
        # Unlike the default lock, this one needs no right to make symbolic links.
        lock = journal.JournalFileOpenLock(address)
        return JournalStorage(journal.JournalFileBackend(address, lock))
    except (ValueError, KeyError, TypeError, AssertionError):
        raise StorageError(
            f"{address!r} is not an Optuna storage. Give the one that your study was made with."
        ) from None


def _open_redis(address: str) -> BaseStorage:
    """Open a journal that is kept in Redis."""
    if _address_to_show(address) == _WITHHELD_ADDRESS:
        # The driver would take part of a password for the host.
        raise StorageError("Write the URL as in redis://:password@host:6379, with @ as %40.")
    try:
        return JournalStorage(journal.JournalRedisBackend(address))
    except ImportError:
        raise StorageError("The Redis driver is missing: run pip install redis.") from None
    except Exception as error:
        raise _connection_error(address, error) from None


# Databases


def _open_database(address: str) -> BaseStorage:
    """Open a database that already has Optuna's tables, in a version that this Optuna reads."""
    try:
        url = sqlalchemy.make_url(address)
        url.get_dialect()
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise StorageError(_NO_URL) from None
    if "@" in (url.host or ""):  # The rest of the password would be shown as the host.
        raise StorageError("The URL has a second @. In a password, write @ as %40.")

    _check_is_optuna(address, _engine_options(address, url, _CONNECT_SECONDS))
    engine_options = _engine_options(address, url, _ANSWER_SECONDS)
    try:
        return RDBStorage(address, engine_kwargs=engine_options, skip_table_creation=True)
    except RuntimeError as error:
        if "storage upgrade" in str(error):
            command = f"optuna storage upgrade --storage {_address_to_show(address)}"
            remedy = f"Back it up, then run: {command}"
        else:
            remedy = "It was made by a newer Optuna: run pip install -U optuna."
        raise StorageError(f"The database's schema does not suit this Optuna. {remedy}") from None


def _engine_options(address: str, url: sqlalchemy.URL, answer_seconds: int) -> dict[str, Any]:
    """Return the arguments for SQLAlchemy's engine. What the URL sets itself is left alone."""
    path = file_of(address)
    if path is None:
        return _server_options(url, answer_seconds)
    return _sqlite_options(url, path)


def _server_options(url: sqlalchemy.URL, answer_seconds: int) -> dict[str, Any]:
    """Return an engine's arguments that limit the wait for a server, for drivers that we know."""
    driver = url.get_driver_name()
    timeouts = {}
    if driver in _POSTGRESQL_DRIVERS + _MYSQL_DRIVERS and "connect_timeout" not in url.query:
        timeouts["connect_timeout"] = _CONNECT_SECONDS
    if driver in _MYSQL_DRIVERS and "read_timeout" not in url.query:
        timeouts["read_timeout"] = answer_seconds
    return {"pool_pre_ping": True, "connect_args": timeouts}


def _sqlite_options(url: sqlalchemy.URL, path: Path) -> dict[str, Any]:
    """Return an engine's arguments for a SQLite file, which must exist."""
    if not path.is_file():
        raise StorageError(
            f"There is no SQLite file at {str(path.absolute())!r}. Check the path: it follows "
            "sqlite:///, so an absolute one makes four slashes."
        )
    if url.query:
        return {}
    uri = f"{sqlite_uri(path.absolute())}?mode=rw"  # This mode never creates the file.

    def connect() -> sqlite3.Connection:
        return sqlite3.connect(uri, uri=True, timeout=_LOCK_SECONDS, check_same_thread=False)

    # Without a pool, a file that is replaced is noticed.
    return {"creator": connect, "poolclass": sqlalchemy.NullPool}


def sqlite_uri(path: PurePath) -> str:
    """Return the URI of an absolute path. SQLite allows no host, so a UNC server is in the path."""
    posix_path = path.as_posix()
    if not posix_path.startswith("/"):  # It starts with a drive's letter.
        posix_path = f"/{posix_path}"
    return "file://" + quote(posix_path, safe="/:")


def _check_is_optuna(address: str, engine_options: dict[str, Any]) -> None:
    """Raise a `StorageError` unless the database can be reached and is Optuna's.

    This must come before Optuna sees the database: it writes its version into one that lacks it.
    """
    try:
        engine = sqlalchemy.create_engine(address, **engine_options)
    except ImportError as error:
        dialect = re.split(r"[+:]", address)[0]
        advice = _DRIVER_ADVICE.get(dialect, "install it with pip")
        raise StorageError(
            f"The database driver is missing ({cause_of(error)}): {advice}"
        ) from None
    try:
        with engine.connect() as connection:
            is_optuna = _has_optuna_schema(connection)
    except Exception as error:
        if "not a database" not in str(error):
            raise _connection_error(address, error) from None
        is_optuna = False
    finally:
        engine.dispose()
    if not is_optuna:
        raise StorageError(
            f"{_address_to_show(address)} is not an Optuna storage. Give the URL that your study "
            "was made with, or for a journal file its plain path."
        )


def _has_optuna_schema(connection: sqlalchemy.Connection) -> bool:
    """Whether the database has a table of studies, and a row in both of its tables of versions."""
    table_names = sqlalchemy.inspect(connection).get_table_names()
    for name in ("version_info", "alembic_version"):
        if name not in table_names:
            return False
        n_rows = connection.scalar(sqlalchemy.text(f"SELECT COUNT(*) FROM {name}"))
        if not n_rows:
            return False
    return "studies" in table_names


def skip_unreadable_studies(storage: BaseStorage) -> None:
    """Change a database's `get_all_studies`, so that it leaves out what Optuna cannot read.

    Optuna lists all studies of a database or none, and each page of optuna-dashboard needs that
    list. Use this only on a storage that we have opened ourselves.
    """
    if not isinstance(storage, RDBStorage):
        return
    get_all_studies = storage.get_all_studies

    def get_readable_studies() -> list[FrozenStudy]:
        with contextlib.suppress(LookupError, ValueError):
            return get_all_studies()
        return _list_one_by_one(storage)

    # The object is changed, because a subclass of `RDBStorage` would not be read by columns.
    storage.get_all_studies = get_readable_studies  # type: ignore[method-assign]


def _list_one_by_one(storage: RDBStorage) -> list[FrozenStudy]:
    """Return each study of a database whose attributes and directions Optuna can read."""
    with storage.engine.connect() as connection:
        query = sqlalchemy.text("SELECT study_id, study_name FROM studies")
        ids_and_names = list(connection.execute(query))
    studies = []
    for study_id, name in ids_and_names:
        with contextlib.suppress(LookupError, ValueError):
            study = FrozenStudy(
                study_name=name,
                direction=None,
                user_attrs=storage.get_study_user_attrs(study_id),
                system_attrs=storage.get_study_system_attrs(study_id),
                study_id=study_id,
                directions=storage.get_study_directions(study_id),
            )
            studies.append(study)
    return studies


# Errors, and messages without a password


def is_storage_fault(error: BaseException) -> bool:
    """Whether an error comes from a storage or its driver. Any other is a fault of ours."""
    if isinstance(error, (StorageInternalError, OSError, json.JSONDecodeError)):
        return True
    # Each driver has errors of its own, and may not be installed.
    packages = {base.__module__.partition(".")[0] for base in type(error).__mro__}
    return not packages.isdisjoint(("sqlalchemy", "redis", "grpc"))


def is_locked(error: BaseException) -> bool:
    """Whether the error says that another program holds the SQLite file."""
    return "database is locked" in cause_of(error)


def cause_of(error: BaseException) -> str:
    """Return the first line of the innermost error, which is the driver's, without a password."""
    while error.__cause__ is not None:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    cause = without_password(first_line or type(error).__name__)
    return cause[:_LONGEST_CAUSE].rstrip(".")


def without_password(text: str) -> str:
    """Return a driver's message with stars for the password of any URL that it quotes."""
    text = re.sub(r"(:/+[^:/\s]*):.*@", r"\1:***@", text)  # as in ://user:password@host
    return re.sub(r"(?i)(passw(?:or)?d|pwd)=[^&]*", r"\1=***", text)  # as in ?password=...


def unreadable_study_error(study_name: str, error: Exception) -> StorageError:
    """Return the error for a study on which Optuna raised one of `UNREADABLE_STUDY_ERRORS`."""
    return StorageError(
        f"Optuna cannot read the study {study_name!r} ({cause_of(error)}). Open it with the "
        "version that made it, or restore it from a backup."
    )


def _connection_error(address: str, error: Exception) -> StorageError:
    """Return the error for a storage to which no connection could be made."""
    if is_locked(error):
        return StorageError(LOCKED)
    return StorageError(
        f"Cannot connect to {_address_to_show(address)} ({cause_of(error)}). Check that the "
        "server is running, and the host, port, user, password and database name."
    )


def _may_hold_password(address: str) -> bool:
    """Whether the address is unsafe to print as it was typed."""
    return _address_to_show(address) != address


def _address_to_show(address: str) -> str:
    """Return an address for a message: without its password, or withheld if it does not parse."""
    is_like_a_url = re.search(r"@|^[\w+]{2,}:", address)  # One letter and a colon is a drive.
    if not is_like_a_url:
        return address
    try:
        url = sqlalchemy.make_url(address)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        return _WITHHELD_ADDRESS
    has_second_at_sign = "@" in f"{url.host}{url.database}"
    if has_second_at_sign and not address.startswith("sqlite"):
        return _WITHHELD_ADDRESS
    secret_keys = [key for key in url.query if re.search(r"(?i)passw|pwd|secret|token", key)]
    return url.difference_update_query(secret_keys).render_as_string(hide_password=True)

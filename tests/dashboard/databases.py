"""Throw-away database servers, each on a free port with a directory of its own."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time

import optuna
import pytest
import sqlalchemy


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def with_schema(url):
    optuna.storages.RDBStorage(url).engine.dispose()
    return url


def store(study, url, name="study"):
    """Copies a study into a storage, and returns its id there."""
    optuna.copy_study(
        from_study_name=study.study_name,
        from_storage=study._storage,
        to_storage=url,
        to_study_name=name,
    )
    return optuna.load_study(study_name=name, storage=url)._study_id


def execute(url, *statements):
    engine = sqlalchemy.create_engine(
        url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
    )
    with engine.connect() as connection:
        results = [connection.execute(sqlalchemy.text(statement)) for statement in statements]
        return results[-1].all() if results[-1].returns_rows else None


class Server:
    def __enter__(self):
        self.port, self.directory = free_port(), tempfile.mkdtemp()
        self.as_user = {}
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # Neither server runs as root.
            shutil.chown(self.directory, "nobody")
            self.as_user = {"user": "nobody", "cwd": self.directory}
        subprocess.run(self.initialiser(), check=True, capture_output=True, **self.as_user)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)

    def program(self, name):
        places = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
        found = shutil.which(name, path=os.pathsep.join(places))
        if found is None:
            shutil.rmtree(self.directory)
            pytest.skip(f"needs {name} (Debian: apt-get install {self.package})")
        return found

    def start(self):
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command(), **silent, **self.as_user)
        for _ in range(600):
            if self.is_up():
                return
            time.sleep(0.1)
        raise TimeoutError(f"{self.package} did not start")

    def is_up(self):
        try:
            return bool(execute(self.url(self.first_database), "SELECT 1"))
        except sqlalchemy.exc.OperationalError:
            return False

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def url(self, database, login="root"):
        return f"{self.scheme}://{login}@127.0.0.1:{self.port}/{database}"

    def create(self, database):
        execute(self.url(self.first_database), f"CREATE DATABASE {database} {self.encoding}")
        return self.url(database)


class PostgreSQL(Server):
    package, scheme, first_database = "postgresql", "postgresql+psycopg", "postgres"
    encoding, stop_signal = "", signal.SIGINT

    def initialiser(self):
        options = ["--username=root", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        return [self.program("initdb"), *options, self.directory]

    def command(self):
        options = ["-F", "-h", "127.0.0.1", "-p", str(self.port), "-k", self.directory]
        return [self.program("postgres"), "-D", self.directory, *options]

    def add_reader(self, database):
        grant = "GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader"
        execute(self.url(database), "CREATE USER reader PASSWORD 'hunter2'", grant)


class MariaDB(Server):
    package, scheme, first_database = "mariadb-server", "mysql+pymysql", "mysql"
    encoding, stop_signal = "CHARACTER SET utf8mb4", signal.SIGTERM

    def initialiser(self):
        options = [f"--datadir={self.directory}", "--auth-root-authentication-method=normal"]
        return [self.program("mariadb-install-db"), "--no-defaults", *options, "--skip-test-db"]

    def command(self):
        places = [f"--datadir={self.directory}", f"--socket={self.directory}/socket"]
        network = ["--bind-address=127.0.0.1", f"--port={self.port}"]
        quick = "--innodb-flush-log-at-trx-commit=0"
        return [self.program("mariadbd"), "--no-defaults", *places, *network, quick]

    def add_reader(self, database):
        grant = f"GRANT SELECT ON {database}.* TO reader"
        execute(self.url(database), "CREATE USER reader IDENTIFIED BY 'hunter2'", grant)


class Redis(Server):
    package, stop_signal = "redis-server", signal.SIGTERM

    def initialiser(self):
        return [self.program("redis-server"), "--version"]

    def command(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        return [self.program("redis-server"), *options, "--dir", self.directory]

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def url(self):
        return f"redis://127.0.0.1:{self.port}"

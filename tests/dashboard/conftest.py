import threading
import uuid

import optuna
import pytest

from optuna_pdp import dashboard
from optuna_pdp.dashboard._serve import listen
from tests.dashboard import databases


@pytest.fixture(scope="session")
def postgresql():
    with databases.PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with databases.MariaDB() as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return databases.with_schema(f"sqlite:///{tmp_path / 'studies.db'}")


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def url(request):
    """An empty Optuna storage of each kind."""
    if request.param == "sqlite":
        return request.getfixturevalue("sqlite_url")
    return databases.with_schema(
        request.getfixturevalue(request.param).create(f"d{uuid.uuid4().hex}")
    )


@pytest.fixture
def serve():
    """Starts our dashboard, or another application, and returns its address."""
    servers = []

    def start(storage=None, application=None):
        servers.append(server := listen("127.0.0.1", 0, quiet=True))
        server.set_app(application or dashboard.wsgi(storage))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def shown(page, serve, sqlite_url):
    """Opens our page on a study, and waits until all is drawn. Alone it takes half as long as
    inside the dashboard."""
    from tests.dashboard.test_page import visit

    def show(study, choices="", is_framed=False):
        number = databases.store(study, sqlite_url)
        ours = visit(page, serve(sqlite_url), number, f"?kind=contour{choices}", is_framed)
        ours.settle()
        return ours

    return show


@pytest.fixture(autouse=True)
def closed_storages(monkeypatch):
    """Optuna never closes a storage's connections, and drivers warn when they are collected."""
    opened, original = [], optuna.storages.RDBStorage.__init__

    def remember(self, *args, **kwargs):
        opened.append(self)
        original(self, *args, **kwargs)

    monkeypatch.setattr(optuna.storages.RDBStorage, "__init__", remember)
    yield
    for storage in opened:
        if hasattr(storage, "engine"):
            storage.engine.dispose()

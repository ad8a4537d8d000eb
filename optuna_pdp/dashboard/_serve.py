"""Optuna lists all studies of a database or none, and each stock page needs that list.

Wraps optuna-dashboard, which has no plugin interface: we answer under /pdp/, and add one
script to its pages.

The WSGI application, and a threaded server for it.

`optuna-pdp dashboard`: optuna-dashboard's flags and configuration file.
"""

from __future__ import annotations

import argparse
import contextlib
import errno
import functools
import hashlib
import importlib
import socket
import sys
from collections.abc import Callable, Iterable
from http import HTTPStatus
from importlib import resources
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import sqlalchemy
from optuna.artifacts import FileSystemArtifactStore
from optuna.storages import BaseStorage, RDBStorage
from optuna.study._frozen import FrozenStudy

from optuna_pdp._data.snapshot import database_behind
from optuna_pdp._storage import is_a_table, open_storage, open_storage_or_table, without_password
from optuna_pdp._utils.checks import check_integer, check_option
from optuna_pdp._web import PLOTLY_CONFIG, to_json
from optuna_pdp.dashboard._api import Api


def listing_the_readable(storage: BaseStorage) -> BaseStorage:
    """Makes the list skip what Optuna cannot read. Only for a storage that we have opened."""
    if not isinstance(storage, RDBStorage):
        return storage
    list_all = storage.get_all_studies

    def list_readable() -> list[FrozenStudy]:
        with contextlib.suppress(LookupError, ValueError):
            return list_all()
        with storage.engine.connect() as connection:
            query = sqlalchemy.text("SELECT study_id, study_name FROM studies")
            rows = list(connection.execute(query))
        found = []
        for number, name in rows:
            with contextlib.suppress(LookupError, ValueError):
                attrs = storage.get_study_user_attrs(number), storage.get_study_system_attrs(number)
                directions = storage.get_study_directions(number)
                found.append(FrozenStudy(name, None, *attrs, number, directions=directions))
        return found

    # A subclass would not be read by columns.
    storage.get_all_studies = list_readable  # type: ignore[method-assign]
    return storage


Application = Callable[[dict[str, Any], Any], Iterable[bytes]]
Response = tuple[int, dict[str, str], bytes]

_SCRIPT = b'<script defer src="/pdp/menu.js"></script>'
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_STATIC = resources.files(__package__).joinpath("static")
_FILES = {file.name for file in _STATIC.iterdir() if file.name.rpartition(".")[2] in _TYPES}
# WebGL in plotly.js needs eval.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; object-src 'none'; base-uri 'none'"
)
# With these a browser would keep a stock page that it cached before, and never load us.
_CONDITIONS = ("HTTP_IF_NONE_MATCH", "HTTP_IF_MODIFIED_SINCE", "HTTP_IF_RANGE", "HTTP_RANGE")
_OUTDATED = ("etag", "last-modified", "content-length", "cache-control", "accept-ranges")


class WithOurPage:
    def __init__(self, stock: Application, storage: BaseStorage) -> None:
        self._stock, self._api = stock, Api(storage)
        if isinstance(storage, RDBStorage) and storage.engine.name != "sqlite":
            storage.engine.dispose()  # so that workers forked from here share no connection

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        path, method = environ.get("PATH_INFO", ""), environ["REQUEST_METHOD"]
        section, _, rest = path.removeprefix("/").partition("/")
        if section == "dashboard" and method == "GET":
            return self._with_script(environ, start_response)
        if section != "pdp":
            return self._stock(environ, start_response)
        status, headers, body = self._answer(rest, environ)
        headers |= {"Content-Length": str(len(body)), "X-Content-Type-Options": "nosniff"}
        start_response(f"{status} {HTTPStatus(status).phrase}", list(headers.items()))
        return [b"" if method == "HEAD" else body]

    def _answer(self, path: str, environ: dict[str, Any]) -> Response:
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            status, headers, body = _json(405, {"error": "These routes only read. Use GET."})
            return status, {**headers, "Allow": "GET, HEAD"}, body
        name = path or "index.html"
        if name not in (*_FILES, "plotly.js"):
            return _json(*self._api.answer(path, environ.get("QUERY_STRING", "")))
        body, tag = _static(name)
        headers = {
            "Content-Type": f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8",
            "Content-Security-Policy": _POLICY,
            "Cache-Control": "no-cache",
            "ETag": tag,
        }
        unchanged = environ.get("HTTP_IF_NONE_MATCH") == tag
        return (304, headers, b"") if unchanged else (200, headers, body)

    def _with_script(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        started: list[Any] = []
        plain = {key: value for key, value in environ.items() if key not in _CONDITIONS}
        chunks = self._stock(plain, lambda status, headers, *_: started.extend([status, headers]))
        try:
            body = b"".join(chunks).replace(b"</head>", _SCRIPT + b"</head>", 1)
        finally:
            getattr(chunks, "close", lambda: None)()
        kept = [(name, value) for name, value in started[1] if name.lower() not in _OUTDATED]
        added = [("Content-Length", str(len(body))), ("Cache-Control", "no-cache")]
        start_response(started[0], kept + added)
        return [body]


def _json(status: int, payload: object) -> Response:
    headers = {"Content-Type": "application/json", "Cache-Control": "no-store"}
    return status, headers, to_json(payload).encode()


@functools.cache
def _static(name: str) -> tuple[bytes, str]:
    if name == "plotly.js":
        from plotly.offline import get_plotlyjs

        body = f"{get_plotlyjs()}\nPlotly.setPlotConfig({to_json(PLOTLY_CONFIG)});".encode()
    else:
        body = _STATIC.joinpath(name).read_bytes()
    return body, f'"{hashlib.sha256(body).hexdigest()[:20]}"'


def wsgi(storage: str | BaseStorage, *args: Any, **kwargs: Any) -> Application:
    """optuna-dashboard's WSGI application, with the Partial Dependence page added.

    Arguments are those of ``optuna_dashboard.wsgi``. There is no authentication.

    Raises:
        ValueError: If the storage does not exist or cannot be read. It is never created.
    """
    import optuna_dashboard

    if isinstance(storage, str):
        storage = listing_the_readable(open_storage(storage))
    elif not isinstance(storage, BaseStorage):  # such as rustuna's, where the dashboard takes it
        from optuna_dashboard._storage_url import get_storage

        storage = get_storage(storage)
    opened = database_behind(storage) or storage
    return WithOurPage(optuna_dashboard.wsgi(opened, *args, **kwargs), opened)


def run_server(
    storage: str | BaseStorage, host: str = "localhost", port: int = 8080, *args: Any, **kwargs: Any
) -> None:
    """Serve :func:`wsgi` until Ctrl-C. Arguments are those of ``optuna_dashboard.run_server``."""
    application = wsgi(storage, *args, **kwargs)
    with listen(host, port) as server:
        server.serve(application)


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 128
    # On Windows the option would let two servers share a port.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, host: str, port: int, quiet: bool) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._shown_host = f"[{host}]" if ":" in host else host
        super().__init__((host, port), _QuietHandler if quiet else WSGIRequestHandler)

    def serve(self, application: Application) -> None:
        self.set_app(application)
        address = f"http://{self._shown_host}:{self.server_port}/"
        print(f"Listening on {address}\nHit Ctrl-C to quit.", file=sys.stderr, flush=True)
        try:
            self.serve_forever()
        except KeyboardInterrupt:
            return


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *arguments: Any) -> None:
        pass


def listen(host: str, port: int, quiet: bool = False) -> Server:
    check_integer("port", port, 0, 65535)
    try:
        return Server(host, port, quiet)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = (
                f"Port {port} is in use. Stop what listens there, or pick another with --port."
            )
        else:
            problem = f"Cannot listen on {host}:{port} ({error.strerror}). Check --host and --port."
        raise ValueError(problem) from None


_DEFAULTS = {"host": "127.0.0.1", "port": 8080, "server": "auto"}


def serve_command(options: argparse.Namespace) -> None:
    config = {}
    if options.from_config:
        config = _config_module("--from-config").load_config_from_toml(options.from_config)
    for name, value in {**_DEFAULTS, **config.get("optuna_dashboard", {})}.items():
        if getattr(options, name, None) is None:
            setattr(options, name, value)
    if options.storage is None:
        raise ValueError("Name a storage, as in: optuna-pdp dashboard sqlite:///studies.db")
    check_option("server", options.server, ("auto", "wsgiref", "gunicorn"))
    storage, target = open_storage_or_table(options)
    if options.direction and not is_a_table(options):
        raise ValueError("Here --direction is for a CSV file. Drop it for a storage.")
    if target is not None:
        raise ValueError(
            f"Here --target names a column of a CSV file. Drop it, and pick {target!r} on the page."
        )
    with listen(options.host, options.port, bool(options.quiet)) as server:
        stock = _stock_application(listing_the_readable(storage), options, config)
        application = WithOurPage(stock, storage)
        if options.server != "gunicorn":
            server.serve(application)
            return
    _run_gunicorn(application, options)


def _config_module(flag: str) -> Any:
    """Private to optuna-dashboard, so touched only for the flags that have no public way in."""
    try:
        return importlib.import_module("optuna_dashboard._config")
    except ImportError:
        raise ValueError(
            f"This optuna-dashboard has no {flag}. Run pip install -U optuna-dashboard."
        ) from None


def _stock_application(
    storage: BaseStorage, options: argparse.Namespace, config: dict[str, Any]
) -> Application:
    import optuna_dashboard

    extras = {}
    if config:
        reader = _config_module("--from-config")
        try:
            extras["artifact_store"] = reader.create_artifact_store_from_config(config)
            extras["llm_provider"] = reader.create_llm_provider_from_config(config)
        except (ImportError, KeyError, TypeError) as error:
            raise ValueError(
                f"Cannot apply {options.from_config} ({without_password(repr(error))}). Correct "
                "the file, or install the package that it needs."
            ) from None
    if options.artifact_dir:
        extras["artifact_store"] = FileSystemArtifactStore(options.artifact_dir)
    if not options.allow_unsafe:
        return optuna_dashboard.wsgi(storage, **extras)
    _config_module("--allow-unsafe")
    stock = importlib.import_module("optuna_dashboard._app")
    return stock.create_app(storage, allow_unsafe=True, **extras)


def _run_gunicorn(application: Application, options: argparse.Namespace) -> None:
    try:
        from gunicorn.app.base import BaseApplication
    except ImportError:
        raise ValueError(
            "gunicorn is missing. Run pip install gunicorn, or drop --server."
        ) from None

    class Gunicorn(BaseApplication):
        def load_config(self) -> None:
            host = f"[{options.host}]" if ":" in options.host else options.host
            self.cfg.set("bind", f"{host}:{options.port}")
            self.cfg.set("threads", 16)
            self.cfg.set("loglevel", "error" if options.quiet else "info")

        def load(self) -> Application:
            return application

    Gunicorn().run()

"""Serves optuna-dashboard with our page: as a WSGI application, in a server, or for the command.

optuna-dashboard has no plugin interface, so we wrap its application, the *stock* one. We answer
under /pdp/ ourselves, and add one script to its pages, which puts our page in their menu.
"""

from __future__ import annotations

import argparse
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
from typing import Any, NamedTuple
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from optuna.artifacts import FileSystemArtifactStore
from optuna.storages import BaseStorage, RDBStorage

from optuna_pdp._data.snapshot import database_behind
from optuna_pdp._storage import (
    names_a_table,
    open_storage,
    open_storage_or_table,
    skip_unreadable_studies,
    without_password,
)
from optuna_pdp._utils.checks import check_integer, check_option
from optuna_pdp._web import PLOTLY_CONFIG, to_json
from optuna_pdp.dashboard._api import Api

Application = Callable[[dict[str, Any], Any], Iterable[bytes]]

_DEFAULT_FLAGS = {"host": "127.0.0.1", "port": 8080, "server": "auto"}
_HIGHEST_PORT = 65535
_GUNICORN_THREADS = 16  # so that requests that wait for a fit leave threads for the others
_ETAG_LENGTH = 20  # hexadecimal digits

_MENU_SCRIPT = b'<script defer src="/pdp/menu.js"></script>'
_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_STATIC_FOLDER = resources.files(__package__).joinpath("static")
_STATIC_FILES = {
    file.name for file in _STATIC_FOLDER.iterdir() if file.name.rpartition(".")[2] in _MEDIA_TYPES
}
_PLOTLY_FILE = "plotly.js"  # It comes from the plotly package.
# WebGL in plotly.js needs eval.
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; object-src 'none'; base-uri 'none'"
)
# With these a browser would keep a stock page that it cached before, and never load us.
_CONDITIONAL_HEADERS = (
    "HTTP_IF_NONE_MATCH",
    "HTTP_IF_MODIFIED_SINCE",
    "HTTP_IF_RANGE",
    "HTTP_RANGE",
)
# These are no longer true of a stock page once it has our script.
_OUTDATED_HEADERS = ("etag", "last-modified", "content-length", "cache-control", "accept-ranges")


def wsgi(
    storage: str | BaseStorage, *args: Any, **kwargs: Any
) -> Callable[[dict[str, Any], Any], Iterable[bytes]]:
    """Return optuna-dashboard's WSGI application, with the Partial Dependence page added.

    There is no authentication: whoever reaches the application can read and delete studies.

    Args:
        storage: An Optuna storage, a URL such as ``"sqlite:///studies.db"``, or the path of a
            journal file. It is never created.
        *args: Passed on to ``optuna_dashboard.wsgi``.
        **kwargs: Passed on likewise, such as ``artifact_store``.

    Returns:
        An application for any WSGI server, such as gunicorn. It must be served at the root of its
        host. Each process fits and keeps its own models.

    Raises:
        ValueError: If the URL or the path names no storage that can be read.
    """
    import optuna_dashboard

    if isinstance(storage, str):
        storage = open_storage(storage)
        skip_unreadable_studies(storage)
    elif not isinstance(storage, BaseStorage):  # such as rustuna's, where the dashboard takes it
        from optuna_dashboard._storage_url import get_storage

        storage = get_storage(storage)
    storage = database_behind(storage) or storage
    stock = optuna_dashboard.wsgi(storage, *args, **kwargs)
    return DashboardWithPage(stock, storage)


def run_server(
    storage: str | BaseStorage, host: str = "localhost", port: int = 8080, *args: Any, **kwargs: Any
) -> None:
    """Serve optuna-dashboard with the Partial Dependence page, with threads, until Ctrl-C.

    The arguments are those of ``optuna_dashboard.run_server``. There is no authentication.

    Args:
        storage: As for :func:`wsgi`.
        host: The name or the address to listen on.
        port: The port to listen on. With 0 the system picks a free one, which is printed.
        *args: Passed on to ``optuna_dashboard.wsgi``.
        **kwargs: Passed on likewise, such as ``artifact_store``.

    Raises:
        ValueError: If the storage cannot be read, or the host and the port cannot be listened on.
    """
    application = wsgi(storage, *args, **kwargs)
    with listen(host, port) as server:
        server.serve(application)


# The application


class _Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class DashboardWithPage:
    """A WSGI application that serves our page under /pdp/, and leaves the rest to the stock one."""

    def __init__(self, stock: Application, storage: BaseStorage) -> None:
        self._stock = stock
        self._api = Api(storage)
        if isinstance(storage, RDBStorage) and storage.engine.name != "sqlite":
            storage.engine.dispose()  # so that workers forked from here share no connection

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        """Answer one request, by the first part of its path."""
        method = environ["REQUEST_METHOD"]
        path = environ.get("PATH_INFO", "")
        section, _, path_in_section = path.removeprefix("/").partition("/")
        if section == "dashboard" and method == "GET":
            return self._stock_page_with_menu(environ, start_response)
        if section != "pdp":
            return self._stock(environ, start_response)

        response = self._our_response(path_in_section, environ)
        headers = [
            *response.headers.items(),
            ("Content-Length", str(len(response.body))),
            ("X-Content-Type-Options", "nosniff"),
        ]
        start_response(f"{response.status} {HTTPStatus(response.status).phrase}", headers)
        return [b"" if method == "HEAD" else response.body]

    def _our_response(self, path: str, environ: dict[str, Any]) -> _Response:
        """Return the response for a path below /pdp/: one of the page's files, or else JSON."""
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            refusal = _json_response(405, {"error": "These routes only read. Use GET."})
            refusal.headers["Allow"] = "GET, HEAD"
            return refusal
        file_name = path or "index.html"
        if file_name in _STATIC_FILES or file_name == _PLOTLY_FILE:
            return _file_response(file_name, cached_etag=environ.get("HTTP_IF_NONE_MATCH"))
        status, payload = self._api.answer(path, environ.get("QUERY_STRING", ""))
        return _json_response(status, payload)

    def _stock_page_with_menu(
        self, environ: dict[str, Any], start_response: Any
    ) -> Iterable[bytes]:
        """Answer with the stock application's page, with our script at the end of its head."""
        unconditional_environ = {
            key: value for key, value in environ.items() if key not in _CONDITIONAL_HEADERS
        }
        status_and_headers: list[Any] = []

        def hold_back_response(status: str, headers: list[tuple[str, str]], *_: Any) -> None:
            status_and_headers.append((status, headers))

        chunks = self._stock(unconditional_environ, hold_back_response)
        try:
            stock_body = b"".join(chunks)
        finally:
            if hasattr(chunks, "close"):
                chunks.close()
        body = stock_body.replace(b"</head>", _MENU_SCRIPT + b"</head>", 1)

        status, stock_headers = status_and_headers[0]
        headers = [
            (name, value) for name, value in stock_headers if name.lower() not in _OUTDATED_HEADERS
        ]
        headers.append(("Content-Length", str(len(body))))
        headers.append(("Cache-Control", "no-cache"))
        start_response(status, headers)
        return [body]


def _json_response(status: int, payload: object) -> _Response:
    headers = {"Content-Type": "application/json", "Cache-Control": "no-store"}
    return _Response(status, headers, to_json(payload).encode())


def _file_response(file_name: str, cached_etag: str | None) -> _Response:
    """Return one of the page's files, or only a confirmation if the browser has it already."""
    body, etag = _file_and_etag(file_name)
    suffix = file_name.rpartition(".")[2]
    headers = {
        "Content-Type": f"{_MEDIA_TYPES[suffix]}; charset=utf-8",
        "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
        "Cache-Control": "no-cache",
        "ETag": etag,
    }
    if cached_etag == etag:
        return _Response(304, headers, b"")
    return _Response(200, headers, body)


@functools.cache
def _file_and_etag(file_name: str) -> tuple[bytes, str]:
    """Return the content of one of the page's files, and a quoted hash of it."""
    if file_name == _PLOTLY_FILE:
        from plotly.offline import get_plotlyjs

        body = f"{get_plotlyjs()}\nPlotly.setPlotConfig({to_json(PLOTLY_CONFIG)});".encode()
    else:
        body = _STATIC_FOLDER.joinpath(file_name).read_bytes()
    digest = hashlib.sha256(body).hexdigest()[:_ETAG_LENGTH]
    return body, f'"{digest}"'


# The threaded server


def listen(host: str, port: int, quiet: bool = False) -> Server:
    """Return a server that is bound to a port, or raise a `ValueError` that says why none can be.

    A `quiet` one does not log each request.
    """
    check_integer("port", port, 0, _HIGHEST_PORT)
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


class Server(ThreadingMixIn, WSGIServer):
    """The standard library's WSGI server, with a thread for each request, on IPv4 or IPv6."""

    daemon_threads = True
    request_queue_size = 128  # Pages ask for many files and views at once.
    # On Windows the option would let two servers share a port.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, host: str, port: int, quiet: bool) -> None:
        self.address_family = socket.AF_INET6 if _is_ipv6(host) else socket.AF_INET
        self._host = host
        handler = _QuietHandler if quiet else WSGIRequestHandler
        super().__init__((host, port), handler)

    def serve(self, application: Application) -> None:
        """Print the server's address, and serve the application until Ctrl-C."""
        self.set_app(application)
        address = f"http://{_host_and_port(self._host, self.server_port)}/"
        print(f"Listening on {address}\nHit Ctrl-C to quit.", file=sys.stderr, flush=True)
        try:
            self.serve_forever()
        except KeyboardInterrupt:
            return


class _QuietHandler(WSGIRequestHandler):
    """Logs errors, but not each request."""

    def log_request(self, *arguments: Any) -> None:
        pass


def _is_ipv6(host: str) -> bool:
    return ":" in host


def _host_and_port(host: str, port: int) -> str:
    """Join a host and a port as in a URL, where an IPv6 address stands in brackets."""
    return f"[{host}]:{port}" if _is_ipv6(host) else f"{host}:{port}"


# `optuna-pdp dashboard`, which takes optuna-dashboard's flags and configuration file


def serve_from_flags(flags: argparse.Namespace) -> None:
    """Serve the storage or the table that the command line names, until Ctrl-C."""
    config = {}
    if flags.from_config:
        config = _config_module("--from-config").load_config_from_toml(flags.from_config)
    _fill_in_flags(flags, config)
    if flags.storage is None:
        raise ValueError("Name a storage, as in: optuna-pdp dashboard sqlite:///studies.db")
    check_option("server", flags.server, ("auto", "wsgiref", "gunicorn"))

    storage, target = open_storage_or_table(flags)
    if flags.direction and not names_a_table(flags):
        raise ValueError("Here --direction is for a CSV file. Drop it for a storage.")
    if target is not None:
        raise ValueError(
            f"Here --target names a column of a CSV file. Drop it, and pick {target!r} on the page."
        )

    # For gunicorn too the port is taken first, so that one that is in use gets our message.
    with listen(flags.host, flags.port, bool(flags.quiet)) as server:
        skip_unreadable_studies(storage)
        stock = _stock_application(storage, flags, config)
        application = DashboardWithPage(stock, storage)
        if flags.server != "gunicorn":
            server.serve(application)
            return
    _run_gunicorn(application, flags)


def _fill_in_flags(flags: argparse.Namespace, config: dict[str, Any]) -> None:
    """Give each flag that the command line lacks its value from the file, or else its default."""
    fallbacks = {**_DEFAULT_FLAGS, **config.get("optuna_dashboard", {})}
    for name, value in fallbacks.items():
        if getattr(flags, name, None) is None:
            setattr(flags, name, value)


def _config_module(flag: str) -> Any:
    """Return optuna-dashboard's reader of configurations, or say that its version lacks `flag`.

    The module is private, so it is touched only for the flags that have no public way in.
    """
    try:
        return importlib.import_module("optuna_dashboard._config")
    except ImportError:
        raise ValueError(
            f"This optuna-dashboard has no {flag}. Run pip install -U optuna-dashboard."
        ) from None


def _stock_application(
    storage: BaseStorage, flags: argparse.Namespace, config: dict[str, Any]
) -> Application:
    """Return optuna-dashboard's own application, set up by the flags and the configuration."""
    import optuna_dashboard

    arguments = {}
    if config:
        config_module = _config_module("--from-config")
        try:
            arguments["artifact_store"] = config_module.create_artifact_store_from_config(config)
            arguments["llm_provider"] = config_module.create_llm_provider_from_config(config)
        except (ImportError, KeyError, TypeError) as error:
            raise ValueError(
                f"Cannot apply {flags.from_config} ({without_password(repr(error))}). Correct "
                "the file, or install the package that it needs."
            ) from None
    if flags.artifact_dir:
        arguments["artifact_store"] = FileSystemArtifactStore(flags.artifact_dir)

    if not flags.allow_unsafe:
        return optuna_dashboard.wsgi(storage, **arguments)
    _config_module("--allow-unsafe")  # Only the versions that have this module have the option.
    app_module = importlib.import_module("optuna_dashboard._app")
    return app_module.create_app(storage, allow_unsafe=True, **arguments)


def _run_gunicorn(application: Application, flags: argparse.Namespace) -> None:
    """Serve the application with gunicorn, which then runs until it is stopped."""
    try:
        from gunicorn.app.base import BaseApplication
    except ImportError:
        raise ValueError(
            "gunicorn is missing. Run pip install gunicorn, or drop --server."
        ) from None

    class Gunicorn(BaseApplication):
        """gunicorn's way to take an application and settings from a program."""

        def load_config(self) -> None:
            self.cfg.set("bind", _host_and_port(flags.host, flags.port))
            self.cfg.set("threads", _GUNICORN_THREADS)
            self.cfg.set("loglevel", "error" if flags.quiet else "info")

        def load(self) -> Application:
            return application

    Gunicorn().run()

"""The WSGI application, and a threaded server for it."""

from __future__ import annotations

import errno
import socket
import sys
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from optuna.storages import BaseStorage

from optuna_pdp._data.snapshot import database_behind
from optuna_pdp._storage import open_storage
from optuna_pdp._utils.checks import check_integer
from optuna_pdp.dashboard._middleware import Application, WithOurPage
from optuna_pdp.dashboard._readable import listing_the_readable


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

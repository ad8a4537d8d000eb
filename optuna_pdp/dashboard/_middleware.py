"""Wraps optuna-dashboard, which has no plugin interface: we answer under /pdp/, and add one
script to its pages."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterable
from http import HTTPStatus
from importlib import resources
from typing import Any

from optuna.storages import BaseStorage, RDBStorage

from optuna_pdp._web import PLOTLY_CONFIG, to_json
from optuna_pdp.dashboard._api import Api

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

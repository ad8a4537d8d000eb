"""`optuna-pdp dashboard`: optuna-dashboard's flags and configuration file."""

from __future__ import annotations

import argparse
import importlib
from typing import Any

from optuna.artifacts import FileSystemArtifactStore
from optuna.storages import BaseStorage

from optuna_pdp._storage import is_a_table, open_storage_or_table, without_password
from optuna_pdp._utils.checks import check_option
from optuna_pdp.dashboard._middleware import Application, WithOurPage
from optuna_pdp.dashboard._readable import listing_the_readable
from optuna_pdp.dashboard._serve import listen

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

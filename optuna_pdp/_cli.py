"""The `optuna-pdp` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import optuna
from optuna.storages import BaseStorage

from optuna_pdp import __version__
from optuna_pdp._checks import suggestion
from optuna_pdp._storage import STORAGE_CLASSES, cause_of, file_of, open_storage
from optuna_pdp._words import listing

_STORAGE_HELP = "a URL such as sqlite:///studies.db, or the path of a journal file"


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except KeyboardInterrupt:
        return 0 if options.run is _dashboard else 130
    except ValueError as error:
        problem = " ".join(str(error).splitlines())
    except (optuna.exceptions.StorageInternalError, OSError) as error:
        problem = f"The storage failed ({cause_of(error)}). Check the connection and your rights."
    else:
        return 0
    print(f"optuna-pdp: {problem}", file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("optuna-pdp", description="Partial dependence for Optuna.")
    parser.add_argument("--version", "-v", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--storage-class", choices=STORAGE_CLASSES, help="guessed by default")
    shared.add_argument("--quiet", "-q", action="store_true", default=None, help="print less")

    def command(name: str, summary: str, run: object) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, parents=[shared])
        added.add_argument("storage", nargs="?" if run is _dashboard else None, help=_STORAGE_HELP)
        added.set_defaults(run=run)
        return added

    add = command("dashboard", "start optuna-dashboard with our page", _dashboard).add_argument
    add("--host", help="default: 127.0.0.1")
    add("--port", type=int, help="default: 8080")
    add("--server", choices=("auto", "wsgiref", "gunicorn"), help="auto is a threaded wsgiref")
    add("--artifact-dir", help="the directory of the trials' artifacts")
    add("--from-config", metavar="FILE", help="optuna-dashboard's TOML configuration")
    add("--allow-unsafe", action="store_true", default=None, help="as in optuna-dashboard")
    add("--version", "-v", action="version", version=__version__)

    add = command("publish", "store figures for an unmodified dashboard", _publish).add_argument
    add("--study", metavar="NAME", help="default: every study")

    add = command("report", "write one HTML file on a study", _report).add_argument
    add("--study", metavar="NAME", help="needed if there are several")
    add("--output", "-o", metavar="FILE", type=Path, required=True, help="the file to write")
    return parser


def _dashboard(options: argparse.Namespace) -> None:
    from optuna_pdp.dashboard._command import serve_command

    serve_command(options)


def _publish(options: argparse.Namespace) -> None:
    from optuna_pdp.dashboard._publish import publish_figures

    storage = open_storage(options.storage, options.storage_class)
    for name in _study_names(storage, options.study):
        outcome = publish_figures(optuna.load_study(study_name=name, storage=storage))
        if not options.quiet:
            print(f"{name}: {outcome}")


def _report(options: argparse.Namespace) -> None:
    from optuna_pdp._report import write_report

    storage = open_storage(options.storage, options.storage_class)
    source = file_of(options.storage)
    if source and options.output.exists() and options.output.samefile(source):
        raise ValueError("The report would overwrite the storage. Give -o another file.")
    names = _study_names(storage, options.study)
    if len(names) > 1:
        known = listing(map(repr, names), 50)
        raise ValueError(f"The storage has several studies. Pick one with --study: {known}.")
    study = optuna.load_study(study_name=names[0], storage=storage)
    write_report(study, options.output, show_progress=not options.quiet)
    if not options.quiet:
        print(f"Wrote {options.output}")


def _study_names(storage: BaseStorage, wanted: str | None) -> list[str]:
    names = optuna.get_all_study_names(storage)
    if not names:
        raise ValueError("The storage has no study. Give the one that your study was made with.")
    if wanted is not None and wanted not in names:
        raise ValueError(
            f"No study is named {wanted!r}.{suggestion(wanted, names)} "
            f"Give --study one of {listing(map(repr, names), 50)}."
        )
    return names if wanted is None else [wanted]


if __name__ == "__main__":
    sys.exit(main())

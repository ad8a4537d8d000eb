"""The `optuna-pdp` command."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import BaseStorage

from optuna_pdp import __version__
from optuna_pdp._advice.summary import summarise
from optuna_pdp._analysis.analysis import Analysis, analyse_all
from optuna_pdp._checks import suggestion
from optuna_pdp._remedies import Reader, explain
from optuna_pdp._storage import (
    LOCKED,
    STORAGE_CLASSES,
    cause_of,
    file_of,
    is_locked,
    is_storage_fault,
    open_storage,
    open_storage_or_table,
)
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._target.config import FitConfig
from optuna_pdp._trials.reading import Reading
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.table import NoTrialsError, read_tables
from optuna_pdp._trials.target import constraint_names, resolve_targets
from optuna_pdp._words import listing

_STORAGE_HELP = "a URL such as sqlite:///studies.db, or the path of a journal file"
_TARGET_HELP = "a name, an objective's index, duration, failed or pruned; default: all"


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options.run(options)
    except KeyboardInterrupt:
        return 0 if options.run is _dashboard else 130
    except Exception as error:
        if is_storage_fault(error):
            problem = (
                f"The storage failed ({cause_of(error)}). Check the connection and your rights."
            )
            problem = LOCKED if is_locked(error) else problem
        elif isinstance(error, ValueError):
            problem = " ".join(explain(error, Reader.COMMAND).splitlines())
        else:
            raise
        print(f"optuna-pdp: {problem}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("optuna-pdp", description="Partial dependence for Optuna.")
    parser.add_argument("--version", "-v", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--storage-class", choices=STORAGE_CLASSES, help="guessed by default")
    shared.add_argument("--quiet", "-q", action="store_true", default=None, help="print less")

    def command(name: str, summary: str, run: object) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, parents=[shared])
        kinds = _STORAGE_HELP if run is _publish else f"{_STORAGE_HELP} or of a CSV file of results"
        added.add_argument("storage", nargs="?" if run is _dashboard else None, help=kinds)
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
    _add_table_flags(add, "a CSV file's columns of results")

    add = command("publish", "store figures for an unmodified dashboard", _publish).add_argument
    add("--study", metavar="NAME", help="default: every study")

    add = command("report", "write one HTML file on a study", _report).add_argument
    add("--output", "-o", metavar="FILE", type=Path, required=True, help="the file to write")
    _add_model_flags(add)
    _add_model_flags(command("summary", "print what a study tells", _summary).add_argument)
    return parser


def _add_table_flags(add: Callable[..., object], target_help: str) -> None:
    listed = {"action": "append", "default": []}
    add("--target", help=target_help, **listed)
    add("--direction", help="for a CSV file: minimize or maximize, for each target", **listed)
    add("--params", metavar="NAME[,NAME]", help="a CSV file's columns of parameters", **listed)


def _add_model_flags(add: Callable[..., object]) -> None:
    add("--study", metavar="NAME", help="needed if there are several")
    _add_table_flags(add, f"{_TARGET_HELP}; or a CSV file's columns of results")
    add("--surrogate", choices=SURROGATES, default="auto", help="the model")
    add("--log-target", action="store_true", help="model the logarithm")
    add("--outliers", choices=("auto", "keep"), default="auto", help="keep: never cap a value")
    add("--pruned", choices=("auto", "ignore"), default="auto", help="whether to learn from them")
    add("--changes", choices=("auto", "ignore"), default="auto", help="of the objective over time")
    add("--tolerance", type=float, help="a difference of the target that you do not care about")
    add("--step", type=int, metavar="K", help="model the value reported at this step")
    add("--nuisance", metavar="NAME[,NAME]", action="append", default=[], help="average these out")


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
    from optuna_pdp._report import checked_destination, write_page

    storage, target = open_storage_or_table(options)
    source, destination = file_of(options.storage), checked_destination(options.output)
    if source and destination.exists() and destination.samefile(source):
        raise ValueError("The report would overwrite the storage. Give -o another file.")
    write_page(*_models(storage, target, options), destination, not options.quiet)
    if not options.quiet:
        print(f"Wrote {options.output}")


def _summary(options: argparse.Namespace) -> None:
    analyses, problems = _models(*open_storage_or_table(options), options)
    for problem in problems:
        print(f"{explain(problem, Reader.COMMAND)} Run some trials first.")
    if analyses:
        print(summarise(analyses, Reader.COMMAND, is_joint=not options.target or len(analyses) > 1))


def _models(
    storage: BaseStorage, target_name: str | None, options: argparse.Namespace
) -> tuple[list[Analysis], list[NoTrialsError]]:
    names = _study_names(storage, options.study)
    if len(names) > 1:
        known = listing(map(repr, names), 50)
        raise ValueError(f"The storage has several studies. Pick one with --study: {known}.")
    study = optuna.load_study(study_name=names[0], storage=storage)
    snapshot = Snapshot.of(study, with_reports=options.step is not None)
    target: Any = target_name
    is_index = target in map(str, range(len(snapshot.directions)))
    if is_index and target not in (snapshot.metric_names or ()):
        target = int(target)
    elif target and target.removeprefix("constraint:") in constraint_names(snapshot):
        target = target.removeprefix("constraint:")
    params = (
        {name for trial in snapshot.trials for name in trial.params} if options.nuisance else ()
    )
    nuisance = [
        name
        for given in options.nuisance
        for name in ([given] if given in params else filter(None, map(str.strip, given.split(","))))
    ]
    reading = Reading.of(options.pruned, options.step, options.outliers, dict.fromkeys(nuisance))
    config = FitConfig(
        options.surrogate,
        outliers=options.outliers,
        log_target=options.log_target,
        reading=reading,
        changes=options.changes,
        tolerance=options.tolerance,
    )
    tables, problems = read_tables(snapshot, resolve_targets(snapshot, target, None), reading)
    return analyse_all(tables, config), problems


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

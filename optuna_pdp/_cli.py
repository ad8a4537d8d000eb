"""The `optuna-pdp` command."""

from __future__ import annotations

import argparse
import io
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from optuna_pdp import __version__
from optuna_pdp._advice.acquisition import check_count
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import Requirements, results_by_key
from optuna_pdp._command import (
    FORMATS,
    models_of,
    print_suggestions,
    read_conditions,
    read_study,
    study_names,
)
from optuna_pdp._storage import (
    LOCKED,
    STORAGE_CLASSES,
    StorageError,
    cause_of,
    file_of,
    is_locked,
    is_storage_fault,
    open_storage,
    open_storage_or_table,
)
from optuna_pdp._summary.summary import summarise
from optuna_pdp._summary.tables import without_trials
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._utils.messages import Reader, explain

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

    add = command("summary", "print what a study tells", _summary).add_argument
    _add_advice_flags(add, ("text", "json"))

    add = command("suggest", "print the trials to run next", _suggest).add_argument
    add("-n", type=int, default=10, help="how many; default: 10")
    _add_advice_flags(add, FORMATS)
    return parser


def _add_table_flags(add: Callable[..., object], target_help: str) -> None:
    listed = {"action": "append", "default": []}
    add("--target", help=target_help, **listed)
    add(
        "--direction",
        help="minimize or maximize, for an attribute or each CSV target, as in loss=minimize",
        **listed,
    )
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


def _add_advice_flags(add: Callable[..., object], formats: Sequence[str]) -> None:
    _add_model_flags(add)
    add("--format", choices=formats, default=formats[0], help=f"default: {formats[0]}")
    conditions = "such as 'depth<=6' or kernel=rbf, on a parameter or a result; may be repeated"
    add("--subject-to", metavar="CONDITION", action="append", default=[], help=conditions)


def _dashboard(options: argparse.Namespace) -> None:
    from optuna_pdp.dashboard._serve import serve_command

    serve_command(options)


def _publish(options: argparse.Namespace) -> None:
    from optuna_pdp.dashboard._publish import publish_figures

    storage = open_storage(options.storage, options.storage_class)
    problems = []
    for name in study_names(storage, options.study):
        try:
            outcome = publish_figures(read_study(storage, name)[0])
        except StorageError as problem:
            problems.append(str(problem))
            continue
        if not options.quiet:
            print(f"{name}: {outcome}")
    if problems:
        raise StorageError(" ".join(problems))


def _report(options: argparse.Namespace) -> None:
    from optuna_pdp._report import checked_destination, write_page

    storage, target = open_storage_or_table(options)
    source, destination = file_of(options.storage), checked_destination(options.output)
    if source and destination.exists() and destination.samefile(source):
        raise ValueError("The report would overwrite the storage. Give -o another file.")
    write_page(*models_of(storage, target, options), destination, not options.quiet)
    if not options.quiet:
        print(f"Wrote {options.output}")


def _summary(options: argparse.Namespace) -> None:
    models, problems = models_of(*open_storage_or_table(options), options)
    lacks = [f"{explain(problem, Reader.COMMAND)} Run some trials first." for problem in problems]
    data = without_trials(lacks) | {"text": "\n".join(lacks)}
    if models:
        model, required = _subject_to(models, options)
        is_joint = not options.target or len(models) > 1
        data = summarise([model], Reader.COMMAND, required, is_joint).to_dict()
        data |= {"notes": lacks + data["notes"], "text": "\n".join([*lacks, data["text"]])}
    print(json.dumps(data, indent=2, allow_nan=False) if options.format == "json" else data["text"])


def _suggest(options: argparse.Namespace) -> None:
    check_count(options.n, "-n")
    models, problems = models_of(*open_storage_or_table(options), options)
    if not models:
        raise ValueError(f"{explain(problems[0], Reader.COMMAND)} Run some trials first.")
    model, required = _subject_to(models, options)
    print_suggestions(model, options.n, required, options.format, options.quiet)


def _subject_to(
    models: Sequence[TargetModel], options: argparse.Namespace
) -> tuple[TargetModel, Requirements]:
    """The first model whose target has no bound, and the conditions."""
    required = read_conditions(models[0].dataset, options.subject_to)
    results = results_by_key(models[0].dataset)
    bounded = [results[key].name for key, _ in required.bounds]
    free = (one for one in models if one.dataset.target_name not in bounded)
    return next(free, models[0]), required


if __name__ == "__main__":
    sys.exit(main())

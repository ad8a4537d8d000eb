"""The command line of `optuna-pdp`: its flags, its exit codes, and its errors as one line.

What each subcommand does is in `_command`.
"""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from optuna_pdp import __version__
from optuna_pdp._command import run_dashboard, run_publish, run_report, run_suggest, run_summary
from optuna_pdp._storage import LOCKED, STORAGE_CLASSES, cause_of, is_locked, is_storage_fault
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._utils.messages import Reader, explain

_EXIT_INTERRUPTED = 130  # what a shell reports for a program that Ctrl-C has ended

_STORAGE_HELP = "a URL such as sqlite:///studies.db, or the path of a journal file"
_STORAGE_OR_TABLE_HELP = f"{_STORAGE_HELP} or of a CSV file of results"
_TARGET_HELP = "a name, an objective's index, duration, failed or pruned; default: all"
_COLUMNS_HELP = "a CSV file's columns of results"
_STUDY_HELP = "needed if there are several; repeat it, oldest first, for studies of one objective"
_ACROSS_HELP = "for studies of several data sets: model each apart; without --study, all of them"
_TOLERANCE_HELP = "a difference of the target that you do not care about, or an attribute's name"
_NOISE_HELP = (
    "a run's standard deviation, or the attribute that has it; 0 if a rerun gives the same"
)
_DEFAULT_HELP = "a parameter's value in the trials that did not tune it; may be repeated"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's, and return its exit code.

    What the user can put right is printed as one line. A fault of ours keeps its traceback.
    """
    flags = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        flags.run(flags)
    except KeyboardInterrupt:
        is_normal_end = flags.run is run_dashboard
        return 0 if is_normal_end else _EXIT_INTERRUPTED
    except Exception as error:
        problem = _problem_in_one_line(error)
        if problem is None:
            raise
        print(f"optuna-pdp: {problem}", file=sys.stderr)
        return 1
    return 0


def _problem_in_one_line(error: Exception) -> str | None:
    """Return what to tell the user of an error, or None if it is a fault of ours."""
    if is_storage_fault(error):
        if is_locked(error):
            return LOCKED
        return f"The storage failed ({cause_of(error)}). Check the connection and your rights."
    if isinstance(error, ValueError):
        return " ".join(explain(error, Reader.COMMAND).splitlines())
    return None


def _parser() -> argparse.ArgumentParser:
    """Return the parser of all subcommands. Each sets `run` to the function that does its work."""
    parser = argparse.ArgumentParser("optuna-pdp", description="Partial dependence for Optuna.")
    parser.add_argument("--version", "-v", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        name: str, purpose: str, run: Callable[[argparse.Namespace], None]
    ) -> argparse.ArgumentParser:
        command = subparsers.add_parser(name, help=purpose, description=purpose)
        command.set_defaults(run=run)
        command.add_argument("--storage-class", choices=STORAGE_CLASSES, help="guessed by default")
        command.add_argument("--quiet", "-q", action="store_true", default=None, help="print less")
        return command

    dashboard = add_command("dashboard", "start optuna-dashboard with our page", run_dashboard)
    # The configuration file may name the storage instead.
    dashboard.add_argument("storage", nargs="?", help=_STORAGE_OR_TABLE_HELP)
    _add_server_flags(dashboard)
    _add_table_flags(dashboard, _COLUMNS_HELP)

    publish = add_command("publish", "store figures for an unmodified dashboard", run_publish)
    publish.add_argument("storage", help=_STORAGE_HELP)
    publish.add_argument(
        "--study", metavar="NAME", action="append", default=[], help="may be repeated; default: all"
    )

    report = add_command("report", "write one HTML file on a study", run_report)
    report.add_argument("storage", help=_STORAGE_OR_TABLE_HELP)
    report.add_argument(
        "--output", "-o", metavar="FILE", type=Path, required=True, help="the file to write"
    )
    _add_model_flags(report)

    summary = add_command("summary", "print what a study tells", run_summary)
    summary.add_argument("storage", help=_STORAGE_OR_TABLE_HELP)
    _add_model_flags(summary)
    summary.add_argument("--across", action="store_true", help=_ACROSS_HELP)
    _add_advice_flags(summary, formats=("text", "json"))

    suggest = add_command("suggest", "print the trials to run next", run_suggest)
    suggest.add_argument("storage", help=_STORAGE_OR_TABLE_HELP)
    suggest.add_argument("-n", type=int, default=10, help="how many; default: 10")
    _add_model_flags(suggest)
    _add_advice_flags(suggest, formats=("table", "csv", "json"))
    return parser


def _add_server_flags(command: argparse.ArgumentParser) -> None:
    """Add optuna-dashboard's own flags.

    Each is None unless it is given, so that the configuration file can fill it in.
    """
    add = command.add_argument
    add("--host", help="default: 127.0.0.1")
    add("--port", type=int, help="default: 8080")
    add("--server", choices=("auto", "wsgiref", "gunicorn"), help="auto is a threaded wsgiref")
    add("--artifact-dir", help="the directory of the trials' artifacts")
    add("--from-config", metavar="FILE", help="optuna-dashboard's TOML configuration")
    add("--allow-unsafe", action="store_true", default=None, help="as in optuna-dashboard")
    add("--version", "-v", action="version", version=__version__)


def _add_table_flags(command: argparse.ArgumentParser, target_help: str) -> None:
    """Add the flags that tell a table's results from its parameters. Each may be repeated."""
    command.add_argument("--target", action="append", default=[], help=target_help)
    command.add_argument(
        "--direction",
        action="append",
        default=[],
        help="minimize or maximize, for an attribute or each CSV target, as in loss=minimize",
    )
    command.add_argument(
        "--params",
        metavar="NAME[,NAME]",
        action="append",
        default=[],
        help="a CSV file's columns of parameters",
    )


def _add_model_flags(command: argparse.ArgumentParser) -> None:
    """Add the flags that pick a study and a target, and those that stand for `fit`'s options."""
    add = command.add_argument
    add("--study", metavar="NAME", action="append", default=[], help=_STUDY_HELP)
    _add_table_flags(command, f"{_TARGET_HELP}; or {_COLUMNS_HELP}")
    add("--surrogate", choices=SURROGATES, default="auto", help="the model")
    add("--log-target", action="store_true", help="model the logarithm")
    add("--outliers", choices=("auto", "keep"), default="auto", help="keep: never cap a value")
    add("--pruned", choices=("auto", "ignore"), default="auto", help="whether to learn from them")
    add("--changes", choices=("auto", "ignore"), default="auto", help="of the objective over time")
    add("--tolerance", type=_number_or_name, help=_TOLERANCE_HELP)
    add("--noise", type=_number_or_name, help=_NOISE_HELP)
    add("--default", metavar="NAME=VALUE", action="append", default=[], help=_DEFAULT_HELP)
    add("--step", type=int, metavar="K", help="model the value reported at this step")
    add("--nuisance", metavar="NAME[,NAME]", action="append", default=[], help="average these out")


def _number_or_name(text: str) -> float | str:
    """Return a flag's text as a number if it is one. Otherwise it names a user attribute."""
    try:
        return float(text)
    except ValueError:
        return text


def _add_advice_flags(command: argparse.ArgumentParser, formats: Sequence[str]) -> None:
    """Add `--format`, whose default is the first of `formats`, and `--subject-to`."""
    command.add_argument(
        "--format", choices=formats, default=formats[0], help=f"default: {formats[0]}"
    )
    command.add_argument(
        "--subject-to",
        metavar="CONDITION",
        action="append",
        default=[],
        help="such as 'depth<=6' or kernel=rbf, on a parameter or a result; may be repeated",
    )


if __name__ == "__main__":
    sys.exit(main())

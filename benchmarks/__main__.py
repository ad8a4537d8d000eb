"""Runs us and the peers in the same run, and prints the tables of docs/benchmarks.md."""

import argparse
import importlib

import optuna

from benchmarks.measure import describe_machine

SECTIONS = (
    "curves",
    "pruned",
    "alarms",
    "doubt",
    "advice",
    "outlook",
    "objectives",
    "across",
    "speed",
    "scaling",
    "budgets",
    "truth",
    "real",
    "reading",
    "tables",
    "dashboard",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--studies", metavar="URL", help="a storage of real studies, for `real`")
    parser.add_argument("--landscapes", metavar="FOLDER", help="other tables than our four")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    options = parser.parse_args()
    if unknown := set(options.sections).difference(SECTIONS):
        parser.error(f"no section {unknown.pop()!r}; pick from {', '.join(SECTIONS)}")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(describe_machine())
    for section in options.sections or SECTIONS:
        print(f"\n## {section}\n", flush=True)
        importlib.import_module(f"benchmarks.{section}").run(options)

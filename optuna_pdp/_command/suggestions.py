"""Promising trials as a table to read, as CSV or as JSON."""

from __future__ import annotations

import csv
import json
import sys

from optuna_pdp._advice.acquisition import long_shots, promising_trials
from optuna_pdp._advice.data import plain
from optuna_pdp._advice.next_step import LONG_SHOTS, has_pruner, next_lines
from optuna_pdp._advice.outlook import outlook_of
from optuna_pdp._advice.render import table_lines
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._utils.messages import Reader
from optuna_pdp._utils.text import short

FORMATS = ("table", "csv", "json")


def print_suggestions(
    analysis: Analysis, count: int, required: Requirements, form: str, is_quiet: bool
) -> None:
    """The trials go to standard output, and what is to be said of them to standard error."""
    points, space = promising_trials(analysis, count, required), analysis.table.space
    is_long, names = (
        long_shots(analysis, count, required),
        [*space.columns_by_name, *space.remainders],
    )
    pairs = list(zip(points, is_long, strict=True))
    if form == "json":
        print(json.dumps([{"params": plain(p), "long_shot": one} for p, one in pairs], indent=2))
    elif form == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow([*names, "long_shot"])
        writer.writerows([*(str(p.get(name, "")) for name in names), one] for p, one in pairs)
    elif points:
        rows = [
            (
                *(short(p[n], space.digits.get(n)) if n in p else "" for n in names),
                "long shot" * one,
            )
            for p, one in pairs
        ]
        print("\n".join(table_lines(((*names, ""), *rows))))
    if is_quiet:
        return
    outlook = outlook_of(analysis, count, required)
    remarks = [LONG_SHOTS] * any(is_long)
    remarks += ["Run them without the pruner."] * (has_pruner(analysis) and bool(points))
    if not analysis.is_trusted:
        remarks.append(f"These may be no better than a guess ({analysis.verdict.describe()}).")
    if outlook.action != "continue":
        remarks += next_lines(analysis, outlook, count, required, Reader.COMMAND)
    print(*remarks, sep="\n", end="\n" * bool(remarks), file=sys.stderr)

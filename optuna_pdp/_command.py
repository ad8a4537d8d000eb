"""The conditions of `--subject-to`, such as depth<=6 or kernel=rbf.

The study that a command's flags name, and its models.

Promising trials as a table to read, as CSV or as JSON.
"""

from __future__ import annotations

import argparse
import csv
import json
import math
import re
import sys
from collections.abc import Sequence
from typing import Any

import optuna
import sqlalchemy
from optuna.storages import BaseStorage, RDBStorage

from optuna_pdp._advice.acquisition import long_shots, promising_trials
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.outlook import outlook_of
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.model import TargetModel, fit_study
from optuna_pdp._analysis.requirements import Requirements, results_by_key
from optuna_pdp._data.dataset import Dataset, NoTrialsError
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.targets import constraint_names, stored_number
from optuna_pdp._options import FitOptions
from optuna_pdp._storage import StorageError, cause_of, is_a_table
from optuna_pdp._summary.answer import LONG_SHOTS, has_pruner, next_lines
from optuna_pdp._summary.render import table_lines
from optuna_pdp._summary.tables import plain
from optuna_pdp._utils.checks import check_option, suggestion
from optuna_pdp._utils.messages import Reader
from optuna_pdp._utils.text import listing, short

_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|==|=|<|>|≤|≥)\s*(.*?)\s*")
_EXAMPLES = "Write it as in --subject-to 'depth<=6', 'score>=0.9' or 'kernel=rbf,linear'."


def split(condition: str) -> tuple[str, str, str]:
    """The name, the relation and the value."""
    found = _CONDITION.fullmatch(condition)
    if not (found and found[3]):
        raise ValueError(f"{condition!r} is no condition. {_EXAMPLES}")
    return found[1], found[2], found[3]


def read_conditions(dataset: Dataset, conditions: Sequence[str]) -> Requirements:
    """Two bounds on one name both hold."""
    results, wanted = results_by_key(dataset), dict[Any, Any]()
    for name, relation, text in map(split, conditions):
        is_index = name.isdecimal() and name not in results and name not in dataset.space.names
        key = int(name) if is_index else name
        columns = [] if key in results else dataset.space.columns_by_name.get(name, [])
        parameter = dataset.space.parameters[columns[0]] if columns else None
        if key in wanted and (relation[0] == "=" or isinstance(wanted[key], list)):
            raise ValueError(f"--subject-to names {name!r} twice. {_EXAMPLES}")
        if relation[0] == "=":
            if key in results:
                raise ValueError(f"{name!r} is a result, and takes <= or >=. {_EXAMPLES}")
            wanted[key] = _values(parameter, text)
            continue
        if math.isnan(bound := stored_number(text)):
            raise ValueError(f"The bound on {name!r} is {text!r}, and no number. {_EXAMPLES}")
        side = 1 if relation[0] in "<≤" else -1
        if relation in "<>":
            step = getattr(parameter, "step", None)
            bound = bound - side * step / 1000 if step else math.nextafter(bound, -side * math.inf)
        low, high = wanted.get(key, (-math.inf, math.inf))
        wanted[key] = (low, min(high, bound)) if side > 0 else (max(low, bound), high)
        if wanted[key][0] > wanted[key][1]:
            raise ValueError(f"The bounds on {name!r} leave it no value. Loosen one.")
    try:
        return Requirements.of(dataset, wanted)
    except ValueError as error:
        raise ValueError(str(error).replace("subject_to", "--subject-to")) from None


def _values(parameter: Any, text: str) -> list[Any]:
    """A choice is found by its label, which may hold a comma."""
    by_label = {}
    if parameter is not None and not isinstance(parameter, Numeric):
        by_label = dict(zip(parameter.labels, parameter.choices, strict=True))
    texts = [text] if text in by_label else [part.strip() for part in text.split(",")]
    numbers = map(stored_number, texts)
    return [
        by_label.get(one, one if math.isnan(number) else number)
        for one, number in zip(texts, numbers, strict=True)
    ]


def study_names(storage: BaseStorage, wanted: str | None) -> list[str]:
    if isinstance(storage, RDBStorage):  # Optuna's own list fails if one study is unreadable.
        with storage.engine.connect() as connection:
            query = sqlalchemy.text("SELECT study_name FROM studies ORDER BY study_id")
            names = list(connection.scalars(query))
    else:
        names = optuna.get_all_study_names(storage)
    if not names:
        raise ValueError("The storage has no study. Give the one that your study was made with.")
    if wanted is not None and wanted not in names:
        raise ValueError(
            f"No study is named {wanted!r}.{suggestion(wanted, names)} "
            f"Give --study one of {listing(map(repr, names), 50)}."
        )
    return names if wanted is None else [wanted]


def read_study(
    storage: BaseStorage, name: str, with_reports: bool = False
) -> tuple[optuna.Study, Snapshot]:
    try:
        study = optuna.load_study(study_name=name, storage=storage)
        return study, Snapshot.of(study, with_reports=with_reports)
    except (ValueError, LookupError, TypeError) as error:  # from what Optuna finds stored
        raise StorageError(
            f"Optuna cannot read the study {name!r} ({cause_of(error)}). Open it with the version "
            "that made it, or restore it from a backup."
        ) from None


def models_of(
    storage: BaseStorage, target_name: str | None, options: argparse.Namespace
) -> tuple[list[TargetModel], list[NoTrialsError]]:
    """One for each target, or else why there is none."""
    names = study_names(storage, options.study)
    if len(names) > 1:
        known = listing(map(repr, names), 50)
        raise ValueError(f"The storage has several studies. Pick one with --study: {known}.")
    snapshot = read_study(storage, names[0], with_reports=options.step is not None)[1]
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
    config = FitOptions.from_arguments(
        surrogate=options.surrogate,
        outliers=options.outliers,
        log_target=options.log_target,
        pruned=options.pruned,
        step=options.step,
        nuisance=dict.fromkeys(nuisance),
        changes=options.changes,
        tolerance=options.tolerance,
    )
    direction = None
    if options.direction and not is_a_table(options):
        direction = options.direction[-1]
        check_option("--direction", direction, ("minimize", "maximize"))
    study_fit = fit_study(snapshot, config, target, direction=direction)
    return study_fit.models(), study_fit.problems


FORMATS = ("table", "csv", "json")


def print_suggestions(
    model: TargetModel, count: int, required: Requirements, form: str, is_quiet: bool
) -> None:
    """The trials go to standard output, and what is to be said of them to standard error."""
    points, space = promising_trials(Advisor(model, required), count), model.space
    is_long, names = (
        long_shots(Advisor(model, required), count),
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
    outlook = outlook_of(Advisor(model, required), count)
    remarks = [LONG_SHOTS] * any(is_long)
    remarks += ["Run them without the pruner."] * (has_pruner(model) and bool(points))
    if not model.is_trusted:
        remarks.append(f"These may be no better than a guess ({verdict_of(model).describe()}).")
    if outlook.action != "continue":
        remarks += next_lines(Advisor(model, required), outlook, count, Reader.COMMAND)
    print(*remarks, sep="\n", end="\n" * bool(remarks), file=sys.stderr)

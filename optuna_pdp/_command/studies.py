"""The study that a command's flags name, and its models."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import Any

import optuna
import sqlalchemy
from optuna.storages import BaseStorage, RDBStorage

from optuna_pdp._analysis.analysis import Analysis, analyse_all
from optuna_pdp._data.dataset import NoTrialsError, read_tables
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.targets import Target, constraint_names, resolve_targets
from optuna_pdp._options import FitConfig, Reading
from optuna_pdp._storage import StorageError, cause_of, is_a_table
from optuna_pdp._utils.checks import check_option, suggestion
from optuna_pdp._utils.text import listing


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
) -> tuple[list[Analysis], list[NoTrialsError]]:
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
    reading = Reading.of(options.pruned, options.step, options.outliers, dict.fromkeys(nuisance))
    config = FitConfig(
        options.surrogate,
        outliers=options.outliers,
        log_target=options.log_target,
        reading=reading,
        changes=options.changes,
        tolerance=options.tolerance,
    )
    targets = resolve_targets(snapshot, target, None)
    if options.direction and not is_a_table(options):
        targets = [_directed(one, options.direction[-1]) for one in targets]
    tables, problems = read_tables(snapshot, targets, reading)
    return analyse_all(tables, config), problems


def _directed(target: Target, direction: str) -> Target:
    check_option("--direction", direction, ("minimize", "maximize"))
    if target.direction not in (None, direction):
        raise ValueError(
            f"{target.name!r} brings its own direction, {target.direction}. Drop --direction, "
            "which is for a user attribute or a CSV file."
        )
    return replace(target, direction=direction)
